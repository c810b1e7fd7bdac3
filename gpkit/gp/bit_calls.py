"""Evaluate Boolean programs with ADFs, 64 cases at a time.

Each body is evaluated once, on every combination of its arguments. A call then costs a look-up in
that truth table, whatever the size of the body.
"""

import numpy as np
from numpy.typing import NDArray

from gpkit._jit import kernel
from gpkit.gp.branches import AdfLayout
from gpkit.gp.population import Integers, Population
from gpkit.gp.sharing import MOST_ARGUMENTS
from gpkit.trees.nodes import VARIABLE, Tree

MAX_TABLE_ARITY = 6  # a truth table is one 64-bit word

# Bit j of a table is the output when each argument k equals bit k of j.
_ARGUMENT_TABLES = np.array(
    [sum(1 << j for j in range(64) if j >> k & 1) for k in range(MAX_TABLE_ARITY)], np.uint64
).view(np.int64)
# The masks of `bit_scorer` have the first argument as the highest bit of their column.
_MASK_COLUMNS = np.arange(2**MOST_ARGUMENTS).reshape([2] * MOST_ARGUMENTS).T.flatten()


def evaluate_with_calls(
    population: Population,
    bounds: Integers,
    layout: AdfLayout,
    masks: NDArray[np.uint64],
    inputs: NDArray[np.uint64],
    values: NDArray[np.uint64],
) -> bool:
    """Fill a row of `values` for each program. Return False at a constant that is not Boolean."""
    tables = np.zeros(layout.root + 1, np.int64)
    tables[: len(masks)] = np.packbits(masks[:, _MASK_COLUMNS] > 0, axis=1, bitorder="little")[:, 0]
    tables[layout.first_argument : layout.root] = _ARGUMENT_TABLES[
        : layout.root - layout.first_argument
    ]
    stack = np.empty(population.sizes.max(), np.int64)
    scratch = np.empty(2**MAX_TABLE_ARITY, np.int64)
    words = inputs.view(np.int64), values.view(np.int64)
    return _evaluate_branches(population.nodes, bounds, layout, tables, *words, stack, scratch)


@kernel
def _evaluate_branches(
    nodes: Tree,
    bounds: Integers,
    layout: AdfLayout,
    tables: Integers,
    inputs: Integers,
    values: Integers,
    stack: Integers,
    scratch: Integers,
) -> bool:
    main = bounds.shape[1] - 2
    for tree in range(len(bounds)):
        for pass_index in range(
            main + values.shape[1]
        ):  # each body, then the main branch on each word
            branch, top = min(pass_index, main), 0
            for position in range(bounds[tree, branch], bounds[tree, branch + 1]):
                op, arity = nodes[position]["op"], nodes[position]["arity"]
                top -= arity
                if op >= layout.first_argument:
                    result = tables[op]
                elif op == VARIABLE:
                    result = inputs[nodes[position]["index"], pass_index - main]
                elif op < 0:
                    if nodes[position]["value"] != 0 and nodes[position]["value"] != 1:
                        return False
                    result = -int(nodes[position]["value"])
                elif arity == 2:  # the common case, without loops
                    table, a, b = tables[op], stack[top], stack[top + 1]
                    low = (-(table & 1) & ~a) | (-(table >> 1 & 1) & a)
                    high = (-(table >> 2 & 1) & ~a) | (-(table >> 3 & 1) & a)
                    result = (low & ~b) | (high & b)
                else:
                    # Shannon expansion: each argument selects between two halves of the table.
                    table, count = tables[op], 1 << arity
                    for j in range(count):
                        scratch[j] = -(table >> j & 1)
                    for k in range(arity):
                        count, selector = count // 2, stack[top + k]
                        for j in range(count):
                            low, high = scratch[2 * j], scratch[2 * j + 1]
                            scratch[j] = (low & ~selector) | (high & selector)
                    result = scratch[0]
                stack[top], top = result, top + 1
            if branch < main:
                tables[layout.first_call + branch] = stack[0]
            else:
                values[tree, pass_index - main] = stack[0]
    return True
