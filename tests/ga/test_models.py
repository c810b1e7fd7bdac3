import pickle
from itertools import pairwise

import numpy as np
import pytest

from gpkit import ga

BITS = ga.Bits(60)


def history(f=sum, **options):
    return ga.maximize(f, BITS, keep_populations=True, random_state=0, **options).history


def rows(genomes):
    return {row.tobytes() for row in genomes}


def test_elites_are_never_mutated():
    for old, new in pairwise(
        history(model="simple", elites=3, mutation_rate=0.5, max_generations=9)
    ):
        assert rows(old.genomes[np.argsort(-old.fitness, kind="stable")[:3]]) <= rows(new.genomes)


def test_the_canonical_model_can_lose_its_best():
    assert any(g.fitness.max() < g.best for g in history(model="canonical", max_generations=20))


@pytest.mark.parametrize("selection", ["rank", "random_pairing"])
def test_genitor_replaces_the_worst_with_one_child(selection):
    optimizer = ga.Optimizer(BITS, model="genitor", selection=selection, random_state=0)
    optimizer.tell(first := optimizer.ask(), np.arange(len(first)))
    optimizer.tell(child := optimizer.ask(), [-1])
    assert np.array_equal(optimizer.result().population, np.vstack([first[:-1], child]))


def test_chc_keeps_the_best_and_restarts_a_third_away():
    generations = history(model="chc", population_size=20, max_generations=150)
    assert all(generation.fitness.max() == generation.best for generation in generations)
    restart = next(new for old, new in pairwise(generations) if new.mean < old.mean)
    assert set((restart.genomes[1:] != restart.genomes[0]).sum(axis=1)) <= {20, 21, 22}


@pytest.mark.parametrize(
    ("options", "mate"),
    [
        ({"threshold": 4}, True),
        ({"threshold": 5}, False),
        ({"threshold": 4, "min_span": 11}, False),
    ],
)
def test_chc_mates_only_distant_pairs(options, mate):
    pair = [[0] * 60, [1] * 10 + [0] * 50]
    generations = history(
        model="chc", population_size=2, initial=pair, max_generations=1, **options
    )
    assert generations[-1].nfev == 2 + 2 * mate


def test_a_long_wait_for_the_threshold_is_not_convergence():
    options = {"model": "chc", "population_size": 4, "threshold": 700, "random_state": 0}
    assert ga.maximize(sum, BITS, max_evaluations=20, **options).nfev == 20


def test_chc_lowers_its_threshold_until_pairs_mate():
    pair = [[0] * 60, [1] * 10 + [0] * 50]
    generations = history(
        model="chc", population_size=2, initial=pair, threshold=7, max_generations=4
    )
    assert list(generations.nfev) == [2, 2, 2, 2, 4]


@pytest.mark.parametrize("topology", ["ring", "random"])
def test_islands_meet_only_by_migration(topology):
    generations = history(
        model="island",
        islands=["chc", "genitor", {"model": "simple", "elites": 2}, "adaptive"],
        population_size=10,
        initial=[[1] * 60],
        migrate_every=3,
        topology=topology,
        max_generations=2,
    )
    reached = [(g.fitness.reshape(4, 10).max(axis=1) == 60).sum() for g in generations]
    assert reached == [1, 1, 2]


def test_adaptive_keeps_no_twins_and_restarts_larger():
    generations = history(max_generations=200)
    assert all(len(rows(g.genomes)) == len(g.genomes) for g in generations)
    assert len(generations[-1].genomes) == 2 * len(generations[0].genomes)
    assert generations[-1].best == 60


@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
@pytest.mark.parametrize("limit", [{"max_evaluations": 3_000}, {"max_generations": 10}])
def test_hybrid_finishes_with_scipy(scale, limit):
    def rosenbrock(x):
        return scale * (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()

    result = ga.minimize(
        rosenbrock, ga.Reals([(-2, 2)] * 3), model="hybrid", random_state=0, **limit
    )
    assert result.x == pytest.approx(np.ones(3), abs=1e-4)


@pytest.mark.parametrize("space", [BITS, ga.Integers([(0, 999)] * 9), ga.Permutations(20)])
def test_hybrid_climbs_to_the_top(space):
    (goal,) = space.decode(space.sample(1, np.random.default_rng(9)))
    options = {"model": "hybrid", "base": "simple", "stagnation": 1, "random_state": 0}
    result = ga.minimize(lambda x: ((x - goal) ** 2).sum(), space, **options)
    assert result.fun == 0 < result.history.best[-2]


@pytest.mark.parametrize("model", [model for model in ga.MODELS if model != "hybrid"])
def test_ask_and_tell_in_pieces_equals_a_straight_run(model):
    straight = ga.maximize(sum, BITS, model=model, max_evaluations=150, random_state=0)
    optimizer = ga.Optimizer(BITS, model=model, maximize=True, budget=150, random_state=0)
    while left := 150 - optimizer.result().nfev:
        candidates = optimizer.ask(min(7, left))[::-1].tolist()
        optimizer = pickle.loads(pickle.dumps(optimizer))
        optimizer.tell(candidates, [sum(x) for x in candidates])
    assert np.array_equal(optimizer.result().population, straight.population)
    assert optimizer.result().fun == straight.fun


def test_a_wrong_tell_is_refused_and_loses_nothing():
    optimizer = ga.Optimizer({"a": ga.Real(1e-3, 1, log=True)}, random_state=0)
    asked = optimizer.ask()
    with pytest.raises(ValueError, match="never asked for"):
        optimizer.tell([asked[0], {"a": 0.5}], [1, 2])
    with pytest.raises(ValueError, match="one each"):
        optimizer.tell(asked, [1])
    assert optimizer.ask() == asked


def test_a_repeated_option_is_asked_for_once():
    optimizer = ga.Optimizer({"a": ga.Choice(["x", [1], "x"])}, random_state=0)
    optimizer.tell(optimizer.ask(), [1, 2])
    assert optimizer.finished == "exhausted"


def test_asking_ends_with_the_space():
    optimizer = ga.Optimizer(ga.Permutations(3), random_state=0)
    while len(candidates := optimizer.ask()):
        optimizer.tell(candidates, candidates[:, 0])
    assert (optimizer.finished, optimizer.result().nfev) == ("exhausted", 6)
