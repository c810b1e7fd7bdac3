"""The report's plots as Matplotlib functions.

`model` is a fitted regressor, a result of `fit_formula`, or an `Expression`. `index` picks a member
of a regressor's front. Each function draws on `ax`, or a new pyplot figure, and returns the axes.
"""

from collections.abc import Mapping
from typing import Any

from matplotlib.axes import Axes

from gpkit.report.comparison import Comparison, compare
from gpkit.report.curves import draw_fit
from gpkit.report.diagnostics import draw_front, draw_predicted, draw_residuals
from gpkit.report.model_view import create_view
from gpkit.report.sections import select_columns
from gpkit.report.subject import create_subject
from gpkit.report.tree import TreeLayout


def plot_front(model: Any, *, ax: Axes | None = None) -> Axes:
    """The loss of the best formula at each size, with the chosen one marked."""
    if (front := create_subject(create_view(model)).front) is None:
        raise ValueError("This model is a single formula, so it has no front")
    draw_front(ax := _axes(ax), front)
    return ax


def plot_fit(
    model: Any,
    X: Any,
    y: Any,
    *,
    column: str | None = None,
    index: int | None = None,
    target: str | None = None,
    sample_weight: Any = None,
    y_error: Any = None,
    units: Mapping[str, str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The formula over the data, along `column` or else the column that moves it most.

    Other columns are held at typical values, and each row is moved there with its residual.
    """
    data = _compare_model(model, index, X, y, target, units, sample_weight, y_error)
    draw_fit(ax := _axes(ax), data, select_columns(data, column)[0])
    return ax


def plot_predicted(
    model: Any,
    X: Any,
    y: Any,
    *,
    index: int | None = None,
    target: str | None = None,
    sample_weight: Any = None,
    y_error: Any = None,
    units: Mapping[str, str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Predictions against observations, with the line on which they are equal."""
    data = _compare_model(model, index, X, y, target, units, sample_weight, y_error)
    draw_predicted(ax := _axes(ax), data)
    return ax


def plot_residuals(
    model: Any,
    X: Any,
    y: Any,
    *,
    index: int | None = None,
    target: str | None = None,
    sample_weight: Any = None,
    y_error: Any = None,
    units: Mapping[str, str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Observed minus predicted, along the formula's only column or else the prediction."""
    data = _compare_model(model, index, X, y, target, units, sample_weight, y_error)
    draw_residuals(ax := _axes(ax), data)
    return ax


def plot_tree(model: Any, *, index: int | None = None, ax: Axes | None = None) -> Axes:
    """The formula's tree. Labels shrink to fit the axes; a new figure is sized to the tree."""
    subject = create_subject(create_view(model), index)
    layout = TreeLayout(subject.expanded_formula)
    width, height = layout.inches
    layout.draw(ax := _axes(ax, (1.3 * width + 0.5, 1.3 * height + 0.5)))
    return ax


def _compare_model(
    model: Any,
    index: int | None,
    X: Any,
    y: Any,
    target: str | None,
    units: Mapping[str, str] | None,
    sample_weight: Any,
    y_error: Any,
) -> Comparison:
    subject = create_subject(create_view(model, X, y, target, units), index)
    return compare(subject, X, y, sample_weight, y_error)


def _axes(ax: Axes | None, inches: tuple[float, float] | None = None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot  # importing it sets up global state, which a page never needs

    return pyplot.subplots(figsize=inches, layout="constrained")[1]
