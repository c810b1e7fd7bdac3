"""Decide what each column of text holds, and convert it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gpkit.files import cells, numbers
from gpkit.files.dates import read_dates, read_seconds
from gpkit.files.messages import name_lines, quoted
from gpkit.files.options import ReadOptions
from gpkit.files.readings import Column, match_cells

_KINDS = {"number": cells.NUMBER_LIKE, "date": cells.DATE, "time": cells.TIME}
_KIND_SAMPLE_SIZE = 2000
_NUMBER_WITH_UNIT = (
    rf"^(?P<sign>-?)(?P<prefix>{cells.CURRENCY}?)(?P<number>{cells.NUMBER})"
    rf"(?P<suffix>{cells.UNIT_SUFFIX}|)$"
)


def convert_columns(
    columns: list[Column],
    options: ReadOptions,
    defaults: ReadOptions,
    delimiter: str | None,
    notes: list[str],
) -> None:
    """Set each column's `values`. `defaults` settle what `options` and the cells leave open."""
    missing = [*options.missing, *defaults.missing]
    for column in columns:
        if missing:
            _trim_cells(column, missing)
        numbers.parse_bare_column(column)
        if column.values is None:
            with column.recording_refusal():
                _classify_column(column)
    bare_names = {column.name for column in columns if column.values is not None}
    numeric = [column for column in columns if column.kind == "number"]
    numbers.convert_numbers(numeric, options.decimal, defaults.decimal, delimiter, notes)
    sentinels = numbers.parse_sentinels(missing) if missing else []
    for column in columns:
        with column.recording_refusal():
            _convert_temporal(column, options, defaults, notes)
        if column.kind == "text":
            text = pc.utf8_normalize(column.text, "NFC")
            if delimiter is None:
                text = pc.replace_substring_regex(text, r"[\s\pZ]+", " ")
                text = pc.replace_substring_regex(text, cells.STORED_FRACTION, r"\1")
            column.values = text.to_pandas().array
            continue
        is_unread = np.zeros(0, bool) if column.name in bare_names else pd.isna(column.values)
        if column.kind == "number" and sentinels:
            column.values = np.where(np.isin(column.values, sentinels), np.nan, column.values)
        if np.count_nonzero(is_unread) > column.text.null_count:
            _keep_stray_words(column, np.flatnonzero(is_unread), notes)


def mask_missing(text: pa.ChunkedArray, spellings: Sequence[str]) -> pa.ChunkedArray:
    words = pa.array([word.strip().lower() for word in spellings], pa.string())
    is_missing = pc.is_in(pc.utf8_lower(text) if any(spellings) else text, words)
    return pc.if_else(is_missing, None, text) if pc.any(is_missing).as_py() else text


def _trim_cells(column: Column, missing: Sequence[str]) -> None:
    column.text = mask_missing(pc.utf8_trim(pc.utf8_trim_whitespace(column.text), "\0"), missing)


def _classify_column(column: Column) -> None:
    """Set the `kind` and `unit`, and leave in `text` only what is to be converted."""
    _trim_cells(column, [""])
    labels, column.text = column.text, mask_missing(column.text, sorted(cells.MISSING))
    numbers.parse_bare_column(column)
    if column.values is not None:
        return
    present = column.text.drop_null()
    sample = present.take(np.arange(0, len(present), 1 + len(present) // _KIND_SAMPLE_SIZE))
    # Counting each spelling once too keeps a column with many "n.d." numeric.
    parts = (sample, sample.unique())
    kinds = (k for k in _KINDS if any(match_cells(part, _KINDS[k]).mean() >= 0.5 for part in parts))
    column.kind = next(kinds, "text")
    if pc.index(present, cells.UNCALCULATED).as_py() >= 0:
        raise column.make_error(
            match_cells(column.text, cells.UNCALCULATED),
            "stands for a formula with no stored result; save the workbook from a spreadsheet "
            "program, or leave the cell out with --ignore or --last-line.",
        )
    if column.kind == "number":
        _extract_unit(column)
    if column.kind == "text" and column.text.null_count > labels.null_count:
        # Among labels, "Na" is sodium, and "-" is the opposite of "+".
        is_label = pc.is_in(labels, pa.array(["Na", "-", "--", "Nan", "Nat"]))
        column.text = pc.if_else(is_label, labels, column.text)


def _extract_unit(column: Column) -> None:
    """Remove a unit that every number carries, as in 5%, $5 or 5 mg."""
    text = column.text
    if match_cells(text[:100], cells.NUMBER).any() or match_cells(text, cells.NUMBER).any():
        return  # Beside bare numbers, a cell with a unit is a stray word.
    sign, prefix, number, suffix = pc.extract_regex(text, _NUMBER_WITH_UNIT).flatten()
    cell_units = pc.binary_join_element_wise(prefix, pc.utf8_trim_whitespace(suffix), "")
    units = cell_units.drop_null().unique().to_pylist()
    if len(units) == 1:
        column.text = pc.coalesce(pc.binary_join_element_wise(sign, number, ""), text)
        column.unit, column.has_unit_in_cells = units[0], True
    elif units and all(map(cells.is_unit, units)):
        raise column.make_error(
            pc.not_equal(cell_units, units[0]).fill_null(False).to_numpy(),
            f"is not in {quoted(units[0])} like the cells above it; convert the column to one "
            "unit, or leave it out with --ignore.",
        )
    else:
        column.kind = "text"


def _convert_temporal(
    column: Column, options: ReadOptions, defaults: ReadOptions, notes: list[str]
) -> None:
    if column.kind == "date":
        first_year = options.first_year or defaults.first_year
        column.values = read_dates(column, options.date_order, defaults.date_order, first_year)
    elif column.kind == "time":
        column.values = read_seconds(column, options.time_format, defaults.time_format)
        column.unit, column.has_unit_in_cells = "s", True
        row = int(np.argmax(np.nan_to_num(column.values) != 0))
        notes.append(
            f"Column {quoted(column.name)} holds times, read as seconds from 0:00: "
            f"{column.text[row].as_py()} is {column.values[row]:.10g}."
        )


def _keep_stray_words(column: Column, unread_rows: np.ndarray, notes: list[str]) -> None:
    """Leave a cell that could not be read as its text, so that it cannot pass for a gap."""
    unread = column.text.take(unread_rows)
    rows = unread_rows[match_cells(unread, "(?s).+") & ~match_cells(unread, "(?i)[-+]?nan")]
    if not len(rows):
        return
    words = column.text.take(rows).to_pylist()
    column.values = pd.Series(column.values).to_numpy(dtype=object, copy=True)
    column.values[rows] = words
    notes.append(
        f"Column {quoted(column.name)} has text among its {column.kind}s, "
        f"such as {quoted(words[0])}, on {name_lines(column.lines[rows])}."
    )
