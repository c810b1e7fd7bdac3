"""Propose a polynomial plus one curve, for regression on smoothed derivatives.

Along one trajectory a polynomial imitates any smooth curve closely. A linear screen therefore
misses a curve whose inner constants are only roughly right, and each has to be fitted.
"""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import product

import numpy as np

from gpkit.algebra.normal_form import ONE, Form, columns_in, number, var
from gpkit.expression import Expression
from gpkit.fitting.losses import Loss
from gpkit.fitting.optimization.objective import Objective
from gpkit.fitting.optimization.parameter_map import FitResult, ParameterMap
from gpkit.search.evaluator import Evaluator
from gpkit.trees.nodes import Tree

# The standard curves of kinetics, in a variable u of unit magnitude. Decimal numbers are fitted.
_CURVES = (
    "1/(u + 1.0)",
    "1/(u**2 + 1.0)",
    "1/(u**3.0 + 1.0)",
    "1/(exp(3.0*u) + 1.0)",
    "exp(1.0*u)",
    "exp(-1.0*u)",
    "exp(-1.0/u)",
    "u**0.5",
    "u**1.5",
)
_SCALE_FRACTIONS = (0.15, 0.5, 1.5)  # of a variable's largest magnitude
_MAX_COLUMN_COUNT = 3
_ROW_COUNT, _FIRST_ITERATIONS, _SECOND_ITERATIONS = 64, 6, 60
_SHORTLIST_SIZE, _PROPOSAL_COUNT = 10, 3
_FIT_WORK, _ITERATION_WORK = 800, 150  # microseconds on the reference machine


@cache
def _parse_curve(text: str) -> Tree:
    return Expression.parse(text, ["u"]).tree


def _list_trees(evaluator: Evaluator, polynomial: Form, columns: list[int]) -> Iterator[Tree]:
    algebra, multipliers = evaluator.algebra, [ONE, *map(var, columns)]
    for column, text, multiplier, fraction in product(
        columns, _CURVES, multipliers, _SCALE_FRACTIONS
    ):
        with suppress(ArithmeticError):
            scale = fraction * float(np.abs(evaluator.data.X[:, column]).max())
            curve = algebra.of_tree(_parse_curve(text), [algebra.scale(var(column), 1 / scale)])
            yield evaluator.build_tree(
                algebra.add(polynomial, algebra.mul(curve, multiplier, number(1.0)))
            )


def _fit_trees(evaluator: Evaluator, trees: Iterable[Tree], iterations: int) -> list[FitResult]:
    """By variable projection, as the terms are nearly collinear. Return the best first."""
    data, results = evaluator.data.select_rows(slice(_ROW_COUNT)), []
    for tree in trees:
        if time.monotonic() > evaluator.deadline:
            break
        parameter_map = ParameterMap.create_identity(tree)
        objective = Objective(tree, parameter_map, data, Loss())
        results.append(objective.minimize_projected(parameter_map.get_parameters(tree), iterations))
        evaluator.work += _FIT_WORK + _ITERATION_WORK * iterations
    return sorted((result for result in results if result.loss < np.inf), key=lambda r: r.loss)


def propose_rate_laws(evaluator: Evaluator, parent: Form) -> Iterator[Form]:
    """Yield the best fits for each polynomial, in the variables that `parent` uses."""
    algebra = evaluator.algebra
    columns = sorted(columns_in(parent))
    if len(evaluator.problem.varying_columns) <= _MAX_COLUMN_COUNT:
        columns = evaluator.problem.varying_columns
    columns = columns[:_MAX_COLUMN_COUNT]
    linear = algebra.scale(algebra.add(ONE, *map(var, columns)), 1.0)
    products = (algebra.mul(var(a), var(b)) for a in columns for b in columns if a <= b)
    quadratic = algebra.add(linear, algebra.scale(algebra.add(*products), 1.0))
    for polynomial in (linear, quadratic):
        results = _fit_trees(
            evaluator, _list_trees(evaluator, polynomial, columns), _FIRST_ITERATIONS
        )
        shortlist = (result.tree for result in results[:_SHORTLIST_SIZE])
        for result in _fit_trees(evaluator, shortlist, _SECOND_ITERATIONS)[:_PROPOSAL_COUNT]:
            yield evaluator.convert_to_form(result.tree)
