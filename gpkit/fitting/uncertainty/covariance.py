"""The covariance of a fitted problem's parameters for unit noise, for each of its groups."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpkit.expression import Expression
from gpkit.expression.inputs import default_names
from gpkit.fitting.linear.covariance import Covariance, estimate_covariance
from gpkit.fitting.losses import Loss
from gpkit.fitting.optimization.block_covariance import estimate_block_covariance
from gpkit.fitting.optimization.local_fit import is_well_conditioned
from gpkit.fitting.optimization.parameter_map import FIXED_CONSTANT
from gpkit.fitting.optimization.problem import FitProblem
from gpkit.fitting.uncertainty import Uncertainty, estimate_uncertainty
from gpkit.trees.nodes import CONSTANT, FIXED, Floats


class Covariances(NamedTuple):
    """Arrays have an entry for each group, and a last one for the mean over the groups."""

    matrices: Floats
    is_undetermined: NDArray[np.bool_]
    rank: int  # the number of determined directions, over all groups
    single: Covariance | None = None  # of a problem with one group, with all digits kept

    def get_factor(self, index: int) -> Covariance:
        if self.single:
            return self.single
        is_undetermined = self.is_undetermined[index]
        matrix = np.where(is_undetermined | is_undetermined[:, None], 0, self.matrices[index])
        norms = np.sqrt(matrix.diagonal()) + 1e-150
        eigenvalues, vectors = np.linalg.eigh(np.nan_to_num(matrix / norms / norms[:, None]))
        factor = norms[:, None] * vectors * np.sqrt(eigenvalues.clip(0))
        return Covariance(factor, np.eye(len(norms))[:, is_undetermined])

    def replace_variances(self, parameter: int, variances: Floats) -> Covariances:
        """Make an undetermined parameter independent, with one variance or one for each group."""
        matrices, is_undetermined = self.matrices.copy(), self.is_undetermined.copy()
        matrices[:, parameter] = matrices[:, :, parameter] = is_undetermined[:, parameter] = False
        matrices[:-1, parameter, parameter] = variances
        matrices[-1, parameter, parameter] = variances.mean() / len(variances)
        single = self.single
        if single:
            unit = 1.0 * (np.arange(matrices.shape[1]) == parameter)[:, None]
            null_space = single.null_space * (1 - unit)
            single = Covariance(
                np.hstack([single.factor * (1 - unit), unit * np.sqrt(variances)]),
                null_space[:, null_space.any(axis=0)],
            )
        return Covariances(matrices, is_undetermined, self.rank, single)


def compute_normal_matrices(problem: FitProblem, values: Floats, weights: Floats) -> Floats:
    """J'WJ of each group."""
    weighted = replace(problem, data=replace(problem.data, weights=weights), loss=Loss())
    optimizer = weighted.create_optimizer()
    fit = optimizer.fit(problem.tree, problem.parameter_map, values, max_iterations=0)
    return fit.normal_matrices * weights.sum()


def invert_normal_matrices(
    problem: FitProblem, values: Floats, weights: Floats, normal_matrices: Floats
) -> Covariances:
    if problem.group_count == 1:
        if not is_well_conditioned(normal_matrices[0]):
            return _invert_by_qr(problem, values[0], weights)
        return _wrap_single(estimate_covariance(np.linalg.cholesky(normal_matrices[0]).T))
    is_per_group = problem.parameter_map.per_group_mask
    blocks = estimate_block_covariance(normal_matrices, is_per_group)
    coupling = blocks.couplings.mean(axis=0)
    mean = coupling @ blocks.shared @ coupling.T + blocks.conditional.mean(axis=0) / len(values)
    is_undetermined = np.vstack([blocks.is_undetermined, blocks.is_undetermined.any(axis=0)])
    matrices = np.concatenate([blocks.groups, mean[None]])
    return Covariances(matrices, is_undetermined, problem.count_parameters())


def convert_dense_covariance(uncertainty: Uncertainty, leaves: NDArray[np.intp]) -> Covariances:
    """`leaves` gives the constant of `uncertainty` for each group and parameter."""
    factors, null_spaces = np.array(uncertainty.factor)[leaves], np.array(uncertainty.blind)[leaves]
    if len(leaves) == 1:
        return _wrap_single(Covariance(factors[0], null_spaces[0]))
    factors, is_undetermined = np.vstack([factors, factors.mean(axis=0)[None]]), null_spaces.any(-1)
    is_undetermined = np.vstack([is_undetermined, is_undetermined.any(axis=0)])
    return Covariances(factors @ factors.mT, is_undetermined, factors.shape[-1])


def _wrap_single(covariance: Covariance) -> Covariances:
    matrix, is_undetermined = covariance.factor @ covariance.factor.T, covariance.null_space.any(1)
    rank = covariance.factor.shape[1]
    return Covariances(np.array([matrix] * 2), np.array([is_undetermined] * 2), rank, covariance)


def _invert_by_qr(problem: FitProblem, values: Floats, weights: Floats) -> Covariances:
    parameter_map, X = problem.parameter_map, problem.data.X
    tree, is_free = (
        parameter_map.set_parameters(problem.tree, values),
        parameter_map.indices != FIXED_CONSTANT,
    )
    tree["op"][np.flatnonzero(tree["op"] == CONSTANT)[~is_free]] = FIXED
    expression, ties = Expression(tree, default_names(X.shape[1])), parameter_map.indices[is_free]
    uncertainty = estimate_uncertainty(expression, X, problem.data.y, weights, ties=ties.tolist())
    return convert_dense_covariance(uncertainty, np.unique(ties, return_index=True)[1][None])
