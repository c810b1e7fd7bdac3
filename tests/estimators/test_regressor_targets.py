"""A 2-D y gives a formula for each column."""

import numpy as np
import pandas as pd
import pytest

import gpkit
from gpkit import SymbolicRegressor

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.uniform(1, 3, (100, 2)), columns=["v", "t"])
Y = pd.DataFrame({"distance": X.v * X.t, "rate": X.v / X.t})
NOISY = Y + rng.normal(0, 0.05, Y.shape)


def model(**settings):
    return SymbolicRegressor(**{"max_evaluations": 6000, "random_state": 0, **settings})


def fronts(fitted):
    return [single.front_ for single in fitted.estimators_]


@pytest.fixture(scope="module")
def straight():
    return model().fit(X, NOISY)


def test_each_target_gets_the_search_that_it_would_alone(straight):
    assert fronts(straight) == [model().fit(X, NOISY[name]).front_ for name in Y]


def test_formulas_and_units_survive_saving(tmp_path):
    units = {"v": "m/s", "t": "s", "distance": "m", "rate": "m/s**2"}
    model(units=units, strict_units=True).fit(X, Y).save(tmp_path / "two.json")
    loaded = gpkit.load(tmp_path / "two.json")
    assert loaded.targets_ == ("distance", "rate")
    assert loaded.format_with_units() == ["v*t", "v/t"]
    assert loaded.predict(X) == pytest.approx(Y.to_numpy())
    with pytest.raises(ValueError, match=r"estimators_\[k\].choose"):
        loaded.choose(0)


def test_error_bars_may_differ_by_target():
    fitted = model(max_evaluations=1).fit(
        X, Y[["rate", "distance"]] * 1.37, y_error=Y * 0 + [1, 10]
    )
    first, second = (single.uncertainty().typical_weight for single in fitted.estimators_)
    assert (first, second) == pytest.approx((1, 0.01))


def test_a_model_can_change_between_one_target_and_several():
    fitted = model().fit(X, Y).fit(X.to_numpy(), Y.rate)
    assert fitted.predict(X.to_numpy()).shape == (100,)
    assert not hasattr(fitted.fit(X, Y.to_numpy()), "front_")
    assert fitted.targets_ == ("y0", "y1")
    with pytest.raises(ValueError, match="other targets"):
        fitted.set_params(warm_start=True).fit(X, Y)


def test_a_stopped_run_has_every_formula_and_goes_on(straight, tmp_path):
    stopped = model(checkpoint=tmp_path / "run.json").fit(X, NOISY, progress=lambda *_: True)
    assert stopped.predict(X).shape == Y.shape
    resumed = gpkit.load(tmp_path / "run.json").set_params(warm_start=True).fit(X, NOISY)
    assert fronts(resumed) == fronts(straight)


def test_a_crashed_run_goes_on_from_its_checkpoint(straight, tmp_path):
    with pytest.raises(ZeroDivisionError):
        model(checkpoint=tmp_path / "run.json").fit(X, NOISY, progress=lambda *_: 1 / 0)
    loaded = gpkit.load(tmp_path / "run.json")
    with pytest.raises(ValueError, match="has not reached 'rate'"):
        loaded.predict(X)
    assert fronts(loaded.set_params(warm_start=True).fit(X, NOISY)) == fronts(straight)
