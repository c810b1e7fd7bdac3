"""Derivatives of a tree with respect to its constants, by reverse accumulation."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpkit._jit import kernel, routine, subroutine
from gpkit.operators.table import OPERATORS, Operator
from gpkit.trees.callbacks import BACKWARD
from gpkit.trees.evaluate import (
    Columns,
    Workspace,
    assemble,
    columns_of,
    with_used_columns,
    workspace,
)
from gpkit.trees.machine import (
    BLOCK_BYTES,
    INSTRUCTION_LENGTH,
    REGISTER,
    ROUTINE,
    Formula,
    address_of,
    aligned_bytes,
    call,
    interpreter,
)
from gpkit.trees.nodes import CONSTANT, Floats, Tree


class Tape(NamedTuple):
    """Scratch memory for the pass from the root back to the constants."""

    backward: int  # the address of the routine
    code: NDArray[np.int64]
    adjoints: NDArray[np.uint8]  # a block for each node: the root's derivative by that node
    varies: NDArray[np.bool_]  # whether a constant lies at or under each node
    starts: NDArray[np.int64]  # where each node's subtree starts


def _formula(operator: Operator) -> Formula:
    def adjoints(m: Any, adjoint: Any, out: Any, *arguments: Any) -> list[Any]:
        products = [adjoint * slope for slope in operator.partials(m, out, *arguments)]
        # 0 * inf, as at sqrt(0) or in a branch not taken, must not poison the other rows.
        return [m.select(m.abs(product) < np.inf, product, 0) for product in products]

    return Formula(operator.arity + 2, adjoints)


_interpret = interpreter([_formula(operator) for operator in OPERATORS], BACKWARD)


@routine(ROUTINE)
def _backward(code: int, count: int, start: int, stop: int, itemsize: int) -> None:
    _interpret(code, count, start, stop, itemsize)


def tape(max_size: int) -> Tape:
    return Tape(
        _backward(),
        np.empty((max_size, INSTRUCTION_LENGTH), np.int64),
        aligned_bytes(max_size * BLOCK_BYTES),
        np.empty(max_size, np.bool_),
        np.empty(max_size, np.int64),
    )


@subroutine
def assemble_backward(tree: Tree, work: Workspace, tape: Tape) -> int:
    """After `assemble`, write the instructions that spread the root's adjoint; count them."""
    code, varies, starts = tape.code, tape.varies, tape.starts
    for position in range(len(tree)):
        start, has_constant = position, tree[position]["op"] == CONSTANT
        for _ in range(tree[position]["arity"]):
            has_constant |= varies[start - 1]
            start = starts[start - 1]
        starts[position], varies[position] = start, has_constant
    adjoints, count = address_of(tape.adjoints), 0
    for position in range(len(tree) - 1, 0, -1):
        arity = tree[position]["arity"]
        if arity == 0 or not varies[position]:
            continue
        code[count, 0] = tree[position]["op"]
        code[count, 1], code[count, 2] = adjoints + position * BLOCK_BYTES, REGISTER
        code[count, 3], code[count, 4] = work.operands[position, 0], work.operands[position, 1]
        child = position - 1
        for k in range(arity - 1, -1, -1):
            read, write = 5 + 2 * k, 5 + 2 * (arity + k)
            code[count, read] = work.operands[child, 0]
            code[count, read + 1] = work.operands[child, 1]
            code[count, write], code[count, write + 1] = adjoints + child * BLOCK_BYTES, REGISTER
            child = starts[child] - 1
        count += 1
    return count


@kernel
def _fill_jacobian(
    tree: Tree, columns: Columns, work: Workspace, tape: Tape, adjoints: Floats, out: Floats
) -> None:
    forward = assemble(tree, columns, work, True)
    backward = assemble_backward(tree, work, tape)
    for start in range(0, columns.nbytes, BLOCK_BYTES):
        stop = min(start + BLOCK_BYTES, columns.nbytes)
        call(work.forward, address_of(work.code), forward, start, stop, 8)
        call(tape.backward, address_of(tape.code), backward, start, stop, 8)
        k = 0
        for position in range(len(tree)):
            if tree[position]["op"] == CONSTANT:
                for row in range((stop - start) // 8):
                    out[k, start // 8 + row] = adjoints[position, row]
                k += 1


def jacobian_on(tree: Tree, columns: Columns) -> Floats:
    """A row of derivatives, padding included, for each constant, on float64 columns."""
    scratch = tape(len(tree))
    adjoints = scratch.adjoints.view(np.float64).reshape(len(tree), -1)
    adjoints[-1] = 1
    out = np.empty((np.count_nonzero(tree["op"] == CONSTANT), columns.nbytes // 8))
    _fill_jacobian(tree, columns, workspace(len(tree)), scratch, adjoints, out)
    return out


def jacobian(tree: Tree, X: NDArray[Any]) -> Floats:
    """Rows of `X` by the tree's `CONSTANT` leaves, in order. An infinite slope is given as 0."""
    tree, used = with_used_columns(tree, X)
    return jacobian_on(tree, columns_of(X[:, used]))[:, : len(X)].T
