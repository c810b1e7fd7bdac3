"""Give a fitted formula the significant digits with which its text reproduces the fit."""

import math

import numpy as np

from gpkit.expression import Expression
from gpkit.expression.formula import DEFAULT_DIGITS, MAX_DIGITS
from gpkit.expression.infix import decimal
from gpkit.fitting.dataset import Dataset
from gpkit.fitting.linear.least_squares import compute_norms
from gpkit.fitting.losses import Loss
from gpkit.trees.nodes import Floats, variables_of

_MAX_ROW_COUNT, _RANGE_ROW_COUNT = 4096, 101
_MAX_SHORTENED_CONSTANTS = 50  # shortening them one by one takes quadratic time
# Tolerances are root mean square changes of the predictions. The first of each pair decides whether
# the default digits suffice; if they do not, the second applies.
_NOISE_TOLERANCES = 0.2, 0.01  # of the fit's error, which 0.2 raises by 2%
_EXACT_TOLERANCES = 1e-3, 1e-7  # of the predictions' spread
_EXACT_ERROR = 1e-6  # of the predictions' spread
_MAX_ERROR_RATIO = 3  # of the fit's error to its median, so that outliers do not set it


@np.errstate(all="ignore")
def calibrate_digits(expression: Expression, data: Dataset, loss: Loss) -> Expression:
    """Return the formula with the digits that it needs on the rows to which it was fitted."""
    if not expression.constants:
        return expression
    rows = _thin_rows(np.flatnonzero(data.weights))
    X, y = _select_used_cells(expression, data.X, rows), data.y[rows]
    scales = np.sqrt(data.weights[rows]) * loss.compute_residual_weights(y)
    errors = np.abs(scales * (y - expression.evaluate(X)))
    error = min(_compute_rms(errors), _MAX_ERROR_RATIO * float(np.median(errors)))
    return expression.with_digits(_count_digits(expression, X, error, scales))


def calibrate_digits_to_error(expression: Expression, X: Floats, error: float = 0.0) -> Expression:
    """As `calibrate_digits`, for a formula with no target: `error` stands for its fit's."""
    return expression.with_digits(_count_digits(expression, _thin_rows(X), error))


@np.errstate(all="ignore")
def count_digits_in_ranges(
    expression: Expression, ranges: Floats, r2: float, mean_squared_error: float = math.inf
) -> list[int]:
    """Count digits without the rows, from the least and greatest value of each column."""
    used = variables_of(expression.tree)
    X, (low, high) = np.zeros((_RANGE_ROW_COUNT, ranges.shape[1]), order="F"), ranges[:, used]
    X[:, used] = low + (high - low) * np.random.default_rng(0).random((len(X), len(used)))
    values = expression.evaluate(X)
    if not len(values := values[np.isfinite(values)]):
        return [MAX_DIGITS] * len(expression.constants)
    # Between the rows of correlated columns, the spread can far exceed that of the target.
    spread = np.median(np.abs(values - np.median(values))) or np.abs(values[0])
    error = np.sqrt(np.fmin(spread**2 * np.clip(1 - r2, 0, 1), mean_squared_error))
    return _count_digits(expression, X, float(error))


@np.errstate(all="ignore")
def _count_digits(
    expression: Expression, X: Floats, error: float, scales: Floats | float = 1.0
) -> list[int]:
    """`error` is the fit's typical error, after multiplying each row's by its entry in `scales`."""
    constants, expected = np.array(expression.constants), expression.evaluate(X)
    is_defined = np.isfinite(expected)
    if not is_defined.any():
        return [MAX_DIGITS] * len(constants)
    expected = expected[is_defined]
    scales = np.broadcast_to(scales, len(is_defined))[is_defined]
    spread = _compute_rms(scales * (expected - np.median(expected)))
    spread = spread or _compute_rms(scales * expected)
    default_tolerance, tolerance = (
        np.multiply(_NOISE_TOLERANCES, error)
        if error > _EXACT_ERROR * spread
        else np.multiply(_EXACT_TOLERANCES, spread)
    )

    def compute_change(counts: np.ndarray) -> float:
        texts = map(decimal, constants.tolist(), counts.tolist(), strict=True)
        values = expression.with_constants(list(map(float, texts))).evaluate(X)
        return _compute_rms(scales * (values[is_defined] - expected))

    counts = np.full(len(constants), DEFAULT_DIGITS)
    if not len(constants) or compute_change(counts) <= default_tolerance:
        return counts.tolist()
    while counts[0] < MAX_DIGITS and not compute_change(counts) <= tolerance:
        counts += 1
    for value in np.unique(constants)[:_MAX_SHORTENED_CONSTANTS]:
        is_equal = constants == value  # tied constants must print alike
        while counts[is_equal].max(initial=0) > DEFAULT_DIGITS and (
            compute_change(counts - is_equal) <= tolerance
        ):
            counts -= is_equal
    return counts.tolist()


def _select_used_cells(expression: Expression, X: Floats, rows: np.ndarray) -> Floats:
    """Unused columns are left as zeros, which occupy no memory."""
    selected = np.zeros((len(rows), X.shape[1]), order="F")
    for column in variables_of(expression.tree):
        selected[:, column] = X[rows, column]
    return selected


def _thin_rows(rows: np.ndarray) -> np.ndarray:
    return rows[:: len(rows) // _MAX_ROW_COUNT + 1]


def _compute_rms(values: Floats) -> float:
    return float(compute_norms(values)) / math.sqrt(len(values))
