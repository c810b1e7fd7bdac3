import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpkit import read_table
from gpkit.files.messages import MAX_COLUMNS, TableError

CLEAN = "t,T °C,y\n0.5,20.25,-3\n1.5,21.5,4.5\n2.5,19.75,1234.5\n"
VALUES = [[0.5, 20.25, -3], [1.5, 21.5, 4.5], [2.5, 19.75, 1234.5]]
HEADER, BODY = CLEAN.split("\n", 1)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "cr cr lf": CLEAN.replace("\n", "\r\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": CLEAN.replace(",", "   "),
    "decimal commas": EUROPEAN,
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "aligned with decimal commas": EUROPEAN.replace(";", "   "),
    "thousands points": EUROPEAN.replace("1234", "1.234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "commas and tabs": CLEAN.replace(",", ",\t"),
    "minus sign": CLEAN.replace("-", "−"),
    "title": "Run 4, cold\n\nGain,5\n" + CLEAN,
    "padded title": "Run 4,,\nGain,5,\n,,\n" + CLEAN,
    "commented header": "# Run 4\n#" + CLEAN,
    "inner comments": CLEAN.replace("\n1.5", "\n# lamp off\n#1,2,3\n1.5"),
    "repeated header": CLEAN.replace("\n1.5", f"\n{HEADER}\n1.5"),
    "units": f"{HEADER}\ns,°C,mV\n{BODY}",
    "dashes for units": f"{HEADER}\n,-,-\n{BODY}",
    "blank rows": CLEAN.replace("\n", "\n\n,,\n"),
    "totals": CLEAN + "Total,61.5,1236\nEnd of data\n",
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
}


def read(text, **options):
    return read_table(io.BytesIO(text.encode()), **options)


def assert_clean(frame):
    assert list(frame) == ["t", "T °C", "y"]
    assert frame.to_numpy().tolist() == VALUES


@pytest.mark.parametrize("way", SAVED)
def test_saved_text_gives_the_clean_table(way):
    assert_clean(read(SAVED[way]))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_encodings(encoding):
    assert_clean(read_table(io.BytesIO(CLEAN.encode(encoding))))


def test_workbook_parquet_and_standard_input(tmp_path, monkeypatch):
    read(CLEAN).to_excel(tmp_path / "a.xlsx", index=False, startrow=2, startcol=1)
    read(CLEAN).reset_index(drop=True).to_parquet(tmp_path / "a.parquet")
    monkeypatch.setattr("sys.stdin", io.StringIO(CLEAN))
    for source in (tmp_path / "a.xlsx", tmp_path / "a.parquet", "-"):
        assert_clean(read_table(source))


def test_two_sheets_need_a_choice(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        (2 * read(CLEAN)).to_excel(book, sheet_name="hot", index=False)
        read(CLEAN).to_excel(book, sheet_name="cold", index=False)
    with pytest.raises(TableError, match="--sheet"):
        read_table(tmp_path / "a.xlsx")
    assert_clean(read_table(tmp_path / "a.xlsx", sheet="cold"))


def test_lines_and_units():
    frame = read('Title\nt,note,y\n(s),,(m)\n1,"two\nlines",2\n\n3,b\n5,c,6\n')
    assert frame.index.tolist() == [4, 7, 8]
    assert frame.attrs["units"] == {"t": "s", "y": "m"}
    np.testing.assert_array_equal(frame.y, [2, np.nan, 6])


def test_no_header_loses_no_row():
    assert read(BODY).to_numpy().tolist() == VALUES


@pytest.mark.parametrize(
    "text, flag, option, first",
    [
        ("x;y\n1,234;2\n5,678;3\n", "--decimal", {"decimal": ","}, 1.234),
        ("x;y\n1.234;2\n5.678;3\n", "--decimal", {"decimal": ","}, 1234),
        ("x\n1,5\n2,5\n", "--decimal", {"decimal": ","}, 1.5),
        ("d,y\n01/02/2024,1\n", "--day-first", {"day_first": True}, pd.Timestamp("2024-02-01")),
        ("400,500\n0.1,0.2\n0.3,0.4\n", "--header-line", {"header_line": 1}, 0.1),
        ("x,y\n1,2\n3,4\n5,6\n7,8\n9,1,2\n", "--last-line", {"last_line": 5}, 1),
    ],
)
def test_an_ambiguity_names_the_option_that_settles_it(text, flag, option, first):
    with pytest.raises(TableError, match=flag):
        read(text)
    assert read(text, **option).iloc[0, 0] == first


@pytest.mark.parametrize(
    "text, message",
    [
        ("", "empty"),
        ("x,y\n", "no rows"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "2 names"),
        ('x,y,n\n1,2,a\n3,4,"b\n5,6,c\n7,8,d\n', "Line 3 opens a quote"),
        ("PK\x03\x04 cut short", "damaged"),
        pytest.param(",".join(["1"] * (MAX_COLUMNS + 1)), "limit", id="too wide"),
    ],
)
def test_bad_files(text, message):
    with pytest.raises(TableError, match=message):
        read(text)


def test_times_beside_decimal_commas_keep_their_delimiter():
    assert read("t;u;y\n0:00:01;0:00:02;0,5\n").to_numpy().tolist() == [[1, 2, 0.5]]


def test_a_footer_does_not_decide_the_delimiter():
    assert read("x;y\n1;22.5\n2;3\nSource: lab, 2024\n").to_dict("list") == {
        "x": [1, 2],
        "y": [22.5, 3],
    }


def test_times_are_seconds():
    assert read("t,y\n0:00:30,1\n1:02:03.5,2\n").t.tolist() == [30, 3723.5]


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1), st.sampled_from(".,")
)
def test_numbers_round_trip(values, mark):
    text = "x;y\n" + "".join(f"{value!r};0.5\n" for value in values).replace(".", mark)
    assert read(text).x.tolist() == values


@given(st.text('12.,;\t "\n\r#a-:/e', max_size=40))
def test_any_text_gives_a_table_or_one_clear_line(text):
    try:
        assert len(read(text)) > 0
    except TableError as error:
        assert "\n" not in str(error)
