"""The `constraints` argument, with helpers for reading its values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpkit.expression.formula import ColumnFinder
from gpkit.expression.inputs import no_such_column
from gpkit.fitting.dataset import Table


@dataclass(frozen=True)
class ConstraintArguments:
    values: Mapping[str, Any]  # by key, without those that are None
    table: Table  # without rows of weight 0
    max_size: int

    def read_mapping(self, key: str, example: str) -> Mapping[Any, Any]:
        return check_mapping(self.values.get(key, {}), key, example)

    def read_columns(self, key: str) -> list[int]:
        find = ColumnFinder(self.table.names)
        names = read_names(self.values.get(key, ()))
        return [find_column(find, name, False, self.table.names) for name in names]


def check_mapping(value: Any, key: str, example: str) -> Mapping[Any, Any]:
    if not isinstance(value, Mapping):
        raise ValueError(f"{key} must be a dict, such as {example}, not {value!r}")
    return value


def read_names(value: Any) -> list[str]:
    """One name may stand for a list of one."""
    return list(map(str, value)) if np.iterable(value) and type(value) is not str else [str(value)]


def find_column(find: ColumnFinder, name: str, is_quoted: bool, names: Sequence[str]) -> int:
    if (column := find(name, is_quoted)) is None:
        raise no_such_column(name, names)
    return column
