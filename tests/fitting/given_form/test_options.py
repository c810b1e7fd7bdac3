"""Bounds, fixed values, losses, trials, input errors and model names."""

import math
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import curve_fit, linprog, minimize

from gpkit import STANDARD_MODELS, Expression, fit_formula

pytestmark = pytest.mark.filterwarnings("error")

X = np.linspace(0.5, 10, 40)
SATURATION = "V*x/(K + x)"
MEAN = 30 * X / (2 + X)
Y = MEAN + np.random.default_rng(0).normal(size=len(X))


def test_fixed_parameter_is_not_fitted_or_counted():
    fit = fit_formula("V*x**n/(K**n + x**n)", X, Y, fixed={"n": 1})
    expected = fit_formula(SATURATION, X, Y)
    assert fit.parameters == pytest.approx(expected.parameters | {"n": 1})
    assert fit.standard_errors == pytest.approx(expected.standard_errors | {"n": 0})
    assert fit.intervals(method="profile")["n"] == (1, 1)
    assert "n = 1 (fixed)" in str(fit)


@pytest.mark.parametrize(
    "bounds", [{"K": (3, None)}, {"V": (None, 25)}, {"V": (0, 25), "K": (0, 9)}]
)
def test_active_bound_matches_curve_fit_and_is_reported(bounds):
    with pytest.warns(RuntimeWarning, match=f"ends at a bound of {next(iter(bounds))}"):
        fit = fit_formula(SATURATION, X, Y, bounds=bounds)
    limits = np.array([bounds.get(name, (None, None)) for name in "VK"], float).T
    limits = np.where(np.isnan(limits), [[-np.inf], [np.inf]], limits)
    expected = curve_fit(lambda x, V, K: V * x / (K + x), X, Y, [20, 4], bounds=limits)[0]
    assert list(fit.parameters.values()) == pytest.approx(expected, rel=1e-5)
    for method in ("wald", "profile"):
        ends = np.array(list(fit.intervals(method=method).values())).T
        assert (ends[0] >= limits[0]).all() and (ends[1] <= limits[1]).all()
        assert (ends == limits).sum() == 1


def test_bounds_select_among_equal_minima():
    y = np.sin(1.3 * np.arange(40.0))
    fit = fit_formula("sin(w*x)", np.arange(40.0), y, bounds={"w": (7, 8)})
    assert fit.parameters["w"] == pytest.approx(1.3 + 2 * math.pi)


# Each returns y and the options of the fit.
NOISE_MODELS = {
    "poisson": lambda rng: (rng.poisson(MEAN), {}),
    "log": lambda rng: (MEAN * np.exp(0.1 * rng.normal(size=len(X))), {}),
    "relative": lambda rng: (MEAN * (1 + 0.03 * rng.normal(size=len(X))), {}),
    "huber": lambda rng: (MEAN + rng.standard_t(3, len(X)) * X, {"sample_weight": X**-2}),
    "absolute": lambda rng: (MEAN + rng.laplace(size=len(X)), {}),
    "quantile": lambda rng: (MEAN + rng.normal(-stats.norm.ppf(0.7), 1, len(X)), {"quantile": 0.7}),
    "binomial": lambda rng: (rng.binomial(50, MEAN / 50), {"trials": 50}),
    "squared": lambda rng: (MEAN + rng.normal(size=len(X)), {}),
}


@pytest.mark.parametrize("loss", NOISE_MODELS)
def test_standard_errors_match_the_scatter_of_simulated_fits(loss):
    warnings.filterwarnings("ignore", "The residual variance")  # 1% of tables, by chance
    rng, estimates, errors = np.random.default_rng(0), [], []
    start = [0.6 if loss == "binomial" else 30, 2]
    for _ in range(500 if loss == "absolute" else 150):  # its estimates have heavy tails
        y, options = NOISE_MODELS[loss](rng)
        fit = fit_formula(SATURATION, X, y, start, loss=loss, **options)
        estimates.append(list(fit.parameters.values()))
        errors.append(list(fit.standard_errors.values()))
    deviations = np.array(estimates) - start
    ratios = np.sqrt(np.mean(np.square(errors), axis=0) / np.mean(deviations**2, axis=0))
    np.testing.assert_allclose(ratios, 1, atol=0.2)
    assert 0.89 <= np.mean(np.abs(deviations) < 2 * np.array(errors)) <= 0.99


@pytest.mark.parametrize("loss", NOISE_MODELS)
def test_every_loss_needs_no_start_and_has_a_profile_like_its_wald_interval(loss):
    y, options = NOISE_MODELS[loss](np.random.default_rng(1))
    fit = fit_formula(SATURATION, X, y, loss=loss, **options)
    started = fit_formula(
        SATURATION, X, y, [0.6 if loss == "binomial" else 30, 2], loss=loss, **options
    )
    assert fit.parameters == pytest.approx(started.parameters, rel=1e-3)
    widths = [np.ptp(fit.intervals(method=method)["K"]) for method in ("wald", "profile")]
    assert widths[1] == pytest.approx(widths[0], rel=0.5)


def test_binomial_fit_matches_logistic_regression():
    rng, design = np.random.default_rng(0), np.column_stack([np.ones(len(X)), X])
    trials = rng.integers(5, 50, len(X))
    y = rng.binomial(trials, 1 / (1 + np.exp(4 - X)))
    fit = fit_formula("1/(1 + exp(-(a + b*x)))", X, y, trials=trials)
    p = fit.predict(X)
    np.testing.assert_allclose(design.T @ (y - trials * p), 0, atol=1e-7)
    information = design.T * trials * p * (1 - p) @ design
    np.testing.assert_allclose(fit.covariance, np.linalg.inv(information), rtol=1e-6)
    assert fit.details.log_likelihood == pytest.approx(stats.binom.logpmf(y, trials, p).sum())
    low, high = fit.predict_interval(X, trials=trials)
    assert low.min() >= 0 and high.max() <= 1
    assert np.mean((low <= y / trials) & (y / trials <= high)) >= 0.85


def test_overdispersed_counts_widen_the_errors():
    y = np.random.default_rng(0).poisson(MEAN / 4) * 4
    with pytest.warns(RuntimeWarning, match="times that of poisson noise"):
        fit = fit_formula(SATURATION, X, y, loss="poisson")
    assert fit.uncertainty.scale == pytest.approx(2, rel=0.25)


def test_poisson_fit_finds_a_valid_start_where_least_squares_is_negative():
    y = np.round(0.2 * X**3) + 1
    assert fit_formula("a + b*x", X, y).predict(X).min() < 0
    with pytest.warns(RuntimeWarning, match="times that of poisson noise"):
        fit = fit_formula("a + b*x", X, y, loss="poisson")
    score = np.array([np.ones(len(X)), X]) @ (y / fit.predict(X) - 1)
    assert math.sqrt(score @ fit.covariance @ score) < 1e-3  # in standard errors


@pytest.mark.parametrize("level", [0.1, 0.5, 0.8])
def test_quantile_fit_matches_linear_programming(level):
    fit, identity = fit_formula("a + b*x", X, Y, loss="quantile", quantile=level), np.eye(len(X))
    expected = linprog(
        np.repeat([0, level, 1 - level], [2, len(X), len(X)]),
        A_eq=np.column_stack([np.ones(len(X)), X, identity, -identity]),
        b_eq=Y,
        bounds=[(None, None)] * 2 + [(0, None)] * (2 * len(X)),
    )
    assert len(X) * fit.details.loss(Y, fit.predict(X)) == pytest.approx(expected.fun, rel=1e-6)


@pytest.mark.parametrize("loss", ["huber", "absolute"])
def test_robust_losses_ignore_outliers(loss):
    # The lowest loss has a pole at an outlier where Km is negative and has no meaning.
    y = Y + 500 * (np.arange(len(X)) % 13 == 2)
    fit = fit_formula("michaelis_menten", X, y, loss=loss)
    assert fit.parameters == pytest.approx({"Vmax": 30, "Km": 2}, 0.15)


def test_python_loss_is_minimized_and_gives_no_errors():
    fit = fit_formula(SATURATION, X, Y, loss=lambda y, f: (y - f) ** 4)
    expected = minimize(lambda p: ((Y - p[0] * X / (p[1] + X)) ** 4).sum(), [30, 2]).x
    assert list(fit.parameters.values()) == pytest.approx(expected, rel=1e-4)
    assert math.isnan(fit.standard_errors["K"])
    with pytest.raises(ValueError, match="no interval for a new measurement"):
        fit.predict_interval(X)


def test_input_errors_give_deming_regression():
    rng = np.random.default_rng(0)
    x, y = X + rng.normal(size=len(X)), 2 * X + rng.normal(size=len(X))
    direction = np.linalg.eigh(np.cov(x, y))[1][:, -1]
    table = pd.DataFrame({"note": "text", "t": x})
    fit = fit_formula("a*t + b + c", table, y, y_error=1, x_error={"t": 1}, fixed={"c": 1})
    assert fit.parameters["a"] == pytest.approx(direction[1] / direction[0], rel=1e-3)
    low, high = fit.predict_interval({"t": [5.0]})
    assert (high - low)[0] / 2 == pytest.approx(1.96 * math.hypot(1, 2), rel=0.1)
    bound = 0.98 * fit.parameters["a"]
    with pytest.warns(RuntimeWarning, match="ends at a bound of a"):
        fit = fit_formula("a*x + b", x, y, y_error=1, x_error=1, bounds={"a": (0, bound)})
    assert fit.parameters == pytest.approx({"a": bound, "b": y.mean() - bound * x.mean()}, abs=1e-2)


def test_standard_model_takes_the_one_input_that_is_not_the_target():
    table = pd.DataFrame({"Km": X, "rate": Y})
    fit, expected = (
        fit_formula("Michaelis-Menten", table, table["rate"]),
        fit_formula(SATURATION, X, Y),
    )
    assert list(fit.parameters) == ["Vmax", "Km"] and fit.details.model_name == "michaelis_menten"
    np.testing.assert_allclose(fit.predict(table), expected.predict(X))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("four_parameter_logistic", {"bottom": 5, "top": 90, "EC50": 3e-7, "hill": -1.4}),
        ("biexponential", {"A_fast": 2, "k_fast": 3e7, "A_slow": 9, "k_slow": 2e5}),
        ("bateman", {"A": 4, "ka": 2e7, "ke": 1e5}),
        ("lognormal_peak", {"height": -3, "centre": 2e-7, "sigma": 0.6}),
    ],
)
def test_standard_model_gives_conventional_parameters_on_every_seed(name, expected):
    x = np.append(0, np.geomspace(1e-9, 1e-4, 25))
    y = Expression.parse(STANDARD_MODELS[name].formula).evaluate({"x": x} | expected)
    for seed in range(3):
        assert fit_formula(name, x, y, random_state=seed).parameters == pytest.approx(
            expected, abs=0, rel=1e-6
        )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"bounds": {"Km": (0, 1)}}, "bounds names 'Km'.*Did you mean K"),
        ({"fixed": {"top": 1}}, "fixed names 'top'"),
        ({"fixed": {"K": math.inf}}, "fixed value of K must be one finite"),
        ({"fixed": {"K": 1, "V": 1}}, "no parameter to fit"),
        (
            {"bounds": {"K": (0, None)}, "start": {"K": -1}},
            r"start of K, -1, is outside.*\(0, inf\)",
        ),
        ({"bounds": {"K": (0, 1)}, "fixed": {"K": 2}}, "fixed value of K, 2, is outside"),
        ({"bounds": {"K": (2, 1)}}, "bounds of K must have low < high"),
        ({"bounds": {"K": 1}}, "bounds of K must be a pair"),
        ({"bounds": [(0, 1), (0, 1)]}, "bounds must be a dict"),
        ({"per_group": ["V"]}, "per_group needs a group_column"),
        ({"y": 1e160 * Y}, "Rescale y"),
        ({"loss": "cubic"}, "loss must be"),
        ({"loss": "binomial"}, "needs trials"),
        ({"loss": "log", "y_error": 1}, "y_error or loss='log'"),
        ({"loss": "huber", "x_error": 1}, "x_error needs the squared loss"),
        ({"x_error": {"t": 1}}, "x_error: There is no column 't'"),
        ({"trials": 10, "y": np.full(len(X), 11)}, "cannot be more than trials"),
        ({"text": "michaelis"}, "Did you mean 'michaelis_menten'"),
        ({"text": "hill", "X": {"a": X, "b": X}}, "one input, but X has 2 columns: 'a', 'b'"),
    ],
)
def test_invalid_option_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        fit_formula(**{"text": SATURATION, "X": X, "y": Y} | changes)
