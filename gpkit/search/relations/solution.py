"""Turn a relation that holds on a few rows into a formula, if it holds on many."""

from typing import NamedTuple

import numpy as np

from gpkit.algebra.normal_form import Form, number
from gpkit.fitting.linear.least_squares import compute_norms
from gpkit.search.generators.log_regression import Factor, build_signed_product
from gpkit.search.problem import Problem
from gpkit.search.relations.grammars import Expressions
from gpkit.trees.evaluate import columns_of, evaluate_all
from gpkit.trees.nodes import Floats

_ROW_COUNT, _MAX_RESIDUAL, _MIN_Z_SCORE = 160, 1e-13, 3
# On smooth data, enough terms approximate anything. A law leaves some of the background unused.
_MAX_USED_FRACTION, _MIN_SUSPECT_COUNT = 0.75, 7


class Term(NamedTuple):
    expressions: Expressions
    expression_index: int
    has_target: bool  # as a factor or, among logarithms, in its stead


def _find_null_vector(design: Floats) -> Floats | None:
    """Coefficients under which the rows cancel, with the negligible ones at 0."""
    if not np.isfinite(design).all():
        return None
    norms = compute_norms(design.T)
    design, coefficients = design / norms[:, None], np.full(len(design), -1.0)
    kept = np.arange(len(design) - 1)
    for _ in range(2):
        inverse, coefficients[:-1] = np.linalg.pinv(design[kept], rtol=0), 0
        for _ in range(2):  # iterative refinement
            coefficients[kept] -= coefficients @ design @ inverse
        residual, scale = np.linalg.norm(coefficients @ design), np.abs(coefficients).sum()
        if not residual < _MAX_RESIDUAL * scale:
            return None
        errors = np.linalg.norm(inverse, axis=0) * (residual + np.finfo(float).eps * scale)
        kept = kept[np.abs(coefficients[kept]) > _MIN_Z_SCORE * errors]
    is_dense = np.count_nonzero(coefficients) > max(
        _MAX_USED_FRACTION * len(design), _MIN_SUSPECT_COUNT
    )
    return None if is_dense else coefficients / norms


def solve_relation(
    problem: Problem, terms: list[Term], y: Floats, weights: Floats, takes_logarithm: bool
) -> Form | None:
    """Solve for `y`. The first term is the number 1."""
    algebra, y, weights = problem.algebra, y[:_ROW_COUNT], weights[:_ROW_COUNT]
    columns = columns_of(problem.data.X[:_ROW_COUNT])
    trees = [term.expressions.build_tree(term.expression_index) for term in terms]
    values = evaluate_all(trees, columns)[:, : len(y)]
    has_target = np.array([term.has_target for term in terms])
    design = values * np.where(has_target[:, None], y, 1)
    if takes_logarithm:
        design = np.vstack([np.ones(len(y)), np.log(np.abs(design[1:]))])
    coefficients = _find_null_vector(design * weights)
    if coefficients is None or not coefficients[has_target].any():
        return None
    coefficients /= -coefficients[has_target & (coefficients != 0)][0]
    used = [(k, c) for k, c in enumerate(coefficients.tolist()) if c]
    forms = {k: algebra.of_tree(trees[k]) for k, _ in used}
    if takes_logarithm:
        factors = [Factor(forms[k], values[k], c) for k, c in used if k and not has_target[k]]
        return build_signed_product(problem, factors, coefficients[0], weights)
    numerator, denominator = (
        algebra.add(
            *(algebra.mul(forms[k], number(c * sign)) for k, c in used if has_target[k] == side)
        )
        for side, sign in ((False, 1), (True, -1))
    )
    return algebra.apply("div", numerator, denominator)
