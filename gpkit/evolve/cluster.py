"""Tasks on a Dask cluster, which all read one object that is sent to each worker once.

A task keeps no state on its worker, so Dask can run it again elsewhere if the worker dies.
"""

import asyncio
import math
import pickle
import time
import uuid
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from typing import Any, Self

from gpkit.evolve.interrupts import WorkerCrashError

try:
    import cloudpickle
    from distributed import Client, Future, KilledWorker, WorkerPlugin, get_worker
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'A cluster needs Dask. Install it with: pip install "dask[distributed]"', name=error.name
    ) from None

ANSWER_SECONDS = 4  # for the scheduler to answer
WORKER_SECONDS = 20  # for a worker to turn up, when there is none
_POLL = 0.5  # seconds between checks that there are still workers


class _Shared(WorkerPlugin):
    """Unlike scattered data, a plugin reaches late workers, and is never lost or sent again."""

    def __init__(self, value: Any, prepare: Callable[[], object] | None) -> None:
        self.value, self.prepare = value, prepare

    async def setup(self, worker: Any) -> None:
        if self.prepare:  # in a thread, or the worker would miss its heartbeats
            await asyncio.to_thread(self.prepare)


def _run(name: str, call: bytes) -> bytes:
    """As bytes, Dask neither searches the arguments for tasks nor makes arrays read-only."""
    function, arguments = pickle.loads(call)
    shared: Any = get_worker().plugins[name]
    return cloudpickle.dumps(function(shared.value, *arguments))


class Cluster:
    """A context in which to run tasks. Losing the cluster raises `ConnectionError`.

    `client` is a Dask client or a scheduler's address. Each worker calls `prepare` once.
    """

    def __init__(self, client: Any, shared: Any, prepare: Callable[[], object] | None = None):
        if not isinstance(client, str | Client):
            raise TypeError(f"client must be a Dask Client or an address, not {client!r}")
        self._given, self._plugin = client, _Shared(shared, prepare)
        self._name = f"gpkit-{uuid.uuid4().hex}"

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            self._client: Any = self._given
            if isinstance(self._given, str):
                self._client = cleanup.enter_context(_connected(self._given))
            self.threads = self._wait_for_threads()
            cleanup.callback(self._withdraw)
            self._client.register_plugin(self._plugin, name=self._name)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._cleanup.close()

    def _withdraw(self) -> None:
        with suppress(OSError, ValueError, KeyError):  # a worker or the scheduler has gone
            self._count_threads()
            self._client.unregister_worker_plugin(self._name)

    def _count_threads(self) -> int:
        with suppress(OSError):
            if self._client.status == "running":
                return sum(self._client.nthreads(callback_timeout=ANSWER_SECONDS).values())
        raise ConnectionError("The Dask client is closed, or its scheduler does not answer")

    def _wait_for_threads(self, deadline: float = math.inf) -> int:
        patience = time.monotonic() + WORKER_SECONDS
        while not (threads := self._count_threads()) and time.monotonic() < deadline:
            if time.monotonic() > patience:
                raise ConnectionError(
                    f"The Dask scheduler has had no worker for {WORKER_SECONDS} s. "
                    "Start one with: dask worker ADDRESS"
                )
            time.sleep(0.1)
        return threads

    def submit(self, function: Callable[..., Any], *arguments: Any, priority: int = 0) -> Future:
        """Start `function(shared, *arguments)`. Dropping the future cancels it."""
        if self._client.status != "running":
            self._count_threads()
        call, key = cloudpickle.dumps((function, arguments)), f"gpkit-{uuid.uuid4().hex}"
        return self._client.submit(_run, self._name, call, key=key, priority=priority)

    def result(self, future: Future, deadline: float = math.inf) -> Any:
        """What the function returned, or None if that takes until past the deadline."""
        try:
            while (left := deadline - time.monotonic()) > 0 or future.done():
                try:
                    return pickle.loads(future.result(None if future.done() else min(left, _POLL)))
                except TimeoutError:
                    self._wait_for_threads(deadline)
            return None
        except CancelledError as error:
            raise ConnectionError(f"The Dask scheduler dropped a task: {error}") from None
        except KilledWorker as error:
            # Not a ConnectionError, after which the task would run in this process and kill it.
            raise WorkerCrashError(f"A task keeps killing its Dask worker: {error}") from error


def _connected(address: str) -> Client:
    try:
        return Client(address, timeout=ANSWER_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        why = error if isinstance(error, ValueError) else f"no answer in {ANSWER_SECONDS} s"
        raise ConnectionError(f"Cannot reach a Dask scheduler at {address!r}: {why}") from None
