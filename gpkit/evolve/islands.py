"""Migration between islands, and the threads that step them."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from numbers import Integral
from typing import Any, Protocol

import numpy as np
lazy from joblib import cpu_count


class Port(Protocol):
    """Anything that can give and take migrants."""

    def emigrants(self) -> Any:
        """Return copies of the individuals to send."""

    def immigrate(self, migrants: Any) -> None:
        """Take in what another island's `emigrants` returned."""


def call_in_threads(calls: Sequence[Callable[[], Any]], thread_count: int) -> list[Any]:
    """Start the calls in order, and return their results."""
    if min(thread_count, len(calls)) == 1:
        return [call() for call in calls]
    # A pool for each step is cheap, and leaves no thread to leak or to pickle.
    pool = ThreadPoolExecutor(thread_count)
    try:
        return [future.result() for future in [pool.submit(call) for call in calls]]
    finally:
        pool.shutdown(cancel_futures=True)


def migrate(islands: Sequence[Port], topology: str, rng: np.random.Generator) -> None:
    """Send each island's emigrants to the next in a ring, which "random" draws anew each time."""
    if len(islands) > 1:
        ring = np.arange(len(islands)) if topology == "ring" else rng.permutation(len(islands))
        leaving = [island.emigrants() for island in islands]
        for source, destination in zip(ring, np.roll(ring, -1), strict=True):
            islands[destination].immigrate(leaving[source])


def checked_topology(topology: str) -> str:
    if topology not in ("ring", "random"):
        raise ValueError(f"topology must be 'ring' or 'random', not {topology!r}")
    return topology


def resolve_n_jobs(n_jobs: int | None) -> int:
    """Count workers: None or -1 is every usable core, -2 all but one, and so on."""
    if n_jobs is None:
        n_jobs = -1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}")
    if n_jobs > 0:
        return int(n_jobs)
    # joblib knows of affinity and container limits.
    return max(1, cpu_count() + 1 + int(n_jobs))
