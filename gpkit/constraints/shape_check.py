"""Bounds and monotonicity over the box that the data spans, checked by searching for a violation.

Thousands of points are tried, many on the corners and faces, and the search then refines the
worst of them. The points are fixed, so a formula always gets the same verdict.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gpkit.fitting.scoring.singularities import evaluate_with_boundaries
from gpkit.trees.evaluate import columns_of, evaluate, with_used_columns
from gpkit.trees.jacobian import jacobian
from gpkit.trees.nodes import Floats, Tree

_POINT_COUNT, _DATA_POINT_COUNT = 4096, 512
_RADII = (0.2, 0.05, 0.01, 2e-3, 2e-4, 1e-5)  # of each refinement, relative to a range
_WORST_POINT_COUNT, _NEIGHBOUR_COUNT = 16, 32
_SHORTEST_STEP = 1e-6
_ROUNDING = 2e-15


class Condition(NamedTuple):
    """`sign * f` is at least `sign * level` or, given a column, never falls as that rises."""

    sign: int
    level: float = 0.0
    column: int | None = None


class Probes(NamedTuple):
    """A condition at some rows, which hold only the columns that the formula uses."""

    condition: Condition
    rows: Floats
    previous_rows: Floats | None  # for monotonicity: the same rows, a step back in its column

    def compute_slack(self, compact: Tree) -> Floats:
        """How far the formula is inside the condition: negative at a violation."""
        sign, values = self.condition.sign, evaluate(compact, self.rows)
        if self.previous_rows is None:
            return sign * (values - self.condition.level)
        return sign * (values - evaluate(compact, self.previous_rows)) + _ROUNDING * np.abs(values)

    def differentiate_slack(self, compact: Tree) -> Floats:
        """The slack's derivatives by the formula's constants."""
        lower = 0 if self.previous_rows is None else jacobian(compact, self.previous_rows)
        return self.condition.sign * (jacobian(compact, self.rows) - lower)


@lru_cache(maxsize=16)
def _create_points(column_count: int) -> tuple[Floats, Floats]:
    """Points of the unit box, with one more coordinate for a step; and offsets to try near one."""
    rng, shape = np.random.default_rng(0), (_POINT_COUNT, column_count + 1)
    corners = rng.integers(2, size=shape)
    near_ends = np.abs(corners - 10 ** rng.uniform(-7, 0, shape))
    points = np.where(rng.random(shape) < 0.75, rng.random(shape), near_ends)
    points = np.where(
        rng.random(shape) < rng.choice([0, 0, 0.5, 1], (_POINT_COUNT, 1)), corners, points
    )
    points[:, -1] = rng.random(_POINT_COUNT)
    return points, rng.normal(
        size=(len(_RADII), _WORST_POINT_COUNT, _NEIGHBOUR_COUNT, column_count + 1)
    )


class ShapeCheck:
    def __init__(self, conditions: Sequence[Condition], X: Floats, y: Floats) -> None:
        self.low, self.high = X.min(axis=0), X.max(axis=0)
        self.conditions = [
            c for c in conditions if c.column is None or self.low[c.column] < self.high[c.column]
        ]
        self.data_rows = X[:: -(-len(X) // _DATA_POINT_COUNT)]
        self.target_spread = float(y.std() or np.abs(y).max() or 1)

    def find_violations(self, tree: Tree) -> list[Probes] | None:
        """The worst points of each violated condition. None for a pole or an undefined value."""
        compact, used = with_used_columns(tree, self.data_rows)
        pattern, offsets = _create_points(len(used))
        fractions = (self.data_rows - self.low)[:, used] / np.maximum(
            (self.high - self.low)[used], 1e-300
        )
        points = np.vstack([pattern, np.column_stack([fractions, pattern[: len(fractions), -1]])])
        violations = []
        with np.errstate(all="ignore"):
            values, boundaries = evaluate_with_boundaries(
                compact, columns_of(self._scale_to_box(points[:, :-1], used))
            )
            if not np.isfinite(values).all() or any(e.min() < 0 < e.max() for e in boundaries):
                return None
            for condition in self.conditions:
                if condition.column is not None and condition.column not in used:
                    continue
                worst, slack = self._find_worst(compact, used, condition, points)
                for radius, nearby in zip(_RADII, offsets, strict=True):
                    nearby = (worst[:, None] + radius * nearby).reshape(-1, len(used) + 1)
                    tried = np.vstack([worst, nearby.clip(0, 1)])
                    worst, slack = self._find_worst(compact, used, condition, tried)
                if not np.isfinite(slack).all():
                    return None
                if slack.min() < 0:
                    violations.append(self._create_probes(condition, worst, used)[0])
        return violations

    def _find_worst(
        self, compact: Tree, used: list[int], condition: Condition, points: Floats
    ) -> tuple[Floats, Floats]:
        probes, steps = self._create_probes(condition, points, used)
        slack = probes.compute_slack(compact) / steps
        slack[np.isnan(slack)] = -np.inf
        indices = np.argpartition(slack, _WORST_POINT_COUNT)[:_WORST_POINT_COUNT]
        return points[indices], slack[indices]

    def _create_probes(
        self, condition: Condition, points: Floats, used: list[int]
    ) -> tuple[Probes, Floats | float]:
        upper = points[:, :-1]
        if condition.column is None:
            return Probes(condition, self._scale_to_box(upper, used), None), 1.0
        # Short steps find a wrong slope, and long ones a jump.
        index, steps = used.index(condition.column), _SHORTEST_STEP ** points[:, -1]
        upper, lower = upper.copy(), upper.copy()
        upper[:, index] = np.maximum(upper[:, index], steps)
        lower[:, index] = upper[:, index] - steps
        return Probes(
            condition, self._scale_to_box(upper, used), self._scale_to_box(lower, used)
        ), steps

    def _scale_to_box(self, fractions: Floats, used: list[int]) -> Floats:
        low, high = self.low[used], self.high[used]
        return np.minimum(low + fractions * (high - low), high)
