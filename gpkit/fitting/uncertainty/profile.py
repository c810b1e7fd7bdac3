"""Errors that follow the loss itself, where a quadratic describes it poorly or not at all."""

import math
from dataclasses import dataclass

import numpy as np
lazy from scipy.optimize import brentq

from gpkit.fitting.optimization.local_fit import LocalFitter
from gpkit.fitting.optimization.problem import FitProblem
from gpkit.fitting.optimization.thresholds import Threshold
from gpkit.trees.nodes import Floats

# Each probe lies this much further out than the last. Beyond the last there is taken to be no end.
_PROBE_GROWTH, _MAX_PROBE_COUNT = 1.6, 36
_END_TOLERANCE = 1e-7  # of the distance from the estimate
_MIN_RELATIVE_ERROR = 1e-11  # a smaller error is rounding, which has no profile


@dataclass(frozen=True)
class Minimum:
    problem: FitProblem
    values: Floats
    loss: float
    loss_unit: float  # the rise of the loss that amounts to 1 in chi-squared
    steps: tuple[int, ...]  # parameters that move a discontinuity, and so have no derivative


def _scan_step(
    fitter: LocalFitter, threshold: Threshold, minimum: Minimum
) -> tuple[Floats, Floats]:
    """Return the gaps, and the rise of chi-squared in each."""
    gaps, _, losses = fitter.scan_gaps(threshold, minimum.values)
    rises = np.maximum(losses - losses.min(axis=0) - fitter.loss_floor, 0) / minimum.loss_unit
    return gaps, np.nan_to_num(rises, posinf=math.inf)


def estimate_step_errors(fitter: LocalFitter, threshold: Threshold, minimum: Minimum) -> Floats:
    """The root mean square error of a step's position, for a flat prior. One for each group."""
    (lows, highs), rises = _scan_step(fitter, threshold, minimum)
    widths = np.diff(np.vstack([lows, highs[-1:]]), axis=0)  # gaps left out count for a neighbour
    offsets = (lows + highs) / 2 - minimum.values[: lows.shape[1], threshold.parameter]
    masses = widths * np.exp(-rises / 2)
    squares = (masses * (offsets**2 + (highs - lows) ** 2 / 12)).sum(axis=0) / masses.sum(axis=0)
    return np.sqrt(squares)


@np.errstate(all="ignore")
def compute_profile_interval(
    minimum: Minimum, parameter: int, group: int, error: float, quantile: float, level: float
) -> tuple[float, float]:
    """Return where the loss, minimized over the other parameters, rises by `quantile` squared."""
    fitter, value = LocalFitter(minimum.problem), float(minimum.values[group, parameter])
    is_per_group = minimum.problem.parameter_map.per_group_mask[parameter]
    if parameter in minimum.steps:
        [threshold] = [found for found in fitter.thresholds if found.parameter == parameter]
        gaps, rises = (
            part[..., group * is_per_group] for part in _scan_step(fitter, threshold, minimum)
        )
        # The likelihood ratio of a change point is not chi-squared (Siegmund 1988).
        inside = gaps[:, rises <= -2 * math.log(1 - math.sqrt(level))]
        return float(inside.min()), float(inside.max())
    if not error > _MIN_RELATIVE_ERROR * abs(value) or math.isnan(minimum.loss_unit):
        return value - quantile * error, value + quantile * error
    is_pinned = np.zeros(minimum.values.shape, bool)
    is_pinned[group if is_per_group else slice(None), parameter] = True
    distance = quantile * (error if error < math.inf else abs(value) or 1)
    low, high = (
        _find_end(fitter, minimum, is_pinned, value, sign * distance, bound, quantile)
        for sign, bound in zip(
            (-1, 1), minimum.problem.parameter_map.bounds[:, parameter], strict=True
        )
    )
    return low, high


def _find_end(
    fitter: LocalFitter,
    minimum: Minimum,
    is_pinned: np.ndarray,
    value: float,
    distance: float,
    bound: float,
    quantile: float,
) -> float:
    inside, inside_values = value, minimum.values

    def compute_excess(probe: float) -> float:
        """Each fit starts from the outermost one inside the interval, and so follows one valley."""
        nonlocal inside, inside_values
        start = np.where(is_pinned, probe, inside_values)
        fit = fitter.fit(start, minimum.problem.pin_parameters(is_pinned, start))
        excess = math.sqrt(max(fit.loss - minimum.loss, 0) / minimum.loss_unit) - quantile
        if excess < 0:
            inside, inside_values = probe, fit.values
        return min(excess, quantile)

    for count in range(-1, _MAX_PROBE_COUNT):
        probe = value + distance * _PROBE_GROWTH**count
        probe = min(probe, bound) if distance > 0 else max(probe, bound)
        if compute_excess(probe) >= 0:
            ends = {inside: -quantile / 2, probe: quantile / 2}  # a refit could change their signs
            return brentq(
                lambda point, ends=ends: ends.get(point) or compute_excess(point),
                *ends,
                xtol=_END_TOLERANCE * abs(probe - value),
            )
        if probe == bound:
            break
    return float(bound)
