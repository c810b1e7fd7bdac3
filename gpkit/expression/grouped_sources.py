"""Source text for a formula whose constants depend on a group's label.

`formula` has a variable for each of `groups.constants`. An unseen label gets the typical values.
"""

import json
import re
from collections.abc import Mapping

from gpkit.expression.constants import GroupTable
from gpkit.expression.excel import check_cell, format_cell_formula, format_excel_number
from gpkit.expression.formula import Expression
from gpkit.expression.programs import list_c_identifiers, list_python_identifiers

_OWN_WORDS = ("evaluate_curve", "find_group", "GROUPS", "own", "object", "size_t", "strcmp")
_PYTHON_LOOKUP = '''
def find_group(label):
    """Labels match by their text, so 1, 1.0 and "1" are one group."""
    return GROUPS.get(f"{label:.15g}" if isinstance(label, float) else str(label).strip(), TYPICAL)
'''


def _list_arguments(
    formula: Expression, groups: GroupTable, safe_names: list[str]
) -> tuple[list[str], str, list[int]]:
    """The identifiers of the inputs and of the label, and the constants in use by index."""
    parameters = [constant.name for constant in groups.constants]
    inputs = [safe_names[formula.names.index(n)] for n in formula.variables if n not in parameters]
    indices = [parameters.index(name) for name in formula.variables if name in parameters]
    return inputs, safe_names[-1], indices


def _list_names(formula: Expression, groups: GroupTable) -> list[str]:
    label = groups.column
    while label in formula.names:
        label += "_"
    return [*formula.names, label]


def _format_values(groups: GroupTable) -> list[str]:
    return [", ".join(map(repr, row)) for row in groups.values.tolist()]


def export_grouped_python(formula: Expression, groups: GroupTable) -> str:
    safe_names = list_python_identifiers(_list_names(formula, groups), _OWN_WORDS)
    inputs, label, indices = _list_arguments(formula, groups, safe_names)
    *rows, typical = _format_values(groups)
    names = ", ".join(ascii(constant.name) for constant in groups.constants)
    lines = [
        re.sub(r"(?m)^def formula\(", "def evaluate_curve(", formula.export("python")),
        f"\n\n# {names} for each label of {json.dumps(groups.column)}\nGROUPS = {{",
        *(f"    {text!a}: [{row}]," for text, row in zip(groups.labels, rows, strict=True)),
        f"}}\nTYPICAL = [{typical}]  # for any other label\n",
        _PYTHON_LOOKUP,
        f"\ndef formula({', '.join([*inputs, label])}):",
        f"    {label} = np.asarray({label}, dtype=object)",
        f"    own = np.array([find_group(label) for label in {label}.flat])",
        f"    own = own.reshape(*{label}.shape, {len(groups.constants)})",
        f"    return evaluate_curve({', '.join([*inputs, *(f'own[..., {k}]' for k in indices)])})",
    ]
    return "\n".join(lines)


def _quote_c_string(text: str) -> str:
    """Octal escapes also rule out trigraphs."""
    characters = (
        chr(byte) if chr(byte).isascii() and chr(byte).isalnum() else f"\\{byte:03o}"
        for byte in text.encode()
    )
    return f'"{"".join(characters)}"'


def export_grouped_c(formula: Expression, groups: GroupTable) -> str:
    safe_names = list_c_identifiers(_list_names(formula, groups), _OWN_WORDS)
    inputs, label, indices = _list_arguments(formula, groups, safe_names)
    labels = [*map(_quote_c_string, groups.labels), "NULL"]
    source = re.sub(r"(?m)^double formula\(", "static double evaluate_curve(", formula.export("c"))
    declared = ", ".join([*(f"double {name}" for name in inputs), f"const char *{label}"])
    arguments = ", ".join([*inputs, *(f"GROUPS[own].values[{k}]" for k in indices)])
    lines = [
        source.replace("\n", "\n#include <string.h>\n", 1),
        "\n// The last entry is for any other label.",
        f"static const struct {{ const char *label; double values[{len(groups.constants)}]; }} "
        "GROUPS[] = {",
        *(
            f"    {{{k}, {{{row}}}}},"
            for k, row in zip(labels, _format_values(groups), strict=True)
        ),
        f"}};\n\ndouble formula({declared})\n{{\n    size_t own = 0;",
        f"    while (GROUPS[own].label && strcmp(GROUPS[own].label, {label})) own++;",
        f"    return evaluate_curve({arguments});\n}}",
    ]
    return "\n".join(lines)


def export_grouped_excel(formula: Expression, groups: GroupTable, cells: Mapping[str, str]) -> str:
    """`cells` has the cell of each input and of `groups.column`."""
    references = {name: check_cell(name, cell) for name, cell in cells.items()}
    label_cell = references[groups.column]
    for constant, values in zip(groups.constants, groups.values.T.tolist(), strict=True):
        *numbers, typical = map(format_excel_number, values)
        # Unlike =, EXACT tells upper from lower case, and compares a number by its text.
        branches = (
            f'IF(EXACT({label_cell}, "{label.replace('"', '""')}"), {number}, '
            for label, number in zip(groups.labels, numbers, strict=True)
        )
        references[constant.name] = "".join(branches) + typical + ")" * len(numbers)
    try:
        return format_cell_formula(formula.tree, [references.get(n, "") for n in formula.names])
    except ValueError as error:
        raise ValueError(f"{error}. Export one group, or a workbook") from None
