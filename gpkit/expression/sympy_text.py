"""A formula as text for `sympy.sympify`, written without importing sympy."""

import math
import re
from collections.abc import Sequence
from typing import ClassVar

from gpkit.expression.infix import SATURATING, Piece, Term
from gpkit.expression.tracing import Condition, TracingPrinter
from gpkit.operators.table import OPERATORS
from gpkit.trees.nodes import VARIABLE, Node, Tree, constant, fold, function, tree_of

_MAX_LENGTH = 10_000_000
_LARGE_EXPONENT = 100
_SAME_NAMES = "sqrt exp log sin cos tan asin acos atan sinh cosh tanh erf"
# sympify reads E, N, S, gamma, test and some 900 more names as its own, but none that look so.
_PLAIN_SYMBOL = re.compile(r"[a-z][0-9]*|[A-DF-HJ-MPRT-Z]|[A-Za-z]_[A-Za-z0-9]+")


def with_whole_exponentials(tree: Tree) -> Tree:
    """Write exp(u) as 2.718...**u where u holds a large constant term.

    Whenever sympy rebuilds exp(-k*(t - 1.7e9)), as `lambdify` and pickling do, it takes out the
    factor exp(1.7e9*k), which no float can hold. It leaves powers of a float alone.
    """
    nodes: list[Node] = []
    rewritten: list[int] = []  # where the arguments of those exponentials start

    def visit(node: Node, parts: list[tuple[int, float, bool]]) -> tuple[int, float, bool]:
        """Where the subtree starts, a bound on its constant term, and whether it is a number."""
        nodes.append(node)
        if not parts:
            return len(nodes) - 1, abs(node[3]) * (node[0] != VARIABLE), node[0] != VARIABLE
        starts, offsets, are_numbers = zip(*parts, strict=True)
        name, offset = OPERATORS[node[0]].name if node[0] < len(OPERATORS) else "", 0.0
        name = SATURATING.get(name, name)
        if name in ("add", "sub", "neg"):
            offset = sum(offsets)
        elif name == "mul" and any(are_numbers):
            offset = offsets[0] * offsets[1]
        elif name == "div" and are_numbers[1] and offsets[1]:
            offset = offsets[0] / offsets[1]
        elif name == "exp" and offsets[0] > _LARGE_EXPONENT:
            rewritten.append(starts[0])
            nodes[-1] = function("pow")
        return starts[0], offset, all(are_numbers)

    fold(tree, visit)
    for start in sorted(rewritten, reverse=True):
        nodes.insert(start, constant(math.e))
    return tree_of(nodes)


class _SympyPrinter(TracingPrinter):
    both, either = "({}) & ({})", "({}) | ({})"
    functions: ClassVar = {name: name for name in _SAME_NAMES.split()} | {
        name: name.capitalize() for name in ("abs", "min", "max")
    }

    def apply(self, name: str, terms: list[Term]) -> Term:
        term = super().apply(name, terms)
        if term.above and len(term.above[-1].text) > _MAX_LENGTH:
            raise ValueError(
                f"With its protection written out, the formula passes {_MAX_LENGTH:,} characters. "
                "Export it to Python instead"
            )
        return term

    def variable(self, index: int) -> Piece:
        name = self.names[index]

        return Piece(name if _PLAIN_SYMBOL.fullmatch(name) else f"Symbol({name!r})")

    def number(self, text: str) -> Piece:
        return super().number("oo" if text == "inf" else text)

    def where(self, condition: Condition, a: str, b: str) -> Piece:
        return Piece(f"Piecewise(({a}, {condition.text}), ({b}, True))")


def sympy_text(tree: Tree, names: Sequence[str]) -> str:
    printer = _SympyPrinter(names)
    if "pi" in names:  # under lambdify the column would take the number's place
        printer.pi = repr(math.pi)
    return printer.print(with_whole_exponentials(tree))
