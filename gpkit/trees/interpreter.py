"""Evaluate a tree with NumPy, for programs too short to wait for Numba.

It runs the operators' own records, with the machine's rules for NaN.
"""

import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpkit.operators.python import PythonOperator, record_of
from gpkit.trees.nodes import VARIABLE, Floats, Node, Tree, fold


class _Mask(NamedTuple):
    holds: Any
    is_undefined: Any  # the comparison met a NaN

    def __and__(self, other: _Mask) -> _Mask:
        return _Mask(self.holds & other.holds, self.is_undefined | other.is_undefined)

    def __or__(self, other: _Mask) -> _Mask:
        return _Mask(self.holds | other.holds, self.is_undefined | other.is_undefined)


def _create_comparison(compare: Any) -> Callable[[Any, Any], Any]:
    def method(left: Any, right: Any) -> _Mask:
        a, b = np.asarray(left), np.asarray(right)
        return _Mask(compare(a, b), np.isnan(a) | np.isnan(b))

    return method


class _Values(np.ndarray):
    """An array whose comparisons remember their NaNs."""

    __lt__, __le__ = _create_comparison(np.less), _create_comparison(np.less_equal)
    __gt__, __ge__ = _create_comparison(np.greater), _create_comparison(np.greater_equal)


class _NumpyMath:
    """The namespace `m` of the operator records."""

    min, max = np.minimum, np.maximum

    def __getattr__(self, name: str) -> Any:
        return getattr(np, name)

    def where(self, mask: _Mask, a: Any, b: Any) -> _Values:
        return np.where(mask.is_undefined, np.nan, np.where(mask.holds, a, b)).view(_Values)

    def saturate(self, a: _Values) -> _Values:
        return np.clip(np.asarray(a), -sys.float_info.max, sys.float_info.max).view(_Values)

    def erf(self, a: _Values) -> Floats:
        return np.array(list(map(math.erf, a.tolist())))

    def pow(self, a: _Values, b: _Values) -> Floats:
        """Unlike in C, 1**NaN and 1**inf are NaN, and so is a fractional power of -inf."""
        base, exponent = np.asarray(a), np.asarray(b)
        is_undefined = (np.abs(base) == 1) & ~np.isfinite(exponent)
        is_undefined |= (base < 0) & (exponent != np.round(exponent))
        return np.where(is_undefined, np.nan, np.power(np.where(base == 0, 0.0, base), exponent))


@np.errstate(all="ignore")
def interpret_tree(tree: Tree, X: Floats) -> Floats:
    """The tree's value on each row of `X`; NaN where it is undefined."""

    def visit(node: Node, arguments: list[Floats]) -> Floats:
        op, _, index, value = node
        if op < 0:
            return X[:, index] if op == VARIABLE else np.full(len(X), value)
        if isinstance(operator := record_of(op), PythonOperator):
            return operator(*arguments)
        return np.asarray(operator.value(_NumpyMath(), *(a.view(_Values) for a in arguments)))

    return fold(tree, visit)
