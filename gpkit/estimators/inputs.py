"""Prepare an estimator's input for scikit-learn's validation."""

from collections import Counter
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from gpkit._arrays import fill_masked, normalize_values
from gpkit.expression.inputs import get_frame_labels


def get_column_names(table: Any) -> tuple[str, ...] | None:
    """Return a data frame's column labels as text, or None if `table` is not a data frame."""
    if (labels := get_frame_labels(table)) is None:
        return None
    names = tuple(map(str, labels))
    if len(set(names)) < len(names):
        [(duplicate, _)] = Counter(names).most_common(1)
        raise ValueError(f"Two columns are named {duplicate!r}. Give each its own name.")
    return names


def normalize_labels(y: Any) -> Any:
    """Refuse masked class labels. Dates stay dates, as `predict` returns the labels."""
    if np.ma.is_masked(y):
        raise ValueError("Input y contains masked values, which are missing like NaN.")
    return fill_masked(y)


def normalize_input(data: Any) -> Any:
    """Apply `normalize_values` to an array, or to each column of a data frame."""
    if (names := get_column_names(data)) is None:
        return normalize_values(data)
    if not nw.dependencies.is_into_dataframe(data):  # an Arrow record batch
        data = data.to_pandas()
    # scikit-learn refuses mixed column labels, and ignores the order of numeric ones.
    if isinstance(data, pd.DataFrame) and list(data.columns) != list(range(len(names))):
        data = data.set_axis(names, axis=1)
    frame = nw.from_native(data, eager_only=True)
    for label, dtype in frame.schema.items():
        if not dtype.is_numeric():
            column = data[label]
            if (values := normalize_values(column)) is not column:
                seconds = np.asarray(values, dtype=np.float64)
                frame = frame.with_columns(
                    nw.new_series(label, seconds, backend=frame.implementation)
                )
    return frame.to_native()
