"""Infer the noise model of grouped rows from the residuals of the best formula."""

from dataclasses import replace

import numpy as np

from gpkit.fitting.group_effects import Codes
from gpkit.fitting.scoring.evidence import Evidence, ScoredExpression
from gpkit.fitting.scoring.noise_model import NoiseModel, rank_noise_models
from gpkit.fitting.scoring.outliers import compute_errors, estimate_robust_spread, find_outliers
from gpkit.search.groups.evaluator import GroupedCandidate, GroupedEvaluator
from gpkit.search.problem import Problem

_REWEIGHTING_ROUNDS, _CAUCHY_SCALE, _SUSPECT_ERROR = (
    5,
    2.5,
    4,
)  # the last two in standard deviations


def _fit_robustly(
    candidate: GroupedCandidate, problem: Problem, codes: Codes, scorer: Evidence
) -> GroupedCandidate:
    """A group's own constants would absorb much of an outlier, and so hide it."""
    data, group_count = problem.data, len(candidate.values)
    for _ in range(_REWEIGHTING_ROUNDS):
        errors = compute_errors(*candidate.expand(data, codes), problem.loss)
        ratios = np.abs(errors) / estimate_robust_spread(errors)
        if not _SUSPECT_ERROR < ratios.max() < np.inf:
            break
        weighted = replace(data, weights=data.weights / (1 + (ratios / _CAUCHY_SCALE) ** 2))
        evaluator = GroupedEvaluator(replace(problem, data=weighted), codes, group_count, scorer)
        refitted = evaluator.fit_candidate(replace(candidate, precisions=None, fit=None), 2)
        candidate = refitted if refitted.fit else candidate
    return candidate


def infer_noise_model(
    best: GroupedCandidate, noise: NoiseModel, problem: Problem, codes: Codes, scorer: Evidence
) -> NoiseModel:
    """`problem` includes the outliers. The groups' own constants count as known."""
    loss, outliers = noise.loss, tuple[int, ...]()
    if loss.name != "poisson":
        robust = _fit_robustly(best, replace(problem, loss=loss), codes, scorer)
        outliers = find_outliers(*robust.expand(problem.data, codes), loss)
        best = robust if outliers else best
    tree, data = best.expand(problem.data, codes)
    reference = ScoredExpression((), tree, best.loss, 0, 0)
    fits = rank_noise_models([reference], data.drop_rows(outliers), NoiseModel(loss))
    return NoiseModel(next((f.noise.loss for f in fits if not f.noise.input_noise), loss), outliers)
