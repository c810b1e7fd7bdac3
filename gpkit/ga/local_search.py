"""Local methods of the hybrid model: `(evaluate, genome, cost, space, rng) -> None`.

`evaluate` takes genomes and returns their costs. It keeps the best for the run, and it ends the
method, by an exception, when the budget is spent.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Protocol

import numpy as np
from numpy.random import Generator
lazy from scipy.optimize import minimize

from gpkit.ga.parts import Parts
from gpkit.ga.spaces import Permutations, Reals, Space


class Evaluate(Protocol):
    def __call__(self, genomes: np.ndarray, with_constraints: bool = False) -> np.ndarray:
        """Return costs, or `with_constraints` rows of the objective and each constraint."""


LocalMethod = Callable[[Evaluate, np.ndarray, float, Space, Generator], None]

_NEIGHBOURS_AT_ONCE = 16
# SLSQP ends on either side of a constraint, so it aims inside by these fractions of the genes'
# ranges: first by enough to end feasible, then by less to come nearer the optimum.
_FEASIBILITY_MARGINS = (1e-7, 1e-10, 1e-13)
_MAX_SLSQP_ITERATIONS = 100


def quasi_newton(
    evaluate: Evaluate, genome: np.ndarray, cost: float, space: Space, rng: Generator
) -> None:
    """Run SciPy's L-BFGS-B, with each gradient's finite differences evaluated as one batch."""
    # SciPy's first step and its tolerances assume that genes and costs are of order 1.
    units, scale = _get_units(space), abs(cost) or 1.0

    def value_and_slope(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        costs, steps = _evaluate_probes(evaluate, genome, scaled, space)
        with np.errstate(all="ignore"):
            slope = (costs[1:] - costs[0]) / scale * (units / steps)
        # Where the fitness is undefined, a wall sends the line search back.
        value = costs[0] / scale if np.isfinite(costs[0]) else cost / scale + 1
        return value, np.where(np.isfinite(slope), slope, 0)

    bounds = _compute_scaled_bounds(genome, space)
    options = {"ftol": 0, "gtol": 0, "maxcor": 30}
    start = np.zeros(space.length)
    minimize(value_and_slope, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)


def sequential_quadratic(
    evaluate: Evaluate, genome: np.ndarray, cost: float, space: Space, rng: Generator
) -> None:
    """Run SciPy's SLSQP, which follows the constraints and can start outside them."""
    evaluate_all, units = partial(evaluate, with_constraints=True), _get_units(space)

    # SciPy asks for the objective and for the constraints of a point in separate calls.
    @lru_cache(maxsize=1)
    def compute_values(point: tuple[float, ...]) -> np.ndarray:
        values = evaluate_all(space.shift(genome[None], np.nan_to_num(point * units)[None]))
        return values.reshape(-1)

    @lru_cache(maxsize=1)
    def compute_jacobian(point: tuple[float, ...]) -> np.ndarray:
        values, steps = _evaluate_probes(evaluate_all, genome, np.array(point), space)
        with np.errstate(all="ignore"):
            slopes = (values[1:] - values[0]).T.reshape(-1, space.length) * (units / steps)
        return np.where(np.isfinite(slopes), slopes, 0)

    # Scaled by its gradient, each constraint is about the distance to its boundary.
    start = np.zeros(space.length)
    norms = np.hypot.reduce(compute_jacobian(tuple(start)), axis=1, initial=0)
    scales = np.where(norms > 0, norms, 1)
    first_values = np.nan_to_num(compute_values(tuple(start)) / scales, posinf=0, neginf=0)

    def compute_scaled_values(point: np.ndarray) -> np.ndarray:
        values = compute_values(tuple(point)) / scales
        # Where a function is undefined, a high value sends the line search back.
        values = np.where(
            np.isfinite(values), values, np.where(values < 0, -1, abs(first_values) + 1)
        )
        values[0] -= first_values[0]
        return values

    for margin in _FEASIBILITY_MARGINS:
        constraints = {
            "type": "ineq",
            "fun": lambda point, margin=margin: -compute_scaled_values(point)[1:] - margin,
            "jac": lambda point: -compute_jacobian(tuple(point))[1:] / scales[1:, None],
        }
        start = minimize(
            lambda point: compute_scaled_values(point)[0],
            start,
            jac=lambda point: compute_jacobian(tuple(point))[0] / scales[0],
            method="SLSQP",
            bounds=_compute_scaled_bounds(genome, space),
            constraints=[constraints] if len(scales) > 1 else [],
            options={"ftol": margin / 100, "maxiter": _MAX_SLSQP_ITERATIONS},
        ).x
        if not np.isfinite(start).all():
            return


def hill_climb(
    evaluate: Evaluate, genome: np.ndarray, cost: float, space: Space, rng: Generator
) -> None:
    """Move to a better neighbour until there is none.

    A neighbour differs in one gene, or for a permutation by one inversion or swap.
    """
    genome, improved = genome.copy(), True
    while improved:
        improved = False
        for batch in _generate_neighbours(genome, space, rng):
            costs = evaluate(batch)
            best = np.argsort(costs)[0]
            if costs[best] < cost:
                # In place, so that the rest of this sweep starts from the better genome.
                genome[:], cost, improved = batch[best], costs[best], True


def get_default_local_method(space: Space, is_constrained: bool) -> LocalMethod:
    if not isinstance(space, Reals):
        return hill_climb
    return sequential_quadratic if is_constrained else quasi_newton


def _get_units(space: Space) -> np.ndarray:
    return np.where(space.span, space.span, 1)


def _compute_scaled_bounds(origin: np.ndarray, space: Space) -> np.ndarray:
    return np.column_stack([space.low - origin, space.high - origin]) / _get_units(space)[:, None]


def _evaluate_probes(
    evaluate: Callable[[np.ndarray], np.ndarray],
    origin: np.ndarray,
    scaled: np.ndarray,
    space: Space,
) -> tuple[np.ndarray, np.ndarray]:
    """Evaluate a point and then one step along each gene, in batches of bounded memory.

    The point is `scaled` ranges from `origin`. Returns the evaluations and the steps.
    """
    units = _get_units(space)
    point = space.shift(origin[None], np.nan_to_num(scaled * units)[None])[0]
    steps = np.minimum(1.5e-8 * np.maximum(abs(point), np.minimum(units, 1)), units / 1e3)
    steps[point + steps > space.high] *= -1
    parts, size = [], max(1, 2**20 // space.length)
    for start in range(-1, space.length, size):
        genes = np.arange(start, min(start + size, space.length))
        moves = (genes[:, None] == np.arange(space.length)) * steps
        parts.append(evaluate(space.shift(np.tile(point, (len(genes), 1)), moves)))
    return np.concatenate(parts), steps


def _generate_neighbours(genome: np.ndarray, space: Space, rng: Generator) -> Iterator[np.ndarray]:
    """Yield batches of neighbours of `genome`, which the caller may change between batches."""
    if not isinstance(space, Parts):
        generate = _reorderings if isinstance(space, Permutations) else _single_changes
        yield from generate(genome, space, rng)
        return
    for name, part in space.parts.items():
        for block in _generate_neighbours(genome[space.columns[name]], part, rng):
            batch = np.tile(genome, (len(block), 1))
            batch[:, space.columns[name]] = block
            yield batch


def _single_changes(genome: np.ndarray, space: Space, rng: Generator) -> Iterator[np.ndarray]:
    for gene in rng.permutation(space.length):
        low, high = space.low[gene], space.high[gene]
        if not space.ordered[gene] or (space.whole[gene] and high - low <= _NEIGHBOURS_AT_ONCE):
            values = np.arange(low, high + 1)
        else:
            sizes = space.span[gene] * 0.25 ** np.arange(1, 1 + _NEIGHBOURS_AT_ONCE // 2)
            steps = np.zeros((2 * len(sizes), space.length))
            steps[:, gene] = np.append(sizes, -sizes)
            values = space.shift(np.tile(genome, (len(steps), 1)), steps)[:, gene]
            if space.whole[gene]:
                values = np.append(values, [genome[gene] - 1, genome[gene] + 1]).clip(low, high)
        values = np.unique(values[values != genome[gene]])
        if len(values):
            batch = np.tile(genome, (len(values), 1))
            batch[:, gene] = values
            yield batch


def _reorderings(genome: np.ndarray, space: Space, rng: Generator) -> Iterator[np.ndarray]:
    for first in rng.permutation(space.length - 1):
        for start in range(first + 1, space.length, _NEIGHBOURS_AT_ONCE // 2):
            lasts = range(start, min(start + _NEIGHBOURS_AT_ONCE // 2, space.length))
            batch = np.tile(genome, (len(lasts), 2, 1))
            for (inverted, swapped), last in zip(batch, lasts, strict=True):
                inverted[first : last + 1] = genome[first : last + 1][::-1]
                swapped[first], swapped[last] = genome[last], genome[first]
            yield batch.reshape(-1, space.length)
