import pickle

import numpy as np
import pytest
from cmaes import CMA, SepCMA

from gpkit import ga
from gpkit.ga.models.cmaes import sample_generation

pytestmark = pytest.mark.filterwarnings("error")

SPACE = ga.Reals([(-5, 5)] * 5)
ROTATION = np.linalg.qr(np.random.default_rng(0).normal(size=(5, 5)))[0]


def compute_ellipsoid(x):
    return ((x - 1) @ ROTATION) ** 2 @ np.geomspace(1, 1e6, 5)


def compute_rastrigin(x):
    return (x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum(axis=1)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
@pytest.mark.parametrize(
    ("model", "budget"), [(None, 2_500), ("cmaes", 2_500), ("differential", 10_000)]
)
def test_a_rotated_valley_is_solved_at_any_scale(model, budget, scale):
    options = {"model": model, "max_evaluations": budget, "vectorized": True, "random_state": 0}
    result = ga.minimize(
        lambda x: scale * compute_ellipsoid(x), SPACE, target=1e-8 * scale, **options
    )
    assert result.reason == "target"


@pytest.mark.parametrize("model", ga.NUMERIC_MODELS)
def test_an_optimum_on_the_bounds_is_reached_past_nan(model):
    def compute_cost(x):
        return np.where(x[:, 0] > 2, np.nan, x.sum(axis=1) ** 3)

    options = {"model": model, "target": -(24.999**3), "vectorized": True, "random_state": 0}
    assert ga.minimize(compute_cost, SPACE, **options).reason == "target"


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (compute_rastrigin, "Adaptive"),
        (lambda x: np.zeros(len(x)), "Adaptive"),
        (lambda x: compute_rastrigin(x @ ROTATION), "CMAES"),
        (compute_ellipsoid, "CMAES"),
    ],
)
def test_auto_chooses_by_separability(function, expected):
    for seed in range(20):
        optimizer = ga.Optimizer(SPACE, random_state=seed)
        optimizer.tell(candidates := optimizer.ask(), function(candidates))
        assert type(optimizer.model.active).__name__ == expected


def test_cmaes_starts_at_the_guess_and_restarts_larger():
    options = {"model": "cmaes", "sigma": 0.01, "keep_populations": True, "vectorized": True}
    history = ga.minimize(
        compute_rastrigin,
        SPACE,
        initial=[3.0] * 5,
        max_evaluations=3_000,
        random_state=0,
        **options,
    ).history
    assert abs(history[1].genomes - 3).max() < 0.5
    assert max(len(generation.genomes) for generation in history) >= 2 * len(history[1].genomes)


def test_cmaes_takes_one_gene_and_hundreds():
    for length in (1, 300):
        space, options = ga.Reals([(-1, 2)] * length), {"max_evaluations": 400, "random_state": 0}
        result = ga.minimize(lambda x: x @ x, space, model="cmaes", **options)
        assert result.fun < 0.8 * result.history.best[0]


@pytest.mark.parametrize("model", ga.NUMERIC_MODELS)
def test_a_pickled_optimizer_equals_a_straight_run(model):
    options = {"model": model, "random_state": 0}
    straight = ga.minimize(
        compute_ellipsoid, SPACE, max_evaluations=100, vectorized=True, **options
    )
    optimizer = ga.Optimizer(SPACE, budget=100, **options)
    while remaining := 100 - optimizer.ledger.evaluations:
        candidates = optimizer.ask(remaining)
        optimizer = pickle.loads(pickle.dumps(optimizer))
        optimizer.tell(candidates, compute_ellipsoid(candidates))
    assert np.array_equal(optimizer.result().population, straight.population)


def test_sbx_and_polynomial_have_their_distributions():
    space, rng = ga.Reals([(-1e3, 1e3)]), np.random.default_rng(0)
    mothers = np.ones((40_000, 1))
    daughters, sons = ga.crossover.sbx(mothers, -mothers, space, rng, eta=3)
    assert daughters == pytest.approx(-sons)
    spreads = abs(daughters[daughters != 1])
    shares = [len(spreads) / 40_000, (spreads < 0.8).mean(), (spreads > 1.5).mean()]
    assert shares == pytest.approx([0.5, 0.8**4 / 2, 1.5**-4 / 2], abs=0.01)
    steps = ga.mutation.polynomial(0 * mothers, space, rng, rate=1, eta=18) / 2e3
    assert (steps.mean(), abs(steps).mean()) == pytest.approx((0, 1 / 20), abs=0.001)


@pytest.mark.parametrize("strategy_class", [CMA, SepCMA])
def test_sample_generation_matches_the_library(strategy_class):
    strategy, reference = (strategy_class(np.full(5, 0.5), 0.2, seed=0) for _ in range(2))
    for _ in range(10):
        expected = np.array([reference.ask() for _ in range(reference.population_size)])
        np.testing.assert_allclose(sample_generation(strategy), expected, atol=1e-12)
        for each in (strategy, reference):
            each.tell([(x, x.cumsum() @ x.cumsum()) for x in expected])
