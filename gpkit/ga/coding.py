"""Numbers as strings of bits, in binary or Gray code, most significant bit first."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpkit.evolve.stopping import whole_number
from gpkit.ga.spaces import Bits, Integers, Reals

_MOST_BITS = 52


def to_bits(numbers: ArrayLike, width: int, gray: bool = False) -> np.ndarray:
    """Write whole numbers as `width` bits, along a new last axis."""
    given = np.asarray(numbers)
    codes = given.astype(np.int64)
    if not 1 <= width <= 63 or (codes != given).any() or (codes >> width).any():
        raise ValueError(f"expected whole numbers from 0 to 2**{width} - 1, in 1 to 63 bits")
    if gray:
        codes = codes ^ (codes >> 1)
    return (codes[..., None] >> np.arange(width)[::-1]) & 1


def from_bits(bits: ArrayLike, gray: bool = False) -> np.ndarray:
    """Read the bits along the last axis as whole numbers."""
    digits = np.asarray(list(bits) if isinstance(bits, str) else bits, dtype=np.int64)
    if digits.shape[-1] > 63 or (digits >> 1).any():
        raise ValueError("expected at most 63 bits, each 0 or 1")
    if gray:
        digits = np.bitwise_xor.accumulate(digits, axis=-1)
    return digits @ (1 << np.arange(digits.shape[-1])[::-1])


class Coded(Bits):
    """`Integers` or `Reals` that operators see as bits, and the user's functions as numbers.

    A real takes `bits` bits, 16 unless given, on an even grid that includes both bounds. An integer
    takes as few as cover its range; if there are codes to spare, some values get two.
    """

    def __init__(
        self, numbers: Integers | Reals, coding: str = "gray", bits: int | None = None
    ) -> None:
        if not isinstance(numbers, Integers | Reals):
            raise TypeError(f"only Integers and Reals can be coded, not {numbers!r}")
        if coding not in ("binary", "gray"):
            raise ValueError(f"coding must be 'binary' or 'gray', not {coding!r}")
        self.numbers, self.gray = numbers, coding == "gray"
        self.exact = isinstance(numbers, Integers)
        needed = np.array(
            [max(1, int(span).bit_length()) if self.exact else 1 for span in numbers.span]
        )
        if bits is not None:
            self.widths = np.full(numbers.length, whole_number("bits", bits, least=needed.max()))
        else:
            self.widths = needed if self.exact else np.full(numbers.length, 16)
        if self.widths.max() > _MOST_BITS:
            raise ValueError(f"a number can take at most {_MOST_BITS} bits")
        super().__init__(int(self.widths.sum()))
        self._last_codes = 2.0**self.widths - 1

    @property
    def size(self) -> float:
        return self.numbers.size if self.exact else math.prod((self._last_codes + 1).tolist())

    def decode(self, genomes: np.ndarray) -> Any:
        fields = np.split(genomes, np.cumsum(self.widths)[:-1], axis=1)
        codes = np.column_stack([from_bits(field, self.gray) for field in fields])
        low = np.broadcast_to(self.numbers.low, codes.shape)
        return self.numbers.shift(low, codes * (self.numbers.span / self._last_codes))

    def encode(self, candidates: Any) -> np.ndarray:
        offsets = self.numbers.checked(candidates) - self.numbers.low
        spans = np.where(self.numbers.span, self.numbers.span, 1)
        codes = np.rint(offsets / spans * self._last_codes)
        fields = zip(codes.T, self.widths, strict=True)
        return np.hstack([to_bits(*field, self.gray) for field in fields]).astype(np.uint8)

    def identity(self, genomes: np.ndarray) -> np.ndarray:
        return self.numbers.identity(self.decode(genomes))
