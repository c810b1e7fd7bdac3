"""Losses that grow slowly with large errors."""

from numbers import Real
from typing import Any

from gpkit.fitting.likelihoods.interface import Likelihood, Terms, reweight_terms
from gpkit.trees.nodes import Floats

STUDENT_DEGREES = 3  # of freedom: the heaviest tails that still have a variance
_SMOOTHING = 1e-7  # of the target's spread; keeps the weight of a zero error finite


def _compute_quantile(m: Any, f: Any, y: Any, level: Any, spread: Any) -> Terms:
    size, side = m.abs(y - f), m.where(y > f, level, 1 - level)
    return reweight_terms(m, side * size, side / (size + _SMOOTHING * spread), y - f)


def _compute_absolute(m: Any, f: Any, y: Any, parameter: Any, spread: Any) -> Terms:
    loss, slope, residual = _compute_quantile(m, f, y, 0.5, spread)
    return 2 * loss, slope, residual


def _compute_huber(m: Any, f: Any, y: Any, delta: Any, spread: Any) -> Terms:
    size = m.abs(y - f)
    loss = m.where(size > delta, delta * (2 * size - delta), size * size)
    return reweight_terms(m, loss, m.where(size > delta, delta / size, 1), y - f)


def _compute_student(m: Any, f: Any, y: Any, scale: Any, spread: Any) -> Terms:
    ratio = 1 + ((y - f) / scale) * ((y - f) / scale) / STUDENT_DEGREES
    return reweight_terms(m, STUDENT_DEGREES * scale * scale * m.log(ratio), 1 / ratio, y - f)


def _check_quantile(y: Floats, quantile: float) -> float:
    if not (isinstance(quantile, Real) and 0 < quantile < 1):
        raise ValueError(f"quantile must lie between 0 and 1, not {quantile!r}")
    return float(quantile)


ABSOLUTE = Likelihood(_compute_absolute, "mean absolute error", error_power=1, unit_power=1)
QUANTILE = Likelihood(
    _compute_quantile,
    "mean pinball loss at the {:g} quantile",
    _check_quantile,
    error_power=1,
    unit_power=1,
    parameter_has_unit=False,
)
STUDENT = Likelihood(_compute_student, "mean Student-t loss with scale {:.4g}", None)
HUBER = Likelihood(
    _compute_huber, "mean Huber loss with delta {:.4g}", lambda y, quantile: float(y.std()) or 1.0
)
