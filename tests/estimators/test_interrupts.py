"""Ctrl-C during a fit."""

import signal

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

from gpkit import ClassicRegressor, SymbolicClassifier, SymbolicRegressor, SymbolicTransformer
from gpkit.evolve import interrupts
from gpkit.evolve.stopping import Stop

pytestmark = pytest.mark.usefixtures("default_sigint_handler")

X = np.random.default_rng(0).uniform(1, 3, (60, 2))
y = (X[:, 0] + np.random.default_rng(1).normal(0, 0.3, 60) > 2).astype(int)
REGRESSOR = SymbolicRegressor(max_evaluations=10**9, random_state=0)


def press_ctrl_c(*_):
    signal.raise_signal(signal.SIGINT)


@pytest.fixture
def interrupt_each_step(monkeypatch):
    def allowance(*arguments, original=Stop.allowance):
        press_ctrl_c()
        return original(*arguments)

    monkeypatch.setattr(Stop, "allowance", allowance)


@pytest.mark.usefixtures("interrupt_each_step")
@pytest.mark.parametrize(
    "estimator",
    [
        REGRESSOR,
        ClassicRegressor(population_size=20, generations=None),
        SymbolicClassifier(max_evaluations=10**9),
        SymbolicTransformer(max_evaluations=10**9),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_the_first_press_warns_and_one_in_the_next_fit_raises(estimator, monkeypatch):
    monkeypatch.setattr(interrupts, "REPEAT_SECONDS", 3600)
    with pytest.warns(UserWarning, match="interrupted") as caught:
        fitted = clone(estimator).fit(X, y)
    assert fitted.sympy() is not None
    assert [warning.filename for warning in caught] == [__file__]
    with pytest.raises(KeyboardInterrupt):
        clone(estimator).fit(X, y)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_second_press_ends_cross_validation(monkeypatch):
    monkeypatch.setattr(interrupts, "REPEAT_SECONDS", 3600)
    with pytest.warns(UserWarning, match="interrupted"), pytest.raises(KeyboardInterrupt):
        cross_val_score(REGRESSOR, X, y, cv=3, params={"progress": press_ctrl_c})


def test_presses_far_apart_each_end_one_fold(monkeypatch):
    monkeypatch.setattr(interrupts, "REPEAT_SECONDS", 0)
    with pytest.warns(UserWarning, match="interrupted") as caught:
        scores = cross_val_score(REGRESSOR, X, y, cv=2, params={"progress": press_ctrl_c})
    assert len(caught) == 2
    assert np.isfinite(scores).all()


def test_a_second_press_in_one_fit_raises_and_keeps_the_earlier_fit():
    model = SymbolicRegressor(max_evaluations=100).fit(X, y)
    front = model.front_
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, -y, progress=lambda *_: (press_ctrl_c(), press_ctrl_c()))
    assert model.front_ is front


def test_several_targets_warn_once():
    presses = [press_ctrl_c]
    with pytest.warns(UserWarning, match="interrupted") as caught:
        model = clone(REGRESSOR).fit(
            X, np.column_stack([y, -y]), progress=lambda *_: presses and presses.pop()()
        )
    assert len(caught) == 1
    assert [single.stop_reason_ for single in model.estimators_] == ["interrupted"] * 2


@pytest.mark.filterwarnings("error")
def test_a_program_with_its_own_handler_always_gets_the_result():
    signal.signal(signal.SIGINT, lambda *_: None)
    model = clone(REGRESSOR).fit(X, y, progress=lambda *_: (press_ctrl_c(), press_ctrl_c()))
    assert model.stop_reason_ == "interrupted"
