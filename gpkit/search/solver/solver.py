"""The island that calls the proposers. It rescores evolved trees in float64, and owns the front."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from gpkit.algebra.lowering import TreeBuilder
from gpkit.algebra.normal_form import shape_of
from gpkit.evolve.loop import Report
from gpkit.evolve.stopping import Allowance
from gpkit.fitting.optimization.parameter_map import FitResult
from gpkit.fitting.scoring.correlation import are_residuals_normal, are_residuals_smooth
from gpkit.fitting.scoring.evidence import ScoredExpression
from gpkit.fitting.scoring.noise_model import NoiseModel
from gpkit.search.archive import SIZE_BANDS, Archive, ArchiveEntry
from gpkit.search.evaluator import EVALUATION_MICROSECONDS, SCREENING_ROW_COUNT, Evaluator
from gpkit.search.generators.enumeration import MAX_ENUMERATED_COLUMNS
from gpkit.search.library.features import FeatureLibrary
from gpkit.search.problem import Problem
from gpkit.search.proposer import Effort, ProposalContext, Role
from gpkit.search.registry import list_proposers
from gpkit.search.solver.noise_update import select_noise_model, update_noise_model
from gpkit.search.solver.planning import is_first_round, plan_proposal, record_work
from gpkit.search.solver.proposals import LibraryRecipe, run_proposal, run_remote_proposal
from gpkit.search.solver.refinement import refine_candidate
from gpkit.search.solver.schedule import Schedule
from gpkit.search.solver.screening import (
    LOW_NOISE_LOG_ERROR,
    admit_candidates,
    admit_winners,
    screen_candidates,
    update_archive,
)
from gpkit.search.task_runner import Priority, Task, TaskRunner
from gpkit.trees.nodes import Tree, count_constants, variables_of

_TURN_OVERHEAD = 300  # microseconds
_MAX_LIBRARY_COLUMNS, _MIN_EXPLORED_COLUMNS = 14, 4
_MAX_ALWAYS_FAVOURED = 4  # with so few columns, all get the richer features
_MAX_PENDING_IMMIGRANTS = 4  # from earlier epochs
_RESCORING_ITERATIONS, _RESCORING_TOLERANCE = 15, 1e-4
_POLISH_PERIOD, _CUSTOM_OPERATOR_PERIOD = 3, 4  # in turns
_MAX_POLISH_COUNT, _POLISHES_PER_REVIEW = 8, 2  # that may fail to shorten the best formula
_POLISH_FIT_MARGIN, _POLISH_COMPLEXITY_MARGIN = 4, 10  # nats behind the best
# A longer formula is polished only once it has stopped improving, as it is likely to be replaced.
_MAX_SHORT_SIZE, _STAGNATION_WORK = 21, 400_000
# A long exact formula may be a series for a short one, so the search continues for a while.
_TRUSTED_COMPLEXITY, _WORK_PER_EXTRA_NAT, _MAX_WORK_AFTER_EXACT = 38, 60_000, 2_000_000
_SURVIVOR_ROW_BUDGET = 4000  # limits the entries that are refitted for a new noise model
_MAX_EARLY_ENUMERATION_ROWS, _INITIAL_REFERENCE_COUNT = 40, 2
_EARLY_GENERATOR_COUNT, _LATE_ENUMERATION_WORK = 2, 1_500_000
_MIN_SCORE_GAIN = 1e-3


class ResidualTraits(NamedTuple):
    is_smooth: bool
    is_normal: bool


class Solver:
    has_template = False  # if so, its formulas must not be rewritten
    subsolver: Solver | None = None  # works for this one, on a reduced problem

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        infers_noise: bool = False,
        guesses: Sequence[Tree] = (),
    ) -> None:
        self.problem, self.rng, self.infers_noise, self.guesses = (
            problem,
            rng,
            infers_noise,
            guesses,
        )
        is_small = len(problem.data) <= _MAX_EARLY_ENUMERATION_ROWS
        self.schedule, self.noise = Schedule(may_enumerate=is_small), NoiseModel(problem.loss)
        self.immigrants: list[FitResult] = []
        self.library: FeatureLibrary | None = None
        self.evaluator = Evaluator(problem)
        self.archive, self.runner = Archive(self.evaluator), TaskRunner()
        self._inspection: tuple[ScoredExpression, ResidualTraits] | None = None

    @property
    def is_exact(self) -> bool:
        best = self.archive.best
        has_spare_rows = len(self.evaluator.data) - count_constants(best.tree) > 1
        return best.loss <= self.evaluator.scorer.exact_loss and (
            has_spare_rows or len(best.tree) == 1
        )

    @property
    def has_exact_immigrant(self) -> bool:
        """Whether the next one claims to be exact, as a seed does until it is fitted."""
        return (
            bool(self.immigrants) and self.immigrants[-1].loss <= self.evaluator.scorer.exact_loss
        )

    @property
    def stop_reason(self) -> str | None:
        if not self.evaluator.problem.varying_columns:
            return "no column varies"
        extra_work = _WORK_PER_EXTRA_NAT * (self.archive.best.complexity - _TRUSTED_COMPLEXITY)
        has_stagnated = self.schedule.stagnant_work >= min(extra_work, _MAX_WORK_AFTER_EXACT)
        return (
            "exact fit" if self.is_exact and has_stagnated and not self._list_unpolished() else None
        )

    def has_converged(self) -> bool:
        """Whether the best formula is short, and further work has not improved on it."""
        best, schedule = self.archive.best, self.schedule
        is_short = best.complexity < _TRUSTED_COMPLEXITY and len(best.tree) <= _MAX_SHORT_SIZE
        has_enumerated = schedule.is_enumerated or schedule.enumeration_work > 0
        has_tried_all = has_enumerated if self._is_narrow else not is_first_round(schedule)
        return is_short and has_tried_all and schedule.has_evidence_converged

    def inspect_residuals(self) -> ResidualTraits:
        """Of the best formula. The work is not counted, as the result is kept."""
        best, evaluator = self.archive.best, self.evaluator.fork()
        if not self._inspection or self._inspection[0] is not best:
            X = evaluator.data.X[:, variables_of(best.tree) or evaluator.problem.varying_columns]
            residuals = evaluator.linearize_residuals(best.tree)[1]
            traits = are_residuals_smooth(X, residuals), are_residuals_normal(residuals)
            self._inspection = best, ResidualTraits(*traits)
        return self._inspection[1]

    def report(self) -> Report:
        evaluations = int(self.schedule.used_work / EVALUATION_MICROSECONDS)
        return Report(evaluations, self.archive.best.loss, finished=self.stop_reason)

    def emigrants(self) -> list[ScoredExpression]:
        return self.archive.get_front()

    def immigrate(self, migrants: list[FitResult]) -> None:
        self.immigrants = self.immigrants[-_MAX_PENDING_IMMIGRANTS:] + migrants

    def step(self, allowance: Allowance) -> None:
        schedule = self.schedule
        schedule.granted_work += allowance.evaluations * EVALUATION_MICROSECONDS
        while not schedule.is_budget_spent and not self.stop_reason:
            if schedule.turn and time.monotonic() > allowance.deadline:
                break
            previous_score = self.archive.best.score
            self.evaluator.deadline = allowance.deadline if schedule.turn else math.inf
            # A turn that meets an overflow or an undefined constant has simply failed.
            with np.errstate(all="ignore"), suppress(ArithmeticError, np.linalg.LinAlgError):
                self._take_turn()
            schedule.turn += 1
            schedule.used_work += self.evaluator.take_work() + _TURN_OVERHEAD
            if self.archive.best.score < previous_score - _MIN_SCORE_GAIN:
                schedule.polish_count, schedule.improved_at = 0, schedule.used_work

    def _take_turn(self) -> None:
        schedule, turn, best = self.schedule, self.schedule.turn, self.archive.best
        is_stable = len(best.tree) <= _MAX_SHORT_SIZE or schedule.stagnant_work > _STAGNATION_WORK
        if turn == 0:
            self._initialize_archive()
        elif self.has_exact_immigrant:
            self._admit_immigrant()
        elif (
            self.is_exact or (is_stable and turn % _POLISH_PERIOD == 0)
        ) and self._list_unpolished():
            self._polish_entry()
        elif schedule.is_enumeration_due() and not self.is_exact:
            self._run_enumeration()
        elif self.immigrants:
            self._admit_immigrant()
        elif schedule.is_review_due():
            self._review_progress()
        elif turn % _CUSTOM_OPERATOR_PERIOD == 1 and self.problem.custom_operators:
            self._run_custom_operators()
        else:
            self._run_batch()

    def _admit_immigrant(self) -> None:
        tree, loss, *_ = self.immigrants.pop()
        update_archive(self.evaluator, self.archive, self.evaluator.convert_to_form(tree), loss)

    def set_noise_model(self, noise: NoiseModel) -> None:
        """Start scoring under another noise model, and carry the best formulas over."""
        if noise.outliers != self.noise.outliers:
            self.library = None
        candidates, work = self._list_survivors(), self.evaluator.take_work()
        self.noise, self.evaluator = noise, Evaluator(self.problem.apply_noise_model(noise))
        evaluator = self.evaluator
        evaluator.work += work
        self.archive, self.schedule.is_enumerated = Archive(evaluator), False
        for candidate in candidates:
            # Refitting may violate a constraint, so the old constants compete too.
            for iterations in (_RESCORING_ITERATIONS, 0)[: 1 + bool(self.problem.constraints)]:
                result = evaluator.fit(
                    candidate.tree, max_iterations=iterations, tolerance=_RESCORING_TOLERANCE
                )
                with suppress(ArithmeticError):
                    self.archive.add(evaluator.score_fit(result))

    def _list_survivors(self) -> list[ScoredExpression]:
        rivals = self.archive.list_best_entries(
            _SURVIVOR_ROW_BUDGET // max(len(self.problem.data), SCREENING_ROW_COUNT)
        )
        return list(
            {shape_of(c.form): c for c in (*rivals, *self.archive.best_by_size.values())}.values()
        )

    def infer_noise_model(self, evaluator: Evaluator) -> NoiseModel:
        return update_noise_model(
            self.noise, evaluator, self.archive, self.problem.data, self.infers_noise
        )

    def get_library(self) -> FeatureLibrary:
        if self.library is None:
            columns = self.schedule.columns, self.schedule.favoured_columns
            self.library = FeatureLibrary(self.evaluator, *columns)
        return self.library

    def create_context(
        self, parent: ScoredExpression | None = None, effort: Effort | None = None
    ) -> ProposalContext:
        return ProposalContext(
            self.evaluator,
            parent or self.evaluator.score_fit(self.evaluator.null_model),
            self.rng,
            self.get_library,
            effort or Effort(),
            self.archive.entries,
        )

    @property
    def is_noisy(self) -> bool:
        return self.evaluator.scorer.compute_log_error(self.archive.best.loss) > LOW_NOISE_LOG_ERROR

    def _run_custom_operators(self) -> None:
        entry, penalty = self.archive.select_parent(self.rng, self.rng.choice(SIZE_BANDS))
        for proposer in list_proposers(Role.CUSTOM_OPERATOR):
            forms = proposer.propose(self.create_context(entry.candidate, Effort(penalty)))
            winners = screen_candidates(self.evaluator, forms, penalty, self.is_noisy)
            admit_winners(self.evaluator, self.archive, winners)

    def _initialize_archive(self) -> None:
        """The initial proposers also give the first estimate of the noise."""
        proposals = [[*p.propose(self.create_context())] for p in list_proposers(Role.INITIAL)]
        if self.infers_noise:
            trees = [TreeBuilder().build(forms[-1]) for forms in proposals if forms]
            starts = [
                self.evaluator.score_fit(self.evaluator.fit(tree, max_iterations=0))
                for tree in trees
            ]
            starts = sorted(starts, key=lambda candidate: candidate.score)[
                :_INITIAL_REFERENCE_COUNT
            ]
            if (
                starts
                and (
                    noise := select_noise_model(
                        self.noise, starts, self.evaluator, self.problem.data
                    )
                )
                != self.noise
            ):
                self.set_noise_model(noise)
        evaluator = self.evaluator
        for guess in self.guesses:
            self.archive.add(candidate := evaluator.score_fit(evaluator.fit(guess)))
            update_archive(evaluator, self.archive, candidate.form)
        for form in (form for forms in proposals for form in forms):
            update_archive(evaluator, self.archive, form)

    def _review_progress(self) -> None:
        """Update the noise model and the library from the best formulas."""
        schedule = self.schedule
        schedule.schedule_review()
        if schedule.improved_at > schedule.reviewed_at:
            schedule.reviewed_at = schedule.used_work
            if (noise := self.infer_noise_model(self.evaluator)) != self.noise:
                self.set_noise_model(noise)
        if not self.is_exact:
            schedule.polish_count = min(
                schedule.polish_count, _MAX_POLISH_COUNT - _POLISHES_PER_REVIEW
            )
        schedule.may_enumerate = schedule.may_enumerate or self._is_ready_for_enumeration()
        self._update_library()

    def _update_library(self) -> None:
        schedule, evaluator = self.schedule, self.evaluator
        varying, used = (
            evaluator.problem.varying_columns,
            variables_of(self.archive.best.tree)[:_MAX_LIBRARY_COLUMNS],
        )
        favoured = varying if len(varying) <= _MAX_ALWAYS_FAVOURED else used
        others = [c for c in self.rng.permutation(varying).tolist() if c not in favoured]
        columns = sorted(
            (favoured + others)[: max(_MAX_LIBRARY_COLUMNS, len(used) + _MIN_EXPLORED_COLUMNS)]
        )
        if (favoured, columns) != (schedule.favoured_columns, schedule.columns):
            schedule.favoured_columns, schedule.columns, self.library = favoured, columns, None

    def _is_ready_for_enumeration(self) -> bool:
        """On many clean rows, the generators find most laws sooner than the enumeration would."""
        is_due = self._is_narrow and self.schedule.generator_turn >= _EARLY_GENERATOR_COUNT
        is_late = self.schedule.used_work > _LATE_ENUMERATION_WORK
        return is_late or (is_due and not self.inspect_residuals().is_smooth)

    @property
    def _is_narrow(self) -> bool:
        """Whether few columns vary or, once every generator has had a turn, few matter."""
        columns = self.evaluator.problem.varying_columns
        if not is_first_round(self.schedule):
            columns = variables_of(self.archive.best.tree)
        return len(columns) <= MAX_ENUMERATED_COLUMNS

    def _run_enumeration(self) -> None:
        self.schedule.is_enumerated = True
        for proposer in list_proposers(Role.ENUMERATION):
            forms = proposer.propose(self.create_context(self.archive.best))
            admit_candidates(self.evaluator, self.archive, forms)
        self.schedule.enumeration_work += self.evaluator.work

    def _run_batch(self) -> None:
        """Plan some proposals from the present archive, so that they can run at the same time."""
        evaluator, schedule, library = self.evaluator, self.schedule, self.get_library()
        recipe = LibraryRecipe(self.noise, (*schedule.columns,), (*schedule.favoured_columns,))
        null_model = evaluator.score_fit(evaluator.null_model)
        proposals = [
            plan_proposal(schedule, self.archive, null_model, self.is_noisy, self.rng)
            for _ in range(schedule.batch_size)
        ]
        tasks = [
            Task(
                proposal.seed,
                partial(run_proposal, evaluator, library, proposal),
                (run_remote_proposal, recipe, proposal) if self.problem.is_plain else None,
            )
            for proposal in proposals
        ]
        if not self.problem.custom_operators:  # the user's functions need not be thread-safe
            self.runner.submit_tasks(tasks[1:], Priority.OPTIONAL)
        for proposal, task in zip(proposals, tasks, strict=True):
            earlier_work = evaluator.work
            if not self.is_exact and (result := self.runner.get_result(task)):
                evaluator.work += result.work
                admit_winners(evaluator, self.archive, result.winners)
            record_work(schedule, proposal, evaluator.work - earlier_work + _TURN_OVERHEAD)

    def _list_unpolished(self) -> list[ArchiveEntry]:
        """Entries about as good as the best, that have not been rewritten yet."""
        if self.schedule.polish_count >= _MAX_POLISH_COUNT:
            return []
        best, scorer = self.archive.best, self.evaluator.scorer
        max_log_error = (
            scorer.compute_log_error(best.loss) + _POLISH_FIT_MARGIN / scorer.observation_count
        )
        return [
            entry
            for entry in self.archive.entries.values()
            if entry.log_error <= max_log_error
            and not entry.is_polished
            and entry.candidate.complexity < best.complexity + _POLISH_COMPLEXITY_MARGIN
        ]

    def _polish_entry(self) -> None:
        entry = min(self._list_unpolished(), key=lambda entry: entry.candidate.complexity)
        entry.is_polished = True
        self.schedule.polish_count += 1
        parent, scorer = entry.candidate, self.evaluator.scorer
        has_low_noise = entry.log_error < LOW_NOISE_LOG_ERROR and parent.loss > scorer.exact_loss
        for proposer in list_proposers(Role.POLISHING):
            screening = has_low_noise and not proposer.needs_all_rows
            for form in proposer.propose(self.create_context(parent)):
                if candidate := refine_candidate(self.evaluator, form, screening=screening):
                    self.archive.add(candidate)
