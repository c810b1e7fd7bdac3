"""The inverse of a block-arrow normal matrix, in time linear in the number of groups."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpkit.trees.nodes import Floats

_MIN_EIGENVALUE = 1e-14  # on a unit diagonal; gives a redundant parameter a huge, finite variance
_MAX_VARIANCE_INFLATION = 1e11  # over the variance with all other parameters known


class BlockCovariance(NamedTuple):
    """Multiply by dispersion/rows, as a `GroupedFit` has weights that add up to 1.

    Group g's errors are `couplings[g] @ shared errors + own errors`. The own errors are
    independent, so two groups have the covariance `couplings[g] @ shared @ couplings[h].T`.
    """

    shared: Floats  # (k, k): shared parameters and penalty centres; 0 for other parameters
    groups: Floats  # (G, k, k): the marginal covariance of each group's values
    conditional: Floats  # (G, k, k): the covariance of the own errors
    couplings: Floats  # (G, k, k)
    log_determinant: float  # of the whole penalized normal matrix, centres included
    is_undetermined: NDArray[np.bool_]  # (G, k)


def _invert_matrices(matrices: Floats, diagonals: Floats) -> tuple[Floats, float]:
    """Return the inverses and the total log determinant. `diagonals` set the scale of rounding."""
    norms = np.sqrt(np.where(diagonals > 0, diagonals, 1))
    eigenvalues, vectors = np.linalg.eigh(matrices / norms[..., None] / norms[..., None, :])
    eigenvalues = np.maximum(eigenvalues, _MIN_EIGENVALUE)
    factor = vectors / np.sqrt(eigenvalues)[..., None, :] / norms[..., None]
    return factor @ factor.mT, float(np.log(eigenvalues).sum() + 2 * np.log(norms).sum())


def estimate_block_covariance(
    normal_matrices: Floats, is_per_group: NDArray[np.bool_], precisions: Floats | None = None
) -> BlockCovariance:
    """Invert the normal matrix of a `GroupedFit` that was fitted with these `precisions`."""
    normal = np.where(np.isfinite(normal_matrices), normal_matrices, 0)
    group_count, k, _ = normal.shape
    penalty = np.diag(is_per_group * (0.0 if precisions is None else precisions))
    local, is_shared = np.flatnonzero(is_per_group), ~is_per_group
    outer = np.flatnonzero(is_shared | (penalty.diagonal() > 0))
    penalized = normal + penalty
    diagonals = penalized.diagonal(axis1=1, axis2=2)
    own, local_log = _invert_matrices(penalized[:, local[:, None], local], diagonals[:, local])
    cross = (normal * is_shared - penalty)[:, local]
    couplings: Floats = np.tile(np.diag(1.0 * is_shared), (group_count, 1, 1))
    couplings[:, local] = -own @ cross
    total = normal.sum(axis=0) * np.outer(is_shared, is_shared) + group_count * penalty
    complement = total + (cross.mT @ couplings[:, local]).sum(axis=0)
    shared, conditional = np.zeros((k, k)), np.zeros_like(normal)
    shared[outer[:, None], outer], shared_log = _invert_matrices(
        complement[outer[:, None], outer], total.diagonal()[outer]
    )
    conditional[:, local[:, None], local] = own
    groups = conditional + couplings @ shared @ couplings.mT
    information = np.where(is_per_group, diagonals, total.diagonal())
    inflation = groups.diagonal(axis1=1, axis2=2) * information
    is_undetermined = (inflation > _MAX_VARIANCE_INFLATION) | (information == 0)
    log_determinant = local_log + shared_log
    return BlockCovariance(shared, groups, conditional, couplings, log_determinant, is_undetermined)
