"""Cholesky elimination for the compiled optimizers. A pivot that is not positive gets no step."""

import math

from gpkit._jit import subroutine
from gpkit.trees.nodes import Floats


@subroutine
def factorize(source: Floats, factor: Floats, row_count: int, k: int, damping: float) -> None:
    """Factor the first `k` rows of a lower triangle, and forward-substitute the other rows.

    The factor's diagonal is stored inverted. `factor` may be `source`.
    """
    for i in range(row_count):
        for j in range(min(i + 1, k)):
            rest = source[i, j] * (1 + damping if i == j else 1.0)
            for m in range(j):
                rest -= factor[i, m] * factor[j, m]
            if i == j:
                factor[i, i] = 1 / math.sqrt(rest) if 0 < rest < math.inf else 0.0
            else:
                factor[i, j] = rest * factor[j, j] if factor[j, j] else 0.0


@subroutine
def back_substitute(factor: Floats, row: int, k: int) -> float:
    """Replace a forward-substituted `row` by the solution. Return its former squared norm."""
    squared_norm = 0.0
    for back in range(k):
        j = k - 1 - back
        rest = factor[row, j]
        squared_norm += rest * rest
        for m in range(j + 1, k):
            if factor[row, m]:
                rest -= factor[m, j] * factor[row, m]
        factor[row, j] = rest * factor[j, j]
    return squared_norm
