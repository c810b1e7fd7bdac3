"""Fit the target as a sparse sum or a ratio of sums."""

import math
from collections.abc import Iterator

import numpy as np

from gpkit.algebra.normal_form import ONE, Form, number, var
from gpkit.fitting.linear.stepwise import shortlist_subsets
from gpkit.search.evaluator import SCREENING_ROW_COUNT
from gpkit.search.proposer import ProposalContext
from gpkit.trees.nodes import Floats

_COMMON_FEATURE_COUNT, _MAX_COMMON_TERMS, _MAX_TERMS = 900, 14, 9
# Under relative noise, an error where the target is near 0 would count without bound.
_WEIGHT_CAP_QUANTILE, _WEIGHT_CAP_FACTOR = 0.9, 30
_LINEAR_TERM_SIZE, _LINEAR_BEAM_WIDTH = 4, 4


def propose_linear_models(context: ProposalContext) -> Iterator[Form]:
    """Stepwise regression on the variables themselves, however many there are."""
    evaluator, problem, data = context.evaluator, context.evaluator.problem, context.evaluator.data
    if not (columns := problem.varying_columns):
        return
    weights, X = (
        np.sqrt(data.weights) * problem.loss.compute_residual_weights(data.y),
        data.X[:, columns],
    )
    means, spreads = X.mean(axis=0), X.std(axis=0)
    features, target = ((X - means) / spreads).T * weights, data.y * weights
    penalties = np.full(
        len(columns), math.log(1 + problem.feature_count) / 2 / data.observation_count
    )
    max_count = problem.max_size // _LINEAR_TERM_SIZE
    levels = evaluator.select_features(
        features, weights[None], target, penalties, max_count, _LINEAR_BEAM_WIDTH
    )
    best = min(range(len(levels)), key=lambda count: levels[count][0].score)
    for count in sorted({1, 2, best // 2, 3 * best // 4, best} & set(range(1, len(levels)))):
        chosen = levels[count][0].features
        coefficients = evaluator.solve_least_squares(np.vstack([weights, features[chosen]]), target)
        slopes = coefficients[1:] / spreads[chosen]
        pairs = zip(chosen, slopes.tolist(), strict=True)
        terms = [problem.algebra.scale(var(columns[k]), slope) for k, slope in pairs]
        yield problem.algebra.add(*terms, number(float(coefficients[0] - slopes @ means[chosen])))


def propose_sparse_sums(context: ProposalContext) -> Iterator[Form]:
    problem, rows = context.evaluator.problem, slice(context.effort.row_count)
    y = problem.data.y[rows]
    weights = problem.loss.compute_residual_weights(y) * np.ones(len(y))
    cap = _WEIGHT_CAP_FACTOR * np.quantile(weights, _WEIGHT_CAP_QUANTILE)
    weights = np.minimum(weights, cap) * np.sqrt(problem.data.weights[rows])
    if 0 < weights.max() < math.inf:
        weights /= weights.max()
        unit = float(np.abs(y * weights).max()) or 1.0
        yield from _fit_sums(context, y / unit * weights, weights, unit)


def _fit_sums(
    context: ProposalContext, target: Floats, weights: Floats, unit: float
) -> Iterator[Form]:
    """`target` is weighted, and in multiples of `unit`."""
    evaluator, library, effort = context.evaluator, context.get_library(), context.effort
    algebra, is_screening = evaluator.algebra, effort.row_count == SCREENING_ROW_COUNT
    values = (
        library.screening_values if is_screening else library.get_values(slice(None), len(target))
    )
    features, penalties = (
        evaluator.apply(np.multiply, values, weights),
        effort.penalty * (1 + library.costs),
    )
    common = np.flatnonzero(library.is_common)[:_COMMON_FEATURE_COUNT]
    # Common features go alone first: the others mimic them too well, and would displace them.
    passes = [
        (common, features[common], penalties[common], _MAX_COMMON_TERMS),
        (np.arange(len(library)), features, penalties, _MAX_TERMS),
    ]
    # y*(1 + c*(g - mean)) = sum is linear too. Centring g keeps the denominator from vanishing.
    divisors = values[common[1:]]
    means = divisors @ target**2 / (target @ target)
    ratio_features = np.vstack([features[common], (means[:, None] - divisors) * target])
    ratio_penalties = np.concatenate([penalties[common], penalties[common[1:]] + effort.penalty])
    passes.append((common, ratio_features, ratio_penalties, _MAX_TERMS))
    proposed = set()
    for indices, design, costs, max_count in passes:
        levels = evaluator.select_features(
            design, design[:0], target, costs, max_count, effort.beam_width
        )
        for chosen in shortlist_subsets(levels):
            key = tuple(indices[k] if k < len(indices) else -k for k in chosen)
            if key in proposed or min(chosen) >= len(indices):
                continue
            proposed.add(key)
            numerator, denominator = [], [ONE]
            coefficients = evaluator.solve_least_squares(design[chosen], target).tolist()
            for k, coefficient in zip(chosen, coefficients, strict=True):
                if (divisor := k - len(indices)) < 0:
                    numerator.append(library.get_weighted_form(indices[k], coefficient * unit))
                else:
                    denominator.append(library.get_weighted_form(common[divisor + 1], coefficient))
                    denominator.append(number(float(-coefficient * means[divisor])))
            yield algebra.apply("div", algebra.add(*numerator), algebra.add(*denominator))
