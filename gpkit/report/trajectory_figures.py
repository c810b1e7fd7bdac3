"""Draw the trajectories of differential equations over the data, and their phase portrait."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpkit.fitting.linear.least_squares import compute_norms
from gpkit.report.canvas import (
    FORMULA,
    GUIDE,
    SERIES_STYLES,
    SeriesStyle,
    add_legend,
    add_legend_entry,
    draw_rows,
    format_quantity,
    frame,
    get_mark_scale,
    label_axes,
)
from gpkit.report.comparison import MAX_DRAWN
from gpkit.report.rendering import create_stack, share_x_axis
from gpkit.report.trajectories import Run, Trajectories
from gpkit.trees.nodes import Floats

MAX_STATE_PANEL_COUNT = len(SERIES_STYLES)
_FIELD_POINT_COUNT = 30
_SOLUTION_STYLE: dict[str, Any] = {"color": GUIDE, "linewidth": 0.7, "zorder": 1}


def create_trajectory_figure(data: Trajectories, states: Sequence[int], width: float) -> Figure:
    """Stack a panel for each of `states` on the residuals of those that are measured."""
    measured_states = [state for state in states if state in data.measured_states]
    heights = [max(0.24, 0.72 / len(states))] * len(states) + [0.3] * bool(measured_states)
    figure, axes = create_stack(width, heights)
    for ax, state in zip(axes, states, strict=False):
        _draw_state(ax, data, state)
    if measured_states:
        _draw_residuals(axes[-1], data, measured_states)
    _add_run_legend(axes[0], data)
    share_x_axis(axes)
    return figure


def has_vector_field(data: Trajectories) -> bool:
    """Whether the system is autonomous and has at most two states."""
    return len(data.model.expressions_[0].names) == len(data.model.state_names_) <= 2


def draw_phase_portrait(ax: Axes, data: Trajectories) -> None:
    """Draw one state against another or its velocity; with one state, its rate against it."""
    model = data.model
    names, units = model.state_names_, model.provenance_.units
    if len(names) == 1:
        _draw_phase_line(ax, data)
        return
    is_second_order = len(model.expressions_) < len(names)
    states = [0, len(model.expressions_) if is_second_order else 1]
    for index, run in enumerate(data.runs):
        style, curve = _select_style(data, index, 0), run.curve[1][:, states]
        ax.plot(*curve.T, **_create_line_style(data, style))
        ax.plot(*curve[0], "o", color=style.color, markerfacecolor="white", zorder=4, label="start")
        _draw_sample(ax, data, run.measured[:, 0], run.measured[:, states[1]], style)
    if has_vector_field(data):
        _draw_streamlines(ax, data)
    label_axes(ax, *(format_quantity(names[state], units) for state in states))
    _add_run_legend(ax, data)


def _has_run_styles(data: Trajectories) -> bool:
    return 1 < len(data.runs) <= len(SERIES_STYLES)


def _select_style(data: Trajectories, run_index: int, state: int) -> SeriesStyle:
    """Styles tell runs apart if there are a few, and otherwise states."""
    if _has_run_styles(data):
        return SERIES_STYLES[run_index]
    return SERIES_STYLES[state % len(SERIES_STYLES)]._replace(dashes="-")


def _create_line_style(data: Trajectories, style: SeriesStyle) -> dict[str, Any]:
    width = (1.4 if len(data.runs) <= len(SERIES_STYLES) else 0.6) * get_mark_scale()
    is_dense = sum(len(run.times) for run in data.runs) > MAX_DRAWN / 5
    color = "black" if is_dense and not _has_run_styles(data) else style.color
    return {"color": color, "linestyle": style.dashes, "linewidth": width, "zorder": 3}


def _draw_sample(ax: Axes, data: Trajectories, x: Floats, y: Floats, style: SeriesStyle) -> None:
    rows = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    rows = np.random.default_rng(0).permutation(rows)[: MAX_DRAWN // len(data.runs)]
    draw_rows(ax, x[np.sort(rows)], y[np.sort(rows)], series=style)


def _add_run_legend(ax: Axes, data: Trajectories) -> None:
    for run, style in zip(data.runs if _has_run_styles(data) else (), SERIES_STYLES, strict=False):
        add_legend_entry(ax, run.label, style)
    add_legend(ax, "run" if _has_run_styles(data) else None)


def _format_time_label(data: Trajectories) -> str:
    return format_quantity(data.model.provenance_.target, data.model.provenance_.units)


def _draw_state(ax: Axes, data: Trajectories, state: int) -> None:
    measured = np.concatenate([run.measured[:, state] for run in data.runs])
    curves = np.concatenate([run.curve[1][:, state] for run in data.runs])
    frame(ax, np.append(measured, data.model.ranges_[:, state]), curves[np.isfinite(curves)])
    for index, run in enumerate(data.runs):
        style, (times, values) = _select_style(data, index, state), run.curve
        _draw_sample(ax, data, run.times, run.measured[:, state], style)
        ax.plot(times, values[:, state], **_create_line_style(data, style))
        if run.has_departed:
            label = "solution from the initial state"
            ax.plot(run.grid, run.solution[:, state], label=label, **_SOLUTION_STYLE)
    name = format_quantity(data.model.state_names_[state], data.model.provenance_.units)
    label_axes(ax, _format_time_label(data), name)


def _draw_residuals(ax: Axes, data: Trajectories, states: Sequence[int]) -> None:
    """States have different units, so several are each divided by their root mean square."""
    ax.axhline(0, color=GUIDE, linewidth=0.8, zorder=1)
    for state in states:
        residuals, scale = np.subtract(*data.collect_values(state)), 1.0
        if len(states) > 1 and residuals.any():
            scale = float(compute_norms(residuals)) / len(residuals) ** 0.5
        for index, run in enumerate(data.runs):
            values = (run.measured[:, state] - run.fitted[:, state]) / scale
            _draw_sample(ax, data, run.times, values, _select_style(data, index, state))
    limit = np.abs(ax.get_ylim()).max()
    ax.set_ylim(-limit, limit)
    unit = data.model.provenance_.units.get(data.model.state_names_[states[0]], "")
    label = format_quantity("residual", {"residual": unit})
    label_axes(ax, _format_time_label(data), label if len(states) == 1 else "residual / RMS")


def _draw_streamlines(ax: Axes, data: Trajectories) -> None:
    limits = ax.get_xlim(), ax.get_ylim()
    # Matplotlib needs an evenly spaced grid, which rounding breaks in a very narrow range.
    if any(high - low < 1e-8 * max(abs(low), abs(high)) for low, high in limits):
        return
    x, y = np.meshgrid(*(np.linspace(*pair, _FIELD_POINT_COUNT) for pair in limits))
    rows = np.column_stack([x.ravel(), y.ravel()])
    rates = [formula.evaluate(rows).reshape(x.shape) for formula in data.model.expressions_]
    u, v = rates if len(rates) == 2 else (y, *rates)
    with np.errstate(all="ignore"):
        ax.streamplot(x, y, u, v, 0.7, linewidth=0.6, color="#b4bac1", arrowsize=0.8, zorder=0.5)
    ax.set(xlim=limits[0], ylim=limits[1])


def _estimate_rates(run: Run) -> tuple[Floats, Floats]:
    times, first_rows = np.unique(run.curve[0], return_index=True)
    values = run.curve[1][first_rows, 0]
    with np.errstate(all="ignore"):
        return (values[1:] + values[:-1]) / 2, np.diff(values) / np.diff(times)


def _draw_phase_line(ax: Axes, data: Trajectories) -> None:
    model = data.model
    ax.axhline(0, color=GUIDE, linewidth=0.8)
    if has_vector_field(data):
        x = np.linspace(model.ranges_[0, 0], model.ranges_[1, 0], 400)
        ax.plot(x, model.expressions_[0].evaluate(x[:, None]), color=FORMULA)
    else:
        for index, run in enumerate(data.runs):
            style = _create_line_style(data, _select_style(data, index, 0))
            ax.plot(*_estimate_rates(run), **style)
        _add_run_legend(ax, data)
    label = format_quantity(model.state_names_[0], model.provenance_.units)
    label_axes(ax, label, f"rate of change of {format_quantity(model.state_names_[0], {})}")
