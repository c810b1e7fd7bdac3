import numpy as np
import pytest

from gpkit.evolve import selection as s

WHEELS = [s.roulette, s.remainder_stochastic, s.stochastic_universal]
BY_COST = [*WHEELS, s.tournament, s.rank]


def shares(select, costs, count=20_000, **options):
    chosen = select(np.array(costs, float), count, np.random.default_rng(0), **options)
    assert len(chosen) == count
    return np.bincount(chosen, minlength=len(costs)) / count


@pytest.mark.parametrize("select", BY_COST)
@pytest.mark.parametrize(
    "costs",
    [
        [1, 2, 3],
        [-3, -2, -1],
        [-1, 0, 1],
        [1e9, 1e9 + 1, 1e9 + 2],
        [-1e308, 0, 1e308],
        [1e-300, 2e-300, 3e-300],
        [1, 2, np.nan],
        [1, 2, np.inf],
    ],
)
def test_better_is_favoured(select, costs):
    best, middle, worst = shares(select, costs)
    assert best > middle > worst


@pytest.mark.parametrize("select", [*BY_COST, s.random_pairing])
@pytest.mark.parametrize("cost", [0, -5, np.nan, np.inf])
def test_equals_have_equal_chances(select, cost):
    assert shares(select, [cost] * 4) == pytest.approx([0.25] * 4, abs=0.015)


@pytest.mark.parametrize("select", WHEELS)
def test_wheels_follow_their_weights(select):
    assert shares(select, [-1, -3, np.nan], weigh=s.fitness_weights) == pytest.approx(
        [0.25, 0.75, 0], abs=0.01
    )
    assert shares(select, [1, 3], weigh=s.inverse_weights) == pytest.approx([0.75, 0.25], abs=0.01)
    assert list(shares(select, [4, 0, 1], weigh=s.inverse_weights)) == [0, 1, 0]
    assert list(shares(select, [np.nan, np.inf])) == [0, 1]


def test_low_variance_samplers_keep_to_the_expected_copies():
    costs = -np.array([169.0, 576, 64, 361])
    for seed in range(50):
        rng = np.random.default_rng(seed)
        universal = s.stochastic_universal(costs, 4, rng, s.fitness_weights)
        remainder = s.remainder_stochastic(costs, 4, rng, s.fitness_weights)
        assert set(np.bincount(universal, minlength=4) - [0, 1, 0, 1]) <= {0, 1}
        assert {1, 3} <= set(remainder)


def test_tournament_and_rank_match_theory():
    assert shares(s.tournament, [0, 1, 2], size=2) == pytest.approx([5 / 9, 3 / 9, 1 / 9], abs=0.01)
    assert shares(s.rank, [7, 0, 900], pressure=1.5) == pytest.approx(
        [2 / 6, 3 / 6, 1 / 6], abs=0.01
    )


def test_a_single_tournament_picks_as_a_batch_does():
    costs, rng = np.array([3, np.nan, 1, 2, 1]), np.random.default_rng(0)
    singly = [s.tournament_winner(costs, 3, rng) for _ in range(50)]
    assert singly == list(s.tournament(costs, 50, np.random.default_rng(0)))


def test_random_pairing_takes_everyone_once():
    assert sorted(s.random_pairing(np.zeros(6), 6, np.random.default_rng(0))) == list(range(6))


def test_elites_put_nan_last():
    assert list(s.elites(np.array([np.nan, 2, np.inf, 1, 1]), 5)) == [3, 4, 1, 2, 0]


@pytest.mark.parametrize("count", [0, 1, 7, 20])
def test_remainder_stochastic_rounds_each_expected_count_without_bias(count):
    rng = np.random.default_rng(0)
    costs = -rng.random(7)
    expected = s.expected_copies(-costs, count)
    draws = [s.remainder_stochastic(costs, count, rng, s.fitness_weights) for _ in range(1000)]
    copies = np.array([np.bincount(draw, minlength=7) for draw in draws])
    assert ((copies == np.floor(expected)) | (copies == np.ceil(expected))).all()
    assert copies.mean(axis=0) == pytest.approx(expected, abs=0.06)
