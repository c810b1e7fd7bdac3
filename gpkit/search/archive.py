"""The formulas found so far: the best of each size, and a wider set to improve on."""

import math
from dataclasses import dataclass, field

import numpy as np

from gpkit.algebra.normal_form import shape_of
from gpkit.fitting.scoring.evidence import ScoredExpression
from gpkit.search.enforcement import enforce_constraints
from gpkit.search.evaluator import Evaluator

# Long formulas fit best and cost most to work on, yet laws are short. So time is shared between
# the formulas up to each of these sizes.
SIZE_BANDS = (9, 14, 20, 28, math.inf)
_CAPACITY = 600
_MAX_OVERSIZE = 12  # a formula this far past `max_size` may still lead to one within it
_INFEASIBLE_SCORE = 1e9  # added while a formula only stands in for a feasible one
_INFEASIBLE_COST = 4.0  # nats on a formula that may be improved on, but not returned
_MIN_SCORE_GAIN, _MIN_LOG_ERROR_GAIN = 1e-6, 0.05  # to replace a formula of equal size, or shape
_EQUAL_LOG_ERROR, _EQUAL_COMPLEXITY = 1e-5, 2  # within these, two formulas are one function
_LOG_PENALTY_RANGE = (-2.5, 0)  # parents are ranked at a random fraction of the best's penalty


@dataclass
class ArchiveEntry:
    candidate: ScoredExpression
    log_error: float
    applied_proposers: set[str] = field(default_factory=set)
    is_polished: bool = False


class Archive:
    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator, self._scorer = evaluator, evaluator.scorer
        self.entries: dict[int, ArchiveEntry] = {}  # by shape
        self.best_by_size: dict[int, ScoredExpression] = {}  # scores include the risk cost
        self.add(evaluator.score_fit(evaluator.null_model._replace(loss=self._scorer.null_loss)))

    @property
    def best(self) -> ScoredExpression:
        return min(self.best_by_size.values(), key=lambda c: (c.score, len(c.tree)))

    def get_front(self) -> list[ScoredExpression]:
        """By size, the formulas that no shorter one matches."""
        front: list[ScoredExpression] = []
        for _, candidate in sorted(self.best_by_size.items()):
            if not front or candidate.loss < front[-1].loss:
                front.append(candidate)
        return front

    def list_best_entries(self, count: int) -> list[ScoredExpression]:
        """By score, which here lacks the risk cost. They need not be feasible."""
        return sorted((entry.candidate for entry in self.entries.values()), key=lambda c: c.score)[
            :count
        ]

    def get_min_loss(self, max_size: int) -> float:
        within = (c for size, c in self.best_by_size.items() if size <= max_size)
        return min((c.loss for c in within if _is_feasible(c)), default=math.inf)

    def rescore_candidates(self) -> None:
        """Replace scores that another version of the scoring gave."""
        trees = [
            c.tree
            for c in (*(e.candidate for e in self.entries.values()), *self.best_by_size.values())
        ]
        self.entries, self.best_by_size, evaluator = {}, {}, self._evaluator
        for tree in (evaluator.null_model.tree, *trees):
            self.add(evaluator.score_fit(evaluator.fit(tree, max_iterations=0)))

    def add(self, candidate: ScoredExpression) -> None:
        if not self._evaluator.problem.constraints:
            return self._insert(candidate, is_feasible=True)
        loss_to_beat = self.get_min_loss(len(candidate.tree))
        with np.errstate(all="ignore"):
            variants = list(enforce_constraints(self._evaluator, candidate, loss_to_beat))
        for variant, is_feasible in variants:
            if not is_feasible and not self.best_by_size:
                stand_in = variant._replace(score=variant.score + _INFEASIBLE_SCORE)
                self.best_by_size[len(variant.tree)] = stand_in
            elif not is_feasible and _is_feasible(self.best):
                # However well it fits, it must not draw the search away from feasible formulas.
                loss = max(variant.loss, 2 * self.best.loss - variant.loss)
                variant = variant._replace(
                    loss=loss, complexity=variant.complexity + _INFEASIBLE_COST
                )
            self._insert(variant, is_feasible)

    def _insert(self, candidate: ScoredExpression, is_feasible: bool) -> None:
        size, max_size = len(candidate.tree), self._evaluator.problem.max_size
        if size > max_size + _MAX_OVERSIZE or not candidate.score < math.inf:
            return
        score_to_beat = self.best_by_size[size].score if size in self.best_by_size else math.inf
        if is_feasible and size <= max_size and candidate.score < score_to_beat - _MIN_SCORE_GAIN:
            risk = self._evaluator.compute_domain_cost(candidate)
            score = candidate.score + risk + self._evaluator.compute_leverage_cost(candidate)
            if score < score_to_beat:
                self.best_by_size[size] = candidate._replace(score=score)
        shape, log_error = shape_of(candidate.form), self._scorer.compute_log_error(candidate.loss)
        if (
            shape not in self.entries
            or log_error < self.entries[shape].log_error - _MIN_LOG_ERROR_GAIN
        ):
            applied = {
                name
                for other in self.entries.values()
                if abs(other.log_error - log_error) < _EQUAL_LOG_ERROR
                and other.candidate.complexity < candidate.complexity + _EQUAL_COMPLEXITY
                for name in other.applied_proposers
            }
            self.entries[shape] = ArchiveEntry(candidate, log_error, applied)
        elif candidate.score < (entry := self.entries[shape]).candidate.score - _MIN_SCORE_GAIN:
            entry.candidate, entry.log_error = candidate, log_error
        if len(self.entries) > _CAPACITY:
            self._evict_entries()

    def _compute_penalty(self) -> float:
        """The gain in log error that the best formula got for each nat of its complexity."""
        best, scorer = self.best, self._scorer
        return max(
            -scorer.compute_log_error(best.loss) / best.complexity, 1 / scorer.observation_count
        )

    def _rank_shapes(
        self, penalty: float, max_size: float, proposer: str | None = None
    ) -> list[int]:
        def get_rank(shape: int) -> tuple[bool, float]:
            entry = self.entries[shape]
            score = entry.log_error + penalty * entry.candidate.complexity
            return proposer in entry.applied_proposers, score

        shapes = [shape for shape, e in self.entries.items() if len(e.candidate.tree) <= max_size]
        return sorted(shapes, key=get_rank)

    def _evict_entries(self) -> None:
        penalty, quota = self._compute_penalty() / 3, _CAPACITY // (len(SIZE_BANDS) + 1)
        kept = {shape for size in SIZE_BANDS for shape in self._rank_shapes(penalty, size)[:quota]}
        self.entries = {shape: entry for shape, entry in self.entries.items() if shape in kept}

    def select_parent(
        self, rng: np.random.Generator, max_size: float, proposer: str | None = None
    ) -> tuple[ArchiveEntry, float]:
        """Return the best entry that `proposer` has not seen, and the random penalty used."""
        penalty = self._compute_penalty() * float(np.exp(rng.uniform(*_LOG_PENALTY_RANGE)))
        penalty = max(penalty, 0.5 / self._scorer.observation_count)
        shapes = self._rank_shapes(penalty, max_size, proposer) or self._rank_shapes(
            penalty, math.inf
        )
        return self.entries[shapes[0]], penalty


def _is_feasible(candidate: ScoredExpression) -> bool:
    return candidate.score < _INFEASIBLE_SCORE / 2
