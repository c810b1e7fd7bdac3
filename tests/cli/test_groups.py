"""`--group`, for the search and for a given form."""

import ctypes
import shutil
import subprocess
from pathlib import Path

import ironcalc
import numpy as np
import openpyxl
import pandas as pd
import pytest
import sympy

from gpkit import load

SEARCH = "fit cooling.csv --group cup --max-evaluations 20000 -j 1"
GIVEN = "fit cooling.csv --group cup --formula exponential_plateau --per-group k"
NEW_ROWS = pd.DataFrame({"cup": ["steel", "foam", "clay"], "time": [7.0, 12.0, 9.0]})


@pytest.mark.parametrize("command", [SEARCH, GIVEN])
def test_terminal_json_and_predictions_agree_with_the_saved_model(gpkit, command):
    result, model = gpkit(f"{command} --json -o m.json").json, load("m.json")
    table, lines = model.group_parameters_, gpkit("show m.json").out.splitlines()
    assert lines[0].startswith("temperature = ") and len(lines) <= 25
    assert result["model_name"] == "exponential_plateau" and result["group_column"] == "cup"
    for group in result["groups"]:
        [constant] = group["constants"]
        expected = table.loc[
            group["label"], [constant["name"], f"{constant['name']}_error"]
        ].tolist()
        assert [constant["value"], constant["standard_error"]] == pytest.approx(expected)
        assert any(line.split()[:1] == [group["label"]] for line in lines)
    assert gpkit("show m.json --json").json.items() <= result.items()

    Path("new.csv").write_text(NEW_ROWS.to_csv(index=False) + ",3\n")
    ran = gpkit("predict m.json new.csv --interval 0.9")
    with pytest.warns(RuntimeWarning, match="clay"):
        expected = [model.predict(NEW_ROWS), *model.predict_interval(NEW_ROWS, 0.9)]
    actual = ran.table[[f"temperature_{name}" for name in ("predicted", "low", "high")]]
    assert np.allclose(actual[:3].T, expected, rtol=1e-12) and actual.loc[3].isna().all()
    assert "typical curve: 'clay'" in ran.err and "'cup' is missing: line 5" in ran.err
    widths = actual["temperature_high"] - actual["temperature_low"]
    assert widths[2] > 5 * widths[0]


@pytest.mark.parametrize("command", [SEARCH, GIVEN])
def test_labels_that_differ_in_case_or_a_period_get_a_note(gpkit, command):
    path = Path("cooling.csv")
    path.write_text(path.read_text().replace("foam", "Foam", 3).replace("steel", "steel.", 3))
    notes = " ".join(gpkit(f"{command} --json").json["notes"])
    assert "kept separate: 'Foam' and 'foam'; 'steel' and 'steel.'" in notes


@pytest.fixture
def expected(gpkit):
    """The predictions for `NEW_ROWS` of the model in m.json."""
    assert gpkit(f"{GIVEN} -o m.json").status == 0
    with pytest.warns(RuntimeWarning, match="clay"):
        return load("m.json").predict(NEW_ROWS)


def test_python_export_follows_the_label(gpkit, expected):
    exec(gpkit("export m.json --to python").out, namespace := {})
    assert np.allclose(namespace["formula"](**NEW_ROWS), expected, rtol=1e-13)
    assert namespace["formula"](12, " foam ") == pytest.approx(expected[1], rel=1e-13)
    exec(gpkit("export m.json --to python --group foam").out, namespace)
    assert namespace["formula"](12) == pytest.approx(expected[1], rel=1e-13)


def test_sympy_export_has_a_formula_for_each_label(gpkit, expected):
    curves = sympy.sympify(gpkit("export m.json --to sympy").out)
    assert float(curves["steel"].subs("time", 7)) == pytest.approx(expected[0], rel=1e-13)


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs a C compiler")
def test_c_export_follows_the_label(gpkit, expected):
    assert gpkit("export m.json --to c -o m.c").status == 0
    flags = ["-std=c99", "-Wall", "-Werror", "-shared", "-fPIC"]
    subprocess.run(["gcc", *flags, "m.c", "-o", "m.so", "-lm"], check=True)
    formula = ctypes.CDLL(str(Path("m.so").resolve())).formula
    formula.argtypes, formula.restype = [ctypes.c_double, ctypes.c_char_p], ctypes.c_double
    actual = [formula(time, cup.encode()) for cup, time in NEW_ROWS.to_numpy()]
    assert np.allclose(actual, expected, rtol=1e-13)


def test_excel_formula_follows_the_label(gpkit, expected):
    sheet = ironcalc.create("model", "en", "UTC")
    sheet.set_user_input(0, 2, 4, gpkit("export m.json --to excel").out.strip())
    for (cup, time), value in zip(NEW_ROWS.to_numpy(), expected, strict=True):
        sheet.set_user_input(0, 2, 1, cup)
        sheet.set_user_input(0, 2, 2, str(time))
        sheet.evaluate()
        assert float(sheet.get_formatted_cell_value(0, 2, 4)) == pytest.approx(value)


def test_workbook_follows_the_label(gpkit, expected):
    assert gpkit("export m.json --to excel -o m.xlsx").status == 0
    sheet = ironcalc.load_from_xlsx("m.xlsx", "en", "UTC")
    row = 1 + next(k for k in range(1, 20) if sheet.get_cell_content(0, k, 1) == "time")
    for (cup, time), value in zip(NEW_ROWS.to_numpy(), expected, strict=True):
        sheet.set_user_input(0, row, 1, str(time))
        sheet.set_user_input(0, row, 2, cup)
        sheet.evaluate()
        assert float(sheet.get_formatted_cell_value(0, row, 3)) == pytest.approx(value)


def test_workbook_tells_apart_labels_that_match_would_confuse(gpkit):
    Path("t.csv").write_text("g,x,y\na,1,1\na,2,2\nA,1,2\nA,2,4.1\n")
    gpkit("fit t.csv --group g --formula k*x -o m.json")
    assert gpkit("export m.json --to excel -o m.xlsx").status == 0
    cells = [str(cell.value) for row in openpyxl.load_workbook("m.xlsx")["Model"] for cell in row]
    assert any("EXACT(" in text for text in cells) and not any("MATCH(" in text for text in cells)


def test_many_numbered_groups_keep_the_summary_short(gpkit):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"well": np.repeat(np.arange(40), 4), "x": np.tile([1, 2, 3, 4], 40)})
    table["y"] = (1 + table["well"]) * table["x"] + rng.normal(0, 0.01, len(table))
    table[["x", "y", "well"]].to_csv("t.csv", index=False)
    out = gpkit("fit t.csv --group well --formula a*x -o m.json").out
    assert out.startswith("y = a*x") and len(out.splitlines()) <= 25 and "more groups" in out
    assert "\n  39 " in gpkit("show m.json --front").out
    assert gpkit("export m.json --to latex --group 07 --digits 2").out == "y = 8 \\, x\n"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit cooling.csv --group cups", "Did you mean 'cup'"),
        ("fit cooling.csv --group cup --method classic", "--group does not apply"),
        ("fit cooling.csv --formula a*time --per-group a", "only with --group"),
        (f"{GIVEN},tau", "--per-group names 'tau'"),
        ("fit lab.csv --group day --formula a*x+b --ignore metal", "too few rows"),
        ("export search.json --to latex --group a", "fitted with --group"),
    ],
)
def test_refusals(gpkit, line, message):
    assert message in gpkit(line).error
