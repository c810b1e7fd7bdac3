"""Many trees in one array."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpkit._jit import kernel, subroutine
from gpkit.trees.nodes import NODE, Tree, copy_nodes

Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Population:
    """Tree `k` is `nodes[starts[k] : starts[k + 1]]`."""

    nodes: Tree
    starts: Integers

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, index: int) -> Tree:
        return self.nodes[self.starts[index] : self.starts[index + 1]]

    @property
    def sizes(self) -> Integers:
        return np.diff(self.starts)

    def take(self, indices: Integers) -> Population:
        starts = _starts_of(self.sizes[indices])
        nodes = np.empty(starts[-1], NODE)
        _gather(self.nodes, self.starts[indices], starts, nodes)
        return Population(nodes, starts)

    def fingerprints(self) -> NDArray[np.uint64]:
        """A hash of each tree. Two different trees share one about once in 10^19 pairs."""
        prints = np.empty(len(self), np.uint64)
        _fingerprint_all(words_of(self.nodes), self.starts, prints)
        return prints


def population_of(trees: Sequence[Tree]) -> Population:
    return joined([Population(tree, np.array([0, len(tree)])) for tree in trees])


def joined(parts: Sequence[Population]) -> Population:
    nodes = np.concatenate([words_of(part.nodes) for part in parts]).reshape(-1).view(NODE)
    return Population(nodes, _starts_of(np.concatenate([part.sizes for part in parts])))


def words_of(nodes: Tree) -> NDArray[np.uint64]:
    """The same memory as two integers for each node, which are quick to copy, hash and compare."""
    return nodes.view(np.uint64).reshape(-1, 2)


def blank_table(count: int) -> NDArray[np.uint64]:
    """A hash table with room for `count` fingerprints."""
    return np.zeros(4 << count.bit_length(), np.uint64)


def first_occurrences(prints: NDArray[np.uint64]) -> Integers:
    """For each fingerprint, the index of the first that equals it."""
    table, firsts = blank_table(len(prints)), np.empty(len(prints), np.int64)
    _find_firsts(prints, table, np.empty(len(table), np.int64), firsts)
    return firsts


def _starts_of(sizes: Integers) -> Integers:
    return np.concatenate([[0], np.cumsum(sizes)])


@subroutine
def mix(state: np.uint64, word: np.uint64) -> np.uint64:
    """Fold a word into a hash."""
    state = (state ^ word) * np.uint64(0x9E3779B97F4A7C15)
    return state ^ (state >> np.uint64(29))


@subroutine
def fingerprint(words: NDArray[np.uint64], start: int, stop: int) -> np.uint64:
    state = np.uint64(1)
    for position in range(start, stop):
        # A node is mixed apart from the running hash, so that the two chains overlap.
        value = mix(mix(np.uint64(1), words[position, 1]), np.uint64(0))
        state = mix(state, mix(value, words[position, 0]))
    return state | np.uint64(1)  # 0 marks an empty slot


@kernel
def _fingerprint_all(
    words: NDArray[np.uint64], starts: Integers, prints: NDArray[np.uint64]
) -> None:
    for k in range(len(prints)):
        prints[k] = fingerprint(words, starts[k], starts[k + 1])


@subroutine
def slot_of(table: NDArray[np.uint64], mark: np.uint64) -> np.int64:
    """Where a fingerprint is, or belongs, in a table from `blank_table`."""
    slot = np.int64(mark >> np.uint64(8)) & (len(table) - 1)
    while table[slot] and table[slot] != mark:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@kernel
def _find_firsts(
    prints: NDArray[np.uint64], table: NDArray[np.uint64], owners: Integers, firsts: Integers
) -> None:
    for k in range(len(prints)):
        slot = slot_of(table, prints[k])
        if not table[slot]:
            table[slot], owners[slot] = prints[k], k
        firsts[k] = owners[slot]


@kernel
def _gather(source: Tree, origins: Integers, starts: Integers, target: Tree) -> None:
    for k in range(len(origins)):
        copy_nodes(source, origins[k], origins[k] + starts[k + 1] - starts[k], target, starts[k])
