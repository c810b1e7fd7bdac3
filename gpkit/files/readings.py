"""The invariant of a column: one reading explains all of its cells, and no other differs from it.

A reading is a decimal mark, a date order or a time format. A cell that no reading explains is a
stray word, and takes no part in the choice.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gpkit.files.messages import TableError, quoted


@dataclass
class Column:
    name: str
    text: pa.ChunkedArray
    lines: np.ndarray
    unit: str | None = None
    has_unit_in_cells: bool = False
    kind: str = "number"
    values: Any = None
    mark: str | None = None
    """The decimal mark, if the column's own cells prove it."""
    refusal: str | None = None
    """Why the column has no reading. It is an error only if the column is used."""

    def make_error(self, rows: np.ndarray, problem: str) -> TableError:
        """The error for the first cell that the mask `rows` selects."""
        row = int(rows.argmax())
        cell = quoted(self.text[row].as_py())
        return TableError(f"Line {self.lines[row]}, column {quoted(self.name)}: {cell} {problem}")

    @contextmanager
    def recording_refusal(self) -> Iterator[None]:
        try:
            yield
        except TableError as error:
            self.refusal, self.kind = str(error), "text"


def match_cells(text: pa.ChunkedArray, pattern: str) -> np.ndarray:
    """Mask of the cells that `pattern` matches in full."""
    matched = pc.match_substring_regex(text, f"^(?:{pattern})$").fill_null(False)
    return matched.to_numpy(zero_copy_only=False)


def select_cells(text: pa.ChunkedArray, values: pa.Array) -> np.ndarray:
    """Mask of the cells that are among `values`."""
    return pc.is_in(text, values).to_numpy() if len(values) else np.zeros(len(text), dtype=bool)


def choose_reading(
    column: Column,
    readings: Mapping[str, np.ndarray],
    flags: Mapping[str, str],
    given: str | None,
    default: str | None,
    can_mix: bool = False,
) -> np.ndarray:
    """The values of the one reading that holds, or a `TableError` that names the `flags`.

    Each of the `readings` has NaN or NaT in the cells that it does not explain. Among those that
    explain all, the user's `given` one wins, and then `default`. With `can_mix`, `given` also
    settles a column that needs two readings.
    """
    explained = {key: ~pd.isna(values) for key, values in readings.items()}
    is_readable = np.any(list(explained.values()), axis=0)
    complete = [key for key in readings if (explained[key] == is_readable).all()]
    if not complete:
        best = given or max(readings, key=lambda key: explained[key].sum())
        misfits = is_readable & ~explained[best]
        other = next(key for key in readings if explained[key][misfits.argmax()])
        if given and can_mix:
            return np.where(misfits, readings[other], readings[given])
        advice = "give the main one" if can_mix else "leave the column out with --ignore"
        raise column.make_error(
            misfits,
            f"needs `{flags[other]}` and other cells `{flags[best]}`; mend it, or {advice}.",
        )
    chosen = next((key for key in (given, default) if key in complete), None)
    values = readings[chosen or complete[0]]
    differing = {key: explained[key] & (readings[key] != values) for key in readings}
    if given and differing[given].any():
        raise column.make_error(is_readable & ~explained[given], f"contradicts `{flags[given]}`.")
    rivals = [key for key in complete if differing[key].any()]
    if chosen is None and rivals:
        rows = differing[rivals[0]]
        keys = [complete[0], *rivals]
        shown = dict.fromkeys(str(readings[key][rows.argmax()]).removesuffix(".0") for key in keys)
        unit = " s" if column.kind == "time" else ""
        raise column.make_error(
            rows, f"could be {' or '.join(shown)}{unit}; give {' or '.join(flags[k] for k in keys)}"
        )
    return values
