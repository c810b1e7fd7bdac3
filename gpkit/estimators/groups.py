"""Read the labels of groups of rows, and look a model's formulas up by label."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from gpkit._labels import describe_similar_labels
from gpkit.estimators.encoding import convert_table
from gpkit.expression import Expression
from gpkit.expression.inputs import no_such_column
from gpkit.fitting.front import Member
from gpkit.fitting.group_effects import Codes
from gpkit.fitting.group_labels import (
    check_labels,
    encode_labels,
    factorize_labels,
    find_column_index,
    join_labels,
    tabulate_group_parameters,
    warn_of_unseen_labels,
)
from gpkit.fitting.uncertainty import Uncertainty


def find_group_column(X: Any, group_column: object) -> str:
    """Return the name of the column, given its name or index."""
    names = list(convert_table(X).columns)
    if len(names) < 2:
        raise ValueError("With group_column, X needs at least one more column")
    return names[find_column_index(names, group_column)]


def read_labels(model: Any, X: Any) -> pd.Series:
    name, frame = model.group_column_, convert_table(X, model.encoding_.columns)
    if name not in frame:
        raise no_such_column(name, list(frame))
    check_labels(frame[name])
    return frame[name]


def list_labels(labels: pd.Series, weights: Any) -> list[Any]:
    """The distinct labels of the rows with weight, in order, as numbers or else as text."""
    present = labels[weights > 0]
    distinct = factorize_labels(present)[1].tolist()
    if len(distinct) < 2:
        raise ValueError(f"{labels.name!r} holds one group, {distinct[0]!r}. Omit group_column")
    if len(distinct) == len(present):
        raise ValueError(
            f"Every group in {labels.name!r}, such as {distinct[0]!r}, has too few rows: just 1"
        )
    return distinct


def find_codes(model: Any, labels: pd.Series) -> Codes:
    """Warn of labels that the fit has not seen."""
    codes = encode_labels(model.group_labels_, labels)
    warn_of_unseen_labels(model.group_column_, labels, codes)
    return codes


def find_code(model: Any, label: object) -> int:
    if getattr(model, "group_column_", None) is None:
        raise ValueError(f"group={label!r} needs a model that was fitted with group_column")
    return int(find_codes(model, pd.Series([label]))[0])


def select_formula(model: Any, member: Member, label: object) -> Expression:
    """Without a label, each constant that differs between groups is a variable."""
    if label is None:
        return member.expanded_expression
    code = find_code(model, label)
    assert member.groups
    return member.groups.select_formula(member.expression, code)


def tabulate_parameters(
    model: Any, member: Member, uncertainty: Uncertainty | None
) -> pd.DataFrame:
    assert member.groups
    groups = member.groups
    names, values = groups.parameter_names, groups.parameter_values[:-1]
    errors = np.full(values.shape, np.nan)
    if uncertainty and groups.factors is not None:
        factors = groups.factors[:-1, [groups.names.index(name) for name in names]]
        errors = np.linalg.norm(uncertainty.scale * factors, axis=2)
    labels = pd.Index(model.group_labels_, name=model.group_column_)
    return tabulate_group_parameters(labels, names, values, errors)


def describe_groups(model: Any, member: Member, codes: Codes) -> Iterator[str]:
    """`codes` are those of the rows with weight."""
    assert member.groups
    names, column = member.groups.parameter_names, model.group_column_
    yield from describe_similar_labels(column, model.group_labels_)
    if not names:
        yield f"The groups of {column!r} do not differ by more than chance, so one curve fits all."
        return
    yield f"These constants differ between the groups of {column!r}: {', '.join(names)}."
    if short := [model.group_labels_[c] for c in np.flatnonzero(np.bincount(codes) <= len(names))]:
        yield (
            "These groups have too few rows to determine their own constants, which therefore "
            f"rest on the other groups: {join_labels(short)}."
        )
