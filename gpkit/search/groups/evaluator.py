"""Fits and scores forms on grouped rows, and counts that work."""

import math
from dataclasses import dataclass, replace

import numpy as np

from gpkit.algebra.finite import find_tied_constants, rewrite_without_infinities
from gpkit.algebra.normal_form import Form
from gpkit.fitting.dataset import Dataset
from gpkit.fitting.group_effects import Codes, replace_constants
from gpkit.fitting.optimization.grouped import GroupedFit, GroupedOptimizer
from gpkit.fitting.optimization.levenberg_marquardt import TICK_MICROSECONDS
from gpkit.fitting.optimization.parameter_map import ParameterMap
from gpkit.fitting.scoring.evidence import Evidence, ScoredExpression
from gpkit.fitting.scoring.group_variation import (
    Costs,
    Linearization,
    compute_information,
    compute_occam_cost,
    select_precisions,
)
from gpkit.search.finalization.posterior import compute_final_score
from gpkit.search.generators.standard_models import StandardCandidate
from gpkit.search.problem import Problem
from gpkit.trees.nodes import CONSTANT, Floats, Tree, count_constants

_VARIATION_COST, _VARIATION_NODE_COUNT = 2.5, 2  # nats, and the nodes that it counts as
_LONG_FORM_SIZE = 50  # those nodes are priced as in a long form, since a short one's are free
_INITIAL_PRECISION = 0.02  # relative to the information in a group
_ITERATIONS, _TOLERANCE, _SCORE_TOLERANCE = 25, 1e-5, 0.05
_FINAL_DESCENT = 60, 1e-11  # iterations and tolerance
# Nominal microseconds: of a fit, and of a selection for each group and cubed parameter count.
_FIT_OVERHEAD, _SELECTION_OVERHEAD, _SELECTION_MICROSECONDS = 150, 250, 0.7
# A group is fitted again from other starts if its error is so many times the typical one.
_POOR_LOSS_RATIO, _RESTART_COUNT, _RESTART_LOG_SPREAD = 3, 12, 0.4
_TYPICAL_QUANTILE = 0.4
_MAX_PARAMETER_COUNT = 12


@dataclass(frozen=True, eq=False)
class GroupedCandidate:
    """The tree holds the typical constants."""

    form: Form  # the same for every parametrization
    tree: Tree
    ties: ParameterMap
    complexity: float
    model_name: str | None = None  # of a standard model, whose own parameters the tree has
    precisions: Floats | None = None  # inf for a shared parameter
    fit: GroupedFit | None = None
    score: float = math.inf
    domain_cost: float = 0.0

    @property
    def is_varying(self) -> np.ndarray:
        assert self.precisions is not None
        return self.precisions < math.inf

    @property
    def values(self) -> Floats:
        assert self.fit
        return self.fit.values

    @property
    def loss(self) -> float:
        return self.fit.loss if self.fit else math.inf

    @property
    def varying_constants(self) -> list[int]:
        return np.flatnonzero(self.is_varying[self.ties.indices]).tolist()

    def build_tree(self, parameters: Floats) -> Tree:
        tree = self.tree.copy()
        tree["value"][tree["op"] == CONSTANT] = parameters[self.ties.indices]
        return tree

    def expand(self, data: Dataset, codes: Codes) -> tuple[Tree, Dataset]:
        """Return an ordinary tree and rows, with a further column for each varying constant."""
        indices, width = self.varying_constants, data.X.shape[1]
        tree = replace_constants(self.tree, indices, range(width, width + len(indices)))
        columns = self.values[:, self.ties.indices[indices]][codes]
        return tree, replace(data, X=np.column_stack([data.X, columns]))


class GroupedEvaluator:
    def __init__(self, problem: Problem, codes: Codes, group_count: int, scorer: Evidence) -> None:
        self.problem, self.codes, self.scorer = problem, codes, scorer
        self.optimizer = GroupedOptimizer(problem.data, codes, problem.loss, None, group_count)
        self.work = 0.0
        weights = np.bincount(codes, problem.data.weights, group_count)
        self._group_shares = np.maximum(weights / weights.sum(), 1e-300)

    def create_candidate(
        self, form: Form, tree: Tree, complexity: float
    ) -> GroupedCandidate | None:
        """Return it unfitted, in a spelling for output; None if it has none."""
        problem, tree = self.problem, tree.copy()
        if not 0 < (count := count_constants(tree)) <= _MAX_PARAMETER_COUNT:
            return None
        # A rewrite may repeat constants, which are then recognized by their distinct values.
        nudges = np.arange(count)
        tree["value"][tree["op"] == CONSTANT] *= 1 + 1e-13 * nudges
        tree["value"][tree["op"] == CONSTANT] += 1e-200 * nudges
        finite = rewrite_without_infinities(tree, problem.data.X, problem.functions)
        if finite is None or len(finite) > problem.max_size:
            return None
        has_ties, tree = count_constants(finite) > count, problem.constraints.finalize_tree(finite)
        ties = np.array(find_tied_constants(tree)) if has_ties else np.arange(count_constants(tree))
        return GroupedCandidate(form, tree, ParameterMap(ties), complexity)

    def create_from_standard(self, standard: StandardCandidate) -> GroupedCandidate | None:
        """The result has a `model_name` only if it keeps the usual parameters."""
        form, tree, ties, name, complexity = standard
        candidate = self.create_candidate(form, tree, complexity)
        if candidate and name and candidate.tree["op"].tolist() == tree["op"].tolist():
            return replace(candidate, ties=ties, model_name=name)
        return candidate

    def _run_descent(
        self,
        candidate: GroupedCandidate,
        start: Floats | None,
        precisions: Floats,
        iterations: int,
        tolerance: float = _TOLERANCE,
    ) -> GroupedFit:
        is_varying, ticks = precisions < math.inf, self.optimizer.workspace.ticks
        if start is not None:
            start = np.where(is_varying, start, start.mean(axis=0))
        ticks[0] = 0
        fit = self.optimizer.fit(
            candidate.tree,
            replace(candidate.ties, is_per_group=is_varying),
            start,
            precisions=np.where(is_varying, precisions, 0),
            max_iterations=iterations,
            tolerance=tolerance,
        )
        self.work += _FIT_OVERHEAD + TICK_MICROSECONDS * int(ticks[0])
        return fit

    def _score_fit(
        self, candidate: GroupedCandidate, fit: GroupedFit, precisions: Floats
    ) -> GroupedCandidate:
        if not (fit.loss < math.inf and np.isfinite(fit.normal_matrices).all()):
            return replace(candidate, fit=None, precisions=precisions, score=math.inf)
        is_varying, model = precisions < math.inf, _linearize_fit(fit)
        penalty = float(precisions[is_varying] @ (model.deviations**2).sum(axis=0)[is_varying])
        tree = candidate.build_tree(fit.centre)
        scored = ScoredExpression(
            (), tree, fit.loss + penalty, candidate.complexity, 0, ties=candidate.ties
        )
        score = compute_final_score(scored, self.scorer) + candidate.domain_cost
        score += compute_occam_cost(model, precisions) + self._variation_cost * is_varying.sum()
        score = float(score) if score < math.inf else math.inf
        return replace(candidate, tree=tree, precisions=precisions, fit=fit, score=score)

    @property
    def _variation_cost(self) -> float:
        size_cost = self.scorer.compute_size_cost(_LONG_FORM_SIZE + _VARIATION_NODE_COUNT)
        return _VARIATION_COST + size_cost - self.scorer.compute_size_cost(_LONG_FORM_SIZE)

    def converge_candidate(self, candidate: GroupedCandidate) -> GroupedCandidate:
        """Fit the values to full precision."""
        assert candidate.precisions is not None
        precisions = candidate.precisions
        fit = self._run_descent(candidate, candidate.values, precisions, *_FINAL_DESCENT)
        return self._score_fit(candidate, fit, precisions)

    def fit_candidate(
        self, candidate: GroupedCandidate, round_count: int, may_switch: bool = True
    ) -> GroupedCandidate:
        """Alternate between fitting the values and choosing which of them differ.

        An unfitted candidate starts with all of them differing. The score is inf on failure.
        """
        scorer, precisions = self.scorer, candidate.precisions
        start = candidate.values if candidate.fit else None
        if precisions is None:
            shared = np.full(candidate.ties.parameter_count, math.inf)
            normal_matrices = self._run_descent(candidate, None, shared, 0).normal_matrices
            precisions = _INITIAL_PRECISION * np.nan_to_num(compute_information(normal_matrices))
        best = self._score_fit(
            candidate, self._run_descent(candidate, start, precisions, _ITERATIONS), precisions
        )
        costs = Costs(
            max(scorer.observation_count - len(precisions), 1.0),
            float(scorer.exact_loss),
            float(scorer.min_dispersion),
            float(scorer.error_power),
            self._variation_cost,
        )
        for _ in range(round_count):
            if not best.fit or best.precisions is None:
                break
            precisions = select_precisions(
                _linearize_fit(best.fit), costs, best.precisions, may_switch
            )
            size = len(best.values) * len(precisions) ** 3
            self.work += _SELECTION_OVERHEAD + _SELECTION_MICROSECONDS * size
            fit = self._run_descent(best, best.values, precisions, _ITERATIONS)
            previous, best = best, min(best, self._score_fit(best, fit, precisions), key=get_score)
            if best.score > previous.score - _SCORE_TOLERANCE:
                break
        return best

    def restart_poor_groups(
        self, candidate: GroupedCandidate, rng: np.random.Generator, may_switch: bool = True
    ) -> GroupedCandidate:
        """Fit the groups that are far from the typical curve from other starts."""
        assert candidate.fit
        values, losses = candidate.values.copy(), candidate.fit.group_losses
        errors = losses / self._group_shares
        typical = np.quantile(errors[np.unique(self.codes)], _TYPICAL_QUANTILE)
        poor = np.flatnonzero(errors > _POOR_LOSS_RATIO * max(typical, self.scorer.exact_loss))
        if not (len(poor) and candidate.is_varying.any()):
            return candidate
        # With the shared parameters fixed, the groups are independent.
        is_varying, rows = candidate.is_varying, np.isin(self.codes, poor)
        numbers = np.where(is_varying, is_varying.cumsum() - 1, -1)
        ties = ParameterMap(numbers[candidate.ties.indices], is_per_group=True)
        starts = values[rng.integers(len(values), size=(_RESTART_COUNT, len(poor)))]
        starts *= rng.lognormal(0, _RESTART_LOG_SPREAD, starts.shape)
        starts[0], codes = values[poor], np.searchsorted(poor, self.codes[rows])
        optimizer = GroupedOptimizer(self.problem.data.select_rows(rows), codes, self.problem.loss)
        trials, trial_losses = optimizer.fit_starts(
            candidate.tree,
            ties,
            starts[..., is_varying],
            max_iterations=_ITERATIONS,
            tolerance=_TOLERANCE,
        )
        self.work += _FIT_OVERHEAD + TICK_MICROSECONDS * int(optimizer.workspace.ticks[0])
        winners = np.nan_to_num(trial_losses, nan=math.inf).argmin(axis=0)
        values[np.ix_(poor, is_varying)] = trials[winners, np.arange(len(poor))]
        restarted = replace(candidate, fit=candidate.fit._replace(values=values))
        return min(candidate, self.fit_candidate(restarted, 2, may_switch), key=get_score)


def get_score(candidate: GroupedCandidate) -> float:
    return candidate.score


def _linearize_fit(fit: GroupedFit) -> Linearization:
    return Linearization(fit.normal_matrices, fit.gradients, fit.values - fit.centre, fit.loss)
