"""Choose the delimiter of a text table, and give a table aligned with spaces a plain one."""

import re

import numpy as np

from gpkit.files.cells import is_comment, is_number, is_value
from gpkit.files.messages import TableError, quoted

WHITESPACE = "whitespace"
_NAMED = {"tab": "\t", "\\t": "\t", "space": WHITESPACE, " ": WHITESPACE, "comma": ","}
_NAMED |= {"semicolon": ";", WHITESPACE: WHITESPACE}
_QUOTED = re.compile(r'"[^"]*"')
_DIGIT = re.compile(r"\d")
GAP = re.compile(r"[ \t]{2,}|\t")


def named_delimiter(name: str) -> str:
    if name in _NAMED:
        return _NAMED[name]
    if len(name) != 1 or not name.isascii() or name in '"\r\n\0':
        raise TableError(f"--delimiter takes one character, tab or whitespace, not {quoted(name)}.")
    return name


def data_lines(lines: list[str]) -> list[str]:
    """The lines most likely to be rows: the later ones with digits, as titles come first."""
    filled = [line for line in lines if line.strip()]
    plain = [line for line in filled if not is_comment(line)] or filled
    rows = [line for line in plain if _DIGIT.search(line)] or plain
    numeric = [
        line
        for line in rows
        if any(map(is_number, re.split(r'[\s,;|"]+', line[:200], maxsplit=20)))
    ]
    rows = numeric or rows
    return rows[len(rows) // 2 :][-40:]


def choose_delimiter(lines: list[str], decimal: str | None) -> str:
    rows = data_lines(lines)
    bare = [_QUOTED.sub("q", row).strip(" ") for row in rows]
    present = [mark for mark in "\t;,|" if 2 * sum(mark in row for row in bare) >= len(bare)]
    if "," in present and (decimal == "," or all(map(_has_decimal_commas, bare))):
        present.remove(",")
    if len(present) < 2:
        return present[0] if present else WHITESPACE

    sample = [_QUOTED.sub("q", line) for line in lines[-100:]] + bare
    scores = {mark: sum(_count_value_characters(row, mark) for row in sample) for mark in present}
    best = [mark for mark in present if scores[mark] == max(scores.values())]
    if len(best) > 1:
        marks = " or ".join(map(quoted, best))
        raise TableError(f"Columns could be separated by {marks}; choose with --delimiter.")
    return best[0]


def _count_value_characters(row: str, delimiter: str) -> int:
    """The right delimiter leaves the most text in cells that are numbers, dates or times."""
    cells = map(str.strip, row[:2000].split(delimiter))
    return sum(len(cell) for cell in cells if is_value(cell) and not cell.endswith(","))


def _has_decimal_commas(row: str) -> bool:
    """Tell "1,5 2,5" and "iron   2,5" from "1, 5" and "Site 1,5"."""
    words = row.split()
    if len(words) < 2 or not all(is_number(word) and word[-1] != "," for word in words[1:]):
        return False
    return GAP.search(row) is not None or (is_number(words[0]) and words[0][-1] != ",")


def has_spaces_in_cells(lines: list[str]) -> bool:
    """Do only wide gaps separate the columns, as in "New York   1.5   2.5"?"""
    rows = [GAP.split(line.strip()) for line in data_lines(lines)]
    widths = {len(row) for row in rows}
    above = (GAP.split(line.strip()) for line in lines[:100] if not is_comment(line))
    rows += [row for row in above if len(row) in widths]
    phrases = [cell.split() for row in rows for cell in row if " " in cell]
    names_and_times = all(not all(map(is_number, words)) for words in phrases)
    return bool(phrases) and names_and_times and len(widths) == 1 and widths != {1}


def spaces_to_tabs(data: bytes, wide_gaps_only: bool) -> bytes:
    """Put one tab between cells, and no blank at either end of a line."""
    text = np.frombuffer(b"\n" + data + b"\n", np.uint8).copy()
    blank = (text == ord(" ")) | (text == ord("\t"))
    ending = (text == ord("\n")) | (text == ord("\r"))
    gap = blank
    if wide_gaps_only:
        beside = np.roll(blank | ending, 1) | np.roll(blank | ending, -1)
        gap = blank & (beside | (text == ord("\t")))
    text[gap] = ord("\t")
    text = text[~(gap & np.roll(gap | ending, -1))]
    ending = (text == ord("\n")) | (text == ord("\r"))
    return text[~((text == ord("\t")) & np.roll(ending, 1))][1:-1].tobytes()
