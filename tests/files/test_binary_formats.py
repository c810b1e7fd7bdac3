import datetime
import io
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from gpkit import read_table
from gpkit.files.features import encode
from gpkit.files.problems import make_problem
from gpkit.files.tables import TableError


def write_xlsx(rows, merged=(), number_format=None):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for cell_range in merged:
        book.active.merge_cells(cell_range)
    if number_format:
        for cell in book.active["A"]:
            cell.number_format = number_format
    book.save(stream)
    return io.BytesIO(stream.getvalue())


def replace_in_archive(source, old, new):
    stream = io.BytesIO()
    with zipfile.ZipFile(source) as original, zipfile.ZipFile(stream, "w") as copy:
        for name in original.namelist():
            copy.writestr(name, original.read(name).replace(old, new))
    return io.BytesIO(stream.getvalue())


@pytest.mark.parametrize(
    "header, merged, expected",
    [
        ([["t", "T"], [None, "min", "max"]], ["A1:A2", "B1:C1"], ["t", "min", "max"]),
        ([["t", "OD"], [None, 1, 2]], ["A1:A2", "B1:C1"], ["t", "OD 1", "OD 2"]),
        ([["t", "OD"]], ["B1:C1"], ["t", "OD", "OD_2"]),
        ([["Run 4"], ["t", "a", "b"]], ["A1:C1"], ["t", "a", "b"]),
        ([["t", "a", "b"], [None, "mm", "kg"]], ["A1:A2"], ["t", "a", "b"]),
        ([["t", "a", "b"], []], ["A1:A2", "B1:B2", "C1:C2"], ["t", "a", "b"]),
        (
            [["U", None, "I"], ["min", "max", "min", "max"]],
            ["A1:B1", "C1:D1"],
            ["U min", "U max", "I min", "I max"],
        ),
    ],
)
def test_merged_header_cells(header, merged, expected):
    values = (np.arange(3 * len(expected)).reshape(3, -1) + 0.125).tolist()
    table = read_table(write_xlsx([*header, *values], merged))
    assert (list(table), table.to_numpy().tolist()) == (expected, values)


def test_merged_data_cells_hold_for_each_row():
    rows = [["g", "dose", "y"], ["a", 1, 2], [None, None, 3], ["b", 2, 5]]
    table = read_table(write_xlsx(rows, ["A2:A3", "B2:B3"]))
    assert table.to_numpy().tolist() == [["a", 1, 2], ["a", 1, 3], ["b", 2, 5]]


def test_formula_needs_a_stored_result():
    rows = [["x", "y"], [1, "=2*A2"], [2, "=2*A3"]]
    for dummy in (b"<v />", b"<v>0</v>"):
        with pytest.raises(TableError, match=r"Line 2, column 'y'.*formula"):
            read_table(replace_in_archive(write_xlsx(rows), b"<v />", dummy))
    assert read_table(replace_in_archive(write_xlsx(rows), b"<v />", b"<v>4</v>")).y.sum() == 8
    assert len(read_table(write_xlsx([["x", "y"], [1, 2], [2, 4], ["Total", "=B2+B3"]]))) == 2


@pytest.mark.parametrize("number_format", ["[h]:mm:ss", "[mm]:ss", "h:mm:ss", "mm:ss"])
def test_durations_keep_their_sign(number_format):
    seconds = [-108_000, -90, -0.5, 30]
    rows = [["t", "y"], *([datetime.timedelta(seconds=s), 1] for s in seconds)]
    assert read_table(write_xlsx(rows, number_format=number_format)).t.tolist() == seconds


def test_stored_numbers_say_nothing_about_typed_ones():
    rows = [["x", "y"], [1.234, "2,5"], [300, 3.5], [0.5, "1,250"]]
    assert read_table(write_xlsx(rows)).to_numpy().tolist() == [
        [1.234, 2.5],
        [300, 3.5],
        [0.5, 1.25],
    ]


def test_typed_numbers_show_their_own_decimal_mark():
    rows = [["x", "y", "label"], ["4", "0.5", 0.25], ["4.125", "1", "a"], ["5", "2", "b"]]
    table = read_table(write_xlsx(rows))
    assert (table.x.tolist(), table.label.tolist()) == ([4, 4.125, 5], ["0.25", "a", "b"])
    assert list(read_table(write_xlsx([["t", 400.5], [1, 2]]), header_line=1)) == ["t", "400.5"]


def test_xls():
    table = read_table(Path(__file__).with_name("table.xls"))
    assert table.to_dict("list") == {"x": [1, 3], "y": [2.5, 4]}


def test_ods():
    def format_row(cells, kind):
        cell = (
            '<table:table-cell office:value-type="{0}" {1}><text:p>{2}</text:p></table:table-cell>'
        )
        content = "".join(
            cell.format(kind, f'office:value="{c}"' * (kind == "float"), c) for c in cells
        )
        return f"<table:table-row>{content}</table:table-row>"

    rows = format_row("xy", "string") + format_row([1, 2.5], "float") + format_row([3, 4], "float")
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="a">{rows}</table:table>')
    assert read_table(io.BytesIO(stream.getvalue())).to_dict("list") == {"x": [1, 3], "y": [2.5, 4]}


def test_parquet_index_is_a_column_if_it_has_a_name_or_holds_dates():
    def read_with_index(index):
        return read_table(io.BytesIO(pd.DataFrame({"y": [1.0, 2]}, index).to_parquet()))

    table = read_with_index(pd.RangeIndex(2000, 2010, 5, name="year"))
    assert list(table.to_dict("list").items()) == [("year", [2000, 2005]), ("y", [1, 2])]
    assert list(read_with_index(pd.Index([7, 3]))) == ["y"]
    assert list(read_with_index(pd.date_range("2024", periods=2))) == ["column1", "y"]


def test_parquet_takes_missing_values():
    frame = pd.DataFrame({"a": np.float32([-999.9, 1]), "b": [-999, 1], "c": ["ND", "x"]})
    table = read_table(io.BytesIO(frame.to_parquet()), missing=["-999.9", "-999", "nd"])
    assert table.isna().to_numpy().tolist() == [[True] * 3, [False] * 3]


@pytest.mark.parametrize("resolution", ["s", "ms", "us", "ns"])
def test_dates_and_durations_do_not_depend_on_their_resolution(resolution):
    durations = pd.to_timedelta([-90, 0, 864_000], "s")
    frame = pd.DataFrame({"wait": durations, "day": pd.Timestamp("2024") + abs(durations), "y": 1})
    encoding = make_problem(frame).encoding
    stored = frame.astype(
        {"wait": f"timedelta64[{resolution}]", "day": f"datetime64[{resolution}]"}
    )
    arrow = stored.convert_dtypes(dtype_backend="pyarrow")
    for table in (stored, arrow, read_table(io.BytesIO(stored.to_parquet()))):
        problem = make_problem(table)
        assert (problem.encoding, problem.units["wait"]) == (encoding, "s")
        assert encode(table, encoding).X.to_numpy().tolist() == [
            [-90, 90 / 86_400],
            [0, 0],
            [864_000, 10],
        ]
