"""`gpkit export`: a model's formula in another language."""

from typing import Any

from gpkit.cli.groups import find_group_code
from gpkit.cli.paths import output_path, writing
from gpkit.cli.saved import open_models, select_only_model, used_features
from gpkit.cli.terminal import UsageError, say_notes
from gpkit.estimators.display import is_ode_model, list_equations, list_rates
from gpkit.estimators.named_constants import name_form
from gpkit.expression import Expression
from gpkit.expression.constants import GroupTable
from gpkit.expression.equations import format_latex_system
from gpkit.expression.excel import format_column_letters
from gpkit.expression.formula import MAX_DIGITS
from gpkit.files.messages import no_such, quoted
lazy from gpkit.dynamics.export import export_system
lazy from gpkit.expression.grouped_sources import (
    export_grouped_c,
    export_grouped_excel,
    export_grouped_python,
)
lazy from gpkit.expression.latex_table import format_constant_tables
lazy from gpkit.expression.workbook import create_workbook

_LATEX_LANGUAGES = ("latex", "latex-table")
_ODE_LANGUAGES = ("python", "sympy", *_LATEX_LANGUAGES)


def export_model(options: dict[str, Any]) -> None:
    language, out = options["to"].value, options.get("out")
    is_workbook = language == "excel" and (out or "").lower().endswith(".xlsx")
    if "cell" in options and (language != "excel" or is_workbook):
        raise UsageError("--cell applies only to --to excel, and not to a workbook.")
    if "digits" in options and language not in _LATEX_LANGUAGES and options["digits"] != "all":
        raise UsageError("--digits applies only to LaTeX. Other exports keep all digits.")
    digits = _parse_digits(options.get("digits", "auto"))
    if out is not None:
        kind = None if options["force"] else "workbook" if is_workbook else f"{language} export"
        out = output_path("--out", out, {"the model": options["model"]}, kind)
    model = select_only_model(open_models(options), "An export")
    code = find_group_code(model, options.get("group"))
    features = model.provenance_.encoding or [] if is_ode_model(model) else used_features(model)
    notes = [_describe_feature(feature) for feature in features if feature["kind"] != "number"]
    if is_ode_model(model) and language not in _ODE_LANGUAGES:
        raise UsageError(f"Differential equations export only to {', '.join(_ODE_LANGUAGES)}.")
    if is_workbook:
        [equation], constants, groups = name_form(model, code)
        if equation.right.python_operators:
            raise ValueError("The formula calls a Python function, which a workbook cannot hold.")
        content = create_workbook(equation, constants, groups, model.ranges_, notes)
    else:
        text = _export_text(model, language, code, digits, options.get("cell", []), notes)
        content = f"{text.rstrip()}\n".encode()
    with writing(out) as stream:
        stream.write(content)
    say_notes(notes)


def _parse_digits(text: str) -> Any:
    if text in ("auto", "all"):
        return None if text == "all" else text
    if text not in map(str, range(1, MAX_DIGITS + 1)):
        raise UsageError(f"--digits takes auto, all or 1 to {MAX_DIGITS}, not {quoted(text)}.")
    return int(text)


def _export_text(
    model: Any, language: str, code: int | None, digits: Any, cells: list[str], notes: list[str]
) -> str:
    """Adds to `notes` what the reader of the text must know."""
    if language == "latex-table":
        return format_constant_tables(*name_form(model, code), digits)
    equations = list_equations(model, code)
    formula, parameters = equations[0].right, equations[0].parameters
    if parameters and language in ("latex", "dot"):
        notes.append(
            f"These differ between the groups: {', '.join(parameters)}. "
            "--to latex-table lists them, and --group LABEL puts in one group's values."
        )
    if language == "latex":
        return format_latex_system(equations, digits)
    if is_ode_model(model):
        if language == "python":
            return export_system(list_rates(model), len(model.input_names_))
        return f"[{', '.join(equation.right.export(language) for equation in equations)}]"
    groups = name_form(model).groups if parameters else None
    if language == "excel":
        references = _assign_cells(model, formula, groups, cells)
        if where := ", ".join(f"{quoted(name)} is in {cell}" for name, cell in references.items()):
            notes.insert(0, f"{where}. Give other cells with --cell.")
        if groups:
            return export_grouped_excel(formula, groups, references)
        return formula.export(language, references)
    if not groups or language == "dot":
        return formula.export(language)
    if language == "sympy":
        curves = (list_equations(model, k)[0].right for k in range(len(groups.labels)))
        pairs = zip(groups.labels, curves, strict=True)
        return "{" + ", ".join(f"{label!a}: {f.export(language)}" for label, f in pairs) + "}"
    return (export_grouped_python if language == "python" else export_grouped_c)(formula, groups)


def _assign_cells(
    model: Any, formula: Expression, groups: GroupTable | None, arguments: list[str]
) -> dict[str, str]:
    """Row 2 of a sheet like the fitted table, with inputs made from text or dates after it."""
    label = [groups.column] if groups else []
    inputs = [*model.front_.pick().expression.names, *label]
    columns = list(dict.fromkeys([*model.provenance_.columns, *inputs]))
    moved = {name.strip(): cell for name, _, cell in (item.rpartition("=") for item in arguments)}
    if "" in moved:
        raise UsageError("--cell takes a column and its cell, such as mass=B2.")
    for name in moved.keys() - set(inputs):
        raise no_such("input", name, inputs)
    return {
        name: moved.get(name, "").strip() or f"{format_column_letters(columns.index(name))}2"
        for name in (*formula.variables, *label)
        if name in inputs
    }


def _describe_feature(feature: dict[str, Any]) -> str:
    name, column = quoted(feature["name"]), quoted(feature["column"])
    if feature["kind"] == "indicator":
        return f"{name} is 1 where {column} is {quoted(feature['level'])}, and else 0."
    return f"{name} is {column} in {feature['unit']} since {feature['origin']}."
