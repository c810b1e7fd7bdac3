"""From a problem to everything that is known about its parameters."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpkit.fitting.dataset import Table
from gpkit.fitting.given_form.dense import refit_custom_loss, refit_input_errors
from gpkit.fitting.given_form.noise import Noise, compute_information_weights, estimate_noise
from gpkit.fitting.given_form.parameters import Parameters
from gpkit.fitting.given_form.parsing import Form
from gpkit.fitting.given_form.solving import solve_problem
from gpkit.fitting.likelihoods import LIKELIHOODS
from gpkit.fitting.losses import Loss
from gpkit.fitting.optimization.problem import FitProblem
from gpkit.fitting.uncertainty.covariance import (
    Covariances,
    compute_normal_matrices,
    invert_normal_matrices,
)
from gpkit.fitting.uncertainty.profile import Minimum, estimate_step_errors
from gpkit.trees.nodes import Floats

MIN_SCALE = 1e-100  # stands in for a noise of 0 where an error is a multiple of it


@dataclass(frozen=True)
class Estimate:
    form: Form
    parameters: Parameters
    problem: FitProblem  # with the user's weights
    trials: Floats | None
    values: Floats  # groups by free parameters
    predicted: Floats
    weights: Floats  # the W of J'WJ
    sensitivities: Floats  # the root of the diagonal of J'WJ, summed over the groups
    covariances: Covariances
    noise: Noise
    degrees_of_freedom: int
    converged: bool
    minimum: Minimum | None  # None if the compiled optimizer cannot minimize the loss


@np.errstate(all="ignore")
def estimate_parameters(
    form: Form,
    parameters: Parameters,
    problem: FitProblem,
    table: Table,
    trials: Floats | None,
    random_state: Any,
) -> Estimate:
    loss, is_custom = problem.loss, problem.loss.name not in LIKELIHOODS
    compiled = replace(problem, loss=Loss()) if is_custom else problem
    fitter, fit = solve_problem(compiled, parameters, form.model, random_state)
    values, converged, dense = fit.values, fit.converged, None
    if is_custom:
        values, converged = refit_custom_loss(problem, table, values, loss)
    else:
        problem = replace(problem, loss=(loss := fitter.problem.loss))
    if table.x_errors is not None:
        values, covariances, dense = refit_input_errors(problem, table, values)
    predicted = problem.evaluate(values)
    weights = compute_information_weights(loss, table, predicted)
    if loss == Loss():
        normal_matrices = fit.normal_matrices * weights.sum()
    else:
        normal_matrices = compute_normal_matrices(problem, values, weights)
    sensitivities = np.sqrt(normal_matrices.sum(axis=0).diagonal())
    steps = [step for step in fitter.thresholds if not sensitivities[step.parameter]]
    if dense is None:
        covariances = invert_normal_matrices(problem, values, weights, normal_matrices)
    rank = covariances.rank + len(steps) * (problem.group_count == 1)
    degrees_of_freedom = max(len(table) - rank, 0)
    if dense is None:
        noise = estimate_noise(loss, table, predicted, degrees_of_freedom, trials)
    else:
        likelihood = _compute_input_error_likelihood(problem, table, values, predicted, dense.scale)
        noise = Noise(dense.scale, dense.scale, dense.absolute, math.nan, likelihood)
    minimum = None
    if dense is None and not is_custom:
        indices = tuple(step.parameter for step in steps)
        minimum = Minimum(fitter.problem, values, fit.loss, noise.loss_unit, indices)
        if steps and noise.scale == 0:  # an exact fit still leaves a step anywhere in its gap
            noise = noise._replace(scale=MIN_SCALE, error_scale=MIN_SCALE)
        for step in steps:
            variances = (estimate_step_errors(fitter, step, minimum) / noise.error_scale) ** 2
            if np.isfinite(variances).all():
                covariances = covariances.replace_variances(step.parameter, variances)
    return Estimate(
        form,
        parameters,
        problem,
        trials,
        values,
        predicted,
        weights,
        sensitivities,
        covariances,
        noise,
        degrees_of_freedom,
        converged,
        minimum,
    )


def _compute_input_error_likelihood(
    problem: FitProblem, table: Table, values: Floats, predicted: Floats, scale: float
) -> float:
    """Each row is normal, with the variance of y plus that which its input errors cause."""
    assert table.x_errors is not None
    variances = scale**2 / table.weights
    for column in range(table.X.shape[1]):
        shift = table.x_errors * (np.arange(table.X.shape[1]) == column)
        changes = [
            replace(problem, data=replace(table, X=table.X + step)).evaluate(values) - predicted
            for step in (shift, -shift)
        ]
        up, down = np.square(changes)
        mean = np.where(np.isfinite(up + down), (up + down) / 2, np.fmin(up, down))
        variances = variances + np.nan_to_num(mean)
    costs = np.log(2 * math.pi * variances) + (table.y - predicted) ** 2 / variances
    return -float(costs.sum()) / 2
