"""One sheet of a workbook as tab-separated text, so that it is read like any other table."""

import csv
import datetime
import io
import re
import zipfile
from typing import Any
from xml.etree import ElementTree

import pyarrow as pa
import pyarrow.compute as pc
import python_calamine as calamine

from gpkit.files.cells import STORED_FRACTION, UNCALCULATED, is_number, is_value, is_word
from gpkit.files.layout import SAMPLE_LINES
from gpkit.files.messages import TableError, check_width, name_all, no_such, quoted
from gpkit.files.shapes import MIN_TABLE_ROWS

type Grid = list[list[str]]
type CellRange = tuple[tuple[int, int], tuple[int, int]]

_LINE_SEPARATOR = "\u2028"  # stands for a line break in a cell, so that row n stays line n


def convert_sheet(data: bytes, sheet: str | int | None, notes: list[str]) -> bytes:
    """Row n of the sheet becomes line n."""
    try:
        book = calamine.load_workbook(io.BytesIO(data))
        sheets = [s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
        name = _choose_sheet(book, sheets, sheet)
        members = zipfile.ZipFile(io.BytesIO(data)).namelist() if data[:2] == b"PK" else []
        is_ods = "content.xml" in members
        chosen = book.get_sheet_by_name(name, load_merged_cells=not is_ods)
        check_width(chosen.width)
        rows = chosen.to_python(skip_empty_area=False, preserve_errors=True)
        if "xl/workbook.xml" in members:
            _correct_cells(rows, zipfile.ZipFile(io.BytesIO(data)), name)
    except calamine.PasswordError:
        raise TableError("The workbook has a password; save a copy without one.") from None
    except (calamine.CalamineError, zipfile.BadZipFile, ElementTree.ParseError, KeyError) as error:
        raise TableError(
            "The file is a damaged workbook or another kind of archive; "
            "save the table as xlsx or CSV."
        ) from error
    width = max(map(len, rows), default=0)
    grid = [[*map(_format_cell, row), *[""] * (width - len(row))] for row in rows]
    _expand_merged_cells(grid, [] if is_ods else chosen.merged_cell_ranges)
    if len(sheets) > 1:
        notes.append(f"Read sheet {quoted(name)}; --sheet chooses another.")
    text = io.StringIO()
    csv.writer(text, delimiter="\t").writerows(grid)
    return text.getvalue().encode()


def restore_cells(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Undo the marks that `convert_sheet` put in the cells."""
    text = pc.replace_substring_regex(text, f"{STORED_FRACTION}|^{UNCALCULATED}$", r"\1")
    return pc.replace_substring(text, _LINE_SEPARATOR, "\n")


def _choose_sheet(
    book: calamine.CalamineWorkbook, sheets: list[calamine.SheetMetadata], sheet: str | int | None
) -> str:
    names = [each.name for each in sheets]
    if sheet is not None:
        if isinstance(sheet, str) and sheet in names:
            return sheet
        if str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
            return names[int(sheet) - 1]
        raise no_such("sheet", str(sheet), names)
    names = [s.name for s in sheets if s.visible == calamine.SheetVisibleEnum.Visible] or names
    if not names:
        raise TableError("The workbook has no worksheet.")
    if len(names) == 1:
        return names[0]
    row_counts = {}
    for name in names:
        rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=SAMPLE_LINES)
        row_counts[name] = sum(any(is_number(_format_cell(c)) for c in row) for row in rows)
    if len(tables := [name for name in names if row_counts[name] >= MIN_TABLE_ROWS]) > 1:
        raise TableError(f"Sheets {name_all(tables)} each hold a table; choose one with --sheet.")
    return max(names, key=row_counts.__getitem__)


def _format_cell(value: object) -> str:
    match value:
        case bool():
            return str(value).upper()
        case float():
            text = repr(value).removesuffix(".0")
            return f"{text}e0" if "." in text and "e" not in text else text
        case datetime.timedelta():
            minutes, rest = divmod(abs(value), datetime.timedelta(minutes=1))
            seconds = f"{rest.total_seconds():09.6f}".removesuffix(".000000")
            return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds}"
        case calamine.CellError():
            return value.value
    return re.sub(r"\r\n?|\n", _LINE_SEPARATOR, str(value))


def _correct_cells(rows: list[list[Any]], archive: zipfile.ZipFile, sheet_name: str) -> None:
    """Take from the xlsx sheet's XML two things that calamine misreads.

    It gives an empty cell, or a writer's dummy 0, for a formula that was never calculated, and a
    time of day for a negative duration in a format such as h:mm.
    """
    workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    [sheet] = [s for s in workbook.iterfind("{*}sheets/*") if s.get("name") == sheet_name]
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    link_id = next(value for key, value in sheet.items() if key.endswith("}id"))
    target = {link.get("Id"): link.attrib["Target"] for link in links}[link_id]
    content = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    has_times = any(datetime.time in map(type, row) for row in rows)
    if not (re.search(rb"<(?:\w+:)?f[ />]", content) or (has_times and b"v>-" in content)):
        return
    results = {}
    for _, element in ElementTree.iterparse(io.BytesIO(content)):
        if not element.tag.endswith("}row"):
            continue
        for cell in element.iterfind("{*}c[@r]"):
            stored, is_text = cell.findtext("{*}v") or "", cell.get("t") in ("str", "inlineStr")
            if cell.find("{*}f") is not None and not is_text:
                results[cell.attrib["r"]] = stored
            if has_times and stored.startswith("-") and not is_text:
                row, column = _parse_reference(cell.attrib["r"])
                if isinstance(rows[row][column], datetime.time):
                    milliseconds = round(86_400_000 * float(stored))
                    rows[row][column] = datetime.timedelta(milliseconds=milliseconds)
        element.clear()
    is_stale = workbook.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
    has_dummy_results = is_stale and set(results.values()) <= {"0", ""}
    for reference in (key for key, result in results.items() if has_dummy_results or not result):
        row, column = _parse_reference(reference)
        rows += [[] for _ in range(row + 1 - len(rows))]
        rows[row] += [""] * (column + 1 - len(rows[row]))
        rows[row][column] = UNCALCULATED


def _parse_reference(reference: str) -> tuple[int, int]:
    """The row and column indices of a cell such as AB12."""
    letters = reference.rstrip("0123456789")
    column = sum(26**i * (ord(letter) - ord("@")) for i, letter in enumerate(reversed(letters)))
    return int(reference[len(letters) :]) - 1, column - 1


def _expand_merged_cells(grid: Grid, ranges: list[CellRange]) -> None:
    """Give each cell of a merged range its value, and move group names into the names below."""
    ranges = [
        (start, end) for start, end in ranges if start[0] < len(grid) and start[1] < len(grid[0])
    ]
    wide_rows = {top for (top, left), (_, right) in ranges if right > left}
    tall_rows = {top for (top, left), (bottom, right) in ranges if bottom > top and right == left}
    original = [row[:] for row in grid] if ranges else []
    for (top, left), (bottom, right) in ranges:
        value, columns = original[top][left], range(left, min(right + 1, len(grid[0])))
        if not any(map(is_value, original[top])):
            below = original[bottom + 1] if bottom + 1 < len(grid) else original[top]
            if right == left and top not in wide_rows:
                continue  # a name beside others that have their units below them
            if right > left and (top in tall_rows or all(is_word(below[i]) for i in columns)):
                for i in columns:
                    if below[i] and (below.count(below[i]) > 1 or is_value(below[i])):
                        grid[min(bottom + 1, len(grid) - 1)][i] = f"{value} {below[i]}"
                continue
            if right > left and sum(map(bool, original[top])) == 1:
                continue  # a title
        for row in grid[top : bottom + 1]:
            row[columns.start : columns.stop] = [value] * len(columns)
