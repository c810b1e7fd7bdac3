"""The range of each input in the training rows, and which new rows lie outside it."""

import numpy as np
from numpy.typing import NDArray

from gpkit.expression import Expression
from gpkit.fitting.dataset import Dataset
from gpkit.trees.nodes import Floats, variables_of


def find_column_ranges(X: Floats, weights: Floats) -> Floats:
    """Over the rows that have weight."""
    # NumPy is several times slower down the columns of narrow rows than along contiguous ones.
    parts = (
        np.ascontiguousarray(chunk.X.T) for chunk in Dataset(X, weights, weights).iterate_chunks()
    )
    ends = np.array([[part.min(axis=1), part.max(axis=1)] for part in parts])
    return np.array([ends[:, 0].min(axis=0), ends[:, 1].max(axis=0)])


def find_rows_outside(X: Floats, ranges: Floats, formula: Expression) -> NDArray[np.bool_]:
    used = list(variables_of(formula.tree))
    low, high = ranges[:, used]
    return ((X[:, used] < low) | (X[:, used] > high)).any(axis=1)
