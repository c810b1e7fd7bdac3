"""LaTeX, workbooks and figures."""

import shutil
import subprocess
from pathlib import Path

import ironcalc
import numpy as np
import openpyxl
import pandas as pd
import pytest

from gpkit import load

ENZYME = "fit enzyme.csv --formula michaelis_menten"


def test_latex_is_a_whole_equation_at_the_digits_that_matter(gpkit):
    gpkit(f"{ENZYME} -o m.json")
    template = r"\mathrm{rate} = \frac{%s \, \mathrm{substrate}}{%s + \mathrm{substrate}}" + "\n"
    assert gpkit("export m.json --to latex").out == template % ("12.11", "2.62")
    assert gpkit("export m.json --to latex --digits 2").out == template % ("12", "2.6")
    exact = tuple(map(repr, load("m.json").parameters.values()))
    assert gpkit("export m.json --to latex --digits all").out == template % exact
    assert r"$12.113 \pm 0.080$" in gpkit("export m.json --to latex-table").out
    assert "--digits takes" in gpkit("export m.json --to latex --digits 0").error
    assert "only to LaTeX" in gpkit("export m.json --to c --digits 3").error


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_whatever_the_names(gpkit):
    rng, x = np.random.default_rng(0), np.tile(np.arange(1.0, 9), 3)
    labels = np.repeat([r"\input{x} & $5", "50%_µ", "[a]#^~"], 8)
    y = np.repeat([1, 2, 3], 8) * 1e-7 * x + rng.normal(0, 1e-9, 24)
    pd.DataFrame({"g}%": labels, "Δt (µs)": x, "d_1^ (m)": y}).to_csv("t.csv", index=False)
    gpkit("fit t.csv --group g}% --formula a_1*x+b --per-group a_1 --fixed b=0 -o groups.json")
    pd.DataFrame({"t": x[:8], "u%": np.exp(-x[:8]), "v": x[:8]}).to_csv("t.csv", index=False)
    gpkit("""fit t.csv --time t --equation "v' = a" --equation "u' = -k*u" -j 1 -o ode.json""")
    parts = []
    for name in ("groups", "ode", "search", "classic", "formula"):
        equation, table = (
            gpkit(f"export {name}.json --to {to}") for to in ("latex", "latex-table")
        )
        assert equation.status == table.status == 0
        parts += [rf"\[{equation.out}\]", table.out]
    head = [r"\documentclass{article}", r"\usepackage{amsmath}", r"\begin{document}"]
    Path("paper.tex").write_text("\n".join([*head, *parts, r"\end{document}"]), "utf-8")
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    ran = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
    assert ran.returncode == 0, ran.stdout.decode(errors="replace")


def test_workbook_recalculates_from_its_named_cells(gpkit):
    gpkit(f"{ENZYME} -o m.json")
    assert gpkit("export m.json --to excel -o m.xlsx") == (0, "", "")
    workbook, parameters = openpyxl.load_workbook("m.xlsx"), load("m.json").parameters
    sheet = workbook["Model"]
    cells = {name: sheet[next(d.destinations)[1]] for name, d in workbook.defined_names.items()}
    assert {name: cell.value for name, cell in cells.items()} == pytest.approx(parameters)
    live = ironcalc.load_from_xlsx("m.xlsx", "en", "UTC")
    live.set_user_input(0, cells["Km"].row, 2, "1")
    live.set_user_input(0, sheet.max_row, 1, "3")
    live.evaluate()
    actual = float(live.get_formatted_cell_value(0, sheet.max_row, 2))
    assert actual == pytest.approx(parameters["Vmax"] * 3 / 4)


def test_workbook_keeps_names_as_text(gpkit):
    Path("t.csv").write_text("=1+1,@y\n1,2\n2,4.1\n3,6\n")
    gpkit("fit t.csv --formula c1*x -o m.json")
    assert gpkit("export m.json --to excel -o m.xlsx").status == 0
    workbook = openpyxl.load_workbook("m.xlsx")
    cells = [cell for row in workbook["Model"] for cell in row]
    assert [cell.data_type for cell in cells if cell.value == "=1+1"] == ["s"]
    assert list(workbook.defined_names) == ["_c1"]  # c1 is a cell


def test_only_an_unedited_workbook_is_replaced(gpkit):
    export = "export formula.json --to excel -o m.xlsx"
    assert gpkit(export).status == gpkit(export).status == 0
    openpyxl.Workbook().save("m.xlsx")
    assert "--force" in gpkit(export).error


@pytest.mark.parametrize(
    ("name", "signature"), [("f.pdf", b"%PDF"), ("f.svg", b"<?xml"), ("f.PNG", b"\x89PNG")]
)
def test_plot_replaces_only_an_earlier_figure(gpkit, name, signature):
    Path(name).write_bytes(signature + b" from another program")
    assert "--force" in gpkit(f"{ENZYME} --plot {name}").error
    assert gpkit(f"{ENZYME} --plot {name} --force").status == 0
    assert gpkit(f"{ENZYME} --plot {name} --x-errors 0.1").status == 0
    assert Path(name).read_bytes().startswith(signature) and Path(name).stat().st_size > 5000


def test_plot_of_a_given_form_has_each_group(gpkit):
    fit = "fit cooling.csv --group cup --formula exponential_plateau --per-group k"
    assert gpkit(f"{fit} --plot f.svg --report r.html").status == 0
    assert "exponential_plateau" in Path("r.html").read_text()
    assert all(cup in Path("f.svg").read_text() for cup in ("foam", "glass", "paper", "steel"))
    assert "ends in one of" in gpkit(f"{fit} --plot f.jpg").error
