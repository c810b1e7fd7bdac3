"""Find two expressions that complete a linear relation, in time linear in their number.

Project the target and the background out of every expression. Two expressions complete a relation
exactly if their projections are parallel. A direction is summarized by the ratios of its products
with three random probes, so a hash table finds the parallel ones among billions of pairs.

A term is an expression, or its log magnitude, times the multiplier of one of at most two families.
Its number is twice the expression's index, plus the family's.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpkit._jit import kernel, subroutine
from gpkit.fitting.linear.gram_schmidt import compute_dot, orthogonalize_vector
from gpkit.operators.table import OPCODES
from gpkit.search.relations.expressions import (
    BATCH_SIZE,
    HASH_MULTIPLIER,
    LEFT,
    OP,
    RIGHT,
    ExpressionTable,
    write_instruction,
)
from gpkit.trees.machine import address_of, call, create_aligned_floats, dot
from gpkit.trees.nodes import Floats

PROBE_COUNT = 4  # for each family
_ABS, _LOG, _NEG = (OPCODES[name] for name in ("abs", "log", "neg"))
_RESOLUTION = 2.0**17  # of each of a direction's two coordinates
_MAX_TESTS = 3  # of each stored term. One that matches many others is large on a few rows only.
# Of the last probe's product to the others': above the first, a term may be a relation alone.
# Two terms whose ratios agree differ only by background.
_MIN_SINGLE_RATIO, _EQUAL_RATIO_TOLERANCE = 1e6, 1e-4
# A relation's residual, relative to its terms before and after the projection.
_MAX_RESIDUAL, _MAX_PROJECTED_RESIDUAL = 3e-12, 3e-5
_ROUNDING_RESIDUAL, _REPLACEMENT_RATIO = 1e-14, 0.2  # a later match is longer, so must be better
_MIN_TARGET_SHARE, _SPIKE_TOLERANCE = 1e-7, 1e-7


class Frame(NamedTuple):
    takes_logarithm: bool
    multipliers: Floats  # a row for each family
    basis: Floats  # orthonormal rows that span the background and the target
    # Times each family's multiplier: three probes that are orthogonal to the basis, and one that
    # is orthogonal only to the part of it that the family's own terms span.
    probes: Floats


class _MatchWorkspace(NamedTuple):
    keys: NDArray[np.int32]  # an open-addressing map to a term and its ratio; 0 is a free slot
    terms: NDArray[np.int32]
    ratios: NDArray[np.float32]
    test_counts: NDArray[np.int8]
    batch: Floats
    vectors: Floats  # scratch rows
    spike_limits: Floats  # the largest share of a projected vector's square that a row can hold


@subroutine
def _evaluate_batch(
    table: ExpressionTable, takes_logarithm: bool, first: int, count: int, out: int
) -> None:
    """Write the values of consecutive expressions, up to their sign, to the address `out`."""
    nodes, code = table.nodes, table.code
    address, stride = address_of(table.values), table.values.strides[0]
    for k in range(count):
        index = first + k
        is_stored = index < len(table.values)
        op, left = (_NEG, index) if is_stored else (nodes[index, OP], nodes[index, LEFT])
        right = address + nodes[index, RIGHT] * stride
        write_instruction(code, k, op, address + left * stride, right, out + k * stride)
    call(table.forward, address_of(code), count, 0, stride, 8)
    for op in (_ABS, _LOG):
        write_instruction(code, 0, op, out, out, out)
        call(table.forward, address_of(code), takes_logarithm, 0, count * stride, 8)


@subroutine
def _compute_residual(
    table: ExpressionTable, frame: Frame, space: _MatchWorkspace, term: int, other: int
) -> float:
    """Relative to the terms; inf if the relation lacks the target, or rests on one row."""
    vectors, coefficient = space.vectors, 1.0
    norm = target_share = residual = 0.0
    for k in range(1 if other < 0 else 2):
        vector, current = vectors[k], other if k else term
        _evaluate_batch(table, frame.takes_logarithm, current >> 1, 1, address_of(vector))
        product = compute_dot(frame.probes[PROBE_COUNT * (current & 1) + PROBE_COUNT - 1], vector)
        for row in range(len(vector)):
            vector[row] *= frame.multipliers[current & 1, row]
        length = math.sqrt(compute_dot(vector, vector))
        residual = projected = orthogonalize_vector(
            frame.basis, len(frame.basis), vector, vectors[2]
        )
        if k:
            coefficient, residual = -compute_dot(vectors[0], vector) / projected, 0.0
            for row in range(len(vector)):
                residual += (vectors[0, row] + coefficient * vector[row]) ** 2
                if vector[row] ** 2 > projected * space.spike_limits[row]:
                    return math.inf
            if not residual < (_MAX_PROJECTED_RESIDUAL * coefficient) ** 2 * projected:
                return math.inf
        norm, target_share = norm + abs(coefficient) * length, target_share + coefficient * product
    has_target = abs(target_share) > _MIN_TARGET_SHARE * norm or (other >= 0 and (term ^ other) & 1)
    return math.sqrt(residual) / norm if has_target else math.inf


@kernel
def _match_terms(table: ExpressionTable, frame: Frame, space: _MatchWorkspace) -> tuple[int, int]:
    """Pair every expression with the stored ones before it. A missing term is -1."""
    keys, mask, stride = space.keys, len(space.keys) - 1, space.batch.strides[0]
    best, limit = (-1, -1), _MAX_RESIDUAL
    for first in range(0, len(table.nodes), BATCH_SIZE):
        count = min(BATCH_SIZE, len(table.nodes) - first)
        _evaluate_batch(table, frame.takes_logarithm, first, count, address_of(space.batch))
        for family in range(len(frame.multipliers)):
            probe = address_of(frame.probes) + PROBE_COUNT * family * stride
            for k in range(count):
                values, term = address_of(space.batch) + k * stride, 2 * (first + k) + family
                a, b = dot(probe, values, stride, 8), dot(probe + stride, values, stride, 8)
                c = dot(probe + 2 * stride, values, stride, 8)
                scale = math.copysign(1 / (abs(a) + abs(b) + abs(c)), c)
                ratio, other = dot(probe + 3 * stride, values, stride, 8) * scale, -1
                if math.isnan(ratio):
                    continue
                if abs(ratio) < _MIN_SINGLE_RATIO:
                    key = int(a * scale * _RESOLUTION) * HASH_MULTIPLIER
                    key = (key + int(b * scale * _RESOLUTION)) * HASH_MULTIPLIER
                    slot, key = key >> 40 & mask, key >> 8 & 0x7FFFFFFF | 1
                    while keys[slot] and keys[slot] != key:
                        slot = slot + 1 & mask
                    if not keys[slot]:
                        if first + k < len(table.values):
                            keys[slot], space.terms[slot], space.ratios[slot] = key, term, ratio
                            space.test_counts[slot] = 0
                        continue
                    other, difference = space.terms[slot], abs(ratio - space.ratios[slot])
                    is_equal = difference < _EQUAL_RATIO_TOLERANCE * abs(ratio)
                    if (is_equal and other & 1 == family) or space.test_counts[slot] == _MAX_TESTS:
                        continue
                    space.test_counts[slot] += 1
                residual = _compute_residual(table, frame, space, term, other)
                if residual < limit:
                    best, limit = (other, term), residual * _REPLACEMENT_RATIO
                    if residual < _ROUNDING_RESIDUAL:
                        return best
    return best


def find_match(table: ExpressionTable, frame: Frame) -> list[int]:
    """The term, or the two terms, that best complete a relation; or none."""
    slot_count = 4 << (len(frame.multipliers) * len(table.values)).bit_length()
    row_count = frame.basis.shape[1]
    space = _MatchWorkspace(
        np.zeros(slot_count, np.int32),
        np.empty(slot_count, np.int32),
        np.empty(slot_count, np.float32),
        np.empty(slot_count, np.int8),
        create_aligned_floats(BATCH_SIZE, row_count),
        create_aligned_floats(3, row_count),
        (1 - (frame.basis**2).sum(axis=0)) * (1 - _SPIKE_TOLERANCE) + _SPIKE_TOLERANCE**2,
    )
    return [term for term in _match_terms(table, frame, space) if term >= 0]
