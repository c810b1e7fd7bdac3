"""Choose individuals by cost. Lower is better and NaN is worst; indices come back."""

from collections.abc import Callable

import numpy as np

from gpkit._jit import kernel, subroutine

Selection = Callable[[np.ndarray, int, np.random.Generator], np.ndarray]
Weigh = Callable[[np.ndarray], np.ndarray]


def windowed_weights(costs: np.ndarray) -> np.ndarray:
    """Weigh by the lead over the worst, so that the sign and scale of the costs do not matter."""
    costs = np.asarray(costs, dtype=float)
    finite = np.isfinite(costs)
    weights = np.where(costs == -np.inf, np.inf, 0.0)
    if finite.any():
        lead = costs[finite].max() / 2 - costs[finite] / 2  # halves cannot overflow
        # The worst keeps a small chance, which also sets it above NaN.
        weights[finite] = lead / (lead.max() or 1.0) + 1 / len(costs)
    else:
        weights[costs == np.inf] = 1.0
    return weights


def fitness_weights(costs: np.ndarray) -> np.ndarray:
    """Weigh by fitness, -cost, as Holland did; by `windowed_weights` if any fitness is negative."""
    costs = np.asarray(costs, dtype=float)
    return windowed_weights(costs) if (costs > 0).any() else np.nan_to_num(-costs, posinf=np.inf)


def inverse_weights(costs: np.ndarray) -> np.ndarray:
    """Weigh errors by 1/error. Errors of 0 share the whole wheel."""
    costs = np.asarray(costs, dtype=float)
    if (costs < 0).any():
        raise ValueError("weights of 1/error need errors that are not negative")
    with np.errstate(divide="ignore", over="ignore"):
        return np.nan_to_num(1 / np.abs(costs), posinf=np.inf)


def expected_copies(weights: np.ndarray, count: int) -> np.ndarray:
    """Share `count` places in proportion to weights. NaN counts as 0; all 0 means all equal."""
    weights = np.asarray(weights, dtype=float)
    weights = np.where(np.isnan(weights), 0.0, weights)
    if (weights < 0).any():
        raise ValueError("selection weights must not be negative")
    top = weights.max()
    shares = weights / top if 0 < top < np.inf else (weights == top).astype(float)
    return shares * count / shares.sum()


def proportional(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw independently in proportion to `weights`: here, higher is better."""
    return _spin(weights, rng.random(count))


def roulette(
    costs: np.ndarray, count: int, rng: np.random.Generator, weigh: Weigh = windowed_weights
) -> np.ndarray:
    """Spin a wheel `count` times."""
    return proportional(weigh(costs), count, rng)


def remainder_stochastic(
    costs: np.ndarray, count: int, rng: np.random.Generator, weigh: Weigh = windowed_weights
) -> np.ndarray:
    """Give each the floor or the ceiling of its expected copies, with the exact expectation."""
    fractions, whole = np.modf(expected_copies(weigh(costs), count))
    certain = np.repeat(np.arange(len(costs)), whole.astype(np.intp))
    # Systematic sampling in random order: no fraction is wide enough to take two pointers.
    order, remaining = rng.permutation(len(costs)), count - len(certain)
    pointers = (np.arange(remaining) + rng.random()) / max(remaining, 1)
    return rng.permutation(np.append(certain, order[_spin(fractions[order], pointers)]))


def stochastic_universal(
    costs: np.ndarray, count: int, rng: np.random.Generator, weigh: Weigh = windowed_weights
) -> np.ndarray:
    """Spin once a wheel with `count` evenly spaced pointers."""
    return rng.permutation(_spin(weigh(costs), (np.arange(count) + rng.random()) / max(count, 1)))


def tournament(
    costs: np.ndarray, count: int, rng: np.random.Generator, size: int = 3
) -> np.ndarray:
    """Take the best of `size` individuals drawn with replacement, `count` times."""
    if size < 1 or len(costs) == 0:
        raise ValueError("a tournament needs at least one individual")
    winners = np.empty(count, dtype=np.intp)
    # Drawn here: handing a generator to a kernel costs more than hundreds of tournaments do.
    _hold_tournaments(np.array(costs, dtype=float), rng.random((count, int(size))), winners)
    return winners


def rank(
    costs: np.ndarray, count: int, rng: np.random.Generator, pressure: float = 2.0
) -> np.ndarray:
    """Select by linear ranking: the best expects `pressure` times the copies of the median."""
    if not 1 <= pressure <= 2:
        raise ValueError(f"pressure must be from 1 to 2, not {pressure!r}")
    _, level, tied = np.unique(costs, return_inverse=True, return_counts=True)
    places = (np.cumsum(tied) - (tied + 1) / 2)[level] / max(len(costs) - 1, 1)
    return proportional(pressure - 2 * (pressure - 1) * places, count, rng)


def random_pairing(costs: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Ignore the costs and take everyone once, in random order, before anyone again."""
    rounds = max(1, -(-count // len(costs)))
    return np.concatenate([rng.permutation(len(costs)) for _ in range(rounds)])[:count]


def elites(costs: np.ndarray, count: int, rng: np.random.Generator | None = None) -> np.ndarray:
    """Take the `count` best, best first. Of equals, the earlier wins."""
    return np.argsort(costs, kind="stable")[:count]


@subroutine
def tournament_winner(costs: np.ndarray, size: int, rng: np.random.Generator) -> int:
    """Hold one tournament, inside a compiled loop."""
    winner = int(rng.random() * len(costs))
    for _ in range(size - 1):
        winner = _duel(costs, winner, int(rng.random() * len(costs)))
    return winner


@subroutine
def _duel(costs: np.ndarray, holder: int, rival: int) -> int:
    return rival if (costs[rival] < costs[holder]) | np.isnan(costs[holder]) else holder


@kernel
def _hold_tournaments(costs: np.ndarray, draws: np.ndarray, winners: np.ndarray) -> None:
    for place in range(len(winners)):
        winner = int(draws[place, 0] * len(costs))
        for draw in draws[place, 1:]:
            winner = _duel(costs, winner, int(draw * len(costs)))
        winners[place] = winner


def _spin(weights: np.ndarray, pointers: np.ndarray) -> np.ndarray:
    edges = np.cumsum(expected_copies(weights, 1))
    # Rounding must not push a pointer past the last slot that has any width.
    last = np.searchsorted(edges, edges[-1])
    return np.minimum(np.searchsorted(edges, pointers, side="right"), last)
