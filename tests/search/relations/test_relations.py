from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpkit import DEFAULT_FUNCTIONS, Expression, SymbolicRegressor
from gpkit.operators.table import OPERATORS
from gpkit.search.relations.frames import RelationKind, create_frame
from gpkit.search.relations.grammars import GrammarSampler
from gpkit.search.relations.matching import find_match
from gpkit.search.relations.scanner import can_scan
from gpkit.search.relations.tasks import ScanTask, run_scan
from gpkit.trees.evaluate import evaluate

ROWS = np.random.default_rng(0).uniform(0.5, 4, (16, 2))


def create_sampler(seed, functions=DEFAULT_FUNCTIONS):
    return GrammarSampler(ROWS, functions, [], False, np.random.default_rng(seed))


def run_scans(problem, parts=(), count=60):
    columns = problem.varying_columns
    tasks = (ScanTask(seed, columns, list(parts), 8000) for seed in range(count))
    return next((trees[0] for task in tasks if (trees := run_scan(problem, task))), None)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(seed=st.integers(0, 2**32), functions=st.sets(st.sampled_from(DEFAULT_FUNCTIONS)))
def test_stored_expressions_are_distinct_and_have_the_values_of_their_trees(seed, functions):
    expressions = create_sampler(seed, functions).enumerate_terms([0, 1], 120, 400)
    values = expressions.table.values
    for index, expected in enumerate(values):
        tree = expressions.build_tree(index)
        assert evaluate(tree, ROWS) == pytest.approx(expected, rel=1e-12)
        assert {OPERATORS[op].name for op in tree["op"] if op >= 0} <= {*functions, "neg", "abs"}
    assert not any(np.allclose(a, b, rtol=1e-12, atol=0) for a, b in combinations(values, 2))


@np.errstate(all="ignore")
def test_the_enumeration_misses_no_small_rational_function():
    operations = np.add, np.subtract, np.multiply, np.divide
    x, y = ROWS.T
    values = create_sampler(0, ["add", "sub", "mul", "div"]).enumerate_terms([0, 1], 9000, 9000)
    found = np.abs(values.table.values)
    for outer in operations:
        for inner in operations:
            for a, b, c in [(x, y, x), (y, x, x), (x, x, y), (y, 1, x)]:
                for expected in (outer(inner(a, b), c), outer(c, inner(a, b))):
                    if np.isfinite(expected).all() and np.ptp(expected) > 1e-9:
                        assert np.isclose(found, np.abs(expected)).all(axis=1).any()


@pytest.mark.parametrize("seed", range(8))
def test_hashing_finds_a_pair_that_least_squares_confirms(seed):
    sampler, rng = create_sampler(seed), np.random.default_rng(seed)
    expressions = sampler.enumerate_terms([0, 1], 400, 400)
    values, background = expressions.table.values, sampler.enumerate_background([0, 1])
    moderate = np.flatnonzero(np.ptp(np.log(np.abs(values) + 1e-300), axis=1) < 5)
    y = rng.normal(size=2) @ values[moderate[[-1, -40]]] + 3 * ROWS[:, 0]
    terms, frame = create_frame(RelationKind.SUM, background, y, np.ones(len(y)), rng)
    match = [term >> 1 for term in find_match(expressions.table, frame)]
    common = background.table.values[[term.expression_index for term in terms[:-1]]]
    design = np.vstack([common, values[match]]).T
    assert match and design @ np.linalg.lstsq(design, y)[0] == pytest.approx(y, abs=1e-9)


@pytest.mark.parametrize(
    "law",
    [
        "0.37*x0**2 - 1.9*x1 + 2.2*cos(x0*log(x1))",  # a background and one term
        "1.3*exp(sin(x0))/x1 - 0.6*sqrt(x0 + cos(x1))",  # two terms
        "(0.7*x0 + cos(x1))/(1.9 + x1 + sin(x0*x1))",  # a ratio
        "x0**0.81*(1 + x1*exp(x0))**1.7/(x0 + log(x1))**0.35",  # a product
        "-sqrt(1.3*x0*x1 + 2.9*sin(x0/x1))",  # a transformed target
        "(1 + 0.3*x0*x1)/(2.1 + 0.7*x0**2 + x1)",  # the background alone
    ],
)
def test_scans_alone_find_the_law(create_problem, law):
    problem = create_problem(law, feature_count=2)
    X = np.random.default_rng(1).uniform(3, 4, (20, 2))  # outside the data
    expected = Expression.parse(law, ["x0", "x1"]).evaluate(X)
    assert evaluate(run_scans(problem), X) == pytest.approx(expected, rel=1e-7)


def test_a_part_serves_as_a_leaf(create_problem, parse_tree):
    part = "sin(5*x0*x1 + x1**3)"
    problem = create_problem(f"exp({part})/x0 + 2.5*x1*cos({part})", feature_count=2)
    assert run_scans(problem, count=20) is None
    assert run_scans(problem, [parse_tree(part)], count=20) is not None


def test_slight_noise_gives_no_relation(create_problem):
    problem = create_problem("x0*sin(x1)", feature_count=2)
    y = problem.data.y + 1e-9 * np.random.default_rng(0).normal(size=len(problem.data))
    assert run_scans(replace(problem, data=replace(problem.data, y=y)), count=20) is None


@pytest.mark.parametrize("convert", [lambda y: y.round(8), lambda y: y.astype("f4").astype("f8")])
def test_a_rounded_target_gets_no_scans(create_problem, convert):
    problem = create_problem("x0*sin(x1)")
    assert can_scan(problem)
    assert not can_scan(replace(problem, data=replace(problem.data, y=convert(problem.data.y))))


def test_the_regressor_finds_a_sum_that_any_polynomial_approximates(create_problem):
    data = create_problem("0.21*x0**2 - 0.83*cos(log(1 + x0))", feature_count=1).data
    model = SymbolicRegressor(max_evaluations=100_000, random_state=0).fit(data.X, data.y)
    assert model.stop_reason_ == "exact fit" and model.expression().size <= 12


def test_the_regressor_keeps_to_its_operators(create_problem):
    data, functions = create_problem("x0/(x1 + sin(x2))").data, ["add", "mul", "sin"]
    model = SymbolicRegressor(functions=functions, max_evaluations=40_000, random_state=0)
    trees = [member.expression.tree for member in model.fit(data.X, data.y).front_]
    assert {OPERATORS[op].name for t in trees for op in t["op"] if op >= 0} <= {*functions}
