"""One form for several groups of rows."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sympy
from scipy.special import expit
from sklearn.base import clone

import gpkit
from gpkit import SymbolicRegressor


def create_model(evaluations=25_000, **arguments):
    arguments = {"group_column": "run", "random_state": 0, "n_jobs": 1} | arguments
    return SymbolicRegressor(max_evaluations=evaluations, **arguments)


def create_table(sizes, seed=0):
    """Return the inputs, the code of each row, and a generator. Groups differ in their inputs."""
    rng, codes = np.random.default_rng(seed), np.repeat(range(len(sizes)), sizes)
    labels = [f"run {code:03}" for code in codes]
    return pd.DataFrame({"run": labels, "t": rng.uniform(0, 10, len(codes))}), codes, rng


def create_decays(sizes, seed=0):
    X, codes, rng = create_table(sizes, seed)
    amplitudes = rng.normal(10, 2, len(sizes))
    y = amplitudes[codes] * np.exp(-0.3 * X["t"]) + rng.normal(0, 0.1, len(X))
    return X, y, amplitudes


X, Y, AMPLITUDES = create_decays([8, 12, 5, 9, 10, 7, 8, 6, 11, 9])


@pytest.fixture(scope="module")
def model():
    return create_model().fit(X, Y)


def test_the_constant_that_differs_is_found_with_its_errors(model):
    table = model.group_parameters_
    assert list(table.index) == sorted(set(X["run"]))
    assert table.shape == (10, 2)
    z_scores = (table.iloc[:, 0] - AMPLITUDES) / table.iloc[:, 1]
    assert 0.4 < np.sqrt(np.mean(z_scores**2)) < 1.8
    assert model.expression().variables == ("t", table.columns[0])
    assert model.expression(group="run 003").constants[0] == table.iloc[3, 0]
    errors = model.uncertainty(group="run 003").standard_errors
    assert errors[0] == pytest.approx(table.iloc[3, 1])


def test_every_view_of_the_formula_equals_predict(model):
    predicted = model.predict(X)
    joined = X.join(model.group_parameters_, on="run")
    np.testing.assert_allclose(model.expression().evaluate(joined), predicted)
    for label, rows in X.groupby("run"):
        function = sympy.lambdify(sympy.Symbol("t"), model.sympy(group=label))
        np.testing.assert_allclose(function(rows["t"]), predicted[rows.index])
    assert model.latex(group="run 001") != model.latex(group="run 002")


def test_an_unseen_label_gets_the_typical_curve_and_a_wider_interval(model):
    rows = pd.DataFrame({"t": 1.0, "run": ["run 001", "new"]})
    with pytest.warns(RuntimeWarning, match="'new'"):
        assert model.predict(rows)[1] == pytest.approx(AMPLITUDES.mean() * np.exp(-0.3), rel=0.02)
    with pytest.warns(RuntimeWarning, match="'new'"):
        widths = np.diff(model.predict_interval(rows), axis=0)[0]
    expected = 2 * 2.26 * AMPLITUDES.std(ddof=1) * np.sqrt(1.1) * np.exp(-0.3)  # Student's t
    assert widths[0] < 0.7
    assert widths[1] == pytest.approx(expected, rel=0.1)


def test_intervals_cover_new_rows_of_known_groups(model):
    new, codes, rng = create_table([300] * 10, seed=1)
    y = AMPLITUDES[codes] * np.exp(-0.3 * new["t"]) + rng.normal(0, 0.1, len(new))
    low, high = model.predict_interval(new)
    assert 0.9 < np.mean((low < y) & (y < high)) < 0.99


def test_files_and_pickles_keep_the_groups(model, tmp_path):
    model.save(tmp_path / "model.json")
    for restored in gpkit.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        assert restored.front_ == model.front_
        np.testing.assert_array_equal(restored.predict(pl.from_pandas(X)), model.predict(X))
        np.testing.assert_array_equal(restored.predict_interval(X), model.predict_interval(X))
        pd.testing.assert_frame_equal(restored.group_parameters_, model.group_parameters_)


def test_a_file_with_inconsistent_groups_is_refused(model, tmp_path):
    model.save(path := tmp_path / "model.json")
    content = json.loads(path.read_text())
    content["group_labels"].pop()
    path.write_text(json.dumps(content))
    with pytest.raises(ValueError, match="groups"):
        gpkit.load(path)


def test_the_result_depends_on_neither_row_order_nor_threads(model):
    order = np.random.default_rng(0).permutation(len(X))
    other = clone(model).set_params(n_jobs=2).fit(X.iloc[order], Y.iloc[order])
    np.testing.assert_allclose(other.predict(X), model.predict(X), rtol=1e-6)


def test_numbers_are_labels_in_an_array_and_not_quantities():
    rows = np.column_stack([pd.factorize(X["run"])[0] * 10, X["t"]])
    fitted = create_model(group_column=0).fit(rows, Y)
    assert fitted.expression(group=30).variables == ("x1",)
    assert fitted.expression(group=30) == fitted.expression(group="30")
    assert fitted.score(rows, Y) > 0.995


def test_an_exact_law_of_several_inputs_is_recovered():
    inputs, codes, rng = create_table([60] * 4)
    inputs["m"], inputs["r"] = rng.uniform(1, 3, (2, len(codes)))
    a, b = rng.uniform(1, 5, (2, 4))
    fitted = create_model(200_000).fit(
        inputs, a[codes] * inputs.m / inputs.r**2 + b[codes] * inputs.t
    )
    assert fitted.stop_reason_ == "exact fit"
    found = np.sort(fitted.group_parameters_.iloc[:, ::2], axis=None)
    np.testing.assert_allclose(found, np.sort([a, b], axis=None), rtol=1e-8)


def test_identical_groups_share_every_constant():
    inputs, _, rng = create_table([8] * 6)
    fitted = create_model().fit(inputs, 2 * inputs["t"] + rng.normal(5, 0.5, 48))
    assert fitted.group_parameters_.shape == (6, 0)
    assert any("do not differ" in note for note in fitted.notes_)


def test_many_groups_are_all_fitted_and_short_ones_are_named():
    inputs, y, amplitudes = create_decays([1] + [6] * 299)
    fitted = create_model().fit(inputs, y)
    assert np.median(np.abs(fitted.group_parameters_.iloc[:, 0] - amplitudes)) < 0.15
    assert any("too few rows" in note and "run 000" in note for note in fitted.notes_)


def test_proportional_noise_gives_means():
    inputs, codes, rng = create_table([80] * 5)
    y = np.array([1, 3, 10, 30, 100])[codes] * inputs["t"] * rng.lognormal(0, 0.5, 400)
    fitted = create_model(50_000).fit(inputs, y)
    assert fitted.noise_model_ in ("proportional", "mixed")
    assert np.mean(y / fitted.predict(inputs)) == pytest.approx(1, abs=0.04)


def test_trials_give_a_probability_for_each_group():
    inputs, codes, rng = create_table([12] * 4)
    expected = expit(inputs["t"] - np.array([3, 4, 6, 7])[codes])
    fitted = create_model().fit(inputs, rng.binomial(100, expected), trials=100)
    assert np.abs(fitted.predict(inputs) - expected).max() < 0.07


def test_an_isolated_outlier_is_left_out():
    assert create_model().fit(X, Y + 30 * (X.index == 12)).outliers_.tolist() == [12]


def test_constraints_hold_in_every_group():
    inputs, codes, rng = create_table([10] * 4)
    y = np.array([2, 1, 3, -0.2])[codes] * inputs["t"] + rng.normal(0, 0.1, 40)
    fitted = create_model(constraints={"increasing": ["t"]}).fit(inputs, y)
    grid = pd.DataFrame({"run": "run 003", "t": np.linspace(1, 9, 20)})
    assert (np.diff(fitted.predict(grid)) >= -1e-9).all()


def test_a_search_resumes_from_its_checkpoint(tmp_path):
    first = create_model(5000, checkpoint=tmp_path / "run.json").fit(X, Y)
    resumed = gpkit.load(tmp_path / "run.json").set_params(warm_start=True, max_evaluations=40_000)
    assert resumed.fit(X, Y).n_evaluations_ >= 40_000 > first.n_evaluations_
    assert resumed.score(X, Y) > 0.995
    with pytest.raises(ValueError, match="other data"):
        resumed.fit(X.assign(run=X["run"].to_numpy()[::-1]), Y)


@pytest.mark.parametrize(
    ("inputs", "arguments", "message"),
    [
        (X, {"group_column": "rnu"}, "no column 'rnu'"),
        (X, {"group_column": 2}, "group_column is 2"),
        (X[["run"]], {}, "one more column"),
        (X.assign(run=X["run"].mask(X.index == 4)), {}, "'run' is missing in row 4"),
        (X.assign(run="only"), {}, "one group, 'only'"),
        (X.assign(run=range(len(X))), {}, "too few rows"),
        (X, {"loss": lambda y, f: abs(y - f)}, "built-in loss"),
    ],
)
def test_bad_groups_are_named(inputs, arguments, message):
    with pytest.raises(ValueError, match=message):
        create_model(**arguments).fit(inputs, Y)


def test_a_standard_model_names_the_constants_that_differ():
    inputs, codes, rng = create_table([10] * 5)
    y = rng.uniform(5, 20, 5)[codes] * inputs["t"] / (1.5 + inputs["t"]) + rng.normal(0, 0.2, 50)
    fitted = create_model(50_000).fit(inputs, y)
    assert fitted.model_name_ == "michaelis_menten"
    assert fitted.group_parameters_.columns[0] == "Vmax"


def test_another_spelling_gets_the_usual_parameters_and_their_errors(tmp_path):
    inputs, codes, rng = create_table([12] * 5)
    vmax, km = rng.uniform(5, 20, 5), rng.uniform(1, 4, 5)
    y = vmax[codes] * inputs["t"] / (km[codes] + inputs["t"]) + rng.normal(0, 0.03, 60)
    fitted = create_model(5000, guesses=["t/(a + b*t)"], standard_models=False).fit(inputs, y)
    assert fitted.model_name_ == "michaelis_menten"
    assert fitted.expression().format() == "Vmax*t/(Km + t)"
    given = gpkit.fit_formula("michaelis_menten", inputs, y, group_column="run")
    table = fitted.group_parameters_
    for columns, tolerance in (["Vmax", "Km"], 0.01), (["Vmax_error", "Km_error"], 0.1):
        pd.testing.assert_frame_equal(
            table[columns], given.group_parameters_[columns], rtol=tolerance
        )
    fitted.save(tmp_path / "model.json")
    pd.testing.assert_frame_equal(gpkit.load(tmp_path / "model.json").group_parameters_, table)


def test_usual_parameters_that_vary_together_get_a_note():
    inputs, codes, rng = create_table([10] * 8)
    y = rng.uniform(1, 5, 8)[codes] * (inputs["t"] + 3.7) + rng.normal(0, 0.2, 80)
    fitted = create_model().fit(inputs, y)
    table = fitted.group_parameters_
    assert fitted.model_name_ == "linear"
    assert (table["intercept"] / table["slope"]).std() < 1e-8
    assert (table["intercept"] / table["slope"]).mean() == pytest.approx(3.7, rel=0.05)
    assert any("follow from 1 constant of" in note for note in fitted.notes_)
