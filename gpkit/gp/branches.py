"""Programs with automatically defined functions (ADFs).

Such a tree has a root whose arguments are its branches: the body of each ADF, and then the main
branch. A body calls earlier ADFs only, so calls are never recursive.
"""

from typing import NamedTuple

import numpy as np

from gpkit._jit import kernel
from gpkit.gp.population import Integers, Population
from gpkit.trees.nodes import (
    FIXED,
    NODE,
    VARIABLE,
    Floats,
    Tree,
    put_node,
    subtree_start,
)

# Stack operations in the output of `inline_calls`. `index` is a position on the stack.
LOAD = FIXED - 1  # push a copy of the value there
RETURN = FIXED - 2  # move the top value there, and drop all above it


class AdfLayout(NamedTuple):
    """Consecutive opcodes: a call of each ADF, then each argument, then the root."""

    first_call: int
    first_argument: int
    root: int


class Branches(NamedTuple):
    """Branch b of tree k is `nodes[bounds[k, b] : bounds[k, b + 1]]` in its population."""

    bounds: Integers
    step_counts: Floats  # for each tree, its nodes with a body counted again at every call


def find_branches(population: Population, layout: AdfLayout) -> Branches:
    branch_count = layout.first_argument - layout.first_call + 1
    bounds = np.empty((len(population), branch_count + 1), np.int64)
    step_counts = np.empty((len(population), branch_count))
    _measure_branches(population.nodes, population.starts, layout, bounds, step_counts)
    return Branches(bounds, step_counts[:, -1])


def inline_calls(
    population: Population, layout: AdfLayout, branches: Branches, is_stopped: np.ndarray
) -> Population:
    """Write each program as stack code without calls, or as NaN where `is_stopped`."""
    bounds, step_counts = branches
    starts = np.append(0, np.cumsum(np.where(is_stopped, 1, step_counts).astype(np.int64)))
    code, frames = np.empty(starts[-1], NODE), np.empty((bounds.shape[1], 3), np.int64)
    _inline(population.nodes, bounds, is_stopped, layout, frames, code)
    return Population(code, starts)


@kernel
def _measure_branches(
    nodes: Tree, starts: Integers, layout: AdfLayout, bounds: Integers, step_counts: Floats
) -> None:
    branch_count = step_counts.shape[1]
    for tree in range(len(bounds)):
        bounds[tree, 0], bounds[tree, branch_count] = starts[tree], starts[tree + 1] - 1
        for branch in range(branch_count - 1, 0, -1):
            bounds[tree, branch] = subtree_start(nodes, bounds[tree, branch + 1] - 1)
        for branch in range(branch_count):
            total = 0.0  # a float, as nested calls multiply
            for position in range(bounds[tree, branch], bounds[tree, branch + 1]):
                op = nodes[position]["op"]
                total += 1
                if layout.first_call <= op < layout.first_argument:
                    total += step_counts[tree, op - layout.first_call]
            step_counts[tree, branch] = total


@kernel
def _inline(
    nodes: Tree,
    bounds: Integers,
    is_stopped: np.ndarray,
    layout: AdfLayout,
    frames: Integers,
    code: Tree,
) -> None:
    """`base` is the stack position of the current call's first argument."""
    at = 0
    for tree in range(len(bounds)):
        position, stop = bounds[tree, -2], bounds[tree, -1]
        base = height = level = 0
        while not is_stopped[tree] and (position < stop or level > 0):
            op, arity, index, value = RETURN, 0, base, 0.0
            if position == stop:
                level, height = level - 1, base + 1
                position, stop, base = frames[level, 0], frames[level, 1], frames[level, 2]
            else:
                node, position = nodes[position], position + 1
                op, arity, value = node["op"], node["arity"], node["value"]
                index = node["index"] * (op == VARIABLE)
                if op >= layout.first_argument:
                    op, index = LOAD, base + op - layout.first_argument
                elif op >= layout.first_call:
                    frames[level, 0], frames[level, 1], frames[level, 2] = position, stop, base
                    level, base, branch = level + 1, height - arity, op - layout.first_call
                    position, stop = bounds[tree, branch], bounds[tree, branch + 1]
                    continue
                height += 1 - arity
            at = put_node(code, at, op, arity, index, value)
        if is_stopped[tree]:
            at = put_node(code, at, FIXED, 0, 0, np.nan)
