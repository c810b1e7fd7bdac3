"""Validate what the user says about the parameters: starts, bounds, fixed values and sharing."""

import math
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np

from gpkit.expression.inputs import numbers
from gpkit.fitting.given_form.parsing import Form
from gpkit.fitting.optimization.parameter_map import FIXED_CONSTANT, ParameterMap
from gpkit.trees.nodes import Floats


class Parameters(NamedTuple):
    """`start` and `parameter_map` cover the free parameters, in the order of `free_names`."""

    free_names: list[str]
    fixed: dict[str, float]
    start: Floats  # NaN where none is given
    parameter_map: ParameterMap


def read_parameters(form: Form, start: Any, bounds: Any, fixed: Any, per_group: Any) -> Parameters:
    """`per_group` is a collection of names, or None for all free parameters."""
    names = form.parameters
    if start is not None and not hasattr(start, "keys"):
        start = _name_start(start, names, _read_mapping(fixed, "fixed", names))
    starts, fixed = _read_values(start, "start", names), _read_values(fixed, "fixed", names)
    pairs = _read_mapping(bounds, "bounds", names)
    limits = {name: _read_bounds(name, pair) for name, pair in pairs.items()}
    for name, (low, high) in limits.items():
        if not low <= (value := (starts | fixed).get(name, low)) <= high:
            role = "fixed value" if name in fixed else "start"
            raise ValueError(
                f"The {role} of {name}, {value:g}, is outside its bounds ({low:g}, {high:g})"
            )
    if not (free := [name for name in names if name not in fixed]):
        raise ValueError(f"fixed leaves no parameter to fit: it names all of {', '.join(names)}")
    per_group = free if per_group is None else per_group
    per_group = [per_group] if isinstance(per_group, str) else list(per_group)
    check_names(per_group, "per_group", names)
    if both := [name for name in per_group if name in fixed]:
        raise ValueError(f"{both[0]} cannot be both fixed and in per_group")
    indices = np.array([FIXED_CONSTANT if name in fixed else free.index(name) for name in names])
    lower, upper = np.array([limits.get(name, (-math.inf, math.inf)) for name in free]).T
    is_per_group = np.array([name in per_group for name in free])
    return Parameters(
        free,
        fixed,
        np.array([starts.get(name, np.nan) for name in free]),
        ParameterMap(indices[form.ties], lower, upper, is_per_group),
    )


def check_names(given: Iterable[Any], argument: str, names: list[str]) -> None:
    for name in given:
        if name not in names:
            close = get_close_matches(str(name)[:100], names, 1)
            hint = f". Did you mean {close[0]}?" if close else ""
            raise ValueError(
                f"{argument} names {name!r}; the parameters are: {', '.join(names)}{hint}"
            )


def _name_start(start: Any, names: list[str], fixed: dict[str, Any]) -> dict[str, Any]:
    """A list holds all parameters, or all that are free."""
    for listed in (names, [name for name in names if name not in fixed]):
        if np.shape(start) == (len(listed),):
            return dict(zip(listed, start, strict=True))
    raise ValueError(f"start must hold one value for each of: {', '.join(names)}")


def _read_mapping(mapping: Any, argument: str, names: list[str]) -> dict[str, Any]:
    if mapping is None:
        return {}
    if not hasattr(mapping, "keys"):
        raise ValueError(f"{argument} must be a dict by parameter name, not {mapping!r}")
    check_names(mapping.keys(), argument, names)
    return dict(mapping)


def _read_values(mapping: Any, argument: str, names: list[str]) -> dict[str, float]:
    values = {}
    for name, given in _read_mapping(mapping, argument, names).items():
        value = numbers(given, subject := f"The {argument} value of {name}")
        if value.ndim or not math.isfinite(value):
            raise ValueError(f"{subject} must be one finite number")
        values[name] = float(value)
    return values


def _read_bounds(name: str, pair: Any) -> tuple[float, float]:
    subject = f"The bounds of {name}"
    if np.shape(np.array(pair, dtype=object)) != (2,):
        raise ValueError(f"{subject} must be a pair (low, high), with None for no limit: {pair!r}")
    ends = zip(pair, (-math.inf, math.inf), strict=True)
    low, high = numbers([default if end is None else end for end, default in ends], subject)
    if not low < high:
        hint = ". To hold it at one value, use fixed" * bool(low == high)
        raise ValueError(f"{subject} must have low < high, not ({low:g}, {high:g}){hint}")
    return float(low), float(high)
