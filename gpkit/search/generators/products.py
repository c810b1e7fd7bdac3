"""Fit the logarithm of the target as a sparse sum, which makes the target a product of powers."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpkit.algebra.normal_form import Form
from gpkit.fitting.linear.stepwise import shortlist_subsets
from gpkit.fitting.scoring.prior import compute_variable_cost
from gpkit.search.generators.log_regression import (
    Factor,
    build_signed_product,
    compute_log_target,
    create_log_design,
    create_variable_factors,
)
from gpkit.search.library.templates import (
    IDENTITY,
    FactorUse,
    UnaryTemplate,
    Unit,
    evaluate_log_magnitude,
    list_templates,
)
from gpkit.search.proposer import ProposalContext
from gpkit.trees.nodes import Floats

_MAX_VARIABLE_COUNT, _MAX_FACTOR_COUNT = 12, 4
_FACTOR_COST = 2  # of a multiplication and an exponent
_MAX_SIGN_COLUMNS = 5  # that give the target only its sign
_FEATURES = slice(1, 1500)  # the cheapest of the library, without the number 1
_BARE_FUNCTION = FactorUse(0, 600)
_MEDIAN_ROW_COUNT = 32
_MAX_NATURAL_MAGNITUDE = 1e3  # beside a feature further from 1, the 1 in 1 + u is negligible
_MAXIMUM_FRACTION = 0.9  # keeps 1 - u positive


class _Candidate(NamedTuple):
    template: UnaryTemplate
    feature: int
    coefficient: float | None  # None: the feature is in the data's own units


def propose_power_product(context: ProposalContext, relative: bool) -> Iterator[Form]:
    """A product of free powers of the variables that matter, however many there are."""
    evaluator, problem = context.evaluator, context.evaluator.problem
    columns = [column for column in problem.varying_columns if problem.is_nonzero[column]]
    target, weights = compute_log_target(problem, len(problem.data), relative)
    if not columns or not weights.any():
        return
    cost = compute_variable_cost(problem.feature_count) + _FACTOR_COST
    penalties = np.full(len(columns), cost / problem.data.observation_count)
    features, target = evaluator.centred_logs.T[columns] * weights, target * weights
    levels = evaluator.select_features(
        features, weights[None], target, penalties, _MAX_VARIABLE_COUNT, 2
    )
    chosen = [columns[k] for k in min(levels)[0].features]
    signed = [c for c in columns if c not in chosen and c not in problem.algebra.positive]
    chosen += signed if len(signed) <= _MAX_SIGN_COLUMNS else []
    design = create_log_design(problem, chosen, len(target)) * weights
    coefficients = evaluator.solve_least_squares(design, target)
    factors = create_variable_factors(problem, chosen, coefficients[1:], len(target))
    yield build_signed_product(problem, factors, coefficients[0], weights)


def _list_factors(context: ProposalContext) -> tuple[list[_Candidate], Floats, Floats]:
    """Return the candidate factors, the logarithms of their magnitudes, and their costs."""
    evaluator, library = context.evaluator, context.get_library()
    values, scales = (
        library.get_values(_FEATURES, context.effort.row_count),
        library.get_scales(_FEATURES),
    )
    medians = np.median(np.abs(values[:, :_MEDIAN_ROW_COUNT]), axis=1)
    is_natural = np.abs(np.log(medians * scales)) < np.log(_MAX_NATURAL_MAGNITUDE)
    maxima = np.full(len(values), _MAXIMUM_FRACTION)
    gains = {Unit.NATURAL: scales, Unit.MEDIAN: 1 / medians, Unit.MAXIMUM: maxima}
    uses = [(t, use) for t in list_templates(evaluator.problem.functions) for use in t.factors]
    candidates, logs, costs = list[_Candidate](), [], []
    for template, use in [(IDENTITY, _BARE_FUNCTION), *uses]:
        is_suited = is_natural if use.unit is Unit.NATURAL else medians > 0
        if template is IDENTITY:  # powers of variables are in every fit already
            is_suited = library.is_bare_function[_FEATURES]
        elif not use.takes_any_feature:
            is_suited = is_suited & library.is_power_product[_FEATURES]
        indices = np.flatnonzero(is_suited)[: use.feature_count]
        arguments = values[indices] * gains[use.unit][indices, None]
        block = evaluator.apply(evaluate_log_magnitude, template, arguments)
        is_finite = np.isfinite(block.sum(axis=1))
        logs.append(block[is_finite])
        costs.append(use.cost + library.costs[_FEATURES][indices[is_finite]])
        candidates += [
            _Candidate(template, k + 1, None if use.unit is Unit.NATURAL else gains[use.unit][k])
            for k in indices[is_finite].tolist()
        ]
    return candidates, np.vstack(logs), np.concatenate(costs)


def propose_sparse_products(context: ProposalContext, relative: bool) -> Iterator[Form]:
    """Free powers of the variables, times a few factors built on the library."""
    evaluator, library, effort = context.evaluator, context.get_library(), context.effort
    problem = evaluator.problem
    target, weights = compute_log_target(problem, effort.row_count, relative)
    if not weights.any():
        return
    candidates, features, costs = _list_factors(context)
    if not candidates:
        return
    columns = [column for column in library.columns if problem.is_nonzero[column]]
    columns = columns[: max(len(target) // 2 - 2, 1)]  # leaves half of the rows for the factors
    design, target = create_log_design(problem, columns, len(target)) * weights, target * weights
    features *= weights
    penalties = effort.penalty * (_FACTOR_COST + costs)
    levels = evaluator.select_features(
        features, design, target, penalties, _MAX_FACTOR_COUNT, effort.beam_width
    )
    for chosen in shortlist_subsets(levels):
        coefficients = evaluator.solve_least_squares(np.vstack([design, features[chosen]]), target)
        factors = create_variable_factors(
            problem, columns, coefficients[1 : len(design)], len(target)
        )
        for index, exponent in zip(chosen, coefficients[len(design) :].tolist(), strict=True):
            template, feature, gain = candidates[index]
            argument = (
                library.get_weighted_form(feature, gain) if gain else library.get_form(feature)
            )
            form = template.apply(problem.algebra, argument)
            factors.append(Factor(form, evaluator.evaluate(form)[: len(target)], exponent))
        yield build_signed_product(problem, factors, coefficients[0], weights)
