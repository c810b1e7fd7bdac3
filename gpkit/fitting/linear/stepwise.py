"""Stepwise selection: forward by beam search, and backward by conditioning the covariance."""

from bisect import insort
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpkit.fitting.linear.covariance import estimate_covariance
from gpkit.fitting.linear.least_squares import COLLINEARITY_TOLERANCE, orthonormalize, project_out
from gpkit.trees.nodes import Floats

# Deeper levels only gather features for elimination to choose from, so they use a narrow beam.
_WIDE_LEVEL_COUNT, _NARROW_BEAM_WIDTH = 5, 2
_MIN_CHILD_COUNT = 4  # for each subset in the beam
_ROUNDING_ERROR = 1e-24  # of the target's sum of squares
_MAX_PREDICTED_GAIN = 1e-9  # an updated sum of squares has no digits below this fraction

# (values, variances, which are still free) -> a parameter's index and new value, or None to stop.
EliminationRule = Callable[[Floats, Floats, NDArray[np.bool_]], tuple[int, float] | None]


class Elimination(NamedTuple):
    parameter: int
    values: Floats  # of all parameters, after this elimination and those before it
    chi_squared: float  # the increase in the sum of squares, in units of the noise variance


class Subset(NamedTuple):
    score: float  # half the logarithm of the sum of squares, plus the penalties of the features
    features: list[int]


def eliminate_parameters(
    values: Floats, covariance_factor: Floats, choose: EliminationRule
) -> Iterator[Elimination]:
    """Fix one parameter after another, and move the others to their conditional optimum."""
    factor, is_free = covariance_factor.copy(), np.ones(len(values), bool)
    while is_free.any():
        variances = np.einsum("ij,ij->i", factor, factor)
        if (choice := choose(values, variances, is_free)) is None:
            return
        index, target = choice
        change, variance = target - values[index], max(variances[index], 1e-300)
        regression = factor @ factor[index] / variance
        values = values + regression * change
        factor -= regression[:, None] * factor[index]
        values[index], factor[index], is_free[index] = target, 0, False
        yield Elimination(index, values, change * change / variance)


@np.errstate(divide="ignore", invalid="ignore")
def select_features(
    features: Floats,
    required: Floats,
    target: Floats,
    penalties: Floats,
    max_count: int,
    beam_width: int,
) -> list[list[Subset]]:
    """Return the best subsets found of each size. Every fit includes the `required` features."""
    basis = orthonormalize(required)
    residual, floor = project_out(basis, target), _ROUNDING_ERROR * float(target @ target) + 1e-300
    max_count = min(max_count, len(target) - len(basis) - 2)
    levels = _select_forward(features, basis, residual, penalties, floor, max_count, beam_width)
    # An early choice is often made redundant by later features.
    largest = np.array(levels[-1][0].features, int)
    if len(largest) < 2:
        return levels
    kept = features[largest] - features[largest] @ basis.T @ basis
    triangle = np.linalg.qr(np.vstack([kept, residual]).T, mode="r")
    factor, null_space = estimate_covariance(triangle[:-1, :-1])
    if null_space.size:
        return levels
    error, remaining = triangle[-1, -1] ** 2 + floor, largest.tolist()

    def choose_feature(
        values: Floats, variances: Floats, is_free: NDArray[np.bool_]
    ) -> tuple[int, float] | None:
        scores = 0.5 * np.log(error + values**2 / variances) - penalties[largest]
        return (
            (int(np.where(is_free, scores, np.inf).argmin()), 0.0) if len(remaining) > 1 else None
        )

    for step in eliminate_parameters(factor @ triangle[:-1, -1], factor, choose_feature):
        error += step.chi_squared
        remaining.remove(largest[step.parameter])
        score = 0.5 * np.log(error) + penalties[remaining].sum()
        insort(levels[len(remaining)], Subset(score, remaining.copy()))
    return levels


def _select_forward(
    features: Floats,
    basis: Floats,
    residual: Floats,
    penalties: Floats,
    floor: float,
    max_count: int,
    beam_width: int,
) -> list[list[Subset]]:
    """Orthogonal least squares. Each array has a row for each subset in the beam."""
    norms = np.einsum("ij,ij->i", features, features)
    orthogonal_norms = (norms - ((features @ basis.T) ** 2).sum(axis=1))[None]
    residuals, bases, total_penalties = residual[None], basis[None], np.zeros(1)
    correlations, penalty_factors = residuals @ features.T, np.exp(2 * penalties)
    subsets: list[list[int]] = [[]]
    levels = [[Subset(0.5 * float(np.log(residual @ residual + floor)), [])]]
    for level in range(max_count):
        beam_width = beam_width if level < _WIDE_LEVEL_COUNT else _NARROW_BEAM_WIDTH
        errors = np.einsum("ij,ij->i", residuals, residuals)[:, None]
        if errors.min() < 100 * floor:
            break
        scores = errors - correlations**2 / orthogonal_norms
        scores = np.maximum(scores, _MAX_PREDICTED_GAIN * errors) * penalty_factors
        scores[~(orthogonal_norms > COLLINEARITY_TOLERANCE * norms)] = np.inf
        child_count = min(max(_MIN_CHILD_COUNT, beam_width // len(scores)), len(penalties))
        children = np.argpartition(scores, child_count - 1, axis=1)[:, :child_count].ravel()
        parents = np.repeat(np.arange(len(scores)), child_count)
        ranks = scores[parents, children] * np.exp(2 * total_penalties[parents])
        distinct: dict[frozenset[int], int] = {}
        for k in np.argsort(ranks, kind="stable").tolist():
            if len(distinct) < beam_width and ranks[k] < np.inf:
                distinct.setdefault(frozenset([*subsets[parents[k]], children[k]]), k)
        if not distinct:
            break
        parents, children = parents[[*distinct.values()]], children[[*distinct.values()]]
        bases, added = bases[parents], features[children]
        for _ in range(2):  # one pass of Gram-Schmidt leaves rounding error in the span
            added = added - np.einsum("bkn,bk->bn", bases, np.einsum("bkn,bn->bk", bases, added))
        added /= np.linalg.norm(added, axis=1, keepdims=True)
        bases = np.concatenate([bases, added[:, None]], axis=1)
        coefficients = np.einsum("bn,bn->b", added, residuals[parents])[:, None]
        projections = added @ features.T
        residuals = residuals[parents] - coefficients * added
        correlations = correlations[parents] - coefficients * projections
        orthogonal_norms = orthogonal_norms[parents] - projections**2
        total_penalties = total_penalties[parents] + penalties[children]
        subsets = [[*subsets[p], int(c)] for p, c in zip(parents, children, strict=True)]
        totals = 0.5 * np.log(np.einsum("ij,ij->i", residuals, residuals) + floor) + total_penalties
        levels.append(sorted(map(Subset, totals.tolist(), subsets, strict=True)))
    return levels


def shortlist_subsets(levels: list[list[Subset]]) -> list[list[int]]:
    """The best subset, the one after the largest gain, and the best two of sizes 1 to 3.

    The small ones may become the law once their inner constants are fitted.
    """
    scores = np.array([level[0].score for level in levels])
    steepest = np.diff(scores, prepend=scores[0]).argmin()
    chosen = [levels[scores.argmin()][0], levels[steepest][0]]
    chosen += [subset for level in levels[1:4] for subset in level[:2]]
    distinct = dict.fromkeys(tuple(sorted(subset.features)) for subset in chosen)
    return [list(features) for features in distinct if features]
