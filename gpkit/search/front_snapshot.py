"""What the solver knew at the last barrier, from which chains and scans are planned."""

from typing import NamedTuple

import numpy as np

from gpkit.search.archive import Archive
from gpkit.search.problem import Problem
from gpkit.trees.nodes import Tree, variables_of

MAX_SNAPSHOT_SIZE = 100
# Cumulative probabilities of a task's columns. The remainder draw them at random.
_USED_COLUMNS, _EXPLORED_COLUMNS, _RANDOM_COLUMN_COUNT = 0.2, 0.6, 16


class FrontSnapshot(NamedTuple):
    trees: list[Tree]  # the longer part of the front, up to the best formula
    columns: list[int]  # that the solver explores

    @classmethod
    def create_from_archive(cls, archive: Archive, columns: list[int]) -> FrontSnapshot:
        max_size = min(len(archive.best.tree), MAX_SNAPSHOT_SIZE)
        front = [c.tree for c in archive.get_front() if len(c.tree) <= max_size]
        return cls(front[len(front) // 3 :], list(columns))

    def draw_columns(self, problem: Problem, rng: np.random.Generator) -> list[int]:
        """Those of the solver's best formula, those that it explores, or any."""
        choice, shuffled = rng.random(), rng.permutation(problem.varying_columns)
        if choice < _USED_COLUMNS and self.trees:
            columns = variables_of(self.trees[-1])
        else:
            columns = self.columns if choice < _EXPLORED_COLUMNS else []
        return sorted(columns or shuffled[:_RANDOM_COLUMN_COUNT].tolist())
