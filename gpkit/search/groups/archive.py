"""The forms that have been fitted to a sample of the groups, under the likeliest noise model."""

import copy
import math
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from gpkit.algebra.normal_form import Form, number, shape_of
from gpkit.algebra.parametrizations import list_parametrizations
from gpkit.algebra.scale_invariance import count_free_numbers, free_scales
from gpkit.fitting.dataset import Dataset
from gpkit.fitting.group_effects import Codes
from gpkit.fitting.scoring.evidence import ScoredExpression
from gpkit.fitting.scoring.noise_model import NoiseModel
from gpkit.search.evaluator import Evaluator
from gpkit.search.generators.standard_models import find_curve_column, list_standard_candidates
from gpkit.search.groups.evaluator import GroupedCandidate, GroupedEvaluator, get_score
from gpkit.search.groups.noise_update import infer_noise_model
from gpkit.search.problem import Problem
from gpkit.trees.nodes import Tree

# Every form gets a short fit. The best few, within so many nats, get every parametrization.
_SCREENING_ROUNDS, _FULL_ROUNDS, _REFINED_COUNT, _REFINEMENT_LAG = 1, 8, 8, 25
_MAX_PARAMETRIZATIONS, _PARAMETRIZATION_DEPTH = 8, 2
_LONGER_TREE_COST = 0.1  # nats a node, so that the usual spelling wins a tie
_MIN_REFIT_GAIN = 0.05  # in log error, for which a known form is fitted from a new start
_CHECKED_GROUP_COUNT = 4  # of the most extreme, for singularities
_SURVIVOR_COUNT = 30  # of a change of the noise model
_CANDIDATE_MICROSECONDS = 500


class GroupedArchive:
    def __init__(
        self,
        problem: Problem,
        codes: Codes,
        rng: np.random.Generator,
        infers_noise: bool,
        has_template: bool,
    ) -> None:
        self.problem, self.codes, self.deadline = problem, codes, math.inf
        self._rng, self._infers_noise, self._has_template = rng, infers_noise, has_template
        self._work = 0.0
        self._set_noise_model(NoiseModel(problem.loss))

    def _set_noise_model(self, noise: NoiseModel) -> None:
        self.noise, problem = noise, self.problem.apply_noise_model(noise)
        self.pooled = Evaluator(problem)  # for what does not depend on the groups
        codes, scorer = np.delete(self.codes, noise.outliers), self.pooled.scorer
        self.evaluator = GroupedEvaluator(problem, codes, int(self.codes.max()) + 1, scorer)
        self.candidates: dict[int, GroupedCandidate] = {}  # by shape
        self._refined: set[int] = set()
        self._add_tree((((), 1.0),), self.pooled.null_model.tree)

    def __copy__(self) -> GroupedArchive:
        """Return an archive whose changes and work do not reach this one."""
        other = object.__new__(GroupedArchive)
        vars(other).update(
            vars(self), candidates=dict(self.candidates), _refined=set(self._refined)
        )
        other.pooled, other.evaluator = self.pooled.fork(), copy.copy(self.evaluator)
        return other

    def take_work(self) -> float:
        work = self._work + self.evaluator.work + self.pooled.take_work()
        self._work = self.evaluator.work = 0.0
        return work

    def list_best(self) -> list[GroupedCandidate]:
        """Those with their final scores, the best first."""
        return sorted((self.candidates[shape] for shape in self._refined), key=get_score)

    def _compute_complexity(self, form: Form, tree: Tree, loss: float) -> float:
        scorer, cost = self.pooled.scorer, self.problem.constraints.compute_cost(tree)
        if not (self.problem.has_units or self._has_template):
            freed = free_scales(self.pooled.algebra, form)
            implicit_count = count_free_numbers(freed) - count_free_numbers(form)
            if implicit_count and not scorer.can_confirm_coincidence(loss):
                return math.inf
            cost += scorer.compute_coincidence_cost(loss, implicit_count)
        return cost + scorer.compute_complexity(tree)

    def _add_tree(self, form: Form, tree: Tree) -> None:
        self._work += _CANDIDATE_MICROSECONDS
        if unfitted := self.evaluator.create_candidate(form, tree, 0.0):
            candidate = self.evaluator.fit_candidate(unfitted, _SCREENING_ROUNDS)
            complexity = self._compute_complexity(form, tree, candidate.loss)
            score = candidate.score + complexity
            self._insert_candidate(replace(candidate, complexity=complexity, score=score))

    def _insert_candidate(self, candidate: GroupedCandidate) -> None:
        # A standard model competes with other spellings of its form, which may fit better.
        known = self.candidates.get(shape := shape_of(candidate.form) + bool(candidate.model_name))
        if candidate.score < (known.score - known.domain_cost - 1 if known else math.inf):
            self.candidates[shape] = candidate
            self._refined.discard(shape)

    def add_trees(self, trees: Iterable[Tree]) -> None:
        """Fit each tree to all groups, with the constants that it needs in any units."""
        algebra, seen = self.pooled.algebra, set[int]()
        for tree in trees:
            if time.monotonic() > self.deadline and len(self.candidates) > 1:
                break
            with suppress(ArithmeticError):
                form = self.pooled.convert_to_form(tree)
                if not self._has_template and not self.problem.has_units:
                    freed = free_scales(algebra, form)
                    if freed is not form and not self._is_precise:
                        form, tree = freed, self.pooled.build_tree(freed)
                    elif freed is not form:
                        self._add_tree(freed, self.pooled.build_tree(freed))
                if (shape := shape_of(form)) not in seen and not self._is_settled(shape):
                    seen.add(shape)
                    self._add_tree(form, tree)

    def add_standard_models(self, data: Dataset) -> None:
        """Fit them to all groups, starting from their fits to `data`."""
        best = min(self.candidates.values(), key=get_score, default=None)
        if not best or (column := find_curve_column(self.pooled, best.tree)) is None:
            return
        for standard in list_standard_candidates(self.pooled, column, data):
            if time.monotonic() > self.deadline:
                break
            self._work += _CANDIDATE_MICROSECONDS
            if unfitted := self.evaluator.create_from_standard(standard):
                candidate = self.evaluator.fit_candidate(unfitted, _SCREENING_ROUNDS)
                if (
                    not candidate.model_name
                    or standard._replace(tree=candidate.tree).has_valid_signs
                ):
                    self._insert_candidate(candidate)

    @property
    def _is_precise(self) -> bool:
        best = min(self.candidates.values(), key=get_score, default=None)
        return bool(best and self.pooled.scorer.can_confirm_coincidence(best.loss))

    def _is_settled(self, shape: int) -> bool:
        """Whether a form fits about as well as the best, so that another start would not help."""
        if shape not in self.candidates:
            return False
        best, get_error = min(self.candidates.values(), key=get_score), self._get_log_error
        return get_error(self.candidates[shape]) < get_error(best) + _MIN_REFIT_GAIN

    def _get_log_error(self, candidate: GroupedCandidate) -> float:
        return self.pooled.scorer.compute_log_error(candidate.loss)

    def _list_neighbours(self, candidate: GroupedCandidate) -> Iterator[Form]:
        """Forms with constants that vanish on average, or look exact, but may differ by group."""
        form = self.pooled.convert_to_form(candidate.tree)
        yield self.pooled.algebra.add(form, number(0.0))
        yield self.pooled.free_coefficients(form, add_offsets=True)
        yield self.pooled.free_exponents(form)

    def _find_best_parametrization(self, best: GroupedCandidate) -> GroupedCandidate:
        algebra, evaluator, scorer = self.pooled.algebra, self.evaluator, self.pooled.scorer
        spelling, size = self.pooled.convert_to_form(best.tree), len(best.tree)
        seen, complexity = {shape_of(spelling)}, best.complexity
        for _ in range(_PARAMETRIZATION_DEPTH):
            start = best
            for form in [*list_parametrizations(algebra, spelling)][:_MAX_PARAMETRIZATIONS]:
                if shape_of(form) in seen:
                    continue
                seen.add(shape_of(form))
                self._work += _CANDIDATE_MICROSECONDS
                tree = self.pooled.build_tree(form)
                # The size of the spelling is not that of the form.
                cost = complexity + _LONGER_TREE_COST * (1 + len(tree) - size)
                cost += scorer.compute_size_cost(size) - scorer.compute_size_cost(len(tree))
                if unfitted := evaluator.create_candidate(best.form, tree, cost):
                    trial = evaluator.fit_candidate(unfitted, _FULL_ROUNDS)
                    best, spelling = (trial, form) if trial.score < best.score else (best, spelling)
            if best is start:
                break
        return best

    def _add_domain_cost(self, candidate: GroupedCandidate) -> GroupedCandidate:
        values = candidate.values[np.unique(self.evaluator.codes)]
        extremes = np.unique([values.argmin(axis=0), values.argmax(axis=0)])[:_CHECKED_GROUP_COUNT]
        trees = [candidate.build_tree(row) for row in values[extremes]]
        if not all(map(self.problem.satisfies_constraints, [candidate.tree, *trees])):
            return replace(candidate, score=math.inf)
        scored = (ScoredExpression((), tree, candidate.loss, 0, 0) for tree in trees)
        cost = max(map(self.pooled.compute_domain_cost, scored))
        score = candidate.score - candidate.domain_cost + cost
        return replace(candidate, score=score, domain_cost=cost)

    def _refine_candidate(self, shape: int, is_contender: bool) -> None:
        candidate = self.evaluator.fit_candidate(self.candidates[shape], _FULL_ROUNDS)
        if is_contender and candidate.fit:
            candidate = self.evaluator.restart_poor_groups(candidate, self._rng)
            if candidate.is_varying.any() and not (self._has_template or candidate.model_name):
                with suppress(ArithmeticError):
                    candidate = self._find_best_parametrization(candidate)
        self.candidates[shape] = self._add_domain_cost(candidate) if candidate.fit else candidate
        self._refined.add(shape)

    def refine_best(self) -> None:
        """Give the leading forms their final scores, and try the neighbours of the best."""
        for is_first_pass in (True, False):
            for index in range(_REFINED_COUNT if is_first_pass else _REFINED_COUNT // 2):
                best_score = min((c.score for c in self.list_best()), default=math.inf)
                pending = [
                    (c.score, s) for s, c in self.candidates.items() if s not in self._refined
                ]
                score, shape = min(pending, default=(math.inf, 0))
                is_late = time.monotonic() > self.deadline and index and best_score < math.inf
                if is_late or not score < best_score + _REFINEMENT_LAG:
                    break
                self._refine_candidate(shape, is_contender=True)
            for best in self.list_best()[: 2 * (is_first_pass and not self._has_template)]:
                with suppress(ArithmeticError):
                    self.add_trees(map(self.pooled.build_tree, self._list_neighbours(best)))

    def refine_shorter(self) -> None:
        """Give a final score to the best form of each size below the chosen one's."""
        by_size = {len(c.tree): s for s, c in sorted(self.candidates.items(), key=_get_rank)}
        max_size = min((len(c.tree) for c in self.list_best()[:1]), default=math.inf)
        for size, shape in by_size.items():
            if size < max_size and shape not in self._refined:
                self._refine_candidate(shape, is_contender=False)

    def update_noise_model(self) -> None:
        if not (self._infers_noise and (ranked := self.list_best()) and ranked[0].fit):
            return
        best, noise, scorer = ranked[0], self.noise, self.pooled.scorer
        if best.loss <= scorer.exact_loss or self.problem.data.min_dispersion:
            return
        self.pooled.count_noise_update(best.tree)
        if (updated := infer_noise_model(best, noise, self.problem, self.codes, scorer)) != noise:
            survivors = sorted(self.candidates.values(), key=get_score)[:_SURVIVOR_COUNT]
            self._work = self.take_work()
            self._set_noise_model(updated)
            for survivor in survivors:
                # Precisions are in the units of the loss, so they start anew.
                unfitted = replace(survivor, precisions=None, domain_cost=0.0)
                self._insert_candidate(self.evaluator.fit_candidate(unfitted, _SCREENING_ROUNDS))
            self.refine_best()


def _get_rank(item: tuple[int, GroupedCandidate]) -> float:
    return -item[1].score
