from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpkit import ga
from gpkit.ga import crossover, fingerprints, mutation
from gpkit.ga.variation import CROSSOVERS, MUTATIONS

MIXED = ga.Mixed(
    rate=ga.Real(1e-6, 1, log=True),
    shift=ga.Real(-1, 1),
    depth=ga.Integer(1, 1000, log=True),
    kind=ga.Choice(["a", None, (1, 2), True, 1]),
)
BITS = [ga.Bits(1), ga.Bits(70), ga.Coded(ga.Integers([(-2, 9), (0, 1)]))]
NUMBERS = [
    ga.Integers([(-3, 3), (5, 5), (0, 10**12)]),
    ga.Reals([(0, 1e-9), (2, 2), (-1e30, 0)]),
    MIXED,
]
ORDERS = [ga.Permutations(1), ga.Permutations(2), ga.Permutations(12)]
SUITED = {
    **dict.fromkeys(["one_point", "two_point", "uniform", "hux"], BITS + NUMBERS),
    **dict.fromkeys(["k_point", "block", "random_reset"], BITS + NUMBERS),
    **dict.fromkeys(["blend", "sbx", "differential", "gaussian", "polynomial"], NUMBERS),
    **dict.fromkeys(["ox", "pmx", "swap", "inversion", "insertion"], ORDERS),
    "bit_flip": BITS,
}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("operator", CROSSOVERS + MUTATIONS, ids=lambda one: one.__name__)
def test_an_operator_stays_in_a_space_or_refuses_it(operator, rng):
    for space in BITS + NUMBERS + ORDERS:
        parents = [space.sample(50, rng) for _ in range(1 + (operator in CROSSOVERS))]
        if space not in SUITED[operator.__name__]:
            with pytest.raises(ValueError, match="does not suit"):
                operator(*parents, space, rng)
            continue
        before = np.array(parents)
        children = np.reshape(operator(*parents, space, rng), (-1, space.length))
        assert children.dtype == space.dtype
        assert np.array_equal(space.checked(children), children)
        assert np.array_equal(parents, before)
        assert space.size <= 2 or not np.array_equal(children, before.reshape(children.shape))


@given(st.integers(1, 80), st.integers(0, 1000))
def test_hux_swaps_exactly_half_of_the_differences(length, seed):
    space, rng = ga.Bits(length), np.random.default_rng(seed)
    mothers, fathers = space.sample(5, rng), space.sample(5, rng)
    daughters, sons = crossover.hux(mothers, fathers, space, rng)
    assert np.array_equal((daughters != mothers).sum(axis=1), (mothers != fathers).sum(axis=1) // 2)
    assert np.array_equal(daughters + sons, mothers + fathers)


def test_cuts_fall_evenly(rng):
    zeros, ones = np.zeros((8000, 5)), np.ones((8000, 5))
    tails = crossover.one_point(zeros, ones, ga.Bits(5), rng)[0].mean(axis=0)
    assert tails == pytest.approx([0, 0.25, 0.5, 0.75, 1], abs=0.02)
    assert crossover.hux(zeros, ones, ga.Bits(5), rng)[0].mean(axis=0) == pytest.approx(
        0.4, abs=0.02
    )


def test_blend_reaches_alpha_beyond_the_parents(rng):
    children = crossover.blend(np.ones((999, 1)), np.full((999, 1), 3), ga.Reals([(-9, 9)]), rng)
    assert (np.min(children), np.max(children)) == pytest.approx((0, 4), abs=0.05)


def test_mutations_change_as_many_genes_as_they_say(rng):
    space, zeros = ga.Bits(40), np.zeros((3000, 40))
    assert mutation.bit_flip(zeros, space, rng).mean() == pytest.approx(1 / 40, rel=0.06)
    assert mutation.bit_flip(zeros, space, rng, rate=1).all()
    for k, counts in [(1, {1}), (3, {3}), ((2, 4), {2, 3, 4})]:
        assert set(mutation.k_point(zeros, space, rng, k=k).sum(axis=1)) == counts
    blocks = mutation.block(zeros, space, rng, size=5)
    assert {"".join(map(str, row)).strip("0") for row in blocks} == {"11111"}
    assert blocks.any(axis=0).all()
    integers = ga.Integers([(0, 3)] * 40)
    assert set(mutation.random_reset(zeros, integers, rng, rate=1).ravel()) == {1, 2, 3}
    noise = mutation.gaussian(zeros, ga.Reals([(-50, 50)] * 40), rng, rate=1, sigma=0.02)
    assert noise.std() == pytest.approx(2, rel=0.02)


def test_swap_and_inversion(rng):
    space, orders = ga.Permutations(9), np.tile(np.arange(9), (200, 1))
    assert set((mutation.swap(orders, space, rng) != orders).sum(axis=1)) == {2}
    for row in mutation.inversion(orders, space, rng):
        first, *_, last = np.flatnonzero(row != np.arange(9))
        assert list(row[first : last + 1]) == list(range(last, first - 1, -1))


@pytest.mark.parametrize("space", BITS + NUMBERS + ORDERS)
def test_candidates_round_trip(space, rng):
    genomes = space.sample(30, rng)
    again = space.encode(space.decode(genomes))
    assert np.array_equal(space.identity(again), space.identity(genomes))


@pytest.mark.parametrize("space", [ga.Bits(9), ga.Permutations(5), MIXED])
def test_diversity_is_the_mean_distance(space, rng):
    genomes = space.sample(12, rng)
    gaps = np.array([abs(a - b) for a, b in combinations(space.coordinates(genomes), 2)])
    assert space.diversity(genomes) == pytest.approx(
        np.where(space.ordered, gaps / space.span, gaps > 0).mean()
    )
    assert space.diversity(genomes[[0, 0, 0]]) == 0


def test_a_log_gene_is_sampled_by_decade(rng):
    assert np.median(np.log10(MIXED.sample(4000, rng)[:, 0])) == pytest.approx(-3, abs=0.2)


def test_codings():
    gray = ga.to_bits(np.arange(64), 6, gray=True)
    assert set(abs(np.diff(gray, axis=0)).sum(axis=1)) == {1}
    assert list(ga.from_bits(gray, gray=True)) == list(range(64))
    assert list(ga.to_bits(13, 5)) == [0, 1, 1, 0, 1]
    codes = ga.to_bits(np.arange(16), 4)
    assert set(ga.Coded(ga.Integers([(-2, 9)])).decode(codes).ravel()) == set(range(-2, 10))
    grid = ga.Coded(ga.Reals([(-1, 2)]), "binary", bits=4).decode(codes).ravel()
    assert grid == pytest.approx(np.linspace(-1, 2, 16))


@pytest.mark.parametrize(
    "make",
    [
        lambda: ga.Bits(0),
        lambda: ga.Reals([]),
        lambda: ga.Reals((0, 1)),
        lambda: ga.Reals([(1, 0)]),
        lambda: ga.Reals([(0, np.inf)]),
        lambda: ga.Integers([(0, 1.5)]),
        lambda: ga.Real(0, 1, log=True),
        lambda: ga.Choice([]),
        lambda: ga.Coded(ga.Integers([(0, 100)]), bits=3),
        lambda: ga.to_bits(32, 5),
    ],
)
def test_bad_spaces_are_refused(make):
    with pytest.raises(ValueError):
        make()


@pytest.mark.parametrize("length", [1, 7, 64, 65, 1000])
def test_fingerprints_tell_near_twins_apart(length):
    genomes = np.vstack([np.eye(length), np.zeros(length), np.eye(length)]).astype(np.uint8)
    firsts = fingerprints.first_equals(fingerprints.fingerprints(genomes, ga.Bits(length)))
    assert list(firsts) == [*range(length + 1), *range(length)]


def test_the_cost_table_grows_up_to_its_capacity(monkeypatch):
    monkeypatch.setattr(fingerprints, "CAPACITY", 4096)
    prints = fingerprints.fingerprints(np.arange(5000)[:, None], ga.Integers([(0, 5000)]))
    table = fingerprints.CostTable()
    for rows in np.split(np.arange(4000), 40):
        table.add(prints[rows], rows / 2)
    costs, unknown = table.look_up(prints)
    assert np.array_equal(costs[:4000], np.arange(4000) / 2)
    assert np.array_equal(unknown, np.arange(5000) >= 4000)
    table.add(prints[4000:], np.zeros(1000))
    assert table.count == 1000
