from functools import partial

import joblib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpkit import ga
from gpkit.ga.objectives import Objectives

pytestmark = pytest.mark.filterwarnings("error")

SQUARE = ga.Reals([(-2, 2)] * 2)
solve = partial(ga.minimize, space=SQUARE, max_evaluations=400, random_state=0)


def compute_sum(x):
    return x.sum(axis=-1)


def compute_disc_excess(x):
    return (x**2).sum(axis=-1) - 1


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.floats(allow_nan=False), min_size=4, max_size=4))
def test_costs_follow_the_feasibility_rules(numbers):
    values = np.reshape(numbers, (2, 2))
    values = values[np.lexsort((values[:, 0], values[:, 1].clip(min=0)))]
    better, worse = Objectives(is_constrained=True).compute_costs(values)
    assert better <= worse < np.inf
    first_violation, second_violation = values[:, 1].tolist()
    if (
        first_violation <= 0 < second_violation
        or 1e-300 < first_violation < second_violation / 1.001
    ):
        assert better < worse


@pytest.mark.parametrize("model", [*ga.MODELS, *ga.NUMERIC_MODELS])
def test_every_model_ends_feasible_and_near_the_boundary(model):
    result = solve(compute_sum, constraints=compute_disc_excess, model=model, hall_of_fame=5)
    assert (result.feasible, result.violation, result.least_infeasible) == (True, 0, None)
    assert result.fun == result.x.sum() < -1.25
    assert all(
        compute_disc_excess(x) <= 0 for x in [result.x, *(x for x, _ in result.hall_of_fame)]
    )
    assert np.array_equal(np.isnan(result.fitness), compute_disc_excess(result.population) > 0)


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_the_default_converges_on_an_active_constraint_at_any_scale(scale):
    result = ga.maximize(
        lambda x: x.sum() / scale,
        ga.Reals([(-2, 2)] * 4),
        constraints=[lambda x: scale * compute_disc_excess(x), lambda x: x - 1],
        max_evaluations=1_000,
        random_state=0,
    )
    assert compute_disc_excess(result.x) <= 0
    assert result.x.sum() == pytest.approx(2, abs=1e-7)


def test_a_tiny_feasible_region_is_found_from_outside():
    result = solve(compute_sum, constraints=lambda x: abs(x - 1.3) - 1e-4, max_evaluations=1_000)
    assert result.x == pytest.approx([1.2999, 1.2999], abs=1e-6)


def test_an_infeasible_point_is_never_the_result():
    result = solve(
        compute_sum, constraints=lambda x: [1 + x[0] ** 2, -5], target=100, hall_of_fame=2
    )
    assert (result.feasible, result.x, result.hall_of_fame) == (False, None, [])
    assert result.reason == "max_evaluations"
    assert np.isnan(result.fun) and np.isnan(result.history.best).all()
    assert result.violation == 1 + result.least_infeasible[0] ** 2 == pytest.approx(1)


def test_a_nan_constraint_ranks_last_and_an_infeasible_fitness_may_be_nan():
    assert solve(compute_sum, constraints=lambda x: [-1, np.nan if x[0] < 0 else -1]).x[0] >= 0
    assert not solve(compute_sum, constraints=lambda x: np.nan).feasible
    result = solve(lambda x: x[0] if x[0] >= 1.999 else np.nan, constraints=lambda x: 1.999 - x[0])
    assert result.fun == pytest.approx(1.999, abs=1e-3)


def test_the_way_of_calling_changes_nothing():
    def overwrite_argument(x):
        excess = compute_disc_excess(x)
        x.fill(0)
        return excess

    run = partial(solve, compute_sum, model="differential", max_evaluations=100)
    expected = run(constraints=compute_disc_excess).population
    for options in ({}, {"vectorized": True}, {"n_jobs": 2}):
        with joblib.parallel_config("threading"):
            result = run(constraints=overwrite_argument, **options)
        assert np.array_equal(result.population, expected)
    optimizer = ga.Optimizer(SQUARE, constrained=True, budget=100, random_state=0)
    with pytest.raises(ValueError, match="constrained=True"):
        optimizer.tell(optimizer.ask(1), [0])
    while remaining := 100 - optimizer.ledger.evaluations:
        x = optimizer.ask(min(remaining, 7))
        optimizer.tell(x, compute_sum(x), compute_disc_excess(x))
    assert np.array_equal(optimizer.result().population, expected)
    with pytest.raises(ValueError, match="expected 1 constraint values"):
        optimizer.tell(optimizer.ask(1), [0], [[0, 0]])


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_changing_number_of_constraints_is_refused_and_keeps_the_best(vectorized):
    calls = iter(range(1_000))

    def compute_constraints(x):
        return np.zeros((*x.shape[:-1], 2 if next(calls) < 3 else 3))

    with pytest.raises(ValueError, match=r"expected 2 constraint values.* not 3") as caught:
        solve(compute_sum, constraints=compute_constraints, vectorized=vectorized)
    assert caught.value.best_so_far.fun == caught.value.best_so_far.x.sum()


@pytest.mark.parametrize(
    ("value", "message"), [(True, "not booleans"), (None, "real number"), ([], "no values")]
)
def test_a_constraint_must_return_numbers(value, message):
    with pytest.raises((TypeError, ValueError), match=message):
        solve(compute_sum, constraints=lambda x: value)
