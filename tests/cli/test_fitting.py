import errno
import io
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gpkit import Expression, SymbolicRegressor, load
from gpkit.cli.options import Language
from gpkit.cli.reading import COLUMN_OPTIONS, READER_OPTIONS
from gpkit.cli.terminal import flag
from gpkit.expression.formula import EXPORTS

QUICK = "--max-evaluations 5000"
ENZYME = "fit enzyme.csv --formula a*x/(b+x)"


def test_planets_give_keplers_law_with_its_error_and_notes(gpkit):
    status, out, err = gpkit("fit planets.csv")
    assert (status, err) == (0, "")
    assert re.search(r"^period = 5\.45\d*e-10\*semi_major_axis\*\*\(3/2\)$", out, re.MULTILINE)
    assert re.search(r"form as given:\n  c1 = 5\.45\d*e-10 ± \d", out)
    assert out.startswith("period = ") and len(out.splitlines()) <= 25
    assert "index  size" not in out and "'planet'" in out and "Too few rows" in out
    assert "index  size" in gpkit("show search.json --front").out


@pytest.mark.parametrize("method", [QUICK, "--method classic --population 50 --generations 3"])
def test_json_describes_the_saved_model_and_repeats_with_seed_0(gpkit, method):
    result = gpkit(f"fit enzyme.csv --json -o m.json {method}").json
    assert (result["target"], result["features"], result["rows"]) == ("rate", ["substrate"], 24)
    table, model = pd.read_csv("enzyme.csv"), load("m.json")
    X = table[["substrate"]]
    assert np.allclose(Expression.parse(result["formula"], X).evaluate(X), model.predict(X))
    assert result["r2"] == pytest.approx(model.score(X, table["rate"]))
    assert gpkit(f"fit enzyme.csv --json --seed 0 {method}").json == result
    assert gpkit("show m.json --json").json.items() <= result.items()


def test_settings_reach_the_estimator(gpkit):
    flags = "--functions add,mul --functions div --max-size 9 --quantile 0.9 -j 1 --seed 4"
    assert gpkit(f"fit enzyme.csv {QUICK} {flags} --index 0 -o m.json").status == 0
    model = load("m.json")
    assert (model.functions, model.max_size) == (["add", "mul", "div"], 9)
    assert (model.loss, model.quantile, model.n_jobs, model.random_state) == ("quantile", 0.9, 1, 4)
    assert model.front_.chosen == 0


def test_every_reader_option_and_export_has_its_flag(gpkit):
    assert all(flag(name) in gpkit("fit -h").out for name in (*READER_OPTIONS, *COLUMN_OPTIONS))
    assert all(flag(name) in gpkit("predict -h").out for name in READER_OPTIONS)
    assert set(Language) == {*EXPORTS, "latex-table"}


def test_reader_options_and_standard_input(gpkit, monkeypatch):
    text = "x, m;y\n1;2,5\n2;5\n3;-999\n4;10\n5;0\n"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode("utf-16"))))
    flags = "--delimiter ; --decimal , --last-line 5 --missing -999 --features 'x, m'"
    result = gpkit(f"fit - --formula a*x --json {flags}").json
    assert (result["rows"], result["parameters"]) == (3, {"a": pytest.approx(2.5)})


@pytest.mark.parametrize("method", [QUICK, "--formula a*x"])
def test_error_bars_set_the_standard_error(gpkit, method):
    x = np.arange(1.0, 41)
    y = 2.37 * x + np.random.default_rng(0).normal(0, 0.1, 40)
    pd.DataFrame({"x": x, "y": y, "sigma": 0.5}).to_csv("t.csv", index=False)
    [constant] = gpkit(f"fit t.csv --errors sigma --json {method}").json["constants"]
    assert constant["standard_error"] == pytest.approx(0.5 / np.linalg.norm(x))


def test_outliers_are_named_by_file_line(gpkit):
    x = np.linspace(1, 5, 80)
    y = 3 * x + np.random.default_rng(0).normal(0, 0.01, 80)
    y[[3, 20, 50]] = np.nan, 90, -70
    Path("t.csv").write_text("# run 7\n" + pd.DataFrame({"x": x, "y": y}).to_csv(index=False))
    result = gpkit("fit t.csv --json -o m.json --max-evaluations 50000").json
    assert result["outlier_lines"] == [23, 53]
    shown = gpkit("show m.json").out
    assert "lines 23, 53" in shown and "position" not in shown


def test_a_given_formula_names_its_parameters_and_doubts(gpkit):
    assert re.search(r"a = 12\.1\d* ± 0\.08", gpkit(f"{ENZYME} --start a=10,b=1").out)
    status, out, err = gpkit("fit enzyme.csv --formula a*b*x")
    assert (status, err) == (0, "") and "does not determine a, b" in out


def test_a_given_formula_loses_no_rows_to_columns_that_it_does_not_use(gpkit):
    Path("t.csv").write_text("x,z,y\n1,,2\n2,1,4\n3,oops,6\n4,3,8\n5,4,10\n")
    assert gpkit("fit t.csv --formula a*x --json").json["rows"] == 5


def test_names_stay_text_on_a_terminal(gpkit, monkeypatch):
    x = np.arange(1.0, 30)
    pd.DataFrame({"[/b]\x1b[41mx": x, "[red]y\x1b]0;t\x07": 2 * x}).to_parquet("t.parquet")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    status, out, err = gpkit(f"fit t.parquet {QUICK} -o m.json")
    assert status == 0 and "[red]y" in out and "\x1b" not in out
    assert "evaluations" in err and "[/b]" in err and "\x1b[41m" not in err
    assert all("\x1b" not in gpkit(f"export m.json --to {to}").out for to in EXPORTS)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("absent.csv", "absent.csv"),
        ("", "FILE"),
        ("lab.csv --target rat", "Did you mean 'rate'"),
        ("lab.csv --taget rate", "--target"),
        ("lab.csv --seed x", "--seed"),
        ("lab.csv --max-time 0", "--max-time must be a positive"),
        ("lab.csv --max-size 999", "--max-size can be at most"),
        ("lab.csv --functions add,sine", "sine"),
        ("lab.csv --loss l2", "--loss must be"),
        ("lab.csv --loss huber --quantile 0.5", "only to --loss quantile"),
        ("lab.csv --population 9", "--population does not apply to the default search"),
        ("lab.csv --start a=1", "--start does not apply"),
        ("lab.csv --method classic --checkpoint c.json", "--checkpoint does not apply"),
        ("lab.csv --formula a*x --max-size 9", "--max-size does not apply to --formula"),
        ("lab.csv --formula a*(x", "formula"),
        ("lab.csv --formula a*rate", "'rate', which is the target"),
        ("lab.csv --formula a*metal", "Write 'metal_Pt'"),
        ("enzyme.csv --formula a*x --start a", "--start takes"),
        ("lab.csv --out absent/m.json", "Cannot write --out"),
        ("lab.csv --report .", "Cannot write --report"),
        ("lab.csv --out ./lab.csv", "would overwrite the input file"),
        ("lab.csv --checkpoint link.csv", "would overwrite the input file"),
        ("lab.csv --out same --report same", "would overwrite the model"),
        ("lab.csv --checkpoint search.json", "exists. Carry on with --resume"),
        ("lab.csv --resume", "needs a file"),
        ("lab.csv --resume absent.json", "no checkpoint"),
        ("lab.csv --resume classic.json", "Only the default search"),
        ("lab.csv --resume search.json", "other data"),
        ("planets.csv --resume search.json --max-size 3", "--max-size cannot change"),
    ],
)
def test_bad_input_gets_one_line_and_changes_no_file(gpkit, flags, message):
    os.link("lab.csv", "link.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in gpkit(f"fit {flags}").error
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_redirected_input_is_not_overwritten_either(gpkit, monkeypatch):
    with open("lab.csv") as stream:
        monkeypatch.setattr(sys, "stdin", stream)
        assert "overwrite the input" in gpkit("fit - --out lab.csv").error


def rescued(err):
    return load(re.search(r"The model is safe in (.*)", err)[1])


@pytest.mark.parametrize("option", ["--out", "--checkpoint"])
def test_a_failed_save_loses_no_fit(gpkit, monkeypatch, option):
    def save(model, path, save=SymbolicRegressor.save):
        if path == "m.json":
            raise OSError(errno.ENOSPC, "No space left on device")
        save(model, path)

    monkeypatch.setattr(SymbolicRegressor, "save", save)
    status, out, err = gpkit(f"fit enzyme.csv {QUICK} {option} m.json")
    assert status == 1 and "rate = " in out and "No space left" in err
    assert rescued(err).provenance_.target == "rate"


def test_a_failed_report_or_a_wrong_index_loses_no_fit(gpkit, monkeypatch):
    monkeypatch.setattr("gpkit.cli.fitting.write_report", lambda *_, **__: 1 / 0)
    status, out, err = gpkit(f"{ENZYME} --report r.html")
    assert status == 1 and "rate = " in out and "Cannot write 'r.html'" in err
    assert list(rescued(err).parameters) == ["a", "b"]
    status, out, err = gpkit(f"fit enzyme.csv {QUICK} --index 99 -o m.json")
    assert status == 1 and "rate = " in out and "--index must be from 0" in err
    assert load("m.json").front_


def test_the_report_holds_the_command(gpkit):
    assert gpkit(f"{ENZYME} --report r.html").status == 0
    assert "gpkit fit enzyme.csv --formula" in Path("r.html").read_text()


def test_help_and_a_plain_fit_import_only_what_they_need(gpkit):
    program = """
import sys
from gpkit.cli.commands import run
for arguments, heavy in [
    (["fit", "--help"], {"numpy", "numba", "pandas", "rich"}),
    (["fit", "enzyme.csv", "--max-evaluations", "100"], {"sympy", "matplotlib"}),
]:
    assert run(arguments) == 0 and not heavy & set(sys.modules), heavy & set(sys.modules)
"""
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
