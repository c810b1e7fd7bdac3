"""A small vector machine: each instruction applies one formula to a block of rows.

An instruction is a row of int64: an opcode, then an address and a mask for each input and each
output. Byte `i` of the rows is found at `address + (i & mask)`, so one loop serves data columns,
which are read in place, registers, which hold one block, and constants, which hold one vector.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from gpkit._jit import intrinsic
from gpkit.operators.elementary import LaneMath
from gpkit.operators.lanes import VECTOR_BYTES, Lanes

BLOCK_BYTES = 1024  # a tree's registers then fit in the first-level cache
COLUMN, REGISTER, BROADCAST = -1, BLOCK_BYTES - 1, 0  # the three masks
INSTRUCTION_LENGTH = 17  # the opcode and up to eight operands

# Address of the first instruction, their count, first byte, end byte, bytes per float.
ROUTINE = types.void(*[types.int64] * 5)
_INT = ir.IntType(64)


class Formula(NamedTuple):
    inputs: int
    outputs: Callable[..., Sequence[Any]]  # (m, *inputs) -> outputs


def aligned_bytes(count: int) -> NDArray[np.uint8]:
    """Zeroed memory that starts on a cache line."""
    memory = np.zeros(count + 64, np.uint8)
    skip = -memory.ctypes.data % 64
    return memory[skip : skip + count]


def create_aligned_floats(row_count: int, column_count: int) -> NDArray[np.float64]:
    floats = aligned_bytes(8 * row_count * column_count).view(np.float64)
    return floats.reshape(row_count, column_count)


def _in_each_precision(builder: Any, itemsize: Any, emit: Callable[[LaneMath], None]) -> None:
    with builder.if_else(builder.icmp_signed("==", itemsize, _INT(4))) as branches:
        for size, branch in zip((4, 8), branches, strict=True):
            with branch:
                emit(LaneMath(builder, size))


def _emit_rows(m: LaneMath, formula: Formula, instruction: Any, start: Any, stop: Any) -> None:
    """Emit the loop of one formula over the rows of a block."""
    builder = m.builder
    setup, body = builder.append_basic_block(), builder.append_basic_block()
    builder.branch(setup)
    builder.position_at_end(body)
    offset = builder.phi(_INT)

    def address(operand: int) -> Any:
        with builder.goto_block(setup):  # outside the loop, where stores cannot alias it
            base, mask = (
                builder.load(builder.gep(instruction, [_INT(2 * operand + k)])) for k in (1, 2)
            )
        return builder.add(base, builder.and_(offset, mask))

    inputs = [m.load(address(k)) for k in range(formula.inputs)]
    for k, output in enumerate(formula.outputs(m, *inputs), start=formula.inputs):
        m.store(output, address(k))
    following = builder.add(offset, _INT(VECTOR_BYTES))
    offset.add_incoming(start, setup)
    offset.add_incoming(following, builder.block)
    done = builder.append_basic_block()
    builder.cbranch(builder.icmp_signed("<", following, stop), body, done)
    builder.position_at_end(setup)
    builder.branch(body)
    builder.position_at_end(done)


def interpreter(formulas: Sequence[Formula], otherwise: str | None = None) -> Any:
    """Build the body of a `ROUTINE` whose opcodes number `formulas`.

    An instruction with any other opcode goes to the C function named `otherwise`.
    """

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        code, count, start, stop, itemsize = arguments
        first = builder.inttoptr(code, _INT.as_pointer())

        def emit(m: LaneMath) -> None:
            with cgutils.for_range(builder, count) as loop:
                position = builder.mul(loop.index, _INT(INSTRUCTION_LENGTH))
                instruction = builder.gep(first, [position])
                other, done = builder.append_basic_block(), builder.append_basic_block()
                switch = builder.switch(builder.load(instruction), other)
                builder.position_at_end(other)
                if otherwise:
                    kind = ir.FunctionType(ir.VoidType(), [_INT] * 4)
                    callback = cgutils.get_or_insert_function(builder.module, kind, otherwise)
                    builder.call(callback, [builder.ptrtoint(instruction, _INT), *arguments[2:]])
                builder.branch(done)
                for opcode, formula in enumerate(formulas):
                    builder.position_at_end(builder.append_basic_block())
                    switch.add_case(opcode, builder.block)
                    _emit_rows(m, formula, instruction, start, stop)
                    builder.branch(done)
                builder.position_at_end(done)

        _in_each_precision(builder, itemsize, emit)

    @intrinsic
    def interpret(typing: Any, code: Any, count: Any, start: Any, stop: Any, size: Any) -> Any:
        return ROUTINE, codegen

    return interpret


@intrinsic
def address_of(typing: Any, array: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ptrtoint(context.make_array(array)(context, builder, *arguments).data, _INT)

    return types.int64(array), codegen


@intrinsic
def call(typing: Any, routine: Any, code: Any, count: Any, start: Any, stop: Any, size: Any) -> Any:
    """Call a `ROUTINE` by address. Linking to it would compile it again for every caller."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = ir.FunctionType(ir.VoidType(), [_INT] * 5).as_pointer()
        builder.call(builder.inttoptr(arguments[0], pointer), arguments[1:])

    return types.void(*[types.int64] * 6), codegen


@intrinsic
def broadcast(typing: Any, address: Any, value: Any, itemsize: Any) -> Any:
    """Fill one vector with a number."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, value, itemsize = arguments

        def emit(m: LaneMath) -> None:
            blank = m.type(None)
            first = builder.insert_element(blank, builder.fptrunc(value, m.type.element), _INT(0))
            everywhere = ir.VectorType(ir.IntType(32), m.count)(None)
            m.store(Lanes(m, builder.shuffle_vector(first, blank, everywhere)), address)

        _in_each_precision(builder, itemsize, emit)

    return types.void(types.int64, types.float64, types.int64), codegen


@intrinsic
def dot(typing: Any, left: Any, right: Any, nbytes: Any, itemsize: Any) -> Any:
    """The dot product of the floats at two addresses, summed in a fixed order."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right, nbytes, itemsize = arguments
        result = cgutils.alloca_once(builder, ir.DoubleType())

        def emit(m: LaneMath) -> None:
            slot = cgutils.alloca_once_value(builder, m.lift(0).raw)
            with cgutils.for_range_slice(builder, _INT(0), nbytes, _INT(VECTOR_BYTES)) as (at, _):
                a, b = m.load(builder.add(left, at)), m.load(builder.add(right, at))
                builder.store(m.fma(a, b, Lanes(m, builder.load(slot))).raw, slot)
            total, count = builder.load(slot), m.count
            while count > 1:
                count //= 2
                indices = ir.VectorType(ir.IntType(32), count)
                halves = [indices(list(range(k, k + count))) for k in (0, count)]
                total = builder.fadd(*(builder.shuffle_vector(total, total, h) for h in halves))
            scalar = builder.extract_element(total, _INT(0))
            builder.store(builder.fpext(scalar, ir.DoubleType()), result)

        _in_each_precision(builder, itemsize, emit)
        return builder.load(result)

    return types.float64(*[types.int64] * 4), codegen
