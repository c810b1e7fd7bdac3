"""A formula for a spreadsheet cell. It refers to cells only, so no column's name gets into it."""

import re
from collections.abc import Mapping, Sequence
from typing import ClassVar

from gpkit.expression.infix import Piece, Term
from gpkit.expression.tracing import Condition, FloatPrinter
from gpkit.trees.nodes import Tree, variables_of

# Excel's own limits.
_MAX_LENGTH, _MAX_NESTING, _MAX_COLUMNS = 8192, 64, 16_384
_SAME_NAMES = "sqrt exp abs sin cos tan asin acos atan sinh cosh tanh erf min max"


class _ExcelPrinter(FloatPrinter):
    both, either = "AND({}, {})", "OR({}, {})"
    not_finite: ClassVar = {"inf": "NA()", "nan": "NA()"}
    functions: ClassVar = {name: name.upper() for name in _SAME_NAMES.split()} | {
        "log": "LN",
        "pow": "POWER",
    }

    def apply(self, name: str, terms: list[Term]) -> Term:
        # Checked at each step, as protection repeats its arguments and can double the length.
        term = super().apply(name, terms)
        if len(self.close(term).text) >= _MAX_LENGTH:
            raise ValueError(f"The formula is longer than Excel's {_MAX_LENGTH:,} characters")
        return term

    def number(self, text: str) -> Piece:
        return super().number(text.removesuffix(".0").upper())

    def power(self, base: Piece, exponent: Piece) -> Piece:
        return self.call("pow", [base, exponent])  # Excel reads -x^2 as (-x)^2

    def where(self, condition: Condition, a: str, b: str) -> Piece:
        return Piece(f"IF({condition.text}, {a}, {b})")


def _default_cell(index: int) -> str:
    if index >= _MAX_COLUMNS:
        raise ValueError(f"Excel has only {_MAX_COLUMNS:,} columns. Give the cells to use")
    return f"{format_column_letters(index)}2"


def format_column_letters(index: int) -> str:
    """A spreadsheet's name for the column at `index`: A for 0, AA for 26."""
    quotient, remainder = divmod(index, 26)
    return (format_column_letters(quotient - 1) if quotient else "") + chr(ord("A") + remainder)


def format_excel_number(value: float) -> str:
    return repr(value).removesuffix(".0").upper()


def _call_depth(text: str) -> int:
    depths, deepest = [0], 0
    for bracket in re.findall(r"[A-Z]?\(|\)", re.sub(r'"[^"]*"', "", text)):
        if bracket == ")":
            deepest = max(deepest, depths.pop())
        else:
            depths.append(depths[-1] + (bracket != "("))
    return deepest


def excel_formula(tree: Tree, names: Sequence[str], cells: Mapping[str, str] | None = None) -> str:
    references = [""] * len(names)
    for index in variables_of(tree):
        cell = _default_cell(index) if cells is None else cells.get(names[index])
        references[index] = check_cell(names[index], cell)
    return format_cell_formula(tree, references)


def check_cell(name: str, cell: object) -> str:
    if not isinstance(cell, str) or not re.fullmatch(r"\$?[A-Z]{1,3}\$?[1-9][0-9]*", cell):
        raise ValueError(f"Give a cell such as 'B2' for {name!r}, not {cell!r}")
    return cell


def format_cell_formula(tree: Tree, references: Sequence[str]) -> str:
    """`references` has the cell, defined name or call that stands for each variable."""
    text = _ExcelPrinter(references).print(tree)
    if _call_depth(text) > _MAX_NESTING:
        raise ValueError(f"The formula nests more than Excel's {_MAX_NESTING} levels of functions")
    return f"={text}"
