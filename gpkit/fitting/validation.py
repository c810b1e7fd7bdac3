"""Estimate the error on new rows, for a formula and for a linear baseline."""

import math
from dataclasses import dataclass

import numpy as np

from gpkit.fitting.dataset import Dataset
from gpkit.fitting.front import compute_r2
from gpkit.fitting.losses import Loss
from gpkit.trees.nodes import Floats, Tree
lazy from gpkit.fitting.scoring.prior import compute_structure_cost
lazy from gpkit.trees.evaluate import evaluate
lazy from gpkit.trees.jacobian import jacobian

_MAX_RIDGE_WORK, _MIN_RIDGE_ROWS = 5e7, 300  # work is rows times columns squared
_RIDGE_PENALTIES = np.logspace(-9, 2, 12)  # relative to the mean eigenvalue


@dataclass(frozen=True)
class Validation:
    """Root mean squared errors and R² to expect on new rows like the old. NaN: too few rows."""

    error: float
    r2: float
    linear_error: float
    linear_r2: float


def _decompose_design(design: Floats) -> tuple[Floats, Floats]:
    """Return orthonormal columns with the same span, and the squared singular value of each."""
    design = design / (np.abs(design).max(axis=0, initial=0) + 1e-300)
    basis, singular_values, _ = np.linalg.svd(design, full_matrices=False)
    is_kept = singular_values > 1e-10 * singular_values.max(initial=0)
    return basis[:, is_kept], singular_values[is_kept] ** 2


def _compute_leave_one_out(errors: Floats, leverages: Floats) -> Floats:
    return errors / np.where(leverages < 1 - 1e-9, 1 - leverages, np.nan)


def _compute_ridge_errors(data: Dataset) -> Floats:
    """Leave-one-out errors of ridge regression, at the penalty that minimizes them."""
    weights, roots = data.weights, np.sqrt(data.weights)
    centred = data.X - np.average(data.X, axis=0, weights=weights)
    basis, eigenvalues = _decompose_design(centred * roots[:, None])
    target, squares = (data.y - np.average(data.y, weights=weights)) * roots, basis**2
    options = []
    for penalty in eigenvalues.mean() * _RIDGE_PENALTIES if len(eigenvalues) else [0]:
        shrinkage = eigenvalues / (eigenvalues + penalty)
        errors = target - basis @ (shrinkage * (target @ basis))
        options.append(
            _compute_leave_one_out(errors, squares @ shrinkage + weights / weights.sum())
        )
    return min(options, key=lambda errors: np.nan_to_num(errors @ errors, nan=np.inf)) / roots


@np.errstate(all="ignore")
def validate_formula(
    tree: Tree, data: Dataset, loss: Loss, group_leverage: float = 0
) -> Validation:
    """Leave each row out of the fit of the constants, and correct for selection by the search.

    The form was picked on these same rows. Among e**c forms, chance alone lowers the logarithm of
    the squared error by up to about 2c/n, so the estimate is raised by half of that.
    `group_leverage` is that of further constants, whose values are among the columns of `data`.
    """
    predicted, feature_count = evaluate(tree, data.X), data.X.shape[1]
    row_weights = np.sqrt(data.weights) * loss.compute_residual_weights(predicted)
    basis, _ = _decompose_design(jacobian(tree, data.X) * row_weights[:, None])
    errors = _compute_leave_one_out(data.y - predicted, (basis**2).sum(axis=1))
    errors /= 1 - group_leverage
    errors *= math.exp(0.5 * compute_structure_cost(tree, feature_count) / len(data))
    subset = data.select_rows(slice(max(int(_MAX_RIDGE_WORK / feature_count**2), _MIN_RIDGE_ROWS)))
    return Validation(*_summarize(errors, data), *_summarize(_compute_ridge_errors(subset), subset))


def _summarize(errors: Floats, data: Dataset) -> tuple[float, float]:
    rmse = math.sqrt(np.average(errors**2, weights=data.weights))
    return rmse, compute_r2(data.y, data.y - errors, data.weights)
