import io
import json

import numpy as np
import pytest

from gpkit import read_table
from gpkit.files.features import check_encoding, encode
from gpkit.files.messages import TableError
from gpkit.files.problems import make_problem

TEXT = """name,day,metal,dose,sigma,rate
a,2024-01-01,iron,1,0.5,10
b,2024-01-03,zinc,2,0.5,20
c,2024-01-05,iron,,0.5,30
d,2024-01-11,zinc,4,0.25,40
"""


def table(text=TEXT, **options):
    return read_table(io.StringIO(text), **options)


def test_columns_are_encoded_and_losses_are_named():
    problem = make_problem(table(), errors="sigma")
    assert problem.X.to_dict("list") == {
        "day_days": [0, 2, 10],
        "metal_zinc": [0, 1, 1],
        "dose": [1, 2, 4],
    }
    assert (problem.target, problem.y.tolist()) == ("rate", [10, 20, 40])
    assert problem.weights.tolist() == [4, 4, 16]
    assert (problem.lines.tolist(), problem.dropped_lines.tolist()) == ([2, 3, 5], [4])
    for words in ("'name'", "'dose': line 4", "days since 2024-01-01"):
        assert words in " ".join(problem.notes)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"target": "Rat"}, "Did you mean 'rate'"),
        ({"target": "metal"}, "holds text"),
        ({"target": "dose", "ignore": ["dose"]}, "both"),
        ({"weights": "dose", "errors": "sigma"}, "not both"),
    ],
)
def test_bad_choices(options, message):
    with pytest.raises(TableError, match=message):
        make_problem(table(), **options)


def test_a_stray_word_stops_only_a_fit_that_uses_its_column():
    text = TEXT.replace("zinc,2", "zinc,n.d.")
    with pytest.raises(TableError, match=r"Line 3, column 'dose': 'n\.d\.'"):
        make_problem(table(text))
    assert len(make_problem(table(text), ignore=["dose"]).y) == 4
    assert make_problem(table(text, missing=["n.d."])).lines.tolist() == [2, 5]


def test_a_saved_encoding_applies_to_a_new_table():
    saved = json.dumps(make_problem(table(), ignore=["sigma"]).encoding)
    encoding = check_encoding(json.loads(saved))
    new = table("dose,metal,day\n5,zinc,2024-01-21\n6,gold,2024-01-02\n,iron,2024-01-01\n")
    inputs = encode(new, encoding)
    np.testing.assert_array_equal(inputs.X, [[20, 1, 5], [1, np.nan, 6], [0, 0, np.nan]])
    assert inputs.usable.tolist() == [True, False, False]
    assert "'gold'" in inputs.notes[0] and "line 4" in inputs.notes[1]
    with pytest.raises(TableError, match="no column 'dose'"):
        encode(new.drop(columns="dose"), encoding)


@pytest.mark.parametrize("junk", [None, 3, [], {}])
def test_a_damaged_encoding_is_refused(junk):
    for feature in make_problem(table()).encoding:
        for key in feature:
            with pytest.raises(TableError, match="damaged"):
                check_encoding([feature | {key: junk}])
