"""Read units with Pint, and reduce them to vectors of exponents."""

import math
import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np
lazy import pint

from gpkit.constraints.units.text import check_unambiguous, rewrite_unit_text
from gpkit.expression.formula import ColumnFinder
from gpkit.expression.inputs import no_such_column
from gpkit.trees.nodes import Floats

_IN_HEADER = re.compile(r"[^(\[]+[(\[](.*)[)\]]\s*")
_POWER_TOWER = re.compile(r"[\d⁰¹²³⁴-⁹][\s).]*(\*\*|\^|[⁻⁰¹²³⁴-⁹]{2})")  # 9**9**9 would take hours
_MAX_TEXT_LENGTH = 100
_ROUNDING = 1e-9


@cache
def _get_registry() -> Any:
    return pint.UnitRegistry()


def read_units(
    given: Any, names: Sequence[str], target: str, from_file: Mapping[str, str]
) -> dict[str, str]:
    """The `units` argument, as the unit of each column that has one, and of the target."""
    units = _assign_units(given, names, target, from_file)
    # Checked here and not in `Units`, which must also read the units of saved models.
    for name, text in {**from_file, **units}.items():
        if name in (*names, target):
            _parse_exponents(name, text, refuse_ambiguous=True)
    return units


def _assign_units(
    given: Any, names: Sequence[str], target: str, from_file: Mapping[str, str]
) -> dict[str, str]:
    all_names = [*names, target]
    if target in names:
        raise ValueError(f"The target and a column are both named {target!r}. Rename one.")
    if isinstance(given, str) and given == "header":
        in_headers = {n: found[1] for n in all_names if (found := _IN_HEADER.fullmatch(n))}
        if not (units := {**in_headers, **from_file}):
            raise ValueError("No header holds a unit, as 'T (K)' or 'T [K]' would")
        return units
    if not isinstance(given, Mapping):
        raise ValueError(f"units must be 'header' or a dict such as {{'x0': 'm'}}, not {given!r}")
    find, units = ColumnFinder(all_names), {}
    for name, unit in given.items():
        if (column := find(str(name), False)) is None and name != "y":
            raise no_such_column(str(name), all_names)
        units[target if column is None else all_names[column]] = unit
    if target not in units and target not in from_file:
        raise ValueError(f"units must give the unit of the target, {target!r}; '' is none")
    return units


def _parse_exponents(name: str, text: Any, refuse_ambiguous: bool = False) -> dict[str, float]:
    """The powers of the named units in a text. A temperature scale counts as its differences."""
    problem = f"Cannot read {text!r} as the unit of {name!r}"
    if not isinstance(text, str) or len(text) > _MAX_TEXT_LENGTH or _POWER_TOWER.search(text):
        raise ValueError(f"{problem}. Give a short text, such as 'm/s**2'")
    registry, rewritten = _get_registry(), rewrite_unit_text(text)
    try:
        if refuse_ambiguous:
            check_unambiguous(name, rewritten, registry)
        unit = registry.parse_units(rewritten)
        difference = registry.Quantity(1, unit) - registry.Quantity(0, unit)
        difference.to_base_units()
    except Exception as error:  # Pint raises many kinds, some without a message
        raise ValueError(f"{problem}: {error or 'it is malformed'}") from None
    return dict(difference.unit_items())


class Units:
    """A unit is a vector of powers of the units that the table names, such as km, N and s."""

    def __init__(self, units: Mapping[str, str], names: Sequence[str], target: str) -> None:
        registry = _get_registry()
        powers = [_parse_exponents(name, units.get(name, "")) for name in (*names, target)]
        named = list(dict.fromkeys(unit for own in powers[::-1] for unit in own))
        vectors = np.array([[own.get(unit, 0) for unit in named] for own in powers], float)
        self.columns, self.target, self.one = vectors[:-1], vectors[-1], np.zeros(len(named))
        self.symbols = [registry.get_symbol(unit) for unit in named]
        kinds = [dict(registry.get_dimensionality(unit)) for unit in named]
        bases = sorted({base for kind in kinds for base in kind})
        table = [[kind.get(base, 0) for base in bases] for kind in kinds]
        self.dimensions = np.array(table, float).reshape(len(named), len(bases))
        sizes = [math.log(abs(registry.get_root_units(unit)[0])) for unit in named]
        self._meanings = np.column_stack([self.dimensions, sizes])
        self.offset_scales = [
            name
            for name, own in zip((*names, target), powers, strict=True)
            if list(own.values()) == [1]
            and next(iter(own)).startswith("delta_")
            and not units[name].startswith(("delta_", "Δ"))
        ]
        self.has_offset = np.array([name in self.offset_scales for name in (*names, target)])

    def are_equal(self, a: Floats, b: Floats) -> bool:
        """N is the same as kg*m/s**2, but km is not the same as m."""
        return a is b or np.abs((a - b) @ self._meanings).max() < _ROUNDING

    def has_dimension(self, unit: Floats) -> bool:
        return bool(np.abs(unit @ self.dimensions).max(initial=0) > _ROUNDING)

    def format_unit(self, unit: Floats, digits: int = 15) -> str:
        """As Pint reads it; empty for a pure number."""
        if self.are_equal(unit, self.one):
            return ""
        pairs = list(zip(self.symbols, unit.tolist(), strict=True))
        above = [
            _format_power(symbol, power, digits) for symbol, power in pairs if power > _ROUNDING
        ]
        below = [
            _format_power(symbol, -power, digits) for symbol, power in pairs if power < -_ROUNDING
        ]
        return "/".join(["*".join(above) or "1", *below])


def _format_power(symbol: str, power: float, digits: int) -> str:
    fraction = Fraction(power).limit_denominator(12)
    if abs(fraction - power) > _ROUNDING:
        return f"{symbol}**{power:.{digits}g}"
    if fraction.denominator > 1:
        return f"{symbol}**({fraction})"
    return symbol if fraction == 1 else f"{symbol}**{fraction}"
