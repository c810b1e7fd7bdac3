"""Enumerate expressions bottom-up, the cheapest first, with their values on a few rows.

An expression is an operator and the indices of its operands. Only the cheapest are stored with
their values, and only those can be operands. Expressions that differ by their sign count as one.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpkit._jit import kernel, subroutine
from gpkit.fitting.scoring.prior import IS_TRANSCENDENTAL
from gpkit.operators.table import OPCODES, OPERATORS
from gpkit.trees.evaluate import workspace
from gpkit.trees.machine import COLUMN, INSTRUCTION_LENGTH, address_of, call, create_aligned_floats
from gpkit.trees.nodes import Floats, Node, Tree, function

BATCH_SIZE = 32  # of the instructions that the machine runs in one call
OP, LEFT, RIGHT = range(3)  # columns of `ExpressionTable.nodes`
_LEAF = -1
_MAX_COST, _MAX_DEPTH = 64, 3
_ADD, _SUB, _MUL, _DIV = (OPCODES[name] for name in ("add", "sub", "mul", "div"))
_ARITIES = np.array([operator.arity for operator in OPERATORS])
_DEPTH_STEPS = np.array(IS_TRANSCENDENTAL, np.int64)
_MAX_MAGNITUDE, _MIN_VARIATION = 1e100, 1e-9
_HASH_SHIFT, HASH_MULTIPLIER = 24, 0x2545F4914F6CDD1D  # the shift leaves 28 bits of a mantissa
_HASHED_ROW_COUNT = 16


class Grammar(NamedTuple):
    """Costs are small positive integers. Binary operators must be among +, -, * and /."""

    leaf_values: Floats  # a row for each leaf
    leaf_costs: NDArray[np.int64]
    opcodes: NDArray[np.int64]
    costs: NDArray[np.int64]
    is_outermost: NDArray[np.bool_]  # whether expressions that are not stored may end with it
    nesting_cost: int  # of a transcendental function, for each that its argument nests


class ExpressionTable(NamedTuple):
    nodes: NDArray[np.int16]  # a row for each expression; a leaf's `LEFT` is its index
    values: Floats  # a row for each stored expression. These come first.
    is_negated: NDArray[np.bool_]  # so that its first value is not negative
    forward: int  # the address of the machine
    code: NDArray[np.int64]


@subroutine
def write_instruction(
    code: NDArray[np.int64], position: int, op: int, left: int, right: int, out: int
) -> None:
    """The operands and the result are addresses."""
    code[position, 0], code[position, 1], code[position, 5] = op, left, out
    code[position, 3] = right if _ARITIES[op] == 2 else out


@subroutine
def _register_values(values: Floats, hashes: NDArray[np.int64], may_be_constant: bool) -> float:
    """Normalize their sign, and return the factor; 0 if they are undefined, constant or known."""
    sign, first = -1.0 if values[0] < 0 else 1.0, abs(values[0])
    magnitude, variation, key = 0.0, 0.0, 0
    for row in range(len(values)):
        values[row] = sign * values[row] + 0.0
        magnitude, variation = magnitude + abs(values[row]), variation + abs(values[row] - first)
    is_varying = may_be_constant or variation > _MIN_VARIATION * magnitude
    if not (is_varying and 1 / _MAX_MAGNITUDE < magnitude < _MAX_MAGNITUDE):
        return 0.0
    for row in range(_HASHED_ROW_COUNT):
        bits = int(np.float64(values[row]).view(np.int64))
        key += (bits + (1 << _HASH_SHIFT - 1) >> _HASH_SHIFT) * (2 * row + 1) ** 3
    key, mask = key * HASH_MULTIPLIER | 1, len(hashes) - 1
    slot = key >> 32 & mask
    while hashes[slot] and hashes[slot] != key:
        slot = slot + 1 & mask
    sign, hashes[slot] = 0.0 if hashes[slot] else sign, key
    return sign


@subroutine
def _get_chain_kind(op: int) -> int:
    return 1 if _ADD <= op <= _SUB else 2 if _MUL <= op <= _DIV else 0


@subroutine
def _is_canonical(nodes: NDArray[np.int16], op: int, left: int, right: int) -> bool:
    """A chain of sums, or of products, takes its operands one at a time and in order."""
    if _get_chain_kind(nodes[right, OP]) == _get_chain_kind(op):
        return False
    if _get_chain_kind(nodes[left, OP]) == _get_chain_kind(op):
        return bool(nodes[left, RIGHT] <= right)
    return left <= right or op == _DIV


@kernel
def _fill_table(
    grammar: Grammar,
    table: ExpressionTable,
    depths: NDArray[np.int64],
    starts: NDArray[np.int64],
    hashes: NDArray[np.int64],
) -> tuple[int, int]:
    """Return the number of stored expressions, and of all. `starts` will index them by cost."""
    nodes, values, code = table.nodes, table.values, table.code
    address, stride, stored_count, count = address_of(values), values.strides[0], 0, 0
    for cost in range(1, _MAX_COST):
        starts[cost] = stored_count
        for leaf in range(len(grammar.leaf_costs)):
            if grammar.leaf_costs[leaf] == cost and stored_count < len(values):
                nodes[count, OP], nodes[count, LEFT] = _LEAF, leaf
                for row in range(values.shape[1]):
                    values[count, row] = grammar.leaf_values[leaf, row]
                sign = _register_values(values[count], hashes, cost > 0)
                table.is_negated[count], depths[count] = sign < 0, 0
                stored_count = count = count + (sign != 0)
        for k in range(len(grammar.opcodes)):
            op, is_binary = grammar.opcodes[k], _ARITIES[grammar.opcodes[k]] == 2
            # `part` is the cost of a right operand, or the depth of a function's argument.
            for part in range(cost - grammar.costs[k] if is_binary else _MAX_DEPTH):
                scale = 1 if is_binary else grammar.nesting_cost * _DEPTH_STEPS[op]
                level = max(cost - grammar.costs[k] - part * scale, 0)
                first, end = (starts[part], starts[part + 1]) if is_binary else (0, 1)
                for left in range(starts[level], starts[level + 1]):
                    if stored_count == len(values) and not grammar.is_outermost[k]:
                        break
                    for right in range(first, end if is_binary or depths[left] == part else 0):
                        if is_binary and not _is_canonical(nodes, op, left, right):
                            continue
                        if count == len(nodes):
                            return stored_count, count
                        nodes[count, OP], nodes[count, LEFT], nodes[count, RIGHT] = op, left, right
                        if stored_count == len(values):
                            count += 1
                            continue
                        a, b = address + left * stride, address + right * stride
                        write_instruction(code, 0, op, a, b, address + count * stride)
                        call(table.forward, address_of(code), 1, 0, stride, 8)
                        sign = _register_values(values[count], hashes, cost < 0)
                        table.is_negated[count] = sign < 0
                        depths[count] = max(depths[left], depths[right]) + _DEPTH_STEPS[op]
                        stored_count = count = count + (sign != 0)
    return stored_count, count


def enumerate_expressions(grammar: Grammar, stored_count: int, count: int) -> ExpressionTable:
    """Up to `count` expressions, of which up to `stored_count` are stored."""
    stored_count = min(stored_count, np.iinfo(np.int16).max)
    table = ExpressionTable(
        np.empty((count, 3), np.int16),
        create_aligned_floats(stored_count, grammar.leaf_values.shape[1]),
        np.zeros(stored_count, np.bool_),
        workspace(1).forward,
        np.full((BATCH_SIZE, INSTRUCTION_LENGTH), COLUMN, np.int64),
    )
    lengths = stored_count, _MAX_COST + 1, 2 << stored_count.bit_length()
    stored_count, count = _fill_table(grammar, table, *(np.zeros(n, np.int64) for n in lengths))
    return table._replace(nodes=table.nodes[:count], values=table.values[:stored_count])


def extract_nodes(table: ExpressionTable, leaves: list[Tree], index: int) -> list[Node]:
    op, *operands = table.nodes[index].tolist()
    if op == _LEAF:
        nodes = leaves[operands[0]].tolist()
    else:
        parts = (extract_nodes(table, leaves, operand) for operand in operands[: _ARITIES[op]])
        nodes = [*(node for part in parts for node in part), function(OPERATORS[op].name)]
    is_negated = index < len(table.values) and table.is_negated[index]
    return nodes + [function("neg")] * bool(is_negated)
