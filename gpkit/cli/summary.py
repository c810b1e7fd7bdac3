"""Print a fitted model for people: the formula, its constants, the fit, and what to doubt."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from gpkit.cli.alternatives import format_alternatives, format_suggestions
from gpkit.cli.inference import format_answers
from gpkit.cli.terminal import format_table, say
from gpkit.estimators.display import (
    chosen_uncertainty,
    is_ode_model,
    list_equations,
)
from gpkit.estimators.named_constants import (
    NamedForm,
    find_annotations,
    name_form,
    name_standard_form,
)
from gpkit.expression.constants import Constant, GroupTable
from gpkit.expression.infix import decimal
from gpkit.files.messages import counted, quoted
from gpkit.fitting.notes import describe_exclusion

_MAX_LINE_COUNT, _MIN_GROUP_COUNT = 25, 4
_ENDINGS = {
    "interrupted": "The search was interrupted; this is the best so far.",
    "checkpoint": "The search had not ended; this is the best so far.",
    "max_time": "The time limit ended the search, so another run may give another result.",
}


def print_summary(model: Any, facts: dict[str, Any], options: dict[str, Any]) -> None:
    """`facts` holds what only the run itself knows, and `options` those of the command."""
    form, is_full = name_form(model), options.get("front", False)
    equations, notes = list_equations(model), list_notes(model)
    for equation in equations:
        say(equation.format(), bold=True)
    head = _join_sections(
        [*_format_named_equations(model, form)],
        [*_format_constants(form.constants, is_ode_model(model) or chosen_uncertainty(model))],
    )
    tail = _join_sections(
        [],
        [*_describe_fit(model, form, facts)],
        [*format_alternatives(model, is_full)],
        ["Notes:", *(f"- {note}" for note in notes)] if notes else [],
    )
    if form.groups:
        spare_count = _MAX_LINE_COUNT - len(equations) - len(head) - len(tail) - 2
        head += ["", *_format_groups(form.groups, math.inf if is_full else spare_count)]
    answers = format_answers(facts, model.provenance_.target)
    for line in (*head, *answers, *tail, *format_suggestions(model, options.get("suggest"))):
        say(line)
    if is_full and not is_ode_model(model):
        exclusion = describe_exclusion(len(getattr(model, "outliers_", ())))
        say()
        say(f"The best formula of each size. The loss is the {model.front_.loss}{exclusion}.")
        for line in repr(model.front_).split("\n"):
            say(line, bold=line.startswith(">"))


def _join_sections(first: list[str], *others: list[str]) -> list[str]:
    return [*first, *(line for section in others if section for line in ("", *section))]


def list_notes(model: Any) -> list[str]:
    ending = _ENDINGS.get(getattr(model, "stop_reason_", ""))
    return [*([ending] if ending else []), *getattr(model, "notes_", []), *model.provenance_.notes]


def _format_named_equations(model: Any, form: NamedForm) -> Iterator[str]:
    if is_ode_model(model):
        if form.constants:
            yield from ("", *(equation.format() for equation in form.equations))
        return
    [equation], member = form.equations, model.front_.pick()
    if not all(constant.is_per_group for constant in form.constants):
        left = equation.format_left()
        yield " " * len(left) + equation.format().removeprefix(left)
    if usual := name_standard_form(model):
        yield f"This is the standard model {member.model_name}: {usual.equations[0].format()},"
        texts = (_format_constant(constant, False).strip() for constant in usual.constants)
        yield f"  where {', '.join(texts)}."
    elif member.model_name:
        yield f"This is the standard model {member.model_name}."


def _format_constants(constants: Sequence[Constant], has_errors: object) -> Iterator[str]:
    if constants:
        yield "Constants" + " ± standard errors, taking the form as given" * bool(has_errors) + ":"
        yield from (_format_constant(constant, has_errors) for constant in constants)


def _format_constant(constant: Constant, has_errors: object) -> str:
    remarks = ["mean of the groups"] * constant.is_per_group
    if constant.is_fixed:
        remarks.append("fixed")
    elif constant.standard_error == math.inf:
        remarks.append("not determined by the data")
    elif has_errors and math.isnan(constant.standard_error):
        remarks.append("too few rows for an error")
    parts = [constant.format_estimate(), constant.unit, f"({'; '.join(remarks)})" * bool(remarks)]
    return f"  {constant.name} = {' '.join(filter(None, parts))}"


def _format_groups(groups: GroupTable, max_line_count: float) -> Iterator[str]:
    count = len(groups.labels)
    if count > max(max_line_count, _MIN_GROUP_COUNT + 1):
        count = max(int(max_line_count) - 1, _MIN_GROUP_COUNT)
    rows = [
        [label, *(constant.format_estimate() for constant in groups.select_constants(code))]
        for code, label in enumerate(groups.labels[:count])
    ]
    yield from format_table([[groups.column, *(c.name for c in groups.constants)], *rows])
    if count < len(groups.labels):
        yield f"  and {counted(len(groups.labels) - count, 'more group')}, which --front lists"


def _describe_fit(model: Any, form: NamedForm, facts: dict[str, Any]) -> Iterator[str]:
    provenance = model.provenance_
    if is_ode_model(model):
        rows = f"{counted(facts['rows'], 'row')} in " if "rows" in facts else ""
        runs = counted(len(model.trajectory_labels_), "run")
        yield f"Fitted to {rows}{runs}, with derivatives by {quoted(provenance.target)}."
        names = [provenance.target, *model.expressions_[0].names]
    else:
        yield from _describe_scores(model, facts)
        names = [provenance.target, *model.front_.pick().expression.variables]
    if units := [f"{n} in {provenance.units[n]}" for n in names if n in provenance.units]:
        yield f"Units: {', '.join(units)}"
    if not is_ode_model(model) and (text := find_annotations(model).formula_with_units):
        yield f"With units: {text}"


def _describe_scores(model: Any, facts: dict[str, Any]) -> Iterator[str]:
    r2, loss = model.front_.pick().r2, model.front_.loss
    if not math.isnan(r2):
        rows = f" in {counted(facts['rows'], 'row')}" if "rows" in facts else ""
        exclusion = describe_exclusion(len(getattr(model, "outliers_", ())))
        share = _format_share(r2)
        yield f"The formula explains {share} of the variance{rows}: R² = {r2:.6f}{exclusion}."
    sentences = []
    uncertainty = chosen_uncertainty(model)
    if loss.name == "squared" and uncertainty and 0 < uncertainty.scale < math.inf:
        scatter = decimal(uncertainty.scale / math.sqrt(uncertainty.typical_weight), 2)
        unit = model.provenance_.units.get(model.provenance_.target, "")
        subject = "The error bars are" if uncertainty.absolute else "Rows scatter around it by"
        sentences.append(f"{subject} about {scatter} {unit}".rstrip() + ".")
    if hasattr(model, "noise_model_"):
        sentences.append(f"Noise model: {model.noise_model_}.")
    elif loss.name != "squared":
        sentences.append(f"The loss is the {loss}.")
    if sentences:
        yield " ".join(sentences)


def _format_share(r2: float) -> str:
    if r2 > 0.9999:
        return "all" if r2 == 1 else "over 99.99%"
    return f"{r2:.{2 if r2 > 0.99 else 0}%}" if r2 > 0.005 else "none"
