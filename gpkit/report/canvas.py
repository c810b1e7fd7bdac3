"""The look that all plots share: colours, labels, scales and the marks for rows."""

import textwrap
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes

from gpkit.expression.names import printable
from gpkit.report.comparison import Mask
from gpkit.trees.nodes import Floats

# Okabe and Ito's colours, which colour-blind readers can tell apart.
DATA, FORMULA, OUTLIER, GUIDE = "#0072b2", "#d55e00", "#cc79a7", "#8a929b"
# Matplotlib would otherwise obey the dollar signs and backslashes in a column's name.
AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}

_LOG_RATIO = 50
_MARGIN = 0.06
_MAX_VECTOR_POINTS = 500  # more are smaller as pixels
_CHARACTER_WIDTH = 0.56  # the average, as a fraction of the font size
_SMALL_FONT_RATIO = 0.833  # Matplotlib's "small"
_LEGEND_HANDLE_LENGTH = 7  # in characters, with padding


class SeriesStyle(NamedTuple):
    """Series differ in marker and dashes too, so that greyscale keeps them apart."""

    color: str
    marker: str
    dashes: Any
    is_filled: bool = True

    def format_marker(self, size: float) -> dict[str, Any]:
        """Return the marker properties of a Matplotlib line."""
        size *= get_mark_scale()
        face, edge_width = (self.color, 0) if self.is_filled else ("white", size / 5)
        return {
            "marker": self.marker,
            "color": self.color,
            "ms": size,
            "mfc": face,
            "mew": edge_width,
        }


SERIES_STYLES = (
    SeriesStyle(DATA, "o", "-"),
    SeriesStyle(FORMULA, "s", (0, (4, 1.5)), is_filled=False),
    SeriesStyle("#009e73", "^", (0, (1, 1))),
    SeriesStyle("#222222", "D", (0, (5, 1.2, 1, 1.2)), is_filled=False),
    SeriesStyle("#a6761d", "v", (0, (2, 2)), is_filled=False),
    SeriesStyle("#8e4a9e", "P", (0, (8, 1.5))),
)


def get_mark_scale() -> float:
    """Return the factor that keeps markers and lines in proportion to the font."""
    return rcParams["font.size"] / 10


def count_characters(ax: Axes, font_ratio: float = 1.0) -> tuple[int, int]:
    """Estimate how many characters fit along the width and along the height of `ax`."""
    points = np.array(ax.get_window_extent().size) * 72 / ax.figure.dpi
    counts = points / (_CHARACTER_WIDTH * font_ratio * rcParams["font.size"])
    return max(int(counts[0]), 10), max(int(counts[1]), 10)


def format_quantity(name: str, units: Mapping[str, str]) -> str:
    """Return an axis label: the name, and its unit unless the name includes it."""
    unit = units.get(name)
    if not unit or name.endswith((f"({unit})", f"[{unit}]")):
        return shortened(name)
    return f"{shortened(name, 36)} ({shortened(unit, 20)})"


def shortened(text: str, length: int = 48) -> str:
    text = printable(text)
    return text if len(text) <= length else f"{text[: length - 1]}…"


def label_axes(ax: Axes, across: str, up: str) -> None:
    width, height = count_characters(ax)
    ax.set_xlabel(textwrap.fill(across, width, max_lines=2, placeholder="…"), **AS_TEXT)
    ax.set_ylabel(textwrap.fill(up, height + 3, max_lines=3, placeholder="…"), **AS_TEXT)
    ax.spines[["top", "right"]].set_visible(False)


def scale_for(values: Floats) -> Literal["linear", "log"]:
    """Logarithmic if the values span decades, and are spread more evenly that way."""
    values = values[np.isfinite(values)]
    if not len(values) or not 0 < values.min() <= values.max() / _LOG_RATIO:
        return "linear"

    def lopsidedness(places: Floats) -> float:
        return abs((np.median(places) - places.min()) / np.ptp(places) - 0.5)

    return "log" if lopsidedness(np.log(values)) < lopsidedness(values) else "linear"


def frame(ax: Axes, usual: Floats, outlying: Floats) -> None:
    """Scale the vertical axis to the usual values, and to outliers that would not squash them."""
    usual = usual[np.isfinite(usual)]
    ax.set_yscale(scale_for(usual))
    if not len(usual):
        return
    scale = ax.yaxis.get_transform()
    places, others = scale.transform(usual), scale.transform(outlying)
    span = np.ptp(places)
    near = others[(others > places.min() - span) & (others < places.max() + span)]
    low, high = near.min(initial=places.min()), near.max(initial=places.max())
    is_level = high - low <= 1e-13 * abs(high)
    margin = _MARGIN * ((abs(high) or 1) if is_level else high - low)
    ax.set_ylim(*scale.inverted().transform(np.array([low - margin, high + margin])))


def draw_rows(
    ax: Axes,
    x: Floats,
    y: Floats,
    is_outlier: Mask | None = None,
    label: str | None = None,
    series: SeriesStyle = SERIES_STYLES[0],
) -> None:
    """Dots, crosses for outliers, and arrowheads at the edge for outliers beyond the frame."""
    is_outlier = np.zeros(len(x), bool) if is_outlier is None else is_outlier
    crowd = np.clip(len(x) / 200, 1, 8)
    ax.plot(
        x[~is_outlier],
        y[~is_outlier],
        linestyle="none",
        **series.format_marker(4.5 / crowd**0.35),
        alpha=0.8 / crowd**0.3,
        label=label,
        rasterized=len(x) > _MAX_VECTOR_POINTS,
    )
    low, high = ax.get_ylim()
    kinds = {"x": (y >= low) & (y <= high), "^": y > high, "v": y < low}
    name: str | None = "outlier"
    for marker, is_kind in kinds.items():
        if (rows := is_kind & is_outlier).any():
            style: dict[str, Any] = {"markersize": 5, "markeredgewidth": 1.4, "clip_on": False}
            shown = y[rows].clip(low, high)
            ax.plot(x[rows], shown, marker, color=OUTLIER, label=name, **style)
            name = None


def draw_error_bars(
    ax: Axes, x: Floats, y: Floats, y_errors: Any, x_errors: Any = None, color: str = DATA
) -> None:
    """Errors hold a half-length for each row, or lengths below and above in two rows, or None."""
    if len(x) and (y_errors is not None or x_errors is not None):
        is_dense = len(x) > _MAX_VECTOR_POINTS
        style: dict[str, Any] = {"alpha": 0.15 if is_dense else 0.8, "rasterized": is_dense}
        width = 0.9 * get_mark_scale()
        ax.errorbar(
            x, y, y_errors, x_errors, "none", ecolor=color, elinewidth=width, zorder=1.8, **style
        )


def add_legend_entry(ax: Axes, label: str, series: SeriesStyle, has_line: bool = True) -> None:
    """Add an empty line that stands for both the markers and the curve of a series."""
    width, dashes = 1.4 * get_mark_scale(), series.dashes if has_line else "none"
    # The space keeps Matplotlib from hiding a label that starts with an underscore.
    text = f" {shortened(label, 24)}"
    ax.plot([], [], linestyle=dashes, linewidth=width, label=text, **series.format_marker(4.5))


def add_legend(ax: Axes, title: str | None = None) -> None:
    """Above the axes, where it hides no point."""
    entries = {label: handle for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)}
    if not entries:
        return
    width, lengths = count_characters(ax, _SMALL_FONT_RATIO)[0], [*map(len, entries)]
    column_count = len(entries)
    if sum(lengths) + _LEGEND_HANDLE_LENGTH * column_count > width + _LEGEND_HANDLE_LENGTH:
        column_count = max(width // (max(lengths) + _LEGEND_HANDLE_LENGTH), 1)
    legend = ax.legend(
        entries.values(),
        entries,
        title=title and shortened(title),
        ncols=column_count,
        loc="lower right",
        bbox_to_anchor=(1, 1),
        frameon=False,
        fontsize="small",
        title_fontsize="small",
        borderpad=0,
        labelspacing=0.25,
        columnspacing=0.9,
        handlelength=2.4 if any(label[0] == " " for label in entries) else 1.3,
        handletextpad=0.3,
    )
    for text in (*legend.get_texts(), legend.get_title()):
        text.set(**AS_TEXT)


def compute_proportion_errors(proportions: Floats, trials: Floats) -> Floats:
    """Return the lengths below and above of Wilson's interval at one standard deviation."""
    center = (proportions * trials + 0.5) / (trials + 1)
    half_width = np.sqrt((trials * proportions * (1 - proportions)).clip(0) + 0.25) / (trials + 1)
    return np.array([proportions - center + half_width, center + half_width - proportions]).clip(0)
