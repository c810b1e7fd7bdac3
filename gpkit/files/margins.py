"""The invariant of a table: it is one block of rows of one shape.

Comments, repeated headers and whatever lies below the block are not data, and the notes name them.
"""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpkit.files.cells import COMMENT, MISSING, UNCALCULATED, VALUE, is_number, is_word
from gpkit.files.columns import mask_missing
from gpkit.files.messages import TableError, counted, name_lines
from gpkit.files.readings import match_cells, select_cells
from gpkit.files.records import Records
from gpkit.files.shapes import Row, has_only_placeholders
from gpkit.files.summaries import find_summary_rows, match_summary_labels

# The kinds of row. `_NO_VALUES` is a row of data that has only labels, gaps and stray words.
_VALUES, _NO_VALUES, _BLANK, _COMMENT, _REPEATED_HEADER, _PROSE, _OTHER_HEADER = range(7)


def select_rows(
    records: Records, has_given_end: bool, keeps_all_rows: bool, notes: list[str]
) -> np.ndarray:
    """Remove from `records` the rows that are not data.

    With `keeps_all_rows`, totals and comments that have the table's shape stay. Returns the mask
    of those among the remaining rows.
    """
    layout, lines = records.layout, records.lines
    is_ragged = _select_lines(lines, records.ragged_rows)
    first = records.cells.column(0)
    first_values = np.zeros(len(lines), bool) if layout.has_labels else find_values(first)
    first_words = _find_words(first, ~first_values, layout.has_labels)
    kinds = _classify_rows(records, is_ragged, first_values, first_words)
    is_data = kinds <= _NO_VALUES
    end = next_block = len(lines)
    if has_given_end:
        is_data |= kinds == _OTHER_HEADER
    elif kinds.any() or is_ragged.any():
        end, next_block = _find_end(records, kinds, is_ragged, first_words)
        is_data[end:] = False
    if not has_given_end and (first_words.any() or first.null_count):
        find_summaries = match_summary_labels if keeps_all_rows else find_summary_rows
        is_data &= ~find_summaries(records, is_data)
    is_kept = is_data
    if keeps_all_rows:
        is_kept = is_data | _find_extra_rows(records, kinds, is_ragged, first_words, end)
        is_kept[next_block:] = False
    if not is_kept.any():
        raise TableError("The file has no rows of data.")

    is_skipped = ~is_kept & (kinds != _BLANK)
    if is_skipped.any():
        is_below = lines > lines[is_kept][-1]
        if (rows := is_skipped & ~is_below).any():
            notes.append(f"Skipped comments, totals or headers on {name_lines(lines[rows])}.")
        if (rows := is_skipped & is_below).any():
            notes.append(
                f"Skipped totals or text below the data, on {name_lines(lines[rows])}; "
                "--last-line sets the end."
            )
    if not is_kept.all():
        records.cells, records.lines = records.cells.filter(is_kept), lines[is_kept]
    _check_widths(records)
    return ~is_data[is_kept]


def _find_extra_rows(
    records: Records, kinds: np.ndarray, is_ragged: np.ndarray, first_words: np.ndarray, end: int
) -> np.ndarray:
    """Mask of the rows that could be rows of the table, though a fit skips them."""
    layout, is_inside = records.layout, np.arange(len(kinds)) < end
    if layout.width == 1:  # Here a blank line is a missing value, and a comment is no row.
        return (kinds == _BLANK) & is_inside & np.logical_or.accumulate(kinds != _BLANK)
    is_short = _select_lines(
        records.lines, [r.line for r in records.ragged_rows.values() if len(r.cells) < layout.width]
    )
    is_partial = (kinds == _VALUES) & (layout.has_labels | ~first_words)
    is_partial |= (kinds == _PROSE) & is_inside & layout.has_labels
    is_complete = ~is_ragged & (kinds != _BLANK) & (kinds != _REPEATED_HEADER)
    return is_complete | (is_short & is_partial & (not layout.is_aligned))


def _select_lines(lines: np.ndarray, selected: Collection[int]) -> np.ndarray:
    return np.isin(lines, list(selected)) if selected else np.zeros(len(lines), dtype=bool)


def find_values(text: pa.ChunkedArray) -> np.ndarray:
    """Mask of the cells that hold a number, a date or a time."""
    masks = [np.zeros(0, dtype=bool)]
    for chunk in text.chunks:
        # The first and last bytes settle most cells, at a fraction of a pattern's cost.
        _, offsets, data = chunk.buffers()
        ends = np.frombuffer(offsets, np.int32, len(chunk) + 1, 4 * chunk.offset)
        content = np.frombuffer(data or b" ", np.uint8)
        first, last = (content.take(i, mode="clip") for i in (ends[:-1], ends[1:] - 1))
        is_numeric = (first - ord("+") <= ord("9") - ord("+")) & (first != ord("/"))
        masks.append(is_numeric & (last - ord("0") <= 9) & (ends[1:] > ends[:-1]))
    is_value = np.concatenate(masks)
    if len(rest := np.flatnonzero(~is_value & text.is_valid().to_numpy())):
        is_value[rest] = match_cells(text.take(rest), rf"\s*(?:{VALUE})\s*")
    return is_value


def find_blanks(text: pa.ChunkedArray) -> np.ndarray:
    return pc.or_kleene(text.is_null(), pc.utf8_is_space(text)).to_numpy()


def _find_words(text: pa.ChunkedArray, is_word: np.ndarray, has_labels: bool) -> np.ndarray:
    """Narrow the mask `is_word` to the cells that are not missing."""
    if has_labels:
        return text.is_valid().to_numpy()
    if is_word.any():
        rest = mask_missing(pc.utf8_trim_whitespace(text.filter(is_word)), sorted(MISSING))
        is_word[is_word] = rest.is_valid().to_numpy()
    return is_word


def _classify_rows(
    records: Records, is_ragged: np.ndarray, first_values: np.ndarray, first_words: np.ndarray
) -> np.ndarray:
    layout, columns = records.layout, records.cells.columns
    kinds = np.zeros(len(is_ragged), dtype=np.int8)
    rows = np.flatnonzero(~first_values)
    for i in layout.value_columns:
        if i and len(rows):
            text = columns[i] if len(rows) == len(kinds) else columns[i].take(rows)
            rows = rows[~find_values(text)]
    kinds[rows] = _NO_VALUES
    # Rows with only labels and gaps can be many, so just those that may be text are inspected.
    is_suspect = is_ragged | (first_words & (not layout.has_labels))
    for i in layout.value_columns if len(rows) else []:
        is_suspect[rows] |= ~find_blanks(columns[i].take(rows))
    for column in columns:
        if len(rows):
            rows = rows[find_blanks(column.take(rows))]
    kinds[rows[~is_ragged[rows]]] = _BLANK

    headings = [row.cells[: row.filled_width] for row in (layout.header, layout.units) if row]
    headings = [cells for cells in headings if any(map(is_word, cells))]
    is_suspect = (kinds == _NO_VALUES) & (is_suspect | np.r_[False, kinds[:-1] == _BLANK])
    labels = columns[0].unique() if first_words.any() else pa.array([], pa.string())
    first_names = pa.array([cells[0] for cells in headings], pa.string())
    is_name = pc.is_in(pc.utf8_trim_whitespace(labels), first_names)
    is_suspect |= select_cells(columns[0], labels.filter(is_name))
    for index, row in zip(np.flatnonzero(is_suspect), records.get_rows(is_suspect), strict=True):
        if layout.value_columns and row.cells[: row.filled_width] in headings:
            kinds[index] = _REPEATED_HEADER
        elif any(map(is_number, row.cells)):
            kinds[index] = _VALUES
        elif kinds[index] == _NO_VALUES:
            is_set_apart = bool(index) and kinds[index - 1] in (_BLANK, _PROSE)
            kinds[index] = _classify_text_row(records, row, is_set_apart)
    if layout.has_comments:
        words = mask_missing(labels, [*MISSING, UNCALCULATED])
        comments = words.filter(match_cells(words, f"(?s){COMMENT}.*"))
        kinds[select_cells(columns[0], comments)] = _COMMENT
    return kinds


def _classify_text_row(records: Records, row: Row, is_set_apart: bool) -> int:
    layout = records.layout
    words = list(filter(is_word, row.cells))
    if not words or not layout.value_columns or layout.width == 1:
        return _PROSE if words and len(row.cells) > layout.width else _NO_VALUES
    is_ragged = row.line in records.ragged_rows
    is_foreign = is_set_apart or layout.value_columns[0] == 0
    if is_foreign and len(set(words)) > 1 and not has_only_placeholders(row, layout):
        return _OTHER_HEADER if is_set_apart or not is_ragged else _PROSE
    if row.filled_width == 1 and is_foreign:
        return _PROSE
    return _PROSE if is_ragged else _NO_VALUES


def _find_end(
    records: Records, kinds: np.ndarray, is_ragged: np.ndarray, first_words: np.ndarray
) -> tuple[int, int]:
    """The index after the table's last row, and the index where another block starts."""
    layout, row_count = records.layout, len(kinds)
    if not layout.value_columns:
        return row_count, row_count
    has_values, is_title = kinds == _VALUES, kinds >= _PROSE
    # A section is a run of blank lines and text, with the rows of values that follow it.
    is_separator = (kinds == _BLANK) | is_title
    sections = np.cumsum(is_separator & ~np.r_[True, is_separator[:-1]])
    is_titled = np.bincount(sections, is_title) > 0
    is_narrow = find_blanks(records.cells.column(layout.value_columns[-1]))
    starts_with_value = layout.value_columns[0] == 0
    is_irregular = is_ragged | is_titled[sections]
    is_foreign = first_words & (
        starts_with_value
        | (is_irregular & (not layout.has_labels))
        | (is_ragged & layout.is_aligned)
    )
    is_regular = has_values & ~is_foreign & ~(is_narrow & is_irregular)
    is_empty = np.bincount(sections, has_values) == 0
    continues_table = (np.bincount(sections, is_regular) > 0) | (is_empty & ~is_titled)
    continues_table[0] = True
    starts_block = is_titled & ~continues_table
    starts_block[sections[(kinds == _OTHER_HEADER) & ~is_ragged]] = True
    starts_block &= ~is_empty
    next_block = int(np.argmax(np.r_[starts_block[sections], True]))

    is_member = continues_table[sections] & (kinds <= _NO_VALUES) & ~(is_ragged & is_foreign)
    members = np.flatnonzero(is_member[:next_block])
    end = int(members[has_values[members]].max(initial=-1)) + 1
    trailing = members[members >= end]
    for index, row in zip(trailing, records.get_rows(trailing), strict=True):
        if not index or not any(map(is_word, row.get_cells(layout.value_columns))):
            end = index + 1  # Gaps are data, but words in place of every value are a footer.
    if (is_regular & ~is_ragged)[next_block:].any():
        title_line = records.lines[next_block + is_title[next_block:].argmax()]
        raise TableError(
            f"Line {title_line} starts a second table; give --last-line "
            f"{records.lines[max(end - 1, 0)]} for the first, or --header-line for another."
        )
    return end, next_block


def _check_widths(records: Records) -> None:
    """Refuse a row with more fields than there are names, or an aligned row with fewer."""
    layout = records.layout
    width = min(len(layout.names) or layout.width, layout.width)
    ragged_rows = records.ragged_rows.values()
    wrong_lines = [r.line for r in ragged_rows if r.filled_width > width or layout.is_aligned]
    is_wrong = _select_lines(records.lines, wrong_lines)
    for column in records.cells.columns[width:]:
        is_wrong |= ~find_blanks(column)
    if is_wrong.any():
        [row] = records.get_rows(np.flatnonzero(is_wrong)[:1])
        expected = (
            f"the header has {counted(width, 'name')}" if layout.names else f"others have {width}"
        )
        raise TableError(
            f"Line {row.line} has {counted(row.filled_width, 'field')}, but {expected}; quote any "
            "cell that holds the delimiter, or give --delimiter, --header-line or --last-line."
        )
