"""A function that programs may call."""

from collections.abc import Callable
from typing import Any

from gpkit.evolve.stopping import whole_number
from gpkit.operators.python import required_arguments


class Primitive:
    """A Python function of floats that returns a finite number. None counts as 0.

    Parameters
    ----------
    name, arity
        By default, the function's own name and its number of required arguments.
    lazy
        Each argument is a function that runs that branch and returns its value.
    state
        The program's state comes first, before the arguments, so a method will do.
    vectorized
        It takes and returns NumPy arrays, with an element for each case.
    sympy
        Builds the export from sympy arguments. Without it, the export calls the function by name.
    """

    # A typed set marks its own copy: a value that is not a number must not become a float.
    has_objects = returns_object = False

    def __init__(
        self,
        function: Callable[..., Any],
        name: str | None = None,
        arity: int | None = None,
        *,
        lazy: bool = False,
        state: bool = False,
        vectorized: bool = False,
        sympy: Callable[..., Any] | None = None,
    ) -> None:
        if not callable(function):
            raise TypeError(f"A primitive must be a function or a function's name: {function!r}")
        self.name: str = getattr(function, "__name__", "") if name is None else name
        if not (isinstance(self.name, str) and self.name.isidentifier()):
            raise ValueError(f"Name {function!r} with one word: Primitive(function, 'name')")
        if vectorized and (lazy or state):
            raise ValueError(f"{self.name} is lazy or acts on a state, so it cannot be vectorized")
        if arity is None:
            if (arity := required_arguments(function)) is None:
                raise ValueError(
                    f"Say how many arguments {self.name} takes: Primitive(function, arity=...)"
                )
            arity -= state
        self.arity = whole_number(f"The arity of {self.name}", arity, least=0)
        self.function, self.sympy = function, sympy
        self.lazy, self.state, self.vectorized = lazy, state, vectorized

    @property
    def is_formula(self) -> bool:
        """Whether its value depends on the values of its arguments alone."""
        return self.arity > 0 and not (self.lazy or self.state or self.has_objects)

    def __repr__(self) -> str:
        return f"<Primitive {self.name} of arity {self.arity}>"
