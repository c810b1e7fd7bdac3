"""The uncertainty of parameters that are pulled towards a centre, for known and unseen groups."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpkit.fitting.dataset import Dataset
from gpkit.fitting.optimization.block_covariance import estimate_block_covariance
from gpkit.fitting.optimization.grouped import GroupedFit
from gpkit.fitting.uncertainty import Uncertainty
from gpkit.fitting.uncertainty.digits import count_significant_digits
from gpkit.fitting.uncertainty.records import convert_to_matrix
from gpkit.trees.nodes import Floats

_MIN_RELATIVE_SCALE = 1e-15  # of the target's spread; the spread between groups is divided by it


class GroupErrors(NamedTuple):
    typical: Uncertainty  # of the shared constants and the centres
    factors: Floats  # for each group, and last for an unseen one
    group_parameter_count: float  # the degrees of freedom that the groups' own values use


class Reparametrization(NamedTuple):
    """The same curves in other parameters."""

    fit: GroupedFit
    jacobians: Floats  # new by old parameters, for each group and last for the centre


def _factor_covariances(covariances: Floats) -> Floats:
    norms = np.sqrt(covariances.diagonal(axis1=-2, axis2=-1).clip(1e-300))[..., None]
    eigenvalues, vectors = np.linalg.eigh(covariances / norms / norms.mT)
    return norms * vectors * np.sqrt(eigenvalues.clip(0))[..., None, :]


def estimate_group_errors(
    fit: GroupedFit,
    precisions: Floats,
    leaves: NDArray[np.intp],
    noise: Uncertainty,
    data: Dataset,
    reparametrization: Reparametrization | None = None,
) -> GroupErrors:
    """`leaves` gives each constant's parameter. `noise` took the groups' values as known.

    With a `reparametrization`, `leaves` and the errors refer to its parameters.
    """
    is_varying, row_count = precisions < math.inf, int(np.count_nonzero(data.weights))
    block = estimate_block_covariance(
        fit.normal_matrices, is_varying, np.where(is_varying, precisions, 0)
    )
    used_count = float((block.groups * fit.normal_matrices).sum())
    spare_count = max(row_count - used_count, 1.0)
    inflation = 1 if noise.absolute else math.sqrt(noise.degrees_of_freedom / spare_count)
    # The fit's weights add up to 1, and a loss of ratios lacks the target's unit.
    unit = data.weights.sum() * (noise.knee if noise.knee < math.inf else 1) ** 2
    spread = float(np.sqrt(data.weights @ (data.y - data.y.mean()) ** 2))
    scale = max(np.nan_to_num(noise.scale * inflation), _MIN_RELATIVE_SCALE * spread, 1e-150)
    deviations = (fit.values - fit.centre) / scale
    between = deviations.T @ deviations + block.conditional.sum(axis=0) / unit
    group_count = len(deviations)
    unseen = block.shared / unit + between / max(group_count - 1, 1)
    factors = _factor_covariances(np.stack([*block.groups / unit, unseen, block.shared / unit]))
    if reparametrization:
        fit, jacobians = reparametrization
        factors = jacobians[[*range(group_count), -1, -1]] @ factors
    sensitivities = np.sqrt(unit * np.einsum("gjj->j", fit.normal_matrices))[leaves]
    constants = fit.centre[leaves]
    typical = replace(
        noise,
        constants=tuple(constants.tolist()),
        digits=count_significant_digits(constants, sensitivities, scale, spread),
        factor=convert_to_matrix(factors[-1, leaves]),
        blind=((),) * len(leaves),
        scale=float(scale),
        degrees_of_freedom=round(spare_count),
    )
    return GroupErrors(typical, factors[:-1, leaves], max(used_count - (~is_varying).sum(), 0.0))
