"""`gpkit fit --method ode`, and the other commands on its models."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import solve_ivp

from gpkit import load

TIMES = np.linspace(0, 4, 25)
DECAY = """fit runs.csv --time t --group run --equation "x' = -k*x" -j 1"""


@pytest.fixture(autouse=True)
def runs(gpkit):
    """Two runs of a decay at the rate 0.7, in shuffled rows with a missing cell."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"run": np.repeat(["a", "b"], 25), "t": np.tile(TIMES, 2)})
    table["x"] = np.repeat([2, 5], 25) * np.exp(-0.7 * table["t"]) + rng.normal(0, 0.003, 50)
    table.loc[7, "x"] = np.nan
    table.sample(frac=1, random_state=0).to_csv("runs.csv", index=False)


def test_the_search_gives_equations_by_state_name(gpkit):
    command = "fit runs.csv --method ode --time t --group run --max-evaluations 3000 -j 1"
    result = gpkit(f"{command} --json -o m.json").json
    assert result["equations"] == {"x": str(load("m.json").expressions_[0])}
    assert load("m.json").predict([[1.0]])[0] == pytest.approx([-0.7], abs=0.01)
    assert sorted(run["label"] for run in result["runs"]) == ["a", "b"]
    assert gpkit("show m.json --json").json.items() <= result.items()
    assert gpkit("show m.json").out.startswith("x' = -0.")


def test_predict_integrates_each_run(gpkit):
    [constant] = gpkit(f"{DECAY} --json -o m.json").json["constants"]
    assert (constant["name"], constant["value"]) == ("k", pytest.approx(0.7, abs=0.002))
    table = gpkit("predict m.json runs.csv").table
    assert table["x_predicted"].notna().all()
    assert (table["x_predicted"] - table["x"]).abs().max() < 0.02
    Path("new.csv").write_text("t\n0\n1\n")
    assert "--initial x=0" in gpkit("predict m.json new.csv").error
    predicted = gpkit("predict m.json new.csv --initial x=3").table["x_predicted"]
    assert predicted.tolist() == pytest.approx([3, 3 * np.exp(-0.7)], abs=0.01)


def test_a_second_order_export_runs_in_solve_ivp(gpkit):
    pd.DataFrame({"t": TIMES, "x": np.cos(2 * TIMES)}).to_csv("t.csv", index=False)
    equation = """--order 2 --equation "x'' = -k*x" --start k=3"""
    result = gpkit(f"fit t.csv --time t {equation} -j 1 --json -o m.json").json
    assert (result["order"], result["states"]) == (2, ["x", "x_dot"])
    source = gpkit("export m.json --to python").out
    assert source.strip() == load("m.json").export().strip()
    exec(source, namespace := {})
    solution = solve_ivp(namespace["rhs"], (0, 4), [1, 0], t_eval=TIMES, rtol=1e-9)
    assert np.allclose(solution.y[0], np.cos(2 * TIMES), atol=1e-3)
    assert gpkit("export m.json --to latex").out.startswith(r"\frac{\mathrm{d}^{2}\,x}")
    assert "only to python" in gpkit("export m.json --to c").error


def test_a_column_without_an_equation_is_an_input(gpkit):
    table = pd.DataFrame({"t": TIMES, "u": np.cos(TIMES), "x": 3 * np.sin(TIMES)})
    table.to_csv("t.csv", index=False)
    result = gpkit("""fit t.csv --time t --equation "x' = a*u" -j 1 --json -o m.json""").json
    assert result["inputs"] == ["u"] and result["constants"][0]["value"] == pytest.approx(3, 1e-3)
    assert np.allclose(gpkit("predict m.json t.csv").table["x_predicted"], table["x"], atol=0.01)


def test_the_figure_and_the_report_are_written_and_replaced(gpkit):
    for _ in range(2):
        assert gpkit(f"{DECAY} --plot f.svg --report r.html").status == 0
    assert "<svg" in Path("f.svg").read_text() and "--group run" in Path("r.html").read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit runs.csv --method ode", "needs --time"),
        ("fit runs.csv --time x", "is missing on line"),
        ("fit runs.csv --time run", "holds text"),
        ("fit runs.csv --time t --loss log", "--loss does not apply to --method ode"),
        ("fit runs.csv --time t --equation=-k*x", "needs a left side"),
        ("fit runs.csv --time t --start k=1", "only with --equation"),
        ("fit runs.csv --order 2", "--order does not apply"),
        ("predict search.json planets.csv --initial x=1", "only to differential equations"),
    ],
)
def test_refusals(gpkit, line, message):
    assert message in gpkit(line).error
