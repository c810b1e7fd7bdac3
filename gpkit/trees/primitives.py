"""What trees are made of, and how large they may be, in a form that kernels can read."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpkit._jit import subroutine
from gpkit.operators.table import OPERATORS
from gpkit.trees.nodes import CONSTANT, Floats, Node, Tree, tree_of


class Primitives(NamedTuple):
    """Nodes to pick from, in proportion to their weights. Build it with `primitives_of`."""

    functions: Tree
    function_weights: Floats
    terminals: Tree  # a CONSTANT among them stands for a fresh number from `low` to `high`
    terminal_weights: Floats
    low: float
    high: float
    leaf_chance: float  # how often `grow` ends a branch that could go on


class Limits(NamedTuple):
    """The largest tree allowed. Depth counts nodes, so a lone leaf has depth 1."""

    depth: int
    size: int


def primitives_of(
    opcodes: Sequence[int],
    terminals: Sequence[Node],
    *,
    arities: Sequence[int] | None = None,
    function_weights: Sequence[float] | Floats | None = None,
    terminal_weights: Sequence[float] | Floats | None = None,
    constant_range: tuple[float, float] = (-1.0, 1.0),
    leaf_chance: float | None = None,
) -> Primitives:
    """Gather functions and terminals: `variable(k)`, `fixed(2.0)`, `constant(0.0)` or any leaf.

    Opcodes past the built-in operators need `arities`. Weights default to 1, and `leaf_chance` to
    the terminals' share of all the weight, as in Koza's grow method.
    """
    if arities is None:
        arities = [OPERATORS[code].arity for code in opcodes]
    functions = [(code, arity, 0, 0.0) for code, arity in zip(opcodes, arities, strict=True)]
    if any(arity < 1 for arity in arities):
        raise ValueError("A primitive without arguments belongs among the terminals")
    inner = _weights("function", function_weights, len(functions))
    outer = _weights("terminal", terminal_weights, len(terminals))
    low, high = map(float, constant_range)
    if not 0 <= high - low < math.inf:
        raise ValueError(f"The range of constants must be finite, low first, not {constant_range}")
    if leaf_chance is None:
        leaf_chance = outer.sum() / (outer.sum() + inner.sum())
    return Primitives(
        tree_of(functions), inner, tree_of(terminals), outer, low, high, float(leaf_chance)
    )


def _weights(kind: str, given: Sequence[float] | Floats | None, count: int) -> Floats:
    if count == 0:
        raise ValueError(f"Trees need at least one {kind}")
    weights = np.ones(count) if given is None else np.array(given, dtype=float)
    if weights.shape != (count,) or not (weights.min() >= 0 and 0 < weights.sum() < math.inf):
        raise ValueError(f"Give each {kind} a finite weight, none negative and not all 0")
    return weights


@subroutine
def pick(
    pool: Tree, weights: Floats, fewest: int, most: int, avoid: int, rng: np.random.Generator
) -> int:
    """Draw a place in `pool`, other than `avoid`, with an arity in range; -1 if there is none."""
    total = 0.0
    for k in range(len(pool)):
        if fewest <= pool[k]["arity"] <= most and k != avoid:
            total += weights[k]
    left, chosen = total * rng.random(), -1
    for k in range(len(pool)):
        if fewest <= pool[k]["arity"] <= most and k != avoid and weights[k] > 0:
            chosen = k
            left -= weights[k]
            if left < 0:
                break
    return chosen


@subroutine
def put_terminal(
    out: Tree, at: int, primitives: Primitives, avoid: int, rng: np.random.Generator
) -> int:
    """Write a random terminal, the one numbered `avoid` only if it is alone; return `at + 1`."""
    chosen = pick(primitives.terminals, primitives.terminal_weights, 0, 0, avoid, rng)
    out[at] = primitives.terminals[avoid if chosen < 0 else chosen]
    if out[at]["op"] == CONSTANT:
        out[at]["value"] = primitives.low + (primitives.high - primitives.low) * rng.random()
    return at + 1
