"""Compose the panels of a regression: curves above, and residuals beneath."""

import math
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpkit.report.canvas import AS_TEXT, GUIDE, SERIES_STYLES, format_quantity, shortened
from gpkit.report.comparison import Comparison
from gpkit.report.curves import describe_held_values, draw_curve, draw_fit, draw_group, set_limits
from gpkit.report.diagnostics import draw_residuals
from gpkit.report.rendering import create_figure, create_stack, share_x_axis
from gpkit.report.sections import create_section
from gpkit.report.series import Series, list_group_codes, sample_group_codes

MAX_GROUP_PANEL_COUNT = 16
_MAX_INPUT_PANEL_COUNT = 3
# Heights, as fractions of the width of the figure.
_FIT_HEIGHT, _INPUT_HEIGHT, _RESIDUAL_HEIGHT, _GROUP_ROW_HEIGHT = 0.72, 0.56, 0.3, 0.26


def create_regression_figure(
    data: Comparison, columns: Sequence[int | None], width: float
) -> Figure:
    """Draw the first few of `columns`, or a panel for each group if overlays would crowd."""
    group_count = len(list_group_codes(data))
    if columns[0] is not None and len(SERIES_STYLES) < group_count <= MAX_GROUP_PANEL_COUNT:
        return create_group_figure(data, columns[0], width, has_residuals=True)
    return create_fit_figure(data, columns[:_MAX_INPUT_PANEL_COUNT], width)


def create_fit_figure(data: Comparison, columns: Sequence[int | None], width: float) -> Figure:
    """Stack a panel for each of `columns`, in which all groups are overlaid, on the residuals."""
    heights = [_FIT_HEIGHT] if len(columns) == 1 else [_INPUT_HEIGHT] * len(columns)
    figure, (*panels, bottom) = create_stack(width, [*heights, _RESIDUAL_HEIGHT])
    for ax, column in zip(panels, columns, strict=True):
        draw_fit(ax, data, column)
    draw_residuals(bottom, data, columns[0] if len(columns) == 1 else None)
    for ax in (*panels[1:], bottom):
        _remove_legend(ax)
    if data.X.shape[1] <= 1:
        share_x_axis([*panels, bottom])
    return figure


def create_group_figure(
    data: Comparison, column: int, width: float, has_residuals: bool = False
) -> Figure:
    """Draw a grid with a panel for each group, or for a sample of them, on common axes."""
    codes, section = sample_group_codes(data, MAX_GROUP_PANEL_COUNT), create_section(data, column)
    column_count = 3 if len(codes) <= 12 else 4
    row_count = math.ceil(len(codes) / column_count)
    heights = [_GROUP_ROW_HEIGHT * row_count + 0.1, *[_RESIDUAL_HEIGHT + 0.05] * has_residuals]
    figure = create_figure(width, width * sum(heights))
    parts = figure.subfigures(len(heights), height_ratios=heights, squeeze=False)[:, 0]
    panels = parts[0].subplots(row_count, column_count, sharex=True, sharey=True, squeeze=False)
    set_limits(panels[0, 0], data, section)
    for index, (ax, code) in enumerate(zip(panels.flat, codes, strict=False)):
        draw_curve(ax, data, section, None, color=GUIDE, linewidth=0.6, linestyle=(0, (3, 2)))
        draw_group(ax, data, section, Series(code, data.select_group_rows(code)))
        title = shortened(data.subject.format_group_label(code), 48 // column_count)
        ax.set_title(title, size="small", pad=2, **AS_TEXT)
        ax.spines[["top", "right"]].set_visible(False)
        ax.tick_params(labelbottom=index + column_count >= len(codes), labelsize="small")
    for ax in panels.flat[len(codes) :]:
        ax.remove()
    x_label = format_quantity(data.formula.names[column], data.units)
    if data.X.shape[1] > 1:
        x_label += f"\n{shortened(describe_held_values(data, section))}"
    parts[0].supxlabel(x_label, size="medium", **AS_TEXT)
    parts[0].supylabel(format_quantity(data.target, data.units), size="medium", **AS_TEXT)
    parts[0].suptitle(shortened(str(data.subject.model.group_column_)), size="small", **AS_TEXT)
    if has_residuals:
        draw_residuals(bottom := parts[1].add_subplot(), data, column)
        _remove_legend(bottom)
    return figure


def _remove_legend(ax: Axes) -> None:
    if legend := ax.get_legend():
        legend.remove()
