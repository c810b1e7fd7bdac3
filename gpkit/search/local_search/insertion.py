"""Grow a formula as its residuals suggest: screen every feature at every insertion point."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gpkit.algebra.normal_form import ONE, Form, number
from gpkit.fitting.linear.least_squares import orthonormalize, project_out
from gpkit.search.library.features import LIBRARY_ROW_COUNT
from gpkit.search.library.templates import Trait, UnaryTemplate, list_templates
from gpkit.search.local_search.insertion_points import InsertionPoint, find_insertion_points
from gpkit.search.proposer import ProposalContext
from gpkit.trees.nodes import Floats

_MAX_POINT_COUNT = 8
_SHORTLIST_SIZE = 80  # features for each point that are screened again on more rows
_CLEAR_GAIN = 0.3  # a fraction of the squared error that a few rows cannot owe to chance
_FEATURES_PER_POINT, _DISTINCT_POINT_COUNT, _INSERTION_COUNT = 3, 4, 6
_MAX_START_COEFFICIENT = 0.5  # keeps 1 + g and 1 - g positive; the fit continues from there
_MAX_RELAXED_SIZE = 21  # longer formulas would have too many exponents to fit
_MAX_NONLINEAR_POINTS = 3  # nonlinear factors are tried only on formulas with so few points
_RELAXED_FIT_ITERATIONS, _RELAXED_FIT_TOLERANCE = 15, 5e-3


class _Insertion(NamedTuple):
    score: float
    point: int
    feature: int
    coefficient: float


def propose_insertions(context: ProposalContext) -> Iterator[Form]:
    return _insert_features(context, context.evaluator.free_coefficients(context.parent.form), ())


def propose_relaxed_insertions(context: ProposalContext) -> Iterator[Form]:
    """Insert while every exponent is free, so that earlier choices can be undone."""
    evaluator, form, columns = context.evaluator, context.parent.form, context.list_active_columns()
    if len(evaluator.build_tree(form)) > _MAX_RELAXED_SIZE:
        return propose_insertions(context)
    relaxed = evaluator.fit(
        evaluator.build_trial_tree(evaluator.free_exponents(form, columns)),
        max_iterations=_RELAXED_FIT_ITERATIONS,
        tolerance=_RELAXED_FIT_TOLERANCE,
        screening=True,
    )
    return _insert_features(context, evaluator.convert_to_form(relaxed.tree), columns)


def _insert_features(
    context: ProposalContext, form: Form, columns: Sequence[int]
) -> Iterator[Form]:
    """With `columns`, new parts come with free powers of those."""
    points, jacobian = find_insertion_points(context.evaluator, form)
    if len(points) > _MAX_POINT_COUNT:
        others = 1 + context.rng.permutation(len(points) - 1)[: _MAX_POINT_COUNT - 1]
        points = [points[k] for k in (0, *others)]
    weights, residuals = context.evaluator.linearize_residuals(form)
    derivatives = np.array([point.derivative for point in points]) * weights
    if not np.isfinite(residuals @ residuals + derivatives.sum() + jacobian.sum()):
        return
    insertions = _screen_features(context, derivatives, jacobian * weights, residuals)
    # The best insertion at each point comes before any second best.
    best_of_each = sorted(
        {insertion.point: insertion for insertion in reversed(insertions)}.values()
    )
    tries_nonlinear = bool(columns) and len(points) <= _MAX_NONLINEAR_POINTS
    ordered = dict.fromkeys([*best_of_each[:_DISTINCT_POINT_COUNT], *insertions])
    for insertion in list(ordered)[:_INSERTION_COUNT]:
        point = points[insertion.point]
        yield from _build_variants(context, point, insertion, columns, tries_nonlinear)
        tries_nonlinear &= not point.part


def _screen_features(
    context: ProposalContext, derivatives: Floats, jacobian: Floats, residuals: Floats
) -> list[_Insertion]:
    """The best few features for each point, first on few rows, and on more if in doubt."""
    library = context.get_library()
    indices, values, squares = (
        np.arange(len(library)),
        library.screening_values,
        library.squared_screening_values,
    )
    while True:
        row_count = values.shape[1]
        basis = orthonormalize(jacobian[:, :row_count])
        scales = np.abs(derivatives[:, :row_count]).max(axis=1, keepdims=True) + 1e-300
        multipliers, residual = (
            derivatives[:, :row_count] / scales,
            project_out(basis, residuals[:row_count]),
        )
        gains, coefficients = context.evaluator.screen_products(
            values, squares, multipliers, basis, residual
        )
        scores = (
            np.nan_to_num(0.5 * np.log1p(-gains)) + context.effort.penalty * library.costs[indices]
        )
        scores[coefficients == 0] = np.inf
        size = min(_SHORTLIST_SIZE, len(indices))
        shortlists = np.argpartition(scores, size - 1, axis=1)[:, :size]
        if row_count == min(len(residuals), LIBRARY_ROW_COUNT) or gains.max() > _CLEAR_GAIN:
            break
        indices = np.union1d(indices[shortlists], indices[:_SHORTLIST_SIZE])
        values = library.get_values(indices)
        squares = values**2
    return sorted(
        _Insertion(
            scores[point, k], point, int(indices[k]), coefficients[point, k] / scales[point, 0]
        )
        for point, shortlist in enumerate(shortlists)
        for k in shortlist[
            np.argsort(scores[point, shortlist], kind="stable")[:_FEATURES_PER_POINT]
        ].tolist()
        if scores[point, k] < np.inf
    )


def _build_variants(
    context: ProposalContext,
    point: InsertionPoint,
    insertion: _Insertion,
    columns: Sequence[int],
    tries_nonlinear: bool,
) -> Iterator[Form]:
    """Ways to put one feature at one point, which agree for a small coefficient."""
    evaluator, library, algebra = (
        context.evaluator,
        context.get_library(),
        context.evaluator.algebra,
    )

    def build_feature(coefficient: float) -> Form:
        form = library.get_weighted_form(insertion.feature, coefficient)
        return evaluator.free_exponents(form, columns) if columns else form

    def multiply_part(*factors: Form) -> Form:
        return point.substitute(algebra.mul(point.part, *factors))

    if not point.part:
        yield point.substitute(build_feature(insertion.coefficient))
        return
    start = float(np.clip(insertion.coefficient, -_MAX_START_COEFFICIENT, _MAX_START_COEFFICIENT))
    feature, negated, exponent = build_feature(start), build_feature(-start), 1.0 if columns else 1
    if len(point.part) == 1:
        term = algebra.mul(point.part, build_feature(insertion.coefficient))
        yield point.substitute(algebra.add(point.part, term))
    yield multiply_part(algebra.power(algebra.add(ONE, feature), exponent))
    yield multiply_part(algebra.power(algebra.add(ONE, negated), -exponent))
    if UnaryTemplate("exp(u)").is_allowed(evaluator.problem.functions):
        yield multiply_part(algebra.apply("exp", feature))
    if tries_nonlinear and (values := library.get_values(insertion.feature)).min() > 0:
        # A linear screen cannot tell these apart, nor whether they multiply or divide, nor
        # whether they level off at large or at small values of the feature.
        for template in list_templates(evaluator.problem.functions, Trait.NEAR_IDENTITY):
            if template.max_argument < math.inf:
                argument = build_feature(template.max_argument / 2)
                yield multiply_part(template.apply(algebra, argument), number(1.0))
                continue
            argument = build_feature(1 / float(np.median(values)))
            inner, outer = ((-1, 1), (1, -1), (-1, -1))[context.rng.integers(3)]
            varied = algebra.power(template.apply(algebra, algebra.power(argument, inner)), outer)
            yield multiply_part(template.apply(algebra, argument), number(1.0))
            yield multiply_part(varied, number(1.0))
