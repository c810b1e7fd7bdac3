"""A few thousand small subexpressions, the cheapest first, with their values on the rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpkit.algebra.normal_form import Form, number, var
from gpkit.search.evaluator import SCREENING_ROW_COUNT, Evaluator
from gpkit.search.library.basis_functions import (
    Argument,
    BasisFunction,
    create_pairwise_sums,
    list_basis_functions,
)
from gpkit.search.library.templates import ONE_TEMPLATE, UnaryTemplate
from gpkit.trees.nodes import Floats

LIBRARY_ROW_COUNT = 1024
_FEATURE_COUNT, _PRODUCT_COUNT, _FUNCTION_COUNT = 4000, 1333, 1000
_PRODUCT_ARGUMENT_COUNT, _COMPOUND_COUNT = 120, 180  # the cheapest are arguments of functions
FAVOURED_COST, _OTHER_VARIABLE_COST = 1, 1.7  # of a variable that good formulas use, or do not
_POWER_COSTS = {1: 0, -1: 0.15, 2: 0.5, -2: 0.7, 3: 1.1, -3: 1.4, 4: 1.6, -4: 2, 5: 2.2, 6: 2.8}
_UNCOMMON_COST, _MIXED_COST = 0.4, 0.3  # the latter for a product times a function


def _normalize_rows(rows: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """Scale rows in place to a magnitude of 1. Return the divisors, and which rows are usable.

    Row 0 is the number 1.
    """
    high, low = rows.max(axis=1), rows.min(axis=1)
    scales = np.maximum(high, -low)
    is_usable = (scales < 1e250) & (scales > 1e-250) & (high - low > 1e-9 * scales)
    is_usable[0] = True
    scales[~is_usable], rows[~is_usable] = 1, 0
    rows /= scales[:, None]
    return scales, is_usable


def _enumerate_exponents(
    costs: Floats, is_nonzero: NDArray[np.bool_]
) -> tuple[NDArray[Any], Floats]:
    """The cheapest products of small whole powers, the empty one first, and their costs."""
    exponents, totals = np.zeros((1, len(costs)), np.int8), np.zeros(1)
    for index, cost in enumerate(costs):
        powers = [0, *(power for power in _POWER_COSTS if power > 0 or is_nonzero[index])]
        power_costs = np.array([cost + _POWER_COSTS[power] if power else 0 for power in powers])
        totals = (power_costs[:, None] + totals).ravel()
        kept = np.argsort(totals, kind="stable")[:_PRODUCT_COUNT]
        chosen, parents = np.divmod(kept, len(exponents))
        exponents, totals = exponents[parents], totals[kept]
        exponents[:, index] = np.array(powers)[chosen]
    return exponents, totals


def _evaluate_products(X: Floats, exponents: NDArray[Any]) -> Floats:
    values = np.ones((len(exponents), len(X)))
    powers = range(min(_POWER_COSTS), max(_POWER_COSTS) + 1)
    for column, column_exponents in zip(X.T, exponents.T, strict=True):
        used, table = np.flatnonzero(column_exponents), np.vstack([column**p for p in powers])
        values[used] *= table[column_exponents[used] - powers[0]]
    return values


def _evaluate_functions(functions: list[BasisFunction]) -> Floats:
    values = np.array([function.argument.values for function in functions])
    indices = {id(function): index for index, function in enumerate(functions)}
    by_template: dict[str, tuple[UnaryTemplate, list[int]]] = {}
    for index, (_, template, _, _) in enumerate(functions):
        by_template.setdefault(template.text, (template, []))[1].append(index)
    for template, rows in by_template.values():
        values[rows] = template.evaluate(values[rows])
    for row, function in zip(values, functions, strict=True):
        if function.second_factor:
            row *= values[indices[id(function.second_factor)]]
    return values


def _pair_cheapest(function_costs: Floats, product_costs: Floats) -> tuple[Any, Any, Floats]:
    """Return the function, the product and the cost of each of the cheapest pairs."""
    ranks = function_costs.argsort(kind="stable").argsort()
    counts = np.minimum(_FEATURE_COUNT // (1 + ranks) + 1, len(product_costs))  # none lies further
    functions = np.repeat(np.arange(len(counts)), counts)
    products = np.arange(len(functions)) - np.repeat(np.cumsum(counts) - counts, counts)
    costs = function_costs[functions] + product_costs[products]
    costs += _MIXED_COST * (functions > 0) * (products > 0)
    kept = np.argsort(costs, kind="stable")[: min(_FEATURE_COUNT, np.isfinite(costs).sum())]
    return functions[kept], products[kept], costs[kept]


class FeatureLibrary:
    """Each feature is a product of powers of `columns`, times at most one basis function.

    The `favoured_columns` get the richer features. Feature 0 is the number 1.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        columns: Sequence[int],
        favoured_columns: Sequence[int],
    ) -> None:
        problem, X = evaluator.problem, evaluator.data.X[:LIBRARY_ROW_COUNT]
        self._algebra, self.columns, self.favoured_columns = (
            problem.algebra,
            [*columns],
            [*favoured_columns],
        )
        costs = np.array(
            [FAVOURED_COST if c in favoured_columns else _OTHER_VARIABLE_COST for c in columns],
            float,
        )
        self.exponents, product_costs = _enumerate_exponents(
            costs, problem.is_nonzero[self.columns]
        )
        self._products = evaluator.apply(_evaluate_products, X[:, self.columns], self.exponents)
        self.variables = [Argument(var(c), X[:, c], k) for c, k in zip(columns, costs, strict=True)]
        self.compounds = self._list_compounds(product_costs)
        one = BasisFunction(0, ONE_TEMPLATE, Argument((), np.ones(len(X)), 0))
        functions = [one, *list_basis_functions(problem, self.variables, self.compounds)]
        self._functions = functions = functions[:_FUNCTION_COUNT]
        self._function_values = evaluator.apply(_evaluate_functions, functions)
        self._product_scales, is_usable_product = _normalize_rows(self._products)
        self._function_scales, is_usable_function = _normalize_rows(self._function_values)
        is_common = np.array([function.is_common for function in functions])
        function_costs = (
            np.array([function.cost for function in functions]) + _UNCOMMON_COST * ~is_common
        )
        self._function_indices, self._product_indices, self.costs = _pair_cheapest(
            np.where(is_usable_function, function_costs, np.inf),
            np.where(is_usable_product, product_costs, np.inf),
        )
        self.is_power_product = self._function_indices == 0
        self.is_bare_function = self._product_indices == 0
        self.is_common = is_common[self._function_indices]
        self.screening_values = evaluator.apply(self.get_values, slice(None), SCREENING_ROW_COUNT)
        self.squared_screening_values = self.screening_values**2

    def __len__(self) -> int:
        return len(self.costs)

    def _list_compounds(self, product_costs: Floats) -> list[Argument]:
        is_compound = (np.abs(self.exponents).sum(axis=1) > 1) | (self.exponents.sum(axis=1) < 0)
        compounds = create_pairwise_sums(self._algebra, self.variables)
        compounds += [
            Argument(self._get_product_form(k), self._products[k].copy(), product_costs[k])
            for k in np.flatnonzero(is_compound)[:_PRODUCT_ARGUMENT_COUNT].tolist()
        ]
        return sorted(compounds, key=lambda u: u.cost)[:_COMPOUND_COUNT]

    def _get_product_form(self, index: int) -> Form:
        powers = zip(self.columns, self.exponents[index].tolist(), strict=True)
        return ((tuple((("var", column), power) for column, power in powers if power), 1),)

    def get_values(self, features: Any, row_count: int = LIBRARY_ROW_COUNT) -> Floats:
        """The values of features, divided by their scales."""
        products = self._products[self._product_indices[features], :row_count]
        return products * self._function_values[self._function_indices[features], :row_count]

    def get_scales(self, features: Any) -> Any:
        product_scales = self._product_scales[self._product_indices[features]]
        return product_scales * self._function_scales[self._function_indices[features]]

    def get_form(self, feature: int) -> Form:
        factors = [self._get_product_form(self._product_indices[feature])]
        function: BasisFunction | None = self._functions[self._function_indices[feature]]
        while function:
            factors.append(function.template.apply(self._algebra, function.argument.form))
            function = function.second_factor
        return self._algebra.mul(*factors)

    def get_weighted_form(self, feature: int, coefficient: float) -> Form:
        """The form whose values are `coefficient * get_values(feature)`."""
        scale = number(float(coefficient / self.get_scales(feature)))
        return self._algebra.mul(self.get_form(feature), scale)
