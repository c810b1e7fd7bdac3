"""Separate the column of group labels from the inputs of a given form."""

from typing import Any, NamedTuple

import numpy as np
lazy import pandas as pd

from gpkit.expression.inputs import default_names, labels_of
from gpkit.fitting.group_labels import find_column_index


class LabelledRows(NamedTuple):
    inputs: Any  # a table as it was; an array without its column of labels
    labels: Any
    column: str | int  # a name in a table, an index in an array

    def read_labels(self, row_count: int) -> pd.Series:
        """Return a label for each row, named after the column. A single label is repeated."""
        labels = self.labels
        if not isinstance(labels, pd.Series):
            # NumPy would turn a NaN among strings into the text "nan".
            labels = np.asarray(labels, object if isinstance(labels, list | tuple) else None)
            labels = labels if labels.ndim else np.full(row_count, labels)
        if labels.shape != (row_count,):
            raise ValueError(
                f"Column {self.column!r} must hold a label for each of {row_count} rows"
            )
        return pd.Series(labels, name=self.column)


def split_labels(X: Any, group_column: Any) -> LabelledRows:
    if (keys := labels_of(X)) is not None:
        names = list(keys)
        name = names[find_column_index(names, group_column)]
        return LabelledRows(X, X[keys[name]], name)
    # A list of rows would otherwise turn its numbers into text.
    array = X if isinstance(X, np.ndarray) else np.array(X, dtype=object)
    if array.ndim != 2 or array.shape[1] < 2:
        raise ValueError(
            f"group_column is {group_column!r}, but X has no such column beside its inputs. "
            "Pass a table with that column, or a 2-D array and a column's index"
        )
    columns = default_names(array.shape[1])
    index = find_column_index(columns, group_column)
    others = {name: array[:, k] for k, name in enumerate(columns) if k != index}
    return LabelledRows(
        array[:, 1 - index] if len(columns) == 2 else others, array[:, index], index
    )
