"""Several objectives."""

from functools import partial

import numpy as np
import pytest
from matplotlib import pyplot

from gpkit import ga
from gpkit.evolve.pareto import compute_ranks

pytestmark = pytest.mark.filterwarnings("error")

CUBE = ga.Reals([(0, 1)] * 4)
solve = partial(ga.minimize, space=CUBE, n_objectives=2, max_evaluations=600, random_state=0)


def compute_curve(x):
    """The front is f1 = (1 - f0)**2."""
    return np.stack([x[..., 0], (1 - x[..., 0]) ** 2 + ((x[..., 1:] - 0.4) ** 2).sum(-1)], axis=-1)


def test_the_front_of_two_objectives_is_found_and_covered():
    result = solve(compute_curve, max_evaluations=4_010, vectorized=True)
    assert (result.model, result.nfev, result.feasible) == ("nsga2", 4_010, True)
    assert np.array_equal(compute_curve(result.x), result.fun)
    assert {*map(tuple, result.x)} <= {*map(tuple, result.population)}
    assert not compute_ranks(result.fun).any()
    assert np.diff(result.fun[:, 0], prepend=0, append=1).max() < 0.06
    volumes = result.history.compute_hypervolume([1, 1])
    assert volumes[0] < 2 / 3 - 0.015 < volumes[-1] < 2 / 3
    assert len(result.history.hypervolume) == len(result.history)


@pytest.mark.parametrize("count", [3, 6])
def test_the_front_of_many_objectives_is_found(count):
    def compute_sphere(x):
        directions = x[:, :count] + 1e-9
        radii = 1 + ((x[:, count:] - 0.4) ** 2).sum(axis=1)
        return directions * (radii / np.linalg.norm(directions, axis=1))[:, None]

    space, options = ga.Reals([(0, 1)] * (count + 5)), {"vectorized": True, "n_objectives": count}
    front = solve(compute_sphere, space=space, max_evaluations=4_000, **options).fun
    assert np.median(np.linalg.norm(front, axis=1)) < 1.03
    assert (front.max(axis=0) > 0.9).all()


def test_a_discrete_front_is_found_exactly():
    def count_leading_ones_and_trailing_zeros(x):
        return x.cumprod().sum(), (1 - x[::-1]).cumprod().sum()

    options = {"n_objectives": 2, "max_evaluations": 1_000, "random_state": 0}
    result = ga.maximize(count_leading_ones_and_trailing_zeros, ga.Bits(12), **options)
    assert result.fun.tolist() == [[12 - zeros, zeros] for zeros in range(13)]
    assert result.history.best[-1].tolist() == [12, 12]
    assert result.history.compute_hypervolume([-1, -1])[-1] == 13 * 14 / 2


def test_the_way_of_calling_changes_nothing():
    expected = solve(compute_curve).fun
    assert np.array_equal(solve(compute_curve, vectorized=True).fun, expected)
    optimizer = ga.Optimizer(CUBE, n_objectives=2, budget=600, random_state=0)
    while remaining := 600 - optimizer.ledger.evaluations:
        candidates = optimizer.ask(min(remaining, 17))
        optimizer.tell(candidates, compute_curve(candidates))
    assert np.array_equal(optimizer.result().fun, expected)


def test_nan_in_any_objective_ranks_last():
    result = solve(lambda x: (-9, np.nan) if x[0] < 0.5 else compute_curve(x))
    assert len(result.x) > 5 and (result.x[:, 0] >= 0.5).all()
    empty = solve(lambda x: (0, np.nan))
    assert empty.fun.shape == (0, 2) and not empty.history.hypervolume.any()


def test_constraints_bound_the_front():
    result = solve(compute_curve, constraints=lambda x: 0.7 - x[0])
    assert result.feasible and 0.7 <= result.x[:, 0].min() < 0.72
    infeasible = solve(compute_curve, constraints=lambda x: 1 + x[0])
    assert (infeasible.feasible, len(infeasible.x), len(infeasible.fun)) == (False, 0, 0)


@pytest.mark.parametrize("value", [1.0, (1, 2, 3)])
@pytest.mark.parametrize("vectorized", [False, True])
def test_a_wrong_number_of_objectives_is_refused(value, vectorized):
    with pytest.raises(ValueError, match="n_objectives is 2"):
        solve(lambda x: [value] * len(x) if vectorized else value, vectorized=vectorized)
    with pytest.raises((TypeError, ValueError), match="pass n_objectives"):
        solve(compute_curve, n_objectives=1, vectorized=vectorized)


def test_an_error_keeps_the_front_of_an_unfinished_generation():
    values = [*compute_curve(np.random.default_rng(0).random((30, 4))), (-1, -1), (1, 2, 3)]
    outputs = iter(values)
    with pytest.raises(ValueError, match="n_objectives is 2") as caught:
        solve(lambda x: next(outputs))
    assert caught.value.best_so_far.fun.tolist() == [[-1, -1]]


def test_stagnation_follows_the_hypervolume():
    result = solve(compute_curve, max_evaluations=None, stagnation=3, population_size=10)
    assert result.reason == "stagnation"
    assert len(result.history) > 8


@pytest.mark.parametrize("count", [1, 2, 3])
def test_the_plot_shows_the_history_and_the_front(count):
    pyplot.switch_backend("Agg")
    result = solve(lambda x: x[:count] - x.mean(), n_objectives=count, max_evaluations=100)
    figure = result.plot()
    expected = result.history.best if count == 1 else result.history.hypervolume
    assert np.array_equal(figure.axes[-1].lines[0].get_ydata(), expected)
    if count == 2:
        assert np.array_equal(figure.axes[0].collections[0].get_offsets(), result.fun)
    if count == 3:
        assert len(figure.axes[0].lines) == len(result.fun)
    pyplot.close(figure)
