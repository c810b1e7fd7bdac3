"""Transforms that derive an easier problem, and map its solutions back."""

from typing import Protocol

from gpkit.search.problem import Problem
from gpkit.trees.nodes import Tree


class ProblemTransform(Protocol):
    """It is constructed from a problem, on whose data its parameters depend."""

    @property
    def problem(self) -> Problem:
        """The derived problem."""

    def invert(self, tree: Tree) -> Tree:
        """Rewrite a formula for the derived problem as one for the original."""
