"""Order individuals by several costs: one row for each individual, one column for each objective.

Lower is better. A row that contains NaN ranks after every row that does not.
"""

import numpy as np
lazy import moocore

# The exact hypervolume takes time exponential in the number of objectives.
_MAX_EXACT_OBJECTIVES = 5
_HYPERVOLUME_SAMPLES = 4096


def compute_ranks(costs: np.ndarray) -> np.ndarray:
    """Number the non-dominated fronts from 0. Equal rows share a front."""
    costs = np.asarray(costs, dtype=float)
    if costs.size and np.isfinite(costs).all():
        return moocore.pareto_rank(costs).astype(np.intp)
    is_valid = ~np.isnan(costs).any(axis=1)
    ranks = np.zeros(len(costs), np.intp)
    if is_valid.any():
        # moocore uses infinities as sentinels.
        ranks[is_valid] = moocore.pareto_rank(np.nan_to_num(costs[is_valid]))
        ranks[~is_valid] = ranks.max() + 1
    return ranks


def compute_crowding(costs: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Compute Deb's crowding distance of each row within its front.

    The extremes of a front get inf. A repeat of an earlier row and a row with NaN get 0.
    """
    costs = np.asarray(costs, dtype=float)
    distances = np.zeros(len(costs))
    rows = _find_distinct_rows(costs)
    if not len(rows):
        return distances
    for column in clip_infinities(costs[rows]).T:
        order = np.lexsort((column, ranks[rows]))
        values, fronts = column[order], ranks[rows[order]]
        is_first = np.append(True, fronts[1:] != fronts[:-1])
        is_last = np.roll(is_first, -1)
        spans = (values[is_last] - values[is_first])[np.cumsum(is_first) - 1]
        gaps = (np.roll(values, -1) - np.roll(values, 1)) / np.where(spans > 0, spans, np.inf)
        distances[rows[order]] += np.where(is_first | is_last, np.inf, gaps)
    return distances


def compute_hypervolume(costs: np.ndarray, reference: np.ndarray) -> float:
    """Measure the volume that the finite rows dominate, bounded by the point `reference`.

    Above 5 objectives, it is a deterministic quasi-Monte Carlo estimate.
    """
    costs = np.asarray(costs, dtype=float)
    points = costs[(np.isfinite(costs) & (costs < reference)).all(axis=1)]
    if not len(points):
        return 0.0
    if costs.shape[1] <= _MAX_EXACT_OBJECTIVES:
        return float(moocore.hypervolume(points, reference))
    return float(moocore.hv_approx(points, reference, nsamples=_HYPERVOLUME_SAMPLES))


def _find_distinct_rows(costs: np.ndarray) -> np.ndarray:
    """Return the index of the first of each set of equal rows, except rows with NaN."""
    rows = np.flatnonzero(~np.isnan(costs).any(axis=1))
    rows = rows[np.lexsort(costs[rows].T)]
    is_first = np.ones(len(rows), bool)
    is_first[1:] = (costs[rows[1:]] != costs[rows[:-1]]).any(axis=1)
    return np.sort(rows[is_first])


def clip_infinities(costs: np.ndarray) -> np.ndarray:
    """Clip each column to its finite range, and halve it so that no difference overflows."""
    is_finite = np.isfinite(costs)
    if not is_finite.all():
        high = np.max(costs, axis=0, where=is_finite, initial=np.finfo(float).min)
        low = np.min(costs, axis=0, where=is_finite, initial=np.finfo(float).max)
        costs = np.clip(costs, low, high)
    return costs / 2
