"""The arguments of chosen operators in a form, as functions of the form's parameters."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from gpkit.fitting.optimization.grouped import differentiate_rows, evaluate_rows
from gpkit.fitting.optimization.parameter_map import FIXED_CONSTANT, ParameterMap
from gpkit.operators.table import OPCODES
from gpkit.trees.nodes import CONSTANT, VARIABLE, Floats, Tree, function, subtree_start, tree_of


class Subtree(NamedTuple):
    """Its methods take a row of all the form's parameter `values` for each row of `X`."""

    tree: Tree
    parameter_map: ParameterMap

    @property
    def parameters(self) -> list[int]:
        """Those that it uses; none if it does not depend on the inputs."""
        used = set(self.parameter_map.indices.tolist()) - {FIXED_CONSTANT}
        return sorted(used) if VARIABLE in self.tree["op"] else []

    def evaluate(self, X: Floats, values: Floats) -> Floats:
        return evaluate_rows(self.tree, self.parameter_map, X, values)

    def differentiate(self, X: Floats, values: Floats, parameter: int) -> Floats:
        return differentiate_rows(self.tree, self.parameter_map, X, values)[:, parameter]


def iterate_arguments(
    tree: Tree, parameter_map: ParameterMap, operators: Collection[str]
) -> Iterator[Subtree]:
    """Yield each call's first argument; for two arguments, their difference."""
    codes = {OPCODES[name] for name in operators}
    for position in (i for i, op in enumerate(tree["op"].tolist()) if op in codes):
        start, stop, arity = subtree_start(tree, position), position, tree["arity"][position]
        if arity == 3:
            stop = subtree_start(tree, subtree_start(tree, position - 1) - 1)
        first, last = (np.count_nonzero(tree["op"][:end] == CONSTANT) for end in (start, stop))
        nodes = tree[start:stop].tolist() + [function("sub")] * int(arity == 2)
        yield Subtree(tree_of(nodes), ParameterMap(parameter_map.indices[first:last]))
