"""What a run leaves: the best program, and the fitness of every individual it made."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gpkit.gp.breeding import leaders
from gpkit.gp.individual import Individual
from gpkit.gp.population import Integers, Population
from gpkit.gp.program import Language, Program
from gpkit.gp.scoring import Scores
from gpkit.gp.state import Checkpoint
from gpkit.trees.nodes import Floats


class Generation(Sequence[Individual]):
    """Arrays of each measure, with an element for each individual, and the individuals themselves.

    `raw` is in the problem's own terms, `standardized` has 0 as its best, `adjusted` is
    1/(1 + standardized), and `normalized` is adjusted over its sum.
    """

    def __init__(
        self, number: int, population: Population, scores: Scores, language: Language
    ) -> None:
        self.number, self.sizes = number, population.sizes
        self.raw, self.standardized, self.hits = scores.raw, scores.standardized, scores.hits
        self.objectives = scores.objectives
        self._population: Population | None = population
        self._language = language
        self.best = self[int(leaders(self.standardized, self.sizes, 1)[0])]

    @cached_property
    def adjusted(self) -> Floats:
        """The adjusted fitness of each individual: 1/(1 + standardized), or 0 for NaN."""
        return np.fmax(1 / (1 + self.standardized), 0)  # NaN becomes 0

    @cached_property
    def normalized(self) -> Floats:
        """The adjusted fitness of each individual, divided by the sum over the generation."""
        total = self.adjusted.sum()
        return self.adjusted / total if total else np.full(len(self), 1 / len(self))

    def copy_without_programs(self) -> Generation:
        """A copy, because an earlier `Result` may hold this generation as its last."""
        generation = copy(self)
        generation._population = None
        return generation

    def __len__(self) -> int:
        return len(self.raw)

    def __getitem__(self, index: int | slice) -> Individual:  # type: ignore[override]
        place = range(len(self))[index]
        if isinstance(place, range):
            return [self[k] for k in place]  # type: ignore[return-value]
        if self._population is None:
            raise ValueError(
                f"Generation {self.number} kept its fitness arrays and its best program only. "
                "Pass keep_programs=True to keep them all."
            )
        program = Program(self._population[place], self._language)
        measures = (self.raw, self.standardized, self.adjusted, self.normalized, self.hits)
        raw, standardized, adjusted, normalized, hits = (m[place].item() for m in measures)
        objectives = tuple(self.objectives[place].tolist())
        return Individual(
            program,
            self.number,
            int(place),
            raw,
            standardized,
            adjusted,
            normalized,
            hits,
            objectives,
        )

    def __repr__(self) -> str:
        return f"<Generation {self.number} of {len(self)}, best raw fitness {self.best.raw:g}>"


@dataclass(frozen=True)
class Result:
    """The best of the whole run, each generation, and why the run ended.

    `front` holds each individual that no other of its size or smaller beat, smallest first. For
    a `Score` with several objectives it is their Pareto front. `best` is its last member.
    `reason` is "generations", "target", "max_time", "max_evaluations", "stagnation", "callback"
    or "interrupted". `checkpoint` is what `evolve(resume=result)` continues from.
    """

    best: Individual
    history: list[Generation] = field(repr=False)
    front: list[Individual] = field(repr=False)
    reason: str
    hall_of_fame: list[Individual] = field(default_factory=list, repr=False)
    checkpoint: Checkpoint | None = field(default=None, repr=False, compare=False)


def undominated(standardized: Floats, sizes: Integers) -> Integers:
    """Those better than all that are no larger, smallest first. The best is always among them."""
    lowest = np.full(sizes.max() + 1, np.inf)
    np.minimum.at(lowest, sizes, np.fmin(standardized, np.inf))
    close = np.flatnonzero(standardized <= np.minimum.accumulate(lowest)[sizes])
    if not len(close):  # all are NaN
        return leaders(standardized, sizes, 1)
    order = close[leaders(standardized[close], sizes[close], len(close))]
    is_kept = np.append(True, np.diff(np.minimum.accumulate(sizes[order])) < 0)
    return order[is_kept][::-1]
