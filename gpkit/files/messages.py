"""The error that tables raise, their limit, and the wording that errors and notes share."""

from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches

import numpy as np

MAX_COLUMNS = 10_000
_MAX_LISTED = 12


class TableError(ValueError):
    """A table cannot be read or used. The message is one line, fit to show as it is."""


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise TableError(f"The table has {columns:,} columns; the limit is {MAX_COLUMNS:,}.")


def check_readable(refusals: Mapping[str, str], names: Iterable[str]) -> None:
    """Raise the reader's refusal of the first of these columns that has one."""
    for name in names:
        if name in refusals:
            raise TableError(refusals[name])


def quoted(text: object) -> str:
    """Show a user's text on one short line, with control characters made visible."""
    text = str(text)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def name_all(texts: Iterable[object]) -> str:
    shown = [quoted(text) for text in texts]
    more = len(shown) - _MAX_LISTED
    return ", ".join(shown[:_MAX_LISTED]) + (f" and {more:,} more" if more > 0 else "")


def name_lines(lines: Sequence[int] | np.ndarray, place: object = "line") -> str:
    """Write line numbers as, say, "lines 3, 7-9"."""
    numbers = np.unique(lines)
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1)[:_MAX_LISTED] + 1)
    shown = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs[:_MAX_LISTED]]
    more = f" and {len(runs[-1]):,} more" if len(runs) > _MAX_LISTED else ""
    return f"{place}{'s' if len(numbers) > 1 else ''} {', '.join(shown)}{more}"


def no_such(kind: str, name: str, names: Sequence[str]) -> TableError:
    """The error for a name that is not among `names`, with the nearest one."""
    by_folded = {other.casefold(): other for other in names}
    folded = name.casefold()
    near = get_close_matches(folded, by_folded, n=1) or [
        other for other in by_folded if other.startswith(folded)
    ]
    hint = f" Did you mean {quoted(by_folded[near[0]])}?" if near else ""
    return TableError(
        f"There is no {kind} {quoted(name)}.{hint} The {kind}s are {name_all(names)}."
    )


def distinct(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """Number the names that repeat or are taken: x, x_2, x_3."""
    names = list(names)
    used = set(taken)
    reserved = used | set(names)
    last_number: dict[str, int] = {}
    result = []
    for name in names:
        unique = name
        while unique in used or (unique != name and unique in reserved):
            last_number[name] = last_number.get(name, 1) + 1
            unique = f"{name}_{last_number[name]}"
        used.add(unique)
        result.append(unique)
    return result
