"""The one form of a tree: an array of nodes in postfix order, so a subtree is a slice."""

from collections.abc import Callable, Iterable
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from gpkit._jit import subroutine
from gpkit.operators.python import code_of, record_of

# `op` is an opcode or one of the leaf kinds below. `index` is a variable's column.
NODE = np.dtype([("op", "i2"), ("arity", "i2"), ("index", "i4"), ("value", "f8")], align=True)
VARIABLE = -1
CONSTANT = -2  # a number that fitting and mutation may change
FIXED = -3  # an exact number, such as 2 or pi

Tree = NDArray[np.void]
Node = tuple[int, int, int, float]
Floats = NDArray[np.float64]


def variable(index: int) -> Node:
    return (VARIABLE, 0, index, 0.0)


def constant(value: float) -> Node:
    return (CONSTANT, 0, 0, value)


def fixed(value: float) -> Node:
    return (FIXED, 0, 0, value)


def function(name: str) -> Node:
    code = code_of(name)
    return (code, record_of(code).arity, 0, 0.0)


def tree_of(nodes: Iterable[Node]) -> Tree:
    return np.array(list(nodes), dtype=NODE)


def join_trees(trees: list[Tree]) -> tuple[Tree, NDArray[np.int64]]:
    """Copy the trees end to end, for a kernel. Also return where each one ends."""
    nodes = np.frombuffer(bytearray().join(tree.tobytes() for tree in trees), NODE)
    return nodes, np.array([*accumulate(map(len, trees))], np.int64)


def variables_of(tree: Tree) -> list[int]:
    return sorted(set(tree["index"][tree["op"] == VARIABLE].tolist()))


def count_constants(tree: Tree) -> int:
    return int(np.count_nonzero(tree["op"] == CONSTANT))


def fold[Result](tree: Tree, visit: Callable[[Node, list[Result]], Result]) -> Result:
    """Combine each node with its children's results, from the leaves up, at any depth."""
    stack: list[Result] = []
    for node in tree.tolist():
        first = len(stack) - node[1]
        stack[first:] = [visit(node, stack[first:])]
    return stack[0]


@subroutine
def subtree_start(tree: Tree, root: int) -> int:
    """The subtree at `root` is `tree[subtree_start(tree, root) : root + 1]`."""
    missing = int(tree[root]["arity"])
    while missing:
        root -= 1
        missing += tree[root]["arity"] - 1
    return root


@subroutine
def copy_nodes(source: Tree, start: int, stop: int, target: Tree, at: int) -> int:
    """Copy `source[start:stop]` to `target[at:]`, and return where the copy ends."""
    for position in range(start, stop):  # a slice assignment takes seconds to compile
        target[at] = source[position]
        at += 1
    return at


@subroutine
def put_node(target: Tree, at: int, op: int, arity: int, index: int, value: float) -> int:
    """Write one node, and return the next position."""
    node = target[at]
    node["op"], node["arity"], node["index"], node["value"] = op, arity, index, value
    return at + 1
