"""Templates with holes, and operators that are defined by a formula."""

import numpy as np
import pandas as pd
import pytest
import sympy
from scipy.special import erf

import gpkit
from gpkit import DEFAULT_FUNCTIONS, SymbolicRegressor

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.uniform(1, 3, (300, 3)), columns=["T", "p", "V (L)"])
T, p, V = X.to_numpy().T
noise = rng.normal(size=len(X))
TEMPLATE = 'a*exp(f(T))*g(p, "V (L)")'
LAW = 3.7 * np.exp(-2.2 / T) * p / (V + 0.6)


def model(**settings):
    return SymbolicRegressor(**{"max_evaluations": 60_000, "random_state": 0, **settings})


def test_holes_are_filled_without_redundant_constants():
    fitted = model(template=TEMPLATE, max_evaluations=100_000).fit(X, LAW)
    assert fitted.predict(X) == pytest.approx(LAW)
    assert np.isfinite(fitted.uncertainty().standard_errors).all()
    assert fitted.expression().size <= 14


def test_every_member_follows_the_template_although_the_law_does_not():
    fitted = model(template="f(T) + g(p)", max_evaluations=15_000).fit(X, T * p + 0.3 * V)
    for member in fitted.front_:
        assert "V (L)" not in member.expression.variables
        assert sympy.diff(member.expression.sympy(), *sympy.symbols("T p")) == 0
    assert fitted.front_.pick().r2 > 0.9


def test_a_template_combines_with_constraints_and_units():
    units = {"T": "K", "p": "bar", "y": "m"}
    known = {"template": "f(T)*p", "constraints": {"increasing": "T"}, "units": units}
    fitted = model(max_evaluations=15_000, **known).fit(X, (T - 1.3) ** 2 * p)
    line = pd.DataFrame({"T": np.linspace(T.min(), T.max(), 300), "p": 2.0, "V (L)": 1.0})
    assert np.diff(fitted.predict(line)).min() > -1e-12
    assert fitted.predict(line.assign(p=4.0)) == pytest.approx(2 * fitted.predict(line))
    assert fitted.front_.pick().r2 > 0.95 and "bar" in fitted.format_with_units()


def test_a_defined_operator_finds_what_its_parts_do_not():
    y = 3 * p * (1 + erf(2.2 * T - 4.1))
    assert model(functions=[*DEFAULT_FUNCTIONS, "erf"]).fit(X, y).stop_reason_ != "exact fit"
    fitted = model(functions=[*DEFAULT_FUNCTIONS, "step(x) = 1 + erf(x)"]).fit(X, y)
    assert fitted.stop_reason_ == "exact fit"
    exported = sympy.lambdify([sympy.Symbol(name) for name in X], fitted.sympy(), "scipy")
    assert exported(T, p, V) == pytest.approx(y)


def test_a_defined_operator_may_have_two_arguments():
    y = 2.5 * np.sin(T + np.exp(p) / T)
    fitted = model(
        functions=["mul", "twist(a, b) = sin(a + exp(b)/a)"], max_evaluations=500_000
    ).fit(X, y)
    assert fitted.predict(X) == pytest.approx(y)


@pytest.mark.parametrize(
    "known", [{"template": TEMPLATE}, {"functions": ["mul", "sigmoid(x) = 1/(1 + exp(-x))"]}]
)
def test_stop_save_load_and_go_on_equals_one_run(known, tmp_path):
    y = LAW + 0.01 * noise
    model(max_evaluations=9000, warm_start=True, **known).fit(X, y).save(tmp_path / "half.json")
    resumed = gpkit.load(tmp_path / "half.json").set_params(max_evaluations=24_000).fit(X, y)
    assert resumed.front_ == model(max_evaluations=24_000, **known).fit(X, y).front_


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"template": "a*T"}, "must have a hole"),
        ({"template": "f(T)*f(p)"}, "appears twice"),
        ({"template": "a*f(T) + a"}, "appears twice"),
        ({"template": "f(T/p)"}, "plain names"),
        ({"template": "f(q)"}, "no column 'q'"),
        ({"template": "sinn(T)*f(p)"}, "Did you mean sin"),
        ({"template": "log(-T) + f(p)"}, "No formula was found"),
        ({"template": "f(T)", "guesses": ["T"]}, "not both"),
        ({"functions": ["sin(x) = x"]}, "new name"),
        ({"functions": ["f(x, y) = x"]}, "each of its arguments"),
        ({"functions": ["f(x) = __import__(x)"]}, "not a known function"),
        ({"functions": ["add", lambda a, b, c, d: a]}, "more than 3 arguments"),
    ],
)
def test_mistakes_are_explained(settings, message):
    with pytest.raises(ValueError, match=message):
        model(max_evaluations=1000, **settings).fit(X, LAW)
