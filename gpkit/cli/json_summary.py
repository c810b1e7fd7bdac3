"""A fitted model as the data that `--json` prints."""

import json
import math
from typing import Any

import typer

from gpkit.cli.alternatives import export_alternatives, export_suggestions
from gpkit.cli.summary import list_notes
from gpkit.estimators.display import is_ode_model
from gpkit.estimators.named_constants import (
    NamedForm,
    find_annotations,
    name_form,
    name_standard_form,
)
from gpkit.expression.constants import Constant


def print_json(data: Any) -> None:
    typer.echo(json.dumps(_replace_non_finite(data), allow_nan=False))


def _replace_non_finite(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _replace_non_finite(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return list(map(_replace_non_finite, data))
    return None if isinstance(data, float) and not math.isfinite(data) else data


def export_summary(model: Any, facts: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    form = name_form(model)
    return {
        **(_export_system(model) if is_ode_model(model) else _export_regression(model, form)),
        **facts,
        "units": model.provenance_.units,
        "constants": list(map(_export_constant, form.constants)),
        "notes": list_notes(model),
        "stop_reason": getattr(model, "stop_reason_", None),
        **export_suggestions(model, options.get("suggest")),
    }


def _export_constant(constant: Constant) -> dict[str, Any]:
    keys = ("name", "value", "standard_error")
    optional = {"unit": constant.unit, "fixed": constant.is_fixed}
    optional["per_group"] = constant.is_per_group
    return {key: getattr(constant, key) for key in keys} | {k: v for k, v in optional.items() if v}


def _export_regression(model: Any, form: NamedForm) -> dict[str, Any]:
    front, chosen = model.front_, model.front_.pick()
    formula = chosen.expanded_expression
    result = {
        **_export_member(chosen),
        "named_formula": str(form.equations[0].right),
        "model_name": chosen.model_name,
        "target": model.provenance_.target,
        "features": list(chosen.expression.names),
        "identifiers": formula.identifiers,
        "latex": formula.latex(),
        "loss_name": front.loss.name,
        "index": front.chosen,
        "front": list(map(_export_member, front)),
        **export_alternatives(model),
    }
    if hasattr(model, "constant_names"):
        result["parameters"] = model.parameters
    if chosen.model_name:
        usual = name_standard_form(model) or form
        result["model_parameters"] = list(map(_export_constant, usual.constants))
    if getattr(model, "units", None) is not None:
        result["constant_units"] = find_annotations(model).units
    if chosen.groups:
        result["group_column"] = model.group_column_
        result["groups"] = [
            {
                "label": label,
                "formula": str(chosen.groups.select_formula(chosen.expression, code)),
                "constants": [
                    _export_constant(constant)
                    for constant in (form.groups.select_constants(code) if form.groups else ())
                ],
            }
            for code, label in enumerate(model.group_labels_)
        ]
    return result


def _export_member(member: Any) -> dict[str, Any]:
    formula = str(member.expanded_expression)
    return {"formula": formula, "size": member.size, "loss": member.loss, "r2": member.r2}


def _export_system(model: Any) -> dict[str, Any]:
    sides = dict(zip(model.state_names_, model.expressions_, strict=False))
    runs = zip(model.trajectory_labels_, model.time_spans_, model.initial_states_, strict=True)
    return {
        "equations": {name: str(side) for name, side in sides.items()},
        "latex": {name: side.latex() for name, side in sides.items()},
        "order": len(model.state_names_) // len(sides),
        "time": model.provenance_.target,
        "states": model.state_names_,
        "inputs": model.input_names_,
        "identifiers": model.expressions_[0].identifiers,
        "runs": [
            {
                "label": label,
                "time_span": span.tolist(),
                "initial_state": dict(zip(model.state_names_, state.tolist(), strict=True)),
            }
            for label, span, state in runs
        ],
    }
