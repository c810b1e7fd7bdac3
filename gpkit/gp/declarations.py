"""Declarations for a primitive set: typed functions and automatically defined functions."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

from gpkit.evolve.stopping import whole_number
from gpkit.gp.primitive import Primitive

type Function = str | Primitive | Callable[..., Any] | Typed
type Functions = Iterable[Function] | Mapping[Function, float]


class Signature(NamedTuple):
    arguments: tuple[Hashable, ...]
    returns: Hashable


@dataclass(frozen=True)
class Typed:
    """A function with the types of its arguments and of its result.

    `function` is a built-in name, a Python function or a `Primitive`. A type is a class, or a
    string that labels a kind of number, such as "length". Two types match only if they are equal.
    """

    function: str | Primitive | Callable[..., Any]
    arguments: Sequence[Hashable]
    returns: Hashable

    def __post_init__(self) -> None:
        object.__setattr__(self, "arguments", _validate_types(self.arguments, self.returns))


@dataclass(frozen=True, eq=False)
class ADF:
    """An automatically defined function: each program evolves its own body for it.

    Parameters
    ----------
    arguments
        Their number, or a list of their types. The body reads them as arg0, arg1, ...
    returns
        The type of the result, in a typed set.
    functions
        What the body may call, including names of earlier ADFs. The default is the set's
        functions and all earlier ADFs.
    """

    name: str
    arguments: int | Sequence[Hashable]
    returns: Hashable = float
    functions: Functions | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and self.name.isidentifier()):
            raise ValueError(f"The name of an ADF must be an identifier, not {self.name!r}")
        arguments = self.arguments
        if isinstance(arguments, Real):
            arguments = [float] * whole_number(f"arguments of {self.name}", arguments, least=0)
        object.__setattr__(self, "arguments", _validate_types(arguments, self.returns))

    @property
    def signature(self) -> Signature:
        """The argument types and the result type."""
        return Signature(self.arguments, self.returns)  # type: ignore[arg-type]


def is_numeric(value_type: Hashable) -> bool:
    """Whether values of the type are held as floats. Other values are passed on unchanged."""
    return isinstance(value_type, str) or (
        isinstance(value_type, type) and issubclass(value_type, Real)
    )


def format_type(value_type: Hashable) -> str:
    return value_type.__name__ if isinstance(value_type, type) else str(value_type)


def format_types(types: Iterable[Hashable]) -> str:
    return f"({', '.join(map(format_type, types))})"


def validate_type(value_type: Any) -> Hashable:
    if value_type is None or isinstance(value_type, Real) or not isinstance(value_type, Hashable):
        raise TypeError(f"A type must be a class or a string, not {value_type!r}")
    return value_type


def _validate_types(arguments: Any, returns: Any) -> tuple[Hashable, ...]:
    if not isinstance(arguments, list | tuple):
        raise TypeError(f"arguments must be a list of types, such as [float], not {arguments!r}")
    validate_type(returns)
    return tuple(map(validate_type, arguments))
