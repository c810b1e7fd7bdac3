"""Orthogonalization for kernels. Vectors hold whole numbers of the machine's vectors."""

import math

from gpkit._jit import kernel, subroutine
from gpkit.trees.machine import address_of, dot
from gpkit.trees.nodes import Floats


@subroutine
def compute_dot(a: Floats, b: Floats) -> float:
    return dot(address_of(a), address_of(b), 8 * len(a), 8)


@subroutine
def orthogonalize_vector(basis: Floats, rank: int, vector: Floats, coordinates: Floats) -> float:
    """Project the first `rank` orthonormal rows out of `vector`, and return its squared norm."""
    for sweep in range(2):  # one sweep leaves rounding error in the span
        for j in range(rank):
            product = compute_dot(basis[j], vector)
            coordinates[j] = coordinates[j] + product if sweep else product
            for row in range(len(vector)):
                vector[row] -= product * basis[j, row]
    return compute_dot(vector, vector)


@subroutine
def append_to_basis(basis: Floats, rank: int, coordinates: Floats) -> float:
    """Orthonormalize row `rank` in place. Return the fraction of its norm outside the others'."""
    vector = basis[rank]
    norm = compute_dot(vector, vector)
    coordinates[rank] = math.sqrt(orthogonalize_vector(basis, rank, vector, coordinates))
    scale = 1 / coordinates[rank]
    for row in range(len(vector)):
        vector[row] *= scale
    return coordinates[rank] / math.sqrt(norm)


@kernel
def extend_basis(
    basis: Floats, rank: int, vectors: Floats, min_fraction: float, fractions: Floats
) -> int:
    """Append each vector that has over `min_fraction` outside the span, while there is room.

    Write those fractions, and return the new rank. The last row of `basis` is scratch.
    """
    for k in range(len(vectors)):
        if rank < len(basis) - 1:
            for row in range(basis.shape[1]):
                basis[rank, row] = vectors[k, row]
            fractions[k] = append_to_basis(basis, rank, basis[len(basis) - 1])
            rank += fractions[k] > min_fraction
    return rank
