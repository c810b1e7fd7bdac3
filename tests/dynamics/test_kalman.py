"""The Kalman kernels against dense Gaussian algebra."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpkit.dynamics.kalman import KalmanFilter


@settings(max_examples=20)
@given(st.integers(0, 1000), st.integers(1, 3), st.integers(2, 6))
def test_filter_and_smoother_match_the_joint_gaussian(seed, state_count, node_count):
    rng, shape = np.random.default_rng(seed), (node_count, state_count)
    transitions = rng.normal(size=(*shape, state_count))
    transitions[0] = 0
    process_variances, variances = rng.uniform(0.1, 2, (2, *shape))
    variances[1:][rng.random(shape)[1:] < 0.3] = np.inf
    forcing, measurements = rng.normal(size=(*shape, 3)), rng.normal(size=shape)

    differences = np.eye(variances.size).reshape(*shape, *shape)
    for node in range(1, node_count):
        differences[node, :, node - 1] = -transitions[node]
    propagator = np.linalg.inv(differences.reshape(variances.size, -1))
    means = propagator @ forcing.reshape(variances.size, -1)
    prior = propagator * process_variances.ravel() @ propagator.T
    is_measured = np.isfinite(variances).ravel()
    covariance = prior[is_measured][:, is_measured] + np.diag(variances.ravel()[is_measured])
    errors = (means - np.outer(measurements, [1, 0, 0]))[is_measured]
    root = np.linalg.cholesky(covariance)

    kalman = KalmanFilter.create(transitions, process_variances, variances)
    innovations = kalman.whiten(forcing, measurements)
    states = kalman.smooth(forcing[:, :, 0].copy(), measurements)
    assert kalman.weights.ravel()[is_measured] == pytest.approx(1 / root.diagonal())
    assert innovations.reshape(-1, 3)[is_measured] == pytest.approx(np.linalg.solve(root, errors))
    expected = means[:, 0] - prior[:, is_measured] @ np.linalg.solve(covariance, errors[:, 0])
    assert states.ravel() == pytest.approx(expected)


def test_smoother_is_stable_under_unstable_dynamics():
    transitions, ones = np.full((2000, 1, 1), 1.3), np.ones((2000, 1))
    transitions[0] = 0
    measurements = np.random.default_rng(0).normal(size=ones.shape)
    states = KalmanFilter.create(transitions, ones, ones).smooth(0.1 * ones, measurements)
    assert np.abs(states).max() < np.abs(measurements).max()
