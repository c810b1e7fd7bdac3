"""Score trees of built-in operators on the vector machine, each distinct subtree once."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpkit._jit import kernel, routine
from gpkit.gp.population import Integers, Population
from gpkit.gp.scoring import MEASURES, Scores, Table
from gpkit.gp.sharing import Plan, plan_of
from gpkit.operators.lanes import VECTOR_BYTES
from gpkit.operators.table import Rule
from gpkit.trees.evaluate import Columns, columns_of, evaluate_all, workspace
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
from gpkit.trees.nodes import VARIABLE

_BATCH_WORK = 1_000_000_000  # nodes times rows: a tenth of a second or so
_LARGEST_BATCH = 200_000


def _add_to_tally(measure: Rule, m: Any, *operands: Any) -> list[Any]:
    value, target, weight, tolerance, total, hits = operands
    error = m.abs(value - target)
    loss = measure(m, error, tolerance)
    return [total + weight * loss, hits + m.select(error <= tolerance, 1, 0)]


_interpret = interpreter([Formula(6, partial(_add_to_tally, rule)) for rule in MEASURES.values()])


@routine(ROUTINE)
def _tally(code: int, count: int, start: int, stop: int, itemsize: int) -> None:
    _interpret(code, count, start, stop, itemsize)


class _Memory(NamedTuple):
    """The addresses that a batch's instructions refer to."""

    forward: int  # the two routines
    tally: int
    registers: int
    constants: int
    sums: int  # a vector of losses and one of hits for each tree


class VectorScorer:
    compiled = repeatable = True

    def __init__(self, table: Table) -> None:
        self.table, rows = table, len(table.y)
        self.batch_nodes = min(max(1, _BATCH_WORK // rows), _LARGEST_BATCH)
        self.inputs = columns_of(table.X)
        self.cases = columns_of(np.c_[table.y, table.weights, np.full(rows, table.tolerance)])
        self.cases.floats[1:, rows:] = [[0.0], [-1.0]]  # the padding weighs nothing and never hits
        self.sampled = columns_of(table.X[table.sample]) if len(table.sample) else None
        self.routines = workspace(1).forward, _tally()

    def __call__(self, population: Population) -> Scores:
        plan, registers = plan_of(population)
        trees, steps = len(population), plan.ends[-1]
        constants = int(np.count_nonzero(plan.nodes["op"][:steps] < VARIABLE))
        blocks = [
            aligned_bytes(registers * BLOCK_BYTES),
            aligned_bytes(constants * VECTOR_BYTES),
            aligned_bytes(trees * 2 * VECTOR_BYTES),
        ]
        memory = _Memory(*self.routines, *(block.ctypes.data for block in blocks))
        code = np.empty((steps + trees, INSTRUCTION_LENGTH), np.int64)
        places, ends = np.empty((steps, 2), np.int64), np.empty(trees, np.int64)
        measure = list(MEASURES).index(self.table.measure)
        _assemble(plan, self.inputs, self.cases, memory, measure, places, code, ends)
        _run(code, ends, memory, self.inputs.nbytes)
        with np.errstate(over="ignore"):
            totals, hits = blocks[2].view(np.float64).reshape(trees, 2, -1).sum(axis=2).T
        totals[np.isnan(totals)] = np.inf  # an overflow in the padding, times its weight of 0
        return self.table.scores(totals, hits.astype(np.int64), self._errors(population))

    def _errors(self, population: Population) -> NDArray[Any]:
        if self.sampled is None:
            return np.empty((len(population), 0))
        values = evaluate_all([population[k] for k in range(len(population))], self.sampled)
        sample = self.table.sample
        with np.errstate(over="ignore"):
            return self.table.losses(np.abs(values[:, : len(sample)] - self.table.y[sample]))


@kernel
def _assemble(
    plan: Plan,
    inputs: Columns,
    cases: Columns,
    memory: _Memory,
    measure: int,
    places: Integers,
    code: Integers,
    ends: Integers,
) -> None:
    """Write each tree's new steps and then its tally, whose row of `code` goes in `ends`."""
    count, first, free_vector = 0, 0, memory.constants
    for tree in range(len(plan.roots)):
        for step in range(first, plan.ends[tree]):
            node = plan.nodes[step]
            arity = node["arity"]
            if node["op"] == VARIABLE:
                address = address_of(inputs.data) + node["index"] * inputs.data.strides[0]
                mask = COLUMN
            elif arity == 0:
                address, mask, free_vector = free_vector, BROADCAST, free_vector + VECTOR_BYTES
                broadcast(address, node["value"], inputs.itemsize)
            else:
                address, mask = memory.registers + plan.registers[step] * BLOCK_BYTES, REGISTER
                code[count, 0] = node["op"]
                for k in range(arity):
                    code[count, 1 + 2 * k] = places[plan.arguments[step, k], 0]
                    code[count, 2 + 2 * k] = places[plan.arguments[step, k], 1]
                code[count, 1 + 2 * arity], code[count, 2 + 2 * arity] = address, mask
                count += 1
            places[step, 0], places[step, 1] = address, mask
        root = plan.roots[tree]
        code[count, 0], code[count, 1], code[count, 2] = measure, places[root, 0], places[root, 1]
        for k in range(3):
            code[count, 3 + 2 * k] = address_of(cases.data) + k * cases.data.strides[0]
            code[count, 4 + 2 * k] = COLUMN
        for k in range(4):  # the two sums are read, and then written back
            code[count, 9 + 2 * k] = memory.sums + (2 * tree + k % 2) * VECTOR_BYTES
            code[count, 10 + 2 * k] = BROADCAST
        ends[tree], count, first = count, count + 1, plan.ends[tree]


@kernel
def _run(code: Integers, ends: Integers, memory: _Memory, nbytes: int) -> None:
    origin, stride = address_of(code), code.strides[0]
    for start in range(0, nbytes, BLOCK_BYTES):
        stop, first = min(start + BLOCK_BYTES, nbytes), 0
        for end in ends:
            call(memory.forward, origin + first * stride, end - first, start, stop, 8)
            call(memory.tally, origin + end * stride, 1, start, stop, 8)
            first = end + 1
