"""Check that a primitive gives a finite number for any numbers that others may pass to it."""

import itertools
import math
import random
import warnings
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import wraps
from numbers import Real
from typing import Any

import numpy as np

from gpkit.gp.arithmetic import LARGEST
from gpkit.gp.interpreter import Run, code_of
from gpkit.gp.primitive import Primitive
from gpkit.operators.table import OPERATORS
from gpkit.trees.nodes import tree_of, variable

_ORDINARY = (0.0, 1.0, -1.0, 0.5, -0.5, 2.0, -2.0, 1000.0, -1000.0)
_EXTREME = (1e-300, -1e-300, LARGEST, -LARGEST)
_MOST_TRIALS = 500
_SAMPLES_BY_TYPE: dict[Hashable, tuple[float, ...]] = {
    bool: (0.0, 1.0),
    int: tuple(filter(float.is_integer, _ORDINARY)),
}


class ClosureError(ValueError):
    """A primitive fails on values that other primitives can produce."""


def check_closure(
    primitive: Primitive, new_state: Callable[[], Any] | None, steps: int, types: Sequence[Hashable]
) -> None:
    """Overflow on extreme arguments is allowed, as results stop at the largest float."""
    returned: list[Any] = []

    @wraps(primitive.function)
    def watched(*arguments: Any) -> None:
        returned.append(primitive.function(*arguments))

    op, arity = len(OPERATORS), primitive.arity
    stand_in = Primitive(watched, primitive.name, arity, lazy=primitive.lazy, state=primitive.state)
    code = code_of(tree_of([*map(variable, range(arity)), (op, arity, 0, 0.0)]), {op: stand_in})
    for case in _list_trials(types):
        call = f"{primitive.name}({', '.join(f'{value:g}' for value in case)})"
        arguments: Any = [np.full(2, value) for value in case] if primitive.vectorized else case
        state = new_state() if new_state and primitive.state else None
        try:
            with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
                Run(code, arguments, state, steps, 0).result()
        except Exception as error:
            message = f"{primitive.name} breaks closure: {call} raises {error!r}"
            raise ClosureError(message) from error
        may_overflow = any(value in _EXTREME for value in case)
        if returned and not _is_usable(value := returned.pop(), primitive.vectorized, may_overflow):
            raise ClosureError(f"{primitive.name} breaks closure: {call} gives {value!r}")


def _list_trials(types: Sequence[Hashable]) -> Iterable[tuple[float, ...]]:
    samples = [_SAMPLES_BY_TYPE.get(value_type, _ORDINARY + _EXTREME) for value_type in types]
    if math.prod(map(len, samples)) <= _MOST_TRIALS:
        return itertools.product(*samples)
    draw = random.Random(0).choices
    alike = [tuple(s[k % len(s)] for s in samples) for k in range(max(map(len, samples)))]
    return alike + [tuple(draw(s)[0] for s in samples) for _ in range(_MOST_TRIALS)]


def _is_usable(value: Any, vectorized: bool, may_overflow: bool) -> bool:
    if vectorized:
        if np.shape(value) != (2,):
            return False
        value = value[0]
    elif value is None:
        return True
    # An integer too large for a float fails here, as it cannot even saturate.
    is_number: bool = isinstance(value, Real | np.bool_)
    return is_number and (abs(value) <= LARGEST or (may_overflow and abs(value) == math.inf))
