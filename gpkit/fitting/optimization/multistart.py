"""An iterated local search for starting values, run on several groups side by side."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gpkit.fitting.dataset import Dataset
from gpkit.fitting.losses import Loss
from gpkit.fitting.optimization.local_fit import is_lower
from gpkit.fitting.optimization.problem import FitProblem
from gpkit.fitting.optimization.thresholds import find_thresholds
from gpkit.fitting.optimization.waves import find_waves
from gpkit.trees.nodes import Floats

# Values drawn for a parameter. Many find narrow basins; few escape the wide, wrong ones.
_GREEDY_DRAW_COUNT, _RANDOM_DRAW_COUNT, _POOL_SIZE = 24, 3, 1024
_TRIAL_ITERATIONS, _TRIAL_TOLERANCE = 60, 1e-8
# Local minima multiply with the nonlinear parameters, so restarts grow as their number squared.
_BASE_RESTART_COUNT, _RESTART_GROWTH, _MAX_RESTART_COUNT = 10, 4, 160
# In nats for each factor e in the number of cycles: the more there are, the better one fits noise.
_CYCLE_COST = 1.5
# How often a parameter is a position on an axis, a power of a width, a pure number, or like y.
_KIND_PROBABILITIES = (0.2, 0.5, 0.2, 0.1)
_WIDTH_POWERS = (-3, -2, -2, -1, -1, -1, 1, 1, 1, 2)
_LOG10_WIDTH_RANGE, _LOG10_PURE_NUMBER_SPREAD = (-2.7, 1), 0.8
_RANGE_PROBABILITY, _POSITIVE_PROBABILITY = 0.7, 0.75

# (rows, count) -> that many rows of parameter values, where the form's meaning is known.
type DrawStarts = Callable[[Dataset, int], Floats]


def _draw_values(data: Dataset, count: int, rng: np.random.Generator) -> Floats:
    """Draw values that a parameter might have, in whatever units the data is."""
    axes = data.X if data.X.size else np.ones((len(data), 1))
    column = rng.integers(axes.shape[1], size=count)
    positions = axes[rng.integers(len(axes), size=count), column]
    uses_range = rng.random(count) < _RANGE_PROBABILITY
    widths = np.where(uses_range, np.ptp(axes, axis=0)[column], np.abs(positions))
    widths = np.where(widths > 0, widths, 1) * 10 ** rng.uniform(*_LOG10_WIDTH_RANGE, count)
    pure_numbers = 10 ** rng.normal(0, _LOG10_PURE_NUMBER_SPREAD, count)
    powers = widths ** rng.choice(_WIDTH_POWERS, count)
    amplitudes = (
        rng.choice(data.y, count) * pure_numbers * widths ** rng.choice([-1, 0, 0, 1], count)
    )
    signs = rng.choice([1, -1], count, p=[_POSITIVE_PROBABILITY, 1 - _POSITIVE_PROBABILITY])
    kinds = [positions, signs * powers, signs * pure_numbers, signs * amplitudes]
    return np.choose(rng.choice(len(kinds), count, p=_KIND_PROBABILITIES), kinds)


def _move_into_bounds(values: Floats, bounds: Floats, rng: np.random.Generator) -> Floats:
    low, high = bounds
    inside = np.where(np.isfinite(low), low + np.abs(values), high - np.abs(values))
    inside = np.where(
        np.isfinite(high - low), low + (high - low) * rng.random(values.shape), inside
    )
    return np.where((low <= values) & (values <= high), values, inside)


class StartSearch:
    """Fits each group of a problem independently. Use it under `np.errstate(all="ignore")`."""

    def __init__(
        self,
        problem: FitProblem,
        is_linear: NDArray[np.bool_],
        rng: np.random.Generator,
        draw_starts: DrawStarts | None = None,
    ) -> None:
        data, k = problem.data, len(is_linear)
        self._row_counts = np.bincount(problem.codes)
        self._is_squared, self._is_linear, self._rng = problem.loss == Loss(), is_linear, rng
        # Groups share the stopping rule, so each must count alike whatever its scale.
        sizes = problem.sum_by_group(data.weights * (data.y**2 if self._is_squared else 1))
        weights = data.weights / np.where(sizes > 0, sizes, 1)[problem.codes]
        self._problem = problem = replace(
            problem,
            parameter_map=replace(problem.parameter_map, is_per_group=problem.group_count > 1),
            data=replace(data, weights=weights),
        )
        self._optimizer, self._group_rows = problem.create_optimizer(), problem.list_group_rows()
        self._floor = problem.compute_loss_floor()
        pool = _draw_values(data, _POOL_SIZE * k, rng).reshape(-1, k)
        if draw_starts:
            pool = np.where(is_linear, pool, draw_starts(data, _POOL_SIZE))
        self._pool = _move_into_bounds(pool, problem.parameter_map.bounds, rng)
        self._thresholds = {
            threshold.parameter: threshold for threshold in find_thresholds(problem)
        }
        waves = find_waves(problem)[::-1]
        self._phases = [wave for wave in waves if wave.phase is not None]
        self._waves = {wave.frequency: wave for wave in waves if wave.frequency is not None}
        self._frequencies: dict[int, Floats] = {}

    def run(self, start: Floats, is_unknown: NDArray[np.bool_]) -> Floats:
        """Descend from new draws of the unknown parameters, and from the best partly redrawn."""
        unknown, rng = np.flatnonzero(is_unknown & ~self._is_linear), self._rng
        self._waves = {j: wave for j, wave in self._waves.items() if j in unknown}
        start = np.broadcast_to(start, (self._problem.group_count, len(is_unknown)))
        best, best_scores = start.copy(), np.full(len(start), math.inf)
        self._update_frequencies(start, np.zeros(len(self._problem.data)))
        count = min(_BASE_RESTART_COUNT + _RESTART_GROWTH * len(unknown) ** 2, _MAX_RESTART_COUNT)
        for restart in range(count if len(unknown) else 1):
            base, changed = start, rng.permutation(unknown)
            if restart % 2 and len(unknown) > 1:
                base, changed = best, changed[: rng.integers(1, 3)]
            if restart:
                draw_count = _GREEDY_DRAW_COUNT if restart % 3 else _RANDOM_DRAW_COUNT
                values, losses = self._redraw_parameters(base, changed, draw_count)
            else:
                values, losses = self._select_best(base[None])
            # One undefined group would stop the descent of all.
            values = np.where((losses < math.inf)[:, None], values, best)
            [values], [losses] = self._fit(self._wrap_phases(values)[None], _TRIAL_ITERATIONS)
            if self._phases:
                [values], [losses] = self._fit(self._wrap_phases(values)[None], _TRIAL_ITERATIONS)
            scores = self._compute_scores(values, losses)
            if (is_better := is_lower(scores, best_scores)).any():
                best[is_better], best_scores[is_better] = values[is_better], scores[is_better]
                self._update_frequencies(best, self._problem.evaluate(best))
        return best

    def _fit(self, starts: Floats, iterations: int) -> tuple[Floats, Floats]:
        return self._optimizer.fit_starts(
            self._problem.tree,
            self._problem.parameter_map,
            starts,
            is_linear=self._is_linear,
            max_iterations=iterations,
            tolerance=_TRIAL_TOLERANCE,
        )

    def _wrap_phases(self, values: Floats) -> Floats:
        """A huge phase has no digits left to fit."""
        for wave in self._phases:
            values = wave.wrap_phase(self._problem.data.X, values)
        return values

    def _select_best(self, trials: Floats) -> tuple[Floats, Floats]:
        """Solve each trial's linear parameters, and return each group's best values and loss."""
        if self._is_squared:  # from 0, or a huge term would cancel the solution's digits
            trials = np.where(self._is_linear, 0.0, trials)
        values, losses = self._fit(trials, 0)
        best = losses.argmin(axis=0), np.arange(losses.shape[1])
        return values[best], losses[best]

    def _draw_trials(self, base: Floats, changed: NDArray[np.intp], count: int) -> Floats:
        trials = np.repeat(base[None], count, axis=0)
        trials[..., changed] = self._pool[
            self._rng.integers(_POOL_SIZE, size=(count, 1, len(changed))), changed
        ]
        return trials

    def _redraw_parameters(
        self, base: Floats, changed: NDArray[np.intp], draw_count: int
    ) -> tuple[Floats, Floats]:
        """Redraw the `changed` parameters together, then scan or redraw twice each in turn."""
        values, losses = self._select_best(self._draw_trials(base, changed, draw_count))
        for turn, parameter in enumerate(changed.tolist() * 2):
            trials = self._scan_parameter(values, parameter) if turn < len(changed) else None
            if trials is None:
                trials = self._draw_trials(values, np.array([parameter]), draw_count)
            else:
                count = math.ceil(len(trials) * draw_count / _GREEDY_DRAW_COUNT)
                trials = self._rng.permutation(trials)[:count]
            values, losses = self._select_best(np.concatenate([values[None], trials]))
        return values, losses

    def _scan_parameter(self, values: Floats, parameter: int) -> Floats | None:
        if wave := self._waves.get(parameter):
            return wave.create_trials(self._problem.data.X, values, self._frequencies[parameter])
        if threshold := self._thresholds.get(parameter):
            return threshold.create_trials(values, threshold.list_gaps(self._problem, values, True))
        return None

    def _update_frequencies(self, values: Floats, predicted: Floats) -> None:
        """Keep the peaks of the target itself, and add those of the latest residuals."""
        X, residuals = self._problem.data.X, self._problem.data.y - predicted
        for parameter, wave in self._waves.items():
            pairs = zip(self._group_rows, values, strict=True)
            found = np.array([wave.find_frequencies(X[i], own, residuals[i]) for i, own in pairs]).T
            first = self._frequencies.get(parameter, found[:0])[: len(found)]
            self._frequencies[parameter] = np.concatenate([first, found])

    def _compute_scores(self, values: Floats, losses: Floats) -> Floats:
        """Of similar fits prefer the slowest wave: a frequency has many aliases."""
        scores, problem = losses + self._floor, self._problem
        exponents = 2 * _CYCLE_COST / np.maximum(self._row_counts - values.shape[1], 1)
        for wave in self._waves.values():
            angles = wave.angle.evaluate(problem.data.X, values[problem.codes])
            cycles = np.array([np.ptp(angles[rows]) for rows in self._group_rows]) / (2 * math.pi)
            scores *= (1 + cycles) ** exponents
        return scores
