"""The JSON form of an `Uncertainty`."""

import math
from typing import Any

Matrix = tuple[tuple[float, ...], ...]


def check_record(data: Any, names: list[str]) -> None:
    if not isinstance(data, dict) or set(data) != set(names):
        raise ValueError(f"An uncertainty record must hold exactly: {', '.join(names)}")
    count = len(data["constants"]) if isinstance(data["constants"], list) else -1
    valid = {
        "constants": _are_numbers(data["constants"], count),
        "digits": _are_numbers(data["digits"], count)
        and all(type(digits) is int and 1 <= digits <= 17 for digits in data["digits"]),
        "factor": _is_matrix(data["factor"], count),
        "blind": _is_matrix(data["blind"], count),
        "scale": data["scale"] is None or _is_number(data["scale"], minimum=0),
        "degrees_of_freedom": type(data["degrees_of_freedom"]) is int
        and 0 <= data["degrees_of_freedom"] < 2**53,
        "absolute": type(data["absolute"]) is bool,
        "knee": data["knee"] is None or _is_number(data["knee"], minimum=math.ulp(0)),
        "typical_weight": _is_number(data["typical_weight"], minimum=math.ulp(0)),
    }
    if invalid := [name for name in names if not valid[name]]:
        raise ValueError(f"The uncertainty record has an invalid {invalid[0]!r}")


def convert_to_matrix(matrix: Any) -> Matrix:
    return tuple(tuple(map(float, row)) for row in matrix)


def convert_to_lists(value: Any) -> Any:
    return [convert_to_lists(item) for item in value] if isinstance(value, tuple) else value


def _is_number(value: Any, minimum: float = -math.inf) -> bool:
    return type(value) in (int, float) and abs(value) <= 1.7976931348623157e308 and value >= minimum


def _are_numbers(values: Any, count: int) -> bool:
    return isinstance(values, list) and len(values) == count and all(map(_is_number, values))


def _is_matrix(rows: Any, count: int) -> bool:
    if not isinstance(rows, list) or len(rows) != count:
        return False
    width = len(rows[0]) if rows and isinstance(rows[0], list) else 0
    return width <= count and all(_are_numbers(row, width) for row in rows)
