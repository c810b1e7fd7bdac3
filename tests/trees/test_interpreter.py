from itertools import product

import numpy as np
import pytest

from gpkit.operators.table import OPERATORS
from gpkit.trees.evaluate import evaluate
from gpkit.trees.interpreter import interpret_tree
from gpkit.trees.nodes import constant, function, tree_of, variable

VALUES = [0.0, -0.0, 1e-12, 0.5, -0.5, 1, -1, 2, -3, 2.5, 90, 1e308, np.inf, -np.inf, np.nan]


@pytest.mark.parametrize("operator", OPERATORS, ids=lambda operator: operator.name)
def test_each_operator_agrees_with_the_compiled_evaluator(operator):
    X = np.array(list(product(VALUES, repeat=operator.arity)))
    tree = tree_of([*map(variable, range(operator.arity)), function(operator.name)])
    np.testing.assert_allclose(interpret_tree(tree, X), evaluate(tree, X), rtol=1e-12)


def test_a_constant_has_a_value_for_each_row():
    assert interpret_tree(tree_of([constant(2.5)]), np.empty((3, 0))).tolist() == [2.5] * 3
