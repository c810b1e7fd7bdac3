"""Units: every formula is consistent, as Pint itself confirms."""

import numpy as np
import pandas as pd
import pint
import pytest

import gpkit
from gpkit import Expression, SymbolicRegressor
from gpkit.algebra.lowering import TreeBuilder
from gpkit.constraints.units.annotation import (
    annotate_units,
    format_with_units,
    list_constant_units,
)
from gpkit.constraints.units.dimensionless import find_dimensionless_groups
from gpkit.constraints.units.system import Units
from gpkit.operators.table import OPERATORS
from gpkit.trees.nodes import VARIABLE, fold

registry = pint.UnitRegistry()
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.uniform(1, 3, (200, 4)), columns=["m", "v", "x", "t"])
m, v, x, t = X.to_numpy().T
UNITS = {"m": "kg", "v": "m/s", "x": "m", "t": "s", "y": "J"}
noise = rng.normal(size=len(X))


def model(**settings):
    return SymbolicRegressor(**{"max_evaluations": 20_000, "random_state": 0, **settings})


def check_with_pint(formula, texts):
    """Work the formula out in quantities. It must give its own value, in the target's unit."""
    units = Units(texts, formula.names, "y")
    tree, found = annotate_units(formula.tree, units)
    assert len(tree) == formula.size
    places, row = iter(range(len(tree))), np.linspace(1.2, 2.2, len(formula.names))

    def visit(node, arguments):
        place = next(places)
        if node[0] == VARIABLE:
            return registry.Quantity(row[node[2]], texts[formula.names[node[2]]])
        if not arguments:
            return registry.Quantity(node[3], units.format_unit(found.get(place, units.one)))
        a, *rest = arguments
        name = OPERATORS[node[0]].name
        if name in ("add", "sub"):  # Pint would not forgive rounding in a fitted exponent
            rest = [pure(rest[0] / a.units) * a.units]
        elif name == "pow":
            return a ** pure(rest[0])
        elif name not in ("mul", "div", "neg", "inv", "square", "cube", "sqrt", "abs"):
            return registry.Quantity(OPERATORS[node[0]].value(np, pure(a)))
        return OPERATORS[node[0]].value(np, a, *rest)

    value = pure(fold(tree, visit) / registry(f"1 {texts['y']}"))
    assert value == pytest.approx(formula.evaluate(row[None])[0])


def pure(quantity):
    base = quantity.to_base_units()
    assert all(abs(power) < 1e-9 for power in base.dimensionality.values())
    return base.magnitude


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("0.5*m*v**2", "0.5*m*v**2"),
        ("9.8*m*x", "(9.8 J/m/kg)*m*x"),
        ("m*v**2*log(t)", "m*v**2*log((1 1/s)*t)"),
        ("m*(v + x)**2", "m*(v + (1 1/s)*x)**2"),
        ("m*v**2*exp(-t/2.5) + 3", "m*v**2*exp(-t/(2.5 s)) + (3 J)"),
        ("2.0*x**1.25", "(2 J/m**(5/4))*x**1.25"),
    ],
)
def test_numbers_take_the_units_that_are_needed(text, shown):
    units = Units(UNITS, list(X), "y")
    completed = Expression(annotate_units(Expression.parse(text, X).tree, units).tree, X)
    assert format_with_units(completed, units, 4) == shown
    check_with_pint(completed, UNITS)


def test_every_member_is_consistent_when_the_data_is_not():
    units = UNITS | {"x": "km"}
    fitted = model(units=units, max_evaluations=150_000).fit(
        X, np.sin(x) * m + np.log(t + v) + 0.02 * noise
    )
    for member in fitted.front_:
        check_with_pint(member.expression, units)
    assert fitted.front_.pick().r2 > 0.99


def test_strict_constants_are_all_dimensionless():
    y = m * v**2 * (x / (v * t)) ** 0.37 * (1 + 0.001 * noise)
    fitted = model(units=UNITS, strict_units=True).fit(X, y)
    for index, member in enumerate(fitted.front_):
        check_with_pint(member.expression, UNITS)
        assert set(fitted.constant_units(index)) <= {""}
        assert fitted.format_with_units(index) == member.expression.format()
    assert fitted.front_.pick().r2 > 0.9999


def test_strict_units_allow_a_conversion_factor():
    units = {"v": "km", "x": "m", "y": "m"}
    fitted = model(units=units, strict_units=True).fit(X[["v", "x"]], 1000 * v + x)
    assert "(1000 m/km)*v" in fitted.format_with_units()


def test_units_are_read_from_headers_and_survive_saving(tmp_path):
    frame = pd.DataFrame({"t (s)": t, "mass [kg]": m, "run": v})
    fitted = model(units="header").fit(frame, pd.Series(4.905 * t**2, name="h (m)"))
    fitted.save(tmp_path / "model.json")
    loaded = gpkit.load(tmp_path / "model.json")
    assert loaded.constant_units() == ("m/s**2",)
    assert loaded.format_with_units() == '(4.905 m/s**2)*"t (s)"**2'
    assert any("pure numbers" in note and "run" in note for note in loaded.notes_)


def test_groups_are_dimensionless_and_as_few_as_can_be():
    units = Units(UNITS, list(X), "y")
    scale, groups = find_dimensionless_groups(units, X.to_numpy())
    assert len(groups) == 1
    for form, unit in ((scale, "J"), (groups[0], "")):
        check_with_pint(Expression(TreeBuilder().build(form), X), UNITS | {"y": unit})


@pytest.mark.parametrize("text", ["m s-2", "m/s^2", "m/s²", "m·s⁻²"])
def test_usual_spellings_are_read(text):
    units = Units({"a": text, "y": "m/s**2"}, ["a"], "y")
    assert units.are_equal(units.columns[0], units.target)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"units": "header"}, "No header"),
        ({"units": ["kg"]}, "must be 'header' or a dict"),
        ({"units": {"m": "kg"}}, "unit of the target"),
        ({"units": UNITS | {"q": "C"}}, "no column 'q'"),
        ({"units": UNITS | {"m": "kilograin_of_salt"}}, "as the unit of 'm'"),
        ({"units": UNITS | {"m": "kg/"}}, "as the unit of 'm'"),
        ({"units": UNITS | {"m": "m**9**9**9"}}, "as the unit of 'm'"),
        ({"strict_units": True}, "only if units"),
        ({"units": UNITS | {"y": "A"}, "strict_units": True}, "target's dimension"),
        ({"units": UNITS | {"t": "°C"}, "strict_units": True}, "arbitrary zero"),
    ],
)
def test_bad_units_are_explained(settings, message):
    with pytest.raises(ValueError, match=message):
        model(**settings).fit(X, m)


@pytest.mark.parametrize("unit", ["°C", "%", "deg", "", "-"])
def test_odd_units_give_consistent_constants(unit):
    fitted = model(units={"t": unit, "y": "m"}, max_evaluations=1).fit(X[["t"]], 1.37 * t)
    [text] = fitted.constant_units()
    step = registry.Quantity(2, unit.strip("-")) - registry.Quantity(1, unit.strip("-"))
    assert (registry.Quantity(1, text) * step).m_as("m") == pytest.approx(1)


def test_stop_save_load_and_go_on_equals_one_run(tmp_path):
    y = m * v**2 * np.sin(2 * x / (v * t)) + 0.05 * noise
    model(max_evaluations=9000, warm_start=True, units=UNITS).fit(X, y).save(tmp_path / "half.json")
    resumed = gpkit.load(tmp_path / "half.json").set_params(max_evaluations=30_000).fit(X, y)
    assert resumed.front_ == model(units=UNITS, max_evaluations=30_000).fit(X, y).front_


@pytest.mark.parametrize(
    ("text", "target_unit", "expected"),
    [
        ("21.0 + (85.0 - 21.0)*exp(-0.1*t)", "°C", ("°C", "°C", "°C", "1/min")),
        ("21.0 + 64.0*exp(-0.1*t)", "°C", ("°C", "Δ°C", "1/min")),
        ("85.0*exp(-0.1*t)", "°C", ("°C", "1/min")),
        ("T + 2.5", "°C", ("Δ°C",)),
        ("max(T, 4.0)", "°C", ("°C",)),
        ("2.0*exp(-((T - 37.0)/5.0)**2)", "m", ("m", "°C", "Δ°C")),
        ("3.0 + 0.5*t", "delta_degC", ("Δ°C", "Δ°C/min")),
    ],
)
def test_temperatures_and_their_differences_have_their_own_units(text, target_unit, expected):
    formula = Expression.parse(text, ["t", "T"])
    column_unit = "K" if target_unit == "delta_degC" else "°C"
    units = Units({"t": "min", "T": column_unit, "y": target_unit}, formula.names, "y")
    assert list_constant_units(formula, units) == expected
