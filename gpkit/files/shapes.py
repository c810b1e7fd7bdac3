"""Rows, the blocks that they form, and the shape that the rows of a table share."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise

from gpkit.files.cells import (
    is_date,
    is_number,
    is_placeholder,
    is_unit,
    is_value,
    is_word,
)

MIN_TABLE_ROWS = 3  # a shorter block may be a list of settings
_SHAPE_SAMPLE_CELLS = 2000
_MAX_SETTING_LINES = 30


@dataclass
class Row:
    line: int
    cells: list[str]
    text: str = ""

    @property
    def filled_width(self) -> int:
        """The number of cells, without the empty ones at the end."""
        return next((i for i in range(len(self.cells), 0, -1) if self.cells[i - 1]), 0)

    def get_cells(self, columns: list[int]) -> list[str]:
        return [self.cells[i] if i < len(self.cells) else "" for i in columns]


@dataclass
class Layout:
    first_line: int
    width: int
    value_columns: list[int]
    """The columns that hold numbers, dates or times."""
    has_labels: bool
    """Whether the first column holds words."""
    is_aligned: bool
    """Whether only spaces separate the cells."""
    has_comments: bool = True
    """False when a mark such as # starts the labels of the rows."""
    header: Row | None = None
    units: Row | None = None
    names: list[str] = field(default_factory=list)


def has_value(row: Row) -> bool:
    return any(map(is_value, row.cells))


def split_blocks(rows: list[Row]) -> list[list[Row]]:
    """Runs of rows with values. A blank line ends one only if the rows change shape there."""

    def get_shape(row: Row) -> tuple[int, bool]:
        return row.filled_width, is_word(row.cells[0])

    blocks: list[list[Row]] = [[]]
    for row in rows:
        last = blocks[-1][-1] if blocks[-1] else row
        if not has_value(row):
            blocks.append([])
        elif row.line > last.line + 1 and get_shape(row) != get_shape(last):
            blocks.append([row])
        else:
            blocks[-1].append(row)
    return [block for block in blocks if block] or [rows]


def find_named_tables(
    rows: list[Row], blocks: list[list[Row]], is_aligned: bool
) -> list[tuple[Row, list[Row]]]:
    """The blocks that have several columns of values under names, each with its header."""
    tables = []
    for block in blocks if len(blocks) > 1 else []:
        if len(block) >= MIN_TABLE_ROWS and weigh_block(block) > len(block):
            shape = measure_block(block[:MIN_TABLE_ROWS], is_aligned)
            above = [row for row in rows if row.line < block[0].line][-2:]
            tables += [(row, block) for row in above if is_heading(row, shape)][:1]
    return tables


def weigh_block(block: list[Row]) -> int:
    """Width counts twice, since a preamble can be longer than the table but is narrow."""
    second_cells = [cell for row in block[:_MAX_SETTING_LINES] for cell in row.cells[1:2]]
    if any(map(is_number, second_cells)) and any(map(is_date, second_cells)):
        return 0  # Settings differ in kind from line to line.
    return len(block) * sum(map(is_value, block[len(block) // 2].cells)) ** 2


def measure_block(block: list[Row], is_aligned: bool) -> Layout:
    # The later rows are past any titles.
    rows = block[-max(10, _SHAPE_SAMPLE_CELLS // len(block[-1].cells)) :]
    marked = [(row, [i for i, cell in enumerate(row.cells) if is_value(cell)]) for row in rows]
    votes: Counter[int] = Counter()
    for row, columns in marked:
        votes[len(row.cells)] += 1000 * len(columns) ** 2 + len(row.cells)
    width = votes.most_common(1)[0][0]
    marked = [(row, columns) for row, columns in marked if len(row.cells) == width]
    value_counts = Counter(i for _, columns in marked for i in columns)
    word_counts = Counter(
        i for row, _ in marked for i in {0, *value_counts} if is_word(row.cells[i])
    )
    value_columns = sorted(i for i in value_counts if value_counts[i] >= word_counts[i])
    has_labels = 0 not in value_columns and word_counts[0] > 0
    return Layout(block[0].line, width, value_columns, has_labels, is_aligned)


def find_first_data_row(rows: list[Row], layout: Layout) -> int:
    def has_shape(row: Row) -> bool:
        width = layout.width
        return len(row.cells) == width or (not layout.is_aligned and row.filled_width == width)

    def is_complete(row: Row) -> bool:
        cells = row.get_cells(layout.value_columns)
        has_words = any(map(is_word, cells if layout.has_labels else [row.cells[0], *cells]))
        return 2 * sum(map(is_value, cells)) > len(cells) and not has_words

    def is_partial(row: Row) -> bool:
        cells = row.get_cells(layout.value_columns)
        return not cells or any(map(is_value, cells))

    for test in (is_complete, is_partial):
        for i, row in enumerate(rows):
            if has_shape(row) and test(row) and not _is_setting(rows, i, layout):
                return i
    return 0


def _is_setting(rows: list[Row], index: int, layout: Layout) -> bool:
    """Is this a line like "Gain,5", above a header that a blank line sets apart?"""
    if rows[index].filled_width != 2 or not is_word(rows[index].cells[0]):
        return False
    end = min(index + _MAX_SETTING_LINES, len(rows) // 2 + 2, len(rows) - 1)
    return rows[index].cells[0].endswith((":", "=")) or any(
        after.line > before.line + 1
        and len(after.cells) == layout.width
        and is_heading(after, layout)
        and all(after.cells != earlier.cells for earlier in rows[:index])
        for before, after in pairwise(rows[index:end])
    )


def is_heading(row: Row, layout: Layout) -> bool:
    """Does the row name every column of values? The first may be a nameless index."""
    cells = row.get_cells([i for i in layout.value_columns if i or row.cells[0]])
    if layout.is_aligned and len(row.cells) != layout.width:
        return False
    return all(cells) and any(map(is_word, cells)) and not any(map(is_value, cells))


def has_only_placeholders(row: Row, layout: Layout) -> bool:
    """Is this a row of data without measurements, such as "blank,ND,ND"?"""
    words = list(filter(is_word, row.get_cells(layout.value_columns)))
    is_repeated = len(words) > 1 and len(set(words)) == 1 and not is_unit(words[0])
    return all(map(is_placeholder, words)) or (is_repeated and all(row.cells[: layout.width]))
