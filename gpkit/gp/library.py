"""The primitives that classic GP adds to the built-in operators: gates, sequences and loops."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
lazy import sympy

from gpkit.gp.primitive import Primitive

Branch = Callable[[], float]


def nand(a: Any, b: Any) -> Any:
    return np.logical_not((a > 0) & (b > 0))


def nor(a: Any, b: Any) -> Any:
    return np.logical_not((a > 0) | (b > 0))


def xor(a: Any, b: Any) -> Any:
    return (a > 0) ^ (b > 0)


def _gate_in_sympy(gate: str, a: Any, b: Any) -> Any:
    return sympy.Piecewise((1, getattr(sympy, gate)(a > 0, b > 0).to_nnf()), (0, True))


def progn(*values: float) -> float:
    """Arguments run from left to right, so this is a sequence of actions."""
    return values[-1]


def repeat(limit: int, count: Branch, body: Branch) -> float:
    """Run the body `count` times, rounded down, and give its last value, or 0."""
    value, times = 0.0, count()
    for _ in range(int(min(times, limit)) if times >= 1 else 0):
        value = body()
    return value


def repeat_while(limit: int, test: Branch, body: Branch) -> float:
    """Run the body while the test is positive, and give its last value, or 0."""
    value = 0.0
    for _ in range(limit):
        if not test() > 0:
            break
        value = body()
    return value


def recurse(*arguments: float) -> float:
    """Marks a call of the whole program with new variables, which the interpreter makes."""
    raise TypeError("recurse has a meaning only inside a program")


def library(variables: int, max_iterations: int) -> dict[str, Primitive]:
    gates = {nand: "Nand", nor: "Nor", xor: "Xor"}
    primitives = [
        *(
            Primitive(gate, arity=2, vectorized=True, sympy=partial(_gate_in_sympy, name))
            for gate, name in gates.items()
        ),
        *(Primitive(progn, f"progn{arity}", arity) for arity in (2, 3, 4)),
        Primitive(partial(repeat, max_iterations), "repeat", 2, lazy=True),
        Primitive(partial(repeat_while, max_iterations), "repeat_while", 2, lazy=True),
        Primitive(recurse, arity=variables, lazy=True),
    ]
    return {primitive.name: primitive for primitive in primitives}
