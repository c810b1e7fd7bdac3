"""With the rest of a formula held fixed, its residuals say what one subexpression should be."""

import math
from dataclasses import dataclass, replace

import numpy as np

from gpkit.algebra.normal_form import Form
from gpkit.search.evaluator import Evaluator
from gpkit.search.problem import Problem
from gpkit.trees.nodes import Floats, Tree, tree_of, variable
from gpkit.trees.substitution import substituted


@dataclass(frozen=True)
class ResidualTarget:
    problem: Problem
    columns: list[int]  # of the original problem

    def invert(self, tree: Tree) -> Tree:
        return substituted(tree, [tree_of([variable(column)]) for column in self.columns])


def create_residual_target(
    evaluator: Evaluator,
    formula: Form | Tree,
    values: Floats,
    derivative: Floats,
    columns: list[int],
    max_size: int,
) -> ResidualTarget | None:
    """The subexpression has these `values`, and `derivative` is that of the formula by it."""
    weights, residuals = evaluator.linearize_residuals(formula)
    target, sensitivities = (
        values + residuals / (weights * derivative),
        np.abs(weights * derivative),
    )
    is_usable = (np.abs(target) < 1e100) & (sensitivities < math.inf)
    if not is_usable.any():
        return None
    data = replace(evaluator.data, X=evaluator.data.X[:, columns], y=target).select_rows(is_usable)
    precisions = (sensitivities[is_usable] / sensitivities[is_usable].max()) ** 2
    data = replace(data, weights=precisions / precisions.mean())
    return ResidualTarget(evaluator.problem.create_subproblem(data, max_size), columns)
