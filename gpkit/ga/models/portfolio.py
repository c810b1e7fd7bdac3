"""Share work among operators by their recent success."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpkit._jit import kernel

# The part of the work that is spread evenly, so that an operator out of favour can come back.
_EVEN_SHARE = 0.1
# How much of an operator's record is left after a generation.
_MEMORY = 0.97
# Credited to the first operator every generation, so that it leads while nothing gains.
_HEAD_START = 0.05


class Portfolio:
    """Operators that share the work by the square of their recent gain for each evaluation."""

    def __init__(self, operators: list[Callable[..., Any]]) -> None:
        self.operators = operators
        self.gains, self.evaluations = np.zeros((2, len(operators)))
        self.dealt = np.empty(0, np.intp)

    def deal(self, count: int, rng: np.random.Generator) -> list[tuple[Callable[..., Any], slice]]:
        """Give each operator its rows, which are adjacent so that they need no copying."""
        if len(self.operators) == 1:
            return [(self.operators[0], slice(0, count))]
        self.dealt, bounds = np.empty(count, np.intp), np.empty((len(self.operators), 2), np.intp)
        _deal(self.gains, self.evaluations, rng.random(count + 1), self.dealt, bounds)
        hands = zip(self.operators, bounds.tolist(), strict=True)
        return [(operator, slice(start, end)) for operator, (start, end) in hands if start < end]

    def reward(self, gains: np.ndarray, new: np.ndarray) -> None:
        """Enter what each child gained, and whether it cost an evaluation."""
        if len(self.operators) > 1:
            _reward(self.gains, self.evaluations, self.dealt, gains, new)


@kernel
def measure_gains(
    costs: np.ndarray, parents: np.ndarray, quartile: float, new: np.ndarray, gains: np.ndarray
) -> None:
    """A child gains by as much as it beats both its parents and the best quarter."""
    total = 0.0
    for child in range(len(costs)):
        gain = min(parents[child], quartile) - costs[child]
        gains[child] = gain if new[child] and 0 < gain < np.inf else 0.0
        total += gains[child]
    # Each generation counts alike, or the large gains of the first few would rule for good.
    for child in range(len(costs)):
        gains[child] = gains[child] / total if total > 0 else 0.0


@kernel
def _deal(
    gains: np.ndarray, spent: np.ndarray, draws: np.ndarray, dealt: np.ndarray, bounds: np.ndarray
) -> None:
    count, total = len(gains), 0.0
    for operator in range(count):
        total += (gains[operator] / (spent[operator] + 1)) ** 2 + 1e-30
    row, edge = 0, 0.0
    for turn in range(count):
        # The first to be served varies, or each crossover would always meet the same mutation.
        operator = (turn + int(draws[-1] * count)) % count
        merit = ((gains[operator] / (spent[operator] + 1)) ** 2 + 1e-30) / total
        start, edge = edge, edge + _EVEN_SHARE / count + (1 - _EVEN_SHARE) * merit
        bounds[operator, 0] = row
        for draw in draws[:-1]:
            if start <= draw and (draw < edge or turn == count - 1):
                dealt[row] = operator
                row += 1
        bounds[operator, 1] = row


@kernel
def _reward(
    record: np.ndarray, spent: np.ndarray, dealt: np.ndarray, gains: np.ndarray, new: np.ndarray
) -> None:
    for operator in range(len(record)):
        record[operator] *= _MEMORY
        spent[operator] *= _MEMORY
    record[0] += _HEAD_START
    for child in range(len(gains)):
        operator = dealt[child * len(dealt) // len(gains)]  # a crossover's row is two children
        record[operator] += gains[child]
        spent[operator] += new[child]
