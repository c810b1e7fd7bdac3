"""A probability is found as a formula for its log-odds, which no constants can push past 0 or 1."""

from dataclasses import replace

import numpy as np

from gpkit.fitting.dataset import Dataset
from gpkit.fitting.losses import Loss
from gpkit.search.problem import Problem
from gpkit.trees.evaluate import evaluate
from gpkit.trees.nodes import Tree, constant, fixed, function, tree_of, variables_of

_NUMERATOR, _DENOMINATOR = [fixed(1), fixed(1)], [*map(function, ("exp", "add", "div"))]
_RIDGE = 0.01  # over the number of trials: a prior under which log-odds are about ±10
_MIN_SIZE = 5  # of the log-odds: a line


def create_logistic_loss(trial_count: float) -> Loss:
    return Loss("logistic", _RIDGE / trial_count)


class LogitLink:
    """The derived problem finds the log-odds g of failure, so that the result is 1/(1 + exp(g))."""

    def __init__(self, problem: Problem) -> None:
        data, size = problem.data, problem.max_size - len(_NUMERATOR + _DENOMINATOR)
        loss = create_logistic_loss(data.observation_count / (data.min_dispersion or 1))
        self.problem = replace(
            problem, data=self.apply(data), loss=loss, max_size=size, link=self.invert
        )

    @staticmethod
    def can_apply(problem: Problem) -> bool:
        has_room = problem.max_size >= _MIN_SIZE + len(_NUMERATOR + _DENOMINATOR)
        return has_room and problem.allows_functions("add", "div", "exp")

    @staticmethod
    def apply[Rows: Dataset](data: Rows) -> Rows:
        return replace(data, y=1 - data.y)

    @staticmethod
    def invert(tree: Tree) -> Tree:
        linked = tree_of([*_NUMERATOR, *tree.tolist(), *_DENOMINATOR])
        return (
            linked
            if variables_of(tree)
            else tree_of([constant(evaluate(linked, np.empty((1, 0)))[0])])
        )
