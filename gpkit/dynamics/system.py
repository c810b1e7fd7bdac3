"""The right-hand sides of a first-order system, with constants that they may share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gpkit.dynamics.mesh import Indices
from gpkit.fitting.optimization.parameter_map import ParameterMap
from gpkit.trees.nodes import CONSTANT, NODE, Floats, Tree


@dataclass(frozen=True)
class System:
    """One tree for each state, laid end to end. Variables are the states, then the drivers.

    Each `CONSTANT` leaf is its parameter times its entry in `signs`, so that a flux can leave one
    state and enter another.
    """

    nodes: Tree
    ends: Indices
    parameter_map: ParameterMap
    signs: Floats
    parameters: Floats

    @classmethod
    def create(cls, trees: Sequence[Tree], ties: Indices | None = None) -> Self:
        """`ties` gives each constant's parameter. By default, equal nonzero magnitudes are tied."""
        nodes = np.frombuffer(bytearray().join(tree.tobytes() for tree in trees), NODE)
        values = nodes["value"][nodes["op"] == CONSTANT]
        if ties is None:
            keys = [abs(value) or -1 - leaf for leaf, value in enumerate(values.tolist())]
            indices: dict[float, int] = {}
            ties = np.array([indices.setdefault(key, len(indices)) for key in keys], np.intp)
        parameters = np.zeros(ties.max(initial=-1) + 1)
        parameters[ties[::-1]] = values[::-1]
        signs = np.where(values == parameters[ties], 1.0, -1.0)
        ends = np.cumsum([len(tree) for tree in trees])
        return cls(nodes, ends, ParameterMap(ties), signs, parameters)

    def with_parameters(self, parameters: Floats) -> Self:
        """The same structure with other parameters."""
        return replace(self, parameters=parameters)

    def with_positive_parameters(self) -> Self:
        """The same system, with every sign moved to the leaves."""
        signs = np.where(self.parameters < 0, -1.0, 1.0)[self.parameter_map.indices]
        return replace(self, parameters=np.abs(self.parameters), signs=self.signs * signs)

    def list_trees(self) -> list[Tree]:
        """The trees, with the current parameters in their leaves."""
        nodes, ends = self.nodes.copy(), self.ends.tolist()
        values = self.signs * self.parameters[self.parameter_map.indices]
        nodes["value"][nodes["op"] == CONSTANT] = values
        return [nodes[start:end] for start, end in zip([0, *ends], ends, strict=False)]
