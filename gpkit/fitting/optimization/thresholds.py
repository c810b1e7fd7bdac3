"""Steps and breakpoints among a form's parameters, and trial values for them.

The loss is flat or has a local minimum between each two rows, so the gaps are tried one by one.
"""

from typing import NamedTuple

import numpy as np

from gpkit.fitting.optimization.problem import FitProblem
from gpkit.fitting.optimization.subtrees import Subtree, iterate_arguments
from gpkit.trees.nodes import Floats

_SWITCHES = ("lt", "le", "gt", "ge", "min", "max", "abs", "if_else")
_NEWTON_STEPS, _RESOLUTION = 8, 1e-12  # a gap that is narrower, relative to its ends, is rounding
# A long table is scanned at evenly spread gaps, and ever more densely near the current value.
_SPREAD_COUNT = 128
_OFFSETS = np.unique(np.append(np.arange(17), (16 * 1.5 ** np.arange(32)).astype(int)))
_PAIRED_MOVES = (
    (0.5, 0.5),
    (0.5, -0.5),
    (1, -1),
)  # for a centre and half-width, or an edge and width


class Threshold(NamedTuple):
    parameter: int
    margins: list[Subtree]  # each switches the form where it changes sign

    def list_gaps(self, problem: FitProblem, values: Floats, is_per_group: bool) -> Floats:
        """Return intervals of the parameter in which no row switches, in ascending order.

        The shape is (2, gaps, groups), with one group for a shared parameter. Gaps may repeat.
        """
        crossings = np.array([self._find_crossings(m, problem, values) for m in self.margins])
        groups = problem.list_group_rows() if is_per_group else [np.arange(len(problem.data))]
        bounds, gaps = problem.parameter_map.bounds[:, self.parameter], []
        for rows, value in zip(groups, values[:, self.parameter], strict=False):
            own = crossings[:, rows]
            ends = np.unique(own[np.isfinite(own)].clip(*bounds))
            indices = np.flatnonzero(np.diff(ends) > _RESOLUTION * np.abs(ends[1:]))
            if len(indices) > 2 * _SPREAD_COUNT:
                near = np.searchsorted(ends[indices + 1], value) + np.append(-_OFFSETS, _OFFSETS)
                spread = np.linspace(0, len(indices) - 1, _SPREAD_COUNT).astype(int)
                indices = indices[np.unique(np.append(near.clip(0, len(indices) - 1), spread))]
            gaps.append(ends[[indices, indices + 1]] if len(indices) else np.full((2, 1), value))
        positions = np.arange(max(own.shape[1] for own in gaps))
        return np.stack([own.take(positions, axis=1, mode="clip") for own in gaps], axis=-1)

    def create_trials(self, values: Floats, gaps: Floats) -> Floats:
        """Combine `values` with the midpoint of each gap."""
        trials = np.repeat(values[None], gaps.shape[1], axis=0)
        trials[..., self.parameter] = gaps.mean(axis=0)
        return trials

    def create_paired_trials(self, values: Floats, gaps: Floats, partner: int) -> Floats:
        """Move one edge of a window whose position and width both set its edges."""
        changes, trials = gaps.mean(axis=0) - values[:, self.parameter], []
        for own_share, partner_share in _PAIRED_MOVES:
            moved = np.repeat(values[None], len(changes), axis=0)
            moved[..., self.parameter] += own_share * changes
            moved[..., partner] += partner_share * changes
            trials.append(moved)
        return np.concatenate(trials)

    def _find_crossings(self, margin: Subtree, problem: FitProblem, values: Floats) -> Floats:
        """The value of the parameter at which each row switches, by Newton's method."""
        rows, X, parameter = values[problem.codes], problem.data.X, self.parameter
        for _ in range(_NEWTON_STEPS):
            step = margin.evaluate(X, rows) / margin.differentiate(X, rows, parameter)
            rows[:, parameter] -= step
            if not (np.abs(step) > _RESOLUTION * np.abs(rows[:, parameter])).any():
                break
        return rows[:, parameter]


def find_thresholds(problem: FitProblem) -> list[Threshold]:
    margins: dict[int, list[Subtree]] = {}
    for margin in iterate_arguments(problem.tree, problem.parameter_map, _SWITCHES):
        for parameter in margin.parameters:
            margins.setdefault(parameter, []).append(margin)
    return [Threshold(*item) for item in margins.items()]
