import numpy as np
import pytest

from gpkit.algebra.finite import find_tied_constants, rewrite_without_infinities
from gpkit.expression import Expression
from gpkit.operators.table import DEFAULT_FUNCTIONS
from gpkit.trees.evaluate import evaluate
from gpkit.trees.nodes import subtree_start

X = np.column_stack([np.linspace(0, 4, 41), np.linspace(4, 0, 41)])


def rewrite_text(text, functions=DEFAULT_FUNCTIONS, rows=X):
    tree = rewrite_without_infinities(Expression.parse(text, ["x", "z"]).tree, rows, functions)
    return None if tree is None else Expression(tree, ["x", "z"])


@pytest.mark.parametrize(
    ("text", "repeated_count"),
    [
        ("1/(x**(-1.6) + 0.3)", 1),
        ("2.5/(x**(-1.6) + 0.3)", 0),
        ("2.5/(x**(-1.6) + 0.3) + 0.7", 0),
        ("2.5*z/(1 + (1.2/x)**1.6)", 0),
        ("pi*2.5/(1/x + 0.3)", 0),
        ("1/(1.5/x + 2.5/z + 0.3)", 0),
        ("2.5/(x**(-1.6) + 0.3) + 1.5/(z**(-0.6) + 0.2)", 0),
        ("sqrt(1/(1/x**2 + 0.3))", 0),
        ("2.5/(1/x + 0.3)**2", 0),
        ("2.5/(1 + exp(0.4 - 1.6*log(x)))", 0),
        ("exp(1.6*log(x))", 0),
        ("1/(1 + exp(800.0*x))", 0),
        ("1/(1 + exp(800.0*(x - 2.01)))", 0),
        ("0.5 + 2.5/(1 + exp(800.0*(x - z)))", 0),
        ("2.5/(1 + exp(900.0*(x - pi)))", 0),
    ],
)
def test_rewritten_formula_is_equal_and_finite_throughout(text, repeated_count):
    original, rewritten = Expression.parse(text, ["x", "z"]), rewrite_text(text)
    assert rewritten.evaluate(X) == pytest.approx(original.evaluate(X), rel=1e-9, abs=1e-12)
    tree = rewritten.tree
    for root in range(len(tree)):
        assert np.isfinite(evaluate(tree[subtree_start(tree, root) : root + 1], X)).all()
    assert len(rewritten.constants) == len(original.constants) + repeated_count
    assert len(set(find_tied_constants(tree))) == len(original.constants)


@pytest.mark.parametrize("text", ["x", "1/((x + 1)**(-1.6) + 0.3)", "if_else(x > 0, log(x), 0)"])
def test_finite_formula_is_returned_unchanged(text):
    tree = Expression.parse(text, ["x", "z"]).tree
    assert rewrite_without_infinities(tree, X, DEFAULT_FUNCTIONS) is tree


@pytest.mark.parametrize("text", ["exp(-2.5/x)", "log(x)", "if_else(z > 1, log(x), 0)"])
def test_formula_without_a_finite_form_gives_none(text):
    assert rewrite_text(text, [*DEFAULT_FUNCTIONS, "if_else", "gt"]) is None


def test_only_the_given_functions_are_used():
    functions = [name for name in DEFAULT_FUNCTIONS if name != "tanh"]
    assert rewrite_text("1/(1 + exp(800.0*(x - z)))", functions) is None


def test_last_row_of_a_long_table_is_checked():
    rows = np.ones((40_000, 2))
    rows[-1] = 0
    assert rewrite_text("1/(1/x + 0.5)", rows=rows).format() == "x/(1 + 0.5*x)"
