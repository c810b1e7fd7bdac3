import math
import pickle
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpkit import gp
from gpkit.gp.population import population_of
from gpkit.gp.typed_variation import pick_typed_points, put_typed_program
from gpkit.trees.nodes import NODE, fold
from gpkit.trees.primitives import Limits

MUTATIONS = ["function", "terminal", "swap", "grow", "gaussian", "trunc", "hoist"]


def scale(count, length):
    assert type(count) is int
    return count * length


# No terminal has the type "area" or bool, so both need a subtree of some depth.
SET = gp.PrimitiveSet(
    [
        "and",
        "or",
        "if_else",
        gp.Typed("add", ["length", "length"], "length"),
        gp.Typed("min", ["length", "length"], "length"),
        gp.Typed("mul", ["length", "length"], "area"),
        gp.Typed("lt", ["area", "area"], bool),
        gp.Typed(scale, [int, "length"], "length"),
    ],
    {"width": "length", "height": "length"},
    random_constants={"length": (0.25, 0.75), int: (2, 4)},
    returns=bool,
)
SIGNATURES = {
    "and": {(bool, bool): bool},
    "or": {(bool, bool): bool},
    "if_else": {(bool, t, t): t for t in (bool, int, "length", "area")},
    "add": {("length", "length"): "length"},
    "min": {("length", "length"): "length"},
    "mul": {("length", "length"): "area"},
    "lt": {("area", "area"): bool},
    "scale": {(int, "length"): "length"},
}
AREA = ("mul", "width", "height")


def infer_type(program):
    """A reference checker that reads the printed tree, and raises KeyError at a mismatch."""
    stack = [[]]
    for word in program.sexpr().replace("(", " ( ").replace(")", " ) ").split():
        if word == "(":
            stack.append([])
        elif word == ")":
            name, *arguments = stack.pop()
            stack[-1].append(SIGNATURES[name][tuple(arguments)])
        else:
            stack[-1].append(word if word in SIGNATURES else int if word.isdigit() else "length")
    return stack[0][0]


def breed(programs, count, limits=Limits(17, 1000), **options):  # noqa: B008
    parents = population_of([program.tree for program in programs])
    children = gp.Breeding(**options).offspring(
        parents,
        np.zeros(len(parents)),
        None,
        count,
        SET.primitives,
        limits,
        np.random.default_rng(0),
    )
    return [programs[0].with_tree(children[k]) for k in range(count)]


@given(st.integers(0, 2**32), st.integers(3, 7), st.integers(7, 60), st.booleans())
def test_generated_trees_are_well_typed_in_a_buffer_of_just_the_size_limit(seed, depth, size, full):
    out, rng = np.zeros(size, NODE), np.random.default_rng(seed)
    length = put_typed_program(out, SET.primitives, Limits(depth, size), depth if full else 1, rng)
    program = gp.Program(out[:length], SET.language)
    assert infer_type(program) is bool and program.depth <= depth
    assert fold(program.tree, lambda _, sizes: 1 + sum(sizes)) == length


@pytest.mark.parametrize("node_rate", [0, 0.3])
@pytest.mark.parametrize("mutation", [None, *MUTATIONS])
def test_variation_keeps_trees_well_typed_and_within_the_limits(mutation, node_rate):
    limits = Limits(6, 40)
    trees = gp.Initialisation().population(SET.primitives, 60, limits, np.random.default_rng(0))
    parents = [gp.Program(trees[k], SET.language) for k in range(60)]
    options = {"crossover_rate": 0, "mutation_rate": 1, "mutations": mutation}
    options = options if mutation else {"crossover_rate": 1, "mutation_rate": 0}
    children = breed(parents, 200, limits, node_rate=node_rate, **options)
    assert len(set(children) - set(parents)) > 50
    for child in children:
        assert infer_type(child) is bool and child.depth <= 6 and child.size <= 40
        assert SET.program(child) == child  # the stored signatures are right too


@pytest.mark.parametrize(
    ("mutation", "expected"),
    [
        ("function", {"(lt (mul (min width height) width) (mul width width))"}),
        (
            "hoist",
            {
                "(lt (mul width width) (mul width width))",
                "(lt (mul height width) (mul width width))",
            },
        ),
        (
            "swap",
            {
                "(lt (mul (add height width) width) (mul width width))",
                "(lt (mul width (add width height)) (mul width width))",
                "(lt (mul (add width height) width) (mul width width))",
                "(lt (mul width width) (mul (add width height) width))",
            },
        ),
    ],
)
def test_the_set_of_mutants(mutation, expected):
    parent = SET.program(
        ("lt", ("mul", ("add", "width", "height"), "width"), ("mul", "width", "width"))
    )
    children = breed([parent], 100, crossover_rate=0, mutation_rate=1, mutations=mutation)
    assert {child.sexpr() for child in children} - {parent.sexpr()} == expected - {parent.sexpr()}


def test_crossover_points_follow_the_bias_within_a_type():
    tree = SET.program(("lt", ("mul", ("add", "width", "height"), "width"), AREA)).tree
    rng = np.random.default_rng(0)
    points = np.array(
        [pick_typed_points(tree, tree, SET.primitives, 0.7, rng) for _ in range(3000)]
    )
    assert np.mean(tree["arity"][points[:, 0]] > 0) == pytest.approx(0.7, abs=0.03)
    lengths = points[np.isin(points[:, 0], [0, 1, 2, 3, 5, 6]), 1]
    shares = np.bincount(lengths, minlength=9) / len(lengths)
    assert shares == pytest.approx([0.06, 0.06, 0.7, 0.06, 0, 0.06, 0.06, 0, 0], abs=0.035)


def test_picks_follow_the_weights_and_random_integers_cover_their_range():
    functions = {gp.Typed("add", [int, int], int): 3, gp.Typed("mul", [int, int], int): 1, "sub": 0}
    primitives = gp.PrimitiveSet(functions, random_constants={int: (-1, 2)}, returns=int)
    trees = gp.Initialisation("full", 9).population(
        primitives.primitives, 20, Limits(17, 1000), np.random.default_rng(0)
    )
    is_leaf = trees.nodes["arity"] == 0
    for values, expected in [
        (trees.nodes["op"][~is_leaf], [0.75, 0.25]),
        (trees.nodes["value"][is_leaf], [0.25] * 4),
    ]:
        counts = np.unique(values, return_counts=True)[1]
        assert counts / len(values) == pytest.approx(expected, abs=0.03)
    assert set(trees.nodes["value"][is_leaf]) == {-1, 0, 1, 2}


def test_compiled_scores_of_typed_programs_equal_those_of_the_interpreter():
    primitives = gp.PrimitiveSet(
        ["sub", "lt", "and", "if_else"], {"x": float, "flag": bool}, [1, True], (0, 1), returns=bool
    )
    X = np.c_[np.linspace(-1, 2, 9), np.arange(9) % 2]
    y = (X[:, 0] > 0.4) & (X[:, 1] > 0)
    options = {"population_size": 100, "generations": 30, "random_state": 0}
    result = gp.evolve(primitives, gp.Cases(X, y, "hits"), **options)
    assert result.best.hits == 9
    for individual in result.history[-1]:
        assert individual.raw == sum([individual.program(*row) for row in X] == y)
    assert (result.best.program.expression().evaluate(X) == y).all()


def test_values_that_are_not_numbers_pass_unchanged():
    primitives = gp.PrimitiveSet(
        [
            "if_else",
            "progn2",
            gp.Typed(gp.Primitive(str.upper, arity=1), [str], str),
            gp.Typed(gp.Primitive(str.__add__, "concatenate", 2), [str, str], str),
            gp.Typed(gp.Primitive(str.isdigit, arity=1), [str], bool),
        ],
        {"text": str},
        returns=str,
    )
    score = gp.Score(lambda program: program("ab") != "abAB")
    best = gp.evolve(primitives, score, population_size=60, max_size=9, random_state=0).best
    assert pickle.loads(pickle.dumps(best.program))("xy") == "xyXY"
    assert primitives.program(("progn2", "text", ("upper", "text")))("12a") == "12A"
    with pytest.raises(TypeError, match="Cases hold numbers"):
        gp.evolve(primitives, gp.Cases([1], [1]))


@pytest.mark.parametrize("options", [{}, {"lazy": True}, {"vectorized": True}])
def test_arguments_arrive_as_their_declared_types(options):
    kinds = Counter()

    def record(*arguments):
        values = [argument() if callable(argument) else argument for argument in arguments]
        kinds[tuple(np.asarray(value).dtype.kind for value in values)] += 1
        return values[0]

    typed = gp.Typed(gp.Primitive(record, arity=3, **options), [int, bool, float], int)
    primitives = gp.PrimitiveSet([typed], {"n": int, "b": bool, "x": float}, returns=int)
    program = primitives.program(("record", "n", "b", "x"))
    assert program(3, 1, 0.5) == program.evaluate([[3, 1, 0.5]])[0] == 3
    assert list(kinds) == [("i", "b", "f")]


def test_closure_is_checked_on_values_of_the_declared_types():
    select = gp.Primitive(lambda flag: {True: 1, False: 2}[flag], "select")
    assert gp.PrimitiveSet([gp.Typed(select, [bool], float)], {"b": bool}, returns=float)
    with pytest.raises(gp.ClosureError, match=r"factorial\(-1\) raises ValueError|factorial\(1000"):
        gp.PrimitiveSet([gp.Typed(math.factorial, [int], int)], {"n": int}, returns=int)


@pytest.mark.parametrize(
    ("arguments", "returns", "message"),
    [
        ((["add"], 1), bool, "program of type bool: no terminal or function returns bool$"),
        ((["and"], 1), bool, "no terminal has the type bool, and and needs bool$"),
        (
            (["lt"], {"n": int}),
            bool,
            "lt needs float; no terminal or function returns float$",
        ),
        (({"lt": 0, "add": 1}, 1), bool, "no terminal or function returns bool"),
        (([gp.Typed("add", [int], int)], 1), int, r"takes 2 arguments, but has the types \(int\)"),
        (([gp.Typed("add", [str, str], str)], 1), str, "add works on numbers only"),
        ((["add"], 1, {int: [0.5]}), float, "0.5 is not of type int"),
        ((["add"], 1, {str: ["a"]}), float, "Constants must be numbers"),
        (([gp.Typed("add", [int, int], int)], 1), None, "returns="),
        ((["add"], {"x": float}), None, "returns="),
        ((["add"], 1, {float: [1]}), None, "returns="),
    ],
)
def test_invalid_sets_are_refused_with_the_reason(arguments, returns, message):
    with pytest.raises(ValueError, match=message):
        gp.PrimitiveSet(*arguments, returns=returns)


def test_a_function_that_fits_no_program_gets_a_warning():
    with pytest.warns(UserWarning, match="No well-typed program can contain mul:") as caught:
        gp.PrimitiveSet(["add", gp.Typed("mul", ["lenght", float], float)], 1, returns=float)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("limits", "message"),
    [({"max_depth": 2}, "depth of at least 3"), ({"max_size": 6}, "needs 7 nodes")],
)
def test_limits_that_the_types_rule_out_are_refused(limits, message):
    with pytest.raises(ValueError, match=message):
        gp.evolve(SET, gp.Score(lambda program: 1), **limits)


@pytest.mark.parametrize(
    ("form", "message"),
    [
        (AREA, "must have the type bool, not area"),
        (("lt", AREA, "width"), r"lt takes \(area, area\), not \(area, length\)"),
        (("lt", AREA, ("mul", "width", ("scale", 2.5, "width"))), r"scale takes \(int, length\)"),
    ],
)
def test_ill_typed_programs_are_refused(form, message):
    with pytest.raises(TypeError, match=message):
        SET.program(form)


def test_a_subtree_is_replaced_only_by_one_of_its_type():
    program = SET.program(("lt", AREA, AREA))
    assert program.node_types == ["length", "length", "area"] * 2 + [bool]
    doubled = program.replace_subtree(0, SET.program(("scale", 2, "width"), returns="length"))
    assert doubled == SET.program(("lt", ("mul", ("scale", 2, "width"), "height"), AREA))
    with pytest.raises(TypeError, match="Node 0 has the type length, but the subtree has area"):
        program.replace_subtree(0, program.get_subtree(2))
    with pytest.raises(IndexError, match="7 nodes"):
        program.get_subtree(7)
