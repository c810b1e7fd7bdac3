"""Turn the options on what the user knows into the regressor's arguments."""

from typing import Any

from gpkit.cli.reading import split_lists
from gpkit.cli.terminal import UsageError, flag
from gpkit.constraints.registry import list_constraint_keys
from gpkit.files.messages import quoted


def knowledge_arguments(given: dict[str, Any]) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    if constraints := {
        kind: _constraint(kind, given[kind]) for kind in list_constraint_keys() if kind in given
    }:
        arguments["constraints"] = constraints
    if "units" in given:
        from_header = given["units"] == ["header"]
        arguments["units"] = (
            "header" if from_header else dict(_pairs("units", given["units"], "T=K"))
        )
    return arguments


def _constraint(kind: str, value: Any) -> Any:
    if kind == "costs":
        return {name: _number(kind, cost) for name, cost in _pairs(kind, value, "sin=3")}
    if kind == "forbid":
        pairs = _pairs(kind, value, "exp:log", ":")
        return {outer: [inner for name, inner in pairs if name == outer] for outer, _ in pairs}
    if kind == "bounds":
        if len(value) > 1 or value[0].count(",") != 1 or "=" in value[0]:
            raise UsageError("--bounds takes the low and high ends, such as 0,1 or 0,inf.")
        return [_number(kind, end) if end.strip() else None for end in value[0].split(",")]
    return value


def _pairs(option: str, values: list[str], example: str, sign: str = "=") -> list[tuple[str, str]]:
    pairs = []
    # With one sign, any comma belongs to a column's name.
    for item in split_lists(values, [value for value in values if value.count(sign) == 1]):
        name, _, value = item.rpartition(sign)
        if not name:
            raise UsageError(f"{flag(option)} takes pairs such as {example}, not {quoted(item)}.")
        pairs.append((name.strip(), value.strip()))
    return pairs


def _number(option: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise UsageError(f"{flag(option)} needs a number, not {quoted(text)}.") from None
