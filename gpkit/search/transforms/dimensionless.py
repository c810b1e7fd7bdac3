"""The target over a product of powers, as a function of the dimensionless groups."""

import math
from dataclasses import dataclass, replace

import numpy as np

from gpkit.constraints.units.dimensionless import DimensionlessGroups
from gpkit.search.evaluator import Evaluator
from gpkit.search.problem import Problem
from gpkit.trees.nodes import Tree, function, tree_of
from gpkit.trees.substitution import substituted

_MIN_USABLE_FRACTION = 0.5  # of the rows, on which the groups must be finite


@dataclass(frozen=True)
class DimensionlessReduction:
    problem: Problem  # weighted so that an error counts as much as in the original
    loss_unit: float  # converts its losses to those of the original
    original: Problem
    groups: DimensionlessGroups

    def invert(self, tree: Tree) -> Tree:
        """The result is not simplified, which would split a free power of a group into several."""
        build, (scale, groups) = self.original.tree_builder.build, self.groups
        tree = substituted(tree, [*map(build, groups)])
        if not scale[0][0]:
            return tree
        return np.concatenate([tree, build(scale), tree_of([function("mul")])], dtype=tree.dtype)


@np.errstate(all="ignore")
def reduce_dimensions(
    evaluator: Evaluator, groups: DimensionlessGroups
) -> DimensionlessReduction | None:
    original, data = evaluator.problem, evaluator.data
    scale, *columns = map(evaluator.evaluate, (groups.scale, *groups.groups))
    table = np.column_stack([*columns, data.y / scale])
    sensitivities = np.abs(scale) * original.loss.compute_residual_weights(data.y)
    is_usable = (np.abs(table) < 1e100).all(axis=1) & (sensitivities < math.inf)
    if not columns or is_usable.mean() < _MIN_USABLE_FRACTION:
        return None
    largest = float(sensitivities[is_usable].max())
    weights = data.weights * (sensitivities / largest) ** 2
    mean_weight = float(weights[is_usable].mean())
    data = replace(data, X=table[:, :-1], y=table[:, -1], weights=weights / mean_weight)
    problem = original.create_subproblem(data.select_rows(is_usable), original.max_size)
    return DimensionlessReduction(problem, largest * largest * mean_weight, original, groups)
