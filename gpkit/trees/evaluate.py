"""Evaluate trees: assemble each into instructions, then run those over blocks of rows."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpkit._jit import kernel, routine, subroutine
from gpkit.operators.lanes import VECTOR_BYTES
from gpkit.operators.python import FIRST_CODE, python_operators_in
from gpkit.operators.table import OPERATORS, Operator
from gpkit.trees.callbacks import FORWARD
from gpkit.trees.machine import (
    BLOCK_BYTES,
    BROADCAST,
    COLUMN,
    INSTRUCTION_LENGTH,
    REGISTER,
    ROUTINE,
    Formula,
    address_of,
    aligned_bytes,
    broadcast,
    call,
    interpreter,
)
from gpkit.trees.nodes import (
    VARIABLE,
    Floats,
    Node,
    Tree,
    fold,
    join_trees,
    tree_of,
    variable,
    variables_of,
)

_COPY = len(OPERATORS)  # the instruction of a tree that is one variable or is constant
_CHUNK_ROWS = 8192  # `evaluate` transposes this many at a time, to stay in the cache


class Columns(NamedTuple):
    """Data laid out for the machine. It is held as bytes, so one kernel serves both precisions."""

    data: NDArray[np.uint8]  # a row of this array for each column
    itemsize: int
    nbytes: int  # how much of each column to use: a whole number of vectors

    @property
    def floats(self) -> NDArray[Any]:
        return self.data.view(f"f{self.itemsize}")


class Workspace(NamedTuple):
    """Scratch memory for one tree at a time. It belongs to one thread of one process."""

    forward: int  # the address of the routine
    code: NDArray[np.int64]
    operands: NDArray[np.int64]  # the address and mask of each node's value
    stack: NDArray[np.int64]
    registers: NDArray[np.uint8]  # one block for each node
    constants: NDArray[np.uint8]  # one vector for each node


def blank_columns(count: int, rows: int, dtype: DTypeLike = np.float64) -> Columns:
    itemsize = np.dtype(dtype).itemsize
    nbytes = -(-rows * itemsize // VECTOR_BYTES) * VECTOR_BYTES
    return Columns(aligned_bytes(count * nbytes).reshape(count, nbytes), itemsize, nbytes)


def columns_of(X: NDArray[Any], dtype: DTypeLike = np.float64) -> Columns:
    """Transpose rows into columns, padded with copies of the last row."""
    columns = blank_columns(X.shape[1], len(X), dtype)
    columns.floats[:, : len(X)] = X.T
    columns.floats[:, len(X) :] = X[-1:].T
    return columns


def _formula(operator: Operator) -> Formula:
    return Formula(operator.arity, lambda m, *arguments: [operator.value(m, *arguments)])


_interpret = interpreter([*map(_formula, OPERATORS), Formula(1, lambda m, a: [a])], FORWARD)


@routine(ROUTINE)
def _forward(code: int, count: int, start: int, stop: int, itemsize: int) -> None:
    _interpret(code, count, start, stop, itemsize)


def workspace(max_size: int) -> Workspace:
    return Workspace(
        _forward(),
        np.empty((max_size, INSTRUCTION_LENGTH), np.int64),
        np.empty((max_size, 2), np.int64),
        np.empty(max_size, np.int64),
        aligned_bytes(max_size * BLOCK_BYTES),
        aligned_bytes(max_size * VECTOR_BYTES),
    )


@subroutine
def assemble(tree: Tree, columns: Columns, work: Workspace, keep_values: bool) -> int:
    """Write the tree's instructions, and return their count.

    Derivatives need `keep_values`, which gives each operator its own register. Without it,
    registers are reused as on a stack, and constant subtrees are evaluated here, on one vector.
    """
    code, operands, stack = work.code, work.operands, work.stack
    count = depth = 0
    for position in range(len(tree)):
        node = tree[position]
        arity = node["arity"]
        depth -= arity
        if node["op"] == VARIABLE:
            address = address_of(columns.data) + node["index"] * columns.data.strides[0]
            mask = COLUMN
        elif arity == 0:
            address = address_of(work.constants) + position * VECTOR_BYTES
            mask = BROADCAST
            broadcast(address, node["value"], columns.itemsize)
        else:
            register = position if keep_values else depth
            address = address_of(work.registers) + register * BLOCK_BYTES
            mask = REGISTER
            code[count, 0] = node["op"]
            is_constant = not keep_values and node["op"] < FIRST_CODE
            for k in range(arity):
                code[count, 1 + 2 * k] = operands[stack[depth + k], 0]
                code[count, 2 + 2 * k] = operands[stack[depth + k], 1]
                is_constant &= code[count, 2 + 2 * k] == BROADCAST
            if is_constant:
                address, mask = address_of(work.constants) + position * VECTOR_BYTES, BROADCAST
            code[count, 1 + 2 * arity], code[count, 2 + 2 * arity] = address, mask
            if is_constant:
                call(work.forward, address_of(code[count]), 1, 0, VECTOR_BYTES, columns.itemsize)
            else:
                count += 1
        operands[position, 0], operands[position, 1] = address, mask
        stack[depth] = position
        depth += 1
    return count


@subroutine
def evaluate_into(tree: Tree, columns: Columns, work: Workspace, out: int) -> None:
    """Write the tree's values to the address `out`, which has room for `columns.nbytes`."""
    code = work.code
    count = assemble(tree, columns, work, False)
    root = len(tree) - 1
    result = 1 + 2 * tree[root]["arity"]
    if count == 0:
        code[0, 0], code[0, 1], code[0, 2] = _COPY, work.operands[root, 0], work.operands[root, 1]
        count, result = 1, 3
    code[count - 1, result], code[count - 1, result + 1] = out, COLUMN
    for start in range(0, columns.nbytes, BLOCK_BYTES):
        stop = min(start + BLOCK_BYTES, columns.nbytes)
        call(work.forward, address_of(code), count, start, stop, columns.itemsize)


@kernel
def evaluate_many(
    nodes: Tree, ends: NDArray[np.int64], columns: Columns, work: Workspace, out: Columns
) -> None:
    """Evaluate trees laid end to end, each into its own column of `out`."""
    start = 0
    for k in range(len(ends)):
        address = address_of(out.data) + k * out.data.strides[0]
        evaluate_into(nodes[start : ends[k]], columns, work, address)
        start = ends[k]


def evaluate_all(trees: list[Tree], columns: Columns) -> NDArray[Any]:
    """A row of values, padding included, for each tree. Their variables must exist."""
    out = blank_columns(len(trees), columns.nbytes // columns.itemsize, columns.floats.dtype)
    evaluate_many(*join_trees(trees), columns, workspace(max(map(len, trees))), out)
    return out.floats


def with_used_columns(tree: Tree, X: NDArray[Any]) -> tuple[Tree, list[int]]:
    """Renumber the variables from 0, so that only the columns in use need to be copied."""
    used = variables_of(tree)
    if used and not 0 <= used[0] <= used[-1] < X.shape[1]:
        raise ValueError(f"The formula needs {used[-1] + 1} columns, but X has {X.shape[1]}")
    compact = tree.copy()
    compact["index"] = np.searchsorted(used, tree["index"])
    return compact, used


def evaluate(tree: Tree, X: NDArray[Any]) -> Floats:
    """The tree's value on each row of `X`, in float64; NaN where it is undefined."""
    tree, used = with_used_columns(tree, X)
    if tree["op"].max() >= FIRST_CODE:
        return _evaluate_with_python(tree, list(X.T[used]), len(X))
    values, work, ends = np.empty(len(X)), workspace(len(tree)), np.array([len(tree)])
    chunk = max(1, min(len(X), _CHUNK_ROWS))
    columns, out = blank_columns(len(used), chunk), blank_columns(1, chunk)
    inputs, outputs = columns.floats, out.floats[0]
    for start in range(0, len(X), chunk):
        rows = X[start : start + chunk]
        for k, index in enumerate(used):
            inputs[k, : len(rows)] = rows[:, index]
        evaluate_many(tree, ends, columns, work, out)
        values[start : start + chunk] = outputs[: len(rows)]
    return values


def _evaluate_with_python(tree: Tree, columns: list[Floats], rows: int) -> Floats:
    """Make a column of each call's values. A callback from the machine would swallow Ctrl-C."""

    def values(nodes: list[Node]) -> Floats:
        return evaluate(tree_of(nodes), np.reshape(columns, (len(columns), rows)).T)

    def visit(node: Node, arguments: list[list[Node]]) -> list[Node]:
        if node[0] < FIRST_CODE:
            return [*(part for argument in arguments for part in argument), node]
        [operator] = python_operators_in(node[:1])
        columns.append(operator(*map(values, arguments)))
        return [variable(len(columns) - 1)]

    return values(fold(tree, visit))
