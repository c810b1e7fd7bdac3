"""Turn a ledger and a population into the generations and the result that the user sees."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from gpkit.evolve.pareto import compute_ranks
from gpkit.evolve.selection import elites
from gpkit.ga.fingerprints import fingerprints, first_equals
from gpkit.ga.ledger import Ledger
from gpkit.ga.result import Generation, History, Result, Solution


class Recorder:
    """Holds the history of a run."""

    def __init__(self, ledger: Ledger, keep_populations: bool) -> None:
        self.ledger, self.space, self.objectives = ledger, ledger.space, ledger.objectives
        self.keep_populations = keep_populations
        self.history = History()
        self._decoded_best: tuple[np.ndarray | None, Any] = (None, None)

    def record_generation(self, genomes: np.ndarray, costs: np.ndarray) -> None:
        self.history.append(self.build_generation(genomes, costs, self.keep_populations))

    def build_generation(
        self, genomes: np.ndarray, costs: np.ndarray, with_population: bool
    ) -> Generation:
        fitness = self.objectives.convert_to_fitness(costs)
        diversity = self.space.diversity(genomes) if len(genomes) else math.nan
        front = None
        mean: float | np.ndarray
        if self.objectives.count == 1:
            if self._decoded_best[0] is not self.ledger.best:  # generations share an equal best
                self._decoded_best = (self.ledger.best, self._decode_best()[0])
            x, best, mean = self._decoded_best[1], self._get_best_fitness(), _compute_mean(fitness)
        else:
            rows = self._find_front(genomes if with_population else None, costs)
            x, front = self.space.decode(genomes[rows]) if with_population else None, fitness[rows]
            ideal = np.fmin.reduce(costs[rows], axis=0, initial=np.nan)
            best = self.objectives.convert_to_fitness(ideal)
            mean = np.array([_compute_mean(column) for column in fitness.T])
        generation = Generation(self.ledger.evaluations, x, best, mean, diversity, front=front)
        if with_population:
            return replace(generation, genomes=genomes.copy(), fitness=fitness)
        return generation

    def build_result(
        self, genomes: np.ndarray, costs: np.ndarray, reason: str | None, model: str
    ) -> Result:
        """The history ends with the population of the result."""
        ledger, convert_to_fitness = self.ledger, self.objectives.convert_to_fitness
        x, least_infeasible = self._decode_best()
        if self.objectives.count == 1:
            genomes, costs = self._insert_best(genomes, costs)
            fun = self._get_best_fitness()
        else:
            rows = self._find_front(genomes, costs)
            x, fun = self.space.decode(genomes[rows]), convert_to_fitness(costs[rows])
        history = History(self.history)
        history.sign = self.objectives.sign
        if history and history[-1].nfev == ledger.evaluations:
            history.pop()
        if ledger.evaluations:
            history.append(self.build_generation(genomes, costs, self.keep_populations))
        violation = ledger.best_violation if self.objectives.is_constrained else 0.0
        return Result(
            x=x,
            fun=fun,
            nfev=ledger.evaluations,
            reason=reason,
            model=model,
            history=history,
            population=self.space.decode(genomes),
            fitness=convert_to_fitness(costs),
            feasible=violation == 0,
            violation=violation,
            least_infeasible=least_infeasible,
            hall_of_fame=[
                Solution(
                    self._decode_genome(member.individual), self.objectives.sign * member.cost + 0.0
                )
                for member in ledger.hall_of_fame.members
            ],
        )

    def _find_front(self, genomes: np.ndarray | None, costs: np.ndarray) -> np.ndarray:
        """Index the feasible non-dominated rows by their first cost, without repeated `genomes`."""
        costs = self.objectives.mask_infeasible(costs)
        is_optimal = (compute_ranks(costs) == 0) & ~np.isnan(costs).any(axis=1)
        if genomes is not None:
            is_optimal &= first_equals(fingerprints(genomes, self.space)) == np.arange(len(genomes))
        rows = np.flatnonzero(is_optimal)
        return rows[np.argsort(costs[rows, 0], kind="stable")]

    def _insert_best(self, genomes: np.ndarray, costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Replace the worst member by the best so far, if the model has dropped it or lacks it."""
        ledger = self.ledger
        if ledger.best is None or ledger.find_best(fingerprints(genomes, self.space)).any():
            return genomes, costs
        if not len(genomes):
            return ledger.best[None], np.array([ledger.best_cost])
        genomes, costs, worst = genomes.copy(), costs.copy(), elites(costs, len(costs))[-1]
        genomes[worst], costs[worst] = ledger.best, ledger.best_cost
        return genomes, costs

    def _get_best_fitness(self) -> float:
        return float(self.objectives.convert_to_fitness(self.ledger.best_cost))

    def _decode_best(self) -> tuple[Any, Any]:
        """Return the best candidate as (feasible, None) or (None, infeasible)."""
        candidate = None if self.ledger.best is None else self._decode_genome(self.ledger.best)
        return (None, candidate) if self.ledger.best_violation > 0 else (candidate, None)

    def _decode_genome(self, genome: np.ndarray) -> Any:
        return self.space.decode(genome[None])[0]


def _compute_mean(values: np.ndarray) -> float:
    finite = values[np.isfinite(values)]
    return float((finite / len(finite)).sum()) if len(finite) else math.nan
