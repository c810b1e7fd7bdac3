"""Free a form's exact numbers and exponents, so that fitting can move between structures."""

from collections.abc import Callable, Container, Sequence
from typing import NamedTuple

from gpkit.algebra.normal_form import Algebra, Base, Form, Number, Term, number, var

_MAX_SHARED_EXPONENTS = 36  # more would make the fit slow and poorly determined


class ExponentRules(NamedTuple):
    """What the data allows of free exponents."""

    nonzero_columns: Container[int]
    is_positive: Callable[[Form], bool]
    shared_columns: Sequence[int] = ()  # every term gains a free power of each


def relax_form(
    algebra: Algebra, form: Form, exponents: ExponentRules | None = None, add_offsets: bool = False
) -> Form:
    """Return the same function with free coefficients and, given rules for them, free exponents.

    With `add_offsets`, every sum gains a constant term.
    """

    def create_free_power(column: int) -> Form:
        return algebra.power(algebra.apply("abs", var(column)), 0.0)

    def relax_factor(base: Base, exponent: Number) -> Form:
        if base[0] == "var":
            column = base[1]
            if exponents and column in exponents.nonzero_columns:
                return algebra.mul(var(column, exponent), create_free_power(column))
            is_free = exponents and column in algebra.positive and exponent > 0
            return var(column, float(exponent) if is_free else exponent)
        arguments = [relax_sum(argument, base[0]) for argument in base[1:]]
        if exponents and base[0] != "exp":
            is_free = type(exponent) is not int or exponents.is_positive(((((base, 1),), 1),))
            exponent = float(exponent) if is_free else exponent
        return algebra.factor((base[0], *arguments), exponent)

    def relax_term(term: Term, is_pivot: bool) -> Form:
        factors, coefficient = term
        if is_pivot:  # the factors outside this sum already set its scale
            parts = [var(b[1], e) if b[0] == "var" else relax_factor(b, e) for b, e in factors]
            return algebra.mul(*parts, number(coefficient))
        parts = [relax_factor(base, exponent) for base, exponent in factors]
        parts += [create_free_power(column) for column in shared_columns if factors]
        return algebra.mul(*parts, number(float(coefficient)))

    def relax_sum(terms: Form, operator: str) -> Form:
        exact = [k for k, (_, coefficient) in enumerate(terms) if type(coefficient) is not float]
        pivot = exact[0] if exact and operator in ("group", "log", "abs") else -1
        parts = [relax_term(term, k == pivot) for k, term in enumerate(terms)]
        if add_offsets and operator != "exp" and all(factors for factors, _ in terms):
            parts.append(number(0.0))
        return algebra.add(*parts)

    shared_columns: list[int] = []
    if exponents and (columns := exponents.shared_columns):
        term_count = sum(len(terms) for terms, _ in algebra.places(form))
        if term_count * len(columns) <= _MAX_SHARED_EXPONENTS:
            shared_columns = [column for column in columns if column in exponents.nonzero_columns]
    return relax_sum(form, "")
