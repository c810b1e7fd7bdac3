"""Other choices of the constants for one family of curves.

Which constants differ between groups depends on that choice: a*(x + m) may need only a to differ,
where a*x + b needs both. The results are not in normal form, and are only for lowering to trees.
"""

import math
from collections.abc import Iterator

from gpkit.algebra.normal_form import Algebra, Form, Term


def _list_pivots(form: Form) -> list[int]:
    return [k for k, (_, value) in enumerate(form) if type(value) is float and value]


def _vary_term(algebra: Algebra, term: Term) -> Iterator[Term]:
    factors, coefficient = term
    is_free = type(coefficient) is float and bool(coefficient)
    for index, (base, exponent) in enumerate(factors):
        others = factors[:index], factors[index + 1 :]
        if base[0] == "var":
            continue
        if base[0] == "group" and is_free:  # x + k becomes 1 + x/k
            for pivot in _list_pivots(base[1]):
                ((group, _),), scale = algebra.pivoted(base[1], pivot)
                scaled = coefficient * scale ** float(exponent)
                yield (*others[0], (group, exponent), *others[1]), scaled
        if base[0] == "exp" and is_free and len(base[1]) == 1 and _list_pivots(base[1]):
            # b*exp(k*x) becomes exp(k*(x + m))
            argument = (((), math.log(abs(coefficient))), *base[1])
            shifted = ("exp", (algebra.pivoted(argument, 1),))
            yield (*others[0], (shifted, exponent), *others[1]), 1 if coefficient > 0 else -1
        for position in range(1, len(base)):
            for argument in list_parametrizations(algebra, base[position]):
                changed = (*base[:position], argument, *base[position + 1 :])
                yield (*others[0], (changed, exponent), *others[1]), coefficient


def list_parametrizations(algebra: Algebra, form: Form) -> Iterator[Form]:
    """Yield the forms that are one change away, with equal values and equally many constants."""
    if len(form) > 1 and len(pivots := _list_pivots(form)) == len(form):
        yield from ((algebra.pivoted(form, pivot),) for pivot in pivots)
    for index, term in enumerate(form):
        for changed in _vary_term(algebra, term):
            yield (*form[:index], changed, *form[index + 1 :])
