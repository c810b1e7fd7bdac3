"""The interface for fitting the constants of a tree."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from gpkit.fitting.dataset import CHUNK_ROW_COUNT, Dataset
from gpkit.fitting.likelihoods import LIKELIHOODS
from gpkit.fitting.linear.covariance import estimate_covariance, factor_normal_matrix
from gpkit.fitting.losses import Loss
from gpkit.fitting.optimization.levenberg_marquardt import (
    NORMAL,
    FitWorkspace,
    create_fit_workspace,
    run_minimizations,
)
from gpkit.fitting.optimization.objective import Objective
from gpkit.fitting.optimization.parameter_map import FitResult, ParameterMap
from gpkit.fitting.optimization.sample import Sample, create_sample
from gpkit.trees.evaluate import evaluate, with_used_columns
from gpkit.trees.nodes import CONSTANT, Tree, constant, tree_of

_MAX_CHUNKED_STEPS = 6  # the start comes from a sample, so it is close
_NEGLIGIBLE_STEP = 0.1  # in standard errors


class Optimizer:
    """Fits any number of trees to one dataset under one loss. It belongs to one thread."""

    def __init__(self, data: Dataset, loss: Loss, workspace: FitWorkspace) -> None:
        self.data, self.loss, self.workspace = data, loss, workspace

    @cached_property
    def sample(self) -> Sample:
        return create_sample(self.data, self.loss)

    def fit(
        self,
        tree: Tree,
        parameter_map: ParameterMap | None = None,
        *,
        max_iterations: int = 60,
        tolerance: float = 1e-12,
        linear_first: bool = False,
    ) -> FitResult:
        """Descend from the tree's constants, until a step gains under `tolerance` of the loss.

        Without a `parameter_map`, every constant is free. `linear_first` starts by solving for
        the constants that act linearly, which suits a tree that was never fitted.
        """
        if parameter_map is not None or self.loss.name not in LIKELIHOODS:
            parameter_map = parameter_map or ParameterMap.create_identity(tree)
            return self._fit_mapped(tree, parameter_map, max_iterations, tolerance)
        workspace = self.workspace
        [(tree, loss)] = run_minimizations(
            [tree], self.sample, workspace, max_iterations, tolerance, linear_first
        )
        count = np.count_nonzero(tree["op"] == CONSTANT)
        return FitResult(
            tree, loss, normal_matrix=workspace.matrices[NORMAL, :count, :count].copy()
        )

    def fit_batch(
        self, trees: list[Tree], max_iterations: int, tolerance: float
    ) -> list[FitResult]:
        """As `fit`, in one call of the kernel. The results have no normal matrices."""
        if self.loss.name not in LIKELIHOODS:
            return [self.fit(t, max_iterations=max_iterations, tolerance=tolerance) for t in trees]
        pairs = run_minimizations(trees, self.sample, self.workspace, max_iterations, tolerance)
        return [FitResult(*pair) for pair in pairs]

    def fork_with_workspace(self, workspace: FitWorkspace) -> Optimizer:
        """Return an optimizer for another thread, which shares the sample."""
        fork = Optimizer(self.data, self.loss, workspace)
        fork.sample = self.sample
        return fork

    @np.errstate(all="ignore")
    def _fit_mapped(
        self, tree: Tree, parameter_map: ParameterMap, max_iterations: int, tolerance: float
    ) -> FitResult:
        data, result = self.data, FitResult(tree.copy(), math.inf)
        if 0 < len(parameter_map.matrix) <= len(data):
            objective = Objective(tree, parameter_map, data, self.loss)
            result = objective.minimize(
                parameter_map.get_parameters(tree), max_iterations, tolerance
            )
        loss = self.loss(data.y, evaluate(result.tree, data.X), data.weights)
        return result._replace(loss=loss if loss < math.inf else math.inf)

    def fit_null_model(self) -> FitResult:
        """Fit a constant. Its loss is the baseline for description lengths."""
        y = self.data.y
        return self.fit(tree_of([constant(np.median(y) or y.mean())]), max_iterations=100)


def fit_constants(
    tree: Tree,
    data: Dataset,
    loss: Loss,
    parameter_map: ParameterMap | None = None,
    *,
    max_iterations: int = 60,
    tolerance: float = 1e-12,
) -> FitResult:
    """`Optimizer.fit` for one tree. Only its columns are copied, and a long table in chunks."""
    compact, columns = with_used_columns(tree, data.X)
    workspace = create_fit_workspace(len(tree))
    if len(data) > CHUNK_ROW_COUNT and parameter_map is None and loss.name in LIKELIHOODS:
        result = _fit_in_chunks(compact, data, columns, loss, workspace)
    else:
        optimizer = Optimizer(replace(data, X=data.X[:, columns]), loss, workspace)
        result = optimizer.fit(
            compact, parameter_map, max_iterations=max_iterations, tolerance=tolerance
        )
    result.tree["index"] = tree["index"]
    return result


def _fit_in_chunks(
    tree: Tree, data: Dataset, columns: list[int], loss: Loss, workspace: FitWorkspace
) -> FitResult:
    """Take Gauss-Newton steps on the sum of the chunks' normal equations."""
    is_constant, best = tree["op"] == CONSTANT, FitResult(tree.copy(), math.inf)
    count, total_weight = int(is_constant.sum()), data.weights.sum()
    for _ in range(_MAX_CHUNKED_STEPS):
        total_loss, equations = 0.0, np.zeros((count + 1, count))
        for chunk in data.iterate_chunks():
            sample = create_sample(replace(chunk, X=chunk.X[:, columns]), loss)
            fraction = float(chunk.weights.sum() / total_weight)
            # No step meets this tolerance, so the kernel only accumulates the equations.
            total_loss += fraction * run_minimizations([tree], sample, workspace, 1, math.inf)[0][1]
            equations += fraction * workspace.matrices[NORMAL, : count + 1, :count]
        if not total_loss < best.loss:
            break
        best = FitResult(tree.copy(), total_loss, normal_matrix=equations[:-1])
        factor = estimate_covariance(factor_normal_matrix(equations[:-1])).factor
        step = factor @ (equations[-1] @ factor)
        if not step @ equations[-1] > _NEGLIGIBLE_STEP**2 * total_loss / len(data):
            break
        tree["value"][is_constant] += step
    return best
