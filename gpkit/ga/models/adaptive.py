"""The default model, which needs no tuning."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from gpkit._jit import kernel
from gpkit.evolve.selection import elites, tournament
from gpkit.ga.fingerprints import fingerprints, first_equals
from gpkit.ga.models.breeder import Breeder
from gpkit.ga.models.population import Population, Setting
from gpkit.ga.models.portfolio import measure_gains
from gpkit.ga.spaces import Bits, Permutations
from gpkit.ga.variation import Given, as_selection

_SMALLEST_SIZE, _LARGEST_SIZE = 8, 1_000
# Generations without a better best that end an attempt, at the least.
_PATIENCE = 100


class Adaptive(Population):
    """The best of parents and children survive, and no genome twice.

    Each child is crossed and then mutated. Given several operators for either, the model leans on
    those whose children have lately gained most. When the best stalls, the population starts
    again, twice as large unless `population_size` was given.
    """

    def __init__(
        self,
        setting: Setting,
        *,
        population_size: int | None = None,
        selection: Given | None = None,
        crossover: Given | Sequence[Given] | None = None,
        crossover_rate: float = 1.0,
        mutation: Given | Sequence[Given] | None = None,
        mutation_rate: float | None = None,
    ) -> None:
        super().__init__(setting, population_size, _size_for(setting))
        self.select = as_selection(selection or partial(tournament, size=2))
        self.breeder = Breeder(self.space, crossover, crossover_rate, mutation, mutation_rate)
        self.grows = population_size is None
        self.age = self.last_gain = 0
        self.parent_costs = self.costs
        self.prints: np.ndarray | None = None

    def breed(self) -> np.ndarray:
        if self.is_stalled():
            if self.grows and self.size < _LARGEST_SIZE:
                self.size = min(2 * self.size, _LARGEST_SIZE)
            return self.space.sample(self.size, self.rng)
        pairs = -(-self.size // 2)
        parents = self.select_parents(self.select, 2 * pairs).reshape(2, pairs)
        self.parent_costs = np.fmin.reduce(self.costs.take(parents)).repeat(2)
        return self.breeder.breed(self.genomes, parents, self.rng)

    def find_possible_survivors(self) -> np.ndarray:
        return np.arange(0 if self.is_stalled() else len(self.costs))

    def survive(self, children: np.ndarray, costs: np.ndarray) -> bool:
        if self.is_stalled():
            self.genomes, self.costs, self.prints = children, costs, None
            self.age = self.last_gain = 0
            return True
        if self.prints is None:
            self.prints = fingerprints(self.genomes, self.space)
        prints = fingerprints(children, self.space)
        firsts = first_equals(np.concatenate([self.prints, prints]))
        distinct = firsts == np.arange(len(firsts))
        ranked = np.sort(self.costs)
        gains = np.empty(len(costs))
        new = distinct[self.size :]
        measure_gains(costs, self.parent_costs, ranked[self.size // 4], new, gains)
        self.breeder.reward(gains, new)

        # Repeats rank last. Children win ties, so that the population can drift over a plateau.
        pooled = np.where(distinct, np.concatenate([self.costs, costs]), np.nan)
        order = len(pooled) - 1 - elites(pooled[::-1], len(pooled))
        _admit(order, self.genomes, self.costs, self.prints, children, costs, prints)
        self.age += 1
        if np.fmin.reduce(costs) < ranked[0]:
            self.last_gain = self.age
        return True

    def replace_rows(self, rows: np.ndarray, genomes: np.ndarray, costs: np.ndarray) -> None:
        super().replace_rows(rows, genomes, costs)
        self.prints = None

    def is_stalled(self) -> bool:
        return self.age - self.last_gain > max(_PATIENCE, self.last_gain // 2)


@kernel
def _admit(
    order: np.ndarray,
    genomes: np.ndarray,
    costs: np.ndarray,
    prints: np.ndarray,
    children: np.ndarray,
    child_costs: np.ndarray,
    child_prints: np.ndarray,
) -> None:
    """Put the children that rank high enough in the rows of the members that do not.

    `order` ranks the members and the children, which are numbered after them.
    """
    size = last = len(costs)
    for ranked in order[:size]:
        if ranked >= size:
            while order[last] >= size:
                last += 1
            row, child = order[last], ranked - size
            last += 1
            costs[row] = child_costs[child]
            prints[row, 0], prints[row, 1] = child_prints[child, 0], child_prints[child, 1]
            place, genome = genomes[row], children[child]
            for gene in range(len(place)):
                place[gene] = genome[gene]


def _size_for(setting: Setting) -> int:
    """Take the largest population that the budget lets converge."""
    length = setting.space.length
    if isinstance(setting.space, Permutations):
        generations = length**2 / 2
    else:
        generations = (24 if isinstance(setting.space, Bits) else 70) * length**0.5
    size = min(setting.budget / generations, setting.space.size, _LARGEST_SIZE)
    return int(max(size, _SMALLEST_SIZE))
