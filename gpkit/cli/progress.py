"""Follow a search as it runs: a live line on the terminal, and Ctrl-C."""

import signal
import sys
import threading
import time
from contextlib import ExitStack
from typing import Any, Self

lazy from rich.console import Console
lazy from rich.live import Live
lazy from rich.text import Text

from gpkit.cli.terminal import visible
from gpkit.evolve.loop import Report
from gpkit.expression import Expression

_REFRESH_SECONDS = 0.1
_PRESSES_TO_QUIT = 3


class Watch:
    """The `progress` of a fit. Once there is a result, Ctrl-C waits until it has been delivered.

    While the search itself runs, its own loop answers Ctrl-C.
    """

    def __init__(self, is_shown: bool) -> None:
        self.has_result = False
        self._is_shown = is_shown and sys.stderr.isatty()
        self._presses = 0
        self._started = self._next_refresh = time.monotonic()
        self._live: Any = None
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        is_ours = signal.getsignal(signal.SIGINT) is signal.default_int_handler
        if is_ours and threading.current_thread() is threading.main_thread():
            usual = signal.signal(signal.SIGINT, self._on_interrupt)
            self._cleanup.callback(signal.signal, signal.SIGINT, usual)
        return self

    def __exit__(self, *error: object) -> None:
        self.clear()
        self._cleanup.close()

    def _on_interrupt(self, *_: object) -> None:
        self._presses += 1
        if not self.has_result or self._presses >= _PRESSES_TO_QUIT:
            raise KeyboardInterrupt

    def __call__(self, report: Report, best: Expression | list[Expression]) -> None:
        self.has_result = True
        if self._is_shown and (now := time.monotonic()) >= self._next_refresh:
            self._next_refresh = now + _REFRESH_SECONDS
            work = f"{now - self._started:.0f} s, {report.evaluations:,} evaluations."
            lines = (
                visible(item.format()) for item in (best if isinstance(best, list) else [best])
            )
            self._show("\n".join([f"{work} Ctrl-C stops and keeps the best:", *lines]))

    def _show(self, text: str) -> None:
        if self._live is None:
            console = Console(stderr=True)
            self._live = Live(
                console=console, transient=True, auto_refresh=False, redirect_stdout=False
            )
            self._live.start()
            console.show_cursor()  # or a killed run would leave the terminal without one
        self._live.update(Text(text), refresh=True)

    def clear(self) -> None:
        if self._live is not None:
            self._live.stop()
            self._live = None
