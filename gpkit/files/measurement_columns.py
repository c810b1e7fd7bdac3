"""Read the columns that describe measurements: the errors of inputs, and counts of trials."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from gpkit.files.cells import tidy_name
from gpkit.files.features import Feature, as_numbers
from gpkit.files.messages import TableError, name_all, no_such, quoted

# An input column, or None for the only one, and its error: a column's name or a number.
type ErrorSource = tuple[str | None, str | float]


def check_cells(column: pd.Series, is_invalid: Any, requirement: str) -> None:
    if is_invalid.any():
        row = int(is_invalid.argmax())
        raise TableError(
            f"{str(column.index.name).capitalize()} {column.index[row]}, column "
            f"{quoted(column.name)}: {requirement}, not {as_numbers(column)[row]:g}."
        )


def parse_input_errors(items: Sequence[str], names: list[str]) -> list[ErrorSource]:
    """Each item is COLUMN=SOURCE or a bare SOURCE, where SOURCE is a column or a number."""

    def find_column(text: str) -> str | None:
        return next((name for name in (text, tidy_name(text)) if name in names), None)

    sources: list[ErrorSource] = []
    for item in items:
        left, _, right = ("", "", item) if find_column(item) else item.rpartition("=")
        if left and not find_column(left):
            raise no_such("column", left.strip(), names)
        try:
            source = find_column(right) or float(right)
        except ValueError:
            raise no_such("column", right.strip(), names) from None
        if isinstance(source, float) and not 0 <= source < math.inf:
            raise TableError(f"--x-errors must be finite and not negative, not {quoted(item)}.")
        sources.append((find_column(left), source))
    return sources


def read_input_errors(
    sources: list[ErrorSource], columns: dict[str, pd.Series], encoding: list[Feature]
) -> dict[str, np.ndarray | float]:
    inputs = [feature["name"] for feature in encoding if feature["kind"] == "number"]
    errors: dict[str, np.ndarray | float] = {}
    for given_name, source in sources:
        if given_name is None and len(inputs) != 1:
            raise TableError(
                "--x-errors takes COLUMN=ERROR pairs unless exactly one input holds numbers. "
                f"Those inputs are: {name_all(inputs) or 'none'}."
            )
        if (name := given_name or inputs[0]) not in inputs:
            raise TableError(f"--x-errors names {quoted(name)}, which is not an input of numbers.")
        if name in errors:
            raise TableError(f"--x-errors gives {quoted(name)} two errors.")
        if isinstance(source, str):
            errors[name] = values = as_numbers(columns[source])
            check_cells(columns[source], values < 0, "an error must be 0 or more")
        else:
            errors[name] = source
    return errors


def read_trial_column(column: pd.Series, successes: Sequence[pd.Series] = ()) -> np.ndarray:
    """Missing values stay NaN."""
    trials = as_numbers(column)
    check_cells(column, (trials < 1) | (trials % 1 > 0), "trials must be a positive integer")
    for target in successes:
        y = target.to_numpy()
        check_cells(target, (y < 0) | (y % 1 > 0), "successes must be an integer of 0 or more")
        check_cells(target, y > trials, f"successes must be at most {quoted(column.name)}")
    return trials
