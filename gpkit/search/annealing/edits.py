"""Random edits of a tree, as tables of patterns that one kernel expands.

A pattern is in postfix order, and takes the position of a random subtree `v`. In it, `a` and `b`
are the operands of `v`, `x` is a random variable, `d` a random subtree of a donor, `k` a random
scale, and `s` stands for each of `_OPERANDS` in turn. `p` is the probe: a constant 0 that a new
term will replace. A number with a decimal point is a constant to fit.
"""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpkit._jit import subroutine
from gpkit.operators.table import OPCODES, OPERATORS, PROTECTED_FORM
from gpkit.search.library.templates import TEMPLATES, Trait
from gpkit.trees.nodes import (
    CONSTANT,
    NODE,
    VARIABLE,
    Node,
    Tree,
    constant,
    copy_nodes,
    fixed,
    function,
    put_node,
    subtree_start,
    variable,
)

MAX_PATTERN_SIZE, MAX_DONATED_SIZE = 16, 15
PROBE_TAG = 1  # in the `index` of a constant
# They take the magnitude of their argument, so that a formula may cross the edge of its domain.
PROTECTED_FUNCTIONS = ("sqrt", "log")
_PLACEHOLDERS = "vabdxk"
_SUBTREE, _FIRST_OPERAND, _SECOND_OPERAND, _DONATED, _RANDOM_VARIABLE, _RANDOM_SCALE = range(6)
_DRAW_COUNT = 8192  # the resolution of the odds
_ROOT_PROBABILITY, _DONOR_PROBABILITY = 0.15, 0.7
_LOG_SCALE_RANGE = 2.5  # either side of 1
_ADD, _SUB, _MUL, _DIV = (OPCODES[name] for name in ("add", "sub", "mul", "div"))

# Each table gives the odds of its patterns, which fall with their size.
# fmt: off
_OPERANDS = {
    "x": 40, "1": 4, "2": 1, "k": 2, "d": 18,
    "x x mul": 6, "x x div": 4, "x x add": 2, "x x sub": 3, "x 1 add": 1, "k x mul": 2,
    "x square": 5, "x cube": 1.5, "x sqrt": 4, "x log": 3, "x sin": 3, "x cos": 3, "x exp": 2,
    "x neg exp": 1, "k x mul neg exp": 1, "x abs": 0.5, "x square x mul": 1, "x x mul x mul": 1,
    "x x mul x div": 1, "x x div square": 1,
    "d x mul": 3, "d x div": 1, "d square": 0.7,
    "d sin": 0.7, "d cos": 0.7, "d sqrt": 0.5, "d log": 0.5, "d exp": 0.3,
}
# Within one term, whose constants are not fitted.
_TERM_EDITS = {
    "s": 10, "v s add": 9, "v s sub": 9, "s v sub": 3, "v s mul": 14, "v s div": 10, "s v div": 3,
    "v square": 1.5, "v cube": 0.4, "v sqrt": 1.5, "v log": 1.2, "v sin": 1.2, "v cos": 1.2,
    "v exp": 1, "v neg exp": 0.6, "v inv": 0.8, "v tanh": 0.1, "v atan": 0.1, "v asin": 0.05,
    "v abs": 0.2, "k v mul sin": 0.5, "k v mul cos": 0.5, "k v mul neg exp": 0.3, "v k pow": 0.5,
    "v s add sqrt": 0.7, "v s add log": 0.7, "v s sub sqrt": 0.4, "v s sub log": 0.4,
    "v s mul sin": 0.5, "v s mul cos": 0.5, "v s add sin": 0.4, "v s add cos": 0.4,
    "v s sub sin": 0.4, "v s sub cos": 0.4,
    "v x s add div": 1, "v x s sub div": 1, "v x s add mul": 0.7, "v x s sub mul": 0.7,
    "v 1 s add div": 1, "v 1 s sub div": 1, "v 1 s sub sqrt div": 0.5, "v 1 s sub sqrt mul": 0.3,
    "v s sin mul": 0.5, "v s cos mul": 0.5, "v s neg exp mul": 0.5, "v s log mul": 0.3,
    "a": 3, "b": 3, "a b add": 0.6, "a b sub": 0.6, "b a sub": 0.4, "a b mul": 0.6,
    "a b div": 0.6, "b a div": 0.4,
    "a sin": 0.4, "a cos": 0.4, "a sqrt": 0.4, "a log": 0.4, "a exp": 0.3, "a square": 0.4,
}
# Anywhere in the formula, before all of its constants are fitted again.
_FORMULA_EDITS = {
    "a": 16, "b": 16, "s": 1, "1.0 v mul": 2, "v 0.0 add": 2, "v 1.0 pow": 1.5,
    "v x 0.0 pow mul": 1, "v sqrt": 1, "v log": 1, "v square": 0.5, "v inv": 1, "v exp": 0.3,
    "a sqrt": 0.5, "a log": 0.5, "a inv": 0.3, "a 0.5 pow": 0.3,
}
_WRAPPER_ODDS = 0.4
# Where a new term can go. With the probe at 0, each leaves a positive subtree as it is.
_INSERTIONS = {
    "v p add": 10, "v 1 p add mul": 1, "v 1 p add div": 3, "v 1 p add sqrt mul": 1,
    "v 1 p add sqrt div": 0.7, "v p exp mul": 0.7, "v square p add sqrt": 1.5, "v inv p add inv": 1,
}
# fmt: on


class EditTable(NamedTuple):
    patterns: Tree  # a row for each
    sizes: NDArray[np.int64]
    draws: NDArray[np.int16]  # pattern indices, each as often as its odds


class EditTables(NamedTuple):
    term: EditTable
    formula: EditTable
    insertion: EditTable


def _parse_token(token: str) -> Node:
    if token in _PLACEHOLDERS:
        return variable(_PLACEHOLDERS.index(token))
    if token == "p":
        return (CONSTANT, 0, PROBE_TAG, 0.0)
    if token[0].isdigit():
        return constant(float(token)) if "." in token else fixed(float(token))
    return function(PROTECTED_FORM[token] if token in PROTECTED_FUNCTIONS else token)


def _expand_operands(edits: dict[str, float]) -> Iterator[tuple[list[str], float]]:
    total = sum(_OPERANDS.values())
    for text, odds in edits.items():
        tokens = text.split()
        for operand, share in _OPERANDS.items() if "s" in tokens else [("", total)]:
            yield [t for k in tokens for t in (operand.split() if k == "s" else [k])], odds * share


def _create_table(edits: dict[str, float], functions: tuple[str, ...]) -> EditTable:
    allowed = [
        (tokens, odds)
        for tokens, odds in _expand_operands(edits)
        if all(token in functions for token in tokens if token in OPCODES)
    ]
    patterns = np.zeros((len(allowed), MAX_PATTERN_SIZE), NODE)
    nodes = {token: _parse_token(token) for token in {t for ts, _ in allowed for t in ts}}
    for pattern, (tokens, _) in zip(patterns, allowed, strict=True):
        pattern[: len(tokens)] = [nodes[token] for token in tokens]
    cumulative = np.cumsum([odds for _, odds in allowed])
    quantiles = (np.arange(_DRAW_COUNT) + 0.5) * (cumulative[-1] / _DRAW_COUNT)
    draws = np.searchsorted(cumulative, quantiles).astype(np.int16)
    return EditTable(patterns, np.array([len(tokens) for tokens, _ in allowed]), draws)


def _list_wrappers() -> dict[str, float]:
    """Bend a subtree where it is large, or where it is small, by a function that starts linear."""
    wrappers = {}
    for template in (t for t in TEMPLATES if Trait.NEAR_IDENTITY in t.traits):
        text = " ".join(
            "u" if op == VARIABLE else OPERATORS[op].name if arity else f"{value:g}"
            for op, arity, _, value in template.tree.tolist()
        )
        for argument, join in (("k v mul", "mul"), ("k v div", "div")):
            tokens = (argument if token == "u" else token for token in text.split())
            wrappers[" ".join(["1.0", *tokens, join])] = _WRAPPER_ODDS
    return wrappers


@cache
def create_edit_tables(functions: tuple[str, ...]) -> EditTables:
    """Keep the patterns that these functions can express. They must include add and mul."""
    return EditTables(
        *(
            _create_table(edits, functions)
            for edits in (_TERM_EDITS, _FORMULA_EDITS | _list_wrappers(), _INSERTIONS)
        )
    )


@subroutine
def draw_index(count: int, rng: np.random.Generator) -> int:
    return int(rng.random() * count)


@subroutine
def draw_position(tree: Tree, rng: np.random.Generator) -> int:
    return len(tree) - 1 if rng.random() < _ROOT_PROBABILITY else draw_index(len(tree), rng)


@subroutine
def apply_edit(
    tree: Tree,
    root: int,
    donor: Tree,
    out: Tree,
    table: EditTable,
    column_count: int,
    rng: np.random.Generator,
) -> int:
    """Edit the subtree at `root`. Return the new size, or 0 if the pattern does not apply."""
    pattern = table.draws[draw_index(_DRAW_COUNT, rng)]
    start, arity = subtree_start(tree, root), tree[root]["arity"]
    end = copy_nodes(tree, 0, start, out, 0)
    for position in range(table.sizes[pattern]):
        node = table.patterns[pattern, position]
        if node["op"] != VARIABLE:
            out[end] = node
            end += 1
        elif node["index"] == _RANDOM_VARIABLE:
            end = put_node(out, end, VARIABLE, 0, draw_index(column_count, rng), 0.0)
        elif node["index"] == _SUBTREE:
            end = copy_nodes(tree, start, root + 1, out, end)
        elif node["index"] == _RANDOM_SCALE:
            scale = math.exp(_LOG_SCALE_RANGE * (2 * rng.random() - 1))
            end = put_node(out, end, CONSTANT, 0, 0, scale)
        elif node["index"] == _DONATED:
            source = donor if rng.random() < _DONOR_PROBABILITY else tree
            last = draw_index(len(source), rng)
            if source[last]["arity"] == 0:  # a second draw, as other patterns give leaves
                last = draw_index(len(source), rng)
            first = subtree_start(source, last)
            if last - first >= MAX_DONATED_SIZE or source[last]["op"] == CONSTANT:
                return 0
            end = copy_nodes(source, first, last + 1, out, end)
        elif not node["index"] <= arity <= 2:
            return 0
        else:
            middle = subtree_start(tree, root - 1)
            is_last = node["index"] == arity
            end = copy_nodes(
                tree, middle if is_last else start, root if is_last else middle, out, end
            )
    return copy_nodes(tree, root + 1, len(tree), out, end)


@subroutine
def fold_constants(tree: Tree, size: int) -> int:
    """Merge constants in place. Under a function, the argument stands in until it is fitted."""
    end = 0
    for position in range(size):
        op, arity, leaf_count = tree[position]["op"], tree[position]["arity"], 0
        while leaf_count < arity and tree[end - 1 - leaf_count]["op"] <= CONSTANT:
            leaf_count += 1
        if arity and leaf_count == arity:
            a, b = tree[end - arity]["value"], tree[end - 1]["value"]
            if op in (_ADD, _SUB):
                a = a + b if op == _ADD else a - b
            elif op in (_MUL, _DIV):
                a = a * b if op == _MUL else a / b
            end = put_node(tree, end - arity, CONSTANT, 0, 0, a)
            continue
        tree[end] = tree[position]
        end += 1
        if op == _MUL and tree[end - 2]["op"] == _MUL:
            first = subtree_start(tree, end - 1)
            if has_coefficient(tree, end - 1) and has_coefficient(tree, end - 2):
                tree[first + 1]["value"] *= tree[first]["value"]
                end = copy_nodes(tree, first + 1, end - 1, tree, first)
    return end


@subroutine
def has_coefficient(tree: Tree, root: int) -> bool:
    """Whether the subtree is a constant times something."""
    return tree[root]["op"] == _MUL and tree[subtree_start(tree, root - 1) - 1]["op"] == CONSTANT
