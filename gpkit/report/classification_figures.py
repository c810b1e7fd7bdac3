"""Draw a classifier: its probabilities or decision regions, its calibration and its errors."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpkit.report.canvas import (
    AS_TEXT,
    GUIDE,
    SERIES_STYLES,
    SeriesStyle,
    add_legend,
    add_legend_entry,
    compute_proportion_errors,
    draw_error_bars,
    draw_rows,
    format_quantity,
    get_mark_scale,
    label_axes,
    shortened,
)
from gpkit.report.classification import Classification, predict_log_probabilities
from gpkit.report.comparison import MAX_DRAWN, Mask
from gpkit.report.rendering import create_stack
from gpkit.trees.nodes import Floats

_MAX_BIN_COUNT, _MIN_BIN_SIZE = 12, 10
_GRID_POINT_COUNT = 200
_MAX_ANNOTATED_CLASS_COUNT, _MAX_TICK_COUNT = 10, 20


class Bins(NamedTuple):
    """Weighted means over bins with about equally many rows."""

    x: Floats
    proportions: Floats
    errors: Floats  # below and above


def choose_view(data: Classification) -> str:
    """Return "curves", "regions", "log_odds" or "confusion"."""
    if len(data.labels) > len(SERIES_STYLES):
        return "confusion"
    fallback = "log_odds" if len(data.labels) == 2 and data.columns else "confusion"
    if any(np.ptp(data.X[:, column]) == 0 for column in data.columns):
        return fallback
    return {1: "curves", 2: "regions"}.get(len(data.columns), fallback)


def create_classification_figure(data: Classification, width: float) -> Figure:
    """Stack the view that suits the classifier on its calibration residuals."""
    figure, (top, bottom) = create_stack(width, [0.8, 0.34])
    draw_view = {
        "curves": _draw_probability_curves,
        "regions": _draw_regions,
        "log_odds": _draw_log_odds,
        "confusion": draw_confusion_matrix,
    }[choose_view(data)]
    draw_view(top, data)
    _draw_calibration(bottom, data)
    return figure


def draw_confusion_matrix(ax: Axes, data: Classification) -> None:
    """Shade each cell by its fraction of the observed class, and write its row count."""
    counts, class_count = data.confusion_matrix, len(data.labels)
    fractions = counts / counts.sum(axis=1, keepdims=True).clip(1)
    ax.imshow(fractions, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
    if class_count <= _MAX_ANNOTATED_CLASS_COUNT:
        for (row, column), count in np.ndenumerate(counts):
            color = "white" if fractions[row, column] > 0.55 else "black"
            ax.text(column, row, f"{count:,}", ha="center", va="center", color=color, size="small")
    ticks = range(0, class_count, -(-class_count // _MAX_TICK_COUNT))
    labels = [shortened(data.labels[index], 14) for index in ticks]
    ax.set_xticks(ticks, labels, rotation=90 * (sum(map(len, labels)) > 28), **AS_TEXT)
    ax.set_yticks(ticks, labels, **AS_TEXT)
    label_axes(ax, "predicted class", "observed class")


def _format_input_label(data: Classification, column: int) -> str:
    return format_quantity(data.model.expressions_[0].names[column], data.model.provenance_.units)


def _compute_bins(x: Floats, is_event: Mask, weights: Floats) -> Bins:
    bin_count = int(np.clip(len(x) // _MIN_BIN_SIZE, 2, _MAX_BIN_COUNT))
    edges = np.quantile(x, np.arange(1, bin_count) / bin_count, method="lower")
    indices = np.unique(np.searchsorted(edges, x), return_inverse=True)[1]
    totals = np.bincount(indices, weights)
    centers, proportions = (np.bincount(indices, weights * v) / totals for v in (x, is_event))
    effective_counts = totals**2 / np.bincount(indices, weights**2)
    return Bins(centers, proportions, compute_proportion_errors(proportions, effective_counts))


def _draw_bins(ax: Axes, bins: Bins, style: SeriesStyle) -> None:
    draw_error_bars(ax, bins.x, bins.proportions, bins.errors, color=style.color)
    draw_rows(ax, bins.x, bins.proportions, series=style)


def _draw_probabilities(
    ax: Axes, data: Classification, x: Floats, grid: Floats, probabilities: Floats
) -> None:
    is_binary = len(data.labels) == 2
    for index in range(is_binary, len(data.labels)):
        style, width = SERIES_STYLES[index - is_binary], 1.5 * get_mark_scale()
        _draw_bins(ax, _compute_bins(x, data.classes == index, data.weights), style)
        ax.plot(grid, probabilities[:, index], color=style.color, ls=style.dashes, lw=width)
        add_legend_entry(ax, data.labels[index], style)
    ax.set_ylim(-0.04, 1.04)
    add_legend(ax)


def _draw_probability_curves(ax: Axes, data: Classification) -> None:
    x = data.X[:, column := data.columns[0]]
    rows = np.tile(data.X[0], (4 * _GRID_POINT_COUNT, 1))
    rows[:, column] = grid = np.linspace(x.min(), x.max(), len(rows))
    _draw_probabilities(ax, data, x, grid, np.exp(predict_log_probabilities(data.model, rows)))
    label_axes(ax, _format_input_label(data, column), "probability")


def _draw_log_odds(ax: Axes, data: Classification) -> None:
    x = np.diff(data.log_probabilities)[:, 0]
    grid = np.linspace(x.min(), x.max(), 4 * _GRID_POINT_COUNT)
    probabilities = np.exp(-np.logaddexp(0, np.outer(grid, [1, -1])))
    _draw_probabilities(ax, data, x, grid, probabilities)
    label_axes(ax, "predicted log-odds", "probability")


def _draw_regions(ax: Axes, data: Classification) -> None:
    columns, rng = data.columns, np.random.default_rng(0)
    for index, (label, style) in enumerate(zip(data.labels, SERIES_STYLES, strict=False)):
        members = rng.permutation(np.flatnonzero(data.classes == index))
        points = data.X[members[: MAX_DRAWN // len(data.labels)]][:, columns]
        draw_rows(ax, points[:, 0], points[:, 1], series=style)
        add_legend_entry(ax, label, style, has_line=False)
    limits = ax.get_xlim(), ax.get_ylim()
    x, y = np.meshgrid(*(np.linspace(*pair, _GRID_POINT_COUNT) for pair in limits))
    rows = np.zeros((x.size, data.X.shape[1]))
    rows[:, columns] = np.column_stack([x.ravel(), y.ravel()])
    logs = predict_log_probabilities(data.model, rows)
    for index, style in enumerate(SERIES_STYLES[: len(data.labels)]):
        margins = (logs[:, index] - np.delete(logs, index, axis=1).max(axis=1)).reshape(x.shape)
        if (margins > 0).any():
            ax.contourf(x, y, margins, [0, np.inf], colors=[style.color], alpha=0.13, zorder=0)
            if (margins < 0).any():
                ax.contour(x, y, margins, [0], colors="#222222", linewidths=0.7, zorder=1)
    label_axes(ax, *(_format_input_label(data, column) for column in columns))
    add_legend(ax)


def _draw_calibration(ax: Axes, data: Classification) -> None:
    if len(data.labels) == 2:
        classes, name = np.ones(len(data.classes), np.intp), shortened(data.labels[1], 20)
    else:
        classes, name = data.predicted_classes, "the predicted class"
    probabilities = np.exp(data.log_probabilities[np.arange(len(classes)), classes])
    bins = _compute_bins(probabilities, data.classes == classes, data.weights)
    ax.axhline(0, color=GUIDE, linewidth=0.8, zorder=1)
    _draw_bins(ax, bins._replace(proportions=bins.proportions - bins.x), SERIES_STYLES[0])
    limit = np.abs(ax.get_ylim()).max()
    ax.set_ylim(-limit, limit)
    label_axes(ax, f"probability of {name}", "observed − predicted")
