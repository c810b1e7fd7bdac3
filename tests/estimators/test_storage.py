import copy
import errno
import json
import os
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import j0
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import gpkit
from gpkit.estimators.display import equation
from gpkit.estimators.model_file.fields import MAX_MEMBERS, MAX_NODES
from gpkit.estimators.storage import ModelFileError, save
from gpkit.files.documents import MAX_BYTES

SAMPLES = Path(__file__).parent / "models"
DOCUMENTS = {path.stem: json.loads(path.read_bytes()) for path in sorted(SAMPLES.glob("*.json"))}
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(1, 3, (40, 2)), columns=["T (K)", "Δp"])
Y = pd.Series(2.5 * X.iloc[:, 0] / X.iloc[:, 1] + RNG.normal(0, 0.01, 40), name="rate")


def search(**settings):
    return gpkit.SymbolicRegressor(max_evaluations=5000, random_state=0, **settings)


def classic(**settings):
    return gpkit.ClassicRegressor(population_size=30, generations=3, random_state=0, **settings)


def reloaded(model, folder):
    save(model, folder / "model.json")
    return gpkit.load(folder / "model.json")


def load_text(folder, text):
    (folder / "edited.json").write_text(text)
    return gpkit.load(folder / "edited.json")


def edited(name, *place, value):
    document = parent = copy.deepcopy(DOCUMENTS[name])
    for key in place[:-1]:
        parent = parent[key]
    parent[place[-1]] = value
    return json.dumps(document)


@pytest.mark.parametrize(
    "model",
    [
        search(functions=["add", "mul", "div"]),
        search(functions=("mul", "div"), loss="absolute", max_time=float("inf")),
        classic(mutations={"swap": 2.0, "grow": 1.0}, random_constants=(-2, 2)),
    ],
)
@pytest.mark.parametrize("rows", [X, X.to_numpy(), X[:2]], ids=["frame", "array", "two rows"])
def test_a_loaded_model_has_all_that_the_saved_one_had(tmp_path, model, rows):
    model = clone(model).fit(rows, Y[: len(rows)]).choose(0)
    loaded = reloaded(model, tmp_path)
    assert type(loaded) is type(model)
    assert vars(loaded).keys() == vars(model).keys()
    for name, value in vars(model).items():
        assert type(getattr(loaded, name)) is type(value), name
        assert repr(getattr(loaded, name)) == repr(value), name  # unlike ==, this matches NaN
    assert loaded.front_ == model.front_
    assert np.array_equal(loaded.predict(rows, -1), model.predict(rows, -1))
    assert pickle.loads(pickle.dumps(loaded)).front_ == model.front_


def test_a_given_formula_comes_back_equal_even_if_deep_or_undetermined(tmp_path):
    deep = "a*b*" + "sin(" * 200 + '"T (K)"' + ")" * 200 + " + a*b"
    with pytest.warns(RuntimeWarning, match="does not determine"):
        fit = gpkit.fit_formula(deep, X, Y, start=[1, 1])
    assert reloaded(fit, tmp_path) == fit


def test_a_given_formula_keeps_its_options(tmp_path):
    x = X["T (K)"]
    options = {"bounds": {"a": (0, None)}, "fixed": {"b": 1}, "loss": "poisson"}
    fit = gpkit.fit_formula("a*x + b", x, (10 * x).round(), **options)
    loaded = reloaded(fit, tmp_path)
    assert loaded == fit and loaded.details == replace(fit.details, minimum=None)
    assert np.array_equal(loaded.predict_interval(x), fit.predict_interval(x))


@pytest.mark.parametrize("per_group", [["a"], ["a", "b"], []])
def test_a_grouped_formula_answers_as_before_it_was_saved(tmp_path, per_group):
    table = pd.DataFrame({"run": [1, 2, 3, 4] * 10, "x": X["T (K)"]})
    y = table["run"] * table["x"] + Y
    fit = gpkit.fit_formula("a*x + b", table, y, group_column="run", per_group=per_group)
    loaded = reloaded(reloaded(fit, tmp_path), tmp_path)
    pd.testing.assert_frame_equal(loaded.group_parameters, fit.group_parameters)
    rows = {"run": [2, 9], "x": [1.5, 2.5]}
    for method in ("predict", "predict_interval"):
        with pytest.warns(RuntimeWarning, match="not seen these groups of 'run'"):
            actual, expected = (getattr(model, method)(rows) for model in (loaded, fit))
        assert np.allclose(actual, expected, rtol=1e-12)
    assert loaded.intervals(group=3) == fit.intervals(group=3)
    assert loaded.estimate_quantity("a/b", group=3) == fit.estimate_quantity("a/b", group=3)
    assert str(loaded.estimate_quantity("a/b")) == str(fit.estimate_quantity("a/b"))
    y_value = fit.predict({"run": 2, "x": [2.0]})
    assert loaded.predict_inverse(y_value, group=2).value == pytest.approx([2])
    document = json.loads((tmp_path / "model.json").read_text())
    for change in ({"per_group": ["c"]}, {"group_labels_": [1]}, {"group_uncertainties": []}):
        with pytest.raises(ModelFileError, match="groups do not match"):
            load_text(tmp_path, json.dumps(document | change))


def test_the_sample_files_of_version_1_still_load():
    planets = gpkit.load(SAMPLES / "search.json")
    earth = pd.DataFrame({"semi_major_axis": [1.496e11]})
    low, high = planets.predict_interval(earth)
    assert low < 3.156e7 < high < 1.01 * low
    assert gpkit.load(SAMPLES / "formula.json").parameters["a"] == pytest.approx(12.1, abs=0.1)
    assert len(gpkit.load(SAMPLES / "classic.json").history_) == 3


def test_the_samples_of_the_other_kinds_still_load():
    table, folder = (
        gpkit.read_table(SAMPLES.parents[2] / "datasets/enzyme.csv"),
        SAMPLES / "other_kinds",
    )
    X, rate = table[["substrate"]], table["rate"]
    assert gpkit.load(folder / "targets.json").predict(X)[:, 1] == pytest.approx(2 * X.substrate)
    assert (
        gpkit.load(folder / "classifier.json").score(X, np.where(rate > 6, "fast", "slow"))
        == 21 / 24
    )
    features = gpkit.load(folder / "transformer.json").transform(X)
    assert abs(np.corrcoef(features[:, 0], rate)[0, 1]) > 0.95
    bessel = gpkit.load(folder / "python.json", functions=[j0])
    assert bessel.predict(X) == pytest.approx(2 * j0(X.substrate))
    resumed = gpkit.load(folder / "checkpoint.json").set_params(warm_start=True).fit(X, rate)
    assert resumed.n_evaluations_ >= 10_000 and resumed.score(X, rate) > 0.99


def test_a_failed_save_is_reported_and_leaves_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (path := tmp_path / "model.json").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*model\.json"):
        gpkit.load(SAMPLES / "search.json").save(path)
    assert path.read_text() == "old"


def test_what_a_file_cannot_hold_is_refused_before_writing(tmp_path):
    def law(a):
        return abs(a) % 1

    with pytest.raises(NotFittedError):
        search().save(tmp_path / "model.json")
    with pytest.raises(ModelFileError, match="holds no code"):
        classic(functions=["add", law]).fit(X, law(np.asarray(X)[:, 0])).save(
            tmp_path / "model.json"
        )
    assert not list(tmp_path.iterdir())


def test_a_generator_as_seed_does_not_prevent_saving(tmp_path):
    model = classic().set_params(random_state=np.random.RandomState(0), max_size=np.int64(20))
    loaded = reloaded(model.fit(X, Y), tmp_path)
    assert (loaded.random_state, loaded.max_size) == (None, 20)


def test_a_file_cannot_make_a_fit_write_anywhere(tmp_path):
    victim = tmp_path / "victim"
    model = load_text(tmp_path, edited("search", "parameters", "checkpoint", value=str(victim)))
    model.set_params(max_evaluations=100).fit(X, Y)
    assert not victim.exists()


def test_a_new_fit_forgets_the_old_table(tmp_path):
    model = gpkit.load(SAMPLES / "classic.json").fit(X, Y)
    assert reloaded(model, tmp_path).provenance_.target == "rate"
    assert model.provenance_.encoding is None


MEMBER = {"tree": "1.0", "loss": 0.0, "r2": 0.0}


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (["version"], 2, "version 2, which is newer.*Upgrade"),
        (["version"], True, "no valid format version"),
        (["format"], "other", "not a gpkit model"),
        (["kind"], "os.system", "kind of model is 'os.system'"),
        (["units"], {}, "'units'.*newer"),
        (["parameters", "novelty"], 1, "parameters.novelty.*newer"),
        (["parameters", "max_size"], "big", "parameters.max_size"),
        (["parameters", "functions"], [0] * 100_001, "more than 100,000 items"),
        (["parameters"], dict.fromkeys(range(100_001)), "limit of 100,000 keys"),
        (["front", "members"], [MEMBER] * 2, "out of order"),
        (["provenance", "target"], "\ud800", "not valid Unicode"),
        (["features"], [], "do not match"),
        (["front", "chosen"], 99, "not among the members"),
        (["front", "members", 0, "tree"], "$7", "column 7"),
        (["front", "members", 0, "tree"], "$0 add", "do not form a tree"),
        (["front", "members", 0, "tree"], "__import__('os')", "not an operator"),
        (["front", "members", 0, "tree"], "2.0", "constants differ"),
        (["front", "members", 0, "loss"], float("nan"), "NaN is not a finite number"),
        (["front", "members", 0, "tree"], "$0" + " neg" * MAX_NODES, "limit of 100,000 nodes"),
        (["front", "members"], [MEMBER] * (MAX_MEMBERS + 1), "at most 1000"),
        (["provenance", "encoding", 0, "name"], "other", "encoding does not match"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_damage_is_named(tmp_path, place, value, message):
    with pytest.raises(ModelFileError, match=message):
        load_text(tmp_path, edited("search", *place, value=value))


@pytest.mark.parametrize(
    "data",
    [b"", b"[]", b"x,y\n1,2", b"\xff\xfe\x00", b"[" * 100_000, b"9" * 5000, pickle.dumps(len)],
    ids=range(7),
)
def test_other_files_are_not_models(tmp_path, data):
    (tmp_path / "other").write_bytes(data)
    with pytest.raises(ModelFileError, match="a gpkit model"):
        gpkit.load(tmp_path / "other")


def test_a_huge_file_is_refused_unparsed(tmp_path):
    with open(tmp_path / "huge", "wb") as stream:
        stream.truncate(MAX_BYTES + 1)
    with pytest.raises(ModelFileError, match="limit of 64 MiB"):
        gpkit.load(tmp_path / "huge")


def places(value, place=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(len(value), 2)):
            yield (*place, key)
            yield from places(value[key], (*place, key))


WORDS = ["nan", "inf", "-inf", "$0", "=nan", "tuple", "dict", "float", "log", "\x1b[2J", "\ud800"]
VALUES = st.recursive(
    st.sampled_from([None, True, 0, -1, 10**400, 1e308, -1e308, "", *WORDS]) | st.floats(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner),
    max_leaves=4,
)


@settings(max_examples=400)
@given(
    st.sampled_from([(name, *place) for name in DOCUMENTS for place in places(DOCUMENTS[name])]),
    VALUES,
)
def test_fuzzed_files_give_a_clear_error_or_a_working_model(tmp_path_factory, place, value):
    folder = tmp_path_factory.getbasetemp()
    try:
        model = load_text(folder, edited(*place, value=value))
    except ModelFileError as error:
        assert str(error).isprintable() and len(str(error)) < 500
    else:
        assert model.front_.pick().expression.evaluate(model.ranges_).shape == (2,)
        assert equation(model) == equation(reloaded(model, folder))
