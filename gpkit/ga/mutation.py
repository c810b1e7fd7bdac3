"""Mutations: `(genomes, space, rng) -> mutants`, one in each row.

Genomes are never changed in place. Set an option with `functools.partial`. `rate` is the chance for
each gene, 1/length unless given. To change a gene is to flip a bit, to give a whole number or a
choice one of its other values, or to draw a real anew.
"""

import math
from collections.abc import Callable
from numbers import Real

import numpy as np
from numpy.random import Generator

from gpkit._jit import kernel
from gpkit.evolve.stopping import whole_number
from gpkit.ga.crossover import compute_spread_exponent, distinct_pairs
from gpkit.ga.spaces import Bits, Permutations, Space
from gpkit.ga.suitability import NUMBERS, STRINGS, suits

Mutation = Callable[[np.ndarray, Space, Generator], np.ndarray]


@suits(Bits, parents=1)
def bit_flip(
    genomes: np.ndarray, space: Space, rng: Generator, rate: float | None = None
) -> np.ndarray:
    """Flip each bit with chance `rate`."""
    return _change(genomes, _hits(genomes, rate, rng), space, rng)


@suits(*STRINGS, parents=1)
def random_reset(
    genomes: np.ndarray, space: Space, rng: Generator, rate: float | None = None
) -> np.ndarray:
    """Change each gene with chance `rate`."""
    return _change(genomes, _hits(genomes, rate, rng), space, rng)


@suits(*STRINGS, parents=1)
def k_point(
    genomes: np.ndarray, space: Space, rng: Generator, k: int | tuple[int, int] = 1
) -> np.ndarray:
    """Change `k` different genes. A pair (least, most) draws k for each genome."""
    counts = _counts("k", k, genomes, rng)
    if k == 1:
        places = np.arange(0, genomes.size, space.length) + rng.integers(
            space.length, size=len(genomes)
        )
    else:
        places = np.flatnonzero(rng.permuted(np.arange(space.length) < counts[:, None], axis=1))
    return _change(genomes, places, space, rng)


@suits(*STRINGS, parents=1)
def block(
    genomes: np.ndarray, space: Space, rng: Generator, size: int | tuple[int, int] | None = None
) -> np.ndarray:
    """Change `size` adjacent genes. A pair (least, most) draws it; the default is 1 to 8."""
    sizes = _counts("size", (1, min(8, space.length)) if size is None else size, genomes, rng)
    places = np.empty(sizes.sum(), np.intp)
    _place_blocks(sizes, rng.random(len(genomes)), space.length, places)
    return _change(genomes, places, space, rng)


@suits(*NUMBERS, parents=1)
def gaussian(
    genomes: np.ndarray,
    space: Space,
    rng: Generator,
    rate: float | None = None,
    sigma: float | tuple[float, float] = 0.1,
) -> np.ndarray:
    """Add normal noise to each gene with chance `rate`, and clip it to its bounds.

    `sigma` is a fraction of the gene's range; a pair (least, most) draws it on a log scale. A whole
    number moves by at least 1, and a choice changes.
    """
    if not all(0 < end < np.inf for end in np.ravel(sigma)):
        raise ValueError(f"sigma must be positive, not {sigma!r}")
    places = _hits(genomes, rate, rng)
    genes = places % space.length
    least, most = np.broadcast_to(sigma, 2)
    sigmas = least * (most / least) ** rng.random(len(places))
    noise = rng.normal(size=len(places)) * sigmas * space.span[genes]
    return _add_noise(genomes, places, noise, space, rng)


@suits(*NUMBERS, parents=1)
def polynomial(
    genomes: np.ndarray, space: Space, rng: Generator, rate: float | None = None, eta: float = 20.0
) -> np.ndarray:
    """Deb's polynomial mutation. The mean step is 1 / (`eta` + 2) of the gene's range.

    A whole number moves by at least 1, and a choice changes.
    """
    indices = _hits(genomes, rate, rng)
    draws = rng.uniform(-1, 1, len(indices))
    fractions = np.sign(draws) * (1 - abs(draws) ** compute_spread_exponent(eta))
    return _add_noise(genomes, indices, fractions * space.span[indices % space.length], space, rng)


@suits(Permutations, parents=1)
def swap(genomes: np.ndarray, space: Space, rng: Generator) -> np.ndarray:
    """Swap two elements."""
    first, last = distinct_pairs(len(genomes), space.length, rng)
    rows, mutants = np.arange(len(genomes)), genomes.copy()
    mutants[rows, first], mutants[rows, last] = genomes[rows, last], genomes[rows, first]
    return mutants


@suits(Permutations, parents=1)
def inversion(genomes: np.ndarray, space: Space, rng: Generator) -> np.ndarray:
    """Reverse a segment: the 2-opt move of a tour."""
    first, last = distinct_pairs(len(genomes), space.length, rng)
    return _rearrange(genomes, first, last, (first + last)[:, None] - np.arange(space.length))


@suits(Permutations, parents=1)
def insertion(genomes: np.ndarray, space: Space, rng: Generator) -> np.ndarray:
    """Move one to three adjacent elements to another place."""
    first, last = distinct_pairs(len(genomes), space.length, rng)
    turns = rng.choice([-3, -2, -1, -1, 1, 1, 2, 3], len(genomes))
    offsets = (np.arange(space.length) + (turns - first)[:, None]) % (last - first + 1)[:, None]
    return _rearrange(genomes, first, last, first[:, None] + offsets)


def probability(name: str, value: float) -> float:
    if not (isinstance(value, Real) and 0 <= value <= 1):
        raise ValueError(f"{name} must be from 0 to 1, not {value!r}")
    return float(value)


def _hits(genomes: np.ndarray, rate: float | None, rng: Generator) -> np.ndarray:
    """Draw the flat places that are hit. One may be listed twice; assignment counts it once."""
    chance = 1 / genomes.shape[1] if rate is None else probability("rate", rate)
    if chance > 0.2:
        return np.flatnonzero(rng.random(genomes.size) < chance)
    # A Poisson rain hits each place independently, at a cost that grows with the hits alone.
    drops = rng.poisson(-genomes.size * math.log1p(-chance))
    return (rng.random(drops) * genomes.size).astype(np.intp)


def _add_noise(
    genomes: np.ndarray, indices: np.ndarray, noise: np.ndarray, space: Space, rng: Generator
) -> np.ndarray:
    genes = indices % space.length
    steps = np.zeros(genomes.shape)
    steps.flat[indices] = noise
    mutants = space.shift(genomes, steps)
    stuck = space.whole[genes] & (mutants.flat[indices] == genomes.flat[indices])
    nudged = mutants.flat[indices] + stuck * np.sign(noise)
    mutants.flat[indices] = nudged.clip(space.low[genes], space.high[genes])
    choices = indices[~space.ordered[genes]]
    mutants.flat[choices] = genomes.flat[choices]
    return _change(mutants, choices, space, rng)


def _counts(
    name: str, count: int | tuple[int, int], genomes: np.ndarray, rng: Generator
) -> np.ndarray:
    ends = count if isinstance(count, tuple | list) else (count, count)
    least, most = (whole_number(name, end) for end in ends)
    if not least <= most <= genomes.shape[1]:
        raise ValueError(f"{name} must be from 1 to the length, {genomes.shape[1]}, not {count!r}")
    return least + (rng.random(len(genomes)) * (most - least + 1)).astype(np.intp)


def _change(genomes: np.ndarray, places: np.ndarray, space: Space, rng: Generator) -> np.ndarray:
    mutants = genomes.copy()
    flat = mutants.reshape(-1)
    if isinstance(space, Bits):
        flat[places] ^= 1
    elif len(places):
        genes, draws = places % space.length, rng.random(len(places))
        low, others = space.low[genes], space.high[genes] - space.low[genes]
        other = low + (flat[places] - low + 1 + np.floor(draws * others)) % (others + 1)
        flat[places] = np.where((space.whole & ~space.log)[genes], other, space.at(draws, genes))
    return mutants


@kernel
def _place_blocks(sizes: np.ndarray, draws: np.ndarray, length: int, places: np.ndarray) -> None:
    filled = 0
    for row in range(len(sizes)):
        start = row * length + int(draws[row] * (length - sizes[row] + 1))
        for place in range(start, start + sizes[row]):
            places[filled] = place
            filled += 1


def _rearrange(
    genomes: np.ndarray, first: np.ndarray, last: np.ndarray, sources: np.ndarray
) -> np.ndarray:
    positions = np.arange(genomes.shape[1])
    inside = (positions >= first[:, None]) & (positions <= last[:, None])
    sources = np.where(inside, sources, positions)
    return np.take_along_axis(genomes, sources, axis=1)
