"""Validate what the user says about the rows: weights, error bars and trials."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
lazy import pandas as pd

from gpkit.expression.inputs import get_frame_labels, no_such_column, numbers
from gpkit.trees.nodes import Floats

MAX_ERROR = 1e150  # the square of a larger one overflows


def read_row_values(values: Any, name: str, count: int, may_be_scalar: bool = True) -> Floats:
    array = numbers(values, name)
    if array.shape not in ((count,), (count, 1)) and (array.ndim or not may_be_scalar):
        raise ValueError(f"{name} must hold one value for each of {count} rows, not {array.shape}")
    return array.ravel() if array.ndim else np.full(count, array)


def read_weights(sample_weight: Any, y_error: Any, count: int) -> Floats:
    weights = np.ones(count)
    if sample_weight is not None:
        weights = read_row_values(sample_weight, "sample_weight", count)
        if not ((weights >= 0) & (weights < math.inf)).all():
            raise ValueError("sample_weight must be finite and not negative")
    if y_error is not None:
        errors = read_row_values(y_error, "y_error", count)
        if not ((errors > 1 / MAX_ERROR) & (errors < MAX_ERROR)).all():
            raise ValueError("y_error must be positive, between 1e-150 and 1e150")
        weights = weights / errors**2
    return weights


def read_trials(trials: Any, row_count: int) -> Floats:
    counts = numbers(trials, "trials")
    if counts.shape not in ((), (row_count,)):
        raise ValueError(
            f"trials must be one number, or one for each of the {row_count} rows, "
            f"not an array of shape {counts.shape}"
        )
    counts = np.broadcast_to(counts, row_count)
    is_valid = (counts >= 1) & (counts < MAX_ERROR) & (counts == counts.round())
    _check_rows(is_valid, counts, "trials must be positive integers")
    return counts


def _check_rows(is_valid: Any, values: Floats, requirement: str) -> None:
    if not is_valid.all():
        row = int(is_valid.argmin())
        raise ValueError(f"{requirement}, but row {row} (counting from 0) has {values[row]:.15g}")


def check_successes(y: Floats, trials: Floats) -> None:
    subject = "With trials, y counts successes and"
    _check_rows(y >= 0, y, f"{subject} cannot be negative")
    _check_rows(y == y.round(), y, f"{subject} must hold integers")
    _check_rows(y <= trials, y, f"{subject} cannot be more than trials")


def read_input_errors(x_error: Any, names: Sequence[str], row_count: int) -> Floats:
    column_count = len(names)
    shape = row_count, column_count
    if (labels := get_frame_labels(x_error)) is not None and set(map(str, labels)) & {*names}:
        x_error = {label: x_error[label] for label in labels}
    if isinstance(x_error, pd.Series) and x_error.index.isin(names).any():
        x_error = x_error.to_dict()
    if isinstance(x_error, Mapping):
        errors = _stack_named_errors(x_error, names, row_count)
    else:
        errors = numbers(x_error, "x_error")
        if column_count == 1 and errors.shape == (row_count,):
            errors = errors[:, None]
        if errors.shape not in ((), (column_count,), shape):
            raise ValueError(
                f"x_error must be a number, one for each of the {column_count} columns, a mapping "
                f"by column name, or of the shape of X, {shape}, not {errors.shape}"
            )
    if (is_invalid := ~((errors >= 0) & (errors < MAX_ERROR))).any():
        raise ValueError(f"x_error must be finite and not negative, not {errors[is_invalid][0]:g}")
    return np.broadcast_to(errors, shape)


def _stack_named_errors(x_error: Mapping[Any, Any], names: Sequence[str], row_count: int) -> Floats:
    """Columns that are not named are exact."""
    columns = dict.fromkeys(names, np.zeros(()))
    for key, value in x_error.items():
        if (name := str(key)) not in columns:
            raise ValueError(f"x_error: {no_such_column(name, names)}")
        columns[name] = numbers(value, f"x_error[{name!r}]")
        if columns[name].shape not in ((), (row_count,)):
            raise ValueError(
                f"x_error[{name!r}] must be a number, or one for each of the {row_count} rows"
            )
    return np.stack(np.broadcast_arrays(*columns.values()), axis=-1)
