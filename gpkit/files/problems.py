"""Turn a table into a regression problem, and say what was left out or changed on the way."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from gpkit.files.cells import tidy_name
from gpkit.files.feature_plan import find_exclusion_reason, plan_encoding
from gpkit.files.features import (
    Feature,
    as_dates,
    as_numbers,
    columns_of,
    feature_frame,
    format_labels,
    holds_durations,
    kind_of,
)
from gpkit.files.measurement_columns import (
    check_cells,
    parse_input_errors,
    read_input_errors,
    read_trial_column,
)
from gpkit.files.messages import (
    TableError,
    check_readable,
    check_width,
    counted,
    name_all,
    name_lines,
    no_such,
    quoted,
)

# What pandas and readr call a column whose header cell was empty, also after a merge.
_GENERATED_NAME = re.compile(r"Unnamed: \d+(\.\d+|_\w+)*|\.\.\.\d+")


@dataclass(frozen=True)
class Problem:
    X: pd.DataFrame
    y: pd.Series | pd.DataFrame
    """Named after the target, or a column for each. Like `X`, it is float64 and indexed by line."""
    weights: np.ndarray | None
    """The column of weights, or 1/errors²."""
    errors: np.ndarray | None
    lines: np.ndarray
    dropped_lines: np.ndarray
    units: dict[str, str]
    """The known units of the features and the target."""
    notes: list[str]
    encoding: list[Feature]
    """Plain JSON data, with which `features.encode` makes `X` from another table."""
    x_errors: dict[str, np.ndarray | float]
    """The standard deviations of those features that have any."""
    trials: np.ndarray | None
    labels: pd.Series | None = None
    """Each row's group, named after its column."""

    @property
    def labelled_inputs(self) -> pd.DataFrame:
        """`X`, and then any column of labels."""
        return self.X if self.labels is None else pd.concat([self.X, self.labels], axis=1)

    @property
    def noise_arguments(self) -> dict[str, Any]:
        """The weights, errors and trials that it has, by the names that `fit` gives them."""
        arguments = {
            "sample_weight": self.weights if self.errors is None else None,
            "y_error": self.errors,
            "x_error": self.x_errors or None,
            "trials": self.trials,
        }
        return {name: value for name, value in arguments.items() if value is not None}

    def compute_proportions(self) -> tuple[pd.Series, np.ndarray | None]:
        """The successes as proportions, and their weights. Without trials, `y` and `weights`."""
        if self.trials is None:
            return self.y, self.weights
        return self.y / self.trials, self.trials * (1 if self.weights is None else self.weights)

    @property
    def target(self) -> str:
        """The first, if there are several."""
        return str(self.y.name if self.y.ndim == 1 else self.y.columns[0])


def make_problem(
    table: pd.DataFrame,
    *,
    target: str | Sequence[str] = (),
    features: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    weights: str | None = None,
    errors: str | None = None,
    x_errors: Sequence[str] = (),
    trials: str | None = None,
    group: str | None = None,
) -> Problem:
    """Choose the columns, drop the rows with gaps, and encode text and dates as numbers.

    The target defaults to the last column of numbers with no other role, and the features to
    the rest. `errors` names a column of one-sigma error bars on the target, and `trials`
    one of the trials behind its successes. `x_errors` holds the items of `--x-errors`.
    `group` names a column of labels, which is not encoded.
    """
    check_width(table.shape[1])
    if weights is not None and errors is not None:
        raise TableError("Give --weights or --errors, not both.")
    if trials is not None and errors is not None:
        raise TableError("Give --trials or --errors, not both.")
    columns = columns_of(table)
    error_sources = parse_input_errors(x_errors, list(columns))
    notes = list(table.attrs.get("notes", []))
    roles = assign_roles(
        list(columns),
        {
            "--target": target or [],
            "--features": features or [],
            "--ignore": ignore,
            "--weights": [] if weights is None else [weights],
            "--errors": [] if errors is None else [errors],
            "--x-errors": [source for _, source in error_sources if isinstance(source, str)],
            "--trials": [] if trials is None else [trials],
            "--group": [] if group is None else [group],
        },
    )
    auxiliary = [*roles["--weights"], *roles["--errors"], *roles["--x-errors"], *roles["--trials"]]
    taken = {name for names in roles.values() for name in names}
    free = [name for name in columns if name not in taken]
    targets = roles["--target"] or [find_default_target(table, free, notes)]
    candidates = [*targets, *(roles["--features"] or free), *auxiliary]
    check_readable(table.attrs.get("refusals", {}), candidates)
    for name in targets:
        if kind_of(columns[name]) != "numbers":
            raise TableError(
                f"The target, {quoted(name)}, holds {kind_of(columns[name])}; "
                "choose a column of numbers with --target."
            )
    target, free = targets[0], [name for name in free if name not in targets]

    left_out = {"named in --ignore": roles["--ignore"]}
    if features:
        left_out["not named in --features"] = free
    inputs = _usable(columns, roles["--features"] or free, bool(features), table, left_out)
    notes += describe_excluded_columns(left_out)
    if not inputs:
        why = "".join(f" {note}" for note in notes if note.startswith("Left out"))
        raise TableError(f"No column is left to explain {quoted(target)} with.{why}")

    columns |= {name: read_label_column(columns[name]) for name in roles["--group"]}
    used = [*inputs, *targets, *auxiliary, *roles["--group"]]
    all_lines = columns[target].index
    whole = find_complete_rows({name: columns[name] for name in used}, notes)
    kept = {name: columns[name] if whole.all() else columns[name][whole] for name in used}
    index = kept[target].index
    encoding = plan_encoding({name: kept[name] for name in inputs}, list(columns), notes)
    X = feature_frame(kept, encoding, index)

    sigma = _positive(kept[roles["--errors"][0]], "an error bar") if roles["--errors"] else None
    weight = None if sigma is None else sigma**-2.0
    if roles["--weights"]:
        weight = _positive(kept[roles["--weights"][0]], "a weight", allow_zero=True)
    ys = [pd.Series(as_numbers(kept[name]), index, name=name) for name in targets]
    trial_counts = read_trial_column(kept[roles["--trials"][0]], ys) if roles["--trials"] else None
    return Problem(
        X=X,
        y=ys[0] if len(ys) == 1 else pd.concat(ys, axis=1),
        weights=weight,
        errors=sigma,
        lines=index.to_numpy(),
        dropped_lines=all_lines[~whole].to_numpy(),
        units=find_units(table, encoding, [*X, *targets]),
        notes=notes,
        encoding=encoding,
        x_errors=read_input_errors(error_sources, kept, encoding),
        trials=trial_counts,
        labels=kept[roles["--group"][0]] if roles["--group"] else None,
    )


def read_label_column(column: pd.Series) -> pd.Series:
    """Numbers stay numbers. Dates, and numbers among words, become text."""
    if column.dtype.kind in "biuf":
        return column
    if column.dtype.kind == "M" and (column.dropna().dt.normalize() == column.dropna()).all():
        column = column.dt.date
    return format_labels(column.astype(object)).astype("str")


def describe_excluded_columns(names_by_reason: dict[str, list[str]]) -> list[str]:
    return [
        f"Left out {counted(len(names), 'column')} ({reason}): {name_all(names)}."
        for reason, names in names_by_reason.items()
        if names
    ]


def find_units(table: pd.DataFrame, encoding: list[Feature], names: list[str]) -> dict[str, str]:
    """The known units of the columns and features in `names`."""
    units = dict(table.attrs.get("units", {}))
    units |= {str(name): "s" for name, column in table.items() if holds_durations(column)}
    units |= {feature["name"]: feature["unit"] for feature in encoding if "unit" in feature}
    selected = set(names)
    return {name: unit for name, unit in units.items() if name in selected}


def assign_roles(names: list[str], asked: dict[str, Sequence[str]]) -> dict[str, list[str]]:
    known = set(names)
    role_of: dict[str, str] = {}
    for role, wanted in asked.items():
        for typed in [wanted] if isinstance(wanted, str) else wanted:
            name = typed if typed in known else tidy_name(typed)
            if name not in known:
                raise no_such("column", name, names)
            if role_of.setdefault(name, role) != role:
                raise TableError(f"Column {quoted(name)} is in both {role_of[name]} and {role}.")
    return {role: [name for name in role_of if role_of[name] == role] for role in asked}


def find_default_target(table: pd.DataFrame, names: list[str], notes: list[str]) -> str:
    """The last of these columns that holds numbers."""
    columns, unnamed = columns_of(table), table.attrs.get("unnamed", [])
    index_names = find_index_columns(columns, unnamed)
    for name in reversed(names):
        column = columns[name].dropna()
        if column.empty or name in index_names or kind_of(column) == "dates":
            continue
        check_readable(table.attrs.get("refusals", {}), [name])
        if kind_of(column) == "text":
            # Numbers in a notation that was not understood must not hand the role to an input.
            if column.astype(str).str.match(r"\W*\d").mean() >= 0.5:
                return name
            continue
        if name in unnamed and len(unnamed) < len(columns) and len(column) < len(table):
            raise TableError(
                f"{str(column.index.name).capitalize()} {column.index[0]} has a number in a last "
                "column with no name, which other rows leave empty; choose with --target."
            )
        if name != names[-1]:
            notes.append(f"The target is {quoted(name)}, the last column of numbers.")
        return name
    raise TableError("No column of numbers is left to be the target; name one with --target.")


def _usable(
    columns: dict[str, pd.Series],
    names: list[str],
    insist: bool,
    table: pd.DataFrame,
    left_out: dict[str, list[str]],
) -> list[str]:
    usable = []
    index_names = find_index_columns(columns, table.attrs.get("unnamed", []))
    for name in names:
        reason = find_exclusion_reason(columns[name], insist)
        if not insist and name in index_names:
            reason = "row numbers with no name"
        if reason is None:
            usable.append(name)
        elif insist:
            raise TableError(f"Column {quoted(name)} cannot be a feature: {reason}.")
        else:
            left_out.setdefault(reason, []).append(name)
    return usable


def find_index_columns(columns: dict[str, pd.Series], unnamed: list[str]) -> set[str]:
    """The columns of integers that a program saved as its row index, with no name of their own."""
    if len(unnamed) == len(columns):
        return set()
    leading = takewhile(lambda name: name in unnamed or _GENERATED_NAME.fullmatch(name), columns)
    names = {*leading, *(name for name in columns if name.startswith("Unnamed: 0"))}
    return {
        name
        for name in names
        if columns[name].dtype.kind in "iuf" and (columns[name].dropna() % 1 == 0).all()
    }


def find_complete_rows(columns: dict[str, pd.Series], notes: list[str]) -> np.ndarray:
    readers = {"numbers": as_numbers, "dates": as_dates, "text": pd.Series.to_numpy}
    gaps = {name: pd.isna(readers[kind_of(column)](column)) for name, column in columns.items()}
    gaps = {name: rows for name, rows in gaps.items() if rows.any()}
    index = next(iter(columns.values())).index
    whole = np.ones(len(index), dtype=bool)
    for rows in gaps.values():
        whole &= ~rows
    if not whole.any():
        raise TableError(
            f"Every row has a missing value, in {name_all(gaps)}; leave columns out with --ignore."
        )
    if gaps:
        where = name_lines(index[~whole].to_numpy(), index.name)
        notes.append(
            f"Dropped {np.count_nonzero(~whole):,} of {len(whole):,} rows for a missing or "
            f"infinite value in {name_all(gaps)}: {where}."
        )
    return whole


def _positive(column: pd.Series, what: str, allow_zero: bool = False) -> np.ndarray:
    values = as_numbers(column)
    wrong = values < 0 if allow_zero and values.any() else values <= 0
    check_cells(column, wrong, f"{what} must be positive")
    return values
