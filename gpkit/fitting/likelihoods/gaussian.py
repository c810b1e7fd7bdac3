"""Least squares on the target, on its ratio to the prediction, or on its asinh."""

from dataclasses import replace
from typing import Any

import numpy as np

from gpkit.fitting.likelihoods.interface import Likelihood, Terms
from gpkit.trees.nodes import Floats

_NEGLIGIBLE_CROSSOVER = 1e-8  # of the smallest target, which makes asinh a logarithm


def _compute_squared(m: Any, f: Any, y: Any, parameter: Any, spread: Any) -> Terms:
    return (y - f) * (y - f), 1, y - f


def _compute_asinh(m: Any, f: Any, target: Any, crossover: Any, spread: Any) -> Terms:
    ratio = m.abs(f / crossover)
    hypotenuse = m.where(ratio > 1e8, ratio, m.sqrt(1 + ratio * ratio))
    error = target - m.copysign(m.log(ratio + hypotenuse), f)
    return error * error, 1 / (crossover * hypotenuse), error


def _compute_relative(m: Any, f: Any, y: Any, parameter: Any, spread: Any) -> Terms:
    return (1 - f / y) * (1 - f / y), 1 / y, 1 - f / y


def _choose_log_crossover(y: Floats, quantile: float) -> float:
    if not (y.min() > 0 or y.max() < 0):
        raise ValueError("The log loss needs a target that keeps to one side of 0")
    return _choose_relative_crossover(y, quantile)


def _choose_relative_crossover(y: Floats, quantile: float) -> float:
    if not y.all():
        raise ValueError("The relative loss needs a target that is never 0")
    return _NEGLIGIBLE_CROSSOVER * float(np.abs(y).min())


SQUARED = Likelihood(_compute_squared, "mean squared error")
# Absolute errors below the crossover, which is the parameter, and relative errors above it.
STABILISED = Likelihood(
    _compute_asinh,
    "mean squared error of asinh(y/{:.4g})",
    choose_parameter=None,
    unit_power=0,
    is_shift_invariant=False,
    transform_target=lambda y, crossover: np.arcsinh(y / crossover),
)
LOG = replace(
    STABILISED,
    description="mean squared error of the logarithm",
    choose_parameter=_choose_log_crossover,
)
RELATIVE = Likelihood(
    _compute_relative,
    "mean squared relative error",
    _choose_relative_crossover,
    unit_power=0,
    is_shift_invariant=False,
)
