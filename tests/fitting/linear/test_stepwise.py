from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gpkit.fitting.linear.covariance import estimate_covariance, factor_normal_matrix
from gpkit.fitting.linear.least_squares import orthonormalize, solve_least_squares
from gpkit.fitting.linear.stepwise import eliminate_parameters, select_features


def compute_error(rows, target):
    return np.sum((target - solve_least_squares(rows, target) @ rows) ** 2)


@given(st.integers(0, 1000))
def test_a_full_beam_finds_the_best_pair_and_scores_every_subset_truly(seed):
    rng = np.random.default_rng(seed)
    features, given_rows, target = rng.normal(size=(4, 30)), np.ones((1, 30)), rng.normal(size=30)
    levels = select_features(features, given_rows, target, np.zeros(4), max_count=3, beam_width=16)
    errors = {
        p: compute_error(np.vstack([given_rows, features[[*p]]]), target)
        for p in combinations(range(4), 2)
    }
    assert tuple(sorted(levels[2][0].features)) == min(errors, key=errors.get)
    for score, chosen in (subset for level in levels for subset in level):
        expected = 0.5 * np.log(compute_error(np.vstack([given_rows, features[chosen]]), target))
        assert abs(score - expected) < 1e-8


def test_elimination_undoes_a_tempting_first_guess():
    rng = np.random.default_rng(0)
    true = rng.normal(size=(2, 40))
    features = np.vstack([true.sum(axis=0) + 0.1 * rng.normal(size=40), true])
    levels = select_features(
        features, np.empty((0, 40)), true.sum(axis=0), np.full(3, 0.01), 3, beam_width=1
    )
    assert sorted(levels[2][0].features) == [1, 2]


def test_orthonormal_rows_drop_repeats():
    rows = np.random.default_rng(0).normal(size=(3, 20)) * [[1], [1e30], [1e-30]]
    basis = orthonormalize(np.vstack([rows, 2 * rows[1]]))
    np.testing.assert_allclose(basis @ basis.T, np.eye(3), atol=1e-12)


@given(st.integers(0, 1000))
def test_elimination_agrees_with_a_refit(seed):
    rng = np.random.default_rng(seed)
    features, target = rng.normal(size=(4, 30)) * [[1], [1e9], [1e-9], [1]], rng.normal(size=30)
    factor = estimate_covariance(factor_normal_matrix(features @ features.T)).factor
    choices = iter([(3, 0.5), (1, 0.0), None])
    values = solve_least_squares(features, target)
    first, second = eliminate_parameters(values, factor, lambda *_: next(choices))
    remainder = target - 0.5 * features[3]
    expected = solve_least_squares(features[[0, 2]], remainder)
    np.testing.assert_allclose(second.values[[0, 2]], expected, rtol=1e-6)
    increase = compute_error(features[[0, 2]], remainder) - compute_error(features, target)
    np.testing.assert_allclose(first.chi_squared + second.chi_squared, increase, rtol=1e-6)


def test_covariance_reports_a_redundant_pair_as_its_null_space():
    design = np.random.default_rng(0).normal(size=(20, 2))[:, [0, 1, 1]] * [1, 1, 1e6]
    factor, null_space = estimate_covariance(np.linalg.qr(design, mode="r"))
    assert factor.shape == (3, 2) and (null_space != 0).ravel().tolist() == [False, True, True]
    expected = np.linalg.inv(design[:, :2].T @ design[:, :2])[0, 0]
    np.testing.assert_allclose(factor[0] @ factor[0], expected)
