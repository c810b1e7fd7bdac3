"""The covariance of least-squares parameters, in square-root form."""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from gpkit.fitting.linear.least_squares import compute_norms
from gpkit.trees.nodes import Floats

_RANK_TOLERANCE = 1e-13  # smaller singular values, relative to the largest, are rounding error
_MAX_DIRECT_CONDITION = 1e9  # below it the rank is certain, so no SVD is needed
_MAX_NULL_SPACE_ERROR = 1e-3
_RIDGE = 1e-13  # gives a redundant parameter a huge but finite variance


class Covariance(NamedTuple):
    """For unit noise. As a factor it loses no digits when parameters are strongly correlated."""

    factor: Floats  # the covariance is factor @ factor.T
    null_space: Floats  # columns: changes of the parameters that leave the fit unchanged


def estimate_covariance(root: Floats) -> Covariance:
    """Invert J'J, given a square `root` with root.T @ root = J'J, whatever the units."""
    norms = compute_norms(root)
    is_usable = (norms > 1e-290) & (norms < math.inf)
    norms[~is_usable] = 1
    scaled = np.where(is_usable, root / norms, 0)
    with suppress(np.linalg.LinAlgError):
        if np.abs(inverse := np.linalg.inv(scaled)).max(initial=0) < _MAX_DIRECT_CONDITION:
            return Covariance(inverse / norms[:, None], inverse[:, :0])
    _, singular_values, directions = np.linalg.svd(scaled)
    threshold = _RANK_TOLERANCE * singular_values.max()
    is_determined = singular_values > threshold
    # Rounding leaks into the null space in proportion to the condition of the other directions.
    leak = min(
        threshold / singular_values[is_determined].min(initial=math.inf), _MAX_NULL_SPACE_ERROR
    )
    null_space = np.where(np.abs(directions[~is_determined]) > leak, directions[~is_determined], 0)
    factor = directions[is_determined] / singular_values[is_determined, None]
    return Covariance((factor / norms).T, (null_space / norms).T)


def factor_normal_matrix(normal_matrix: Floats) -> Floats:
    """Return a root of J'J for `estimate_covariance`. Only the lower triangle is read."""
    finite = np.where(np.isfinite(normal_matrix), normal_matrix, 0)
    norms = np.sqrt(finite.diagonal()) + 1e-150
    scaled = finite / norms / norms[:, None]
    np.fill_diagonal(scaled, 1 + _RIDGE)
    try:
        return np.linalg.cholesky(scaled).T * norms
    except np.linalg.LinAlgError:
        raise ArithmeticError("the normal matrix is not positive definite") from None
