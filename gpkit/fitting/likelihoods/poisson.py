"""The Poisson deviance, for counts."""

import math
from typing import Any

from gpkit.fitting.likelihoods.interface import Likelihood, Terms, reweight_terms
from gpkit.trees.nodes import Floats

_MIN_MEAN = 1e-12  # of the target's spread; keeps the weight finite where the mean is 0
_MAX_COUNT = 2**40  # any larger float is nearly whole


def are_counts(y: Floats) -> bool:
    return bool(0 <= y.min() <= y.max() < _MAX_COUNT and (y == y.round()).all())


def _compute_deviance(m: Any, f: Any, y: Any, parameter: Any, spread: Any) -> Terms:
    deviance = 2 * (m.where(y > 0, y * m.log(y / f), 0) + f - y)
    return reweight_terms(
        m, m.where(f >= 0, m.abs(deviance), math.nan), 1 / (f + _MIN_MEAN * spread), y - f
    )


def _check_counts(y: Floats, quantile: float) -> float:
    if not (y.min() >= 0 and y.any()):
        raise ValueError("The Poisson loss needs a target that is never negative, and not all 0")
    return 0.0


POISSON = Likelihood(
    _compute_deviance,
    "mean Poisson deviance",
    _check_counts,
    unit_power=1,
    is_shift_invariant=False,
    get_min_dispersion=lambda y: float(are_counts(y)),
    rounding_error=1e-14,
)
