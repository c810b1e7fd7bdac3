"""The relation between the free parameters of a fit and the constants of a tree."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpkit.trees.nodes import CONSTANT, Floats, Tree

FIXED_CONSTANT = -1


@dataclass(frozen=True)
class ParameterMap:
    """`indices` gives the parameter of each `CONSTANT` leaf.

    Leaves with equal indices are tied, and a leaf with `FIXED_CONSTANT` keeps its value.
    `is_per_group` marks the parameters that `GroupedOptimizer` fits separately for each group.
    """

    indices: NDArray[np.intp]
    lower_bounds: Floats | float = -math.inf
    upper_bounds: Floats | float = math.inf
    is_per_group: NDArray[np.bool_] | bool = False

    @classmethod
    def create_identity(cls, tree: Tree) -> ParameterMap:
        return cls(np.arange(np.count_nonzero(tree["op"] == CONSTANT)))

    @cached_property
    def parameter_count(self) -> int:
        return int(self.indices.max(initial=-1)) + 1

    @cached_property
    def per_group_mask(self) -> NDArray[np.bool_]:
        """`is_per_group`, with an entry for each parameter."""
        return np.full(self.parameter_count, self.is_per_group, dtype=bool)

    @cached_property
    def bounds(self) -> Floats:
        """A row of lower bounds and a row of upper bounds, with an entry for each parameter."""
        bounds = np.empty((2, self.parameter_count))
        bounds[0], bounds[1] = self.lower_bounds, self.upper_bounds
        return bounds

    @cached_property
    def matrix(self) -> Floats:
        """The derivative of each constant, in columns, by each parameter, in rows."""
        return 1.0 * (np.arange(self.parameter_count)[:, None] == self.indices)

    @property
    def is_bounded(self) -> bool:
        return bool(np.isfinite(self.lower_bounds).any() or np.isfinite(self.upper_bounds).any())

    def get_parameters(self, tree: Tree) -> Floats:
        """Read each parameter from its first leaf."""
        return tree["value"][tree["op"] == CONSTANT][self.matrix.argmax(axis=1)]

    def set_parameters(self, tree: Tree, values: Floats) -> Tree:
        """Return a copy of `tree` with each parameter's value in its leaves."""
        tree, (positions, parameters) = tree.copy(), self.find_free_leaves(tree)
        tree["value"][positions] = values[parameters]
        return tree

    def find_free_leaves(self, tree: Tree) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Return the positions in `tree` that parameters set, and the parameter of each."""
        is_free = self.indices != FIXED_CONSTANT
        return np.flatnonzero(tree["op"] == CONSTANT)[is_free], self.indices[is_free]


class FitResult(NamedTuple):
    tree: Tree  # with the fitted constants
    loss: float  # inf if the tree is undefined on any row
    converged: bool = True
    normal_matrix: Floats | None = None  # the lower triangle of J'J, from the compiled optimizer
