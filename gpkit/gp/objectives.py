"""Survival and the Pareto front of a run with several objectives."""

import numpy as np

from gpkit.evolve.pareto import compute_crowding, compute_ranks
from gpkit.gp.population import Integers
from gpkit.trees.nodes import Floats


def select_survivors(costs: Floats, count: int) -> Integers:
    """Return the best `count` rows in NSGA-II's order, except that repeated rows come last.

    Small trees are easy to make and hard to dominate, so their copies would otherwise fill the
    first front and then the population.
    """
    ranks = compute_ranks(costs)
    crowding = compute_crowding(costs, ranks)
    return np.lexsort((-crowding, ranks, crowding == 0))[:count]


def select_front(costs: Floats, capacity: int) -> Integers:
    """Return the distinct non-dominated rows, with the lowest first objective last.

    Of more than `capacity`, the most crowded are dropped, but never the best in an objective.
    """
    rows = np.flatnonzero(compute_ranks(costs) == 0)
    rows = rows[np.sort(np.unique(costs[rows], axis=0, return_index=True)[1])]
    if np.isnan(costs[rows]).any():  # every row has NaN
        return rows[:1]
    rows = rows[select_survivors(costs[rows], max(capacity, 2 * costs.shape[1]))]
    return rows[np.lexsort(costs[rows].T[::-1])[::-1]]
