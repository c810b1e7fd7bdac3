"""Populations that evolve apart."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpkit.evolve.islands import checked_topology, migrate
from gpkit.evolve.stopping import whole_number
from gpkit.ga.models.population import Population


@dataclass
class _Island:
    population: Population
    migrants: int
    proposed: int = 0
    ahead: bool = False

    def emigrants(self) -> tuple[np.ndarray, np.ndarray]:
        return self.population.best(self.migrants)

    def immigrate(self, migrants: tuple[np.ndarray, np.ndarray]) -> None:
        self.population.replace_worst(*migrants)


class Islands:
    """Every `migrate_every` generations, each island's best replace the worst of the next.

    The islands propose together, so that one batch can fill all workers.
    """

    def __init__(
        self,
        populations: Sequence[Population],
        rng: np.random.Generator,
        migrate_every: int,
        migrants: int,
        topology: str,
    ) -> None:
        migrants = whole_number("migrants", migrants, least=0)
        if migrants >= min(population.size for population in populations):
            raise ValueError("migrants must be fewer than the members of the smallest island")
        self.islands = [_Island(population, migrants) for population in populations]
        self.migrate_every = whole_number("migrate_every", migrate_every)
        self.topology = checked_topology(topology)
        self.rng = rng
        self.generations = 0

    @property
    def genomes(self) -> np.ndarray:
        return np.concatenate([island.population.genomes for island in self.islands])

    @property
    def costs(self) -> np.ndarray:
        return np.concatenate([island.population.costs for island in self.islands])

    def propose(self) -> np.ndarray:
        proposals = []
        for island in self._behind():
            proposals.append(island.population.propose())
            island.proposed = len(proposals[-1])
        return np.concatenate(proposals)

    def accept(self, genomes: np.ndarray, costs: np.ndarray) -> bool:
        end = 0
        for island in self._behind():
            start, end = end, end + island.proposed
            island.ahead = island.population.accept(genomes[start:end], costs[start:end])
        if self._behind():
            return False
        for island in self.islands:
            island.ahead = False
        self.generations += 1
        if self.generations % self.migrate_every == 0:
            migrate(self.islands, self.topology, self.rng)
        return True

    def _behind(self) -> list[_Island]:
        """A steady-state island needs many proposals for a generation; the others wait for it."""
        return [island for island in self.islands if not island.ahead]
