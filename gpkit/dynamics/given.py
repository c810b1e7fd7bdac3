"""Read a system that the user writes, and fit its constants and unknown initial states."""

import math
from dataclasses import replace

import numpy as np

from gpkit.dynamics.flow import MAX_SCHEME_INDEX, SCHEMES
from gpkit.dynamics.mesh import Mesh
from gpkit.dynamics.shooting import TrajectoryEvaluator, TrajectoryFit, create_initial_noise
from gpkit.dynamics.smoothing import smooth_states
from gpkit.dynamics.system import System
from gpkit.evolve.loop import Report
from gpkit.evolve.stopping import Allowance
from gpkit.fitting.dataset import Dataset
from gpkit.fitting.losses import Loss
from gpkit.fitting.optimization.objective import Objective
from gpkit.search.evaluator import EVALUATION_MICROSECONDS
from gpkit.trees.nodes import Floats, Tree, function, tree_of, variable

_MIN_START_COUNT, _MAX_START_COUNT, _CONFIRMATION_COUNT = 12, 200, 4
_MATCHING_NODE_COUNT, _MATCHING_ITERATIONS, _ITERATIONS = 200, 30, 40
_MATCHING_WORK = 3000  # microseconds
_LOG10_LEVEL_RANGE, _LOG10_CONSTANT_SPREAD = (-1, 1), 1.0
_UNMEASURED_RATE_WEIGHT = 0.1
_EQUAL_COST = 0.3  # nats
_PROCESS_LEVELS = (2.0, 0.2, 0.0)  # each fit starts the next


def _stack_equations(trees: list[Tree], column_count: int) -> Tree:
    """The sum of each tree times an indicator column, so that one regression fits them all."""
    nodes = []
    for index, tree in enumerate(trees):
        nodes += [*tree.tolist(), variable(column_count + index), function("mul")]
        nodes += [function("add")] * bool(index)
    return tree_of(nodes)


class GivenSystemSearch:
    """An `Engine`. Each step fits the system from one random start, with equal noise in all states.

    `start` and `initial_state` are NaN where the user gave no value.
    """

    def __init__(
        self,
        mesh: Mesh,
        order: int,
        system: System,
        start: Floats,
        initial_state: Floats,
        rng: np.random.Generator,
    ) -> None:
        self._mesh, self._system, self._start, self._rng = mesh, system, start, rng
        self._initial_state, self._smoothed = initial_state, smooth_states(mesh, order)
        self.evaluator = TrajectoryEvaluator(mesh)
        self.best: TrajectoryFit | None = None
        self._costs: list[float] = []
        is_derived = np.tile(mesh.counts.any(axis=0)[: mesh.state_count // order], order)
        self._hidden_states = np.flatnonzero(~is_derived).tolist()

    def report(self) -> Report:
        """Finish once several starts have reached the best cost."""
        best = min(self._costs, default=math.inf)
        confirmation_count = sum(cost < best + _EQUAL_COST for cost in self._costs)
        is_confirmed = (
            confirmation_count >= _CONFIRMATION_COUNT and len(self._costs) >= _MIN_START_COUNT
        )
        finished = "converged" if is_confirmed else None
        if len(self._costs) >= _MAX_START_COUNT:
            finished = "no candidates left"
        return Report(int(self.evaluator.work / EVALUATION_MICROSECONDS), best, finished=finished)

    def _draw_states(self) -> tuple[Floats, Floats]:
        """Smoothed states and rates, with a random exponential for each unmeasured state."""
        mesh, rng = self._mesh, self._rng
        states, rates = self._smoothed.values.copy(), self._smoothed.rates.copy()
        magnitude = np.abs(states[:, mesh.measured_states]).max() or 1.0
        for state in self._hidden_states:
            first, last = magnitude * 10 ** rng.uniform(*_LOG10_LEVEL_RANGE, 2)
            if not math.isnan(known := self._initial_state[state]):
                first, last = known, (known * last / first if known else last)
            for run in mesh.list_run_slices():
                elapsed = mesh.times[run] - mesh.times[run][0]
                rates[run, state] = (last - first) / (elapsed[-1] or 1)
                states[run, state] = first + rates[run, state] * elapsed
        is_known = ~np.isnan(self._initial_state)
        states[np.ix_(mesh.is_start, is_known)] = self._initial_state[is_known]
        return states, rates

    def _match_rates(self, states: Floats, rates: Floats) -> Floats:
        """Fit the constants to the rates by regression, from the user's or random values."""
        nodes = slice(None, None, -(-len(states) // _MATCHING_NODE_COUNT))
        states, rates = states[nodes], rates[nodes]
        system, rows, state_count = (
            self._system,
            np.hstack([states, self._mesh.drivers[nodes]]),
            states.shape[1],
        )
        is_first = not self._costs
        draws = 10 ** self._rng.normal(0, _LOG10_CONSTANT_SPREAD * (not is_first), len(self._start))
        start = np.where(np.isnan(self._start), draws, self._start * draws ** (1 / 3))
        self.evaluator.work += _MATCHING_WORK
        if not len(start) or (is_first and not np.isnan(self._start).any()):
            return start
        if not is_first and len(self._costs) % 3 == 0:  # regression would undo the random draw
            start *= np.abs(rows).max() ** self._rng.integers(0, 2, len(start))
        weights = 1 / ((rates**2).mean(axis=0) + 1e-6 * (rates**2).mean() + 1e-300)
        weights[self._hidden_states] *= _UNMEASURED_RATE_WEIGHT**2
        indicators = np.repeat(np.eye(state_count), len(rows), axis=0)
        data = Dataset(
            np.hstack([np.tile(rows, (state_count, 1)), indicators]),
            rates.T.ravel(),
            np.repeat(weights, len(rows)),
        )
        tree = _stack_equations(system.list_trees(), rows.shape[1])
        objective = Objective(tree, system.parameter_map, data, Loss())
        result = objective.minimize_projected(start, _MATCHING_ITERATIONS)
        return objective.get_parameters(result) if result.loss < math.inf else start

    def step(self, allowance: Allowance) -> None:
        """Fit from one more start, with less process noise in each stage."""
        evaluator, mesh = self.evaluator, self._mesh
        evaluator.deadline = allowance.deadline if self.best else math.inf
        states, rates = self._draw_states()
        system = self._system.with_parameters(self._match_rates(states, rates))
        noise = replace(
            create_initial_noise(mesh, states, np.ones(states.shape)),
            known_initial_states=np.flatnonzero(~np.isnan(self._initial_state)).tolist(),
        )
        for level in _PROCESS_LEVELS:
            noise = replace(noise, process_level=level)
            scheme_index = evaluator.find_stable_scheme(system, states, range(1, len(SCHEMES)))
            if not (fit := evaluator.fit(system, states, noise, scheme_index, _ITERATIONS)):
                break
            system, states = fit.system, fit.states
        if (
            fit
            and evaluator.compute_pooled_cost(fit)
            < min(self._costs, default=math.inf) + _EQUAL_COST
        ):
            fit = evaluator.refine_scheme(fit, _ITERATIONS, MAX_SCHEME_INDEX)
        cost = evaluator.compute_pooled_cost(fit) if fit else math.inf
        if cost < min(self._costs, default=math.inf) - _EQUAL_COST / 10:
            self.best = fit
        self._costs.append(cost)
