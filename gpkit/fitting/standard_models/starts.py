"""Starting values for the standard models, from the scales of the data."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpkit.fitting.dataset import Dataset
from gpkit.fitting.losses import Loss
from gpkit.fitting.optimization.grouped import GroupedOptimizer
from gpkit.fitting.optimization.levenberg_marquardt import FitWorkspace
from gpkit.fitting.optimization.parameter_map import ParameterMap
from gpkit.fitting.optimization.periodogram import find_peak_frequencies
from gpkit.fitting.standard_models.forms import apply_symmetries, get_standard_form
from gpkit.fitting.standard_models.record import StandardModel
from gpkit.fitting.standard_models.table import STANDARD_MODELS
from gpkit.trees.nodes import Floats, Tree

_DRAWS_PER_PARAMETER, _DESCENTS_PER_PARAMETER = 24, 2  # counting those that have a start hint
_DESCENT_ITERATIONS, _DESCENT_TOLERANCE = 25, 1e-6
_PEAK_COUNT = 3
_MIN_FRACTION = 1e-4  # of its smallest draw: the lower bound of a positive parameter
_GAS_CONSTANT = 8.314


class DataScales:
    """Each method maps numbers between 0 and 1 to plausible values of one kind of parameter."""

    def __init__(self, x: Floats, y: Floats) -> None:
        self._x, self._y, self._sorted = x, y, np.sort(x)
        magnitudes = np.abs(x[x != 0]) if x.any() else np.ones(1)
        self.smallest, self.largest = float(magnitudes.min()), float(magnitudes.max())
        self.span = float(np.ptp(x)) or self.largest

    def draw_position(self, u: Floats) -> Floats:
        return np.interp(u * (len(self._x) - 1), np.arange(len(self._x)), self._sorted)

    def draw_origin(self, u: Floats) -> Floats:
        return self._sorted[0] + self.span * (0.2 - u)

    def draw_scale(self, u: Floats) -> Floats:
        return _draw_between(max(self.smallest, 1e-9 * self.largest) / 2, 3 * self.largest, u)

    def draw_width(self, u: Floats) -> Floats:
        return _draw_between(self.span / 100, 3 * self.span, u)

    def draw_period(self, u: Floats) -> Floats:
        return self._periods[(u**2 * len(self._periods)).astype(int)]  # favours the strongest

    @cached_property
    def _periods(self) -> Floats:
        return 2 * math.pi / find_peak_frequencies(self._x, self._y, _PEAK_COUNT)


type Distribution = Callable[[DataScales, Floats], Floats]


def _draw_between(low: float, high: float, u: Floats) -> Floats:
    return low * (high / low) ** u


def _add_sign(distribution: Distribution) -> Distribution:
    return lambda scales, u: np.where(u < 0.5, -1, 1) * distribution(scales, 2 * u % 1)


POSITIVE_DISTRIBUTIONS: dict[str, Distribution] = {
    "scale": DataScales.draw_scale,  # a magnitude of x
    "inverse_scale": lambda scales, u: 1 / scales.draw_scale(u),
    "width": DataScales.draw_width,  # a distance along x
    "rate": lambda scales, u: 1 / scales.draw_width(u),
    "power": lambda scales, u: _draw_between(0.3, 6, u),
    "inverse_power": lambda scales, u: _draw_between(0.05, 3, u),
    "fraction": lambda scales, u: u,
    "ratio": lambda scales, u: _draw_between(1, 1000, u),
    "energy": lambda scales, u: _GAS_CONSTANT * scales.largest * _draw_between(0.03, 60, u),
    "period": DataScales.draw_period,
}
DISTRIBUTIONS: dict[str, Distribution] = {
    **POSITIVE_DISTRIBUTIONS,
    **{
        f"signed_{key}": _add_sign(POSITIVE_DISTRIBUTIONS[key])
        for key in ("width", "rate", "power")
    },
    "position": DataScales.draw_position,
    "origin": DataScales.draw_origin,
    "phase": lambda scales, u: math.pi * (2 * u - 1),
}


class StartingForm(NamedTuple):
    model: StandardModel
    tree: Tree  # with `values` in its constants; x is variable 0
    parameter_map: ParameterMap
    values: Floats  # in the order of `model.parameters`
    loss: float  # the weighted mean squared error


def draw_starts(model: StandardModel, scales: DataScales, count: int) -> Floats:
    """Return `count` evenly spread rows of parameter values. Linear parameters are 0."""
    starts = np.zeros((count, len(model.parameters)))
    # Multiples of square roots of distinct primes fill a cube evenly (Richtmyer's sequence).
    points: Iterator[Floats] = iter(
        np.outer(np.sqrt([2, 3, 5, 7, 11]), np.arange(1.0, count + 1)) % 1
    )
    for index, name in enumerate(model.parameters):
        if hint := model.start_hints.get(name):
            starts[:, index] = DISTRIBUTIONS[hint](scales, next(points))
    return starts


def mark_positive_parameters(model: StandardModel) -> list[bool]:
    return [model.start_hints.get(name) in POSITIVE_DISTRIBUTIONS for name in model.parameters]


def has_valid_signs(model: StandardModel, values: Floats) -> np.ndarray:
    """Whether each row of `values` is positive where the model's meaning requires it."""
    return (values[..., mark_positive_parameters(model)] > 0).all(axis=-1)


def fit_standard_model(
    model: StandardModel, optimizer: GroupedOptimizer, scales: DataScales, effort: int = 1
) -> StartingForm | None:
    """Descend from the best of many draws. None if no result is defined with valid signs."""
    tree, parameter_map, is_linear = get_standard_form(model.name)
    size = effort * len(model.start_hints)
    starts = draw_starts(model, scales, max(_DRAWS_PER_PARAMETER * size, 1))[:, None]
    bounds = parameter_map.bounds.copy()
    np.copyto(
        bounds[0], _MIN_FRACTION * starts.min(axis=0)[0], where=mark_positive_parameters(model)
    )
    starts, losses = optimizer.fit_starts(
        tree, parameter_map, starts, is_linear=is_linear, max_iterations=0
    )
    values, losses = optimizer.fit_starts(
        tree,
        parameter_map,
        starts[np.argsort(losses[:, 0])[: max(_DESCENTS_PER_PARAMETER * size, 1)]],
        is_linear=is_linear,
        bounds=bounds,
        max_iterations=effort * _DESCENT_ITERATIONS,
        tolerance=_DESCENT_TOLERANCE,
    )
    values = apply_symmetries(model.name, values[:, 0])
    losses = np.where(has_valid_signs(model, values), losses[:, 0], math.inf)
    if losses[best := losses.argmin()] == math.inf:
        return None
    tree = parameter_map.set_parameters(tree, values[best])
    return StartingForm(model, tree, parameter_map, values[best], float(losses[best]))


def fit_starting_forms(
    x: Floats,
    y: Floats,
    weights: Floats | None = None,
    models: Iterable[StandardModel] | None = None,
    workspace: FitWorkspace | None = None,
) -> Iterator[StartingForm]:
    """Fit each model roughly by least squares, and yield those that are defined on all of `x`.

    `models` defaults to all that are not equivalent to another. The work is counted in `workspace`.
    """
    data = Dataset(x[:, None], y, np.ones(len(y)) if weights is None else weights)
    optimizer = GroupedOptimizer(data, np.zeros(len(y), np.intp), Loss(), workspace)
    scales = DataScales(x[data.weights > 0], y[data.weights > 0])
    if models is None:
        models = (model for model in STANDARD_MODELS.values() if not model.equivalent_to)
    for model in models:
        if form := fit_standard_model(model, optimizer, scales):
            yield form
