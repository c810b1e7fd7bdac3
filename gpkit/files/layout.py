"""Find, in the first lines of a file, the table's names, units and first line."""

import re
from itertools import pairwise

from gpkit.files.cells import (
    MISSING,
    is_comment,
    is_number,
    is_unit,
    is_value,
    is_word,
)
from gpkit.files.messages import TableError
from gpkit.files.shapes import (
    Layout,
    Row,
    find_first_data_row,
    find_named_tables,
    has_only_placeholders,
    has_value,
    is_heading,
    measure_block,
    split_blocks,
    weigh_block,
)

SAMPLE_LINES = 1000


def find_layout(rows: list[Row], header_line: int | None, is_aligned: bool) -> Layout:
    """`rows` has no blank rows."""
    body = [row for row in rows if not is_comment(row.cells[0])]
    last_cells = rows[-1].cells[1:]
    has_comments = any(map(has_value, body)) or not any(map(is_number, last_cells))
    body = [row for row in (body if has_comments else rows) if row.line > (header_line or 0)]
    if not body:
        raise TableError("The file has no rows of data.")
    blocks = split_blocks(body)
    tables = [] if header_line else find_named_tables(body, blocks, is_aligned)
    heaviest = max(reversed(blocks), key=lambda b: (weigh_block(b), not is_word(b[0].cells[0])))
    main = blocks[0] if header_line else heaviest
    # A narrower block with no names of its own is an appendix to a table above it.
    if tables and main not in (block for _, block in tables):
        first = tables[0][1]
        if first[0].line < main[0].line and first[0].filled_width > main[0].filled_width:
            main = first
    layout = measure_block(main, is_aligned)
    layout.has_comments = has_comments

    start = find_first_data_row(body, layout)
    if header_line:
        _use_given_header(layout, rows, body[0], header_line)
    elif header_line is None and not layout.value_columns:
        layout.header = body[start]
    elif header_line is None:
        above = [row for row in rows if row.line < body[start].line and is_comment(row.cells[0])]
        _find_header(layout, body[:start], list(map(_strip_comment_mark, above)))
        if layout.header is None:
            _check_headless(layout, body, start)
    layout.first_line = _find_first_line(layout, body, start)
    if header_line is None:
        _check_no_table_above(layout, tables)
    if layout.header:
        layout.names = _get_names(layout.header, [r for r in body if r.line >= layout.first_line])
    return layout


def _find_header(layout: Layout, above: list[Row], comments: list[Row]) -> None:
    def can_be_header(row: Row) -> bool:
        if layout.is_aligned and len(row.cells) != layout.width:
            return False
        if any(map(is_number, row.cells[layout.width :])):
            return False
        is_wide = sum(map(bool, row.cells)) >= min(2, layout.width)
        return is_wide and any(map(is_word, row.get_cells(layout.value_columns)))

    above = [_split_names(row, layout.width, layout.is_aligned) for row in above]
    comments = [_split_names(row, layout.width, layout.is_aligned) for row in comments]
    candidates = list(filter(can_be_header, above))
    named = [row for row in candidates if not has_only_placeholders(row, layout)]
    commented = [c for c in comments if c.filled_width == layout.width and can_be_header(c)]
    if any(is_heading(row, layout) for row in named):
        candidates = named
    if not (candidates := candidates or commented):
        return
    block = [candidates.pop()]
    while candidates and candidates[-1].line == block[0].line - 1:
        block.insert(0, candidates.pop())

    for names, units in pairwise(block[-3:]):
        if _are_units(units, names, layout):
            layout.header, layout.units = names, units
            return
    headings = [row for row in block if is_heading(row, layout)]
    header = layout.header = (headings or block)[-1]
    complete = [row for row in headings if len(set(row.cells) - {""}) == layout.width]
    if layout.has_labels and layout.width > 2 and len(complete) > 1:
        raise _make_header_error(complete[-2], complete[-1])
    percents = [row for row in comments if row.cells[0] == "%"]  # a unit, or a comment mark
    following = [row for row in above + percents if row.line == header.line + 1]
    if following and _are_units(following[0], header, layout):
        layout.units = following[0]


def _make_header_error(first: Row, second: Row) -> TableError:
    return TableError(
        f"Lines {first.line} and {second.line} could each hold the names of the columns; "
        f"give --header-line {first.line} or --header-line {second.line}."
    )


def _are_units(row: Row, header: Row, layout: Layout) -> bool:
    cells = row.get_cells(layout.value_columns)
    units = [cell for cell in cells if cell]
    names = header.get_cells([i for i in layout.value_columns if i])
    if row.filled_width > len(header.cells) or not all(names):
        return False
    if not any(map(is_word, units)):
        return layout.width > 1 and set(row.cells) - {""} == {"-"}
    if any(is_value(cell) and cell != "1" for cell in units):
        return False
    if len(set(names)) < len(names) and len(set(units)) == len(cells):
        return False  # Group names repeat; the names below them do not.
    known_count = sum(map(is_unit, units))
    is_known = 2 * known_count > len(units) or (known_count > 0 and len(set(units)) < len(cells))
    return is_known and not has_only_placeholders(row, layout)


def _use_given_header(layout: Layout, rows: list[Row], following: Row, line: int) -> None:
    header = next((row for row in rows if row.line == line), None)
    if header is None:
        raise TableError(f"--header-line is {line}, but that line is blank.")
    layout.header = _split_names(_strip_comment_mark(header), layout.width, is_aligned=False)
    has_values = any(map(is_value, following.get_cells(layout.value_columns)))
    has_label = layout.has_labels and is_word(following.cells[0])
    is_data = has_values or has_label or has_only_placeholders(following, layout)
    if not is_data or _are_units(following, layout.header, layout):
        layout.units = following


def _find_first_line(layout: Layout, rows: list[Row], start: int) -> int:
    """Rows with gaps or stray words may come before `start`, the first complete one."""
    last_heading = layout.units or layout.header
    if last_heading is None:
        while start and len(rows[start - 1].cells) == layout.width:
            if not any(map(is_value, rows[start - 1].get_cells(layout.value_columns))):
                break
            start -= 1
        return rows[start].line
    first_line = last_heading.line + 1
    for row in (row for row in rows[:start] if row.line >= first_line):
        if any(map(is_value, row.get_cells(layout.value_columns))):
            break
        is_rule = all(re.fullmatch(r"[-=_:+]{2,}|", cell) for cell in row.cells)
        is_labelled = layout.has_labels and is_word(row.cells[0]) and not layout.units
        if is_rule or not (is_labelled or has_only_placeholders(row, layout)):
            first_line = row.line + 1
    return first_line


def _check_no_table_above(layout: Layout, tables: list[tuple[Row, list[Row]]]) -> None:
    """Refuse to skip a block that could be the table. A narrow one with labels lists settings."""
    top = layout.header or Row(layout.first_line, [])
    for header, block in tables:
        is_settings = is_word(block[0].cells[0]) and block[0].filled_width < layout.width
        if block[-1].line < top.line and not is_settings:
            raise _make_header_error(header, top)


def _check_headless(layout: Layout, rows: list[Row], start: int) -> None:
    """Refuse a table whose header may have been taken for a title or for data."""
    first, rest = rows[start], rows[start + 1 : start + 20]
    cells = first.get_cells(layout.value_columns)
    if len(cells) > 1 and rest and all(map(str.isdecimal, cells)):
        is_rising = all(float(a) < float(b) for a, b in pairwise(cells))
        later = [cell for row in rest for cell in row.get_cells(layout.value_columns)]
        if is_rising and 4 * sum(map(str.isdecimal, later)) < len(later):
            raise TableError(
                f"Line {first.line} could hold names or data; "
                f"give --header-line {first.line} for names, or --header-line 0 for data."
            )
    is_split = all(re.fullmatch(r"-?\d+ \d+", " ".join(row.cells)) for row in [first, *rest])
    if start and not layout.is_aligned and is_split and len(rows[start - 1].cells) == 1:
        raise TableError(
            f"Line {first.line} could be two columns or one number with a decimal comma; "
            "give --header-line 0 for two columns, or --decimal , for one."
        )


def _strip_comment_mark(row: Row) -> Row:
    if not is_comment(row.cells[0]):
        return row
    return Row(row.line, [row.cells[0].lstrip("#%/! ") or row.cells[0], *row.cells[1:]])


def _split_names(row: Row, width: int, is_aligned: bool) -> Row:
    """Split names that are spaced otherwise than the data, if that gives one for each column."""
    cells = row.cells
    if len(cells) == width + 1 and is_comment(cells[0]):
        cells = cells[1:]
    elif len(cells) == 1:
        cells = re.split(r"\s{2,}", cells[0])
    elif is_aligned and len(cells) > width:
        cells = re.sub(r"\t(?=[(\[])", " ", "\t".join(cells).lstrip("#%!\t")).split("\t")
    elif is_aligned and len(cells) == width - 1 and all(map(is_word, cells)) and width > 2:
        cells = ["", *cells]  # R and pandas print row labels with no name above them.
    return Row(row.line, cells) if len(cells) == width else row


def _get_names(header: Row, rows: list[Row]) -> list[str]:
    """The header's cells, after an empty name if R wrote row labels with none above them."""
    rows = rows[:50]
    labels = [row.cells[0] for row in rows]
    is_numbered = labels == [str(i + 1) for i in range(len(labels))]
    is_worded = all(is_word(label) or label.lower() in MISSING for label in labels)
    has_extra_field = bool(rows) and all(len(row.cells) == len(header.cells) + 1 for row in rows)
    # An unquoted comma inside a number adds a field too.
    has_split_numbers = '"' not in header.text and all(
        re.search(r",-?\d+,\d+(\.\d+)?(,|$)", row.text) for row in rows
    )
    if has_extra_field and any(row.cells[-1] for row in rows) and not has_split_numbers:
        return ["", *header.cells] if is_numbered or is_worded else header.cells
    return header.cells
