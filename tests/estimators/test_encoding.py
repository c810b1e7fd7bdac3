"""Text and date columns in the estimators."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import gpkit
from gpkit import ClassicRegressor, SymbolicClassifier, SymbolicRegressor, SymbolicTransformer
from gpkit.cli.commands import run

DAYS = np.arange(40)
TABLE = pd.DataFrame(
    {
        "date": pd.Timestamp("2024-03-01") + pd.to_timedelta(DAYS, "D"),
        "soil": ["clay", "sand"] * 20,
        "remark": [f"note {k}" for k in DAYS],
        "dose": np.random.default_rng(0).uniform(1, 2, 40),
    }
)
Y = 0.5 * DAYS + 3 * (TABLE["soil"] == "sand") + 2 * TABLE["dose"]


@pytest.fixture(scope="module")
def model():
    return SymbolicRegressor(max_evaluations=5000, random_state=0).fit(TABLE, Y)


def test_text_gives_indicators_and_dates_give_elapsed_time(model):
    assert model.expression().variables == ("date_days", "soil_sand", "dose")
    assert list(model.feature_names_in_) == list(TABLE)
    assert any("'remark'" in note for note in model.notes_)
    np.testing.assert_allclose(model.predict(TABLE), Y)


@pytest.mark.parametrize(
    "convert",
    [
        lambda table: table.iloc[:, ::-1],
        lambda table: table.astype({"soil": "category", "date": "M8[s]"}),
        pl.from_pandas,
        lambda table: pl.from_pandas(table).to_arrow(),
    ],
)
def test_storage_does_not_matter(model, convert):
    np.testing.assert_allclose(model.predict(convert(TABLE[5:9])), Y[5:9])
    refitted = SymbolicRegressor(max_evaluations=5000, random_state=0).fit(convert(TABLE), Y)
    np.testing.assert_allclose(refitted.predict(TABLE), Y)


def test_an_unseen_value_gives_nan_and_is_named(model):
    with pytest.warns(RuntimeWarning) as caught:
        assert np.isnan(model.predict(TABLE[:1].assign(soil="peat"))).all()
    assert "peat" in str(caught[0].message)


def test_suggestions_use_the_original_columns(model):
    assert set(model.suggest_measurements(2)["soil"]) <= {"clay", "sand"}


@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        ("soil", ["clay", "sand"] * 19 + ["clay", None], "'soil' is missing .* row 39"),
        ("dose", ["1.5", "2.5"] * 19 + ["1.5", "ND"], "'dose' holds numbers, but also 'ND'"),
    ],
)
def test_bad_cells_are_named(column, values, message):
    with pytest.raises(ValueError, match=message):
        SymbolicRegressor().fit(TABLE.assign(**{column: values}), Y)


@pytest.mark.parametrize(
    ("estimator", "y", "method"),
    [
        (SymbolicRegressor(max_evaluations=3000), np.column_stack([Y, -Y]), "predict"),
        (ClassicRegressor(population_size=50, generations=2), Y, "predict"),
        (SymbolicClassifier(max_evaluations=5000), Y > 12, "predict_proba"),
        (SymbolicTransformer(max_evaluations=5000), Y, "transform"),
    ],
)
def test_the_encoding_is_stored(estimator, y, method, tmp_path):
    estimator.set_params(random_state=0).fit(TABLE, y).save(tmp_path / "model.json")
    loaded = gpkit.load(tmp_path / "model.json")
    assert list(loaded.feature_names_in_) == list(TABLE)
    np.testing.assert_array_equal(getattr(loaded, method)(TABLE), getattr(estimator, method)(TABLE))


def test_the_command_line_and_the_estimator_share_models(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.assign(y=Y).to_csv("table.csv", index=False)
    model.save("python.json")
    assert run(["predict", "python.json", "table.csv", "--out", "predicted.csv"]) == 0
    np.testing.assert_allclose(pd.read_csv("predicted.csv").iloc[:, 5], Y)
    assert run(["fit", "table.csv", "--max-evaluations", "5000", "--out", "cli.json"]) == 0
    np.testing.assert_allclose(gpkit.load("cli.json").predict(TABLE), Y)
