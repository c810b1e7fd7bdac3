"""Answer `--quantity`, `--inverse` and `--profile`, as JSON data and as lines of text."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from gpkit._labels import format_label
from gpkit.cli.terminal import UsageError
from gpkit.expression import Expression
from gpkit.expression.constants import Constant
from gpkit.expression.infix import decimal
from gpkit.expression.names import quoted
lazy from gpkit.cli.reading import parse_named_numbers, split_lists

INFERENCE_OPTIONS = ("quantity", "inverse", "at", "level")
_DEFAULT_LEVEL = 0.95
_MIN_DIGITS = 4

type Answers = dict[str, Any]


def check_inference_options(given: dict[str, Any]) -> None:
    """Find what can be wrong before there is a fit."""
    if "at" in given and "inverse" not in given:
        raise UsageError("--at applies only with --inverse.")
    if "level" in given and not given.keys() & {"quantity", "inverse", "profile"}:
        raise UsageError("--level applies only with --quantity, --inverse or --profile.")
    if not 0 < given.get("level", _DEFAULT_LEVEL) < 1:
        raise UsageError("--level must be between 0 and 1, such as 0.95.")
    for text in given.get("quantity", ()):
        Expression.parse(text)
    if "inverse" in given:
        _parse_inverse(given)


def _parse_inverse(given: dict[str, Any]) -> tuple[list[float], dict[str, float]]:
    try:
        values = list(map(float, split_lists(given["inverse"])))
    except ValueError:
        values = []
    if not (values and all(map(math.isfinite, values))):
        raise UsageError("--inverse takes values of the target, such as 2.5,4.")
    return values, parse_named_numbers("at", given.get("at", []))


def compute_answers(model: Any, given: dict[str, Any], fit: Any = None) -> Answers:
    """`fit` is the result of `fit_formula` behind `model`, which profiles need."""
    if not given.keys() & {"quantity", "inverse", "profile"}:
        return {}
    if not hasattr(model, "estimate_quantity"):
        raise UsageError("--quantity and --inverse need a fit by the default search or --formula.")
    level, groups = given.get("level", _DEFAULT_LEVEL), model.front_.pick().groups
    scopes = [{"group": k} for k in model.group_labels_] if groups and groups.indices else [{}]
    answers: Answers = {"level": level}
    # The results say what the warnings would: that a value is undefined or extrapolated.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        if "profile" in given:
            answers["profiles"] = list(_compute_profiles(fit, level))
        if "quantity" in given:
            answers["quantities"] = [
                row
                for text in given["quantity"]
                for row in _estimate_quantity(model, text, level, scopes)
            ]
        if "inverse" in given:
            answers["inverses"] = list(_invert(model, *_parse_inverse(given), level, scopes))
    return answers


def _compute_profiles(fit: Any, level: float) -> Iterator[dict[str, Any]]:
    per_group = getattr(fit, "per_group", ())
    for name, (low, high) in fit.intervals(level, "profile").items():
        if name not in (*per_group, *fit.details.fixed):
            yield {"name": name, "low": low, "high": high}
    for label in fit.group_parameters.index.tolist() if per_group else ():
        intervals = fit.intervals(level, "profile", group=label)
        for name in per_group:
            low, high = intervals[name]
            yield {"name": name, "group": label, "low": low, "high": high}


def _estimate_quantity(
    model: Any, text: str, level: float, scopes: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    """One row for a quantity that the groups share, and else one for each."""
    rows = [
        {"quantity": text, **scope, **asdict(model.estimate_quantity(text, level, **scope))}
        for scope in scopes
    ]
    if len(rows) > 1 and len({row["value"] for row in rows}) == 1:
        return [{key: value for key, value in rows[0].items() if key != "group"}]
    return rows


def _invert(
    model: Any,
    values: list[float],
    at: dict[str, float],
    level: float,
    scopes: list[dict[str, Any]],
) -> Iterator[dict[str, Any]]:
    for scope in scopes:
        try:
            result = model.predict_inverse(values, level, at=at, **scope)
        except ValueError as error:
            message = str(error)
            raise UsageError("--" * message.startswith(("at ", "at:")) + message) from None
        for index, y in enumerate(values):
            numbers = {k: getattr(result, k)[index].item() for k in ("value", "low", "high")}
            yield {
                "y": y,
                **scope,
                "variable": result.variable,
                **numbers,
                "solutions": result.solutions[index].tolist(),
                "extrapolated": bool(result.is_extrapolated[index]),
            }


def format_answers(answers: Answers, target: str) -> Iterator[str]:
    """`answers` may hold other keys too."""
    for key, heading in (
        ("profiles", "Profile-likelihood intervals at {}:"),
        ("quantities", "Quantities ± standard errors, with {} intervals:"),
        ("inverses", "Inputs that give one measured value, with {} intervals:"),
    ):
        if key in answers:
            yield from ("", heading.format(f"{100 * answers['level']:g}%"))
        for row in answers.get(key, ()):
            scope = f"{format_label(row['group'])}: " if "group" in row else ""
            yield f"  {scope}{_format_row(row, target)}"


def _format_row(row: dict[str, Any], target: str) -> str:
    low, high = row["low"], row["high"]
    ratio = max(abs(low), abs(high)) / (high - low) if 0 < high - low < math.inf else 1
    digits = max(_MIN_DIGITS, math.ceil(math.log10(ratio)) + 2)  # enough to tell the ends apart
    interval = f"{decimal(low, digits)} to {decimal(high, digits)}"
    if "name" in row:
        return f"{row['name']} from {interval}"
    if "quantity" in row:
        if math.isnan(row["value"]):
            return f"{row['quantity']} is undefined at the fitted values"
        estimate = Constant("", row["value"], row["standard_error"]).format_estimate()
        return f"{row['quantity']} = {estimate} ({interval})"
    given, name = f"{quoted(target)} = {format_label(row['y'])}", quoted(row["variable"])
    if not row["solutions"]:
        return f"{given} has no solution: the curve does not reach it"
    solutions = ", ".join(decimal(value, digits) for value in row["solutions"])
    if len(row["solutions"]) > 1:
        return f"{given} has several solutions: {name} = {solutions}"
    remark = ", outside the range of the data" * row["extrapolated"]
    return f"{given} at {name} = {solutions} ({interval}){remark}"
