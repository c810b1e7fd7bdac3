"""Models of the noise, and their comparison by likelihood and prior."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gpkit.fitting.dataset import Dataset
from gpkit.fitting.likelihoods.poisson import are_counts
from gpkit.fitting.likelihoods.robust import STUDENT_DEGREES
from gpkit.fitting.losses import Loss
from gpkit.fitting.optimization.optimizer import fit_constants
from gpkit.fitting.scoring.evidence import ScoredExpression
from gpkit.fitting.scoring.input_noise import InputNoise, estimate_input_noise
from gpkit.trees.evaluate import evaluate
from gpkit.trees.nodes import Floats, Tree, count_constants

# Prior costs in nats, against constant variance.
_PRIOR_COSTS = {
    "counts": 1.0,
    "proportional": 2.5,
    "mixed": 4.0,
    "input errors": 3.0,
    "heavy-tailed": 4.0,
}
# No model is exactly right, so on many rows any other would win. It must gain this much a row.
MIN_GAIN_PER_ROW = 0.05
_CROSSOVER_QUANTILES, _PROPORTIONAL_CROSSOVER = (0.7, 0.3, 0.05), 0.01
_MIN_RELATIVE_RANGE = 0.5  # a target that varies less cannot show that its noise grows
_REFIT_ITERATIONS, _REFIT_TOLERANCE, _REWEIGHTING_ROUNDS, _SCALE_ITERATIONS = 15, 1e-3, 3, 25
_MAX_COUNT_DISPERSION = 2  # whole numbers that scatter more are rounded measurements
_RELATIVE_ROUNDING = 1e-11
_NORMAL_ENTROPY = 0.5 * math.log(2 * math.pi * math.e)
_NAMES = {"squared": "constant", "poisson": "counts", "student": "heavy-tailed"}


@dataclass(frozen=True)
class NoiseModel:
    loss: Loss
    outliers: tuple[int, ...] = ()
    input_noise: InputNoise | None = None

    def apply[Rows: Dataset](self, data: Rows) -> Rows:
        """Return the rows and weights on which to minimize `loss`."""
        data = data.drop_rows(self.outliers)
        if self.input_noise:
            data = replace(data, weights=self.input_noise.compute_weights(data), min_dispersion=0)
        return data

    def get_name(self, y: Floats) -> str:
        if self.loss.name == "stabilised":
            return "proportional" if self.loss.crossover < np.abs(y).min() / 2 else "mixed"
        return "input errors" if self.input_noise else _NAMES.get(self.loss.name, self.loss.name)


class NoiseFit(NamedTuple):
    cost: float  # of the noise model and its best formula together, in nats
    noise: NoiseModel


def estimate_student_scale(errors: Floats) -> float:
    variance = float(np.median(errors**2)) + 1e-300
    for _ in range(_SCALE_ITERATIONS):
        variance = (
            float(
                np.mean(
                    (STUDENT_DEGREES + 1) * errors**2 / (STUDENT_DEGREES + errors**2 / variance)
                )
            )
            + 1e-300
        )
    return math.sqrt(variance)


def _list_noise_models(
    data: Dataset, reference: Tree, has_heavy_tails: bool
) -> Iterator[NoiseModel]:
    y, magnitudes = data.y, np.abs(data.y[data.y != 0])
    yield NoiseModel(Loss())
    if input_noise := estimate_input_noise(reference, data):
        yield NoiseModel(Loss(), input_noise=input_noise)
    if has_heavy_tails:
        yield NoiseModel(Loss("student", estimate_student_scale(y - evaluate(reference, data.X))))
    if len(magnitudes) and np.ptp(y) >= _MIN_RELATIVE_RANGE * magnitudes.min():
        crossovers = np.quantile(magnitudes, _CROSSOVER_QUANTILES).tolist()
        crossovers += [_PROPORTIONAL_CROSSOVER * magnitudes.min()] * bool(
            y.min() > 0 or y.max() < 0
        )
        yield from (
            NoiseModel(Loss("stabilised", float(value))) for value in dict.fromkeys(crossovers)
        )
        if are_counts(y):
            yield NoiseModel(Loss("poisson"))


def compute_likelihood_cost(
    noise: NoiseModel, tree: Tree, loss: float, data: Dataset, weights: Floats
) -> float:
    """Minus the logarithm of the likelihood times the prior. `weights` are those of `noise`."""
    name, count = noise.get_name(data.y), data.observation_count
    prior_cost = _PRIOR_COSTS[name] + MIN_GAIN_PER_ROW * count if name in _PRIOR_COSTS else 0
    return prior_cost + count * _compute_row_cost(noise, tree, loss, data, weights)


def _compute_row_cost(
    noise: NoiseModel, tree: Tree, loss: float, data: Dataset, weights: Floats
) -> float:
    """The mean negative log-density of the target, comparable between noise models."""
    y, name, shares = data.y, noise.loss.name, data.weights / data.weights.sum()
    if name == "poisson":  # Nelder and Pregibon's extended quasi-likelihood
        saturated = shares @ np.log(2 * math.pi * (y + 1 / 6))
        dispersion = min(max(loss, 1), _MAX_COUNT_DISPERSION)
        return float(saturated + math.log(dispersion) + loss / dispersion) / 2
    # A whole number has a probability, which a density may exceed unless it is blurred as much.
    blur = 1 / 12 if are_counts(np.abs(y)) else 0
    if name == "student":
        errors = np.sqrt(data.weights * (y - evaluate(tree, data.X)) ** 2 + blur)
        scale, half = estimate_student_scale(errors), (STUDENT_DEGREES + 1) / 2
        normalizer = (
            math.lgamma(half - 0.5) - math.lgamma(half) + math.log(STUDENT_DEGREES * math.pi) / 2
        )
        return (
            normalizer
            + math.log(scale)
            + half * float(np.log1p((errors / scale) ** 2 / STUDENT_DEGREES).mean())
        )
    slopes = noise.loss.compute_residual_weights(y)
    rounding = np.average(((_RELATIVE_ROUNDING * y) ** 2 + blur) * slopes**2, weights=weights)
    log_jacobian = shares @ np.log(slopes * np.sqrt(weights / data.weights))
    return _NORMAL_ENTROPY + 0.5 * math.log(loss + rounding + 1e-300) - float(log_jacobian)


def rank_noise_models(
    candidates: Sequence[ScoredExpression],
    data: Dataset,
    current: NoiseModel | None = None,
    has_heavy_tails: bool = False,
) -> list[NoiseFit]:
    """Choose form and noise together: refit `candidates`, the best first, under each model."""
    models, fits = [*_list_noise_models(data, candidates[0].tree, has_heavy_tails)], []
    if current and current not in models:
        models.append(current)
    if data.x_errors is not None or data.min_dispersion:  # the user has said what the noise is
        given = [noise for noise in models if noise.input_noise and data.x_errors is not None]
        models = given or models[:1]
    for noise in models:
        weighted, name, options = noise.apply(data), noise.get_name(data.y), []
        spread = np.cov(noise.loss.transform_target(data.y), aweights=weighted.weights, ddof=0)
        for _, tree, _, tree_cost, *_ in candidates:
            tree, loss, *_ = fit_constants(
                tree,
                weighted,
                noise.loss,
                max_iterations=_REFIT_ITERATIONS,
                tolerance=_REFIT_TOLERANCE,
            )
            if loss < math.inf:
                cost = compute_likelihood_cost(noise, tree, loss, data, weighted.weights)
                variance = loss * (data.y.mean() if name == "counts" else 1)
                precision = 0.5 * math.log((spread + 1e-300) / (variance + 1e-24 * spread + 1e-300))
                options.append(
                    NoiseFit(cost + tree_cost + count_constants(tree) * max(precision, 0), noise)
                )
        fits += [min(options, key=lambda fit: fit.cost)] if options else []
    return sorted(fits, key=lambda fit: fit.cost)


def fit_mean(tree: Tree, data: Dataset, loss: Loss) -> Tree:
    """Move a fit under multiplicative noise from the median to the mean, by quasi-likelihood."""
    for _ in range(_REWEIGHTING_ROUNDS if loss.name == "stabilised" else 0):
        slopes = loss.compute_residual_weights(evaluate(tree, data.X)) * loss.crossover
        result = fit_constants(
            tree, replace(data, weights=np.nan_to_num(data.weights * slopes**2)), Loss()
        )
        tree = result.tree if result.loss < math.inf else tree
    return tree
