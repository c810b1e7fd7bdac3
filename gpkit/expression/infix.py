"""Lay a tree out as infix text. Subclasses of `Printer` give the notation of each language."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import repeat
from typing import NamedTuple

import numpy as np

from gpkit.expression.exact import Exact, exact_form
from gpkit.expression.names import callable_name
from gpkit.operators.python import FIRST_CODE, python_operators_in
from gpkit.operators.table import OPERATORS
from gpkit.trees.nodes import CONSTANT, FIXED, VARIABLE, Node, Tree, fold

Digits = int | Sequence[int] | None

COMPARISONS = {o.name: o.symbol for o in OPERATORS if o.symbol and o.symbol[0] in "<=>"}
# These differ from plain arithmetic only in stopping at the largest float.
SATURATING = {f"p{name}": name for name in ("add", "sub", "mul", "square", "cube")}
WHOLE_POWERS = {"square": 2, "cube": 3}


class Level(IntEnum):
    """How tightly a piece of text holds together."""

    COMPARISON = 0
    SUM = 1
    PRODUCT = 2
    POWER = 3
    ATOM = 4


class Piece(NamedTuple):
    text: str
    level: Level = Level.ATOM
    is_number: bool = False


@dataclass
class Term:
    """A signed fraction, kept open so that signs and factors can still join it."""

    above: list[Piece]
    below: list[Piece] = field(default_factory=list)
    negative: bool = False
    is_exact: bool = False


def operator_name(opcode: int, primitives: Sequence[str] = ()) -> str:
    """Opcodes past the built-in ones are classic GP's `primitives`, and then Python operators."""
    if opcode >= FIRST_CODE:
        return python_operators_in([opcode])[0].label
    extra = opcode - len(OPERATORS)
    return OPERATORS[opcode].name if extra < 0 else primitives[extra]


def digit_counts(tree: Tree, digits: Digits) -> Iterator[int | None]:
    """The significant digits of each constant in turn; None for all of them."""
    if digits is None:
        return repeat(None)
    constants, counts = np.count_nonzero(tree["op"] == CONSTANT), np.asarray(digits)
    whole = counts.size == 0 or (counts.dtype.kind in "iu" and counts.min() >= 1)
    if not whole or counts.shape not in ((), (constants,)):
        raise ValueError(
            f"digits must be a positive integer, or one for each of the {constants} constants, "
            f"not {digits!r}"
        )
    return iter(np.broadcast_to(counts, int(constants)).tolist())


def decimal(value: float, digits: int | None = None) -> str:
    """The number to so many significant digits, or with all that it takes to read it back."""
    if digits is None or not math.isfinite(value):
        return repr(value)
    rounded = float(f"{value:.{min(digits, 17) - 1}e}")
    plain = np.format_float_positional(rounded, trim="-")
    scientific = np.format_float_scientific(rounded, trim="-", exp_digits=1).replace("+", "")
    return plain if 1e-4 <= abs(rounded) < 1e6 else min(plain, scientific, key=len)


class Printer:
    """Python's notation."""

    pi = "pi"
    printed_as: Mapping[str, str] = SATURATING
    regroups_products = True  # a*(b/c) as a*b/c, which moves the result by a rounding at most
    for_reading = False  # also drop the brackets of a + (b + c), and put numbers first
    parameter_indices: Collection[int] = ()  # variables that are ordered as numbers are

    def __init__(self, names: Sequence[str], primitives: Sequence[str] = ()) -> None:
        self.names, self.primitives = names, primitives

    def print(self, tree: Tree, digits: Digits = None) -> str:
        counts = digit_counts(tree, digits)

        def visit(node: Node, arguments: list[Term]) -> Term:
            op, _, index, value = node
            if op == VARIABLE:
                is_parameter = index in self.parameter_indices
                return Term([self.variable(index)._replace(is_number=is_parameter)])
            if op in (CONSTANT, FIXED):
                size = abs(value)
                term = self.fixed(size) if op == FIXED else self.constant(size, next(counts))
                term.negative = math.copysign(1, value) < 0 and not math.isnan(value)
                return term
            name = operator_name(op, self.primitives)
            if op >= len(OPERATORS):
                return Term([self.call(name, self._closed(arguments)) if node[1] else Piece(name)])
            return self.apply(self.printed_as.get(name, name), arguments)

        return self.close(fold(tree, visit)).text

    def apply(self, name: str, terms: list[Term]) -> Term:
        if name == "neg":
            terms[0].negative ^= True
            return terms[0]
        if name in ("add", "sub"):
            terms[1].negative ^= name == "sub"
            return Term([self._sum(*terms)])
        if name == "mul":
            return self._product(*terms)
        if name in ("div", "inv"):
            return self._quotient(terms[0] if name == "div" else self.fixed(1.0), terms[-1])
        if name in WHOLE_POWERS:
            terms.append(self.fixed(float(WHOLE_POWERS[name])))
        pieces = self._closed(terms)
        if name == "pow" or name in WHOLE_POWERS:
            return Term([self.power(*pieces)])
        if name in COMPARISONS:
            return Term([self.compare(name, *pieces)])
        return Term([self.call(name, pieces)])

    def _closed(self, terms: list[Term]) -> list[Piece]:
        return [self.close(term) for term in terms]

    def _sum(self, left: Term, right: Term) -> Piece:
        sign = "-" if right.negative else "+"
        # The order of additions matters when large terms cancel, so code keeps it.
        needed = Level.SUM if self.for_reading and sign == "+" else Level.PRODUCT
        first, second = self.wrap(self.close(left), Level.SUM), self._unsigned(right)
        text = self.wrap(second, needed)
        if sign == "+" and text.startswith("-"):
            sign, text = "-", text[1:]
        return Piece(f"{first} {sign} {text}", Level.SUM)

    def _product(self, left: Term, right: Term) -> Term:
        negative = left.negative != right.negative
        if not self.regroups_products:
            first, second = self._unsigned(left), self._unsigned(right)
            text = f"{self.wrap(first, Level.PRODUCT)}*{self.wrap(second, Level.POWER)}"
            return Term([Piece(text, Level.PRODUCT)], [], negative)
        if right.is_exact and right.below:
            left, right = right, left
        left.above += right.above
        left.below += right.below
        return Term(left.above, left.below, negative)

    def _quotient(self, left: Term, right: Term) -> Term:
        negative = left.negative != right.negative
        if not self.regroups_products:
            return Term([self._unsigned(left)], [self._unsigned(right)], negative)
        above = [] if left.is_exact and left.above == [self.number("1")] else left.above
        above += right.below
        left.below += right.above
        return Term(above, left.below, negative)

    def _joined(self, factors: list[Piece]) -> Piece:
        if len(factors) <= 1:
            return factors[0] if factors else Piece("1", is_number=True)
        if self.for_reading:
            factors = sorted(factors, key=lambda factor: not factor.is_number)
        return Piece(self.times([self.wrap(f, Level.POWER) for f in factors]), Level.PRODUCT)

    def _unsigned(self, term: Term) -> Piece:
        above = self._joined(term.above)
        return self.fraction(above, self._joined(term.below)) if term.below else above

    def close(self, term: Term) -> Piece:
        piece = self._unsigned(term)
        return self.negate(piece) if term.negative else piece

    def fixed(self, size: float) -> Term:
        exact = exact_form(size)
        if exact is None:
            whole = size.is_integer() and size < 1e15
            return Term([self.number(str(int(size)) if whole else repr(size))])
        above, below = self._exact_factors(exact)
        if exact.root and above:
            above, below = [self._root(Term(above, below))], []
        elif exact.root:
            below = [self._root(Term(below))]
        # A lone 1 is written out. Over a denominator it gives way to the factors that join it.
        return Term(above if below else above or [self.number("1")], below, is_exact=True)

    def _exact_factors(self, exact: Exact) -> tuple[list[Piece], list[Piece]]:
        above, below = ([self.number(str(n))] if n > 1 else [] for n in exact[:2])
        if exact.pi_power:
            pi, power = Piece(self.pi), abs(exact.pi_power)
            factor = pi if power == 1 else self.power(pi, self.number(str(power)))
            (above if exact.pi_power > 0 else below).append(factor._replace(is_number=True))
        return above, below

    def _root(self, radicand: Term) -> Piece:
        return self.call("sqrt", [self.close(radicand)])._replace(is_number=True)

    def constant(self, size: float, digits: int | None) -> Term:
        return Term([self.number(decimal(size, digits))])

    def wrap(self, piece: Piece, needed: Level) -> str:
        return piece.text if piece.level >= needed else self.bracket(piece.text)

    # The notation.

    def variable(self, index: int) -> Piece:
        return Piece(self.names[index])

    def number(self, text: str) -> Piece:
        return Piece(text, is_number=True)

    def bracket(self, text: str) -> str:
        return f"({text})"

    def negate(self, piece: Piece) -> Piece:
        return Piece(f"-{self.wrap(piece, Level.PRODUCT)}", Level.PRODUCT)

    def times(self, factors: list[str]) -> str:
        return "*".join(factors)

    def fraction(self, above: Piece, below: Piece) -> Piece:
        text = f"{self.wrap(above, Level.PRODUCT)}/{self.wrap(below, Level.POWER)}"
        return Piece(text, Level.PRODUCT)

    def power(self, base: Piece, exponent: Piece) -> Piece:
        text = f"{self.wrap(base, Level.ATOM)}**{self.wrap(exponent, Level.ATOM)}"
        return Piece(text, Level.POWER)

    def compare(self, name: str, left: Piece, right: Piece) -> Piece:
        sides = (self.wrap(side, Level.SUM) for side in (left, right))
        return Piece(f" {COMPARISONS[name]} ".join(sides), Level.COMPARISON)

    def call(self, name: str, arguments: list[Piece]) -> Piece:
        return Piece(f"{callable_name(name)}({', '.join(piece.text for piece in arguments)})")


class ReadingPrinter(Printer):
    for_reading = True


def infix(
    tree: Tree, names: Sequence[str], primitives: Sequence[str] = (), digits: Digits = None
) -> str:
    """The tree in Python's notation, with `names` and `primitives` written as they are given."""
    return Printer(names, primitives).print(tree, digits)
