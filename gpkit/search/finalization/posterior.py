"""The joint posterior over the finalists and the noise models."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gpkit.fitting.dataset import CHUNK_ROW_COUNT, Dataset
from gpkit.fitting.optimization.levenberg_marquardt import create_fit_workspace
from gpkit.fitting.optimization.optimizer import Optimizer, fit_constants
from gpkit.fitting.scoring.correlation import (
    CorrelationStructure,
    are_residuals_smooth,
    fit_correlated,
    list_structures,
)
from gpkit.fitting.scoring.evidence import Evidence, ScoredExpression
from gpkit.fitting.scoring.leverage import MAX_LEVERAGE_ROWS, compute_leverage_cost
from gpkit.fitting.scoring.noise_model import (
    MIN_GAIN_PER_ROW,
    NoiseModel,
    compute_likelihood_cost,
    rank_noise_models,
)
from gpkit.search.finalization.ridge import score_ridge_model
from gpkit.search.problem import Problem
from gpkit.search.solver.noise_update import select_references
from gpkit.trees.evaluate import evaluate
from gpkit.trees.jacobian import jacobian
from gpkit.trees.nodes import Floats, Tree, count_constants, variables_of

_MAX_NOISE_MODELS, _MAX_NOISE_LAG = 3, 4  # that are averaged over, within so many nats
# The prior cost of correlated errors, which rises as they claim more of the target's variance.
_CORRELATION_COST, _CORRELATED_SIGNAL_COST = 4, 5
# A smooth residual under 1% is a bias, as of a numerical method, and is worth only so many rows.
_SMOOTH_LOG_ERROR, _SMOOTH_ROW_COUNT = -4.6, 12
_EQUAL_LOSS_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Ranking:
    """The finalists under one noise model, the best first. Scores are comparable across these."""

    noise: NoiseModel
    problem: Problem  # with that model's loss and weights
    scorer: Evidence
    candidates: list[ScoredExpression]
    correlation: CorrelationStructure | None = None
    is_smooth: bool = False


def compute_final_score(candidate: ScoredExpression, scorer: Evidence) -> float:
    size_cost = scorer.compute_size_cost(len(candidate.tree))
    count = candidate.parameter_count
    return candidate.complexity + size_cost + scorer.compute_residual_cost(candidate.loss, count)


def sort_candidates(candidates: list[ScoredExpression]) -> list[ScoredExpression]:
    return sorted(
        (c for c in candidates if c.score < math.inf), key=lambda c: (c.score, len(c.tree))
    )


def compute_loss(tree: Tree, problem: Problem) -> float:
    """Infinite if the tree is undefined on a row, or violates a constraint."""
    loss = problem.loss(problem.data.y, evaluate(tree, problem.data.X), problem.data.weights)
    return loss if loss < math.inf and problem.satisfies_constraints(tree) else math.inf


def linearize_tree(tree: Tree, problem: Problem) -> tuple[Floats, Floats]:
    """The standardized residuals, and a row of their derivatives for each constant."""
    data = problem.data
    _, slopes, residuals = problem.loss.compute_terms(
        data.y, evaluate(tree, data.X), float(data.y.std() or 1)
    )
    root_weights = np.sqrt(data.weights)
    return root_weights * residuals, np.nan_to_num(
        jacobian(tree, data.X).T * (root_weights * slopes)
    )


def _refit_candidate(
    candidate: ScoredExpression, problem: Problem, scorer: Evidence
) -> ScoredExpression:
    """Keep the old constants if the new ones would violate a constraint."""
    tree, loss, *_ = fit_constants(candidate.tree, problem.data, problem.loss, candidate.ties)
    if not problem.satisfies_constraints(tree):
        tree, loss = candidate.tree, compute_loss(candidate.tree, problem)
    has_leverage = len(problem.data) <= MAX_LEVERAGE_ROWS and scorer.exact_loss < loss < math.inf
    cost = compute_leverage_cost(*linearize_tree(tree, problem)) if has_leverage else 0
    return candidate._replace(tree=tree, loss=loss, complexity=candidate.complexity + cost)


def _rank_under(noise: NoiseModel, finalists: list[ScoredExpression], problem: Problem) -> Ranking:
    problem = problem.apply_noise_model(noise)
    data, workspace = problem.data, create_fit_workspace(1)
    null_model = Optimizer(replace(data, X=data.X[:, :0]), problem.loss, workspace).fit_null_model()
    scorer = Evidence.create(data, problem.loss, null_model.loss, problem.feature_count)
    candidates = [
        _refit_candidate(c, problem, scorer)
        for c in finalists
        if variables_of(c.tree) or not count_constants(c.tree)
    ]
    # Rounded inputs add variance only where a formula is steep, so it is no excuse for a constant.
    borrows_slopes = noise.input_noise and data.x_errors is None and candidates
    if problem.satisfies_constraints(tree := null_model.tree) and not borrows_slopes:
        candidates.append(
            ScoredExpression(
                (((), 1.0),), tree, scorer.null_loss, scorer.compute_complexity(tree), 0
            )
        )
    candidates = [c._replace(score=compute_final_score(c, scorer)) for c in candidates]
    if len(data) < CHUNK_ROW_COUNT and (ridge := score_ridge_model(problem, scorer)):
        candidates.append(ridge)
    distinct: list[ScoredExpression] = []
    for candidate in sort_candidates(candidates):
        # Equal losses with equally many constants come from two spellings of one form.
        if not any(
            math.isclose(candidate.loss, other.loss, rel_tol=_EQUAL_LOSS_TOLERANCE)
            and candidate.parameter_count >= other.parameter_count
            for other in distinct
        ):
            distinct.append(candidate)
    return Ranking(noise, problem, scorer, distinct)


def _use_absolute_likelihood(ranking: Ranking, data: Dataset) -> Ranking:
    """Scores are relative to a constant under one loss. Make them comparable between losses."""
    scorer, weights, candidates = ranking.scorer, ranking.problem.data.weights, []
    for candidate in ranking.candidates:
        relative = scorer.observation_count * scorer.compute_log_error(candidate.loss)
        absolute = compute_likelihood_cost(
            ranking.noise, candidate.tree, candidate.loss, data, weights
        )
        candidates.append(candidate._replace(score=candidate.score + absolute - relative))
    return replace(ranking, candidates=sort_candidates(candidates))


def _rank_with_correlation(independent: Ranking) -> Iterator[Ranking]:
    problem, scorer, best = independent.problem, independent.scorer, independent.candidates[0]
    if problem.loss.likelihood.get_min_dispersion(problem.data.y) or problem.loss.name == "student":
        return
    prior_cost = (
        _CORRELATION_COST + MIN_GAIN_PER_ROW * len(problem.data) + math.log(problem.feature_count)
    )
    for structure in list_structures(problem.data, linearize_tree(best.tree, problem)[0]):
        candidates = []
        for candidate in independent.candidates:
            loss = fit_correlated(structure, *linearize_tree(candidate.tree, problem)).loss
            change = compute_final_score(
                candidate._replace(loss=loss), scorer
            ) - compute_final_score(candidate, scorer)
            change += prior_cost + _CORRELATED_SIGNAL_COST * min(
                candidate.loss / scorer.null_loss, 1
            )
            if candidate is best and change > prior_cost + _CORRELATED_SIGNAL_COST + _MAX_NOISE_LAG:
                return  # even the residuals of the simpler forms will not make up for that
            candidates.append(candidate._replace(score=candidate.score + change))
        yield replace(independent, candidates=sort_candidates(candidates), correlation=structure)


def _has_smooth_bias(ranking: Ranking) -> bool:
    best, problem = ranking.candidates[0], ranking.problem
    is_small = ranking.scorer.compute_log_error(best.loss) < _SMOOTH_LOG_ERROR
    return is_small and are_residuals_smooth(
        problem.data.X[:, variables_of(best.tree)], linearize_tree(best.tree, problem)[0]
    )


def _rank_with_smooth_bias(ranking: Ranking) -> Ranking:
    scorer = replace(ranking.scorer, observation_count=_SMOOTH_ROW_COUNT)
    close = [c for c in ranking.candidates if scorer.compute_log_error(c.loss) < _SMOOTH_LOG_ERROR]
    rescored = sort_candidates([c._replace(score=compute_final_score(c, scorer)) for c in close])
    others = [
        c._replace(score=math.inf)
        for c in ranking.candidates
        if scorer.compute_log_error(c.loss) >= _SMOOTH_LOG_ERROR
    ]
    return replace(ranking, candidates=rescored + others, is_smooth=True)


def rank_finalists(
    finalists: list[ScoredExpression], problem: Problem, noise: NoiseModel, infers_noise: bool
) -> list[Ranking]:
    """Return a ranking for each plausible noise model, the likeliest first. None may be empty."""
    first = _rank_under(noise, finalists, problem)
    if (
        not (infers_noise and first.candidates)
        or first.candidates[0].loss <= first.scorer.exact_loss
    ):
        return [first]
    # The user may have said what the noise is, or have forced structure into the residuals.
    if problem.data.min_dispersion or any(c.biases_fit for c in problem.constraints.members):
        return [first]
    if _has_smooth_bias(first):
        return [_rank_with_smooth_bias(first)]
    references, rankings = (
        select_references(first.candidates, finalists, len(problem.data)),
        list[Ranking](),
    )
    fits = rank_noise_models(references, problem.data, noise, has_heavy_tails=True)
    for fit in (
        fit for fit in fits[:_MAX_NOISE_MODELS] if fit.cost < fits[0].cost + _MAX_NOISE_LAG
    ):
        ranking = first if fit.noise == noise else _rank_under(fit.noise, finalists, problem)
        rankings += [_use_absolute_likelihood(ranking, problem.data)] if ranking.candidates else []
    rankings += [
        correlated for ranking in rankings[:1] for correlated in _rank_with_correlation(ranking)
    ]
    return sorted((r for r in rankings if r.candidates), key=lambda r: r.candidates[0].score) or [
        first
    ]
