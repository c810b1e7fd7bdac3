"""Read a table as people save it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gpkit.files.cells import tidy_name
from gpkit.files.columns import convert_columns
from gpkit.files.margins import find_blanks, find_values, select_rows
from gpkit.files.messages import TableError, check_readable, distinct, name_all, no_such
from gpkit.files.options import ReadOptions
from gpkit.files.readings import Column
from gpkit.files.records import Records, split_records
from gpkit.files.sources import Source, convert_to_utf8, read_content
lazy from gpkit.files.parquet import read_parquet
lazy from gpkit.files.workbooks import convert_sheet, restore_cells

__all__ = ["TableError", "read_table"]

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_UNSUPPORTED_FORMATS = {
    b"\x1f\x8b": "compressed with gzip; unpack it first",
    b"%PDF-": "a PDF; save the table as CSV or xlsx",
}
_NO_OPTIONS = ReadOptions()


@dataclass(frozen=True)
class ParsedTable:
    frame: pd.DataFrame
    """As from `read_table`, but a column with no reading is text, and in `attrs["refusals"]`."""
    cells: dict[str, pa.ChunkedArray]
    """The same rows and columns, as the file has them."""


def read_table(
    source: Source,
    *,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header_line: int | None = None,
    last_line: int | None = None,
    sheet: str | int | None = None,
    day_first: bool | None = None,
    year_first: bool = False,
    first_year: int | None = None,
    time_format: str | None = None,
    missing: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
) -> pd.DataFrame:
    """Read CSV, TSV, whitespace-aligned text, xlsx, xls, ods or Parquet.

    Every option is worked out from the file when left out. Where the file is ambiguous, a
    `TableError` names the option that settles it.

    Parameters
    ----------
    source : a path, "-" for standard input, or an open file
    delimiter : one character, "tab" or "whitespace"
    decimal : "." or ","
    encoding : any that Python knows
    header_line : the line of column names, counted from 1, or 0 if there is none
    last_line : the last line of data
    sheet : a workbook's sheet, by name or counted from 1
    day_first : whether 01/02/2024 is in February
    year_first : whether 24-01-02 is in 2024
    first_year : the earliest year that two digits can stand for
    time_format : "h:mm" or "mm:ss", for a time such as 1:30
    missing : more spellings of a missing value, such as "n.d." or "-999"
    ignore : columns to leave out, which then cannot cause a `TableError`

    Returns
    -------
    A frame of float64, datetime64 and text columns, indexed by the line that each row came from.
    A column of numbers or dates with stray words has dtype object, and keeps them as text.
    `attrs` holds "units" by column, "cell_units", the columns with the unit in every cell,
    "notes" on what was skipped or assumed, and "unnamed", the columns whose names were made up.
    """
    options = ReadOptions(
        delimiter=delimiter,
        decimal=decimal,
        encoding=encoding,
        header_line=header_line,
        last_line=last_line,
        sheet=sheet,
        day_first=day_first,
        year_first=year_first,
        first_year=first_year,
        time_format=time_format,
        missing=[missing] if isinstance(missing, str) else missing,
    )
    frame = parse_table(read_content(source), options).frame
    for name in dict.fromkeys(map(tidy_name, [ignore] if isinstance(ignore, str) else ignore)):
        if name not in frame:
            raise no_such("column", name, list(frame))
        del frame[name]
    check_readable(frame.attrs.pop("refusals"), frame.columns)
    return frame


def parse_table(
    content: bytes | str,
    options: ReadOptions,
    defaults: ReadOptions = _NO_OPTIONS,
    keeps_all_rows: bool = False,
) -> ParsedTable:
    """Parse the content of a file.

    The encoding, the readings and the missing values of `defaults` apply where `options` and the
    file leave them open. With `keeps_all_rows`, totals and commented rows are not skipped.
    """
    notes: list[str] = []
    data = content.encode() if isinstance(content, str) else content
    for signature, problem in _UNSUPPORTED_FORMATS.items():
        if data.startswith(signature):
            raise TableError(f"The file is {problem}.")
    if data.startswith(b"PAR1\x15") or (data.startswith(b"PAR1") and data.endswith(b"PAR1")):
        columns = read_parquet(data, [*options.missing, *defaults.missing])
        unnamed = _assign_names(columns, notes)
        cells = {column.name: column.text for column in columns}
        return ParsedTable(_make_frame(columns, "row", unnamed, notes), cells)

    is_workbook = data.startswith(_WORKBOOK_SIGNATURES)
    if is_workbook:
        data, options = convert_sheet(data, options.sheet, notes), replace(options, delimiter="\t")
    elif isinstance(content, bytes):
        data = convert_to_utf8(data, options.encoding, defaults.encoding, notes)
    records = split_records(data, options, notes)
    is_extra_row = select_rows(records, options.last_line is not None, keeps_all_rows, notes)
    if is_workbook:
        records.layout.names = restore_cells(
            pa.array(records.layout.names, pa.string())
        ).to_pylist()
    columns_by_index = _make_columns(records)
    columns = list(columns_by_index.values())
    unnamed = _assign_names(columns, notes)
    if records.layout.header is None:
        notes.append(f"No line names the columns, so they are called {name_all(unnamed)}.")
    if records.layout.units:
        notes.append(f"Read line {records.layout.units.line} as units.")
    restores = is_workbook and keeps_all_rows
    cells = {c.name: restore_cells(c.text) if restores else c.text for c in columns}
    if is_extra_row.any():  # Their words, such as "Total", are not stray words in the data.
        for index, column in columns_by_index.items():
            if index in records.layout.value_columns:
                is_word = is_extra_row & ~find_values(column.text)
                column.text = pc.if_else(is_word, None, column.text)
    convert_columns(columns, options, defaults, None if is_workbook else records.delimiter, notes)
    frame = _make_frame(columns, "row" if is_workbook else "line", unnamed, notes)
    return ParsedTable(frame, cells)


def _make_columns(records: Records) -> dict[int, Column]:
    """By index in the file, the columns that have a name or any content."""
    layout = records.layout
    names = dict(enumerate(layout.names))
    units = dict(enumerate(layout.units.cells if layout.units else []))
    return {
        i: Column(names.get(i, ""), text, records.lines, _parse_unit(units.get(i, "")))
        for i, text in enumerate(records.cells.columns)
        if names.get(i) or not find_blanks(text).all()
    }


def _parse_unit(cell: str) -> str | None:
    if cell[:1] + cell[-1:] in ("()", "[]"):
        cell = cell[1:-1].strip()
    return None if cell in ("", "-") else tidy_name(cell)


def _assign_names(columns: list[Column], notes: list[str]) -> list[str]:
    """Give every column a name of its own, and return the names that were made up."""
    if not columns:
        raise TableError("The file has no rows of data.")
    given = [tidy_name(column.name) for column in columns]
    names = distinct(name or f"column{i}" for i, name in enumerate(given, 1))
    for column, name in zip(columns, names, strict=True):
        column.name = name
    if renamed := [new for old, new in zip(given, names, strict=True) if old and old != new]:
        notes.append(f"Columns that repeat a name are called {name_all(renamed)}.")
    return [new for old, new in zip(given, names, strict=True) if not old]


def _make_frame(
    columns: list[Column], index_name: str, unnamed: list[str], notes: list[str]
) -> pd.DataFrame:
    index = pd.Index(columns[0].lines, name=index_name, copy=False)
    frame = pd.DataFrame({column.name: column.values for column in columns}, index, copy=False)
    frame.attrs = {
        "units": {column.name: column.unit for column in columns if column.unit},
        "cell_units": [column.name for column in columns if column.has_unit_in_cells],
        "notes": notes,
        "unnamed": unnamed,
        "refusals": {column.name: column.refusal for column in columns if column.refusal},
    }
    return frame
