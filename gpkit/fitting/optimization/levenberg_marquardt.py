"""Levenberg-Marquardt on a tree's constants, compiled, in the precision of the sample."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpkit._jit import kernel, subroutine
from gpkit.fitting.optimization.cholesky import back_substitute, factorize
from gpkit.fitting.optimization.sample import (
    LINEAR_TARGET,
    SQUARED_OPCODE,
    TARGET,
    Sample,
    loss_routine,
)
from gpkit.operators.lanes import VECTOR_BYTES
from gpkit.operators.table import OPCODES
from gpkit.trees.evaluate import Workspace, assemble, workspace
from gpkit.trees.jacobian import Tape, assemble_backward, tape
from gpkit.trees.machine import (
    BLOCK_BYTES,
    BROADCAST,
    COLUMN,
    INSTRUCTION_LENGTH,
    REGISTER,
    address_of,
    aligned_bytes,
    broadcast,
    call,
    dot,
)
from gpkit.trees.nodes import CONSTANT, Floats, Tree, join_trees

_ADD, _SUB, _MUL, _DIV, _NEG = (OPCODES[name] for name in ("add", "sub", "mul", "div", "neg"))
# Matrices of a fit. The row after the last constant's holds the gradient.
NORMAL, TRIAL, FACTOR = range(3)
TICK_MICROSECONDS = 0.0045  # of one unit of `FitWorkspace.ticks`, on the reference machine
INITIAL_DAMPING = 1e-4
# Factors on the damping after a step that gains as predicted, that gains little, and that fails.
GOOD_STEP_FACTOR, POOR_STEP_FACTOR, FAILED_STEP_FACTOR = 0.1, 0.7, 8


class FitWorkspace(NamedTuple):
    """Scratch memory for fitting one tree at a time, in one thread of one process."""

    work: Workspace
    tape: Tape
    loss: int  # the address of the routine
    code: NDArray[np.int64]
    scratch: NDArray[np.uint8]  # blocks: each row's loss, its residual, and two numbers
    free: NDArray[np.int64]  # the positions of the constants being fitted
    matrices: Floats
    ticks: NDArray[np.int64]  # passes times nodes times vectors: a reproducible clock


def create_fit_workspace(max_size: int) -> FitWorkspace:
    return FitWorkspace(
        workspace(max_size),
        tape(max_size),
        loss_routine(),
        np.zeros(INSTRUCTION_LENGTH, np.int64),
        aligned_bytes(3 * BLOCK_BYTES),
        np.zeros(max_size, np.int64),
        np.zeros((3, max_size // 2 + 2, max_size // 2 + 2)),
        np.zeros(1, np.int64),
    )


@subroutine
def mark_linear_nodes(tree: Tree, marks: NDArray[np.int64], starts: NDArray[np.int64]) -> None:
    """Mark nodes that the root is linear in, all at once: at most one side of each product."""
    for position in range(len(tree)):
        marks[position] = position == len(tree) - 1
    for position in range(len(tree) - 1, 0, -1):
        op, right = tree[position]["op"], position - 1
        if marks[position] and tree[position]["arity"]:
            left = starts[right] - 1
            if op in (_ADD, _SUB):
                marks[left] = marks[right] = 1
            elif op == _DIV or (op == _MUL and tree[left]["op"] == CONSTANT):
                marks[left] = 1
            elif op == _MUL:
                by_left = tree[right]["op"] != CONSTANT and starts[left] < left
                marks[left if by_left else right] = 1
            elif op == _NEG:
                marks[right] = 1


@subroutine
def assemble_loss(fit: FitWorkspace, root: int, sample: Sample, opcode: int, target: int) -> None:
    """Write the instruction that turns the root's values into losses, slopes and residuals."""
    code, scratch, data = fit.code, address_of(fit.scratch), sample.columns.data
    numbers = scratch + 2 * BLOCK_BYTES
    broadcast(numbers, sample.loss_parameter, sample.columns.itemsize)
    broadcast(numbers + VECTOR_BYTES, sample.target_spread, sample.columns.itemsize)
    targets = address_of(data) + (len(data) + target) * data.strides[0]
    code[0] = opcode
    code[1], code[2] = fit.work.operands[root, 0], fit.work.operands[root, 1]
    code[3], code[4] = targets, COLUMN
    code[5], code[6] = targets + data.strides[0], COLUMN
    code[7], code[8] = numbers, BROADCAST
    code[9], code[10] = numbers + VECTOR_BYTES, BROADCAST
    code[11], code[12] = scratch, REGISTER
    code[13], code[14] = address_of(fit.tape.adjoints) + root * BLOCK_BYTES, REGISTER
    code[15], code[16] = scratch + BLOCK_BYTES, REGISTER


@subroutine
def accumulate_normal_equations(
    fit: FitWorkspace, nbytes: int, itemsize: int, forward: int, backward: int, k: int
) -> float:
    """Return the loss, and gather the normal equations of the first `k` free constants."""
    normal, free = fit.matrices[TRIAL], fit.free
    scratch, adjoints = address_of(fit.scratch), address_of(fit.tape.adjoints)
    for i in range(k + 1):
        for j in range(k):
            normal[i, j] = 0.0
    total = 0.0
    for start in range(0, nbytes, BLOCK_BYTES):
        length = min(BLOCK_BYTES, nbytes - start)
        stop = start + length
        fit.ticks[0] += (2 + length // VECTOR_BYTES) * (3 + forward + (backward + k if k else 0))
        call(fit.work.forward, address_of(fit.work.code), forward, start, stop, itemsize)
        call(fit.loss, address_of(fit.code), 1, start, stop, itemsize)
        total += dot(scratch, fit.code[5] + start, length, itemsize)
        if not total < math.inf:
            return math.inf
        if k:
            call(fit.tape.backward, address_of(fit.tape.code), backward, start, stop, itemsize)
        for i in range(k + 1):
            column = adjoints + free[i] * BLOCK_BYTES if i < k else scratch + BLOCK_BYTES
            for j in range(min(i + 1, k)):
                normal[i, j] += dot(column, adjoints + free[j] * BLOCK_BYTES, length, itemsize)
    return total


@subroutine
def accept_trial(matrices: Floats, k: int) -> None:
    for i in range(k + 1):
        for j in range(k):
            matrices[NORMAL, i, j] = matrices[TRIAL, i, j]


@subroutine
def _load_step(tree: Tree, fit: FitWorkspace, k: int, damping: float, itemsize: int) -> float:
    """Load the machine with the constants plus a damped step. Return its predicted gain.

    The step is left in row `k` of the factor. A constant without effect stays where it is.
    """
    factor = fit.matrices[FACTOR]
    factorize(fit.matrices[NORMAL], factor, k + 1, k, damping)
    gain = back_substitute(factor, k, k)
    for j in range(k):
        position = fit.free[j]
        broadcast(fit.work.operands[position, 0], tree[position]["value"] + factor[k, j], itemsize)
    return gain


@subroutine
def _apply_step(tree: Tree, fit: FitWorkspace, k: int) -> None:
    for j in range(k):
        tree[fit.free[j]]["value"] += fit.matrices[FACTOR, k, j]


@subroutine
def _gather_constants(tree: Tree, free: NDArray[np.int64], only_marked: bool) -> int:
    k = 0
    for position in range(len(tree)):
        if tree[position]["op"] == CONSTANT and (not only_marked or free[position]):
            free[k] = position
            k += 1
    return k


@subroutine
def minimize_loss(
    tree: Tree,
    sample: Sample,
    fit: FitWorkspace,
    max_iterations: int,
    tolerance: float,
    linear_first: bool,
) -> float:
    """Improve the tree's constants in place, and return its loss: inf if undefined on any row.

    It stops when a step gains less than the share `tolerance` of the loss. `linear_first` starts
    by solving for the constants that act linearly, which suits a tree that was never fitted.
    After at least one iteration, `fit.matrices[NORMAL]` holds the lower triangle of J'J.
    """
    nbytes, itemsize, root = sample.columns.nbytes, sample.columns.itemsize, len(tree) - 1
    forward = assemble(tree, sample.columns, fit.work, True)
    backward = assemble_backward(tree, fit.work, fit.tape)
    min_damping = 1e-6 if itemsize == 4 else 1e-15
    if linear_first:
        mark_linear_nodes(tree, fit.free, fit.tape.starts)
        k = _gather_constants(tree, fit.free, True)
        assemble_loss(fit, root, sample, SQUARED_OPCODE, LINEAR_TARGET)
        if accumulate_normal_equations(fit, nbytes, itemsize, forward, backward, k) == math.inf:
            return math.inf
        accept_trial(fit.matrices, k)
        _load_step(tree, fit, k, min_damping, itemsize)
        _apply_step(tree, fit, k)
    k = _gather_constants(tree, fit.free, False) if max_iterations else 0
    assemble_loss(fit, root, sample, sample.loss_opcode, TARGET)
    loss = accumulate_normal_equations(fit, nbytes, itemsize, forward, backward, k)
    if k == 0 or loss == math.inf:
        return loss
    accept_trial(fit.matrices, k)
    damping = INITIAL_DAMPING
    for _ in range(max_iterations):
        predicted_gain = _load_step(tree, fit, k, damping, itemsize)
        if not predicted_gain > 1e-3 * tolerance * loss:
            break
        trial = accumulate_normal_equations(fit, nbytes, itemsize, forward, backward, k)
        if trial < loss:
            _apply_step(tree, fit, k)
            accept_trial(fit.matrices, k)
            actual_gain, loss = loss - trial, trial
            # A small gain under heavy damping says nothing of how far the minimum is.
            if actual_gain < tolerance * loss and damping < INITIAL_DAMPING + tolerance:
                break
            is_good = actual_gain > 0.5 * predicted_gain
            damping = max(
                damping * (GOOD_STEP_FACTOR if is_good else POOR_STEP_FACTOR), min_damping
            )
        else:
            damping = max(damping * FAILED_STEP_FACTOR, 1e-3 * tolerance)
    return loss


@kernel
def _minimize_losses(
    nodes: Tree,
    ends: NDArray[np.int64],
    losses: Floats,
    sample: Sample,
    fit: FitWorkspace,
    max_iterations: int,
    tolerance: float,
    linear_first: bool,
) -> None:
    for k in range(len(ends)):
        tree = nodes[ends[k - 1] if k else 0 : ends[k]]
        losses[k] = minimize_loss(tree, sample, fit, max_iterations, tolerance, linear_first)


def run_minimizations(
    trees: list[Tree],
    sample: Sample,
    fit: FitWorkspace,
    max_iterations: int,
    tolerance: float,
    linear_first: bool = False,
) -> list[tuple[Tree, float]]:
    """`minimize_loss` on a copy of each tree. `fit` is left with the last one's equations."""
    (nodes, ends), losses = join_trees(trees), np.empty(len(trees))
    _minimize_losses(nodes, ends, losses, sample, fit, max_iterations, tolerance, linear_first)
    items = zip(trees, ends.tolist(), losses.tolist(), strict=True)
    return [(nodes[end - len(tree) : end], loss) for tree, end, loss in items]
