"""The six mutations of a tree."""

import math
from typing import NamedTuple

import numpy as np

from gpkit._jit import subroutine
from gpkit.trees.depth import ancestors
from gpkit.trees.generate import put_subtree
from gpkit.trees.nodes import CONSTANT, Tree, put_node, subtree_start
from gpkit.trees.primitives import Limits, Primitives, pick, put_terminal

MUTATIONS = ("function", "terminal", "swap", "grow", "gaussian", "trunc")
FUNCTION, TERMINAL, SWAP, GROW, GAUSSIAN, TRUNC = range(len(MUTATIONS))


class Strength(NamedTuple):
    """How much one mutation changes."""

    node_rate: float = 0.0  # p_n, the chance of each node that can change; 0 is exactly one node
    sigma: float = 0.1  # the standard deviation of the noise on a constant
    grow_depth: int = 4  # the greatest depth of a new subtree


@subroutine
def mutate(
    kind: int,
    tree: Tree,
    out: Tree,
    primitives: Primitives,
    limits: Limits,
    strength: Strength,
    rng: np.random.Generator,
) -> int:
    """Write a mutant of `tree` and return its length. It is a copy if no node can change.

    `out` is apart from `tree`, with room for it and for `limits.size`.
    """
    turn = 0  # how many nodes to pass over, when exactly one is to change
    if strength.node_rate == 0:
        for position in range(len(tree)):
            turn += _can_change(kind, tree, position, primitives.functions)
        turn = int(rng.random() * turn)
    at = 0
    for position in range(len(tree)):
        out[at] = tree[position]
        root, at = at, at + 1
        if not _can_change(kind, tree, position, primitives.functions):
            continue
        turn -= 1
        if turn != -1 if strength.node_rate == 0 else rng.random() >= strength.node_rate:
            continue
        if kind == FUNCTION:
            pool, arity = primitives.functions, out[root]["arity"] + 0  # as int64, to compile once
            present = _place_in(pool, out, root)
            chosen = pick(pool, primitives.function_weights, arity, arity, present, rng)
            if chosen >= 0:
                out[root] = pool[chosen]
        elif kind == SWAP:
            arity = out[root]["arity"]
            one = int(rng.random() * arity)
            swap_arguments(out, root, one, (one + 1 + int(rng.random() * (arity - 1))) % arity)
        elif kind == GAUSSIAN:
            out[root]["value"] += draw_normal(strength.sigma, rng)
        elif kind == GROW:
            start = subtree_start(out, root)
            depth = min(strength.grow_depth, limits.depth - ancestors(tree, position))
            size = max(limits.size - start - (len(tree) - 1 - position), 1)
            at = put_subtree(out, start, primitives, Limits(depth, size), 0, rng)
        else:  # TERMINAL or TRUNC
            present = _place_in(primitives.terminals, out, root)
            at = put_terminal(out, subtree_start(out, root), primitives, present, rng)
    return at


@subroutine
def _can_change(kind: int, tree: Tree, position: int, functions: Tree) -> bool:
    op, arity = tree[position]["op"], tree[position]["arity"]
    if kind == FUNCTION:
        for k in range(len(functions)):
            if functions[k]["arity"] == arity and functions[k]["op"] != op:
                return True
    return (
        (kind == GROW)
        | ((kind == TERMINAL) & (arity == 0))
        | ((kind == SWAP) & (arity > 1))
        | ((kind == GAUSSIAN) & (op == CONSTANT))
        | ((kind == TRUNC) & (arity > 0))
    )


@subroutine
def _place_in(pool: Tree, tree: Tree, position: int) -> int:
    """Find a node in a pool, or give -1. A random constant is new each time, so is never found."""
    node = tree[position]
    for k in range(len(pool)):
        same = (pool[k]["op"] == node["op"]) & (pool[k]["index"] == node["index"])
        if same & (pool[k]["value"] == node["value"]) & (node["op"] != CONSTANT):
            return k
    return -1


@subroutine
def draw_normal(sigma: float, rng: np.random.Generator) -> float:
    """Box and Muller's transform: `rng.normal` takes far longer to compile."""
    radius = math.sqrt(-2 * math.log(1 - rng.random()))
    return sigma * radius * math.cos(2 * math.pi * rng.random())


@subroutine
def swap_arguments(tree: Tree, root: int, one: int, other: int) -> None:
    """Exchange two of a function's arguments, numbered from the last, in place."""
    start = stop = root
    left_size = right_size = 0
    for argument in range(max(one, other) + 1):  # from the last argument back
        end, start = start, subtree_start(tree, start - 1)
        left_size = end - start
        if argument == min(one, other):
            stop, right_size = end, left_size
    _reverse(tree, start, stop)
    _reverse(tree, start, start + right_size)
    _reverse(tree, start + right_size, stop - left_size)
    _reverse(tree, stop - left_size, stop)


@subroutine
def _reverse(tree: Tree, start: int, stop: int) -> None:
    for k in range((stop - start) // 2):
        node = tree[start + k]
        op, arity, index, value = node["op"], node["arity"], node["index"], node["value"]
        tree[start + k] = tree[stop - 1 - k]
        put_node(tree, stop - 1 - k, op, arity, index, value)
