"""Genomes of several parts, each a space of its own."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.random import Generator

from gpkit.ga.crossover import Children, Crossover
from gpkit.ga.genes import Gene, Real
from gpkit.ga.mutation import Mutation
from gpkit.ga.spaces import Mixed, Space


class _SingleGene(Mixed):
    """A part whose candidate is a bare value."""

    def __init__(self, name: str, gene: Gene) -> None:
        super().__init__({name: gene})

    def decode(self, genomes: np.ndarray) -> Any:
        return [candidate[self.names[0]] for candidate in super().decode(genomes)]

    def encode(self, candidates: Any) -> np.ndarray:
        return super().encode([{self.names[0]: value} for value in candidates])


class Parts(Space):
    """Named parts, each a space or a single gene. Candidates are dicts.

    A genome is the genomes of the parts, side by side in the columns `columns[name]`.
    """

    def __init__(
        self, parts: Mapping[str, Space | Gene] | None = None, /, **named: Space | Gene
    ) -> None:
        self.parts: dict[str, Space] = {}
        self.columns: dict[str, slice] = {}
        length = 0
        for name, part in {**(parts or {}), **named}.items():
            if not isinstance(part, Space | Gene):
                raise TypeError(f"part {name!r} must be a space or a gene, not {part!r}")
            self.parts[name] = part if isinstance(part, Space) else _SingleGene(name, part)
            self.columns[name] = slice(length, length := length + self.parts[name].length)
        super().__init__([Real(0, 1)] if length else [], repeats=length)
        for attribute in ("low", "high", "log", "whole", "ordered", "span"):
            arrays = [getattr(part, attribute) for part in self.parts.values()]
            setattr(self, attribute, np.concatenate(arrays))

    @property
    def size(self) -> float:
        return math.prod(float(part.size) for part in self.parts.values())

    def split(self, genomes: np.ndarray) -> Iterator[tuple[str, Space, np.ndarray]]:
        """Yield each part's name, its space, and a copy of its genomes in its own dtype."""
        for name, part in self.parts.items():
            yield name, part, genomes[:, self.columns[name]].astype(part.dtype)

    def sample(self, count: int, rng: Generator) -> np.ndarray:
        return np.hstack([part.sample(count, rng) for part in self.parts.values()], dtype=float)

    def decode(self, genomes: np.ndarray) -> Any:
        decoded = [part.decode(block) for _, part, block in self.split(genomes)]
        return [dict(zip(self.parts, row, strict=True)) for row in zip(*decoded, strict=True)]

    def encode(self, candidates: Any) -> np.ndarray:
        for candidate in candidates:
            if not isinstance(candidate, Mapping) or set(candidate) != set(self.parts):
                raise ValueError(
                    f"expected a dict with the keys {[*self.parts]}, not {candidate!r}"
                )
        return self._join_blocks(lambda name, part: part.encode([row[name] for row in candidates]))

    def checked(self, genomes: Any) -> np.ndarray:
        values = super().checked(genomes)
        return self._join_blocks(lambda name, part: part.checked(values[:, self.columns[name]]))

    def identity(self, genomes: np.ndarray) -> np.ndarray:
        blocks = (part.identity(block) for _, part, block in self.split(genomes))
        return np.hstack([np.ascontiguousarray(block).view(np.uint64) for block in blocks])

    def _join_blocks(self, build_block: Callable[[str, Space], np.ndarray]) -> np.ndarray:
        blocks = []
        for name, part in self.parts.items():
            try:
                blocks.append(build_block(name, part))
            except ValueError as error:
                raise ValueError(f"part {name!r}: {error}") from None
        return np.hstack(blocks, dtype=float)


def cross_parts(
    crossovers: Mapping[str, Crossover],
    mothers: np.ndarray,
    fathers: np.ndarray,
    space: Parts,
    rng: Generator,
) -> Children:
    """Cross every part with its own operator."""
    pairs = zip(space.split(mothers), space.split(fathers), strict=True)
    children = [
        crossovers[name](first, second, part, rng) for (name, part, first), (*_, second) in pairs
    ]
    daughters, sons = zip(*children, strict=True)
    return np.hstack(daughters, dtype=float), np.hstack(sons, dtype=float)


def mutate_parts(
    mutations: Mapping[str, Mutation],
    is_exclusive: bool,
    genomes: np.ndarray,
    space: Parts,
    rng: Generator,
) -> np.ndarray:
    """Mutate every part, or if `is_exclusive` one part of each genome, drawn by its length."""
    mutants = genomes.copy()
    genes = rng.integers(space.length, size=len(genomes))
    for name, part, block in space.split(genomes):
        columns = space.columns[name]
        rows = ((columns.start <= genes) & (genes < columns.stop)) | (not is_exclusive)
        if rows.any():
            mutants[rows, columns] = mutations[name](block[rows], part, rng)
    return mutants
