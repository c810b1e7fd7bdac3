"""The kinds of gene in a mixed space."""

import math
import numbers
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

# Whole numbers pass through float64, which holds them exactly up to here.
LARGEST_INTEGER = 2**53


@dataclass(frozen=True)
class Real:
    """A number from `low` to `high`. With `log`, every decade gets the same attention."""

    low: float
    high: float
    log: bool = False

    def __post_init__(self) -> None:
        _check_range(self.low, self.high, self.log)

    def decode(self, gene: float) -> Any:
        """Return the value that `gene` stores."""
        return gene

    def encode(self, value: Any) -> float:
        """Return the gene that stores `value`."""
        return value


@dataclass(frozen=True)
class Integer(Real):
    """A whole number from `low` to `high`, both included."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(end != int(end) or abs(end) > LARGEST_INTEGER for end in (self.low, self.high)):
            raise ValueError(
                f"integer bounds must be whole and within ±2**53, not ({self.low}, {self.high})"
            )

    def decode(self, gene: float) -> Any:
        return int(gene)


class Choice:
    """One of several options of any type, in no order."""

    low, log = 0, False

    def __init__(self, options: Iterable[Any]) -> None:
        # The order of a set changes between processes, and the result would change with it.
        if isinstance(options, str | set | frozenset) or not (listed := list(options)):
            raise ValueError(f"a choice needs a list of at least one option, not {options!r}")
        # A repeated option would have two genes, and be evaluated under both.
        self.options = list({_key(option): option for option in listed}.values())
        self.high = len(self.options) - 1

    def __repr__(self) -> str:
        return f"Choice({self.options!r})"

    def decode(self, gene: float) -> Any:
        """Return the option whose index is `gene`."""
        return self.options[int(gene)]

    def encode(self, value: Any) -> float:
        """Return the index of `value` among the options."""
        # Strictest first, because 1, 1.0 and True are equal and yet may be different options.
        for same in (
            lambda option: option is value,
            lambda option: type(option) is type(value) and _equal(option, value),
            lambda option: _equal(option, value),
        ):
            for index, option in enumerate(self.options):
                if same(option):
                    return index
        raise ValueError(f"{value!r} is not one of {self.options!r}")


Gene = Real | Choice


def _key(option: Any) -> Any:
    try:
        hash(option)
    except TypeError:
        return id(option)
    return type(option), option


def _equal(first: Any, second: Any) -> bool:
    if isinstance(first, np.ndarray) or isinstance(second, np.ndarray):
        return np.array_equal(first, second)
    return bool(first == second)


def _check_range(low: Any, high: Any, log: bool) -> None:
    numeric = isinstance(low, numbers.Real) and isinstance(high, numbers.Real)
    if not (numeric and math.isfinite(float(high) - float(low)) and low <= high):
        raise ValueError(f"bounds must be finite numbers with low <= high, not ({low}, {high})")
    if log and low <= 0:
        raise ValueError(f"a log-scaled gene needs positive bounds, not ({low}, {high})")
