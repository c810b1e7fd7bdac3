"""Every built-in operator, as one record each.

`value` and `partials` are written against a namespace `m` of elementary functions. Traced with
`lanes.LaneMath` they become machine code, and with a sympy namespace they become the export, so
the two cannot drift apart.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

Rule = Callable[..., Any]

TINY = 1e-9  # protected operators treat smaller magnitudes as zero, which absorbs rounding noise
MAX_EXPONENT = 80.0  # protected exponentials level off here, within the range of float32


@dataclass(frozen=True)
class Operator:
    name: str
    arity: int
    value: Rule  # (m, *arguments) -> result
    partials: Rule  # (m, result, *arguments) -> one derivative per argument
    symbol: str | None = None  # Python's infix or prefix sign; without one it prints as a call
    edge: Rule | None = None  # (numpy, *arguments) -> zero at a pole or at the domain's edge
    protects: str | None = None  # the plain operator that this one makes total


def _flat(m: Any, out: Any, *arguments: Any) -> tuple[int, ...]:
    return (0,) * len(arguments)


def _first_or_second(m: Any, first: Any) -> tuple[Any, Any]:
    return m.where(first, 1, 0), m.where(first, 0, 1)


def _clip(m: Any, a: Any, limit: float) -> Any:
    return m.max(m.min(a, limit), -limit)


# fmt: off
_PLAIN = (
    Operator("add", 2, lambda m, a, b: a + b, lambda m, out, a, b: (1, 1), "+"),
    Operator("sub", 2, lambda m, a, b: a - b, lambda m, out, a, b: (1, -1), "-"),
    Operator("mul", 2, lambda m, a, b: a * b, lambda m, out, a, b: (b, a), "*"),
    Operator("div", 2, lambda m, a, b: a / b, lambda m, out, a, b: (1 / b, -out * (1 / b)), "/",
             edge=lambda m, a, b: b),
    Operator("neg", 1, lambda m, a: -a, lambda m, out, a: (-1,), "-"),
    Operator("inv", 1, lambda m, a: 1 / a, lambda m, out, a: (-out * out,), edge=lambda m, a: a),
    Operator("square", 1, lambda m, a: a * a, lambda m, out, a: (2 * a,)),
    Operator("cube", 1, lambda m, a: a * a * a, lambda m, out, a: (3 * a * a,)),
    Operator("sqrt", 1, lambda m, a: m.sqrt(a), lambda m, out, a: (0.5 / out,),
             edge=lambda m, a: a),
    Operator("pow", 2, lambda m, a, b: m.pow(a, b),
             lambda m, out, a, b: (b * out / a, out * m.log(m.abs(a))), "**",
             edge=lambda m, a, b: m.where((b >= 0) & (b == m.round(b)), 1, a)),
    Operator("exp", 1, lambda m, a: m.exp(a), lambda m, out, a: (out,)),
    Operator("log", 1, lambda m, a: m.log(a), lambda m, out, a: (1 / a,), edge=lambda m, a: a),
    Operator("abs", 1, lambda m, a: m.abs(a), lambda m, out, a: (m.where(a < 0, -1, 1),)),
    Operator("sin", 1, lambda m, a: m.sin(a), lambda m, out, a: (m.cos(a),)),
    Operator("cos", 1, lambda m, a: m.cos(a), lambda m, out, a: (-m.sin(a),)),
    Operator("tan", 1, lambda m, a: m.tan(a), lambda m, out, a: (1 + out * out,),
             edge=lambda m, a: m.cos(a)),
    Operator("asin", 1, lambda m, a: m.asin(a), lambda m, out, a: (1 / m.sqrt(1 - a * a),),
             edge=lambda m, a: 1 - a * a),
    Operator("acos", 1, lambda m, a: m.acos(a), lambda m, out, a: (-1 / m.sqrt(1 - a * a),),
             edge=lambda m, a: 1 - a * a),
    Operator("atan", 1, lambda m, a: m.atan(a), lambda m, out, a: (1 / (1 + a * a),)),
    Operator("sinh", 1, lambda m, a: m.sinh(a), lambda m, out, a: (m.cosh(a),)),
    Operator("cosh", 1, lambda m, a: m.cosh(a), lambda m, out, a: (m.sinh(a),)),
    Operator("tanh", 1, lambda m, a: m.tanh(a), lambda m, out, a: (1 - out * out,)),
    Operator("erf", 1, lambda m, a: m.erf(a),
             lambda m, out, a: (2 / math.sqrt(math.pi) * m.exp(-a * a),)),
    Operator("min", 2, lambda m, a, b: m.min(a, b),
             lambda m, out, a, b: _first_or_second(m, a < b)),
    Operator("max", 2, lambda m, a, b: m.max(a, b),
             lambda m, out, a, b: _first_or_second(m, a > b)),
    # Truth values are 1 and 0, and any positive number counts as true.
    Operator("lt", 2, lambda m, a, b: m.where(a < b, 1, 0), _flat, "<"),
    Operator("le", 2, lambda m, a, b: m.where(a <= b, 1, 0), _flat, "<="),
    Operator("gt", 2, lambda m, a, b: m.where(a > b, 1, 0), _flat, ">"),
    Operator("ge", 2, lambda m, a, b: m.where(a >= b, 1, 0), _flat, ">="),
    Operator("eq", 2, lambda m, a, b: m.where((a <= b) & (a >= b), 1, 0), _flat, "=="),
    Operator("and", 2, lambda m, a, b: m.where((a > 0) & (b > 0), 1, 0), _flat),
    Operator("or", 2, lambda m, a, b: m.where((a > 0) | (b > 0), 1, 0), _flat),
    Operator("not", 1, lambda m, a: m.where(a > 0, 0, 1), _flat),
    Operator("if_else", 3, lambda m, test, a, b: m.where(test > 0, a, b),
             lambda m, out, test, a, b: (0, *_first_or_second(m, test > 0))),
)
# fmt: on
_BY_NAME = {operator.name: operator for operator in _PLAIN}


def _saturating(name: str) -> Operator:
    """Stop at the largest float instead of overflowing. On real numbers nothing changes."""
    plain = _BY_NAME[name]

    def value(m: Any, *arguments: Any) -> Any:
        return m.saturate(plain.value(m, *arguments))

    return Operator(f"p{name}", plain.arity, value, plain.partials, protects=name)


def _guarded(name: str, guard: Rule, guard_slope: Rule) -> Operator:
    """Apply a unary operator to an argument that `guard` has moved into its domain."""
    plain = _BY_NAME[name]

    def value(m: Any, a: Any) -> Any:
        return plain.value(m, guard(m, a))

    def partials(m: Any, out: Any, a: Any) -> tuple[Any]:
        return (plain.partials(m, out, guard(m, a))[0] * guard_slope(m, a),)

    return Operator(f"p{name}", 1, value, partials, protects=name)


def _clipped(name: str, limit: float) -> Operator:
    return _guarded(
        name, lambda m, a: _clip(m, a, limit), lambda m, a: m.where(m.abs(a) < limit, 1, 0)
    )


def _away_from_zero(name: str, value: Rule, partials: Rule, at_zero: int, guarded: int) -> Operator:
    """Give `at_zero` where the argument numbered `guarded` is tiny."""

    def safe_value(m: Any, *arguments: Any) -> Any:
        return m.where(m.abs(arguments[guarded]) > TINY, m.saturate(value(m, *arguments)), at_zero)

    def safe_partials(m: Any, out: Any, *arguments: Any) -> list[Any]:
        usable = m.abs(arguments[guarded]) > TINY
        return [m.where(usable, slope, 0) for slope in partials(m, out, *arguments)]

    return Operator(f"p{name}", _BY_NAME[name].arity, safe_value, safe_partials, protects=name)


def _capped_power(m: Any, a: Any, b: Any) -> Any:
    return m.exp(m.min(b * m.log(m.abs(a)), MAX_EXPONENT))


def _capped_power_partials(m: Any, out: Any, a: Any, b: Any) -> list[Any]:
    below_cap = b * m.log(m.abs(a)) < MAX_EXPONENT
    return [m.where(below_cap, slope, 0) for slope in _BY_NAME["pow"].partials(m, out, a, b)]


_PROTECTED = (
    *map(_saturating, ("add", "sub", "mul", "square", "cube")),
    _away_from_zero("div", _BY_NAME["div"].value, _BY_NAME["div"].partials, 1, guarded=1),
    _away_from_zero("inv", _BY_NAME["inv"].value, _BY_NAME["inv"].partials, 1, guarded=0),
    _away_from_zero("log", lambda m, a: m.log(m.abs(a)), _BY_NAME["log"].partials, 0, guarded=0),
    _away_from_zero("pow", _capped_power, _capped_power_partials, 0, guarded=0),
    _guarded("sqrt", lambda m, a: m.abs(a), lambda m, a: m.where(a < 0, -1, 1)),
    _guarded(
        "exp", lambda m, a: m.min(a, MAX_EXPONENT), lambda m, a: m.where(a < MAX_EXPONENT, 1, 0)
    ),
    _clipped("sinh", MAX_EXPONENT),
    _clipped("cosh", MAX_EXPONENT),
    _clipped("asin", 1),
    _clipped("acos", 1),
)

OPERATORS: tuple[Operator, ...] = _PLAIN + _PROTECTED
OPCODES: dict[str, int] = {operator.name: code for code, operator in enumerate(OPERATORS)}
# No float is close enough to a pole of tan to overflow it, so tan is total as it stands.
PROTECTED_FORM: dict[str, str] = {o.protects: o.name for o in _PROTECTED if o.protects}

# fmt: off
DEFAULT_FUNCTIONS = (
    "add", "sub", "mul", "div", "neg", "inv", "square", "cube", "sqrt", "pow", "exp", "log", "abs",
    "sin", "cos", "tanh", "asin", "acos", "atan",
)
# fmt: on


def opcodes(names: Iterable[str]) -> list[int]:
    """Look up operators by name, in order and without repeats."""
    if isinstance(names, str):
        raise ValueError(
            f"Give functions as a list of names, such as ['add', 'mul'], not {names!r}"
        )
    names = list(dict.fromkeys(names))
    for name in names:
        if name not in OPCODES:
            raise ValueError(f"Unknown function {name!r}. Choose from: {', '.join(OPCODES)}")
    return [OPCODES[name] for name in names]
