"""From the options of `--formula` to the arguments of `fit_formula`, and to a fitted model."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from gpkit.cli.inference import INFERENCE_OPTIONS
from gpkit.cli.methods import read_loss_options, select_settings
from gpkit.cli.reading import parse_named_numbers, split_lists
from gpkit.cli.terminal import UsageError, flag
from gpkit.estimators.formula_conversion import convert_table_fit
from gpkit.estimators.table_formula import TableFormula
from gpkit.files.messages import quoted
from gpkit.files.problems import Problem
from gpkit.fitting.given_form import fit_formula

_FORM_OPTIONS = ("formula", "start", "bounds", "fixed", "per_group", "loss", "quantile")
_OTHER_OPTIONS = ("random_state", "suggest", "x_errors", "trials", "group", "profile")
# These limit or speed up a search, so a command that has them may add --formula.
_IGNORED_OPTIONS = ("n_jobs", "n_islands", "max_time", "max_evaluations", "standard_models")
_PARAMETER_OPTION = re.compile(
    r"\b(start|bounds|fixed|per_group|loss|quantile)(?= (names|must|leaves)\b)"
)


def read_formula_arguments(given: dict[str, Any]) -> dict[str, Any]:
    known = {*_FORM_OPTIONS, *_OTHER_OPTIONS, *_IGNORED_OPTIONS, *INFERENCE_OPTIONS}
    select_settings(given, known, "--formula")
    arguments = {
        name: parse_named_numbers(name, given.get(name, [])) for name in ("start", "fixed")
    }
    result: dict[str, Any] = arguments | read_loss_options(given)
    result["bounds"] = dict(map(_parse_bounds, given.get("bounds", [])))
    if "per_group" in given:
        if "group" not in given:
            raise UsageError("--per-group applies only with --group.")
        result["per_group"] = split_lists(given["per_group"])
    return result | {"random_state": given.get("random_state", 0)}


def _parse_bounds(text: str) -> tuple[str, tuple[float | None, float | None]]:
    name, _, ends = text.partition("=")
    try:
        low, high = (float(end) if end.strip() else None for end in re.split("[,:]", ends))
    except ValueError:
        raise UsageError(
            f"With --formula, each --bounds is NAME=LOW,HIGH, such as K=0,inf, not {quoted(text)}."
        ) from None
    return name.strip(), (low, high)


def list_table_arguments(problem: Problem) -> dict[str, Any]:
    """What `fit_formula` and `compare_formulas` take from the table."""
    group = {} if problem.labels is None else {"group_column": problem.labels.name}
    return {"X": problem.labelled_inputs, "y": problem.y, **problem.noise_arguments, **group}


@contextmanager
def collect_notes() -> Iterator[list[str]]:
    """The list gets the warnings of a fit on exit. An error names options, not arguments."""
    notes: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", RuntimeWarning)
        try:
            yield notes
        except ValueError as error:
            message = _PARAMETER_OPTION.sub(lambda match: flag(match[1]), str(error))
            if "has one input, but X has" in message:
                message = message.replace("X has", "the table has") + ". Choose with --features"
            raise ValueError(message.replace("in per_group", "in --per-group")) from None
    messages = (str(item.message) for item in caught if item.category is RuntimeWarning)
    notes += [message if message.endswith((".", "?")) else f"{message}." for message in messages]


def convert_problem_fit(fit: Any, problem: Problem, notes: list[str]) -> TableFormula:
    y, weights = problem.compute_proportions()
    return convert_table_fit(fit, problem.labelled_inputs, y, weights, notes)


def fit_given_form(
    text: str, problem: Problem, arguments: dict[str, Any]
) -> tuple[Any, TableFormula]:
    """The result of `fit_formula`, which holds the rows, and the model to save."""
    with collect_notes() as notes:
        fit = fit_formula(text, **list_table_arguments(problem), **arguments)
    return fit, convert_problem_fit(fit, problem, notes)
