import itertools
import math
import pickle
import sys

import numpy as np
import pandas as pd
import pytest
import sympy

from gpkit import Expression, gp
from gpkit.gp.interpreter import on_columns
from gpkit.operators.table import OPERATORS

BUILT_IN = [operator for operator in OPERATORS if not operator.protects]
EXTREMES = [0.0, 5e-324, 1e-9, 0.5, 1.0, math.pi / 2, 800.0, 1e155, sys.float_info.max]


def mean3(a, b, c):
    return a / 3 + b / 3 + c / 3


class Counter:
    def __init__(self):
        self.count = 0

    def tick(self):
        self.count += 1
        return self.count


def forever(body):
    while True:
        try:
            body()
        except Exception:
            continue


def counting(*functions, **limits):
    tick = gp.Primitive(Counter.tick, state=True)
    return gp.PrimitiveSet([*functions, tick], ["n"], state=Counter, **limits)


@pytest.mark.parametrize("operator", BUILT_IN, ids=lambda operator: operator.name)
def test_built_ins_are_closed_and_the_same_however_they_run(operator):
    primitives = gp.PrimitiveSet([operator.name], operator.arity)
    program = primitives.program((operator.name, *primitives.variables))
    values = EXTREMES + [-value for value in EXTREMES]
    X = np.array(list(itertools.product(values, repeat=operator.arity)))
    compiled = program.evaluate(X)
    assert np.isfinite(compiled).all()
    for python in ([program(*row) for row in X], on_columns(program.tree, {}, X)):
        np.testing.assert_allclose(python, compiled, rtol=1e-12, atol=1e-15)


@pytest.mark.parametrize(
    ("primitive", "message"),
    [
        (gp.Primitive(lambda a, b: a / b, "ratio"), r"ratio\(0, 0\) raises ZeroDivisionError"),
        (gp.Primitive(lambda a: a**0.5, "root"), r"root\(-1\) gives \(.*j\)"),
        (gp.Primitive(math.exp, "grow"), r"grow\(1000\) raises OverflowError"),
        (gp.Primitive(np.log, "ln", 1, vectorized=True), r"ln\(0\) gives"),
        (gp.Primitive(np.sum, "total", 1, vectorized=True), r"total\(0\) gives"),
        (gp.Primitive(lambda a, b: a * a - b * b, "gap"), r"gap\(.*e\+308\) gives nan"),
        (gp.Primitive(lambda: "3", "word"), r"word\(\) gives '3'"),
        (gp.Primitive(lambda a: 1 / a(), "over", lazy=True), r"over\(0\) raises"),
    ],
)
def test_the_primitive_that_breaks_closure_is_named(primitive, message):
    with pytest.raises(gp.ClosureError, match=f"{primitive.name} breaks closure: {message}"):
        gp.PrimitiveSet(["add", mean3, primitive], 1)


def test_overflow_stops_at_the_largest_float():
    program = gp.PrimitiveSet([gp.Primitive(lambda a: 3 * a, "thrice")], 1).program(
        ("thrice", "x0")
    )
    assert program(1e308) == program.evaluate([1e308])[0] == sys.float_info.max


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["plus"], 1), "Unknown function 'plus'"),
        (("add", 1), "as lists"),
        ((["add"], 0), "at least one terminal"),
        (([], 1), "at least one function"),
        ((["add"], ["x", "x"]), "named 'x'"),
        ((["add"], 1, [math.nan]), "finite number"),
        ((["add"], 1, [], (1, 0)), "low first"),
        (({"add": -1}, 1), "weight"),
        (([lambda a: a], 1), "with one word"),
        (([max], 1), "how many arguments max takes"),
        (([math.sin], 1), "built-in function's name"),
        (([mean3, gp.Primitive(abs, "mean3")], 1), "named 'mean3'"),
        (([gp.Primitive(Counter.tick, state=True)], 1), "needs state="),
    ],
)
def test_bad_sets_are_explained(arguments, message):
    with pytest.raises(ValueError, match=message):
        gp.PrimitiveSet(*arguments)


def test_bad_forms_are_explained():
    primitives = gp.PrimitiveSet(["add"], ["x"])
    with pytest.raises(ValueError, match="add takes 2 arguments, not 1"):
        primitives.program(("add", "x"))
    with pytest.raises(ValueError, match="'y' is not in the set"):
        primitives.program(("add", "x", "y"))


def test_only_the_chosen_branch_runs():
    first = gp.Primitive(lambda a, b: a(), "first", lazy=True)
    primitives, twice = counting("if_else", "progn2", first), ("progn2", "tick", "tick")
    choice = primitives.program(("if_else", "n", "tick", twice))
    for program, n, ticks in [
        (choice, 1, 1),
        (choice, 0, 2),
        (primitives.program(("first", "tick", twice)), 0, 1),
    ]:
        program(n, state=(state := Counter()))
        assert state.count == ticks


def test_loops_are_bounded_and_each_case_has_a_fresh_state():
    primitives = counting("repeat", "repeat_while", "lt", max_iterations=10)
    counts = primitives.program(("repeat", "n", "tick")).evaluate([-5, 0, 3.7, 1e308])
    assert counts.tolist() == [0, 0, 3, 10]
    loop = primitives.program(("repeat_while", ("lt", "tick", "n"), "tick"))
    assert loop.evaluate([0, 6, 1e9]).tolist() == [0, 6, 20]


def test_recursion_is_bounded():
    primitives = counting("add", "sub", "mul", "if_else", "recurse", max_recursion=12)
    factorial = primitives.program(("if_else", "n", ("mul", ("recurse", ("sub", "n", 1)), "n"), 1))
    assert factorial(12) == math.factorial(12)
    assert primitives.program(("add", 1, ("recurse", "n")))(0) == 13


@pytest.mark.parametrize(
    "form",
    [
        ("forever", "n"),
        ("repeat", 99, ("repeat", 99, ("repeat", 99, "tick"))),
        ("add", ("recurse", "n"), ("recurse", "n")),
    ],
)
@pytest.mark.parametrize("steps", [500, 20_000])
def test_every_program_ends(form, steps):
    functions = gp.Primitive(forever, lazy=True), "repeat", "add", "recurse"
    primitives, state = counting(*functions, max_steps=steps, max_recursion=10**6), Counter()
    assert math.isnan(primitives.program(form)(1, state=state)) and state.count < steps


def test_programs_print_in_three_forms():
    program = gp.PrimitiveSet(["add", "div", mean3], ["x", "T (K)"]).program(
        ("add", ("mean3", "x", 2, 0.5), ("div", "x", "T (K)"))
    )
    assert str(program) == "mean3(x, 2, 0.5) + pdiv(x, T_K)"
    assert program.sexpr() == '(add (mean3 x 2 0.5) (pdiv x "T (K)"))'
    assert program.dot().count("->") == 7 and 'label="mean3"' in program.dot()
    assert (program.size, program.depth) == (8, 3)


def test_exports_and_pickles_equal_the_program():
    primitives = gp.PrimitiveSet(["add", "log", "nand", "nor", "xor", mean3], ["a", "b"])
    gates = ("add", ("xor", "a", ("nor", "a", ("log", "b"))), ("nand", "a", "b"))
    program = primitives.program(("mean3", gates, ("log", "a"), ("mean3", 1, 2, 0.5)))
    X = np.random.default_rng(0).normal(size=(50, 2)) * 2
    values = program.evaluate(X)
    exported = sympy.lambdify(sympy.symbols("a b"), program.sympy())
    np.testing.assert_allclose(exported(*X.T), values)
    np.testing.assert_allclose([program(*row) for row in X], values)
    copy = pickle.loads(pickle.dumps(program))
    assert copy == program
    assert (copy.evaluate(pd.DataFrame({"b": X[:, 1], "a": X[:, 0]})) == values).all()
    assert type(primitives.program(("log", "a")).expression()) is Expression
    with pytest.raises(ValueError, match=r"tick .* has no sympy form"):
        counting("add").program(("add", "tick", "n")).sympy()


def test_a_tree_200_levels_deep_prints_saves_and_runs():
    form = "tick"
    for _ in range(199):
        form = ("repeat", 1, form)
    program = pickle.loads(pickle.dumps(counting("repeat").program(form)))
    assert (program.depth, program(0), str(program).count("repeat")) == (200, 1, 199)
