"""Random trees. Each subroutine writes into `out`, which has room for `limits.size` nodes."""

import numpy as np

from gpkit._jit import subroutine
from gpkit.trees.nodes import Tree
from gpkit.trees.primitives import Limits, Primitives, pick, put_terminal


@subroutine
def put_subtree(
    out: Tree,
    at: int,
    primitives: Primitives,
    limits: Limits,
    sure_depth: int,
    rng: np.random.Generator,
) -> int:
    """Write a random subtree at `at`, and return where it ends.

    Nodes down to `sure_depth` are functions, wherever the limits leave room for one.
    """
    # Functions that await arguments are stacked at the far end, counting those in `index`.
    end = top = at + limits.size
    spare = limits.size - 1
    while True:
        depth, chosen = end - top + 1, -1
        if depth < limits.depth and (depth <= sure_depth or rng.random() >= primitives.leaf_chance):
            chosen = pick(primitives.functions, primitives.function_weights, 1, spare, -1, rng)
        if chosen >= 0:
            top -= 1
            out[top] = primitives.functions[chosen]
            out[top]["index"] = out[top]["arity"]
            spare -= out[top]["arity"]
            continue
        at = put_terminal(out, at, primitives, -1, rng)
        while top < end:
            out[top]["index"] -= 1
            if out[top]["index"]:
                break
            out[at] = out[top]
            at, top = at + 1, top + 1
        if top == end:
            return at


@subroutine
def grow(out: Tree, primitives: Primitives, limits: Limits, rng: np.random.Generator) -> int:
    """A function at the root, and branches of any length within the limits."""
    return put_subtree(out, 0, primitives, limits, 1, rng)


@subroutine
def full(out: Tree, primitives: Primitives, limits: Limits, rng: np.random.Generator) -> int:
    """Every leaf at the depth limit, as far as the size limit allows."""
    return put_subtree(out, 0, primitives, limits, limits.depth, rng)


@subroutine
def ramped(
    out: Tree, place: int, primitives: Primitives, limits: Limits, rng: np.random.Generator
) -> int:
    """The tree at `place` in a population: grown and full in turn, at each depth from 2 up."""
    depth = min(2 + place // 2 % max(limits.depth - 1, 1), limits.depth)
    sure_depth = depth if place % 2 else 1
    return put_subtree(out, 0, primitives, Limits(depth, limits.size), sure_depth, rng)
