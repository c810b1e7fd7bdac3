"""The search for a system: best-first local search, fed by regression on smoothed derivatives."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gpkit.algebra.normal_form import Form
from gpkit.dynamics.archive import Forms, ScoredSystem, SystemArchive
from gpkit.dynamics.constants import untie_constants
from gpkit.dynamics.context import SystemContext
from gpkit.dynamics.library import create_family_libraries, create_term_library
from gpkit.dynamics.prior import TYPICAL_COMPLEXITY
from gpkit.dynamics.problem import DynamicsProblem
from gpkit.dynamics.proposers import SYSTEM_PROPOSERS, SystemProposer
from gpkit.dynamics.rate_laws import propose_rate_laws
from gpkit.dynamics.selection import (
    propose_equations,
    propose_family_equations,
    propose_polynomials,
    propose_simple_equations,
)
from gpkit.dynamics.shooting import TrajectoryEvaluator
from gpkit.dynamics.system import System
from gpkit.evolve.loop import Report
from gpkit.evolve.stopping import Allowance
from gpkit.search.engine import IslandModel
from gpkit.search.evaluator import EVALUATION_MICROSECONDS, Evaluator
from gpkit.search.solver.screening import update_archive

# The share of the work for regression on derivatives, which are informative only without noise.
_CLEAN_REGRESSION_SHARE, _NOISY_REGRESSION_SHARE = 0.55, 0.1
_REGRESSION_TURN = 8000  # evaluations
_RATE_LAW_EVALUATIONS = 60_000  # about what their screen takes; it cannot pause
_INITIAL_PROPOSERS = (
    propose_polynomials,
    propose_simple_equations,
    propose_equations,
    propose_family_equations,
)
_LOCAL_SEARCH_WORK = 200_000  # microseconds after a gain, in which no regression interrupts
_SOLVED_LOG_ERROR = -13
_MAX_PARTIAL_EQUATION_COUNT = 4  # with more, one equation alone is not worth improving on
_EMIGRANT_COUNT = 4
# A long exact system may be a series for a short one, so the search continues for a while: these
# microseconds without a gain, and more for each nat by which an equation's complexity is unusual.
_WORK_AFTER_EXACT, _WORK_PER_EXTRA_NAT = 300_000, 400_000
# Under noise, a search has converged after these microseconds for each equation, and after this
# multiple of the work at its last gain.
_MIN_CONVERGED_WORK, _CONVERGED_WORK_RATIO = 1_500_000, 4


class ParentRanking(NamedTuple):
    """Costs beyond the score. The best systems are often long approximations, or lean on noise."""

    complexity_weight: float
    process_noise_cost: float


# Work is shared equally between these.
_CLEAN_RANKINGS = (ParentRanking(0, 0), ParentRanking(8, 0), ParentRanking(30, 0))
_NOISY_RANKINGS = (ParentRanking(0, 0), ParentRanking(-0.5, 10), ParentRanking(1, 0))


class SystemSearch:
    """An `Engine`. Each step applies one proposer, or advances one regression."""

    def __init__(
        self,
        problem: DynamicsProblem,
        rng: np.random.Generator,
        n_jobs: int,
        may_converge: bool,
    ) -> None:
        self._may_converge = may_converge
        self.problem, self._rng, self._n_jobs = problem, rng, n_jobs
        self.evaluator = TrajectoryEvaluator(problem.mesh)
        self._rate_problems = {
            k: problem.create_rate_problem(k, rng) for k in problem.unknown_equations
        }
        rate_problems = list(self._rate_problems.values())
        self._rate_evaluator = Evaluator(rate_problems[0])
        self.archive = SystemArchive(problem, self.evaluator, rate_problems)
        self._context = SystemContext(
            problem,
            self.evaluator,
            self._rate_evaluator,
            self.archive,
            create_term_library(self._rate_evaluator, self.archive.prior),
            create_family_libraries(self._rate_evaluator, self.archive.prior),
            self.archive.best,
            rng,
        )
        self._regressions: dict[int, IslandModel] = {}
        self._regression_work = dict.fromkeys(problem.unknown_equations, 0.0)
        self._screened_equations: set[int] = set()
        self._is_clean = is_clean = problem.smoothed.is_exact
        self._regression_share = _CLEAN_REGRESSION_SHARE if is_clean else _NOISY_REGRESSION_SHARE
        self._ranking_work = dict.fromkeys(_CLEAN_RANKINGS if is_clean else _NOISY_RANKINGS, 0.0)
        self._get_context = lru_cache(len(self._ranking_work))(
            lambda parent: replace(self._context, parent=parent)
        )
        self._initial_proposers: list[Callable[..., Iterator[Forms]]] = [*_INITIAL_PROPOSERS]
        self._best_by_equation: dict[int, ScoredSystem] = {}
        self._is_exhausted, self._improved_at = False, 0.0
        self._max_work = self._deadline = math.inf
        self.archive.null_model.applied_proposers.update(p.name for p in SYSTEM_PROPOSERS)

    @property
    def work(self) -> float:
        """Nominal microseconds so far, the regressions included."""
        return self.evaluator.work + self._rate_evaluator.work + sum(self._regression_work.values())

    @property
    def _is_spent(self) -> bool:
        return self.work > self._max_work or time.monotonic() > self._deadline

    @property
    def _has_converged(self) -> bool:
        leaves_only_noise = not (self._is_clean or self.archive.best.fit.noise.process_level)
        min_work = _MIN_CONVERGED_WORK * len(self._rate_problems)
        has_stagnated = self.work > max(min_work, _CONVERGED_WORK_RATIO * self._improved_at)
        return self._may_converge and leaves_only_noise and has_stagnated

    def add_guess(self, system: System, work: float) -> None:
        """`work` is what its starting values cost."""
        self.evaluator.work += work
        with suppress(ArithmeticError):
            forms = tuple(map(self.archive.algebra.of_tree, system.list_trees()))
            self.archive.try_forms(forms, self.archive.null_model)

    def report(self) -> Report:
        """The work, the best score, and any reason to finish."""
        best, finished = self.archive.best, None
        extra_nats = best.complexity / len(self._rate_problems) - TYPICAL_COMPLEXITY
        delay = _WORK_AFTER_EXACT + _WORK_PER_EXTRA_NAT * max(extra_nats, 0)
        if self.evaluator.is_exact(best.fit.losses) and self.work > self._improved_at + delay:
            finished = "exact fit"
        elif self._has_converged:
            finished = "converged"
        elif self._is_exhausted:
            finished = "no candidates left"
        return Report(int(self.work / EVALUATION_MICROSECONDS), best.score, finished=finished)

    def step(self, allowance: Allowance) -> None:
        """Take one turn. A numerical failure only ends that turn."""
        previous_score = self.archive.best.score
        # The first step must give a result, so its fits ignore the deadline.
        is_first = len(self._initial_proposers) == len(_INITIAL_PROPOSERS)
        self.evaluator.deadline = math.inf if is_first else allowance.deadline
        self._max_work = self.work + allowance.evaluations * EVALUATION_MICROSECONDS
        self._deadline = allowance.deadline
        with suppress(ArithmeticError, np.linalg.LinAlgError):
            self._take_turn(allowance)
        if self.archive.best.score < previous_score:
            self._improved_at = self.work

    def _take_turn(self, allowance: Allowance) -> None:
        if self._initial_proposers:
            return self._initialize_archive(self._initial_proposers.pop(0))
        ranking = min(self._ranking_work, key=self._ranking_work.__getitem__)
        task, equation = self._select_task(ranking), self._select_regression()
        is_due = sum(self._regression_work.values()) < self._regression_share * self.work
        is_due &= self.work > self._improved_at + _LOCAL_SEARCH_WORK
        if equation is not None and (is_due or task is None):
            self._advance_regression(equation, allowance)
        elif task is not None:
            self._ranking_work[ranking] -= self.work
            self._apply_proposer(*task)
            self._ranking_work[ranking] += self.work
        else:
            self._is_exhausted = True

    def _initialize_archive(self, propose: Callable[[SystemContext], Iterator[Forms]]) -> None:
        """Select each equation's terms from the weak form, and combine the best selections."""
        archive, null_model, best = self.archive, self.archive.null_model, self._best_by_equation
        equations, predicted = self.problem.unknown_equations, dict[int, Form]()
        for forms in propose(self._context):
            equation = next(k for k in equations if forms[k])
            predicted.setdefault(equation, forms[equation])
            if equation in best and self._is_spent:
                continue
            candidate = archive.try_forms(
                forms, null_model, completes=len(equations) <= _MAX_PARTIAL_EQUATION_COUNT
            )
            if candidate and candidate.score < best.get(equation, null_model).score:
                best[equation] = candidate
        # One right equation may gain nothing while the others fail, so also trust the prediction.
        for selected in ({k: entry.forms[k] for k, entry in best.items()}, predicted):
            combined = [selected.get(k, ()) for k in equations]
            archive.try_forms(self.problem.complete_forms(combined), null_model)

    def _select_task(self, ranking: ParentRanking) -> tuple[ScoredSystem, SystemProposer] | None:
        best_priority, task = math.inf, None
        for entry in self.archive.entries.values():
            rank = entry.score + ranking.complexity_weight * entry.complexity
            rank += ranking.process_noise_cost * (entry.fit.noise.process_level > 0)
            for proposer in SYSTEM_PROPOSERS if rank < best_priority else ():
                priority = rank + proposer.delay
                if priority < best_priority and proposer.name not in entry.applied_proposers:
                    best_priority, task = priority, (entry, proposer)
        return task

    def _apply_proposer(self, parent: ScoredSystem, proposer: SystemProposer) -> None:
        parent.applied_proposers.add(proposer.name)
        with suppress(ArithmeticError, np.linalg.LinAlgError):
            for forms in proposer.propose(self._get_context(parent)):
                self.archive.try_forms(forms, parent)
                if self._is_spent:
                    break

    def _select_regression(self) -> int | None:
        """The equation that has had the least work, among those that are not exact and short."""
        best, scorers = self.archive.best, self.evaluator.scorers
        unsolved = [
            equation
            for equation, loss, scorer in zip(
                self.problem.unknown_equations, best.fit.losses, scorers, strict=True
            )
            if (
                scorer.compute_log_error(loss) > _SOLVED_LOG_ERROR
                or self.archive.prior.compute_cost([best.forms[equation]]) > TYPICAL_COMPLEXITY
            )
            and not (
                equation in self._regressions and self._regressions[equation].report().finished
            )
        ]
        return min(unsolved, key=self._regression_work.__getitem__, default=None)

    def _screen_rate_laws(self, equation: int, allowance: Allowance) -> None:
        solver = self._regressions[equation].solver
        solver.evaluator.deadline = allowance.deadline
        for form in propose_rate_laws(solver.evaluator, self.archive.best.forms[equation]):
            update_archive(solver.evaluator, solver.archive, form)
            self._try_equation(equation, form)
        self._regression_work[equation] += solver.evaluator.take_work()

    def _advance_regression(self, equation: int, allowance: Allowance) -> None:
        if equation not in self._regressions:
            self._regressions[equation] = IslandModel(
                self._rate_problems[equation],
                self.problem.settings,
                self._rng.spawn(1)[0],
                self._n_jobs,
            )
        elif (
            equation not in self._screened_equations
            and self._is_clean
            and allowance.evaluations > _RATE_LAW_EVALUATIONS
        ):
            self._screened_equations.add(equation)
            self._screen_rate_laws(equation, allowance)
        engine = self._regressions[equation]
        start = engine.granted_evaluations
        end = start + min(_REGRESSION_TURN, max(allowance.evaluations, 1))
        while engine.granted_evaluations < end:
            engine.step(Allowance(end - engine.granted_evaluations, allowance.deadline))
            # In either case the engine may stay at a barrier, and grant nothing more.
            if engine.report().finished or time.monotonic() > allowance.deadline:
                break
        self._regression_work[equation] += (
            engine.granted_evaluations - start
        ) * EVALUATION_MICROSECONDS
        front = sorted(engine.solver.emigrants(), key=lambda candidate: candidate.score)
        shorter = [c for c in front if len(c.tree) <= len(front[0].tree)]
        for candidate in shorter[:_EMIGRANT_COUNT]:
            self._try_equation(equation, candidate.form)

    def _try_equation(self, equation: int, form: Form) -> None:
        parent = self.archive.best
        if not self._is_clean:  # smoothing hides the noise, so exact numbers would be coincidences
            form = self._rate_evaluator.free_coefficients(form)
        forms = (
            *parent.forms[:equation],
            untie_constants(form, self._rng),
            *parent.forms[equation + 1 :],
        )
        self.archive.try_forms(forms, parent)
