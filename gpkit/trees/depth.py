"""How deep a tree is, and how deep a node lies. Both count nodes, so a lone leaf has depth 1."""

from gpkit._jit import subroutine
from gpkit.trees.nodes import Tree, fold


def depth_of(tree: Tree) -> int:
    return fold(tree, lambda _, depths: 1 + max(depths, default=0))


@subroutine
def ancestors(tree: Tree, position: int) -> int:
    """Count the nodes above the one at `position`."""
    count = later_subtrees = 0
    for k in range(position + 1, len(tree)):
        later_subtrees += 1 - tree[k]["arity"]
        if later_subtrees <= 0:
            count, later_subtrees = count + 1, 0
    return count


@subroutine
def subtree_depth(tree: Tree, start: int, stop: int, scratch: Tree) -> int:
    """The depth of `tree[start:stop]`. It overwrites up to that many nodes of `scratch`."""
    top = depth = 0
    for position in range(start, stop):
        depth = 1
        for _ in range(tree[position]["arity"]):
            top -= 1
            if scratch[top]["index"] >= depth:
                depth = scratch[top]["index"] + 1
        scratch[top]["index"] = depth
        top += 1
    return depth
