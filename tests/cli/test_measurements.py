import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gpkit.estimators import regressor

QUICK = "--max-evaluations 2000"


@pytest.fixture
def searched_tables(gpkit, monkeypatch):
    """The tables that reach the search, from a file with errors and trials."""
    x, tables, search_class = np.arange(1, 13), [], regressor.SearchRun
    columns = {"x": x, "T (K)": x % 5 + 0.5, "dx": x / 100, "k": 3 * x + x % 2, "n": 50}
    pd.DataFrame(columns).to_csv("assay.csv", index=False)

    def record_table(table, *arguments):
        tables.append(table)
        return search_class(table, *arguments)

    monkeypatch.setattr(regressor, "SearchRun", record_table)
    return tables


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--ignore n --x-errors 'x=dx,T (K)=0.5'", [0.12, 0.5]),
        ("--features x --x-errors dx", [0.12]),
        ("--features x --x-errors 0.25", [0.25]),
    ],
)
def test_input_errors_reach_the_search(gpkit, searched_tables, options, expected):
    result = gpkit(f"fit assay.csv -t k {options} {QUICK} --json").json
    assert "dx" not in result["features"]
    assert searched_tables[0].x_errors[-1].tolist() == expected


def test_trials_give_a_probability(gpkit, searched_tables):
    options = "--trials n --ignore 'dx,T (K)' --out model.json --report report.html"
    result = gpkit(f"fit assay.csv {options} {QUICK} --json").json
    assert (result["target"], result["features"]) == ("k", ["x"]) and searched_tables[0].has_trials
    assert f"<dd>{result['r2']:.6f}</dd>" in Path("report.html").read_text("utf-8")
    rows = pd.read_csv(io.StringIO(gpkit("predict model.json assay.csv --interval 0.9").out))
    np.testing.assert_allclose(rows.k_predicted, rows.k / rows.n, atol=0.06)
    assert (rows.k_low < rows.k_predicted).all() and (rows.k_predicted < rows.k_high).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--x-errors dx", "COLUMN=ERROR pairs"),
        ("--x-errors x=-1", "not negative"),
        ("--x-errors x=nan", "not negative"),
        ("--x-errors x=dy", "no column 'dy'"),
        ("--x-errors w=1", "no column 'w'"),
        ("--x-errors k=1", "not an input"),
        ("--x-errors x=1,x=2", "two errors"),
        ("--x-errors x=1 --method classic", "--x-errors does not apply"),
        ("--trials dx", "Line 2, column 'dx': trials must be a positive integer"),
        ("--trials x", "Line 2, column 'k': successes must be at most 'x'"),
        ("--trials n --errors dx", "--trials or --errors"),
        ("--trials n --loss huber", "--loss must be 'auto'"),
        ("--trials n --method classic", "--trials does not apply"),
        ("--suggest 2 --quantile 0.9", "--suggest needs standard errors"),
        ("--suggest 2 --method classic", "--suggest does not apply"),
    ],
)
def test_bad_options_are_refused_before_the_search(gpkit, searched_tables, options, message):
    assert message in gpkit(f"fit assay.csv -t k {options}").error
    assert not searched_tables


@pytest.mark.parametrize("method", [QUICK, "--formula 'a*\"T (K)\" + b*metal_Pt + c*day_days'"])
def test_suggestions_use_the_columns_of_the_file(gpkit, method):
    rows = pd.DataFrame(gpkit(f"fit lab.csv {method} --suggest 4 --json").json["suggestions"])
    assert list(rows) == ["metal", "T (K)", "day"] and set(rows.metal) == {"Pd", "Pt"}
    assert rows["T (K)"].between(1, 5).all() and rows.day.between("2024-01", "2024-03").all()
