"""Read a user's formula or model name: which names are columns, and which are parameters."""

import math
import re
from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpkit.expression.formula import ColumnFinder, Expression
from gpkit.expression.inputs import (
    default_index,
    default_names,
    labels_of,
    no_such_column,
    numbers,
)
from gpkit.expression.parser import parse
from gpkit.fitting.standard_models import STANDARD_MODELS, StandardModel
from gpkit.fitting.standard_models.forms import get_standard_form
from gpkit.trees.nodes import CONSTANT, FIXED, VARIABLE, Node, fixed, variable

MAX_PARAMETERS = 100
_MISSPELLING_SIMILARITY = 0.7
_MIN_MISSPELLING_LENGTH = 6  # a shorter word, such as beta, is the name of a constant


class Form(NamedTuple):
    expression: Expression  # with a constant at each occurrence of a parameter
    parameters: list[str]
    ties: NDArray[np.intp]  # the parameter of each constant
    model: StandardModel | None

    def format(self) -> str:
        """The formula with the parameters' names."""
        tree, columns = self.expression.tree, self.expression.names
        tree[tree["op"] == CONSTANT] = [variable(len(columns) + tie) for tie in self.ties]
        # A model's parameter may have the name of a column.
        names = [name + "_" * (name in self.parameters) for name in columns]
        return Expression(tree, [*names, *self.parameters]).format()


def parse_form(text: str, X: Any, y: Any = None, group_column: str | None = None) -> Form:
    """The column of groups, and for a standard model that of `y`, are never taken for `x`."""
    if isinstance(text, str) and re.fullmatch(r"[A-Za-z][\w -]{1,60}", text):
        name = re.sub("[ -]", "_", text.lower())
        if name in STANDARD_MODELS:
            return _bind_model(STANDARD_MODELS[name], X, getattr(y, "name", None), group_column)
        close = get_close_matches(name, STANDARD_MODELS, 1, _MISSPELLING_SIMILARITY)
        if close and text.isidentifier() and len(text) >= _MIN_MISSPELLING_LENGTH:
            raise ValueError(f"There is no standard model {text!r}. Did you mean {close[0]!r}?")
    return _parse_formula(text, X, group_column)


def _bind_model(model: StandardModel, X: Any, target: Any, group_column: str | None) -> Form:
    labels = labels_of(X)
    names = ["x"] if labels is None else list(labels)
    others = [name for name in names if name != group_column] or names
    # A target that was computed from the one input may still have that input's name.
    inputs = ["x"] if "x" in names else [name for name in others if name != target] or others
    count = math.prod(np.shape(X)[1:]) if labels is None else len(inputs)
    if count != 1:
        listed = "" if labels is None else f": {', '.join(map(repr, inputs[:10]))}"
        raise ValueError(f"The model {model.name} has one input, but X has {count} columns{listed}")
    tree, parameter_map, _ = get_standard_form(model.name)
    tree = tree.copy()
    tree["index"][tree["op"] == VARIABLE] = names.index(inputs[0])
    return Form(Expression(tree, names), list(model.parameters), parameter_map.indices, model)


def _parse_formula(text: str, X: Any, group_column: str | None) -> Form:
    seen: dict[tuple[str, bool], int] = {}
    tree = parse(text, lambda *word: variable(seen.setdefault(word, len(seen))))
    names = _get_column_names(X, {name for name, _ in seen})
    if "pi" in names and re.search(r"""(?<![\w"'`])pi(?![\w"'`])""", text):
        raise ValueError('pi is also a column. Write "pi" in quotes for it, or the number itself')
    find = ColumnFinder(names)
    columns = {word: find(*word) for word in seen}
    inputs = [index for index, name in enumerate(names) if name != group_column]
    if len(inputs) == 1 and ("x", False) in seen and inputs[0] not in columns.values():
        columns["x", False] = inputs[0]
    leaves_by_name: dict[tuple[str, bool], Node] = {}
    for (name, is_quoted), column in columns.items():
        if column is not None:
            leaves_by_name[name, is_quoted] = variable(column)
        elif is_quoted:
            raise no_such_column(name, names)
        elif name == "e" and not re.search(r"\be\b(?!\s*(\*\*|\^))", text):
            leaves_by_name[name, is_quoted] = fixed(math.e)  # e is only ever raised to a power
    parameters = _sort_parameters(
        [name for name, is_quoted in seen if (name, is_quoted) not in leaves_by_name]
    )
    _check_roles(parameters, names, uses_data=set(columns.values()) != {None})
    leaves_by_name |= {(name, False): (CONSTANT, 0, k, 1.0) for k, name in enumerate(parameters)}
    tree["op"][tree["op"] == CONSTANT] = FIXED
    leaves = np.flatnonzero(tree["op"] == VARIABLE)
    tree[leaves] = np.array([leaves_by_name[word] for word in seen], tree.dtype)[
        tree["index"][leaves]
    ]
    ties = tree["index"][tree["op"] == CONSTANT].astype(np.intp)
    tree["index"][tree["op"] == CONSTANT] = 0
    return Form(Expression(tree, names), parameters, ties, None)


def _check_roles(parameters: list[str], names: Sequence[str], uses_data: bool) -> None:
    columns = ", ".join(map(repr, names[:10])) + ", ..." * (len(names) > 10)
    if not parameters:
        raise ValueError(f"The formula has no parameter to fit. The columns are {columns}")
    if len(parameters) > MAX_PARAMETERS:
        raise ValueError(f"There are {len(parameters)} parameters; the limit is {MAX_PARAMETERS}")
    if not uses_data and len(parameters) > 1:
        raise ValueError(f"The formula uses no column. The columns are {columns}")


def _sort_parameters(parameters: list[str]) -> list[str]:
    """b1, b2, ... by number, and any other names as they first appear."""
    parts = [re.fullmatch(r"(\D+)([0-9]{1,9})", name) for name in parameters]
    numbered = {part[0]: (part[1], int(part[2])) for part in parts if part}
    if len(numbered) == len(parameters) and len({stem for stem, _ in numbered.values()}) == 1:
        return sorted(parameters, key=numbered.__getitem__)
    return parameters


def _get_column_names(X: Any, words: set[str]) -> Sequence[str]:
    if (labels := labels_of(X)) is not None:
        return list(labels)
    shape = numbers(X, "X").shape
    if len(shape) not in (1, 2):
        raise ValueError(f"X must be one column, or rows by columns, not of shape {shape}")
    count = shape[1] if len(shape) == 2 else 1
    if (own_name := getattr(X, "name", None)) is not None and str(own_name) in words:
        return [str(own_name)]
    used = {index for index in map(default_index, words) if index is not None}
    if count == 1 and ("x" in words or not used):
        return ["x"]  # then x0 is free to be a parameter, as in (x - x0)**2
    if "x" not in words and (not used or (0 in used and max(used) < count)):
        return default_names(count)
    if "x" not in words and 0 not in used and max(used) == count:
        return default_names(count + 1)[1:]
    raise ValueError(
        f"X has {count} unnamed columns, and the formula does not show whether they are "
        f"x0 to x{count - 1} or x1 to x{count}. Pass a DataFrame, or a dict of named columns"
    )
