"""CMA-ES with restarts, from the `cmaes` library."""

import math
from collections import deque
from typing import Any

import numpy as np
lazy from cmaes import CMA, SepCMA

from gpkit.evolve.selection import elites
from gpkit.evolve.stopping import whole_number
from gpkit.ga.models.population import Setting

# Beyond this many genes, the cubic cost of a full covariance matrix rules out all but its diagonal.
MAX_FULL_COVARIANCE_LENGTH = 100
_MIN_SIZE = 4
_MAX_SIZE = 2_000
_FOLD_MARGIN = 0.02  # of a gene's range
# A large population converges in about this many generations times the root of the length.
_GENERATIONS_PER_ROOT_LENGTH = 45
# Larger than this many times the length, a restart grows only by doubling.
_MAX_PLANNED_SIZE_PER_GENE = 30
# A run ends when its samples, in ranges of a gene, are spread outside these limits.
_MIN_SPREAD, _MAX_SPREAD = 1e-15, 100.0
# It ends when recent costs vary by this fraction of their size, or of their gap to an earlier run.
_COST_TOLERANCE, _GAP_TOLERANCE = 1e-13, 1e-2
# It ends when its median cost has not fallen for this many windows of generations.
_MAX_STAGNANT_WINDOWS = 5


class CMAES:
    """Samples the unit cube, folded smoothly at its faces, and restarts when a run has converged.

    The first run starts at the best of `initial`, with a small population. Later runs start at
    random, with the largest population that the rest of the budget lets converge. `sigma` is the
    first step size, as a fraction of each gene's range.
    """

    def __init__(
        self, setting: Setting, *, population_size: int | None = None, sigma: float = 0.2
    ) -> None:
        self.space, self.rng, self.budget = setting.space, setting.rng, setting.budget
        if not 0 < sigma <= 1:
            raise ValueError(f"sigma must be above 0 and at most 1, not {sigma!r}")
        self.sigma = float(sigma)
        self.is_size_fixed = population_size is not None
        if population_size is None:
            population_size = _MIN_SIZE + int(3 * math.log(self.space.length))
        self.first_size = whole_number("population_size", population_size, least=_MIN_SIZE)
        self.genomes: np.ndarray = setting.initial[:0]
        self.costs: np.ndarray = np.empty(0)
        self.evaluations = self.finished_runs = self._largest_size = 0
        self.spread = math.inf  # of the last samples, in ranges of a gene
        self._initial = setting.initial
        self._strategy: Any = None
        self._start: np.ndarray | None = None
        self._lowest_cost = self._earlier_lowest_cost = math.inf

    def __getstate__(self) -> dict[str, Any]:
        """The library's own pickle drops its generator, and rounds its covariance matrix."""
        strategy = self._strategy
        return {**vars(self), "_strategy": strategy and (type(strategy), vars(strategy))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self._strategy is not None:
            strategy_class, attributes = self._strategy
            self._strategy = object.__new__(strategy_class)
            vars(self._strategy).update(attributes)

    def propose(self) -> np.ndarray:
        if len(self._initial):
            return self._initial
        if self._strategy is None:
            self._start_run()
        self._samples = sample_generation(self._strategy)
        return self.space.at(_fold_into_cube(self._samples), np.arange(self.space.length))

    def accept(self, genomes: np.ndarray, costs: np.ndarray) -> bool:
        self.genomes, self.costs = genomes.copy(), costs.copy()
        self.evaluations += len(costs)
        order = elites(costs, len(costs))
        if len(self._initial):
            self._initial, self._start = self._initial[:0], genomes[order[0]]
            return True
        self._strategy.tell(list(zip(self._samples, self._penalize_ranks(costs), strict=True)))
        self.spread = float(np.ptp(self._samples, axis=0).max())
        if self._has_converged(costs[order]):
            self._strategy, self._earlier_lowest_cost = None, self._lowest_cost
            self.finished_runs += 1
        return True

    def _penalize_ranks(self, costs: np.ndarray) -> list[float]:
        """Add a penalty for samples beyond a fold to ranks from 0 to 1, which have no scale."""
        ranks = np.searchsorted(np.sort(costs), costs) / len(costs)
        # The mirror images of the fitness would trap the mean, and inflate the step size.
        excess = self._samples - self._samples.clip(-_FOLD_MARGIN, 1 + _FOLD_MARGIN)
        if excess.any():
            variances = np.maximum(self._samples.var(axis=0), _MIN_SPREAD**2)
            ranks += (excess**2 / variances).mean(axis=1)
        return ranks.tolist()

    def _start_run(self) -> None:
        length = self.space.length
        if self._start is None:
            mean = self.rng.uniform(0.2, 0.8, length)
        else:
            offsets = self.space.coordinates(self._start) - self.space.coordinates(self.space.low)
            mean, self._start = offsets / np.where(self.space.span, self.space.span, 1), None
        self._size = self._choose_size()
        self._largest_size = max(self._largest_size, self._size)
        strategy_class = CMA if length <= MAX_FULL_COVARIANCE_LENGTH else SepCMA
        seed = int(self.rng.integers(2**32))
        self._strategy = strategy_class(mean, self.sigma, seed=seed, population_size=self._size)
        self._recent_costs: deque[float] = deque(maxlen=10 + 30 * length // self._size)
        self._lowest_median, self._stagnant_generations = math.inf, 0

    def _choose_size(self) -> int:
        if self.is_size_fixed or not self.finished_runs:
            return self.first_size
        size, length = 2 * self._largest_size, self.space.length
        if self.evaluations < self.budget:
            generations = _GENERATIONS_PER_ROOT_LENGTH * math.sqrt(length)
            affordable = int((self.budget - self.evaluations) / generations)
            size = min(affordable, max(size, _MAX_PLANNED_SIZE_PER_GENE * length))
        return min(max(size, self.first_size), _MAX_SIZE)

    def _has_converged(self, sorted_costs: np.ndarray) -> bool:
        """Record a generation. Unlike the library's tests, these ignore the scale of the costs."""
        best, median = float(sorted_costs[0]), float(sorted_costs[len(sorted_costs) // 2])
        self._lowest_cost = min(self._lowest_cost, best)
        self._stagnant_generations += 1
        if median < self._lowest_median:
            self._lowest_median, self._stagnant_generations = median, 0
        recent = self._recent_costs
        recent.append(best)
        if len(recent) == recent.maxlen:
            gap = min(recent) - self._earlier_lowest_cost
            tolerance = max(_COST_TOLERANCE * abs(best), _GAP_TOLERANCE * gap)
            is_stagnant = self._stagnant_generations > _MAX_STAGNANT_WINDOWS * len(recent)
            if is_stagnant or max(median, *recent) - min(recent) <= tolerance:
                return True
        return not _MIN_SPREAD < self.spread < _MAX_SPREAD


def sample_generation(strategy: Any) -> np.ndarray:
    """Return the samples of `population_size` calls of `strategy.ask`, one in each row."""
    if not isinstance(strategy, CMA):
        return np.array([strategy.ask() for _ in range(strategy.population_size)])
    # `CMA.ask` multiplies two square matrices for each sample, and has no public batch form.
    axes, scales = strategy._eigen_decomposition()
    normals = strategy._rng.randn(strategy.population_size, strategy.dim)
    return strategy.mean + strategy._sigma * (normals * scales) @ axes.T


def _fold_into_cube(samples: np.ndarray) -> np.ndarray:
    """Hansen's bound transformation, which makes an optimum on a bound a smooth minimum.

    It is the identity inside, a parabola within `_FOLD_MARGIN` of a face, and a mirror beyond.
    """
    margin, width = _FOLD_MARGIN, 1 + 2 * _FOLD_MARGIN
    offsets = abs((samples + margin + width) % (2 * width) - width)
    folded = np.where(offsets < 2 * margin, offsets**2 / (4 * margin), offsets - margin)
    return np.where(offsets > 1, 1 - (width - offsets) ** 2 / (4 * margin), folded)
