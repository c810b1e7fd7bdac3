import numpy as np
import pytest
from scipy.signal import lfilter

from gpkit.fitting.scoring.correlation import (
    ClusterCorrelation,
    SerialCorrelation,
    are_residuals_smooth,
    fit_correlated,
)

ORDER = np.array([3, 0, 6, 2, 5, 1, 4])
LABELS = np.array([0, 1, 0, 2, 1, 0, 3])
RANKS = np.argsort(ORDER)


@pytest.mark.parametrize(
    ("structure", "matrix"),
    [
        (SerialCorrelation(0, ORDER), 0.7 ** np.abs(RANKS[:, None] - RANKS)),
        (ClusterCorrelation(LABELS), 0.7 * (LABELS[:, None] == LABELS) + 0.3 * np.eye(7)),
    ],
)
def test_whitening_matches_the_dense_correlation_matrix(structure, matrix):
    whitened, log_determinant = structure.whiten(np.eye(7), 0.7)
    np.testing.assert_allclose(whitened @ whitened.T, np.linalg.inv(matrix), atol=1e-12)
    assert log_determinant == pytest.approx(np.linalg.slogdet(matrix)[1])


def test_a_fit_estimates_the_correlation_and_the_variance():
    errors = lfilter(
        [2 * np.sqrt(1 - 0.7**2)], [1, -0.7], np.random.default_rng(0).normal(size=5000)
    )
    fit = fit_correlated(SerialCorrelation(0, np.arange(5000)), errors, np.ones((1, 5000)))
    assert (fit.correlation, fit.variance) == pytest.approx((0.7, 4), rel=0.1)


def test_only_a_function_of_the_inputs_is_smooth():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 3, (300, 2))
    assert are_residuals_smooth(X, np.sin(3 * X[:, 0]) * X[:, 1])
    assert not are_residuals_smooth(X, rng.normal(size=300))
