import numpy as np
import pytest

from gpkit import ga

pytestmark = pytest.mark.filterwarnings("error")

SPACE = {
    "order": ga.Permutations(8),
    "speeds": ga.Reals([(0, 1)] * 3),
    "mode": ga.Choice([*"ab", None]),
}


def compute_cost(x):
    distance = abs(np.array(list("abcdefgh"))[x["order"]].argsort() - np.arange(8)).sum()
    return distance + ((x["speeds"] - 0.3) ** 2).sum() + (x["mode"] is not None)


@pytest.mark.parametrize("model", [None, "hybrid"])
def test_every_part_is_optimized(model):
    x = ga.minimize(compute_cost, SPACE, model=model, max_evaluations=3_000, random_state=0).x
    assert (x["order"].tolist(), x["mode"]) == (list(range(8)), None)
    assert x["speeds"] == pytest.approx([0.3] * 3, abs=0.02)


def test_each_part_takes_its_own_operator():
    start = {"order": np.arange(8)[::-1], "speeds": np.zeros(3), "mode": "a"}
    result = ga.minimize(
        compute_cost,
        SPACE,
        initial=[start] * 4,
        population_size=4,
        mutation={"order": lambda genomes, space, rng: genomes},
        crossover={"order": "pmx"},
        max_generations=30,
        random_state=0,
    )
    assert all(np.array_equal(x["order"], start["order"]) for x in result.population)
    assert result.fun < compute_cost(start)


def test_a_finite_space_of_parts_is_exhausted():
    space = ga.Parts(order=ga.Permutations(3), inner=ga.Parts(bits=ga.Bits(2)))
    result = ga.maximize(lambda x: x["order"][0] + x["inner"]["bits"].sum(), space, random_state=0)
    assert (result.reason, result.nfev, result.fun) == ("exhausted", 24, 4)
