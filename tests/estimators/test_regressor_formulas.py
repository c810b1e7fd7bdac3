"""Inputs that break other tools, and the formulas that they should give."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy as sp

from gpkit import SymbolicRegressor
from gpkit.operators.table import OPERATORS

a, b, c = sp.symbols("x0 x1 x2")


def fit(X, y, work=60_000, fit_arguments=None, **settings):
    model = SymbolicRegressor(max_evaluations=work, random_state=0, **settings)
    return model.fit(X, y, **(fit_arguments or {}))


def uniform(rows, columns, low=1, high=3):
    return np.random.default_rng(columns).uniform(low, high, (rows, columns))


def noise(rows, seed=0):
    return np.random.default_rng(100 + seed).normal(size=rows)


def exported(model, X, index=None):
    symbols = [sp.Symbol(name) for name in model.expression().names]
    with np.errstate(all="ignore"):
        values = sp.lambdify(symbols, model.sympy(index), ["scipy", "numpy"])(*np.asarray(X).T)
    return np.broadcast_to(values, len(X))


@pytest.mark.parametrize(
    "law",
    [
        a * b / (4 * sp.pi * c**2),
        a * sp.sqrt(b**2 + c**2),
        a * sp.exp(-((b - c) ** 2) / 2),
        a / sp.sqrt(1 - b**2 / 16),
        a * (b + c),
        a ** sp.Rational(3, 2) * sp.cos(b - c),
    ],
    ids=str,
)
def test_exact_laws_come_out_as_a_person_writes_them(law):
    X = uniform(400, 3)
    found = fit(X, sp.lambdify([a, b, c], law)(*X.T), work=300_000).sympy()
    assert not found.atoms(sp.Float)
    assert sp.count_ops(found) <= sp.count_ops(law) + 1
    at_a_point = {a: 1.3, b: 0.7, c: 4.1}
    assert found.subs(at_a_point).n() == pytest.approx(law.subs(at_a_point).n(), rel=1e-12)


def test_a_constant_that_is_not_simple_stays_a_float():
    X = uniform(200, 1)
    found = fit(X, 0.0797 * X[:, 0] ** 1.37 * (1 + 1e-4 * noise(200))).expression()
    assert sorted(found.constants) == pytest.approx([0.0797, 1.37], rel=1e-3)


@pytest.mark.parametrize("label", ["E", "I", "N", "lambda", "T (K)", "rain_%", "1", "Δp", 7])
def test_any_column_name_is_a_plain_symbol(label):
    frame = pd.DataFrame(uniform(50, 2), columns=[label, "b"])
    before = frame.copy()
    model = fit(frame, frame[label] * frame["b"])
    assert model.sympy() == sp.Symbol(str(label)) * sp.Symbol("b")
    assert model.latex()
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    ("functions", "target"),
    [
        (None, lambda x, z: np.sqrt(np.abs(x))),
        (["add", "mul", "min", "max"], lambda x, z: np.maximum(np.minimum(x, z), -1)),
        (["add", "mul", "gt"], lambda x, z: x + (z > x)),
        (["add", "mul", "pdiv", "plog", "psqrt"], lambda x, z: np.sqrt(np.abs(x)) + z),
    ],
)
def test_every_member_exports_to_what_it_predicts(functions, target):
    X, wider = uniform(200, 2, -3, 3), uniform(300, 2, -6, 6)
    model = fit(X, target(*X.T), work=150_000, functions=functions)
    assert model.score(X, target(*X.T)) > 1 - 1e-12
    for index, member in enumerate(model.front_):
        predicted = member.expression.evaluate(wider)
        finite = np.isfinite(predicted)
        found = exported(model, wider, index)[finite]
        np.testing.assert_allclose(found, predicted[finite], rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize(
    ("functions", "max_size"),
    [
        (["add", "mul"], 15),
        (["sub", "div", "cos"], 9),
        (["mul", "sin"], 6),
        (["exp"], 4),
        (None, 1),
    ],
)
def test_functions_and_size_are_obeyed(functions, max_size):
    X = uniform(100, 2)
    y = np.sqrt(X[:, 0]) / np.exp(X[:, 1]) + np.sin(3 * X[:, 0])
    for member in fit(X, y, work=30_000, functions=functions, max_size=max_size).front_:
        tree = member.expression.tree
        used = {OPERATORS[op].name for op in tree["op"][tree["arity"] > 0]}
        assert member.size <= max_size
        assert used <= set(functions or ())


def test_planets_in_si_units():
    planets = pd.read_csv(Path(__file__).parents[2] / "datasets" / "planets.csv")
    model = fit(planets[["semi_major_axis"]], planets["period"], work=None)
    scale, power = model.sympy().as_coeff_Mul()
    assert power == sp.Symbol("semi_major_axis") ** sp.Rational(3, 2)
    assert float(scale) * 5.791e10**1.5 == pytest.approx(7.601e6, rel=0.01)
    assert model.expression().format().startswith("5.45")


@pytest.mark.parametrize(("scale", "unit"), [(1e23, 1), (1e-30, 1), (1, 1e30), (1, 1e-30)])
def test_structure_does_not_depend_on_scale(scale, unit):
    X = uniform(100, 2) * unit
    found = fit(X, 2.37 * scale * X[:, 0] * X[:, 1]).sympy().as_coeff_Mul()
    assert (float(found[0]), found[1]) == (pytest.approx(2.37 * scale, rel=1e-9, abs=0), a * b)


def test_a_small_signal_on_a_large_offset():
    X = uniform(300, 1, 0, 10)
    assert fit(X, 1e9 + np.sin(X[:, 0])).sympy() - sp.sin(a) - 1e9 == pytest.approx(0, abs=1e-5)


def test_a_time_stamp_as_input():
    seconds = uniform(300, 1, 0, 3600)
    y = 5 * np.exp(-seconds[:, 0] / 900) + 2
    model = fit(1.7e9 + seconds, y, work=200_000)
    assert "exp(" in str(model.expression())
    np.testing.assert_allclose(exported(model, 1.7e9 + seconds).astype(float), y, rtol=1e-6)


def test_int32_columns_do_not_overflow():
    X = uniform(100, 2, 9e4, 2e5).astype(np.int32)
    model = fit(X, X.astype(float).prod(axis=1))
    assert model.sympy() == a * b
    assert model.predict(X).min() > 8e9


@pytest.mark.parametrize("value", [0, 4.2, -1e-30])
def test_constant_target(value):
    assert float(fit(uniform(30, 2), np.full(30, value)).sympy()) == value


@pytest.mark.parametrize(("rows", "scale", "offset"), [(20, 1e-20, 0), (100, 1, 5), (700, 1e12, 0)])
def test_pure_noise_gives_a_constant(rows, scale, offset):
    model = fit(uniform(rows, 3), offset + scale * noise(rows), work=100_000)
    assert model.expression().size == 1
    assert any("is a constant" in note for note in model.notes_)


@pytest.mark.parametrize("seed", range(3))
def test_twelve_noisy_points_saturate_without_a_pole(seed):
    x = np.geomspace(0.2, 20, 12)
    model = fit(x[:, None], 10 * x / (2 + x) + 0.25 * noise(12, seed), work=None)
    near = np.linspace(0.15, 25, 2000)
    assert np.abs(model.predict(near[:, None]) - 10 * near / (2 + near)).max() < 1
    assert model.predict([[60.0]])[0] < 12


def test_damping_is_kept_under_noise():
    t = np.linspace(0, 10, 300)
    clean = 3 * np.exp(-0.3 * t) * np.cos(4.3 * t + 0.5)
    model = fit(t[:, None], clean + 0.05 * 3 * noise(300), work=150_000)
    assert model.sympy().has(sp.exp)
    assert np.abs(model.predict(t[:, None]) - clean).max() < 0.15


@pytest.mark.parametrize("level", [0, 0.02])
def test_gross_outliers_are_named_and_left_out(level):
    X, wild = uniform(400, 2), np.arange(3, 400, 20)
    y = 2.7 * X[:, 0] ** 2 / X[:, 1] + level * noise(400)
    y[wild] += np.random.default_rng(0).uniform(20, 90, 20) * np.resize([1, 1, -1], 20)
    model = fit(X, y, work=100_000)
    assert model.sympy().as_coeff_Mul()[1] == a**2 / b
    np.testing.assert_array_equal(model.outliers_, wild)
    assert any("outliers" in note and "3, 23, 43" in note for note in model.notes_)


@pytest.mark.parametrize("grows", [False, True])
def test_errors_that_grow_with_the_target_are_noticed(grows):
    X = uniform(300, 1, 0, 5)
    clean = 2.3 * np.exp(1.3 * X[:, 0])
    model = fit(X, clean + (0.1 * clean if grows else 3) * noise(300))
    assert model.noise_model_ in (("proportional", "mixed") if grows else ("constant",))
    np.testing.assert_allclose(model.predict(X), clean, rtol=0.04)


def test_three_relevant_columns_of_two_hundred():
    X = uniform(500, 200)
    y = X[:, 17] * X[:, 120] + 3 * np.sin(X[:, 199]) + 0.02 * noise(500)
    assert fit(X, y, work=150_000).expression().variables == ("x17", "x120", "x199")


def test_constant_and_duplicate_columns_and_few_rows_are_noted():
    frame = pd.DataFrame({"x": [1, 2, 4], "same": 5, "inches": [2.54, 5.08, 10.16]})
    model = fit(frame, [2, 4, 8])
    np.testing.assert_allclose(model.predict(frame), [2, 4, 8])
    notes = " ".join(model.notes_)
    assert "Too few rows" in notes
    assert "never change, so their effect is unknown: 'same'" in notes
    assert "duplicates, up to units: 'x', 'inches'" in notes


LOSSES = {
    "squared": lambda y, f, delta: (y - f) ** 2,
    "absolute": lambda y, f, delta: np.abs(y - f),
    "huber": lambda y, f, d: np.where(abs(y - f) > d, 2 * d * abs(y - f) - d * d, (y - f) ** 2),
    "relative": lambda y, f, delta: ((y - f) / y) ** 2,
    "log": lambda y, f, delta: np.log(y / f) ** 2,
    "quantile": lambda y, f, delta: np.maximum(0.8 * (y - f), 0.2 * (f - y)),
    "poisson": lambda y, f, delta: 2 * (y * np.log(y / f) - y + f),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_reported_losses_are_true_and_fall_along_the_front(loss):
    X, weights = uniform(300, 2), uniform(300, 1)[:, 0]
    y = np.random.default_rng(0).poisson(20 * X[:, 0] ** 2 / X[:, 1] + 10).astype(float)
    model = fit(X, y, 30_000, {"sample_weight": weights}, loss=loss, quantile=0.8)
    front = model.front_
    for index, member in enumerate(front):
        rows = LOSSES[loss](y, model.predict(X, index), front.loss.parameter)
        assert member.loss == pytest.approx(np.average(rows, weights=weights), rel=1e-9)
    assert (np.diff([member.loss for member in front]) < 0).all()
    assert (np.diff([member.size for member in front]) > 0).all()
    if loss in ("quantile", "absolute"):
        below = np.average(y < model.predict(X), weights=weights)
        assert below == pytest.approx(0.8 if loss == "quantile" else 0.5, abs=0.03)


def test_error_bars_weigh_rows_and_set_the_standard_errors():
    X, bars = uniform(200, 1), np.resize([0.01, 3], 200)
    model = fit(X, 2.345 * X[:, 0] + bars * noise(200), fit_arguments={"y_error": bars})
    expected = np.sum((X[:, 0] / bars) ** 2) ** -0.5
    assert model.uncertainty().standard_errors == pytest.approx([expected])
    assert model.expression().constants == pytest.approx([2.345], abs=4 * expected)


def test_intervals_and_the_error_estimate_hold_on_new_rows():
    X = uniform(2300, 2)
    y = 3.3 * X[:, 0] / (0.6 + X[:, 1]) + 0.2 * noise(2300)
    model = fit(X[:300], y[:300])
    low, high = model.predict_interval(X[300:], 0.9)
    assert np.mean((low < y[300:]) & (y[300:] < high)) == pytest.approx(0.9, abs=0.04)
    assert model.validation_.error == pytest.approx(0.2, rel=0.12)
    assert model.validation_.linear_error > 1.15 * model.validation_.error


def test_another_member_can_be_chosen():
    X = uniform(100, 2)
    model = fit(X, X[:, 0] ** 2 + X[:, 1])
    first = model.predict(X, index=0)
    assert np.ptp(model.predict(X)) > 0
    np.testing.assert_array_equal(model.choose(0).predict(X), first)
    with pytest.raises(IndexError, match="index must be"):
        model.sympy(99)


def test_new_rows_are_checked():
    frame = pd.DataFrame(uniform(100, 3), columns=["p", "q", "unused"])
    model = fit(frame, np.log(frame["p"]) * frame["q"])
    new = pd.DataFrame({"p": [2, -1, 2], "q": [2, 2, 9], "unused": [50, 2, 2]})
    assert model.outside_range(new).tolist() == [False, True, True]
    with pytest.warns(RuntimeWarning, match="undefined on 1 of 3 rows"):
        assert np.isnan(model.predict(new)).tolist() == [False, True, False]
    for wrong in (new[["q", "p", "unused"]], new[["p", "q"]]):
        with pytest.raises(ValueError, match="feature names"):
            model.predict(wrong)


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e200])
def test_unusable_numbers_are_refused(bad):
    X = uniform(20, 2)
    X[3, 1] = bad
    with pytest.raises(ValueError, match=r"NaN|infinity|Rescale"):
        fit(X, X[:, 0])
    with pytest.raises(ValueError, match=r"NaN|infinity|Rescale"):
        fit(X[:, :1], X[:, 1])


def test_a_long_table_is_fitted_on_all_its_rows():
    X = uniform(150_000, 2)
    y = 2.345 * X[:, 0] * X[:, 1] + noise(150_000)
    product = X[:, 0] * X[:, 1]
    assert fit(X, y, 20_000).expression().constants == pytest.approx(
        [y @ product / (product @ product)], rel=1e-7
    )
