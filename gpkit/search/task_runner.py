"""Run pure tasks on threads. Their results do not depend on where or when they run."""

import math
import threading
import time
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import Future
from enum import IntEnum, auto
from typing import Any, NamedTuple


class Task[Result](NamedTuple):
    key: Hashable  # tasks with equal keys have equal results
    run: Callable[[], Result]
    # For a cluster: a function and its arguments, which it receives after the search's `Problem`.
    remote_call: tuple[Any, ...] | None = None


class Priority(IntEnum):
    REQUIRED = auto()  # by the next barrier
    OPTIONAL = auto()  # the caller would otherwise run it soon, and it often holds the GIL
    SPECULATIVE = auto()  # a later epoch will probably ask for it


class TaskRunner:
    """The calling thread is one of `thread_count`. The others exist only while tasks wait."""

    def __init__(self, thread_count: int = 1) -> None:
        self.deadline = math.inf  # a task that has not started by then gives None
        self.has_workers = thread_count > 1
        self._thread_limit, self._threads = thread_count - 1, set[threading.Thread]()
        self._queue: dict[Hashable, tuple[Priority, Task, Future]] = {}
        self._futures: dict[Hashable, Future] = {}
        self._lock = threading.Lock()

    def submit_tasks(self, tasks: Iterable[Task], priority: Priority) -> None:
        """Tasks of one priority start in order."""
        with self._lock:
            for task in tasks:
                if task.key not in self._futures or task.key in self._queue:
                    future = self._futures.setdefault(task.key, Future())
                    self._queue[task.key] = priority, task, future
            for _ in range(min(self._thread_limit - len(self._threads), len(self._queue))):
                self._threads.add(thread := threading.Thread(target=self._run_worker))
                thread.start()

    def get_result[Result](self, task: Task[Result]) -> Result | None:
        """Run the task unless a thread has started it. While waiting for that, run others."""
        if (future := self._futures.pop(task.key, None)) is None:
            return self._run_task(task)
        while not future.done() and self._run_next(task.key):
            pass
        return future.result()

    def retain_tasks(self, keys: set[Hashable]) -> None:
        """Cancel all other tasks, and forget their results."""
        with self._lock:
            self._queue = {key: item for key, item in self._queue.items() if key in keys}
            self._futures = {key: item for key, item in self._futures.items() if key in keys}

    def close(self) -> None:
        self.retain_tasks(set())
        for thread in self._threads.copy():
            thread.join()

    def _run_task[Result](self, task: Task[Result]) -> Result | None:
        return task.run() if time.monotonic() < self.deadline else None

    def _run_worker(self) -> None:
        while self._run_next(None):
            pass

    def _run_next(self, preferred_key: Hashable) -> bool:
        with self._lock:
            if not (queue := self._queue):
                self._threads.discard(threading.current_thread())
                return False
            key = preferred_key if preferred_key in queue else min(queue, key=lambda k: queue[k][0])
            _, task, future = queue.pop(key)
        try:
            future.set_result(self._run_task(task))
        except BaseException as error:
            future.set_exception(error)
            if threading.current_thread() not in self._threads:
                raise
        return True
