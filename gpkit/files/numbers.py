"""Read columns of text as numbers, exactly, with either decimal mark."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpkit.files import cells
from gpkit.files.messages import quoted
from gpkit.files.readings import Column, choose_reading, match_cells

_OTHER_MARK = {".": ",", ",": "."}
_SWAP_MARKS = bytes.maketrans(b",.", b".,")
_MARK_SAMPLE_SIZE = 200


def parse_plain(text: pa.ChunkedArray) -> np.ndarray | None:
    """The column as floats, if every cell is empty or a number as programs write them."""
    # Arrow's pool reuses the memory that parsing freed, which spares the system zeroing more.
    values = np.frombuffer(pa.allocate_buffer(8 * len(text)), np.float64)
    start = 0
    try:
        for chunk in text.chunks:
            part = chunk.cast(pa.float64()).to_numpy(zero_copy_only=False)
            values[start : start + len(part)] = part
            start += len(part)
    except pa.ArrowInvalid:
        return None
    return values


def _parse_plain_commas(text: pa.ChunkedArray) -> np.ndarray | None:
    """`parse_plain`, for cells with decimal commas. A cell with a point is then no number."""

    def swapped(chunk: pa.StringArray) -> pa.StringArray:
        # All cells' bytes at once, which is far faster than Arrow's replacing in each.
        validity, offsets, data = chunk.buffers()
        buffers = [validity, offsets, pa.py_buffer(bytes(data or b"").translate(_SWAP_MARKS))]
        return pa.Array.from_buffers(chunk.type, len(chunk), buffers, offset=chunk.offset)

    return parse_plain(pa.chunked_array(map(swapped, text.chunks), text.type))


def parse_numbers(text: pa.ChunkedArray, mark: str) -> np.ndarray:
    """The column as floats, with NaN where a cell is no number with this decimal `mark`."""
    if (values := (parse_plain if mark == "." else _parse_plain_commas)(text)) is not None:
        return values
    is_number = match_cells(text, cells.number_pattern(mark))
    part = pc.replace_substring(text.filter(is_number), _OTHER_MARK[mark], "")
    for old, new in [(cells.GROUP_SPACE, ""), (",", "."), ("[−–]", "-"), ("[dD]", "e")]:
        part = pc.replace_substring_regex(part, old, new)
    values = np.full(len(text), np.nan)
    values[is_number] = part.cast(pa.float64()).to_numpy()
    return values


def parse_sentinels(missing: Iterable[str]) -> list[float]:
    """The numbers among the spellings of a missing value, which stand for any equal number."""
    text = pa.chunked_array([[word.strip() for word in missing]], pa.string())
    text = text.filter(~match_cells(text, cells.AMBIGUOUS_NUMBER))
    values = np.fmax(parse_numbers(text, "."), parse_numbers(text, ","))
    return values[~np.isnan(values)].tolist()


def parse_bare_column(column: Column) -> None:
    """The fast path: set `values` if the cells have no thousands marks, units or words."""
    column.values = parse_plain(column.text)
    mark = "," if column.values is None else "."
    for cell in column.text[:_MARK_SAMPLE_SIZE].to_pylist():
        if cell and mark in cell and not re.fullmatch(cells.AMBIGUOUS_NUMBER, cell):
            if mark == ",":
                column.values = _parse_plain_commas(column.text)
            column.mark = None if column.values is None else mark
            return


def convert_numbers(
    columns: list[Column],
    given_mark: str | None,
    default_mark: str | None,
    delimiter: str | None,
    notes: list[str],
) -> None:
    """Set each column's `values`. One that does not show its decimal mark follows the others.

    `delimiter` is None for a workbook, whose stored numbers say nothing about its text cells.
    """
    if delimiter is None:
        for column in columns:
            column.values = None
    readings = {c.name: _read_both_ways(c, delimiter) for c in columns if c.values is None}
    shown_marks = {c.mark for c in columns if c.mark}
    table_mark = next(iter(shown_marks)) if len(shown_marks) == 1 else default_mark
    for column in columns:
        is_settled = column.mark is not None and given_mark in (None, column.mark)
        if column.values is not None and (is_settled or not _contains(column.text, ".,")):
            continue
        mark = table_mark
        if not (mark or shown_marks) and _has_conventional_points(column.text, delimiter):
            mark = "."
        if column.values is not None and column.mark != "," and (given_mark or mark) == ".":
            continue
        by_mark = readings.pop(column.name, None) or _read_both_ways(column, delimiter)
        with column.recording_refusal():
            flags = {".": "--decimal .", ",": "--decimal ,"}
            column.values = choose_reading(column, by_mark, flags, given_mark, mark, can_mix=True)
            grouped = np.flatnonzero(abs(column.values) > abs(np.fmin(*by_mark.values())))
            if len(grouped) and not given_mark and not column.mark:
                notes.append(
                    f"Read {column.text[grouped[0]]} in column {quoted(column.name)} as "
                    f"{column.values[grouped[0]]:g}; --decimal changes that."
                )


def _read_both_ways(column: Column, delimiter: str | None) -> dict[str, np.ndarray]:
    """The values under each decimal mark. Sets `column.mark` if only one explains all numbers."""
    point, comma = parse_numbers(column.text, "."), parse_numbers(column.text, ",")
    if delimiter is None:
        is_stored = np.isnan(comma) & match_cells(column.text, "[^,]*e[-+]?[0-9]+")
        comma = np.where(is_stored, point, comma)
    needs_point, needs_comma = (
        np.isnan(a) > np.isnan(b) for a, b in [(comma, point), (point, comma)]
    )
    column.mark = None
    if needs_point.any() != needs_comma.any():
        column.mark = "." if needs_point.any() else ","
    return {".": point, ",": comma}


def _contains(text: pa.ChunkedArray, marks: str) -> bool:
    buffers = (bytes(chunk.buffers()[2] or b"") for chunk in text.chunks)
    return any(mark in content for content in buffers for mark in marks.encode())


def _has_conventional_points(text: pa.ChunkedArray, delimiter: str | None) -> bool:
    """Is 1.234 a decimal fraction here, though no cell of the table proves it?

    A comma `delimiter` goes with decimal points, and a semicolon with decimal commas. Otherwise
    a fixed number of decimals explains the point only if every cell has one.
    """
    if delimiter == ";" or _contains(text, ","):
        return False
    return delimiter == "," or not match_cells(text, f"{cells.SIGN}[0-9]{{1,3}}").any()
