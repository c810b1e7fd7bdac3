"""A random table in a random dialect gives the same values or a refusal, never other values."""

import csv
import datetime
import io
from collections import Counter
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpkit.files.options import ReadOptions
from gpkit.files.tables import TableError, parse_table, read_table

NAMES = ["x", "T °C", "rate", "dose (mg)", "Größe", "y"]
DATE_FORMATS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y"]
SHORT_DATE_FORMATS = ["%y-%m-%d", "%m/%d/%y", "%d.%m.%y", "%d %b %y"]
TITLES = [
    [],
    [["Run 4"], []],
    [["# exported 2024-01-05"]],
    [["Operator", "Ann"], ["Gain", "5"], []],
]
FOOTERS = [[], [[], []], [["End of data"]], [[], ["Results"], ["Well", "Slope"], ["A1", "3"]]]


@st.composite
def draw_column(draw, kind, row_count, decimal, has_short_forms):
    """The values, and the cells that spell them."""

    def draw_values(elements):
        return draw(st.lists(elements, min_size=row_count, max_size=row_count))

    if kind == "label":
        labels = draw_values(st.sampled_from(["iron", "zinc", "Müller", 'a "b"', "x, y", "s 1"]))
        return labels, labels
    if kind == "date":
        days = draw_values(st.dates(datetime.date(1945, 1, 1), datetime.date(2035, 1, 1)))
        days = [datetime.datetime.combine(day, datetime.time()) for day in days]
        date_format = draw(st.sampled_from(DATE_FORMATS + SHORT_DATE_FORMATS * has_short_forms))
        return days, [day.strftime(date_format) for day in days]
    if kind == "time":
        counts, scale = (
            draw_values(st.integers(0, 1439)),
            draw(st.sampled_from([0, 1, 60] if has_short_forms else [0])),
        )
        template = "{}:{:02}" if scale else "{}:{:02}:00"
        return [n * (scale or 60) for n in counts], [
            template.format(*divmod(n, 60)) for n in counts
        ]
    places = draw(st.integers(0, 4))
    numbers = [Decimal(n).scaleb(-places) for n in draw_values(st.integers(-99_999, 9_999_999))]
    spec = draw(st.sampled_from([f".{places}f", f",.{places}f", ".6E"]))
    cells = [format(number, spec) for number in numbers]
    if decimal == ",":
        cells = [cell.translate(str.maketrans(",.", ".,")) for cell in cells]
        if "," in spec and not places:  # All of 1.200 and 3.400 are taken for fractions.
            numbers[0], cells[0] = 300, "300"
    return list(map(float, numbers)), cells


@st.composite
def draw_file(draw, has_short_forms):
    """The bytes of a file, and by name the values and the cells of its columns."""
    delimiter = draw(st.sampled_from(",;\t|"))
    decimal = "." if delimiter == "," else draw(st.sampled_from(".,"))
    kinds = st.sampled_from(["number", "number", "number", "label", "date", "time"])
    kinds = [*draw(st.lists(kinds, min_size=2, max_size=4)), "number"]
    row_count = draw(st.integers(3, 12))
    columns = [draw(draw_column(kind, row_count, decimal, has_short_forms)) for kind in kinds]
    names = draw(st.permutations(NAMES))[: len(kinds)]
    rows = list(zip(*(cells for _, cells in columns), strict=True))
    if draw(st.booleans()):
        rows.insert(draw(st.integers(0, row_count)), [])
    text = io.StringIO()
    csv.writer(
        text,
        delimiter=delimiter,
        quoting=draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
        lineterminator=draw(st.sampled_from(["\n", "\r\n", "\r"])),
    ).writerows([*draw(st.sampled_from(TITLES)), names, *rows, *draw(st.sampled_from(FOOTERS))])
    encoding = draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return text.getvalue().encode(encoding), dict(zip(names, columns, strict=True))


def check_round_trips(read_columns, expected_index, has_short_forms, max_refused_share):
    outcomes = Counter()

    @settings(max_examples=150, derandomize=True, database=None, deadline=None)
    @given(draw_file(has_short_forms))
    def check_file(file):
        data, columns = file
        try:
            actual = read_columns(data)
        except TableError as error:
            assert "\n" not in str(error) and " --" in str(error).replace("`", "")
            outcomes["refused"] += 1
        else:
            assert actual == {name: column[expected_index] for name, column in columns.items()}
            outcomes["read"] += 1

    check_file()
    assert outcomes["refused"] < max_refused_share * outcomes.total(), outcomes


# Short forms are times such as 1:30 and two-digit years, most of which do need an option.
@pytest.mark.parametrize("has_short_forms, max_refused_share", [(False, 0.25), (True, 0.75)])
def test_values_are_the_same_or_refused(has_short_forms, max_refused_share):
    def read_values(data):
        return read_table(io.BytesIO(data)).to_dict("list")

    check_round_trips(read_values, 0, has_short_forms, max_refused_share)


def test_cells_are_copied_unchanged():
    def read_cells(data):
        cells = parse_table(data, ReadOptions(), keeps_all_rows=True).cells
        return {name: column.to_pylist() for name, column in cells.items()}

    check_round_trips(read_cells, 1, True, 0.05)
