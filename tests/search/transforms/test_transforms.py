"""Each transform makes a problem solvable by one simple step, and inverts its solution."""

from dataclasses import replace

import numpy as np

from gpkit.constraints.units.dimensionless import find_dimensionless_groups
from gpkit.constraints.units.system import Units
from gpkit.fitting.dataset import Dataset
from gpkit.fitting.optimization.optimizer import fit_constants
from gpkit.search.evaluator import Evaluator
from gpkit.search.transforms.calibration import calibrate_inputs
from gpkit.search.transforms.dimensionless import reduce_dimensions
from gpkit.search.transforms.logit import LogitLink
from gpkit.search.transforms.offsets import InputOffsets
from gpkit.search.transforms.residual_target import create_residual_target
from gpkit.search.transforms.standardization import Standardization
from gpkit.trees.evaluate import evaluate


def solve_transformed(transform, start):
    problem = transform.problem
    return transform.invert(fit_constants(start, problem.data, problem.loss).tree)


def assert_solves(tree, problem):
    np.testing.assert_allclose(evaluate(tree, problem.data.X), problem.data.y, rtol=1e-6)


def test_offsets_make_a_time_stamp_usable(create_problem, parse_tree):
    problem = create_problem("exp(-x0/2)", feature_count=1)
    problem = replace(problem, data=replace(problem.data, X=problem.data.X + 1e6))
    assert fit_constants(parse_tree("1.0*exp(-1.0*x0)"), problem.data, problem.loss).loss > 1e-3
    assert_solves(solve_transformed(InputOffsets(problem), parse_tree("1.0*exp(-1.0*x1)")), problem)


def test_standardization_brings_extreme_units_within_float32(create_problem, parse_tree):
    problem = create_problem("1e60*exp(x0)", feature_count=1)
    problem = replace(problem, data=replace(problem.data, X=problem.data.X * 1e-50))
    transform = Standardization(problem)
    assert np.abs([transform.problem.data.X[:, 0], transform.problem.data.y]).max() < 10
    solution = solve_transformed(transform, parse_tree("1.0*exp(1.0*x0) + 0.0"))
    assert_solves(solution, problem)
    assert_solves(solve_transformed(transform, transform.apply(solution)), problem)


def test_dimensionless_groups_leave_one_variable(create_problem, parse_tree):
    problem = create_problem("x0*x1*tanh(x0*x1/x2)")
    units = Units({"x0": "m/s", "x1": "s", "x2": "m", "y": "m"}, ["x0", "x1", "x2"], "y")
    groups = find_dimensionless_groups(units, problem.data.X)
    transform = reduce_dimensions(Evaluator(problem), groups)
    assert transform.problem.feature_count == 1
    assert_solves(transform.invert(parse_tree("x0*tanh(x0)")), problem)


def test_a_residual_target_is_the_missing_subexpression(create_problem, parse_tree):
    problem = create_problem("x0*log(x2) + x1")
    X, formula = problem.data.X, parse_tree("x0*0.5 + x1")
    transform = create_residual_target(Evaluator(problem), formula, 0.5, X[:, 0], [2], 10)
    solution = solve_transformed(transform, parse_tree("3.0*log(x0)"))
    np.testing.assert_allclose(evaluate(solution, X), np.log(X[:, 2]))


def test_the_logit_link_makes_a_logistic_curve_a_line(create_problem, parse_tree):
    problem = create_problem("1/(1 + exp(4 - 2*x0))", feature_count=1)
    solution = solve_transformed(LogitLink(problem), parse_tree("1.0*x0 + 1.0"))
    np.testing.assert_allclose(evaluate(solution, problem.data.X), problem.data.y, atol=2e-3)


def test_calibrated_inputs_give_the_true_slope():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, (4000, 1))
    data = Dataset(x + rng.normal(size=x.shape), x[:, 0], np.ones(4000), x_errors=np.ones_like(x))
    assert np.polyfit(data.X[:, 0], data.y, 1)[0] < 0.92
    assert abs(np.polyfit(calibrate_inputs(data).X[:, 0], data.y, 1)[0] - 1) < 0.02
