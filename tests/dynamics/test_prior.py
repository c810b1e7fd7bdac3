"""The prior over systems."""

import numpy as np
import pytest

from gpkit import DEFAULT_FUNCTIONS, Expression
from gpkit.dynamics.prior import SystemPrior
from gpkit.dynamics.system import System
from gpkit.fitting.dataset import Dataset
from gpkit.fitting.losses import Loss
from gpkit.fitting.scoring.evidence import Evidence
from gpkit.search.problem import Problem


@pytest.mark.parametrize(
    ("likelier", "other"),
    [
        (["-0.4*x*y", "0.4*x*y"], ["-0.4*x*y", "0.7*x*y"]),
        (["-0.4*x*y", "0.7*x*y"], ["-0.4*x*y", "0.7*x*z"]),
        (["0.4*y/(x + 2.5)", "0.7*z/(x + 2.5)"], ["0.4*y/(x + 2.5)", "0.7*z/(y + 2.5)"]),
        (["0.4*x - 0.7*x*y", "0", "0"], ["0.4*z - 0.7*x*y", "0", "0"]),
        (["0.4*sin(x)", "0.7*cos(x)"], ["0.4*sin(x)", "0.7*cos(y)"]),
    ],
)
def test_shared_parts_are_priced_once(likelier, other):
    problem = Problem(Dataset(np.eye(3), np.ones(3), np.ones(3)), Loss(), DEFAULT_FUNCTIONS, 60)
    constant_cost = Evidence(30, 3, 1, 0, 2).constant_cost  # a tie saves this, on 30 rows

    def compute_cost(texts):
        trees = [Expression.parse(text, ["x", "y", "z"]).tree for text in texts]
        form_cost = SystemPrior(problem, 3).compute_cost([*map(problem.algebra.of_tree, trees)])
        return form_cost + constant_cost * len(System.create(trees).parameters)

    assert compute_cost(likelier) < compute_cost(other)
