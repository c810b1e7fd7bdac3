"""`--formula` and its options, inference, `gpkit compare` and `gpkit models`."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gpkit import STANDARD_MODELS, compare_formulas, fit_formula, load

ENZYME = "fit enzyme.csv --formula michaelis_menten"


def read_enzyme():
    table = pd.read_csv("enzyme.csv")
    return table[["substrate"]], table["rate"]


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--jobs 2 --max-time 5 --max-evaluations 100 --no-standard-models", {}),
        ("--bounds Km=3, --bounds Vmax=0:20", {"bounds": {"Km": (3, None), "Vmax": (0, 20)}}),
        ("--fixed Vmax=12", {"fixed": {"Vmax": 12}}),
        ("--x-errors 0.05", {"x_error": 0.05}),
        ("--quantile 0.8", {"loss": "quantile", "quantile": 0.8}),
        *(
            (f"--loss {loss}", {"loss": loss})
            for loss in ("absolute", "huber", "relative", "log", "poisson")
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:The fit ends at a bound")
def test_options_reach_the_fit_and_its_file(gpkit, flags, options):
    X, y = read_enzyme()
    fit = fit_formula("michaelis_menten", X, y, **options)
    result = gpkit(f"{ENZYME} {flags} --json -o m.json").json
    assert result["parameters"] == pytest.approx(fit.parameters)
    errors = {constant["name"]: constant["standard_error"] for constant in result["constants"]}
    assert errors == pytest.approx(fit.standard_errors)
    assert result["loss_name"] == fit.details.loss.name
    assert gpkit("show m.json --json").json.items() <= result.items()
    assert ("(fixed)" in gpkit("show m.json").out) == ("fixed" in options)
    ran = gpkit("predict m.json enzyme.csv --interval 0.9")
    if "quantile" in options:
        assert "does not apply" in ran.error
    else:
        assert np.allclose(ran.table[["rate_low", "rate_high"]].T, fit.predict_interval(X, 0.9))


def test_trials_give_a_probability_and_its_inverse(gpkit):
    dose = np.arange(1.0, 11)
    deaths = np.random.default_rng(0).binomial(50, 1 / (1 + np.exp(5 - dose)))
    pd.DataFrame({"dose": dose, "deaths": deaths, "n": 50}).to_csv("t.csv", index=False)
    form = "1/(1+exp(k*(m-dose)))"
    result = gpkit(f"fit t.csv --formula {form} --trials n --inverse 0.5 --json -o m.json").json
    fit = fit_formula(form, {"dose": dose}, deaths, trials=50)
    assert result["target"] == "deaths" and result["r2"] > 0.95
    assert result["inverses"][0]["value"] == pytest.approx(fit.parameters["m"])
    table = gpkit("predict m.json t.csv --interval 0.9 --trials n").table
    expected = fit.predict_interval({"dose": dose}, 0.9, trials=50)
    assert np.allclose(table[["deaths_low", "deaths_high"]].T, expected)


def test_inference_is_that_of_the_library(gpkit):
    fit = fit_formula("michaelis_menten", *read_enzyme())
    flags = "--quantity Vmax/Km --inverse 6,50 --level 0.9"
    result = gpkit(f"{ENZYME} --profile {flags} --json -o m.json").json
    for row in result["profiles"]:
        assert (row["low"], row["high"]) == pytest.approx(
            fit.intervals(0.9, "profile")[row["name"]]
        )
    expected = asdict(fit.estimate_quantity("Vmax/Km", 0.9))
    assert {key: result["quantities"][0][key] for key in expected} == pytest.approx(expected)
    solved, unsolved = result["inverses"]
    assert solved["low"] == pytest.approx(fit.predict_inverse(6, 0.9).low[0])
    assert (unsolved["value"], unsolved["solutions"]) == (None, [])
    assert gpkit(f"show m.json {flags} --json").json.items() <= result.items()
    out = gpkit(f"show m.json {flags}").out
    assert "Vmax/Km = 4.6" in out and "rate = 6 at substrate = 2.5" in out and "no solution" in out


def test_a_file_without_details_reads_its_curve_backwards(gpkit):
    assert "rate = 6 at substrate = 2.5" in gpkit("show formula.json --inverse 6").out


def test_a_standard_model_in_another_spelling_shows_its_usual_parameters(gpkit):
    flags = "--no-standard-models --functions add,mul,div --max-size 7 --max-evaluations 5000"
    result = gpkit(f"fit enzyme.csv {flags} --json -o m.json").json
    fit = fit_formula("michaelis_menten", *read_enzyme())
    assert result["model_name"] == "michaelis_menten"
    for row in result["model_parameters"]:
        expected = fit.parameters[row["name"]], fit.standard_errors[row["name"]]
        assert (row["value"], row["standard_error"]) == pytest.approx(expected, rel=1e-3)
    out = gpkit("show m.json").out
    assert "rate = Vmax*substrate/(Km + substrate),\n  where Vmax = 12.113 ± 0.080, Km" in out


def test_several_solutions_are_listed(gpkit):
    x = np.linspace(-3, 3, 13)
    pd.DataFrame({"x": x, "z": x[::-1] ** 3, "y": x**2}).to_csv("t.csv", index=False)
    out = gpkit("fit t.csv --formula a*x**2+b*z --inverse 4 --at z=0").out
    assert "y = 4 has several solutions: x = -2, 2" in out


def test_only_quantities_that_differ_have_a_row_for_each_group(gpkit):
    fit = "fit cooling.csv --group cup --formula exponential_plateau --per-group k"
    result = gpkit(f"{fit} --quantity log(2)/k --quantity y0-plateau --profile --json").json
    cups = ["foam", "glass", "paper", "steel"]
    assert [row.get("group") for row in result["quantities"]] == [*cups, None]
    assert [row.get("group") for row in result["profiles"]] == [None, None, *cups]


@pytest.mark.parametrize("target", ["y", "c1"])
def test_printed_names_are_those_of_estimate_quantity(gpkit, target):
    x, z = np.random.default_rng(0).uniform(1, 3, (2, 40))
    y = 2.37 * x + 5.81 * z + np.random.default_rng(1).normal(0, 0.01, 40)
    pd.DataFrame({"x": x, "z": z, target: y}).to_csv("t.csv", index=False)
    constants = gpkit("fit t.csv --max-evaluations 5000 --json -o m.json").json["constants"]
    model, out = load("m.json"), gpkit("show m.json").out
    assert len(constants) == 2
    for name, value, error in (constant.values() for constant in constants):
        quantity = model.estimate_quantity(name)
        assert (quantity.value, quantity.standard_error) == pytest.approx((value, error))
        assert f"\n  {name} = {value:.4f} ± " in out


def test_a_wrong_quantity_loses_no_fit(gpkit):
    status, out, err = gpkit(f"{ENZYME} --quantity 1/K -o m.json")
    assert status == 1 and "Km = " in out and "uses 'K'" in err and Path("m.json").exists()


def test_the_search_names_a_standard_model_unless_it_has_none(gpkit):
    out = gpkit("fit enzyme.csv --max-evaluations 20000").out
    assert "standard model michaelis_menten" in out and "Vmax = 12.1" in out and "Km = 2.6" in out
    assert gpkit("fit enzyme.csv --max-evaluations 100 --no-standard-models -o m.json").status == 0
    assert load("m.json").standard_models is False


def test_constants_take_units_from_the_header(gpkit):
    Path("t.csv").write_text("t (s),d (m)\n1,4.9\n2,19.7\n3,44.1\n4,78.4\n")
    result = gpkit("fit t.csv --formula a*x**2 --json -o m.json").json
    assert result["constants"][0]["unit"] == "m/s**2" and "m/s**2" in gpkit("show m.json").out


def test_compare_ranks_forms_and_saves_the_best(gpkit):
    forms = ["a*b*x", "michaelis_menten", "hill"]
    command = "compare enzyme.csv " + " ".join(f"--formula {form}" for form in forms)
    with pytest.warns(RuntimeWarning, match="does not determine"):
        expected = compare_formulas(forms, *read_enzyme())
    for row, entry in zip(gpkit(f"{command} --json").json["formulas"], expected, strict=True):
        assert row["formula"] == entry.formula
        scores = [entry.probability, entry.aicc, entry.bic]
        assert [row["probability"], row["aicc"], row["bic"]] == pytest.approx(scores)
        assert bool(row["fit"]["constants"])
    out = gpkit(f"{command} -o m.json").out
    assert out.splitlines()[2].endswith("michaelis_menten") and "a*b*x: The data does not" in out
    assert load("m.json").parameters == pytest.approx(expected[0].fit.parameters)


def test_compare_fits_all_forms_to_the_same_rows(gpkit):
    Path("t.csv").write_text("u,v,y\n1,,2\n2,1,4.1\n3,5,6\n4,3,7.9\n5,4,10\n6,1,12\n")
    result = gpkit("compare t.csv --formula a*u --formula a*v --json").json
    assert [row["fit"]["rows"] for row in result["formulas"]] == [5, 5]


def test_models_lists_and_describes(gpkit):
    out = gpkit("models").out
    assert all(f"  {name} " in out for name in STANDARD_MODELS)
    assert STANDARD_MODELS["hill"].parameters["n"] in gpkit("models hill").out
    assert len(gpkit("models --json").json["models"]) == len(STANDARD_MODELS)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{ENZYME} --bounds K=0,1", "--bounds names 'K'"),
        (f"{ENZYME} --bounds 0,1", "NAME=LOW,HIGH"),
        (f"{ENZYME} --fixed top=1", "--fixed names 'top'"),
        (f"{ENZYME} --start Km=-1 --bounds Km=0,", "The start of Km"),
        (f"{ENZYME} --loss l2", "--loss must be"),
        (f"{ENZYME} --inverse high", "--inverse takes"),
        (f"{ENZYME} --at x=1", "only with --inverse"),
        (f"{ENZYME} --profile --level 95", "such as 0.95"),
        ("fit enzyme.csv --formula michaelis_mentin", "Did you mean 'michaelis_menten'"),
        ("fit lab.csv --formula hill", "Choose with --features"),
        ("fit enzyme.csv --profile", "--profile does not apply"),
        ("fit enzyme.csv --bounds K=0,1", "--bounds takes"),
        ("show classic.json --quantity c1", "default search or --formula"),
        ("compare enzyme.csv --formula hill", "at least two"),
        ("models hil", "Did you mean 'hill'"),
    ],
)
def test_refusals(gpkit, line, message):
    assert message in gpkit(line).error
