"""End a run early without losing its result: after Ctrl-C, or a task that crashes its workers."""

import math
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import wraps
from typing import Any, ClassVar, cast

REPEAT_SECONDS = 5


class WorkerCrashError(ChildProcessError):
    """A task killed every Dask worker that ran it."""


@dataclass
class InterruptState:
    """Shared by the outermost run or fit of a thread and all the runs inside it."""

    last_fit_interrupt: ClassVar[float] = -math.inf  # on `time.monotonic()`, for the process

    is_fit: bool
    escalates: bool  # a repeated Ctrl-C reaches the caller as `KeyboardInterrupt`
    is_interrupted: bool = False
    crash: WorkerCrashError | None = None

    def handle_signal(self, *_: object) -> None:
        if self._is_repeat():
            raise KeyboardInterrupt
        self._record_interrupt()

    @contextmanager
    def catch_interrupts(self) -> Iterator[None]:
        """Record and suppress the exceptions after which the caller should return its result."""
        try:
            yield
        except KeyboardInterrupt:
            if self.escalates and self._is_repeat():
                raise
            self._record_interrupt()
        except WorkerCrashError as error:
            if not self.is_fit:
                raise
            self.crash = error

    def _is_repeat(self) -> bool:
        is_recent = time.monotonic() - InterruptState.last_fit_interrupt < REPEAT_SECONDS
        return self.is_interrupted or (self.escalates and is_recent)

    def _record_interrupt(self) -> None:
        self.is_interrupted = True
        if self.escalates:
            InterruptState.last_fit_interrupt = time.monotonic()


_active_state: ContextVar[InterruptState | None] = ContextVar("interrupt_state", default=None)


@contextmanager
def defer_interrupts() -> Iterator[InterruptState]:
    """Make the first Ctrl-C set `is_interrupted`, and a second raise `KeyboardInterrupt`."""
    new_state = InterruptState(is_fit=False, escalates=False)
    with _enter_state(new_state) as state, _install_handler(state):
        yield state


def keep_best_on_interrupt[Fit: Callable[..., Any]](fit: Fit) -> Fit:
    """Decorate an estimator's `fit`, so that it completes with the best result so far.

    It then warns of a Ctrl-C, or raises a `WorkerCrashError` with the estimator as `best_so_far`.
    A second Ctrl-C in the same fit, or within `REPEAT_SECONDS` in any fit, is raised at once.
    """

    @wraps(fit)
    def wrapper(estimator: Any, *arguments: Any, **options: Any) -> Any:
        # A program with its own handler, such as the command line, reports Ctrl-C itself.
        handler = signal.getsignal(signal.SIGINT)
        escalates = handler is signal.default_int_handler or not callable(handler)
        state = InterruptState(is_fit=True, escalates=escalates)
        with _enter_state(state), _install_handler(state) if escalates else ExitStack():
            result = fit(estimator, *arguments, **options)
        if state.crash is not None:
            vars(state.crash)["best_so_far"] = estimator
            state.crash.add_note("The estimator is fitted with the best result so far.")
            raise state.crash
        if state.is_interrupted and escalates:
            warnings.warn(
                f"{type(estimator).__name__}.fit was interrupted by Ctrl-C and keeps its best "
                f"result so far. Press Ctrl-C again within {REPEAT_SECONDS} s to stop the program.",
                stacklevel=2,
            )
        return result

    return cast(Fit, wrapper)


@contextmanager
def _enter_state(state: InterruptState) -> Iterator[InterruptState]:
    """Ctrl-C is meant for the whole job, so an enclosing state takes precedence over `state`."""
    state = _active_state.get() or state
    with _active_state.set(state):
        yield state


@contextmanager
def _install_handler(state: InterruptState) -> Iterator[None]:
    previous = signal.getsignal(signal.SIGINT)
    is_main_thread = threading.current_thread() is threading.main_thread()
    # Only the main thread may set handlers, and a program that ignores SIGINT means it.
    if not is_main_thread or previous in (None, signal.SIG_IGN):
        yield
        return
    signal.signal(signal.SIGINT, state.handle_signal)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
