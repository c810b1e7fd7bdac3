"""Find a formula's columns in an array, a DataFrame or a mapping."""

import re
from collections.abc import Collection, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np
lazy import narwhals as nw

from gpkit._arrays import normalize_values
from gpkit.trees.nodes import Floats


def default_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{index}" for index in range(count))


def default_index(name: str) -> int | None:
    """The column that a name such as `x3` stands for."""
    return int(name[1:]) if re.fullmatch(r"x(0|[1-9][0-9]{0,4})", name) else None


def get_frame_labels(X: Any) -> list[Any] | None:
    """Return the column labels of a pandas, Polars or Arrow table, or None for anything else."""
    if isinstance(X, np.ndarray):
        return None
    if nw.dependencies.is_pandas_like_dataframe(X):  # narwhals refuses duplicates, even if unused
        return list(X.columns)
    if nw.dependencies.is_into_dataframe(X):
        return nw.from_native(X, eager_only=True).columns
    return getattr(X, "column_names", None)  # an Arrow record batch, which narwhals does not take


def labels_of(X: Any) -> dict[str, Any] | None:
    """The labels of a data frame or mapping, by their text. None for an array or a Series."""
    is_mapping = hasattr(X, "keys") and getattr(X, "ndim", 2) != 1
    labels = X if is_mapping else get_frame_labels(X)
    return None if labels is None else {str(label): label for label in labels}


def no_such_column(name: str, known: Collection[str]) -> ValueError:
    close = get_close_matches(name[:100], known, 1)
    listed = ", ".join(map(repr, list(known)[:10])) + ", ..." * (len(known) > 10)
    hint = f"Did you mean {close[0]!r}?" if close else f"The columns are: {listed or 'none'}"
    return ValueError(f"There is no column {name[:100]!r}. {hint}")


def numbers(values: Any, what: str) -> Floats:
    """Real numbers as float64. See `normalize_values` for dates and masked entries."""
    try:
        array = np.asarray(normalize_values(values))
        if array.dtype.kind == "c":
            raise TypeError(f"found {array.dtype}")
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{what} must hold only real numbers: {error}") from None


def matrix(X: Any, names: Sequence[str], used: Sequence[int]) -> tuple[Floats, list[int]]:
    """Rows by columns, and where each of the `used` columns is among them.

    Labelled data is matched by name and needs only the columns in use. An array is not copied.
    """
    labels = labels_of(X)
    if labels is None:
        return _positional(numbers(X, "X"), tuple(names)), list(used)
    wanted = [names[index] for index in used]
    columns = [_column(X, labels, name) for name in wanted]
    shapes = [column.shape for column in columns] or [np.shape(X[key]) for key in labels.values()]
    lengths = {shape[0] for shape in shapes if shape} or {getattr(X, "shape", [1])[0]}
    if len(lengths) > 1:
        raise ValueError(f"The columns differ in length: {sorted(lengths)}")
    rows = np.empty((lengths.pop(), len(columns)), order="F")
    for k, column in enumerate(columns):
        rows[:, k] = column
    return rows, list(range(len(columns)))


def _column(X: Any, labels: dict[str, Any], name: str) -> Floats:
    if name not in labels:
        raise no_such_column(name, labels)
    column = numbers(X[labels[name]], f"Column {name!r}")
    if column.ndim > 1:
        raise ValueError(f"{name!r} must name one column, but its shape is {column.shape}")
    return column


def _positional(rows: Floats, names: tuple[str, ...]) -> Floats:
    if rows.ndim < 2 and len(names) <= 1:
        rows = rows.reshape(-1, 1)
    # x0, x1, ... say where their columns are, so further columns cannot mislead.
    if rows.ndim == 2 and (
        rows.shape[1] == len(names)
        or (rows.shape[1] > len(names) and names == default_names(len(names)))
    ):
        return rows
    listed = ", ".join(names[:10]) + ", ..." * (len(names) > 10)
    raise ValueError(
        f"X must be rows by {len(names)} columns ({listed}), not of shape {rows.shape}"
    )
