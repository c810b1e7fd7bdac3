import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import curve_fit

from gpkit import Expression, fit_formula

pytestmark = pytest.mark.filterwarnings("error")

x = np.linspace(0.5, 10, 40)
NOISE = np.random.default_rng(0).normal(size=len(x))
RISE = 240 * (1 - np.exp(-0.55 * x)) + NOISE


def peak(x, area, width, centre):
    return area / width * np.exp(-(((x - centre) / width) ** 2) / 2)


@pytest.mark.parametrize("known_errors", [False, True])
def test_agrees_with_curve_fit_when_a_parameter_recurs(known_errors):
    sigma = np.linspace(0.01, 0.05, len(x))
    y = peak(x, 3, 1.5, 4) + sigma * NOISE
    weighting = {"y_error": sigma} if known_errors else {"sample_weight": sigma**-2}
    fit = fit_formula("A/w*exp(-((x - x0)/w)^2/2)", x, y, **weighting)
    found, covariance = curve_fit(peak, x, y, [3, 1.5, 4], sigma, absolute_sigma=known_errors)
    assert fit.parameters == pytest.approx(dict(zip(["A", "w", "x0"], found, strict=True)), 1e-6)
    np.testing.assert_allclose(fit.covariance, covariance, 1e-4)
    np.testing.assert_allclose(list(fit.standard_errors.values()), np.diag(covariance) ** 0.5, 1e-4)
    assert fit.rss == pytest.approx(np.sum(((y - fit.predict(x)) / sigma) ** 2))
    assert fit.uncertainty.degrees_of_freedom == len(x) - 3
    low, high = fit.predict_interval(x, **weighting)
    assert np.mean((low < y) & (y < high)) >= 0.9
    half = (1.960 if known_errors else 2.026) * fit.standard_errors["w"]
    assert np.array(fit.intervals()["w"]) - found[1] == pytest.approx([-half, half], 1e-3)


@pytest.mark.parametrize("start", [None, [1, 1], [1e4, 1e-3], {"b2": 3}, {"b1": 1}])
def test_any_start_reaches_the_same_stationary_point(start):
    fit = fit_formula("b1*(1 - exp(-b2*x))", x, RISE, start)
    b1, b2 = fit.parameters.values()
    slopes = np.array([1 - np.exp(-b2 * x), b1 * x * np.exp(-b2 * x)])
    step = np.linalg.lstsq(slopes.T, RISE - fit.predict(x))[0]
    assert np.abs(step / [b1, b2]).max() < 1e-11
    assert (b1, b2) == pytest.approx((240, 0.55), 0.02)


@pytest.mark.parametrize(
    ("text", "truth", "inputs"),
    [
        ("a*exp(-x/tau)*cos(w*x) + c", {"a": 2, "tau": 6, "w": 5.3, "c": 1}, x),
        ("a*x**n/(K**n + x**n)", {"a": 3e-20, "n": 2.5, "K": 4e-9}, x * 1e-9),
        ("a/(1 + exp(-k*(x - m)))", {"a": 5e6, "k": 2e-5, "m": 1.7004e9}, 1.7e9 + x * 1e5),
        ("A*exp(-E/(8.314*x))", {"A": 1e13, "E": 9e4}, 280 + 10 * x),
        ("a*log(x - b)", {"a": -2, "b": 0.49}, x),
        ("a*e^(-b*x)", {"a": 2, "b": 0.3}, x),
        ("a + d*x + e*x**2", {"a": 1, "d": -2, "e": 3}, x),
    ],
)
def test_finds_parameters_without_a_start_in_any_units(text, truth, inputs):
    y = Expression.parse(text).evaluate({"x": inputs, "e": math.e} | truth)
    assert fit_formula(text, inputs, y).parameters == pytest.approx(truth, rel=1e-7, abs=0)


def test_a_start_decides_which_term_is_which():
    y = 3 * np.exp(-0.2 * x) + 5 * np.exp(-2 * x)
    fit = fit_formula("b3*exp(-b4*x) + b1*exp(-b2*x)", x, y, [4, 1.5, 4, 0.1])
    assert fit.parameters == pytest.approx({"b1": 5, "b2": 2, "b3": 3, "b4": 0.2})


def test_a_start_outside_the_domain_is_left_behind():
    fit = fit_formula("a*sqrt(x - b)", x, 2 * np.sqrt(x + 1), {"a": 1, "b": 5})
    assert fit.parameters == pytest.approx({"a": 2, "b": -1})


def test_large_tables_are_fitted_on_all_rows():
    many = np.linspace(0, 10, 20_000)
    y = 3 * many / (2 + many) + np.random.default_rng(0).normal(size=len(many))
    found = curve_fit(lambda x, a, b: a * x / (b + x), many, y, [3, 2], ftol=1e-14)[0]
    assert list(fit_formula("a*x/(b + x)", many, y).parameters.values()) == pytest.approx(found)


@pytest.mark.parametrize(
    ("text", "X"),
    [
        ("a*x0 + b*x1", np.c_[x, NOISE]),
        ("a*x1 + b*x2", np.c_[x, NOISE]),
        ("a*t + b*'T (K)'", pd.DataFrame({"T (K)": NOISE, "note": "text", "t": x})),
        ("a*t + b*T_K", {"t": list(x), "T (K)": NOISE}),
    ],
)
def test_columns_by_position_or_name(text, X):
    y = 2 * x - 3 * NOISE
    fit = fit_formula(text, X, y)
    assert fit.parameters == pytest.approx({"a": 2, "b": -3})
    np.testing.assert_allclose(pickle.loads(pickle.dumps(fit)).predict(X), y)


@pytest.mark.parametrize("X", [x, x[:, None], pd.Series(x, name="t"), pd.DataFrame({"t": x})])
def test_a_single_column_is_x(X):
    fit = fit_formula("0.5*k*x", X, x[:, None])
    assert fit.parameters == pytest.approx({"k": 2})
    np.testing.assert_allclose(fit.predict(X), x)


def test_rows_of_zero_weight_may_hold_anything():
    fit = fit_formula("a*log(x)", [-1, 2, 3], [math.nan, *np.log([4, 9])], sample_weight=[0, 1, 1])
    assert fit.parameters == pytest.approx({"a": 2})
    with pytest.warns(RuntimeWarning, match="undefined on 1 of 2 rows"):
        assert np.isnan(fit.predict([0, 1])).tolist() == [True, False]


def test_a_misspelt_column_shows_as_an_undetermined_parameter():
    with pytest.warns(RuntimeWarning, match="does not determine b, presure"):
        fit = fit_formula("a*t + b*presure", {"t": x, "pressure": NOISE}, RISE)
    assert fit.standard_errors["b"] == math.inf > fit.standard_errors["a"]


def test_a_seed_fixes_the_result_and_it_prints_to_the_digits_that_matter():
    fit = fit_formula("b1*(1 - exp(-b2*x))", x, RISE)
    assert fit == fit_formula("b1*(1 - exp(-b2*x))", x, RISE)
    formula, b1, b2, _ = str(fit).splitlines()
    assert Expression.parse(formula).evaluate(x) == pytest.approx(fit.predict(x), 1e-3)
    assert len(formula) < 30 and b1.startswith("  b1 = 2") and " ± 0.00" in b2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"text": "a*x1", "X": np.c_[x, x]}, "x0 to x1 or x1 to x2"),
        ({"text": "a*x0 + x2", "X": np.c_[x, x]}, "x0 to x1 or x1 to x2"),
        ({"X": np.c_[x, x]}, "2 unnamed columns"),
        ({"text": "a*t + b"}, "uses no column. The columns are 'x'"),
        ({"text": "2*x"}, "no parameter"),
        ({"text": "a*'t'*x"}, "no column 't'"),
        ({"text": "a*pi", "X": {"pi": x}}, "pi is also a column"),
        ({"text": "+".join(f"b{k}*x" for k in range(101))}, "limit is 100"),
        ({"text": "a*log(-x)"}, "undefined on some rows"),
        ({"X": [1], "y": [1]}, "1 rows cannot determine 2"),
        ({"y": RISE[1:]}, "each of 40 rows"),
        ({"X": np.where(x > 9.9, math.nan, x)}, "'x' holds NaN or infinity in 1 of 40"),
        ({"start": [1]}, "one value for each of: a, b"),
        ({"start": {"c": 1}}, "start names 'c'"),
        ({"start": {"a": math.nan}}, "finite"),
        ({"sample_weight": -x}, "not negative"),
        ({"y_error": 0}, "y_error must be positive"),
    ],
)
def test_bad_input_is_explained(changes, message):
    with pytest.raises(ValueError, match=message):
        fit_formula(**{"text": "a*x + b", "X": x, "y": RISE} | changes)
