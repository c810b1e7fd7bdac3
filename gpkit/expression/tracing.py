"""Write an operator out in another language, by calling its record's `value` on pieces of text."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from gpkit.expression.infix import Level, Piece, Printer, Term, decimal
from gpkit.operators.table import OPCODES, OPERATORS
from gpkit.trees.interpreter import interpret_tree
from gpkit.trees.nodes import VARIABLE, Node, Tree, constant, fold, tree_of


@dataclass
class Condition:
    printer: TracingPrinter
    text: str
    operands: tuple[str, ...]  # if one of these is NaN, so is the choice

    def __and__(self, other: Condition) -> Condition:
        return self._join(self.printer.both, other)

    def __or__(self, other: Condition) -> Condition:
        return self._join(self.printer.either, other)

    def _join(self, form: str, other: Condition) -> Condition:
        operands = tuple(dict.fromkeys(self.operands + other.operands))
        return Condition(self.printer, form.format(self.text, other.text), operands)


def _arithmetic(name: str, reflected: bool = False) -> Callable[[_Text, Any], _Text]:
    def method(self: _Text, other: Any) -> _Text:
        terms = [Term([self.piece]), Term([self.m.lift(other)])]
        result = Printer.apply(self.m.printer, name, terms[::-1] if reflected else terms)
        return _Text(self.m, self.m.printer.close(result))

    return method


def _comparison(sign: str) -> Callable[[_Text, Any], Condition]:
    def method(self: _Text, other: Any) -> Condition:
        sides = [self.piece, self.m.lift(other)]
        text = f" {sign} ".join(self.m.printer.wrap(side, Level.SUM) for side in sides)
        operands = tuple(side.text for side in sides if not side.is_number)
        return Condition(self.m.printer, text, operands)

    return method


@dataclass
class _Text:
    m: _TextMath
    piece: Piece

    __add__, __sub__, __mul__ = _arithmetic("add"), _arithmetic("sub"), _arithmetic("mul")
    __truediv__, __rtruediv__ = _arithmetic("div"), _arithmetic("div", reflected=True)
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))


@dataclass
class _TextMath:
    """The namespace `m` of the operator records."""

    printer: TracingPrinter

    def __getattr__(self, name: str) -> Callable[..., _Text]:
        return partial(self._call, name)

    def _call(self, name: str, *arguments: Any) -> _Text:
        return _Text(self, self.printer.call(name, [*map(self.lift, arguments)]))

    def lift(self, value: Any) -> Piece:
        if isinstance(value, _Text):
            return value.piece
        term = self.printer.fixed(float(abs(value)))
        term.negative = value < 0
        return self.printer.close(term)._replace(is_number=True)

    def where(self, condition: Condition, a: Any, b: Any) -> _Text:
        return _Text(self, self.printer.where(condition, self.lift(a).text, self.lift(b).text))


class TracingPrinter(Printer):
    """A language with a few functions of its own, in which every other operator is written out."""

    functions: ClassVar[Mapping[str, str]]  # the spelling of each name that the language has
    both: str  # templates that join two conditions
    either: str

    def where(self, condition: Condition, a: str, b: str) -> Piece:
        raise NotImplementedError

    def traced(self, name: str, arguments: list[Piece]) -> Piece:
        m = _TextMath(self)
        return OPERATORS[OPCODES[name]].value(m, *(_Text(m, piece) for piece in arguments)).piece

    def compare(self, name: str, left: Piece, right: Piece) -> Piece:
        return self.call(name, [left, right])

    def call(self, name: str, arguments: list[Piece]) -> Piece:
        if name in self.functions:
            return super().call(self.functions[name], arguments)
        return arguments[0] if name == "saturate" else self.traced(name, arguments)


class FloatPrinter(TracingPrinter):
    """For machines: every number is a float, and every operation keeps its place."""

    regroups_products = False
    not_finite: ClassVar[Mapping[str, str]]  # the spellings of inf and nan

    def print(self, tree: Tree, digits: Any = None) -> str:
        return super().print(with_numbers_worked_out(tree))

    def fixed(self, size: float) -> Term:
        return self.constant(size, None)

    def constant(self, size: float, digits: int | None) -> Term:
        text = decimal(size)
        return Term(
            [Piece(self.not_finite[text]) if text in self.not_finite else self.number(text)]
        )


def with_numbers_worked_out(tree: Tree) -> Tree:
    """Replace each part without variables by its value: languages differ over 1/0 and (-1)**0.5."""
    nodes: list[Node] = []

    def visit(node: Node, are_numbers: list[bool]) -> bool:
        nodes.append(node)
        is_number = node[0] != VARIABLE and all(are_numbers)
        if is_number and node[1]:
            value = interpret_tree(tree_of(nodes[-1 - node[1] :]), np.zeros((1, 0)))[0]
            nodes[-1 - node[1] :] = [constant(float(value))]
        return is_number

    fold(tree, visit)
    return tree_of(nodes)
