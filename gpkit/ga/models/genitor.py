"""Whitley's steady-state model."""

import numpy as np

from gpkit.ga.models.population import Population, Setting, usual_size
from gpkit.ga.variation import Given, as_crossover, as_mutation, as_selection, get_default_operators


class Genitor(Population):
    """One child at a time replaces the worst. A generation is as many births as there are members.

    Parents are chosen by "rank" or, with "random_pairing", at random.
    """

    def __init__(
        self,
        setting: Setting,
        *,
        population_size: int | None = None,
        selection: Given = "rank",
        crossover: Given | None = None,
        crossover_rate: float = 1.0,
        mutation: Given | None = None,
        mutation_rate: float | None = None,
    ) -> None:
        super().__init__(setting, population_size, usual_size(setting, 100))
        usual_crossover, usual_mutation = get_default_operators(self.space)
        self.select = as_selection(selection)
        self.cross = as_crossover(crossover or usual_crossover, self.space, crossover_rate)
        self.mutate = as_mutation(mutation or usual_mutation, self.space, mutation_rate)
        self.births = 0

    def breed(self) -> np.ndarray:
        parents = self.genomes[self.select_parents(self.select, 2)]
        child, _ = self.cross(parents[:1], parents[1:], self.space, self.rng)
        return self.mutate(child, self.space, self.rng)

    def find_possible_survivors(self) -> np.ndarray:
        return np.arange(self.size if self.births % self.size == 0 else 0)

    def survive(self, children: np.ndarray, costs: np.ndarray) -> bool:
        self.replace_worst(children, costs)
        self.births += 1
        return self.births % self.size == 0
