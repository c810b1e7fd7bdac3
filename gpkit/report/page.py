"""Write the report: one HTML file that needs no script and no network."""

import warnings
from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from gpkit.expression.equations import format_latex_system
from gpkit.files.atomic import write_text
from gpkit.report.classification import Classification
from gpkit.report.classifier_page import collect_classifier_content
from gpkit.report.comparison import Comparison
from gpkit.report.evaluation import evaluate_model
from gpkit.report.mathml import typeset_equation, typeset_name
from gpkit.report.ode_page import collect_ode_content
from gpkit.report.regression_page import collect_regression_content
from gpkit.report.rendering import ignore_missing_glyphs, use_style


def write_report(
    path: str | PathLike[str],
    model: Any,
    X: Any,
    y: Any,
    *,
    target: str | None = None,
    notes: Iterable[str] = (),
    command: str | None = None,
    units: Mapping[str, str] | None = None,
    sample_weight: Any = None,
    y_error: Any = None,
    x_error: Any = None,
    trajectory: Any = None,
    inputs: Any = None,
) -> None:
    """Write a page about a fitted regressor or classifier, or about a result of `fit_formula`.

    `target` names `y`, which for an `ODERegressor` holds the times. `notes` follow the model's own.
    `command` is shown as the way to repeat the run. `units` maps column names to their units. The
    remaining arguments are those of the model's `fit`.
    """
    errors = {"sample_weight": sample_weight, "y_error": y_error, "x_error": x_error}
    data = evaluate_model(
        model, X, y, target, units, trajectory=trajectory, inputs=inputs, **errors
    )
    with use_style(), warnings.catch_warnings():
        ignore_missing_glyphs()
        if isinstance(data, Comparison):
            name, content = "regression.html", collect_regression_content(data)
        elif isinstance(data, Classification):
            name, content = "classifier.html", collect_classifier_content(data)
        else:
            name, content = "ode.html", collect_ode_content(data)
    extra_notes = [notes] if isinstance(notes, str) else notes
    content["notes"] = [*dict.fromkeys([*content["notes"], *extra_notes])]
    latex, template = (
        format_latex_system(content["equations"]),
        _create_environment().get_template(name),
    )
    write_text(path, template.render(content, data=data, command=command, latex=latex))


def _create_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("gpkit.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(typeset_equation=typeset_equation, typeset_name=typeset_name)
    return environment
