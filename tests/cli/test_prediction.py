import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gpkit as library
from gpkit.estimators.storage import save

LAB = """fit lab.csv --formula 'a*"T (K)" + b*metal_Pt + c*day_days' -o m.json"""


def table(ran):
    assert ran.status == 0, ran.err
    return pd.read_csv(io.StringIO(ran.out))


def test_columns_are_matched_by_name_and_every_row_is_kept(gpkit):
    gpkit(LAB)
    Path("new.csv").write_text(
        "day;T (K);remark;metal\n2024-01-05;2,5;=1+1;Pt\n2024-01-06;;b;Pd\n"
        "2024-01-07;9;c;Pd\n2024-01-08;2;d;Au\n"
    )
    ran = gpkit("predict m.json new.csv --interval 0.95")
    result = table(ran)
    assert list(result["remark"]) == ["'=1+1", "b", "c", "d"]
    assert np.allclose(result["rate_predicted"], [8, np.nan, 18, np.nan], atol=0.02, equal_nan=True)
    assert list(result["rate_low"] < result["rate_high"]) == [True, False, True, False]
    assert list(result["outside_range"]) == [False, False, True, False]
    assert all(f"line {line}." in ran.err for line in (3, 4, 5))


def test_predictions_equal_the_models_and_need_only_the_columns_in_use(gpkit):
    X = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (50, 2)), columns=["idle", "x"])
    model = library.SymbolicRegressor(max_evaluations=5000, random_state=0)
    model.fit(X, (3.3 * X["x"] + 0.01 * np.cos(np.arange(50) ** 2)).rename("y")).save("m.json")
    X[["x"]].to_csv("new.csv", index=False)
    result = table(gpkit("predict m.json new.csv --interval 0.9"))
    assert np.allclose(result["y_predicted"], model.predict(X), rtol=1e-14, atol=0)
    assert np.allclose(result[["y_low", "y_high"]].T, model.predict_interval(X, 0.9), rtol=1e-12)
    constant = table(gpkit("predict m.json new.csv --index 0"))
    assert np.allclose(constant["y_predicted"], model.predict(X, 0), rtol=1e-14, atol=0)


def test_error_bars_of_new_rows_widen_their_intervals(gpkit):
    Path("t.csv").write_text("x,y,s\n1,2.1,0.1\n2,3.9,0.1\n3,6.0,0.1\n3,6.1,10\n")
    gpkit("fit t.csv --formula a*x --errors s -o m.json")
    result = table(gpkit("predict m.json t.csv --interval 0.95 --errors s"))
    assert (result["y_high"] - result["y_predicted"])[3] == pytest.approx(19.6, abs=0.01)


def test_undefined_rows_are_empty_and_missing_marks_carry_over(gpkit):
    Path("t.csv").write_text("x,y\n1,2\n4,4\n9,6\n999,7\n")
    gpkit("fit t.csv --formula a*sqrt(x) --missing 999 -o m.json")
    Path("new.csv").write_text("x,y_predicted\n4,1\n-1,1\n999,1\n")
    ran = gpkit("predict m.json new.csv")
    assert np.allclose(table(ran)["y_predicted_2"], [4, np.nan, np.nan], equal_nan=True)
    assert "undefined: line 3" in ran.err


@pytest.mark.parametrize("file", ["new.csv", "new.parquet"])
def test_identifiers_keep_their_digits(gpkit, file):
    codes = pd.DataFrame({"a": ["007", "010"], "b": [2**62, 2**62 + 1], "substrate": [1, 2]})
    codes.to_parquet("new.parquet")
    codes.assign(substrate=["01", "02"]).to_csv("new.csv", index=False)
    assert f'"010","{2**62 + 1}",2,5.2' in gpkit(f"predict formula.json {file}").out


def test_other_units_are_refused(gpkit):
    Path("t.csv").write_text("x,y\nm,s\n1,2\n2,4\n3,6\n")
    Path("new.csv").write_text("x,y\nkm,s\n1,2\n2,4\n3,6\n")
    assert "Units: y in s, x in m" in gpkit("fit t.csv --formula a*x -o m.json").out
    assert "'km', but was fitted in 'm'" in gpkit("predict m.json new.csv").error
    assert len(table(gpkit("predict m.json new.csv --ignore-units"))) == 3


def test_columns_without_names_are_matched_only_in_a_table_of_the_same_shape(gpkit):
    Path("t.csv").write_text("2,1.5,7\n4,2.5,3\n6,3.5,5\n")
    Path("new.csv").write_text("1.5,7\n2.5,3\n")
    gpkit("fit t.csv --target column1 --formula a*column2+b -o m.json")
    assert np.allclose(table(gpkit("predict m.json t.csv"))["column1_predicted"], [2, 4, 6])
    assert "cannot be matched" in gpkit("predict m.json new.csv").error


def test_a_formula_saved_from_python_works_in_every_command(gpkit):
    save(library.fit_formula("a*substrate", {"substrate": [1, 2, 3]}, [2, 4, 6]), "m.json")
    assert gpkit("predict m.json enzyme.csv -o out.csv")[:2] == (0, "")
    result = pd.read_csv("out.csv")
    assert np.allclose(result["y_predicted"], 2 * result["substrate"])
    assert "outside_range" not in result
    assert "y = 2*substrate" in gpkit("show m.json").out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict search.json lab.csv", "no column 'semi_major_axis'"),
        ("predict lab.csv search.json", "not a gpkit model"),
        ("predict search.json planets.csv -o planets.csv", "overwrite the input"),
        ("predict search.json planets.csv -o search.json", "overwrite the model"),
        ("predict search.json planets.csv --interval 95", "such as 0.95"),
        ("predict classic.json enzyme.csv --interval 0.9", "least-squares"),
        ("show absent.json", "absent.json"),
        ("show search.json --index 99", "--index must be from 0"),
        ("export search.json", "--to"),
        ("export search.json --to rust", "'latex'"),
        ("export search.json --to c --cell a=B2", "only to --to excel"),
        ("export search.json --to excel --cell a=B2", "no input 'a'"),
    ],
)
def test_refusals(gpkit, line, message):
    assert message in gpkit(line).error


@pytest.mark.parametrize("to", ["sympy", "python", "c", "dot"])
def test_export_writes_any_member(gpkit, to):
    model = library.load("search.json")
    assert (
        gpkit(f"export search.json --to {to}").out.strip() == model.expression().export(to).strip()
    )
    assert gpkit(f"export search.json --to {to} --index 0 -o out") == (0, "", "")
    assert Path("out").read_text().strip() == model.expression(0).export(to).strip()


def test_latex_with_all_digits_is_that_of_the_expression(gpkit):
    model = library.load("search.json")
    for option, index in (("", None), ("--index 0", 0)):
        text = gpkit(f"export search.json --to latex --digits all {option}").out
        assert text == f"\\mathrm{{period}} = {model.latex(index)}\n"


def test_excel_cells_are_those_of_the_fitted_table(gpkit):
    assert "POWER(B2" in gpkit("export search.json --to excel").out  # column A names the planet
    assert "(D9" in gpkit("export search.json --to excel --cell semi_major_axis=D9").out
    gpkit(LAB)
    err = gpkit("export m.json --to excel").err
    assert "'metal_Pt' is in E2" in err and "days since 2024-01-01" in err
