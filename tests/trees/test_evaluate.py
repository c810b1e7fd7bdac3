import numpy as np
import pytest

from gpkit.operators.table import OPERATORS
from gpkit.trees.evaluate import columns_of, evaluate_all
from gpkit.trees.nodes import constant, function, tree_of, variable

VALUES = (0.7, -2.5, 0.0)
ROW_COUNT = 600  # several blocks, and a partial one


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("operator", OPERATORS, ids=lambda operator: operator.name)
def test_constant_subtree_equals_the_same_subtree_of_constant_columns(operator, dtype):
    X = np.column_stack([np.tile(VALUES, (ROW_COUNT, 1)), np.arange(ROW_COUNT)])

    def evaluate_trees(leaves):
        subtree = [*leaves[: operator.arity], function(operator.name)]
        trees = [
            subtree,
            [*subtree, function("exp"), *subtree, function("sub")],
            [*subtree, variable(3), function("mul"), *subtree, function("sin"), function("sub")],
        ]
        return evaluate_all([*map(tree_of, trees)], columns_of(X, dtype))

    expected = evaluate_trees([*map(variable, range(len(VALUES)))])
    np.testing.assert_array_equal(evaluate_trees([*map(constant, VALUES)]), expected)
