from collections import Counter

import numpy as np
import pytest

from gpkit import gp
from gpkit.gp.population import population_of
from gpkit.trees.depth import depth_of
from gpkit.trees.nodes import fold
from gpkit.trees.primitives import Limits

SET = gp.PrimitiveSet(["add", "sub", "mul", "div"], 4, random_constants=(-1, 1))
LIMITS = Limits(17, 1000)


def first_generation(count, primitives=SET, **options):
    rng = np.random.default_rng(0)
    population = gp.Initialisation(**options).population(primitives.primitives, count, LIMITS, rng)
    return [population[k] for k in range(count)]


def is_full(tree):
    return len(tree) == 2 ** depth_of(tree) - 1


def bred(trees, count, costs=None, limits=LIMITS, **options):
    costs = np.zeros(len(trees)) if costs is None else costs
    children = gp.Breeding(**{"mutation_rate": 0, **options}).offspring(
        population_of(trees), costs, None, count, SET.primitives, limits, np.random.default_rng(0)
    )
    return [children[k] for k in range(count)]


def test_ramped_has_equal_shares_of_each_depth_half_full_and_half_grown():
    trees = first_generation(800, max_depth=5)
    for share, depth in enumerate((2, 3, 4, 5)):
        full, grown = (trees[200 * share + k :][:100] for k in (0, 100))
        assert all(is_full(tree) and depth_of(tree) == depth for tree in full)
        assert max(map(depth_of, grown)) == depth and min(map(depth_of, grown)) >= 2
        assert depth == 2 or not all(map(is_full, grown))
    assert len({tree.tobytes() for tree in trees}) == 800


def test_grow_and_full_alone():
    assert Counter(map(len, first_generation(50, method="full", max_depth=4))) == {15: 50}
    assert set(map(depth_of, first_generation(200, method="grow", max_depth=4))) == {2, 3, 4}


@pytest.mark.parametrize(("depth", "count", "distinct"), [(4, 200, 200), (3, 18, 18), (3, 40, 18)])
def test_duplicates_appear_only_when_the_set_has_no_other_trees(depth, count, distinct):
    trees = first_generation(count, gp.PrimitiveSet(["add", "mul"], 1), max_depth=depth)
    assert len({tree.tobytes() for tree in trees}) == distinct
    assert max(map(depth_of, trees)) == depth


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"selection": "roulette"}, np.array([1, 1 / 2, 1 / 4, 0]) / 1.75),
        ({"selection": "roulette", "parsimony": 0.5}, np.array([1 / 6, 1 / 3, 1 / 5, 0]) / 0.7),
        ({"tournament_size": 2}, np.array([7, 5, 3, 1]) / 16),
        ({"tournament_size": 2, "parsimony": 0.5}, np.array([3, 7, 5, 1]) / 16),
        ({"selection": "lexicase", "epsilon": 0}, [0.5, 0.5, 0, 0]),
        ({"selection": "lexicase", "epsilon": 0, "parsimony": 1}, [0, 1, 0, 0]),
    ],
)
def test_selection_frequencies(options, expected):
    costs, sizes = np.array([0, 1, 3, np.nan]), np.array([10, 2, 2, 2])
    errors = np.array([[0, 0], [0, 0], [1, 2], [np.nan, 0]])
    chosen = gp.Breeding(**options).select(costs, sizes, errors, 30_000, np.random.default_rng(0))
    assert np.bincount(chosen, minlength=4) / 30_000 == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("children", [1, 2])
@pytest.mark.parametrize(
    ("options", "changed"),
    [
        ({}, 0.9),
        ({"reproduction_rate": 0.7}, 0.3),
        ({"crossover_rate": 0, "mutation_rate": 0.4, "mutations": "function"}, 0.4),
    ],
)
def test_rates_are_shares_of_the_children(children, options, changed):
    trees = first_generation(300, method="full", max_depth=7)
    old = {tree.tobytes() for tree in trees}
    new = [tree.tobytes() not in old for tree in bred(trees, 3001, children=children, **options)]
    assert np.mean(new) == pytest.approx(changed, abs=0.03)


def test_two_children_hold_all_of_their_parents_nodes():
    trees = first_generation(2, method="full", max_depth=4)
    children = bred(trees, 200, crossover_rate=1, function_bias=None)
    couples = [Counter(a.tolist() + b.tolist()) for a in trees for b in trees]
    for first, second in zip(children[::2], children[1::2], strict=True):
        assert Counter(first.tolist() + second.tolist()) in couples
    assert min(map(len, children)) == 1  # a leaf took the root's place


def test_mutations_mix_by_weight():
    tree = first_generation(1, method="full", max_depth=5)[0]
    mix = {"trunc": 3, "function": 1}
    children = bred([tree], 2000, crossover_rate=0, mutation_rate=1, mutations=mix)
    assert np.mean([len(child) < len(tree) for child in children]) == pytest.approx(0.75, abs=0.03)


def test_the_elite_pass_unchanged():
    trees = first_generation(20, method="full")
    children = bred(trees, 20, -np.arange(20.0), elitism=2, mutation_rate=1)
    assert [child.tolist() for child in children[:2]] == [trees[19].tolist(), trees[18].tolist()]


def test_the_first_generation_and_the_run_have_their_own_limits():
    result = gp.evolve(
        SET,
        gp.Score(lambda program: 1 / program.size),
        population_size=60,
        generations=15,
        initialisation=gp.Initialisation(max_depth=3, max_size=5),
        breeding=gp.Breeding(mutation_rate=0.5, node_rate=0.2, mutations="grow"),
        max_depth=6,
        max_size=31,
        keep_programs=True,
        random_state=0,
    )

    def largest(generations):
        trees = [one.program.tree for generation in generations for one in generation]
        assert all(fold(tree, lambda _, sizes: 1 + sum(sizes)) == len(tree) for tree in trees)
        return max(map(depth_of, trees)), max(map(len, trees))

    assert largest(result.history[:1]) == (3, 5) and largest(result.history) == (6, 31)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"crossover_rate": 0.9, "reproduction_rate": 0.2}, "sum to 1"),
        ({"selection": "best"}, "selection must be"),
        ({"mutation_rate": 2}, "mutation_rate must be a number, from 0 to 1"),
        ({"mutations": ["shrink"]}, "Unknown mutation 'shrink'"),
        ({"mutations": {"swap": 0}}, "some weight"),
        ({"parsimony": -1}, "parsimony"),
        ({"children": 3}, "1 or 2"),
    ],
)
def test_bad_settings_are_explained(options, message):
    with pytest.raises(ValueError, match=message):
        gp.Breeding(**options)
