"""Least squares by variable projection, for trees whose linear constants nearly cancel.

Levenberg-Marquardt must follow the curved valley in which they do, by small steps. Here a step is
judged by the projected loss, which would remain once the linear constants were solved for again.
The normal equations at the trial point give that loss, so it costs no further pass over the rows.
"""

import math

import numpy as np
from numpy.typing import NDArray

from gpkit._jit import subroutine
from gpkit.fitting.optimization.cholesky import back_substitute, factorize
from gpkit.fitting.optimization.levenberg_marquardt import (
    FACTOR,
    FAILED_STEP_FACTOR,
    GOOD_STEP_FACTOR,
    INITIAL_DAMPING,
    NORMAL,
    POOR_STEP_FACTOR,
    TRIAL,
    FitWorkspace,
    accept_trial,
    accumulate_normal_equations,
    assemble_loss,
    mark_linear_nodes,
)
from gpkit.fitting.optimization.sample import SQUARED_OPCODE, TARGET, Sample
from gpkit.trees.evaluate import assemble
from gpkit.trees.jacobian import assemble_backward
from gpkit.trees.machine import broadcast
from gpkit.trees.nodes import CONSTANT, Floats, Tree

_MIN_DAMPING, _MIN_PROJECTED_FRACTION = 1e-15, 1e-10  # a difference has no digits below the latter
_MAX_LOSS_RATIO = 100  # to the projected loss; beyond it, the other derivatives mislead


@subroutine
def _solve_step(
    source: Floats, factor: Floats, k: int, count: int, linear_count: int, damping: float
) -> float:
    """Solve for the first `count` of `k` constants, with damping on the nonlinear ones.

    Leave the step in row `count` of `factor`, and return its gain.
    """
    for i in range(count + 1):
        for j in range(min(i + 1, count)):
            factor[i, j] = source[i if i < count else k, j]
    for j in range(linear_count, count):
        factor[j, j] *= 1 + damping
    factorize(factor, factor, count + 1, count, _MIN_DAMPING)
    return back_substitute(factor, count, count)


@subroutine
def _order_constants(tree: Tree, fit: FitWorkspace, marks: NDArray[np.int64]) -> tuple[int, int]:
    """List them in `fit.free`, the linear ones first. Return the count of all, and of those."""
    mark_linear_nodes(tree, marks, fit.tape.starts)
    count = linear_count = 0
    for is_linear in (1, 0):
        linear_count = count
        for position in range(len(tree)):
            if tree[position]["op"] == CONSTANT and marks[position] == is_linear:
                fit.free[count] = position
                count += 1
    return count, linear_count


@subroutine
def minimize_squares(
    tree: Tree,
    sample: Sample,
    fit: FitWorkspace,
    marks: NDArray[np.int64],
    step: Floats,
    max_iterations: int,
    tolerance: float,
) -> float:
    """As `minimize_loss`, for squared errors in float64. `marks` and `step` are scratch memory."""
    normal, trial_normal, factor = fit.matrices[NORMAL], fit.matrices[TRIAL], fit.matrices[FACTOR]
    forward = assemble(tree, sample.columns, fit.work, True)
    backward = assemble_backward(tree, fit.work, fit.tape)
    k, linear_count = _order_constants(tree, fit, marks)
    assemble_loss(fit, len(tree) - 1, sample, SQUARED_OPCODE, TARGET)
    loss = projected = math.inf
    damping, predicted, is_last = INITIAL_DAMPING, math.inf, False
    for iteration in range(max_iterations + 2):
        trial = accumulate_normal_equations(fit, sample.columns.nbytes, 8, forward, backward, k)
        trial_projected, has_converged = trial, iteration == max_iterations
        if trial < math.inf and not is_last:
            gain = _solve_step(trial_normal, factor, k, linear_count, linear_count, damping)
            trial_projected = max(trial - gain, _MIN_PROJECTED_FRACTION * trial)
            fit.ticks[0] += k * k * k // 16
        if trial_projected < projected:
            for j in range(k if iteration else 0):
                tree[fit.free[j]]["value"] += step[j]
            accept_trial(fit.matrices, k)
            gain, loss, projected = projected - trial_projected, trial, trial_projected
            has_converged |= gain < tolerance * projected and damping < INITIAL_DAMPING + tolerance
            damping *= GOOD_STEP_FACTOR if gain > 0.5 * predicted else POOR_STEP_FACTOR
        else:
            damping = max(damping * FAILED_STEP_FACTOR, 1e-3 * tolerance)
        if is_last or loss == math.inf:
            break
        count = linear_count if has_converged or loss > _MAX_LOSS_RATIO * projected else k
        predicted = _solve_step(normal, factor, k, count, linear_count, damping) - loss + projected
        if count == k and not predicted > 1e-3 * tolerance * projected:
            count, has_converged = linear_count, True
            _solve_step(normal, factor, k, count, linear_count, damping)
        if count == linear_count:
            if loss - projected < tolerance * loss:
                break
            is_last, projected, predicted = has_converged, loss, math.inf
        for j in range(k):
            step[j], position = factor[count, j] if j < count else 0.0, fit.free[j]
            broadcast(fit.work.operands[position, 0], tree[position]["value"] + step[j], 8)
    return loss
