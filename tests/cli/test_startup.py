"""A command must not wait for modules that it does not use."""

import subprocess
import sys

import pytest

PROGRAM = """
import sys
from gpkit.cli.commands import run

heavy = {"numba", "scipy", "sklearn", "sympy", "pint", "matplotlib", "pandas"}
lines = ["show", "show --json --front", *(f"export --to {to}" for to in ("latex", "python"))]
models = sys.argv[1:]
commands = [[*line.split(), model] for model in models for line in lines]
commands += [["export", models[0], "--to", "excel", "-o", "m.xlsx"], ["models"]]
commands += [["predict", "units.json", "t.csv"], ["predict", "groups.json", "cooling.csv"]]
for command in commands:
    loaded = heavy - {"pandas"} if command[0] == "predict" else heavy
    assert run(command) == 0, command
    assert not loaded & set(sys.modules), (command, loaded & set(sys.modules))
"""


def test_show_export_and_predict_import_only_what_they_need(gpkit):
    with open("t.csv", "w") as stream:
        stream.write(
            "t (s),d (m)\n" + "".join(f"{t},{3.7 * t + t % 2 / 9}\n" for t in range(1, 12))
        )
    fits = {
        "groups.json": "cooling.csv --group cup --formula exponential_plateau --per-group k",
        "units.json": "t.csv --units header --max-evaluations 2000",
        "ode.json": """oscillator.csv --time t --equation "x' = -k*x" -j 1""",
    }
    for name, arguments in fits.items():
        assert gpkit(f"fit {arguments} -o {name}").status == 0
    command = [sys.executable, "-c", PROGRAM, *fits]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr


@pytest.mark.parametrize(
    ("options", "unused"),
    [
        ("--max-evaluations 2000", ["gpkit.fitting.given_form.api"]),
        ("--formula hill", ["sklearn", "gpkit.search", "gpkit.constraints"]),
    ],
)
def test_fit_imports_only_what_it_needs(gpkit, options, unused):
    program = (
        "import sys; from gpkit.cli.commands import run; run(sys.argv[1:]); print(*sys.modules)"
    )
    command = [sys.executable, "-c", program, "fit", "enzyme.csv", *options.split()]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    assert ran.stdout.startswith("rate = "), ran.stderr
    assert {*unused, "gpkit.estimators.model_file"}.isdisjoint(ran.stdout.split())
