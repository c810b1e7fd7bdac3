import itertools

import numpy as np
import pytest

from gpkit.evolve.lexicase import lexicase


def shares(errors, **options):
    winners = lexicase(np.array(errors), 20_000, np.random.default_rng(0), **options)
    return np.bincount(winners, minlength=len(errors)) / len(winners)


def exact_shares(errors, slack):
    chances = np.zeros(len(errors))
    for order in itertools.permutations(range(errors.shape[1])):
        pool = np.arange(len(errors))
        for case in order:
            pool = pool[errors[pool, case] <= errors[pool, case].min() + slack[case]]
        chances[pool] += 1 / len(pool)
    return chances / chances.sum()


@pytest.mark.parametrize("epsilon", [0, 1, None])
@pytest.mark.parametrize("seed", range(3))
def test_frequencies_match_all_orders_of_the_cases(epsilon, seed):
    errors = np.random.default_rng(seed).integers(0, 6, (7, 4))[[0, 0, 1, 2, 3, 4, 5, 6]]
    deviations = np.median(abs(errors - np.median(errors, axis=0)), axis=0)
    expected = exact_shares(errors, deviations if epsilon is None else [epsilon] * 4)
    assert shares(errors, epsilon=epsilon) == pytest.approx(expected, abs=0.012)


def test_specialists_beat_a_better_average():
    assert shares([[0, 9], [9, 0], [1, 1]], epsilon=0) == pytest.approx([0.5, 0.5, 0], abs=0.012)


def test_nan_is_worst():
    assert shares([[np.nan, np.nan], [np.nan, 1e308], [np.nan, np.nan]]).tolist() == [0, 1, 0]


def test_ties_go_to_the_lowest_cost():
    found = shares([[0, 0]] * 3 + [[1, 1]], epsilon=0, tie_costs=np.array([5, 3, 3, 1]))
    assert found == pytest.approx([0, 0.5, 0.5, 0], abs=0.012)


def test_bad_arguments():
    with pytest.raises(ValueError, match="each case"):
        shares([1.0, 2.0])
    with pytest.raises(ValueError, match="epsilon"):
        shares([[1.0]], epsilon=-1)
