"""A model's constants as LaTeX tables, which need only amsmath."""

import math
import re
from collections.abc import Sequence

from gpkit.expression.constants import Constant, GroupTable
from gpkit.expression.equations import Equation
from gpkit.expression.infix import decimal
from gpkit.expression.latex import LatexPrinter, latex_name
from gpkit.expression.latex_characters import escape_text
from gpkit.expression.names import printable

type TableDigits = int | str | None  # significant digits, "auto", or None for all

TABLE_COMMENT = "% Fitted constants with their standard errors, from gpkit"


def format_constant_tables(
    equations: Sequence[Equation],
    constants: Sequence[Constant],
    groups: GroupTable | None,
    digits: TableDigits = "auto",
) -> str:
    """`equations` have their constants by name, and head the first table."""
    column_count = 3 if any(constant.unit for constant in constants) else 2
    heading = [
        [rf"\multicolumn{{{column_count}}}{{l}}{{$\displaystyle {equation.format_latex()}$}}"]
        for equation in equations
    ]
    rows = [
        [f"${latex_name(c.name)}$", _format_estimate(c, digits), _format_unit(c.unit)]
        for c in constants
    ]
    header = ["Constant", "Value", "Unit"][:column_count]
    blocks = [heading, [header], [row[:column_count] for row in rows]]
    tables = [_format_tabular(column_count, blocks)]
    if groups:
        header = [
            _format_text(groups.column),
            *(f"${latex_name(c.name)}$" for c in groups.constants),
        ]
        rows = [
            [
                _format_text(label),
                *(_format_estimate(c, digits) for c in groups.select_constants(k)),
            ]
            for k, label in enumerate(groups.labels)
        ]
        tables.append(_format_tabular(len(header), [[header], rows]))
    return f"{TABLE_COMMENT}\n" + "\n\n\\medskip\n".join(tables)


def _format_tabular(column_count: int, blocks: list[list[list[str]]]) -> str:
    lines = [rf"\begin{{tabular}}{{{'l' * column_count}}}", r"\hline"]
    for rows in filter(None, blocks):
        lines += [*(" & ".join(row) + r" \\" for row in rows), r"\hline"]
    return "\n".join([*lines, r"\end{tabular}"])


def _format_text(text: str) -> str:
    return rf"$\mathrm{{{escape_text(printable(text))}}}$"


def _format_unit(unit: str) -> str:
    """`unit` is in Pint's notation, such as `m/s**2`."""
    parts = re.split(r"\*\*\(?([-\d./]+)\)?", printable(unit))
    texts = (
        f"{{}}^{{{part}}}" if index % 2 else r"\,".join(map(escape_text, part.split("*")))
        for index, part in enumerate(parts)
    )
    return rf"$\mathrm{{{''.join(texts)}}}$" if unit else ""


def _format_estimate(constant: Constant, digits: TableDigits) -> str:
    value, error = constant.format_numbers()
    if not isinstance(digits, str):
        value = decimal(constant.value, digits)
        error = decimal(constant.standard_error) if error and digits is None else error
    numbers = r" \pm ".join(map(_format_number, filter(None, (value, error))))
    if constant.is_fixed:
        return f"${numbers}$ (fixed)"
    remark = " (mean)" * constant.is_per_group
    return f"${numbers}${remark}" + " (not determined)" * (constant.standard_error == math.inf)


def _format_number(text: str) -> str:
    if "e" not in text:
        return text
    return "-" * text.startswith("-") + LatexPrinter(()).number(text.removeprefix("-")).text
