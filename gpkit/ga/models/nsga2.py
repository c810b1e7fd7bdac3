"""NSGA-II, with a survival rule that thins the last front one member at a time."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from gpkit.evolve.pareto import compute_ranks
from gpkit.evolve.selection import tournament
from gpkit.evolve.survival import select_survivors
from gpkit.ga.fingerprints import fingerprints, first_equals
from gpkit.ga.models.breeder import Breeder, Operators
from gpkit.ga.models.population import Population, Setting, usual_size
from gpkit.ga.variation import Given, as_selection

_DEFAULT_SIZE = 100
_NUMERIC_OPERATORS: Operators = (["sbx", "differential"], ["polynomial"])


class NSGA2(Population):
    """The best fronts of parents and children survive, and no genome twice.

    Selection sees each member's front as its cost. Operators share the work by how many of their
    children survive.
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
        super().__init__(setting, population_size, usual_size(setting, _DEFAULT_SIZE))
        self.select = as_selection(selection or partial(tournament, size=2))
        self.breeder = Breeder(
            self.space, crossover, crossover_rate, mutation, mutation_rate, _NUMERIC_OPERATORS
        )
        self._ranks: np.ndarray | None = None

    def breed(self) -> np.ndarray:
        ranks = compute_ranks(self.costs) if self._ranks is None else self._ranks
        parents = self.select(ranks.astype(float), self.size + self.size % 2, self.rng)
        return self.breeder.breed(self.genomes, parents.reshape(2, -1), self.rng)

    def survive(self, children: np.ndarray, costs: np.ndarray) -> bool:
        parent_count = len(self.costs)
        genomes, costs = np.vstack([self.genomes, children]), np.vstack([self.costs, costs])
        survivors, self._ranks, is_distinct = self._select_survivors(genomes, costs)
        gains = np.bincount(survivors, minlength=len(costs))[parent_count:]
        self.breeder.reward(gains / (gains.sum() or 1), is_distinct[parent_count:])
        self.genomes, self.costs = genomes[survivors], costs[survivors]
        return True

    def merge_population(
        self, children: np.ndarray, costs: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return what would survive of the population and part of a generation."""
        genomes, costs = np.vstack([self.genomes, children]), np.vstack([self.costs, costs])
        survivors, _, _ = self._select_survivors(genomes, costs)
        return genomes[survivors], costs[survivors]

    def _select_survivors(
        self, genomes: np.ndarray, costs: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the survivors' indices and ranks, and mark the rows that are not repeats."""
        is_distinct = first_equals(fingerprints(genomes, self.space)) == np.arange(len(genomes))
        rows = np.flatnonzero(is_distinct)
        costs = costs.take(rows, axis=0)
        ranks = compute_ranks(costs)
        chosen = select_survivors(costs, ranks, self.size)
        return rows[chosen], ranks[chosen], is_distinct
