"""The Kalman filter and smoother, which eliminate the states of all nodes in linear time.

The model is d[k] = transitions[k] @ d[k - 1] + forcing[k] + process noise, and each state is
measured directly, with its own variance. An infinite variance marks a missing measurement.
"""

import math
from typing import NamedTuple

import numpy as np

from gpkit._jit import kernel
from gpkit.trees.nodes import Floats


@kernel
def _propagate_covariances(
    transitions: Floats,
    process_variances: Floats,
    variances: Floats,
    scratch: Floats,
    covariances: Floats,
    gains: Floats,
    weights: Floats,
) -> None:
    node_count, state_count = variances.shape
    for node in range(node_count):
        for i in range(state_count):
            for j in range(state_count):
                total = 0.0
                for k in range(state_count):
                    total += transitions[node, i, k] * scratch[0, k, j]
                scratch[1, i, j] = total
        for i in range(state_count):
            for j in range(i + 1):
                total = process_variances[node, i] if i == j else 0.0
                for k in range(state_count):
                    total += scratch[1, i, k] * transitions[node, j, k]
                scratch[0, i, j] = scratch[0, j, i] = total
                covariances[node, i, j] = covariances[node, j, i] = total
        for k in range(state_count):
            if variances[node, k] == math.inf:
                continue
            precision = 1 / (max(scratch[0, k, k], 0.0) + variances[node, k])
            weights[node, k] = math.sqrt(precision)
            for i in range(state_count):
                scratch[1, 0, i] = scratch[0, k, i]
                gains[node, k, i] = scratch[0, k, i] * precision
            for i in range(state_count):
                for j in range(state_count):
                    scratch[0, i, j] -= gains[node, k, i] * scratch[1, 0, j]
            for i in range(state_count):  # the same values, without cancellation
                scratch[0, i, k] = scratch[0, k, i] = gains[node, k, i] * variances[node, k]


@kernel
def _compute_innovations(
    transitions: Floats,
    gains: Floats,
    weights: Floats,
    forcing: Floats,
    residuals: Floats,
    means: Floats,
    innovations: Floats,
) -> None:
    """`residuals` are the measurements of column 0. Those of the other columns are 0."""
    node_count, state_count, column_count = forcing.shape
    for node in range(node_count):
        new, old = np.uint64(node % 2), np.uint64(1 - node % 2)
        for i in range(state_count):
            for c in range(column_count):
                means[new, i, c] = forcing[node, i, c]
            for k in range(state_count):
                factor = transitions[node, i, k]
                for c in range(column_count):
                    means[new, i, c] += factor * means[old, k, c]
        for k in range(state_count):
            weight = weights[node, k]
            if weight == 0:
                continue
            for c in range(column_count):
                innovations[node, k, c] = weight * means[new, k, c]
            innovations[node, k, 0] -= weight * residuals[node, k]
            for i in range(state_count):
                factor = gains[node, k, i] / weight
                for c in range(column_count):
                    means[new, i, c] -= factor * innovations[node, k, c]


@kernel
def _smooth_states(
    transitions: Floats,
    covariances: Floats,
    gains: Floats,
    weights: Floats,
    forcing: Floats,
    residuals: Floats,
    scratch: Floats,
    innovations: Floats,
    states: Floats,
) -> None:
    """The recursion of Durbin and Koopman, which inverts no covariance."""
    node_count, state_count = states.shape
    for node in range(node_count):
        for i in range(state_count):
            total = forcing[node, i]
            for k in range(state_count):
                total += transitions[node, i, k] * scratch[0, k]
            states[node, i] = total
        for i in range(state_count):
            scratch[0, i] = states[node, i]
        # Without this feedback from the measurements, chaos would amplify rounding errors.
        for k in range(state_count):
            if weights[node, k] != 0:
                error = scratch[0, k] - residuals[node, k]
                innovations[node, k] = weights[node, k] * error
                for i in range(state_count):
                    scratch[0, i] -= gains[node, k, i] * error
    for node in range(node_count - 1, -1, -1):
        for k in range(state_count - 1, -1, -1):
            total = -innovations[node, k] * weights[node, k]
            for i in range(state_count):
                total -= gains[node, k, i] * scratch[1, i]
            scratch[1, k] += total
        for i in range(state_count):
            scratch[0, i] = scratch[1, i]
        for i in range(state_count):
            total = 0.0
            for k in range(state_count):
                states[node, i] += covariances[node, i, k] * scratch[0, k]
                total += transitions[node, k, i] * scratch[0, k]
            scratch[1, i] = total


class KalmanFilter(NamedTuple):
    """The part of the filter that does not depend on the measurements."""

    transitions: Floats
    covariances: Floats  # before a node's measurements
    gains: Floats
    weights: Floats  # the inverse standard deviation of each innovation; 0 if it is missing

    @classmethod
    def create(
        cls, transitions: Floats, process_variances: Floats, variances: Floats
    ) -> KalmanFilter:
        """Propagate the covariances through all nodes."""
        shape = transitions.shape
        outputs = np.empty(shape), np.zeros(shape), np.zeros(shape[:2])
        scratch = np.zeros((2, *shape[1:]))
        _propagate_covariances(transitions, process_variances, variances, scratch, *outputs)
        return cls(transitions, *outputs)

    def whiten(self, forcing: Floats, residuals: Floats) -> Floats:
        """Return standardized prediction errors by node, state and column of `forcing`.

        They are linear in the forcing, so the columns after the first are a Jacobian.
        """
        innovations, means = np.zeros(forcing.shape), np.zeros((2, *forcing.shape[1:]))
        _compute_innovations(
            self.transitions, self.gains, self.weights, forcing, residuals, means, innovations
        )
        return innovations

    def smooth(self, forcing: Floats, residuals: Floats) -> Floats:
        """Return the likeliest states, given one column of forcing and the measurements."""
        scratch, states = np.zeros((2, forcing.shape[1])), np.empty(forcing.shape)
        _smooth_states(*self, forcing, residuals, scratch, np.zeros(forcing.shape), states)
        return states
