import numpy as np
import pytest
from scipy.optimize import least_squares

from gpkit import Expression
from gpkit._jit import kernel
from gpkit.fitting.dataset import Dataset
from gpkit.fitting.losses import Loss
from gpkit.fitting.optimization.levenberg_marquardt import create_fit_workspace
from gpkit.fitting.optimization.optimizer import fit_constants
from gpkit.fitting.optimization.sample import create_sample
from gpkit.fitting.optimization.variable_projection import minimize_squares
from gpkit.trees.evaluate import evaluate

X = np.linspace(0.5, 3, 48)[:, None]


@kernel
def run_kernel(tree, sample, workspace, marks, step, iteration_count):
    return minimize_squares(tree, sample, workspace, marks, step, iteration_count, 1e-9)


def fit_text(text, y, iteration_count):
    tree, sample = Expression.parse(text, ["x"]).tree.copy(), Dataset(X, y, np.ones(len(y)))
    scratch = create_fit_workspace(40), np.zeros(40, np.int64), np.zeros(40)
    return tree, run_kernel(tree, create_sample(sample, Loss()), *scratch, iteration_count)


@pytest.mark.parametrize("iteration_count", [0, 1, 3, 40])
@pytest.mark.parametrize("start", ["1.5*x + 0.5", "sin(1.1*x)", "1.5*exp(-0.5*x) + 0.1*x", "x"])
def test_the_loss_is_that_of_the_returned_constants(start, iteration_count):
    y = np.cos(X[:, 0])
    tree, loss = fit_text(start, y, iteration_count)
    assert loss == pytest.approx(np.mean((evaluate(tree, X) - y) ** 2))
    assert loss <= np.mean((Expression.parse(start, ["x"]).evaluate(X) - y) ** 2) * (1 + 1e-12)


def test_it_reaches_the_minimum_that_scipy_finds():
    x = X[:, 0]
    y = 2 * np.exp(-0.8 * x) + 0.3 * x + 0.01 * np.random.default_rng(0).normal(size=len(x))
    expected = least_squares(lambda p: p[0] * np.exp(p[1] * x) + p[2] * x - y, [1, -0.5, 0.1])
    loss = fit_text("1.5*exp(-0.5*x) + 0.1*x", y, 40)[1]
    assert loss == pytest.approx(np.mean(expected.fun**2), rel=1e-6)


def test_terms_that_nearly_cancel_take_few_iterations():
    y = 0.7 * np.sin(0.5 * X[:, 0]) - 0.2 * X[:, 0]
    start, data = "0.5*sin(0.8*x) + 0.1*x + 0.1*x**2 + 0.1", Dataset(X, y, np.ones(len(y)))
    plain = fit_constants(Expression.parse(start, ["x"]).tree, data, Loss(), max_iterations=12)
    assert fit_text(start, y, 10)[1] < 1e-4 * plain.loss
