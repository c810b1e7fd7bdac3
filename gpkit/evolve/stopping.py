"""When a run ends, and what its next step may spend."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any


@dataclass(frozen=True)
class Allowance:
    """What one step may still spend. `deadline` is on `time.monotonic()`; inf is unlimited."""

    evaluations: float = math.inf
    deadline: float = math.inf


@dataclass(frozen=True)
class Stop:
    """Limits of a run; the first one met ends it, and None is no limit.

    `max_evaluations` counts all that the engine has spent, in earlier runs too. `max_time` is in
    seconds. `target` is a cost that is low enough. `stagnation` is a number of steps in a row that
    find nothing better.
    """

    max_evaluations: int | None = None
    max_time: float | None = None
    max_steps: int | None = None
    target: float | None = None
    stagnation: int | None = None

    def __post_init__(self) -> None:
        for name in ("max_evaluations", "max_steps", "stagnation"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, whole_number(name, getattr(self, name)))
        if self.max_time is not None and not (_is_number(self.max_time) and self.max_time > 0):
            raise ValueError(
                f"max_time must be a positive number of seconds, not {self.max_time!r}"
            )
        if self.target is not None and not _is_number(self.target):
            raise ValueError(f"target must be a number, not {self.target!r}")

    def allowance(self, evaluations: int, started: float) -> Allowance:
        """Say what is left after `evaluations`, in a run that began at `started`."""
        return Allowance(
            max(0, (self.max_evaluations or math.inf) - evaluations),
            started + (self.max_time or math.inf),
        )

    def reason(
        self, *, best: float, evaluations: int, seconds: float, steps: int, idle_steps: int
    ) -> str | None:
        """Name the limit that has been met, if any."""
        if self.target is not None and best <= self.target:
            return "target"
        spent = {
            "max_evaluations": evaluations,
            "max_steps": steps,
            "stagnation": idle_steps,
            "max_time": seconds,
        }
        met = (name for name, used in spent.items() if used >= (getattr(self, name) or math.inf))
        return next(met, None)


def whole_number(name: str, value: Any, least: int = 1) -> int:
    """Check a count given by the user. 1e6 is a whole number too."""
    if type(value) is int and value >= least:  # operators check on every call
        return value
    if not (_is_number(value) and least <= value < math.inf and value == int(value)):
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and not math.isnan(value)
