"""What the scorers have in common."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from gpkit.gp.population import Integers, Population
from gpkit.operators.table import Rule
from gpkit.trees.nodes import Floats

PYTHON_BATCH = 500  # nodes that run as Python between looks at the clock

# (m, the size of a case's error, the tolerance) -> what the case adds to standardized fitness
MEASURES: dict[str, Rule] = {
    "absolute": lambda m, error, tolerance: error,
    "squared": lambda m, error, tolerance: error * error,
    "hits": lambda m, error, tolerance: m.where(error <= tolerance, 0, 1),
}


class Scores(NamedTuple):
    """A row for each individual. `errors` has a column for each case that lexicase looks at.

    `objectives` has a column for each value of a `Score` with several objectives, and else none.
    """

    raw: Floats
    standardized: Floats
    hits: Integers
    errors: Floats
    objectives: Floats

    def take(self, indices: Integers) -> Scores:
        return Scores(*(column[indices] for column in self))  # type: ignore[arg-type]


def joined_scores(parts: Sequence[Scores]) -> Scores:
    return Scores(*map(np.concatenate, zip(*parts, strict=True)))


class Scorer(Protocol):
    batch_nodes: int  # about how many nodes to score between looks at the clock
    compiled: bool  # then threads can share the work, and otherwise only processes
    repeatable: bool  # whether a tree scored before can keep its score

    def __call__(self, population: Population) -> Scores: ...


class Table(NamedTuple):
    """Checked fitness cases, with a column of `X` for each of the set's variables."""

    X: Floats
    y: Floats
    weights: Floats
    measure: str
    tolerance: float
    sample: Integers  # the cases that lexicase looks at; none under other selection

    def scores(self, totals: Floats, hits: Integers, errors: Floats) -> Scores:
        raw = self.weights.sum() - totals if self.measure == "hits" else totals
        return Scores(raw, totals, hits, errors, np.empty((len(raw), 0)))

    @property
    def stopped_total(self) -> float:
        """The total loss of a program whose value is NaN on every case."""
        return self.weights.sum() if self.measure == "hits" else np.nan

    def losses(self, errors: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return MEASURES[self.measure](np, errors, self.tolerance)
