"""Plan to evaluate each distinct subtree of a population once.

A child differs from its parents only on the path from the crossover point to the root, so after a
few generations most of a population's subtrees are repeats.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpkit._jit import kernel
from gpkit.gp.branches import LOAD, RETURN
from gpkit.gp.population import Integers, Population, mix, words_of
from gpkit.trees.nodes import Tree

MOST_ARGUMENTS = 3


class Plan(NamedTuple):
    """A step for each distinct subtree, after the steps of its arguments."""

    nodes: Tree  # each step's root node
    arguments: NDArray[np.int32]  # the steps that give each step's arguments
    registers: NDArray[np.int32]  # where a function's step keeps its value while that is needed
    roots: Integers  # each tree's step
    ends: Integers  # read a tree's value as soon as this many steps are done


def plan_of(population: Population) -> tuple[Plan, int]:
    """The plan, and how many registers it needs."""
    most, trees = len(population.nodes), len(population)
    plan = Plan(
        np.empty_like(population.nodes),
        np.empty((most, MOST_ARGUMENTS), np.int32),
        np.empty(most, np.int32),
        np.empty(trees, np.int64),
        np.empty(trees, np.int64),
    )
    table = np.zeros(1 << (most + most // 4).bit_length(), np.int32)
    uses, stack = np.empty(most, np.int32), np.empty(most + MOST_ARGUMENTS, np.int32)
    words, kept = words_of(population.nodes), words_of(plan.nodes)
    _merge(population.nodes, words, population.starts, plan, kept, table, uses, stack)
    return plan, _assign_registers(plan, uses, stack)


@kernel
def _merge(
    nodes: Tree,
    words: NDArray[np.uint64],
    starts: Integers,
    plan: Plan,
    kept: NDArray[np.uint64],
    table: NDArray[np.int32],
    uses: NDArray[np.int32],
    stack: NDArray[np.int32],
) -> None:
    """Look each node up by its content and its arguments' steps. `table` holds steps plus 1."""
    arguments, count, last_slot = plan.arguments, 0, len(table) - 1
    for tree in range(len(starts) - 1):
        top = 0
        for position in range(starts[tree], starts[tree + 1]):
            arity, head, value = nodes[position]["arity"], words[position, 0], words[position, 1]
            if nodes[position]["op"] <= LOAD:
                index = nodes[position]["index"]
                if nodes[position]["op"] == RETURN:
                    stack[index], top = stack[top - 1], index + 1
                else:
                    stack[top], top = stack[index], top + 1
                continue
            top -= arity
            a, b, c = (
                stack[top] * (arity > 0),
                stack[top + 1] * (arity > 1),
                stack[top + 2] * (arity > 2),
            )
            key = mix(mix(head, value), np.uint64(a + (b << 21) + (c << 42)))
            slot = np.int64(key >> np.uint64(8)) & last_slot
            while True:
                step = table[slot] - 1
                if step < 0:
                    step, count, table[slot] = count, count + 1, count + 1
                    kept[step, 0], kept[step, 1], uses[step] = head, value, 0
                    arguments[step, 0], arguments[step, 1], arguments[step, 2] = a, b, c
                    for k in range(arity):
                        uses[arguments[step, k]] += 1
                    break
                same = (kept[step, 0] == head) & (kept[step, 1] == value)
                same &= (arguments[step, 0] == a) & (arguments[step, 1] == b)
                if same & (arguments[step, 2] == c):
                    break
                slot = (slot + 1) & last_slot
            stack[top] = step
            top += 1
        plan.roots[tree], plan.ends[tree] = stack[0], count
        uses[stack[0]] += 1


@kernel
def _assign_registers(plan: Plan, uses: NDArray[np.int32], free: NDArray[np.int32]) -> int:
    """Take back a register after its value's last use, and hand out the freshest first."""
    count = idle = step = 0
    for tree in range(len(plan.roots)):
        while True:
            is_root = step == plan.ends[tree]  # the tree's steps are done, and its value is read
            arity = 1 if is_root else plan.nodes[step]["arity"]
            taken = count
            if arity and not is_root:  # before the arguments are freed, so that none is overwritten
                if idle:
                    idle -= 1
                    taken = free[idle]
                else:
                    count += 1
            for k in range(arity):
                used = plan.roots[tree] if is_root else plan.arguments[step, k]
                uses[used] -= 1
                if uses[used] == 0 and plan.nodes[used]["arity"]:
                    free[idle] = plan.registers[used]
                    idle += 1
            if is_root:
                break
            plan.registers[step] = taken
            if arity and uses[step] == 0:  # an argument that an ADF ignores
                free[idle] = taken
                idle += 1
            step += 1
    return count
