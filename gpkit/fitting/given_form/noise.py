"""For each loss: how much noise the residuals show, and how precise that makes the parameters."""

import math
from statistics import NormalDist
from typing import Any, Literal, NamedTuple

import numpy as np
lazy from scipy.special import chdtrc, gammaln, xlogy

from gpkit.fitting.custom_loss import CustomLoss
from gpkit.fitting.dataset import Table
from gpkit.fitting.likelihoods import LIKELIHOODS
from gpkit.fitting.likelihoods.poisson import are_counts
from gpkit.fitting.linear.least_squares import compute_norms
from gpkit.fitting.losses import Loss, create_loss
from gpkit.trees.nodes import Floats
lazy from gpkit.fitting.scoring.outliers import estimate_robust_spread

type Family = Literal["normal", "counts", "binomial"]

FAMILIES: dict[str, Family] = {"poisson": "counts", "binomial": "binomial"}
ROBUST_LOSSES = ("absolute", "quantile", "huber")
HUBER_DELTA = 1.345  # standard deviations, for 95% efficiency on normal noise
_MIN_VARIANCE = 1e-12  # of a count or a proportion, which keeps weights finite
_OVERDISPERSION_LEVEL = 0.01
_RELATIVE_ROUNDING = 1e-12  # fits that are closer than this have equal likelihoods
_BANDWIDTH_FACTOR = 0.7  # of Hall and Sheather's, which is too wide for a peaked density
_NORMAL = NormalDist()


class Noise(NamedTuple):
    scale: float  # `Uncertainty.scale`; NaN if it cannot be estimated
    error_scale: float  # the covariance is its square times the inverse of J'WJ
    is_known: bool  # rather than estimated from the residuals
    loss_unit: float  # the rise of the mean loss that amounts to 1 in chi-squared
    log_likelihood: float
    is_overdispersed: bool = False  # counts scatter significantly more than their family allows


def read_loss(loss: Any, quantile: float, table: Table) -> Loss:
    """Return the loss that the user names, after checking that it suits the measurements."""
    if table.has_trials:
        if loss not in ("auto", "binomial"):
            raise ValueError(f"loss must be 'auto' when trials are given, not {loss!r}")
        if table.has_known_errors:
            raise ValueError("Give trials or y_error, not both: trials determine the errors")
        result = Loss("binomial")
    elif callable(loss):
        result = CustomLoss(function=loss)
        result.check_minimum(table.y)
    elif loss == "binomial":
        raise ValueError("The binomial loss needs trials; for outcomes of 0 or 1, give trials=1")
    else:
        result = Loss() if loss == "auto" else create_loss(str(loss), table.y, quantile)
    if table.x_errors is not None and result != Loss():
        raise ValueError(f"x_error needs the squared loss, not the {result.name} loss")
    if table.has_known_errors and (result.crossover < math.inf or result.name in FAMILIES):
        raise ValueError(f"Give y_error or loss={result.name!r}, not both: each sets the errors")
    return result


def compute_information_weights(loss: Loss, table: Table, predicted: Floats) -> Floats:
    """The W of J'WJ: each row's inverse variance, up to the factor `Noise.scale**2`."""
    if loss.name in FAMILIES:
        variances = predicted * (1 - predicted) if loss.name == "binomial" else predicted
        return table.weights / np.maximum(variances, _MIN_VARIANCE)
    if loss.crossover < math.inf:
        return table.weights / (1 + (predicted / loss.crossover) ** 2)
    return table.weights


def estimate_noise(
    loss: Loss, table: Table, predicted: Floats, degrees_of_freedom: int, trials: Floats | None
) -> Noise:
    if loss.name not in LIKELIHOODS:
        return Noise(math.nan, math.nan, False, math.nan, math.nan)
    spare_count = degrees_of_freedom or math.nan
    if loss.name in FAMILIES:
        return _estimate_count_noise(loss, table, predicted, spare_count, trials)
    if loss.name in ROBUST_LOSSES:
        return _estimate_robust_noise(loss, table, predicted, spare_count)
    weights, y, unit = table.weights, table.y, 1.0
    errors, log_slopes, sizes = y - predicted, 0.0, y
    if loss.crossover < math.inf:
        errors, unit = np.sqrt(loss.compute_row_losses(y, predicted)), loss.crossover
        log_slopes, sizes = -float(np.log(np.abs(y)).sum()), np.ones(len(y))
    roots = np.sqrt(weights)
    norm = float(compute_norms(roots * errors))
    scale = 1.0 if table.has_known_errors else norm / math.sqrt(spare_count)
    log_likelihood = log_slopes + float(np.log(roots).sum()) - len(y) / 2 * math.log(2 * math.pi)
    if table.has_known_errors:
        log_likelihood -= norm * norm / 2
    else:
        floor = _RELATIVE_ROUNDING * float(compute_norms(roots * sizes)) or math.ulp(0)
        log_likelihood -= len(y) * (math.log(max(norm, floor)) + (1 - math.log(len(y))) / 2)
    loss_unit = scale * scale / weights.sum()
    return Noise(unit * scale, unit * scale, table.has_known_errors, loss_unit, log_likelihood)


def _estimate_count_noise(
    loss: Loss, table: Table, predicted: Floats, spare_count: float, trials: Floats | None
) -> Noise:
    """The variance is that of the family, unless Pearson's chi-squared refutes it."""
    y, weights = table.y, table.weights
    pearson = float(compute_information_weights(loss, table, predicted) @ (y - predicted) ** 2)
    if trials is None:
        frequencies, can_test = weights, True
        rows = xlogy(y, predicted) - predicted - gammaln(y + 1)
    else:
        frequencies, can_test = weights / trials, bool(trials.max() > 1)
        successes, failures = y * trials, (1 - y) * trials
        rows = xlogy(successes, predicted) + xlogy(failures, 1 - predicted)
        rows += gammaln(trials + 1) - gammaln(successes + 1) - gammaln(failures + 1)
    is_known = bool((frequencies == 1).all()) and (trials is not None or are_counts(y))
    is_refuted = (
        is_known and can_test and bool(chdtrc(spare_count, pearson) < _OVERDISPERSION_LEVEL)
    )
    is_known &= not is_refuted
    scale = 1.0 if is_known else math.sqrt(pearson / spare_count)
    return Noise(
        scale, scale, is_known, scale**2 / weights.sum(), float(frequencies @ rows), is_refuted
    )


def _estimate_robust_noise(
    loss: Loss, table: Table, predicted: Floats, spare_count: float
) -> Noise:
    """The loss applies to residuals times the root of their weight. It needs no normal noise."""
    roots, count = np.sqrt(table.weights), len(table)
    errors, log_roots = roots * (table.y - predicted), float(np.log(roots).sum())
    if math.isnan(spare_count):
        return Noise(math.nan, math.nan, False, math.nan, math.nan)
    floor = _RELATIVE_ROUNDING * float(np.abs(roots * table.y).mean()) or math.ulp(0)
    mean_loss = loss(errors, np.zeros(count))
    if loss.name == "huber":
        delta, scale = loss.parameter, loss.parameter / HUBER_DELTA
        inner_share = max(float(np.mean(np.abs(errors) <= delta)), 1 / count)
        # Huber's correction for small samples.
        correction = 1 + (1 - spare_count / count) * (1 - inner_share) / inner_share
        influence = float(compute_norms(errors.clip(-delta, delta))) / math.sqrt(spare_count)
        error_scale = correction * influence / inner_share
        tails = 2 * _NORMAL.pdf(HUBER_DELTA) / HUBER_DELTA
        normalizer = math.sqrt(2 * math.pi) * (2 * _NORMAL.cdf(HUBER_DELTA) - 1 + tails)
        row_cost = mean_loss / (2 * scale**2) + math.log(scale * normalizer)
        loss_unit = error_scale**2 * inner_share / count
        return Noise(scale, error_scale, False, loss_unit, log_roots - count * row_cost)
    level, multiple = (loss.parameter, 1) if loss.name == "quantile" else (0.5, 2)
    # The fit passes through one row for each parameter. A sample quantile is one row, so the
    # other zeros would overstate the density there.
    spare = errors[np.argsort(np.abs(errors))[max(count - int(spare_count) - 1, 0) :]]
    sparsity, variance = _estimate_sparsity(spare, level), level * (1 - level)
    row_cost = 1 + math.log(max(mean_loss / multiple, floor) / variance)  # asymmetric Laplace
    return Noise(
        estimate_robust_spread(spare - (0 if level == 0.5 else np.median(spare))),
        sparsity * math.sqrt(variance),
        False,
        multiple * variance * sparsity / (2 * count),
        log_roots - count * row_cost,
    )


def _estimate_sparsity(errors: Floats, level: float) -> float:
    """The reciprocal of the density at a quantile, from the distance between two others.

    Measuring their levels on the normal scale removes the bias of a wide window for normal noise.
    """
    z = _NORMAL.inv_cdf(level)
    shape = 1.5 * _NORMAL.pdf(z) ** 2 / (2 * z * z + 1)
    bandwidth = _BANDWIDTH_FACTOR * (_NORMAL.inv_cdf(0.975) ** 2 * shape / len(errors)) ** (1 / 3)
    margin = 0.5 / len(errors)  # the level of the smallest error
    centre = min(max(level, margin + bandwidth), 1 - margin - bandwidth)
    low, high = max(centre - bandwidth, margin), min(centre + bandwidth, 1 - margin)
    if not low < high:
        return math.nan
    distance = float(np.ptp(np.quantile(errors, [low, high], method="hazen")))
    return distance / (_NORMAL.inv_cdf(high) - _NORMAL.inv_cdf(low)) / _NORMAL.pdf(z)
