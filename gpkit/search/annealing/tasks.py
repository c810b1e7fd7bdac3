"""One annealing chain as a pure function, which any thread or worker can run."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpkit.search.annealing.chain import CURRENT, EXACT_RELATIVE_ERROR, anneal_formula
from gpkit.search.annealing.edits import create_edit_tables
from gpkit.search.annealing.workspace import MAX_FORMULA_SIZE, ChainSettings, create_chain_workspace
from gpkit.search.problem import Problem
from gpkit.search.transforms.target import TransformedTarget
from gpkit.trees.evaluate import columns_of, evaluate, evaluate_all
from gpkit.trees.nodes import VARIABLE, Floats, Tree

CHAIN_MICROSECONDS = 40_000
MIN_ROW_COUNT = 48
_TICK_MICROSECONDS = 0.0034  # in a chain, on the reference machine
_MAX_ROW_COUNT, _SCORED_ROW_COUNT = 1024, 256
_MIN_GROWTH = 12  # in nodes, that a chain may add to its start
_SAMPLE_ROW_COUNTS = (32, 32, 32, 48, 48, 80)
_MAX_ERROR, _MAX_EXACT_ERROR = 1e150, 1e-9
# Some chains work where their start fails, as a missing term may show on a few rows only.
_FOCUS_PROBABILITY, _FOCUS_DIVISOR = 0.4, 12


class AnnealedFormula(NamedTuple):
    tree: Tree  # with protected operators, for the transformed target
    transform: str  # the text of one of `TARGET_TRANSFORMS`
    log_error: float  # the mean over rows, in the target's own unit; -inf if it is exact


class ChainTask(NamedTuple):
    seed: int
    start: Tree
    transform: str
    columns: list[int]  # sorted; those of `start` are among them


def draw_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def _draw_settings(rng: np.random.Generator, start_size: int) -> ChainSettings:
    """No one setting suits all data, so each chain draws its own from wide ranges."""
    return ChainSettings(
        min_penalty=draw_log_uniform(rng, 0.015, 0.12),
        relative_penalty=draw_log_uniform(rng, 0.04, 1.2),
        temperature=draw_log_uniform(rng, 0.3, 3),
        term_temperature=draw_log_uniform(rng, 0.1, 1.5),
        max_term_penalty=draw_log_uniform(rng, 0.02, 0.3),
        max_size=max(
            int(draw_log_uniform(rng, 40, MAX_FORMULA_SIZE)),
            min(start_size + _MIN_GROWTH, MAX_FORMULA_SIZE),
        ),
        max_term_size=int(draw_log_uniform(rng, 7, 24)),
        term_step_count=int(draw_log_uniform(rng, 30, 300)),
        sample_step_count=int(draw_log_uniform(rng, 10, 60)),
        weight_floor=draw_log_uniform(rng, 0.3, 15),
        edit_probability=rng.uniform(0.45, 0.85),
        top_probability=rng.uniform(0.1, 0.8),
        insert_probability=rng.uniform(0.12, 0.55),
        offset_probability=rng.uniform(0.1, 0.5),
    )


def compute_log_errors(predictions: Floats, y: Floats, root_weights: Floats) -> Floats:
    """The mean logarithm of the weighted error, for each row of `predictions`."""
    errors = root_weights * (np.abs(predictions - y) + EXACT_RELATIVE_ERROR * np.abs(y))
    return np.log(np.fmax(np.fmin(errors, _MAX_ERROR), 1 / _MAX_ERROR)).mean(axis=-1)


@np.errstate(all="ignore")
def run_chain(
    problem: Problem, task: ChainTask, microseconds: float = CHAIN_MICROSECONDS
) -> list[AnnealedFormula]:
    """Return the best formula of each band of sizes."""
    rng, columns = np.random.default_rng(task.seed), np.array(task.columns)
    data, size = problem.data.select_rows(slice(_MAX_ROW_COUNT)), len(task.start)
    target = TransformedTarget(problem, task.transform, data.y)
    y, root_weights = target.values, np.sqrt(data.weights) * target.error_scales
    X, start = (
        data.X[:, columns],
        _renumber_variables(task.start, np.searchsorted(columns, task.start["index"])),
    )
    rows = np.arange(len(y))
    if size > 1 and rng.random() < _FOCUS_PROBABILITY:
        rows = _focus_on_errors(
            np.abs(evaluate(start, X) - y) / (np.abs(y) + np.abs(y).mean() * rng.integers(2)), rng
        )
    row_count = rng.choice([count for count in _SAMPLE_ROW_COUNTS if count <= len(rows)])
    space = create_chain_workspace(len(columns), int(row_count))
    space.trees[CURRENT, :size] = start
    anneal_formula(
        np.ascontiguousarray(np.vstack([X.T, y, root_weights])[:, rows]),
        float(compute_log_errors(np.array(np.median(y)), y[rows], root_weights[rows])),
        size,
        _draw_settings(rng, size),
        create_edit_tables(tuple(problem.functions)),
        space,
        int(microseconds / _TICK_MICROSECONDS),
        rng,
    )
    bands = np.flatnonzero(space.best_sizes)
    if not (trees := [space.best_trees[band, : space.best_sizes[band]] for band in bands]):
        return []
    predictions = evaluate_all(trees, columns_of(X))[:, : len(y)]
    scored = slice(_SCORED_ROW_COUNT)
    errors = compute_log_errors(predictions[:, scored], y[scored], root_weights[scored])
    # The chain's samples may have missed the few rows where a formula fails.
    is_close = np.abs(predictions - y).max(axis=1) < _MAX_EXACT_ERROR * np.abs(y).max()
    errors[is_close & (space.best_errors[bands] == -math.inf)] = -math.inf
    return [
        AnnealedFormula(_renumber_variables(tree, columns[tree["index"]]), task.transform, error)
        for tree, error in zip(trees, errors.tolist(), strict=True)
    ]


def _focus_on_errors(errors: Floats, rng: np.random.Generator) -> NDArray[np.intp]:
    """The rows with the largest errors and as many others, in random order."""
    count = max(len(errors) // _FOCUS_DIVISOR, MIN_ROW_COUNT // 2)
    order = np.argsort(errors, kind="stable")
    return rng.permutation([*order[-count:], *rng.choice(order[:-count], count, replace=False)])


def _renumber_variables(tree: Tree, indices: NDArray[np.intp]) -> Tree:
    tree = tree.copy()
    tree["index"] = np.where(tree["op"] == VARIABLE, indices, 0)
    return tree
