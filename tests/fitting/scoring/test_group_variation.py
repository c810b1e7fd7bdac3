"""On linear models, where the restricted likelihood has a dense closed form."""

import numpy as np
import pytest

from gpkit.fitting.scoring.group_variation import (
    Costs,
    Linearization,
    compute_occam_cost,
    select_precisions,
)

GROUP_COUNT, ROW_COUNT = 8, 6


def simulate_model(spreads, seed=0):
    rng = np.random.default_rng(seed)
    designs = rng.normal(size=(GROUP_COUNT, ROW_COUNT, 3)) * [1, 100, 0.01]
    values = rng.normal(size=(GROUP_COUNT, 3)) * spreads / [1, 100, 0.01]
    errors = 0.1 * rng.normal(size=(GROUP_COUNT, ROW_COUNT))
    gradients = np.einsum("grk,gr->gk", designs, errors)
    loss = (errors**2).sum()
    return designs, Linearization(designs.mT @ designs, gradients, values - values.mean(0), loss)


def test_the_occam_cost_matches_the_dense_restricted_likelihood():
    designs, model = simulate_model(np.ones(3))
    precisions, stacked = np.array([0.3, np.inf, 1e-5]), designs.reshape(-1, 3)
    is_same_group = np.kron(np.eye(GROUP_COUNT), np.ones((ROW_COUNT, ROW_COUNT)))
    covariance = np.eye(len(stacked)) + is_same_group * ((stacked / precisions) @ stacked.T)
    matrices = covariance, stacked.T @ np.linalg.solve(covariance, stacked), stacked.T @ stacked
    expected = np.dot([1, 1, -1], [np.linalg.slogdet(matrix)[1] for matrix in matrices]) / 2
    assert compute_occam_cost(model, precisions) == pytest.approx(expected)


@pytest.mark.parametrize("spreads", [(0, 0, 0), (1, 0, 0), (0, 0.3, 50), (1, 1, 1)])
def test_the_parameters_that_differ_are_selected(spreads):
    costs, correct_count = Costs(GROUP_COUNT * ROW_COUNT - 3.0, 0.0, 0.0, 2.0, 2.5), 0
    for seed in range(20):
        precisions = select_precisions(
            simulate_model(np.array(spreads), seed)[1], costs, np.ones(3)
        )
        correct_count += ((precisions < np.inf) == (np.array(spreads) > 0)).all()
    assert correct_count >= 18
