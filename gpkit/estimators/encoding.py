"""Turn a data frame's text and date columns into numbers, as the command line does."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy import narwhals as nw
lazy import pandas as pd
lazy from sklearn.utils.validation import check_array, check_X_y, validate_data

from gpkit.expression.inputs import default_names, no_such_column
from gpkit.files.features import (
    Feature,
    columns_of,
    feature_frame,
    kind_of,
    source_columns,
)
from gpkit.files.messages import name_all
from gpkit.trees.nodes import Floats
lazy from gpkit.estimators.inputs import get_column_names, normalize_input
lazy from gpkit.files.feature_plan import find_exclusion_reason, plan_encoding


@dataclass(frozen=True)
class ColumnEncoding:
    columns: list[str]  # all that `fit` was given
    features: list[Feature]
    notes: list[str]


def convert_table(X: Any, array_names: Sequence[str] | None = None) -> pd.DataFrame:
    """Return any data frame or array as a pandas one, with text for column labels."""
    names: Sequence[str] | None = get_column_names(X)
    if names is None:
        if np.ndim(X) != 2:
            raise ValueError(f"X must be rows by columns, not of shape {np.shape(X)}")
        X = pd.DataFrame(X)
        if len(names := array_names or default_names(X.shape[1])) != X.shape[1]:
            raise ValueError(f"X must have the {len(names)} columns {name_all(names)}")
    elif not isinstance(X, pd.DataFrame):
        is_supported = nw.dependencies.is_into_dataframe(X)  # an Arrow record batch is not
        X = nw.from_native(X, eager_only=True).to_pandas() if is_supported else X.to_pandas()
    return X.set_axis(names, axis=1).reset_index(drop=True)


def _parse_numbers(column: pd.Series) -> pd.Series:
    """Convert numbers that are stored as text, objects or categories."""
    if kind_of(column) == "dates" or column.dtype.kind in "biufc":
        return column
    cells = column.astype(object)
    values = pd.to_numeric(cells, errors="coerce")
    if values.count() == cells.count():
        return values.astype(float)
    if 2 * values.count() > cells.count():
        cell = cells[values.isna() & cells.notna()].iloc[0]
        raise ValueError(f"Column {column.name!r} holds numbers, but also {cell!r}")
    return cells if kind_of(cells) == "dates" else column.astype("str")


def _has_text_or_dates(X: Any) -> bool:
    if get_column_names(X) is None:
        return False
    dtypes = X.dtypes if isinstance(X, pd.DataFrame) else convert_table(X[:0]).dtypes
    return any(dtype.kind not in "biufcm" for dtype in dtypes)


def _get_columns(frame: pd.DataFrame) -> dict[str, pd.Series]:
    return {name: _parse_numbers(column) for name, column in columns_of(frame).items()}


def plan_columns(X: Any, label_column: str | None = None) -> ColumnEncoding | None:
    """Return None unless `X` is a data frame with text or dates, or has a `label_column`."""
    if label_column is None and not _has_text_or_dates(X):
        return None
    frame, notes, inputs = convert_table(X), list[str](), {}
    columns = _get_columns(frame.drop(columns=[] if label_column is None else [label_column]))
    if label_column is None and all(kind_of(column) == "numbers" for column in columns.values()):
        return None
    for name, column in columns.items():
        if kind_of(column) == "text" and (reason := find_exclusion_reason(column, False)):
            notes.append(f"Left out column {name!r}: {reason}.")
        elif column.isna().any():
            row = int(column.isna().argmax())
            raise ValueError(f"Column {name!r} is missing (NaN) in row {row}, counting from 0")
        else:
            inputs[name] = column
    if not inputs:
        raise ValueError(f"X has no usable column. {' '.join(notes)}")
    return ColumnEncoding(list(frame), plan_encoding(inputs, list(frame), notes), notes)


def get_features(model: Any) -> list[Feature] | None:
    """The encoding of the model's file, or its own; None if it has no effect."""
    features = getattr(getattr(model, "provenance_", None), "encoding", None) or []
    if any(feature["kind"] != "number" for feature in features):
        return features
    return model.encoding_.features if getattr(model, "encoding_", None) else None


def _encode_frame(frame: pd.DataFrame, features: list[Feature]) -> Floats:
    """A value of a text column that the fit has not seen gives NaN, with a warning."""
    sources, encoded_names = source_columns(features), [feature["name"] for feature in features]
    if absent := [name for name in sources if name not in frame]:
        if all(name in frame for name in encoded_names):
            return check_array(frame[encoded_names], dtype=np.float64, input_name="X")
        raise no_such_column(absent[0], list(frame))
    text_columns = {feature["column"] for feature in features if feature["kind"] == "indicator"}
    columns = columns_of(frame[sources])
    columns |= {name: _parse_numbers(columns[name]) for name in sources if name not in text_columns}
    for name in (feature["column"] for feature in features if feature["kind"] == "elapsed"):
        if kind_of(columns[name]) != "dates":
            raise ValueError(f"Column {name!r} must hold dates, as it did in the fit")
    X = feature_frame(columns, features, frame.index).to_numpy(dtype=np.float64)
    for name, index in {feature["column"]: k for k, feature in enumerate(features)}.items():
        unknown = columns[name][np.isnan(X[:, index])]
        if len(unknown) and (name not in text_columns or unknown.isna().any()):
            row = unknown.index[unknown.isna().argmax()] - 1
            raise ValueError(f"Column {name!r} is NaN or infinite in row {row}, counting from 0")
        if len(unknown):
            values = name_all(unknown.astype(str).unique())
            message = f"Column {name!r} has values that the fit has not seen: {values}."
            warnings.warn(message, RuntimeWarning, stacklevel=5)
    return X


def read_training_rows(
    model: Any, X: Any, y: Any, reset: bool, label_column: str | None = None, **checks: Any
) -> tuple[Floats, Any, tuple[str, ...] | None]:
    """Validate as scikit-learn does. Return X in float64, y, and the inputs' names if any."""
    if reset:
        model.encoding_ = plan_columns(X, label_column)
    if not model.encoding_:
        names, X = get_column_names(X), normalize_input(X)
        X, y = validate_data(model, X, y, reset=reset, dtype=np.float64, **checks)
        return X, y, names
    features, frame = model.encoding_.features, convert_table(X, model.encoding_.columns)
    validate_data(
        model,
        frame if get_column_names(X) else frame.to_numpy(),
        y,
        reset=reset,
        skip_check_array=True,
    )
    X, y = check_X_y(_encode_frame(frame, features), y, **checks)
    return X, y, tuple(feature["name"] for feature in features)


def read_new_rows(model: Any, X: Any) -> Floats:
    """Return the inputs of the model's formulas. `X` has the columns of the fit, or these."""
    if (features := get_features(model)) is None:
        return validate_data(model, normalize_input(X), dtype=np.float64, reset=False)
    # An array has the columns that `fit` was given, which the command line had encoded already.
    names = model.encoding_.columns if model.encoding_ else [f["name"] for f in features]
    return _encode_frame(convert_table(X, names), features)
