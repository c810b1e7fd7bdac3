"""The registry of the keys of the `constraints` argument."""

from collections.abc import Callable
from typing import Any

from gpkit.constraints.arguments import ConstraintArguments, check_mapping
from gpkit.constraints.interface import Constraint
from gpkit.constraints.shape import read_shape
from gpkit.constraints.structure import (
    read_constant_limit,
    read_forbidden_nesting,
    read_required_variables,
    read_size_limit,
)
from gpkit.fitting.dataset import Table

# In the order of checking. A reader is called if any of its keys is given.
CONSTRAINT_READERS: dict[tuple[str, ...], Callable[[ConstraintArguments], Constraint | None]] = {
    ("costs",): read_size_limit,
    ("forbid",): read_forbidden_nesting,
    ("require",): read_required_variables,
    ("max_constants",): read_constant_limit,
    ("sign", "bounds", "increasing", "decreasing"): read_shape,
}


def list_constraint_keys() -> list[str]:
    return [key for keys in CONSTRAINT_READERS for key in keys]


def read_constraints(given: Any, table: Table, max_size: int) -> list[Constraint]:
    known = list_constraint_keys()
    for key in check_mapping(given, "constraints", "{'increasing': ['x0']}"):
        if key not in known:
            raise ValueError(f"Unknown constraint {key!r}. Choose from: {', '.join(known)}")
    # Other constraints add nodes, so the size is always checked.
    values = {key: value for key, value in given.items() if value is not None}
    values.setdefault("costs", {})
    arguments = ConstraintArguments(values, table, max_size)
    readers = (read for keys, read in CONSTRAINT_READERS.items() if values.keys() & keys)
    return [constraint for read in readers if (constraint := read(arguments))]
