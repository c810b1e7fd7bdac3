"""Starting programs, resuming, the hall of fame, custom operators and several objectives."""

import itertools
import pickle

import numpy as np
import pytest

from gpkit import Expression, gp
from gpkit.gp.objectives import select_survivors

SET = gp.PrimitiveSet(["add", "sub", "mul", "div"], ["x", "y"], random_constants=(-1, 1))
X = np.random.default_rng(0).normal(size=(30, 2))
Y = np.sin(3 * X[:, 0]) + X[:, 1] ** 2
CASES = gp.Cases(X, Y)
NO_VARIATION = {"crossover_rate": 0, "mutation_rate": 0}


def evolve(fitness=CASES, primitives=SET, **options):
    defaults = {"population_size": 30, "generations": 6, "max_size": 40, "random_state": 0}
    return gp.evolve(primitives, fitness, **defaults | options)


def list_individuals(result):
    return [individual for generation in result.history for individual in generation]


def summarize(result):
    scores = [generation.raw.tolist() for generation in result.history]
    return scores, list(result.history[-1]), result.front, result.hall_of_fame, result.reason


def measure_two_errors(program):
    return abs(program(1, 2) - 3.3), abs(program(1, 2) + 1.7)


def test_initial_programs_come_first_and_are_matched_by_name():
    other = gp.PrimitiveSet(["sin", "div"], ["y", "x"]).program(("div", "x", "y"))
    individual = evolve().best
    sources = [("div", "x", "y"), "x/y", other, Expression.parse("x/y"), individual]
    (first,) = evolve(initial_programs=sources, generations=1).history
    assert len(first) == 30 and first[4].raw == individual.raw
    assert {member.program for member in first[:4]} == {SET.program(sources[0])}


def test_a_boolean_problem_scores_other_constants_correctly():
    primitives = gp.PrimitiveSet(["lt", "and"], ["x", "y"])
    cases = gp.Cases([[0, 0], [1, 0]], [0, 1], "hits")
    assert evolve(cases, primitives, initial_programs=[("lt", 0.5, "x")]).history[0][0].raw == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"initial_programs": ["x"] * 31}, "more than population_size=30"),
        ({"initial_programs": ["x", "sin(x)"]}, r"(?s)'sin' is not in the set.*programs\[1\]"),
        ({"initial_programs": ["x*(x+y)"], "max_depth": 2}, "depth 3 and size 5"),
        ({"initial_programs": ("add", "x", "y")}, "must be a list"),
        ({"hall_of_fame": -1}, "hall_of_fame"),
        ({"resume": "run.pickle"}, "resume must be the Result"),
        ({"minimize_size": True, "breeding": gp.Breeding(parsimony=1)}, "do not apply"),
    ],
)
def test_invalid_arguments_are_refused(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        evolve(**options)


@pytest.mark.parametrize(
    "interruption", [{"generations": 3}, {"max_evaluations": 70}, {"max_evaluations": 7}]
)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"minimize_size": True},
        {"fitness": gp.Score(measure_two_errors, n_objectives=2)},
        {"fitness": gp.Score(lambda program: 1), "stagnation": 4},
        {"primitives": gp.PrimitiveSet(["add", "mul"], 2, adfs=[gp.ADF("f", 2)])},
        {
            "fitness": gp.Cases(X, Y, weights=np.arange(30)),  # lexicase samples weighted cases
            "breeding": gp.Breeding(selection="lexicase"),
        },
    ],
)
def test_a_resumed_run_equals_one_straight_run(options, interruption):
    options = {"hall_of_fame": 3, "max_evaluations": 170, **options}
    first = pickle.loads(pickle.dumps(evolve(**options | interruption)))
    before, expected = summarize(first), summarize(evolve(**options))
    for seed in (1, 2):
        assert summarize(evolve(resume=first, random_state=seed, **options)) == expected
    assert summarize(first) == before != expected


def test_a_run_resumes_after_an_error_or_a_timeout():
    calls = itertools.count()
    with pytest.raises(ZeroDivisionError) as caught:
        evolve(gp.Score(lambda program: program.size + 0 // (100 - next(calls))))
    score = gp.Score(lambda program: program.size)
    assert summarize(evolve(score, resume=caught.value.best_so_far)) == summarize(evolve(score))
    options = {"fitness": score, "population_size": 100}
    partial = evolve(max_time=1e-9, **options)
    assert len(partial.history[0]) < 100
    assert summarize(evolve(resume=partial, **options)) == summarize(evolve(**options))


def test_resuming_a_finished_run_changes_nothing():
    result = evolve()
    assert summarize(evolve(resume=result)) == summarize(result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_size": 20}, "max_size was 40"),
        ({"fitness": gp.Cases(X, Y + 1)}, "the fitness has changed"),
        ({"primitives": gp.PrimitiveSet(["add"], ["x", "y"])}, "the primitive set has changed"),
        ({"breeding": gp.Breeding(selection="lexicase")}, "lexicase has changed"),
    ],
)
def test_resuming_another_problem_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        evolve(resume=evolve(generations=1), **options)


def test_the_hall_of_fame_holds_the_best_distinct_programs_of_the_run():
    score = gp.Score(lambda program: np.nan if program.size == 3 else round(abs(program(1, 2) - 5)))
    result = evolve(score, hall_of_fame=12, keep_programs=True, target=None)
    valid = [individual for individual in list_individuals(result) if individual.raw >= 0]
    ranked = sorted(valid, key=lambda individual: (individual.raw, individual.program.size))
    expected = list(dict.fromkeys(individual.program for individual in ranked))[:12]
    assert [individual.program for individual in result.hall_of_fame] == expected
    assert result.hall_of_fame[0] == result.best


def test_hoist_replaces_a_subtree_with_one_of_its_descendants():
    breeding = gp.Breeding(crossover_rate=0, mutation_rate=1, mutations="hoist")
    options = {"population_size": 100, "generations": 2, "breeding": breeding}
    result = evolve(initial_programs=["(x + y)*0.5"] * 100, **options)
    children = {individual.program for individual in result.history[1]}
    assert children == set(map(SET.program, ["x*0.5", "y*0.5", "x + y", "x", "y", 0.5]))


@pytest.mark.parametrize(("children", "call_count"), [(1, 29), (2, 15)])
def test_custom_crossover_and_mutation_make_the_children(children, call_count):
    calls = []

    def cross(mother, father, rng):
        calls.append(rng.random())
        return SET.program(("add", mother, father)), SET.program(("sub", mother, father))

    def square(program, rng):
        return SET.program(("mul", program, program))

    breeding = gp.Breeding(
        crossover=cross,
        crossover_rate=1,
        mutations=square,
        mutation_rate=1,
        elitism=1,
        children=children,
    )
    result = evolve(initial_programs=["x"] * 30, generations=2, breeding=breeding)
    expected = ["(x + x)*(x + x)", "(x - x)*(x - x)"][:children] * 29
    programs = [individual.program for individual in result.history[1]]
    assert programs == [*map(SET.program, ["x", *expected[:29]])] and len(calls) == call_count


def test_custom_mutations_mix_by_weight_and_keep_the_limits():
    def double(program, rng):
        return SET.program(("add", program, program))

    breeding = gp.Breeding(crossover_rate=0, mutation_rate=1, mutations={double: 3, "terminal": 1})
    options = {"population_size": 600, "generations": 2, "initial_programs": ["x"] * 600}
    sizes = evolve(breeding=breeding, **options).history[1].sizes
    assert np.mean(sizes == 3) == pytest.approx(0.75, abs=0.05)
    assert evolve(breeding=breeding, max_size=2, **options).history[1].sizes.max() == 1


@pytest.mark.parametrize(
    ("mutation", "message"),
    [
        (lambda program, rng: None, "must return a Program, not None"),
        (lambda program, rng: program.with_tree(program.tree[1:]), "do not form a tree"),
    ],
)
def test_an_invalid_child_is_refused_and_the_best_survives(mutation, message):
    with pytest.raises((TypeError, ValueError), match=message) as caught:
        evolve(breeding=gp.Breeding(mutations=mutation, mutation_rate=1))
    assert len(caught.value.best_so_far.history) == 1


def test_size_as_an_objective_keeps_the_front_among_the_parents():
    options = {"population_size": 200, "generations": 30, "max_size": 1000}
    result = evolve(minimize_size=True, **options)
    parents = result.checkpoint.state.parents
    points = set(zip(parents.trees.sizes.tolist(), parents.scores.raw.tolist(), strict=True))
    assert {(member.program.size, member.raw) for member in result.front} <= points
    assert len(points) == 200
    assert result.history[-1].sizes.mean() < evolve(**options).history[-1].sizes.mean() / 2


def test_survivors_are_ordered_by_front_then_repeats_then_nan():
    costs = np.array([[np.nan, 0], [1, 1], [1, 1], [2, 2], [0, 3]])
    assert select_survivors(costs, 5).tolist() == [1, 4, 3, 2, 0]


@pytest.mark.parametrize("minimize_size", [False, True])
def test_the_front_of_several_objectives_is_the_nondominated_set(minimize_size):
    def score(program):
        first, second = map(round, measure_two_errors(program))
        return first, np.nan if first == 0 else second

    def get_costs(individual):
        return (*individual.objectives, *[individual.program.size] * minimize_size)

    fitness = gp.Score(score, n_objectives=2, repeatable=True)
    result = evolve(fitness, keep_programs=True, minimize_size=minimize_size)
    individuals = list_individuals(result)
    points = {get_costs(individual) for individual in individuals if individual.objectives[0] > 0}
    expected = {a for a in points if not any(b != a and np.less_equal(b, a).all() for b in points)}
    assert [*map(get_costs, result.front)] == sorted(expected, reverse=True)
    assert result.best.raw == 1 and any(np.isnan(individual.raw) for individual in individuals)


def test_survivors_are_scored_again_unless_the_score_is_repeatable():
    calls = itertools.count()
    score = gp.Score(lambda program: next(calls))
    result = evolve(score, minimize_size=True, generations=3, breeding=gp.Breeding(**NO_VARIATION))
    assert [*map(len, result.history)] == [30, 60, 60]
    assert result.checkpoint.state.parents.scores.raw.min() >= 90


@pytest.mark.parametrize(
    ("outcome", "options", "message"),
    [
        ((1, 2), {}, "returned 2 values, but n_objectives is 1.*by_case=True"),
        (1, {"n_objectives": 2}, "returned 1 values, but n_objectives is 2"),
        ((1, 2, 3), {"n_objectives": 2}, "returned 3 values"),
        ((), {"by_case": True}, "empty sequence"),
        ((1, 2), {"n_objectives": 2, "by_case": True}, "cannot be cases"),
    ],
)
def test_a_wrong_number_of_scores_is_refused(outcome, options, message):
    with pytest.raises(ValueError, match=message):
        evolve(gp.Score(lambda program: outcome, **options))


def test_scores_by_case_are_summed_and_a_single_score_may_be_a_tuple():
    assert evolve(gp.Score(lambda program: (1, 2), by_case=True)).best.raw == 3
    assert evolve(gp.Score(lambda program: (2,))).best.raw == 2
