"""Generalized linear models over given terms: a fit under a ridge prior, and pruning."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve, cholesky

from gpkit.fitting.linear.covariance import estimate_covariance
from gpkit.fitting.linear.stepwise import eliminate_parameters
from gpkit.trees.nodes import Floats

Indices = NDArray[np.intp]
_TYPICAL_VARIANCE = 0.3  # of the coefficient of a standardized term
_INTERCEPT_VARIANCE = 1e4  # wide, but it determines the shift that a softmax ignores
_MAX_NEWTON_STEPS, _MAX_STEP_HALVINGS, _MAX_PRIOR_UPDATES = 50, 20, 8
_CONVERGED_GAIN = 0.05  # nats
_PRIOR_TOLERANCE = 1.25  # a smaller ratio of prior variances is not worth a refit
_BATCH_DIVISOR = 5  # at most one in this many coefficients is eliminated between refits


class Derivatives(NamedTuple):
    """A negative log-likelihood, and its derivatives by each row's outputs."""

    value: float
    gradient: Floats
    curvature: Floats  # a row's Hessian is diag(curvature) - outer(coupling, coupling)
    coupling: Floats | None = None


Family = Callable[[Floats], Derivatives]


def create_gaussian_family(y: Floats, weights: Floats) -> Family:
    """For a target of unit variance, with noise of unknown size. Weights count observations."""

    def differentiate(scores: Floats) -> Derivatives:
        errors = scores[:, 0] - y
        variance = weights @ errors**2 / weights.sum() + 1e-8
        precision = weights[:, None] / variance
        value = weights.sum() / 2 * math.log(variance)
        return Derivatives(value, precision * errors[:, None], precision)

    return differentiate


def compute_log_probabilities(scores: Floats) -> Floats:
    """The log-softmax of rows of scores. A single column is the log-odds of the second class."""
    if scores.shape[1] == 1:
        scores = np.hstack([np.zeros_like(scores), scores])
    scores = scores - scores.max(axis=1, keepdims=True)
    return scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))


def create_categorical_family(labels: Indices, weights: Floats) -> Family:
    """For classes numbered from 0. Weights count observations."""
    rows, column = np.arange(len(labels)), weights[:, None]

    def differentiate(scores: Floats) -> Derivatives:
        logs, outputs = compute_log_probabilities(scores), slice(-scores.shape[1], None)
        errors = np.exp(logs)
        probabilities = errors[:, outputs].copy()
        errors[rows, labels] -= 1
        return Derivatives(
            -float(weights @ logs[rows, labels]),
            column * errors[:, outputs],
            column * probabilities,
            np.sqrt(column) * probabilities,
        )

    return differentiate


@dataclass(frozen=True)
class AdditiveModel:
    """Each coefficient adds one term to one output. Term 0 is the intercept."""

    terms: Indices
    outputs: Indices
    coefficients: Floats
    prior_variance: float = 1.0

    def select_coefficients(self, is_kept: NDArray[np.bool_]) -> AdditiveModel:
        kept = self.terms[is_kept], self.outputs[is_kept], self.coefficients[is_kept]
        return AdditiveModel(*kept, self.prior_variance)

    @property
    def prior_precisions(self) -> Floats:
        return np.where(self.terms > 0, 1 / self.prior_variance, 1 / _INTERCEPT_VARIANCE)

    def compute_scores(self, term_values: Floats) -> Floats:
        matrix = np.zeros((term_values.shape[1], self.outputs.max() + 1))
        matrix[self.terms, self.outputs] = self.coefficients
        return term_values @ matrix


class Posterior(NamedTuple):
    model: AdditiveModel
    objective: float  # the negative logarithm of the likelihood times the prior
    covariance_factor: Floats


def _compute_hessian(model: AdditiveModel, term_values: Floats, derivatives: Derivatives) -> Floats:
    hessian = np.diag(model.prior_precisions)
    for output, curvature in enumerate(derivatives.curvature.T):
        indices = np.flatnonzero(model.outputs == output)
        weighted = term_values[:, model.terms[indices]] * np.sqrt(curvature)[:, None]
        hessian[np.ix_(indices, indices)] += weighted.T @ weighted
    if derivatives.coupling is not None:
        coupled = term_values[:, model.terms] * derivatives.coupling[:, model.outputs]
        hessian -= coupled.T @ coupled
    return hessian


def fit_additive_model(
    model: AdditiveModel, term_values: Floats, family: Family, deadline: float = math.inf
) -> Posterior:
    """Newton's method. `term_values` has a standardized column for each term."""

    def evaluate(model: AdditiveModel) -> tuple[Derivatives, float]:
        derivatives = family(model.compute_scores(term_values))
        penalty = float(model.prior_precisions @ model.coefficients**2) / 2
        return derivatives, derivatives.value + penalty

    derivatives, objective = evaluate(model)
    for _ in range(_MAX_NEWTON_STEPS):
        root = cholesky(_compute_hessian(model, term_values, derivatives), check_finite=False)
        gradient = (term_values.T @ derivatives.gradient)[model.terms, model.outputs]
        gradient += model.prior_precisions * model.coefficients
        step, previous = cho_solve((root, False), gradient, check_finite=False), objective
        for halvings in range(_MAX_STEP_HALVINGS):
            trial = replace(model, coefficients=model.coefficients - step / 2**halvings)
            if (evaluated := evaluate(trial))[1] < objective:
                model, (derivatives, objective) = trial, evaluated
                break
        if previous - objective < _CONVERGED_GAIN or time.monotonic() > deadline:
            break
    return Posterior(model, objective, estimate_covariance(root).factor)


class _Reduction(NamedTuple):
    model: AdditiveModel
    saved_cost: float  # of all the terms eliminated so far
    last_eliminated: tuple[int, int]  # its term and output


@dataclass(frozen=True)
class Pruner:
    """Backward elimination of terms that gain less than they cost, or exceed an output's size."""

    term_values: Floats
    family: Family
    costs: Floats  # nats, by term
    sizes: Indices  # nodes, by term
    max_size: float
    deadline: float  # after it, the remaining eliminations are made without refitting
    prior_strength: float = 1  # pseudo-coefficients of typical size, for each output

    def prune(self, model: AdditiveModel) -> AdditiveModel:
        posterior = self._fit(model)
        is_needed = np.zeros((len(self.costs), model.outputs.max() + 1), bool)
        while True:
            posterior = self._update_prior(posterior)
            count = len(posterior.model.terms)
            if time.monotonic() > self.deadline:
                reductions = self._reduce(posterior, is_needed, count)
                return self._fit(reductions[-1].model).model if reductions else posterior.model
            if not (reductions := self._reduce(posterior, is_needed, 1 + count // _BATCH_DIVISOR)):
                return posterior.model
            # The reductions assume a quadratic objective, so verify them, and retry with fewer.
            while reductions:
                trial = self._fit(reductions[-1].model)
                is_better = trial.objective - posterior.objective < reductions[-1].saved_cost
                if is_better or self._find_oversize(posterior.model).any():
                    posterior = trial
                    break
                is_needed[reductions[-1].last_eliminated] = len(reductions) == 1
                del reductions[len(reductions) // 2 :]

    def _fit(self, model: AdditiveModel) -> Posterior:
        return fit_additive_model(model, self.term_values, self.family, self.deadline)

    def _update_prior(self, posterior: Posterior) -> Posterior:
        """MacKay's evidence update of the prior variance."""
        for _ in range(_MAX_PRIOR_UPDATES):
            model, is_slope = posterior.model, posterior.model.terms > 0
            variances = (posterior.covariance_factor[is_slope] ** 2).sum(axis=1)
            pseudo_count = self.prior_strength * (model.outputs.max() + 1)
            squares = pseudo_count * _TYPICAL_VARIANCE + (model.coefficients[is_slope] ** 2).sum()
            variance = squares / (pseudo_count + (1 - variances / model.prior_variance).sum())
            is_close = 1 / _PRIOR_TOLERANCE < variance / model.prior_variance < _PRIOR_TOLERANCE
            if is_close or time.monotonic() > self.deadline:
                break
            posterior = self._fit(replace(model, prior_variance=float(variance)))
        return posterior

    def _find_oversize(self, model: AdditiveModel) -> NDArray[np.bool_]:
        return np.bincount(model.outputs, self.sizes[model.terms])[model.outputs] > self.max_size

    def _reduce(
        self, posterior: Posterior, is_needed: NDArray[np.bool_], max_count: int
    ) -> list[_Reduction]:
        model, costs = posterior.model, self.costs[posterior.model.terms]

        def choose_term(
            values: Floats, variances: Floats, is_free: NDArray[np.bool_]
        ) -> tuple[int, float] | None:
            net_gains = values**2 / (2 * np.maximum(variances, 1e-300)) - costs
            is_eligible = (net_gains < 0) & ~is_needed[model.terms, model.outputs]
            is_eligible[is_free] |= self._find_oversize(model.select_coefficients(is_free))
            indices = np.flatnonzero(is_eligible & is_free & (model.terms > 0))
            return (int(indices[net_gains[indices].argmin()]), 0.0) if len(indices) else None

        steps = eliminate_parameters(model.coefficients, posterior.covariance_factor, choose_term)
        is_kept, reductions = np.ones(len(costs), bool), []
        for index, values, _ in islice(steps, max_count):
            is_kept[index] = False
            reduced = replace(model, coefficients=values).select_coefficients(is_kept)
            eliminated = model.terms[index], model.outputs[index]
            reductions.append(_Reduction(reduced, costs[~is_kept].sum(), eliminated))
        return reductions
