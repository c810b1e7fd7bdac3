"""What a run carries from one generation to the next. Nothing here is changed in place."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpkit.evolve.loop import Report
from gpkit.gp.individual import Individual
from gpkit.gp.population import Integers, Population, joined
from gpkit.gp.scoring import Scores, joined_scores
from gpkit.trees.nodes import Floats


class ScoredPopulation(NamedTuple):
    trees: Population
    scores: Scores
    fingerprints: NDArray[np.uint64]

    def take(self, indices: Integers) -> ScoredPopulation:
        return ScoredPopulation(
            self.trees.take(indices), self.scores.take(indices), self.fingerprints[indices]
        )

    def join(self, other: ScoredPopulation) -> ScoredPopulation:
        return ScoredPopulation(
            joined([self.trees, other.trees]),
            joined_scores([self.scores, other.scores]),
            np.append(self.fingerprints, other.fingerprints),
        )

    def compute_costs(self, includes_size: bool) -> Floats:
        scores = self.scores
        return stack_costs(scores.standardized, scores.objectives, self.trees.sizes, includes_size)


def stack_costs(standardized: Any, objectives: Any, sizes: Any, includes_size: bool) -> Floats:
    """Return a column for each objective. Standardized fitness stands for the first."""
    return np.column_stack([standardized, objectives[:, 1:], *[sizes] * includes_size])


class RunState(NamedTuple):
    parents: ScoredPopulation | None = None
    front: Sequence[Individual] = ()
    hall_of_fame: Sequence[Individual] = ()
    report: Report = Report(0, math.inf)
    generation_count: int = 0
    stagnant_count: int = 0  # generations since the best improved


@dataclass(frozen=True)
class Checkpoint:
    """All that `evolve` needs to continue a run from its last complete generation."""

    settings: Mapping[str, Any]  # those that the stored trees and scores depend on
    initial_rng: np.random.Generator  # before the scorer drew its sample of cases
    rng_state: Mapping[str, Any] | None = None
    state: RunState = field(default_factory=RunState)

    def check_settings(self, settings: Mapping[str, Any]) -> None:
        for name, stored in self.settings.items():
            if settings[name] != stored:
                values = f" was {stored}, and" if type(stored) is int else ""
                raise ValueError(
                    f"Cannot resume: {name}{values} has changed. Repeat the earlier call's "
                    "arguments, or pass its programs as initial_programs"
                )
