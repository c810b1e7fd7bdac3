"""Validate the measurements that `ODERegressor` is given."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpkit._labels import format_label
from gpkit.dynamics.mesh import Indices, interpolate_driver
from gpkit.estimators.base import LARGEST_VALUE
from gpkit.estimators.inputs import get_column_names
from gpkit.expression.inputs import labels_of, matrix, numbers
from gpkit.trees.nodes import Floats


class NamedColumns(NamedTuple):
    """A table of floats. Without `has_labels`, the names were generated."""

    values: Floats
    names: tuple[str, ...]
    has_labels: bool


def read_columns(data: Any, what: str, prefix: str) -> NamedColumns:
    """Read a table, a mapping, a Series or an array, in which NaN is a missing cell."""
    if (labels := labels_of(data)) is not None:
        names = get_column_names(data) or tuple(labels)
        values = matrix(data, names, range(len(names)))[0]
        has_labels = list(labels.values()) != list(range(len(names)))
    else:
        values = numbers(data, what)
        if values.ndim not in (1, 2):
            raise ValueError(f"{what} must be rows by columns, not of shape {values.shape}")
        has_labels = values.ndim == 1 and getattr(data, "name", None) not in (None, "")
        names = (str(data.name),) if has_labels else ()
        values = values[:, None] if values.ndim == 1 else values
    if not values.shape[1]:
        raise ValueError(f"{what} has no columns")
    if (np.abs(values) > LARGEST_VALUE).any():
        raise ValueError(f"{what} holds infinity or values beyond {LARGEST_VALUE:g}. Rescale them")
    if not has_labels:
        names = tuple(f"{prefix}{k}" for k in range(values.shape[1]))
    return NamedColumns(np.ascontiguousarray(values), names, has_labels)


def select_columns(
    data: Any, names: Sequence[str], what: str, row_count: int | None = None
) -> Floats:
    """Match labelled data by name, and an array by position."""
    columns = read_columns(data, what, "")
    if columns.has_labels and labels_of(data) is not None:
        values = matrix(
            dict(zip(columns.names, columns.values.T, strict=True)), names, range(len(names))
        )[0]
    elif (values := columns.values).shape[1] != len(names):
        raise ValueError(f"{what} must have a column for each of: {', '.join(names)}")
    check_row_count(values, len(values) if row_count is None else row_count, what)
    return values


def check_row_count(values: Any, row_count: int, what: str) -> None:
    """Raise `ValueError` unless `values` has `row_count` rows."""
    if len(values) != row_count:
        raise ValueError(f"{what} has {len(values)} rows, but {row_count} are expected")


def read_times(t: Any) -> Floats:
    """Read one finite time for each row."""
    if t is None:
        raise ValueError("t is required: give the time of each row")
    times = numbers(t, "t")
    if times.ndim == 2 and times.shape[1] == 1:
        times = times[:, 0]
    if times.ndim != 1 or not len(times):
        raise ValueError(f"t must hold one time for each row, not an array of shape {times.shape}")
    if len(missing := np.flatnonzero(~np.isfinite(times))):
        raise ValueError(
            f"t is missing or infinite in {len(missing)} of {len(times)} rows, "
            f"first in row {missing[0]}"
        )
    return times


def read_runs(trajectory: Any, row_count: int) -> tuple[Indices, list[Any]]:
    """Return each row's run, and the runs' labels in order of first appearance."""
    if trajectory is None:
        return np.zeros(row_count, np.intp), [0]
    labels = np.asarray(trajectory, dtype=object)
    if labels.shape != (row_count,):
        raise ValueError(
            f"trajectory must hold one label for each of {row_count} rows, not {labels.shape}"
        )
    runs, distinct = pd.factorize(labels)
    if (runs < 0).any():
        raise ValueError(
            f"trajectory is missing in {np.count_nonzero(runs < 0)} of {row_count} rows"
        )
    plain = (label.item() if isinstance(label, np.generic) else label for label in distinct)
    trimmed = [label if isinstance(label, int | float) else format_label(label) for label in plain]
    codes, merged = pd.factorize(np.array(trimmed, dtype=object))
    return codes[runs], merged.tolist()


def check_coverage(X: NamedColumns, times: Floats, runs: Indices, min_count: int) -> None:
    """Each column needs `min_count` distinct times, of which two lie in one run."""
    order = np.lexsort((times, runs))
    for name, values in zip(X.names, X.values.T, strict=True):
        rows = order[~np.isnan(values[order])]
        is_same_run, is_later = np.diff(runs[rows]) == 0, np.diff(times[rows]) > 0
        count = np.count_nonzero(is_later | ~is_same_run) + bool(len(rows))
        if count < min_count:
            raise ValueError(
                f"Too few points: {name!r} is measured at {count} distinct times, "
                f"and at least {min_count} are needed"
            )
        if not (is_same_run & is_later).any():
            raise ValueError(f"No trajectory has {name!r} at more than one time")


def check_inputs(inputs: NamedColumns, runs: Indices) -> None:
    """Each input needs a row for each of `runs`, and a value in each run."""
    check_row_count(inputs.values, len(runs), "inputs")
    for name, values in zip(inputs.names, inputs.values.T, strict=True):
        if not np.bincount(runs, ~np.isnan(values)).all():
            raise ValueError(f"The input {name!r} has no value in one of the trajectories")


def read_named_values(values: Any, names: Sequence[str], what: str) -> Floats:
    """Read a mapping with some of `names`. The others become NaN."""
    result = np.full(len(names), np.nan)
    if values is not None and not hasattr(values, "keys"):
        raise ValueError(f"{what} must be a dict with any of: {', '.join(names)}")
    for name, value in dict({} if values is None else values).items():
        if name not in names:
            raise ValueError(f"{what} names {name!r}, which is not among: {', '.join(names)}")
        if (number := numbers(value, f"{what}[{name!r}]")).ndim or not np.isfinite(number):
            raise ValueError(f"{what}[{name!r}] must be one finite number")
        result[names.index(name)] = number
    return result


def read_inputs(inputs: Any, names: Sequence[str], row_count: int) -> Floats:
    """Read new values of the inputs of a fit, which are `names`."""
    if (inputs is None) == bool(names):
        expected = ", ".join(names) or "none"
        raise ValueError(f"inputs must match those of the fit, which were: {expected}")
    if inputs is None:
        return np.empty((row_count, 0))
    return select_columns(inputs, names, "inputs", row_count)


def read_initial_state(values: Any, names: Sequence[str]) -> Floats:
    """Read a number for each state, by name or in order."""
    if hasattr(values, "keys") and not set(values.keys()) <= set(range(len(names))):
        values = read_named_values(values, names, "initial_state")
    state = np.atleast_1d(numbers(values, "initial_state"))
    if state.shape != (len(names),) or not np.isfinite(state).all():
        raise ValueError(f"initial_state must hold a finite number for each of: {', '.join(names)}")
    return state


def read_drivers(
    inputs: Any, names: Sequence[str], times: Floats
) -> list[Callable[[float], float]]:
    """Return each input as a function of time."""
    drivers: list[Callable[[float], float]] = []
    for name, values in zip(names, read_inputs(inputs, names, len(times)).T, strict=True):
        if np.isnan(values).any():
            raise ValueError(f"The input {name!r} has missing values")
        knots, first_rows = np.unique(times, return_index=True)
        drivers.append(interpolate_driver(knots, values[first_rows]))
    return drivers
