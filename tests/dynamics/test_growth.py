"""Finite-time blow-up of one state."""

import numpy as np
import pytest

from gpkit import Expression
from gpkit.dynamics.growth import has_explosive_growth


@pytest.mark.parametrize(
    ("text", "minimum", "expected"),
    [
        ("0.1*x**2 - x*y", 1, True),
        ("exp(x/9)", 1, True),
        ("x*log(x)", 1, False),
        ("x**2*y - x", 1, False),
        ("x - x**2", 1, False),
        ("x - x**2", -5, True),
    ],
)
def test_growth_beyond_the_data(text, minimum, expected):
    rows = np.array([[minimum, 1.0], [5.0, 2.0]])
    assert has_explosive_growth(Expression.parse(text, ["x", "y"]).tree, 0, rows) == expected
