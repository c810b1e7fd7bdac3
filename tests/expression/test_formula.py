import copy
import math
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpkit.expression import Expression
from gpkit.expression.infix import infix
from gpkit.expression.latex import latex_name
from gpkit.expression.names import RESERVED, identifiers
from gpkit.expression.structure import dot, sexpr
from gpkit.operators.table import OPERATORS
from gpkit.trees.nodes import constant, fixed, function, tree_of, variable

A, B = variable(0), variable(1)
ADD, SUB, MUL, DIV, NEG, POW = map(function, ["add", "sub", "mul", "div", "neg", "pow"])


@pytest.mark.parametrize(
    ("nodes", "text"),
    [
        ([fixed(1 / (4 * math.pi)), A, B, DIV, MUL], "a/(4*pi*b)"),
        ([A, B, DIV, fixed(1 / (4 * math.pi)), MUL], "a/(4*pi*b)"),
        ([A, constant(-2.5), B, MUL, ADD], "a - 2.5*b"),
        ([A, constant(-2.5), SUB], "a + 2.5"),
        ([A, fixed(1.5), POW], "a**(3/2)"),
        ([fixed(1 / math.sqrt(2 * math.pi))], "1/sqrt(2*pi)"),
        ([fixed(-4 * math.pi**2), A, MUL], "-4*pi**2*a"),
        ([fixed(1000.0), fixed(0.37), fixed(0.0), ADD, MUL], "1000*(0.37 + 0)"),
        ([A, NEG, function("square")], "(-a)**2"),
        ([A, function("square"), NEG], "-a**2"),
        ([A, A, B, ADD, NEG, ADD], "a - (a + b)"),
        ([A, A, B, DIV, DIV], "a*b/a"),
        ([A, B, function("inv"), MUL], "a/b"),
        ([A, B, function("pmul"), A, function("pdiv")], "pdiv(a*b, a)"),
        ([A, B, function("lt"), A, function("and"), B, ADD], "and_(a < b, a) + b"),
        ([constant(0.1 + 0.2)], "0.30000000000000004"),
    ],
)
def test_prints_as_people_write(nodes, text):
    expression = Expression(tree_of(nodes), ["a", "b"])
    assert str(expression) == text == str(Expression.parse(text))


def test_format_rounds_each_constant_and_keeps_names():
    expression = Expression.parse("'T (K)'**2*5.45678e-10 + (1234.5678 + 0.5*lambda)")
    assert expression.format(3) == '5.46e-10*"T (K)"**2 + 1230 + 0.5*lambda'
    assert expression.format([2, 6, 1]) == '5.5e-10*"T (K)"**2 + 1234.57 + 0.5*lambda'
    assert Expression.parse("2*x").format([]) == "2*x"
    for digits in (0, [1, 2], 2.5):
        with pytest.raises(ValueError, match="digits must be"):
            expression.format(digits)


def test_latex():
    expression = Expression.parse("6.6743e-11*m1*m_b/(4*pi*r**2) - sqrt(lambda)")
    assert expression.latex(3) == (
        r"\frac{6.67 \times 10^{-11} \, m_{1} \, m_{b}}{4 \, \pi \, r^{2}} - \sqrt{\lambda}"
    )
    assert latex_name(r"\input{a}%") == r"\mathrm{{\backslash}input\{a\}\%}"
    assert [latex_name(name) for name in ("E", "Δp")] == ["E", r"\mathrm{{\Delta}p}"]


def test_users_primitives_print_under_their_names():
    move, both = (len(OPERATORS), 0, 0, 0.0), (len(OPERATORS) + 1, 2, 0, 0.0)
    tree, primitives = tree_of([move, A, fixed(2.0), MUL, both]), ["move", "prog2"]
    assert infix(tree, ["x"], primitives) == "prog2(move, x*2)"
    assert sexpr(tree, ["x"], primitives) == "(prog2 move (mul x 2))"
    assert 'n4 [label="prog2", shape=ellipse];\n  n4 -> n0;' in dot(tree, ["x"], primitives)


@given(st.lists(st.text(max_size=4) | st.sampled_from(["pi", "pi_", "a b", "a_b"]), unique=True))
def test_any_names_get_distinct_identifiers_and_read_back(names):
    safe = identifiers(names)
    assert len(set(safe) - RESERVED) == len(names)
    for index, identifier in enumerate(safe):
        assert compile(identifier, "", "eval").co_names == (identifier,)
        expression = Expression(tree_of([variable(index)]), names)
        assert Expression.parse(str(expression), names) == expression


def test_safe_names_keep_their_spelling():
    expression = Expression.parse("1", ["T (K)", "T_K", "lambda", "1", "E", "Δp"])
    assert list(expression.identifiers.values()) == ["T_K_2", "T_K", "lambda_", "x_1", "E", "Δp"]


def test_is_an_immutable_value():
    tree = tree_of([constant(2.5), B, MUL, fixed(1.0), ADD])
    expression = Expression(tree, [7, "b"])
    tree["value"] = expression.tree["value"] = 0
    assert (expression.size, expression.constants) == (5, (2.5,))
    assert (expression.names, expression.variables) == (("7", "b"), ("b",))
    with pytest.raises(AttributeError):
        expression.names = ("a", "b")
    saved = pickle.dumps(expression)
    assert len(saved) < 200
    assert len({expression, pickle.loads(saved), copy.deepcopy(expression)}) == 1
    assert expression.with_constants([3.0]) == Expression.parse("3.0*b + 1", [7, "b"]) != expression


@pytest.mark.parametrize(
    "text", ["", "add", "$0 $0", "$0 add $0", "$2", "$-1", "$99999999999", "os.system", "=", None]
)
def test_malformed_trees_are_refused(text):
    with pytest.raises(ValueError, match=r"tree|not an operator"):
        Expression.from_postfix(text, ["a", "b"])


def test_evaluates_arrays_frames_and_mappings():
    expression = Expression.parse("c - 2*'T (K)'", ["T (K)", "unused", "c"])
    frame = pd.DataFrame({"c": [10, 20], "note": ["x", "y"], "T (K)": [1.0, 2.0]})
    before = frame.copy()
    for X in (frame, [[1, 0, 10], [2, 0, 20]], {"T (K)": [1, 2], "c": np.array([10, 20])}):
        assert expression.evaluate(X).tolist() == [8, 16]
    pd.testing.assert_frame_equal(frame, before)
    assert expression.evaluate({"T (K)": 1, "c": [10, 20]}).tolist() == [8, 18]
    assert expression.evaluate(frame[:0]).shape == (0,)
    assert Expression.parse("2.5").evaluate(frame).tolist() == [2.5, 2.5]
    assert Expression.parse("`1`*2").evaluate(pd.DataFrame([[3, 4]])).tolist() == [8]


def test_integer_columns_do_not_overflow():
    X = np.full((1, 2), 100_000, np.int32)
    assert Expression.parse("x0*x1").evaluate(X) == 1e10


def test_undefined_rows_are_nan():
    values = Expression.parse("log(x) + 1/(x - 2)").evaluate([-1, 0, 1, 2, math.nan])
    np.testing.assert_array_equal(values, [math.nan, math.nan, -1, math.nan, math.nan])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ({"mass": [1], "speeds": [1]}, "no column 'speed'. Did you mean 'speeds'"),
        ({"mass": [1], "speed": [1, 2]}, "differ in length"),
        ({"mass": ["heavy"], "speed": [1]}, "'mass' must hold only real numbers"),
        (pd.DataFrame([[1, 2, 3]], columns=["mass", "speed", "mass"]), "must name one column"),
        (np.ones((2, 3)), "rows by 2 columns"),
        (np.ones((2, 2), complex), "real numbers"),
    ],
)
def test_bad_data_is_named(X, message):
    with pytest.raises(ValueError, match=message):
        Expression.parse("mass*speed").evaluate(X)


def test_deep_trees_print_and_save():
    expression = Expression(tree_of([A, *[B, ADD, function("sin")] * 1000]), ["a", "b"])
    assert pickle.loads(pickle.dumps(expression)) == Expression.parse(str(expression)) == expression
    for text in (expression.format(), expression.latex(), expression.sexpr(), expression.dot()):
        assert text.count("sin") == 1000


def test_printing_imports_nothing_slow():
    code = """if True:
        import sys
        from gpkit.expression import Expression
        import gpkit.fitting.uncertainty
        e = Expression.parse("2.5*x/(4*pi)")
        str(e), e.format(), e.latex(), e.export("sympy")
        print({"sympy", "pandas", "scipy.special", "scipy.optimize"} & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
