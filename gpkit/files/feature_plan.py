"""Choose the features that stand for columns of text and of dates."""

import re

import numpy as np
import pandas as pd

from gpkit._labels import describe_similar_labels
from gpkit.files.cells import tidy_name
from gpkit.files.features import SECONDS, Feature, as_dates, kind_of, levels_of, plain_encoding
from gpkit.files.messages import distinct, quoted

MAX_LEVELS = 12
_MAX_COUNTED_CELLS = 1000


def find_exclusion_reason(column: pd.Series, is_requested: bool) -> str | None:
    """Why a column cannot be an input, if so."""
    present = column.count()
    if not present:
        return "no values"
    if 2 * present < len(column) and not is_requested:
        return "mostly empty; --features can bring it back"
    if kind_of(column) != "text":
        return None
    # The first distinct cells suffice to show that there are too many.
    levels = len(levels_of(column.drop_duplicates().head(_MAX_COUNTED_CELLS)))
    if levels == 1:
        return "the same text in every row"
    if levels > MAX_LEVELS:
        return f"text with over {MAX_LEVELS} values"
    if 2 * levels > present and not is_requested:
        return "text that seldom repeats"
    return None


def plan_encoding(
    columns: dict[str, pd.Series], taken: list[str], notes: list[str]
) -> list[Feature]:
    encoding: list[Feature] = []
    for name, column in columns.items():
        kind = kind_of(column)
        if kind == "numbers":
            encoding += plain_encoding([name])
            continue
        made = (
            _elapsed(column, taken, notes) if kind == "dates" else _indicators(column, taken, notes)
        )
        taken += [feature["name"] for feature in made]
        encoding += made
    return encoding


def _elapsed(column: pd.Series, taken: list[str], notes: list[str]) -> list[Feature]:
    dates = as_dates(column)
    origin = dates.min().item()
    span = (dates.max() - dates.min()) / np.timedelta64(1, "s")
    unit = max(
        (u for u in SECONDS if 3 * SECONDS[u] <= span), key=SECONDS.__getitem__, default="seconds"
    )
    [name] = distinct([f"{column.name}_{unit}"], taken)
    since = origin.isoformat(" ").removesuffix(" 00:00:00")
    length = " of 365.25 days" if unit == "years" else ""
    notes.append(f"{quoted(name)} is {quoted(column.name)} in {unit}{length} since {since}.")
    source = {"name": name, "column": str(column.name), "kind": "elapsed"}
    return [source | {"origin": origin.isoformat(), "unit": unit}]


def _indicators(column: pd.Series, taken: list[str], notes: list[str]) -> list[Feature]:
    levels = levels_of(column)
    # With more than two, each gets its own, so that a short formula can single out any one.
    shown = levels[1:] if len(levels) == 2 else levels
    words = (re.sub(r"\W+", "_", level).strip("_") or level for level in shown)
    names = distinct((f"{column.name}_{tidy_name(word)}" for word in words), taken)
    meanings = [f"{quoted(n)} is 1 for {quoted(v)}" for n, v in zip(names, shown, strict=True)]
    otherwise = quoted(levels[0]) if len(levels) == 2 else "the others"
    notes.append(
        f"Column {quoted(column.name)} is text: {', '.join(meanings)}, and 0 for {otherwise}."
    )
    notes += describe_similar_labels(column.name, levels)
    source = {"column": str(column.name), "kind": "indicator", "levels": levels}
    return [{"name": n, **source, "level": v} for n, v in zip(names, shown, strict=True)]
