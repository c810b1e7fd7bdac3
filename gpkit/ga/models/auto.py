"""The default for real numbers: the adaptive GA or CMA-ES, as the fitness requires."""

from dataclasses import replace

import numpy as np

from gpkit.evolve.selection import elites
from gpkit.ga.models.adaptive import Adaptive
from gpkit.ga.models.cmaes import CMAES, MAX_FULL_COVARIANCE_LENGTH
from gpkit.ga.models.population import Setting

# A diagonal covariance matrix learns no interactions, so longer genomes gain nothing.
MAX_AUTO_LENGTH = MAX_FULL_COVARIANCE_LENGTH
_MIN_TRIALS, _MAX_TRIALS = 2, 12
_EVALUATIONS_PER_TRIAL = 4
_MAX_PROBE_SHARE = 0.05  # of the budget
# Steps span these fractions of a gene's range, as genes may interact at only some scales.
_MIN_STEP, _MAX_STEP = 0.003, 0.5
# A trial shows an interaction if the two effects of its step differ by this fraction of their sum.
_INTERACTION_THRESHOLD = 0.1
_MAX_INTERACTING_SHARE = 0.25  # of the trials, on a separable fitness


class Auto:
    """The first generation tests whether a gene's effect depends on the other genes.

    If it does, CMA-ES runs, which learns such interactions. If not, the adaptive GA runs, whose
    operators improve genes one by one; each time that it stalls, CMA-ES gets one run.
    """

    def __init__(self, setting: Setting) -> None:
        self._setting = setting
        self.genomes: np.ndarray = setting.initial[:0]
        self.costs: np.ndarray = np.empty(0)
        self._adaptive: Adaptive | None = None
        self._cmaes: CMAES | None = None
        self.active: Adaptive | CMAES | None = None

    def propose(self) -> np.ndarray:
        if self.active is None:
            return np.vstack([self._setting.initial, self._sample_trials()])
        return self.active.propose()

    def accept(self, genomes: np.ndarray, costs: np.ndarray) -> bool:
        if self.active is None:
            self.genomes, self.costs = genomes.copy(), costs.copy()
            self._choose_model()
            return True
        assert self._cmaes is not None
        active, finished_runs = self.active, self._cmaes.finished_runs
        active.accept(genomes, costs)
        self.genomes, self.costs = active.genomes, active.costs
        if isinstance(active, Adaptive) and active.is_stalled():
            self.active = self._cmaes
        elif self._cmaes.finished_runs > finished_runs:
            self.active = self._adaptive or self._cmaes
        return True

    def _sample_trials(self) -> np.ndarray:
        """A trial takes the same step in the same gene of two random genomes."""
        space, rng = self._setting.space, self._setting.rng
        affordable = int(_MAX_PROBE_SHARE * self._setting.budget / _EVALUATIONS_PER_TRIAL)
        count = min(max(affordable, _MIN_TRIALS), _MAX_TRIALS)
        # Axes: trial, genome, before or after the step, gene.
        quantiles = rng.random((count, 2, 1, space.length)).repeat(2, axis=2)
        genes = np.resize(rng.permutation(space.length), count)
        steps = np.geomspace(_MIN_STEP, _MAX_STEP, count)
        starts = rng.random(count) * (1 - steps)
        quantiles[np.arange(count), :, :, genes] = np.column_stack([starts, starts + steps])[
            :, None
        ]
        return space.at(quantiles.reshape(-1, space.length), np.arange(space.length))

    def _choose_model(self) -> None:
        setting, initial_count = self._setting, len(self._setting.initial)
        is_separable = _is_separable(self.costs[initial_count:].reshape(-1, 2, 2))
        best = elites(self.costs, 1)
        # The trials are too few to improve on a start near the centre, but the user's guess may.
        start = self.genomes[best[best < initial_count]]
        self._cmaes = CMAES(replace(setting, initial=start))
        self._adaptive = Adaptive(setting) if is_separable else None
        self.active = self._adaptive or self._cmaes


def _is_separable(costs: np.ndarray) -> bool:
    """`costs` has the axes trial, genome, and before or after the step."""
    with np.errstate(all="ignore"):
        effects = costs[:, :, 1] - costs[:, :, 0]
        interactions = abs(effects[:, 0] - effects[:, 1]) / abs(effects).sum(axis=1)
    # NaN marks a trial that shows nothing: its costs are flat or undefined.
    interactions = interactions[~np.isnan(interactions)]
    interacting_count = (interactions > _INTERACTION_THRESHOLD).sum()
    return bool(interacting_count <= _MAX_INTERACTING_SHARE * len(interactions))
