"""Turn a ranked candidate into a formula for the mean, with its uncertainty."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from gpkit.algebra.finite import find_tied_constants, rewrite_without_infinities
from gpkit.expression import Expression
from gpkit.fitting.alternatives import PredictiveComponent
from gpkit.fitting.dataset import Table
from gpkit.fitting.likelihoods.robust import STUDENT_DEGREES
from gpkit.fitting.linear.covariance import estimate_covariance
from gpkit.fitting.scoring.correlation import fit_correlated
from gpkit.fitting.scoring.evidence import ScoredExpression
from gpkit.fitting.scoring.input_noise import get_input_errors
from gpkit.fitting.scoring.noise_model import estimate_student_scale, fit_mean
from gpkit.fitting.uncertainty import Uncertainty, estimate_uncertainty
from gpkit.fitting.uncertainty.input_errors import fit_with_input_errors
from gpkit.fitting.uncertainty.records import convert_to_matrix
from gpkit.search.finalization.posterior import Ranking, linearize_tree
from gpkit.trees.nodes import Tree, variables_of

MIN_MEDIAN_SHIFT = 1e-6  # a smaller mean squared relative error makes mean and median equal
_MIN_DEGREES_OF_FREEDOM = 3
_MIN_VARIANCE = 1e-12  # of a count or an outcome, which keeps weights finite


def _get_table_with_input_errors(table: Table) -> Table:
    if table.x_errors is not None:
        return table
    return replace(
        table,
        x_errors=np.column_stack([get_input_errors(table, c) for c in range(table.X.shape[1])]),
    )


def build_formula(candidate: ScoredExpression, ranking: Ranking, table: Table) -> Expression | None:
    """Return the mean on the rows of `table`. None if no spelling is finite on all of them."""
    problem, tree, loss = ranking.problem, candidate.tree, ranking.problem.loss
    adjusted = tree
    if loss.name == "stabilised" and candidate.loss > MIN_MEDIAN_SHIFT:
        adjusted = fit_mean(tree, table, loss)
    elif ranking.noise.input_noise and table.x_errors is not None:
        adjusted = fit_with_input_errors(Expression(tree, table.names), table)[0].tree
    tree = problem.link(adjusted if problem.satisfies_constraints(adjusted) else tree)
    finite = rewrite_without_infinities(
        tree, table.X if table.weights.all() else table.X[table.weights > 0], problem.functions
    )
    if finite is None or (finite is not tree and not _is_allowed(finite, ranking)):
        return None
    return Expression(problem.constraints.finalize_tree(finite), table.names)


def _is_allowed(output: Tree, ranking: Ranking) -> bool:
    return len(
        output
    ) <= ranking.problem.max_size and not ranking.problem.constraints.find_violation(output)


def _rescale_noise(
    uncertainty: Uncertainty, scale: float, error_scale: float, degrees_of_freedom: float
) -> Uncertainty:
    """Set the size of the noise, and separately the size by which the constants are uncertain."""
    if not (0 < scale < math.inf and 0 < error_scale < math.inf):
        return uncertainty
    factor = convert_to_matrix(np.array(uncertainty.factor) * (error_scale / scale))
    return replace(
        uncertainty, scale=scale, factor=factor, degrees_of_freedom=round(degrees_of_freedom)
    )


def _apply_correlation(
    uncertainty: Uncertainty, formula: Expression, ranking: Ranking, mean_weight: float
) -> Uncertainty:
    assert ranking.correlation
    residuals, jacobian = linearize_tree(formula.tree, ranking.problem)
    fit, count = fit_correlated(ranking.correlation, residuals, jacobian), len(jacobian)
    # `Uncertainty` works in the target's unit, and with the table's own weights.
    unit = math.sqrt(mean_weight) * (1 if uncertainty.knee == math.inf else uncertainty.knee)
    scale = max(unit * math.sqrt(fit.variance), uncertainty.scale)
    effective_count = ranking.correlation.count_effective_rows(fit.correlation)
    degrees_of_freedom = round(max(effective_count - count, _MIN_DEGREES_OF_FREEDOM))
    if not count:
        return replace(uncertainty, scale=scale, degrees_of_freedom=degrees_of_freedom)
    factor, _ = estimate_covariance(np.linalg.qr(unit * fit.whitened_jacobian.T, mode="r"))
    return replace(
        uncertainty,
        scale=scale,
        factor=convert_to_matrix(factor),
        degrees_of_freedom=degrees_of_freedom,
    )


def build_component(
    formula: Expression, candidate: ScoredExpression, ranking: Ranking, table: Table
) -> PredictiveComponent | None:
    """Return it with probability 1; None if the loss is not a likelihood."""
    loss, X, y, weights = ranking.problem.loss, table.X, table.y, table.weights
    has_ties = len(formula.constants) > candidate.parameter_count
    ties = find_tied_constants(formula.tree) if has_ties else None
    estimate = partial(estimate_uncertainty, formula, X, y, ties=ties)
    if loss.name in ("poisson", "logistic", "binomial"):
        mean, is_count = formula.evaluate(X), loss.name == "poisson"
        variances = np.maximum(mean if is_count else mean * (1 - mean), _MIN_VARIANCE)
        uncertainty = estimate(np.nan_to_num(weights / variances))
        is_binary = not is_count and not table.has_trials
        if ranking.scorer.min_dispersion and (is_binary or not uncertainty.scale > 1):
            uncertainty = estimate(np.nan_to_num(weights / variances), absolute=True)
        return PredictiveComponent(formula, 1.0, uncertainty, "counts" if is_count else "binomial")
    if ranking.noise.input_noise:
        table = _get_table_with_input_errors(table)
        uncertainty = replace(
            fit_with_input_errors(formula, table, ties)[1], constants=formula.constants
        )
        assert table.x_errors is not None
        typical = np.sqrt(np.mean(table.x_errors**2, axis=0)) * np.isin(
            range(X.shape[1]), variables_of(formula.tree)
        )
        return PredictiveComponent(formula, 1.0, uncertainty, input_errors=tuple(typical.tolist()))
    if loss.name not in ("squared", "student") and loss.crossover == math.inf:
        return None
    absolute, median_ratio = table.has_known_errors and loss.name == "squared", 1.0
    uncertainty = estimate(weights, absolute=absolute, knee=loss.crossover)
    if loss.name == "student":
        errors, spare_count = (
            (np.sqrt(weights) * (y - formula.evaluate(X)))[weights > 0],
            uncertainty.degrees_of_freedom,
        )
        scale = estimate_student_scale(errors) * math.sqrt(len(errors) / max(spare_count, 1))
        error_scale = scale * math.sqrt(
            (STUDENT_DEGREES + 3) / (STUDENT_DEGREES + 1)
        )  # by Fisher's information
        uncertainty = _rescale_noise(
            uncertainty, scale, error_scale, min(STUDENT_DEGREES, spare_count)
        )
    elif loss.name == "stabilised" and candidate.loss > MIN_MEDIAN_SHIFT:
        # The noise scatters about the median, which lies below the mean.
        scale = uncertainty.scale * math.sqrt(
            min(candidate.loss / loss(y, formula.evaluate(X), weights), 1)
        )
        uncertainty = _rescale_noise(
            uncertainty, scale, uncertainty.scale, uncertainty.degrees_of_freedom
        )
        median_ratio = math.exp(-candidate.loss / 2)
    if ranking.correlation:
        uncertainty = _apply_correlation(
            uncertainty, formula, ranking, float(weights[weights > 0].mean())
        )
    return PredictiveComponent(formula, 1.0, uncertainty, median_ratio=median_ratio)
