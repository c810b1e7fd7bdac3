"""The binomial deviance of a proportion, for a formula that gives its probability or log-odds."""

import math
from dataclasses import replace
from typing import Any

from gpkit.fitting.likelihoods.interface import Likelihood, Terms, reweight_terms

_MAX_LOG_ODDS = 40  # exp(-40) is below the rounding of 1
_MIN_CURVATURE = 0.0025  # bounds the step towards a confidently mispredicted row
_MIN_PROBABILITY = 1e-30


def _compute_entropy(m: Any, y: Any) -> Any:
    return -m.where(y > 0, y * m.log(y), 0) - m.where(y < 1, (1 - y) * m.log(1 - y), 0)


def _compute_logistic(m: Any, f: Any, y: Any, ridge: Any, spread: Any) -> Terms:
    """`ridge` is a prior that keeps the log-odds `f` finite where the outcomes are separable."""
    odds = m.exp(m.where(m.abs(f) < _MAX_LOG_ODDS, -m.abs(f), -_MAX_LOG_ODDS))
    cross_entropy = m.log(1 + odds) + m.where(f > 0, 1 - y, -y) * f
    error = y - m.where(f > 0, 1, odds) / (1 + odds)
    slope = m.sqrt(odds / ((1 + odds) * (1 + odds)) + ridge + _MIN_CURVATURE * m.abs(error))
    deviance = 2 * m.abs(cross_entropy - _compute_entropy(m, y))
    return deviance + ridge * f * f, slope, (error - ridge * f) / slope


def _compute_binomial(m: Any, f: Any, y: Any, parameter: Any, spread: Any) -> Terms:
    success, failure = f + _MIN_PROBABILITY, (1 - f) + _MIN_PROBABILITY
    cross_entropy = -y * m.log(success) - (1 - y) * m.log(failure)
    deviance = m.where(
        (f >= 0) & (f <= 1), 2 * m.abs(cross_entropy - _compute_entropy(m, y)), math.nan
    )
    return reweight_terms(m, deviance, 1 / (success * failure), y - f)


BINOMIAL = Likelihood(
    _compute_binomial,
    "mean binomial deviance",
    choose_parameter=None,
    is_scale_invariant=False,
    is_shift_invariant=False,
    get_min_dispersion=lambda y: 1.0,
)
LOGISTIC = replace(BINOMIAL, compute_terms=_compute_logistic)
