"""A column has one reading that explains all of its cells."""

import io

import numpy as np
import pandas as pd
import pytest

from gpkit import read_table
from gpkit.files.tables import TableError


def read_column(cells, delimiter="\t", **options):
    rows = [f"{cell}{delimiter}{i}\n" for i, cell in enumerate(cells.split(" / "))]
    return read_table(io.StringIO(f"x{delimiter}y\n{''.join(rows)}"), **options)["x"].tolist()


def parse_dates(*texts):
    return list(map(pd.Timestamp, texts))


@pytest.mark.parametrize(
    "cells, expected",
    [
        ("1,000E+00 / 2,000E+00", [1, 2]),
        ("1.200E-03 / 2.200D-03", [0.0012, 0.0022]),
        ("1.234 / 2.345", [1.234, 2.345]),
        ("300 / 1.200 / 0.5", [300, 1.2, 0.5]),
        ("300 / 1.200 / 1.200.000", [300, 1200, 1_200_000]),
        ("5 mg / -6.5 mg", [5, -6.5]),
        ("5 mg / n.d. / 7 mg", [5, "n.d.", 7]),
        ("1 A / 2 B", ["1 A", "2 B"]),
        ("50:00 / 1:10:00", [3000, 4200]),
        ("58:30 / 1:02:10 / 45:10", [3510, 3730, 2710]),
        ("10:00 / 20:00 / 1:00:00", [600, 1200, 3600]),
        ("1:30.5 / 2:00", [90.5, 120]),
        ("12:30 AM / 1:10 PM", [1800, 47_400]),
        ("-0:01:30 / 0:00:30", [-90, 30]),
        ("01/15/24 / 01/16/24", parse_dates("2024-01-15", "2024-01-16")),
        ("15/01/99 / 16/01/01", parse_dates("1999-01-15", "2001-01-16")),
        ("99-12-31 / 00-01-02", parse_dates("1999-12-31", "2000-01-02")),
        ("01.02.2024 10:30", parse_dates("2024-02-01 10:30")),
        ("15-Jan-24 / Feb 3 1965", parse_dates("2024-01-15", "1965-02-03")),
    ],
)
def test_only_reading_is_used(cells, expected):
    assert read_column(cells) == expected


@pytest.mark.parametrize(
    "cells, flag, options, expected",
    [
        ("300 / 900 / 1.200", "--decimal", {"decimal": ","}, [300, 900, 1200]),
        ("300 / 900 / 1.200", "--decimal", {"decimal": "."}, [300, 900, 1.2]),
        ("300 / 1,200", "--decimal", {"decimal": "."}, [300, 1200]),
        ("1,5 / 2.5 / 1,250", "--decimal", {"decimal": ","}, [1.5, 2.5, 1.25]),
        ("0:00 / 0:30 / 1:00", "--time-format", {"time_format": "mm:ss"}, [0, 30, 60]),
        ("0:00 / 0:30 / 1:00", "--time-format", {"time_format": "h:mm"}, [0, 1800, 3600]),
        ("9:30 / 9:45:30", "--time-format", {"time_format": "h:mm"}, [34_200, 35_130]),
        ("24-01-08", "--year-first", {"year_first": True}, parse_dates("2024-01-08")),
        ("24.01.08", "--day-first", {"day_first": True}, parse_dates("2008-01-24")),
        ("01/15/65", "--first-year", {"first_year": 1950}, parse_dates("1965-01-15")),
        ("15-Jan-65", "--first-year", {"first_year": 2000}, parse_dates("2065-01-15")),
    ],
)
def test_two_readings_need_an_option(cells, flag, options, expected):
    with pytest.raises(TableError, match=rf"^Line \d, column 'x': .*{flag}"):
        read_column(cells)
    assert read_column(cells, **options) == expected


@pytest.mark.parametrize(
    "cells", ["5 m / 500 mm / 7 m", "5 g / 5 kg", "$5 / €5", "13/01/2024 / 01/13/2024"]
)
def test_column_without_a_reading_is_refused_unless_ignored(cells):
    with pytest.raises(TableError, match=r"Line 3, column 'x'.*--ignore"):
        read_column(cells)
    text = "x;y\n" + "".join(f"{cell};1\n" for cell in cells.split(" / "))
    assert list(read_table(io.StringIO(text), ignore="x")) == ["y"]


@pytest.mark.parametrize(
    "cells, options",
    [("2.5 / 1.500", {"decimal": ","}), ("01/15/2024 / 01/02/2024", {"day_first": True})],
)
def test_option_that_the_cells_contradict_is_refused(cells, options):
    with pytest.raises(TableError, match=r"Line 2.*contradicts"):
        read_column(cells, **options)


@pytest.mark.parametrize(
    "cells, missing",
    [
        ("-999.0 / 2", "-999"),
        ("-999,00 / 2,0", "-999"),
        ("-9.99E+02 / 2", "-999.0"),
        ("−999 / 2", "-999"),
        ("-999.0 mg / 2 mg", "-999"),
        ("-999.000 / 2.000", "-999"),
    ],
)
def test_missing_number_matches_any_spelling(cells, missing):
    np.testing.assert_array_equal(read_column(cells, missing=missing), [np.nan, 2])
