"""Fit the chosen system to all rows, and estimate the uncertainty of its constants."""

import math
from dataclasses import replace

import numpy as np

from gpkit.dynamics.flow import MAX_SCHEME_INDEX
from gpkit.dynamics.shooting import TrajectoryEvaluator, TrajectoryFit
from gpkit.dynamics.smoothing import smooth_states
from gpkit.fitting.linear.covariance import estimate_covariance
from gpkit.fitting.linear.least_squares import compute_norms
from gpkit.fitting.uncertainty import Uncertainty
from gpkit.fitting.uncertainty.digits import count_significant_digits
from gpkit.fitting.uncertainty.records import convert_to_matrix

ITERATIONS, _POLISHING_NATS = 30, 1e-4
# A long run is too sensitive to fit from smoothed states at once, so its defects close gradually.
_CONTINUATION_LEVELS = (0.2, 0.02, 0.002)
_QR_BLOCK_LENGTH = 20_000  # rows, which bounds the memory for copies
# Nats for each state by which unequal noise must beat equal noise, and the measurements of a state
# that it takes to tell the shape of its noise.
_NOISE_MODEL_COST, _MIN_ADAPTIVE_COUNT, _NOISE_UPDATE_COUNT = 2.0, 30, 3
_FLAT_INITIAL_VARIANCE = 1e10


def transfer_fit(
    fit: TrajectoryFit, evaluator: TrajectoryEvaluator, order: int
) -> TrajectoryFit | None:
    """Fit to the evaluator's mesh, of which the fit's own is a sample or a subdivision."""
    mesh, other = evaluator.mesh, fit.noise.mesh
    if mesh is other:
        return fit
    if is_sample := other.counts.sum() < mesh.counts.sum():
        states = smooth_states(mesh, order).values
    else:
        states = np.empty((len(mesh), mesh.state_count))
        for run, source in zip(mesh.list_run_slices(), other.list_run_slices(), strict=True):
            for column, values in zip(states[run].T, fit.states[source].T, strict=True):
                column[:] = np.interp(mesh.times[run], other.times[source], values)
    # The schemes past the first two double their steps from one to the next.
    scheme_index = fit.scheme_index + math.ceil(math.log2(mesh.typical_step / other.typical_step))
    scheme_index = min(max(scheme_index, 0), MAX_SCHEME_INDEX)
    system, noise = fit.system, replace(fit.noise, mesh=mesh, reference=states)
    for level in _CONTINUATION_LEVELS if is_sample else ():
        relaxed = replace(noise, process_level=level)
        if level > noise.process_level and (
            start := evaluator.fit(system, states, relaxed, scheme_index, 1)
        ):
            system, states = start.system, start.states
    return evaluator.fit(system, states, noise, scheme_index, ITERATIONS)


def adapt_noise(fit: TrajectoryFit, evaluator: TrajectoryEvaluator) -> TrajectoryFit:
    """Leave plain least squares only if its own residuals clearly contradict it."""
    counts = evaluator.mesh.counts.sum(axis=0)[evaluator.mesh.measured_states]
    ratios = fit.mean_squares / evaluator.estimate_dispersion(fit)
    has_unequal_noise = -0.5 * counts @ np.log(ratios) > _NOISE_MODEL_COST * len(counts)
    if counts.min() < _MIN_ADAPTIVE_COUNT and not has_unequal_noise:
        return fit
    adapted = fit
    for _ in range(_NOISE_UPDATE_COUNT):
        adapted = evaluator.refine_noise(adapted, ITERATIONS)
    is_plain = (adapted.noise.process_level, adapted.noise.crossover) == (0, math.inf)
    return fit if is_plain and not has_unequal_noise else adapted


def polish_fit(fit: TrajectoryFit, evaluator: TrajectoryEvaluator) -> TrajectoryFit:
    """Refit on a scheme that resolves the system, to a tight tolerance."""
    fit = evaluator.refine_scheme(fit, ITERATIONS, MAX_SCHEME_INDEX) or fit
    system, states, noise, scheme_index, *_ = fit
    polished = evaluator.fit(
        system, states, noise, scheme_index, ITERATIONS, tolerance=_POLISHING_NATS
    )
    if polished is None or not evaluator.compute_pooled_cost(
        polished
    ) <= evaluator.compute_pooled_cost(fit):
        return fit
    return polished._replace(is_converged=polished.is_converged or fit.is_converged)


def estimate_parameter_uncertainty(
    fit: TrajectoryFit, evaluator: TrajectoryEvaluator
) -> Uncertainty:
    """For the system's parameters, with the unknown states integrated out."""
    parameters, mesh = fit.system.parameters, evaluator.mesh
    noise = replace(fit.noise, initial_variance=_FLAT_INITIAL_VARIANCE)
    point = evaluator.linearize_fit(fit._replace(noise=noise))
    jacobian = point.innovations.reshape(fit.states.size, -1)[:, 1:]
    root = np.zeros((len(parameters),) * 2)
    for first in range(0, len(jacobian), _QR_BLOCK_LENGTH):
        root = np.linalg.qr(np.vstack([root, jacobian[first : first + _QR_BLOCK_LENGTH]]), mode="r")
    factor, null_space = estimate_covariance(root)
    free_state_count = mesh.is_start.sum() * (mesh.state_count - len(noise.known_initial_states))
    count = evaluator.observation_count
    degrees_of_freedom = max(int(count - factor.shape[1] - free_state_count), 0)
    variance = evaluator.estimate_dispersion(fit) * count
    scale = math.sqrt(variance / degrees_of_freedom) if degrees_of_freedom else math.nan
    spread = math.sqrt(((fit.states - fit.states.mean(axis=0)) ** 2 / noise.variances).sum())
    return Uncertainty(
        tuple(parameters.tolist()),
        count_significant_digits(parameters, compute_norms(root), scale, spread),
        convert_to_matrix(factor),
        convert_to_matrix(null_space),
        scale,
        degrees_of_freedom,
        absolute=False,
        knee=math.inf,
        typical_weight=1.0,
    )
