"""Run a search's tasks on a Dask cluster."""

import warnings
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING

from gpkit.search.task_runner import Priority, Task, TaskRunner

if TYPE_CHECKING:
    from distributed import Future

    from gpkit.evolve.cluster import Cluster

# The solver's own tasks go first, as the search is waiting for those.
_DASK_PRIORITIES = {Priority.OPTIONAL: 2, Priority.REQUIRED: 1, Priority.SPECULATIVE: 0}


class ClusterRunner(TaskRunner):
    """All state stays here, so if the cluster is lost the search continues to the same result."""

    def __init__(self, cluster: Cluster, thread_count: int) -> None:
        super().__init__(thread_count)
        self.has_workers = True
        self._cluster: Cluster | None = cluster
        self._remote_futures: dict[Hashable, tuple[Priority, Future]] = {}

    def submit_tasks(self, tasks: Iterable[Task], priority: Priority) -> None:
        for task in tasks:
            if not (self._cluster and task.remote_call):
                super().submit_tasks([task], priority)
            elif task.key not in self._remote_futures:
                try:
                    future = self._cluster.submit(
                        *task.remote_call, priority=_DASK_PRIORITIES[priority]
                    )
                    self._remote_futures[task.key] = priority, future
                except ConnectionError as error:
                    self._record_disconnection(error)

    def get_result[Result](self, task: Task[Result]) -> Result | None:
        if self._cluster and task.key in self._remote_futures:
            priority, future = self._remote_futures.pop(task.key)
            # This process has nothing else to do, so it races a busy worker for its own tasks.
            if priority is not Priority.OPTIONAL or future.done():
                try:
                    return self._cluster.result(future, self.deadline)
                except ConnectionError as error:
                    self._record_disconnection(error)
            del future  # which cancels it
        return super().get_result(task)

    def retain_tasks(self, keys: set[Hashable]) -> None:
        super().retain_tasks(keys)
        self._remote_futures = {k: item for k, item in self._remote_futures.items() if k in keys}

    def _record_disconnection(self, error: ConnectionError) -> None:
        self._cluster, self._remote_futures = None, {}
        warnings.warn(f"The search goes on without the cluster. {error}", RuntimeWarning, 2)
