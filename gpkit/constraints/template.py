"""A form with placeholders, such as `a*exp(f(T))*g(p, V)`, for the search to fill."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpkit.constraints.arguments import find_column
from gpkit.constraints.call_syntax import CALL, is_new_call, parse_arguments
from gpkit.constraints.guesses import is_constant_name
from gpkit.constraints.interface import Constraint
from gpkit.expression.formula import ColumnFinder
from gpkit.expression.parser import MAX_LENGTH, parse
from gpkit.trees.nodes import (
    CONSTANT,
    FIXED,
    VARIABLE,
    Node,
    Tree,
    constant,
    tree_of,
    variable,
    variables_of,
)
from gpkit.trees.substitution import substituted


@dataclass(frozen=True)
class Template(Constraint):
    tree: Tree  # placeholder k is the variable numbered -1 - k
    placeholders: tuple[tuple[int, ...], ...]  # the columns that each may use

    def check(self, tree: Tree) -> bool:
        return self.match_tree(tree) is not None

    def fill_placeholders(self, fillings: Sequence[Tree]) -> Tree:
        parts = {
            index: fillings[-1 - index] if index < 0 else tree_of([variable(index)])
            for index in variables_of(self.tree)
        }
        return substituted(self.tree, parts)

    def match_tree(self, tree: Tree) -> tuple[Template, list[Tree]] | None:
        """This template with the tree's constants, and what fills its placeholders; or None."""
        fitted, fillings, end = self.tree.copy(), [tree] * len(self.placeholders), len(tree)
        for position in reversed(range(len(fitted))):
            op, _, index, value = fitted[position].tolist()
            if op == VARIABLE and index < 0:
                size = int(np.argmax(np.cumsum(1 - tree["arity"][:end][::-1]) == 1)) + 1
                fillings[-1 - index], end = tree[end - size : end].copy(), end - size
                if not set(variables_of(fillings[-1 - index])) <= set(
                    self.placeholders[-1 - index]
                ):
                    return None
                continue
            end -= 1
            found_op, _, found_index, found_value = tree[end].tolist()
            if op == CONSTANT and found_op in (CONSTANT, FIXED):
                fitted["value"][position] = found_value
                continue
            if (found_op, found_index) != (op, index) or (op == FIXED and found_value != value):
                return None
        return Template(fitted, self.placeholders), fillings


def read_template(text: str, names: Sequence[str], max_size: int) -> Template:
    if not isinstance(text, str) or len(text) > MAX_LENGTH // 100:
        raise ValueError("template must be a short formula, such as 'a*exp(f(x0))*g(x1, x2)'")
    find, placeholders, constants = ColumnFinder(names), dict[str, tuple[int, ...]](), set[str]()

    def replace_call(call: re.Match[str]) -> str:
        if not (is_new_call(call) and is_constant_name(call["name"], False)):
            return call[0]
        name = f"_{call['name']}_"
        if name in placeholders:
            raise ValueError(f"The hole {call['name']} appears twice. Give each its own name")
        placeholders[name] = tuple(
            sorted({find_column(find, *word, names) for word in parse_arguments(call)})
        )
        return name.ljust(len(call[0]))  # so that errors point at the right character

    def read_leaf(name: str, is_quoted: bool) -> Node:
        if name in placeholders and not is_quoted:
            return variable(-1 - list(placeholders).index(name))
        if find(name, is_quoted) is not None or not is_constant_name(name, is_quoted):
            return variable(find_column(find, name, is_quoted, names))
        if name in constants:
            raise ValueError(
                f"The constant {name} appears twice, which a template cannot keep equal"
            )
        constants.add(name)
        return (CONSTANT, 0, 1, 1.0)  # marked, to tell it from a number as written

    try:
        tree = parse(CALL.sub(replace_call, text), read_leaf)
    except ValueError as error:
        raise ValueError(f"Cannot use the template. {error}") from None
    if not placeholders:
        raise ValueError("template must have a hole, such as f(x0). Without one, fit a given form")
    if len(tree) > max_size:
        raise ValueError(f"The template has {len(tree)} nodes, and max_size is {max_size}")
    tree["op"][(tree["op"] == CONSTANT) & (tree["index"] == 0)] = FIXED
    tree[tree["op"] == CONSTANT] = constant(1.0)
    return Template(tree, tuple(placeholders.values()))
