import runpy
from pathlib import Path

import numpy as np

from gpkit import ga


def example(name):
    return runpy.run_path(str(Path(__file__).parents[2] / "examples" / f"ga_{name}.py"))


def test_x_squared():
    history = example("x_squared")["main"]().history
    assert len(history) == 11
    assert history.mean[0] == 292.5 < history.mean[-1]


def test_equation():
    assert example("equation")["main"]().x @ [1, 2, 3, 4] == 30


def test_knapsack():
    knapsack = example("knapsack")
    result = knapsack["main"](1_000)
    assert (result.population @ knapsack["WEIGHTS"] <= knapsack["CAPACITY"]).all()
    assert result.fun > result.history.best[0]


def test_tour():
    result = example("tour")["main"](15, 2_000)
    assert sorted(result.x) == list(range(15))
    assert result.fun < 0.8 * result.history.best[0]


def test_trap():
    results = example("trap")["main"](3, 1_000)
    assert set(results) == set(ga.MODELS)
    assert results["adaptive"].fun == 12


def test_sorting_networks():
    networks = example("sorting_networks")
    bubble_sort = np.array([[i, i + 1] for end in range(11, 0, -1) for i in range(end)]).ravel()
    assert (
        networks["count_failures"](bubble_sort) == 0 < networks["count_failures"](bubble_sort[:-2])
    )
    failures = networks["main"](400_000)
    assert failures["evolving"] < failures["fixed"]


def test_truss():
    truss = example("truss")
    result = truss["main"](1_000)
    assert len(result.x) > 10
    assert all(truss["compute_excess_stress"](x) <= 0 for x in result.x)


def test_tuning():
    assert example("tuning")["main"](12).best_score_ > 0.9


def test_features():
    assert list(example("features")["main"](7, 80).get_support(indices=True)) == [0, 2, 5]
