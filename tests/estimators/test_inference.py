import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from gpkit import SymbolicRegressor, fit_formula, load

X = pd.DataFrame({"t": np.linspace(0, 8, 40)})
Y = 7.31 * np.exp(-0.437 * X["t"]) + 0.03 * np.random.default_rng(0).normal(size=len(X))


@pytest.fixture(scope="module")
def model():
    options = {"max_evaluations": 5000, "random_state": 0, "n_jobs": 1, "loss": "squared"}
    return SymbolicRegressor(guesses=["a*exp(-k*t)"], **options).fit(X, Y)


def test_searched_model_agrees_with_the_given_form(model):
    given = fit_formula("exponential_decay", X, Y)
    actual, expected = (fit.estimate_quantity("log(2)/k") for fit in (model, given))
    assert vars(actual) == pytest.approx(vars(expected), rel=1e-3)
    actual, expected = (fit.predict_inverse([1.0, 5.0]) for fit in (model, given))
    for name in ("value", "low", "high"):
        np.testing.assert_allclose(getattr(actual, name), getattr(expected, name), rtol=1e-3)


def test_constants_are_named_in_order(model):
    quantity = model.estimate_quantity("c2")
    assert quantity.value == model.expression().constants[1]
    assert quantity.standard_error == pytest.approx(model.uncertainty().standard_errors[1])
    with pytest.raises(ValueError, match="uses 'c3'"):
        model.estimate_quantity("c3")


def test_loaded_model_gives_the_same_inference(model, tmp_path):
    model.save(path := tmp_path / "model.json")
    loaded = load(path)
    assert loaded.estimate_quantity("log(2)/k") == model.estimate_quantity("log(2)/k")
    assert loaded.predict_inverse(2.0).high == pytest.approx(model.predict_inverse(2.0).high)


def test_unfitted_model_is_refused():
    with pytest.raises(NotFittedError):
        SymbolicRegressor().predict_inverse(1.0)


def test_group_selects_its_curve():
    table = pd.concat([X.assign(run=label) for label in "abc"], ignore_index=True)
    y = np.concatenate([Y + (scale - 1) * 7.31 * np.exp(-0.437 * X["t"]) for scale in (1, 2, 3)])
    model = SymbolicRegressor(group_column="run", max_evaluations=5000, random_state=0, n_jobs=1)
    name = model.fit(table, y).group_parameters_.columns[0]
    quantity = model.estimate_quantity(name, group="b")
    expected = model.group_parameters_.loc["b"].tolist()[:2]
    assert [quantity.value, quantity.standard_error] == pytest.approx(expected)
    given = fit_formula("exponential_decay", table, y, group_column="run", per_group=["y0"])
    assert model.group_parameters_.columns.tolist() == [name, f"{name}_error"]
    pd.testing.assert_index_equal(model.group_parameters_.index, given.group_parameters_.index)
    actual, expected = (fit.estimate_quantity("y0", group="b") for fit in (model, given))
    assert actual.value == pytest.approx(expected.value, rel=1e-3)
    assert actual.standard_error == pytest.approx(expected.standard_error, rel=0.1)
    actual, expected = (fit.estimate_quantity("y0/k") for fit in (model, given))
    pd.testing.assert_frame_equal(actual, expected, rtol=0.1)
    assert actual.loc["b"].to_dict() == vars(model.estimate_quantity("y0/k", group="b"))
    actual, expected = (fit.estimate_quantity("log(2)/k") for fit in (model, given))
    assert actual.value == pytest.approx(expected.value, rel=1e-3)
    [time] = model.predict_inverse(4.0, group="c").value
    assert model.predict(pd.DataFrame({"t": [time], "run": ["c"]})) == pytest.approx([4])
    with pytest.raises(ValueError, match="Give a label as group"):
        model.predict_inverse(4.0)
