import json
import pickle
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.datasets import load_iris, load_wine
from sklearn.utils.estimator_checks import parametrize_with_checks

import gpkit
from gpkit import Expression, SymbolicClassifier

SQUARE = np.random.default_rng(0).uniform(-1, 1, (600, 2))
XOR = (SQUARE[:, 0] > 0) ^ (SQUARE[:, 1] > 0)


def quick(evaluations=15_000, **options):
    return SymbolicClassifier(max_evaluations=evaluations, random_state=0, **options)


@pytest.fixture(scope="module")
def iris():
    data = load_iris(as_frame=True)
    y = data.target_names[data.target]
    return quick().fit(data.data, y), data.data, y


@parametrize_with_checks([quick(5000)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_xor_and_its_log_odds():
    model = quick().fit(SQUARE[:300], XOR[:300])
    assert model.score(SQUARE[300:], XOR[300:]) > 0.95
    [formula] = model.sympy()
    log_odds = sympy.lambdify(sympy.symbols("x0 x1"), formula)(*SQUARE.T)
    assert model.predict_proba(SQUARE)[:, 1] == pytest.approx(expit(log_odds))


def test_the_example_separates_circles():
    path = Path(__file__).parents[2] / "examples" / "classify.py"
    assert runpy.run_path(str(path))["main"](20_000) > 0.95


def test_probabilities_are_the_softmax_of_the_formulas(iris):
    model, X, y = iris
    symbols = [sympy.Symbol(name) for name in X.columns]
    scores = [sympy.lambdify(symbols, formula)(*X.to_numpy().T) for formula in model.sympy()]
    expected = softmax(np.column_stack(np.broadcast_arrays(*scores)), axis=1)
    assert model.predict_proba(X) == pytest.approx(expected)
    assert model.score(X, y) > 0.95
    assert "petal" in model.latex()[2]


def test_the_budget_covers_all_classes_and_fixes_the_result(iris):
    model, X, y = iris
    assert 10_000 <= model.n_evaluations_ <= 15_100
    assert clone(model).set_params(n_jobs=1).fit(X, y).expressions_ == model.expressions_


def test_size_and_functions_are_kept():
    model = quick(max_size=13, functions=["add", "mul"]).fit(*load_wine(return_X_y=True))
    for formula in model.expressions_:
        assert 1 < formula.size <= 13
        assert {word for word in formula.postfix().split() if word.isalpha()} <= {"add", "mul"}


def test_a_straight_boundary_stays_straight_and_ignores_a_copied_column():
    X = np.column_stack([SQUARE, SQUARE, np.ones(600)])
    [formula] = quick().fit(X, SQUARE.sum(axis=1) > 0.2).sympy()
    assert formula.as_poly(*sympy.symbols("x0 x1")).total_degree() == 1
    assert len(formula.free_symbols) == 2


def test_noise_gives_the_base_rate():
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(200, 20)), rng.random(200) < 0.3
    assert quick().fit(X, y).predict_proba(X)[:, 1] == pytest.approx(y.mean(), abs=1e-3)


def test_weights_decide_between_rows_that_disagree():
    X, y = np.vstack([SQUARE, SQUARE]), np.r_[SQUARE[:, 0] > 0, SQUARE[:, 0] < 0]
    model = quick(5000).fit(X, y, np.repeat([1.0, 9.0], 600))
    assert model.score(SQUARE, SQUARE[:, 0] < 0) > 0.95


def test_a_rare_class_in_a_long_table_gets_true_probabilities():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300_000, 3))
    y = rng.random(len(X)) < expit(2 * X[:, 1] - 8.5)
    model = quick(5000).fit(X, y)
    assert model.decision_function([[0, 1, 0], [0, 3, 0]]) == pytest.approx([-6.5, -2.5], abs=0.25)


def test_an_undefined_row_gets_no_class():
    model = quick(1).fit(SQUARE, XOR)
    model.expressions_ = (Expression.parse("log(x0)", ["x0", "x1"]),)
    with pytest.warns(RuntimeWarning, match="undefined on 1 of 2 rows"):
        assert np.isnan(model.predict_proba([[1, 0], [-1, 0]])[:, 0]).tolist() == [False, True]
        with pytest.raises(ValueError, match="first at position 1"):
            model.predict([[1, 0], [-1, 0]])


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({}, np.zeros(600), "1 class"),
        ({}, np.arange(600) // 4, "150 classes"),
        ({"functions": ["add", "sin"]}, XOR, "'add' and 'mul'"),
        ({"max_size": 3}, XOR, "max_size must be"),
        ({"max_time": -1}, XOR, "max_time must be"),
    ],
)
def test_bad_input(options, y, message):
    with pytest.raises(ValueError, match=message):
        quick(**options).fit(SQUARE, y)


def test_saving_and_pickling(iris, tmp_path):
    model, X, _ = iris
    model.save(tmp_path / "model.json")
    assert len(pickle.dumps(model)) < 2000
    for copy in (gpkit.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert copy.get_params() == model.get_params()
        assert (copy.predict_proba(X) == model.predict_proba(X)).all()
        assert (copy.predict(X) == model.predict(X)).all()
        with pytest.raises(ValueError, match="same order"):
            copy.predict(X[X.columns[::-1]])


@pytest.mark.parametrize("labels", [[False, True], [-1, 7], [1.0, 2.0], ["1", "nan"]])
def test_labels_keep_their_type_in_a_file(labels, tmp_path):
    y = pd.Series(labels)[XOR.astype(int)]
    quick(1).fit(SQUARE, y).save(tmp_path / "model.json")
    assert repr(gpkit.load(tmp_path / "model.json").classes_.tolist()) == repr(labels)


@pytest.mark.parametrize("classes", [["a", "b"], ["a", "a", "b"], ["a", 1, 2], [[1], [2], [3]]])
def test_a_file_with_wrong_classes_is_refused(iris, classes, tmp_path):
    path = tmp_path / "model.json"
    iris[0].save(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"classes": classes}))
    with pytest.raises(ValueError, match="classes"):
        gpkit.load(path)


def test_a_guess_is_used_and_a_forbidden_nesting_is_not():
    X = np.random.default_rng(0).uniform(-2, 2, (600, 2))
    y = np.sin(3 * np.exp(X[:, 0] * X[:, 1] / 2)) > 0
    settings = {"guesses": ["5.0*sin(3.0*exp(0.5*x0*x1))"], "max_evaluations": 6000}
    guided = SymbolicClassifier(random_state=0, **settings).fit(X, y)
    assert guided.score(X, y) > 0.97
    forbid = {"sin": ["exp"], "cos": ["exp"]}
    kept = SymbolicClassifier(random_state=0, constraints={"forbid": forbid}, **settings).fit(X, y)
    waves = kept.sympy()[0].atoms(sympy.sin, sympy.cos)
    assert not any(wave.has(sympy.exp) for wave in waves)
    with pytest.raises(ValueError, match="'costs' and 'forbid'"):
        SymbolicClassifier(constraints={"sign": "positive"}).fit(X, y)
