"""A damped Gauss-Newton step under linear inequality constraints."""

import numpy as np
lazy from scipy.optimize import nnls

from gpkit.fitting.linear.covariance import estimate_covariance
from gpkit.trees.nodes import Floats


def solve_constrained_step(
    jacobian: Floats, residuals: Floats, normals: Floats, minima: Floats, damping: float
) -> Floats | None:
    """Minimize |jacobian @ d - residuals| such that normals @ d >= minima; None if infeasible.

    This is Lawson and Hanson's reduction to non-negative least squares.
    """
    norms = np.linalg.norm(jacobian, axis=0) + 1e-300
    basis, root = np.linalg.qr(np.vstack([jacobian / norms, damping * np.eye(len(norms))]))
    factor, null_space = estimate_covariance(root)
    if null_space.size:
        return None
    factor /= norms[:, None]  # maps from coordinates in which the loss is isotropic
    free_step = factor @ (residuals @ basis[: len(residuals)])
    whitened, deficits = normals @ factor, minima - normals @ free_step
    lengths = np.linalg.norm(whitened, axis=1)
    if not (is_movable := lengths > 0).any():
        return free_step
    whitened = whitened[is_movable] / lengths[is_movable, None]
    deficits = deficits[is_movable] / lengths[is_movable]
    unit = max(np.linalg.norm(residuals), deficits.max(), 1e-300)
    system, target = np.vstack([whitened.T, deficits / unit]), np.eye(len(norms) + 1)[-1]
    try:
        dual = system @ nnls(system, target)[0] - target
    except RuntimeError, ValueError:  # no convergence, or a value that is not finite
        return None
    return free_step - factor @ (unit * dual[:-1] / dual[-1]) if dual[-1] < -1e-12 else None
