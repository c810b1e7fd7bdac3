"""Trees as sympy expressions, made by calling each operator's own `value` with sympy functions.

Left to itself, sympy rewrites what it is given in ways that hold for real numbers and fail for
floats: exp(k*(t - 1.7e9)) becomes 0*exp(k*t). It also takes exponential time over nested
Piecewise. So each operator sees placeholders for its compound arguments, and the arguments are
put back without evaluation.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cmp_to_key, partial
from typing import Any

import sympy
from sympy.functions.elementary.piecewise import ExprCondPair
from sympy.utilities.lambdify import implemented_function

from gpkit.expression.exact import exact_form
from gpkit.expression.infix import SATURATING
from gpkit.expression.sympy_text import with_whole_exponentials
from gpkit.operators.table import OPERATORS
from gpkit.trees.nodes import CONSTANT, FIXED, VARIABLE, Node, Tree, fold

Expr = Any

_SUMS, _PRODUCTS = ("add", "sub", "neg"), ("mul", "div", "inv")
_LARGE_OFFSET = 1000  # beyond this, the order of a sum's terms costs digits
_CHAIN_KINDS = dict.fromkeys(_SUMS, sympy.Add) | dict.fromkeys(("mul", "div"), sympy.Mul)
_MIN_CHAIN_LENGTH = 8


def _float(value: float) -> Expr:
    """With 17 digits, since lambdify prints a float only to the precision that it was made with."""
    return sympy.Float(repr(value), 17) if math.isfinite(value) else sympy.Float(value)


def _exact(value: float) -> Expr:
    exact = exact_form(value)
    if exact is None:
        return sympy.Integer(value) if value.is_integer() and abs(value) < 1e15 else _float(value)
    size = sympy.Rational(exact.numerator, exact.denominator) * sympy.pi**exact.pi_power
    return (sympy.sqrt(size) if exact.root else size) * (1 if value > 0 else -1)


class _Branch(ExprCondPair):
    def __new__(cls, value: Expr, condition: Expr) -> Expr:
        return sympy.Tuple.__new__(cls, value, condition)


class Piecewise(sympy.Piecewise):  # sympy's printers go by the name of the class
    """A Piecewise that keeps its shape when it is rebuilt, as `lambdify` and `subs` do.

    sympy's own unfolds any Piecewise in its conditions, slowly, and carries 1/x into a branch
    that is 0, which `lambdify` cannot print. Where neither can happen, sympy's own is returned.
    """

    is_Function = False  # or sympy.latex fails on its powers

    def __new__(cls, *branches: Expr, **options: Any) -> Expr:
        conditions = [condition for _, condition in branches]
        is_settled = conditions[0] in (True, False)
        if is_settled or not (any(map(_is_nested, conditions)) or any(b[0] == 0 for b in branches)):
            return sympy.Piecewise(*map(tuple, branches), **options)
        return sympy.Basic.__new__(cls, *(_Branch(*branch) for branch in branches))

    def _eval_power(self, exponent: Expr) -> None:
        return None


def _is_nested(condition: Expr) -> bool:
    parts = [condition] if isinstance(condition, sympy.Basic) else []
    while parts and not isinstance(parts[-1], sympy.Piecewise):
        parts += parts.pop().args
    return bool(parts)


class _SympyMath:
    """The namespace `m` of the operator records."""

    abs, min, max = sympy.Abs, sympy.Min, sympy.Max

    def __init__(self, real: Callable[[Expr], Expr]) -> None:
        self.real = real

    def __getattr__(self, name: str) -> Callable[[Expr], Expr]:
        return lambda a: self.real(getattr(sympy, name)(a))

    def log(self, a: Expr) -> Expr:
        return self.real(-sympy.oo if a.is_zero else sympy.log(a))

    def saturate(self, a: Expr) -> Expr:
        return a

    def where(self, condition: Expr, a: Expr, b: Expr) -> Expr:
        if isinstance(condition, sympy.And | sympy.Or):
            # Under lambdify these fail when one side is an array and the other a number.
            first, second = condition.args
            inner = self.where(second, a, b)
            a, b = (inner, b) if isinstance(condition, sympy.And) else (a, inner)
            return sympy.Piecewise((a, first), (b, True), evaluate=False)
        return sympy.Piecewise((a, condition), (b, True))

    def pow(self, a: Expr, b: Expr) -> Expr:
        # An exact power of a number could have more digits than there is memory.
        return a ** (b.evalf(17) if a.is_number and b.is_number and abs(b) > 64 else b)


@dataclass
class _Chain:
    """The operands of a long sum or product, which is built only once they are all known.

    sympy sorts all the operands again for each one added, which would take quadratic time.
    """

    kind: type
    args: list[Expr]
    sign: int = 1


def _get_chain_length(argument: Expr, kind: type) -> int:
    argument_kind = argument.kind if isinstance(argument, _Chain) else type(argument)
    return len(argument.args) if argument_kind is kind else 0


class SympyBuilder:
    """`rules` build the calls of operators that are not built in, by opcode."""

    def __init__(self, names: Sequence[str], rules: Mapping[int, Callable[..., Expr]]) -> None:
        self.names, self.rules = names, rules
        self.placeholders: dict[Expr, Expr] = {}
        self.held: dict[Expr, Expr] = {}
        # In the code that lambdify writes, a column named pi or e would take the number's place.
        named = {"pi": sympy.pi, "e": sympy.E}
        self.shadowed = {named[name]: _float(float(named[name])) for name in named if name in names}

    def visit(self, node: Node, arguments: list[Expr]) -> Expr:
        op, _, index, value = node
        if op == VARIABLE:
            return sympy.Symbol(self.names[index])
        if op in (CONSTANT, FIXED):
            return self._real(_exact(value) if op == FIXED else _float(value))
        if op not in self.rules and (chain := self._extend_chain(op, arguments)) is not None:
            return chain
        arguments = [self.close_chain(argument) for argument in arguments]
        if op in self.rules:
            return self._real(
                self.rules[op](*(a if a.is_Atom else self._hold(a) for a in arguments))
            )
        operator = OPERATORS[op]
        name = SATURATING.get(operator.name, operator.name)
        operands = [self._hold(a) if self._is_fragile(name, a) else a for a in arguments]
        if name in ("div", "inv"):
            operands[-1] = self._divisor(operands[-1])
        if self._hold(sympy.nan) in (operands[:1] if name == "if_else" else operands):
            return self._hold(sympy.nan)  # sympy refuses to compare it
        return self._real(operator.value(_SympyMath(self._real), *operands))

    def _extend_chain(self, op: int, arguments: list[Expr]) -> Expr | None:
        """Apply the operator by appending to its longest argument. None if that is no chain."""
        name = SATURATING.get(OPERATORS[op].name, OPERATORS[op].name)
        if (kind := _CHAIN_KINDS.get(name)) is None:
            return None
        lengths = [_get_chain_length(a, kind) for a in arguments[: 1 if name == "div" else 2]]
        if max(lengths) < _MIN_CHAIN_LENGTH:
            return None
        index = lengths.index(max(lengths))
        chain = arguments[index]
        if not isinstance(chain, _Chain):
            chain = _Chain(kind, list(chain.args))
        if name == "neg" or (name == "sub" and index == 1):
            chain.sign = -chain.sign
        if name != "neg":
            operand = self.close_chain(arguments[1 - index])
            operand = self._hold(operand) if self._is_fragile(name, operand) else operand
            if operand == self._hold(sympy.nan):
                return operand
            sign = -chain.sign if name == "sub" and index == 0 else chain.sign
            operand = 1 / self._divisor(operand) if name == "div" else operand
            chain.args.append(operand if sign > 0 else -operand)
        return chain

    def close_chain(self, value: Expr) -> Expr:
        """Build the sum or product of a chain. Return any other value as it is."""
        if not isinstance(value, _Chain):
            return value
        result = value.kind(*value.args)
        return self._real(result if value.sign > 0 else -result)

    def _is_fragile(self, operator: str, argument: Expr) -> bool:
        if argument.is_Atom or argument.is_number:
            return False
        is_long_product = _get_chain_length(argument, sympy.Mul) >= _MIN_CHAIN_LENGTH
        if is_long_product and operator in ("div", "inv", "neg"):
            return True  # sympy would rebuild it, in quadratic time where these nest
        if operator in _SUMS:
            offset, terms = argument.as_coeff_add()
            return len(terms) == 1 and bool(abs(offset) > _LARGE_OFFSET)
        return argument.is_Add or operator not in _PRODUCTS

    def _divisor(self, a: Expr) -> Expr:
        if a.is_zero:  # sympy's 1/0 has no sign
            return 1 / self._hold(sympy.oo)
        return self._hold(a) if a.has(sympy.exp) else a  # exp(-u) can overflow where exp(u) > 0

    def _real(self, result: Expr) -> Expr:
        """Give numbers the range of floats, and no complex values."""
        result = result.xreplace(self.shadowed)
        if not result.is_number:
            return result.xreplace({sympy.zoo: self._hold(sympy.oo)})
        number = complex(sympy.oo if result is sympy.zoo else result)
        value = math.nan if number.imag else number.real
        if not math.isfinite(value):
            return self._hold(_float(value))
        is_short = not result.has(sympy.Float) and sympy.count_ops(result) < 8
        return result if (is_short and 1e-15 < abs(value) < 1e15) or result == 0 else _float(value)

    def _hold(self, shallow: Expr) -> Expr:
        if shallow not in self.placeholders:
            self.placeholders[shallow] = placeholder = sympy.Dummy()
            self.held[placeholder] = self.restore(shallow)
        return self.placeholders[shallow]

    def restore(self, shallow: Expr) -> Expr:
        """Put the held arguments back. This recurses only as deep as one operator's formula."""
        if shallow.is_Atom or not shallow.has(sympy.Dummy, sympy.Piecewise):
            return self.held.get(shallow, shallow)
        kind, parts = shallow.func, [self.restore(part) for part in shallow.args]
        if kind is ExprCondPair:
            return _Branch(*parts)
        if kind is sympy.Piecewise:
            kind = Piecewise
        if kind is sympy.Pow and isinstance(parts[0], sympy.Piecewise):
            parts[0] = sympy.Basic.__new__(Piecewise, *parts[0].args)
        if kind in (sympy.Add, sympy.Mul):  # in sympy's own order, so that == works
            numbers = [part for part in parts if part.is_Number]
            others = [part for part in parts if not part.is_Number]
            parts = numbers + sorted(others, key=cmp_to_key(sympy.Basic.compare))
        result = kind(*parts, evaluate=False)
        hash(result)  # cached now, one level at a time, it never recurses through a deep tree
        return result


def to_sympy(tree: Tree, names: Sequence[str], rules: Mapping[int, Callable[..., Expr]]) -> Expr:
    builder = SympyBuilder(names, rules)
    return builder.restore(builder.close_chain(fold(with_whole_exponentials(tree), builder.visit)))


def named_call(name: str, function: Callable[..., Any]) -> Callable[..., Expr]:
    """A sympy function for which `lambdify` finds the implementation."""
    return implemented_function(name, partial(function))
