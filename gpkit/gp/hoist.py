"""Hoist mutation, for untyped and typed trees."""

import numpy as np

from gpkit._jit import subroutine
from gpkit.gp.grammar import Grammar
from gpkit.gp.typed_variation import MAX_POINT_DRAWS, get_node_type
from gpkit.trees.crossover import graft, pick_node
from gpkit.trees.nodes import Tree, copy_nodes, subtree_start
from gpkit.trees.primitives import Limits


@subroutine
def hoist_subtree(
    tree: Tree, out: Tree, grammar: Grammar | None, limits: Limits, rng: np.random.Generator
) -> int:
    """Replace a function's subtree with a descendant of the same type, and return the length."""
    for _ in range(MAX_POINT_DRAWS if len(tree) > 1 else 0):
        cut = pick_node(tree, 1.0, rng)
        start = subtree_start(tree, cut)
        root = start + int(rng.random() * (cut - start))
        if grammar is not None:  # noqa: SIM102  Numba prunes only a plain test for None
            if get_node_type(grammar, tree, cut) != get_node_type(grammar, tree, root):
                continue
        return graft(tree, cut, tree, root, out, limits)
    return copy_nodes(tree, 0, len(tree), out, 0)
