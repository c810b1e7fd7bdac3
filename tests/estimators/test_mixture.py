import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import gpkit
from gpkit.cli.commands import run
from gpkit.fitting.alternatives import Alternative, PredictiveComponent
from gpkit.report import plot_fit, write_report

SAMPLES = Path(__file__).parent / "models"
RNG = np.random.default_rng(0)
X = pd.DataFrame({"x": np.linspace(1, 2, 12), "z": RNG.uniform(0, 1, 12), "on": [0, 1] * 6})
Y = 2.3 * X.x + 0.7 + RNG.normal(0, 0.05, 12)
FAR = pd.DataFrame({"x": [1.5, 8.0], "z": 0.5, "on": 0})


def set_forms(model, *texts):
    """Give the model these forms, fitted to the data, as equally probable alternatives."""
    fits, probability = [gpkit.fit_formula(text, X, Y) for text in texts], 1 / len(texts)
    model.alternatives_ = tuple(Alternative(fit.expression, probability) for fit in fits)
    model.components_ = tuple(
        PredictiveComponent(fit.expression, probability, fit.uncertainty) for fit in fits
    )
    return model


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    model = gpkit.SymbolicRegressor(max_evaluations=2000, loss="squared", random_state=0)
    model.set_params(functions=["add", "mul"], max_size=5).fit(X, Y)
    path = tmp_path_factory.mktemp("mixture") / "model.json"
    set_forms(model, "a*x + b", "a*sqrt(x) + b", "a*x**2 + b + c*z").save(path)
    return path


@pytest.fixture
def model(model_path):
    return gpkit.load(model_path)


def test_intervals_widen_where_forms_part_unless_the_form_is_given(model, tmp_path):
    index = model.front_.chosen
    given = model.uncertainty().prediction_interval(model.expression(), FAR)
    assert np.array_equal(model.predict_interval(FAR, index=index), given)
    near, far = np.ptp(model.predict_interval(FAR), axis=0) / np.ptp(given, axis=0)
    assert far > 10 * near
    model.choose(index).save(tmp_path / "chosen.json")
    assert np.array_equal(gpkit.load(tmp_path / "chosen.json").predict_interval(FAR), given)


def test_every_field_of_a_component_is_stored(model, tmp_path):
    fields = {"median_ratio": 0.9, "input_errors": (0.1, 0.0, 0.0), "trials": 7.0}
    model.components_ = (replace(model.components_[0], family="binomial", **fields),)
    model.save(path := tmp_path / "model.json")
    loaded = gpkit.load(path)
    assert (loaded.components_, loaded.alternatives_) == (model.components_, model.alternatives_)
    path.write_text(path.read_text().replace("[0.1, 0.0, 0.0]", "[0.1]"))
    with pytest.raises(ValueError, match="input errors do not match"):
        gpkit.load(path)


@pytest.mark.parametrize(("loss", "noise_model"), [("stabilised", "mixed"), ("poisson", "poisson")])
def test_a_file_without_components_keeps_its_intervals(tmp_path, loss, noise_model):
    document = json.loads((SAMPLES / "search.json").read_bytes())
    document["front"]["loss"]["name"] = loss
    (path := tmp_path / "old.json").write_text(json.dumps(document))
    gpkit.load(path).save(path)
    model, rows = gpkit.load(path), pd.DataFrame({"semi_major_axis": [1e9, 1e12]})
    weights = 1 / model.predict(rows) if loss == "poisson" else None
    expected = model.uncertainty().prediction_interval(model.expression(), rows, 0.95, weights)
    assert np.array_equal(model.predict_interval(rows), expected)
    assert model.noise_model_ == noise_model
    assert model.alternatives_ == (Alternative(model.expression(), 1.0),)
    assert model.suggest_measurements(2).shape == (2, 1)


def test_the_trials_of_new_rows_set_the_width(model):
    with pytest.raises(ValueError, match="trials applies only"):
        model.predict_interval(FAR, trials=5)
    fit = gpkit.fit_formula("a + 0*x", X, 0.5 + 1e-3 * Y)
    exact = replace(fit.uncertainty, scale=1.0, factor=((0.0,),), degrees_of_freedom=10**6)
    model.components_ = (PredictiveComponent(fit.expression, 1.0, exact, "binomial", trials=100),)
    widths = np.ptp(model.predict_interval(FAR, trials=[100, 10_000]), axis=0)
    assert widths == pytest.approx([0.196, 0.0196], rel=0.02)
    assert np.ptp(model.predict_interval(FAR), axis=0)[0] == pytest.approx(widths[0])


def test_suggestions_go_where_the_forms_differ(model):
    set_forms(model, "a*x + b", "a*x + b + exp(-400*(x - 1.32)**2)/3")
    rows = model.suggest_measurements(6)
    assert rows.equals(model.suggest_measurements(6)) and list(rows) == list(X)
    assert rows.x[0] == pytest.approx(1.32, abs=0.02)
    assert rows.x.nunique() == 6 and rows.x.between(1, 2).all() and rows.on.isin([0, 1]).all()


def test_with_one_form_suggestions_determine_its_constants(model):
    rows = set_forms(model, "a*x + b + c*on").suggest_measurements(4)
    assert {*zip(rows.x, rows.on, strict=True)} == {(1, 0), (1, 1), (2, 0), (2, 1)}


def test_bounds_replace_the_range(model):
    assert set(model.suggest_measurements(2, {"x": (0, 10)}).x) == {0, 10}
    rows = model.suggest_measurements(3, [(-4, 3), (5, 5), (1, 1)])
    assert rows.x.between(-4, 3).all() and (rows.z == 5).all() and (rows.on == 1).all()


@pytest.mark.parametrize(
    ("n", "bounds", "message"),
    [
        (0, None, "n must be an integer"),
        (2.5, None, "n must be an integer"),
        (1, {"w": (0, 1)}, "'w'"),
        (1, {"x": 3}, "must be a pair"),
        (1, {"x": (2, 1)}, "finite and in order"),
        (1, {"x": (0, np.inf)}, "finite and in order"),
        (1, (0, 1), "each of the 3 columns"),
    ],
)
def test_bad_requests_for_suggestions_are_refused(model, n, bounds, message):
    with pytest.raises(ValueError, match=message):
        model.suggest_measurements(n, bounds)


def test_the_terminal_lists_alternatives_and_suggestions(model, model_path, capsys):
    assert run(["show", str(model_path), "--suggest", "2"]) == 0
    text = capsys.readouterr().out
    assert "Noise model: " in text and text.count(" 33%  ") == 3 and "alternatives apart" in text
    assert run(["show", str(model_path), "--suggest", "2", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["suggestions"] == model.suggest_measurements(2).to_dict("records")
    assert result["noise_model"] == model.noise_model_
    assert result["alternatives"][1] == {
        "formula": str(model.alternatives_[1].expression),
        "probability": 1 / 3,
    }


def test_the_predict_command_uses_the_forms_whose_columns_it_has(
    model, model_path, tmp_path, capsys
):
    def predict_ends(rows, *options):
        rows.to_csv(path := tmp_path / "new.csv", index=False)
        arguments = [str(model_path), str(path), "--interval", "0.95", *options]
        assert run(["predict", *arguments, "--out", str(tmp_path / "out.csv")]) == 0
        return pd.read_csv(tmp_path / "out.csv").filter(regex="_low|_high").T

    np.testing.assert_allclose(predict_ends(FAR), model.predict_interval(FAR))
    index = model.front_.chosen
    expected = model.predict_interval(FAR, index=index)
    np.testing.assert_allclose(predict_ends(FAR, "--index", str(index)), expected)
    model.components_ = model.components_[:2]
    np.testing.assert_allclose(predict_ends(FAR[["x"]]), model.predict_interval(FAR))
    assert "missing or unusable column: 'z'" in capsys.readouterr().err


def test_the_report_lists_alternatives_and_averages_its_band(model, tmp_path):
    def measure_band(rows, **options):
        ax = plot_fit(model, rows, [4, 4.5, 10], ax=Figure().add_subplot(), **options)
        [band] = [item for item in ax.collections if item.get_label() == "95% band"]
        points = band.get_paths()[0].vertices
        return np.ptp(points[np.abs(points[:, 0] - 3) < 0.01, 1])

    write_report(tmp_path / "report.html", model, X, Y)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.count(">33%<") == 3 and f"<dd>{model.noise_model_}</dd>" in page
    rows = pd.DataFrame({"x": [1, 2, 4], "z": 0.5})
    given = measure_band(rows, index=model.front_.chosen)
    assert measure_band(rows) > measure_band(rows[["x"]]) > 1.5 * given
