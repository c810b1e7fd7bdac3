"""One scan for an exact relation as a pure function, which any thread or worker can run."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from gpkit.algebra.lowering import TreeBuilder
from gpkit.algebra.normal_form import ONE, Form, exact, var
from gpkit.fitting.linear.least_squares import solve_least_squares
from gpkit.search.generators.log_regression import compute_log_target, create_log_design
from gpkit.search.problem import Problem
from gpkit.search.relations.frames import RelationKind, create_frame
from gpkit.search.relations.grammars import GrammarSampler
from gpkit.search.relations.matching import find_match
from gpkit.search.relations.solution import Term, solve_relation
from gpkit.search.transforms.target import TransformedTarget
from gpkit.trees.evaluate import evaluate
from gpkit.trees.nodes import Floats, Tree

_MAX_ROW_COUNT, _SAMPLE_ROW_COUNTS, _MAX_ROWS_PER_COLUMN = 1024, (16, 16, 32, 32, 48), 32
_KIND_ODDS = {RelationKind.SUM: 3, RelationKind.RATIO: 5, RelationKind.PRODUCT: 3}
_TRANSFORM_ODDS = {"u": 14, "u**2": 3, "exp(u)": 2, "1/u": 1}
# The more columns there are, the more scans enumerate over a few of them. In half of those, the
# others are taken to enter as powers only.
_SUBSET_PROBABILITIES = (0, 0.1, 0.2, 0.4, 0.55, 0.7)
_MAX_SUBSET_SIZE, _FACTORING_PROBABILITY = 4, 0.5
_WEIGHT_QUANTILE = 0.3  # of the target's magnitude, above which errors are relative
_MAX_ERROR = 1e-11
# An expression costs these nanoseconds for each row, and as much as so many rows more.
_NANOSECONDS = {RelationKind.SUM: 1.3, RelationKind.RATIO: 2.1, RelationKind.PRODUCT: 1.7}
_OVERHEAD_ROW_COUNT, _OVERHEAD_MICROSECONDS = 24, 1500
_STORED_FRACTION, _MIN_STORED_COUNT = 0.06, 200


class ScanTask(NamedTuple):
    seed: int
    columns: list[int]
    parts: list[Tree]  # subtrees of good formulas, which serve as further leaves
    microseconds: int


def _draw_key[Key](odds: dict[Key, int], rng: np.random.Generator) -> Key:
    keys = [key for key, count in odds.items() for _ in range(count)]
    return keys[rng.integers(len(keys))]


def _draw_subset(columns: list[int], rng: np.random.Generator) -> list[int]:
    if rng.random() >= _SUBSET_PROBABILITIES[: len(columns)][-1]:
        return columns
    size = min(int(rng.integers(_MAX_SUBSET_SIZE)) + 1, len(columns) - 1)
    return sorted(rng.permutation(columns)[:size].tolist())


def _estimate_common_factor(problem: Problem, columns: list[int], kept: list[int]) -> Form:
    """The best product of powers, rounded to halves, without the `kept` columns."""
    columns = [column for column in columns if problem.is_nonzero[column]]
    target, weights = compute_log_target(problem, _MAX_ROW_COUNT, relative=True)
    design = create_log_design(problem, columns, len(target))
    exponents = solve_least_squares(design * weights, target * weights)[1:].tolist()
    steps = [1 + (column in problem.algebra.positive) for column in columns]
    powers = zip(columns, exponents, steps, strict=True)
    return problem.algebra.mul(
        *(var(c, exact(round(e * n) / n)) for c, e, n in powers if c not in kept)
    )


def _find_formula(
    problem: Problem,
    task: ScanTask,
    kind: RelationKind,
    term_columns: list[int],
    y: Floats,
    rng: np.random.Generator,
) -> Form | None:
    is_product, column_count = kind is RelationKind.PRODUCT, len(task.columns)
    weights = np.ones(len(y))
    if not is_product:
        weights /= np.abs(y) + np.quantile(np.abs(y), _WEIGHT_QUANTILE)
    counts = [
        n for n in _SAMPLE_ROW_COUNTS if 2 * column_count < n <= _MAX_ROWS_PER_COLUMN * column_count
    ]
    rows = rng.choice(len(y), rng.choice(counts or _SAMPLE_ROW_COUNTS[-1:]), replace=False)
    sampler = GrammarSampler(problem.data.X[rows], problem.functions, task.parts, is_product, rng)
    background = sampler.enumerate_background(task.columns)
    terms, frame = create_frame(kind, background, y[rows], weights[rows], rng)
    if frame:
        nanoseconds = _NANOSECONDS[kind] * (len(rows) + _OVERHEAD_ROW_COUNT)
        count = int(1000 * (task.microseconds - _OVERHEAD_MICROSECONDS) / nanoseconds)
        stored_count = max(int(_STORED_FRACTION * count), _MIN_STORED_COUNT)
        expressions = sampler.enumerate_terms(term_columns, stored_count, max(count, stored_count))
        if not (match := find_match(expressions.table, frame)):
            return None
        terms += [Term(expressions, term >> 1, bool(term & 1)) for term in match]
    return solve_relation(problem, terms, y, weights, is_product)


@np.errstate(all="ignore")
def run_scan(problem: Problem, task: ScanTask) -> list[Tree]:
    """Return a formula that fits exactly, or none."""
    rng, data = np.random.default_rng(task.seed), problem.data.select_rows(slice(_MAX_ROW_COUNT))
    kind, term_columns = _draw_key(_KIND_ODDS, rng), _draw_subset(task.columns, rng)
    factor, transform = ONE, "u"
    with suppress(ArithmeticError, np.linalg.LinAlgError):
        if kind is not RelationKind.PRODUCT:
            transform = _draw_key(_TRANSFORM_ODDS, rng)
            if term_columns != task.columns and rng.random() < _FACTORING_PROBABILITY:
                factor = _estimate_common_factor(problem, task.columns, term_columns)
                task = task._replace(columns=term_columns)
        quotient = data.y / evaluate(TreeBuilder().build(factor), data.X)
        if not (target := TransformedTarget(problem, transform, quotient)).is_invertible():
            target = TransformedTarget(problem, "u", quotient)
        if form := _find_formula(problem, task, kind, term_columns, target.values, rng):
            tree = TreeBuilder().build(problem.algebra.mul(target.invert(form), factor))
            if np.abs(evaluate(tree, data.X) - data.y).max() < _MAX_ERROR * np.abs(data.y).max():
                return [tree]
    return []
