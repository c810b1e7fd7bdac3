"""Schemata such as `1**0*`, in which `*` matches either bit, and Holland's theorem."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpkit.ga.mutation import probability
from gpkit.ga.result import Result
from gpkit.ga.spaces import Bits


@dataclass(frozen=True)
class Schema:
    """A pattern of 0, 1 and *. Genomes may be rows of bits or strings such as "01101"."""

    pattern: str

    def __post_init__(self) -> None:
        if not isinstance(self.pattern, str) or not self.pattern or self.pattern.strip("01*"):
            raise ValueError(f"a schema is a string of 0, 1 and *, not {self.pattern!r}")

    @property
    def order(self) -> int:
        """The number of fixed bits."""
        return len(self.pattern) - self.pattern.count("*")

    @property
    def defining_length(self) -> int:
        """The distance from the first fixed bit to the last."""
        return max(0, len(self.pattern.strip("*")) - 1)

    def matches(self, genomes: Any) -> Any:
        """Say whether a genome matches, or which of several do."""
        if isinstance(genomes, str) or (
            np.ndim(genomes[0]) == 0 and not isinstance(genomes[0], str)
        ):
            return bool(self.matches([genomes])[0])
        symbols = np.array(list(self.pattern))
        bits = Bits(len(symbols)).encode(genomes)
        return ((bits == (symbols == "1")) | (symbols == "*")).all(axis=1)

    def count(self, population: Any) -> int:
        """Count the members of `population` that match."""
        return int(np.sum(self.matches(population)))

    def counts(self, run: Any) -> list[int]:
        """Count in each generation of a `Result` made with `keep_populations`, or of a list."""
        if isinstance(run, Result):
            run = [generation.genomes for generation in run.history]
            if any(population is None for population in run):
                raise ValueError("counts over a run need keep_populations=True")
        return [self.count(population) for population in run]

    def survival(self, p_c: float, p_m: float) -> float:
        """Bound the chance of surviving one-point crossover and a chance `p_m` for each bit."""
        cut = probability("p_c", p_c) * self.defining_length / max(1, len(self.pattern) - 1)
        return max(0.0, 1 - cut - self.order * probability("p_m", p_m))

    def bound(self, population: Any, fitness: ArrayLike, p_c: float, p_m: float) -> float:
        """Holland's lower bound on the expected count in the next generation.

        It is m · (f(H) / mean) · `survival`, for selection in proportion to `fitness`.
        """
        values, members = np.asarray(fitness, dtype=float), self.matches(population)
        if values.shape != np.shape(members):
            raise ValueError("expected one fitness for each member of the population")
        if not (np.isfinite(values).all() and values.min() >= 0 and values.any()):
            raise ValueError(
                "proportional selection needs finite fitness, none negative, not all 0"
            )
        return float(values[members].sum() / values.mean() * self.survival(p_c, p_m))
