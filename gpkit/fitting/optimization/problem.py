"""One form with its parameters, rows and loss."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from gpkit.fitting.dataset import Dataset
from gpkit.fitting.losses import Loss
from gpkit.fitting.optimization.grouped import GroupedOptimizer, evaluate_rows
from gpkit.fitting.optimization.levenberg_marquardt import create_fit_workspace
from gpkit.fitting.optimization.parameter_map import ParameterMap
from gpkit.trees.evaluate import evaluate
from gpkit.trees.nodes import Floats, Tree

_RELATIVE_ROUNDING, _FLOOR_ROW_COUNT = 1e-13, 1024


@dataclass(frozen=True)
class FitProblem:
    """Every row has weight, and every group has rows. `values` are groups by parameters."""

    tree: Tree
    parameter_map: ParameterMap
    data: Dataset
    codes: NDArray[np.intp]
    group_count: int
    loss: Loss

    def create_optimizer(self) -> GroupedOptimizer:
        workspace = create_fit_workspace(len(self.tree))
        return GroupedOptimizer(self.data, self.codes, self.loss, workspace, self.group_count)

    def count_parameters(self) -> int:
        """The number of values to fit, over all groups."""
        return int(np.where(self.parameter_map.per_group_mask, self.group_count, 1).sum())

    def evaluate(self, values: Floats) -> Floats:
        if self.group_count == 1:
            return evaluate(self.parameter_map.set_parameters(self.tree, values[0]), self.data.X)
        return evaluate_rows(self.tree, self.parameter_map, self.data.X, values[self.codes])

    def compute_loss_floor(self) -> float:
        """The loss of rounding errors, below which fits are equally exact."""
        y = self.data.y[:: len(self.data) // _FLOOR_ROW_COUNT + 1]
        return max(self.loss(y, y * (1 - _RELATIVE_ROUNDING)) - self.loss(y, y), 0.0)

    def sum_by_group(self, row_values: Floats) -> Floats:
        return np.bincount(self.codes, row_values, self.group_count).astype(float)

    def list_group_rows(self) -> list[NDArray[np.intp]]:
        ends = np.bincount(self.codes).cumsum()
        return np.split(np.argsort(self.codes, kind="stable"), ends[:-1])

    def select_groups(self, groups: list[NDArray[np.intp]]) -> Self:
        """Return the problem with one group for each array of rows."""
        codes = np.repeat(np.arange(len(groups)), [len(rows) for rows in groups])
        data = self.data.select_rows(np.concatenate(groups))
        return replace(self, data=data, codes=codes, group_count=len(groups))

    def pin_parameters(self, is_pinned: NDArray[np.bool_], values: Floats) -> Floats:
        """Return bounds for each group that hold the marked parameters at `values`."""
        is_pinned = np.broadcast_to(is_pinned, values.shape)
        return np.where(is_pinned[:, None], values[:, None], self.parameter_map.bounds)
