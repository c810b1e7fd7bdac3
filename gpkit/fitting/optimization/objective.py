"""Least squares on the parameters of a `ParameterMap`, under any loss, to full precision.

The compiled optimizer trades accuracy for speed. Here SciPy works on the Jacobian itself.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
lazy from scipy.optimize import least_squares, leastsq

from gpkit.expression.infix import SATURATING
from gpkit.fitting.dataset import Dataset
from gpkit.fitting.linear.least_squares import compute_norms, solve_least_squares
from gpkit.fitting.losses import Loss
from gpkit.fitting.optimization.parameter_map import FitResult, ParameterMap
from gpkit.operators.python import record_of
from gpkit.trees.evaluate import blank_columns, columns_of, evaluate_many, workspace
from gpkit.trees.jacobian import jacobian_on
from gpkit.trees.nodes import CONSTANT, Floats, Node, Tree, fold

_REJECTED_RESIDUAL = 1e100  # makes the solver shorten a step that left the formula's domain
_FULL_TOLERANCE, _PROJECTED_TOLERANCE, _RANK_TOLERANCE = 1e-15, 1e-10, 1e-14
_DIFFERENCE_STEP = 1e-4  # for the derivative of a loss, as a fraction of the typical error
_MAX_POLISHING_STEPS = 20
_MINPACK_OUT_OF_EVALUATIONS = 5


def find_linear_parameters(tree: Tree, parameter_map: ParameterMap) -> NDArray[np.bool_]:
    """Mark as many parameters as possible such that the tree is linear in all of them at once."""
    is_linear = np.zeros(len(parameter_map.matrix) + 1, dtype=bool)  # the last is FIXED_CONSTANT

    def compute_degree(node: Node, degrees: list[int]) -> int:
        if not degrees:
            return int(node[0] == CONSTANT and is_linear[next(indices)])
        name = SATURATING.get(record_of(node[0]).name, record_of(node[0]).name)
        if name in ("add", "sub", "neg"):
            return max(degrees)
        if name == "mul" or (name == "div" and not degrees[1]):
            return sum(degrees)
        if name == "if_else" and not degrees[0]:
            return max(degrees)
        return 2 * any(degrees)

    for parameter in range(len(is_linear) - 1):
        is_linear[parameter], indices = True, iter(parameter_map.indices)
        is_linear[parameter] = fold(tree, compute_degree) <= 1
    return is_linear[:-1]


class Objective:
    """One tree on one dataset. Use it under `np.errstate(all="ignore")`.

    The loss of its results is a sum of squares relative to that of `y`.
    """

    def __init__(self, tree: Tree, parameter_map: ParameterMap, data: Dataset, loss: Loss) -> None:
        self.tree, self.parameter_map, self.data, self.loss = tree.copy(), parameter_map, data, loss
        self._is_squared = loss == Loss()
        self.is_linear = find_linear_parameters(tree, parameter_map)
        self.is_linear &= self._is_squared and not parameter_map.is_bounded
        self._leaves, self._leaf_parameters = parameter_map.find_free_leaves(tree)
        root_weights = np.sqrt(data.weights)
        self._root_weights = root_weights / (compute_norms(root_weights * data.y) or 1.0)
        self._min_losses = loss.compute_row_losses(data.y, data.y)
        self._columns, self._output = columns_of(data.X), blank_columns(1, len(data))
        self._ends, self._workspace = np.array([len(tree)]), workspace(len(tree))

    def get_parameters(self, result: FitResult) -> Floats:
        return self.parameter_map.get_parameters(result.tree)

    def create_result(self, parameters: Floats, converged: bool = False) -> FitResult:
        loss = _sum_squares(self.compute_residuals(parameters))
        return FitResult(self.tree.copy(), loss, converged)

    def _predict(self, parameters: Floats) -> Floats:
        self.tree["value"][self._leaves] = parameters[self._leaf_parameters]
        evaluate_many(self.tree, self._ends, self._columns, self._workspace, self._output)
        return self._output.floats[0, : len(self.data)]

    def _compute_deviance_residuals(self, predicted: Floats) -> Floats:
        """Signed square roots of the rows' losses, which make any loss a sum of squares."""
        errors = predicted - self.data.y
        if self._is_squared or not np.isfinite(errors).all():
            return errors
        losses = self.loss.compute_row_losses(self.data.y, predicted) - self._min_losses
        return np.copysign(np.sqrt(np.maximum(losses, 0)), errors)

    def compute_residuals(self, parameters: Floats) -> Floats:
        return self._root_weights * self._compute_deviance_residuals(self._predict(parameters))

    def compute_jacobian(self, parameters: Floats) -> Floats:
        """A row of the residuals' derivatives for each parameter."""
        self.tree["value"][self._leaves] = parameters[self._leaf_parameters]
        by_constant = jacobian_on(self.tree, self._columns)[:, : len(self.data)]
        jacobian = (self.parameter_map.matrix @ by_constant) * self._root_weights
        if self._is_squared:
            return jacobian
        predicted = self._predict(parameters)
        step = _DIFFERENCE_STEP * np.abs(predicted - self.data.y).mean()
        low, high = (self._compute_deviance_residuals(predicted + d) for d in (-step, step))
        return jacobian * np.nan_to_num((high - low) / (2 * step), posinf=0, neginf=0)

    def solve_linear_parameters(self, parameters: Floats) -> Floats:
        solved = np.where(self.is_linear, 0.0, parameters)
        if (
            self.is_linear.any()
            and _sum_squares(offsets := self.compute_residuals(solved)) < math.inf
        ):
            solved[self.is_linear] = -_regress(
                self.compute_jacobian(solved)[self.is_linear], offsets
            )
        return solved

    def fit_linear_parameters(self, parameters: Floats) -> FitResult:
        return self.create_result(self.solve_linear_parameters(parameters))

    def minimize(
        self, start: Floats, max_evaluations: int, tolerance: float = _FULL_TOLERANCE
    ) -> FitResult:
        """Levenberg-Marquardt on all parameters, or a trust region within their bounds."""
        if not self.parameter_map.is_bounded:
            functions = self.compute_residuals, self.compute_jacobian
            return self.create_result(*_run_minpack(*functions, start, max_evaluations, tolerance))
        bounds = self.parameter_map.lower_bounds, self.parameter_map.upper_bounds
        solution = least_squares(
            lambda values: _guard_residuals(self.compute_residuals(values)),
            np.clip(start, *bounds),
            lambda values: self.compute_jacobian(values).T,
            bounds,
            x_scale="jac",
            ftol=tolerance,
            xtol=tolerance,
            gtol=None,
            max_nfev=max_evaluations,
        )
        return self.create_result(solution.x, solution.success)

    def minimize_projected(self, start: Floats, max_evaluations: int) -> FitResult:
        """Variable projection: Levenberg-Marquardt, with the linear parameters always solved."""
        is_nonlinear, current = ~self.is_linear, start.copy()

        def compute_residuals(values: Floats) -> Floats:
            current[is_nonlinear] = values
            current[:] = self.solve_linear_parameters(current)
            # Evaluated anew, so that an overflow cannot hide behind a coefficient of zero.
            return self.compute_residuals(current)

        def compute_jacobian(values: Floats) -> Floats:  # Kaufman's approximation
            if (current[is_nonlinear] != values).any():
                compute_residuals(values)
            jacobian = self.compute_jacobian(current)
            linear, nonlinear = jacobian[self.is_linear], jacobian[is_nonlinear]
            return nonlinear - _regress(linear, nonlinear.T).T @ linear

        if is_nonlinear.any():
            functions, values = (compute_residuals, compute_jacobian), start[is_nonlinear]
            solution, _ = _run_minpack(*functions, values, max_evaluations, _PROJECTED_TOLERANCE)
            current[is_nonlinear] = solution
        return self.fit_linear_parameters(current)

    def polish_result(self, result: FitResult) -> FitResult:
        """Take Gauss-Newton steps for as long as they shrink.

        A sum of squares is flat to rounding while half the digits are still wrong; its gradient
        is not.
        """
        best, smallest_step, parameters = result, math.inf, self.get_parameters(result)
        for _ in range(_MAX_POLISHING_STEPS):
            residuals = self.compute_residuals(parameters)
            if not _sum_squares(residuals) <= result.loss * (1 + 1e-9) + 1e-30:
                break
            jacobian = self.compute_jacobian(parameters)
            step = _regress(jacobian, residuals)
            if not (step_size := _sum_squares(step @ jacobian)) < smallest_step:
                break
            best, smallest_step = self.create_result(parameters, result.converged), step_size
            parameters = parameters - step
        return best


def _sum_squares(residuals: Floats) -> float:
    total = float(residuals @ residuals)
    return total if total < math.inf else math.inf


def _guard_residuals(residuals: Floats) -> Floats:
    is_valid = _sum_squares(residuals) < _REJECTED_RESIDUAL**2
    return residuals if is_valid else np.full(len(residuals), _REJECTED_RESIDUAL)


def _regress(features: Floats, targets: Floats) -> Floats:
    if not (np.isfinite(features).all() and np.isfinite(targets).all()):
        return np.zeros(features.shape[:1] + targets.shape[1:])
    return solve_least_squares(features, targets, _RANK_TOLERANCE)


def _run_minpack(
    compute_residuals: Callable[[Floats], Floats],
    compute_jacobian: Callable[[Floats], Floats],
    start: Floats,
    max_evaluations: int,
    tolerance: float,
) -> tuple[Floats, bool]:
    solution, *_, status = leastsq(
        lambda values: _guard_residuals(compute_residuals(values)),
        start,
        Dfun=compute_jacobian,
        col_deriv=True,
        full_output=True,
        ftol=tolerance,
        xtol=tolerance,
        maxfev=max_evaluations,
    )
    return solution, status != _MINPACK_OUT_OF_EVALUATIONS
