"""Tables with far more rows, or columns, than the search samples."""

import tracemalloc

import numpy as np
import pytest
from scipy.optimize import curve_fit
from sklearn.metrics import r2_score

from gpkit import Expression, SymbolicRegressor
from gpkit.fitting.dataset import Dataset
from gpkit.fitting.losses import Loss
from gpkit.fitting.optimization.optimizer import fit_constants

rng = np.random.default_rng(0)
X = rng.uniform(1, 3, (150_000, 5))
a, b, c, d, _ = X.T
noise = rng.normal(0, 0.1, len(X))


def model(**settings):
    return SymbolicRegressor(**{"max_evaluations": 20_000, "random_state": 0, **settings})


def test_a_term_too_faint_for_the_sample_is_found_on_more_rows():
    y = 1.7 * a * b + 0.004 * c**2 / d + noise
    assert "x3" not in model().fit(X[:4096], y[:4096]).expression().variables
    assert model().fit(X, y).expression().variables == ("x0", "x1", "x2", "x3")


def test_noise_adds_nothing_and_the_constant_is_that_of_all_rows():
    y, product = 1.7137 * a * b + noise, a * b
    formula = model().fit(X, y).expression()
    assert formula.size == 5
    assert formula.constants == pytest.approx([product @ y / (product @ product)], abs=1e-5)


def test_refitting_by_chunks_agrees_with_scipy():
    y, weights = 2 * np.exp(-0.7 * a) + noise, b * (c > 1.5)
    start = Expression.parse("2.1*exp(-0.68*x0)", [f"x{k}" for k in range(5)])
    found = Expression(
        fit_constants(start.tree, Dataset(X, y, weights), Loss()).tree, start.names
    ).constants
    used = weights > 0
    exact, covariance = curve_fit(
        lambda x, p, q: p * np.exp(q * x), a[used], y[used], (2, -0.7), weights[used] ** -0.5
    )
    assert (abs(found - exact) < 0.15 * np.sqrt(covariance.diagonal())).all()


def test_outliers_and_scores_cover_every_row():
    y, wild = a / b + noise / 10, np.arange(7, len(X), 50)
    y[wild] += 20
    fitted = model().fit(X, y)
    assert set(wild) <= set(fitted.outliers_) and len(fitted.outliers_) < len(wild) + 3
    tame = np.delete(np.arange(len(X)), fitted.outliers_)
    for index, member in enumerate(fitted.front_):
        predicted = fitted.predict(X[tame], index)
        assert member.loss == pytest.approx(fitted.front_.loss(y[tame], predicted))
        assert member.r2 == pytest.approx(r2_score(y[tame], predicted), abs=1e-9)


@pytest.mark.parametrize("width", [1, 10])
def test_memory_stays_within_twice_the_table(width):
    long = np.random.default_rng(1).uniform(1, 3, (1_000_000, width))
    y = long @ np.arange(1.0, width + 1) + np.resize(noise, len(long))
    y[::50] += 300
    tracemalloc.start()
    fitted = model().fit(long, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(fitted.outliers_) >= 20_000
    assert peak < 2 * (long.nbytes + y.nbytes) + 140e6  # the libraries take the rest of 500 MB


def test_a_thousand_columns():
    wide = np.random.default_rng(1).uniform(1, 3, (500, 1000))
    fitted = model().fit(wide, 2.5 * wide[:, 17] * wide[:, 400] / wide[:, 999] ** 2)
    assert fitted.expression().variables == ("x17", "x400", "x999")
    assert fitted.stop_reason_ == "exact fit"
