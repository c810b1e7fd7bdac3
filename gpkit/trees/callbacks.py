"""The machine's way out: an instruction with a Python operator's opcode is carried out here."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding

from gpkit.operators.python import python_operators_in
from gpkit.trees.machine import BROADCAST, INSTRUCTION_LENGTH

# The instruction's address, the first and the end byte of the rows, and the bytes in a float.
_SIGNATURE = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 4)
_kept: list[Any] = []  # LLVM holds only their addresses


def _decode(address: int, start: int, stop: int, itemsize: int) -> tuple[Any, Callable[[int], Any]]:
    """The operator, and a function that gives a view of each operand."""
    instruction = (ctypes.c_int64 * INSTRUCTION_LENGTH).from_address(address)

    def operand(k: int) -> Any:
        base, mask = instruction[1 + 2 * k : 3 + 2 * k]
        length = itemsize if mask == BROADCAST else stop - start
        memory: Any = (ctypes.c_char * length).from_address(base + (start & mask))
        return np.ndarray(
            (stop - start) // itemsize, f"f{itemsize}", memory, 0, itemsize * bool(mask)
        )

    return python_operators_in(instruction[:1])[0], operand


def _forward(*where: int) -> None:
    operator, operand = _decode(*where)
    operand(operator.arity)[:] = operator(*map(operand, range(operator.arity)))


@np.errstate(all="ignore")
def _backward(*where: int) -> None:
    operator, operand = _decode(*where)
    arguments = range(2, 2 + operator.arity)
    for k, slope in zip(arguments, operator.slopes(*map(operand, arguments)), strict=True):
        product = operand(0) * slope
        operand(k + operator.arity)[:] = np.where(np.isfinite(product), product, 0)


def _exported(callback: Callable[..., None]) -> str:
    """By name, as cached machine code cannot hold an address."""
    _kept.append(_SIGNATURE(callback))
    symbol = f"gpkit_python{callback.__name__}"
    binding.add_symbol(symbol, ctypes.cast(_kept[-1], ctypes.c_void_p).value)
    return symbol


FORWARD, BACKWARD = _exported(_forward), _exported(_backward)
