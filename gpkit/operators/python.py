"""Operators that are Python functions. Each has an opcode for as long as something holds it."""

import inspect
import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import count
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from gpkit.operators.table import OPCODES, OPERATORS, Operator

FIRST_CODE = 1024  # clear of the built-in operators, and of the primitives of classic GP
MOST_ARGUMENTS = 3
_DOMAIN_ERRORS = (ArithmeticError, ValueError)
_STEP = 6e-6  # of central differences: the cube root of the machine's precision

_living: WeakValueDictionary[int, PythonOperator] = WeakValueDictionary()
_recent: deque[PythonOperator] = deque(maxlen=256)  # for bare trees, which hold only opcodes
_lock = threading.RLock()


class PythonOperator:
    """`label` is for people. `name` also holds the opcode, so it is unique in this process."""

    symbol = edge = protects = None

    def __init__(self, function: Callable[..., Any], label: str, code: int) -> None:
        self.function, self.label, self.code, self.name = function, label, code, f"{label}#{code}"
        self.arity = required_arguments(function) or 1
        if self.arity > MOST_ARGUMENTS:
            raise ValueError(f"{label} takes more than {MOST_ARGUMENTS} arguments")
        self.takes_arrays = self._try_out()
        self.parity = self._parity() if self.arity == 1 else 0

    def _try_out(self) -> bool:
        """A function that is simply broken must fail here: later, an error means undefined."""
        probes = [np.linspace(0.2, 0.8, 5) + k / 10 for k in range(self.arity)]
        with suppress(Exception), np.errstate(all="ignore"):
            if np.shape(self.function(*(probe.copy() for probe in probes))) == (5,):
                return True
        self._on_numbers(*(float(probe[2]) for probe in probes), undefined=_DOMAIN_ERRORS)
        return False

    def _parity(self) -> int:
        """1 if it looks even and -1 if odd, so that j0(-x) can be written j0(x); else 0."""
        probes = np.geomspace(0.013, 47, 12)
        right, left = self(probes), self(-probes)
        return next((sign for sign in (1, -1) if np.array_equal(left, sign * right)), 0)

    def _on_numbers(self, *arguments: float, undefined: Any = Exception) -> float:
        try:
            value = self.function(*arguments)
            return math.nan if isinstance(value, complex) else float(value)
        except undefined:
            return math.nan

    @np.errstate(all="ignore")
    def __call__(self, *arguments: Any) -> Any:
        """Its values, and NaN wherever it raises an error or meets a NaN."""
        columns = np.array(np.broadcast_arrays(*arguments), dtype=float)
        undefined, values = np.isnan(columns).any(axis=0), None
        if self.takes_arrays and columns.ndim > 1:
            with suppress(Exception):  # one bad row must not decide the others' values
                given = np.asarray(self.function(*columns.copy()))
                values = np.where(given.imag == 0, given.real, np.nan).astype(float)
        if values is None or values.shape != undefined.shape:
            rows = map(self._on_numbers, *columns.reshape(self.arity, -1).tolist(), strict=False)
            values = np.reshape(list(rows), undefined.shape)
        return np.where(undefined, np.nan, values)[()]

    @np.errstate(all="ignore")
    def slopes(self, *arguments: Any) -> list[Any]:
        slopes = []
        for k, argument in enumerate(arguments):
            step = _STEP * (np.abs(argument) + 1e-3)
            ends = self(*arguments[:k], argument + np.array([step, -step]), *arguments[k + 1 :])
            slopes.append((ends[0] - ends[1]) / (2 * step))
        return slopes

    def __reduce__(self) -> tuple[Any, ...]:
        return _registered, (self.function, self.label)


def _registered(function: Callable[..., Any], label: str) -> PythonOperator:
    with _lock:
        for operator in _living.values():
            if operator.function is function and operator.label == label:
                return operator
        code = next(code for code in count(FIRST_CODE) if code not in _living)
        operator = _living[code] = PythonOperator(function, label, code)
        _recent.append(operator)
        return operator


def python_operators(functions: Iterable[Any]) -> tuple[PythonOperator, ...]:
    """An operator for each callable among `functions`, under distinct labels."""
    found: dict[str, PythonOperator] = {}
    for function in filter(callable, functions):
        name = name_of(function)
        name = f"own_{name}" if name.rstrip("_") in OPCODES else name
        labels = (name if k == 1 else f"{name}{k}" for k in count(1))
        label = next(label for label in labels if label not in found)
        found[label] = _registered(function, label)
    return tuple(found.values())


def name_of(function: Any) -> str:
    name = getattr(function, "__name__", None)
    return name if isinstance(name, str) and name.isidentifier() and name.isascii() else "f"


def required_arguments(function: Callable[..., Any]) -> int | None:
    """None if the function does not say."""
    if isinstance(function, np.ufunc):
        return function.nin
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return None
    if any(parameter.kind == parameter.VAR_POSITIONAL for parameter in parameters):
        return None
    return sum(p.kind <= p.POSITIONAL_OR_KEYWORD and p.default is p.empty for p in parameters)


def record_of(code: int) -> Operator | PythonOperator:
    return OPERATORS[code] if code < FIRST_CODE else _living[code]


def code_of(name: str) -> int:
    return OPCODES[name] if name in OPCODES else int(name.rpartition("#")[2])


def is_python(name: str) -> bool:
    return "#" in name


def parity_of(name: str) -> int:
    return _living[code_of(name)].parity if is_python(name) else 0


def python_operators_in(codes: Sequence[int]) -> tuple[PythonOperator, ...]:
    return tuple(_living[code] for code in sorted(set(codes)) if code >= FIRST_CODE)
