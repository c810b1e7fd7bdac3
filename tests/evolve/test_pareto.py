import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from gpkit.evolve import pareto

COSTS = arrays(
    float,
    st.tuples(st.integers(0, 12), st.integers(1, 4)),
    elements=st.sampled_from([0.0, 1.0, 2.0, 3.0, 1e308, -1e308, np.inf, -np.inf, np.nan]),
    fill=st.nothing(),
)


def compute_naive_ranks(costs):
    ranks = np.full(len(costs), -1)
    remaining, rank = [i for i, row in enumerate(costs) if not np.isnan(row).any()], 0
    while remaining:
        for i in remaining:
            rivals = costs[remaining]
            if not ((rivals <= costs[i]).all(axis=1) & (rivals < costs[i]).any(axis=1)).any():
                ranks[i] = rank
        remaining, rank = [i for i in remaining if ranks[i] < 0], rank + 1
    return np.where(ranks < 0, rank, ranks)


@pytest.mark.filterwarnings("error")
@settings(max_examples=60, derandomize=True, deadline=None)
@given(COSTS)
def test_ranks_match_the_definition(costs):
    expected = compute_naive_ranks(costs)
    assert pareto.compute_ranks(costs).tolist() == expected.tolist()


def test_crowding_is_computed_within_each_front_and_ignores_repeats():
    costs = np.array([[0, 8], [1, 4], [3, 2], [4, 0], [1, 4], [9, 9], [np.nan, 0]])
    distances = pareto.compute_crowding(costs, pareto.compute_ranks(costs))
    assert distances.tolist() == [np.inf, 3 / 4 + 6 / 8, 3 / 4 + 4 / 8, np.inf, 0, np.inf, 0]


def test_hypervolume_ignores_nan_and_points_beyond_the_reference():
    costs = np.array([[1, 2], [2, 1], [np.nan, 0], [0, 5]])
    assert pareto.compute_hypervolume(costs, np.array([3, 3])) == 3
    assert pareto.compute_hypervolume(costs, np.array([0, 0])) == 0
    assert pareto.compute_hypervolume(np.zeros((1, 7)), np.ones(7)) == pytest.approx(1, rel=0.05)
