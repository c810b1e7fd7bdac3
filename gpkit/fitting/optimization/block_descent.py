"""Compiled Levenberg-Marquardt on a block-arrow system, in time linear in the number of groups.

Each group's own parameters are eliminated by a Schur complement. That leaves one unknown for each
parameter: its value if it is shared, or else the centre of its penalty.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpkit._jit import kernel, subroutine
from gpkit.fitting.optimization.block_equations import (
    BLOCK_ROW_COUNT,
    Program,
    accumulate_equations,
    assemble_program,
)
from gpkit.fitting.optimization.cholesky import back_substitute, factorize
from gpkit.fitting.optimization.levenberg_marquardt import (
    FAILED_STEP_FACTOR,
    GOOD_STEP_FACTOR,
    INITIAL_DAMPING,
    POOR_STEP_FACTOR,
    FitWorkspace,
)
from gpkit.fitting.optimization.sample import ROOT_WEIGHT, Sample
from gpkit.trees.nodes import Floats, Tree

_MIN_DAMPING = 1e-14
_LOSS_ROUNDING = 1e-13  # relative
_UNRESOLVED_GAIN = 1e-12  # of the loss: rounding can hide a smaller gain
_NEGLIGIBLE_GAIN = 1e-3  # of the tolerance: a step that predicts less is not evaluated


class _Point(NamedTuple):
    values: Floats  # groups by parameters
    equations: Floats
    losses: Floats


class _System(NamedTuple):
    """What defines a step, and the scratch memory for computing it."""

    is_per_group: NDArray[np.bool_]
    is_linear: NDArray[np.bool_]
    local: NDArray[np.intp]  # the per-group parameters
    bounds: Floats  # for each group, or one for all: a row of lower and a row of upper bounds
    precisions: Floats
    dampings: Floats  # of each group's own parameters, then of the shared ones
    centre: Floats
    factors: Floats  # for each group: its own block, its coupling to the unknowns, its gradient
    complement: Floats  # the Schur complement above its gradient
    totals: Floats  # the diagonal and the gradient of the shared parameters


@subroutine
def _compute_objective(system: _System, point: _Point) -> float:
    """Return the penalized loss. The best centre, which is the mean, is left in `system`."""
    total, group_count = 0.0, len(point.values)
    for group in range(group_count):
        total += point.losses[group]
    for j in system.local:
        if system.precisions[j]:
            system.centre[j] = 0.0
            for group in range(group_count):
                system.centre[j] += point.values[group, j] / group_count
            for group in range(group_count):
                total += system.precisions[j] * (point.values[group, j] - system.centre[j]) ** 2
    return total if total < math.inf else math.inf


@subroutine
def _clip_value(bounds: Floats, group: int, j: int, value: float) -> float:
    index = min(group, len(bounds) - 1)
    return min(max(value, bounds[index, 0, j]), bounds[index, 1, j])


@subroutine
def _is_frozen(
    system: _System, group: int, j: int, value: float, gradient: float, only_linear: bool
) -> bool:
    """Whether parameter `j` takes no step: it is excluded, or the gradient points out of bounds."""
    if only_linear and not system.is_linear[j]:
        return True
    return value == _clip_value(system.bounds, group, j, -math.inf if gradient < 0 else math.inf)


@subroutine
def _eliminate_group(system: _System, point: _Point, group: int, only_linear: bool) -> None:
    """Factor the group's own block, and add the group's share to the Schur complement."""
    equations, factor = point.equations[group], system.factors[group]
    complement, is_per_group = system.complement, system.is_per_group
    k, local_count = len(is_per_group), len(system.local)
    for column in range(local_count):
        j = system.local[column]
        value, precision = point.values[group, j], system.precisions[j]
        gradient = equations[k, j] - precision * (value - system.centre[j])
        for row in range(column + 1, local_count):
            factor[row, column] = equations[system.local[row], j]
        for i in range(k):
            coupling = 0.0 if is_per_group[i] else equations[max(i, j), min(i, j)]
            factor[local_count + i, column] = -precision if i == j else coupling
        factor[local_count + k, column] = gradient
        damping = _MIN_DAMPING if system.is_linear[j] else system.dampings[group]
        is_frozen = _is_frozen(system, group, j, value, gradient, only_linear)
        factor[column, column] = 0.0 if is_frozen else equations[j, j] * (1 + damping) + precision
        complement[j, j] += precision * (1 + _MIN_DAMPING)
    factorize(factor, factor, local_count + k + 1, local_count, 0.0)
    for j in range(k):
        if not is_per_group[j]:
            system.totals[0, j] += equations[j, j]
            system.totals[1, j] += equations[k, j]
        elif not system.precisions[j]:
            continue
        for i in range(j, k + 1):
            is_shared = not is_per_group[j] and (i == k or not is_per_group[i])
            entry = equations[i, j] if is_shared else 0.0
            for column in range(local_count):
                entry -= factor[local_count + i, column] * factor[local_count + j, column]
            complement[i, j] += entry


@subroutine
def _take_step(system: _System, point: _Point, result: Floats, only_linear: bool) -> float:
    """Write the values after a damped step, clipped to the bounds. Return its predicted gain."""
    complement, local_count = system.complement, len(system.local)
    group_count, k = point.values.shape
    _compute_objective(system, point)
    for j in range(k):
        system.totals[0, j] = system.totals[1, j] = 0.0
        for i in range(k + 1):
            complement[i, j] = 0.0
    for group in range(group_count):
        _eliminate_group(system, point, group, only_linear)
    for j in range(k):
        if not system.is_per_group[j]:
            damping = _MIN_DAMPING if system.is_linear[j] else system.dampings[group_count]
            complement[j, j] += damping * system.totals[0, j]
            if _is_frozen(system, 0, j, point.values[0, j], system.totals[1, j], only_linear):
                complement[j, j] = 0.0
    factorize(complement, complement, k + 1, k, 0.0)
    gain, last = back_substitute(complement, k, k), local_count + k
    for group in range(group_count):
        factor = system.factors[group]
        for column in range(local_count):
            gain += factor[last, column] ** 2
            for j in range(k):
                factor[last, column] -= factor[local_count + j, column] * complement[k, j]
        back_substitute(factor, last, local_count)
        column = 0
        for j in range(k):
            step = factor[last, column] if system.is_per_group[j] else complement[k, j]
            column += system.is_per_group[j]
            value = point.values[group, j] + step
            result[group, j] = _clip_value(system.bounds, group, j, value)
    return gain


@subroutine
def _evaluate_point(program: Program, system: _System, point: _Point, is_projected: bool) -> float:
    """Return the penalized loss, after solving for any linear parameters."""
    for pass_index in range(1 + is_projected):
        if pass_index:
            _take_step(system, point, point.values, True)
        accumulate_equations(program, point.values, point.equations, point.losses)
    return _compute_objective(system, point)


@subroutine
def _choose_damping_factor(current: _Point, trial: _Point, group: int) -> float:
    """Compare one group's gain with its quadratic model, so that it does not slow the others."""
    equations, k = current.equations[group], current.values.shape[1]
    linear_term = quadratic_term = 0.0
    for i in range(k):
        step = trial.values[group, i] - current.values[group, i]
        linear_term += 2 * step * equations[k, i]
        for j in range(i + 1):
            other = trial.values[group, j] - current.values[group, j]
            quadratic_term += (1 if i == j else 2) * step * other * equations[i, j]
    gain = current.losses[group] * (1 + _LOSS_ROUNDING) - trial.losses[group]
    shortfall = linear_term - quadratic_term - gain
    if shortfall <= 0.25 * linear_term or shortfall <= 0.5 * quadratic_term:
        return GOOD_STEP_FACTOR
    is_poor = shortfall < max(quadratic_term, linear_term - quadratic_term)
    return POOR_STEP_FACTOR if is_poor else FAILED_STEP_FACTOR


@subroutine
def _scale_damping(dampings: Floats, index: int, factor: float) -> None:
    dampings[index] = max(float(dampings[index]) * factor, _MIN_DAMPING)


@subroutine
def _copy_group(source: _Point, target: _Point, group: int) -> None:
    k = source.values.shape[1]
    target.losses[group] = source.losses[group]
    for j in range(k):
        target.values[group, j] = source.values[group, j]
        for i in range(j, k + 1):
            target.equations[group, i, j] = source.equations[group, i, j]


@subroutine
def _run_descent(
    program: Program,
    system: _System,
    current: _Point,
    trial: _Point,
    max_iterations: int,
    tolerance: float,
) -> bool:
    """Improve `current` in place. Return whether it converged."""
    dampings, (group_count, k) = system.dampings, current.values.shape
    is_projected, is_separable = False, True
    for j in range(k):
        is_projected |= system.is_linear[j]
        is_separable &= system.is_per_group[j] and not system.precisions[j]
    for group in range(group_count + 1):
        dampings[group] = INITIAL_DAMPING
    objective = _evaluate_point(program, system, current, is_projected)
    previous_gain = math.inf
    for _ in range(max_iterations if objective < math.inf else 0):
        predicted_gain = _take_step(system, current, trial.values, False)
        if not predicted_gain > _NEGLIGIBLE_GAIN * tolerance * objective:
            return True
        # A loss is flat to rounding while half the digits are still wrong; its gradient is not.
        is_polishing = predicted_gain < _UNRESOLVED_GAIN * objective
        if is_polishing and predicted_gain >= previous_gain:
            return True
        gain = objective - _evaluate_point(program, system, trial, is_projected)
        is_polishing &= abs(gain) < _UNRESOLVED_GAIN * objective
        if is_polishing:
            gain = previous_gain = predicted_gain
        elif gain == 0:  # the step is below the rounding of the values
            return True
        is_good = gain > 0.5 * predicted_gain
        shared_factor = GOOD_STEP_FACTOR if is_good else POOR_STEP_FACTOR
        shared_factor = shared_factor if gain > 0 else FAILED_STEP_FACTOR
        max_damping = 0.0 if is_separable else dampings[group_count]
        _scale_damping(dampings, group_count, shared_factor)
        for group in range(group_count):
            factor = _choose_damping_factor(current, trial, group)
            if is_polishing:
                factor = GOOD_STEP_FACTOR
                _copy_group(trial, current, group)
            elif trial.losses[group] < current.losses[group] if is_separable else gain > 0:
                _copy_group(trial, current, group)
            elif is_separable or factor != GOOD_STEP_FACTOR:
                factor = FAILED_STEP_FACTOR
            else:  # it rises too, or a failure that no group explains would repeat
                factor = 1 / POOR_STEP_FACTOR
            max_damping = max(max_damping, dampings[group] if len(system.local) else 0.0)
            _scale_damping(dampings, group, factor)
        objective = _compute_objective(system, current)
        # A small gain under heavy damping says nothing of how far the minimum is.
        is_damped = max_damping > INITIAL_DAMPING + tolerance
        if max(abs(gain), predicted_gain) < tolerance * objective and not is_damped:
            return True
    return False


@kernel
def run_descents(
    tree: Tree,
    sample: Sample,
    fit: FitWorkspace,
    codes: NDArray[np.intp],
    ends: NDArray[np.intp],
    gradient_scale: float,
    indices: NDArray[np.intp],
    is_per_group: NDArray[np.bool_],
    is_linear: NDArray[np.bool_],
    bounds: Floats,
    precisions: Floats,
    max_iterations: int,
    tolerance: float,
    starts: Floats,
    losses: Floats,
    equations: Floats,
) -> bool:
    """Descend in place from each of `starts`, and fill its row of `losses`, by group.

    `equations`, with full symmetric matrices, and the returned convergence flag are the last one's.
    """
    start_count, group_count, k = starts.shape
    leaves, first_leaves = np.empty((len(indices), 2), np.intp), np.empty(k, np.intp)
    local, local_count = np.empty(k, np.intp), 0
    for j in range(k):
        first_leaves[j], local[local_count] = -1, j
        local_count += is_per_group[j]
    leaf_count, forward_count, backward_count = assemble_program(
        tree, sample, fit, indices, is_per_group, leaves, first_leaves
    )
    program = Program(
        fit,
        sample.columns.nbytes,
        forward_count,
        backward_count,
        codes,
        ends,
        sample.columns.data[ROOT_WEIGHT].view(np.float64),
        gradient_scale,
        leaves[:leaf_count],
        first_leaves,
        is_per_group,
        fit.work.registers.view(np.float64).reshape((-1, BLOCK_ROW_COUNT)),
        fit.tape.adjoints.view(np.float64).reshape((-1, BLOCK_ROW_COUNT)),
        fit.scratch.view(np.float64).reshape((-1, BLOCK_ROW_COUNT)),
    )
    system = _System(
        is_per_group,
        is_linear,
        local[:local_count],
        bounds,
        precisions,
        np.empty(group_count + 1),
        np.zeros(k),
        np.empty((group_count, local_count + k + 1, local_count)),
        np.empty((k + 1, k)),
        np.empty((2, k)),
    )
    trial = _Point(np.empty((group_count, k)), np.empty(equations.shape), np.empty(group_count))
    converged = False
    for index in range(start_count):
        current = _Point(starts[index], equations, losses[index])
        for group in range(group_count):
            for j in range(k):
                value = current.values[group if is_per_group[j] else 0, j]
                current.values[group, j] = _clip_value(bounds, group, j, value)
        converged = _run_descent(program, system, current, trial, max_iterations, tolerance)
    for group in range(group_count):
        for i in range(k):
            for j in range(i):
                equations[group, j, i] = equations[group, i, j]
    return converged
