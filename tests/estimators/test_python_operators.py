"""Operators of the default search that are Python functions."""

import gc
import math
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import sympy
from scipy.special import gamma, j0, j1, jv

import gpkit
from gpkit import Expression, SymbolicClassifier, SymbolicRegressor, SymbolicTransformer
from gpkit.operators.python import python_operators
from gpkit.report import write_report
from gpkit.trees.jacobian import jacobian

rng = np.random.default_rng(0)
X = rng.uniform(1, 5, (200, 2))
a, b = X.T
LAW = 2.5 * b * j0(1.7 * a)
NOISY = LAW + 0.02 * rng.normal(size=len(X))
ARITHMETIC = ["add", "sub", "mul", "div"]


def model(*functions, **settings):
    settings = {"max_evaluations": 300_000, "random_state": 0, **settings}
    return SymbolicRegressor(functions=[*ARITHMETIC, *functions], **settings)


def formula(postfix, *functions):
    return Expression.from_postfix(postfix, ["a", "b"], python_operators(functions))


@pytest.fixture(scope="module")
def fitted():
    return model(j0).fit(X, LAW)


def test_the_law_is_found_with_its_inner_constant(fitted):
    assert fitted.stop_reason_ == "exact fit"
    assert "j0(1.7*x0)" in fitted.expression().format()
    assert fitted.predict(3 * X) == pytest.approx(7.5 * b * j0(5.1 * a))


def test_a_function_of_plain_numbers_will_do():
    found = model(math.gamma).fit(X, 0.3 * gamma(a) / b)
    assert found.predict(X) == pytest.approx(0.3 * gamma(a) / b)


def test_it_may_have_two_arguments():
    assert model(jv, max_evaluations=400_000).fit(X, 3 * jv(a, b)).predict(X) == pytest.approx(
        3 * jv(a, b)
    )


def test_derivatives_match_the_exact_ones():
    slopes = jacobian(formula("2.5 1.7 $0 mul @j0 mul", j0).tree, X)
    assert slopes == pytest.approx(np.column_stack([j0(1.7 * a), -2.5 * a * j1(1.7 * a)]), abs=1e-7)


def refuses_large(x):
    if np.max(x) > 3:
        raise ValueError
    return x


def root(x):
    return float(x) ** 0.5


def test_an_error_or_a_complex_value_leaves_only_that_row_undefined():
    values = formula("$0 @refuses_large", refuses_large).evaluate(X)
    assert values == pytest.approx(np.where(a > 3, np.nan, a), nan_ok=True)
    values = formula("$0 3 sub @root", root).evaluate(X)
    assert (np.isnan(values) == (a < 3)).all()


def test_a_function_that_changes_its_argument_harms_nothing():
    def doubled(x):
        x *= 2
        return x

    rows = X.copy()
    assert formula("$0 @doubled $0 add", doubled).evaluate(rows) == pytest.approx(3 * a)
    assert (rows == X).all()


def test_a_broken_function_fails_before_the_search():
    with pytest.raises(AttributeError, match="nothing"):
        model(lambda x: x.nothing).fit(X, LAW)


def test_sympy_equals_predict_and_code_exports_are_refused(fitted, tmp_path):
    assert sympy.lambdify(sympy.symbols("x:2"), fitted.sympy())(a, b) == pytest.approx(LAW)
    assert "j0" in fitted.latex()
    write_report(tmp_path / "report.html", fitted, X, LAW)
    assert "j0" in (tmp_path / "report.html").read_text("utf-8")
    with pytest.raises(ValueError, match="Python function"):
        fitted.expression().export("c")


def test_names_never_pass_for_built_in_ones_or_each_other():
    def exp(x):
        return x

    operators = python_operators([exp, lambda x: x, lambda x: -x])
    assert [operator.label for operator in operators] == ["own_exp", "f", "f2"]


def test_a_pickle_predicts_the_same_in_a_new_process(fitted, tmp_path):
    (path := tmp_path / "model.pickle").write_bytes(pickle.dumps((fitted, X)))
    code = (
        "import math, pickle, sys; from gpkit.operators.python import python_operators;"
        "held = python_operators([math.erf, math.gamma, math.hypot]);"  # takes the first opcodes
        "model, X = pickle.load(open(sys.argv[1], 'rb')); print(model.predict(X).sum())"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, os.fspath(path)])
    assert float(printed) == fitted.predict(X).sum()


def test_a_saved_model_loads_with_its_function_and_goes_on(tmp_path):
    model(j0, max_evaluations=6000, checkpoint=(path := tmp_path / "run.json")).fit(X, NOISY)
    gc.collect()
    held = python_operators([math.erf, math.gamma])  # so that j0 may get another opcode
    resumed = gpkit.load(path, functions=[j0]).set_params(max_evaluations=16_000, warm_start=True)
    assert resumed.fit(X, NOISY).front_ == model(j0, max_evaluations=16_000).fit(X, NOISY).front_
    assert held


def test_loading_without_the_function_says_what_to_do(fitted, tmp_path):
    fitted.save(tmp_path / "model.json")
    with pytest.raises(ValueError, match=r"functions=\[j0\]"):
        gpkit.load(tmp_path / "model.json")


def test_the_classifier_and_the_transformer_take_one_too(tmp_path):
    settings = {"functions": [*ARITHMETIC, j0], "max_evaluations": 30_000, "random_state": 0}
    features = SymbolicTransformer(**settings).fit(X, NOISY)
    assert "j0" in features.get_feature_names_out()[0]
    features.save(tmp_path / "model.json")
    loaded = gpkit.load(tmp_path / "model.json", functions=[j0])
    assert (loaded.transform(X) == features.transform(X)).all()
    assert SymbolicClassifier(**settings).fit(X, LAW > 0).score(X, LAW > 0) > 0.95
