"""An Excel workbook with a model's constants in named cells, and its formula in live cells."""

import io
import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
lazy import xlsxwriter

from gpkit.expression.constants import Constant, GroupTable
from gpkit.expression.equations import Equation
from gpkit.expression.excel import format_cell_formula, format_column_letters
from gpkit.expression.names import identifiers
from gpkit.trees.nodes import Floats

WORKBOOK_COMMENT = "Exported by gpkit"
_SAMPLE_ROW_COUNT = 11
_COLUMN_WIDTH = 20
# Excel reads these as cell references, in A1 or R1C1 style, or as values.
_RESERVED_NAME = re.compile(r"(?i)[a-z]{1,3}\d+|[rc](\d.*)?|rc(\d.*)?|true|false")


def list_cell_names(names: Sequence[str]) -> list[str]:
    """A defined name for each constant. Excel ignores case, and takes `c1` for a cell."""
    cell_names: list[str] = []
    for name in identifiers(names, (), ascii_only=True):
        name = "_" * bool(_RESERVED_NAME.fullmatch(name)) + name[:200]
        while name.lower() in map(str.lower, cell_names):
            name += "_"
        cell_names.append(name)
    return cell_names


def create_workbook(
    equation: Equation,
    constants: Sequence[Constant],
    groups: GroupTable | None,
    ranges: Floats,
    notes: Sequence[str] = (),
) -> bytes:
    """`equation` has the inputs and then `constants` as variables. `ranges` is of the inputs."""
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"in_memory": True}) as workbook:
        workbook.set_properties({"comments": WORKBOOK_COMMENT})
        sheet = _Sheet(workbook, "Model")
        sheet.append_row([equation.format()], is_header=True)
        for note in notes:
            sheet.append_row([note])
        shared = [constant for constant in constants if not constant.is_per_group]
        cell_names = list_cell_names([constant.name for constant in shared])
        if shared:
            sheet.append_row([])
            sheet.append_row(["constant", "value", "standard error", "unit", "cell name"], True)
        for constant, cell_name in zip(shared, cell_names, strict=True):
            error = "fixed" if constant.is_fixed else constant.standard_error
            sheet.append_row([constant.name, constant.value, error, constant.unit, cell_name])
            workbook.define_name(cell_name, f"=Model!$B${sheet.row_count}")
        sheet.append_row([])
        references = {c.name: name for c, name in zip(shared, cell_names, strict=True)}
        _write_curve(sheet, equation, constants, groups, ranges, references)
        if groups:
            _write_groups(_Sheet(workbook, "Groups"), groups)
    return stream.getvalue()


class _Sheet:
    def __init__(self, workbook: Any, name: str) -> None:
        self.worksheet, self.row_count = workbook.add_worksheet(name), 0
        self.worksheet.set_column(0, 63, _COLUMN_WIDTH)
        self._bold = workbook.add_format({"bold": True})

    def append_row(self, cells: Sequence[str | float], is_header: bool = False) -> None:
        """Text is never a formula or a link. A number that is not finite is left out."""
        style = self._bold if is_header else None
        for column, cell in enumerate(cells):
            if isinstance(cell, str):
                # XlsxWriter would copy text of this shape into the XML unescaped.
                text = f"{cell} " if cell.startswith("<r>") and cell.endswith("</r>") else cell
                self.worksheet.write_string(self.row_count, column, text, style)
            elif math.isfinite(cell):
                self.worksheet.write_number(self.row_count, column, cell)
        self.row_count += 1

    def write_formula(self, column: int, text: str, value: float) -> str:
        """Write into the last row, and return the cell. `value` is its cached result."""
        cached = value if math.isfinite(value) else "#NUM!"
        self.worksheet.write_formula(self.row_count - 1, column, text, None, cached)
        return self.get_cell(column)

    def get_cell(self, column: int) -> str:
        return f"{format_column_letters(column)}{self.row_count}"


def _write_curve(
    sheet: _Sheet,
    equation: Equation,
    constants: Sequence[Constant],
    groups: GroupTable | None,
    ranges: Floats,
    references: dict[str, str],
) -> None:
    """Rows of inputs across their range, for the user to overwrite or fill down."""
    formula = equation.right
    inputs = [name for name in formula.variables if name not in equation.parameters]
    low, high = np.nan_to_num(ranges[:, [*map(formula.names.index, inputs)]], nan=1.0)
    samples = np.linspace(low, high, _SAMPLE_ROW_COUNT)
    samples = np.where((low == 0) & (high == 1) & (len(inputs) > 1), samples.round(), samples)
    header = [*inputs, equation.left]
    if groups:
        header = [*inputs, groups.column, equation.left, "group index"]
        header += [constant.name for constant in groups.constants]
    sheet.append_row(header, is_header=True)
    for index, sample in enumerate(samples.tolist()):
        values = {c.name: c.value for c in constants} | dict(zip(inputs, sample, strict=True))
        code = index % len(groups.labels) if groups else 0
        sheet.append_row([*sample, groups.labels[code]] if groups else sample)
        cells = references | {name: sheet.get_cell(k) for k, name in enumerate(inputs)}
        if groups:
            values |= {c.name: c.value for c in groups.select_constants(code)}
            cells |= _write_lookups(sheet, groups, code, len(inputs))
        text = format_cell_formula(formula.tree, [cells.get(name, "") for name in formula.names])
        value = formula.interpret({name: [number] for name, number in values.items()})[0]
        sheet.write_formula(len(inputs) + bool(groups), text, float(value))


def _write_lookups(
    sheet: _Sheet, groups: GroupTable, code: int, label_column: int
) -> dict[str, str]:
    """Return the cell of each per-group constant. Index 0 stands for an unseen label."""
    last_row = len(groups.labels) + 2
    labels, label_cell = f"Groups!$B$3:$B${last_row}", sheet.get_cell(label_column)
    text = f'=IFERROR(MATCH({label_cell}&"", {labels}, 0), 0)'
    # MATCH is the more portable, but it ignores case and has wildcards.
    has_case_pairs = len({*map(str.lower, groups.labels)}) < len(groups.labels)
    if has_case_pairs or re.search("[*?~]", "".join(groups.labels)):
        text = f"=SUMPRODUCT(EXACT({labels}, {label_cell})*Groups!$A$3:$A${last_row})"
    index_cell, cells = sheet.write_formula(label_column + 2, text, code + 1), {}
    for k, constant in enumerate(groups.select_constants(code)):
        letters = format_column_letters(2 + 2 * k)
        text = f"=INDEX(Groups!${letters}$2:${letters}${last_row}, {index_cell} + 1)"
        cells[constant.name] = sheet.write_formula(label_column + 3 + k, text, constant.value)
    return cells


def _write_groups(sheet: _Sheet, groups: GroupTable) -> None:
    names = (text for c in groups.constants for text in (c.name, f"{c.name} error"))
    sheet.append_row(["index", groups.column, *names], is_header=True)
    typical = (number for value in groups.values[-1].tolist() for number in (value, math.nan))
    sheet.append_row([0, "(any other)", *typical])
    for code, label in enumerate(groups.labels):
        pairs = ((c.value, c.standard_error) for c in groups.select_constants(code))
        sheet.append_row([code + 1, label, *(number for pair in pairs for number in pair)])
