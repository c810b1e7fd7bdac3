"""128-bit digests of genomes, and a table of costs under them.

Remembering a genome then costs the same at any length. These are compiled because hashlib and a
dict take longer for one genome than breeding it does.
"""

import math

import numpy as np

from gpkit._jit import kernel, subroutine
from gpkit.ga.spaces import Space

# 200 MB. Only a fitness too cheap to need a cache gets this far.
CAPACITY = 2**22


def fingerprints(genomes: np.ndarray, space: Space) -> np.ndarray:
    """Give two 64-bit words for each genome, equal for genomes that mean the same candidate."""
    words = np.ascontiguousarray(space.identity(genomes)).view(np.uint64)
    prints = np.empty((len(words), 2), np.uint64)
    _digest(words, prints)
    return prints


def first_equals(prints: np.ndarray) -> np.ndarray:
    """Give, for each row, the first row that is equal to it."""
    slots = 2 << len(prints).bit_length()
    firsts = np.empty(len(prints), np.intp)
    _first_equals(prints, np.zeros((slots, 2), np.uint64), np.empty(slots, np.intp), firsts)
    return firsts


class CostTable:
    """An open-addressed hash table. Past `CAPACITY` entries it starts afresh.

    An entry is an array of `shape`. The capacity is lower for larger entries, to bound the memory.
    """

    def __init__(self, shape: tuple[int, ...] = ()) -> None:
        self.shape, self.width = shape, math.prod(shape)
        self._clear(2**12)

    def look_up(self, prints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the costs, NaN where unknown, and mark the unknown."""
        costs, unknown = np.empty((len(prints), self.width)), np.empty(len(prints), bool)
        _look_up(self.prints, self.costs, prints, costs, unknown)
        return costs.reshape(len(prints), *self.shape), unknown

    def add(self, prints: np.ndarray, costs: np.ndarray) -> None:
        """Store costs under fingerprints that are new."""
        costs = np.ascontiguousarray(costs).reshape(len(prints), self.width)
        needed, capacity = self.count + len(prints), CAPACITY * 3 // (2 + self.width)
        if needed > min(len(self.costs) // 2, capacity):
            kept = np.flatnonzero(self.prints[:, 1]) if needed <= capacity else np.empty(0, np.intp)
            prints = np.concatenate([self.prints.take(kept, axis=0), prints])
            costs = np.concatenate([self.costs.take(kept, axis=0), costs])
            slots = 2 << len(prints).bit_length()
            self._clear(slots * 4 if slots < 2**16 else slots)  # while small, rebuild seldom
        _store(self.prints, self.costs, prints, costs)
        self.count += len(prints)

    def _clear(self, slots: int) -> None:
        self.prints, self.costs = np.zeros((slots, 2), np.uint64), np.zeros((slots, self.width))
        self.count = 0


@subroutine
def _mix(word: np.uint64) -> np.uint64:
    """SplitMix64's finaliser: one to one, and each bit in affects every bit out."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@subroutine
def _slot(table: np.ndarray, first: np.uint64, second: np.uint64) -> int:
    """Find a fingerprint's slot, or the free one where it belongs."""
    last = len(table) - 1
    slot = int(np.int64(first)) & last
    while table[slot, 1] != 0 and (table[slot, 0] != first or table[slot, 1] != second):
        slot = (slot + 1) & last
    return slot


@kernel
def _digest(words: np.ndarray, prints: np.ndarray) -> None:
    for row in range(len(words)):
        first = second = salt = np.uint64(0)
        for column in range(words.shape[1]):
            salt += np.uint64(0x9E3779B97F4A7C15)
            mixed = _mix(words[row, column] ^ salt)
            first += mixed
            second += _mix(mixed + salt)
        prints[row, 0], prints[row, 1] = first, second | np.uint64(1)  # 0 marks a free slot


@kernel
def _first_equals(
    prints: np.ndarray, table: np.ndarray, rows: np.ndarray, firsts: np.ndarray
) -> None:
    for row in range(len(prints)):
        slot = _slot(table, prints[row, 0], prints[row, 1])
        if table[slot, 1] == 0:
            table[slot, 0], table[slot, 1], rows[slot] = prints[row, 0], prints[row, 1], row
        firsts[row] = rows[slot]


@kernel
def _look_up(
    table: np.ndarray,
    stored: np.ndarray,
    prints: np.ndarray,
    costs: np.ndarray,
    unknown: np.ndarray,
) -> None:
    for row in range(len(prints)):
        slot = _slot(table, prints[row, 0], prints[row, 1])
        unknown[row] = table[slot, 1] == 0
        for column in range(costs.shape[1]):
            costs[row, column] = np.nan if unknown[row] else stored[slot, column]


@kernel
def _store(table: np.ndarray, stored: np.ndarray, prints: np.ndarray, costs: np.ndarray) -> None:
    for row in range(len(prints)):
        slot = _slot(table, prints[row, 0], prints[row, 1])
        table[slot, 0], table[slot, 1] = prints[row, 0], prints[row, 1]
        for column in range(costs.shape[1]):
            stored[slot, column] = costs[row, column]
