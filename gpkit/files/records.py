"""Split UTF-8 text into columns of text cells, keeping the line that each row came from."""

import codecs
import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from gpkit.files.cells import is_value
from gpkit.files.delimiters import (
    WHITESPACE,
    choose_delimiter,
    has_spaces_in_cells,
    named_delimiter,
    spaces_to_tabs,
)
from gpkit.files.layout import SAMPLE_LINES, find_layout
from gpkit.files.messages import TableError, check_width, name_lines
from gpkit.files.options import ReadOptions
from gpkit.files.shapes import Layout, Row

_LINE = re.compile(rb"([^\r\n]*)(?:\r\n?|\n|\Z)")
_LINE_END = r"\r\n?|\n"
_SAMPLE_BYTES = 1 << 22


@dataclass
class Records:
    cells: pa.Table
    """Text, or null where a cell is empty."""
    lines: np.ndarray
    layout: Layout
    delimiter: str
    ragged_rows: dict[int, Row]
    """By line, the rows with another number of fields. `cells` has them padded or truncated."""

    def get_rows(self, selection: np.ndarray) -> list[Row]:
        """The rows that a mask or an array of indices selects, with their cells trimmed."""
        indices = np.flatnonzero(selection) if selection.dtype == bool else selection
        if not len(indices):
            return []
        columns = [column.to_pylist() for column in self.cells.take(indices).columns]
        return [
            self.ragged_rows.get(line) or Row(line, [(cell or "").strip() for cell in cells])
            for line, *cells in zip(self.lines[indices].tolist(), *columns, strict=True)
        ]


def split_records(data: bytes, options: ReadOptions, notes: list[str]) -> Records:
    delimiter = None if options.delimiter is None else named_delimiter(options.delimiter)
    header_line, last_line = options.header_line, options.last_line
    if b"\r\r\n" in data[: 1 << 16]:
        data = data.replace(b"\r\r\n", b"\n")
    if data.endswith((b"\x1a", b"\0")):
        data = data.rstrip(b"\x1a\0")
    if last_line is not None:
        data = data[: _find_line_start(data, last_line + 1)]
    lines = _read_first_lines(data, header_line)
    if not any(map(str.strip, lines)):
        raise TableError("The file is empty.")
    if sum(line.count("\0") for line in lines) > 2 + len(lines) * 50 or "\0" in lines[0]:
        raise TableError(
            "The file is not text, a workbook or Parquet; save the table as CSV or xlsx."
        )

    if declared := re.fullmatch(r'"?sep=([ -~\t])"?', lines[0]):
        delimiter, lines[0] = delimiter or declared[1], ""
    delimiter = delimiter or choose_delimiter(lines[header_line or 0 :] or lines, options.decimal)
    is_aligned = delimiter == WHITESPACE
    mark = "\t" if is_aligned else delimiter
    if is_aligned:
        data = spaces_to_tabs(data.removeprefix(codecs.BOM_UTF8), has_spaces_in_cells(lines))
        lines = _read_first_lines(data, header_line)
    rows = [row for row in _sample_rows(lines, mark) if any(row.cells)]
    if not rows:
        raise TableError("The file has no rows of data.")
    layout = find_layout(rows, header_line, is_aligned)
    layout.width = max(layout.width, Row(0, layout.names).filled_width)

    used = {row.line for row in (layout.header, layout.units) if row}
    skipped = [row.line for row in rows if row.line < layout.first_line and row.line not in used]
    if skipped:
        notes.append(f"Skipped {name_lines(skipped)} above the data.")
    cells, line_numbers, ragged_rows = _parse_rows(data, mark, layout)
    records = Records(cells, line_numbers, layout, delimiter, {})
    _insert_ragged_rows(records, ragged_rows, mark)
    return records


def _find_line_start(data: bytes, line: int) -> int:
    match = next(islice(_LINE.finditer(data), line - 1, None), None)
    if match is None:
        return len(data)
    return match.start() or len(codecs.BOM_UTF8) * data.startswith(codecs.BOM_UTF8)


def _read_first_lines(data: bytes, header_line: int | None) -> list[str]:
    lines: list[str] = []
    for match in islice(_LINE.finditer(data), (header_line or 0) + SAMPLE_LINES):
        lines.append(match[1].decode().removeprefix("\ufeff"))
        if match.end() > _SAMPLE_BYTES and len(lines) > (header_line or 0) + 2:
            break
    return lines


def _split_fields(text: str, delimiter: str, trims_start: bool = True) -> list[str]:
    try:
        cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=trims_start))
    except csv.Error:  # A cell longer than the csv module allows.
        cells = text.split(delimiter)
    check_width(len(cells) - (cells[-1:] == [""]))
    return cells or [""]


def _make_row(line: int, text: str, delimiter: str) -> Row:
    return Row(line, [cell.strip() for cell in _split_fields(text, delimiter)], text)


def _sample_rows(lines: list[str], delimiter: str) -> Iterator[Row]:
    opens_quote = re.compile(rf'(?:^|{re.escape(delimiter)})"[^"]*$')
    i = 0
    while i < len(lines):
        span = 1
        if lines[i].count('"') % 2 and opens_quote.search(lines[i]):
            closing = (n for n, line in enumerate(lines[i + 1 : i + 10], 2) if line.count('"') % 2)
            span = next(closing, 1)
        yield _make_row(i + 1, " ".join(lines[i : i + span]), delimiter)
        i += span


def _parse_rows(
    data: bytes, delimiter: str, layout: Layout
) -> tuple[pa.Table, np.ndarray, list[Row]]:
    """The rows of `layout.width` fields, their lines, and the rows of other widths."""
    start = _find_line_start(data, layout.first_line)
    if start == len(data):
        raise TableError("The file has no rows of data.")
    has_quotes = data.find(b'"', start) >= 0
    if has_quotes and delimiter != "\t" and data.find(f'{delimiter} "'.encode(), start) >= 0:
        # Arrow sees a quote only at the very start of a cell.
        quoted_cell = rf'(^|{re.escape(delimiter)}) *("[^"]*(?:""[^"]*)*")'.encode()
        data, start = re.sub(quoted_cell, rb"\1\2", data[start:], flags=re.MULTILINE), 0
    ragged_texts: dict[int, str] = {}

    def record_ragged_row(row: arrow_csv.InvalidRow) -> str:
        ragged_texts[row.number - 1] = row.text
        return "skip"

    names = [str(i) for i in range(layout.width)]
    try:
        cells = arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(data)[start:]),
            # One thread, as only then does Arrow number the rows that it sets aside.
            arrow_csv.ReadOptions(
                column_names=names, use_threads=False, block_size=max(1 << 20, layout.width << 12)
            ),
            arrow_csv.ParseOptions(
                delimiter=delimiter,
                quote_char='"' if has_quotes else False,
                newlines_in_values=has_quotes,
                ignore_empty_lines=False,
                invalid_row_handler=record_ragged_row,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid as error:
        raise TableError(
            'A row runs on for over a megabyte; look for a quote (") that is never closed.'
        ) from error

    total = len(cells) + len(ragged_texts)
    lines = np.arange(layout.first_line, layout.first_line + total)
    if not ragged_texts and not has_quotes:
        return cells, lines, []
    regular = np.delete(np.arange(total), list(ragged_texts))
    if has_quotes and _count_lines(data, start) > total:
        breaks = np.zeros(total, dtype=np.int64)
        for column in cells.columns:
            breaks[regular] += pc.count_substring_regex(column, _LINE_END).fill_null(0).to_numpy()
        for index, text in ragged_texts.items():
            breaks[index] = len(re.findall(_LINE_END, text))
        lines += np.cumsum(breaks) - breaks
        spans = {int(lines[i]): int(breaks[i]) for i in np.flatnonzero(breaks)}
        _check_quotes(data[start:].splitlines(), spans, delimiter, layout)
    ragged_rows = [_make_row(int(lines[i]), text, delimiter) for i, text in ragged_texts.items()]
    return cells, lines[regular], ragged_rows


def _count_lines(data: bytes, start: int) -> int:
    text = np.frombuffer(data, np.uint8)[start:]
    feeds = text == ord("\n")
    returns = 0
    if data.find(b"\r", start) >= 0:
        returns = int(np.count_nonzero((text[:-1] == ord("\r")) & ~feeds[1:]))
    return int(np.count_nonzero(feeds[:-1])) + returns + 1


def _check_quotes(body: list[bytes], spans: dict[int, int], delimiter: str, layout: Layout) -> None:
    """Refuse a quoted cell that has swallowed rows of data."""
    for line, breaks in spans.items():
        first = line - layout.first_line
        for text in body[first + 1 : first + 1 + breaks]:
            row = Row(line, [cell.strip() for cell in text.decode().split(delimiter)])
            values = row.get_cells(layout.value_columns)
            opener = body[first].decode().split(delimiter)
            both_whole = min(len(row.cells), len(opener)) >= layout.width
            if both_whole and values and all(map(is_value, values)):
                raise TableError(f'Line {line} opens a quote (") that it does not close.')


def _insert_ragged_rows(records: Records, rows: list[Row], delimiter: str) -> None:
    if not rows:
        return
    width = records.layout.width
    fields = (_split_fields(row.text, delimiter, trims_start=False) for row in rows)
    columns = zip(*((cells + [""] * width)[:width] for cells in fields), strict=True)
    padded = [pa.array([cell or None for cell in column], pa.string()) for column in columns]
    lines = np.concatenate([records.lines, [row.line for row in rows]])
    order = np.argsort(lines)
    cells = pa.concat_tables([records.cells, pa.table(padded, records.cells.column_names)])
    records.cells, records.lines = cells.take(order), lines[order]
    records.ragged_rows = {row.line: row for row in rows if row.filled_width}
