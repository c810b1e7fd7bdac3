"""Read the equations that a user writes. No text is run as code."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpkit.dynamics.system import System
from gpkit.expression.formula import ColumnFinder
from gpkit.expression.inputs import no_such_column
from gpkit.expression.parser import parse
from gpkit.fitting.given_form import MAX_PARAMETERS
from gpkit.trees.nodes import CONSTANT, FIXED, Node, Tree, tree_of, variable

type Equations = Sequence[str] | Mapping[str, str]

MAX_STATE_COUNT = 64
_NAME = r"""(\w+|"(?:[^"]|"")*")"""
# By order: x' = ... or dx/dt = ..., and x'' = ... or d2x/dt2 = ...
_LEFT_SIDES = {
    1: re.compile(rf"\s*(?:{_NAME}\s*'|d\s*{_NAME}\s*/\s*dt)\s*=(?!=)"),
    2: re.compile(rf"\s*(?:{_NAME}\s*''|d\^?2\s*{_NAME}\s*/\s*dt\^?2)\s*=(?!=)"),
}


class NamedSystem(NamedTuple):
    """A parsed system, and the names of its leading parameters."""

    system: System
    constant_names: list[str]


def _split_equation(text: str, order: int) -> tuple[str | None, str]:
    for written_order, pattern in _LEFT_SIDES.items():
        if match := pattern.match(text):
            if written_order != order:
                raise ValueError(f"{text[:80]!r} is of order {written_order}, but order is {order}")
            name = match[1] or match[2]
            return name[1:-1].replace('""', '"') if name[0] == '"' else name, text[match.end() :]
    return None, text


def assign_equations(equations: Any, columns: Sequence[str], order: int) -> dict[str, str]:
    """Return each state's right-hand side, in the order given. Unnamed ones follow `columns`."""
    is_mapping = isinstance(equations, Mapping)
    texts = list(equations.values()) if is_mapping else equations
    is_list = isinstance(texts, list | tuple) and all(isinstance(text, str) for text in texts)
    if not is_list or not 0 < len(texts) <= MAX_STATE_COUNT:
        raise ValueError(
            f"equations must be a list of 1 to {MAX_STATE_COUNT} texts, such as "
            '["x\' = -k*x"], or a dict of right-hand sides by state'
        )
    pairs = equations.items() if is_mapping else [_split_equation(text, order) for text in texts]
    find, assigned = ColumnFinder(columns), dict[str, str]()
    for index, (name, text) in enumerate(pairs):
        column = index if name is None else find(str(name), False)
        if column is None:
            state = str(name)
        else:
            state = columns[column] if column < len(columns) else f"x{column}"
        if state in assigned:
            raise ValueError(f"There is more than one equation for {state!r}")
        assigned[state] = text
    if missing := [name for name in columns if name not in assigned]:
        raise ValueError(
            f"The column {missing[0]!r} of X has no equation. The equations are for: "
            f"{', '.join(assigned)}. Rename the column, or leave it out of X"
        )
    return assigned


def parse_system(
    texts: Sequence[str], names: Sequence[str], order: int, fixes_numbers: bool = True
) -> NamedSystem:
    """Words that are not among `names` are constants, with the value 1.

    Without `fixes_numbers`, each number with a decimal point is a further, unnamed constant.
    """
    find, constants = ColumnFinder(names), dict[str, int]()

    def read_leaf(name: str, is_quoted: bool) -> Node:
        if (column := find(name, is_quoted)) is not None:
            return variable(column)
        if is_quoted:
            raise no_such_column(name, names)
        return variable(len(names) + constants.setdefault(name, len(constants)))

    trees: list[Tree] = [
        tree_of([variable(len(texts) + k)]) for k in range(len(texts) * (order - 1))
    ]
    ties = []
    for text in texts:
        try:
            tree = parse(text, read_leaf)
        except ValueError as error:
            raise ValueError(f"In the equation {text.strip()[:80]!r}: {error}") from None
        if fixes_numbers:
            tree["op"][tree["op"] == CONSTANT] = FIXED
        is_named = tree["index"] >= len(names)
        ties += (tree["index"][is_named | (tree["op"] == CONSTANT)] - len(names)).tolist()
        tree[is_named] = (CONSTANT, 0, 0, 1.0)
        trees.append(tree)
    if len(constants) > MAX_PARAMETERS:
        raise ValueError(f"There are {len(constants)} constants; the limit is {MAX_PARAMETERS}")
    indices = np.array(ties, np.intp)
    indices[indices < 0] = len(constants) + np.arange(np.count_nonzero(indices < 0))
    return NamedSystem(System.create(trees, indices), list(constants))
