from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from gpkit.expression import Expression
from gpkit.fitting.alternatives import PredictiveComponent
from gpkit.fitting.dataset import CHUNK_ROW_COUNT
from gpkit.fitting.predictive import compute_interval
from gpkit.fitting.uncertainty import Uncertainty, estimate_uncertainty


def create_component(text, probability=1.0, scale=1.0, knee=np.inf, degrees=10**6, **fields):
    """A form over x and z whose constants are known exactly."""
    expression = Expression.parse(text, ["x", "z"])
    empty = ((),) * len(expression.constants)
    digits = (4,) * len(empty)
    uncertainty = Uncertainty(
        expression.constants, digits, empty, empty, scale, degrees, False, knee, 1.0
    )
    return PredictiveComponent(expression, probability, uncertainty, **fields)


def create_rows(*x):
    return np.column_stack([np.hstack(x), np.ones(len(np.hstack(x)))])


def compute_coverage(ends, y):
    return np.mean((ends[0] <= y) & (y <= ends[1]))


def test_the_ends_are_quantiles_of_the_mixture():
    components = [
        create_component("x", 0.6, 0.5, degrees=4),
        create_component("x**2", 0.39, 0.2, knee=2.0, degrees=9),
        create_component("exp(40*x)", 0.01),
    ]
    x = np.array([0.0, 1, 3])
    ends = compute_interval(components, create_rows(x), 0.9)
    z = 2 * (np.arcsinh(ends / 2) - np.arcsinh(x**2 / 2)) / 0.2
    cdf = 0.6 * stats.t.cdf((ends - x) / 0.5, 4) + 0.39 * stats.t.cdf(z, 9)
    cdf += 0.01 * stats.norm.cdf(ends - np.exp(40 * x))
    np.testing.assert_allclose(cdf, [[0.05] * 3, [0.95] * 3], atol=1e-6)
    assert np.ptp(ends[:, 2]) > 3 * np.ptp(ends[:, 1])


def test_equal_components_give_the_interval_of_one_in_every_chunk():
    one, X = create_component("x", 0.5), create_rows(np.arange(CHUNK_ROW_COUNT + 3.0))
    weights = np.linspace(1, 4, len(X))
    expected = one.uncertainty.prediction_interval(one.expression, X, 0.95, weights)
    assert np.array_equal(compute_interval([one], X, 0.95, weights), expected)
    np.testing.assert_allclose(compute_interval([one, one], X, 0.95, weights), expected, atol=1e-6)


@pytest.mark.parametrize("scale", [0.0, 1e-17])
def test_exact_fits_span_their_predictions(scale):
    components = [create_component("x", 0.5, scale), create_component("x**2", 0.5, scale)]
    ends = compute_interval(components, create_rows(0, 1, 3))
    np.testing.assert_allclose(ends, [[0, 1, 3], [0, 1, 9]], atol=1e-9)


def test_an_undefined_component_is_dropped_unless_it_holds_most_of_the_probability():
    line, X = create_component("x", 0.6), create_rows(-1)
    expected = compute_interval([line], X)
    np.testing.assert_allclose(
        compute_interval([line, create_component("sqrt(x)", 0.4)], X), expected
    )
    assert np.isnan(compute_interval([line, create_component("sqrt(x)", 0.7)], X)).all()
    X[:, 1] = np.nan  # a missing input is no evidence against the other forms
    np.testing.assert_allclose(compute_interval([line, create_component("z", 0.7)], X), expected)


def test_an_unbounded_component_is_dropped_unless_it_holds_most_of_the_probability():
    line, rival, X = create_component("x", 0.6), create_component("1.5*x", 0.4), create_rows(2)
    rival = replace(rival, uncertainty=replace(rival.uncertainty, blind=((1.0,),)))
    np.testing.assert_allclose(compute_interval([line, rival], X), compute_interval([line], X))
    ends = compute_interval([line, replace(rival, probability=0.7)], X)
    assert ends.tolist() == [[-np.inf], [np.inf]]


def test_multiplicative_noise_is_centred_on_the_median():
    ratio = np.exp(-0.5)
    component = create_component("x", scale=1e-9, knee=1e-9, median_ratio=ratio)
    expected = stats.lognorm(1, scale=5 * ratio).ppf([[0.025], [0.975]])
    np.testing.assert_allclose(compute_interval([component], create_rows(5)), expected, rtol=1e-4)


def test_input_errors_add_slope_times_error():
    component = create_component("4*x + z", scale=0.3, input_errors=(0.1, 0.0))
    assert np.ptp(compute_interval([component], create_rows(2))) == pytest.approx(1.96, rel=1e-3)
    root = create_component("sqrt(x)", input_errors=(0.1, 0.0))
    assert np.isfinite(compute_interval([root], create_rows(0))).all()


@pytest.mark.parametrize(
    ("trials", "slope", "dispersion"),
    [(0, 0.3, 1), (0, 3, 1), (0, 1e6, 1), (0, 10, 4), (1, 0.9, 1), (5, 0.2, 1), (200, 0.9, 1)],
)
def test_counts_and_proportions_are_covered(trials, slope, dispersion):
    rng, x, coverages = np.random.default_rng(0), np.linspace(0.05, 1, 40), []

    def draw_outcomes(shape):
        if trials:
            return rng.binomial(trials, slope * x, shape) / trials
        if dispersion == 1:
            return rng.poisson(slope * x, shape)
        return rng.negative_binomial(slope * x / (dispersion - 1), 1 / dispersion, shape)

    for y in draw_outcomes((25, 40)):
        fitted = float(np.clip(y.sum() / x.sum(), 0.01, 0.99 if trials else np.inf))
        expression, mean = Expression.parse("1.5*x").with_constants([fitted]), fitted * x
        weights = trials / (mean * (1 - mean)) if trials else 1 / mean
        uncertainty = estimate_uncertainty(expression, x, y, weights)
        family = "binomial" if trials else "counts"
        component = PredictiveComponent(expression, 1.0, uncertainty, family, trials=trials or 1)
        ends = compute_interval([component], x[:, None])
        assert ends.min() >= 0 and (not trials or ends.max() <= 1)
        coverages.append(compute_coverage(ends, draw_outcomes((100, 40))))
    # Outcomes are discrete: the true distribution's own interval covers 98% of the smallest counts.
    assert 0.93 < np.mean(coverages) < (0.999 if trials == 1 else 0.99)
