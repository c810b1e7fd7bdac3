"""Open a model file for a command."""

import os
from typing import Any

from gpkit.cli.terminal import UsageError, flag
from gpkit.estimators.display import is_ode_model
from gpkit.estimators.targets import singles_of
from gpkit.files.features import plain_encoding
from gpkit.files.messages import name_all, no_such
lazy from gpkit.estimators.formula_conversion import convert_fit
lazy from gpkit.estimators.storage import load, read_stored_model

_ESTIMATOR_OPTIONS = ("index", "quantity", "inverse")  # these call the estimator's methods
_REGRESSION_OPTIONS = (
    *_ESTIMATOR_OPTIONS,
    "target",
    "suggest",
    "interval",
    "errors",
    "trials",
    "group",
)
_PICKED = "This formula was picked with --index. The notes on accuracy are for the search's choice."


def open_models(options: dict[str, Any]) -> list[Any]:
    """A model for each of the file's targets, or for the one that was asked for."""
    path, target, index = options["model"], options.get("target"), options.get("index")
    read_model = load if options.keys() & set(_ESTIMATOR_OPTIONS) else read_stored_model
    model = read_model(os.path.expanduser(path))
    if is_ode_model(model):
        for name in filter(options.__contains__, _REGRESSION_OPTIONS):
            raise UsageError(f"{flag(name)} does not apply to differential equations.")
        return [model]
    if "initial_state" in options:
        raise UsageError("--initial applies only to differential equations.")
    if hasattr(model, "expressions_"):
        raise ValueError(
            f"{path!r} holds a {type(model).__name__}, and the commands take regression models. "
            "Open it in Python, with gpkit.load."
        )
    if hasattr(model, "rss") and not hasattr(model, "front_"):  # a FormulaFit, saved from Python
        model = convert_fit(model)
    singles = {single.provenance_.target: single for single in singles_of(model)}
    if target is not None and target not in singles:
        raise no_such("target", target, list(singles))
    models = list(singles.values()) if target is None else [singles[target]]
    return models if index is None else [with_member(select_only_model(models, "--index"), index)]


def select_only_model(models: list[Any], need: str) -> Any:
    if len(models) > 1:
        names = name_all([model.provenance_.target for model in models])
        raise UsageError(f"{need} applies to one target. Choose with --target, from {names}.")
    return models[0]


def with_member(model: Any, index: int | None) -> Any:
    if index is None:
        return model
    count = len(model.front_)
    if not -count <= index < count:
        raise UsageError(f"--index must be from 0 to {count - 1}, not {index}.")
    if not hasattr(model, "choose"):  # a given formula
        return model
    if hasattr(model, "validation_") and index % count != model.front_.chosen:
        model.notes_ = list(dict.fromkeys([_PICKED, *model.notes_]))
    return model.choose(index)


def get_encoding(model: Any) -> list[dict[str, Any]]:
    return model.provenance_.encoding or plain_encoding(list(model.front_.pick().expression.names))


def used_features(model: Any) -> list[dict[str, Any]]:
    """How each variable of the chosen formula is made from a table's columns."""
    used = set(model.front_.pick().expression.variables)
    return [feature for feature in get_encoding(model) if feature["name"] in used]
