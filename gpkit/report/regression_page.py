"""Collect what the report shows of a regression."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from gpkit.estimators.display import list_equations
from gpkit.estimators.named_constants import name_form, name_standard_form
from gpkit.expression import Expression
from gpkit.expression.equations import Equation
from gpkit.expression.formula import DEFAULT_DIGITS
from gpkit.expression.infix import SATURATING
from gpkit.fitting.alternatives import Alternative
from gpkit.fitting.front import Member
from gpkit.fitting.notes import describe_exclusion, format_probability
from gpkit.fitting.standard_models import STANDARD_MODELS
from gpkit.fitting.uncertainty import estimate_uncertainty
from gpkit.operators.python import record_of
from gpkit.report.canvas import SERIES_STYLES
from gpkit.report.comparison import Comparison, compare
from gpkit.report.constants import list_constant_rows, list_group_rows
from gpkit.report.curves import draw_fit
from gpkit.report.diagnostics import draw_front, draw_predicted, draw_residuals
from gpkit.report.methods import describe_regression
from gpkit.report.pictures import FIGURE_WIDTH, LARGE_SCALE, Picture, embed_figure, embed_plot
from gpkit.report.regression_figures import (
    MAX_GROUP_PANEL_COUNT,
    create_fit_figure,
    create_group_figure,
)
from gpkit.report.sections import select_columns
from gpkit.report.series import list_group_codes
from gpkit.report.subject import Subject
from gpkit.report.tree import TreeLayout
from gpkit.trees.nodes import FIXED

_MAX_FIT_PANEL_COUNT = 6


class AlternativeEntry(NamedTuple):
    """One choice of the switch among the alternatives."""

    equation: Equation
    probability: float
    is_chosen: bool
    picture: Picture | None  # None if the table lacks one of its columns


def collect_regression_content(data: Comparison) -> dict[str, Any]:
    """Return the variables of `regression.html`."""
    subject, model = data.subject, data.subject.model
    form, standard_form, equation = (
        name_form(model),
        name_standard_form(model),
        _create_answer(data),
    )
    standard_model = STANDARD_MODELS.get(model.front_.pick().model_name or "")
    names = {constant.name for constant in (standard_form or form).constants}
    has_usual_names = standard_model and names == set(standard_model.parameters)
    return {
        "topic": data.target,
        "equations": [equation],
        "form": form,
        "constants": list_constant_rows(form.constants, _find_intervals(subject, data.target)),
        "group_rows": list_group_rows(form.groups) if form.groups else [],
        "standard_model": standard_model,
        "standard_form": standard_form,
        "meanings": standard_model.parameters if standard_model and has_usual_names else {},
        "has_exact_numbers": FIXED in subject.formula.tree["op"],
        "protected": _list_protected_operators(subject.formula),
        "notes": [*subject.notes, *_describe_rows(data)],
        "alternatives": [*_list_alternatives(data, equation)],
        "exclusion": describe_exclusion(data.tally.outliers),
        "training_exclusion": describe_exclusion(len(subject.outliers)),
        "python": None if subject.formula.python_operators else subject.formula.export("python"),
        "methods": describe_regression(subject, data.is_weighted),
        "create_equation": _create_equation,
        "format_probability": format_probability,
        "list_constant_rows": list_constant_rows,
        **_embed_pictures(data),
    }


def _create_answer(data: Comparison) -> Equation:
    """Use enough digits that the printed formula fits as well as the exact one."""
    [equation], rows = list_equations(data.subject.model), data.is_scored
    if data.subject.uncertainty or data.subject.groups or not rows.any():
        return equation
    counts = estimate_uncertainty(data.formula, data.X[rows], data.y[rows]).digits
    right = equation.right.with_digits([max(count, DEFAULT_DIGITS) for count in counts])
    return equation._replace(right=right)


def _create_equation(item: Member | Alternative) -> Equation:
    names = item.groups.parameter_names if item.groups else ()
    return Equation("", item.expanded_expression, parameters=names)


def _find_intervals(subject: Subject, target: str) -> dict[str, Any] | None:
    if subject.uncertainty is None:
        return None
    names = subject.model.front_.pick().name_constants(target)
    ends: Any = subject.uncertainty.intervals()
    if subject.front is None:  # a given form clips them to its bounds
        by_name = subject.model.intervals()
        ends = [by_name[name] for name in subject.model.constant_names]
    return dict(zip(names[::-1], ends[::-1], strict=True))


def _list_protected_operators(formula: Expression) -> list[str]:
    used = [record_of(op) for op in sorted(set(formula.tree["op"].tolist())) if op >= 0]
    return [o.name for o in used if o.protects and o.name not in SATURATING]


def _describe_rows(data: Comparison) -> Iterator[str]:
    tally = data.tally
    if tally.undefined:
        yield (
            f"The formula is undefined on {tally.undefined:,} of the {tally.rows:,} rows. "
            "They are left out of the scores."
        )
    if tally.unweighted:
        yield f"Rows with a weight of 0 are neither scored nor drawn: {tally.unweighted:,} of them."
    if tally.unseen:
        yield f"Rows with an unseen group label get the typical curve: {tally.unseen:,} of them."


def _list_alternatives(data: Comparison, answer: Equation) -> Iterator[AlternativeEntry]:
    subject = data.subject
    if len(subject.alternatives) < 2:
        return
    names = [data.formula.names[k] for k in select_columns(data) if k is not None]
    for alternative in subject.alternatives:
        is_chosen = (alternative.expression, alternative.groups) == (
            subject.formula,
            subject.groups,
        )
        picture = None
        if own := _compare_alternative(data, alternative):
            # A common horizontal axis makes the curves comparable.
            name = next((name for name in names if name in own.formula.names), None)
            figure = create_fit_figure(own, select_columns(own, name)[:1], FIGURE_WIDTH)
            picture = embed_figure("This form over the data, and its residuals", figure, 1.2)
        equation = answer if is_chosen else _create_equation(alternative)
        yield AlternativeEntry(equation, alternative.probability, is_chosen, picture)


def _compare_alternative(data: Comparison, alternative: Alternative) -> Comparison | None:
    try:
        return compare(data.subject.select_alternative(alternative), *data.arguments)
    except ValueError:  # the table needs only the columns of the chosen formula
        return None


def _embed_pictures(data: Comparison) -> dict[str, Any]:
    columns, front = select_columns(data)[:_MAX_FIT_PANEL_COUNT], data.subject.front
    scale, group_count = LARGE_SCALE if len(columns) == 1 else 1.0, len(list_group_codes(data))
    group_panels = None
    if group_count > len(SERIES_STYLES) and columns[0] is not None:
        figure = create_group_figure(data, columns[0], FIGURE_WIDTH)
        group_panels = embed_figure("A panel for each group", figure, LARGE_SCALE)
    layout = TreeLayout(data.subject.expanded_formula)
    layout.draw((tree := Figure(layout.inches)).add_axes((0, 0, 1, 1)))
    return {
        "fits": [
            embed_plot("The formula over the data", draw_fit, data, column, scale=scale)
            for column in columns
        ],
        "group_panels": group_panels,
        "group_count": group_count,
        "panel_count": min(group_count, MAX_GROUP_PANEL_COUNT),
        "predicted": embed_plot("Predicted against observed", draw_predicted, data),
        "residuals": embed_plot("Residuals", draw_residuals, data),
        "front": front
        and embed_plot("Loss against size", draw_front, front, height=2.4, scale=1.2),
        "tree": embed_figure("The formula's tree", tree),
    }
