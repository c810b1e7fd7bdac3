"""Embed figures in the report as SVG images."""

import base64
from collections.abc import Callable
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from gpkit.report.rendering import create_figure, encode_figure

# In inches. A wider figure would shrink its labels beyond legibility on a phone.
FIGURE_WIDTH = 4.5
LARGE_SCALE = 1.35  # for a figure that has a row of the page to itself
_PIXELS_PER_INCH, _RASTER_DPI = 96, 144


class Picture(NamedTuple):
    """The attributes of an `img` element."""

    address: str
    width: int  # in CSS pixels
    description: str


def embed_figure(description: str, figure: Figure, scale: float = 1.0) -> Picture:
    """`scale` enlarges the figure where the page is wide enough."""
    content = base64.b64encode(encode_figure(figure, "svg", _RASTER_DPI * scale)).decode()
    width = round(_PIXELS_PER_INCH * scale * figure.get_figwidth())
    return Picture(f"data:image/svg+xml;base64,{content}", width, description)


def embed_plot(
    description: str,
    draw: Callable[..., None],
    *arguments: Any,
    height: float = 3.5,
    scale: float = 1.0,
) -> Picture:
    """Embed a single plot, which `draw(ax, *arguments)` fills. `height` is in inches."""
    figure = create_figure(FIGURE_WIDTH, height)
    draw(figure.add_subplot(), *arguments)
    return embed_figure(description, figure, scale)
