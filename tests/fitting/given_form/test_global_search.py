"""Periods, steps and breakpoints without starting values."""

import math

import numpy as np
import pytest
from scipy.signal import lombscargle

from gpkit import Expression, fit_formula
from gpkit.fitting.optimization.periodogram import find_peak_frequencies

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("text", "expected", "low", "high"),
    [
        ("A*sin(2*pi*x/P + phi) + c", {"A": 2, "P": 5.37, "phi": 1, "c": 5}, 0, 913),
        ("A*sin(2*pi*x/P + phi) + c", {"A": 2, "P": 464_105, "phi": 1, "c": 5}, 1.7e9, 1.78e9),
        ("A*exp(-x/tau)*cos(w*x + phi)", {"A": 3, "tau": 12, "w": 9.4, "phi": 0.3}, 0, 20),
        ("A*sin(w*x)**2", {"A": 2, "w": 3.1}, 0, 100),
        ("if_else(x < c, a, b)", {"c": 1898, "a": 3, "b": 1}, 1870, 1970),
        ("a + b*(x > c) + d*(x > g)", {"a": 1, "b": 2, "c": 3, "d": 2, "g": 7}, 0, 10),
        ("a + b*x + d*max(x - c, 0)", {"a": 1, "b": 0.1, "d": 2, "c": 1985}, 1900, 2000),
        ("if_else(x < c, a, a*exp(-k*(x - c)))", {"c": 4, "a": 3, "k": 0.8}, 0, 10),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_reaches_the_global_minimum(text, expected, low, high, seed):
    rng = np.random.default_rng(seed)
    x, noise = rng.uniform(low, high, 60), 0.1 * rng.normal(size=60)
    y = Expression.parse(text).evaluate({"x": x} | expected) + noise
    fit = fit_formula(text, x, y, random_state=seed)
    assert fit.rss <= noise @ noise
    for name, value in expected.items():
        assert abs(fit.parameters[name] - value) < 4 * fit.standard_errors[name] < math.inf


def test_regular_grid_gives_the_lowest_alias():
    x = np.arange(101.0)
    fit = fit_formula("a*sin(w*x) + b*cos(w*x)", x, 2 * np.sin(2.37 * x) + np.cos(2.37 * x))
    assert fit.parameters == pytest.approx({"a": 2, "w": 2.37, "b": 1})


@pytest.mark.parametrize("row_count", [30, 5000])
@pytest.mark.parametrize("start", [None, [2, 0, 0]])
def test_exact_step_lies_in_the_middle_of_its_gap(row_count, start):
    x, last = np.arange(float(row_count)), row_count // 3
    fit = fit_formula("if_else(x < c, a, b)", x, 1 + 2.0 * (x > last), start)
    assert fit.parameters == pytest.approx({"c": last + 0.5, "a": 1, "b": 3})
    assert fit.standard_errors["c"] == pytest.approx(12**-0.5)
    assert fit.intervals(method="profile")["c"] == (last, last + 1)


def test_profile_interval_of_a_noisy_step_covers_its_position():
    rng, covered = np.random.default_rng(0), []
    for _ in range(60):
        x = rng.uniform(0, 10, 50)
        fit = fit_formula("1.5*(x > c)", x, 1.5 * (x > 4) + rng.normal(size=50), [5])
        low, high = fit.intervals(0.9, "profile")["c"]
        covered.append(low <= 4 <= high)
    assert np.mean(covered) >= 0.85


def test_periodogram_peaks_match_scipy():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 50, 40)
    y = 3 + np.sin(7.3 * x) + 0.7 * np.sin(0.4 * x) + 0.1 * rng.normal(size=40)
    grid = np.linspace(0.01, 20, 8000)
    expected = grid[lombscargle(x, y, grid, floating_mean=True).argmax()]
    assert find_peak_frequencies(x, y, 3)[0] == pytest.approx(expected, abs=0.003)
