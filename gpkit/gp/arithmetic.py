"""The built-in operators in plain Python, for programs that call Python functions.

These are namespaces `m` for the operator records, so no operator is defined a second time.
"""

import math
import sys
from types import SimpleNamespace
from typing import Any

import numpy as np

from gpkit.operators.table import Rule

LARGEST = sys.float_info.max
_ELEMENTARY = "sqrt exp log sin cos tan asin acos atan sinh cosh tanh"


def saturate(value: float) -> float:
    """Stop at the largest float. NaN stays NaN."""
    return LARGEST if value > LARGEST else -LARGEST if value < -LARGEST else value


NUMBERS = SimpleNamespace(
    **{name: getattr(math, name) for name in _ELEMENTARY.split()},
    erf=math.erf,
    abs=abs,
    min=min,
    max=max,
    where=lambda test, a, b: a if test else b,
    saturate=saturate,
)
ARRAYS = SimpleNamespace(
    **{name: getattr(np, name) for name in _ELEMENTARY.split()},
    erf=np.vectorize(math.erf, otypes=[float]),
    abs=np.abs,
    min=np.minimum,
    max=np.maximum,
    where=np.where,
    saturate=lambda a: np.clip(a, -LARGEST, LARGEST),
)


def on_numbers(rule: Rule, *arguments: float) -> Any:
    try:
        return rule(NUMBERS, *arguments)
    except ArithmeticError, ValueError:
        # A protected rule computes 1/0 or log(0) before it discards that, which only NumPy allows.
        with np.errstate(all="ignore"):
            return rule(ARRAYS, *map(np.float64, arguments))
