"""Crossovers: `(mothers, fathers, space, rng) -> (daughters, sons)`, a pair in each row.

Parents are never changed. Set an option with `functools.partial`.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from gpkit._jit import kernel
from gpkit.ga.spaces import Permutations, Space, random_bits
from gpkit.ga.suitability import NUMBERS, STRINGS, suits

Children = tuple[np.ndarray, np.ndarray]
Crossover = Callable[[np.ndarray, np.ndarray, Space, Generator], Children]


@suits(*STRINGS, parents=2)
def one_point(
    mothers: np.ndarray, fathers: np.ndarray, space: Space, rng: Generator, cut: int | None = None
) -> Children:
    """Swap all that follows a cut, which is random unless given as a number of genes."""
    if cut is not None:
        return two_point(mothers, fathers, space, rng, cuts=(cut, space.length))
    cuts = 1 + (rng.random(len(mothers)) * (space.length - 1)).astype(np.int64)
    return _swap_segments(mothers, fathers, cuts, np.full_like(cuts, space.length))


@suits(*STRINGS, parents=2)
def two_point(
    mothers: np.ndarray,
    fathers: np.ndarray,
    space: Space,
    rng: Generator,
    cuts: tuple[int, int] | None = None,
) -> Children:
    """Swap the genes between two cuts. The string is a ring: its ends are one more place to cut."""
    return _swap_segments(mothers, fathers, *_segments(len(mothers), space.length, rng, cuts, 1))


@suits(*STRINGS, parents=2)
def uniform(
    mothers: np.ndarray,
    fathers: np.ndarray,
    space: Space,
    rng: Generator,
    mask: ArrayLike | None = None,
) -> Children:
    """Toss a coin for each gene. Where a given `mask` is 1, the daughter takes after her mother."""
    if mask is None:
        return _swap(mothers, fathers, random_bits(len(mothers), space.length, rng).view(bool))
    bits = np.asarray(list(mask) if isinstance(mask, str) else mask, dtype=int)
    swapped = np.broadcast_to(bits == 0, mothers.shape)
    return _swap(mothers, fathers, swapped.copy())


@suits(*STRINGS, parents=2)
def hux(mothers: np.ndarray, fathers: np.ndarray, space: Space, rng: Generator) -> Children:
    """Swap exactly half of the genes that differ, rounded down."""
    swapped = mothers != fathers
    _keep_half(swapped, rng)
    return _swap(mothers, fathers, swapped)


@suits(*NUMBERS, parents=2)
def blend(
    mothers: np.ndarray, fathers: np.ndarray, space: Space, rng: Generator, alpha: float = 0.5
) -> Children:
    """Draw each number from between the parents', widened by `alpha` of the gap on either side.

    Choices are swapped at random instead.
    """
    if not 0 <= alpha < np.inf:
        raise ValueError(f"alpha must be a number that is not negative, not {alpha!r}")
    fractions = rng.uniform(-alpha, 1 + alpha, mothers.shape)
    fractions = np.where(space.ordered, fractions, fractions > 0.5)
    steps = fractions * (space.coordinates(fathers) - space.coordinates(mothers))
    return space.shift(mothers, steps), space.shift(fathers, -steps)


@suits(*NUMBERS, parents=2)
def sbx(
    mothers: np.ndarray, fathers: np.ndarray, space: Space, rng: Generator, eta: float = 15.0
) -> Children:
    """Simulated binary crossover of half the genes. A larger `eta` stays nearer the parents.

    Choices are swapped at random instead.
    """
    fractions = rng.random(mothers.shape)
    _convert_to_sbx_fractions(fractions, space.ordered, compute_spread_exponent(eta))
    steps = fractions * (space.coordinates(fathers) - space.coordinates(mothers))
    return space.shift(mothers, steps), space.shift(fathers, -steps)


@suits(*NUMBERS, parents=2)
def differential(
    mothers: np.ndarray, fathers: np.ndarray, space: Space, rng: Generator
) -> Children:
    """Move each parent by part of the gap between another pair, as differential evolution does.

    Such steps shrink with the population and follow its shape, along slanted valleys too.
    """
    gaps = np.roll(space.coordinates(fathers) - space.coordinates(mothers), 1, axis=0)
    steps = gaps * space.ordered * rng.uniform(0.3, 0.9, (len(gaps), 1))
    return space.shift(mothers, steps), space.shift(fathers, -steps)


@suits(Permutations, parents=2)
def ox(
    mothers: np.ndarray,
    fathers: np.ndarray,
    space: Space,
    rng: Generator,
    cuts: tuple[int, int] | None = None,
) -> Children:
    """Order crossover: keep a segment, and fill on from its end in the other parent's order."""
    return _reorder(_fill_in_order, mothers, fathers, rng, cuts)


@suits(Permutations, parents=2)
def pmx(
    mothers: np.ndarray,
    fathers: np.ndarray,
    space: Space,
    rng: Generator,
    cuts: tuple[int, int] | None = None,
) -> Children:
    """Partially mapped crossover: take the other parent's segment, by swapping it into place."""
    return _reorder(_swap_into_place, mothers, fathers, rng, cuts)


def compute_spread_exponent(eta: float) -> float:
    """Check the distribution index of `sbx` or `polynomial`, and return 1 / (eta + 1)."""
    if not 0 <= eta < np.inf:
        raise ValueError(f"eta must be a number that is not negative, not {eta!r}")
    return 1 / (eta + 1)


def distinct_pairs(count: int, places: int, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Draw pairs of different numbers below `places`, the smaller first; (0, 0) if there is one."""
    pairs = np.empty((2, count), np.int64)
    _draw_pairs(rng.random((count, 2)), places, pairs)
    return pairs[0], pairs[1]


def _segments(
    count: int, length: int, rng: Generator, cuts: tuple[int, int] | None, first: int
) -> tuple[np.ndarray, np.ndarray]:
    if cuts is None:
        starts, ends = distinct_pairs(count, length + 1 - first, rng)
        return starts + first, ends + first
    if not 0 <= cuts[0] <= cuts[1] <= length:
        raise ValueError(f"cuts must be in order and from 0 to {length}, not {cuts!r}")
    return np.full(count, cuts[0], np.int64), np.full(count, cuts[1], np.int64)


def _swap(mothers: np.ndarray, fathers: np.ndarray, swapped: np.ndarray) -> Children:
    daughters, sons = mothers.copy(), fathers.copy()
    _exchange_marked(daughters.reshape(-1), sons.reshape(-1), swapped.reshape(-1))
    return daughters, sons


def _swap_segments(
    mothers: np.ndarray, fathers: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> Children:
    daughters, sons = mothers.copy(), fathers.copy()
    _exchange_segments(daughters, sons, starts, ends)
    return daughters, sons


def _reorder(
    fill: Callable[..., None],
    mothers: np.ndarray,
    fathers: np.ndarray,
    rng: Generator,
    cuts: tuple[int, int] | None,
) -> Children:
    count, length = mothers.shape
    starts, ends = _segments(count, length, rng, cuts, first=0)
    children, donors = np.vstack([mothers, fathers]), np.vstack([fathers, mothers])
    # The kernels index by these values, unchecked.
    if (np.sort(children, axis=1) != np.arange(length)).any():
        raise ValueError(f"parents must be permutations of 0 to {length - 1}")
    fill(children, donors, np.tile(starts, 2), np.tile(ends, 2), np.empty(length, np.int64))
    return children[:count], children[count:]


@kernel
def _draw_pairs(draws: np.ndarray, places: int, pairs: np.ndarray) -> None:
    for row in range(len(draws)):
        first = int(draws[row, 0] * places)
        second = (first + 1 + int(draws[row, 1] * (places - 1))) % places
        pairs[0, row], pairs[1, row] = min(first, second), max(first, second)


@kernel
def _convert_to_sbx_fractions(draws: np.ndarray, is_ordered: np.ndarray, exponent: float) -> None:
    """Replace uniform draws by how far each gene moves toward the other parent's."""
    for row in range(len(draws)):
        for gene in range(draws.shape[1]):
            # The quarter that a draw falls in decides: cross and swap, cross, or twice copy.
            quarter = int(4 * draws[row, gene])
            draw, spread = 4 * draws[row, gene] - quarter, 1.0
            if quarter < 2 and is_ordered[gene]:
                spread = (2 * draw if draw < 0.5 else 0.5 / (1 - draw)) ** exponent
            draws[row, gene] = (1 + spread) / 2 if quarter == 0 else (1 - spread) / 2


@kernel
def _exchange_marked(first: np.ndarray, second: np.ndarray, marks: np.ndarray) -> None:
    for at in range(len(first)):
        one, other = first[at], second[at]
        first[at] = other if marks[at] else one
        second[at] = one if marks[at] else other


@kernel
def _exchange_segments(
    firsts: np.ndarray, seconds: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> None:
    for row in range(len(firsts)):
        first, second = firsts[row, starts[row] : ends[row]], seconds[row, starts[row] : ends[row]]
        for at in range(len(first)):
            first[at], second[at] = second[at], first[at]


@kernel
def _keep_half(marks: np.ndarray, rng: Generator) -> None:
    for row in marks:
        left = 0
        for mark in row:
            left += mark
        wanted = left // 2
        for gene in range(len(row)):
            if row[gene]:
                row[gene] = rng.random() * left < wanted
                wanted -= row[gene]
                left -= 1


@kernel
def _fill_in_order(
    children: np.ndarray, donors: np.ndarray, starts: np.ndarray, ends: np.ndarray, at: np.ndarray
) -> None:
    length = children.shape[1]
    for row in range(len(children)):
        for position in range(length):
            at[children[row, position]] = position
        free = ends[row]
        for offset in range(length):
            value = donors[row, (ends[row] + offset) % length]
            if not starts[row] <= at[value] < ends[row]:
                children[row, free % length] = value
                free += 1


@kernel
def _swap_into_place(
    children: np.ndarray, donors: np.ndarray, starts: np.ndarray, ends: np.ndarray, at: np.ndarray
) -> None:
    for row in range(len(children)):
        child = children[row]
        for position in range(len(child)):
            at[child[position]] = position
        for position in range(starts[row], ends[row]):
            wanted, displaced = donors[row, position], child[position]
            child[at[wanted]], child[position] = displaced, wanted
            at[displaced], at[wanted] = at[wanted], position
