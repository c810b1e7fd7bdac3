"""`gpkit predict` returns every row, and reads a table as the fit did."""

import csv
import io
from pathlib import Path

import pandas as pd
import pytest

LINEAR = "x,y\n1,2\n2,4\n3,6\n"


@pytest.fixture
def predict(gpkit):
    def fit_and_predict(fitted, new, fit_flags="", predict_flags=""):
        for name, content in [("fitted", fitted), ("new", new)]:
            Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        ran = gpkit(f"fit fitted --formula a*x --target y -o m.json {fit_flags}")
        assert ran.status == 0, ran.err
        return gpkit(f"predict m.json new {predict_flags}")

    return fit_and_predict


def get_column(ran, name):
    assert ran.status == 0, ran.err
    return [row[name] for row in csv.DictReader(io.StringIO(ran.out))]


def get_predictions(ran):
    return [round(float(cell), 6) if cell else None for cell in get_column(ran, "y_predicted")]


@pytest.mark.parametrize(
    "cells",
    [
        ["#1", "NA", "2E3", "SD"],
        ["1", "2", "// 3", "Total"],
        ["1.50", "-2.0", "+3", "1e3"],
        ["01/02/2024", "03/04/2024", "", "n/a"],
        ["0:30", "5 m", "500 mm", "-5%"],
        [' a, "b" ', "1,5", "two\nlines", "%"],
    ],
)
@pytest.mark.parametrize("names", [["id", "x"], ["x", "id"]])
def test_unused_cells_are_unchanged(predict, cells, names):
    ran = predict(LINEAR, pd.DataFrame({"id": cells, "x": [1, 2, 3, 4]})[names].to_csv(index=False))
    assert (get_column(ran, "id"), get_predictions(ran)) == (cells, [2, 4, 6, 8])


@pytest.mark.parametrize(
    "text, expected",
    [
        ("x,y\n1,2\n#2,4\n3,6\nTotal,8\n", [2, None, 6, None]),
        ("id,x\na,-\nb,2\nc,NA\n", [None, 4, None]),
        ("id,x\na,1\nb\nc,3\nd,failed\n", [2, None, 6, None]),
        ("x\n-\n2\n-\n", [None, 4, None]),
        ("x,y\n1,2\n2,4\n\n3\n", [2, 4, 6]),
        ("x\n1\n\n3\n\n", [2, None, 6]),
        ("Title\n\nx,y\n1,2\n# lamp off\n\n3,6\n\nResults\nA1,3\n", [2, 6]),
    ],
)
def test_rows_without_an_input_are_returned(predict, text, expected):
    assert get_predictions(predict(LINEAR, text)) == expected


def test_parquet_columns_of_any_type_are_returned(predict):
    frame = pd.DataFrame({"x": [1], "raw": [b"\xff"], "items": [[1, 2]], "label": ["NA"]})
    assert (
        predict(LINEAR, frame.to_parquet())
        .out.splitlines()[1]
        .startswith(r"""1,"b'\xff'","[1, 2]","NA",""")
    )


def test_workbook_cells_are_unchanged(predict):
    stream = io.BytesIO()
    pd.DataFrame({"id": [1.234, "a  b\nc", 7], "x": [1, 2, 3]}).to_excel(stream, index=False)
    assert get_column(predict(LINEAR, stream.getvalue()), "id") == ["1.234", "a  b\nc", "7"]


@pytest.mark.parametrize(
    "fitted, flags, new, expected",
    [
        ("x;y\n1,000;2\n2,000;4\n", "--decimal ,", "x;id\n1,500;a\n", [3]),
        ("x;y\n1,000;2\n2,000;4\n", "--decimal ,", "x\tid\n1.500\ta\n", [3000]),
        ("x;y\n1,000;2\n2,000;4\n", "--decimal ,", "x,z\n1.500,0.25\n", [3]),
        ("x;y\n1,000;2\n2,000;4\n", "--decimal ,", "x\n1,500\n2,5\n", [3, 5]),
        ("x,y\n0:01,2\n0:02,4\n", "--time-format mm:ss", "x\n1:00\n", [120]),
        ("x:y\n1:2\n2:4\n", "--delimiter :", "x:y\n5:1\n", [10]),
        ("x:y\n1:2\n2:4\n", "--delimiter :", "x,y\n5,1\n", [10]),
        ("a,b\n5,6\nx,y\n1,2\n2,4\n", "--header-line 3", "a,b\n5,6\nx,y\n4,1\n", [8]),
        ("a,b\n5,6\nx,y\n1,2\n2,4\n", "--header-line 3", LINEAR, [2, 4, 6]),
        (LINEAR, "--last-line 3", LINEAR, [2, 4, 6]),
    ],
)
def test_options_of_the_fit_still_hold(predict, fitted, flags, new, expected):
    assert get_predictions(predict(fitted, new, flags)) == expected


@pytest.mark.parametrize("encoding", ["cp1251", "utf-8"])
def test_encoding_of_the_fit_holds_for_text_that_is_not_unicode(predict, encoding):
    ran = predict(LINEAR, "id,x\nЖук,1\n".encode(encoding), "--encoding cp1251")
    assert get_column(ran, "id") == ["Жук"]


@pytest.mark.parametrize(
    "fitted, new",
    [
        ("x,y\n5%,10\n6%,12\n", "x\n0.05\n"),
        ("x,y\n%,s\n5,10\n6,12\n", "x\n0.05\n"),
        ("x,y\n5 mg,10\n6 mg,12\n", "x\n0.005\n"),
        (LINEAR, "x\n5%\n"),
        (LINEAR, "x\n0:30:00\n"),
    ],
)
def test_unit_on_one_side_only_is_refused(predict, fitted, new):
    assert "--ignore-units" in predict(fitted, new).error
    assert predict(fitted, new, predict_flags="--ignore-units").status == 0


def test_unused_column_needs_no_reading(predict):
    text = "x,clock,y\n1,9:30,2\n2,9:45,4\n"
    assert get_predictions(predict(text, text)) == [2, 4]
