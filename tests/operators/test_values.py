"""Each operator against NumPy and SciPy, in both precisions, over the whole range of floats."""

import itertools

import numpy as np
import pytest
from scipy.special import erf

from gpkit.operators.lanes import VECTOR_BYTES
from gpkit.operators.table import OPCODES, OPERATORS, PROTECTED_FORM, opcodes
from gpkit.trees.evaluate import columns_of, evaluate, evaluate_all
from gpkit.trees.jacobian import jacobian
from gpkit.trees.nodes import constant, function, tree_of, variable

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def truth(test):
    return lambda *a: np.where(np.isnan(a).any(axis=0), np.nan, test(*a))


# fmt: off
REFERENCE = {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide, "neg": np.negative,
    "inv": np.reciprocal, "square": np.square, "cube": lambda a: a * a * a, "sqrt": np.sqrt,
    "pow": np.power, "exp": np.exp, "log": np.log, "abs": np.abs, "sin": np.sin, "cos": np.cos,
    "tan": np.tan, "asin": np.arcsin, "acos": np.arccos, "atan": np.arctan, "sinh": np.sinh,
    "cosh": np.cosh, "tanh": np.tanh, "erf": erf, "min": np.minimum, "max": np.maximum,
    "lt": truth(np.less), "le": truth(np.less_equal), "gt": truth(np.greater),
    "ge": truth(np.greater_equal), "eq": truth(np.equal),
    "and": truth(lambda a, b: (a > 0) & (b > 0)), "or": truth(lambda a, b: (a > 0) | (b > 0)),
    "not": truth(lambda a: a <= 0),
    "if_else": lambda c, a, b: np.where(np.isnan(c), np.nan, np.where(c > 0, a, b)),
}
# fmt: on


def apply(name, X, dtype=np.float64):
    tree = tree_of([*map(variable, range(X.shape[1])), function(name)])
    return evaluate_all([tree], columns_of(X, dtype))[0, : len(X)]


def finite_inputs(arity, dtype):
    rng, limits = np.random.default_rng(0), np.finfo(dtype)
    spread = np.exp(rng.uniform(np.log(limits.smallest_subnormal), np.log(limits.max), 20000))
    pool = np.concatenate(
        [
            spread * rng.choice([-1, 1], len(spread)),
            *(rng.uniform(-size, size, 8000) for size in (1, 10, 800, 2e5)),
            np.arange(-2000, 2000) * np.pi / 2,
            rng.integers(-5, 6, 8000),
        ]
    )
    edges = [0, 1, -1, 2, -3, 0.5, limits.max, limits.min, limits.smallest_subnormal]
    random_rows = np.column_stack([rng.permutation(pool) for _ in range(arity)])
    return np.vstack([random_rows, list(itertools.product(edges, repeat=arity))]).astype(dtype)


def test_every_plain_operator_has_a_reference():
    assert set(REFERENCE) == {o.name for o in OPERATORS if not o.protects}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", REFERENCE)
def test_within_four_ulps_of_the_reference(name, dtype):
    arity, limits = OPERATORS[OPCODES[name]].arity, np.finfo(dtype)
    X = finite_inputs(arity, dtype)
    if name != "pow":
        specials = list(itertools.product([np.nan, np.inf, -np.inf, 1], repeat=arity))
        X = np.vstack([X, specials]).astype(dtype)
    expected = REFERENCE[name](*X.T.astype(float)).astype(dtype)
    found = apply(name, X, dtype)
    finite = np.isfinite(expected)
    if name == "pow":  # its error can carry the very largest floats over the edge
        finite &= np.abs(expected) < limits.max / 2
        assert np.array_equal(np.isnan(found), np.isnan(expected))
    else:
        np.testing.assert_array_equal(found[~finite], expected[~finite])
    size = np.maximum(np.abs(expected[finite]), limits.smallest_normal).astype(float)
    ulps = 4 * (1 + np.abs(np.log(size))) if name == "pow" else 4
    assert (np.abs(found[finite] - expected[finite]) <= ulps * limits.eps * size).all()


def test_whole_powers_of_whole_numbers_are_exact():
    X = np.array(list(itertools.product(range(-9, 10), range(9))), float)
    np.testing.assert_array_equal(apply("pow", X), X[:, 0] ** X[:, 1])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", REFERENCE)
def test_total_or_protected_form_is_finite_on_finite_input(name, dtype):
    name = PROTECTED_FORM.get(name, name)
    X = finite_inputs(OPERATORS[OPCODES[name]].arity, dtype)
    assert np.isfinite(apply(name, X, dtype)).all()


@pytest.mark.parametrize(("plain", "protected"), PROTECTED_FORM.items())
def test_protection_changes_nothing_inside_the_domain(plain, protected):
    X = np.random.default_rng(0).uniform(0.01, 0.99, (200, OPERATORS[OPCODES[plain]].arity))
    np.testing.assert_allclose(apply(protected, X), apply(plain, X), rtol=1e-14)


@pytest.mark.parametrize("operator", OPERATORS, ids=lambda o: o.name)
def test_partials_match_finite_differences(operator):
    X = np.random.default_rng(1).uniform(-1.5, 1.5, (300, operator.arity))
    shifted = [
        n for k in range(operator.arity) for n in (variable(k), constant(0), function("add"))
    ]
    tree = tree_of([*shifted, function(operator.name)])
    slopes = jacobian(tree, X)
    for k, step in enumerate(1e-7 * np.eye(operator.arity)):
        expected = (evaluate(tree, X + step) - evaluate(tree, X - step)) / 2e-7
        defined = np.isfinite(expected)
        np.testing.assert_allclose(slopes[defined, k], expected[defined], rtol=1e-5, atol=1e-6)


def test_unknown_name_is_refused():
    with pytest.raises(ValueError, match="Unknown function 'sine'"):
        opcodes(["add", "sine"])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["exp", "log", "sin", "cos", "pow"])
def test_value_does_not_depend_on_the_other_rows_of_its_vector(name, dtype):
    X = finite_inputs(OPERATORS[OPCODES[name]].arity, dtype)[::20]
    X[::7, 0], X[::11, 0] = np.nan, np.inf
    row_count = VECTOR_BYTES // X.itemsize
    alone = apply(name, np.repeat(X, row_count, axis=0), dtype)[::row_count]
    np.testing.assert_array_equal(apply(name, X, dtype), alone)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["exp", "log", "sin", "cos"])
def test_sorted_inputs_are_accurate_on_both_sides_of_each_range_check(name, dtype):
    limits = np.finfo(dtype)
    thresholds = np.array([87, 708, 1e5, 1e13, limits.smallest_normal, limits.max / 4], float)
    x = np.outer([*thresholds, *-thresholds], np.geomspace(0.25, 3.99, 8192)).ravel().astype(dtype)
    expected = REFERENCE[name](x.astype(float)).astype(dtype)
    np.testing.assert_allclose(
        apply(name, x[:, None], dtype), expected, 4 * limits.eps, 4 * limits.smallest_subnormal
    )
