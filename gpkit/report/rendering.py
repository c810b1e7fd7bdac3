"""Create figures in a fixed style, and encode them reproducibly."""

import io
import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Without dates, equal figures give equal files.
_METADATA: dict[str, dict[str, Any]] = {
    "pdf": {"Creator": "gpkit", "CreationDate": None},
    "svg": {"Creator": "gpkit", "Date": None},
    "png": {"Software": "gpkit"},
}
FORMATS = tuple(_METADATA)
_STYLE = {
    "svg.fonttype": "none",  # the viewer then finds a font for any script
    "svg.hashsalt": "gpkit",
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "axes.formatter.limits": (-3, 4),
    "axes.linewidth": 0.7,
}


def use_style(overrides: dict[str, Any] | None = None) -> AbstractContextManager[None]:
    """Return a context in which the user's Matplotlib settings have no effect."""
    return matplotlib.style.context(["default", _STYLE, overrides or {}])


def create_figure(width: float, height: float) -> Figure:
    """Return an empty figure of this size in inches."""
    return Figure((width, height), layout="constrained")


def create_stack(width: float, heights: Sequence[float]) -> tuple[Figure, list[Axes]]:
    """Return a figure with a column of axes. `heights` are fractions of `width`."""
    figure = create_figure(width, width * sum(heights))
    axes = [*figure.subplots(len(heights), height_ratios=heights, squeeze=False)[:, 0]]
    figure.align_ylabels(axes)
    return figure, axes


def share_x_axis(axes: Sequence[Axes]) -> None:
    """Give a column of finished axes the horizontal range of the first, labelled on the last."""
    for ax in axes[1:]:
        ax.sharex(axes[0])
    for ax in axes[:-1]:
        ax.set_xlabel("")
        ax.tick_params("x", which="both", labelbottom=False)
        ax.xaxis.get_offset_text().set_visible(False)


def encode_figure(figure: Figure, file_format: str, dpi: float) -> bytes:
    """Return the content of a file in one of `FORMATS`."""
    stream = io.BytesIO()
    figure.savefig(stream, format=file_format, dpi=dpi, metadata=_METADATA[file_format])
    return stream.getvalue()


def ignore_missing_glyphs() -> None:
    """Filter font warnings, which do not apply to an SVG, whose text the viewer draws."""
    warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
