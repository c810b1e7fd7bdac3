"""Call the user's fitness function: one by one or on arrays, here or in workers."""

import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
lazy from joblib import Parallel, delayed

from gpkit.evolve.islands import resolve_n_jobs
from gpkit.ga.outputs import Functions, read_number
lazy from gpkit.evolve.cluster import Cluster  # Dask is optional


class Fitness:
    """A fitness function and the way to call it."""

    cluster: Cluster | None = None

    def __init__(self, functions: Functions, n_jobs: int | None) -> None:
        self.functions, self.vectorized = functions, functions.vectorized
        self.workers = 1 if n_jobs is None else resolve_n_jobs(n_jobs)

    @property
    def worker_count(self) -> int:
        return self.cluster.threads if self.cluster else self.workers

    @contextmanager
    def on_cluster(self, client: Any) -> Iterator[None]:
        """Send the function, with any data that it holds, to each of a Dask client's workers."""
        if client is None:
            yield
            return
        with Cluster(client, Fitness(self.functions, None)) as self.cluster:
            yield

    def collect(self, candidates: Any, deadline: float, values: list[Any]) -> None:
        """Append the candidates' values, in order, until the deadline: at least one.

        The caller owns `values`, and so keeps what was paid for if the function raises.
        """
        if self.cluster:
            self._collect_on(self.cluster, candidates, deadline, values)
        elif self.workers > 1 and len(candidates) > 1:
            self._collect_in_workers(candidates, deadline, values)
        elif self.vectorized:
            self.functions.append_outputs(values, self.functions.evaluate_batch(candidates))
        else:
            timed, is_scalar = deadline < np.inf, self.functions.is_scalar
            # On a cheap fitness, one more call for each candidate would show.
            function = self.functions.objective if is_scalar else self.functions.evaluate_candidate
            for candidate in candidates:
                output = function(candidate)
                values.append(read_number(output) if is_scalar else output)
                if timed and time.monotonic() >= deadline:
                    break

    def _collect_on(
        self, cluster: Cluster, candidates: Any, deadline: float, values: list[Any]
    ) -> None:
        # A task costs a millisecond or two, so few are made, unless the clock may cut them short.
        tasks = cluster.threads * (1 if self.vectorized else 2 if deadline == np.inf else 8)
        size = -(-len(candidates) // tasks)
        parts = (candidates[start : start + size] for start in range(0, len(candidates), size))
        for future in [cluster.submit(Fitness._compute_values, part) for part in parts]:
            if (part := cluster.result(future, deadline if values else np.inf)) is None:
                break
            if isinstance(part, Exception):
                raise part
            self.functions.append_outputs(values, part)

    def _collect_in_workers(self, candidates: Any, deadline: float, values: list[Any]) -> None:
        failure: Exception | None = None
        size = -(-len(candidates) // self.workers) if self.vectorized else 1

        def tasks() -> Iterator[Any]:
            for start in range(0, len(candidates), size):
                yield delayed(self._compute_values)(candidates[start : start + size])
                if failure is not None or time.monotonic() >= deadline:
                    break

        # No memory mapping: it would make large candidates read-only.
        pool = Parallel(self.workers, return_as="generator", pre_dispatch="n_jobs", max_nbytes=None)
        for part in pool(tasks()):
            if failure is None and isinstance(part, Exception):
                failure = part
            elif failure is None:
                self.functions.append_outputs(values, part)
        if failure is not None:
            raise failure

    def _compute_values(self, candidates: Any) -> list[Any] | Exception:
        """Return an error instead of raising it, or joblib would drop the values before it."""
        try:
            if self.vectorized:
                return self.functions.evaluate_batch(candidates)
            return [*map(self.functions.evaluate_candidate, candidates)]
        except Exception as error:
            error.add_note(f"In a worker:\n{traceback.format_exc()}")
            return error
