"""Tests for structure that a formula leaves in its residuals, reported as sentences."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.special import fdtrc, ndtr

from gpkit.fitting.custom_loss import CustomLoss
from gpkit.fitting.dataset import Dataset
from gpkit.fitting.linear.least_squares import compute_norms, orthonormalize, project_out
from gpkit.fitting.losses import Loss
from gpkit.trees.evaluate import evaluate
from gpkit.trees.jacobian import jacobian
from gpkit.trees.nodes import Floats, Tree, variables_of

_FALSE_ALARM_RATE = 0.05  # for all checks of one table together
_MIN_P_VALUE = 1e-6  # the approximations do not hold further into the tail
_MAX_ROW_COUNT, _MAX_CELL_COUNT, _MAX_COLUMN_COUNT = 16_384, 2_000_000, 16
_MAX_SENTENCES_PER_CHECK = 2
_MIN_DEGREES_OF_FREEDOM, _MIN_SERIES_LENGTH = 3, 8
_EXACT_ERROR, _ROUNDING_ERROR = 1e-6, 1e-13  # of the target's spread, and of its magnitude
_MIN_FREE_SHARE = 1e-6  # of a pattern's variance; with less, the constants have absorbed it
_MIN_VARIANCE = 1e-12  # of a count or a proportion whose predicted mean is at its limit
_VARIANCE_FUNCTIONS = {
    "counts": lambda mean: mean,
    "binary": lambda mean: mean * (1 - mean),
    "binomial": lambda mean: mean * (1 - mean),
}
# Under these the other checks are invalid, as they assume independent rows.
_DEPENDENT_NOISE_MODELS = ("correlated", "smooth")


class _Residuals(NamedTuple):
    """Standardized residuals, less what a change of the constants could explain."""

    values: Floats
    basis: Floats  # orthonormal rows that span the derivatives by the constants
    root_weights: Floats  # a pattern in the rows times these is on the scale of `values`
    counts: Floats  # the observations that were merged into each row

    @property
    def degrees_of_freedom(self) -> float:
        return float(self.counts.sum()) - len(self.basis)

    def aggregate_groups(self, groups: np.ndarray) -> tuple[Floats, Floats]:
        """Return each group's standardized mean of `values`, and of each row of `basis`."""
        norms = np.sqrt(np.bincount(groups, self.root_weights**2))
        rows = np.vstack([self.values, self.basis]) * self.root_weights
        means = np.array([np.bincount(groups, row) for row in rows]) / norms
        return means[0], means[1:]


class _Check(NamedTuple):
    p_value: float
    finding: str
    advice: str


@np.errstate(all="ignore")
def describe_residuals(
    tree: Tree, data: Dataset, loss: Loss, names: Sequence[str], noise_model: str = ""
) -> list[str]:
    """Return a sentence for each trend, autocorrelation or lack of fit that is significant.

    P-values have Bonferroni's correction. For a `noise_model` of counts or proportions, the tree
    gives their mean.
    """
    if loss.name == "quantile" or isinstance(loss, CustomLoss):
        return []
    rows = np.flatnonzero(data.weights)
    max_row_count = min(_MAX_ROW_COUNT, max(_MAX_CELL_COUNT // data.X.shape[1], 1))
    if len(rows) > max_row_count:
        rows = np.random.default_rng(0).choice(rows, max_row_count, replace=False)
    data = data.select_rows(rows)
    predicted = evaluate(tree, data.X)
    residuals = _standardize_residuals(tree, predicted, data, loss, noise_model)
    if residuals is None or residuals.degrees_of_freedom < _MIN_DEGREES_OF_FREEDOM:
        return []
    used = variables_of(tree)
    columns = _select_columns(data.X, residuals, used)
    inputs = {repr(names[column]): data.X[:, column] for column in columns}
    checks = [[c for name, x in inputs.items() for c in _check_autocorrelation(residuals, x, name)]]
    if noise_model not in _DEPENDENT_NOISE_MODELS:
        axes = inputs | ({"the prediction": predicted} if len(used) > 1 else {})
        trends = [c for name, x in axes.items() for c in _check_trend(residuals, x, name)]
        checks = [trends, *checks, list(_check_lack_of_fit(residuals, data.X))]
    # Columns that were screened out count too, as their trends competed for selection.
    check_count = sum(map(len, checks)) + 2 * (data.X.shape[1] - len(columns))
    return [sentence for group in checks for sentence in _format_checks(group, check_count)]


def _format_checks(checks: list[_Check], check_count: int) -> Iterator[str]:
    significant = sorted(c for c in checks if c.p_value * check_count < _FALSE_ALARM_RATE)
    for p_value, finding, advice in significant[:_MAX_SENTENCES_PER_CHECK]:
        p_value *= check_count
        bound = f"= {p_value:.1g}" if p_value > _MIN_P_VALUE else f"< {_MIN_P_VALUE:g}"
        yield f"{finding} (p {bound}): {advice}."


def _standardize_residuals(
    tree: Tree, predicted: Floats, data: Dataset, loss: Loss, noise_model: str
) -> _Residuals | None:
    """Return None for an exact fit, or one that is undefined on some row."""
    y, root_weights = data.y, np.sqrt(data.weights / data.weights.mean())
    counts = np.ones(len(y))
    if data.observations_per_row > 1:
        counts = np.maximum(root_weights**2 * data.observations_per_row, 1)
    spread = float(compute_norms(y - y.mean())) / math.sqrt(len(y))
    slopes: Any
    if noise_model in _VARIANCE_FUNCTIONS:
        variances = np.maximum(_VARIANCE_FUNCTIONS[noise_model](predicted), _MIN_VARIANCE)
        slopes = variances**-0.5
        # Patterns apply on the scale of the canonical link, where rare events have no leverage.
        values, pattern_scales = (y - predicted) * slopes, 1 / slopes
    else:
        # The score over the slope at no error: the residual, limited where the loss is robust.
        slopes = loss.compute_terms(predicted, predicted, spread)[1]
        _, row_slopes, values = loss.compute_terms(y, predicted, spread)
        values, pattern_scales = values * row_slopes / slopes, np.ones(len(y))
    errors = np.abs(y - predicted) - _ROUNDING_ERROR * np.abs(y)
    derivatives = jacobian(tree, data.X).T * slopes * root_weights
    is_finite = np.isfinite(values).all() and np.isfinite(derivatives).all()
    if not is_finite or (errors <= _EXACT_ERROR * spread).all():
        return None
    basis = orthonormalize(derivatives)
    values = project_out(basis, values * root_weights / np.abs(values).max())
    return _Residuals(values, basis, root_weights * pattern_scales, counts)


def _select_columns(X: Floats, residuals: _Residuals, used: list[int]) -> list[int]:
    """On a wide table: the formula's columns, then those most correlated with the residuals."""
    if X.shape[1] <= _MAX_COLUMN_COUNT:
        return list(range(X.shape[1]))
    centered = X - X.mean(axis=0)
    scores = np.abs(residuals.values * residuals.root_weights @ centered) / compute_norms(centered)
    scores[used] = math.inf
    return np.argsort(-scores, kind="stable")[:_MAX_COLUMN_COUNT].tolist()


def _check_trend(residuals: _Residuals, x: Floats, name: str) -> Iterator[_Check]:
    """Score tests for a term in x, and for the next power of x that the formula lacks."""
    values, basis, root_weights, counts = residuals
    if not 0 < (span := np.ptp(x)) < math.inf:
        return
    x = (x - np.median(x)) / span
    lower_powers = orthonormalize(root_weights[None])
    degrees_of_freedom, results = residuals.degrees_of_freedom - 1, []
    for power in (1, 2, 3):
        term = root_weights * x**power
        pattern = project_out(lower_powers, term)
        if not pattern @ pattern > _MIN_FREE_SHARE * (term @ term):  # x has too few values
            break
        pattern /= np.linalg.norm(pattern)
        lower_powers = np.vstack([lower_powers, pattern])
        pattern = project_out(basis, pattern)
        if pattern @ pattern > _MIN_FREE_SHARE:
            pattern /= np.linalg.norm(pattern)
            squares = (values - (pattern @ values) * pattern) ** 2
            # The larger of the usual variance and the sandwich, as the noise may not be constant.
            variance = np.max([squares.sum() / degrees_of_freedom, pattern**2 @ (squares / counts)])
            p_value = float(fdtrc(1, degrees_of_freedom, (pattern @ values) ** 2 / variance))
            kind = "a trend" if power == 1 else "a curved trend"
            results.append((p_value, f"The residuals show {kind} along {name}"))
            if power > 1:
                break
    if results:  # one sentence for the axis, so its smallest p-value is corrected here
        p_value, finding = min(results)
        yield _Check(p_value * len(results), finding, "the formula may lack a term")


def _check_autocorrelation(residuals: _Residuals, x: Floats, name: str) -> Iterator[_Check]:
    """Test the lag-1 autocorrelation, with its moments under the fit, as Durbin and Watson do."""
    series, basis = residuals.aggregate_groups(np.unique(x, return_inverse=True)[1])
    length = len(series)
    freedom = length - float((basis**2).sum())
    if length < _MIN_SERIES_LENGTH or freedom < _MIN_DEGREES_OF_FREEDOM:
        return
    padded = np.pad(basis, ((0, 0), (1, 1)))
    lagged = (padded[:, 2:] + padded[:, :-2]) / 2
    mean = -float((basis * lagged).sum()) / freedom
    lagged -= mean * basis
    trace = (length - 1) / 2 + length * mean**2
    trace += ((basis @ lagged.T) ** 2).sum() - 2 * (lagged**2).sum()
    variance = 2 * trace / (freedom * (freedom + 2))
    # Noise whose size varies along x inflates the variance. Differences measure that size alone.
    sizes = np.diff(series) ** 2
    variance *= max(np.mean(sizes[2:] * sizes[:-2]) / sizes.mean() ** 2, 1)
    correlation = series[1:] @ series[:-1] / (series @ series)
    yield _Check(
        float(ndtr((mean - correlation) / np.sqrt(variance))),
        f"The residuals show autocorrelation along {name}, {correlation:.2f} between neighbours",
        "the noise is not independent, or the formula misses some structure",
    )


def _check_lack_of_fit(residuals: _Residuals, X: Floats) -> Iterator[_Check]:
    """The F test of the means of replicates against their scatter."""
    rows = np.ascontiguousarray(X + 0.0)  # adding 0 makes -0.0 equal 0.0
    keys = rows.view(f"V{rows.itemsize * X.shape[1]}").ravel()
    means, _ = residuals.aggregate_groups(np.unique(keys, return_inverse=True)[1])
    between_freedom = len(means) - len(residuals.basis)
    within_freedom = residuals.degrees_of_freedom - between_freedom
    between = means @ means
    within = residuals.values @ residuals.values - between
    # Replicates that agree exactly are copies, which say nothing about the noise.
    if between_freedom > 0 and within_freedom >= 1 and within > _MIN_FREE_SHARE**2 * between:
        ratio = (between / between_freedom) / (within / within_freedom)
        yield _Check(
            float(fdtrc(between_freedom, within_freedom, ratio)),
            "The formula shows lack of fit against replicates",
            f"it misses their means by {math.sqrt(ratio):.1f} times what their scatter explains",
        )
