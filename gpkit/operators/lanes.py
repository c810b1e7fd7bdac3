"""Vectors of floats whose arithmetic writes LLVM instructions, for Numba intrinsics.

Numba cannot vectorise libm, and takes a tenth of a second to compile each row loop. Tracing
plain Python formulas into explicit vectors is faster to run and much faster to compile.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

_REGISTER_BYTES = 32  # AVX2
VECTOR_BYTES = 4 * _REGISTER_BYTES  # independent chains hide each other's latency


def _arithmetic(instruction: str, reflected: bool = False) -> Callable[[Lanes, Any], Lanes]:
    def method(self: Lanes, other: Any) -> Lanes:
        operands = [self.raw, self.space.lift(other).raw]
        emit = getattr(self.space.builder, instruction)
        return Lanes(self.space, emit(*(operands[::-1] if reflected else operands)))

    return method


def _comparison(sign: str) -> Callable[[Lanes, Any], Mask]:
    def method(self: Lanes, other: Any) -> Mask:
        builder, right = self.space.builder, self.space.lift(other).raw
        holds = builder.fcmp_ordered(sign, self.raw, right)
        return Mask(builder, holds, builder.fcmp_unordered("uno", self.raw, right))

    return method


@dataclass
class Mask:
    """Per lane: whether a comparison holds, and whether it met a NaN."""

    builder: ir.IRBuilder
    holds: ir.Value
    undefined: ir.Value

    def __and__(self, other: Mask) -> Mask:
        return self._join(self.builder.and_, other)

    def __or__(self, other: Mask) -> Mask:
        return self._join(self.builder.or_, other)

    def _join(self, emit: Any, other: Mask) -> Mask:
        undefined = self.builder.or_(self.undefined, other.undefined)
        return Mask(self.builder, emit(self.holds, other.holds), undefined)


@dataclass
class Lanes:
    space: LaneSpace
    raw: ir.Value

    __add__ = __radd__ = _arithmetic("fadd")
    __mul__ = __rmul__ = _arithmetic("fmul")
    __sub__, __rsub__ = _arithmetic("fsub"), _arithmetic("fsub", reflected=True)
    __truediv__, __rtruediv__ = _arithmetic("fdiv"), _arithmetic("fdiv", reflected=True)
    __lt__, __le__ = _comparison("<"), _comparison("<=")
    __gt__, __ge__ = _comparison(">"), _comparison(">=")
    equals = _comparison("==")

    def __neg__(self) -> Lanes:
        return Lanes(self.space, self.space.builder.fneg(self.raw))


class LaneSpace:
    """One precision and width of vector, with the operations that the hardware has for it."""

    def __init__(self, builder: ir.IRBuilder, itemsize: int, count: int | None = None) -> None:
        self.builder, self.itemsize = builder, itemsize
        self.count = count or VECTOR_BYTES // itemsize
        self.limits = np.finfo(f"f{itemsize}")
        self.type = ir.VectorType(ir.DoubleType() if itemsize == 8 else ir.FloatType(), self.count)
        self.integer_type = ir.VectorType(ir.IntType(8 * itemsize), self.count)

    def lift(self, value: Any) -> Lanes:
        if isinstance(value, Lanes):
            return value
        return Lanes(self, ir.Constant(self.type, [float(value)] * self.count))

    def integers(self, value: int) -> ir.Value:
        return ir.Constant(self.integer_type, [value] * self.count)

    def bits(self, a: Any) -> ir.Value:
        return self.builder.bitcast(self.lift(a).raw, self.integer_type)

    def from_bits(self, bits: ir.Value) -> Lanes:
        return Lanes(self, self.builder.bitcast(bits, self.type))

    def load(self, address: ir.Value) -> Lanes:
        pointer = self.builder.inttoptr(address, self.type.as_pointer())
        return Lanes(self, self.builder.load(pointer, align=self.itemsize))

    def store(self, value: Any, address: ir.Value) -> None:
        pointer = self.builder.inttoptr(address, self.type.as_pointer())
        self.builder.store(self.lift(value).raw, pointer, align=self.itemsize)

    def select(self, mask: Mask, a: Any, b: Any) -> Lanes:
        return Lanes(self, self.builder.select(mask.holds, self.lift(a).raw, self.lift(b).raw))

    def where(self, mask: Mask, a: Any, b: Any) -> Lanes:
        """Like `select`, but a comparison with NaN gives NaN, never a made-up value."""
        chosen = self.select(mask, a, b).raw
        return Lanes(self, self.builder.select(mask.undefined, self.lift(np.nan).raw, chosen))

    def min(self, a: Lanes, b: Any) -> Lanes:
        return self.where(a < b, a, b)

    def max(self, a: Lanes, b: Any) -> Lanes:
        return self.where(a > b, a, b)

    def clip(self, a: Lanes, low: float, high: float) -> Lanes:
        capped = self.select(a > high, high, a)
        return self.select(capped < low, low, capped)

    def saturate(self, a: Lanes) -> Lanes:
        return self.clip(a, float(self.limits.min), float(self.limits.max))

    def abs(self, a: Lanes) -> Lanes:
        return self._intrinsic("fabs", a)

    def sqrt(self, a: Lanes) -> Lanes:
        return self._intrinsic("sqrt", a)

    def round(self, a: Lanes) -> Lanes:
        return self._intrinsic("rint", a)

    def copysign(self, a: Any, sign: Lanes) -> Lanes:
        return self._intrinsic("copysign", a, sign)

    def fma(self, a: Any, b: Any, c: Any) -> Lanes:
        """a*b + c, rounded once."""
        return self._intrinsic("fma", a, b, c)

    def polynomial(self, x: Lanes, coefficients: list[float]) -> Lanes:
        total = self.lift(coefficients[-1])
        for coefficient in coefficients[-2::-1]:
            total = self._intrinsic("fmuladd", total, x, coefficient)
        return total

    def _intrinsic(self, name: str, *arguments: Any) -> Lanes:
        signature = ir.FunctionType(self.type, [self.type] * len(arguments))
        full_name = f"llvm.{name}.v{self.count}f{8 * self.itemsize}"
        function = cgutils.get_or_insert_function(self.builder.module, signature, full_name)
        return Lanes(self, self.builder.call(function, [self.lift(a).raw for a in arguments]))

    def is_any_above(self, a: Lanes, limit: float) -> ir.Value:
        return self._compare_any(">", a, limit)

    def is_any_below(self, a: Lanes, limit: float) -> ir.Value:
        return self._compare_any("<", a, limit)

    def _compare_any(self, sign: str, a: Lanes, limit: float) -> ir.Value:
        """Whether `a sign limit` holds in some lane. It does not hold for NaN.

        A minimum or maximum over the registers is cheaper than packing their masks into bits.
        """
        builder, width = self.builder, _REGISTER_BYTES // self.itemsize
        extreme = limits = LaneSpace(builder, self.itemsize, width).lift(limit).raw
        for start in range(0, self.count, width):
            indices = ir.VectorType(ir.IntType(32), width)(list(range(start, start + width)))
            part = builder.shuffle_vector(a.raw, a.raw, indices)
            extreme = builder.select(builder.fcmp_ordered(sign, part, extreme), part, extreme)
        flags = builder.bitcast(builder.fcmp_ordered(sign, extreme, limits), ir.IntType(width))
        return builder.icmp_unsigned("!=", flags, flags.type(0))

    def emit_branch(
        self, condition: ir.Value, if_true: Callable[[], Lanes], if_false: Callable[[], Lanes]
    ) -> Lanes:
        """Compute one of two values for all lanes. `condition` is expected to be false.

        A lane's result must not depend on whether another lane makes `condition` true.
        """
        builder, incoming = self.builder, []
        with builder.if_else(condition, likely=False) as branches:
            for branch, compute in zip(branches, (if_true, if_false), strict=True):
                with branch:
                    incoming.append((compute().raw, builder.block))
        result = builder.phi(self.type)
        for value, block in incoming:
            result.add_incoming(value, block)
        return Lanes(self, result)

    def libm(self, name: str, a: Lanes) -> Lanes:
        """Call the C library's float64 function on each lane in turn."""
        builder, double = self.builder, ir.DoubleType()
        signature = ir.FunctionType(double, [double])
        function = cgutils.get_or_insert_function(builder.module, signature, name)
        slot = cgutils.alloca_once(builder, self.type)
        builder.store(a.raw, slot)
        lanes = builder.bitcast(slot, self.type.element.as_pointer())
        with cgutils.for_range(builder, cgutils.intp_t(self.count)) as loop:
            lane = builder.gep(lanes, [loop.index])
            result = builder.call(function, [builder.fpext(builder.load(lane), double)])
            builder.store(builder.fptrunc(result, self.type.element), lane)
        return Lanes(self, builder.load(slot))
