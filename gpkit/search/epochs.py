"""How long the epochs between barriers are, and how each divides its work."""

import math
from enum import Enum, auto
from typing import NamedTuple

# Lengths are evaluations for each share. Epochs double at first. With annealing they then stay
# short, so that a law soon reaches the solver, and grow with the run, to give many cores tasks.
FIRST_EPOCH, _LONGEST_MIGRATION_EPOCH = 256, 6144
_SHORT_EPOCH, _EPOCH_GROWTH, _LONGEST_EPOCH = 1024, 0.15, 24_576
# For so long, a precise target is taken for exact even if the fit is coarse. It may also be a
# quantity that was computed from measurements.
EXACT_TRIAL_LENGTH = 16_000


class WorkSplit(NamedTuple):
    """The fractions of their shares that the solver and the islands keep.

    Scans get their fraction of the rest, if the search has any, and annealing gets what is left.
    All are sums of powers of 2, so that a pause leaves no rounding error in the counts of work.
    """

    solver: float = 1.0
    islands: float = 1.0
    scans: float = 0.0


class Regime(Enum):
    EXACT = auto()  # a close fit leaves smooth residuals
    AMBIGUOUS = auto()  # a precise target, whose residuals are not normal noise
    APPROXIMATE = auto()  # normal noise, or a rounded target with a coarse fit


# Up to so many evaluations for each share, the split in sixteenths. Scans and chains find exact
# laws. Only the solver and the islands weigh close rivals on all rows, as an approximation needs.
# The solver's part falls, because it finds most of its formulas early and is the most serial.
_SPLITS: dict[Regime, dict[float, tuple[float, float, float]]] = {
    Regime.EXACT: {
        2_000: (8, 1, 12),
        4_000: (4, 1, 8),
        12_000: (3, 1, 4),
        40_000: (2, 1, 3),
        125_000: (1, 1, 3),
        math.inf: (0.5, 1, 2),
    },
    Regime.AMBIGUOUS: {
        4_000: (10, 2, 11),
        12_000: (10, 4, 6),
        40_000: (5, 6, 2),
        125_000: (2, 4, 2),
        math.inf: (0.5, 4, 1),
    },
    Regime.APPROXIMATE: {
        12_000: (15, 10, 8),
        24_000: (15, 12, 4),
        48_000: (8, 16, 2),
        125_000: (4, 16, 2),
        math.inf: (1, 12, 1),
    },
}


def choose_split(elapsed: int, regime: Regime, has_exact_fit: bool) -> WorkSplit:
    """Only the solver can shorten an exact formula and end the search."""
    sixteenths = next(split for end, split in _SPLITS[regime].items() if elapsed < end)
    split = WorkSplit(*(count / 16 for count in sixteenths))
    return split._replace(solver=1) if has_exact_fit else split


def compute_migration_interval(elapsed: int) -> int:
    return min(elapsed, _LONGEST_MIGRATION_EPOCH)


def compute_annealing_epoch(elapsed: int, has_exact_fit: bool) -> int:
    grown = 0 if has_exact_fit else int(_EPOCH_GROWTH * elapsed)
    return min(elapsed, max(_SHORT_EPOCH, grown), _LONGEST_EPOCH)
