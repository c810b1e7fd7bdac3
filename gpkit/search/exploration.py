"""The annealing chains and the relation scans. They are stateless tasks, so any number can run."""

import math
import pickle
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gpkit.search.annealing.annealer import Annealer
from gpkit.search.annealing.tasks import run_chain
from gpkit.search.front_snapshot import FrontSnapshot
from gpkit.search.problem import Problem
from gpkit.search.relations.scanner import Scanner, can_scan
from gpkit.search.relations.tasks import run_scan
from gpkit.search.solver.solver import Solver
from gpkit.search.task_runner import Task, TaskRunner

_MIN_LOOKAHEAD = 4  # tasks of each kind
_SIMPLIFIABLE_SIZE_RATIO = 1.3  # a scan's formula has coefficients that rounding will remove
_MAX_DEBT_PER_PROPOSAL = 30_000  # microseconds


class PlannedTasks(NamedTuple):
    chains: list[Task]
    scans: list[Task]
    speculative: list[Task]  # of later epochs, for workers that would otherwise be idle


class Exploration:
    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        chain_seed, scan_seed = rng.integers(2**63, size=2).tolist()
        self._problem, self.snapshot = problem, FrontSnapshot([], [])
        self.annealer = Annealer(problem, chain_seed)
        self.scanner = Scanner(problem, scan_seed) if can_scan(problem) else None

    @property
    def is_budget_spent(self) -> bool:
        has_due_scans = self.scanner and self.scanner.list_due_indices()
        return not (has_due_scans or self.annealer.list_due_indices())

    @property
    def has_exact_arrival(self) -> bool:
        is_annealed = any(f.log_error == -math.inf for f in self.annealer.state.arrivals)
        return is_annealed or bool(self.scanner and self.scanner.state.arrivals)

    def grant_work(self, microseconds: float, scan_fraction: float) -> None:
        if self.scanner:
            self.scanner.state.remaining_work += scan_fraction * microseconds
            microseconds *= 1 - scan_fraction
        self.annealer.state.granted_work += microseconds

    def plan_tasks(self, speculates: bool) -> PlannedTasks:
        speculative: list[Task] = []

        def plan_due_tasks(
            planner: Annealer | Scanner, run: Callable[[Problem, Any], Any]
        ) -> list[Task]:
            due, indices = [], planner.list_due_indices()
            count = len(indices) + (len(indices) + _MIN_LOOKAHEAD) * speculates
            for index in range(indices.start, indices.start + count):
                item, is_stable = planner.plan_task(index, self.snapshot)
                # If a later barrier plans this index otherwise, the key differs too.
                task = Task(pickle.dumps(item), partial(run, self._problem, item), (run, item))
                if index in indices:
                    due.append(task)
                elif is_stable:
                    speculative.append(task)
            return due

        chains = plan_due_tasks(self.annealer, run_chain)
        return PlannedTasks(
            chains, plan_due_tasks(self.scanner, run_scan) if self.scanner else [], speculative
        )

    def collect_results(self, tasks: PlannedTasks, runner: TaskRunner) -> None:
        if self.scanner:
            self.scanner.record_results(map(runner.get_result, tasks.scans))
        self.annealer.record_results(map(runner.get_result, tasks.chains))

    def migrate_formulas(self, solver: Solver) -> None:
        schedule, archive = solver.schedule, solver.archive
        solver.evaluator.deadline = math.inf
        solver.immigrate(self.annealer.migrate_formulas(solver.evaluator, archive))
        if self.scanner:
            size = len(archive.best.tree) if solver.is_exact else solver.problem.max_size
            solver.immigrate(self.scanner.take_emigrants(_SIMPLIFIABLE_SIZE_RATIO * size))
        self.snapshot = FrontSnapshot.create_from_archive(archive, schedule.columns)
        # After a long turn the solver would idle for many epochs, so the chains repay its debt.
        tolerated = _MAX_DEBT_PER_PROPOSAL * schedule.batch_size * (not solver.has_exact_immigrant)
        debt = max(math.floor(schedule.used_work - schedule.granted_work - tolerated), 0)
        schedule.granted_work += debt
        self.annealer.state.granted_work -= debt
