"""Choose survivors by several costs, so that they converge to the front and cover it evenly.

NSGA-II ranks the last front once by crowding, which removes whole clusters and leaves gaps, and
says little beyond two objectives. Here its members are removed one at a time.
"""

import numpy as np

from gpkit._jit import kernel, subroutine
from gpkit.evolve.pareto import clip_infinities, compute_ranks

# With two objectives, how much a point's hypervolume counts against the gap that it would leave.
_HYPERVOLUME_WEIGHT = 0.4
# With more, each objective counts this much of the others when the last front is ranked again. A
# point that is far worse in one objective for a negligible gain in another is then dominated.
_TRADE_OFF_BOUND = 1e-3
# Of two neighbours, one lags if this fraction of the step between them is normal to the front.
_MIN_NORMAL_SHARE = 0.1
# Fronts are fitted by sum(x**power) = 1, from convex to concave.
_SURFACE_POWERS = np.geomspace(0.25, 4, 21)
_SURFACE_OFFSET = 1e-3  # keeps gradients finite at 0
_SURFACE_SAMPLE_SIZE = 24


def select_survivors(costs: np.ndarray, ranks: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of `count` rows: whole fronts while they fit, then the next one thinned.

    `ranks` is from `compute_ranks`. With two objectives, the ends of a front are removed last.
    """
    if len(costs) <= count:
        return np.arange(len(costs))
    accepted, front = _split_at_last_front(ranks, count)
    count -= len(accepted)
    if len(front) > count and not np.isnan(costs[front[0]]).any():
        thin = _thin_curve if costs.shape[1] == 2 else _thin_surface
        front = front[thin(_normalize_costs(clip_infinities(costs[front])), count)]
    return np.append(accepted, front[:count])


def _split_at_last_front(ranks: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Index the rows before the front that contains the `count`th best row, and that front."""
    last_rank = np.partition(ranks, count - 1)[count - 1]
    return np.flatnonzero(ranks < last_rank), np.flatnonzero(ranks == last_rank)


def _thin_curve(points: np.ndarray, count: int) -> np.ndarray:
    order = np.argsort(points[:, 0], kind="stable")
    return order[_remove_least_contributors(points[order], count, _HYPERVOLUME_WEIGHT)]


def _thin_surface(points: np.ndarray, count: int) -> np.ndarray:
    # Scaled by upper quartiles, as the ranges are those of the very outliers that are sought.
    quartiles = np.sort(points.T)[:, 3 * len(points) // 4]
    scaled = points / np.where(quartiles > np.finfo(float).eps, quartiles, 1)
    bounded = scaled + _TRADE_OFF_BOUND * scaled.sum(axis=1, keepdims=True)
    rows = np.concatenate(_split_at_last_front(compute_ranks(bounded), count))
    points = _normalize_costs(points[rows])
    return rows[_remove_closest(points, *_project_onto_surface(points), count)]


def _normalize_costs(costs: np.ndarray) -> np.ndarray:
    columns = costs.T.copy()  # reductions over a short last axis are slow
    columns -= columns.min(axis=1, keepdims=True)
    spans = columns.max(axis=1, keepdims=True)
    return (columns / np.where(spans > 0, spans, 1)).T.copy()


def _project_onto_surface(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Move the points along rays onto the surface that fits them best, and give its unit normals.

    Once projected, a point far behind the front has close neighbours to be compared with.
    """
    shifted = points + _SURFACE_OFFSET
    sample = shifted[:: 1 + len(points) // _SURFACE_SAMPLE_SIZE]
    sums = (sample ** _SURFACE_POWERS[:, None, None]).sum(axis=2)
    power = _SURFACE_POWERS[(np.log(sums).std(axis=1) / _SURFACE_POWERS).argmin()]
    gradients = shifted ** (power - 1)
    radii = np.vecdot(gradients, shifted) ** (1 / power)
    return shifted / radii[:, None], gradients / np.sqrt(np.vecdot(gradients, gradients))[:, None]


@kernel
def _remove_least_contributors(points: np.ndarray, count: int, weight: float) -> np.ndarray:
    """Mark the `count` points that remain of a front sorted by its first objective."""
    size = len(points)
    before, after = np.arange(size) - 1, np.arange(size) + 1
    is_kept, contributions = np.ones(size, np.bool_), np.empty(size)
    for row in range(size):
        contributions[row] = _compute_contribution(points, before[row], row, after[row], weight)
    for _ in range(size - count):
        removed = -1
        for row in range(size):
            if is_kept[row] and (removed < 0 or contributions[row] < contributions[removed]):
                removed = row
        is_kept[removed] = False
        left, right = before[removed], after[removed]
        if left >= 0:
            after[left] = right
            contributions[left] = _compute_contribution(points, before[left], left, right, weight)
        if right < size:
            before[right] = left
            contributions[right] = _compute_contribution(points, left, right, after[right], weight)
    return is_kept


@subroutine
def _compute_contribution(
    points: np.ndarray, left: int, row: int, right: int, weight: float
) -> float:
    """The exclusive hypervolume rewards convergence, and the product of the gaps even spacing."""
    if left < 0 or right == len(points):
        return np.inf
    volume = (points[right, 0] - points[row, 0]) * (points[left, 1] - points[row, 1])
    gaps = _compute_squared_distance(points, left, row) * _compute_squared_distance(
        points, row, right
    )
    return volume**weight * gaps ** ((1 - weight) / 2)


@kernel
def _remove_closest(
    points: np.ndarray, projected: np.ndarray, normals: np.ndarray, count: int
) -> np.ndarray:
    """Mark the `count` points that remain if one of the closest two is removed again and again."""
    size = len(points)
    columns, distances = projected.T.copy(), np.zeros((size, size))  # squared; inf once removed
    nearest, gaps = np.empty(size, np.intp), np.empty(size)
    for row in range(size):
        for column in range(len(columns)):
            for other in range(size):
                distances[row, other] += (columns[column, other] - projected[row, column]) ** 2
        distances[row, row] = np.inf
        nearest[row], gaps[row] = _find_minimum(distances[row])
    is_kept = np.ones(size, np.bool_)
    for _ in range(size - count):
        first = _find_minimum(gaps)[0]
        removed = _choose_worse(points, normals, distances, first, nearest[first])
        is_kept[removed], gaps[removed] = False, np.inf
        for row in range(size):
            distances[row, removed] = np.inf
            if nearest[row] == removed and is_kept[row]:
                nearest[row], gaps[row] = _find_minimum(distances[row])
    return is_kept


@subroutine
def _choose_worse(
    points: np.ndarray, normals: np.ndarray, distances: np.ndarray, first: int, second: int
) -> int:
    """Return the point that lags behind the other or, if they are level, the more crowded."""
    lag = 0.0
    for column in range(points.shape[1]):
        normal = (normals[first, column] + normals[second, column]) / 2
        lag += normal * (points[first, column] - points[second, column])
    if lag**2 > _MIN_NORMAL_SHARE**2 * _compute_squared_distance(points, first, second):
        return first if lag > 0 else second
    excess_crowding = 0.0
    for row in range(len(points)):
        if row != first and row != second:
            # A steep potential, so that the nearest neighbours count most.
            excess_crowding += 1 / distances[first, row] ** 3 - 1 / distances[second, row] ** 3
    return first if excess_crowding > 0 else second


@subroutine
def _find_minimum(values: np.ndarray) -> tuple[int, float]:
    best, lowest = 0, np.inf
    for index in range(len(values)):
        if values[index] < lowest:
            best, lowest = index, values[index]
    return best, lowest


@subroutine
def _compute_squared_distance(points: np.ndarray, first: int, second: int) -> float:
    total = 0.0
    for column in range(points.shape[1]):
        total += (points[first, column] - points[second, column]) ** 2
    return total
