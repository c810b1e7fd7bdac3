"""How the columns of a table become a model's inputs, in a form that a saved model can keep."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any

import numpy as np
lazy import pandas as pd

from gpkit._labels import format_as_number, format_label, index_labels
from gpkit.files.messages import (
    TableError,
    check_readable,
    counted,
    name_all,
    name_lines,
    no_such,
    quoted,
)

SECONDS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86_400, "years": 31_557_600}
_FIELDS = {"number": set(), "indicator": {"level", "levels"}, "elapsed": {"origin", "unit"}}

Feature = dict[str, Any]
"""A `name`, the `column` it comes from, its `kind`, and the fields of that kind."""
type _Frame = pd.DataFrame  # a dataclass would import a class that it names directly


@dataclass(frozen=True)
class Inputs:
    X: _Frame
    """Every row of the table, under the same index, with NaN where a value is unknown."""
    usable: np.ndarray
    """False for the rows that have a NaN."""
    notes: list[str]


def encode(table: pd.DataFrame, encoding: list[Feature]) -> Inputs:
    """Make a fitted model's inputs from a new table, matching columns by name."""
    columns = columns_of(table)
    absent = [name for name in source_columns(encoding) if name not in columns]
    if absent:
        more = f" The model also needs {name_all(absent[1:])}." if absent[1:] else ""
        raise TableError(f"{no_such('column', absent[0], list(columns))}{more}")
    check_readable(table.attrs.get("refusals", {}), source_columns(encoding))
    notes = list(table.attrs.get("notes", []))
    X = feature_frame(columns, encoding, table.index)
    unknown = X.isna().to_numpy()
    for name, i in {feature["column"]: i for i, feature in enumerate(encoding)}.items():
        if not unknown[:, i].any():
            continue
        column = columns[name][unknown[:, i]]
        unseen = column.notna().to_numpy() & (encoding[i]["kind"] == "indicator")
        if unseen.any():
            values = name_all(format_labels(column[unseen]).unique())
            notes.append(_no_prediction(column[unseen], f"has values unseen in the fit ({values})"))
        if not unseen.all():
            notes.append(_no_prediction(column[~unseen], "is missing or infinite"))
    return Inputs(X, ~unknown.any(axis=1), notes)


def decode_rows(X: np.ndarray, encoding: list[Feature]) -> dict[str, list[Any]]:
    """Invert `encode`: return the table's own columns, with text as labels and dates as text."""
    columns: dict[str, list[Any]] = {}
    for feature, values in zip(encoding, X.T.tolist(), strict=True):
        name = feature["column"]
        if feature["kind"] == "indicator":
            labels = columns.get(name, [feature["levels"][0]] * len(X))
            values = [feature["level"] if v else old for v, old in zip(values, labels, strict=True)]
        elif feature["kind"] == "elapsed":
            origin, unit = datetime.fromisoformat(feature["origin"]), SECONDS[feature["unit"]]
            values = [(origin + timedelta(seconds=v * unit)).isoformat(" ") for v in values]
        columns[name] = values
    return columns


def _no_prediction(rows: pd.Series, reason: str) -> str:
    where = name_lines(rows.index.to_numpy(), rows.index.name)
    count = counted(len(rows), "row")
    return f"No prediction for {count} where {quoted(rows.name)} {reason}: {where}."


def source_columns(encoding: list[Feature]) -> list[str]:
    return list(dict.fromkeys(feature["column"] for feature in encoding))


def plain_encoding(names: list[str]) -> list[Feature]:
    """The encoding of a model that was fitted to columns of numbers as they are."""
    return [{"name": name, "column": name, "kind": "number"} for name in names]


def columns_of(table: pd.DataFrame) -> dict[str, pd.Series]:
    """The columns by name, indexed by line, or by row number if the table came from no file."""
    bare = table.copy(deep=False)
    bare.attrs = {}  # pandas would copy them into every column.
    if table.index.name not in ("line", "row") or table.index.dtype.kind != "i":
        bare.index = pd.RangeIndex(1, len(table) + 1, name="row")
    return {str(name): _convert_durations(column) for name, column in bare.items()}


def holds_durations(column: pd.Series) -> bool:
    return column.dtype.kind == "m" or (
        column.dtype == object and pd.api.types.infer_dtype(column) == "timedelta"
    )


def _convert_durations(column: pd.Series) -> pd.Series:
    """Durations become seconds, whatever resolution they are stored in."""
    if not holds_durations(column):
        return column
    return (pd.to_timedelta(column) / pd.Timedelta(seconds=1)).astype(float)


def feature_frame(
    columns: dict[str, pd.Series], encoding: list[Feature], index: pd.Index
) -> pd.DataFrame:
    values = {feature["name"]: _values(columns[feature["column"]], feature) for feature in encoding}
    return pd.DataFrame(values, index)


def _values(column: pd.Series, feature: Feature) -> np.ndarray:
    if feature["kind"] == "number":
        return as_numbers(column)
    if feature["kind"] == "elapsed":
        elapsed = as_dates(column) - np.datetime64(datetime.fromisoformat(feature["origin"]))
        return elapsed / np.timedelta64(SECONDS[feature["unit"]], "s")
    indices = index_labels(feature["levels"])
    if kind_of(column) != "text":
        # A file whose labels all look like numbers was read as numbers, so "01" arrives as 1.
        indices = {format_as_number(text): index for text, index in indices.items()} | indices
    codes = format_labels(column).astype(object).map(indices).to_numpy(float)
    return np.where(np.isnan(codes), np.nan, codes == feature["levels"].index(feature["level"]))


def format_labels(column: pd.Series) -> pd.Series:
    return column.map({cell: format_label(cell) for cell in column.dropna().unique()})


def levels_of(column: pd.Series) -> list[str]:
    return sorted(format_labels(column).dropna().unique())


def kind_of(column: pd.Series) -> str:
    """Whether a column holds "numbers", "dates" or "text", stray words aside."""
    if column.dtype.kind in "biuf":
        return "numbers"
    if column.dtype.kind == "M":
        return "dates"
    if column.dtype == object:
        value = next((cell for cell in column.dropna() if not isinstance(cell, str)), None)
        if isinstance(value, date):
            return "dates"
        if isinstance(value, int | float):
            return "numbers"
    return "text"


def as_numbers(column: pd.Series) -> np.ndarray:
    """The column as float64, with NaN for what is missing or infinite."""
    _require(column, "numbers")
    values = column.to_numpy(dtype=float, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


def as_dates(column: pd.Series) -> np.ndarray:
    _require(column, "dates")
    return pd.to_datetime(column, utc=True).dt.tz_localize(None).to_numpy("datetime64[us]")


def _require(column: pd.Series, kind: str) -> None:
    wrong = column.dropna() if kind_of(column) != kind or column.dtype == object else column[:0]
    if kind_of(column) == kind:
        wrong = wrong[np.array([isinstance(cell, str) for cell in wrong], dtype=bool)]
    if not len(wrong):
        return
    place, cell = str(column.index.name), quoted(wrong.iloc[0])
    others = f" (also {name_lines(wrong.index[1:].to_numpy(), place)})" if len(wrong) > 1 else ""
    raise TableError(
        f"{place.capitalize()} {wrong.index[0]}, column {quoted(column.name)}: {cell} is not a "
        f"{kind[:-1]}{others}. Mend it, or count it as missing with --missing {cell}."
    )


def check_encoding(encoding: object) -> list[Feature]:
    """Return an encoding that was read back from JSON, or refuse it if it is not one."""
    if not isinstance(encoding, list):
        raise TableError("The model's list of inputs is damaged.")
    for number, feature in enumerate(encoding, 1):
        if not _is_feature(feature):
            raise TableError(f"The model's description of input {number} is damaged.")
    if len({feature["name"] for feature in encoding}) < len(encoding):
        raise TableError("The model has two inputs of one name.")
    return encoding


def _is_feature(feature: object) -> bool:
    if not isinstance(feature, dict):
        return False
    if not all(isinstance(value, str) for key, value in feature.items() if key != "levels"):
        return False
    fields = _FIELDS.get(feature.get("kind", ""))
    if fields is None or set(feature) != {"name", "column", "kind"} | fields:
        return False
    if feature["kind"] == "indicator":
        levels = feature["levels"]
        is_list = isinstance(levels, list) and all(isinstance(level, str) for level in levels)
        return is_list and feature["level"] in levels
    if feature["kind"] == "elapsed":
        try:
            origin = datetime.fromisoformat(feature["origin"])
        except ValueError:
            return False
        return feature["unit"] in SECONDS and origin.tzinfo is None
    return True
