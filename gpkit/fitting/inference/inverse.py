"""Read a curve backwards: the input at which it takes a value, with an interval.

The interval holds the inputs around the solution whose prediction interval contains the value.
"""

import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from scipy.optimize.elementwise import find_root

from gpkit.expression.inputs import no_such_column, numbers
from gpkit.fitting.alternatives import PredictiveComponent
from gpkit.trees.nodes import Floats

_GRID_SIZE, _CHUNK_SIZE = 1024, 512
# Beyond the data the curve is followed to these multiples of their span, while it is monotonic.
_OUTER_DISTANCES = np.geomspace(1e-6, 1e9, 400)
_DOMAIN_BISECTIONS = 60
_ROOT_TOLERANCE = 1e-6  # of the change across a cell of the grid; a pole or step leaves more
_MAX_LISTED_VALUES = 3


@dataclass(frozen=True, eq=False)
class InversePrediction:
    """Arrays have an entry for each value of y. They are NaN unless it has exactly one solution."""

    value: Floats
    low: Floats  # -inf or inf where the data sets no limit
    high: Floats
    solutions: list[Floats]  # all that were found
    is_extrapolated: NDArray[np.bool_]  # whether `value` lies outside the range of the data
    variable: str


@np.errstate(all="ignore")
def predict_inverse(
    y_values: Any,
    component: PredictiveComponent,
    ranges: Mapping[str, tuple[float, float]],
    level: float = 0.95,
    *,
    at: Mapping[str, float] | None = None,
    bounds: Any = None,
    replicates: float | None = None,
    y_error: Any = None,
) -> InversePrediction:
    """Solve `component.expression` for the one variable that `at` gives no value.

    Solutions are sought within `bounds`; by default within the variable's entry in `ranges`, and
    failing that on the curve's monotonic continuations. Each y is the mean of `replicates`
    measurements: by default one, and for a probability `math.inf`, which makes y exact.
    """
    expression, uncertainty = component.expression, component.uncertainty
    name, others = _choose_variable(expression.variables, at)
    y = np.atleast_1d(numbers(y_values, "y_values"))
    if y.ndim > 1 or not np.isfinite(y).all():
        raise ValueError("y_values must be one finite number, or a list of them")
    weights = _compute_weights(y, component, replicates, y_error)

    def evaluate(x: Floats) -> Floats:
        return expression.evaluate(others | {name: x})

    def compute_band_excess(x: Floats, y: Floats, weights: Floats) -> Floats:
        """Positive where y lies outside the prediction interval at x."""
        x, y, weights = np.broadcast_arrays(x, y, weights)
        inputs = others | {name: x.ravel()}
        low, high = uncertainty.prediction_interval(expression, inputs, level, weights.ravel())
        return np.maximum(low - y.ravel(), y.ravel() - high).reshape(x.shape)

    low, high = _read_range(ranges.get(name) if bounds is None else bounds, name)
    inner = np.linspace(low, high, _GRID_SIZE)
    if low * high > 0:
        inner = np.union1d(inner, np.geomspace(low, high, _GRID_SIZE))
    grid, limits = inner, np.array([low, high])
    if bounds is None:
        span = high - low or abs(high) or 1.0
        (left, limits[0]), (right, limits[1]) = (
            _extend_grid(evaluate, end, step) for end, step in ((low, -span), (high, span))
        )
        grid = np.concatenate([left[::-1], inner, right])
    solutions = []
    for first in range(0, len(y), _CHUNK_SIZE):
        for roots in _find_roots(evaluate, grid, y[first : first + _CHUNK_SIZE]):
            inside = roots[(low <= roots) & (roots <= high)]
            solutions.append(inside if len(inside) else roots)
    value = np.array([roots[0] if len(roots) == 1 else math.nan for roots in solutions])
    ends = np.full((2, len(y)), math.nan)
    solved = np.flatnonzero(np.isfinite(value))
    for first in range(0, len(solved), _CHUNK_SIZE):
        rows = solved[first : first + _CHUNK_SIZE]
        arguments = value[rows], y[rows], weights[rows]
        ends[:, rows] = _find_interval(compute_band_excess, grid, limits, *arguments)
    data_low, data_high = ranges.get(name, (low, high))
    is_extrapolated = (value < data_low) | (value > data_high)
    result = InversePrediction(value, ends[0], ends[1], solutions, is_extrapolated, name)
    _warn_of_solutions(result, y)
    return result


def _choose_variable(variables: tuple[str, ...], at: Any) -> tuple[str, dict[str, Floats]]:
    others = {str(key): numbers(value, f"at[{key!r}]") for key, value in dict(at or {}).items()}
    for key, value in others.items():
        if key not in variables:
            raise ValueError(f"at: {no_such_column(key, variables)}")
        if value.ndim or not np.isfinite(value):
            raise ValueError(f"at[{key!r}] must be one finite number")
    if not variables:
        raise ValueError("The formula is a constant, so it has no input to solve for")
    if len(unknown := [name for name in variables if name not in others]) != 1:
        listed = ", ".join(map(repr, variables))
        raise ValueError(f"at must give a value for all but one of the formula's inputs: {listed}")
    return unknown[0], others


def _read_range(pair: Any, name: str) -> tuple[float, float]:
    if pair is None:
        raise ValueError(f"The range of {name!r} is not known. Give bounds=(low, high)")
    ends = numbers(pair, "bounds")
    if ends.shape != (2,) or not 0 <= ends[1] - ends[0] < math.inf:
        raise ValueError(f"bounds must be two finite numbers in order, not {pair!r}")
    return float(ends[0]), float(ends[1])


def _compute_weights(
    y: Floats, component: PredictiveComponent, replicates: float | None, y_error: Any
) -> Floats:
    """The weight of each value of y as a new row. An exact one has the largest finite weight."""
    if replicates is None:
        replicates = math.inf if component.family == "binomial" else 1
    if not replicates > 0:
        raise ValueError(f"replicates must be positive, not {replicates!r}")
    uncertainty = component.uncertainty
    weights = np.full(len(y), uncertainty.typical_weight)
    if y_error is not None:
        errors = numbers(y_error, "y_error")
        if errors.shape not in ((), y.shape) or not (errors >= 0).all():
            raise ValueError("y_error must be one number or one for each value, and not negative")
        weights[:] = (uncertainty.scale * np.hypot(1, y / uncertainty.knee) / errors) ** 2
    elif component.family != "normal":
        variances = y * (1 - y) if component.family == "binomial" else y
        weights = component.sample_weight / variances.clip(0)
    return np.nan_to_num(replicates * weights, nan=np.finfo(float).max)


def _extend_grid(
    evaluate: Callable[[Floats], Floats], end: float, span: float
) -> tuple[Floats, float]:
    """Follow the curve outwards to a turn, a pole or the boundary of its domain.

    Return the points, and the limit of an interval that includes them all.
    """
    points = end + span * np.append(0, _OUTER_DISTANCES)
    values = evaluate(points)
    changes = np.diff(values)
    direction = np.sign(changes[np.argmax(changes != 0)])
    if (is_monotonic := changes * direction >= 0).all():
        return points[1:], math.copysign(math.inf, span)
    last = int(is_monotonic.argmin())
    # Bisect towards the boundary or pole, near which the curve may take any value.
    kept, previous, outside = points[1 : last + 1].tolist(), values[last], points[last + 1]
    is_boundary, inside = np.isnan(values[last + 1]), points[last]
    for _ in range(_DOMAIN_BISECTIONS):
        middle = (inside + outside) / 2
        if ((value := evaluate(np.array([middle]))[0]) - previous) * direction > 0:
            inside, previous = middle, value
            kept.append(middle)
        else:
            outside = middle
    return np.array(kept), inside if is_boundary else math.copysign(math.inf, span)


def _find_roots(evaluate: Callable[[Floats], Floats], grid: Floats, y: Floats) -> list[Floats]:
    values = evaluate(grid)
    signs = np.sign(values - y[:, None])
    rows, cells = np.nonzero(signs[:, :-1] * signs[:, 1:] < 0)
    found = find_root(lambda x, y: evaluate(x) - y, (grid[cells], grid[cells + 1]), args=(y[rows],))
    is_root = np.abs(found.f_x) <= _ROOT_TOLERANCE * np.abs(np.diff(values)[cells])
    is_root |= np.abs(found.f_x) <= 4 * np.spacing(np.abs(y[rows]))
    return [
        np.union1d(found.x[is_root & (rows == row)], grid[signs[row] == 0]) for row in range(len(y))
    ]


def _find_interval(
    compute_excess: Callable[[Floats, Floats, Floats], Floats],
    grid: Floats,
    limits: Floats,
    value: Floats,
    y: Floats,
    weights: Floats,
) -> Floats:
    is_outside = compute_excess(grid, y[:, None], weights[:, None]) > 0
    is_unknown = np.isnan(excess := compute_excess(value, y, weights))
    ends = np.repeat(limits[:, None], len(y), axis=1)
    for side, (points, outside) in enumerate(
        [(grid[::-1], is_outside[:, ::-1]), (grid, is_outside)]
    ):
        is_beyond = (points > value[:, None]) if side else (points < value[:, None])
        rows = np.flatnonzero((outside & is_beyond).any(axis=1))
        first = (outside & is_beyond)[rows].argmax(axis=1)
        before = np.maximum(first - 1, 0)
        near = np.where(is_beyond[rows, before] & (first > 0), points[before], value[rows])
        bracket = tuple(np.sort([near, points[first]], axis=0))
        found = find_root(compute_excess, bracket, args=(y[rows], weights[rows]))
        ends[side, rows] = np.where(found.success, found.x, near)
    ends[:, excess >= 0] = value[excess >= 0]  # the band is narrower than rounding
    ends[:, is_unknown] = math.nan
    return ends


def _warn_of_solutions(result: InversePrediction, y: Floats) -> None:
    counts = np.array([len(roots) for roots in result.solutions])
    for is_affected, message in (
        (counts == 0, "No solution for y = {}: the curve does not reach it, so the result is NaN"),
        (
            counts > 1,
            "Several solutions for y = {}, so the result is NaN. "
            "They are in `solutions`; choose one with bounds=(low, high)",
        ),
        (result.is_extrapolated, "The solution for y = {} lies outside the range of the data"),
    ):
        if len(values := y[is_affected]):
            listed = ", ".join(f"{value:g}" for value in values[:_MAX_LISTED_VALUES])
            listed += ", ..." * (len(values) > _MAX_LISTED_VALUES)
            warnings.warn(message.format(listed), RuntimeWarning, stacklevel=5)
