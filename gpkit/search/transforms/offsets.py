"""Columns such as time stamps vary little beside their magnitude, so they get a shifted copy."""

import math
from dataclasses import replace

import numpy as np

from gpkit.search.problem import Problem
from gpkit.trees.nodes import Tree, fixed, function, tree_of, variable, variables_of
from gpkit.trees.substitution import substituted

_MIN_DISTANCE = 200  # from zero, in ranges of the column


class InputOffsets:
    def __init__(self, problem: Problem, is_enabled: bool = True) -> None:
        X = problem.data.X
        low, spans = X.min(axis=0), np.ptp(X, axis=0)
        is_distant = (spans > 0) & (np.abs(low) > _MIN_DISTANCE * spans)
        columns = np.flatnonzero(is_distant & is_enabled & problem.allows_functions("sub")).tolist()
        offsets = [round(float(low[c]), -math.floor(math.log10(spans[c]))) for c in columns]
        self._differences = {
            problem.feature_count + k: tree_of([variable(column), fixed(offset), function("sub")])
            for k, (column, offset) in enumerate(zip(columns, offsets, strict=True))
        }
        self.problem = problem
        if columns:
            origins = [0.0] * problem.feature_count + offsets
            data = replace(problem.data, X=np.hstack([X, X[:, columns] - offsets]))
            self.problem = replace(problem, data=data, restore_columns=self.invert, origins=origins)

    def invert(self, tree: Tree) -> Tree:
        unchanged = {column: tree_of([variable(column)]) for column in variables_of(tree)}
        return substituted(tree, unchanged | self._differences)
