"""Descend from given values to full precision, across the gaps of any steps and breakpoints."""

import math
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from gpkit.fitting.losses import Loss
from gpkit.fitting.optimization.grouped import GroupedFit
from gpkit.fitting.optimization.objective import Objective, find_linear_parameters
from gpkit.fitting.optimization.problem import FitProblem
from gpkit.fitting.optimization.thresholds import Threshold, find_thresholds
from gpkit.trees.nodes import Floats

_MAX_ITERATIONS, _SCAN_ITERATIONS, _MAX_SCAN_ROUNDS = 2000, 3, 20
# A short table is fitted in two ways and to rounding. A long one is fitted until a step is below
# about 1e-5 standard errors.
_MAX_SHORT_ROW_COUNT, _SHORT_TOLERANCE, _LONG_TOLERANCE = 2048, 1e-32, 1e-12
_KINK_TOLERANCE = 1e-7  # reweighting approaches the kink of an absolute loss only linearly
_MIN_EIGENVALUE = 1e-7  # of a normal matrix with a unit diagonal, which then keeps 9 digits
_SIGNIFICANT_GAIN = 1e-7


def is_lower(new: Floats | float, old: Floats | float) -> NDArray[np.bool_]:
    """Whether a loss is lower by more than rounding and incomplete convergence explain."""
    return np.less(new, old * (1 - _SIGNIFICANT_GAIN))


def is_well_conditioned(normal_matrix: Floats) -> bool:
    norms = np.sqrt(normal_matrix.diagonal())
    scaled = normal_matrix / norms / norms[:, None]
    return bool(np.isfinite(scaled).all() and (np.linalg.eigvalsh(scaled) > _MIN_EIGENVALUE).all())


class LocalFitter:
    """Use it under `np.errstate(all="ignore")`."""

    def __init__(self, problem: FitProblem) -> None:
        self.problem, self.optimizer = problem, problem.create_optimizer()
        self.is_linear = find_linear_parameters(problem.tree, problem.parameter_map)
        self.thresholds = find_thresholds(problem)
        self._is_squared = problem.loss == Loss()
        self._is_short = len(problem.data) <= _MAX_SHORT_ROW_COUNT
        self._tolerance = _SHORT_TOLERANCE if self._is_short else _LONG_TOLERANCE
        if problem.loss.likelihood.error_power == 1:
            self._tolerance = _KINK_TOLERANCE
        self.loss_floor = problem.compute_loss_floor()

    def fit(self, start: Floats, bounds: Floats | None = None) -> GroupedFit:
        """`start` is NaN for linear parameters that are to be solved for first."""
        best = self._run_descent(start, bounds)
        for _ in range(_MAX_SCAN_ROUNDS if best.loss < math.inf else 0):
            before = best
            for threshold in self.thresholds:
                best = self._scan_threshold(threshold, best, bounds)
            if not is_lower(best.loss, before.loss):
                break
        return best

    def evaluate_trials(
        self, trials: Floats, parameter: int, bounds: Floats | None = None, iterations: int = 0
    ) -> tuple[Floats, Floats]:
        """Refit trials that differ in one parameter. Return their values and losses.

        For a per-group parameter the shared ones are held, so that each group has its own loss.
        """
        problem, is_per_group = self.problem, self.problem.parameter_map.per_group_mask
        bounds = problem.parameter_map.bounds if bounds is None else bounds
        if is_per_group[parameter]:
            bounds = np.where(is_per_group, bounds, trials[0][:, None])
        values, losses = self.optimizer.fit_starts(
            problem.tree,
            problem.parameter_map,
            trials,
            is_linear=self.is_linear,
            bounds=bounds,
            max_iterations=iterations,
        )
        return values, losses if is_per_group[parameter] else losses.sum(axis=1, keepdims=True)

    def scan_gaps(
        self, threshold: Threshold, values: Floats, bounds: Floats | None = None
    ) -> tuple[Floats, Floats, Floats]:
        """Return the gaps, and the values and losses of `evaluate_trials` in each."""
        is_per_group = self.problem.parameter_map.per_group_mask[threshold.parameter]
        gaps = threshold.list_gaps(self.problem, values, is_per_group)
        trials, iterations = (
            threshold.create_trials(values, gaps),
            _SCAN_ITERATIONS * self._is_short,
        )
        return gaps, *self.evaluate_trials(trials, threshold.parameter, bounds, iterations)

    def _scan_threshold(
        self, threshold: Threshold, best: GroupedFit, bounds: Floats | None
    ) -> GroupedFit:
        gaps, values, losses = self.scan_gaps(threshold, best.values, bounds)
        own, is_per_group = threshold.parameter, self.problem.parameter_map.per_group_mask
        for partner in sorted({j for margin in threshold.margins for j in margin.parameters}):
            if partner != own and is_per_group[partner] == is_per_group[own]:
                trials = threshold.create_paired_trials(best.values, gaps, partner)
                paired, paired_losses = self.evaluate_trials(trials, own, bounds)
                paired_losses[~is_lower(paired_losses, losses.min(axis=0))] = math.inf
                values, losses = np.vstack([values, paired]), np.vstack([losses, paired_losses])
        moved = self._run_descent(
            values[losses.argmin(axis=0), np.arange(len(best.values))], bounds
        )
        return best if is_lower(best.loss, moved.loss) else moved  # a tie centres a step in its gap

    def _run(
        self, start: Floats, bounds: Floats | None, is_projected: bool, iterations: int
    ) -> GroupedFit:
        return self.optimizer.fit(
            self.problem.tree,
            self.problem.parameter_map,
            start,
            is_linear=self.is_linear & is_projected,
            bounds=bounds,
            max_iterations=iterations,
            tolerance=self._tolerance,
        )

    def _run_descent(self, start: Floats, bounds: Floats | None) -> GroupedFit:
        """Descend with and without projection. The latter wins ties: it keeps parameters' roles."""
        can_project = self._is_squared and self.is_linear.any()
        is_bounded = bounds is not None or self.problem.parameter_map.is_bounded
        if np.isnan(start).any():
            start = self._run(np.nan_to_num(start), bounds, True, 0).values
        results = []
        if self._is_short or not can_project:
            results.append(self._run(start, bounds, False, _MAX_ITERATIONS))
        if can_project:
            projected = self._run(start, bounds, True, _MAX_ITERATIONS)
            if is_bounded or not projected.converged:  # bounds can stall the projection
                projected = self._run(projected.values, bounds, False, _MAX_ITERATIONS)
            results.append(projected)
        best = self._select_best(results)
        if is_bounded or not self._is_squared or self.problem.group_count > 1:
            return best
        if best.loss == math.inf:
            return best
        [normal], steps = best.normal_matrices, [step.parameter for step in self.thresholds]
        smooth = [j for j in range(len(normal)) if normal[j, j] or j not in steps]
        is_accurate = best.converged and is_well_conditioned(normal[smooth][:, smooth])
        if is_accurate and best is results[0]:
            return best
        # The descent was hard. MINPACK's trust region takes another path, and its QR loses fewer
        # digits than normal equations do.
        results = [best if is_accurate else self._run_minpack(best.values)]
        if self._is_short:
            results.insert(0, self._run_minpack(np.atleast_2d(start)))
        return self._select_best(results)

    def _select_best(self, results: list[GroupedFit]) -> GroupedFit:
        """Of equal losses take the first that converged."""
        lowest = min(fit.loss for fit in results) + self.loss_floor
        equal = [fit for fit in results if not is_lower(lowest, fit.loss)]
        return max(equal, key=attrgetter("converged"))

    def _run_minpack(self, start: Floats) -> GroupedFit:
        problem = self.problem
        objective = Objective(problem.tree, problem.parameter_map, problem.data, problem.loss)
        result = objective.polish_result(objective.minimize(start[0], _MAX_ITERATIONS))
        refined = self._run(objective.get_parameters(result), None, False, 0)
        return refined._replace(converged=result.converged)
