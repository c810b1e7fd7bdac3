from functools import partial

import numpy as np
import pytest

from gpkit import ga
from gpkit.ga.coevolution import compute_shared_rewards

pytestmark = pytest.mark.filterwarnings("error")

LINE, SMALL = ga.Reals([(-1, 1)]), {"population_size": 6}
solve = partial(
    ga.coevolve,
    first_space=LINE,
    second_space=LINE,
    first_options=SMALL,
    second_options=SMALL,
    random_state=0,
)


def score_pair(a, b):
    """Its saddle point is a = 0.3, b = -0.5."""
    return score_batches(a[None], b[None]).item()


def score_batches(firsts, seconds):
    a, b = firsts - 0.3, seconds.T + 0.5
    return b**2 - a**2 + a * b / 2


@pytest.mark.parametrize("sharing", [False, True])
def test_both_sides_approach_the_saddle_point_with_current_scores(sharing):
    result = solve(score_batches, vectorized=True, sharing=sharing)
    assert (*result.first.x, *result.second.x) == pytest.approx((0.3, -0.5), abs=0.02)
    assert (result.reason, result.history.shape) == ("max_generations", (101, 2))
    scores = score_batches(result.first.population, result.second.population)
    assert result.first.fitness == pytest.approx(scores.mean(axis=1))
    assert result.second.fitness == pytest.approx(scores.mean(axis=0))
    assert result.first.fun == result.first.fitness.max()
    assert result.second.fun == result.second.fitness.min()


def test_encounters_are_counted_and_the_way_of_calling_changes_nothing():
    pairs = []
    result = solve(lambda a, b: pairs.append((a, b)) or score_pair(a, b), max_evaluations=1_000)
    assert 700 < len(pairs) == result.nfev <= 1_000
    assert result.reason == "max_evaluations"
    vectorized = solve(score_batches, vectorized=True, max_evaluations=1_000)
    assert np.array_equal(vectorized.history, result.history)


def test_sharing_splits_each_opponent_among_those_that_beat_it():
    payoffs = np.array([[1, 1, 0], [1, 1, 0], [1, 1, np.nan], [0, 0, 1], [np.nan] * 3])
    expected = [2 / 3, 2 / 3, 2 / 3, 1, np.nan]
    assert compute_shared_rewards(payoffs) == pytest.approx(expected, nan_ok=True)


def test_an_error_keeps_the_last_generation_and_a_callback_ends_the_run():
    scores = iter(range(50))
    with pytest.raises(ZeroDivisionError) as caught:
        solve(lambda a, b: score_pair(a, b) / (next(scores) < 49))
    first = solve(score_pair, callback=lambda result: True)
    assert first.reason == "callback"
    assert caught.value.best_so_far.first.x == first.first.x


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_evaluations": 35}, "first generation's 36"),
        ({"vectorized": True}, r"shape \(6, 6\)"),
        ({"first_options": {"model": "genitor"}}, "model must be"),
        ({"second_options": {"cache": True}}, "cache"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        solve(lambda a, b: 0.0, **options)
