import csv
import io
import re

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from gpkit.files.spreadsheet import write_csv


def written(table):
    stream = io.BytesIO()
    write_csv(table, stream)
    return stream.getvalue().decode()


def rows(table, delimiter=","):
    return list(csv.reader(io.StringIO(written(table), newline=""), delimiter=delimiter))


def test_numbers_keep_every_digit_and_their_sign():
    values = [-1.5, 0.1 + 0.2, 5e-324, -1.7976931348623157e308]
    assert [float(cell) for (cell,) in rows(pd.DataFrame({"x": values}))[1:]] == values


def test_gaps_dates_and_stray_words():
    table = pd.DataFrame(
        {
            "n": [np.nan, 2.0],
            "when": pd.to_datetime(["2024-03-01", None]),
            "mixed": pd.Series([-2.5, "-oops"], dtype=object),
            'a,"b"\n': [None, "x, y"],
        }
    )
    assert rows(table) == [
        ["n", "when", "mixed", 'a,"b"\n'],
        ["", "2024-03-01", "-2.5", ""],
        ["2", "", "'-oops", "x, y"],
    ]


@given(st.text('=+-@ \t\r\n;,"a\x1b\x00', min_size=1, max_size=8))
def test_no_text_becomes_a_formula_whatever_the_spreadsheet_splits_at(text):
    table = pd.DataFrame({"first": ["x"], text: [text]})
    assert "\x1b" not in written(table)
    for delimiter in ",;\t":
        cells = [cell for row in rows(table, delimiter) for cell in row]
        assert not [cell for cell in cells if re.match(r"\s*[=+\-@]", cell)]
