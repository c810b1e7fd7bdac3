"""Validate, number and match the labels of groups, for the search and for given forms.

Labels match by their text. A code is a label's index among the sorted labels of a fit.
"""

import os
import warnings
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

from gpkit._labels import format_as_number, format_label, index_labels
from gpkit.expression.inputs import no_such_column
from gpkit.fitting.group_effects import UNSEEN_GROUP, Codes
from gpkit.trees.nodes import Floats

_MAX_LISTED_LABELS = 12


def find_column_index(names: Sequence[str], group_column: object) -> int:
    """`group_column` is one of `names`, or an index that may be negative."""
    if isinstance(group_column, Integral) and not isinstance(group_column, bool):
        if not -len(names) <= int(group_column) < len(names):
            raise ValueError(f"group_column is {group_column}, but X has {len(names)} columns")
        return int(group_column) % len(names)
    if group_column not in names:
        raise ValueError(f"group_column: {no_such_column(str(group_column), names)}")
    return names.index(group_column)


def check_labels(labels: pd.Series, is_kept: NDArray[np.bool_] | bool = True) -> None:
    """Raise if a kept row has no label. `labels.name` is the name of the column."""
    is_missing = labels.isna().to_numpy()
    if labels.dtype.kind == "O":
        blanks = [label for label in labels.unique() if not format_label(label)]
        is_missing = is_missing | labels.isin(blanks).to_numpy()
    if len(rows := np.flatnonzero(is_missing & is_kept)):
        raise ValueError(
            f"The group label in {labels.name!r} is missing in row {rows[0]}, counting from 0"
        )


def factorize_labels(labels: pd.Series) -> tuple[Codes, pd.Index]:
    """Return the code of each row, and the sorted distinct labels as numbers or else as text."""
    codes, distinct = pd.factorize(labels)
    values = np.array(distinct.tolist(), dtype=object)
    is_numeric = pd.Series(values).infer_objects().dtype.kind in "biuf"
    texts = np.array([format_label(value) for value in values], dtype=object)
    text_codes, _ = pd.factorize(texts)
    merged = (values if is_numeric else texts)[np.unique(text_codes, return_index=True)[1]]
    known, order = pd.Index(merged.tolist(), name=labels.name).sort_values(return_indexer=True)
    return np.argsort(order)[text_codes][codes], known


def encode_labels(known: Iterable[Any], labels: pd.Series) -> Codes:
    """Return each label's index in `known`, or `UNSEEN_GROUP`."""
    by_text = index_labels(known)
    # A file whose labels all look like numbers is read as numbers, so "01" arrives as 1.
    by_number = {format_as_number(text): code for text, code in by_text.items()} | by_text
    codes, distinct = pd.factorize(labels)
    found = [
        (by_number if isinstance(label, Real) else by_text).get(format_label(label), UNSEEN_GROUP)
        for label in distinct.tolist()
    ]
    return np.array([*found, UNSEEN_GROUP], np.intp)[codes]  # a missing label has the code -1


def warn_of_unseen_labels(column: object, labels: pd.Series, codes: Codes) -> None:
    if (is_unseen := codes == UNSEEN_GROUP).any():
        warnings.warn(
            f"The fit has not seen these groups of {column!r}, so they get the typical curve: "
            f"{join_labels(labels[is_unseen].unique())}.",
            RuntimeWarning,
            skip_file_prefixes=(str(Path(__file__).parents[1]) + os.sep,),
        )


def join_labels(labels: Iterable[Any]) -> str:
    """List the first labels for a message."""
    texts = [repr(format_label(label)) for label in labels]
    omitted_count = len(texts) - _MAX_LISTED_LABELS
    suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
    return ", ".join(texts[:_MAX_LISTED_LABELS]) + suffix


def tabulate_group_parameters(
    labels: pd.Index, names: Iterable[str], values: Floats, errors: Floats
) -> pd.DataFrame:
    """`values` and `errors` are groups by `names`. The columns are NAME and NAME_error."""
    columns = [column for name in names for column in (name, f"{name}_error")]
    return pd.DataFrame(np.stack([values, errors], -1).reshape(len(labels), -1), labels, columns)
