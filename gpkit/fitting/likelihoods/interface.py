"""What a noise model must define. It is written once, for NumPy and for the vector machine."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from gpkit.trees.nodes import Floats

# A row's loss, then the slope and the residual of the least-squares problem that approximates it.
Terms = tuple[Any, Any, Any]


@dataclass(frozen=True)
class Likelihood:
    # (m, prediction, target, parameter, spread of the target); `m` is NumPy or traced machine code.
    compute_terms: Callable[[Any, Any, Any, Any, Any], Terms]
    description: str  # formatted with the parameter
    # (y, quantile) -> the parameter, or a ValueError. None: users cannot select it by name.
    choose_parameter: Callable[[Floats, float], float] | None = lambda y, quantile: 0.0
    error_power: int = 2  # the loss grows as this power of a small error
    unit_power: int = 2  # and as this power of the target's unit; 0 for a loss of ratios
    is_shift_invariant: bool = True
    is_scale_invariant: bool = True  # up to a factor, and a scaled parameter
    # (y) -> the mean loss that this noise always causes; 0 if its size is free.
    get_min_dispersion: Callable[[Floats], float] = lambda y: 0.0
    parameter_has_unit: bool = True  # whether the parameter scales with the target
    transform_target: Callable[[Floats, float], Floats] = lambda y, parameter: y
    rounding_error: float | None = None  # of the loss, if cancellation makes it unusually large


def reweight_terms(m: Any, loss: Any, weight: Any, error: Any) -> Terms:
    """The terms of iteratively reweighted least squares."""
    return loss, m.sqrt(weight), m.sqrt(weight) * error
