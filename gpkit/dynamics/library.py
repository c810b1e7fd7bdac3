"""The terms from which right-hand sides are selected."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, combinations, combinations_with_replacement, islice, product, starmap
from typing import NamedTuple, Self

import numpy as np

from gpkit.algebra.normal_form import ONE, Algebra, Factors, Form, number, var
from gpkit.dynamics.prior import SystemPrior, compute_reference_cost, is_monomial
from gpkit.dynamics.screening import TermScreen
from gpkit.search.evaluator import Evaluator
from gpkit.search.library.features import FeatureLibrary
from gpkit.trees.nodes import Floats, Tree, count_constants

_CANDIDATE_FUNCTION_COUNT, _FUNCTION_COUNT, _MONOMIAL_COUNT, _TERM_COUNT = 400, 150, 300, 450
_STATED_RANK = 1.0  # a parent's own factors are combined with others as if they cost no more
_MAX_DEGREE = 5
# Starting values of inner constants, which are then fitted.
_SCALE_FRACTIONS = (0.3, 0.1, 0.6, 0.18, 1.2, 0.05, 0.02)  # of a variable's largest magnitude
_EXPONENTIAL_RATES = (-8, -4, -2, 2, 4)  # over a variable's range
_POWERS = (0.3, 0.7)
_CONSTANT_COST = 3.0  # about what the evidence charges for a constant within a term
_FACTOR_WORK = 150  # microseconds on the reference machine


class FactorTable(NamedTuple):
    """Products with a coefficient of 1."""

    factors: list[Factors]
    trees: list[Tree]
    costs: Floats  # beyond that of a constant term

    @classmethod
    def create(cls, evaluator: Evaluator, prior: SystemPrior, products: Iterable[Factors]) -> Self:
        """Price the distinct `products` that the allowed operators can express."""
        trees, costs, base_cost = dict[Factors, Tree](), [], prior.compute_cost([number(1.0)])
        for factors in dict.fromkeys(products):
            evaluator.work += _FACTOR_WORK
            with suppress(ArithmeticError):
                trees[factors] = tree = evaluator.build_tree(((factors, 1),))
                cost = prior.compute_cost([((factors, 1.0),)]) - base_cost
                costs.append(cost + _CONSTANT_COST * count_constants(tree))
        return cls(list(trees), list(trees.values()), np.array(costs))

    def select_cheapest(self, count: int) -> FactorTable:
        """The `count` products of lowest cost, in order of cost."""
        kept = np.argsort(self.costs, kind="stable")[:count]
        return FactorTable(
            [self.factors[k] for k in kept], [self.trees[k] for k in kept], self.costs[kept]
        )

    def extend(
        self, evaluator: Evaluator, prior: SystemPrior, products: list[Factors]
    ) -> FactorTable:
        """A table that also has those of `products` that this one lacks."""
        new = self.create(evaluator, prior, (p for p in products if p not in self.factors))
        return FactorTable(
            self.factors + new.factors, self.trees + new.trees, np.append(self.costs, new.costs)
        )


class TermLibrary(NamedTuple):
    """A term is a monomial times a function."""

    monomials: FactorTable
    functions: FactorTable


def _split_factors(factors: Factors) -> tuple[Factors, Factors]:
    monomial = tuple(factor for factor in factors if is_monomial((factor,)))
    return monomial, tuple(factor for factor in factors if factor not in monomial)


class TermSet:
    """The likeliest terms of a library, given that a parent has the `stated` ones."""

    def __init__(
        self, library: TermLibrary, evaluator: Evaluator, prior: SystemPrior, stated: list[Factors]
    ) -> None:
        self._algebra, parts = evaluator.algebra, [*map(_split_factors, stated)]
        self._tables, own_indices, ranks = [], [], []
        for side, table in enumerate(library):
            products = [pair[side] for pair in parts]
            self._tables.append(table := table.extend(evaluator, prior, products))
            own_indices.append([*map(table.factors.index, products)])
            ranks.append(table.costs.copy())
            ranks[-1][own_indices[-1]] = np.minimum(ranks[-1][own_indices[-1]], _STATED_RANK)
        pair_ranks = np.add.outer(*ranks)
        pair_ranks[*own_indices] = -1
        kept = np.argsort(pair_ranks, axis=None, kind="stable")[:_TERM_COUNT]
        self._monomials, self._functions = np.divmod(kept, pair_ranks.shape[1])
        self._own_indices = {
            factors: kept.tolist().index(monomial * pair_ranks.shape[1] + function)
            for factors, monomial, function in zip(stated, *own_indices, strict=True)
        }
        # These leave out the monomials that only the parent has.
        self.library_indices = np.flatnonzero(self._monomials < len(library.monomials.factors))
        self.polynomial_indices = np.flatnonzero(self._functions == 0)

    def __len__(self) -> int:
        return len(self._monomials)

    def get_form(self, index: int) -> Form:
        """The term at `index`, with a coefficient of 1."""
        monomials, functions = self._tables
        parts = monomials.factors[self._monomials[index]], functions.factors[self._functions[index]]
        return self._algebra.mul(*(((part, 1),) for part in parts))

    def compute_costs(self, kept: list[Factors]) -> Floats:
        """The cost of each term beside those of the parent that are `kept`."""
        monomials, functions = self._tables
        indices, reference_cost = (
            [self._own_indices[k] for k in kept],
            compute_reference_cost(len(kept) or 1),
        )
        function_costs, stated = functions.costs.copy(), self._functions[indices]
        function_costs[stated] = np.minimum(function_costs[stated], reference_cost)
        costs = monomials.costs[self._monomials] + function_costs[self._functions]
        costs[indices] = np.minimum(costs[indices], reference_cost)
        return costs

    def evaluate(self, screen: TermScreen) -> Floats:
        """A row for each term, with its values on the rows of `screen`."""
        monomials, functions = (screen.evaluate(table.trees) for table in self._tables)
        return monomials[self._monomials] * functions[self._functions]


def _list_monomials(algebra: Algebra, columns: list[int], max_degree: int) -> Iterator[Form]:
    for degree in range(max_degree + 1):
        for variables in combinations_with_replacement(columns, degree):
            yield algebra.mul(*map(var, variables))


def _list_waves(evaluator: Evaluator, columns: list[int]) -> Iterator[Form]:
    """Sines and cosines of angles and of their differences, and products of the former."""
    algebra, names = evaluator.algebra, ("sin", "cos")
    if evaluator.allows_functions(*names):
        yield from (waves := [algebra.apply(name, var(k)) for k in columns for name in names])
        for (first, second), name in product(combinations(columns, 2), names):
            yield algebra.apply(name, algebra.sub(var(second), var(first)))
        yield from starmap(algebra.mul, combinations(waves, 2))


def _list_saturations(evaluator: Evaluator, columns: list[int]) -> Iterator[Form]:
    """The factors 1/(1 + (x/K)**n), for a range of K."""
    algebra = evaluator.algebra
    for fraction, column, power in product(_SCALE_FRACTIONS, columns, (1, 2)):
        values = evaluator.data.X[:, column]
        scale = fraction * float(np.abs(values).max())
        if power == 2 or values.min() > -scale / 2:  # the pole must lie outside the data
            denominator = algebra.add(ONE, algebra.scale(var(column, power), scale**-power))
            yield algebra.power(denominator, -1)


def _list_growth_laws(evaluator: Evaluator, columns: list[int]) -> Iterator[Form]:
    """Logarithms, fractional and negative powers, and exponentials for a range of scales."""
    algebra = evaluator.algebra
    for column in columns:
        values = evaluator.data.X[:, column]
        if values.min() * values.max() > 0:
            yield var(column, -1)
        if values.min() > 0:
            yield algebra.apply("log", var(column))
            yield from (var(column, power) for power in _POWERS)
        for rate in _EXPONENTIAL_RATES:
            yield algebra.apply("exp", algebra.scale(var(column), rate / float(np.ptp(values))))


def _list_functions(evaluator: Evaluator, columns: list[int]) -> Iterator[Form]:
    """The search's basis functions, and the reciprocals of variables that keep one sign."""
    X = evaluator.data.X
    yield from (var(k, -1) for k in columns if X[:, k].min() * X[:, k].max() > 0)
    # The search omits waves on a narrow range, where they still differ from a line without noise.
    yield from islice(_list_waves(evaluator, columns), len(columns) * (len(columns) + 1))
    library = FeatureLibrary(evaluator, columns, columns)
    for feature in np.flatnonzero(library.is_bare_function & ~library.is_power_product).tolist():
        if len(form := library.get_form(feature)) == 1:
            yield form


def _create_library(
    evaluator: Evaluator, prior: SystemPrior, max_degree: int, functions: Iterable[Form]
) -> TermLibrary:
    columns = evaluator.problem.varying_columns
    monomials = islice(_list_monomials(evaluator.algebra, columns, max_degree), _MONOMIAL_COUNT)
    functions = islice(chain([ONE], functions), _CANDIDATE_FUNCTION_COUNT)
    monomial_table, function_table = (
        FactorTable.create(evaluator, prior, (form[0][0] for form in forms))
        for forms in (monomials, functions)
    )
    return TermLibrary(monomial_table, function_table.select_cheapest(_FUNCTION_COUNT))


def create_term_library(evaluator: Evaluator, prior: SystemPrior) -> TermLibrary:
    """The library of all kinds of term."""
    functions = _list_functions(evaluator, evaluator.problem.varying_columns)
    return _create_library(evaluator, prior, _MAX_DEGREE, functions)


def create_family_libraries(evaluator: Evaluator, prior: SystemPrior) -> list[TermLibrary]:
    """Small libraries of one kind of function each.

    Along one trajectory, other kinds imitate a term closely and would mislead a selection.
    """
    columns, libraries = evaluator.problem.varying_columns, []
    for list_forms, max_degree in (
        (_list_saturations, 2),
        (_list_waves, 1),
        (_list_growth_laws, 2),
    ):
        with suppress(ArithmeticError):  # a scale may overflow
            forms = list_forms(evaluator, columns)
            libraries.append(_create_library(evaluator, prior, max_degree, forms))
    return [library for library in libraries if len(library.functions.factors) > 1]
