"""The interface for fitting a tree whose parameters may differ between groups of rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpkit.fitting.dataset import Dataset
from gpkit.fitting.likelihoods import LIKELIHOODS
from gpkit.fitting.losses import Loss
from gpkit.fitting.optimization.block_descent import run_descents
from gpkit.fitting.optimization.block_equations import ITEMSIZE
from gpkit.fitting.optimization.levenberg_marquardt import FitWorkspace, create_fit_workspace
from gpkit.fitting.optimization.parameter_map import ParameterMap
from gpkit.fitting.optimization.sample import create_sample
from gpkit.trees.evaluate import evaluate
from gpkit.trees.jacobian import jacobian
from gpkit.trees.nodes import (
    CONSTANT,
    Floats,
    Tree,
    constant,
    count_constants,
    function,
    tree_of,
    variable,
)

# The pinball loss is half the sum of squares that its terms describe.
_GRADIENT_SCALES = {"quantile": 0.5}


class GroupedFit(NamedTuple):
    """Near `values`, a step s changes group g's loss by s'Ns - 2 s'gradient. Penalty excluded."""

    values: Floats  # groups by parameters; a shared parameter's column is constant
    loss: float  # as `Optimizer.fit` gives it: inf if the tree is undefined on any row
    group_losses: Floats  # they add up to `loss`
    normal_matrices: Floats  # N = J'WJ of each group, symmetric, with weights that add up to 1
    gradients: Floats  # J'Wr of each group
    converged: bool

    @property
    def centre(self) -> Floats:
        """The centre of each parameter's penalty, which is its mean over the groups."""
        return self.values[0] + (self.values - self.values[0]).mean(axis=0)


class GroupedOptimizer:
    """Fits any number of trees to one dataset under one loss. It belongs to one thread.

    `codes` numbers each row's group from 0, in any order. A group may have no rows.
    """

    def __init__(
        self,
        data: Dataset,
        codes: NDArray[np.intp],
        loss: Loss,
        workspace: FitWorkspace | None = None,
        group_count: int | None = None,
    ) -> None:
        if loss.name not in LIKELIHOODS:
            raise ValueError("Groups cannot be fitted with a custom loss")
        self.data, self.codes, self.loss = data, np.asarray(codes, np.intp), loss
        self.group_count = int(self.codes.max()) + 1 if group_count is None else group_count
        if self.codes.shape != data.y.shape or not (
            0 <= self.codes.min() <= self.codes.max() < self.group_count
        ):
            raise ValueError(f"codes must hold a number below {self.group_count} for each row")
        self.workspace = workspace or create_fit_workspace(1)
        codes = self.codes
        if (codes[1:] < codes[:-1]).any() or not data.weights.all():
            order = np.argsort(codes, kind="stable")
            order = order[data.weights[order] > 0]
            data, codes = data.select_rows(order), codes[order]
        self._sample = create_sample(data, loss)
        self._sorted_codes = np.full(self._sample.columns.nbytes // ITEMSIZE, codes[-1])
        self._sorted_codes[: len(codes)] = codes
        self._ends = np.searchsorted(self._sorted_codes, np.arange(self.group_count), "right")

    def fit(
        self,
        tree: Tree,
        parameter_map: ParameterMap,
        start: Floats | None = None,
        *,
        precisions: Floats | None = None,
        is_linear: NDArray[np.bool_] | None = None,
        bounds: Floats | None = None,
        max_iterations: int = 60,
        tolerance: float = 1e-12,
    ) -> GroupedFit:
        """Minimize `loss + sum(precisions * (values - centre)**2)` over values and centre.

        `start` is (groups, parameters) or one row; by default the tree's constants. For a variance
        tau**2 between groups, and a dispersion s**2 on n rows, the precision is s**2/(n*tau**2).
        Parameters marked `is_linear` (see `find_linear_parameters`) are solved for at every point,
        even with no iterations: variable projection, for losses that are quadratic in them.
        `bounds` replaces those of the map: (2, parameters), or (groups, 2, parameters).
        """
        values = np.empty((1, self.group_count, parameter_map.parameter_count))
        values[0] = parameter_map.get_parameters(tree) if start is None else start
        losses, equations, converged = self._run_descent(
            tree, parameter_map, values, precisions, is_linear, bounds, max_iterations, tolerance
        )
        normal_matrices, gradients = equations[:, :-1], equations[:, -1]
        loss = float(losses.sum())
        return GroupedFit(values[0], loss, losses[0], normal_matrices, gradients, converged)

    def fit_starts(
        self,
        tree: Tree,
        parameter_map: ParameterMap,
        starts: Floats,
        *,
        is_linear: NDArray[np.bool_] | None = None,
        bounds: Floats | None = None,
        max_iterations: int = 60,
        tolerance: float = 1e-12,
    ) -> tuple[Floats, Floats]:
        """`fit` from each of (starts, groups or 1, parameters). Return values and group losses."""
        values = np.empty((len(starts), self.group_count, parameter_map.parameter_count))
        values[:] = starts
        losses, *_ = self._run_descent(
            tree, parameter_map, values, None, is_linear, bounds, max_iterations, tolerance
        )
        return values, losses

    def _run_descent(
        self,
        tree: Tree,
        parameter_map: ParameterMap,
        values: Floats,
        precisions: Floats | None,
        is_linear: NDArray[np.bool_] | None,
        bounds: Floats | None,
        max_iterations: int,
        tolerance: float,
    ) -> tuple[Floats, Floats, bool]:
        # The kernel checks no index.
        k, indices = parameter_map.parameter_count, np.asarray(parameter_map.indices, np.intp)
        if len(indices) != count_constants(tree) or len(set(indices.tolist()) - {-1}) != k:
            raise ValueError("parameter_map needs an index for each constant, with no gaps")
        if bounds is not None and bounds.shape[-2:] != (2, k):
            raise ValueError(f"bounds must end in the shape (2, {k}), not {bounds.shape}")
        if len(tree) > len(self.workspace.free):
            self.workspace = create_fit_workspace(len(tree))._replace(ticks=self.workspace.ticks)
        losses, equations = np.empty(values.shape[:2]), np.empty((self.group_count, k + 1, k))
        converged = run_descents(
            tree,
            self._sample,
            self.workspace,
            self._sorted_codes,
            self._ends,
            _GRADIENT_SCALES.get(self.loss.name, 1.0),
            indices,
            parameter_map.per_group_mask,
            np.zeros(k, bool) if is_linear is None else np.full(k, is_linear, bool),
            np.array(parameter_map.bounds if bounds is None else bounds, float, order="C", ndmin=3),
            np.zeros(k) if precisions is None else np.full(k, precisions, float),
            int(max_iterations),
            float(tolerance),
            values,
            losses,
            equations,
        )
        return losses, equations, converged


def evaluate_rows(tree: Tree, parameter_map: ParameterMap, X: Floats, values: Floats) -> Floats:
    """Evaluate with a row of parameter `values` for each row of `X`, such as `values[codes]`."""
    positions, parameters = parameter_map.find_free_leaves(tree)
    tree = tree.copy()
    tree[positions] = [variable(X.shape[1] + parameter) for parameter in parameters]
    return evaluate(tree, np.hstack([X, values]))


def differentiate_rows(
    tree: Tree, parameter_map: ParameterMap, X: Floats, values: Floats
) -> Floats:
    """The Jacobian of `evaluate_rows`: rows by parameters."""
    nodes, indices = [], iter(parameter_map.indices.tolist())
    for node in tree.tolist():
        if node[0] == CONSTANT and (parameter := next(indices)) >= 0:
            # The derivative by a constant 0 that is added to a column is that by the column.
            nodes += [variable(X.shape[1] + parameter), constant(0.0), function("add")]
        else:
            nodes.append(node)
    return jacobian(tree_of(nodes), np.hstack([X, values])) @ parameter_map.matrix.T
