"""Turn an estimate into the `FormulaFit` of one of its curves."""

import math
from dataclasses import replace

import numpy as np

from gpkit.expression import Expression
from gpkit.expression.formula import DEFAULT_DIGITS
from gpkit.expression.infix import decimal
from gpkit.fitting.given_form.estimation import MIN_SCALE, Estimate
from gpkit.fitting.given_form.noise import FAMILIES
from gpkit.fitting.given_form.result import FitDetails, FormulaFit
from gpkit.fitting.linear.least_squares import compute_norms
from gpkit.fitting.losses import Loss
from gpkit.fitting.printed_digits import calibrate_digits, calibrate_digits_to_error
from gpkit.fitting.uncertainty import Uncertainty
from gpkit.fitting.uncertainty.digits import count_significant_digits
from gpkit.fitting.uncertainty.records import convert_to_matrix
from gpkit.trees.nodes import Floats

_SPREAD_ROW_COUNT = 4096
_NEGLIGIBLE_ROUNDING = 0.1  # of the median error; stricter than `calibrate_digits`


def _compute_geometric_mean(values: Floats) -> float:
    return float(values[0]) if not np.ptp(values) else math.exp(np.log(values).mean())


class CurveBuilder:
    def __init__(self, estimate: Estimate, seed: int | None, target: str) -> None:
        self.estimate = estimate
        problem, parameters, trials = estimate.problem, estimate.parameters, estimate.trials
        data, names = problem.data, estimate.form.expression.variables
        is_count = problem.loss.name in FAMILIES  # its variance depends on its mean
        self._typical_weight = _compute_geometric_mean(
            estimate.weights if is_count else data.weights
        )
        self._rss = float((data.weights * (estimate.predicted - data.y) ** 2).sum())
        rows = slice(None, None, len(data) // _SPREAD_ROW_COUNT + 1)
        y, knee = data.y[rows], problem.loss.crossover
        y = y if knee == math.inf else knee * problem.loss.transform_target(y)
        centred = np.sqrt(data.weights[rows]) * (y - y.mean())
        self._spread = float(compute_norms(centred)) * math.sqrt(len(data) / len(y))
        errors = (
            () if data.x_errors is None else np.sqrt(np.mean(data.x_errors**2, axis=0)).tolist()
        )
        bounds = zip(parameters.free_names, *problem.parameter_map.bounds.tolist(), strict=True)
        self._details = FitDetails(
            estimate.form.model.name if estimate.form.model else None,
            problem.loss,
            tuple(parameters.fixed),
            {name: (low, high) for name, low, high in bounds if low > -math.inf or high < math.inf},
            {
                name: (float(column.min()), float(column.max()))
                for name, column in zip(names, data.X.T, strict=True)
            },
            tuple(errors),
            _compute_geometric_mean(data.weights if trials is None else data.weights / trials),
            1.0 if trials is None else float(np.median(trials).round()),
            estimate.noise.log_likelihood,
            len(data),
            len(data) - estimate.degrees_of_freedom,
            estimate.minimum,
            seed=seed,
            target=target,
        )

    @property
    def mean_values(self) -> Floats:
        values = self.estimate.values
        return values[0] + (values - values[0]).mean(axis=0)  # exact for shared parameters

    @np.errstate(all="ignore")
    def build_curve(self, code: int | None, *, is_unseen: bool = False) -> FormulaFit:
        """Return a group's curve, or for None the mean over the groups.

        For an unseen group, the errors of the mean include the spread between the groups.
        """
        estimate, noise = self.estimate, self.estimate.noise
        form, parameters = estimate.form, estimate.parameters
        values = self.mean_values if code is None else estimate.values[code]
        named = dict(zip(parameters.free_names, values.tolist(), strict=True)) | parameters.fixed
        leaves = tuple(form.parameters[index] for index in form.ties)
        expression = form.expression.with_constants([named[name] for name in leaves])
        factor, null_space = estimate.covariances.get_factor(-1 if code is None else code)
        scale, degrees, is_known = noise.scale, estimate.degrees_of_freedom, noise.is_known
        if noise.error_scale != scale and not math.isnan(scale):
            scale = max(scale, MIN_SCALE)
            factor = factor * (noise.error_scale / scale)
        if is_unseen and (is_per_group := parameters.parameter_map.per_group_mask).any():
            scale, degrees, is_known = max(scale, MIN_SCALE), len(estimate.values) - 1, False
            deviations = (estimate.values - values) / (scale * math.sqrt(max(degrees, 1)))
            factor = np.linalg.qr(np.vstack([factor.T, deviations]), mode="r").T
            null_space = null_space if degrees else np.eye(len(values))[:, is_per_group]
        by_leaf, constants = parameters.parameter_map.matrix.T, expression.constants
        sensitivities = by_leaf @ np.nan_to_num(estimate.sensitivities)
        uncertainty = Uncertainty(
            constants,
            count_significant_digits(np.array(constants), sensitivities, scale, self._spread),
            convert_to_matrix(by_leaf @ factor),
            convert_to_matrix(by_leaf @ null_space),
            scale,
            degrees,
            is_known,
            estimate.problem.loss.crossover,
            self._typical_weight,
        )
        errors = dict(zip(leaves, uncertainty.standard_errors.tolist(), strict=True))
        return FormulaFit(
            {name: named[name] for name in form.parameters},
            {name: 0.0 if name in parameters.fixed else errors[name] for name in form.parameters},
            self._rss,
            expression,
            uncertainty,
            leaves,
            estimate.converged,
            details=replace(self._details, group_code=code),
        )

    def build_printable_curve(self, code: int | None) -> FormulaFit:
        """As `build_curve`, with the digits with which its text reproduces the fit."""
        curve, problem = self.build_curve(code), self.estimate.problem
        values = self.mean_values if code is None else self.estimate.values[code]
        if self._has_enough_default_digits(values):
            return replace(curve, expression=curve.expression.with_digits(DEFAULT_DIGITS))
        tree = problem.parameter_map.set_parameters(problem.tree, values)
        compact = Expression(tree, curve.expression.variables)
        if problem.group_count == 1:
            compact = calibrate_digits(compact, problem.data, problem.loss)
        else:
            error = float(np.median(np.abs(self.estimate.predicted - problem.data.y)))
            compact = calibrate_digits_to_error(compact, problem.data.X, error)
        return replace(curve, expression=curve.expression.with_digits(compact.digits or ()))

    def _has_enough_default_digits(self, values: Floats) -> bool:
        """A first-order bound, which spares most noisy fits the slow calibration."""
        estimate, data = self.estimate, self.estimate.problem.data
        if (
            estimate.problem.loss != Loss()
            or self._details.fixed
            or not estimate.sensitivities.all()
        ):
            return False
        rounded = [float(decimal(value, DEFAULT_DIGITS)) for value in values.tolist()]
        change = np.abs(values - rounded) @ estimate.sensitivities / math.sqrt(len(data))
        rows = slice(None, None, len(data) // _SPREAD_ROW_COUNT + 1)
        errors = np.sqrt(data.weights[rows]) * np.abs(estimate.predicted[rows] - data.y[rows])
        return bool(change < _NEGLIGIBLE_ROUNDING * np.sort(errors)[(len(errors) - 1) // 2])
