import pickle
import time
from functools import partial
from itertools import product

import joblib
import numpy as np
import pytest

from gpkit import ga

pytestmark = pytest.mark.filterwarnings("error")

MIXED = ga.Mixed(
    rate=ga.Real(1e-6, 1, log=True), n=ga.Integer(0, 50), kind=ga.Choice(["a", "b", "c"])
)
PROBLEMS = {
    "bits": (ga.Bits(40), lambda x: -sum(x)),
    "integers": (ga.Integers([(-9, 9)] * 8), lambda x: abs(x - 3).sum()),
    "reals": (ga.Reals([(-5, 5)] * 6), lambda x: ((x - 1) ** 2).sum()),
    "coded": (ga.Coded(ga.Reals([(-5, 5)] * 5), bits=8), lambda x: ((x - 1) ** 2).sum()),
    "orders": (ga.Permutations(12), lambda x: abs(x - np.arange(12)).sum()),
    "mixed": (MIXED, lambda x: abs(np.log10(x["rate"]) + 3) + abs(x["n"] - 7) + (x["kind"] != "b")),
    "parts": (
        ga.Parts(order=ga.Permutations(7), weights=ga.Reals([(0, 1)] * 2), mask=ga.Bits(9)),
        lambda x: abs(x["order"] - np.arange(7)).sum() + x["weights"].sum() + x["mask"].sum(),
    ),
}
BITS = ga.Bits(30)


def recording(function):
    def recorded(x):
        recorded.seen.append(pickle.dumps(x))
        recorded.values.append(function(x))
        return recorded.values[-1]

    recorded.seen, recorded.values = [], []
    return recorded


@pytest.mark.parametrize(
    ("model", "problem"),
    [*product(ga.MODELS, PROBLEMS), *product(ga.NUMERIC_MODELS, ["integers", "reals", "mixed"])],
)
def test_every_model_improves_and_keeps_true_accounts(model, problem):
    space, cost = PROBLEMS[problem]
    f = recording(cost)
    result = ga.minimize(f, space, model=model, max_evaluations=701, random_state=0)
    assert (result.nfev, result.reason, result.model) == (701, "max_evaluations", model)
    assert len(set(f.seen)) == len(f.seen) == result.history.nfev[-1] == 701
    assert result.fun == cost(result.x) == min(f.values) < result.history.best[0]
    assert [cost(generation.x) for generation in result.history] == list(result.history.best)
    assert [cost(x) for x in result.population] == list(result.fitness)
    assert result.fun in result.fitness
    assert result.history.mean[-1] == pytest.approx(result.fitness.mean())
    assert result.history.mean.min() < result.history.mean[0]


@pytest.mark.parametrize(
    ("problem", "best"), [("bits", -40), ("integers", 0), ("reals", 1e-12), ("orders", 0)]
)
def test_the_default_solves_easy_problems(problem, best):
    space, cost = PROBLEMS[problem]
    assert ga.minimize(cost, space, target=best, random_state=0).reason == "target"


@pytest.mark.parametrize("model", ga.MODELS)
def test_a_seed_fixes_the_result_however_the_fitness_is_called(model):
    solve = partial(ga.maximize, space=BITS, model=model, max_evaluations=300, random_state=3)
    plain, vectorized = solve(sum), solve(lambda x: x.sum(axis=1), vectorized=True)
    assert np.array_equal(plain.population, vectorized.population)
    assert not np.array_equal(plain.population, solve(sum, random_state=4).population)


@pytest.mark.parametrize("vectorized", [False, True])
def test_workers_change_nothing(vectorized):
    solve = partial(ga.maximize, lambda x: x.sum(axis=-1), BITS, max_evaluations=60, random_state=0)
    assert np.array_equal(solve(n_jobs=2, vectorized=vectorized).population, solve().population)


def test_stopping():
    solve = partial(ga.maximize, sum, BITS, random_state=0)
    reached = solve(target=25)
    assert (reached.reason, reached.fun >= 25 > reached.history.best[-2]) == ("target", True)
    assert len(solve(max_generations=3, model="genitor").history) == 4
    assert solve(stagnation=3).reason == "stagnation"
    assert solve(callback=lambda generation: generation.fitness.max() > 22).reason == "callback"
    assert solve(max_evaluations=3).history.nfev.tolist() == [3]
    assert solve(model="simple", mutation_rate=0, population_size=6).reason == "converged"
    small = ga.maximize(sum, ga.Bits(4), random_state=0)
    assert (small.reason, small.nfev, small.fun) == ("exhausted", 16, 4)


def test_time_is_checked_between_evaluations():
    result = ga.minimize(lambda x: time.sleep(0.02) or 0, BITS, max_time=0.01)
    assert (result.reason, result.nfev) == ("max_time", 1)


def test_without_a_cache_every_child_and_survivor_is_evaluated():
    options = {"model": "simple", "population_size": 10, "elites": 2, "max_generations": 5}
    assert ga.maximize(sum, ga.Bits(2), cache=False, **options).nfev == 10 + 5 * (8 + 2)


@pytest.mark.parametrize("model", ["simple", "canonical"])
@pytest.mark.parametrize(
    ("solve", "offset"), [(ga.minimize, 0), (ga.minimize, -99), (ga.maximize, -99)]
)
def test_roulette_favours_the_better_at_any_sign(model, solve, offset):
    options = {"model": model, "selection": "roulette", "max_generations": 25, "random_state": 0}
    mean = solve(lambda x: x.sum(axis=1) + offset, BITS, vectorized=True, **options).history.mean
    assert (mean[-1] - mean[0]) * (1 if solve is ga.maximize else -1) > 5


@pytest.mark.parametrize("model", ga.MODELS)
@pytest.mark.parametrize("solve", [ga.minimize, ga.maximize])
def test_nan_is_never_the_best(model, solve):
    options = {"model": model, "max_evaluations": 200, "random_state": 0}
    result = solve(lambda x: np.nan if x[0] > 0 else x.sum(), ga.Reals([(-1, 1)] * 3), **options)
    assert result.x[0] <= 0 and result.fun == result.x.sum()
    hopeless = solve(lambda x: np.nan, BITS, **options)
    assert hopeless.x is None and np.isnan(hopeless.fun)
    assert solve(lambda x: np.inf, BITS, **options).fun == np.inf


@pytest.mark.parametrize("fails_at", [0, 3, 150])
def test_an_error_carries_the_best_so_far(fails_at):
    f = recording(lambda x: sum(x) if len(f.values) < fails_at else 1 / 0)
    with pytest.raises(ZeroDivisionError) as caught:
        ga.maximize(f, BITS, random_state=0)
    so_far = caught.value.best_so_far
    assert so_far.nfev == fails_at
    assert so_far.x is None if not fails_at else so_far.fun == sum(so_far.x) == max(f.values)


def test_an_error_in_a_worker_carries_the_same_best():
    results = []
    for n_jobs in (1, 2):
        with joblib.parallel_config("threading"), pytest.raises(ZeroDivisionError) as caught:
            ga.maximize(
                lambda x: 1 / int(sum(x) < 21) * sum(x), BITS, n_jobs=n_jobs, random_state=0
            )
        results.append((caught.value.best_so_far.nfev, caught.value.best_so_far.fun))
    assert results[0] == results[1]


def test_ctrl_c_returns_the_best_so_far():
    def interrupt(x):
        if len(f.values) == 70:
            raise KeyboardInterrupt
        return sum(x)

    f = recording(interrupt)
    result = ga.maximize(f, BITS, random_state=0)
    assert (result.reason, result.nfev, result.fun) == ("interrupted", 70, max(f.values))


@pytest.mark.parametrize("problem", ["bits", "reals", "orders", "mixed"])
def test_a_fitness_that_changes_its_argument_harms_nothing(problem):
    space, cost = PROBLEMS[problem]

    def vandal(x):
        value = cost(x)
        x.clear() if isinstance(x, dict) else x.fill(0)
        return value

    solve = partial(ga.minimize, space=space, max_evaluations=300, random_state=0)
    assert list(solve(vandal).fitness) == list(solve(cost).fitness)


@pytest.mark.parametrize(
    ("space", "options", "message"),
    [
        (ga.Reals([(0, 1)] * 2), {"initial": [[0.5, 2]]}, r"gene 1 .* is 2.* bounds \[0, 1\]"),
        (ga.Reals([(0, 1)]), {"initial": [np.nan]}, "bounds"),
        (ga.Bits(2), {"initial": [0, 256]}, "bounds"),
        (ga.Integers([(0, 5)]), {"initial": [1.5]}, "whole number"),
        (ga.Permutations(3), {"initial": [0, 1, 1]}, "not a permutation"),
        (MIXED, {"initial": {"rate": 2, "n": 1, "kind": "a"}}, "'rate'"),
        (MIXED, {"initial": {"rate": 1, "n": 1, "kind": "z"}}, "'z' is not one of"),
        (BITS, {"initial": [0, 1]}, "30 genes"),
        (BITS, {"crossover": "pmx"}, "pmx does not suit Bits"),
        (
            ga.Permutations(5),
            {"model": "simple", "mutation": ga.mutation.bit_flip},
            "does not suit",
        ),
        (BITS, {"mutation": partial(ga.mutation.k_point, k=31)}, "k must"),
        (BITS, {"selection": "luck"}, "roulette"),
        (BITS, {"model": "cmaes"}, "'cmaes' does not suit Bits"),
        (MIXED, {"model": "cmaes", "sigma": 0}, "sigma"),
        (MIXED, {"model": "differential", "population_size": 3}, "at least 4"),
        (MIXED, {"model": "differential", "weight": -1}, "weight"),
        (MIXED, {"model": "island", "islands": ["cmaes"]}, "an island's model"),
        (BITS, {"model": "nsga2"}, "n_objectives=1"),
        (BITS, {"model": "chc", "n_objectives": 2}, "n_objectives=2"),
        (BITS, {"model": "hybrid", "n_objectives": 2}, "one objective"),
        (BITS, {"n_objectives": 0}, "n_objectives"),
        (BITS, {"n_objectives": 2, "target": 0}, "target needs one objective"),
        (BITS, {"n_objectives": 2, "hall_of_fame": 3}, "hall_of_fame needs one objective"),
        (BITS, {"hall_of_fame": -1}, "hall_of_fame"),
        (BITS, {"constraints": [{"type": "ineq"}]}, "constraints must be a function"),
        (BITS, {"resume": True}, "checkpoint path"),
        ({"a": BITS, "b": 3}, {}, "part 'b' must be"),
        ({"a": BITS}, {"crossover": {"b": "uniform"}}, r"names the parts \['b'\]"),
        ({"a": BITS}, {"mutation": {"a": "swap"}}, "swap does not suit Bits"),
        ({"a": ga.Permutations(2)}, {"initial": {"a": [1, 1]}}, "part 'a'.* not a permutation"),
        (BITS, {"model": "best"}, "genitor"),
        (BITS, {"model": "chc", "elites": 1}, "Models that take it: simple"),
        (BITS, {"model": "simple", "elites": 100}, "elites"),
        (BITS, {"model": "island", "topology": "star"}, "topology"),
        (BITS, {"crossover_rate": 2}, "crossover_rate"),
        (BITS, {"population_size": 1}, "population_size"),
        (BITS, {"repair": lambda x: x + 2}, "repair left the space"),
        ([(0, 1)], {}, "space must be"),
    ],
)
def test_bad_input_is_refused_before_any_evaluation(space, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ga.minimize(lambda x: pytest.fail("evaluated"), space, **options)


@pytest.mark.parametrize("value", [None, "1", [1, 2], 1j])
@pytest.mark.parametrize("vectorized", [False, True])
def test_a_fitness_must_be_one_number(value, vectorized):
    with pytest.raises((TypeError, ValueError), match="fitness"):
        ga.minimize(lambda x: [value] * len(x), BITS, vectorized=vectorized)


def test_repair_holds_for_all_that_is_evaluated():
    def cost(x):
        assert x.sum() <= 1 + 1e-12
        return ((x - 1) ** 2).sum()

    space = ga.Reals([(0, 1)] * 2)
    result = ga.minimize(
        cost, space, repair=lambda x: x / max(1, x.sum()), max_evaluations=1500, random_state=0
    )
    assert result.x == pytest.approx([0.5, 0.5], abs=1e-3)


def test_operators_can_be_replaced_and_are_checked():
    def set_first_zero(genomes, space, rng):
        genomes[np.arange(len(genomes)), genomes.argmin(axis=1)] = 1
        return genomes

    solve = partial(
        ga.maximize, sum, BITS, model="simple", population_size=4, initial=[[0] * 30] * 4
    )
    result = solve(
        selection=lambda costs, count, rng: np.full(count, costs.argmin()),
        crossover=lambda mothers, fathers, space, rng: (fathers, mothers),
        mutation=set_first_zero,
        max_generations=5,
    )
    assert list(result.history.best) == [0, 1, 2, 3, 4, 5]
    with pytest.raises(ValueError, match="mutation left the space"):
        solve(mutation=lambda genomes, space, rng: genomes + 2)


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_masked_fitness_ranks_last(vectorized):
    def count_ones(x):
        return np.ma.masked_less(x.sum(axis=-1), 3)

    assert ga.minimize(count_ones, ga.Bits(6), vectorized=vectorized, random_state=0).fun == 3
