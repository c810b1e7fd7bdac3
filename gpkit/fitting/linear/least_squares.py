"""Linear least squares that does not depend on units. Each feature is a row."""

import numpy as np

from gpkit.trees.nodes import Floats

# A unit feature with a smaller squared norm outside a span adds only rounding error to it.
COLLINEARITY_TOLERANCE = 1e-11
_RANK_TOLERANCE = 1e-13  # of the largest eigenvalue of a Gram matrix
_MAX_EXPLAINED = 1 - 1e-6  # a screen cannot resolve better fits, and its logarithm must be finite


def compute_norms(columns: Floats) -> Floats:
    """The length of each column, where a sum of squares could overflow or underflow."""
    largest = np.abs(columns).max(axis=0, initial=1e-300)
    return largest * np.linalg.norm(columns / largest, axis=0)


def orthonormalize(features: Floats) -> Floats:
    """Return orthonormal rows with the same span."""
    if not len(features):
        return features
    features = features / (np.abs(features).max(axis=1, keepdims=True) + 1e-300)
    eigenvalues, eigenvectors = np.linalg.eigh(features @ features.T)
    is_kept = eigenvalues > _RANK_TOLERANCE * eigenvalues[-1]
    basis = (eigenvectors[:, is_kept] / np.sqrt(eigenvalues[is_kept])).T @ features
    return 1.5 * basis - 0.5 * (basis @ basis.T) @ basis  # restores the digits lost by squaring


def project_out(basis: Floats, vector: Floats) -> Floats:
    """Return the component of `vector` that is orthogonal to an orthonormal `basis`."""
    return vector - basis.T @ (basis @ vector)


def solve_least_squares(features: Floats, targets: Floats, tolerance: float = 1e-12) -> Floats:
    """Return a coefficient for each feature, or a row of them if `targets` has columns."""
    scales = np.abs(features).max(axis=1, initial=0) + 1e-300
    return (np.linalg.lstsq(features.T / scales, targets, rcond=tolerance)[0].T / scales).T


def screen_products(
    features: Floats, squared_features: Floats, multipliers: Floats, basis: Floats, residual: Floats
) -> tuple[Floats, Floats]:
    """Regress `residual` on each multiplier times each feature, alongside an orthonormal `basis`.

    Return the explained fractions and the coefficients, as multipliers by features.
    """
    directions = multipliers[:, None] * np.vstack([residual, basis])
    products = directions.reshape(-1, len(residual)) @ features.T
    products = products.reshape(len(multipliers), -1, len(features))
    norms = multipliers**2 @ squared_features.T
    orthogonal_norms = norms - np.einsum("ijk,ijk->ik", products[:, 1:], products[:, 1:])
    is_independent = orthogonal_norms > COLLINEARITY_TOLERANCE * norms
    coefficients = np.where(is_independent, products[:, 0] / orthogonal_norms, 0)
    explained = coefficients * products[:, 0] / (residual @ residual)
    return np.minimum(explained, _MAX_EXPLAINED), coefficients
