"""Choose the terms that every relation of one scan may use: its background, and the target."""

import math
from enum import Enum, auto

import numpy as np

from gpkit.fitting.linear.gram_schmidt import extend_basis
from gpkit.search.relations.grammars import Expressions
from gpkit.search.relations.matching import PROBE_COUNT, Frame
from gpkit.search.relations.solution import Term
from gpkit.trees.machine import create_aligned_floats
from gpkit.trees.nodes import Floats

_SPARE_ROW_COUNT = 6  # they leave directions for the probes to tell apart
_DENOMINATOR_PROBABILITY = 0.7  # that a ratio has a background in its denominator too
# Of the fraction of a background term that must be new. Each such term takes digits from the rest.
_LOG_INDEPENDENCE_RANGE = (-11, -5)
_MAX_DEPENDENT_FRACTION = 1e-12


class RelationKind(Enum):
    """With enumerated terms a and b, and sums of background terms P and Q."""

    SUM = auto()  # y = P + a + b
    RATIO = auto()  # y*(Q + a) = P + b, with a and b on either side
    PRODUCT = auto()  # a sum in which every term is a logarithm


def _create_probes(
    basis: Floats, own_basis: Floats, shared: Floats, rng: np.random.Generator
) -> Floats:
    probes = np.vstack([shared, rng.normal(size=basis.shape[1])])
    for _ in range(2):  # one sweep leaves rounding error in the span
        probes[:-1] -= probes[:-1] @ basis.T @ basis
        probes[-1] -= probes[-1] @ own_basis.T @ own_basis
    return probes


def create_frame(
    kind: RelationKind,
    background: Expressions,
    y: Floats,
    weights: Floats,
    rng: np.random.Generator,
) -> tuple[list[Term], Frame | None]:
    """Return the common terms, and their frame; or None if they are a relation by themselves."""
    is_product, is_ratio = kind is RelationKind.PRODUCT, kind is RelationKind.RATIO
    values, max_rank = background.table.values, len(y) - _SPARE_ROW_COUNT
    if is_product:
        values = np.vstack([values[0], np.log(np.abs(values[1:]))])
    has_denominator = is_ratio and rng.random() < _DENOMINATOR_PROBABILITY
    target_count = int(rng.integers(max_rank // 2)) * has_denominator + 1
    size = int(rng.integers((max_rank - target_count) // 2, max_rank - target_count + 1))
    basis, fractions = create_aligned_floats(max_rank + 1, len(y)), np.zeros(len(values))
    min_fraction = math.exp(rng.uniform(*_LOG_INDEPENDENCE_RANGE))
    own_rank = extend_basis(basis[: size + 1], 0, values * weights, min_fraction, fractions)
    indices = np.flatnonzero(fractions > min_fraction).tolist()
    targets = np.log(np.abs(y[None])) if is_product else values[indices[:target_count]] * y
    targets = targets * weights
    rank = extend_basis(basis, own_rank, targets, _MAX_DEPENDENT_FRACTION, fractions)
    terms = [Term(background, index, False) for index in indices]
    terms += [Term(background, index, True) for index in indices[:target_count]]
    if rank < len(terms):
        dependent = int(np.argmin(fractions[: len(targets)] > _MAX_DEPENDENT_FRACTION))
        return terms[: own_rank + dependent + 1], None
    own_bases = [basis[:own_rank], *([np.linalg.qr(targets.T)[0].T] if is_ratio else [])]
    multipliers = np.array([weights, weights * y][: len(own_bases)])
    probes = create_aligned_floats(PROBE_COUNT * len(own_bases), len(y))
    shared = rng.normal(size=(PROBE_COUNT - 1, len(y)))
    probes[:] = np.vstack(
        [
            _create_probes(basis[:rank], own_basis, shared, rng) * multiplier
            for own_basis, multiplier in zip(own_bases, multipliers, strict=True)
        ]
    )
    return terms, Frame(is_product, multipliers, basis[:rank], probes)
