"""Other ways to write the same function, one identity at a time."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import combinations, permutations

from gpkit.algebra.normal_form import (
    HALF,
    ONE,
    Algebra,
    Factors,
    Form,
    Term,
    number,
    ratio,
    without,
)


def _rest(form: Form, *places: int) -> Form:
    return tuple(term for place, term in enumerate(form) if place not in places)


def _times(algebra: Algebra, form: Form, by: Form) -> Form:
    """Multiply out."""
    return algebra.add(*[algebra.mul((a,), (b,)) for a in form for b in by])


def _pulled_out(algebra: Algebra, form: Form, divisor: Term) -> Form:
    inner = _times(algebra, form, algebra.power((divisor,), -1))
    if type(divisor[1]) is float:  # c/c is exactly 1
        inner = tuple((f, round(c) if abs(abs(c) - 1) < 1e-14 else c) for f, c in inner)
    return algebra.mul((divisor,), inner)


def _common(terms: list[Term]) -> Factors:
    shared = dict(terms[0][0])
    for factors, _ in terms[1:]:
        shared = {
            base: min(shared[base], e, key=abs)
            for base, e in factors
            if base in shared and shared[base] * e > 0
        }
    return tuple(shared.items())


def _factorings(algebra: Algebra, form: Form) -> Iterator[Form]:
    """Pull out what some terms share: factors, a coefficient, or the whole of one term."""
    everyone = tuple(range(len(form)))
    holders: dict[object, list[int]] = {}
    for place, (factors, coefficient) in enumerate(form):
        for key in (*(base for base, _ in factors), round(math.log(abs(coefficient) or 1), 1)):
            holders.setdefault(key, []).append(place)
    for places in dict.fromkeys([everyone, *map(tuple, holders.values())]):
        if len(places) > 1:
            terms, rest = [form[place] for place in places], _rest(form, *places)
            common, coefficients = _common(terms), [abs(c) for _, c in terms]
            scales = [1, *coefficients] if len(terms) < 5 else [1, min(coefficients)]
            divisors = [(common, scale) for scale in dict.fromkeys(scales) if scale]
            divisors += [(f, abs(c)) for f, c in terms if c and len(terms) < 4]
            for divisor in dict.fromkeys(divisors):
                if divisor != ((), 1):
                    yield algebra.add(rest, _pulled_out(algebra, tuple(terms), divisor))


def _expansions(algebra: Algebra, form: Form) -> Iterator[Form]:
    """Multiply a bracket out, turn its sign, or move the factors outside it in."""
    for t, (factors, coefficient) in enumerate(form):
        for f, (base, exponent) in enumerate(factors):
            if base[0] != "group":
                continue
            others = without(factors, f)
            if exponent in (1, 2) and type(exponent) is int:
                inner = base[1] if exponent == 1 else _times(algebra, base[1], base[1])
                yield algebra.add(
                    without(form, t), _times(algebra, inner, ((others, coefficient),))
                )
            if type(exponent) is int:
                flipped = ((((("group", algebra.scale(base[1], -1)), exponent),), 1),)
                outer: Form = ((others, -coefficient if exponent % 2 else coefficient),)
                yield algebra.add(without(form, t), algebra.mul(outer, flipped))
            if type(exponent) is float and others:
                continue
            for moved in [((), abs(coefficient)), *(((pair,), 1) for pair in others)]:
                if all(algebra.is_positive(b) or abs(exponent) == 1 for b, _ in moved[0]):
                    inner = _times(algebra, base[1], algebra.power((moved,), ratio(1, exponent)))
                    outer = algebra.mul(((others, coefficient),), algebra.power((moved,), -1))
                    if type(coefficient) is float and not moved[0]:
                        outer = ((others, 1 if coefficient > 0 else -1),)
                    powered = ((((("group", inner), exponent),), 1),)
                    yield algebra.add(without(form, t), algebra.mul(outer, powered))


def _common_denominators(algebra: Algebra, form: Form) -> Iterator[Form]:
    below = {(b, e) for factors, _ in form for b, e in factors if e < 0 and b[0] == "group"}
    for base, exponent in sorted(below) if 1 < len(form) < 6 else ():
        if type(exponent) is int:
            inverse, above = ((((base, -exponent),), 1),), []
            for term in form:
                if (base, exponent) in term[0]:
                    above.append(algebra.mul((term,), inverse))
                else:
                    above.append((term,))
                    for _ in range(-exponent):
                        above[-1] = _times(algebra, above[-1], base[1])
            yield algebra.mul(algebra.add(*above), algebra.power(inverse, -1))


def _completed_squares(algebra: Algebra, form: Form) -> Iterator[Form]:
    """a*u**2 + b*u = a*(u + b/2a)**2 - b**2/4a, where the last term may cancel another."""
    present = {factors for factors, _ in form}
    for i, j in permutations(range(len(form)), 2) if len(form) < 9 else ():
        if not form[i][1]:
            continue
        relative = algebra.mul((form[j],), algebra.power((form[i],), -1), number(HALF))
        if len(relative) != 1 or not any(e < 0 for _, e in relative[0][0]):
            continue
        u = tuple((base, -e) for base, e in relative[0][0] if e < 0)
        last = algebra.mul((form[i],), relative, relative, number(-1))
        if len(last) == 1 and (last[0][0] in present or not last[0][0]):
            bracket = algebra.add(((u, 1),), algebra.mul(relative, ((u, 1),)))
            outside = algebra.mul((form[i],), algebra.power(((u, 1),), -2))
            square = algebra.mul(outside, algebra.power(bracket, 2))
            yield algebra.add(_rest(form, i, j), square, last)


def _identities(algebra: Algebra, form: Form) -> Iterator[Form]:
    """Double and half angles, sin**2 + cos**2 = 1, and tanh as a logistic curve."""
    for t, (factors, coefficient) in enumerate(form):
        for f, (base, exponent) in enumerate(factors):
            options: list[Form] = []
            if base[0] in ("sin", "cos") and type(exponent) is int:
                other = "cos" if base[0] == "sin" else "sin"
                sign, half = (1 if other == "sin" else -1), algebra.scale(base[1], HALF)
                if exponent == 2:
                    double = algebra.apply("cos", algebra.scale(base[1], 2))
                    options.append(algebra.sub(ONE, algebra.factor((other, base[1]), 2)))
                    options.append(algebra.add(number(HALF), algebra.scale(double, sign * HALF)))
                elif exponent == 1 and base[0] == "cos":
                    for name, by in (("sin", -2), ("cos", 2)):
                        square = algebra.scale(algebra.factor((name, half), 2), by)
                        options.append(algebra.add(number(-by // 2), square))
            elif base[0] == "tanh" and exponent == 1:
                below = algebra.add(ONE, algebra.apply("exp", algebra.scale(base[1], 2)))
                options.append(algebra.sub(ONE, algebra.scale(algebra.power(below, -1), 2)))
            elif base[0] == "abs":  # often equal on the data, which the caller checks
                options += [algebra.power(algebra.scale(base[1], s), exponent) for s in (1, -1)]
            for option in options:
                others = ((without(factors, f), coefficient),)
                yield algebra.add(without(form, t), _times(algebra, option, others))


def _merged_pairs(algebra: Algebra, form: Form) -> Iterator[Form]:
    """Two logarithms as one, and a sine and a cosine as one wave."""
    for i, j in combinations(range(len(form)), 2):
        shared = tuple(pair for pair in form[i][0] if pair in form[j][0])
        own = [pair for k in (i, j) for pair in form[k][0] if pair not in shared]
        if len(form[i][0]) != len(form[j][0]) or len(own) != 2 or {e for _, e in own} != {1}:
            continue
        (first, _), (second, _), a, b = *own, form[i][1], form[j][1]
        if first[0] == second[0] == "log" and a:
            product = algebra.mul(first[1], algebra.power(second[1], ratio(b, a)))
            merged = algebra.scale(algebra.apply("log", product), a)
        elif (first[0], second[0]) == ("cos", "sin") and first[1] == second[1]:
            wave = algebra.apply("sin", algebra.add(first[1], number(math.atan2(a, b))))
            merged = algebra.scale(wave, math.hypot(a, b))
        else:
            continue
        yield algebra.add(_rest(form, i, j), _times(algebra, merged, ((shared, 1),)))


def _absorbed_offsets(algebra: Algebra, form: Form) -> Iterator[Form]:
    """a*log(u) + b = a*log(exp(b/a)*u), where a coefficient of u may then turn out to be 1."""
    for i, j in permutations(range(len(form)), 2):
        (factors, a), (others, b) = form[i], form[j]
        for f, (base, exponent) in enumerate(factors):
            if base[0] == "log" and exponent == 1 and without(factors, f) == others and a:
                merged = algebra.apply("log", algebra.scale(base[1], math.exp(b / a)))
                yield algebra.add(_rest(form, i, j), algebra.mul(merged, ((others, a),)))


Rule = Callable[[Algebra, Form], Iterator[Form]]
REGROUPING: tuple[Rule, ...] = (_factorings, _expansions, _merged_pairs, _absorbed_offsets)
# These lengthen a formula at first, and pay when a coefficient then turns out to be zero.
CANCELLING: tuple[Rule, ...] = (_completed_squares, _identities, _common_denominators)


def rewrites(algebra: Algebra, form: Form, rules: tuple[Rule, ...]) -> Iterator[Form]:
    for inner, put in algebra.places(form):
        for rule in rules:
            with suppress(ArithmeticError):
                yield from map(put, rule(algebra, inner))
