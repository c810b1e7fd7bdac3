"""What a run gives back. Values have the user's sign, whether minimising or maximising."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gpkit.evolve.pareto import compute_hypervolume
lazy from gpkit.ga.plots import plot_result

# The default reference point lies this fraction of the front's range beyond its worst values.
_REFERENCE_MARGIN = 0.1


@dataclass(frozen=True, eq=False)
class Generation:
    """A run after one generation.

    `x` and `best` are the best candidate so far and its fitness. `mean` is over the population's
    finite values. `genomes` and `fitness` are the population itself: a callback gets them, but the
    history keeps them only on request.

    With several objectives, `front` is the Pareto front, and `best` and `mean` have an entry for
    each objective. `x` is then the Pareto set, and is kept only with the population.
    """

    nfev: int
    x: Any
    best: Any
    mean: Any
    diversity: float
    genomes: np.ndarray | None = field(default=None, repr=False)
    fitness: np.ndarray | None = field(default=None, repr=False)
    front: np.ndarray | None = field(default=None, repr=False)


class History(list[Generation]):
    """The generations of a run, the first population included, and their figures as arrays."""

    sign = 1.0  # -1 if the run maximizes

    @property
    def nfev(self) -> np.ndarray:
        """The number of fitness evaluations so far, after each generation."""
        return np.array([generation.nfev for generation in self])

    @property
    def best(self) -> np.ndarray:
        """The best fitness so far, after each generation."""
        return np.array([generation.best for generation in self])

    @property
    def mean(self) -> np.ndarray:
        """The mean fitness of each generation."""
        return np.array([generation.mean for generation in self])

    @property
    def diversity(self) -> np.ndarray:
        """The mean distance between two members of each generation, from 0 to 1."""
        return np.array([generation.diversity for generation in self])

    @property
    def hypervolume(self) -> np.ndarray:
        """The hypervolume of each generation's front, from the default reference point."""
        return self.compute_hypervolume()

    def compute_hypervolume(self, reference: ArrayLike | None = None) -> np.ndarray:
        """Measure each generation's front, by default from a point just beyond the last front."""
        fronts = [self.sign * step.front for step in self if step.front is not None]
        if not fronts:
            raise ValueError("a hypervolume needs a generation of a run with n_objectives > 1")
        if reference is None:
            point = compute_reference_point(fronts[-1])
        else:
            point = self.sign * np.asarray(reference, dtype=float)
            if point.shape != fronts[0].shape[1:] or not np.isfinite(point).all():
                raise ValueError(
                    f"reference must be {fronts[0].shape[1]} finite numbers, not {reference!r}"
                )
        return np.array([compute_hypervolume(front, point) for front in fronts])


class Solution(NamedTuple):
    """A candidate in the hall of fame, and its fitness."""

    x: Any
    fun: float


@dataclass(frozen=True, eq=False)
class Result:
    """The best feasible candidate `x` and its fitness `fun`: None and NaN if there is none.

    With several objectives, they are the Pareto set and front, which may be empty. If `feasible`
    is False, `least_infeasible` is the candidate with the lowest total `violation`.

    `nfev` counts evaluations, but not answers from the cache. `population` holds the last
    candidates, `x` among them, and `fitness` their values.
    """

    x: Any
    fun: Any
    nfev: int
    reason: str | None
    model: str
    history: History = field(repr=False)
    population: Any = field(repr=False)
    fitness: np.ndarray = field(repr=False)
    feasible: bool = True
    violation: float = field(default=0.0, repr=False)
    least_infeasible: Any = field(default=None, repr=False)
    hall_of_fame: list[Solution] = field(default_factory=list, repr=False)

    def plot(self) -> Any:
        """Return a Matplotlib figure: the fitness by evaluations, or the front and hypervolume."""
        if np.ndim(self.fun):
            curves = {"hypervolume": self.history.hypervolume}
            return plot_result(self.history.nfev, curves, "hypervolume", self.fun)
        curves = {"best": self.history.best, "mean": self.history.mean}
        return plot_result(self.history.nfev, curves, "fitness", None)


def compute_reference_point(costs: np.ndarray) -> np.ndarray:
    """Choose a hypervolume reference point for a front. It is NaN if no row is finite."""
    finite = costs[np.isfinite(costs).all(axis=1)]
    if not len(finite):
        return np.full(costs.shape[1], np.nan)
    worst, spans = finite.max(axis=0), np.ptp(finite, axis=0)
    return worst + _REFERENCE_MARGIN * np.where(spans > 0, spans, np.maximum(abs(worst), 1))
