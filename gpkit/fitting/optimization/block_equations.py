"""The loss and the normal equations of each group, from one pass of the vector machine."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpkit._jit import subroutine
from gpkit.fitting.optimization.levenberg_marquardt import FitWorkspace, assemble_loss
from gpkit.fitting.optimization.sample import TARGET, Sample
from gpkit.operators.lanes import VECTOR_BYTES
from gpkit.trees.evaluate import assemble
from gpkit.trees.jacobian import assemble_backward
from gpkit.trees.machine import BLOCK_BYTES, BROADCAST, REGISTER, address_of, broadcast, call, dot
from gpkit.trees.nodes import CONSTANT, Floats, Tree

ITEMSIZE = 8
_TICKS_PER_ENTRY = 5  # of a group's equations: summing it, and eliminating it in the next step
BLOCK_ROW_COUNT, _VECTOR_ROW_COUNT = BLOCK_BYTES // ITEMSIZE, VECTOR_BYTES // ITEMSIZE


class Program(NamedTuple):
    """A tree, assembled for rows that are sorted by group."""

    fit: FitWorkspace
    nbytes: int
    forward_count: int
    backward_count: int
    codes: NDArray[np.intp]  # the group of each row, padding included
    ends: NDArray[np.intp]  # the row at which each group ends
    root_weights: Floats
    gradient_scale: float  # makes the equations half the derivatives of the loss
    leaves: NDArray[np.intp]  # a row (position, parameter) for each free leaf
    first_leaves: NDArray[np.intp]  # the position of each parameter's first leaf
    is_per_group: NDArray[np.bool_]
    # Blocks of the workspace, as rows of floats.
    registers: Floats
    adjoints: Floats
    scratch: Floats


@subroutine
def assemble_program(
    tree: Tree,
    sample: Sample,
    fit: FitWorkspace,
    indices: NDArray[np.intp],
    is_per_group: NDArray[np.bool_],
    leaves: NDArray[np.intp],
    first_leaves: NDArray[np.intp],
) -> tuple[int, int, int]:
    """Fill both arrays of leaves. Count the free leaves, and the forward and backward instructions.

    A per-group leaf is read from its register, which holds a value for each row of a block.
    """
    work = fit.work
    forward_count = assemble(tree, sample.columns, work, True)
    constant_count = leaf_count = 0
    for position in range(len(tree)):
        if tree[position]["op"] != CONSTANT:
            continue
        parameter = indices[constant_count]
        constant_count += 1
        if parameter < 0:
            continue
        leaves[leaf_count, 0], leaves[leaf_count, 1] = position, parameter
        leaf_count += 1
        if first_leaves[parameter] < 0:
            first_leaves[parameter] = position
        if is_per_group[parameter]:
            work.operands[position, 0] = address_of(work.registers) + position * BLOCK_BYTES
            work.operands[position, 1] = REGISTER
    instruction = 0
    for position in range(len(tree)):
        for argument in range(tree[position]["arity"]):
            slot = 1 + 2 * argument
            if work.code[instruction, slot + 1] == BROADCAST:
                leaf = (work.code[instruction, slot] - address_of(work.constants)) // VECTOR_BYTES
                work.code[instruction, slot] = work.operands[leaf, 0]
                work.code[instruction, slot + 1] = work.operands[leaf, 1]
        instruction += tree[position]["arity"] > 0
    backward_count = assemble_backward(tree, work, fit.tape)
    assemble_loss(fit, len(tree) - 1, sample, sample.loss_opcode, TARGET)
    return leaf_count, forward_count, backward_count


@subroutine
def _sum_products(left: Floats, right: Floats, start: int, stop: int) -> float:
    vector_stop = stop - (stop - start) % _VECTOR_ROW_COUNT
    total = 0.0
    if vector_stop > start:
        offset, nbytes = start * ITEMSIZE, (vector_stop - start) * ITEMSIZE
        total = dot(address_of(left) + offset, address_of(right) + offset, nbytes, ITEMSIZE)
    for row in range(vector_stop, stop):
        total += left[np.uintp(row)] * right[np.uintp(row)]
    return total


@subroutine
def _run_block(program: Program, values: Floats, start: int, stop: int) -> None:
    """Leave each parameter's derivatives in the adjoints of its first leaf."""
    fit, leaves, adjoints = program.fit, program.leaves, program.adjoints
    first_row, row_count = start // ITEMSIZE, (stop - start) // ITEMSIZE
    for leaf in range(len(leaves)):
        position, parameter = leaves[leaf, 0], leaves[leaf, 1]
        if program.is_per_group[parameter]:
            for row in range(row_count):
                program.registers[position, row] = values[program.codes[first_row + row], parameter]
    call(fit.work.forward, address_of(fit.work.code), program.forward_count, start, stop, ITEMSIZE)
    call(fit.loss, address_of(fit.code), 1, start, stop, ITEMSIZE)
    backward_code = address_of(fit.tape.code)
    call(fit.tape.backward, backward_code, program.backward_count, start, stop, ITEMSIZE)
    for leaf in range(len(leaves)):
        position, first = leaves[leaf, 0], program.first_leaves[leaves[leaf, 1]]
        if position != first:
            for row in range(row_count):
                adjoints[first, row] += adjoints[position, row]


@subroutine
def accumulate_equations(
    program: Program, values: Floats, equations: Floats, losses: Floats
) -> None:
    """Fill each group's loss, inf if undefined, and its J'J (lower triangle) above a row of J'r."""
    fit, first_leaves, adjoints = program.fit, program.first_leaves, program.adjoints
    group_count, k = values.shape
    for group in range(group_count):
        losses[group] = 0.0
        for i in range(k + 1):
            for j in range(k):
                equations[group, i, j] = 0.0
    for leaf in range(len(program.leaves)):
        position, parameter = program.leaves[leaf, 0], program.leaves[leaf, 1]
        if not program.is_per_group[parameter]:
            broadcast(fit.work.operands[position, 0], values[0, parameter], ITEMSIZE)
    instruction_count = 3 + program.forward_count + program.backward_count + k
    for start in range(0, program.nbytes, BLOCK_BYTES):
        stop = min(start + BLOCK_BYTES, program.nbytes)
        fit.ticks[0] += (2 + (stop - start) // VECTOR_BYTES) * instruction_count
        _run_block(program, values, start, stop)
        first_row, row_count, low = start // ITEMSIZE, (stop - start) // ITEMSIZE, 0
        root_weights = program.root_weights[first_row:]
        while low < row_count:
            group = program.codes[first_row + low]
            high = min(program.ends[group] - first_row, row_count)
            total = losses[group] + _sum_products(program.scratch[0], root_weights, low, high)
            losses[group] = total if total < math.inf else math.inf
            for i in range(k + 1):
                column = adjoints[first_leaves[i]] if i < k else program.scratch[1]
                for j in range(min(i + 1, k)):
                    product = _sum_products(column, adjoints[first_leaves[j]], low, high)
                    equations[group, i, j] += program.gradient_scale * product
            fit.ticks[0] += _TICKS_PER_ENTRY * (k + 1) * (k + 2) // 2
            low = high
