"""What all models share."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from gpkit.evolve.selection import Selection, elites
from gpkit.evolve.stopping import whole_number
from gpkit.ga.objectives import Objectives
from gpkit.ga.spaces import Space


@dataclass(frozen=True)
class Setting:
    """What a model works with. `budget` is the number of evaluations to plan for.

    `is_dynamic` says that a genome's cost can change, so that survivors must be evaluated again.
    """

    space: Space
    rng: np.random.Generator
    budget: int
    initial: np.ndarray
    objectives: Objectives
    is_dynamic: bool


class Model(Protocol):
    """A genetic algorithm that leaves evaluation to its caller."""

    @property
    def genomes(self) -> np.ndarray: ...

    @property
    def costs(self) -> np.ndarray: ...

    def propose(self) -> np.ndarray:
        """Give the genomes to evaluate next; there may be none."""

    def accept(self, genomes: np.ndarray, costs: np.ndarray) -> bool:
        """Take the proposal back, repaired and evaluated. Say whether a generation has ended."""


class Population:
    """A model with one population. Subclasses `breed` children and decide who is to `survive`."""

    def __init__(self, setting: Setting, size: int | None, usual_size: int) -> None:
        self.space, self.rng, self.initial = setting.space, setting.rng, setting.initial
        if size is None:
            size = max(usual_size, len(self.initial))
        self.size = whole_number("population_size", size, least=2)
        if len(self.initial) > self.size:
            raise ValueError(f"{len(self.initial)} initial individuals exceed population_size")
        self.genomes = self.initial[:0]
        self.costs = np.empty((0, *setting.objectives.cost_shape))
        self.is_constrained, self.is_dynamic = setting.objectives.is_constrained, setting.is_dynamic
        self._stale_rows = np.empty(0, np.intp)

    def propose(self) -> np.ndarray:
        if not len(self.costs):
            sampled = self.space.sample(self.size - len(self.initial), self.rng)
            return np.vstack([self.initial, sampled])
        if not self.is_dynamic:
            return self.breed()
        self._stale_rows = self.find_possible_survivors()
        return np.vstack([self.breed(), self.genomes[self._stale_rows]])

    def accept(self, genomes: np.ndarray, costs: np.ndarray) -> bool:
        if not len(self.costs):
            self.genomes, self.costs = genomes.copy(), costs.copy()
            return True
        if len(self._stale_rows):
            child_count = len(genomes) - len(self._stale_rows)
            self.replace_rows(self._stale_rows, genomes[child_count:], costs[child_count:])
            genomes, costs = genomes[:child_count], costs[:child_count]
        return self.survive(genomes, costs)

    def find_possible_survivors(self) -> np.ndarray:
        """Index the members to evaluate again with the next children, if costs can change."""
        return np.arange(len(self.costs))

    def select_parents(self, select: Selection, count: int) -> np.ndarray:
        if not self.is_constrained:
            return select(self.costs, count, self.rng)
        # Only the order of infeasible costs has a meaning, and a roulette wheel reads their size.
        ranks = np.unique(self.costs, return_inverse=True)[1].astype(float)
        return select(ranks, count, self.rng)

    def breed(self) -> np.ndarray:
        raise NotImplementedError

    def survive(self, children: np.ndarray, costs: np.ndarray) -> bool:
        raise NotImplementedError

    def best(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Copy the best genomes and their costs."""
        chosen = elites(self.costs, count)
        return self.genomes[chosen], self.costs[chosen]

    def replace_worst(self, genomes: np.ndarray, costs: np.ndarray) -> None:
        worst = elites(self.costs, len(self.costs))[::-1][: len(costs)]
        self.replace_rows(worst, genomes[: len(worst)], costs[: len(worst)])

    def replace_rows(self, rows: np.ndarray, genomes: np.ndarray, costs: np.ndarray) -> None:
        self.genomes[rows], self.costs[rows] = genomes, costs


def usual_size(setting: Setting, most: int) -> int:
    """Shrink a population until a small budget still pays for some generations."""
    return min(most, max(4, round(setting.budget**0.5)))
