"""The solver, the evolving islands and the exploration, which migrate at fixed barriers."""

import math
import time
from contextlib import suppress
from itertools import cycle
from typing import NamedTuple

import numpy as np

from gpkit.evolve.islands import resolve_n_jobs
from gpkit.evolve.loop import Report
from gpkit.evolve.stopping import Allowance
from gpkit.search.annealing.annealer import can_anneal
from gpkit.search.epochs import (
    EXACT_TRIAL_LENGTH,
    FIRST_EPOCH,
    Regime,
    WorkSplit,
    choose_split,
    compute_annealing_epoch,
    compute_migration_interval,
)
from gpkit.search.evaluator import EVALUATION_MICROSECONDS
from gpkit.search.exploration import Exploration, PlannedTasks
from gpkit.search.islands.island import Island, IslandState, run_epoch
from gpkit.search.problem import Problem
from gpkit.search.settings import MAX_SIZE_LIMIT, SOLVER_SHARES, Settings
from gpkit.search.solver.dimensionless import DimensionlessSolver
from gpkit.search.solver.solver import Solver
from gpkit.search.solver.template import TemplateSolver
from gpkit.search.task_runner import Priority, Task, TaskRunner
from gpkit.search.transforms.standardization import Standardization
from gpkit.trees.nodes import Tree, variables_of


class IslandProfile(NamedTuple):
    max_size: int
    motif_rate: float  # the fraction of offspring that hold a new motif
    follows_solver: bool  # it breeds from the solver's formulas, or else restarts when it stalls


# Islands take these in turn.
ISLAND_PROFILES = (
    IslandProfile(MAX_SIZE_LIMIT, 0.05, True),
    IslandProfile(24, 0.2, True),
    IslandProfile(16, 0.6, False),
    IslandProfile(24, 0.5, False),
)
_STAGNATION_LIMIT, _PROGRESS_LOSS_RATIO = 5, 0.99  # epochs without progress before a restart
# An evolved tree goes to the solver if its loss is near that of the solver's, less the head.
_MIGRANT_COUNT, _MAX_MIGRANT_LOSS_RATIO, _HEAD_ALLOWANCE = 6, 1.2, 3
_RESEND_LOSS_RATIO = 0.999
_FINAL_SECONDS = 0.05  # finalization is that much quicker for an exact formula


def _create_solver(problem: Problem, settings: Settings, rng: np.random.Generator) -> Solver:
    if settings.template:
        return TemplateSolver(problem, rng, settings.infers_noise, settings.template)
    if groups := settings.dimensionless_groups:
        return DimensionlessSolver(problem, rng, settings.infers_noise, settings.guesses, groups)
    return Solver(problem, rng, settings.infers_noise, settings.guesses)


class IslandModel:
    """A step runs to the next barrier. It can pause on the way without changing the result."""

    def __init__(
        self, problem: Problem, settings: Settings, rng: np.random.Generator, n_jobs: int
    ) -> None:
        solver_rng, *island_rngs, exploration_rng = rng.spawn(settings.n_islands + 2)
        self.settings, self.solver = settings, _create_solver(problem, settings, solver_rng)
        self.standardization, self.island_noise = Standardization(problem), self.solver.noise
        self.islands = [
            Island(
                self.standardization,
                min(profile.max_size, settings.max_size),
                profile.motif_rate,
                stream,
            )
            for profile, stream in zip(cycle(ISLAND_PROFILES), island_rngs)
            if not settings.template  # evolved trees would not follow it
        ]
        explores = settings.uses_annealing and type(self.solver) is Solver and can_anneal(problem)
        self.exploration = Exploration(problem, exploration_rng) if explores else None
        self.runner, self.split = TaskRunner(resolve_n_jobs(n_jobs)), WorkSplit()
        self.granted_evaluations = 0
        self.next_barrier = self.next_migration = FIRST_EPOCH * settings.share_count
        self.best_losses, self.stagnant_epochs = (
            [math.inf] * len(self.islands),
            [0] * len(self.islands),
        )
        self.min_converged_evaluations, self._has_converged = math.inf, False
        self.sent_losses: dict[int, float] = {}  # by size, of the solver's emigrants

    def report(self) -> Report:
        return Report(
            self.granted_evaluations,
            self.solver.archive.best.loss,
            finished=self.solver.stop_reason or ("converged" if self._has_converged else None),
        )

    def step(self, allowance: Allowance) -> None:
        share_count, deadline = self.settings.share_count, allowance.deadline
        remaining = self.next_barrier - self.granted_evaluations
        # Whole shares, so that pausing moves no remainder between islands.
        share = math.ceil(min(remaining, allowance.evaluations) / share_count)
        self._grant_work(share)
        solver_shares = SOLVER_SHARES * self.split.solver if self.islands else share_count
        self._run_tasks(Allowance(share * solver_shares, deadline))
        states = [self.solver.schedule, self.exploration, *(i.state for i in self.islands)]
        is_spent = all(state.is_budget_spent for state in states if state)
        if is_spent and self.granted_evaluations == self.next_barrier:
            with np.errstate(all="ignore"):
                self._pass_barrier()

    def _grant_work(self, share: int) -> None:
        split, share_count = self.split, self.settings.share_count
        self.granted_evaluations += share * share_count
        for island in self.islands:
            island.state.grant_evaluations(share * split.islands)
        if self.exploration:
            kept = SOLVER_SHARES * split.solver + len(self.islands) * split.islands
            microseconds = share * (share_count - kept) * EVALUATION_MICROSECONDS
            self.exploration.grant_work(microseconds, split.scans)

    def _run_tasks(self, solver_allowance: Allowance) -> None:
        """This thread runs the solver, and then joins the workers."""
        runner, deadline, planned = self.runner, solver_allowance.deadline, PlannedTasks([], [], [])
        self.solver.runner, runner.deadline = runner, deadline
        if self.exploration:
            planned = self.exploration.plan_tasks(speculates=runner.has_workers)
        epochs = [self._create_epoch_task(island, deadline) for island in self.islands]
        required = [*epochs, *planned.chains, *planned.scans]
        runner.retain_tasks({task.key for task in required + planned.speculative})
        runner.submit_tasks(required, Priority.REQUIRED)
        runner.submit_tasks(planned.speculative, Priority.SPECULATIVE)
        self.solver.step(solver_allowance)
        for island, task in zip(self.islands, epochs, strict=True):
            island.state = runner.get_result(task) or island.state  # else it keeps its budget
        if self.exploration:
            self.exploration.collect_results(planned, runner)

    def _create_epoch_task(self, island: Island, deadline: float) -> Task[IslandState]:
        def run_locally() -> IslandState:
            island.step(Allowance(0, deadline))
            return island.state

        return Task(object(), run_locally, (run_epoch, self.island_noise, island.state))

    def _pass_barrier(self) -> None:
        solver, share_count = self.solver, self.settings.share_count
        elapsed = self.granted_evaluations // share_count
        if self.granted_evaluations >= self.next_migration:
            self._migrate()
            # Islands that do less work have less to send, and the solver less time to take it.
            interval = int(compute_migration_interval(elapsed) / self.split.islands**0.5)
            self.next_barrier = self.next_migration = (elapsed + interval) * share_count
        if self.exploration:
            self.exploration.migrate_formulas(solver)
            has_exact_fit = solver.is_exact or solver.has_exact_immigrant
            self.split = choose_split(elapsed, self._identify_regime(elapsed), has_exact_fit)
            self.next_barrier = (
                elapsed + compute_annealing_epoch(elapsed, has_exact_fit)
            ) * share_count
        solver.schedule.record_progress(solver.archive.best.score, self.granted_evaluations)
        may_stop = self.granted_evaluations >= self.min_converged_evaluations
        self._has_converged = may_stop and solver.has_converged() and self._are_residuals_noise()

    @property
    def _is_target_precise(self) -> bool:
        return bool(self.exploration and self.exploration.scanner)

    def _identify_regime(self, elapsed: int) -> Regime:
        is_on_trial = self._is_target_precise and elapsed < EXACT_TRIAL_LENGTH
        if (is_on_trial or not self.solver.is_noisy) and self.solver.inspect_residuals().is_smooth:
            return Regime.EXACT
        is_ambiguous = self._is_target_precise and not self._are_residuals_noise()
        return Regime.AMBIGUOUS if is_ambiguous else Regime.APPROXIMATE

    def _are_residuals_noise(self) -> bool:
        """A precise target may instead hold a fast oscillation, whose residuals are rough too."""
        residuals = self.solver.inspect_residuals()
        return not residuals.is_smooth and (residuals.is_normal or not self._is_target_precise)

    @np.errstate(all="ignore")
    def admit_exact_formulas(self) -> None:
        """Once time has run out, take in any that has not reached the solver's archive yet."""
        if self.exploration and self.exploration.has_exact_arrival:
            self.exploration.migrate_formulas(self.solver)
        if self.exploration and self.solver.has_exact_immigrant:
            evaluations = int(1e6 * _FINAL_SECONDS / EVALUATION_MICROSECONDS)
            self.solver.step(Allowance(evaluations, time.monotonic() + _FINAL_SECONDS))

    def _migrate(self) -> None:
        self._send_to_solver()
        if self.island_noise != self.solver.noise:
            self.island_noise, self.sent_losses = self.solver.noise, {}
            self.standardization = Standardization(self.solver.evaluator.problem)
            self.best_losses = [math.inf] * len(self.islands)
            for island in self.islands:
                island.restart(self.standardization, keeps_front=True)
        migrants = self._collect_from_solver()
        for k, (profile, island) in enumerate(zip(cycle(ISLAND_PROFILES), self.islands)):
            loss = island.report().best
            has_progressed = loss < _PROGRESS_LOSS_RATIO * self.best_losses[k]
            self.stagnant_epochs[k] = 0 if has_progressed else self.stagnant_epochs[k] + 1
            self.best_losses[k] = min(loss, self.best_losses[k])
            if profile.follows_solver:
                island.immigrate(migrants)
                island.favour_columns(variables_of(self.solver.archive.best.tree))
            elif self.stagnant_epochs[k] >= _STAGNATION_LIMIT:
                island.restart(self.standardization, keeps_front=False)
                self.best_losses[k] = math.inf

    def _send_to_solver(self) -> None:
        """Send the evolved trees that most outdo the solver's own of their size."""
        get_min_loss, migrants = self.solver.archive.get_min_loss, []
        ratios = [
            (result.loss / max(get_min_loss(len(result.tree) - _HEAD_ALLOWANCE), 1e-300), result)
            for island in self.islands
            for result in island.emigrants()
        ]
        for ratio, result in sorted(ratios, key=lambda pair: pair[0])[:_MIGRANT_COUNT]:
            if ratio < _MAX_MIGRANT_LOSS_RATIO:
                with suppress(ArithmeticError):
                    migrants.append(result._replace(tree=self.standardization.invert(result.tree)))
        self.solver.immigrate(migrants[::-1])

    def _collect_from_solver(self) -> list[Tree]:
        trees = []
        for candidate in self.solver.emigrants():
            size = len(candidate.tree)
            if candidate.loss < _RESEND_LOSS_RATIO * self.sent_losses.get(size, math.inf):
                self.sent_losses[size] = candidate.loss
                with suppress(ArithmeticError):
                    trees.append(self.standardization.apply(candidate.tree))
        return trees
