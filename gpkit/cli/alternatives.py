"""A model's alternatives and suggested measurements, as lines of text or as JSON data."""

from collections.abc import Iterator
from typing import Any

from gpkit.cli.saved import get_encoding
from gpkit.estimators.mixture import suggest_model_rows
from gpkit.files.features import decode_rows
from gpkit.fitting.notes import format_probability

_MAX_RIVAL_COUNT = 3


def format_alternatives(model: Any, is_full: bool) -> Iterator[str]:
    """Without `is_full`, the chosen formula is not repeated, and only the closest rivals show."""
    if len(alternatives := getattr(model, "alternatives_", ())) < 2:
        return
    chosen = model.front_.pick().expanded_expression
    rivals = [item for item in alternatives if item.expanded_expression != chosen]
    heading = "Alternatives that the data cannot rule out, and their probabilities"
    for item in alternatives:
        if item.expanded_expression == chosen:
            heading += f" (this formula has {format_probability(item.probability)})"
    hidden_count = 0 if is_full else max(len(rivals) - _MAX_RIVAL_COUNT, 0)
    yield heading + f"; --front lists {hidden_count} more" * bool(hidden_count) + ":"
    for item in rivals[: len(rivals) - hidden_count]:
        yield f"  {format_probability(item.probability):>4}  {item.expanded_expression.format()}"


def export_alternatives(model: Any) -> dict[str, Any]:
    if not hasattr(model, "alternatives_"):
        return {}
    alternatives = [
        {"formula": str(alternative.expanded_expression), "probability": alternative.probability}
        for alternative in model.alternatives_
    ]
    return {"noise_model": model.noise_model_, "alternatives": alternatives}


def format_suggestions(model: Any, row_count: int | None) -> Iterator[str]:
    if row_count is None:
        return
    columns = [
        [name, *(value if isinstance(value, str) else f"{value:.15g}" for value in values)]
        for name, values in _suggest_columns(model, row_count).items()
    ]
    has_rivals = len(getattr(model, "alternatives_", ())) > 1
    purpose = "tell the alternatives apart" if has_rivals else "determine the constants"
    yield ""
    yield f"Suggested measurements, to {purpose}, the most informative first:"
    widths = [max(map(len, column)) for column in columns]
    for row in zip(*columns, strict=True):
        yield "  " + "  ".join(map(str.rjust, row, widths, strict=True))


def export_suggestions(model: Any, row_count: int | None) -> dict[str, Any]:
    if row_count is None:
        return {}
    columns = _suggest_columns(model, row_count)
    rows = zip(*columns.values(), strict=True)
    return {"suggestions": [dict(zip(columns, row, strict=True)) for row in rows]}


def _suggest_columns(model: Any, row_count: int) -> dict[str, list[Any]]:
    return decode_rows(suggest_model_rows(model, row_count), get_encoding(model))
