"""Estimate states and their derivatives without a model, to start the search from."""

import math
from typing import NamedTuple

import numpy as np
from scipy.interpolate import make_interp_spline

from gpkit.dynamics.kalman import KalmanFilter
from gpkit.dynamics.mesh import Mesh
from gpkit.trees.nodes import Floats

_CHAIN_LENGTH = 3  # a value and two derivatives, which amounts to a quintic smoothing spline
# Process noise on the last derivative, relative to the measurements' noise, in time steps.
_ROUGHNESS_LEVELS = 10.0 ** np.arange(-7, 2.1, 0.5)
_INTERPOLATING_ROUGHNESS = 9  # from here on, the data shows no noise
# Of a state's variance: the most that is believed to be noise, without and with an exact state.
_MAX_NOISE_FRACTIONS, _MIN_UNDERSAMPLED_COUNT = (0.7, 0.05), 30
_DIFFUSE_VARIANCE = 1e9
# Near a zero crossing, a state is known only to about this fraction of its change in one step.
_CROSSING_FRACTION = 0.2
_SELECTION_NODE_COUNT = 2000
# Noise is tried as constant, and as proportional above these fractions of a state's magnitude.
_CROSSOVERS, _CROSSOVER_COST = (0.3, 0.03), 3.0
_SPLINE_DEGREE, _ERROR_NEIGHBOUR_COUNT = 7, 2
_MIN_RELATIVE_NOISE = 1e-9


class SmoothedStates(NamedTuple):
    """Each array has a row for each node and a column for each state."""

    values: Floats
    rates: Floats
    rate_errors: Floats  # of interpolation; 0 for a state with noise
    variances: Floats  # of one measurement
    is_exact: bool  # whether a state shows no noise


class _Curve(NamedTuple):
    cost: float
    roughness: float
    derivatives: Floats  # by node and order, in units of the typical step
    variances: Floats


def compute_variance_shape(values: Floats, crossover: float) -> Floats:
    """Relative variances of noise that grows with `values`, with a geometric mean of 1."""
    if crossover == math.inf:
        return np.ones(values.shape)
    squares = values**2 + (_CROSSING_FRACTION * np.gradient(values, axis=0)) ** 2
    shape = squares / (squares.mean(axis=0) + 1e-300) + crossover**2
    return shape / np.exp(np.log(shape).mean(axis=0))


def _fit_curve(mesh: Mesh, state: int, shape: Floats, roughness: float) -> _Curve:
    """Smooth the first `len(shape)` nodes under an integrated random walk."""
    nodes = slice(len(shape))
    steps, counts = mesh.steps[nodes] / mesh.typical_step, mesh.counts[nodes, state]
    transitions = np.zeros((len(steps), _CHAIN_LENGTH, _CHAIN_LENGTH))
    for i, j in zip(*np.triu_indices(_CHAIN_LENGTH), strict=True):
        transitions[:, i, j] = (steps > 0) * steps ** (j - i) / math.factorial(j - i)
    process_variances = np.zeros((len(steps), _CHAIN_LENGTH))
    process_variances[:, -1] = roughness**2 * steps
    process_variances[steps == 0] = _DIFFUSE_VARIANCE * max(roughness, 1) ** 2
    variances, residuals = np.full(transitions.shape[:2], np.inf), np.zeros(transitions.shape[:2])
    centre = np.nanmean(mesh.values[:, state])
    variances[:, 0] = shape / counts
    residuals[:, 0] = np.nan_to_num(mesh.values[nodes, state] - centre)
    kalman = KalmanFilter.create(transitions, process_variances, variances)
    forcing = np.zeros(residuals.shape)
    innovations = kalman.whiten(forcing.reshape(len(steps), -1, 1), residuals).reshape(
        forcing.shape
    )
    # The first measurements of a run only determine its initial state.
    ranks = mesh.ranks[nodes, state]
    is_scored = (counts > 0) & (ranks > min(_CHAIN_LENGTH, int(ranks.max()) - 1))
    total = (innovations[is_scored, 0] ** 2).sum() + (mesh.scatter[nodes, state] / shape).sum()
    replicate_counts = np.maximum(counts - 1, 0)
    count = is_scored.sum() + replicate_counts.sum()
    cost = 0.5 * count * math.log(total + 1e-300) - np.log(kalman.weights[is_scored, 0]).sum()
    cost += 0.5 * np.log(shape) @ replicate_counts
    derivatives = kalman.smooth(forcing, residuals)
    derivatives[:, 0] += centre
    return _Curve(cost, roughness, derivatives, shape * total / count)


def _select_curve(mesh: Mesh, state: int, shape: Floats) -> _Curve:
    first_node = int(np.argmax(mesh.counts[:, state] > 0))
    leading = shape[: first_node + _SELECTION_NODE_COUNT]
    curves = (_fit_curve(mesh, state, leading, level) for level in _ROUGHNESS_LEVELS)
    best = min(curves, key=lambda curve: curve.cost)
    return best if len(leading) == len(shape) else _fit_curve(mesh, state, shape, best.roughness)


def _interpolate_state(mesh: Mesh, state: int, derivatives: Floats) -> Floats:
    """Overwrite `derivatives` from splines of high degree, and return the errors of the rates."""
    errors = np.full(len(mesh), np.abs(derivatives[:, 1]).max())
    for run in mesh.list_run_slices():
        times, is_measured = mesh.times[run], mesh.counts[run, state] > 0
        if is_measured.sum() <= 2 * _SPLINE_DEGREE:
            continue
        knots, values = times[is_measured], mesh.values[run, state][is_measured]
        fine, coarse = (
            make_interp_spline(knots, values, degree)
            for degree in (_SPLINE_DEGREE, _SPLINE_DEGREE - 2)
        )
        is_inside = (times >= knots[0]) & (times <= knots[-1])
        for order in range(_CHAIN_LENGTH):
            derivatives[run, order][is_inside] = fine(times[is_inside], order)
        # Two estimates can agree by chance at one node, but not at its neighbours too.
        window = np.ones(2 * _ERROR_NEIGHBOUR_COUNT + 1)
        differences = np.abs(fine(times, 1) - coarse(times, 1))
        errors[run] = np.convolve(differences, window / len(window), "same")
    return errors


def _select_noise(mesh: Mesh, state: int) -> _Curve:
    best = constant = _select_curve(mesh, state, np.ones(len(mesh)))
    for crossover in _CROSSOVERS if constant.roughness < _INTERPOLATING_ROUGHNESS else ():
        curve = _select_curve(
            mesh, state, compute_variance_shape(best.derivatives[:, 0], crossover)
        )
        if curve.cost < min(best.cost, constant.cost - _CROSSOVER_COST):
            best = curve
    return best


def _is_interpolated(mesh: Mesh, state: int, curve: _Curve, has_exact_state: bool) -> bool:
    """A signal that is too fast for its sampling looks like noise.

    So take a state as exact if it seems to be mostly noise, or, beside an exact state, partly.
    """
    noise_fraction = curve.variances.mean() / np.nanvar(mesh.values[:, state])
    is_undersampled = noise_fraction > _MAX_NOISE_FRACTIONS[has_exact_state]
    is_short = np.count_nonzero(mesh.counts[:, state]) < _MIN_UNDERSAMPLED_COUNT
    return bool(curve.roughness >= _INTERPOLATING_ROUGHNESS or (is_undersampled and not is_short))


@np.errstate(divide="ignore", invalid="ignore")
def smooth_states(mesh: Mesh, order: int) -> SmoothedStates:
    """With `order` 2, the second half of the states are the velocities of the first half.

    Any other state without measurements is left at 0.
    """
    curves = {state: _select_noise(mesh, state) for state in mesh.measured_states.tolist()}
    has_exact_state = max(curve.roughness for curve in curves.values()) >= _INTERPOLATING_ROUGHNESS
    values, rates, rate_errors, variances = np.zeros((4, len(mesh), mesh.state_count))
    result = SmoothedStates(values, rates, rate_errors, variances, bool(has_exact_state))
    for state, curve in curves.items():
        derivatives, errors = (
            curve.derivatives / mesh.typical_step ** np.arange(_CHAIN_LENGTH),
            np.zeros(1),
        )
        if _is_interpolated(mesh, state, curve, result.is_exact):
            errors = _interpolate_state(mesh, state, derivatives)
        magnitude = np.abs(derivatives[:, 0]).max() or 1.0
        result.variances[:, state] = curve.variances + (_MIN_RELATIVE_NOISE * magnitude) ** 2
        for k in range(order):
            column = state + k * mesh.state_count // order
            result.values[:, column], result.rates[:, column] = derivatives[:, k : k + 2].T
            result.rate_errors[:, column] = errors / mesh.typical_step**k
    return result
