"""Simplifying, spelling and rewriting must not change a formula's values."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from gpkit import Expression
from gpkit.algebra.lowering import MissingOperatorError, TreeBuilder, simplify
from gpkit.algebra.normal_form import Algebra, shape_of, var
from gpkit.algebra.rewrites import CANCELLING, REGROUPING, rewrites
from gpkit.operators.table import OPERATORS
from gpkit.trees.evaluate import columns_of, evaluate, evaluate_all
from gpkit.trees.jacobian import jacobian
from gpkit.trees.nodes import CONSTANT, constant, fixed, function, tree_of, variable

NAMES = ["p", "q", "s"]  # two positive columns and a signed one
X = np.random.default_rng(0).uniform([0.5, 0.5, -2], 2, (300, 3))
UNARY = ["neg", "inv", "square", "cube", "sqrt", "exp", "log", "abs", "sin", "cos", "tanh"]
BINARY = ["add", "add", "sub", "mul", "mul", "div", "pow", "max"]

leaves = st.sampled_from(
    [*map(variable, [0, 0, 1, 1, 2, 2]), *map(constant, [0.7, -1.3, 2.9]), *map(fixed, [1, 2, 0.5])]
).map(lambda leaf: [leaf])
trees = st.recursive(
    leaves,
    lambda parts: (
        st.builds(lambda a, name: [*a, function(name)], parts, st.sampled_from(UNARY))
        | st.builds(lambda a, b, f: [*a, *b, function(f)], parts, parts, st.sampled_from(BINARY))
    ),
    max_leaves=9,
).map(tree_of)


def tame_values(tree):
    """The values, on the rows where no part of the tree is extreme and so rounding is small."""
    starts, parts = [], []
    for end, arity in enumerate(tree["arity"].tolist()):
        starts[len(starts) - arity :] = starts[len(starts) - arity :][:1] or [end]
        parts.append(np.abs(evaluate(tree[starts[-1] : end + 1], X)))
    tame = ((np.array(parts) > 1e-3) & (np.array(parts) < 1e3)).all(axis=0)
    assume(tame.any())
    return tame, evaluate(tree, X)[tame]


def simplified(text):
    return str(Expression(simplify(Expression.parse(text, NAMES).tree, [0, 1]), NAMES))


@given(trees)
def test_simplifying_keeps_values_and_never_lengthens(tree):
    tame, expected = tame_values(tree)
    simpler = simplify(tree, [0, 1])
    assert len(simpler) <= len(tree)
    np.testing.assert_allclose(evaluate(simpler, X)[tame], expected, rtol=1e-7, atol=1e-9)


@given(trees)
def test_rewriting_keeps_values(tree):
    assume(not any(OPERATORS[op].name in ("abs", "sqrt", "pow") for op in tree["op"] if op >= 0))
    (tame, expected), algebra = tame_values(tree), Algebra([0, 1])
    for form in rewrites(algebra, algebra.of_tree(tree), REGROUPING + CANCELLING):
        found = evaluate(TreeBuilder().build(form), X)[tame]
        defined = np.isfinite(found)
        np.testing.assert_allclose(found[defined], expected[defined], rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize(
    ("text", "simpler"),
    [
        ("p + p + q - q", "2*p"),
        ("p*q*p/q", "p**2"),
        ("exp(p)*exp(q)", "exp(p + q)"),
        ("log(exp(s))", "s"),
        ("sqrt(s**2)", "abs(s)"),
        ("sqrt(p**2)", "p"),
        ("cos(-s)", "cos(s)"),
        ("2.0*(3.0*p)*1", "6.0*p"),
        ("p + sin(0)", "p"),
    ],
)
def test_simplifications(text, simpler):
    assert simplified(text) == simpler


def test_spelling_finds_other_operators_or_refuses():
    form = Algebra([0]).of_tree(Expression.parse("p**3 - q", NAMES).tree)
    tree = TreeBuilder(["add", "mul"]).build(form)
    assert {OPERATORS[op].name for op in tree["op"] if op >= 0} == {"add", "mul"}
    np.testing.assert_allclose(evaluate(tree, X), X[:, 0] ** 3 - X[:, 1])
    with pytest.raises(MissingOperatorError):
        TreeBuilder(["add", "sub"]).build(form)


def test_shapes_ignore_only_free_constants():
    texts = ["2.5*sin(p) + q", "q + 0.1*sin(p)", "2*sin(p) + q", "2.5*cos(p) + q", "2.5*sin(q) + p"]
    shapes = [shape_of(Algebra().of_tree(Expression.parse(text, NAMES).tree)) for text in texts]
    assert shapes[0] == shapes[1]
    assert len(set(shapes)) == 4


@given(trees)
def test_jacobian_matches_finite_differences(tree):
    has_kink = (tree["op"] == function("max")[0]).any()
    assume((tree["op"] == CONSTANT).any() and not has_kink)
    tame, _ = tame_values(tree)
    for slopes, place in zip(
        jacobian(tree, X).T, np.flatnonzero(tree["op"] == CONSTANT), strict=True
    ):
        up, down = tree.copy(), tree.copy()
        up["value"][place] += 1e-7
        down["value"][place] -= 1e-7
        expected = (evaluate(up, X) - evaluate(down, X))[tame] / 2e-7
        np.testing.assert_allclose(slopes[tame], expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("rows", [1, 31, 128, 129, 20_000])
def test_any_number_of_rows_in_any_layout(rows):
    table = np.random.default_rng(rows).uniform(1, 2, (rows, 3))
    table.flags.writeable = False
    tree = Expression.parse("p*exp(s) - 2.5", NAMES).tree
    expected = table[:, 0] * np.exp(table[:, 2]) - 2.5
    np.testing.assert_allclose(evaluate(tree, np.asfortranarray(table)), expected, atol=1e-13)
    single = evaluate_all([tree], columns_of(table, np.float32))[0, :rows]
    np.testing.assert_allclose(single, expected, atol=1e-5)


@pytest.mark.parametrize("exponent", [13, 40])
def test_a_large_power_without_pow_is_unspellable(exponent):
    with pytest.raises(MissingOperatorError):
        TreeBuilder(["mul", "sqrt"]).build(var(0, exponent))
