"""Vectorised elementary functions: range reduction, then a polynomial.

They are within a few units in the last place over the whole range of floats, and give libm's
infinities and NaNs. The error of `pow` grows with the logarithm of its result.
"""

import math
from fractions import Fraction
from functools import cache
from typing import NamedTuple

import numpy as np
from llvmlite import ir
from numpy.polynomial import Chebyshev, Polynomial

from gpkit.operators.lanes import Lanes, LaneSpace

_PI = Fraction("3.141592653589793238462643383279502884197169399375105820974944592")
_LOG_2 = Fraction("0.693147180559945309417232121458176568075500134360255254120680009")


class _Series(NamedTuple):
    coefficients: tuple[float, ...]  # of a Taylor series
    domain: tuple[float, float]


_EXPM1_OVER_X = _Series(tuple(1 / math.factorial(k + 1) for k in range(15)), (-0.35, 0.35))
# These are series in the square of x.
_SIN_OVER_X = _Series(tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(12)), (0, 2.5))
_TWICE_ATANH_OVER_X = _Series(tuple(2 / (2 * k + 1) for k in range(12)), (0, 0.0295))
_ATAN_OVER_X = _Series(tuple((-1) ** k / (2 * k + 1) for k in range(22)), (0, 0.172))


@cache
def _economize_series(series: _Series, term_count: int) -> list[float]:
    """Cancel the terms past `term_count` with Chebyshev polynomials, which adds the least error."""
    coefficients = np.array(series.coefficients)
    tail = Polynomial(np.where(np.arange(len(coefficients)) < term_count, 0, coefficients))
    # Only the tail is converted, as a conversion would round the leading coefficients.
    reduced = tail.convert(kind=Chebyshev, domain=series.domain).truncate(term_count)
    return (coefficients[:term_count] + reduced.convert(kind=Polynomial).coef).tolist()


class LaneMath(LaneSpace):
    """The namespace `m` that operator records are traced with."""

    def _select_by_precision(self, single: int, double: int) -> int:
        return single if self.itemsize == 4 else double

    @property
    def _rounding_offset(self) -> float:
        """Adding this rounds to an integer, and leaves that integer in the low bits."""
        return 1.5 * 2.0**self.limits.nmant

    def _subtract_multiple(self, x: Lanes, multiple: Lanes, period: Fraction, parts: int) -> Lanes:
        """x - multiple*period, with the period split over several floats to keep its digits."""
        for _ in range(parts):
            part = float(self.limits.dtype.type(float(period)))
            x, period = self.fma(multiple, -part, x), period - Fraction(part)
        return x

    def _evaluate_series(
        self, x: Lanes, series: _Series, float32_term_count: int, float64_term_count: int
    ) -> Lanes:
        term_count = self._select_by_precision(float32_term_count, float64_term_count)
        return self.polynomial(x, _economize_series(series, term_count))

    def _reduce_exp_argument(self, x: Lanes, bias: int) -> tuple[Lanes, Lanes]:
        """Find n and r with exp(x) = 2**n * exp(r). The low bits of the first hold n + bias."""
        biased = self.fma(x, 1 / math.log(2), self._rounding_offset + bias)
        return biased, self._subtract_multiple(
            x, biased - (self._rounding_offset + bias), _LOG_2, parts=2
        )

    def _shift_left(self, a: Lanes, bit_count: int) -> ir.Value:
        return self.builder.shl(self.bits(a), self.integers(bit_count))

    def exp(self, x: Lanes) -> Lanes:
        builder, bias, digits = self.builder, self.limits.maxexp - 1, self.limits.nmant

        def split_result(argument: Lanes, exponent_bias: int) -> tuple[Lanes, Lanes]:
            biased, r = self._reduce_exp_argument(argument, exponent_bias)
            return biased, self.fma(r, self._evaluate_series(r, _EXPM1_OVER_X, 5, 11), 1)

        def compute_normal() -> Lanes:
            biased, mantissa = split_result(x, bias)
            return mantissa * self.from_bits(self._shift_left(biased, digits))

        def compute_extreme() -> Lanes:
            limit = self._select_by_precision(105, 750)
            biased, mantissa = split_result(self.clip(x, -limit, limit), 2 * bias)
            # Two factors, each with half of the exponent, reach subnormal and infinite results.
            half = builder.and_(self._shift_left(biased, digits - 1), self.bits(math.inf))
            rest = builder.sub(self._shift_left(biased, digits), half)
            return mantissa * self.from_bits(half) * self.from_bits(rest)

        has_extreme = self.is_any_above(self.abs(x), self._select_by_precision(87, 708))
        return self.emit_branch(has_extreme, compute_extreme, compute_normal)

    def _get_exponent(self, power_bits: ir.Value) -> Lanes:
        """Return n, given the bits of 2**n."""
        builder, digits = self.builder, self.integers(self.limits.nmant)
        if self.itemsize == 4:
            exponent = builder.ashr(builder.sub(power_bits, self.bits(1)), digits)
            return Lanes(self, builder.sitofp(exponent, self.type))
        # AVX2 cannot convert 64-bit integers.
        biased = builder.or_(builder.lshr(power_bits, digits), self.bits(self._rounding_offset))
        return self.from_bits(biased) - (self._rounding_offset + self.limits.maxexp - 1)

    def _compute_scaled_log(self, x: Lanes, shift: Lanes | None = None) -> Lanes:
        """log(x / 2**shift), where x is NaN, or is positive and normal and 4*x is finite."""
        builder = self.builder
        # The power of two that is within a factor of sqrt(2) of x.
        offset = builder.sub(self.bits(1), self.bits(math.sqrt(0.5)))
        power_bits = builder.and_(builder.add(self.bits(x), offset), self.bits(math.inf))
        power, exponent = self.from_bits(power_bits), self._get_exponent(power_bits)
        s = (x - power) / (x + power)
        series = self._evaluate_series(s * s, _TWICE_ATANH_OVER_X, 3, 8)
        return self.fma(s, series, (exponent if shift is None else exponent - shift) * math.log(2))

    def log(self, x: Lanes) -> Lanes:
        digits = self.limits.nmant
        low, high = float(self.limits.smallest_normal), float(self.limits.max) / 4
        x = self.select(x < 0, math.nan, x)

        def compute_extreme() -> Lanes:
            shift = self.select(x < low, digits, self.select(x > high, -digits, 0))
            scale = self.select(x < low, 2.0**digits, self.select(x > high, 2.0**-digits, 1))
            finite = self._compute_scaled_log(x * scale, shift)
            return self.select(x.equals(0), -math.inf, self.select(x < math.inf, finite, x))

        has_extreme = self.builder.or_(self.is_any_below(x, low), self.is_any_above(x, high))
        return self.emit_branch(has_extreme, compute_extreme, lambda: self._compute_scaled_log(x))

    def pow(self, a: Lanes, b: Lanes) -> Lanes:
        is_whole = b.equals(self.round(b))
        size = self.exp(b * self.log(self.select(is_whole, self.abs(a), a)))

        def correct_whole_powers() -> Lanes:
            # Whole powers of whole numbers are exact, as long as rounding can restore them.
            is_exact = is_whole & (b > 0) & a.equals(self.round(a))
            value = self.select(b.equals(0), 1, self.select(is_exact, self.round(size), size))
            signed = self.select((b * 0.5).equals(self.round(b * 0.5)), value, -value)
            return self.select(a < 0, signed, value)

        has_whole = self.is_any_above(self.select(is_whole, 1, 0), 0)
        return self.emit_branch(has_whole, correct_whole_powers, lambda: size)

    def _compute_sinusoid(self, name: str, x: Lanes) -> Lanes:
        """sin or cos, as plus or minus the sine of the distance to the nearest zero."""
        if name == "sin":
            rounded = self.fma(x, 1 / math.pi, self._rounding_offset)
            zero = rounded - self._rounding_offset
        else:
            rounded = self.fma(x, 1 / math.pi, 0.5) + self._rounding_offset
            zero = rounded - self._rounding_offset - 0.5
        angle = self._negate_if_odd(self._subtract_multiple(x, zero, _PI, parts=3), rounded)
        size, limit = self.abs(x), self._select_by_precision(10**5, 10**13)

        def reduce_large() -> Lanes:
            finite = self.select(size < math.inf, size, 0)  # `angle` is already NaN for infinity
            return self.emit_branch(
                self.is_any_above(finite, limit),
                lambda: self.select(finite > limit, self._reduce_large_angle(name, x), angle),
                lambda: angle,
            )

        r = self.emit_branch(self.is_any_above(size, limit), reduce_large, lambda: angle)
        return r * self._evaluate_series(r * r, _SIN_OVER_X, 5, 9)

    def _negate_if_odd(self, a: Lanes, rounded: Lanes) -> Lanes:
        """The lowest bit of `rounded` decides."""
        sign = self._shift_left(rounded, 8 * self.itemsize - 1)
        return self.from_bits(self.builder.xor(self.bits(a), sign))

    def _reduce_large_angle(self, name: str, x: Lanes) -> Lanes:
        """Return the angle within pi/2 of 0 whose sine is the function `name` of x."""
        if self.itemsize == 8:
            return self.libm("asin", self.libm(name, x))
        # Payne and Hanek's reduction: a float32 times 28 bits of 1/pi is an exact float64.
        wide, rest = LaneMath(self.builder, 8, self.count), 1 / _PI
        angle = Lanes(wide, self.builder.fpext(x.raw, wide.type))
        turns = wide.lift(0.25 if name == "cos" else 0)
        for bit_count in range(28, 200, 28):
            part = Fraction(math.floor(rest * 2**bit_count), 2**bit_count)
            product, rest = angle * float(part / 2), rest - part
            turns += product - wide.round(product)
            turns -= wide.round(turns)
        half_turns = turns + turns
        rounded = half_turns + wide._rounding_offset
        r = wide._negate_if_odd((half_turns - (rounded - wide._rounding_offset)) * math.pi, rounded)
        return Lanes(self, self.builder.fptrunc(r.raw, self.type))

    def sin(self, x: Lanes) -> Lanes:
        return self._compute_sinusoid("sin", x)

    def cos(self, x: Lanes) -> Lanes:
        return self._compute_sinusoid("cos", x)

    def tan(self, x: Lanes) -> Lanes:
        return self.libm("tan", x)

    def atan(self, x: Lanes) -> Lanes:
        size = self.abs(x)
        large, middling = size > 1 + math.sqrt(2), size > math.sqrt(2) - 1
        above = self.select(large, -1, self.select(middling, size - 1, size))
        s = above / self.select(large, size, self.select(middling, size + 1, 1))
        base = self.select(large, math.pi / 2, self.select(middling, math.pi / 4, 0))
        series = self._evaluate_series(s * s, _ATAN_OVER_X, 5, 12)
        return self.copysign(self.fma(s, series, base), x)

    def asin(self, x: Lanes) -> Lanes:
        return self.atan(x / self.sqrt((1 - x) * (1 + x)))

    def acos(self, x: Lanes) -> Lanes:
        return 2 * self.atan(self.sqrt((1 - x) / (1 + x)))

    def tanh(self, x: Lanes) -> Lanes:
        bias = self.limits.maxexp - 1
        biased, r = self._reduce_exp_argument(2 * self.clip(self.abs(x), 0, 20), bias)
        scale = self.from_bits(self._shift_left(biased, self.limits.nmant))
        p = r * self._evaluate_series(r, _EXPM1_OVER_X, 6, 11)
        expm1 = self.fma(scale, p, scale - 1)
        return self.copysign(expm1 / (expm1 + 2), x)

    def sinh(self, x: Lanes) -> Lanes:
        return self.libm("sinh", x)

    def cosh(self, x: Lanes) -> Lanes:
        return self.libm("cosh", x)

    def erf(self, x: Lanes) -> Lanes:
        return self.libm("erf", x)
