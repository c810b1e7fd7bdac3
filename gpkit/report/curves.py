"""The formula as a curve over the data, along one column."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from gpkit.expression import Expression
from gpkit.expression.infix import decimal
from gpkit.fitting.predictive import compute_interval
from gpkit.report.canvas import (
    AS_TEXT,
    FORMULA,
    GUIDE,
    add_legend,
    add_legend_entry,
    compute_proportion_errors,
    count_characters,
    draw_error_bars,
    draw_rows,
    format_quantity,
    frame,
    get_mark_scale,
    label_axes,
    scale_for,
    shortened,
)
from gpkit.report.comparison import Comparison
from gpkit.report.sections import Section, create_section
from gpkit.report.series import (
    Series,
    draw_series_rows,
    list_group_codes,
    list_series,
    sample_group_codes,
)
from gpkit.trees.nodes import Floats

MAX_GROUP_CURVE_COUNT = 40
_CURVE_POINT_COUNT, _BAND_STEP = 1500, 5
_DENSE_ROW_COUNT = 300


def draw_fit(ax: Axes, data: Comparison, column: int | None) -> None:
    """`column` is None for a formula without inputs, which is drawn along the row index."""
    if column is None:
        _draw_constant(ax, data)
        return
    section, subject = create_section(data, column), data.subject
    set_limits(ax, data, section)
    all_series, codes = list_series(data), list_group_codes(data)
    if all_series[0].code is None:
        label = "data" if data.X.shape[1] == 1 else "adjusted data"
        _draw_measurements(ax, data, section, all_series[0], label)
        if codes:
            _draw_group_sample(ax, data, section)
        else:
            draw_curve(ax, data, section, None, color=FORMULA, label="formula")
            _draw_band(ax, data, section, None, FORMULA, "95% band")
    else:
        for series in all_series:
            draw_group(ax, data, section, series)
            add_legend_entry(ax, subject.format_group_label(series.code or 0), series.style)
    if (is_undefined := np.isnan(data.predicted)).any():
        x, transform = section.x[is_undefined], ax.get_xaxis_transform()
        ax.plot(x, np.full(len(x), 0.02), "|", color=GUIDE, transform=transform, label="undefined")
    names = data.formula.names[column], data.target
    label_axes(ax, *(format_quantity(name, data.units) for name in names))
    if data.X.shape[1] > 1:
        text = shortened(describe_held_values(data, section), count_characters(ax, 0.8)[0])
        position: dict[str, Any] = {"xycoords": ax.xaxis.label, "textcoords": "offset points"}
        ax.annotate(
            text, (0.5, 0), (0, -3), ha="center", va="top", size="small", **position, **AS_TEXT
        )
    add_legend(ax, None if all_series[0].code is None else str(subject.model.group_column_))


def describe_held_values(data: Comparison, section: Section) -> str:
    """Return text such as "at T = 300, p = 1.5"."""
    pairs = zip(data.formula.names, section.held_values.tolist(), strict=True)
    values = [
        f"{shortened(name, 16)} = {decimal(value, 3)} {data.units.get(name, '')}".rstrip()
        for name, value in pairs
    ]
    del values[section.column]
    return f"at {', '.join(values)}"


def set_limits(ax: Axes, data: Comparison, section: Section) -> None:
    """Choose the scales, and vertical limits that hold the rows of all groups."""
    y, optional = section.y, [section.y[data.is_outlier]]
    required = [y[~data.is_outlier], section.predicted]
    if (errors := _compute_y_errors(data)) is not None:
        optional += [low := y - errors[0], y + errors[1]]
        # A logarithmic axis cannot show an error bar that crosses 0.
        if (data.is_scored & (low <= 0) & (y > 0)).any():
            required.append(np.zeros(1))
    ax.set_xscale(scale_for(section.x))
    frame(ax, np.concatenate(required), np.concatenate(optional))


def draw_group(ax: Axes, data: Comparison, section: Section, series: Series) -> None:
    """Draw the rows, the curve and the band of one group."""
    color, dashes = series.style.color, series.style.dashes
    _draw_measurements(ax, data, section, series)
    draw_curve(ax, data, section, series.code, color=color, linestyle=dashes)
    _draw_band(ax, data, section, series.code, color)


def draw_curve(
    ax: Axes, data: Comparison, section: Section, code: int | None, **style: Any
) -> None:
    """Draw the curve of group `code`, or for None the typical curve."""
    formula, scale = _select_formula(data, code), get_mark_scale()
    if len(levels := _list_levels(section)) <= 2:  # an indicator is undefined between its values
        values = formula.evaluate(section.create_rows(levels))
        style |= {"linestyle": "none", "markersize": 18 * scale, "markeredgewidth": 2 * scale}
        ax.plot(levels, values, marker="_", **style)
        ax.set_xticks(levels)
        ax.margins(x=0.3)
        return
    grid = _create_grid(ax, data, section, code)
    curve, (low, high) = formula.evaluate(section.create_rows(grid)), ax.get_ylim()
    side = (curve > high).astype(int) - (curve < low)
    curve[1:][side[1:] * side[:-1] < 0] = np.nan  # no line across a pole
    zorder = 3 if len(data.y) > _DENSE_ROW_COUNT else 1.5  # dense markers would hide the line
    style = {"linewidth": 1.5 * scale, "zorder": zorder} | style
    ax.plot(grid, curve, **style)


def _draw_constant(ax: Axes, data: Comparison) -> None:
    positions = data.positions.astype(float)
    frame(ax, np.append(data.y[data.is_scored], data.predicted), data.y[data.is_outlier])
    draw_error_bars(ax, positions, data.y, _compute_y_errors(data))
    draw_series_rows(ax, data, positions, data.y)
    if data.subject.has_group_curves:
        ax.plot(positions, data.predicted, "_", color=FORMULA, label="formula")
        for code, _, style in list_series(data):
            if code is not None:
                add_legend_entry(ax, data.subject.format_group_label(code), style, has_line=False)
    else:
        ax.axhline(data.predicted[0], color=FORMULA, label="formula")
    ax.locator_params("x", integer=True)
    label_axes(ax, "row", format_quantity(data.target, data.units))
    add_legend(ax)


def _draw_group_sample(ax: Axes, data: Comparison, section: Section) -> None:
    codes, total = sample_group_codes(data, MAX_GROUP_CURVE_COUNT), len(list_group_codes(data))
    label = f"{total} groups" if len(codes) == total else f"{len(codes)} of the groups"
    style: dict[str, Any] = {"color": "#555555", "linewidth": 0.6 * get_mark_scale(), "alpha": 0.6}
    for code in codes:
        draw_curve(ax, data, section, code, label=label, **style)
    width = 2.4 * get_mark_scale()
    draw_curve(ax, data, section, None, color=FORMULA, label="typical", linewidth=width, zorder=4)


def _compute_y_errors(data: Comparison) -> Floats | None:
    """Return the lengths of the error bars below and above each row."""
    if data.y_errors is not None:
        return np.tile(data.y_errors, (2, 1))
    if data.is_binomial and not np.isin(data.y, (0, 1)).all() and data.weights.max() > 1:
        return compute_proportion_errors(data.y, data.weights)
    return None


def _draw_measurements(
    ax: Axes, data: Comparison, section: Section, series: Series, label: str | None = None
) -> None:
    rows, y_errors = series.rows & ~data.is_outlier, _compute_y_errors(data)
    y_errors = None if y_errors is None else y_errors[:, rows]
    x_errors = None if data.x_errors is None else data.x_errors[rows, section.column]
    draw_error_bars(ax, section.x[rows], section.y[rows], y_errors, x_errors, series.style.color)
    rows = series.rows
    draw_rows(ax, section.x[rows], section.y[rows], data.is_outlier[rows], label, series.style)


def _select_formula(data: Comparison, code: int | None) -> Expression:
    groups = data.subject.groups
    return data.formula if code is None or not groups else groups.select_formula(data.formula, code)


def _list_levels(section: Section) -> Floats:
    return np.unique(section.x[np.isfinite(section.x)])


def _create_grid(ax: Axes, data: Comparison, section: Section, code: int | None) -> Floats:
    """A group's curve spans its own rows, so that it is not extrapolated."""
    x = _list_levels(section)
    if (
        code is not None
        and len(own := np.intersect1d(x, section.x[data.select_group_rows(code)])) > 1
    ):
        x = own
    create_values = np.geomspace if ax.get_xscale() == "log" else np.linspace
    return create_values(x[0], x[-1], _CURVE_POINT_COUNT)


def _draw_band(
    ax: Axes,
    data: Comparison,
    section: Section,
    code: int | None,
    color: str,
    label: str | None = None,
) -> None:
    components, names = data.subject.select_components(code), data.subject.formula.names
    if len(_list_levels(section)) <= 2 or not any(c.expression.constants for c in components):
        return
    grid = _create_grid(ax, data, section, code)
    grid = np.append(grid[::_BAND_STEP], grid[-1])
    inputs = np.tile(data.rival_medians, (len(grid), 1))
    inputs[:, [*map(names.index, data.formula.names)]] = section.create_rows(grid)
    band = compute_interval(components, inputs, has_noise=False)
    if np.isfinite(band).any():
        low, high = band.clip(*ax.get_ylim())
        ax.fill_between(grid, low, high, color=color, alpha=0.22, linewidth=0, label=label)
