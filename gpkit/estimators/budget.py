"""One budget of time and work, shared between the searches of a fit."""

import math
import time
from typing import Any

import numpy as np

from gpkit.evolve.islands import resolve_n_jobs
from gpkit.evolve.stopping import Stop
from gpkit.fitting.dataset import Table
from gpkit.fitting.front import Front
from gpkit.search.run import SearchRun
from gpkit.search.settings import Settings
from gpkit.search.warmup import load_kernels

_LEAST_WORK = 5000  # a search's opening costs about this much, however little it is given
_LEAST_SECONDS = 0.03
_SEARCH_SHARE = 0.8  # of a time limit; choosing terms takes the rest


class Budget:
    def __init__(
        self, limits: Stop, default_work: int, random_state: Any, n_jobs: int | None, client: Any
    ) -> None:
        self.threads = load_kernels()
        self.work = limits.max_evaluations or (math.inf if limits.max_time else default_work)
        started, seconds = time.monotonic(), limits.max_time or math.inf
        self.search_deadline, self.deadline = started + _SEARCH_SHARE * seconds, started + seconds
        self.rng = np.random.default_rng(np.random.default_rng(random_state).integers(2**63))
        self.n_jobs, self.client = resolve_n_jobs(n_jobs), client
        self.evaluations, self.interrupted = 0, False

    def reserve(self, seconds: float) -> None:
        """Under a time limit, keep at least so much of it from the searches."""
        self.search_deadline = min(self.search_deadline, self.deadline - seconds)

    def search(self, table: Table, settings: Settings, share: float) -> Front | None:
        """Spend a share of what is left, or nothing if that is too little or Ctrl-C was pressed."""
        started = time.monotonic()
        work, seconds = self.work - self.evaluations, self.search_deadline - started
        if self.interrupted or work < _LEAST_WORK or seconds < _LEAST_SECONDS:
            return None
        search = SearchRun(table, settings, self.rng, self.n_jobs)
        reason = search.run(
            max(int(share * work), _LEAST_WORK) if work < math.inf else None,
            share * seconds if seconds < math.inf else None,
            started,
            lambda _: None,
            self.client,
        )
        self.search_deadline += search.compile_seconds  # the workers may have compiled
        self.deadline += search.compile_seconds
        self.evaluations += search.evaluations
        self.interrupted = reason in ("interrupted", "error")
        return search.finalize().front
