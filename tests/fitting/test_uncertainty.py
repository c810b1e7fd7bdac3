import json
import math
import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.optimize import curve_fit

from gpkit.expression import Expression
from gpkit.fitting.uncertainty import Uncertainty, estimate_uncertainty

LINE = Expression.parse("1.0*x + 1.0")
SATURATION = Expression.parse("5.0*x/(2.0 + x)")


def fitted_line(rows=20, noise=0.3, seed=0):
    x = np.linspace(1, 5, rows)
    y = 2 * x + 1 + noise * np.random.default_rng(seed).normal(size=rows)
    return LINE.with_constants(np.polyfit(x, y, 1)), x, y


def test_a_line_matches_the_textbook():
    expression, x, y = fitted_line()
    found, reference = estimate_uncertainty(expression, x, y), stats.linregress(x, y)
    np.testing.assert_allclose(
        found.standard_errors, [reference.stderr, reference.intercept_stderr]
    )
    np.testing.assert_allclose(found.covariance, np.polyfit(x, y, 1, cov=True)[1])
    t = stats.t.ppf(0.95, 18)
    np.testing.assert_allclose(np.diff(found.intervals(0.9)).ravel(), 2 * t * found.standard_errors)
    leverage = 1 / 20 + (9 - x.mean()) ** 2 / (20 * x.var())
    for noise in (True, False):
        low, high = found.prediction_interval(expression, [9.0], 0.9, noise=noise)
        assert high - low == pytest.approx(2 * t * found.scale * math.sqrt(noise + leverage))


@pytest.mark.parametrize("noise", ["constant", "weighted", "known", "growing"])
def test_95_percent_intervals_cover_95_percent(noise):
    rng, x = np.random.default_rng(0), np.geomspace(0.05, 20, 10)
    truth, runs = SATURATION.evaluate(x), 500
    knee = 0.3 if noise == "growing" else math.inf
    sigma = 0.02 * (rng.uniform(0.3, 3, len(x)) if noise in ("weighted", "known") else np.ones(10))
    weights = {"weighted": 7 / sigma**2, "known": 1 / sigma**2}.get(noise)
    steady = (lambda y: np.arcsinh(y / knee)) if noise == "growing" else (lambda y: y)
    constants, predictions = np.zeros(2), np.zeros(len(x))
    for _ in range(runs):
        y, again = truth + sigma * np.hypot(1, truth / knee) * rng.normal(size=(2, len(x)))
        found = curve_fit(lambda x, a, b: steady(a * x / (b + x)), x, steady(y), [5, 2], sigma)[0]
        expression = SATURATION.with_constants(found)
        record = estimate_uncertainty(
            expression, x, y, weights, absolute=noise == "known", knee=knee
        )
        low, high = record.intervals().T
        constants += (low < SATURATION.constants) & (high > SATURATION.constants)
        low, high = record.prediction_interval(expression, x, weights=weights)
        predictions += (low < again) & (again < high)
    # Three standard deviations of the simulation, at every row and for each constant.
    np.testing.assert_allclose(np.r_[constants, predictions] / runs, 0.95, atol=0.03)


def test_rows_of_zero_weight_are_ignored():
    expression, x, y = fitted_line()
    padded = estimate_uncertainty(expression, [*x, math.nan, 3], [*y, 0, 1e9], [1] * 20 + [0, 0])
    plain = estimate_uncertainty(expression, x, y)
    assert padded.degrees_of_freedom == plain.degrees_of_freedom == 18
    np.testing.assert_allclose(padded.covariance, plain.covariance)


@pytest.mark.parametrize("unit", [1e-170, 1e-30, 1e30, 1e170])
def test_units_do_not_matter(unit):
    expression, x, y = fitted_line()
    scaled = expression.with_constants(np.array(expression.constants) * unit)
    found, plain = estimate_uncertainty(scaled, x, y * unit), estimate_uncertainty(expression, x, y)
    np.testing.assert_allclose(found.standard_errors, plain.standard_errors * unit)
    assert found.digits == plain.digits


def test_redundant_constants_are_undetermined_but_predictions_are_not():
    line, x, y = fitted_line()
    slope, intercept = line.constants
    expression = Expression.parse(f"{slope / 2}*x0 + {slope / 2}*x1 + {intercept}")
    found, plain = (
        estimate_uncertainty(expression, np.c_[x, x], y),
        estimate_uncertainty(line, x, y),
    )
    assert found.standard_errors == pytest.approx([math.inf, math.inf, plain.standard_errors[1]])
    assert found.intervals()[0].tolist() == [-math.inf, math.inf]
    assert found.covariance[0, 0] == math.inf and math.isnan(found.covariance[0, 2])
    high = found.prediction_interval(expression, [[2, 2], [2, 3]])[1]
    assert high == pytest.approx([plain.prediction_interval(line, [2])[1][0], math.inf])


def test_a_constant_tied_to_undetermined_ones_is_undetermined():
    _, x, y = fitted_line()  # only the product of the first two constants shows in the data
    found = estimate_uncertainty(Expression.parse("4e8*exp(5e-9*x) - 399999999.0"), x, y)
    assert np.isinf(found.standard_errors).all()


def test_no_spare_rows_give_nan_unless_the_errors_are_known():
    found = estimate_uncertainty(LINE, [0, 1], [1, 2])
    assert np.isnan([*found.standard_errors, *found.prediction_interval(LINE, [3])[0]]).all()
    known = estimate_uncertainty(LINE, [0, 1], [1, 2], [100, 100], absolute=True)
    assert known.standard_errors == pytest.approx([0.1 * math.sqrt(2), 0.1])


def test_undefined_rows_give_nan():
    expression, x = Expression.parse("2.0*log(x)"), np.arange(1.0, 6)
    assert math.isnan(estimate_uncertainty(expression, x - 2, x).standard_errors[0])
    low, _ = estimate_uncertainty(expression, x, x).prediction_interval(expression, [-1, 0, 1])
    assert np.isnan(low).tolist() == [True, True, False]


def test_a_formula_without_constants_still_has_noise():
    expression = Expression.parse("2*x")
    found = estimate_uncertainty(expression, [1, 2], [3, 3])
    assert (found.scale, found.digits, found.intervals().shape) == (pytest.approx(1), (), (0, 2))
    assert found.prediction_interval(expression, [0])[1] == pytest.approx(stats.t.ppf(0.975, 2))
    assert Uncertainty.from_json(found.to_json()) == found


def test_digits_follow_the_noise():
    digits = [estimate_uncertainty(*fitted_line(noise=noise)).digits[0] for noise in (3, 3e-4, 0)]
    assert digits[0] <= 3 and 5 <= digits[1] <= 7 and digits[2] <= 9


def test_printed_formula_predicts_well_when_constants_cancel():
    line, x, y = fitted_line(200)
    slope, intercept = line.constants
    expression = LINE.with_constants([slope, intercept - slope * 1.7e9])
    found = estimate_uncertainty(expression, x + 1.7e9, y)
    printed = Expression.parse(expression.format(found.digits))
    assert np.abs(printed.evaluate(x + 1.7e9) - line.evaluate(x)).max() < 0.1 * found.scale
    # Cancellation does not spoil the intervals either.
    np.testing.assert_allclose(
        found.prediction_interval(expression, x + 1.7e9, noise=False),
        estimate_uncertainty(line, x, y).prediction_interval(line, x, noise=False),
        atol=1e-4,
    )


def test_memory_stays_below_the_size_of_the_data():
    expression, x, y = fitted_line(1_000_000)
    estimate_uncertainty(expression, x[:9], y[:9])
    tracemalloc.start()
    found = estimate_uncertainty(expression, x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 2
    assert found.standard_errors[0] == pytest.approx(stats.linregress(x, y).stderr)


def test_survives_strict_json_and_pickle():
    for options in ({}, {"knee": 2.0, "absolute": True}):
        found = estimate_uncertainty(*fitted_line(), **options)
        assert (
            Uncertainty.from_json(json.loads(json.dumps(found.to_json(), allow_nan=False))) == found
        )
        assert pickle.loads(pickle.dumps(found)) == found


JSON = st.recursive(st.none() | st.integers() | st.floats() | st.text(), st.lists, max_leaves=5)


@given(st.sampled_from(list(Uncertainty.__dataclass_fields__)), JSON)
def test_a_damaged_record_is_refused_or_usable(key, value):
    data = estimate_uncertainty(*fitted_line()).to_json() | {key: value}
    try:
        record = Uncertainty.from_json(data)
    except ValueError as error:
        assert "invalid" in str(error)
    else:
        assert record.intervals().shape == (2, 2)


def test_bad_arguments():
    expression, x, y = fitted_line()
    found = estimate_uncertainty(expression, x, y)
    for call, message in [
        (lambda: found.intervals(95), "between 0 and 1"),
        (lambda: found.prediction_interval(LINE, x), "other constants"),
        (lambda: estimate_uncertainty(expression, x, y[1:]), "each of 20 rows"),
        (lambda: estimate_uncertainty(expression, x, y, -x), "negative"),
        (lambda: estimate_uncertainty(expression, x, y, 0 * x), "positive weight"),
        (lambda: Uncertainty.from_json([]), "must hold exactly"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
