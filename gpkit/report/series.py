"""Split the rows of a plot into a series for each group."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from gpkit.report.canvas import SERIES_STYLES, SeriesStyle, draw_rows
from gpkit.report.comparison import Comparison, Mask
from gpkit.trees.nodes import Floats


class Series(NamedTuple):
    """The rows that share a style."""

    code: int | None  # of their group; None for all rows
    rows: Mask
    style: SeriesStyle = SERIES_STYLES[0]


def list_group_codes(data: Comparison) -> list[int]:
    """Return the groups among the drawn rows; none if all groups share one curve."""
    if data.codes is None or not data.subject.has_group_curves:
        return []
    return np.unique(data.codes).tolist()


def sample_group_codes(data: Comparison, max_count: int) -> list[int]:
    """Return groups at evenly spaced ranks of their mean prediction, the extremes included."""
    codes = list_group_codes(data)
    if len(codes) <= max_count or data.codes is None:
        return codes
    indices = np.searchsorted(codes, data.codes)
    means = np.bincount(indices, np.nan_to_num(data.predicted)) / np.bincount(indices)
    ranks = np.linspace(0, len(codes) - 1, max_count).round().astype(int)
    return sorted(codes[index] for index in np.argsort(means)[ranks])


def list_series(data: Comparison) -> list[Series]:
    """Return a series for each group if there are enough styles, and otherwise one in all."""
    codes = list_group_codes(data)
    if not 0 < len(codes) <= len(SERIES_STYLES):
        return [Series(None, np.ones(len(data.y), bool))]
    pairs = zip(codes, SERIES_STYLES, strict=False)
    return [Series(code, data.select_group_rows(code), style) for code, style in pairs]


def draw_series_rows(ax: Axes, data: Comparison, x: Floats, y: Floats) -> None:
    """Draw each row in the style of its series."""
    for _, rows, style in list_series(data):
        draw_rows(ax, x[rows], y[rows], data.is_outlier[rows], series=style)
