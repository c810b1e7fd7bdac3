import pickle

import numpy as np
import pytest
import sympy

from gpkit import gp
from gpkit.gp.bit_scorer import BitScorer
from gpkit.gp.case_scorer import CaseScorer
from gpkit.gp.population import population_of

ADFS = [gp.ADF("f", 2), gp.ADF("g", 3)]
SET = gp.PrimitiveSet(["add", "sub", "mul"], ["x", "y"], [1], adfs=ADFS)
FORM = {
    "f": ("sub", "arg0", ("mul", "arg1", "arg1")),
    "g": ("add", ("f", "arg2", "arg0"), "arg0"),
    "main": ("g", ("f", "x", "y"), 1, ("mul", "y", 0.5)),
}


def compute_expected(x, y):
    first = x - y * y
    return y * 0.5 - first * first + first


def test_calls_bind_their_own_arguments_in_every_form_of_a_program():
    program, X = SET.program(FORM), np.random.default_rng(0).normal(size=(6, 2))
    exported = sympy.lambdify(sympy.symbols("x y"), program.sympy())
    copy = pickle.loads(pickle.dumps(program))
    for values in ([program(*row) for row in X], copy.evaluate(X), exported(*X.T)):
        np.testing.assert_allclose(values, compute_expected(*X.T))
    assert program.format() == (
        "f(arg0, arg1) = arg0 - arg1*arg1\n"
        "g(arg0, arg1, arg2) = f(arg2, arg0) + arg0\n"
        "g(f(x, y), 1, 0.5*y)"
    )
    assert (program.size, program.depth) == (19, 3)
    with pytest.raises(TypeError, match="only inside a whole program"):
        program.get_subtree(-2)(1, 2)


def test_nested_calls_of_conditions_export_to_sympy():
    primitives = gp.PrimitiveSet(["and", "or", "nand"], ["x", "y"], adfs=ADFS)
    program = primitives.program(
        {
            "f": ("and", ("or", "arg0", "arg1"), ("nand", "arg0", "arg1")),
            "g": ("f", "arg0", ("f", "arg1", "arg2")),
            "main": ("g", "x", "y", 1),
        }
    )
    exported = sympy.lambdify(sympy.symbols("x y"), program.sympy())
    assert [exported(x, y) for x, y in np.ndindex(2, 2)] == [1, 0, 0, 1]


@pytest.mark.parametrize("measure", ["absolute", "hits"])
@pytest.mark.parametrize(
    ("functions", "arities", "row_count", "is_boolean"),
    [
        (["and", "nor", "not", "lt", "if_else"], (0, 2, 6), 70, True),
        (["and", "not"], (7,), 5, False),
        (["sub", "min", "neg", "if_else"], (0, 1, 3), 5, False),
    ],
)
def test_compiled_scores_equal_those_of_each_program_alone(
    functions, arities, row_count, is_boolean, measure
):
    adfs = [gp.ADF(f"adf{k}", arity) for k, arity in enumerate(arities)]
    primitives = gp.PrimitiveSet(functions, 3, [0, 1], adfs=adfs, max_steps=100)
    rows = np.random.default_rng(0).integers(0, 2, (row_count, 4))
    X, y = rows[:, :3], rows[:, 3]
    cases = gp.Cases(X, y, measure)
    scorer = cases.scorer(primitives, False, np.random.default_rng(0))
    assert isinstance(scorer, BitScorer) == is_boolean and not isinstance(scorer, CaseScorer)
    options = {"population_size": 60, "generations": 2, "target": None, "max_size": 70}
    history = gp.evolve(primitives, cases, keep_programs=True, random_state=0, **options).history
    stopped = []
    for individual in [*history[0], *history[1]]:
        values = individual.program.evaluate(X)
        np.testing.assert_equal(individual.program(*X[0]), values[0])
        stopped.append(np.isnan(values).all())
        assert individual.hits == np.sum(values == y)
        if measure == "hits":
            assert individual.raw == individual.hits
        elif stopped[-1]:
            assert np.isnan(individual.raw)
        else:
            assert individual.raw == abs(values - y).sum()
    assert not all(stopped) and (any(stopped) or len(arities) == 1)


def test_variation_keeps_each_branch_to_its_own_primitives():
    adfs = [gp.ADF("f", 2, functions=["mul"]), gp.ADF("g", 1, functions=["sub", "f"])]
    primitives = gp.PrimitiveSet(["add"], ["x"], adfs=adfs)
    mutations = ["function", "terminal", "swap", "grow", "trunc", "hoist"]
    result = gp.evolve(
        primitives,
        gp.Score(lambda program: 1),
        population_size=80,
        generations=8,
        breeding=gp.Breeding(mutation_rate=0.7, mutations=mutations),
        max_depth=4,
        max_size=30,
        keep_programs=True,
        random_state=0,
    )
    programs = [individual.program for generation in result.history for individual in generation]
    words = {"f": set(), "g": set(), "main": set()}
    for program in programs:
        assert primitives.program(program) == program
        index = -2
        for branch in ("main", "g", "f"):
            subtree = program.get_subtree(index)
            words[branch] |= set(subtree.sexpr().replace("(", "").replace(")", "").split())
            index -= subtree.size
    assert words == {
        "f": {"mul", "arg0", "arg1"},
        "g": {"sub", "f", "arg0"},
        "main": {"add", "f", "g", "x"},
    }
    assert max(p.depth for p in programs) == 4 and max(p.size for p in programs) == 30


def test_branches_that_are_lone_terminals_can_be_crossed():
    form = {"f": "arg0", "g": "arg1", "main": "x"}
    options = {"population_size": 4, "generations": 3, "initial_programs": [form] * 4}
    breeding = gp.Breeding(mutation_rate=0, function_bias=1)
    result = gp.evolve(SET, gp.Score(lambda program: 1), breeding=breeding, **options)
    assert {individual.program for individual in result.history[-1]} == {SET.program(form)}


def test_scaling_and_lexicase_apply_to_the_main_branch():
    X = np.random.default_rng(0).normal(size=(9, 2))
    y = 3 * compute_expected(*X.T) + 7
    cases = gp.Cases(X, y, scaled=True)
    np.testing.assert_allclose(cases.scale(SET.program(FORM)).evaluate(X), y)
    scorer = gp.Cases(X, y).scorer(SET, True, np.random.default_rng(0))
    errors = scorer(population_of([SET.program(FORM).tree])).errors
    np.testing.assert_allclose(errors[0], abs(compute_expected(*X.T) - y))


def test_a_typed_adf_shares_the_state_of_its_caller():
    log = gp.Primitive(lambda state, value: state.append(value) or value, "record", state=True)
    primitives = gp.PrimitiveSet(
        [log, "lt", "if_else"],
        ["x"],
        returns=float,
        adfs=[gp.ADF("test", [float], bool)],
        state=list,
    )
    form = {"test": ("lt", ("record", "arg0"), 0), "main": ("if_else", ("test", "x"), 1, 2)}
    state = []
    assert (primitives.program(form)(-5, state=state), state) == (1, [-5])
    with pytest.raises(TypeError, match=r"not .*bool in main"):
        primitives.program({**form, "main": ("test", "x")})


@pytest.mark.parametrize(
    ("adfs", "message"),
    [
        ([gp.ADF("f", 1, functions=["g"]), gp.ADF("g", 1)], "f can call earlier ADFs only, not g"),
        ([gp.ADF("f", 1), gp.ADF("f", 2)], "Two primitives are named 'f'"),
        ([gp.ADF("main", 1)], "result-producing branch"),
        ([gp.ADF("f", 0)], "cannot build the body of f of type float"),
        ([gp.ADF("f", [bool])], "returns="),
    ],
)
def test_invalid_adfs_are_refused(adfs, message):
    with pytest.raises(ValueError, match=message):
        gp.PrimitiveSet(["add"], ["x"], adfs=adfs)


@pytest.mark.parametrize(
    ("form", "message"),
    [
        (("add", "x", "y"), "mapping with the keys 'f', 'g', 'main'"),
        ({"main": "x"}, "mapping with the keys"),
        ({**FORM, "f": "x"}, r"takes \(float in f, .* not \(float in main"),
        ({**FORM, "f": ("f", "arg0", "arg1")}, r"takes \(float in f, .* not \(float in g"),
    ],
)
def test_invalid_branches_are_refused(form, message):
    with pytest.raises((TypeError, ValueError), match=message):
        SET.program(form)
