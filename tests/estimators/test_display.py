import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

import gpkit
from gpkit.estimators.display import equation
from gpkit.estimators.formula_conversion import convert_fit

X = pd.DataFrame({"rain_%": np.linspace(1, 2, 30)})


def test_jupyter_shows_a_fitted_model_as_its_formula():
    model = gpkit.SymbolicRegressor(max_evaluations=5000, random_state=0)
    assert "text/html" in model._repr_mimebundle_()
    shown = model.fit(X, (2.37 * X["rain_%"]).rename("$y$"))._repr_mimebundle_()
    assert shown["text/plain"].endswith('"$y$" = 2.37*"rain_%"')
    assert r"\$y\$" in shown["text/latex"] and r"\%" in shown["text/latex"]
    assert "text/html" not in shown and not hasattr(model, "_repr_html_")
    assert "SymbolicRegressor" in make_pipeline(model)._repr_html_()


def test_jupyter_typesets_a_classifier():
    model = gpkit.SymbolicClassifier(max_evaluations=2000, random_state=0)
    assert "text/latex" not in model._repr_mimebundle_()
    shown = model.fit(X, np.where(X["rain_%"] > 1.5, "wet", "dry"))._repr_mimebundle_()
    assert "log-odds(wet)" in shown["text/plain"] and r"\%" in shown["text/latex"]


def test_jupyter_typesets_a_saved_given_form():
    fit = gpkit.fit_formula("a*x", X, (2.5 * X["rain_%"]).rename("y"))
    assert convert_fit(fit)._repr_latex_() == r"$\displaystyle y = 2.5 \, \mathrm{rain\_\%}$"


@pytest.mark.parametrize("offset", [0, 1e9])
def test_without_standard_errors_the_printed_digits_still_keep_the_fit(offset):
    y = (offset + np.sin(3 * X["rain_%"])).rename("y")
    model = gpkit.ClassicRegressor(population_size=100, generations=3, scaling=True, random_state=0)
    text = equation(model.fit(X, y)).removeprefix("y = ")
    printed = gpkit.Expression.parse(text, X.columns).evaluate(X)
    assert np.abs(printed - model.predict(X)).max() < 0.05 * np.std(y - model.predict(X))
    assert len(text) < len(model.expression().format(17))


def test_jupyter_typesets_the_results_of_fit_formula():
    table = pd.DataFrame({"x": [1.0, 2, 3] * 2, "run": [*"aaabbb"]})
    y = (table["x"] * np.repeat([2.5, 4], 3) + 1.5).rename("v")
    fit = gpkit.fit_formula("k*x + b", table[:3], y[:3])
    assert fit._repr_latex_() == r"$\displaystyle v = 2.5 \, x + 1.5$"
    grouped = gpkit.fit_formula("k*x + b", table, y, group_column="run", per_group=["k"])
    assert grouped._repr_latex_() == r"$\displaystyle v = k \, x + 1.5$"


def test_jupyter_typesets_differential_equations_whose_constants_avoid_the_states():
    t = np.linspace(0, 4, 30)
    model = gpkit.ODERegressor(max_evaluations=5000, random_state=0)
    assert "text/latex" not in model._repr_mimebundle_()
    shown = model.fit(pd.DataFrame({"c1": 3 * np.exp(-0.713 * t)}), t)._repr_mimebundle_()
    assert shown["text/plain"].endswith("c1' = -0.713*c1")
    assert r"\frac{\mathrm{d}" in shown["text/latex"]
    assert list(model.constants_) == ["c2"]
