"""Frequencies and phases among a form's parameters, and trial values for them.

The loss has a local minimum for each cycle over the data, so random draws cannot find the best.
"""

import math
from typing import NamedTuple

import numpy as np

from gpkit.fitting.optimization.periodogram import find_peak_frequencies
from gpkit.fitting.optimization.problem import FitProblem
from gpkit.fitting.optimization.subtrees import Subtree, iterate_arguments
from gpkit.trees.nodes import Floats

_PEAK_COUNT, _PHASE_COUNT = 6, 8
_HARMONICS = (1, 2)  # a squared or rectified wave peaks at twice its own frequency
_SHAPE_TOLERANCE = 1e-4
_PROBE_ROW_COUNT = 64


class Wave(NamedTuple):
    angle: Subtree
    frequency: int | None  # the parameter to a `power` of which the angle's range is proportional
    power: float
    phase: int | None  # the parameter that shifts the angle on all rows alike

    def find_frequencies(self, X: Floats, values: Floats, residuals: Floats) -> Floats:
        """Return values of the frequency parameter at which one group's `residuals` oscillate."""
        reference = np.tile(values, (len(X), 1))
        reference[:, self.frequency] = 1
        if self.phase is not None:
            reference[:, self.phase] = 0
        peaks = find_peak_frequencies(self.angle.evaluate(X, reference), residuals, _PEAK_COUNT)
        peaks = np.resize(peaks if len(peaks) else 1.0, _PEAK_COUNT)
        return (peaks[:, None] / _HARMONICS).ravel() ** (1 / self.power)

    def compute_phase_periods(self, X: Floats, values: Floats) -> Floats:
        """The change of the phase parameter that makes one cycle, for each row of `values`."""
        assert self.phase is not None
        rows = values.reshape(-1, values.shape[-1])
        slopes = self.angle.differentiate(np.repeat(X[:1], len(rows), axis=0), rows, self.phase)
        return np.nan_to_num(2 * math.pi / np.abs(slopes), posinf=0).reshape(values.shape[:-1])

    def wrap_phase(self, X: Floats, values: Floats, cycles: float = 1.0) -> Floats:
        """Shift the phase by a multiple of `cycles`, to the value nearest to 0."""
        periods, wrapped = cycles * self.compute_phase_periods(X, values), values.copy()
        wrapped[..., self.phase] -= periods * np.nan_to_num(
            np.round(values[..., self.phase] / periods), posinf=0, neginf=0
        )
        return wrapped

    def create_trials(self, X: Floats, values: Floats, frequencies: Floats) -> Floats:
        """Combine `values` with each row of `frequencies` (one for each group) and each phase."""
        trials = np.repeat(values[None], len(frequencies), axis=0)
        trials[..., self.frequency] = frequencies
        if self.phase is None:
            return trials
        periods = self.compute_phase_periods(X, trials)
        trials = np.repeat(trials[None], _PHASE_COUNT, axis=0)
        trials[..., self.phase] = np.arange(_PHASE_COUNT)[:, None, None] / _PHASE_COUNT * periods
        return trials.reshape(-1, *values.shape)


def find_waves(problem: FitProblem) -> list[Wave]:
    waves, k = [], problem.parameter_map.parameter_count
    X = problem.data.X[:: len(problem.data) // _PROBE_ROW_COUNT + 1]
    values = np.tile(np.linspace(1.1, 1.9, k), (len(X), 1))
    for angle in iterate_arguments(problem.tree, problem.parameter_map, ("sin", "cos", "tan")):
        frequency, power, phase, original = None, 0.0, None, angle.evaluate(X, values)
        for parameter in angle.parameters:
            if not np.ptp(angle.differentiate(X, values, parameter)):
                phase = parameter
                continue
            doubled = angle.evaluate(X, values * (1 + (np.arange(k) == parameter)))
            ratio = np.ptp(doubled) / np.ptp(original)
            is_scaled = np.ptp(doubled - ratio * original) < _SHAPE_TOLERANCE * np.ptp(doubled)
            if is_scaled and abs(ratio - 1) > _SHAPE_TOLERANCE and frequency is None:
                frequency, power = parameter, math.log2(ratio)
        if frequency is not None or phase is not None:
            waves.append(Wave(angle, frequency, power, phase))
    return waves
