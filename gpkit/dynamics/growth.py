"""Detect an equation under which a state blows up in finite time, even without the others."""

import numpy as np

from gpkit.trees.evaluate import evaluate
from gpkit.trees.nodes import Floats, Tree

_NEAR_FACTOR, _FAR_FACTOR = 3.0, 30.0  # of a state's extreme values
_MAX_GROWTH_EXPONENT = 1.5  # above that of x*log(x), and below that of x**2


def has_explosive_growth(tree: Tree, state: int, rows: Floats) -> bool:
    """Whether the rate `tree` drives `state` outward faster than linearly, beyond its `rows`."""
    values = rows[:, state]
    extremes = np.array([min(values.min(), 0), max(values.max(), 0)])
    points = np.zeros((4, rows.shape[1]))
    points[:, state] = np.outer([_NEAR_FACTOR, _FAR_FACTOR], extremes).ravel()
    near, far = evaluate(tree, points).reshape(2, 2) * np.sign(extremes)
    max_ratio = (_FAR_FACTOR / _NEAR_FACTOR) ** _MAX_GROWTH_EXPONENT
    return bool((far > max_ratio * np.abs(near)).any())
