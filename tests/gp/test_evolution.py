import itertools
import pickle
import signal

import numpy as np
import pytest

from gpkit import gp

SET = gp.PrimitiveSet(["add", "sub", "mul", "div"], 2, random_constants=(-1, 1))
X = np.random.default_rng(0).normal(size=(200, 2))
Y = np.sin(3 * X[:, 0]) + X[:, 1] ** 2
CASES = gp.Cases(X, Y)


def evolve(fitness=CASES, **options):
    return gp.evolve(SET, fitness, **{"population_size": 50, "random_state": 0, **options})


def test_the_best_is_that_of_the_whole_run():
    drifting = gp.Breeding(tournament_size=1, mutation_rate=1)
    result = evolve(generations=30, breeding=drifting)
    bests = [generation.standardized.min() for generation in result.history]
    assert result.best.standardized == min(bests) < bests[-1]
    assert result.history[result.best.generation].raw[result.best.index] == result.best.raw
    assert abs(result.best.program.evaluate(X) - Y).sum() == pytest.approx(result.best.raw)
    assert (np.diff([one.program.size for one in result.front]) > 0).all()
    assert (np.diff([one.raw for one in result.front]) < 0).all()
    assert pickle.loads(pickle.dumps(result)).best == result.best


def test_elitism_never_loses_the_best():
    result = evolve(breeding=gp.Breeding(tournament_size=1, mutation_rate=1, elitism=1))
    assert (np.diff([generation.best.raw for generation in result.history]) <= 0).all()


def test_parsimony_keeps_trees_small():
    free, pressed = (
        evolve(population_size=500, breeding=gp.Breeding(parsimony=p)).history[-1] for p in (0, 2)
    )
    assert pressed.sizes.mean() < free.sizes.mean() / 2


@pytest.mark.parametrize(
    ("options", "reason", "sizes"),
    [
        ({"generations": 3}, "generations", [50] * 3),
        ({"target": 1e6}, "target", [50]),
        ({"max_evaluations": 120}, "max_evaluations", [50, 50, 20]),
        ({"fitness": gp.Score(lambda program: 1), "stagnation": 2}, "stagnation", [50] * 3),
        ({"callback": lambda report, so_far: len(so_far.history) == 2}, "callback", [50] * 2),
        ({"callback": lambda *_: signal.raise_signal(signal.SIGINT)}, "interrupted", [50]),
    ],
)
@pytest.mark.usefixtures("default_sigint_handler")
def test_stopping(options, reason, sizes):
    result = evolve(**options)
    assert (result.reason, list(map(len, result.history))) == (reason, sizes)


def test_time_cuts_a_generation_short():
    result = evolve(gp.Score(lambda program: program.size), population_size=500, max_time=1e-9)
    (generation,) = result.history
    assert result.reason == "max_time" and 0 < len(generation) < 500
    assert all(one.raw == one.program.size for one in generation)


def test_an_error_reaches_the_caller_with_the_best_so_far():
    calls = itertools.count()
    with pytest.raises(ZeroDivisionError) as caught:
        evolve(gp.Score(lambda program: 1 + 1 // (120 - next(calls))))
    assert len(caught.value.best_so_far.history) == 2


@pytest.mark.parametrize(
    ("fitness", "selection"),
    [
        (CASES, "tournament"),
        (CASES, "lexicase"),
        (gp.Score(lambda p: abs(p(1, 2) - 9.87)), "roulette"),
    ],
)
def test_a_seed_fixes_the_result_on_any_number_of_workers(fitness, selection):
    options = {"generations": 4, "breeding": gp.Breeding(selection=selection)}
    one, two = (evolve(fitness, n_jobs=n_jobs, **options) for n_jobs in (1, 2))
    assert list(one.history[-1]) == list(two.history[-1])
    assert evolve(fitness, random_state=1, **options).best != one.best


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"population_size": 0}, "population_size"),
        ({"generations": 1.5}, "generations"),
        ({"max_size": 2}, "the root is a function"),
        ({"max_size": 10**9}, "at most"),
        ({"breeding": gp.Breeding(elitism=50)}, "elitism"),
    ],
)
def test_bad_settings_are_explained(options, message):
    with pytest.raises(ValueError, match=message):
        evolve(**options)
