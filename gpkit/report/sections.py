"""Reduce a formula of several columns to a function of one, with the others held constant."""

import math
from typing import NamedTuple

import numpy as np

from gpkit.expression.inputs import no_such_column
from gpkit.report.comparison import Comparison
from gpkit.report.subject import evaluate_formula
from gpkit.trees.nodes import Floats


class Section(NamedTuple):
    """The drawn rows along one column."""

    column: int
    held_values: Floats  # of every column
    x: Floats
    y: Floats  # with several columns, partial residuals
    predicted: Floats  # at `x` and `held_values`

    def create_rows(self, x: Floats) -> Floats:
        """Return inputs of the formula that vary along `column` alone."""
        return _vary_column(self.held_values, self.column, x)


def select_columns(data: Comparison, name: str | None = None) -> list[int | None]:
    """Return the named column, or all by decreasing effect. None stands for the row index."""
    names = data.formula.names
    if name is None:
        effects = [
            _measure_effect(data, k, _choose_held_values(data, k)) for k in range(len(names))
        ]
        return [*sorted(range(len(names)), key=lambda column: -effects[column])] or [None]
    if str(name) in names:
        return [names.index(str(name))]
    if str(name) in data.subject.formula.names:
        raise ValueError(f"The formula does not use the column {name!r}")
    raise no_such_column(str(name), names)


def create_section(data: Comparison, column: int) -> Section:
    """Move each row to the held values of the other columns, keeping its residual."""
    x, held_values = data.X[:, column], _choose_held_values(data, column)
    rows = _vary_column(held_values, column, x)
    predicted = evaluate_formula(data.formula, data.subject.groups, rows, data.codes)
    y = data.y if data.X.shape[1] == 1 else _compute_partial_residuals(data, predicted)
    return Section(column, held_values, x, y, predicted)


def _vary_column(held_values: Floats, column: int, values: Floats) -> Floats:
    rows = np.tile(held_values, (len(values), 1))
    rows[:, column] = values
    return rows


def _measure_effect(data: Comparison, column: int, held_values: Floats) -> float:
    """The range of the formula along a column, reduced where it is often undefined."""
    values = data.formula.evaluate(_vary_column(held_values, column, data.X[:, column]))
    defined = values[np.isfinite(values)]
    if not len(defined):
        return 0.0
    return float(np.ptp(np.quantile(defined, [0.05, 0.95]))) * (len(defined) / len(values)) ** 8


def _choose_held_values(data: Comparison, column: int) -> Floats:
    """The medians, or quartiles where those would hide the column, as z = 0 hides x in x*z."""
    options = np.quantile(data.X, [0.5, 0.75, 0.25], axis=0, method="lower")
    effects = np.array([_measure_effect(data, column, values) for values in options])
    return options[np.argmax(effects >= 0.3 * np.median(effects) + 1e-9 * effects.max())]


def _compute_partial_residuals(data: Comparison, predicted: Floats) -> Floats:
    """Each row keeps its residual on the scale of the loss."""
    loss = data.subject.loss
    if loss.crossover == math.inf:
        return predicted + (data.y - data.predicted)
    values = np.arcsinh(np.array([predicted, data.y, data.predicted]) / loss.crossover)
    return loss.crossover * np.sinh(values[0] + values[1] - values[2])
