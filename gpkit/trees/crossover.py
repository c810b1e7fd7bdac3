"""Subtree crossover. `out` is apart from the parents, with room for them and for `limits.size`."""

import numpy as np

from gpkit._jit import subroutine
from gpkit.trees.depth import ancestors, subtree_depth
from gpkit.trees.nodes import Tree, copy_nodes, subtree_start
from gpkit.trees.primitives import Limits

UNBIASED = -1.0  # as a `function_bias`: every node is as likely as any other


@subroutine
def pick_node(tree: Tree, function_bias: float, rng: np.random.Generator) -> int:
    """Draw a position: a function's with chance `function_bias`, or else a leaf's."""
    biased = function_bias >= 0 and len(tree) > 1
    wants_function = biased and rng.random() < function_bias
    while True:
        position = int(rng.random() * len(tree))
        if not biased or (tree[position]["arity"] > 0) == wants_function:
            return position


@subroutine
def graft(mother: Tree, cut: int, father: Tree, root: int, out: Tree, limits: Limits) -> int:
    """Put the father's subtree at `root` in place of the mother's at `cut`.

    Return the child's length, or 0 if it would pass a limit that the mother keeps.
    """
    gap, start = subtree_start(mother, cut), subtree_start(father, root)
    if len(mother) - (cut - gap) + (root - start) > limits.size:
        return 0
    room = limits.depth - ancestors(mother, cut)
    if root - start >= room and subtree_depth(father, start, root + 1, out) > room:
        return 0
    at = copy_nodes(mother, 0, gap, out, 0)
    at = copy_nodes(father, start, root + 1, out, at)
    return copy_nodes(mother, cut + 1, len(mother), out, at)


@subroutine
def crossover(
    mother: Tree,
    father: Tree,
    out: Tree,
    limits: Limits,
    function_bias: float,
    tries: int,
    rng: np.random.Generator,
) -> int:
    """Write one child and return its length. If no try fits the limits, it is the mother."""
    for _ in range(tries):
        cut, root = pick_node(mother, function_bias, rng), pick_node(father, function_bias, rng)
        length = graft(mother, cut, father, root, out, limits)
        if length:
            return length
    return copy_nodes(mother, 0, len(mother), out, 0)
