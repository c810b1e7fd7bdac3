import pickle
import re

import numpy as np
import pandas as pd
import pytest

import gpkit
from gpkit import Expression
from gpkit.estimators.display import equation
from gpkit.estimators.formula_conversion import convert_table_fit
from gpkit.fitting.dataset import Dataset
from gpkit.fitting.losses import Loss
from gpkit.fitting.printed_digits import calibrate_digits

YEARS = np.linspace(1990, 2020, 60)
X = pd.DataFrame({"t": YEARS})
NOISE = np.random.default_rng(0).normal(size=60)
Y = pd.Series(0.0731 * (YEARS - 2003.7) ** 2 + 5.2 + 0.3 * NOISE, name="y")


def compute_text_error(text, expected):
    return np.sqrt(np.mean((Expression.parse(text, ["t"]).evaluate(X) - expected) ** 2))


def save_and_load(model, path, has_digits=True):
    model.save(path)
    if not has_digits:
        text, count = re.subn(r" #[0-9,]+", "", path.read_text())
        assert count
        path.write_text(text)
    return gpkit.load(path)


@pytest.fixture(scope="module")
def regressor():
    return gpkit.SymbolicRegressor(max_evaluations=5000, random_state=0).fit(X, Y + 1e5)


def test_text_reproduces_the_fit_where_four_digits_do_not(regressor):
    predicted = regressor.predict(X)
    assert compute_text_error(regressor.expression().format(4), predicted) > 0.1
    row = repr(regressor.front_).splitlines()[1 + regressor.front_.chosen]
    for text in (
        regressor.expression().format(),
        regressor.alternatives_[0].expression.format(),
        equation(regressor).removeprefix("y = "),
        row.split(maxsplit=5)[5],
    ):
        assert compute_text_error(text, predicted) < 0.01


def test_digits_survive_storage(regressor, tmp_path):
    expected = regressor.expression().format()
    assert save_and_load(regressor, tmp_path / "a.json").expression().format() == expected
    assert pickle.loads(pickle.dumps(regressor)).expression().format() == expected


def test_file_without_digits_gets_them_from_its_ranges(regressor, tmp_path):
    loaded = save_and_load(regressor, tmp_path / "a.json", has_digits=False)
    assert compute_text_error(loaded.expression().format(), regressor.predict(X)) < 0.01


@pytest.mark.parametrize("has_digits", [True, False])
def test_given_form_prints_enough_digits(has_digits, tmp_path):
    fit = gpkit.fit_formula("a*t**2 + b*t + c", X, Y)
    assert compute_text_error(fit.expression.format(), fit.predict(X)) < 0.01
    from_table = convert_table_fit(fit, X, Y, None, [])
    loaded = save_and_load(from_table, tmp_path / "a.json", has_digits)
    assert compute_text_error(loaded.expression.format(), fit.predict(X)) < 0.05


@pytest.mark.parametrize("noise", [0.0, 0.1])
def test_ordinary_formula_keeps_four_digits(noise):
    x = np.linspace(0, 3, 60)
    formula = Expression.parse("9.80665*x + 1.234567")
    data = Dataset(x[:, None], formula.evaluate({"x": x}) + noise * NOISE, np.ones(60))
    assert calibrate_digits(formula, data, Loss()).format() == "9.807*x + 1.235"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1000000.25 + 0.0123456*(t - 2000)", "1000000.25 + 0.01235*(t - 2000)"),
        ("if_else(t < 2003.4, 1.5, 2.5)", "if_else(t < 2003.4, 1.5, 2.5)"),
    ],
)
def test_only_the_constants_that_need_more_digits_get_them(text, expected):
    formula = Expression.parse(text)
    data = Dataset(X.to_numpy(), formula.evaluate(X) + 0.05 * NOISE, np.ones(60))
    calibrated = calibrate_digits(formula, data, Loss())
    assert calibrated.format() == expected
    assert calibrated == formula and calibrated.format(2) == formula.format(2)


def test_classifier_text_reproduces_its_log_odds(tmp_path):
    rows = X + 1e6
    model = gpkit.SymbolicClassifier(max_evaluations=2000, random_state=0)
    model.fit(rows, YEARS + 4 * NOISE > 2005)
    for has_digits in (True, False):
        [formula] = save_and_load(model, tmp_path / "a.json", has_digits).expressions_
        printed = Expression.parse(formula.format(), ["t"]).evaluate(rows)
        assert printed == pytest.approx(model.decision_function(rows), abs=0.05)


def test_feature_names_reproduce_the_features():
    model = gpkit.SymbolicTransformer(max_evaluations=5000, random_state=0)
    features = model.fit_transform(X, np.sin(0.71234 * YEARS) + 0.05 * NOISE)
    for name, values in zip(model.get_feature_names_out(), features.T, strict=True):
        assert compute_text_error(name, values) <= 1e-3 * values.std()
