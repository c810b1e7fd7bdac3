"""Score Boolean programs on 64 cases at a time, through each function's truth table."""

import itertools

import numpy as np
from numpy.typing import NDArray

from gpkit._jit import kernel
from gpkit.gp.bit_calls import MAX_TABLE_ARITY, evaluate_with_calls
from gpkit.gp.branches import find_branches
from gpkit.gp.interpreter import on_columns
from gpkit.gp.population import Population
from gpkit.gp.primitive_set import PrimitiveSet
from gpkit.gp.program import Language
from gpkit.gp.scoring import Scorer, Scores, Table
from gpkit.gp.sharing import MOST_ARGUMENTS, Plan, plan_of
from gpkit.trees.nodes import VARIABLE, Floats, tree_of, variable

Bits = NDArray[np.uint64]

_BATCH_WORDS = 4_000_000
_LARGEST_BATCH = 200_000
_ONES = np.uint64(2**64 - 1)


def truth_tables(primitive_set: PrimitiveSet, table: Table) -> Bits | None:
    """For each opcode, its eight outputs as masks; None unless all that can arise is 0 or 1."""
    functions, language = primitive_set.function_nodes, primitive_set.language
    custom, layout = language.python_primitives, language.adfs
    if not (
        primitive_set.has_boolean_constants
        and 0 < functions["arity"].max(initial=0) <= MOST_ARGUMENTS
        and (layout is None or layout.root - layout.first_argument <= MAX_TABLE_ARITY)
        and all(primitive.is_formula for primitive in custom.values())
        and all(map(_is_boolean, (table.y, table.X)))
        and np.ptp(table.weights) == 0
        and table.tolerance < 1
    ):
        return None
    inputs = np.array(list(itertools.product((0.0, 1.0), repeat=MOST_ARGUMENTS)))
    tables = np.zeros((functions["op"].max() + 1, len(inputs)), np.uint64)
    for node in functions.tolist():
        outputs = on_columns(tree_of([*map(variable, range(node[1])), node]), custom, inputs)
        if not _is_boolean(outputs):
            return None
        tables[node[0], outputs == 1] = _ONES
    return tables


def _is_boolean(values: Floats) -> bool:
    return bool(((values == 0) | (values == 1)).all())


def _packed(columns: Floats) -> Bits:
    bits = np.zeros((len(columns), -(-columns.shape[1] // 64) * 64), bool)
    bits[:, : columns.shape[1]] = columns
    return np.packbits(bits, axis=1, bitorder="little").view(np.uint64)


class BitScorer:
    """`fallback` scores a batch in which a written program has a constant other than 0 or 1."""

    compiled = repeatable = True

    def __init__(self, table: Table, tables: Bits, language: Language, fallback: Scorer) -> None:
        self.table, self.tables, self.language, self.fallback = table, tables, language, fallback
        rows = len(table.y)
        self.inputs = _packed(np.vstack([table.X.T, np.zeros(rows), np.ones(rows)]))
        self.target = _packed(table.y[None])
        self.batch_nodes = min(max(1, _BATCH_WORDS // self.target.size), _LARGEST_BATCH)

    def __call__(self, population: Population) -> Scores:
        values = np.empty((len(population), self.target.size), np.uint64)
        is_stopped = np.zeros(len(population), bool)
        if (layout := self.language.adfs) is None:
            plan, registers = plan_of(population)
            memory = np.empty((len(self.inputs) + registers, self.target.size), np.uint64)
            memory[: len(self.inputs)] = self.inputs
            is_boolean = _run(plan, self.tables, memory, len(self.inputs), values)
        else:
            bounds, step_counts = find_branches(population, layout)
            is_boolean = evaluate_with_calls(
                population, bounds, layout, self.tables, self.inputs, values
            )
            is_stopped = step_counts > self.language.max_steps
            values[is_stopped] = ~self.target
        if not is_boolean:
            return self.fallback(population)
        wrong = (values ^ self.target) & self.inputs[-1]
        misses = np.bitwise_count(wrong).sum(axis=1, dtype=np.int64)
        table = self.table
        errors = wrong.view(np.uint8)[:, table.sample // 8] >> (table.sample % 8).astype("u1") & 1
        totals = np.where(is_stopped, table.stopped_total, misses * table.weights[0])
        return table.scores(totals, len(table.y) - misses, errors)


@kernel
def _run(plan: Plan, tables: Bits, memory: Bits, leaves: int, values: Bits) -> bool:
    """The rows of `memory` are the variables, 0, 1 and then the registers.

    Return False at a constant that is not Boolean.
    """
    rows, first = plan.registers, 0  # each step's register becomes its row
    for tree in range(len(plan.roots)):
        for step in range(first, plan.ends[tree]):
            node = plan.nodes[step]
            if node["arity"] == 0:
                if node["value"] != 0 and node["value"] != 1:
                    return False
                is_variable = node["op"] == VARIABLE
                rows[step] = node["index"] if is_variable else leaves - 2 + (node["value"] > 0)
                continue
            rows[step] += leaves
            out, truth = memory[rows[step]], tables[node["op"]]
            # An argument that a function lacks is step 0, and its truth table ignores that.
            a, b = memory[rows[plan.arguments[step, 0]]], memory[rows[plan.arguments[step, 1]]]
            c = memory[rows[plan.arguments[step, 2]]]
            t0, t2, t4, t6 = truth[0], truth[2], truth[4], truth[6]
            d0, d2, d4, d6 = t0 ^ truth[1], t2 ^ truth[3], t4 ^ truth[5], t6 ^ truth[7]
            for k in range(len(out)):
                # x ^ (test & (x ^ y)) is y where the test holds, and x elsewhere.
                low, high = t0 ^ (c[k] & d0), t4 ^ (c[k] & d4)
                low ^= b[k] & (low ^ t2 ^ (c[k] & d2))
                high ^= b[k] & (high ^ t6 ^ (c[k] & d6))
                out[k] = low ^ (a[k] & (low ^ high))
        result = memory[rows[plan.roots[tree]]]
        for k in range(len(result)):
            values[tree, k] = result[k]
        first = plan.ends[tree]
    return True
