"""Turn a table into time series, in which an empty cell is a missing measurement."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpkit.files.feature_plan import plan_encoding
from gpkit.files.features import Feature, as_numbers, columns_of, feature_frame, kind_of
from gpkit.files.measurement_columns import check_cells
from gpkit.files.messages import TableError, check_readable, check_width, name_lines, quoted
from gpkit.files.problems import (
    assign_roles,
    describe_excluded_columns,
    find_complete_rows,
    find_index_columns,
    find_units,
    read_label_column,
)


class TimeSeries(NamedTuple):
    X: pd.DataFrame  # the measured states
    times: pd.Series
    labels: pd.Series | None  # of each row's run
    inputs: pd.DataFrame
    encoding: list[Feature]  # of the time column alone
    units: dict[str, str]
    notes: list[str]

    @property
    def run_arguments(self) -> dict[str, Any]:
        """The labels and inputs, as `ODERegressor.fit` takes them."""
        return {"trajectory": self.labels, "inputs": self.inputs if self.inputs.shape[1] else None}


def make_time_series(
    table: pd.DataFrame,
    time: str,
    states: Sequence[str] = (),
    inputs: Sequence[str] = (),
    ignore: Sequence[str] = (),
    group: str | None = None,
) -> TimeSeries:
    """The states default to the columns of numbers with no other role."""
    check_width(table.shape[1])
    columns, notes = columns_of(table), list(table.attrs.get("notes", []))
    requested = {"--time": [time], "--features": states, "--inputs": inputs, "--ignore": ignore}
    roles = assign_roles(list(columns), requested | {"--group": [] if group is None else [group]})
    [time], states, inputs = roles["--time"], roles["--features"], roles["--inputs"]
    free = [name for name in columns if not any(name in names for names in roles.values())]
    check_readable(table.attrs.get("refusals", {}), [time, *(states or free), *inputs])
    index_names = find_index_columns(columns, table.attrs.get("unnamed", []))
    states = states or [
        name
        for name in free
        if kind_of(columns[name]) == "numbers" and columns[name].count() and name not in index_names
    ]
    if not states:
        raise TableError(f"No column of numbers is left to be a state beside {quoted(time)}.")
    excluded = {"named in --ignore": roles["--ignore"]}
    excluded["not a state or an input"] = [name for name in free if name not in states]
    notes += describe_excluded_columns(excluded)
    labels = None
    for name in roles["--group"]:
        labels = read_label_column(columns[name])
        is_labelled = find_complete_rows({name: labels}, notes)
        labels = labels[is_labelled]
        columns = {key: column[is_labelled] for key, column in columns.items()}
    index = columns[time].index
    if kind_of(columns[time]) == "text":
        raise TableError(f"--time needs numbers or dates, and {quoted(time)} holds text.")
    if (is_missing := columns[time].isna().to_numpy()).any():
        where = name_lines(index[is_missing].to_numpy(), index.name)
        raise TableError(f"The time, {quoted(time)}, is missing on {where}.")
    encoding = plan_encoding({time: columns[time]}, list(columns), notes)
    times = feature_frame(columns, encoding, index).iloc[:, 0]
    check_cells(times, ~np.isfinite(times.to_numpy()), "a time must be finite")
    X, forcing = (
        pd.DataFrame({name: as_numbers(columns[name]) for name in names}, index)
        for names in (states, inputs)
    )
    units = find_units(table, encoding, [str(times.name), *states, *inputs])
    return TimeSeries(X, times, labels, forcing, encoding, units, notes)
