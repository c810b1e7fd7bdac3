"""The cost of a fitted frequency: there are many to choose from, and a grid cannot resolve all."""

import math

import numpy as np

from gpkit.operators.table import OPCODES
from gpkit.trees.evaluate import evaluate
from gpkit.trees.nodes import CONSTANT, Floats, Node, Tree, fold, tree_of, variables_of

_PERIODIC = {OPCODES[name] for name in ("sin", "cos", "tan")}
_SUMS = {OPCODES["add"], OPCODES["sub"]}
_ROW_COUNT = 128
_ALIAS_COST_PER_ROW = 3  # more than any but a nearly exact fit can gain
# Far from the origin a frequency can supply any phase, so omitting the phase saves nothing.
_MISSING_PHASE_EXPONENT = 3


class OscillationCheck:
    def __init__(self, X: Floats, observation_count: float, origins: Floats) -> None:
        """`origins` were subtracted from the columns of `X`."""
        self._origins = origins
        self._X, self._alias_cost = X, _ALIAS_COST_PER_ROW * observation_count
        self._spacings: dict[int, float] = {}

    def compute_cost(self, tree: Tree) -> float:
        if _PERIODIC.isdisjoint(tree["op"].tolist()):
            return 0.0
        costs: list[float] = []

        def visit(node: Node, children: list[list[Node]]) -> list[Node]:
            if node[0] in _PERIODIC:
                costs.append(self._compute_angle_cost(tree_of(children[0])))
            return [*(part for child in children for part in child), node]

        fold(tree, visit)
        return float(np.nan_to_num(sum(costs)))

    def _get_spacing(self, column: int) -> float:
        if column not in self._spacings:
            gaps = np.diff(np.unique(self._X[:, column]))
            self._spacings[column] = float(gaps.min()) if len(gaps) else 0.0
        return self._spacings[column]

    def _compute_angle_cost(self, angle: Tree) -> float:
        rows = self._X[:_ROW_COUNT]
        radians = evaluate(angle, rows)
        for column in variables_of(angle):
            moved = rows.copy()
            moved[:, column] += self._get_spacing(column)
            if np.median(np.abs(evaluate(angle, moved) - radians)) > math.pi:
                return self._alias_cost
        if CONSTANT not in angle["op"]:
            return 0.0
        span = float(np.ptp(radians)) + math.pi
        magnitude = float(np.abs(evaluate(angle, rows + self._origins)).max())
        has_phase = angle["op"][-1] in _SUMS and angle["op"][-2] == CONSTANT
        phase_cost = (
            0 if has_phase else _MISSING_PHASE_EXPONENT * math.log(max(magnitude / span, 1))
        )
        return math.log(span / math.pi) + phase_cost
