"""The prior over systems: the search's prior over formulas, with shared parts priced once."""

import math
from collections.abc import Sequence

from gpkit.algebra.lowering import TreeBuilder
from gpkit.algebra.normal_form import Base, Factors, Form, Number, columns_in, shape_of
from gpkit.algebra.scale_invariance import count_free_numbers, free_scales
from gpkit.fitting.scoring.prior import compute_structure_cost
from gpkit.search.problem import Problem

TYPICAL_COMPLEXITY = 15  # nats, of one equation with its constants
_TERM_COST = 1.0
_UNIT_COEFFICIENT_COST, _EXACT_COEFFICIENT_COST = 1.0, 4.5
_LIKE_TIE_COST, _UNLIKE_TIE_COST = 0.5, 2.5  # of a coefficient that another term has
_REFERENCE_COST = 0.7  # of a part that another term has stated, plus the choice among those parts
# Most rate laws are polynomials, as the law of mass action makes them.
_DEGREE_COST = 1.5
# Beyond the search's prior: for one function of one variable, and for anything more involved.
_FUNCTION_COST, _COMPOUND_COST = 1.0, 4.5
_SATURATION_COST = 2.5  # of 1/(k + x**n) beyond that of x**n: rates level off
_NATURAL_UNIT_COST = 2.0  # of a factor such as exp(x), which omits the constant of a unit
# That a rate is proportional to its own state, as for any population, is stated once.
_PER_CAPITA_COST = 1.5
# That a state is an angle is stated once. Its sines and cosines are then as plain as its powers.
_ANGLE_COST, _WAVE_COST, _ANGLE_POWER_COST = 2.0, 0.7, 1.0


def is_monomial(factors: Factors) -> bool:
    """Whether every factor is a positive whole power of a variable."""
    return all(base[0] == "var" and type(power) is int and power > 0 for base, power in factors)


def _list_angles(base: Base, exponent: Number) -> list[int]:
    """The variables in a sine or cosine of a plain sum or difference of them."""
    is_wave = base[0] in ("sin", "cos") and type(exponent) is int and exponent > 0
    if is_wave and all(
        len(factors) == 1
        and is_monomial(factors)
        and factors[0][1] == abs(value) == 1
        and type(value) is int
        for factors, value in base[1]
    ):
        return sorted(columns_in(base[1]))
    return []


def _find_saturating_power(base: Base, exponent: Number) -> Number | None:
    """The n of a factor 1/(a + b*x**n) with positive a and b."""
    if base[0] == "group" and exponent == -1 and type(exponent) is int:
        match base[1]:
            case (((), offset), (((("var", _), power),), gain)) if min(offset, gain, power) > 0:
                return power
    return None


def _is_simple(base: Base, exponent: Number, state_count: int) -> bool:
    """Whether it is a power of one variable, or one function of a multiple of it."""
    match base:
        case ("var", _):
            return True
        case (name, ((((("var", column), 1),), scale),)):
            # Angles are in radians, so a scaled wave of a state mostly imitates a polynomial.
            is_scaled_wave = name in ("sin", "cos") and type(scale) is float
            return exponent == 1 and not (is_scaled_wave and column < state_count)
    return False


def _is_per_capita(form: Form, state: int) -> bool:
    """Whether a sum of several terms has `state` as a common factor."""
    return len(form) > 1 and all(dict(factors).get(("var", state), 0) >= 1 for factors, _ in form)


def compute_reference_cost(stated_count: int) -> float:
    """The cost of repeating one of `stated_count` parts."""
    return _TERM_COST + _REFERENCE_COST + 0.5 * math.log(stated_count)


class SystemPrior:
    """Costs in nats, without the values of the constants."""

    def __init__(self, problem: Problem, state_count: int) -> None:
        self._state_count = state_count
        self._column_count, self._algebra = problem.feature_count, problem.algebra
        self._builder, self._costs = TreeBuilder(), dict[int, float]()

    def _compute_factor_cost(self, base: Base, exponent: Number) -> float:
        choice_cost = math.log(self._column_count)
        if is_monomial(((base, exponent),)):
            return choice_cost + _DEGREE_COST * exponent
        if angles := _list_angles(base, exponent):
            return (
                len(angles) * (choice_cost + _DEGREE_COST)
                + _WAVE_COST
                + _DEGREE_COST * (exponent - 1)
            )
        form: Form = ((((base, exponent),), 1.0),)
        if (shape := shape_of(form)) not in self._costs:
            tree = self._builder.build(((form[0][0], 1),))
            is_implicit = count_free_numbers(free_scales(self._algebra, form)) > count_free_numbers(
                form
            )
            cost = compute_structure_cost(tree, self._column_count)
            is_simple = _is_simple(base, exponent, self._state_count)
            cost += _FUNCTION_COST if is_simple else _COMPOUND_COST
            if power := _find_saturating_power(base, exponent):
                cost = choice_cost + _DEGREE_COST * min(power, 2) + _SATURATION_COST
            self._costs[shape] = cost + _NATURAL_UNIT_COST * is_implicit
        return self._costs[shape]

    def compute_cost(self, forms: Sequence[Form]) -> float:
        """The cost of the right-hand sides together."""
        total, stated_terms, stated_factors = 0.0, set[int](), set[int]()
        angles, powered, coefficient_shapes = set[int](), set[int](), dict[float, int]()
        has_all_states, terms = len(forms) == self._state_count, []
        for state, form in enumerate(forms):
            is_per_capita = has_all_states and _is_per_capita(form, state)
            total += _PER_CAPITA_COST * is_per_capita
            saving = self._compute_factor_cost(("var", state), 1) * is_per_capita
            terms += [(*term, saving) for term in form]
        for factors, coefficient, saving in terms:
            cost = _TERM_COST - saving
            for factor in factors:
                factor_cost = self._compute_factor_cost(*factor)
                if factor[0][0] == "var":
                    powered.add(factor[0][1])
                else:
                    angles.update(_list_angles(*factor))
                    if (shape := shape_of((((factor,), 1),))) in stated_factors:
                        factor_cost = min(factor_cost, compute_reference_cost(len(stated_factors)))
                    stated_factors.add(shape)
                cost += factor_cost
            if (shape := shape_of(((factors, 1),))) in stated_terms:
                cost = min(cost, compute_reference_cost(len(stated_terms)))
            stated_terms.add(shape)
            if type(coefficient) is not float:
                cost += _UNIT_COEFFICIENT_COST if abs(coefficient) == 1 else _EXACT_COEFFICIENT_COST
            elif abs(coefficient) in coefficient_shapes:
                is_like = coefficient_shapes[abs(coefficient)] == shape
                cost += _LIKE_TIE_COST if is_like else _UNLIKE_TIE_COST
            else:
                coefficient_shapes[abs(coefficient)] = shape
            total += cost
        return total + _ANGLE_COST * len(angles) + _ANGLE_POWER_COST * len(angles & powered)
