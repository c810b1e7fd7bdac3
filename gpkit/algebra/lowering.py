"""Lower a normal form to a short tree, using only the operators allowed."""

import math
from collections.abc import Iterable, Sequence

from gpkit.algebra.normal_form import HALF, Algebra, Base, Factors, Form, Number, value_of
from gpkit.operators.python import is_python
from gpkit.operators.table import OPCODES
from gpkit.trees.nodes import CONSTANT, Node, Tree, constant, fixed, function, tree_of, variable

Nodes = list[Node]


class MissingOperatorError(ArithmeticError):
    """The form needs an operator that is not allowed."""


def _leaf(value: Number) -> Nodes:
    if not math.isfinite(value):
        raise OverflowError("a constant is not finite")
    return [constant(value) if type(value) is float else fixed(float(value))]


class TreeBuilder:
    """With `log_means`, the data has a further column of centred log|x| for each variable.

    Free powers of variables are then lowered to one exponential of those columns, which is several
    times faster to fit and better conditioned.
    """

    def __init__(self, functions: Iterable[str] = OPCODES, log_means: Sequence[float] = ()) -> None:
        self.nodes = {name: function(name) for name in functions}
        self.log_means = list(log_means)

    def build(self, form: Form) -> Tree:
        return tree_of(self._sum(form))

    def _call(self, name: str, *arguments: Nodes) -> Nodes:
        if name not in self.nodes and not is_python(name):
            raise MissingOperatorError(name)
        nodes = [node for argument in arguments for node in argument]
        return [*nodes, self.nodes.get(name) or function(name)]

    def _sum(self, form: Form) -> Nodes:
        if not form:
            return _leaf(0)
        # Start with a positive term, and end with the constant unless it is the 1 in 1 + x.
        terms = sorted(form, key=lambda t: (t[1] < 0, bool(t[0]) == (type(form[0][1]) is int)))
        nodes = self._term(*terms[0])
        for factors, coefficient in terms[1:]:
            if (coefficient < 0 or "add" not in self.nodes) and "sub" in self.nodes:
                nodes = self._call("sub", nodes, self._term(factors, -coefficient))
            else:
                nodes = self._call("add", nodes, self._term(factors, coefficient))
        return nodes

    def _term(self, factors: Factors, coefficient: Number) -> Nodes:
        free = type(coefficient) is float
        above: list[Nodes] = []
        if free and self.log_means:
            factors, coefficient, above = self._through_logs(factors, coefficient)
        roots = [
            (b, 1 if e > 0 else -1) for b, e in factors if type(e) is not float and abs(e) == HALF
        ]
        if len(roots) > 1:
            side = 1 if any(e > 0 for _, e in roots) else -1
            radicand = (tuple((base, e * side) for base, e in roots), 1)
            others = [pair for pair in factors if pair[0] not in dict(roots)]
            factors = (*others, (("group", (radicand,)), side * HALF))
        divides = "div" in self.nodes or "inv" in self.nodes
        below = []
        for base, exponent in sorted(factors, key=lambda pair: pair[0][0] != "var"):
            if divides and exponent < 0 and type(exponent) is not float:
                below.append(self._power(base, -exponent))
            else:
                above.append(self._power(base, exponent))
        negate = not free and coefficient == -1 and bool(above) and "neg" in self.nodes
        if negate:
            above[0] = self._call("neg", above[0])
        elif free or coefficient != 1 or not (above or (below and "inv" in self.nodes)):
            above.insert(0, _leaf(coefficient))
        if below and above and "div" in self.nodes:
            return self._call("div", self._product(above), self._product(below))
        return self._product([*above, self._call("inv", self._product(below))] if below else above)

    def _through_logs(self, factors: Factors, scale: float) -> tuple[Factors, float, list[Nodes]]:
        rest: list[tuple[Base, Number]] = []
        exponent: Nodes = []
        for base, power in factors:
            column = _magnitude_of(base) if type(power) is float else None
            if column is None or math.isnan(self.log_means[column]):
                rest.append((base, power))
            else:
                scale *= math.exp(power * self.log_means[column])
                part = [constant(power), variable(len(self.log_means) + column), self.nodes["mul"]]
                exponent += [*part, self.nodes["add"]] if exponent else part
        return tuple(rest), scale, [self._call("exp", exponent)] if exponent else []

    def _product(self, parts: list[Nodes]) -> Nodes:
        nodes = parts[0]
        for part in parts[1:]:
            nodes = self._call("mul", nodes, part)
        return nodes

    def _base(self, base: Base) -> Nodes:
        if base[0] == "var":
            return [variable(base[1])]
        if base[0] == "group":
            return self._sum(base[1])
        if base[0] == "probe":  # a constant with a tag, by which to find its derivative
            return [(CONSTANT, 0, base[1], base[2])]
        return self._call(base[0], *map(self._sum, base[1:]))

    def _power(self, base: Base, exponent: Number) -> Nodes:
        nodes = self._base(base)
        if type(exponent) is not float:
            name = {1: "", 2: "square", 3: "cube", HALF: "sqrt"}.get(exponent)
            if name == "" or name in self.nodes:
                return self._call(name, nodes) if name else nodes
        if "pow" in self.nodes:
            return self._call("pow", nodes, _leaf(exponent))
        if type(exponent) is int and 0 < exponent <= 12:
            if exponent % 2 == 0 and "square" in self.nodes:
                return self._call("square", self._power(base, exponent // 2))
            return self._call("mul", self._power(base, exponent - 1), nodes)
        if type(exponent) is not float and exponent > 0 and exponent % 1 == HALF:
            return self._call("sqrt", self._power(base, int(2 * exponent)))
        return self._call("exp", self._call("mul", _leaf(exponent), self._call("log", nodes)))


def _magnitude_of(base: Base) -> int | None:
    """The column, if the base is a variable or the absolute value of one."""
    if base[0] == "abs" and len(base[1]) == 1 and value_of(base[1]) is None:
        factors, coefficient = base[1][0]
        if len(factors) == 1 and factors[0][1] == 1 and coefficient == 1:
            base = factors[0][0]
    return base[1] if base[0] == "var" else None


def simplify(tree: Tree, positive: Iterable[int] = ()) -> Tree:
    """An equal tree, no longer than the given one, wherever that one is defined."""
    try:
        simpler = TreeBuilder().build(Algebra(positive).of_tree(tree))
    except ArithmeticError, RecursionError:
        return tree
    return simpler if len(simpler) <= len(tree) else tree
