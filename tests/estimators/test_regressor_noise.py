"""The choice of a formula and of a noise model, on small and noisy tables with default settings."""

import numpy as np
import pytest
from scipy.optimize import curve_fit
from scipy.signal import lfilter
from scipy.special import expit, gamma, j0
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from gpkit import SymbolicClassifier, SymbolicRegressor


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def to_matrix(x):
    return np.reshape(x, (len(x), -1)).astype(float)


def fit_model(x, y, evaluations=20_000, **measurements):
    model = SymbolicRegressor(max_evaluations=evaluations, n_jobs=1, random_state=0)
    return model.fit(to_matrix(x), y, **measurements)


def compute_rmse(model, x, expected):
    return np.sqrt(np.mean((model.predict(to_matrix(x)) - expected) ** 2))


def test_eleven_points_that_rise_and_fall_give_a_curve(rng):
    t = np.array([0, 0.25, 0.6, 1.1, 2, 3.8, 5.1, 7, 9, 12, 24])
    curve = 11 * (np.exp(-0.06 * t) - np.exp(-1.7 * t))
    assert compute_rmse(fit_model(t, curve + rng.normal(0, 0.5, 11), 40_000), t, curve) < 0.6


def test_enzyme_kinetics_saturate(rng):
    def compute_rate(x, v_max, k_m):
        return v_max * x / (k_m + x)

    x = np.repeat([0.02, 0.06, 0.11, 0.22, 0.56, 1.1], 2)
    y = compute_rate(x, 210, 0.065) + rng.normal(0, 9, 12)
    beyond = np.array([0.01, 3, 100])
    expected = compute_rate(beyond, *curve_fit(compute_rate, x, y, (200, 0.1))[0])
    np.testing.assert_allclose(fit_model(x, y).predict(to_matrix(beyond)), expected, rtol=1e-4)


def test_two_segments_are_found(rng):
    def compute_segments(x):
        return np.where(x < 9, 0.5 * x, 4.5 + 2 * (x - 9))

    x, grid = np.arange(16.0), np.linspace(-5, 25, 50)
    model = fit_model(x, compute_segments(x) + rng.normal(0, 0.15, 16), 60_000)
    assert compute_rmse(model, grid, compute_segments(grid)) < 0.4


def test_a_smooth_bias_does_not_lengthen_a_law():
    x = np.linspace(0.5, 5, 200)
    model = fit_model(x, 2.5 * x**2 / (1 + x) + 1e-4 * np.sin(x**2) * np.exp(np.cos(3 * x)), 50_000)
    assert model.expression().size <= 9
    assert model.noise_model_ == "smooth"
    np.testing.assert_allclose(model.predict([[50.0]]), 2.5 * 2500 / 51, rtol=1e-3)


@pytest.mark.parametrize("exponent", [1, 1.4])
def test_units_do_not_change_the_model(rng, exponent):
    x = rng.uniform(4, 25, 50)
    y = x**exponent * (1 + rng.normal(0, 0.25, 50))  # a coefficient of 1, in these units only
    grid = to_matrix(np.linspace(2, 50, 9))
    expected = fit_model(x, y).predict(grid)
    converted = fit_model(1609.344 * x, 0.3048 * y).predict(1609.344 * grid)
    np.testing.assert_allclose(converted, 0.3048 * expected, rtol=1e-3)


def test_rare_ones_give_a_probability(rng):
    X = rng.normal(size=(1000, 3))
    y = 1.0 * (rng.random(1000) < expit(X[:, 0] - 3.3))
    model = fit_model(X, y)
    assert (model.noise_model_, len(model.outliers_)) == ("binary", 0)
    assert model.predict(X).sum() == pytest.approx(y.sum(), rel=0.03)
    assert 0 <= model.predict(10 * X).min() <= model.predict(10 * X).max() <= 1


def test_many_weak_effects_are_predicted_as_well_as_by_logistic_regression(rng):
    X = rng.normal(size=(5200, 8))
    y = 1.0 * (rng.random(5200) < expit(X @ rng.choice([-0.35, 0.35], 8) - 0.8))
    expected = LogisticRegression().fit(X[:200], y[:200]).predict_proba(X[200:])[:, 1]
    predicted = fit_model(X[:200], y[:200]).predict(X[200:])
    assert log_loss(y[200:], predicted) < log_loss(y[200:], expected) + 0.005


def test_successes_out_of_trials_give_a_probability(rng):
    x, trials = np.linspace(9, 17, 25), rng.integers(50, 300, 25)
    model = fit_model(x, rng.binomial(trials, expit(1.6 * (x - 13))), trials=trials)
    assert model.noise_model_ == "binomial"
    assert compute_rmse(model, x, expit(1.6 * (x - 13))) < 0.015


NOISES = {
    "constant": lambda rng, mean: mean + rng.normal(0, 1, len(mean)),
    "proportional": lambda rng, mean: mean * rng.lognormal(-0.5, 1, len(mean)),
    "counts": lambda rng, mean: rng.poisson(mean),
    "heavy-tailed": lambda rng, mean: mean + 0.3 * rng.standard_t(2, len(mean)),
}


@pytest.mark.parametrize("name", NOISES)
def test_the_noise_model_is_named_and_predictions_are_means(rng, name):
    x = rng.uniform(0.3, 10, 500)
    y = NOISES[name](rng, 3 * x)
    model = fit_model(x, y)
    assert model.noise_model_ == name
    assert model.predict(to_matrix(x)).sum() == pytest.approx(y.sum(), rel=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_a_logistic_curve_keeps_constant_noise(seed):
    x = np.linspace(0, 10, 40)
    y = 5 * expit(1.2 * (x - 5)) + np.random.default_rng(seed).normal(0, 0.1, 40)
    assert fit_model(x, y).noise_model_ == "constant"


def test_rounded_replicates_all_count(rng):
    x = np.repeat(np.arange(1.0, 7), 50)
    y = np.round(2.37 * x + 1.4 + rng.normal(0, 0.5, 300))
    assert compute_rmse(fit_model(x, y), x, np.polyval(np.polyfit(x, y, 1), x)) < 1e-6


def test_neighbouring_rows_are_not_outliers(rng):
    x = np.linspace(0, 10, 100)
    y = 0.5 * x + 1 + 5 * ((x > 4) & (x < 4.41)) + rng.normal(0, 0.05, 100)
    model = fit_model(x, y)
    assert not len(model.outliers_)
    assert np.abs(model.predict(to_matrix(np.linspace(0, 10, 10_000)))).max() < 12


def test_a_phase_stays_free_far_from_the_origin(rng):
    t = 2_458_000 + np.sort(rng.uniform(0, 100, 100))
    model = fit_model(t, 12 + 0.4 * np.sin(2 * np.pi * t / 7.3 + 1) + rng.normal(0, 0.03, 100))
    constants = np.abs(model.expression().constants)
    frequency = 2 * np.pi / 7.3  # the formula may hold it, or the period
    index = np.minimum(np.abs(constants - frequency), np.abs(constants - 7.3)).argmin()
    assert 2e-4 < frequency * model.uncertainty().standard_errors[index] / constants[index] < 8e-4
    fitted_frequency = min(
        constants[index], 2 * np.pi / constants[index], key=lambda value: abs(value - frequency)
    )
    assert fitted_frequency == pytest.approx(frequency, abs=1.5e-3)


def test_rounded_inputs_near_a_pole_give_the_law(rng):
    X = rng.uniform([1, 0], [3, 0.99], (400, 2))
    model = fit_model(X.round(3), X[:, 0] / (1 - X[:, 1]), 60_000)
    assert model.expression().size <= 7
    np.testing.assert_allclose(model.predict([[10, -4.0]]), 2, rtol=1e-2)


def test_input_errors_do_not_flatten_a_slope(rng):
    x = rng.uniform(0, 10, 1000)
    model = fit_model(x + rng.normal(0, 1, 1000), 2 * x + rng.normal(1, 0.5, 1000), x_error=1.0)
    assert np.diff(model.predict([[0.0], [10.0]]))[0] == pytest.approx(20, rel=0.03)


def test_integer_identifiers_get_no_oscillation(rng):
    labels, age = np.repeat(np.arange(1.0, 6), 7), np.tile(np.linspace(100, 1600, 7), 5)
    heights = np.repeat([150, 215, 145, 230, 190], 7)
    y = heights * expit((age - 700) / 350) + rng.normal(0, 5, 35)
    model = fit_model(np.column_stack([labels, age]), y, 60_000)
    between = model.predict(np.column_stack([np.linspace(1, 5, 4001), np.full(4001, 1000)]))
    assert np.count_nonzero(np.diff(np.sign(np.diff(between)))) <= 4
    assert any("group" in note for note in model.notes_)


def test_autocorrelated_noise_is_not_fitted_and_widens_errors(rng):
    x = np.linspace(0, 10, 100)
    y = 2 * x + 5 + lfilter([0.436], [1, -0.9], rng.normal(size=200))[100:]
    model = fit_model(x, y)
    assert model.noise_model_ == "correlated"
    assert model.expression().size == 5
    naive_errors = np.sqrt(np.polyfit(x, y, 1, cov=True)[1].diagonal())
    assert (np.sort(model.uncertainty().standard_errors) > 2 * np.sort(naive_errors)).all()


@pytest.mark.parametrize("shape", [(6, 1), (12, 1), (30, 5), (300, 2)])
def test_pure_noise_gives_a_constant(rng, shape):
    model = fit_model(rng.uniform(1, 10, shape), rng.normal(5, 1, shape[0]))
    assert model.expression().size == 1


def test_a_classifier_has_no_pole_among_the_data(rng):
    x = rng.uniform(1, 3, 120)
    labels = (x > 2) ^ (rng.random(120) < 0.1)
    model = SymbolicClassifier(max_evaluations=20_000, random_state=0).fit(to_matrix(x), labels)
    scores = model.decision_function(to_matrix(np.linspace(x.min(), x.max(), 100_000)))
    assert np.abs(scores).max() < 3 * np.abs(model.decision_function(to_matrix(x))).max()


def test_an_easy_noisy_law_stops_early(rng):
    X = rng.uniform(1, 3, (300, 3))
    y = 2.7 * X[:, 0] * X[:, 1] / X[:, 2] + rng.normal(0, 0.05, 300)
    model = SymbolicRegressor(random_state=0).fit(X, y)
    assert (model.stop_reason_, model.expression().size) == ("converged", 7)
    assert model.n_evaluations_ < 250_000


def test_a_miss_is_called_an_approximation(rng):
    X = rng.uniform(1, 3, (300, 2))
    model = fit_model(X, gamma(X[:, 0] + X[:, 1]) * j0(X[:, 0] * X[:, 1]), 50_000)
    assert any("an approximation" in note for note in model.notes_)


def test_a_constant_gains_nothing_from_the_rounding_errors_of_a_steep_formula():
    x = np.array([-900.0, 0, 1, 2, 3, 4, 5, 6])
    y = (0.5 + 0.25 * 2.1**x) * (1 + 0.02 * np.random.default_rng(0).normal(size=len(x)))
    assert fit_model(x, y, 40_000).score(to_matrix(x), y) > 0.99
