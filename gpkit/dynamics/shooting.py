"""Fit a system's constants and the states at all nodes to the measurements, and count that work.

This is Gauss-Newton on multiple shooting. A Kalman filter eliminates the states, which leaves an
ordinary least-squares problem in the constants, and gives the likelihood of the trajectory.
"""

import math
import time
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gpkit.dynamics.flow import SCHEMES, Flow, Integrator
from gpkit.dynamics.kalman import KalmanFilter
from gpkit.dynamics.mesh import Mesh
from gpkit.dynamics.noise import CROSSOVERS, PROCESS_LEVELS, TrajectoryNoise
from gpkit.dynamics.system import System
from gpkit.fitting.scoring.evidence import Evidence
from gpkit.trees.nodes import Floats

_EXACT_RELATIVE_ERROR = 1e-8  # of a state's spread; numerical solutions are seldom more accurate
_ROUNDING_ERROR = 1e-13  # of a state's magnitude
_MIN_DAMPING, _FAILED_DAMPING, _DAMPING_FACTOR = 1e-13, 1e-6, 30.0
_MAX_FAILED_STEPS = 4
_CONVERGED_NATS = 0.05
# The prior log-odds against process noise, and against noise that grows with the state.
PROCESS_NOISE_COST, _CROSSOVER_COST = 8.0, 3.0
_MAX_INTEGRATION_NATS = 0.3  # by which a finer scheme may change the score
_MAX_TRACE_ERROR = 0.05
_MIN_INDEPENDENT_COUNT = 15  # of each state's measurements, however smooth its errors
_MAX_RESCALING = 1e4  # of one state's variance against the others, in one update
# Microseconds on the reference machine: of a call, and of each element of its innermost loops.
_FLOW_COST, _FILTER_COST, _STEP_COST = (25, 5e-4), (45, 1.5e-3), (40, 6e-3)
_INSTRUCTION_COST, _LOAD_COST = 1.2e-3, 120


class Linearization(NamedTuple):
    """Least squares about one system and its states."""

    system: System
    states: Floats
    noise: TrajectoryNoise
    flow: Flow
    kalman: KalmanFilter
    innovations: Floats  # by node and state: the residual, then its derivative by each parameter
    gram: Floats  # of the columns of `innovations`
    cost: float  # the sum of squares of residuals and defects; at optimal states it is gram[0, 0]


class TrajectoryFit(NamedTuple):
    """A system and its states at each node, fitted under `noise`."""

    system: System
    states: Floats
    noise: TrajectoryNoise
    scheme_index: int
    mean_squares: Floats  # of each measured state's standardized prediction errors
    losses: Floats  # the variance of each measured state's prediction errors, in its own unit
    normal_matrix: Floats
    is_converged: bool


class TrajectoryEvaluator:
    """The counterpart of the search's `Evaluator` for a mesh. It belongs to one thread."""

    def __init__(self, mesh: Mesh) -> None:
        self.mesh, self._integrator = mesh, Integrator(mesh)
        self.work = 0.0  # nominal microseconds
        self.deadline = math.inf  # after it, a fit takes no more steps
        self._values, self._measured = np.nan_to_num(mesh.values), mesh.measured_states
        self._counts = mesh.counts.sum(axis=0)[self._measured]
        self.observation_count = float(self._counts.sum())
        # The first measurements of a run only determine its initial state, so they are not scored.
        is_initial = (mesh.counts > 0) & (mesh.ranks <= mesh.state_count // len(self._measured))
        is_initial &= 2 * is_initial.sum(axis=0) <= mesh.counts.sum(axis=0)
        self._is_scored = (mesh.counts > 0) & ~is_initial
        self._initial_counts = is_initial.sum(axis=0)[self._measured]
        values = mesh.values[:, self._measured]
        floors = (_ROUNDING_ERROR * (np.nanmax(np.abs(values), axis=0) + 1e-100)) ** 2
        variances = np.nanvar(values, axis=0)
        self._exact_losses = np.maximum(_EXACT_RELATIVE_ERROR**2 * variances, floors)
        column_count = mesh.state_count + mesh.drivers.shape[1]
        self.scorers = [
            Evidence(count, column_count, max(variance, exact), exact, 2)
            for count, variance, exact in zip(
                self._counts.tolist(), variances.tolist(), self._exact_losses.tolist(), strict=True
            )
        ]

    def _count_work(self, cost: tuple[float, float], element_count: float) -> None:
        self.work += cost[0] + cost[1] * element_count

    def compute_flow(self, system: System, states: Floats, scheme_index: int) -> Flow:
        """Integrate every interval from `states`, with sensitivities."""
        scheme, state_count = SCHEMES[scheme_index], self.mesh.state_count
        evaluation_count = len(states) * scheme.evaluation_count
        width = (1 + state_count + len(system.parameters)) * state_count
        self._count_work(
            _FLOW_COST, evaluation_count * width * (state_count + len(scheme.tableau) / 3)
        )
        self.work += _INSTRUCTION_COST * evaluation_count * len(system.nodes)
        return self._integrator.compute_flow(system, states, scheme)

    def linearize(
        self, system: System, states: Floats, noise: TrajectoryNoise, flow: Flow
    ) -> Linearization:
        """Eliminate the states from the least-squares problem about `flow`."""
        residuals = self._values - states
        kalman = KalmanFilter.create(flow.transitions, noise.process_variances, noise.variances)
        innovations = kalman.whiten(flow.forcing, residuals)
        columns, state_count = innovations.reshape(states.size, -1), states.shape[1]
        self._count_work(
            _FILTER_COST, (columns.size + 3 * states.size * state_count) * (state_count + 2)
        )
        residual_precisions, defect_precisions = noise.precisions
        total = np.vdot(residuals**2, residual_precisions) + np.vdot(
            flow.forcing[:, :, 0] ** 2, defect_precisions
        )
        gram = columns.T @ columns
        cost = float(total) if math.isfinite(total + gram.trace()) else math.inf
        return Linearization(system, states, noise, flow, kalman, innovations, gram, cost)

    def linearize_fit(self, fit: TrajectoryFit) -> Linearization:
        """Linearize about a fit's own parameters, states and noise model."""
        flow = self.compute_flow(fit.system, fit.states, fit.scheme_index)
        return self.linearize(fit.system, fit.states, fit.noise, flow)

    def fill_gaps(
        self, system: System, states: Floats, noise: TrajectoryNoise, scheme_index: int
    ) -> Floats:
        """Integrate across unmeasured nodes, in each gap where that lowers the defects."""
        is_gap = ~self.mesh.counts.any(axis=1)
        if not is_gap.any():
            return states
        gaps, filled, costs = np.cumsum(~is_gap[::-1])[::-1], states.copy(), []
        for _ in range(np.bincount(gaps).max()):
            defects = self.compute_flow(system, filled, scheme_index).forcing[:, :, 0]
            costs.append(np.bincount(gaps, (defects**2 * noise.precisions[1]).sum(axis=1)))
            filled[is_gap] += defects[is_gap]
        return np.where((costs[-1] < costs[0])[gaps, None], filled, states)

    def _solve_step(self, point: Linearization, damping: float) -> Floats:
        """Return 1 and then the step of each parameter: a combination of the columns."""
        matrix, combination = point.gram[1:, 1:].copy(), np.ones(len(point.gram))
        matrix.flat[:: len(matrix) + 1] = matrix.diagonal() * (1 + damping) + 1e-300
        try:
            combination[1:] = np.linalg.solve(matrix, -point.gram[0, 1:])
        except np.linalg.LinAlgError:
            combination[1:] = 0
        return combination

    def _take_step(
        self, point: Linearization, combination: Floats, length: float, scheme_index: int
    ) -> Linearization:
        shape = point.states.shape
        self._count_work(_STEP_COST, point.states.size * shape[1])
        forcing = (point.flow.forcing.reshape(-1, len(combination)) @ combination).reshape(shape)
        states = point.states + length * point.kalman.smooth(forcing, self._values - point.states)
        system = point.system.with_parameters(point.system.parameters + length * combination[1:])
        flow = self.compute_flow(system, states, scheme_index)
        return self.linearize(system, states, point.noise, flow)

    def fit(
        self,
        system: System,
        states: Floats,
        noise: TrajectoryNoise,
        scheme_index: int,
        max_iterations: int,
        max_cost: float = math.inf,
        tolerance: float = _CONVERGED_NATS,
    ) -> TrajectoryFit | None:
        """Descend from `states`, until a step would gain under `tolerance` nats.

        Return None if the system cannot be integrated, or if its sum of squares is predicted to
        stay above `max_cost`.
        """
        self.work += _LOAD_COST
        point = self.linearize(
            system, states, noise, self.compute_flow(system, states, scheme_index)
        )
        if point.cost == math.inf:
            return None
        floor = float(self._counts @ (self._exact_losses / noise.scales[self._measured]))
        damping, failure_count, is_converged = _MIN_DAMPING, 0, False
        for iteration in range(max_iterations):
            combination = self._solve_step(point, damping)
            predicted = float(combination @ point.gram @ combination)
            if damping < _FAILED_DAMPING:
                gain = 0.5 * self.observation_count * (point.cost - predicted)
                if is_converged := gain < tolerance * max(predicted, floor):
                    break
                if iteration and predicted > max_cost:
                    return None
            if failure_count == _MAX_FAILED_STEPS or time.monotonic() > self.deadline:
                break
            trial = self._take_step(point, combination, 0.5**failure_count, scheme_index)
            # A good step may open defects of second order, which the next step closes.
            is_progress = trial.cost < point.cost or trial.gram[0, 0] < point.gram[0, 0]
            if trial.cost < math.inf and is_progress:
                point, failure_count = trial, max(failure_count - 1, 0)
                damping = max(damping / _DAMPING_FACTOR, _MIN_DAMPING)
            else:
                failure_count += 1
                damping = max(damping * _DAMPING_FACTOR, _FAILED_DAMPING)
        squares = (point.innovations[:, :, 0] ** 2).sum(axis=0)
        squares *= max(point.cost / (point.gram[0, 0] + 1e-300), 1)
        return TrajectoryFit(
            point.system,
            point.states,
            noise,
            scheme_index,
            *self._compute_losses(point, squares),
            point.gram[1:, 1:],
            is_converged,
        )

    def _compute_losses(self, point: Linearization, squares: Floats) -> tuple[Floats, Floats]:
        scatter, log_variances = point.noise.replicate_terms
        weights = np.where(self._is_scored & (point.kalman.weights > 0), point.kalman.weights, 1)
        log_variances = (log_variances - 2 * np.log(weights).sum(axis=0))[self._measured]
        totals, counts = (squares + scatter)[self._measured], self._counts - self._initial_counts
        return totals / self._counts, totals / counts * np.exp(log_variances / counts)

    def compute_residual_cost(
        self, losses: Floats, noise: TrajectoryNoise, constant_counts: Iterable[int]
    ) -> float:
        """In nats, comparable between noise models. Each initial state counts as a constant."""
        cost = sum(
            scorer.compute_residual_cost(loss, count + initial_count)
            for scorer, loss, count, initial_count in zip(
                self.scorers,
                losses.tolist(),
                constant_counts,
                self._initial_counts.tolist(),
                strict=False,
            )
        )
        if self.is_exact(losses):
            return cost
        cost += PROCESS_NOISE_COST * (noise.process_level > 0)
        return cost + _CROSSOVER_COST * (noise.crossover < math.inf)

    def is_exact(self, losses: Floats) -> bool:
        """Whether every state's loss is at the level of rounding."""
        return bool((losses <= self._exact_losses).all())

    def estimate_dispersion(self, fit: TrajectoryFit) -> float:
        """The factor by which the variances of the fit's noise model are too small."""
        floors = self._exact_losses / fit.noise.scales[self._measured]
        return float(np.maximum(fit.mean_squares, floors) @ self._counts) / self.observation_count

    def compute_pooled_cost(self, fit: TrajectoryFit) -> float:
        """In nats, up to a constant, if the noise model's variances share one unknown factor."""
        return 0.5 * self.observation_count * math.log(self.estimate_dispersion(fit))

    def compute_fit_cost(self, fit: TrajectoryFit | None) -> float:
        """The residual cost, to compare fits of one system. It is infinite for None."""
        if fit is None:
            return math.inf
        return self.compute_residual_cost(fit.losses, fit.noise, [0] * len(self.scorers))

    def _rescale_noise(self, fit: TrajectoryFit) -> TrajectoryNoise:
        factors = fit.mean_squares * np.maximum(self._exact_losses / fit.losses, 1)
        factors = np.where(fit.losses > 0, factors, 1.0)
        return fit.noise.rescale(np.maximum(factors, factors.max() / _MAX_RESCALING))

    def select_noise(self, fit: TrajectoryFit) -> TrajectoryNoise:
        """The likeliest noise model near that of `fit`, judged on its linearization."""
        flow = self.compute_flow(fit.system, fit.states, fit.scheme_index)

        def predict_fit(noise: TrajectoryNoise) -> TrajectoryFit:
            point = self.linearize(fit.system, fit.states, noise, flow)
            self._count_work(_FILTER_COST, fit.states.size)
            squares = ((point.innovations @ self._solve_step(point, _MIN_DAMPING)) ** 2).sum(axis=0)
            mean_squares, losses = self._compute_losses(point, squares)
            return fit._replace(noise=noise, mean_squares=mean_squares, losses=losses)

        best = predict_fit(replace(self._rescale_noise(fit), reference=fit.states))
        for name, values in (("process_level", PROCESS_LEVELS), ("crossover", CROSSOVERS)):
            index = values.index(getattr(best.noise, name))
            # The first value has a bonus, so descent from another one might not reach it.
            for path in (values[index + 1 :], values[1:index][::-1], values[:1] if index else ()):
                start, previous_cost = best, math.inf
                for value in path:
                    trial = predict_fit(replace(start.noise, **{name: value}))  # type: ignore[arg-type]
                    if not (cost := self.compute_fit_cost(trial)) < previous_cost:
                        break
                    best, previous_cost = min(best, trial, key=self.compute_fit_cost), cost
        return self._rescale_noise(best) if self.compute_fit_cost(best) < math.inf else fit.noise

    def estimate_independent_fraction(self, fit: TrajectoryFit) -> float:
        """The fraction of the measurements that their autocorrelated errors amount to."""
        innovations, fractions = self.linearize_fit(fit).innovations[:, :, 0], []
        for state, count in zip(self._measured.tolist(), self._counts.tolist(), strict=True):
            errors = innovations[self.mesh.counts[:, state] > 0, state]
            correlation = max(float(errors[1:] @ errors[:-1] / (errors @ errors + 1e-300)), 0)
            fractions.append(
                max((1 - correlation) / (1 + correlation), _MIN_INDEPENDENT_COUNT / count)
            )
        return min(float(np.mean(fractions)), 1.0)

    def is_resolved(self, fit: TrajectoryFit) -> bool:
        """Whether the next scheme gives the same trajectory, to well within the noise."""
        if fit.scheme_index + 1 == len(SCHEMES):
            return False
        coarse, fine = (
            self.compute_flow(fit.system, fit.states, fit.scheme_index + k) for k in (0, 1)
        )
        kalman = KalmanFilter.create(
            coarse.transitions, fit.noise.process_variances, fit.noise.variances
        )
        changes = kalman.whiten(
            fine.forcing[:, :, :1] - coarse.forcing[:, :, :1], np.zeros(fit.states.shape)
        )
        floors = self._exact_losses / fit.noise.scales[self._measured]
        squares = (changes[:, self._measured, 0] ** 2).sum(axis=0)
        nats = 0.5 * (squares / np.maximum(fit.mean_squares, floors)).sum()
        return bool(nats < _MAX_INTEGRATION_NATS)

    def find_stable_scheme(self, system: System, states: Floats, indices: range) -> int:
        """The first scheme whose transitions the next one confirms, or else the first of all.

        A decayed fast mode leaves no error in the trajectory, but its instability stops a fit.
        """
        traces = (  # unlike the entries, these do not depend on the states' units
            np.trace(self.compute_flow(system, states, index).transitions, axis1=1, axis2=2)
            for index in indices
        )
        for index, (coarse, fine) in zip(indices, pairwise(traces), strict=False):
            if (np.abs(coarse - fine) < _MAX_TRACE_ERROR * (1 + np.abs(fine))).all():
                return index
        return indices.start

    def refine_scheme(
        self, fit: TrajectoryFit, max_iterations: int, max_scheme_index: int
    ) -> TrajectoryFit | None:
        """Refit under finer schemes until the integration error is negligible."""
        result: TrajectoryFit | None = fit
        while result and result.scheme_index < max_scheme_index and not self.is_resolved(result):
            system, states, noise, scheme_index, *_ = result
            result = self.fit(system, states, noise, scheme_index + 1, max_iterations)
        return result

    def rescale_fit(self, fit: TrajectoryFit) -> TrajectoryFit:
        """Refit with each state's variances scaled to its errors."""
        return (
            self.fit(fit.system, fit.states, self._rescale_noise(fit), fit.scheme_index, 2) or fit
        )

    def refine_noise(self, fit: TrajectoryFit, max_iterations: int) -> TrajectoryFit:
        """Refit under the likeliest noise model, unless that turns out worse."""
        noise = self.select_noise(fit)
        refit = self.fit(fit.system, fit.states, noise, fit.scheme_index, max_iterations)
        return refit if refit and self.compute_fit_cost(refit) < self.compute_fit_cost(fit) else fit


def create_initial_noise(mesh: Mesh, states: Floats, variances: Floats) -> TrajectoryNoise:
    """From smoothed states. An unmeasured state gets the others' noise, relative to its spread."""
    measured, spreads = mesh.measured_states, states.var(axis=0) + 1e-6 * (states**2).mean(axis=0)
    spreads[spreads == 0] = 1
    measured_scales = np.exp(np.log(variances[:, measured]).mean(axis=0))
    scales = spreads * np.exp(np.log(measured_scales / spreads[measured]).mean())
    scales[measured] = measured_scales
    return TrajectoryNoise(mesh, scales, states, process_level=PROCESS_LEVELS[-2])
