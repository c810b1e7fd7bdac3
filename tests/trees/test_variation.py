from collections import Counter

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpkit.operators.table import opcodes
from gpkit.trees.crossover import UNBIASED, crossover, graft, pick_node
from gpkit.trees.depth import ancestors, depth_of, subtree_depth
from gpkit.trees.generate import full, grow, ramped
from gpkit.trees.mutate import MUTATIONS, Strength, mutate
from gpkit.trees.nodes import CONSTANT, NODE, constant, fixed, fold, function, tree_of, variable
from gpkit.trees.primitives import Limits, primitives_of

# Subroutines also run as plain Python, with its bounds checks. One test compiles them.
TERMINALS = [variable(0), variable(1), fixed(2.0), constant(0.0)]
SET = primitives_of(opcodes(["add", "mul", "neg", "sin", "if_else"]), TERMINALS)
ROOMY = Limits(20, 500)
seeds = st.integers(0, 2**32).map(np.random.default_rng)


def made(method, limits, rng, primitives=SET):
    out = np.zeros(limits.size, NODE)
    return out[: method(out, primitives, limits, rng)]


def mutant(kind, tree, rng, limits=ROOMY, **strength):
    out, before = np.zeros(limits.size, NODE), tree.copy()
    length = mutate(MUTATIONS.index(kind), tree, out, SET, limits, Strength(**strength), rng)
    assert (tree == before).all()
    return out[:length]


def nested(tree):
    heights = np.cumsum(1 - tree["arity"])
    assert heights.min() >= 1 and heights[-1] == 1 and not tree["index"][tree["op"] >= 0].any()
    return fold(tree, lambda node, children: (node, *children))


def leaf_depths(tree):
    return fold(tree, lambda _, children: [d + 1 for child in children for d in child] or [1])


def difference(a, b):
    """The smallest pair of subtrees outside which two nested trees agree."""
    if a[0] == b[0]:
        unequal = [(x, y) for x, y in zip(a[1:], b[1:], strict=True) if x != y]
        if len(unequal) == 1:
            return difference(*unequal[0])
    return a, b


@given(seeds, st.integers(2, 5))
def test_full_trees_have_every_leaf_at_the_limit(rng, depth):
    assert set(leaf_depths(made(full, Limits(depth, 500), rng))) == {depth}


def test_grown_trees_have_a_function_at_the_root_and_any_depth_up_to_the_limit():
    rng = np.random.default_rng(0)
    trees = [made(grow, Limits(5, 500), rng) for _ in range(200)]
    assert {depth_of(tree) for tree in trees} == {2, 3, 4, 5}
    assert any(len(set(leaf_depths(tree))) > 1 for tree in trees)


@given(seeds, st.integers(1, 6), st.integers(1, 30), st.sampled_from([grow, full]))
def test_generators_keep_their_limits_in_a_buffer_of_just_that_size(rng, depth, size, method):
    tree = made(method, Limits(depth, size), rng)
    assert nested(tree) and depth_of(tree) <= depth


def test_picks_follow_the_weights_and_constants_their_range():
    weighted = primitives_of(
        opcodes(["add", "sub", "mul"]),
        [variable(0), constant(0.0)],
        function_weights=[3, 0, 1],
        terminal_weights=[1, 4],
        constant_range=(5, 6),
    )
    rng = np.random.default_rng(0)
    nodes = np.concatenate([made(full, Limits(2, 3), rng, weighted) for _ in range(1500)])
    shares = {op: count / 1500 for op, count in Counter(nodes["op"].tolist()).items()}
    assert shares == pytest.approx({0: 0.75, 2: 0.25, -1: 0.4, CONSTANT: 1.6}, abs=0.04)
    values = nodes["value"][nodes["op"] == CONSTANT]
    assert 5 <= values.min() < 5.01 and 5.99 < values.max() <= 6


@given(seeds)
def test_depths_agree_with_a_fold(rng):
    tree = made(grow, Limits(6, 60), rng)
    above = fold(tree, lambda _, children: [*(d + 1 for child in children for d in child), 0])
    assert [ancestors(tree, position) for position in range(len(tree))] == above
    assert subtree_depth(tree, 0, len(tree), np.zeros_like(tree)) == max(above) + 1


@pytest.mark.parametrize(
    ("bias", "each_leaf", "each_function"), [(UNBIASED, 0.2, 0.2), (0.9, 0.1 / 3, 0.45)]
)
def test_crossover_points(bias, each_leaf, each_function):
    tree = tree_of([variable(0), variable(1), function("add"), variable(0), function("mul")])
    rng = np.random.default_rng(0)
    shares = np.bincount([pick_node(tree, bias, rng) for _ in range(8000)]) / 8000
    assert shares == pytest.approx(np.where(tree["arity"], each_function, each_leaf), abs=0.015)


@given(seeds)
def test_a_graft_is_the_splice_exactly_when_that_keeps_the_limits(rng):
    limits, out = Limits(4, 12), np.zeros(12, NODE)
    mother, father = made(grow, limits, rng), made(full, limits, rng)

    def sizes(tree):
        return fold(tree, lambda _, kids: [*(s for k in kids for s in k), 1 + sum(map(len, kids))])

    for cut, lost in enumerate(sizes(mother)):
        for root, gained in enumerate(sizes(father)):
            gift = father[root + 1 - gained : root + 1]
            splice = np.concatenate([mother[: cut + 1 - lost], gift, mother[cut + 1 :]])
            fits = len(splice) <= limits.size and depth_of(splice) <= limits.depth
            child = out[: graft(mother, cut, father, root, out, limits)]
            assert child.tolist() == (splice.tolist() if fits else [])


def test_a_child_past_the_limit_is_its_parent():
    mother = tree_of([variable(0), function("neg")])
    father = tree_of([variable(1), *[function("sin")] * 3])
    rng, out = np.random.default_rng(0), np.zeros(9, NODE)
    children = {
        nested(out[: crossover(mother, father, out, Limits(2, 9), 1.0, 1, rng)]) for _ in range(40)
    }
    assert children == {nested(mother), nested(father[:2])}


@given(seeds, st.sampled_from(MUTATIONS))
def test_what_each_mutation_may_change(rng, kind):
    tree = made(full, Limits(4, 40), rng)
    child = mutant(kind, tree, rng, grow_depth=3)
    old, new = difference(nested(tree), nested(child))
    if old == new:
        can_change = {
            "function": np.isin(tree["arity"], (1, 2)).any(),
            "gaussian": (tree["op"] == CONSTANT).any(),
            "swap": False,  # the two arguments may be equal
            "grow": False,  # the new subtree may be the old one
        }
        assert not can_change.get(kind, True)
    elif kind == "function":
        assert len(old) > 1 and old[0] != new[0] and old[1:] == new[1:]
    elif kind == "terminal":
        assert len(old) == len(new) == 1
    elif kind == "swap":
        assert old[0] == new[0] and sorted(old[1:]) == sorted(new[1:])
        assert sum(a != b for a, b in zip(old, new, strict=True)) == 2
    elif kind == "gaussian":
        assert old[0][0] == new[0][0] == CONSTANT
    elif kind == "trunc":
        assert len(old) > 1 and len(new) == 1
    else:
        assert all(len(leaf) == 1 for a in new[1:] for b in a[1:] for leaf in b[1:] or [b[:1]])


@pytest.mark.parametrize("kind", ["function", "terminal", "gaussian"])
def test_each_node_mutates_with_its_own_chance(kind):
    tree = tree_of([constant(7.0), *[constant(7.0), function("add")] * 99])
    rng = np.random.default_rng(0)
    changed = [(mutant(kind, tree, rng, node_rate=0.2) != tree).sum() for _ in range(40)]
    assert np.mean(changed) == pytest.approx(20, abs=2) and np.std(changed) > 2


def test_gaussian_noise_has_the_given_spread():
    tree = tree_of([constant(7.0), *[constant(7.0), function("add")] * 2000])
    rng = np.random.default_rng(0)
    child = mutant("gaussian", tree, rng, Limits(3000, 5000), node_rate=1.0, sigma=0.5)
    noise = child["value"][child["op"] == CONSTANT] - 7
    moments = noise.mean(), noise.std(), np.mean(abs(noise) < 0.5)
    assert moments == pytest.approx((0, 0.5, 0.683), abs=0.03)


def test_compiled_variation_never_passes_the_limits():
    @numba.njit
    def vary(trees, lengths, limits, primitives, rng):
        child = np.empty_like(trees[0])
        for k in range(len(trees)):
            if k < 50:
                lengths[k] = ramped(trees[k], k, primitives, limits, rng)
                continue
            mother, father = trees[k - 50, : lengths[k - 50]], trees[k - 7, : lengths[k - 7]]
            length = crossover(mother, father, child, limits, 0.9, 2, rng)
            strength = Strength(0.3 * (k % 5 == 0), 0.1, 5)
            lengths[k] = mutate(k % 6, child[:length], trees[k], primitives, limits, strength, rng)

    trees, lengths = np.zeros((4000, 20), NODE), np.zeros(4000, int)
    vary(trees, lengths, Limits(5, 20), SET, np.random.default_rng(0))
    trees = [tree[:length] for tree, length in zip(trees, lengths, strict=True)]
    assert all(map(nested, trees))
    assert (max(map(depth_of, trees)), lengths.max()) == (5, 20)
