"""Put trees in place of a tree's variables."""

from collections.abc import Mapping, Sequence

import numpy as np

from gpkit.trees.nodes import VARIABLE, Tree


def substituted(tree: Tree, parts: Sequence[Tree] | Mapping[int, Tree]) -> Tree:
    pieces = [
        parts[column] if op == VARIABLE else tree[place : place + 1]
        for place, (op, _, column, _) in enumerate(tree.tolist())
    ]
    return np.concatenate(pieces, dtype=tree.dtype)
