"""A search on grouped rows: ordinary searches propose forms, which are fitted to all groups.

Each round searches one derived table: the pooled rows, one group alone, or all rows with the
differences between the groups taken out by the best formula so far.
"""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gpkit.evolve.loop import Report
from gpkit.evolve.stopping import Stop
from gpkit.expression import Expression
from gpkit.fitting.custom_loss import CustomLoss
from gpkit.fitting.dataset import Dataset, Table
from gpkit.fitting.group_effects import Codes
from gpkit.search.checkpoint import State
from gpkit.search.evaluator import EVALUATION_MICROSECONDS
from gpkit.search.finalization.front import SearchResult
from gpkit.search.groups.archive import GroupedArchive
from gpkit.search.groups.finalization import finalize_groups
from gpkit.search.run import (
    SEARCH_ROW_COUNT,
    SearchRun,
    compute_default_budget,
    resolve_evaluation_limit,
)
from gpkit.search.settings import Settings
from gpkit.search.transforms.calibration import calibrate_inputs
from gpkit.search.warmup import load_group_kernel, load_kernels
from gpkit.trees.evaluate import evaluate
from gpkit.trees.nodes import Tree

# Forms are compared on enough groups to hold so many rows, between these counts.
_SAMPLE_ROW_COUNT, _MIN_SAMPLE_GROUPS, _MAX_SAMPLE_GROUPS = 600, 24, 100
_ROUND_KINDS = ("pooled", "single", "aligned", "aligned")  # later cycles align the first too
_FIRST_ROUND_EVALUATIONS = 12_000  # it doubles with each cycle
_MIN_SINGLE_ROW_COUNT = 5
_PROPOSAL_COUNT, _SEED_COUNT = 40, 4  # from a round, beside the best of each size; and to one
# Of the remaining time, a round's search may take this fraction; finalization takes these seconds.
_SEARCH_FRACTION, _FINALIZATION_SECONDS, _MIN_SEARCH_FRACTION = 0.7, (0.15, 1.5e-5), 0.3
_MIN_ROUND_SECONDS = 0.25
_ABORT_REASONS = ("interrupted", "callback", "error")


def _sample_groups(table: Table, codes: Codes, rng: np.random.Generator) -> tuple[Dataset, Codes]:
    """Return rows in random order, and the code of each in the table."""
    sizes = np.bincount(codes, table.weights > 0)
    limit = np.clip(_SAMPLE_ROW_COUNT / sizes.mean(), _MIN_SAMPLE_GROUPS, _MAX_SAMPLE_GROUPS)
    count = min(int(limit), int(np.count_nonzero(sizes)))
    rows = np.isin(codes, rng.choice(len(sizes), count, replace=False, p=sizes / sizes.sum()))
    coded = replace(table.select_rows(rows), X=np.column_stack([table.X[rows], codes[rows]]))
    sample = coded.sample_rows(SEARCH_ROW_COUNT, rng)
    return replace(sample, X=sample.X[:, :-1].copy()), sample.X[:, -1].astype(np.intp)


class GroupedRun:
    """It has the interface of `SearchRun`. It resumes from `seeds`, at the round in `state`."""

    def __init__(
        self,
        table: Table,
        codes: Codes,
        settings: Settings,
        random_state: Any,
        n_jobs: int | None,
        state: State | None = None,
        seeds: Sequence[Expression] = (),
    ) -> None:
        started = time.monotonic()
        self._thread_pools = load_kernels()
        load_group_kernel()
        self.compile_seconds = time.monotonic() - started
        self.table, self.codes, self._settings, self._n_jobs = table, codes, settings, n_jobs
        self._round_index, self.evaluations = (
            (state or {}).get(name, 0) for name in ("round_index", "evaluations")
        )
        if not all(type(n) is int and 0 <= n < 2**53 for n in self.export_state().values()):
            raise ValueError("The saved state of the search is damaged")
        seed = int(np.random.default_rng(random_state).integers(2**53))
        self._rng = np.random.default_rng([seed, self._round_index])
        sample, sample_codes = _sample_groups(table, codes, self._rng)
        self._sampled_groups, sample_codes = np.unique(sample_codes, return_inverse=True)
        with np.errstate(all="ignore"):
            problem = settings.create_problem(replace(calibrate_inputs(sample), x_errors=None))
            self._archive = GroupedArchive(
                problem, sample_codes, self._rng, settings.infers_noise, bool(settings.template)
            )
            self._archive.add_trees([*settings.guesses, *(seed.tree for seed in seeds)])
            self._archive.refine_best()

    def get_best(self) -> Expression:
        trees = [c.tree for c in self._archive.list_best()] or [
            self._archive.pooled.null_model.tree
        ]
        return Expression(trees[0], self.table.names)

    @property
    def _is_exact(self) -> bool:
        exact_loss = self._archive.pooled.scorer.exact_loss
        return any(best.loss <= exact_loss for best in self._archive.list_best()[:1])

    def _create_round_table(self) -> Table:
        archive, (cycle, index) = self._archive, divmod(self._round_index, len(_ROUND_KINDS))
        data, codes, loss = (
            archive.evaluator.problem.data,
            archive.evaluator.codes,
            archive.noise.loss,
        )
        kind, sizes = _ROUND_KINDS[index], np.bincount(codes)
        ranked = [candidate for candidate in archive.list_best() if candidate.fit]
        if kind == "single" and sizes.max() >= _MIN_SINGLE_ROW_COUNT:
            code = self._rng.choice(np.flatnonzero(2 * sizes > sizes.max()))
            data = data.select_rows(codes == code)
        elif ranked and (kind != "pooled" or cycle):
            # Aligning with the runner-up keeps the best formula from confirming itself.
            reference = ranked[min(index == len(_ROUND_KINDS) - 1, len(ranked) - 1)]
            tree, expanded = reference.expand(data, codes)
            own, typical = evaluate(tree, expanded.X), evaluate(reference.tree, data.X)
            ratios = loss.compute_residual_weights(own) / loss.compute_residual_weights(typical)
            y = typical + ratios * (data.y - own)
            if not loss.likelihood.is_shift_invariant:  # then the target has a limited domain
                y = y.clip(data.y.min(), data.y.max())
            data = replace(data, y=np.where(np.isfinite(y), y, data.y))
        return Table(data.X, data.y, data.weights, 1.0, data.min_dispersion, names=self.table.names)

    def _list_proposals(self, search: SearchRun) -> Iterator[Tree]:
        archive = search.engine.solver.archive
        for candidate in (
            archive.best,
            *archive.get_front(),
            *archive.list_best_entries(_PROPOSAL_COUNT),
        ):
            yield search.problem.convert_to_output(candidate.tree)

    def _run_round(
        self, stop: Stop, on_step: Callable[[Report], object], client: Any, deadline: float
    ) -> str:
        archive, names = self._archive, self.table.names
        seeds = [Expression(c.tree, names) for c in archive.list_best()[:_SEED_COUNT]]
        with np.errstate(all="ignore"):
            table = self._create_round_table()
        seed = int(self._rng.integers(2**53))
        search = SearchRun(table, self._settings, seed, self._n_jobs, None, seeds)

        def report_step(report: Report) -> object:
            loss = min((c.loss for c in archive.list_best()[:1]), default=math.inf)
            return on_step(Report(self.evaluations + report.evaluations, loss))

        reason = search.run(
            stop.max_evaluations, stop.max_time, time.monotonic(), report_step, client
        )
        self.compile_seconds += search.compile_seconds
        archive.deadline = deadline + search.compile_seconds
        with self._thread_pools.limit(limits=1, user_api="blas"), np.errstate(all="ignore"):
            archive.add_trees(self._list_proposals(search))
            if 0 < self._round_index < len(_ROUND_KINDS) - 1:  # from one group, and from all
                archive.add_standard_models(table)
            archive.refine_best()
            archive.update_noise_model()
        self.evaluations += search.evaluations + int(archive.take_work() / EVALUATION_MICROSECONDS)
        self._round_index += 1
        return reason

    def run(
        self,
        max_evaluations: int | None,
        max_time: float | None,
        started: float,
        on_step: Callable[[Report], object],
        client: Any = None,
    ) -> str:
        """Search until a limit is met, and return its name. `max_time` counts from `started`."""
        archive = self._archive
        default = compute_default_budget(self._settings, len(archive.codes))
        max_evaluations = resolve_evaluation_limit(
            max_evaluations, max_time, default, self.evaluations
        )
        reserved = float(np.dot(_FINALIZATION_SECONDS, (1, len(self.table))))
        seconds = (
            max(max_time - reserved, _MIN_SEARCH_FRACTION * max_time) if max_time else math.inf
        )
        started -= self.compile_seconds
        while True:
            deadline = started + self.compile_seconds + seconds
            remaining = (max_evaluations or math.inf) - self.evaluations
            planned = _FIRST_ROUND_EVALUATIONS * 2 ** min(
                self._round_index // len(_ROUND_KINDS), 20
            )
            round_time = max(_SEARCH_FRACTION * (deadline - time.monotonic()), _MIN_ROUND_SECONDS)
            stop = Stop(int(min(planned, remaining)), round_time if max_time else None)
            was_exact, kind = self._is_exact, _ROUND_KINDS[self._round_index % len(_ROUND_KINDS)]
            reason = self._run_round(stop, on_step, client, deadline)
            if reason in _ABORT_REASONS or not archive.problem.varying_columns:
                return reason
            # A round on rows that an exact formula has aligned may still shorten it.
            if was_exact and self._is_exact and kind == "aligned":
                return "exact fit"
            if self.evaluations >= (max_evaluations or math.inf):
                return "max_evaluations"
            if time.monotonic() + _MIN_ROUND_SECONDS / 2 > started + self.compile_seconds + seconds:
                return "max_time"

    def finalize(self, custom_loss: CustomLoss | None = None) -> SearchResult:
        assert custom_loss is None
        with self._thread_pools.limit(limits=1, user_api="blas"), np.errstate(all="ignore"):
            return finalize_groups(self._archive, self._sampled_groups, self.table, self.codes)

    def export_state(self) -> State:
        return {"round_index": self._round_index, "evaluations": self.evaluations}
