"""The numbers that people write exactly: small fractions, with pi and square roots."""

import math
from bisect import bisect_left, bisect_right
from functools import cache
from itertools import product
from typing import NamedTuple


class Exact(NamedTuple):
    """The positive number numerator / denominator * pi**pi_power, or its square root."""

    numerator: int
    denominator: int
    pi_power: int = 0
    root: bool = False

    @property
    def value(self) -> float:
        radicand = self.numerator / self.denominator * math.pi**self.pi_power
        return math.sqrt(radicand) if self.root else radicand

    @property
    def rarity(self) -> float:
        """About the logarithm of how many numbers are at least as simple."""
        fraction = math.log(self.numerator * self.denominator)
        return 1.5 * fraction + 2 * abs(self.pi_power) + 3 * self.root


@cache
def _table() -> tuple[list[float], list[Exact]]:
    small, round_ones = range(1, 10), (1, 2, 3, 4, 5, 6, 8, 9, 12, 15, 16, 32, 64)
    numbers = [Exact(p, 1) for p in range(1, 101)]
    # People write 0.8, not 4/5.
    numbers += [Exact(p, q) for p, q in product(small, (*small, 12, 16, 32)) if q != 5]
    numbers += [Exact(*n) for n in product(round_ones, round_ones, (-2, -1, 1, 2))]
    numbers += [Exact(p, q, k, True) for p, q, k in product(small, small, (-1, 0, 1))]
    simplest: dict[float, Exact] = {}
    for number in sorted(numbers, key=lambda number: number.rarity):
        simplest.setdefault(round(math.log(number.value), 11), number)
    ordered = sorted(simplest.values(), key=lambda number: number.value)
    return [number.value for number in ordered], ordered


def exact_between(low: float, high: float) -> list[Exact]:
    values, numbers = _table()
    return numbers[bisect_left(values, low) : bisect_right(values, high)]


def exact_form(value: float) -> Exact | None:
    """The exact number that equals `abs(value)` to rounding, if there is one."""
    matches = exact_between(abs(value) * (1 - 1e-15), abs(value) * (1 + 1e-15))
    return matches[0] if matches else None
