from dataclasses import replace

import numpy as np
import pytest

from gpkit.expression import Expression
from gpkit.fitting.dataset import Table
from gpkit.fitting.losses import Loss
from gpkit.fitting.optimization.optimizer import fit_constants
from gpkit.fitting.uncertainty import Uncertainty, estimate_uncertainty
from gpkit.fitting.uncertainty.input_errors import fit_with_input_errors

LINE = Expression.parse("2.5*x + 1.5")


def create_table(truth, x_error, y_error, row_count, seed=0, has_known_errors=False):
    rng = np.random.default_rng(seed)
    X = rng.uniform(0, 3.5, (row_count, len(truth.names)))
    return Table(
        X + x_error * rng.normal(size=X.shape),
        truth.evaluate(X) + y_error * rng.normal(size=row_count),
        np.full(row_count, y_error**-2 if has_known_errors else 1.0),
        names=truth.names,
        has_known_errors=has_known_errors,
        x_errors=np.full(X.shape, x_error),
    )


def fit_table(form, table):
    start = Expression(fit_constants(form.tree, table, Loss()).tree, form.names)
    return fit_with_input_errors(start, table)


@pytest.mark.parametrize(
    ("text", "x_error", "y_error", "has_known_errors"),
    [
        ("2.5*x + 1.5", 0.5, 0.0, False),
        ("2.5*x + 1.5", 0.5, 1.5, False),
        ("2.5*x + 1.5", 0.5, 1.0, True),
        ("2.5*exp(0.8*x)", 0.2, 0.5, False),
        ("2.5*x*z + 1.5", 0.3, 1.0, False),
    ],
)
def test_constants_are_unbiased_and_intervals_cover(text, x_error, y_error, has_known_errors):
    truth, scores = Expression.parse(text), []
    for seed in range(60):
        table = create_table(truth, x_error, y_error, 200, seed, has_known_errors)
        fitted, uncertainty = fit_table(truth, table)
        scores.append(np.subtract(fitted.constants, truth.constants) / uncertainty.standard_errors)
    assert np.abs(np.mean(scores, axis=0)).max() < 0.5
    assert 0.7 < np.std(scores) < 1.25


def test_scale_is_the_noise_of_y_alone():
    _, uncertainty = fit_table(LINE, create_table(LINE, 0.5, 1.0, 20_000))
    assert uncertainty.scale == pytest.approx(1.0, rel=0.05)
    assert Uncertainty.from_json(uncertainty.to_json()) == uncertainty


def test_exact_data_keeps_its_constants():
    truth = Expression.parse("2.5*exp(0.8*x)*z**2")
    table = create_table(truth, 0.0, 0.0, 20)
    fitted, uncertainty = fit_table(truth, replace(table, x_errors=np.full((20, 2), 0.05)))
    assert fitted.constants == pytest.approx(truth.constants, rel=1e-9)
    assert uncertainty.scale < 1e-3 < uncertainty.standard_errors.min()


def test_exact_inputs_give_least_squares():
    table = create_table(LINE, 0.0, 1.0, 20)
    assert fit_with_input_errors(LINE, table) == (
        LINE,
        estimate_uncertainty(LINE, table.X, table.y),
    )


def test_rows_of_weight_zero_are_ignored():
    table = create_table(LINE, 0.5, 1.0, 20)
    table.X[0], table.y[0], table.weights[0] = np.nan, 1e9, 0
    rest = replace(table.select_rows(slice(1, None)), x_errors=table.x_errors[1:])
    assert fit_with_input_errors(LINE, table) == fit_with_input_errors(LINE, rest)


def test_tied_constants_stay_equal():
    truth = Expression.parse("0.5*x + 0.5*x*x")
    fitted, uncertainty = fit_with_input_errors(truth, create_table(truth, 0.2, 0.2, 30), [0, 0])
    assert fitted.constants[0] == fitted.constants[1] != 0.5
    assert uncertainty.degrees_of_freedom == 29


@pytest.mark.parametrize(
    "text", ["2.5*sqrt(x)", "1.5*log(x) + 0.5", "0.5/x", "2.5*tanh(4.5*x)", "x*x", "1.5*(2.5*x)"]
)
def test_result_is_finite_near_a_domain_boundary(text):
    truth = Expression.parse(text)
    table = create_table(truth, 0.4, 0.05, 25)
    table = replace(table, X=np.abs(table.X))
    fitted, uncertainty = fit_table(truth, table)
    assert np.isfinite(fitted.evaluate(table.X)).all()
    assert Uncertainty.from_json(uncertainty.to_json()).scale > 0
