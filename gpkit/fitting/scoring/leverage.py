"""The cost of constants that rest on single rows, which the evidence's approximation misses."""

import numpy as np

from gpkit.fitting.linear.least_squares import orthonormalize
from gpkit.trees.nodes import Floats

MAX_LEVERAGE_ROWS = 2048  # in longer tables, one row seldom pays for a term
# Nats by which leave-one-out errors may exceed the residuals for each constant, and their cap.
_ALLOWANCE, _MAX_COST, _MAX_COST_PER_ROW = 2, 15, 0.25


def compute_leverage_cost(residuals: Floats, jacobian: Floats) -> float:
    basis, row_count = orthonormalize(np.nan_to_num(jacobian)), len(residuals)
    held_out = residuals / np.maximum(1 - (basis**2).sum(axis=0), 1e-9)
    excess = np.nan_to_num(row_count / 2 * np.log((held_out @ held_out) / (residuals @ residuals)))
    return min(
        max(float(excess) - _ALLOWANCE * len(basis), 0), _MAX_COST + _MAX_COST_PER_ROW * row_count
    )
