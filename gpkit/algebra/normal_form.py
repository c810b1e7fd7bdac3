"""A normal form for formulas: sums of products of powers. Building one simplifies.

Forms are nested tuples. A float in them is a constant still to be fitted; an int or a Fraction is
exact. Python's own arithmetic keeps the two apart.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from fractions import Fraction
from functools import lru_cache, partial
from typing import Any

import numpy as np

from gpkit.operators.python import parity_of, record_of
from gpkit.trees.evaluate import evaluate
from gpkit.trees.nodes import CONSTANT, FIXED, VARIABLE, Node, Tree, fixed, fold, function, tree_of

Number = Any  # int, Fraction or float; type checkers cannot follow abs() through that union
Base = tuple[Any, ...]  # ("var", column), ("group", form), or (operator's name, *forms)
Factors = tuple[tuple[Base, Number], ...]  # each base with its exponent, sorted
Term = tuple[Factors, Number]
Form = tuple[Term, ...]  # sorted; zero is the empty sum
Put = Callable[[Form], Form]

HALF = Fraction(1, 2)
ONE: Form = (((), 1),)
_POWERS: dict[str, Number] = {"inv": -1, "square": 2, "cube": 3, "sqrt": HALF}
_PARITIES = {
    **dict.fromkeys(("sin", "tan", "asin", "atan", "sinh", "tanh", "erf"), -1),
    **dict.fromkeys(("cos", "cosh", "abs"), 1),
}
_UNDOES = {("log", "exp"), ("sin", "asin"), ("cos", "acos"), ("tan", "atan")}


def number(value: Number) -> Form:
    return (((), value),) if value or type(value) is float else ()


def var(column: int, exponent: Number = 1) -> Form:
    return ((((("var", column), exponent),), 1),)


def without(items: tuple[Any, ...], place: int) -> tuple[Any, ...]:
    return items[:place] + items[place + 1 :]


def value_of(form: Form) -> Number | None:
    """The number that a form is, if it is one."""
    if not form:
        return 0
    return form[0][1] if len(form) == 1 and not form[0][0] else None


def columns_in(form: Form) -> set[int]:
    columns: set[int] = set()
    for factors, _ in form:
        for (name, *parts), _ in factors:
            columns.update(parts if name == "var" else set().union(*map(columns_in, parts)))
    return columns


def shape_of(form: Form) -> int:
    """A hash that ignores the values of free constants, and is the same in every process."""
    total = 0
    for factors, coefficient in form:
        product = 0
        for base, exponent in factors:
            name, *parts = base
            inner = parts if name == "var" else [*map(shape_of, parts), *name.encode()]
            product += hash((*inner, 0.1 if type(exponent) is float else 3 * float(exponent)))
        total += hash((product, 0.1 if type(coefficient) is float else 3 * float(coefficient)))
    return hash(total)


@lru_cache(maxsize=1024)
def exact(value: float) -> Number:
    """A fixed leaf's value as a small fraction. Any other, such as pi, is free again."""
    fraction = Fraction(value).limit_denominator(64)
    return _tidy(fraction) if float(fraction) == value else value


def _tidy(value: Number) -> Number:
    if type(value) is float:
        return value
    top, bottom = value.as_integer_ratio()
    if bottom == 1:
        return top if abs(top) <= 1000 else float(top)
    return value if abs(top) < 10 and (bottom < 10 or bottom in (12, 16, 32)) else float(value)


def nearest_whole(value: Number) -> int:
    if value != value:
        raise ArithmeticError("a constant is undefined")  # `round` would raise a ValueError
    return round(float(value))


def ratio(a: Number, b: Number) -> Number:
    return a / b if float in (type(a), type(b)) else _tidy(Fraction(a) / b)


class Algebra:
    """Operations on forms. They raise ArithmeticError where a constant is undefined.

    `positive` names the variables known to be so, which lets roots of products be split.
    """

    def __init__(self, positive: Iterable[int] = (), swap_waves: bool = True) -> None:
        self.positive = frozenset(positive)
        self.swap_waves = swap_waves  # whether a sine may become a cosine, and the reverse

    def add(self, *forms: Form) -> Form:
        total: dict[Factors, Number] = {}
        for form in forms:
            for factors, coefficient in form:
                total[factors] = (
                    _tidy(total[factors] + coefficient) if factors in total else coefficient
                )
        return tuple(sorted(term for term in total.items() if term[1] or type(term[1]) is float))

    def scale(self, form: Form, by: Number) -> Form:
        """Multiply each term, whatever that does to the count of constants."""
        return tuple([(factors, _tidy(coefficient * by)) for factors, coefficient in form])

    def sub(self, a: Form, b: Form) -> Form:
        return self.add(a, self.scale(b, -1))

    def mul(self, *forms: Form) -> Form:
        exponents: dict[Base, Number] = {}
        growth: list[Form] = []
        coefficient: Number = 1
        for form in forms:
            if not form:
                return ()
            factors, scale = self._as_term(form)
            coefficient = _tidy(coefficient * scale)
            for base, exponent in factors:
                if base[0] == "exp":
                    growth.append(self.mul(base[1], number(exponent)))
                else:
                    exponents[base] = (
                        _tidy(exponents[base] + exponent) if base in exponents else exponent
                    )
        if merged := growth and self.add(*growth):
            exponents["exp", merged] = 1
        kept = [pair for pair in exponents.items() if pair[1] or type(pair[1]) is float]
        return self._as_form(tuple(sorted(kept)), coefficient)

    def _as_term(self, form: Form) -> Term:
        """Wrap a sum as one factor. One of its coefficients is then redundant, and moves out."""
        if len(form) == 1:
            return form[0]
        if all(coefficient < 0 for _, coefficient in form):
            factors, scale = self._as_term(self.scale(form, -1))
            return factors, -scale
        if any(type(coefficient) is not float for _, coefficient in form):
            return ((("group", form), 1),), 1
        pivot = next((k for k, (factors, value) in enumerate(form) if factors and value), 0)
        return self.pivoted(form, pivot)

    def pivoted(self, form: Form, pivot: int) -> Term:
        """A sum as one factor, scaled so that the term at `pivot` has the coefficient 1 or -1."""
        factors, coefficient = form[pivot]
        rest = self.scale(without(form, pivot), ratio(1, abs(coefficient)))
        group = self.add(rest, ((factors, 1 if coefficient > 0 else -1),))
        return ((("group", group), 1),), abs(coefficient)

    def _as_form(self, factors: Factors, coefficient: Number) -> Form:
        if len(factors) == 1 and factors[0][0][0] == "group" and _is_one(factors[0][1]):
            inner = factors[0][0][1]
            exact_terms = sum(type(value) is not float for _, value in inner)
            if exact_terms < 2 or _is_one(abs(coefficient)):  # no constant is added by spreading it
                return self.scale(inner, coefficient)
        return ((factors, coefficient),)

    def is_positive(self, base: Base) -> bool:
        if base[0] == "var":
            return base[1] in self.positive
        if base[0] == "group":
            return all(
                value > 0 and all(self.is_positive(b) or _is_even(e) for b, e in factors)
                for factors, value in base[1]
            )
        return base[0] in ("exp", "abs", "cosh", "acos")

    def power(self, form: Form, p: Number) -> Form:
        if _is_one(p):
            return form
        if not form or (not p and type(p) is not float):
            return ONE if p == 0 else number(int(0.0**p))
        factors, coefficient = self._as_term(form)
        if type(p) is int:
            exact_power = type(coefficient) is not float and abs(p) < 64
            scale = _tidy(Fraction(coefficient) ** p) if exact_power else float(coefficient) ** p
            return self.mul(((tuple([(b, _tidy(e * p)) for b, e in factors]), scale),))
        split = [(base, e) for base, e in factors if self.is_positive(base) or type(e) is not int]
        unsure = tuple([pair for pair in factors if pair not in split])
        parts: list[Form] = [((tuple([(base, _tidy(e * p)) for base, e in split]), 1),)]
        if not _is_one(abs(coefficient)):
            parts.append(number(float(abs(coefficient)) ** float(p)))
        if coefficient < 0 and not unsure:
            raise ArithmeticError("a fractional power of a negative number")
        negatable = len(unsure) == 1 and unsure[0][0][0] == "group" and not _is_even(unsure[0][1])
        if len(unsure) == 1 and (coefficient >= 0 or negatable):
            base, e = unsure[0]
            if coefficient < 0:
                base = ("group", self.scale(base[1], -1))
            if _is_even(e) and not _is_even(_tidy(e * p)):
                base = ("abs", self._as_form(((base, 1),), 1))
            parts.append(((((base, _tidy(e * p)),), 1),))
        elif unsure:
            inner = self._as_form(unsure, -1 if coefficient < 0 else 1)
            parts.append(((((("group", inner), p),), 1),))
        return self.mul(*parts)

    def apply(self, name: str, *arguments: Form) -> Form:
        """Any operator, or "group", applied to forms."""
        a = arguments[0]
        if name in ("add", "sub", "mul"):
            return getattr(self, name)(*arguments)
        if name == "div":
            return self.mul(a, self.power(arguments[1], -1))
        if name in ("neg", "group"):
            return self.scale(a, -1) if name == "neg" else a
        if name in _POWERS:
            return self.power(a, _POWERS[name])
        values = [value_of(argument) for argument in arguments]
        if name == "pow" and values[1] is not None:
            return self.power(a, values[1])
        if name == "pow" and type(values[0]) is float and values[0] > 0:
            return self._exp(self.mul(arguments[1], number(math.log(values[0]))))
        if None not in values:
            return _folded(name, values)
        if name == "exp":
            return self._exp(a)
        if len(a) == 1 and len(a[0][0]) == 1 and _is_one(a[0][1]) and _is_one(a[0][0][0][1]):
            inner = a[0][0][0][0]
            if (name, inner[0]) in _UNDOES:
                return inner[1]
        if (parity := _PARITIES.get(name) or parity_of(name)) and a[-1][1] < 0:
            return self.scale(self.apply(name, self.scale(a, -1)), parity)
        special = {"log": self._log, "abs": self._abs}.get(name)
        if special and len(a) == 1:
            return special(*a[0])
        if name in ("sin", "cos") and not a[0][0] and type(a[0][1]) is float:
            return self._wave(name, a[1:], a[0][1])
        return _call(name, *arguments)

    def _exp(self, form: Form) -> Form:
        parts, rest = [], []
        for factors, coefficient in form:
            if not factors:
                parts.append(number(math.exp(coefficient)))
            elif len(factors) == 1 and factors[0][0][0] == "log" and _is_one(factors[0][1]):
                parts.append(self.power(factors[0][0][1], coefficient))
            else:
                rest.append((factors, coefficient))
        return self.mul(*parts, _call("exp", tuple(rest)) if rest else ONE)

    def _log(self, factors: Factors, coefficient: Number) -> Form:
        if type(coefficient) is float and coefficient:
            plain = self.apply("log", self._as_form(factors, 1 if coefficient > 0 else -1))
            return self.add(plain, number(math.log(abs(coefficient))))
        first = factors[0][1]
        all_free = all(type(e) is float for _, e in factors)
        lone_power = len(factors) == 1 and not _is_one(first) and not _is_even(first)
        if _is_one(coefficient) and first and (all_free or lone_power):
            rest = [(base, ratio(e, first)) for base, e in factors[1:]]
            inner = self._as_form(((factors[0][0], 1), *rest), 1)
            return self.mul(self.apply("log", inner), number(first))
        return _call("log", ((factors, coefficient),))

    def _abs(self, factors: Factors, coefficient: Number) -> Form:
        known = tuple([(b, e) for b, e in factors if self.is_positive(b) or _is_even(e)])
        unsure = tuple([pair for pair in factors if pair not in known])
        return self.mul(
            ((known, coefficient),), _call("abs", self._as_form(unsure, 1)) if unsure else ONE
        )

    def _wave(self, name: str, angle: Form, phase: float) -> Form:
        """Take whole quarter turns out of the phase, so that it may turn out to be zero."""
        step = 1 if self.swap_waves else 2
        quarters = step * nearest_whole(phase / (step * math.pi / 2))
        turn = (quarters + (name == "cos")) % 4
        angle = self.add(angle, number(phase - quarters * math.pi / 2))
        return self.scale(_call("cos" if turn % 2 else "sin", angle), -1 if turn > 1 else 1)

    def of_tree(self, tree: Tree, leaves: Mapping[int, Form] | list[Form] | None = None) -> Form:
        """Simplify a tree. `leaves`, if given, stand in for its variables."""

        def visit(node: Node, arguments: list[Form]) -> Form:
            op, _, column, value = node
            if op == VARIABLE:
                return var(column) if leaves is None else leaves[column]
            if op in (CONSTANT, FIXED):
                if not math.isfinite(value):
                    raise ArithmeticError("a constant is not finite")
                return number(value if op == CONSTANT else exact(value))
            return self.apply(record_of(op).name, *arguments)

        return fold(tree, visit)

    def factor(self, base: Base, exponent: Number = 1) -> Form:
        """One factor as a form, simplified anew."""
        plain = var(base[1]) if base[0] == "var" else self.apply(*base)
        return self.power(plain, exponent)

    def places(self, form: Form, put: Put = lambda form: form) -> Iterator[tuple[Form, Put]]:
        """Each sum in a form, outermost first, with a function that replaces it in the whole."""

        def put_argument(t: int, f: int, a: int, argument: Form) -> Form:
            factors, coefficient = form[t]
            base, exponent = factors[f]
            changed = self.factor((*base[:a], argument, *base[a + 1 :]), exponent)
            term = self.mul(((without(factors, f), coefficient),), changed)
            return put(self.add(without(form, t), term))

        yield form, put
        for t, (factors, _) in enumerate(form):
            for f, (base, _) in enumerate(factors):
                for a in range(1, len(base) if base[0] != "var" else 0):
                    yield from self.places(base[a], partial(put_argument, t, f, a))


def _is_one(value: Number) -> bool:
    return type(value) is int and value == 1


def _is_even(value: Number) -> bool:
    return type(value) is int and value % 2 == 0


def _call(name: str, *arguments: Form) -> Form:
    return (((((name, *arguments), 1),), 1),)


def _folded(name: str, values: list[Any]) -> Form:
    tree = tree_of([*(fixed(float(value)) for value in values), function(name)])
    result = float(evaluate(tree, np.empty((1, 0)))[0])
    if not math.isfinite(result):
        raise ArithmeticError(f"{name} is undefined there")
    return number(result if float in map(type, values) else exact(result))
