"""What a genome can be. A population is an array with one genome in each row."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from gpkit._arrays import fill_masked
from gpkit._jit import kernel
from gpkit.evolve.stopping import whole_number
from gpkit.ga.genes import Choice, Gene, Integer, Real


class Space:
    """A fixed number of bounded genes.

    Operators see genomes. The user's functions see candidates: `decode` makes them, as fresh
    copies, and `encode` checks them and turns them back.
    """

    dtype: type = np.float64

    def __init__(self, genes: Sequence[Gene], repeats: int = 1) -> None:
        if not genes:
            raise ValueError("a space needs at least one gene")
        self.length = len(genes) * repeats
        self.names: Sequence[Any] = range(self.length)
        self.low = np.tile([float(gene.low) for gene in genes], repeats)
        self.high = np.tile([float(gene.high) for gene in genes], repeats)
        self.log = np.tile([gene.log for gene in genes], repeats)
        self.whole = np.tile([isinstance(gene, Integer | Choice) for gene in genes], repeats)
        self.ordered = np.tile([not isinstance(gene, Choice) for gene in genes], repeats)
        self.span = self.coordinates(self.high) - self.coordinates(self.low)

    def __repr__(self) -> str:
        return f"{type(self).__name__} of length {self.length}"

    @property
    def size(self) -> float:
        """The number of different candidates: inf if a gene is real."""
        if (self.span[~self.whole] > 0).any():
            return math.inf
        return math.prod((self.high - self.low + 1).tolist())

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draw random genomes."""
        return self.at(rng.random((count, self.length)), np.arange(self.length))

    def at(self, quantiles: np.ndarray, genes: np.ndarray) -> np.ndarray:
        """Give the values that lie a fraction of the way through the range of each of `genes`."""
        low, high, log, whole = (
            self.low[genes],
            self.high[genes],
            self.log[genes],
            self.whole[genes],
        )
        top = high + whole  # the last whole number gets as wide a slot as the others
        values = low + quantiles * (top - low)
        if log.any():
            start, end = np.log(np.where(log, low, 1)), np.log(np.where(log, top, 1))
            values = np.where(log, np.exp(start + quantiles * (end - start)), values)
        return np.where(whole, np.floor(values), values).clip(low, high).astype(self.dtype)

    def coordinates(self, genomes: np.ndarray) -> np.ndarray:
        """Put genomes on the scale on which steps are taken: logarithms for log-scaled genes."""
        coordinates = np.array(genomes, dtype=float)
        if self.log.any():
            np.log(coordinates, out=coordinates, where=self.log)
        return coordinates

    def shift(self, genomes: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Move genomes by steps in `coordinates`, then round and clip them into the space."""
        moved = np.add(genomes, steps, dtype=float)
        if self.log.any():
            moved[:, self.log] = genomes[:, self.log] * np.exp(steps[:, self.log].clip(-700, 700))
        if self.whole.any():
            np.rint(moved, out=moved, where=self.whole)
        np.maximum(moved, self.low, out=moved)
        return np.minimum(moved, self.high, out=moved).astype(self.dtype, copy=False)

    def decode(self, genomes: np.ndarray) -> Any:
        """Convert genomes to candidates, as copies."""
        return genomes.copy()

    def encode(self, candidates: Any) -> np.ndarray:
        """Validate candidates, and convert them to genomes."""
        return self.checked(candidates)

    def identity(self, genomes: np.ndarray) -> np.ndarray:
        """Give rows of whole 8-byte words that are equal exactly when the candidates are."""
        return genomes + 0  # -0.0 becomes 0.0

    def checked(self, genomes: Any) -> np.ndarray:
        """Copy genomes into this space's type, or say why they do not belong to it."""
        try:
            values = np.asarray(fill_masked(genomes), dtype=float)
        except (TypeError, ValueError) as error:
            raise ValueError(f"expected rows of {self.length} numbers: {error}") from None
        if values.ndim != 2 or values.shape[1] != self.length:
            raise ValueError(f"expected rows of {self.length} genes, not shape {values.shape}")
        outside = ~((values >= self.low) & (values <= self.high))
        wrong = outside | (self.whole & (values != np.rint(values)))
        if wrong.any():
            row, gene = np.argwhere(wrong)[0]
            bounds = f"outside its bounds [{self.low[gene]:.16g}, {self.high[gene]:.16g}]"
            raise ValueError(
                f"gene {self.names[gene]!r} of individual {row} is {values[row, gene]:.16g}, "
                f"which is {bounds if outside[row, gene] else 'not a whole number'}"
            )
        return values.astype(self.dtype)

    def diversity(self, genomes: np.ndarray) -> float:
        """The mean distance between two members, from 0 to 1.

        Numbers are as far apart as the fraction of their range; other genes are 0 or 1 apart.
        """
        count = len(genomes)
        gaps = np.diff(np.sort(self.coordinates(genomes), axis=0), axis=0)
        below = np.arange(1, count)
        distances = (below * (count - below)) @ (gaps / np.where(self.span, self.span, 1))
        if not self.ordered.all():
            # In a sorted column, a value differs from all that come before its run of equals.
            run_starts = np.maximum.accumulate((gaps > 0) * below[:, None], axis=0)
            distances = np.where(self.ordered, distances, run_starts.sum(axis=0))
        return float(distances.mean() / max(1, math.comb(count, 2)))


class Bits(Space):
    """Strings of `n` bits. Candidates are int64 arrays, so that sums and `2 * x - 1` are safe."""

    dtype = np.uint8

    def __init__(self, n: int) -> None:
        super().__init__([Integer(0, 1)], repeats=whole_number("the number of bits", n))

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return random_bits(count, self.length, rng)

    def decode(self, genomes: np.ndarray) -> Any:
        return genomes.astype(np.int64)

    def encode(self, candidates: Any) -> np.ndarray:
        return self.checked([list(row) if isinstance(row, str) else row for row in candidates])

    def identity(self, genomes: np.ndarray) -> np.ndarray:
        folded = np.zeros((len(genomes), -(-self.length // 64) * 8), np.uint8)
        _fold_bits(np.ascontiguousarray(genomes), folded)
        return folded

    def diversity(self, genomes: np.ndarray) -> float:
        count = len(genomes)
        differences = _count_differences(np.ascontiguousarray(genomes, dtype=np.uint8))
        return differences / self.length / max(1, math.comb(count, 2))


class Integers(Space):
    """Whole numbers, with a pair (low, high) for each. Both ends are included."""

    dtype = np.int64

    def __init__(self, bounds: Iterable[Sequence[int]]) -> None:
        super().__init__([Integer(low, high) for low, high in _pairs(bounds)])


class Reals(Space):
    """Real numbers, with a pair (low, high) for each."""

    def __init__(self, bounds: Iterable[Sequence[float]]) -> None:
        super().__init__([Real(low, high) for low, high in _pairs(bounds)])


class Permutations(Space):
    """Orderings of 0 to n - 1."""

    dtype = np.int64

    def __init__(self, n: int) -> None:
        n = whole_number("the length of a permutation", n)
        super().__init__([Choice(range(n))], repeats=n)

    @property
    def size(self) -> float:
        return math.prod(map(float, range(1, self.length + 1)))

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.permuted(np.tile(np.arange(self.length, dtype=np.int64), (count, 1)), axis=1)

    def checked(self, genomes: Any) -> np.ndarray:
        genomes = super().checked(genomes)
        repeats = (np.sort(genomes, axis=1) != np.arange(self.length)).any(axis=1)
        if repeats.any():
            raise ValueError(f"individual {repeats.argmax()} is not a permutation: a value repeats")
        return genomes


class Mixed(Space):
    """Named genes, each a `Real`, an `Integer` or a `Choice`. Candidates are dicts."""

    def __init__(self, genes: Mapping[str, Gene] | None = None, /, **named: Gene) -> None:
        self.genes = {**(genes or {}), **named}
        for name, gene in self.genes.items():
            if not isinstance(gene, Gene):
                raise TypeError(f"gene {name!r} must be a Real, Integer or Choice, not {gene!r}")
        super().__init__(list(self.genes.values()))
        self.names = list(self.genes)

    def decode(self, genomes: np.ndarray) -> Any:
        genes = self.genes.items()
        return [
            {name: gene.decode(value) for (name, gene), value in zip(genes, row, strict=True)}
            for row in genomes.tolist()
        ]

    def encode(self, candidates: Any) -> np.ndarray:
        rows = []
        for candidate in candidates:
            if not isinstance(candidate, Mapping) or set(candidate) != set(self.genes):
                raise ValueError(f"expected a dict with the keys {self.names}, not {candidate!r}")
            rows.append([gene.encode(candidate[name]) for name, gene in self.genes.items()])
        return self.checked(rows)


def random_bits(count: int, length: int, rng: np.random.Generator) -> np.ndarray:
    """Toss `count` rows of fair coins, 64 from each random word."""
    words = rng.integers(-(2**63), 2**63, -(-count * length // 64))
    return np.unpackbits(words.view(np.uint8), count=count * length).reshape(count, length)


@kernel
def _fold_bits(genomes: np.ndarray, folded: np.ndarray) -> None:
    """Lay eight stretches of a row over each other: unlike `packbits`, this vectorises."""
    width = folded.shape[1]
    for row in range(len(genomes)):
        for plane in range(8):
            stretch, out = genomes[row, plane * width : (plane + 1) * width], folded[row]
            for at in range(len(stretch)):
                out[at] = out[at] + out[at] + stretch[at]


@kernel
def _count_differences(genomes: np.ndarray) -> int:
    """Sum the Hamming distances of all pairs of rows of bits."""
    ones: np.ndarray = np.zeros(genomes.shape[1], np.int32)
    for row in range(len(genomes)):
        for gene in range(len(ones)):
            ones[gene] += genomes[row, gene]
    total = 0
    for count in ones:
        total += count * (len(genomes) - count)
    return total


def _pairs(bounds: Any) -> list[tuple[Any, Any]]:
    try:
        return [(low, high) for low, high in bounds]
    except TypeError, ValueError:
        raise ValueError(f"bounds must be a list of (low, high) pairs, not {bounds!r}") from None
