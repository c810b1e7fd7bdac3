"""A search on a user's table, from the budget to the front."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from gpkit.evolve.islands import resolve_n_jobs
from gpkit.evolve.loop import Report, run
from gpkit.evolve.stopping import Stop
from gpkit.expression import Expression
from gpkit.fitting.custom_loss import CustomLoss
from gpkit.fitting.dataset import Table
from gpkit.fitting.optimization.parameter_map import FitResult
from gpkit.search.checkpoint import State, export_state, restore_state
from gpkit.search.engine import IslandModel
from gpkit.search.finalization.custom_loss import finalize_under_custom_loss
from gpkit.search.finalization.front import SearchResult, finalize_front
from gpkit.search.finalization.long_tables import RANKING_ROW_COUNT
from gpkit.search.remote import ClusterRunner
from gpkit.search.settings import Settings
from gpkit.search.task_runner import TaskRunner
from gpkit.search.transforms.calibration import calibrate_inputs
from gpkit.search.transforms.logit import LogitLink
from gpkit.search.transforms.offsets import InputOffsets
from gpkit.search.warmup import (
    load_annealing_kernel,
    load_group_kernel,
    load_kernels,
    load_scan_kernels,
    load_worker_kernels,
)
lazy from gpkit.evolve.cluster import Cluster  # Dask is optional

SEARCH_ROW_COUNT = 4096
_MAX_SEARCH_CELLS, _MIN_SEARCH_ROW_COUNT = 1_500_000, 1024  # a very wide table gets fewer rows
_EVALUATIONS_PER_SHARE = 125_000
_FULL_BUDGET_ROW_COUNT = 192  # fewer rows cannot support a long search
# Without a limit from the user, a search that has converged may stop after this much work.
_MIN_CONVERGED_FRACTION, _MIN_CONVERGED_EVALUATIONS = 0.18, 60_000
# A long table's refinement gets this fraction of a time limit of over so many seconds.
_REFINEMENT_FRACTION, _MIN_SECONDS_FOR_REFINEMENT = 0.2, 3.0
_MIN_SEARCH_FRACTION = 0.2  # of a time limit, however long the rest of the fit takes
# The seconds of finalization: fixed, for each row of the search, and for each row of the table.
_FINALIZATION_SECONDS = (0.15, 5e-6, 4e-7)


def compute_default_budget(settings: Settings, row_count: int, fraction: float = 1) -> int:
    """With the default islands and enough rows, `fraction` of 1,000,000 evaluations."""
    fraction *= min(1, row_count / _FULL_BUDGET_ROW_COUNT)
    return int(_EVALUATIONS_PER_SHARE * settings.share_count * fraction)


def resolve_evaluation_limit(
    max_evaluations: int | None, max_time: float | None, default: int, used: int
) -> int | None:
    """The total at which a run stops, given that it has already done `used` evaluations."""
    Stop(max_evaluations, max_time)  # validates them
    if max_evaluations is None and max_time is None:
        max_evaluations = default
    if max_evaluations is not None and used >= max_evaluations:
        max_evaluations += used  # a finished run is given as much again
    return max_evaluations


class SearchRun:
    """With a `state` from an earlier run on the same table, it resumes from there.

    If that is None, or was reached under other settings, it starts from the formulas in `seeds`.
    """

    def __init__(
        self,
        table: Table,
        settings: Settings,
        random_state: Any,
        n_jobs: int | None,
        state: State | None = None,
        seeds: Sequence[Expression] = (),
    ) -> None:
        started = time.monotonic()
        self._thread_pools = load_kernels()
        self.compile_seconds = time.monotonic() - started
        self.table, self._settings, self._n_jobs = table, settings, resolve_n_jobs(n_jobs)
        self._refinement_deadline = -math.inf  # only a search that ran its course may refine
        # A RandomState cannot spawn streams, so only draw a seed from what is given.
        self._create_engine(int(np.random.default_rng(random_state).integers(2**53)))
        if not (state and self._resume(state)):
            self.engine.solver.immigrate([FitResult(seed.tree, 0.0) for seed in seeds])
        started = time.monotonic()
        if exploration := self.engine.exploration:
            load_annealing_kernel()
            if exploration.scanner:
                load_scan_kernels()
        if self.problem.uses_standard_models and len(self.problem.varying_columns) == 1:
            load_group_kernel()
        self.compile_seconds += time.monotonic() - started

    @np.errstate(all="ignore")
    def _create_engine(self, seed: int) -> None:
        settings, rng, self._seed = self._settings, np.random.default_rng(seed), seed
        row_count = max(_MAX_SEARCH_CELLS // len(self.table.names), _MIN_SEARCH_ROW_COUNT)
        problem = settings.create_problem(
            calibrate_inputs(self.table.sample_rows(min(row_count, SEARCH_ROW_COUNT), rng))
        )
        if (
            settings.loss.name == "binomial"
            and not settings.fixes_form
            and LogitLink.can_apply(problem)
        ):
            problem = LogitLink(problem).problem
        # The search for each of a template's placeholders sets offsets of its own.
        self.problem = InputOffsets(problem, is_enabled=not settings.template).problem
        self.engine = IslandModel(self.problem, settings, rng, self._n_jobs)

    def _resume(self, state: State) -> bool:
        try:
            self._create_engine(state.get("seed", self._seed))
            with np.errstate(all="ignore"):
                return restore_state(self.engine, state)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise ValueError(f"The saved state of the search is damaged: {error}") from error

    @property
    def evaluations(self) -> int:
        return self.engine.granted_evaluations

    def get_best(self) -> Expression:
        return Expression(
            self.problem.convert_to_output(self.engine.solver.archive.best.tree), self.table.names
        )

    def run(
        self,
        max_evaluations: int | None,
        max_time: float | None,
        started: float,
        on_step: Callable[[Report], object],
        client: Any = None,
    ) -> str:
        """Search until a limit is met, and return its name. `max_time` counts from `started`."""
        default = compute_default_budget(self._settings, len(self.problem.data))
        if max_evaluations is None and max_time is None:
            self.engine.min_converged_evaluations = max(
                _MIN_CONVERGED_FRACTION * default, _MIN_CONVERGED_EVALUATIONS
            )
        max_evaluations = resolve_evaluation_limit(
            max_evaluations, max_time, default, self.evaluations
        )
        earlier_compile_seconds = self.compile_seconds
        # Small products gain nothing from BLAS threads, whose count would also change rounding.
        with self._thread_pools.limit(limits=1, user_api="blas"), self._start_runner(client):
            deadline, refines = math.inf, len(self.table) > RANKING_ROW_COUNT
            if max_time is not None:
                elapsed = (
                    time.monotonic() - started - (self.compile_seconds - earlier_compile_seconds)
                )
                reserved = np.dot(
                    _FINALIZATION_SECONDS, (1, len(self.problem.data), len(self.table))
                )
                max_time = max(
                    max_time - elapsed - float(reserved), _MIN_SEARCH_FRACTION * max_time
                )
                deadline = time.monotonic() + max_time
                refines &= max_time > _MIN_SECONDS_FOR_REFINEMENT
                max_time *= 1 - _REFINEMENT_FRACTION * refines
            reason = run(self.engine, Stop(max_evaluations, max_time), on_step).reason
            if reason == "max_time":
                self.engine.admit_exact_formulas()
        if refines and reason not in ("interrupted", "callback", "error"):
            self._refinement_deadline = deadline
        return reason

    @contextmanager
    def _start_runner(self, client: Any) -> Iterator[None]:
        engine, started = self.engine, time.monotonic()
        with ExitStack() as stack:
            engine.runner = TaskRunner(self._n_jobs)
            if client is not None:
                prepare = load_worker_kernels if engine.exploration else load_kernels
                shared = self.problem.create_portable_copy()
                cluster = stack.enter_context(Cluster(client, shared, prepare))
                engine.runner = ClusterRunner(cluster, self._n_jobs)
                self.compile_seconds += time.monotonic() - started
            stack.callback(engine.runner.close)
            yield

    def finalize(self, custom_loss: CustomLoss | None = None) -> SearchResult:
        """Leaves the search as it was, so that it can continue."""
        with self._thread_pools.limit(limits=1, user_api="blas"), np.errstate(all="ignore"):
            if custom_loss is not None:
                return finalize_under_custom_loss(custom_loss, self.engine.solver, self.table)
            return finalize_front(self.engine.solver, self.table, self._refinement_deadline)

    def export_state(self) -> State:
        return {"seed": self._seed, **export_state(self.engine)}
