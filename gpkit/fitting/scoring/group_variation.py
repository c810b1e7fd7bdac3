"""Decide by evidence which parameters differ between groups, and by how much.

A parameter that differs is normal about a centre. Its precision is the weight of the penalty
precision*(value - centre)**2 on the mean loss, and is infinite for a shared parameter. The evidence
is the restricted likelihood of the linearized model.
"""

import math
from typing import NamedTuple

import numpy as np

from gpkit._jit import kernel, subroutine
from gpkit.trees.nodes import Floats

_RIDGE = 1e-11  # keeps a redundant parameter from making a pivot zero
# Precisions are relative to the information in an average group.
_MIN_LOG_PRECISION, _MAX_LOG_PRECISION, _INITIAL_LOG_PRECISION = -70.0, 3.0, -2.0
_LOG_PRECISION_STEP, _SWEEP_COUNT, _MIN_GAIN = 1.0, 2, 0.02


class Linearization(NamedTuple):
    """The mean loss is about loss - 2*gradient.step + step.normal.step, summed over the groups."""

    normal_matrices: Floats
    gradients: Floats
    deviations: Floats  # of each group's values from the centre
    loss: float


class Costs(NamedTuple):
    degrees_of_freedom: float
    min_loss: float  # smaller losses are rounding error
    min_dispersion: float
    error_power: float
    variation_cost: float  # the prior log-odds against a parameter's differing


@subroutine
def _eliminate(matrix: Floats, size: int, count: int) -> float:
    """Eliminate the first `count` unknowns in the upper triangle. Return their log-determinant."""
    total = 0.0
    for p in range(count):
        pivot = matrix[p, p]
        total += math.log(pivot)  # NaN if rounding has made it negative
        for i in range(p + 1, size):
            ratio = matrix[p, i] / pivot
            for j in range(i, size):
                matrix[i, j] -= ratio * matrix[p, j]
    return total


@subroutine
def _solve_model(
    model: Linearization, logs: Floats, local: Floats, total: Floats, slots: np.ndarray
) -> tuple[float, float]:
    """Return the least penalized loss, and the log-determinant of the posterior over the prior.

    The unknowns are a group's own steps, then the steps of the centres, then the number 1.
    """
    k, count = len(logs), 0
    for j in range(k):
        slots[j] = count
        count += logs[j] < math.inf
    for j in range(k):
        slots[j] = slots[j] if logs[j] < math.inf else count + j
    last, log_determinant = count + k, 0.0
    for i in range(k + 1):
        for j in range(k + 1):
            total[i, j] = 0.0
    for g in range(len(model.gradients)):
        for i in range(last + 1):
            for j in range(last + 1):
                local[i, j] = 0.0
        for i in range(k):
            shift, deviation = -model.gradients[g, i], model.deviations[g, i]
            for j in range(k):
                entry = model.normal_matrices[g, i, j] + _RIDGE * (i == j)
                local[slots[i], slots[j]] += entry
                shift -= entry * model.deviations[g, j] * (slots[j] >= count)
            local[slots[i], last] += shift
            if slots[i] >= count:  # a shared parameter first moves to the centre
                local[last, last] -= deviation * (shift - model.gradients[g, i])
                continue
            precision, own, centre = math.exp(logs[i]), slots[i], count + i
            log_determinant -= logs[i]
            local[own, own] += precision
            local[own, centre] -= precision
            local[centre, centre] += precision
            local[own, last] += precision * deviation
            local[centre, last] -= precision * deviation
            local[last, last] += precision * deviation * deviation
        log_determinant += _eliminate(local, last + 1, count)
        for i in range(k + 1):
            for j in range(i, k + 1):
                total[i, j] += local[count + i, count + j]
    log_determinant += _eliminate(total, k + 1, k)
    return model.loss + total[k, k], log_determinant


@kernel
def _compute_terms(model: Linearization, logs: Floats) -> tuple[float, float]:
    k = len(logs)
    local, total = np.empty((2 * k + 1, 2 * k + 1)), np.empty((k + 1, k + 1))
    return _solve_model(model, logs, local, total, np.empty(k, np.int64))


@kernel
def _compute_cost(model: Linearization, costs: Costs, logs: Floats) -> float:
    loss, log_determinant = _compute_terms(model, logs)
    loss = max(loss, costs.min_loss, 1e-9 * model.loss)  # the difference has no more digits
    dispersion, cost = max(loss, costs.min_dispersion), log_determinant / 2
    for log in logs:
        cost += costs.variation_cost * (log < math.inf)
    row_cost = (math.log(dispersion) + loss / dispersion) / costs.error_power
    return cost + costs.degrees_of_freedom * row_cost


@kernel
def _tune_precisions(model: Linearization, costs: Costs, logs: Floats, sweep_count: int) -> float:
    """Descend on each finite entry of `logs` in turn, in place, and return the cost."""
    best = _compute_cost(model, costs, logs)
    for index in range(sweep_count * len(logs)):
        j, step, failure_count = index % len(logs), -_LOG_PRECISION_STEP, 0
        while logs[j] < math.inf and failure_count < 2:
            previous = logs[j]
            logs[j] = min(max(previous + step, _MIN_LOG_PRECISION), _MAX_LOG_PRECISION)
            cost = _compute_cost(model, costs, logs)
            if cost < best - _MIN_GAIN:
                best, step, failure_count = cost, 2 * step, 0
            elif abs(step) > _LOG_PRECISION_STEP:
                logs[j], step = previous, math.copysign(_LOG_PRECISION_STEP, step)
            else:
                logs[j], step, failure_count = previous, -step, failure_count + 1
    return best


@kernel
def _select_varying(model: Linearization, costs: Costs, logs: Floats) -> Floats:
    """Switch one parameter at a time between shared and varying, while the cost falls."""
    best = _compute_cost(model, costs, logs)
    for _ in range(2 * len(logs)):
        start = logs
        for j in range(len(start)):
            trial = start.copy()
            trial[j] = math.inf if start[j] < math.inf else _INITIAL_LOG_PRECISION
            cost = _tune_precisions(model, costs, trial, 1)
            if cost < best - _MIN_GAIN:
                best, logs = cost, trial
        if logs is start:
            break
    return logs


def compute_information(normal_matrices: Floats) -> Floats:
    """What an average group says about each parameter, with the others known."""
    return np.einsum("gjj->j", normal_matrices) / len(normal_matrices) + 1e-300


def _standardize_model(
    model: Linearization, precisions: Floats
) -> tuple[Linearization, Floats, Floats]:
    information = compute_information(model.normal_matrices)
    scales = np.sqrt(information)
    standardized = Linearization(
        model.normal_matrices / scales / scales[:, None],
        model.gradients / scales,
        model.deviations * scales,
        model.loss,
    )
    logs = np.log(precisions / information).clip(_MIN_LOG_PRECISION, _MAX_LOG_PRECISION)
    return standardized, np.where(precisions < math.inf, logs, math.inf), information


def select_precisions(
    model: Linearization, costs: Costs, start: Floats, may_switch: bool = True
) -> Floats:
    """Without `may_switch`, the same parameters stay shared."""
    standardized, logs, information = _standardize_model(model, start)
    _tune_precisions(standardized, costs, logs, _SWEEP_COUNT)
    return information * np.exp(_select_varying(standardized, costs, logs) if may_switch else logs)


def compute_occam_cost(model: Linearization, precisions: Floats) -> float:
    """The nats that the groups' own values cost, beyond those of shared parameters."""
    standardized, logs, _ = _standardize_model(model, precisions)
    shared_term = _compute_terms(standardized, np.full(len(logs), math.inf))[1]
    return (_compute_terms(standardized, logs)[1] - shared_term) / 2
