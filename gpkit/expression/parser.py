"""Read a formula into a tree, by the shunting-yard method. No text is ever run as code."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from typing import NamedTuple

from gpkit.expression.exact import exact_form
from gpkit.expression.infix import COMPARISONS, WHOLE_POWERS, infix
from gpkit.expression.names import NAMED_NUMBERS, callable_name
from gpkit.operators.table import OPCODES, OPERATORS
from gpkit.trees.nodes import (
    CONSTANT,
    FIXED,
    Node,
    Tree,
    constant,
    fixed,
    function,
    tree_of,
)

MAX_LENGTH = 100_000  # characters
MAX_NESTING = 2_000  # brackets and operators that are open at once

_TOKEN = re.compile(
    r"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    | (?P<call>\w++)\s*+\(
    | (?P<name>\w+)
    | (?P<quoted>"(?:[^"]|"")*+"|'(?:[^']|'')*+'|`(?:[^`]|``)*+`)
    | (?P<sign>\*\*|[<>=]=|\S)""",
    re.VERBOSE,
)
_TYPOGRAPHY = {"^": "**", "−": "-", "×": "*", "·": "*", "÷": "/", "≤": "<=", "≥": ">="}
_BINARY = {o.symbol: o.name for o in OPERATORS if o.symbol and o.arity == 2}
_PRECEDENCE = dict.fromkeys(COMPARISONS, 1) | {"add": 2, "sub": 2, "mul": 3, "div": 3}
_PRECEDENCE |= {"neg": 4, "pow": 5}
_LOG_BASES = {"log10": 10.0, "log2": 2.0}
_FUNCTIONS = {
    **{spelling: name for name in (*OPCODES, *_LOG_BASES) for spelling in (name, f"{name}_")},
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan")},
    **{"ln": "log", "fabs": "abs", "power": "pow", "where": "if_else"},
    **{"minimum": "min", "maximum": "max"},
}
_EXACT_ARITHMETIC: dict[str, Callable[..., float]] = {
    "mul": lambda a, b: a * b,
    "div": lambda a, b: a / b,
    "pow": lambda a, b: a * a if b == 2 else math.nan,
    "sqrt": lambda a: math.sqrt(abs(a)),
}
_POWER_NAMES = {fixed(float(power)): name for name, power in WHOLE_POWERS.items()}


class _Token(NamedTuple):
    kind: str
    text: str
    position: int

    def error(self, problem: str) -> ValueError:
        return ValueError(f"Cannot read the formula at character {self.position + 1}: {problem}")

    @property
    def shown(self) -> str:
        return "the end" if self.kind == "end" else repr(self.text[:40])


@dataclass
class _Pending:
    """An operator, call or bracket that waits for the rest of its arguments."""

    name: str  # empty for a plain bracket
    token: _Token
    precedence: int = 0  # 0 for calls and brackets
    arguments: int = 1


def _tokens(text: str) -> Iterator[_Token]:
    for match in _TOKEN.finditer(text):
        kind = str(match.lastgroup)
        yield _Token(kind, _TYPOGRAPHY.get(match[kind], match[kind]), match.start())
    yield _Token("end", "", len(text))


def _number(token: _Token) -> Node:
    value = float(token.text)
    if math.isinf(value):
        raise token.error(f"{token.shown} is too large for a float")
    return fixed(value) if token.text.isdigit() else constant(value)


def is_function(name: str) -> bool:
    return name.lower() in _FUNCTIONS


def _function_name(token: _Token) -> str:
    name = _FUNCTIONS.get(token.text.lower())
    if name is None:
        close = get_close_matches(token.text[:40], [*map(callable_name, OPCODES)], 1, 0.7)
        hint = f"Did you mean {close[0]}?" if close else "For a product, write * before '('."
        raise token.error(f"{token.shown} is not a known function. {hint}")
    return name


class _Parser:
    def __init__(self, leaf: Callable[[str, bool], Node]) -> None:
        self.leaf = leaf
        self.nodes: list[Node] = []
        self.pending: list[_Pending] = []

    def read(self, text: str) -> Tree:
        has_value = False
        for token in _tokens(text):
            has_value = self._after_value(token) if has_value else self._before_value(token)
            if len(self.pending) > MAX_NESTING:
                raise token.error(f"it is nested deeper than the limit of {MAX_NESTING:,} levels")
        return tree_of(self.nodes)

    def _before_value(self, token: _Token) -> bool:
        """Take a token where a value must start, and say whether that value is complete."""
        kind, text = token.kind, token.text
        if kind == "number":
            self.nodes.append(_number(token))
        elif kind == "quoted":
            self.nodes.append(self.leaf(text[1:-1].replace(2 * text[0], text[0]), True))
        elif kind == "name":
            is_number = text in NAMED_NUMBERS
            self.nodes.append(fixed(NAMED_NUMBERS[text]) if is_number else self.leaf(text, False))
        elif kind == "call" or text == "(":
            self.pending.append(_Pending(_function_name(token) if kind == "call" else "", token))
        elif text == "-":
            self.pending.append(_Pending("neg", token, _PRECEDENCE["neg"]))
        elif text in ("'", '"', "`"):
            raise token.error("this quote is never closed")
        elif text != "+":
            raise token.error(f"expected a number, a name or '(', but found {token.shown}")
        return kind in ("number", "quoted", "name")

    def _after_value(self, token: _Token) -> bool:
        if token.text in _BINARY:
            name = _BINARY[token.text]
            self._reduce(_PRECEDENCE[name])
            if name != "pow" and self.pending and self.pending[-1].precedence == _PRECEDENCE[name]:
                if name in COMPARISONS:
                    raise token.error("comparisons cannot be chained; use and_(a < b, b < c)")
                self._emit(self.pending.pop().name)
            self.pending.append(_Pending(name, token, _PRECEDENCE[name]))
            return False
        if token.text not in (",", ")", ""):
            hint = "Write * for a product, and put a name with spaces or signs in quotes."
            if token.text == "=":
                hint = "Give only the right-hand side of the equation."
            raise token.error(f"expected an operator, but found {token.shown}. {hint}")
        self._reduce(0)
        if token.text == ",":
            if not self.pending or not self.pending[-1].name:
                raise token.error("a comma outside a function's arguments. Write decimals as 1.5")
            self.pending[-1].arguments += 1
            return False
        if token.kind == "end" and self.pending:
            raise self.pending[-1].token.error("this '(' is never closed")
        if token.text == ")":
            if not self.pending:
                raise token.error("this ')' closes nothing")
            self._close(self.pending.pop())
        return True

    def _reduce(self, precedence: int) -> None:
        while self.pending and self.pending[-1].precedence > precedence:
            self._emit(self.pending.pop().name)

    def _close(self, call: _Pending) -> None:
        if not call.name:
            return
        arity = function("log" if call.name in _LOG_BASES else call.name)[1]
        repeats = call.arguments - 1 if call.name in ("min", "max") else 1
        if call.arguments != arity and repeats < 2:
            wanted = f"{arity} argument{'s' * (arity > 1)}"
            raise call.token.error(f"{call.token.text} takes {wanted}, not {call.arguments}")
        if call.name in _LOG_BASES:
            log = function("log")
            self.nodes += [log, fixed(_LOG_BASES[call.name]), log, function("div")]
        else:
            for _ in range(repeats):
                self._emit(call.name)

    def _emit(self, name: str) -> None:
        """Add an operator, in the shortest form that prints as it was written."""
        node, last = function(name), self.nodes[-1]
        if name == "neg" and last[0] in (CONSTANT, FIXED):
            self.nodes[-1] = (*last[:3], -last[3])
        elif exact := _exact_result(name, [*self.nodes[-node[1] :], node]):
            self.nodes[-node[1] :] = [exact]
        elif name == "pow" and last in _POWER_NAMES:
            self.nodes[-1] = function(_POWER_NAMES[last])
        else:
            self.nodes.append(node)


def _exact_result(name: str, nodes: list[Node]) -> Node | None:
    """The one exact number that these nodes spell, as `3/2` and `sqrt(2*pi)` do."""
    values = [node[3] for node in nodes[:-1] if node[0] == FIXED and exact_form(node[3])]
    if name not in _EXACT_ARITHMETIC or len(values) != nodes[-1][1]:
        return None
    value = _EXACT_ARITHMETIC[name](*values)
    if (exact := exact_form(value)) is None:
        return None
    leaf = fixed(math.copysign(exact.value, value))
    return leaf if infix(tree_of([leaf]), ()) == infix(tree_of(nodes), ()) else None


def parse(text: str, leaf: Callable[[str, bool], Node]) -> Tree:
    """Read `text`. `leaf(name, is_quoted)` gives the node that a name stands for.

    Whole numbers and pi become `FIXED` leaves, and numbers with a point or exponent `CONSTANT`.
    """
    if not isinstance(text, str):
        raise ValueError(f"A formula must be text, not {type(text).__name__}")
    if len(text) > MAX_LENGTH:
        raise ValueError(f"The formula has {len(text):,} characters; the limit is {MAX_LENGTH:,}")
    if not text.strip():
        raise ValueError("The formula is empty")
    return _Parser(leaf).read(text)
