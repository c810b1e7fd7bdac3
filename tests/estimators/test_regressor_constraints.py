"""Starting formulas, and constraints that every member of the front keeps."""

import numpy as np
import pandas as pd
import pytest

import gpkit
from gpkit import SymbolicRegressor
from gpkit.operators.table import OPCODES

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.uniform(0.5, 3, (150, 3)), columns=["p", "V", "T (K)"])
p, V, T = X.to_numpy().T
noise = rng.normal(size=len(X))


def model(**settings):
    return SymbolicRegressor(**{"max_evaluations": 20_000, "random_state": 0, **settings})


def on_grid(expression, points=41):
    axes = [np.linspace(X[name].min(), X[name].max(), points) for name in X]
    rows = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    return expression.evaluate(rows.reshape(-1, 3)).reshape(rows.shape[:-1])


@pytest.mark.parametrize("guess", ["2.0*sin(p*V + 1.5*exp(-T_K))", 'a*sin(p*V + b*exp(-"T (K)"))'])
def test_a_guess_is_refitted_on_the_smallest_budget(guess):
    y = 2.3 * np.sin(p * V + 1.7 * np.exp(-T))
    assert model(max_evaluations=1).fit(X, y).predict(X) != pytest.approx(y)
    assert model(max_evaluations=1, guesses=[guess]).fit(X, y).predict(X) == pytest.approx(y)


def test_a_guess_is_improved_on():
    y = 2.3 * np.sin(p * V + 1.7 * np.exp(-T)) + 0.2 * V**2
    fitted = model(max_evaluations=60_000, guesses=["a*sin(p*V + b*exp(-T_K))"]).fit(X, y)
    assert fitted.predict(X) == pytest.approx(y)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"guesses": "p*V"}, "must be a list"),
        ({"guesses": ["2*Vol"]}, "no column 'Vol'"),
        ({"guesses": ["erf(p)"]}, "needs erf"),
        ({"guesses": ["log(p - 2)"]}, "undefined on"),
        ({"guesses": ["p*V + sin(p)"], "max_size": 5}, "max_size is 5"),
        ({"constraints": ["positive"]}, "must be a dict"),
        ({"constraints": {"monotone": "p"}}, "Unknown constraint"),
        ({"constraints": {"require": ["q"]}}, "no column 'q'"),
        ({"constraints": {"costs": {"sin": -1}}}, "at least 1"),
        ({"constraints": {"forbid": {"sine": "sin"}}}, "Unknown function"),
        ({"constraints": {"bounds": 3}}, "must be a pair"),
        ({"constraints": {"bounds": (None, 0), "sign": "positive"}}, "No formula lies"),
        ({"constraints": {"increasing": "p", "decreasing": "p"}}, "both"),
        ({"constraints": {"require": ["p", "V"]}, "max_size": 2}, "No formula was found"),
    ],
)
def test_what_cannot_be_done_is_explained(settings, message):
    with pytest.raises(ValueError, match=message):
        model(max_evaluations=3000, **settings).fit(X, p + V)


def test_costs_count_towards_max_size():
    y = np.sin(2 * p) * V
    assert "sin" in str(model(max_size=12).fit(X, y).expression())
    fitted = model(max_size=12, constraints={"costs": {"sin": 10, "cos": 10}}).fit(X, y)
    for member in fitted.front_:
        waves = np.isin(member.expression.tree["op"], [OPCODES["sin"], OPCODES["cos"]]).sum()
        assert member.size + 9 * waves <= 12


def test_a_forbidden_nesting_is_absent_even_if_it_is_the_law():
    import sympy

    fitted = model(guesses=["exp(sin(p))"], constraints={"forbid": {"exp": ["sin", "cos"]}})
    fitted.fit(X, np.exp(np.sin(p)))
    for member in fitted.front_:
        calls = member.expression.sympy().atoms(sympy.exp)
        assert not any(call.has(sympy.sin, sympy.cos) for call in calls)
    assert fitted.front_.pick().r2 > 0.99


def test_required_variables_are_in_every_formula():
    fitted = model(constraints={"require": ["T (K)"]}).fit(X, p * V + 0.05 * noise)
    assert all("T (K)" in member.expression.variables for member in fitted.front_)
    assert fitted.front_.pick().r2 > 0.99


@pytest.mark.parametrize("most", [0, 1])
def test_constants_are_capped(most):
    y = 1.13 * p * V + 0.37 * T + 0.21
    fitted = model(constraints={"max_constants": most}).fit(X, y)
    assert max(len(member.expression.constants) for member in fitted.front_) <= most
    assert fitted.front_.pick().r2 > 0.95


def test_bounds_hold_between_the_rows_although_the_data_breaks_them():
    y = p * V / 7 + 0.02 * noise
    fitted = model(constraints={"bounds": (0.1, 1)}).fit(X, y)
    for member in fitted.front_:
        values = on_grid(member.expression)
        assert values.min() >= 0.1 and values.max() <= 1
    assert fitted.front_.pick().r2 > 0.9


def test_sign_holds():
    fitted = model(constraints={"sign": "negative"}).fit(X, 0.7 - p + 0.02 * noise)
    assert all(on_grid(member.expression).max() < 0 for member in fitted.front_)
    assert fitted.front_.pick().r2 > 0.95


def test_monotonicity_holds_although_the_law_breaks_it():
    y = (p - 1) ** 2 + 1 / V + 0.02 * noise
    fitted = model(constraints={"increasing": ["p"], "decreasing": ["V"]}).fit(X, y)
    for member in fitted.front_:
        values = on_grid(member.expression)
        assert np.diff(values, axis=0).min() > -1e-12 and np.diff(values, axis=1).max() < 1e-12
    assert fitted.front_.pick().r2 > 0.97


def test_a_law_that_keeps_the_constraints_is_still_found():
    known = {"increasing": ["p", "V"], "decreasing": ["T (K)"], "sign": "positive"}
    assert str(model(constraints=known).fit(X, p * V / T).expression()) == "p*V/T_K"


def test_a_time_stamp_can_be_constrained():
    t = 1.7e9 + 100 * p[:, None]
    known = {"increasing": "x0", "require": "x0"}
    fitted = model(constraints=known, max_evaluations=400_000).fit(t, (p - 1) ** 2)
    grid = np.linspace(t.min(), t.max(), 500)[:, None]
    assert np.diff(fitted.predict(grid)).min() > -1e-6
    assert fitted.front_.pick().r2 > 0.95


def test_constraints_survive_the_refit_on_a_long_table():
    x = np.random.default_rng(1).uniform(0, 1, (20_000, 1))
    fitted = model(constraints={"bounds": (0, None)}, max_evaluations=5000)
    fitted.fit(x, 1.3 * x[:, 0] - 0.1)
    assert all(member.expression.evaluate(x).min() >= 0 for member in fitted.front_)


def test_stop_save_load_and_go_on_equals_one_run(tmp_path):
    y = (p - 1) ** 2 * V + 0.05 * noise
    known = {"guesses": ("a*p*V",), "constraints": {"increasing": ["p"], "bounds": (0, np.inf)}}
    model(max_evaluations=9000, warm_start=True, **known).fit(X, y).save(tmp_path / "half.json")
    resumed = gpkit.load(tmp_path / "half.json").set_params(max_evaluations=20_000).fit(X, y)
    assert resumed.constraints == known["constraints"]
    assert resumed.front_ == model(**known).fit(X, y).front_


def test_a_warm_start_keeps_new_constraints():
    fitted = model(max_evaluations=5000, warm_start=True).fit(X, p - 1 + 0.02 * noise)
    fitted.set_params(constraints={"sign": "positive"}).fit(X, p - 1 + 0.02 * noise)
    assert all(on_grid(member.expression).min() > 0 for member in fitted.front_)


def test_a_fit_that_finds_nothing_leaves_the_earlier_one_whole():
    fitted = model(max_evaluations=1).fit(X, p * V)
    with pytest.raises(ValueError, match="No formula was found"):
        fitted.set_params(max_size=1, constraints={"require": ["p", "V"]}).fit(X[["V", "p"]], p)
    assert fitted.predict(X) == pytest.approx(p * V)
