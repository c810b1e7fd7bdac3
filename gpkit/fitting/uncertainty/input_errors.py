"""Errors in variables: orthogonal distance regression, with the noise of y estimated by REML.

Each row is projected onto the formula, which is linearized there. The bias from curvature and the
covariance have second-order corrections in the input errors.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpkit.expression import Expression
from gpkit.fitting.dataset import Table
from gpkit.fitting.linear.covariance import estimate_covariance
from gpkit.fitting.optimization.parameter_map import ParameterMap
from gpkit.fitting.uncertainty import Uncertainty, estimate_uncertainty
from gpkit.fitting.uncertainty.records import convert_to_matrix
from gpkit.trees.evaluate import blank_columns, evaluate_many, with_used_columns, workspace
from gpkit.trees.jacobian import jacobian_on
from gpkit.trees.nodes import CONSTANT, VARIABLE, Floats, Tree, constant, function, tree_of

_MAX_ITERATIONS, _MAX_HALVINGS = 40, 8
_STEP_TOLERANCE = 0.02  # in standard errors
_MIN_VARIANCE_RATIO = 1e-10  # of y's noise to the inputs' share; `Uncertainty.scale` cannot be 0
_MAX_CURVATURE_BIAS = 0.5  # in standard deviations of a row; beyond it the expansion is invalid
_MAX_NOISE_SHARE = 0.8  # of the information in any direction, which keeps the covariance finite
_MAX_MAGNITUDE = 1e150  # its square is finite


class _Model:
    """A formula and its derivatives at any constants and inputs. Each input is a row."""

    def __init__(self, tree: Tree, input_count: int, row_count: int) -> None:
        # The derivative by a constant 0 that is added to an input is the derivative by that input.
        nodes, inputs = [], []
        for node in tree.tolist():
            nodes += [node, constant(0.0), function("add")] if node[0] == VARIABLE else [node]
            if node[0] in (VARIABLE, CONSTANT):
                inputs.append(node[2] if node[0] == VARIABLE else -1)
        self._tree, self._row_count = tree_of(nodes), row_count
        self._is_parameter = np.array(inputs) < 0
        self._leaves = np.flatnonzero(self._tree["op"] == CONSTANT)[self._is_parameter]
        self._input_matrix = 1.0 * (np.arange(input_count)[:, None] == inputs)
        self._columns = blank_columns(input_count, row_count)
        self._output = blank_columns(1, row_count)
        self._ends, self._workspace = np.array([len(nodes)]), workspace(len(nodes))

    def set_constants(self, constants: Floats) -> None:
        self._tree["value"][self._leaves] = constants

    def evaluate(self, inputs: Floats) -> Floats:
        self._columns.floats[:, : self._row_count] = inputs
        evaluate_many(self._tree, self._ends, self._columns, self._workspace, self._output)
        return self._output.floats[0, : self._row_count].copy()

    def compute_second_difference(self, inputs: Floats, step: Floats, values: Floats) -> Floats:
        """`values` are those at `inputs`. The result is 0 where `step` leaves the domain."""
        difference = self.evaluate(inputs + step) + self.evaluate(inputs - step) - 2 * values
        return np.where(np.abs(difference) < _MAX_MAGNITUDE, difference, 0)

    def differentiate(self, inputs: Floats) -> tuple[Floats, Floats]:
        """Return a row of derivatives for each constant, and one for each input."""
        self._columns.floats[:, : self._row_count] = inputs
        derivatives = jacobian_on(self._tree, self._columns)[:, : self._row_count]
        return derivatives[self._is_parameter], self._input_matrix @ derivatives


class _Linearization(NamedTuple):
    """The rows, projected onto the formula."""

    inputs: Floats
    errors: Floats  # the standard deviations of the inputs
    normals: Floats  # each input's error times its slope, over the row's standard deviation
    variances: Floats  # of the residuals, from y and the inputs together

    def iterate_tangents(self) -> Iterator[Floats]:
        """Yield the columns of a factor of each row's covariance along the formula."""
        remainder = np.sqrt(np.maximum(1 - (self.normals**2).sum(axis=0), 0))
        for index in np.flatnonzero(self.errors.any(axis=1)):
            tangent = -self.normals * (self.normals[index] / (1 + remainder))
            tangent[index] += 1
            yield tangent * self.errors


@np.errstate(all="ignore")
def fit_with_input_errors(
    expression: Expression, table: Table, ties: Sequence[int] | None = None
) -> tuple[Expression, Uncertainty]:
    """Refit the constants, from near their least-squares values, allowing for `table.x_errors`.

    The uncertainty's `scale` is the noise of y alone; its covariance includes the inputs' share.
    `ties` is as in `estimate_uncertainty`.
    """
    tree, used = with_used_columns(expression.tree, table.X)
    rows = np.flatnonzero(table.weights)
    cells, y, weights = np.ix_(rows, np.array(used, int)), table.y[rows], table.weights[rows]
    is_absolute, solution = table.has_known_errors, None
    if table.x_errors is not None and (errors := table.x_errors[cells].T).any():
        model = _Model(tree, len(used), len(rows))
        indices = np.arange(len(expression.constants)) if ties is None else np.array(ties, int)
        solution = _minimize_distances(
            model,
            np.array(expression.constants),
            ParameterMap(indices).matrix,
            table.X[cells].T,
            errors,
            y,
            weights,
            is_absolute,
        )
    if solution is None:
        return expression, estimate_uncertainty(
            expression, table.X, table.y, table.weights, absolute=is_absolute, ties=ties
        )
    constants, point, variance, variance_error = solution
    expression, projected = expression.with_constants(constants), point.inputs.T
    compact = Expression(tree, expression.variables).with_constants(constants)
    uncertainty = estimate_uncertainty(
        compact, projected, y, 1 / point.variances, absolute=True, ties=ties
    )
    model.set_constants(constants)
    factor = np.array(uncertainty.factor, ndmin=2)
    if factor.size:
        factor = _correct_covariance(model, point, factor, variance_error / weights)
    return expression, replace(
        uncertainty,
        factor=convert_to_matrix(factor[: len(constants)] / math.sqrt(variance)),
        scale=math.sqrt(variance),
        absolute=is_absolute,
        typical_weight=math.exp(np.log(weights).mean()),
    )


def _minimize_distances(
    model: _Model,
    constants: Floats,
    tie_matrix: Floats,
    observed: Floats,
    errors: Floats,
    y: Floats,
    weights: Floats,
    is_absolute: bool,
) -> tuple[Floats, _Linearization, float, float] | None:
    """Take Gauss-Newton steps in the constants, the true inputs and the variance of y together.

    Return the constants, the projected rows, and the variance at weight 1 with its standard error.
    None means that the input errors have no effect, or that the variance cannot be estimated.
    """
    shifts, values = np.zeros_like(observed), model.evaluate(observed)  # shifts are in errors
    by_constant, slopes = model.differentiate(observed)
    input_share = float(weights @ ((slopes * errors) ** 2).sum(axis=0)) / len(y)
    variance, variance_error = float(weights @ (y - values) ** 2) / len(y), 0.0
    has_spare_rows = is_absolute or len(y) > len(tie_matrix)
    min_variance = _MIN_VARIANCE_RATIO * input_share
    if not (has_spare_rows and 0 < min_variance < math.inf and variance < math.inf):
        return None
    variance = 1.0 if is_absolute else max(variance, min_variance)
    inputs, previous_steps, damping = observed, np.zeros_like(observed), np.ones(len(y))
    solution, smallest_change = None, math.inf
    for _ in range(_MAX_ITERATIONS):
        effects = slopes * errors
        variances = variance / weights + (effects**2).sum(axis=0)
        # At an extremum the slope is 0, and input errors act through the curvature alone.
        for index in np.flatnonzero(errors.any(axis=1)):
            direction = errors * (np.arange(len(errors)) == index)[:, None]
            variances += model.compute_second_difference(inputs, direction, values) ** 2 / 2
        deviations = np.sqrt(variances)
        point = _Linearization(inputs, errors, effects / deviations, variances)
        residuals = (y - values + (effects * shifts).sum(axis=0)) / deviations
        # Residuals that are smaller than the stated errors imply a smaller bias: none if exact.
        mean_square = float(residuals @ residuals) / max(len(y) - len(tie_matrix), 1)
        residuals += min(mean_square, 1) * _compute_curvature_bias(model, point, values)
        jacobian = tie_matrix @ by_constant / deviations
        if not (np.isfinite(residuals @ residuals) and np.isfinite(jacobian).all()):
            break
        factor = estimate_covariance(np.linalg.qr(jacobian.T, mode="r")).factor
        basis = factor.T @ jacobian
        step = basis @ residuals
        residuals -= step @ basis
        change, next_variance = float(step @ step), variance
        if not is_absolute:
            shares, freedoms = variance / (weights * variances), 1 - (basis**2).sum(axis=0)
            information = float(shares**2 @ np.maximum(freedoms, _MIN_VARIANCE_RATIO))
            information = max(information, 1 / _MAX_MAGNITUDE)
            score = float(shares @ (residuals**2 - freedoms))
            next_variance = max(variance * (1 + score / information), min_variance)
            variance_error = variance * math.sqrt(2 / information)
            change += float(np.square(next_variance / variance - 1) * information / 2)
        shift_steps = point.normals * residuals - shifts
        change += float((shift_steps**2).sum()) / len(y)
        if change < smallest_change:  # an iteration that fails to converge returns its best point
            solution, smallest_change = (constants, point, variance, variance_error), change
        if change < _STEP_TOLERANCE**2:
            break
        # A row's projection oscillates where the formula curves strongly.
        is_reversed = (shift_steps * previous_steps).sum(axis=0) < -0.5 * (previous_steps**2).sum(0)
        damping, previous_steps = np.where(is_reversed, damping / 2, damping), shift_steps
        constant_steps, shift_steps = factor @ step @ tie_matrix, damping * shift_steps
        for _ in range(_MAX_HALVINGS):
            model.set_constants(constants + constant_steps)
            if np.isfinite(model.evaluate(observed)).all():
                break
            constant_steps /= 2
        else:
            break
        for _ in range(_MAX_HALVINGS):
            inputs = observed + errors * (shifts + shift_steps)
            if (is_defined := np.isfinite(values := model.evaluate(inputs))).all():
                break
            shift_steps = np.where(is_defined, shift_steps, (shift_steps - shifts) / 2)
        constants, shifts = constants + constant_steps, shifts + shift_steps
        variance = next_variance
        by_constant, slopes = model.differentiate(inputs)
    return solution


def _compute_curvature_bias(model: _Model, point: _Linearization, values: Floats) -> Floats:
    """The mean by which input errors lower each residual, in its standard deviations."""
    total = sum(
        model.compute_second_difference(point.inputs, tangent, values)
        for tangent in point.iterate_tangents()
    )
    bias = total / (2 * np.sqrt(point.variances))
    return bias.clip(-_MAX_CURVATURE_BIAS, _MAX_CURVATURE_BIAS)


def _correct_covariance(
    model: _Model, point: _Linearization, factor: Floats, variance_errors: Floats
) -> Floats:
    """Widen a covariance `factor` that treats the projected inputs and y's variance as exact."""

    def differentiate_basis(direction: Floats) -> Floats:
        high, low = (model.differentiate(point.inputs + sign * direction)[0] for sign in (1, -1))
        change = factor.T @ (high - low) / (2 * np.sqrt(point.variances))
        return np.where(np.abs(change) < _MAX_MAGNITUDE, change, 0)

    # The spread of the projected inputs is partly noise, which carries no information.
    noise = sum(change @ change.T for change in map(differentiate_basis, point.iterate_tangents()))
    shares, directions = np.linalg.eigh(noise)
    inverse = directions / (1 - shares.clip(0, _MAX_NOISE_SHARE)) @ directions.T
    by_variance = differentiate_basis(point.normals * point.errors) @ (
        variance_errors / point.variances
    )
    root = np.linalg.qr(np.vstack([np.eye(len(inverse)), by_variance]), mode="r")
    return factor @ inverse @ root.T
