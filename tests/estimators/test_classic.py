import pickle

import numpy as np
import pandas as pd
import pytest
import sympy
from sklearn.utils.estimator_checks import parametrize_with_checks

from gpkit import ClassicRegressor

RNG = np.random.default_rng(0)
X = RNG.uniform(-2, 2, (100, 2))
Y = np.sqrt(abs(X[:, 0])) + X[:, 0] * X[:, 1] + RNG.normal(0, 0.05, 100)


def halfway(a, b):
    return a / 2 + b / 2


def small(**options):
    return ClassicRegressor(
        **{"population_size": 300, "generations": 10, "random_state": 0, **options}
    )


@parametrize_with_checks([ClassicRegressor()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "functions", [["add", "mul", "div", "sqrt", "log"], ["mul", "sqrt", halfway]]
)
def test_exports_and_pickles_equal_predict(functions):
    frame = pd.DataFrame(X, columns=["T (K)", "lambda"])
    model = small(functions=functions).fit(frame, Y)
    assert model.score(frame, Y) > 0.7
    wider = pd.DataFrame(np.r_[3 * X, [[0, 0]]], columns=frame.columns)
    for index in (None, *range(len(model.front_))):
        exported = sympy.lambdify(list(map(sympy.Symbol, frame)), model.sympy(index))
        with np.errstate(all="ignore"):
            values = exported(*wider.to_numpy().T)
        np.testing.assert_allclose(values, model.predict(wider, index), rtol=1e-9, atol=1e-12)
    assert model.latex() and model.expression().format(6) in repr(model.front_)
    saved = pickle.dumps(model)
    assert (
        len(saved) < 20_000 and (pickle.loads(saved).predict(wider) == model.predict(wider)).all()
    )


@pytest.mark.parametrize(("loss", "power"), [("squared", 2), ("absolute", 1)])
def test_the_front_reports_true_and_falling_losses(loss, power):
    weights = np.arange(100) % 3
    model = small(loss=loss).fit(X, Y, weights)
    losses = [member.loss for member in model.front_]
    errors = [abs(model.predict(X, index) - Y) ** power for index in range(len(losses))]
    assert losses == pytest.approx(np.average(errors, axis=1, weights=weights))
    assert (np.diff(losses) < 0).all() and model.front_.chosen == len(losses) - 1


def test_an_exact_fit_stops_early():
    model = small().fit(X, X[:, 0] * X[:, 1] + X[:, 0])
    assert model.stop_reason_ == "target" and len(model.history_) < 10
    assert model.predict([[10, 20]]) == pytest.approx(210)


def test_a_constant_target_gives_that_constant():
    model = small().fit(X, np.full(100, 12.3))
    assert str(model.expression()) == "12.3"


def test_progress_gets_the_best_so_far_and_can_end_the_run():
    seen = []
    model = small().fit(X, Y, progress=lambda *step: seen.append(step) or len(seen) == 3)
    assert [report.evaluations for report, _ in seen] == [300, 600, 900]
    assert seen[-1][1] == model.expression() and model.stop_reason_ == "callback"


def test_weights_equal_repeated_rows_in_any_order():
    weights = np.arange(100) % 4
    rows = np.random.default_rng(1).permutation(np.repeat(np.arange(100), weights))
    assert small().fit(X, Y, weights).front_ == small().fit(X[rows], Y[rows]).front_


@pytest.mark.parametrize(("slope", "offset"), [(1e23, 0), (1e-30, 0), (1, 1e9)])
def test_a_target_far_from_1_gives_the_same_structure(slope, offset):
    model = small(max_size=9, random_constants=None).fit(X, slope * X[:, 0] * X[:, 1] + offset)
    a, b = sympy.symbols("x0 x1")
    terms = sympy.expand(model.sympy()).as_coefficients_dict()
    assert {term: float(c) for term, c in terms.items()} == pytest.approx(
        {a * b: slope} | ({1: offset} if offset else {}), rel=1e-6, abs=0
    )
    assert model.expression().size <= 9


def test_without_scaling_a_formula_holds_only_the_given_primitives():
    model = small(functions=["sub"], random_constants=None, scaling=False).fit(X, 99 * X[:, 0])
    assert set(model.expression().postfix().split()) <= {"psub", "$0", "$1"}
