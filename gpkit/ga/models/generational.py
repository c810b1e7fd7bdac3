"""Models in which children replace their parents."""

from functools import partial

import numpy as np

from gpkit.evolve.selection import elites, fitness_weights, roulette
from gpkit.evolve.stopping import whole_number
from gpkit.ga.models.population import Population, Setting, usual_size
from gpkit.ga.parts import Parts
from gpkit.ga.spaces import Permutations, Space
from gpkit.ga.variation import Given, as_crossover, as_mutation, as_selection, get_default_operators


class Simple(Population):
    """Select, cross and mutate. The `elites` best pass on untouched."""

    def __init__(
        self,
        setting: Setting,
        *,
        population_size: int | None = None,
        selection: Given = "tournament",
        crossover: Given | None = None,
        crossover_rate: float = 0.9,
        mutation: Given | None = None,
        mutation_rate: float | None = None,
        elites: int = 1,
    ) -> None:
        super().__init__(setting, population_size, usual_size(setting, 100))
        usual_crossover, usual_mutation = get_default_operators(self.space)
        if mutation is None and mutation_rate is None and isinstance(self.space, Permutations):
            mutation_rate = 0.3
        self.select = as_selection(selection)
        self.cross = as_crossover(crossover or usual_crossover, self.space, crossover_rate)
        self.mutate = as_mutation(mutation or usual_mutation, self.space, mutation_rate)
        self.elites = whole_number("elites", elites, least=0)
        if self.elites >= self.size:
            raise ValueError(f"elites must be fewer than the population of {self.size}")

    def breed(self) -> np.ndarray:
        count = self.size - self.elites
        parents = self.select_parents(self.select, count + count % 2)
        couples = self.genomes.take(parents.reshape(2, -1), axis=0)
        children = np.concatenate(self.cross(couples[0], couples[1], self.space, self.rng))
        return self.mutate(children[:count], self.space, self.rng)

    def find_possible_survivors(self) -> np.ndarray:
        return elites(self.costs, self.elites)

    def survive(self, children: np.ndarray, costs: np.ndarray) -> bool:
        rows = self._stale_rows if self.is_dynamic else elites(self.costs, self.elites)
        self.genomes = np.concatenate([self.genomes.take(rows, axis=0), children])
        self.costs = np.concatenate([self.costs[rows], costs])
        return True


class Canonical(Simple):
    """Holland's GA: proportional selection, one-point crossover and mutation, and no elites.

    Permutations have no one-point operators, so they get `ox` and `swap`.
    """

    def __init__(
        self,
        setting: Setting,
        *,
        population_size: int | None = None,
        selection: Given | None = None,
        crossover: Given | None = None,
        crossover_rate: float = 0.7,
        mutation: Given | None = None,
        mutation_rate: float | None = None,
    ) -> None:
        default_crossover, default_mutation = _get_canonical_operators(setting.space)
        super().__init__(
            setting,
            population_size=population_size,
            selection=selection or partial(roulette, weigh=fitness_weights),
            crossover=crossover or default_crossover,
            crossover_rate=crossover_rate,
            mutation=mutation or default_mutation,
            mutation_rate=0.2 if mutation is None and mutation_rate is None else mutation_rate,
            elites=0,
        )


def _get_canonical_operators(space: Space) -> tuple[Given, Given]:
    if isinstance(space, Parts):
        operators = {name: _get_canonical_operators(part) for name, part in space.parts.items()}
        return (
            {name: crossover for name, (crossover, _) in operators.items()},
            {name: mutation for name, (_, mutation) in operators.items()},
        )
    return ("ox", "swap") if isinstance(space, Permutations) else ("one_point", "k_point")
