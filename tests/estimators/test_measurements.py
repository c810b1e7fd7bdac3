import numpy as np
import pandas as pd
import pytest

import gpkit
from gpkit.estimators.measurements import Measurements, compute_data_digest
from gpkit.fitting.dataset import Table

X = pd.DataFrame({"a": [1.0, 2, 3, 4], "b": [2.0, 1, 5, 3]})
Y = np.array([0.0, 2, 5, 9])
TABLE = Table(X.to_numpy(), Y, np.full(4, 2.0), names=("a", "b"))
ROW_ERRORS = np.array([0.1, 0.2, 0.3, 0.4])


def apply_measurements(table=TABLE, **arguments):
    return Measurements(**arguments).apply_to_table(table, "auto")


@pytest.mark.parametrize(
    ("x_error", "expected"),
    [
        (0.5, [0.5, 0.5]),
        ([0.5, 0], [0.5, 0]),
        ({"b": 0.5}, [0, 0.5]),
        (pd.Series({"b": 0.5, "a": 0.25}), [0.25, 0.5]),
        ({"b": ROW_ERRORS, "a": 1}, np.column_stack([np.ones(4), ROW_ERRORS])),
        (X[["b", "a"]] / 10, X / 10),
        (X.to_numpy() / 10, X / 10),
    ],
)
def test_input_errors_take_the_shape_of_the_inputs(x_error, expected):
    errors = apply_measurements(x_error=x_error).x_errors
    assert np.array_equal(errors, np.broadcast_to(expected, (4, 2)))
    assert (errors.strides[0] == 0) == (np.ndim(expected) == 1)


def test_a_single_column_takes_an_error_for_each_row():
    table = Table(TABLE.X[:, :1], Y, np.ones(4), names=("a",))
    errors = apply_measurements(table, x_error=ROW_ERRORS).x_errors
    assert errors.shape == (4, 1) and np.shares_memory(errors, ROW_ERRORS)


def test_trials_give_proportions_and_weights():
    table = apply_measurements(trials=[10, 10, 20, 9])
    assert table.has_trials and table.y.tolist() == [0, 0.2, 0.25, 1]
    assert table.weights.tolist() == [20, 20, 40, 18]


def test_the_digest_covers_input_errors_and_trials():
    binary = Table(TABLE.X, Y.clip(0, 1), np.ones(4), names=("a", "b"))
    cases = [{}, {"x_error": 0.1}, {"x_error": 0.2}, {"trials": 1}]
    assert len({compute_data_digest(apply_measurements(binary, **case)) for case in cases}) == 4


@pytest.mark.parametrize(
    ("y", "loss", "arguments", "message"),
    [
        (Y, "auto", {"sample_weight": [0, 0, 1, 0]}, "Too few rows: found 1 sample"),
        (-Y, "poisson", {}, "never negative"),
        (-Y, "auto", {"trials": 10}, "cannot be negative, but row 1 .* has -2"),
        (Y / 10, "auto", {"trials": 10}, "must hold integers"),
        (Y, "auto", {"trials": 8}, "more than trials, but row 3"),
        (np.column_stack([Y, 2 * Y]), "auto", {"trials": 10}, "more than trials"),
        (Y, "auto", {"trials": 9.5}, "trials must be positive integers"),
        (Y, "auto", {"trials": [0, 9, 9, 9]}, "trials must be positive integers"),
        (Y, "auto", {"trials": [9, 9]}, "one for each of the 4 rows"),
        (Y, "auto", {"trials": 10, "y_error": 1}, "trials or y_error"),
        (Y, "huber", {"trials": 10}, "loss must be 'auto'"),
        (Y, "auto", {"x_error": -1}, "not negative, not -1"),
        (Y, "auto", {"x_error": {"a": np.nan}}, "not negative, not nan"),
        (Y, "auto", {"x_error": {"c": 1}}, "x_error: .*'c'"),
        (Y, "auto", {"x_error": {"a": [1, 2]}}, "one for each of the 4 rows"),
        (Y, "auto", {"x_error": ROW_ERRORS}, "each of the 2 columns"),
    ],
)
def test_bad_measurements_are_refused_before_the_search(monkeypatch, y, loss, arguments, message):
    monkeypatch.delattr("gpkit.estimators.regressor.SearchRun")
    with pytest.raises(ValueError, match=message):
        gpkit.SymbolicRegressor(loss=loss).fit(X, y, **arguments)


def test_each_target_has_its_own_trials(tmp_path):
    x = np.linspace(0.2, 0.8, 13)[:, None]
    model = gpkit.SymbolicRegressor(max_evaluations=2000, random_state=0)
    trials = np.tile([1000, 4000], (13, 1))
    model.fit(x, (x * trials).round(), trials=trials).save(tmp_path / "model.json")
    loaded = gpkit.load(tmp_path / "model.json")
    assert loaded.predict(x) == pytest.approx(np.hstack([x, x]), abs=0.03)
    assert [single.components_[0].trials for single in loaded.estimators_] == [1000, 4000]
