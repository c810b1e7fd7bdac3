"""Turn the options of `gpkit fit` into an estimator."""

import os
from collections.abc import Collection
from typing import Any

import gpkit
from gpkit.cli.inference import INFERENCE_OPTIONS
from gpkit.cli.reading import COLUMN_OPTIONS, READER_OPTIONS, parse_named_numbers, split_lists
from gpkit.cli.terminal import UsageError, flag
from gpkit.files.cells import tidy_name
from gpkit.files.messages import quoted
from gpkit.operators.table import DEFAULT_FUNCTIONS, opcodes
lazy from gpkit.cli.knowledge import knowledge_arguments
lazy from gpkit.constraints.registry import list_constraint_keys

_SEARCH_COLUMN_OPTIONS = {"x_errors", "trials", "group"}
_COMMON = {"file", "out", "report", "plot", "force", "as_json", "front", *READER_OPTIONS}
_COMMON |= set(COLUMN_OPTIONS) - _SEARCH_COLUMN_OPTIONS
_LOSSES_WITHOUT_ERRORS = ("absolute", "huber", "quantile")
_ODE_OPTIONS = ("method", "time", "group", "inputs", "define")
_LIMITS = ("max_time", "max_evaluations")


def select_settings(given: dict[str, Any], known: Collection[str], method: str) -> dict[str, Any]:
    """The options that are not common to all methods. Any that is not `known` is refused."""
    settings = {name: value for name, value in given.items() if name not in _COMMON}
    for name in settings:
        if name not in known:
            raise UsageError(f"{flag(name)} does not apply to {method}.")
    return settings


def read_loss_options(given: dict[str, Any]) -> dict[str, Any]:
    settings: dict[str, Any] = {name: given[name] for name in ("loss", "quantile") if name in given}
    if "quantile" in settings and settings.setdefault("loss", "quantile") != "quantile":
        raise UsageError("--quantile applies only to --loss quantile.")
    return settings


def create_ode_estimator(given: dict[str, Any]) -> Any:
    model = gpkit.ODERegressor()
    parameters = model.get_params()
    for name in filter(given.__contains__, ("weights", "errors")):
        raise UsageError(f"{flag(name)} does not apply to --method ode.")
    settings = select_settings(given, {*_ODE_OPTIONS, *parameters}, "--method ode")
    if "time" not in given:
        raise UsageError("--method ode needs --time, with the name of the column of times.")
    settings = {k: v for k, v in settings.items() if k in parameters} | _read_functions(given)
    for name in filter(given.__contains__, ("start", "initial_state")):
        if "equations" not in given:
            raise UsageError(f"{flag(name)} applies only with --equation.")
        settings[name] = parse_named_numbers(name, given[name])
    if "guesses" in given:
        settings["guesses"] = [given["guesses"]]  # together they are one system
    return model.set_params(**{"random_state": 0, **settings})


def _read_functions(given: dict[str, Any]) -> dict[str, Any]:
    if not given.keys() & {"functions", "define"}:
        return {}
    names = split_lists(given.get("functions", DEFAULT_FUNCTIONS))
    opcodes(names)  # classic GP knows more, which a file could not hold
    for text in filter(lambda text: "=" not in text, given.get("define", ())):
        raise UsageError(f"Cannot define {quoted(text)}. Write it as 'name(x) = formula'.")
    return {"functions": [*names, *given.get("define", ())]}


def estimator_of(given: dict[str, Any]) -> Any:
    is_classic = given.get("method") == "classic"
    model = gpkit.ClassicRegressor() if is_classic else gpkit.SymbolicRegressor()
    parameters = model.get_params()
    known = {"method", "index", *parameters, *(["resume"] if "warm_start" in parameters else [])}
    known |= {*list_constraint_keys(), "define"} if "constraints" in parameters else set()
    known |= set() if is_classic else {"suggest", *INFERENCE_OPTIONS, *_SEARCH_COLUMN_OPTIONS}
    method = "--method classic" if is_classic else "the default search"
    settings = {k: v for k, v in select_settings(given, known, method).items() if k in parameters}
    settings |= knowledge_arguments(given) | _read_functions(given) | read_loss_options(given)
    if "group" in given:
        settings["group_column"] = tidy_name(given["group"])
    for name in filter(given.__contains__, ("suggest", "quantity", "inverse")):
        if (loss := settings.get("loss")) in _LOSSES_WITHOUT_ERRORS:
            raise UsageError(f"{flag(name)} needs standard errors, which --loss {loss} lacks.")
    if "resume" in given:
        return _resumed(given["resume"], settings)
    if is_classic and settings.keys() & set(_LIMITS):
        settings.setdefault("generations", None)  # else they would end the run long before
    return model.set_params(**{"random_state": 0, **settings})


def _resumed(path: str, settings: dict[str, Any]) -> Any:
    model = gpkit.load(os.path.expanduser(path))
    stored = model.get_params() if hasattr(model, "get_params") else {}
    if "warm_start" not in stored:
        raise ValueError(f"Only the default search can be resumed, and {path!r} is not from one.")
    for name in settings.keys() - {"n_jobs", "client", "checkpoint", *_LIMITS}:
        before = list(stored[name]) if isinstance(stored[name], tuple) else stored[name]
        if settings[name] != before:
            shown = "its default" if before is None else before
            what = "The constraints" if name == "constraints" else flag(name)
            raise UsageError(f"{what} cannot change on --resume; the search used {shown}.")
    if settings.keys() & set(_LIMITS):
        settings = dict.fromkeys(_LIMITS) | settings
    return model.set_params(**{"n_jobs": None, "warm_start": True, **settings})
