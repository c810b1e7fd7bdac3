"""The constants that a formula needs in order to keep its form when its columns change units."""

import math

from gpkit.algebra.normal_form import Algebra, Base, Form, Term

_TARGET_UNIT = -math.e
_UNIT_PRESERVING = ("group", "abs")


def free_scales(algebra: Algebra, form: Form) -> Form:
    """Free each exact coefficient that would change with a unit. Return `form` itself if none.

    A unit is represented by its logarithm, and the columns get incommensurable ones.
    """

    def visit_base(base: Base) -> tuple[Base, float]:
        if base[0] == "var":
            return base, math.sqrt(math.pi + base[1])
        visited = [
            visit_sum(argument, None if base[0] in _UNIT_PRESERVING else 0) for argument in base[1:]
        ]
        return (base[0], *(argument for argument, _ in visited)), visited[0][1]

    def visit_sum(terms: Form, unit: float | None) -> tuple[Form, float]:
        """Without a required `unit`, the first term with an exact coefficient sets it."""
        visited: list[Term] = []
        for factors, coefficient in terms:
            bases = [(*visit_base(base), exponent) for base, exponent in factors]
            if type(coefficient) is not float:
                term_unit = sum(base_unit * exponent for _, base_unit, exponent in bases)
                unit = term_unit if unit is None else unit
                coefficient = coefficient if abs(term_unit - unit) < 1e-9 else float(coefficient)
            visited.append((tuple((base, exponent) for base, _, exponent in bases), coefficient))
        return tuple(visited), unit or 0.0

    freed, _ = visit_sum(form, _TARGET_UNIT)
    return (
        form if count_free_numbers(freed) == count_free_numbers(form) else _rebuild(algebra, freed)
    )


def count_free_numbers(form: Form) -> int:
    count = 0
    for factors, coefficient in form:
        count += type(coefficient) is float
        for base, exponent in factors:
            count += type(exponent) is float
            count += 0 if base[0] == "var" else sum(map(count_free_numbers, base[1:]))
    return count


def _rebuild(algebra: Algebra, form: Form) -> Form:
    """Restore the normal form, which merges the constants that have become redundant."""

    def rebuild_base(base: Base) -> Base:
        return base if base[0] == "var" else (base[0], *(_rebuild(algebra, f) for f in base[1:]))

    return algebra.add(
        *(
            algebra.mul(
                (((), coefficient),), *(algebra.factor(rebuild_base(b), e) for b, e in factors)
            )
            for factors, coefficient in form
        )
    )
