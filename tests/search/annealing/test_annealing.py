import json
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpkit import DEFAULT_FUNCTIONS, Expression, SymbolicRegressor
from gpkit.evolve.stopping import Allowance
from gpkit.fitting.dataset import Dataset
from gpkit.fitting.losses import Loss
from gpkit.operators.table import OPERATORS
from gpkit.search.annealing.annealer import Annealer, can_anneal
from gpkit.search.annealing.tasks import ChainTask, run_chain
from gpkit.search.checkpoint import export_state, restore_state
from gpkit.search.engine import IslandModel
from gpkit.search.problem import Problem
from gpkit.search.settings import Settings
from gpkit.search.solver.solver import Solver
from gpkit.search.transforms.target import TransformedTarget
from gpkit.trees.evaluate import evaluate
from gpkit.trees.nodes import constant, tree_of, variables_of

ZERO = tree_of([constant(0.0)])


def create_wide_problem(law, low=-100, high=100, functions=DEFAULT_FUNCTIONS):
    X = np.random.default_rng(0).uniform(low, high, (600, 3))
    with np.errstate(all="ignore"):
        y = Expression.parse(law, ["x0", "x1", "x2"]).evaluate(X)
    X, y = X[np.isfinite(y)], y[np.isfinite(y)]
    return Problem(Dataset(X, y, np.ones(len(y))), Loss(), functions, 45)


def find_exact_formula(problem, transform="u"):
    for seed in range(40):
        for formula in run_chain(problem, ChainTask(seed, ZERO, transform, [0, 1, 2])):
            if formula.log_error == -math.inf:
                return formula
    raise AssertionError("No chain found an exact formula")


@pytest.mark.parametrize(
    "law",
    [
        "x0*x1 + 2.5*sin(x2)/x0",  # a term at a millionth of the target's size
        "3*x2 + cos(x0 + x1)",  # no part of the argument correlates with the target
        "x0/(x1 + 0.7*x2)",  # a coefficient inside a denominator
        "x2 + log(x0 - x1)",  # rows up to the edge of the domain
    ],
)
def test_chains_alone_find_the_law(law):
    problem = create_wide_problem(law)
    tree = find_exact_formula(problem).tree
    assert evaluate(tree, problem.data.X) == pytest.approx(problem.data.y, rel=1e-7, abs=1e-8)


def test_a_formula_for_the_squared_target_reaches_the_solver_with_plain_operators():
    problem = create_wide_problem("-sqrt(x0**2 - 3*x1*x2)")
    annealer, solver = Annealer(problem, 0), Solver(problem, np.random.default_rng(0))
    annealer.record_results([[find_exact_formula(problem, "u**2")]])
    [result] = annealer.migrate_formulas(solver.evaluator, solver.archive)
    assert evaluate(result.tree, problem.data.X) == pytest.approx(problem.data.y)
    assert not any(OPERATORS[op].protects for op in result.tree["op"] if op >= 0)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 2**32),
    functions=st.sets(st.sampled_from(DEFAULT_FUNCTIONS)),
    columns=st.sets(st.integers(0, 2), min_size=1),
)
def test_a_chain_returns_valid_trees_with_their_true_errors(seed, functions, columns):
    functions = ("add", "mul", *sorted(functions - {"add", "mul"}))
    problem = create_wide_problem("exp(x0/40)*atan(x1*x2) + sin(x0*x2)", functions=functions)
    X, y = problem.data.X[:256], problem.data.y[:256]
    formulas = run_chain(problem, ChainTask(seed, ZERO, "u", sorted(columns)), 8000)
    assert formulas
    for tree, _, log_error in formulas:
        Expression(tree, ["x0", "x1", "x2"])  # validates it
        names = {OPERATORS[op].protects or OPERATORS[op].name for op in tree["op"] if op >= 0}
        assert names <= set(functions) and set(variables_of(tree)) <= columns
        if np.isfinite(errors := np.abs(evaluate(tree, X) - y)).all():
            assert log_error == pytest.approx(np.log(errors).mean(), abs=1e-6)


def test_a_formula_that_fails_on_one_row_is_not_exact():
    problem = create_wide_problem("x0*x1")
    y = problem.data.y.copy()
    y[-1] += 1
    problem = replace(problem, data=replace(problem.data, y=y))
    formulas = run_chain(problem, ChainTask(0, ZERO, "u", [0, 1, 2]))
    assert -math.inf < min(formula.log_error for formula in formulas) < -15


def test_a_transform_needs_a_target_of_one_sign():
    assert TransformedTarget(create_wide_problem("-exp(x0/50)"), "log(u)").is_invertible()
    assert not TransformedTarget(create_wide_problem("x0"), "u**2").is_invertible()


def test_few_rows_and_missing_operators_get_no_chains():
    problem = create_wide_problem("x0")
    assert can_anneal(problem)
    assert not can_anneal(replace(problem, functions=("mul", "div")))
    assert not can_anneal(replace(problem, data=problem.data.select_rows(slice(30))))


def create_engine(thread_count):
    problem = create_wide_problem("erf(x0/70 + x1*x2/5000)*erf(x1/90 + 2)")
    options = Settings(DEFAULT_FUNCTIONS, 45, Loss(), uses_annealing=True)
    return IslandModel(problem, options, np.random.default_rng(0), thread_count)


def run_engine(engine, evaluations, step=math.inf):
    while (remaining := evaluations - engine.granted_evaluations) > 0:
        engine.step(Allowance(min(step, remaining)))
    return json.loads(json.dumps(export_state(engine), allow_nan=False))


def test_threads_pauses_and_a_checkpoint_do_not_change_the_search():
    expected = run_engine(create_engine(1), 72_000)
    annealer, scanner = expected["exploration"]["annealer"], expected["exploration"]["scanner"]
    assert annealer["work"][1] >= 3 and annealer["pool"] and scanner[1] >= 3
    resumed = create_engine(3)
    assert restore_state(resumed, run_engine(create_engine(2), 46_000, step=3000))
    found = run_engine(resumed, 72_000)
    assert found["exploration"] == expected["exploration"]
    assert found["solver"]["best_by_size"] == expected["solver"]["best_by_size"]


def test_the_regressor_finds_a_faint_nested_term():
    data = create_wide_problem("x0*x1 + sin(sqrt(x2))/x2", high=900).data
    model = SymbolicRegressor(max_evaluations=400_000, random_state=0).fit(data.X, data.y)
    assert model.stop_reason_ == "exact fit" and model.expression().size <= 10
