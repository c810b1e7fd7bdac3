import numpy as np

from gpkit.evolve.stopping import Allowance
from gpkit.search.islands.island import Island
from gpkit.search.transforms.standardization import Standardization
from gpkit.trees.evaluate import evaluate


def test_evolution_alone_finds_a_small_law(create_problem):
    problem = create_problem("40*x1*exp(-0.7*x0)", feature_count=2)
    standardization = Standardization(problem)
    island = Island(standardization, 16, 0.5, np.random.default_rng(0))
    island.step(Allowance(20_000))
    best = min(island.emigrants(), key=lambda result: result.loss)
    predicted = evaluate(standardization.invert(best.tree), problem.data.X)
    np.testing.assert_allclose(predicted, problem.data.y, rtol=1e-4)
    assert not island.emigrants()
