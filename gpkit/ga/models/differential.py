"""Differential evolution that adapts its own parameters, after Tanabe and Fukunaga's L-SHADE."""

import numpy as np

from gpkit.evolve.selection import elites
from gpkit.evolve.stopping import whole_number
from gpkit.ga.models.population import Population, Setting
from gpkit.ga.mutation import probability

_MIN_SIZE, _MIN_FIRST_SIZE, _MAX_SIZE = 4, 10, 2_000
_MAX_SIZE_PER_GENE = 18
# The first population is sized for this many generations; as it shrinks, more fit.
_PLANNED_GENERATIONS = 150
_MEMORY_SIZE = 6
_PARAMETER_SPREAD = 0.1
_ELITE_SHARE = 0.11  # of the population, toward which members move
_MAX_STAGNANT_GENERATIONS = 50
_MIN_SPREAD = 1e-13  # of the population, in ranges of a gene


class DifferentialEvolution(Population):
    """Current-to-pbest/1/bin: a child replaces its own parent unless it is worse.

    `weight` (F) and `crossover_rate` (CR) follow recent successes unless given. Unless
    `population_size` is given, the population shrinks as the budget is spent. It restarts when it
    has converged.
    """

    _archive: np.ndarray  # coordinates of replaced parents
    _stagnant_generations: int
    _is_restarting: bool

    def __init__(
        self,
        setting: Setting,
        *,
        population_size: int | None = None,
        weight: float | None = None,
        crossover_rate: float | None = None,
    ) -> None:
        if population_size is not None:
            whole_number("population_size", population_size, least=_MIN_SIZE)
        self.budget = self.run_budget = setting.budget
        self.is_size_fixed = population_size is not None
        super().__init__(setting, population_size, _plan_size(self.budget, setting.space.length))
        if weight is not None and not 0 < weight <= 2:
            raise ValueError(f"weight must be above 0 and at most 2, not {weight!r}")
        self.weight, self.crossover_rate = weight, crossover_rate
        if crossover_rate is not None:
            probability("crossover_rate", crossover_rate)
        self.evaluations = 0
        self._start_run()

    def breed(self) -> np.ndarray:
        space, rng, size = self.space, self.rng, self.size
        if self._is_restarting:
            return space.sample(size, rng)
        self._weights, self._rates = self._sample_parameters()
        points = space.coordinates(self.genomes)
        leaders = elites(self.costs, max(2, round(_ELITE_SHARE * size)))
        pool = np.vstack([points, self._archive])
        draws = rng.random((4, size))
        leader = points[leaders[(draws[0] * len(leaders)).astype(np.intp)]]
        donor = points[(np.arange(size) + 1 + (draws[1] * (size - 1)).astype(np.intp)) % size]
        other = pool[(draws[2] * len(pool)).astype(np.intp)]
        mutants = points + self._weights[:, None] * (leader - points + donor - other)
        # Halfway to a bound that it would cross: clipping would collapse the population there.
        low, high = space.coordinates(space.low), space.coordinates(space.high)
        mutants = np.where(mutants < low, (points + low) / 2, mutants)
        mutants = np.where(mutants > high, (points + high) / 2, mutants)
        if space.whole.any():
            # Rounded at random, or a gene next to a bound could never reach it.
            mutants += (space.whole & ~space.log) * rng.uniform(-0.5, 0.5, points.shape)
            mutants = np.where(space.ordered, mutants, donor)  # choices have no differences
        is_crossed = rng.random(points.shape) < self._rates[:, None]
        is_crossed[np.arange(size), (draws[3] * space.length).astype(np.intp)] = True
        return space.shift(self.genomes, np.where(is_crossed, mutants - points, 0))

    def find_possible_survivors(self) -> np.ndarray:
        return np.arange(0 if self._is_restarting else len(self.costs))

    def survive(self, children: np.ndarray, costs: np.ndarray) -> bool:
        self.evaluations += len(costs)
        if self._is_restarting:
            self.genomes, self.costs, self._is_restarting = children.copy(), costs.copy(), False
            return True
        is_better = (costs < self.costs) | (np.isnan(self.costs) & ~np.isnan(costs))
        self._stagnant_generations = 0 if is_better.any() else self._stagnant_generations + 1
        if is_better.any():
            self._adapt_parameters(is_better, costs)
            archive = np.vstack([self._archive, self.space.coordinates(self.genomes[is_better])])
            self._archive = archive[self.rng.permutation(len(archive))[: self.size]]
        is_kept = is_better | (costs == self.costs) | np.isnan(self.costs)
        self.genomes[is_kept], self.costs[is_kept] = children[is_kept], costs[is_kept]
        self._shrink_population()
        if self._has_converged():
            self._plan_restart()
        return True

    def _start_run(self) -> None:
        self._first_size, self._first_evaluations = self.size, self.evaluations
        self._memory = np.full((_MEMORY_SIZE, 2), 0.5)  # of weights and crossover rates
        self._archive = np.empty((0, self.space.length))
        self._stagnant_generations, self._is_restarting = 0, False

    def _plan_restart(self) -> None:
        remaining = self.budget - self.evaluations
        self.run_budget = remaining if remaining > 0 else self.evaluations
        if not self.is_size_fixed:
            self.size = _plan_size(self.run_budget, self.space.length)
        self._start_run()
        self._is_restarting = True

    def _sample_parameters(self) -> tuple[np.ndarray, np.ndarray]:
        weights, rates = self._memory[self.rng.integers(_MEMORY_SIZE, size=self.size)].T
        # A Cauchy distribution truncated at 0, by its inverse distribution function.
        angles = self.rng.uniform(np.arctan(-weights / _PARAMETER_SPREAD), np.pi / 2)
        weights = (weights + _PARAMETER_SPREAD * np.tan(angles)).clip(1e-3, 1)
        rates = np.clip(self.rng.normal(rates, _PARAMETER_SPREAD), 0, 1)
        return (
            weights if self.weight is None else np.full(self.size, self.weight),
            rates if self.crossover_rate is None else np.full(self.size, self.crossover_rate),
        )

    def _adapt_parameters(self, is_better: np.ndarray, costs: np.ndarray) -> None:
        """Store the Lehmer means of the successful parameters, weighted by their gains."""
        with np.errstate(all="ignore"):
            gains = self.costs[is_better] - costs[is_better]
            gains = np.nan_to_num(gains / gains.max(), nan=1.0)
        parameters = np.column_stack([self._weights, self._rates])[is_better]
        means = gains @ parameters**2 / np.maximum(gains @ parameters, np.finfo(float).tiny)
        self._memory = np.vstack([self._memory[1:], means])

    def _shrink_population(self) -> None:
        progress = min(1, (self.evaluations - self._first_evaluations) / max(self.run_budget, 1))
        size = round(self._first_size + progress * (_MIN_SIZE - self._first_size))
        if size < self.size and not self.is_size_fixed:
            self.size = size
            self.genomes, self.costs = self.best(size)

    def _has_converged(self) -> bool:
        spreads = np.ptp(self.space.coordinates(self.genomes), axis=0)
        is_stagnant = self._stagnant_generations > _MAX_STAGNANT_GENERATIONS
        is_overdue = self.evaluations - self._first_evaluations > self.run_budget
        is_collapsed = bool((spreads <= _MIN_SPREAD * self.space.span).all())
        return is_stagnant or is_collapsed or (is_overdue and not self.is_size_fixed)


def _plan_size(budget: int, length: int) -> int:
    size = min(budget // _PLANNED_GENERATIONS, _MAX_SIZE_PER_GENE * length, _MAX_SIZE)
    return max(size, _MIN_FIRST_SIZE)
