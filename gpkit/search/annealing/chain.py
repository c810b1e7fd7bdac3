"""The compiled loop of one annealing chain.

It works on a few rows at a time, and draws others every few steps. Rows are weighted by the
inverse of their residuals, so the chain minimizes the mean logarithm of the error. A term that
matters on a few rows, or at a millionth of the target's size, then counts like any other.
"""

import math

import numpy as np

from gpkit._jit import kernel, subroutine
from gpkit.fitting.optimization.sample import (
    LINEAR_ROOT_WEIGHT,
    LINEAR_TARGET,
    ROOT_WEIGHT,
    TARGET,
)
from gpkit.fitting.optimization.variable_projection import minimize_squares
from gpkit.search.annealing.edits import (
    EditTables,
    apply_edit,
    draw_index,
    draw_position,
    fold_constants,
)
from gpkit.search.annealing.term_search import VALUES, propose_term
from gpkit.search.annealing.workspace import (
    BAND_WIDTH,
    ChainSettings,
    ChainWorkspace,
    compute_complexity,
)
from gpkit.trees.evaluate import evaluate_into
from gpkit.trees.machine import address_of
from gpkit.trees.nodes import CONSTANT, Floats, copy_nodes, put_node

CURRENT, _PROPOSED = range(2)  # rows of the workspace's trees
EXACT_RELATIVE_ERROR, _MAX_RESIDUAL = 1e-13, 1e150
_FIRST_ITERATIONS, _FURTHER_ITERATIONS, _TOLERANCE = 5, 12, 0.02
# In log error: a proposal is fitted, and then fitted further, if it is this near to acceptance.
_PREDICTION_MARGIN, _FIRST_FIT_MARGIN = 0.2, 0.3
_FINAL_SAMPLE_COUNT = 30  # in a row on which an exact formula may still shorten
_BASE_COMPLEXITY = 10  # keeps a short first term with a large gain from barring all others
_STEP_TICKS, _FIT_TICKS_PER_NODE = 30, 25


@subroutine
def _draw_rows(
    table: Floats,
    size: int,
    settings: ChainSettings,
    space: ChainWorkspace,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """Return the formula's mean log error on the new rows, and the loss of an exact fit there."""
    columns, errors, column_count = space.columns, space.vectors[VALUES], len(table) - 2
    row_count = len(errors)
    first = draw_index(table.shape[1] - row_count + 1, rng)
    for column in range(column_count + 2):
        for row in range(row_count):
            columns[column, row] = table[column, first + row]
    evaluate_into(
        space.trees[CURRENT, :size], space.sample.columns, space.fit.work, address_of(errors)
    )
    log_error = min_loss = 0.0
    for row in range(row_count):
        y, weight = columns[TARGET, row], columns[ROOT_WEIGHT, row]
        error = weight * (abs(errors[row] - y) + EXACT_RELATIVE_ERROR * abs(y))
        errors[row] = max(error, 1 / _MAX_RESIDUAL) if error < _MAX_RESIDUAL else _MAX_RESIDUAL
        log_error += math.log(errors[row]) / row_count
    floor = settings.weight_floor * math.exp(log_error)
    for row in range(row_count):
        y, weight = columns[TARGET, row], columns[ROOT_WEIGHT, row] / (errors[row] + floor)
        columns[LINEAR_TARGET, row] = y
        columns[ROOT_WEIGHT, row] = columns[LINEAR_ROOT_WEIGHT, row] = weight
        min_loss += (10 * EXACT_RELATIVE_ERROR * weight * y) ** 2
    space.fit.ticks[0] += (column_count + 50) * row_count // 8
    return log_error, min_loss


@subroutine
def _record_formula(size: int, log_error: float, space: ChainWorkspace) -> None:
    band = size // BAND_WIDTH
    if log_error < space.best_errors[band] or (
        log_error == -math.inf and size < space.best_sizes[band]
    ):
        space.best_sizes[band] = copy_nodes(
            space.trees[CURRENT], 0, size, space.best_trees[band], 0
        )
        space.best_errors[band] = log_error


@kernel
def anneal_formula(
    table: Floats,
    null_log_error: float,
    size: int,
    settings: ChainSettings,
    tables: EditTables,
    space: ChainWorkspace,
    max_ticks: int,
    rng: np.random.Generator,
) -> None:
    """Start from the `CURRENT` tree, and record the best of each size; at -inf if it is exact.

    `table` has a row for each input, then the target and the root of its weight.
    """
    tree, proposed, ticks = space.trees[CURRENT], space.trees[_PROPOSED], space.fit.ticks
    exact_count = step = 0
    score = min_loss = penalty = 0.0
    while ticks[0] < max_ticks and exact_count < _FINAL_SAMPLE_COUNT:
        is_new_sample = step % settings.sample_step_count == 0
        is_edit = not is_new_sample and rng.random() < settings.edit_probability
        max_score = score - penalty * settings.temperature * math.log(rng.random())
        if is_new_sample:
            # The rows are new to the formula, so this error is a fair one.
            log_error, min_loss = _draw_rows(table, size, settings, space, rng)
            if step:
                _record_formula(size, log_error, space)
            mean_gain = max(null_log_error - log_error, 0) / (
                compute_complexity(tree[:size]) + _BASE_COMPLEXITY
            )
            penalty = settings.min_penalty + settings.relative_penalty * mean_gain
            proposed_size, max_score = copy_nodes(tree, 0, size, proposed, 0), math.inf
        elif is_edit:
            root, column_count = draw_position(tree[:size], rng), len(table) - 2
            proposed_size = apply_edit(
                tree[:size], root, tree[:size], proposed, tables.formula, column_count, rng
            )
        else:
            limit = max_score + _PREDICTION_MARGIN
            proposed_size = propose_term(
                tree[:size], proposed, score, limit, min_loss, penalty, settings, tables, space, rng
            )
        step, ticks[0] = step + 1, ticks[0] + _STEP_TICKS
        proposed_size = fold_constants(proposed, proposed_size)
        if not 0 < proposed_size <= settings.max_size:
            continue
        cost, loss, new_score = penalty * compute_complexity(proposed[:proposed_size]), 0.0, 0.0
        for iterations in (_FIRST_ITERATIONS, _FURTHER_ITERATIONS):
            ticks[0] += _FIT_TICKS_PER_NODE * proposed_size
            loss = minimize_squares(
                proposed[:proposed_size],
                space.sample,
                space.fit,
                space.marks,
                space.steps,
                iterations,
                _TOLERANCE,
            )
            new_score = 0.5 * math.log(loss + min_loss) + cost
            if not new_score < max_score + _FIRST_FIT_MARGIN:
                break
        if new_score < max_score:
            size, score = copy_nodes(proposed, 0, proposed_size, tree, 0), new_score
        elif is_new_sample:  # the formula is undefined on these rows
            size, score = put_node(tree, 0, CONSTANT, 0, 0, 0.0), math.inf
        if is_new_sample:
            exact_count = exact_count + 1 if loss < min_loss else 0
            if exact_count > 1:
                _record_formula(size, -math.inf, space)
