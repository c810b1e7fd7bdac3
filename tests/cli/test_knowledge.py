from pathlib import Path

import pytest

import gpkit as package

QUICK = "--max-evaluations 3000"


@pytest.fixture
def fall(gpkit):
    rows = "".join(f"{t / 4},{4.905 * (t / 4) ** 2}\n" for t in range(1, 21))
    Path("fall.csv").write_text(f"t (s),h (m)\n{rows}")
    Path("unit_row.csv").write_text(f"t,h\n[s],[m]\n{rows}")


def test_options_become_the_regressors_arguments_and_resume(gpkit):
    options = (
        "--guess 'a*T_K + b' --costs sin=3,cos=4 --forbid exp:exp,exp:log --require 'T (K)' "
        "--max-constants 3 --sign positive --bounds ,20 --increasing T_K"
    )
    assert gpkit(f"fit lab.csv {QUICK} {options} --checkpoint run.json --json").json["r2"] > 0.99
    model = package.load("run.json")
    assert model.guesses == ["a*T_K + b"]
    assert model.constraints == {
        "costs": {"sin": 3, "cos": 4},
        "forbid": {"exp": ["exp", "log"]},
        "require": ["T (K)"],
        "max_constants": 3,
        "sign": "positive",
        "bounds": [None, 20],
        "increasing": ["T_K"],
    }
    assert gpkit(f"fit lab.csv {options} --resume run.json").status == 0
    assert (
        "constraints cannot change" in gpkit("fit lab.csv --sign negative --resume run.json").error
    )


@pytest.mark.parametrize(
    "given",
    ["fall.csv --units header", "unit_row.csv --units header", "fall.csv --units t_s=s,y=m"],
)
def test_constants_show_their_units(gpkit, fall, given):
    assert gpkit(f"fit {given} {QUICK} -o m.json --json").json["constant_units"] == ["m/s**2"]
    assert "(4.905 m/s**2)*" in gpkit("show m.json").out


def test_a_template_and_a_definition_reach_the_search(gpkit, fall):
    options = "--template 't_s*f(t_s)' --functions mul --define 'both(a, b) = a/b + a'"
    assert gpkit(f"fit fall.csv {QUICK} {options} -o m.json --json").json["r2"] == pytest.approx(1)
    model = package.load("m.json")
    assert (model.template, model.functions) == ("t_s*f(t_s)", ["mul", "both(a, b) = a/b + a"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--units K", "takes pairs"),
        ("--units header --strict-units", "target's dimension"),
        ("--strict-units", "--strict-units can apply only"),
        ("--define 'x + 1'", "Cannot define"),
        ("--bounds 1", "low and high"),
        ("--costs sin=dear", "needs a number"),
        ("--increasing time", "no column 'time'"),
        ("--guess 'log(-t_s)'", "undefined"),
        ("--method classic --sign positive", "--sign does not apply"),
        ("--formula 'a*x' --guess 1", "--guess does not apply"),
    ],
)
def test_mistakes_are_explained(gpkit, fall, options, message):
    assert message in gpkit(f"fit fall.csv {options}").error
