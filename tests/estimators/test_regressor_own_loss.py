"""A loss that is a Python function."""

import pickle

import numpy as np
import pytest
from scipy.special import kl_div
from sklearn.linear_model import QuantileRegressor

import gpkit
from gpkit import SymbolicRegressor

rng = np.random.default_rng(0)
X = rng.uniform(1, 3, (400, 2))
y = 1.7 * X[:, 0] * X[:, 1] + rng.normal(0, 0.3, len(X))


def pinball(y, predicted):
    return np.maximum(0.9 * (y - predicted), 0.1 * (predicted - y))


def model(loss=pinball, **settings):
    return SymbolicRegressor(loss=loss, max_evaluations=8000, random_state=0, **settings)


@pytest.fixture(scope="module")
def fitted():
    return model().fit(X, y)


def test_it_is_minimised_as_well_as_by_linear_programming(fitted):
    product = X.prod(axis=1, keepdims=True)
    exact = QuantileRegressor(quantile=0.9, alpha=0).fit(product, y).predict(product)
    assert fitted.front_.pick().loss == pytest.approx(pinball(y, exact).mean(), rel=0.02)
    assert np.mean(y < fitted.predict(X)) == pytest.approx(0.9, abs=0.02)


def test_the_front_reports_it(fitted):
    losses = [pinball(y, member.expression.evaluate(X)).mean() for member in fitted.front_]
    assert [member.loss for member in fitted.front_] == pytest.approx(losses)
    assert (np.diff(losses) < 0).all()


def test_an_exact_law_stays_exact():
    assert str(model().fit(X, X[:, 0] / X[:, 1]).expression()) == "x0/x1"


def test_constraints_are_still_kept():
    bounded = model(constraints={"bounds": (None, 15)}).fit(X, y)
    assert all(member.expression.evaluate(X).max() <= 15 for member in bounded.front_)


def test_it_can_be_pickled():
    picklable = model(kl_div).fit(X, y)
    assert pickle.loads(pickle.dumps(picklable)).front_ == picklable.front_


def test_a_saved_model_needs_it_only_to_fit_again(fitted, tmp_path):
    fitted.save(path := tmp_path / "model.json")
    assert (gpkit.load(path).predict(X) == fitted.predict(X)).all()
    with pytest.raises(RuntimeError, match=r"functions=\[pinball\]"):
        gpkit.load(path).fit(X, y)
    whole = gpkit.load(path, functions=[pinball])
    assert whole.front_ == fitted.front_
    assert whole.fit(X, y).front_ == fitted.front_


@pytest.mark.parametrize(
    ("loss", "message"),
    [(np.subtract, "least"), (lambda y, f: np.mean((y - f) ** 2), "a value for each row")],
)
def test_an_unusable_loss_is_explained(loss, message):
    with pytest.raises(ValueError, match=message):
        model(loss).fit(X, y)
