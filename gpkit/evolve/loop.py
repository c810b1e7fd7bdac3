"""The run loop that drives every engine."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from gpkit.evolve.interrupts import defer_interrupts
from gpkit.evolve.stopping import Allowance, Stop


@dataclass(frozen=True)
class Report:
    """An engine's evaluations and best cost so far, and its population's mean cost and diversity.

    An engine ends the run by giving a reason of its own in `finished`.
    """

    evaluations: int
    best: float
    mean: float | None = None
    diversity: float | None = None
    finished: str | None = None


class Engine(Protocol):
    """A search that advances in short steps."""

    def step(self, allowance: Allowance) -> None:
        """Do one step's work, or as much of it as the allowance covers."""

    def report(self) -> Report:
        """Describe the search. Also called before the first step, when `best` is inf or NaN."""


@dataclass(frozen=True)
class Outcome:
    """One report for each finished step, and why the run ended.

    `reason` is a field name of `Stop`, "interrupted", "error", "callback" or the engine's own.
    """

    history: list[Report]
    reason: str
    seconds: float


def run(
    engine: Engine,
    stop: Stop,
    on_step: Callable[[Report], object] | None = None,
    is_replaying: Callable[[], bool] | None = None,
) -> Outcome:
    """Step `engine`, at least once, until a limit is met or `on_step` returns True.

    Ctrl-C ends the run when the step ends, and a second Ctrl-C at once. The clock starts
    again at each step for which `is_replaying` is true: those only restore a saved run.
    """
    started = time.monotonic()
    history: list[Report] = []
    reason, idle_steps = None, 0
    with defer_interrupts() as interrupts, interrupts.catch_interrupts():
        report = engine.report()
        while reason is None:
            is_replayed = is_replaying is not None and is_replaying()
            if is_replayed:
                started = time.monotonic()
            before = math.inf if math.isnan(report.best) else report.best
            engine.step(stop.allowance(report.evaluations, started))
            report = engine.report()
            history.append(report)
            idle_steps = 0 if report.best < before else idle_steps + 1
            called_off = on_step is not None and on_step(report) is True
            limit = stop.reason(
                best=report.best,
                evaluations=report.evaluations,
                seconds=0.0 if is_replayed else time.monotonic() - started,
                steps=len(history),
                idle_steps=idle_steps,
            )
            if interrupts.is_interrupted:
                break
            reason = report.finished or limit or ("callback" if called_off else None)
    reason = reason or ("error" if interrupts.crash else "interrupted")
    return Outcome(history, reason, time.monotonic() - started)
