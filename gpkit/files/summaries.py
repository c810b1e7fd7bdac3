"""Find the rows that have the table's shape but summarize it: totals, means and the like."""

import re
from collections.abc import Callable
from functools import cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpkit.files.messages import TableError
from gpkit.files.numbers import parse_numbers
from gpkit.files.readings import match_cells, select_cells
from gpkit.files.records import Records

type Statistic = Callable[[np.ndarray], float]

_TOTAL = r"(?:grand |sub-? ?)?total[se]?|sum|summe|gesamt|somme|suma"
_MEAN = r"mean|average|avg|mittelwert|moyenne|promedio"
_DEVIATION = r"st(?:d|andard)?\.? ?dev(?:iation)?"
# These are seldom the name of anything else. The others may be: N is nitrogen, SD a state.
_EXPLICIT = f"{_TOTAL}|{_MEAN}|{_DEVIATION}|median|variance|minimum|maximum|count"
_STATISTICS: dict[str, list[Statistic]] = {
    _TOTAL: [np.sum],
    _MEAN: [np.mean],
    rf"{_DEVIATION}|s\.?d|std": [np.std, partial(np.std, ddof=1)],
    r"sem?|st(?:d|andard)?\.? ?err(?:or)?": [lambda x: x.std(ddof=1) / len(x) ** 0.5],
    r"var(?:iance)?": [np.var, partial(np.var, ddof=1)],
    r"cv|rsd": [lambda x: 100 * x.std(ddof=1) / x.mean(), lambda x: x.std(ddof=1) / x.mean()],
    r"median": [np.median],
    r"min(?:imum)?": [np.min],
    r"max(?:imum)?": [np.max],
    r"n|count": [len],
}
_LABEL = rf"(?i)(?:.*\W)?(?:{_EXPLICIT})(?:\W.*)?|\W*(?:{'|'.join(_STATISTICS)})\W*(?:\(.*\))?"
_ROUNDING_TOLERANCE = 0.03  # relative, for a statistic that is printed with two digits
_UNLABELLED_TOLERANCE = 0.002  # in standard deviations, where only the numbers are evidence
_MAX_SUMMARY_ROWS = 8


def _get_labels(records: Records) -> pa.ChunkedArray:
    first, *others = records.cells.columns
    return pc.coalesce(first, *others[:2]) if first.null_count else first


def match_summary_labels(records: Records, is_data: np.ndarray) -> np.ndarray:
    """Mask of the rows of `is_data` whose label names a statistic."""
    if not records.layout.value_columns or records.layout.width == 1:
        return np.zeros_like(is_data)
    labels = _get_labels(records)
    if records.cells.column(0).null_count and not records.layout.has_labels:
        labels = pc.if_else(pc.utf8_is_alpha(pc.utf8_slice_codeunits(labels, 0, 1)), labels, None)
    distinct = labels.unique()
    return is_data & select_cells(labels, distinct.filter(match_cells(distinct, _LABEL)))


def find_summary_rows(records: Records, is_data: np.ndarray) -> np.ndarray:
    """Mask of the summaries among `is_data`. Refuses a row that could be a summary or data."""
    labels, is_labelled = _get_labels(records), match_summary_labels(records, is_data)
    data_rows = np.flatnonzero(is_data & ~is_labelled)
    is_summary = np.zeros_like(is_data)
    if not len(data_rows):
        return is_summary

    @cache
    def get_numbers(index: int) -> np.ndarray:
        text = pc.utf8_trim_whitespace(records.cells.column(index))
        values = parse_numbers(text, ".")
        is_unread = np.isnan(values[data_rows]) & text.is_valid().to_numpy()[data_rows]
        if is_unread.any():
            return min(values, parse_numbers(text, ","), key=lambda v: np.isnan(v).sum())
        return values

    def equals_statistic(row: int, rows: np.ndarray, statistic: Statistic) -> bool:
        outcomes = []
        for values in map(get_numbers, records.layout.value_columns):
            sample = values[rows][np.isfinite(values[rows])]
            if len(sample) > 1 and not np.isnan(values[row]):
                with np.errstate(all="ignore"):
                    outcomes.append(np.isclose(statistic(sample), values[row], _ROUNDING_TOLERANCE))
        return 2 * sum(outcomes) > len(outcomes)

    labelled_rows = np.flatnonzero(is_labelled)
    row_labels = dict(zip(labelled_rows, labels.take(labelled_rows).to_pylist(), strict=True))
    groups = np.cumsum(is_labelled)[data_rows]
    categories: set[str] = set()
    for row, label in row_labels.items():
        if label in categories:
            continue
        stop = int(np.searchsorted(data_rows, row))
        group = data_rows[np.searchsorted(groups, groups[stop - 1]) : stop]
        named = [
            f for p, fs in _STATISTICS.items() if re.search(rf"(?i)\b({p})\b", label) for f in fs
        ]
        is_summary[row] = any(
            equals_statistic(row, r, f) for r in (group, data_rows) for f in named
        )
        if not is_summary[row] and row < data_rows[-1]:
            categories.add(label)

    trailing = [
        row for row in row_labels if row > data_rows[-1] and row_labels[row] not in categories
    ]
    is_explicit = [re.fullmatch(rf"(?i)\W*({_EXPLICIT})\W*", row_labels[row]) for row in trailing]
    if len(trailing) > 1 or any(is_explicit) or is_summary[trailing].any():
        is_summary[trailing] = True
    elif trailing and not records.layout.has_labels:
        is_summary[trailing] = True  # No row of data has a label.
    # Rows after the last summary may be more summaries, under labels that are not known here.
    doubtful = [row for row in trailing if re.search(rf"(?i)\b({_EXPLICIT})\b", row_labels[row])]
    doubtful = [row for row in doubtful if not is_summary[row]]
    doubtful += [r for r in np.flatnonzero(is_summary)[-1:] if data_rows[0] < r < data_rows[-1]]
    if not trailing and records.layout.has_labels:
        doubtful += _find_unlabelled_summaries(records, data_rows, get_numbers)
    if doubtful:
        line = records.lines[doubtful[0]]
        raise TableError(
            f"Line {line} could be data or a summary "
            f"of the rows above it; give --last-line {line - 1} to end the table before it, or "
            f"--last-line {records.lines[is_data][-1]} to keep it."
        )
    return is_summary


def _find_unlabelled_summaries(
    records: Records, data_rows: np.ndarray, get_numbers: Callable[[int], np.ndarray]
) -> list[int]:
    """Of the last rows, those with a new label whose numbers are all sums, or all means."""
    labels, columns = records.cells.column(0), records.layout.value_columns
    counts = range(max(4, len(data_rows) - _MAX_SUMMARY_ROWS), len(data_rows))
    earlier_labels = set(labels.take(data_rows[: counts.start][-1000:]).to_pylist())

    def is_statistic(values: np.ndarray, count: int, statistic: Statistic) -> bool:
        sample = values[data_rows[:count]]
        tolerance = _UNLABELLED_TOLERANCE * sample.std()
        return bool(abs(statistic(sample) - values[data_rows[count]]) < tolerance)

    with np.errstate(all="ignore"):
        return [
            data_rows[count]
            for count in counts
            for statistic in (np.sum, np.mean)
            if len(columns) > 1
            and labels[data_rows[count]].as_py() not in earlier_labels
            and all(is_statistic(get_numbers(i), count, statistic) for i in columns)
        ]
