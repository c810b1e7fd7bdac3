"""Find the constants of a tree that are one parameter."""

from gpkit.trees.nodes import CONSTANT, Tree


def find_tied_constants(tree: Tree) -> list[int]:
    """Return a parameter index for each constant. Equal constants share one."""
    indices: dict[float, int] = {}
    values = tree["value"][tree["op"] == CONSTANT].tolist()
    return [indices.setdefault(value, len(indices)) for value in values]
