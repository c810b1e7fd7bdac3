"""The optimizer against SciPy, under every loss and kind of parameter map."""

import numpy as np
import pytest
from scipy.optimize import curve_fit, minimize

from gpkit import Expression
from gpkit.fitting.custom_loss import CustomLoss
from gpkit.fitting.dataset import Dataset
from gpkit.fitting.likelihoods import LIKELIHOODS
from gpkit.fitting.losses import Loss
from gpkit.fitting.optimization.inequalities import solve_constrained_step
from gpkit.fitting.optimization.levenberg_marquardt import create_fit_workspace, run_minimizations
from gpkit.fitting.optimization.optimizer import Optimizer, fit_constants
from gpkit.fitting.optimization.parameter_map import FIXED_CONSTANT, ParameterMap
from gpkit.fitting.optimization.sample import create_sample
from gpkit.trees.jacobian import jacobian

rng = np.random.default_rng(0)
X, weights = rng.uniform(1, 4, (333, 2)), rng.uniform(0.5, 2, 333)
y = (3 * np.exp(-0.4 * X[:, 0]) * X[:, 1] + 2) * (1 + 0.05 * rng.normal(size=333))
DATA, START = Dataset(X, y, weights), Expression.parse("1.0*exp(-0.1*x0)*x1 + 1.0")
REGRESSION_LOSSES = [name for name in LIKELIHOODS if name not in ("logistic", "binomial")]


def compute_reference_loss(loss):
    def compute_loss(values):
        return loss(y, START.with_constants(values).evaluate(X), weights)

    return minimize(compute_loss, [3, -0.4, 2], method="Nelder-Mead").fun


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", REGRESSION_LOSSES)
def test_the_kernel_reaches_the_minimum_that_scipy_finds(name, dtype):
    loss, tree = Loss(name, 0.3), START.tree
    sample = create_sample(DATA, loss, dtype)
    [(tree, actual)] = run_minimizations([tree], sample, create_fit_workspace(20), 200, 1e-9, True)
    assert actual == pytest.approx(
        loss(y, Expression(tree, START.names).evaluate(X), weights), 1e-4
    )
    assert actual <= compute_reference_loss(loss) * (1 + 1e-3)


@pytest.mark.parametrize(
    "loss",
    [
        *(Loss(name, 0.3) for name in REGRESSION_LOSSES),
        CustomLoss(function=lambda y, f: np.where(f < y, 20, 1) * (y - f) ** 2),
        CustomLoss(function=lambda y, f: 1 + (y - f) ** 4),
    ],
    ids=str,
)
def test_a_mapped_fit_reaches_it_too(loss):
    parameter_map = ParameterMap.create_identity(START.tree)
    result = fit_constants(START.tree, DATA, loss, parameter_map, max_iterations=200)
    assert result.loss <= compute_reference_loss(loss) * (1 + 1e-3)


@pytest.mark.parametrize(
    ("parameter_map", "expand", "bounds"),
    [
        (ParameterMap(np.array([0, 1, 0])), lambda a, b: (a, b, a), (-np.inf, np.inf)),
        (ParameterMap(np.array([0, 1, FIXED_CONSTANT])), lambda a, b: (a, b, 1), (-np.inf, np.inf)),
        (ParameterMap(np.array([0, 1, 0]), upper_bounds=2.0), lambda a, b: (a, b, a), (-np.inf, 2)),
    ],
    ids=["tied", "fixed", "bounded"],
)
def test_parameter_maps_agree_with_curve_fit(parameter_map, expand, bounds):
    def predict(X, a, b):
        return START.with_constants(expand(a, b)).evaluate(X)

    expected, _ = curve_fit(predict, X, y, [1, -0.1], weights**-0.5, bounds=bounds)
    tree = fit_constants(START.tree, DATA, Loss(), parameter_map).tree
    assert Expression(tree, START.names).constants == pytest.approx(expand(*expected), rel=1e-4)


def test_a_fit_returns_the_normal_matrix_and_leaves_its_input_unchanged():
    tree = START.tree
    result = fit_constants(tree, DATA, Loss())
    derivatives = jacobian(result.tree, X) * np.sqrt(weights / weights.sum())[:, None]
    np.testing.assert_allclose(np.tril(result.normal_matrix), np.tril(derivatives.T @ derivatives))
    assert Expression(tree, START.names) == START


def test_linear_constants_are_solved_in_one_step():
    tree = Expression.parse("0.0*x0 - (7.0*x1 + 1.0)/x0 + 0.0").tree
    data = Dataset(X, 2 * X[:, 0] - (3 * X[:, 1] + 4) / X[:, 0] + 5, weights)
    optimizer = Optimizer(data, Loss(), create_fit_workspace(20))
    assert optimizer.fit(tree, max_iterations=0, linear_first=True).loss < 1e-18


def test_a_formula_undefined_on_one_row_has_infinite_loss():
    tree = Expression.parse(f"2.0*log(x0 - {np.sort(X[:, 0])[1]:.6f})").tree
    assert fit_constants(tree, DATA, Loss()).loss == np.inf


def test_a_constrained_step_agrees_with_slsqp():
    normals, minima = np.array([[1.0, -2.0], [0.0, 1.0]]), np.array([0.5, -9.0])
    constraint = {"type": "ineq", "fun": lambda step: normals @ step - minima}
    expected = minimize(
        lambda d: np.mean((X @ d - y) ** 2), [1, 0], constraints=constraint, tol=1e-12
    )
    assert solve_constrained_step(X, y, normals, minima, 1e-12) == pytest.approx(expected.x, 1e-4)
