"""Match the labels of a table, or one that the user typed, to a model's groups."""

from typing import Any

import numpy as np
lazy import pandas as pd

from gpkit._labels import format_as_number
from gpkit.cli.terminal import UsageError
from gpkit.estimators.named_constants import list_group_labels
from gpkit.files.features import format_labels
from gpkit.files.messages import counted, name_all, name_lines, no_such, quoted
from gpkit.fitting.group_effects import UNSEEN_GROUP, Codes
lazy from gpkit.files.problems import read_label_column
lazy from gpkit.files.tables import ParsedTable
lazy from gpkit.fitting.group_labels import encode_labels


def find_group_code(model: Any, label: str | None) -> int | None:
    """The code of the label given to `--group`, if any."""
    if label is None:
        return None
    if getattr(model, "group_column_", None) is None:
        raise UsageError("--group needs a formula that was fitted with --group.")
    labels = list_group_labels(model)
    for spelling in filter(labels.__contains__, (label, format_as_number(label))):
        return labels.index(spelling)
    raise no_such("group", label, labels)


def read_group_codes(known: list[Any], parsed: ParsedTable, name: str) -> tuple[pd.Series, Codes]:
    """Each row's label and code. A missing label has the code of an unseen one."""
    if name not in parsed.frame:
        raise no_such("column", name, list(parsed.frame))
    labels = read_label_column(parsed.frame[name])
    codes = encode_labels(known, labels)
    # A label such as "5 mg" is read as a number in a table that has no other kind.
    texts = pd.Series(parsed.cells[name].to_pylist(), dtype=object).astype("str")
    return labels, np.where(codes == UNSEEN_GROUP, encode_labels(known, texts), codes)


def describe_missing_labels(labels: pd.Series) -> list[str]:
    if not len(lines := labels.index[labels.isna()].to_numpy()):
        return []
    count, where = counted(len(lines), "row"), name_lines(lines, labels.index.name)
    return [f"No prediction for {count} where {quoted(labels.name)} is missing: {where}."]


def describe_unseen_labels(labels: pd.Series, codes: Codes) -> list[str]:
    if not len(unseen := format_labels(labels[codes == UNSEEN_GROUP].dropna()).unique()):
        return []
    return [
        f"The fit has not seen these groups of {quoted(labels.name)}, so they get the typical "
        f"curve: {name_all(unseen)}."
    ]
