"""A linear model of all inputs with shrunk slopes, for many effects too weak to show alone."""

import math
from contextlib import suppress

import numpy as np

from gpkit.algebra.normal_form import number, var
from gpkit.fitting.scoring.evidence import Evidence, ScoredExpression
from gpkit.search.problem import Problem
from gpkit.trees.nodes import Floats

_MIN_COLUMN_COUNT, _TERM_SIZE = 3, 4
_PRIOR_COST = 2.0  # it is one model, however many terms it has
# Strong effects can be told apart, so the prior disfavours slopes that are hardly shrunk.
_UNSHRUNK_COST, _UNSHRUNK_EXPONENT = 6.0, 8
_PENALTIES = np.geomspace(3, 1e-4, 16)  # on standardized slopes, relative to the mean curvature
_NEWTON_STEPS = 3  # for each penalty, from the solution for the one before


def _fit_ridge(problem: Problem, design: Floats, scorer: Evidence) -> tuple[float, Floats, float]:
    """Return the cost, coefficients and loss at the penalty of the largest evidence."""
    data, count, fits = problem.data, scorer.observation_count, []
    shares, coefficients = data.weights / data.weights.sum(), np.zeros(design.shape[1])
    is_penalized, is_linear = np.arange(len(coefficients)) > 0, problem.loss.name == "squared"
    for penalty in _PENALTIES * (1 if is_linear else float(data.y.var())):
        for _ in range(1 if is_linear else _NEWTON_STEPS):
            _, slopes, residuals = problem.loss.compute_terms(data.y, design @ coefficients)
            weighted = design.T * (shares * slopes)
            hessian = (weighted * slopes) @ design + np.diag(penalty * is_penalized)
            coefficients = coefficients + np.linalg.solve(
                hessian, weighted @ residuals - penalty * is_penalized * coefficients
            )
        loss = problem.loss(data.y, design @ coefficients, data.weights)
        penalized = loss + penalty * float(coefficients[1:] @ coefficients[1:])
        # The variance of a 0/1 outcome is known, so its deviance counts in full.
        is_binary = not is_linear and not data.min_dispersion
        row_cost = (
            (penalized - scorer.null_loss) / 2 if is_binary else scorer.compute_log_error(penalized)
        )
        occam_cost = 0.5 * (
            np.linalg.slogdet(hessian / penalty)[1] - math.log(hessian[0, 0] / penalty)
        )
        retained = 1 - penalty * np.linalg.inv(hessian).diagonal()[1:].mean()

        fits.append(((count - 1) * row_cost + float(occam_cost), retained, coefficients, loss))
    cost, retained, coefficients, loss = min(fits, key=lambda fit: fit[0])
    return cost + _UNSHRUNK_COST * retained**_UNSHRUNK_EXPONENT, coefficients, loss


def score_ridge_model(problem: Problem, scorer: Evidence) -> ScoredExpression | None:
    """Its constants are a posterior mean, so they must not be refitted."""
    columns, algebra = problem.varying_columns, problem.algebra
    if (
        problem.loss.name not in ("squared", "logistic")
        or not _MIN_COLUMN_COUNT <= len(columns) < problem.max_size / _TERM_SIZE
    ):
        return None
    X = problem.data.X[:, columns]
    means, spreads = X.mean(axis=0), X.std(axis=0)
    with suppress(ArithmeticError, np.linalg.LinAlgError):
        cost, coefficients, loss = _fit_ridge(
            problem, np.column_stack([np.ones(len(X)), (X - means) / spreads]), scorer
        )
        slopes = coefficients[1:] / spreads
        terms = [
            algebra.scale(var(c), slope) for c, slope in zip(columns, slopes.tolist(), strict=True)
        ]
        form = algebra.add(*terms, number(float(coefficients[0] - slopes @ means)))
        if len(
            tree := problem.tree_builder.build(form)
        ) <= problem.max_size and problem.satisfies_constraints(tree):
            return ScoredExpression(
                form, tree, loss, _PRIOR_COST, _PRIOR_COST + scorer.constant_cost + cost
            )
    return None
