"""Plots by which to judge a formula: against its rivals, and against the observations."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from gpkit.fitting.front import Front
from gpkit.report.canvas import (
    DATA,
    FORMULA,
    GUIDE,
    add_legend,
    format_quantity,
    frame,
    label_axes,
    scale_for,
)
from gpkit.report.comparison import Comparison
from gpkit.report.series import draw_series_rows

_MIN_BINOMIAL_VARIANCE = 1e-6


def draw_front(ax: Axes, front: Front) -> None:
    sizes = [member.size for member in front]
    losses = np.array([member.loss for member in front])
    positive = losses[losses > 0]
    if len(positive) and losses.min() == 0:
        floor = 10.0 ** math.floor(math.log10(positive.min()))  # a log axis has no room for 0
        ax.set_yscale("symlog", linthresh=floor)
    elif len(positive) and positive.max() > 100 * positive.min():
        ax.set_yscale("log")
    ax.plot(sizes, losses, drawstyle="steps-post", color=GUIDE, linewidth=1)
    ax.plot(sizes, losses, "o", color=DATA, markersize=5, clip_on=False)
    chosen = front.pick()
    ax.plot(chosen.size, chosen.loss, "D", color=FORMULA, ms=8, label="chosen", clip_on=False)
    ax.set_xlim(0, max(sizes) + 1)
    if losses.min() == 0:
        ax.set_ylim(0, 2 * losses.max() or 1)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=(1, 2, 5, 10)))
    label_axes(ax, "size (nodes)", "loss")
    add_legend(ax)


def draw_predicted(ax: Axes, data: Comparison) -> None:
    """Observations go up the page, so that an outlier stands above or below the line."""
    scored = data.is_scored
    frame(ax, np.append(data.y[scored], data.predicted[scored]), data.y[data.is_outlier])
    ax.set_xscale(ax.get_yscale())
    ends = ax.get_ylim()
    draw_series_rows(ax, data, data.predicted, data.y)
    ax.plot(ends, ends, color=FORMULA, linewidth=1, label="equal")
    ax.set_xlim(*ends)
    target = format_quantity(data.target, data.units)
    label_axes(ax, f"predicted {target}", f"observed {target}")
    add_legend(ax)


def draw_residuals(ax: Axes, data: Comparison, column: int | None = None) -> None:
    """Scaled as the fit counted them, so that an even band means a good fit."""
    residuals, label = data.y - data.predicted, "residual"
    loss = data.subject.loss
    if data.is_binomial:
        variances = (data.predicted * (1 - data.predicted)).clip(_MIN_BINOMIAL_VARIANCE)
        residuals, label = residuals / np.sqrt(variances), "Pearson residual"
    elif loss.crossover < math.inf:
        residuals, label = (
            residuals * loss.compute_residual_weights(data.predicted),
            "relative residual",
        )
    elif loss.name == "poisson":
        residuals, label = residuals / np.sqrt(data.predicted.clip(1e-300)), "Pearson residual"
    if data.y_errors is not None and label == "residual":
        residuals, label = residuals / data.y_errors, "residual / error"
    elif data.is_weighted or (data.is_binomial and data.weights[0] != 1):
        residuals, label = residuals * np.sqrt(data.weights), f"weighted {label}"
    elif label == "residual" and (unit := data.units.get(data.target)):
        label = format_quantity(label, {label: unit})
    x, across = data.predicted, f"predicted {format_quantity(data.target, data.units)}"
    if data.X.shape[1] == 0:
        x, across = data.positions.astype(float), "row"
    elif data.X.shape[1] == 1 or column is not None:
        x = data.X[:, column or 0]
        across = format_quantity(data.formula.names[column or 0], data.units)
    usual = residuals[data.is_scored]
    ax.set_xscale(scale_for(x))
    if data.X.shape[1] == 0:
        ax.locator_params("x", integer=True)
    frame(ax, np.append(usual, -usual), residuals[data.is_outlier])
    ax.axhline(0, color=GUIDE, linewidth=0.8, zorder=1)
    draw_series_rows(ax, data, x, residuals)
    label_axes(ax, across, label)
    add_legend(ax)
