"""The mark by which a built-in operator refuses a space that it does not suit."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

from gpkit.ga.spaces import Bits, Integers, Mixed, Reals, Space

Operator = TypeVar("Operator", bound=Callable[..., Any])

NUMBERS = (Integers, Reals, Mixed)
# Spaces in which any gene can change on its own.
STRINGS = (Bits, *NUMBERS)


def suits(*kinds: type[Space], parents: int) -> Callable[[Operator], Operator]:
    """Guard an operator that takes `parents` populations, then a space and a generator.

    The operator then also takes lists, and single genomes, for which it returns single genomes.
    """

    def guard(operator: Operator) -> Operator:
        @wraps(operator)
        def guarded(*arguments: Any, **options: Any) -> Any:
            space, *rest = arguments[parents:]
            if not isinstance(space, kinds):
                raise ValueError(
                    f"{operator.__name__} does not suit {type(space).__name__}; "
                    f"it is for {', '.join(kind.__name__ for kind in kinds)}"
                )
            given: list[np.ndarray] = [
                np.ascontiguousarray(rows, dtype=space.dtype) for rows in arguments[:parents]
            ]
            if given[0].shape[-1] != space.length or given[0].shape != given[-1].shape:
                raise ValueError(f"parents must have the same shape, with {space.length} genes")
            if given[0].ndim == 2:
                return operator(*given, space, *rest, **options)
            children = operator(*(row[None] for row in given), space, *rest, **options)
            return children[0] if parents == 1 else (children[0][0], children[1][0])

        return cast(Operator, guarded)

    return guard
