import numpy as np
import pytest
from scipy.optimize import least_squares, minimize

from gpkit import Expression
from gpkit.fitting.dataset import Dataset
from gpkit.fitting.likelihoods import LIKELIHOODS
from gpkit.fitting.losses import Loss
from gpkit.fitting.optimization.block_covariance import estimate_block_covariance
from gpkit.fitting.optimization.grouped import GroupedOptimizer, differentiate_rows, evaluate_rows
from gpkit.fitting.optimization.objective import find_linear_parameters
from gpkit.fitting.optimization.parameter_map import FIXED_CONSTANT, ParameterMap

# a*exp(-b*x) + c/(b + x) + 0.05, where b is tied and 0.05 is fixed.
TREE = Expression.from_postfix(
    "0.4 0.7 $0 mul neg exp mul 0.1 0.7 $0 add div add 0.05 add", ["x"]
).tree
INDICES = np.array([0, 1, 2, 1, FIXED_CONSTANT])
GROUP_COUNT = 4


def predict(x, values):
    a, b, c = values.T
    return a * np.exp(-b * x) + c / (b + x) + 0.05


def create_data(sizes=(9, 150, 17, 30), noise=0.003):
    rng = np.random.default_rng(0)
    codes = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    x = rng.uniform(0, 6, len(codes))
    values = [0.4, 0.7, 0.1] * rng.uniform(0.9, 1.1, (len(sizes), 3))
    y = predict(x, values[codes]) + noise * rng.normal(size=len(x))
    return Dataset(x[:, None], y, rng.uniform(0.5, 2, len(x))), codes


def create_layout(is_per_group):
    """The index of each group's parameters in a flat vector."""
    layout = np.where(is_per_group, np.arange(GROUP_COUNT)[:, None], 0) * 3 + np.arange(3)
    return np.unique(layout, return_inverse=True)[1]


@pytest.mark.parametrize("is_projected", [False, True])
@pytest.mark.parametrize("precision", [0, 1e-3])
@pytest.mark.parametrize("mask", [(0, 0, 0), (1, 0, 0), (0, 1, 1), (1, 1, 1)])
def test_solution_and_covariance_match_dense_least_squares(mask, precision, is_projected):
    (data, codes), mask = create_data(), np.array(mask, bool)
    layout, precisions = create_layout(mask), precision * np.array([1.0, 2, 0]) * mask
    has_centre, count = precisions > 0, layout.max() + 1

    def compute_residuals(flat):
        values, centre = flat[layout], flat[count:]
        errors = predict(data.X[:, 0], values[codes]) - data.y
        deviations = np.sqrt(precisions[has_centre]) * (values[:, has_centre] - centre)
        return np.append(errors * np.sqrt(data.weights / data.weights.sum()), deviations)

    start = np.full(count + has_centre.sum(), 0.5)
    start[layout] = 0.4, 0.7, 0.1
    expected = least_squares(compute_residuals, start, "3-point", xtol=1e-15, ftol=1e-15, gtol=None)
    parameter_map = ParameterMap(INDICES, is_per_group=mask)
    is_linear = find_linear_parameters(TREE, parameter_map) & is_projected
    fit = GroupedOptimizer(data, codes, Loss()).fit(
        TREE, parameter_map, precisions=precisions, is_linear=is_linear
    )
    assert fit.converged
    np.testing.assert_allclose(fit.values, expected.x[layout], rtol=1e-5)
    np.testing.assert_allclose(fit.centre[has_centre], expected.x[count:], rtol=1e-5)
    assert fit.loss == pytest.approx((expected.fun[: len(data)] ** 2).sum(), rel=1e-6)
    normal = expected.jac.T @ expected.jac
    dense, blocks = (
        np.linalg.inv(normal),
        estimate_block_covariance(fit.normal_matrices, mask, precisions),
    )
    np.testing.assert_allclose(blocks.groups, dense[layout[:, :, None], layout[:, None]], rtol=1e-3)
    between = blocks.couplings[0] @ blocks.shared @ blocks.couplings[1].T
    np.testing.assert_allclose(between, dense[np.ix_(layout[0], layout[1])], rtol=1e-3, atol=1e-9)
    assert blocks.log_determinant == pytest.approx(np.linalg.slogdet(normal)[1], abs=1e-3)
    assert not blocks.is_undetermined.any()


@pytest.mark.parametrize("name", LIKELIHOODS)
def test_every_loss_reaches_its_penalized_minimum(name):
    (data, codes), mask = create_data(), np.array([True, False, False])
    loss, layout = Loss(name, 0.0 if name == "logistic" else 0.3), create_layout(mask)
    fit = GroupedOptimizer(data, codes, loss).fit(
        TREE, ParameterMap(INDICES, is_per_group=mask), precisions=0.1 * mask, max_iterations=2000
    )

    def compute_objective(flat):
        predicted = predict(data.X[:, 0], flat[layout][codes])
        return loss(data.y, predicted, data.weights) + 0.4 * flat[layout][:, 0].var()

    flat = np.empty(layout.max() + 1)
    flat[layout] = fit.values
    assert fit.loss + 0.4 * fit.values[:, 0].var() == pytest.approx(compute_objective(flat))
    best = minimize(compute_objective, flat, method="Nelder-Mead", options={"maxfev": 300})
    assert compute_objective(flat) <= best.fun * (1 + 1e-4)


def test_bounds_hold_for_shared_and_per_group_parameters():
    (data, codes), mask = create_data(), np.array([True, False, True])
    layout, lower, upper = create_layout(mask), np.array([0.39, 0, 0]), np.array([1, 0.6, 1])
    fit = GroupedOptimizer(data, codes, Loss()).fit(TREE, ParameterMap(INDICES, lower, upper, mask))
    bounds = np.empty((2, layout.max() + 1))
    bounds[0, layout], bounds[1, layout] = lower, upper
    expected = least_squares(
        lambda flat: np.sqrt(data.weights) * (predict(data.X[:, 0], flat[layout][codes]) - data.y),
        bounds.mean(axis=0),
        bounds=bounds,
        ftol=1e-15,
        gtol=1e-15,
    )
    assert (fit.values[:, 0] == 0.39).any() and (fit.values[:, 1] == 0.6).all()
    np.testing.assert_allclose(fit.values, expected.x[layout], rtol=1e-5)


def test_row_evaluation_and_jacobian_reproduce_the_normal_equations():
    data, codes = create_data()
    parameter_map = ParameterMap(INDICES, is_per_group=True)
    start = [0.4, 0.7, 0.1] * np.linspace(0.8, 1.2, GROUP_COUNT)[:, None]
    fit = GroupedOptimizer(data, codes, Loss()).fit(TREE, parameter_map, start, max_iterations=0)
    arguments = TREE, parameter_map, data.X, start[codes]
    predicted, derivatives = evaluate_rows(*arguments), differentiate_rows(*arguments)
    np.testing.assert_allclose(predicted, predict(data.X[:, 0], start[codes]))
    for group in range(GROUP_COUNT):
        weighted = derivatives.T * (codes == group) * data.weights / data.weights.sum()
        np.testing.assert_allclose(fit.normal_matrices[group], weighted @ derivatives)
        np.testing.assert_allclose(fit.gradients[group], weighted @ (data.y - predicted))


def test_penalty_determines_groups_with_too_few_rows():
    data, codes = create_data((20, 1, 0, 20))
    optimizer, mask = GroupedOptimizer(data, codes, Loss()), np.ones(3, bool)
    for precision, expected in ((0, [False, True, True, False]), (1e-4, [False] * 4)):
        precisions = np.full(3, precision)
        fit = optimizer.fit(TREE, ParameterMap(INDICES, is_per_group=True), precisions=precisions)
        blocks = estimate_block_covariance(fit.normal_matrices, mask, precisions)
        assert blocks.is_undetermined.any(axis=1).tolist() == expected
    np.testing.assert_allclose(fit.values[2], fit.centre, rtol=1e-6)


def test_undefined_rows_count_only_if_they_have_weight():
    data, codes = create_data()
    data.X[0] = np.nan
    parameter_map = ParameterMap(INDICES, is_per_group=True)
    assert GroupedOptimizer(data, codes, Loss()).fit(TREE, parameter_map).loss == np.inf
    data.weights[0] = 0
    assert GroupedOptimizer(data, codes, Loss()).fit(TREE, parameter_map).loss < 1e-4


def test_single_leaf_fits_group_means():
    data, codes = create_data()
    tree = Expression.from_postfix("1.0", ["x"]).tree
    fit = GroupedOptimizer(data, codes, Loss()).fit(
        tree, ParameterMap(np.arange(1), is_per_group=True)
    )
    expected = np.bincount(codes, data.weights * data.y) / np.bincount(codes, data.weights)
    np.testing.assert_allclose(fit.values[:, 0], expected, rtol=1e-6)


def test_work_is_linear_in_the_number_of_groups():
    ticks = []
    for group_count in (100, 1000):
        optimizer = GroupedOptimizer(*create_data((20,) * group_count), Loss())
        assert optimizer.fit(TREE, ParameterMap(INDICES, is_per_group=np.arange(3) < 1)).converged
        ticks.append(optimizer.workspace.ticks[0])
    assert ticks[1] <= 12 * ticks[0]
