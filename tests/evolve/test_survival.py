import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist, pdist, squareform

from gpkit.evolve import survival
from gpkit.evolve.pareto import compute_ranks

pytestmark = pytest.mark.filterwarnings("error")

COSTS = arrays(
    float,
    st.tuples(st.integers(1, 14), st.integers(2, 4)),
    elements=st.sampled_from([0.0, 1.0, 2.0, 3.0, 1e308, -1e308, np.inf, -np.inf, np.nan]),
    fill=st.nothing(),
)


def select_survivors(costs, count):
    return survival.select_survivors(costs, compute_ranks(costs), count)


def sample_sphere(count, objective_count):
    points = abs(np.random.default_rng(0).normal(size=(count, objective_count)))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(COSTS, st.integers(1, 14))
def test_survivors_are_distinct_and_from_the_best_fronts(costs, count):
    survivors, ranks = select_survivors(costs, count), compute_ranks(costs)
    assert len(set(survivors)) == len(survivors) == min(count, len(costs))
    assert sorted(ranks[survivors]) == sorted(ranks)[:count]


def test_thinning_a_curve_matches_a_naive_loop():
    points = sample_sphere(40, 2)
    points = points[points[:, 0].argsort()]
    rows = list(range(40))
    while len(rows) > 9:
        steps = abs(np.diff(points[rows], axis=0))
        gaps = np.hypot(*steps.T)
        scores = (steps[1:, 0] * steps[:-1, 1]) ** 0.3 * (gaps[1:] * gaps[:-1]) ** 0.7
        del rows[1 + scores.argmin()]
    assert np.flatnonzero(survival._remove_least_contributors(points, 9, 0.3)).tolist() == rows


def test_thinning_a_surface_matches_a_naive_loop():
    points, rows = sample_sphere(40, 3), list(range(40))
    while len(rows) > 9:
        distances = squareform(pdist(points[rows])) + np.diag([np.inf] * len(rows))
        pair = list(np.unravel_index(distances.argmin(), distances.shape))
        del rows[pair[(np.delete(distances[pair], pair, axis=1) ** -6).sum(axis=1).argmax()]]
    # On a unit sphere the points are their own normals, and none lags.
    assert np.flatnonzero(survival._remove_closest(points, points, points, 9)).tolist() == rows


@pytest.mark.parametrize("objective_count", [2, 3])
def test_survivors_are_spread_evenly_at_any_scale(objective_count):
    points = sample_sphere(200, objective_count)
    survivors = select_survivors(points, 20)
    radii = [cdist(points, points[rows]).min(axis=1).max() for rows in (survivors, range(20))]
    assert radii[0] < 0.9 * radii[1]
    assert pdist(points[survivors]).min() > 3 * pdist(points[:20]).min()
    scaled = points * 2.0 ** (20 * np.arange(objective_count))
    assert sorted(select_survivors(scaled, 20)) == sorted(survivors)


def test_lagging_points_and_outliers_are_removed_first():
    points = sample_sphere(200, 3)
    points = points[select_survivors(points, 20)]
    lagging = points[0] * [0.999, 1.1, 1.1]
    costs = np.vstack([lagging, [points[:, 0].min() - 1e-9, 500, 500], points])
    assert not compute_ranks(costs).any()
    assert sorted(select_survivors(costs, 20)) == list(range(2, 22))
