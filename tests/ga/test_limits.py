"""How limits size and bound a run, and what a result holds."""

import time
from functools import partial

import numpy as np
import pytest

from gpkit import ga

pytestmark = pytest.mark.filterwarnings("error")

BITS = ga.Bits(100)


@pytest.fixture
def count_ones_slowly(monkeypatch):
    """A fitness that takes one second of a simulated clock."""
    clock = [0.0]
    for name in ("monotonic", "perf_counter"):
        monkeypatch.setattr(time, name, lambda: clock[0])

    def count_ones(x):
        clock[0] += 1
        return x.sum()

    return count_ones


@pytest.mark.parametrize("limits", [{}, {"max_evaluations": 10**9}, {"model": "simple"}])
def test_the_population_is_sized_for_max_time(count_ones_slowly, limits):
    result = ga.maximize(count_ones_slowly, BITS, max_time=500, random_state=0, **limits)
    assert (result.reason, result.nfev) == ("max_time", 500)
    assert len(result.population) < 30 and result.fun > 80


def test_a_max_time_that_is_not_reached_changes_nothing(count_ones_slowly):
    solve = partial(ga.maximize, count_ones_slowly, BITS, max_generations=1, random_state=0)
    assert np.array_equal(solve(max_time=1_000).population, solve().population)


def test_a_run_sized_by_the_clock_resumes(count_ones_slowly, tmp_path):
    solve = partial(ga.maximize, count_ones_slowly, BITS, checkpoint=tmp_path / "run", resume=True)
    first, second = solve(max_time=100, random_state=0), solve(max_time=300, random_state=0)
    assert second.nfev == 400
    assert second.history.mean[:5].tolist() == first.history.mean[:5].tolist()


@pytest.mark.parametrize("space", [ga.Bits(40), ga.Reals([(-1, 1)] * 3)])
def test_a_huge_budget_does_not_delay_a_target(space):
    solve = partial(ga.minimize, lambda x: (x**2).sum(-1), space, target=1e-12, vectorized=True)
    small, huge = (solve(max_evaluations=count, random_state=0) for count in (10**4, 10**9))
    assert (huge.reason, huge.nfev) == ("target", small.nfev)


@pytest.mark.parametrize("space", [BITS, ga.Reals([(-1, 1)] * 30), ga.Permutations(30)])
@pytest.mark.parametrize("options", [{}, {"stagnation": 1}, {"max_evaluations": 10**6}])
def test_max_generations_bounds_the_local_search(space, options):
    limits = {"population_size": 20, "max_generations": 5, **options}
    result = ga.minimize(
        lambda x: np.cos(x).cumsum().sum(), space, model="hybrid", random_state=0, **limits
    )
    assert 80 < result.nfev <= 20 * 6


@pytest.mark.parametrize("model", [*ga.MODELS, *ga.NUMERIC_MODELS])
def test_without_a_cache_no_stale_score_survives(model):
    calls = iter(range(10_000))
    result = ga.minimize(
        lambda x: x.sum() + (1_000 if next(calls) >= 100 else 0),
        ga.Integers([(0, 9)] * 5),
        model=model,
        cache=False,
        max_evaluations=400,
        random_state=0,
    )
    assert result.fun == result.x.sum() + 1_000
    assert np.array_equal(result.fitness, result.population.sum(axis=1) + 1_000)


@pytest.mark.parametrize("cache", [False, True])
def test_the_population_holds_a_best_that_the_model_dropped(cache):
    options = {"model": "canonical", "mutation": "bit_flip", "mutation_rate": 0.5, "cache": cache}
    result = ga.maximize(np.sum, BITS, initial=[1] * 100, max_generations=3, **options)
    assert result.fun == result.fitness.max() == result.population.sum(axis=1).max() == 100


def test_the_hall_of_fame_holds_the_best_distinct_candidates():
    scores = {}

    def score(x):
        return scores.setdefault(tuple(x), float(ga.from_bits(x)))

    options = {"model": "canonical", "max_evaluations": 200, "cache": False, "random_state": 0}
    hall = ga.maximize(score, ga.Bits(8), hall_of_fame=6, **options).hall_of_fame
    expected = sorted(scores.items(), key=lambda item: -item[1])[:6]
    assert [(tuple(x), fun) for x, fun in hall] == expected
