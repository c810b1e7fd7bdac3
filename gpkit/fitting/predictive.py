"""Prediction intervals as quantiles of a mixture of forms and noise models."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy.optimize.elementwise import find_root
lazy from scipy.special import betainc, chdtri, gammaincc, ndtr, ndtri, stdtr

from gpkit.fitting.alternatives import PredictiveComponent
from gpkit.fitting.dataset import CHUNK_ROW_COUNT
from gpkit.fitting.uncertainty import Uncertainty, _invert_stabilization, _stabilize_variance
from gpkit.trees.nodes import Floats, variables_of

_RANGES = {"normal": (-math.inf, math.inf), "counts": (0.0, math.inf), "binomial": (0.0, 1.0)}
_MIN_DEFINED_PROBABILITY = 0.5
_MAX_DISCRETE_EVENTS = 1e4  # above this expected count, the normal approximation is used
# An estimated dispersion below 1 is raised to 1 unless it is under this and significantly so.
_UNDERDISPERSION, _UNDERDISPERSION_LEVEL = 0.5, 0.99
_ROOT_TOLERANCE = 1e-9  # relative to the width of the narrowest component
_BRACKET_MARGIN = 1e-3
_MIN_RELATIVE_WIDTH, _TINY, _HUGE = 1e-13, 1e-150, 1e150


@dataclass(frozen=True)
class _Distribution:
    """One component's distribution at each row: Student-t on an asinh scale, or discrete."""

    uncertainty: Uncertainty
    center: Floats  # this and `deviation` are on the asinh scale
    deviation: Floats
    ends: Floats  # low and high: the interval, or bounds on it at rows that are discrete
    family: str = "normal"
    # Where positive, an outcome is this times a Poisson or binomial count with the `mean`.
    step: Floats | None = None
    mean: Floats | None = None

    def compute_cdf(self, y: Floats, rows: Any) -> Floats:
        uncertainty = self.uncertainty
        z = (_stabilize_variance(y, uncertainty.knee) - self.center[rows]) / self.deviation[rows]
        cdf = ndtr(z) if uncertainty.absolute else stdtr(uncertainty.degrees_of_freedom, z)
        if self.step is not None and self.mean is not None:
            is_discrete = self.step[rows] > 0
            step, mean = self.step[rows[is_discrete]], self.mean[rows[is_discrete]]
            cdf[is_discrete] = _compute_mid_cdf(y[is_discrete], step, mean, self.family)
        return cdf


@np.errstate(all="ignore")
def compute_interval(
    components: Sequence[PredictiveComponent],
    X: Floats,
    level: float = 0.95,
    weights: Floats | None = None,
    trials: Floats | None = None,
    has_noise: bool = True,
) -> Floats:
    """Return the low ends and the high ends for a new measurement at each row of `X`.

    `weights` are 1/sigma**2 of the new rows. Without `has_noise`, the interval is for the mean.
    A component that uses a column which is NaN at a row takes no part at that row.
    """
    ends = np.empty((2, len(X)))
    for start in range(0, len(X), CHUNK_ROW_COUNT):
        rows = slice(start, start + CHUNK_ROW_COUNT)
        chunk_weights, chunk_trials = (v if v is None else v[rows] for v in (weights, trials))
        distributions = [
            _create_distribution(component, X[rows], level, chunk_weights, chunk_trials, has_noise)
            for component in components
        ]
        if len(components) == 1 and distributions[0].step is None:
            ends[:, rows] = distributions[0].ends
        else:
            probabilities = [c.probability * _has_inputs(c, X[rows]) for c in components]
            ends[:, rows] = _solve_mixture(distributions, np.array(probabilities), level)
    return ends.clip(*_RANGES[max(components, key=lambda c: c.probability).family])


def compute_noise_ratio(
    component: PredictiveComponent, X: Floats, mean: Floats, scale: float
) -> Floats:
    """Return the standard deviation of a typical new measurement, in units of `scale`."""
    uncertainty = component.uncertainty
    if component.family == "normal":
        own = np.hypot(1, mean / uncertainty.knee) / math.sqrt(uncertainty.typical_weight)
    else:
        variance = _compute_unit_variance(component.family, mean)
        own = np.sqrt(variance.clip(_TINY) / (component.sample_weight * component.trials))
    return np.hypot(own, _propagate_input_errors(component, X, mean) / scale)


def _create_distribution(
    component: PredictiveComponent,
    X: Floats,
    level: float,
    weights: Floats | None,
    trials: Floats | None,
    has_noise: bool,
) -> _Distribution:
    expression, uncertainty = component.expression, component.uncertainty
    is_normal, knee = component.family == "normal", uncertainty.knee
    ends = np.array(
        uncertainty.prediction_interval(expression, X, level, weights, has_noise and is_normal)
    )
    quantile, (low, high) = uncertainty._compute_quantile(level), _stabilize_variance(ends, knee)
    center, deviation = (low + high) / 2, (high - low) / (2 * quantile)
    is_shifted = component.median_ratio != 1 or any(component.input_errors)
    if not has_noise or (is_normal and not is_shifted):
        return _Distribution(uncertainty, center, deviation.clip(_TINY), ends)
    mean = expression.evaluate(X)
    center = _stabilize_variance(mean * component.median_ratio, knee)
    input_noise = _propagate_input_errors(component, X, mean) / np.hypot(1, mean / knee)
    deviation = np.hypot(deviation, input_noise).clip(_TINY)
    if not is_normal:
        return _create_count_distribution(component, mean, deviation, level, trials)
    ends = _invert_stabilization(center + np.outer([-quantile, quantile], deviation), knee)
    return _Distribution(uncertainty, center, deviation, ends)


def _create_count_distribution(
    component: PredictiveComponent,
    fitted: Floats,
    mean_error: Floats,
    level: float,
    trials: Floats | None,
) -> _Distribution:
    """Scale a Poisson or binomial count to the variance of the noise and of the mean together."""
    uncertainty, family = component.uncertainty, component.family
    quantile, tail = uncertainty._compute_quantile(level), (1 - level) / 2
    inflation = (quantile / ndtri(tail)) ** 2  # the dispersion is itself an estimate
    dispersion = uncertainty.scale**2 / component.sample_weight
    degrees = uncertainty.degrees_of_freedom
    if dispersion >= min(_UNDERDISPERSION, chdtri(degrees, _UNDERDISPERSION_LEVEL) / degrees):
        dispersion = max(dispersion, 1 / inflation)
    # A mean within its own error of the end of the range is not known to be that close.
    limit = _RANGES[family][1]
    margin = np.minimum(mean_error, limit / 2)
    mean = fitted.clip(margin, limit - np.maximum(margin, _MIN_RELATIVE_WIDTH))
    unit_variance = _compute_unit_variance(family, mean)
    trial_count = component.trials if trials is None else trials
    deviation = np.hypot(np.sqrt(dispersion * unit_variance / trial_count), mean_error)
    step = np.minimum(inflation * deviation**2 / unit_variance, limit)
    step[~(np.minimum(mean, limit - mean) < _MAX_DISCRETE_EVENTS * step)] = 0
    # Chebyshev's inequality bounds the quantiles of the discrete rows.
    reach = np.where(step > 0, np.sqrt(inflation / tail) * deviation + step, quantile * deviation)
    ends = np.array([mean - reach, mean + reach])
    ends[:, np.isinf(mean_error)] = [[-math.inf], [math.inf]]
    return _Distribution(uncertainty, mean, deviation, ends, family, step, mean)


def _compute_mid_cdf(y: Floats, step: Floats, mean: Floats, family: str) -> Floats:
    """P(Y < y) + P(Y = y)/2, continued between counts. The plain CDF overcovers small counts."""
    counts = np.array([y / step, y / step + 1])
    if family == "counts":
        below = gammaincc(counts, mean / step)
    else:
        remaining = 1 / step - counts + 1
        below = np.where(remaining > 0, 1 - betainc(counts, remaining, mean), 1)
    return np.where(counts > 0, below, 0).mean(axis=0)


def _solve_mixture(
    distributions: list[_Distribution], probabilities: Floats, level: float
) -> Floats:
    """`probabilities` has a row for each distribution and a column for each input row."""
    own_ends = np.array([distribution.ends for distribution in distributions])
    is_used = np.isfinite(own_ends).all(axis=1) & (probabilities > 0)
    is_unbounded = (np.isinf(own_ends).any(axis=1) & (probabilities > 0)).any(axis=0)
    ends = np.where(is_unbounded, [[-math.inf], [math.inf]], math.nan)
    total = (probabilities * is_used).sum(axis=0)
    is_solved = (total > 0) & (total >= _MIN_DEFINED_PROBABILITY * probabilities.sum(axis=0))
    if not len(rows := np.flatnonzero(is_solved)):
        return ends
    shares = probabilities * is_used / total
    lows = np.where(is_used, own_ends[:, 0], math.inf)
    highs = np.where(is_used, own_ends[:, 1], -math.inf)
    # On an asinh scale, a component that is far away or very wide costs few iterations.
    best = shares.argmax(axis=0), np.arange(len(total))
    origin = lows[best] / 2 + highs[best] / 2
    unit = np.abs(highs - lows).min(axis=0).clip(_MIN_RELATIVE_WIDTH * np.abs(origin) + _TINY)
    bracket = np.arcsinh(
        ((np.array([lows.min(axis=0), highs.max(axis=0)]) - origin) / unit).clip(-_HUGE, _HUGE)
    )
    bracket += [[-_BRACKET_MARGIN], [_BRACKET_MARGIN]]

    def compute_excess(position: Floats, row: Any, target: Floats) -> Floats:
        y = origin[row] + unit[row] * np.sinh(position)
        pairs = zip(shares[:, row], distributions, strict=True)
        return sum((np.where(s > 0, s * d.compute_cdf(y, row), 0) for s, d in pairs), -target)

    both_rows, targets = np.tile(rows, 2), np.repeat([1 - level, 1 + level], len(rows)) / 2
    tolerances = {"xatol": _ROOT_TOLERANCE, "xrtol": 0}
    root = find_root(
        compute_excess,
        tuple(bracket[:, both_rows]),
        args=(both_rows, targets),
        tolerances=tolerances,
    )
    # The bracket is invalid only if components are narrower than the spacing of floats.
    positions = np.where(root.success, root.x, bracket[:, rows].ravel()).reshape(2, -1)
    ends[:, rows] = origin[rows] + unit[rows] * np.sinh(positions)
    return ends


def _propagate_input_errors(component: PredictiveComponent, X: Floats, mean: Floats) -> Floats:
    """Slope times error, by secants, which exist also at the boundary of the formula's domain."""
    deviation, expression = np.zeros(len(X)), component.expression
    for column in variables_of(expression.tree) if component.input_errors else ():
        if error := component.input_errors[column]:
            shift = error * (np.arange(X.shape[1]) == column)
            up, down = (np.abs(expression.evaluate(X + sign * shift) - mean) for sign in (1, -1))
            change = np.where(np.isfinite(up + down), (up + down) / 2, np.fmin(up, down))
            deviation = np.hypot(deviation, np.nan_to_num(change))
    return deviation


def _has_inputs(component: PredictiveComponent, X: Floats) -> Any:
    return ~np.isnan(X[:, list(variables_of(component.expression.tree))]).any(axis=1)


def _compute_unit_variance(family: str, mean: Floats) -> Floats:
    return mean if family == "counts" else mean * (1 - mean)
