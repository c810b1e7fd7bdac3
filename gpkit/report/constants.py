"""The cells of the report's tables of constants."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gpkit.expression.constants import Constant, GroupTable


class ConstantRow(NamedTuple):
    """A constant as text. A cell that does not apply is empty."""

    name: str
    value: str
    error: str
    interval: str
    unit: str
    is_per_group: bool


def list_constant_rows(
    constants: Sequence[Constant], intervals: Mapping[str, Sequence[float]] | None = None
) -> list[ConstantRow]:
    """`intervals` holds the low and high ends by name, or is None if the fit gives none."""
    rows = []
    for constant in constants:
        (value, error), interval = constant.format_numbers(), ""
        if constant.is_fixed:
            error = "fixed"
        elif constant.standard_error == math.inf:
            error = "not determined"
        elif intervals and error is None:
            error = "too few rows"
        elif intervals:
            ends = (constant._replace(value=float(end)) for end in intervals[constant.name])
            interval = " to ".join(end.format_numbers()[0] for end in ends)
        value, error, interval = map(_replace_hyphens, (value, error or "", interval))
        rows.append(
            ConstantRow(constant.name, value, error, interval, constant.unit, constant.is_per_group)
        )
    return rows


def list_group_rows(groups: GroupTable) -> list[tuple[str, list[str]]]:
    """Return each group's label, and its constants with their errors."""
    return [
        (label, [*map(_format_group_constant, groups.select_constants(code))])
        for code, label in enumerate(groups.labels)
    ]


def _format_group_constant(constant: Constant) -> str:
    remark = " (not determined)" * (constant.standard_error == math.inf)
    return _replace_hyphens(constant.format_estimate()) + remark


def _replace_hyphens(text: str) -> str:
    return text.replace("-", "−")
