"""The functions that the library's features may hold, beside powers of variables."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from gpkit.algebra.normal_form import Algebra, Form, number
from gpkit.expression import Expression
from gpkit.search.library.templates import (
    Domain,
    Trait,
    UnaryTemplate,
    list_templates,
)
from gpkit.search.problem import Problem
from gpkit.trees.nodes import Floats

_SCALES_AND_COSTS = ((1.0, 0), (4.0, 0.3), (0.3, 0.5), (16.0, 0.8))  # of an argument's mean size
_CENTRE_DECILES = np.arange(1, 10, 2)
_ANGLE_SPAN, _MODERATE_MAGNITUDE = (0.5, 1000), (0.2, 700)
_SUM_COST, _MAX_SPREAD_RATIO = 0.3, 1e3  # differences are more common than sums
_PAIRED_COUNT, _PAIR_DISCOUNT = 40, 0.2  # the cheapest functions are also multiplied in pairs
# Lower than the parts of the user's own functions would cost.
_CUSTOM_COST, _SCALED_CUSTOM_COST = 0.5, 0.8


class Argument(NamedTuple):
    form: Form
    values: Floats
    cost: float


class BasisFunction(NamedTuple):
    cost: float
    template: UnaryTemplate
    argument: Argument
    second_factor: BasisFunction | None = None

    @property
    def is_common(self) -> bool:
        """Whether it is a power, or a common function of variables as they are."""
        is_unscaled = all(
            len(f) == 1 and f[0][1] == 1 and type(c) is int for f, c in self.argument.form
        )
        is_common = Trait.COMMON in self.template.traits and not self.second_factor
        return self.template.text in ("1", "u", "1/u") or (is_unscaled and is_common)


def create_pairwise_sums(algebra: Algebra, variables: list[Argument]) -> list[Argument]:
    spreads = [variable.values.std() for variable in variables]
    return [
        Argument(join(a.form, b.form), a.values + sign * b.values, a.cost + b.cost + cost)
        for (a, a_spread), (b, b_spread) in combinations(zip(variables, spreads, strict=True), 2)
        for sign, join, cost in ((-1, algebra.sub, 0), (1, algebra.add, _SUM_COST))
        if 1 / _MAX_SPREAD_RATIO < a_spread / b_spread < _MAX_SPREAD_RATIO
    ]


def _apply_in_natural_units(
    templates: Sequence[UnaryTemplate], u: Argument, is_compound: bool
) -> Iterator[BasisFunction]:
    low, high = u.values.min(), u.values.max()
    # Roots and logarithms of a power would repeat those of its variable.
    is_power = is_compound and len(u.form) == len(u.form[0][0]) == 1
    suits = {
        Domain.POSITIVE: low >= 0 and not is_power,
        Domain.SIGNED: low < 0 < high and not is_power,
        Domain.ANGLE: _ANGLE_SPAN[0] < high - low < _ANGLE_SPAN[1],
        Domain.SUM: len(u.form) > 1,
        Domain.MODERATE: _MODERATE_MAGNITUDE[0] < max(high, -low) < _MODERATE_MAGNITUDE[1],
    }
    suited = (template for template in templates if template.domain and suits[template.domain])
    return (BasisFunction(u.cost + template.costs[is_compound], template, u) for template in suited)


def _apply_in_data_units(
    algebra: Algebra, templates: Sequence[UnaryTemplate], u: Argument
) -> Iterator[BasisFunction]:
    magnitude, spread = float(np.abs(u.values).mean()), float(u.values.std()) or 1.0
    for scale, cost in _SCALES_AND_COSTS:
        gain = scale / magnitude
        scaled = u._replace(form=algebra.scale(u.form, gain), values=u.values * gain)
        for template in templates:
            if template.scaled_cost:
                yield BasisFunction(u.cost + template.scaled_cost + cost, template, scaled)
    for centre in np.unique(np.sort(u.values)[len(u.values) * _CENTRE_DECILES // 10]).tolist():
        form = algebra.scale(algebra.add(u.form, number(-centre)), 2 / spread)
        centred = u._replace(form=form, values=(u.values - centre) * 2 / spread)
        for template in templates:
            if template.centred_cost:
                yield BasisFunction(u.cost + template.centred_cost, template, centred)


def _list_custom_templates(problem: Problem) -> Iterator[UnaryTemplate]:
    for body in problem.custom_operators:
        if len(body.names) == 1:
            python = body.python_operators
            text = python[0].name if python else str(Expression(body.tree, ["u"]))
            yield UnaryTemplate(
                text, scaled_cost=_SCALED_CUSTOM_COST, centred_cost=_SCALED_CUSTOM_COST
            )


def list_basis_functions(
    problem: Problem, variables: list[Argument], compounds: list[Argument]
) -> list[BasisFunction]:
    """Every basis function that the problem's operators can express, the cheapest first."""
    algebra, templates = problem.algebra, list_templates(problem.functions)
    nonzero = [u for u in variables if u.values.any()]
    functions = [f for u in nonzero for f in _apply_in_data_units(algebra, templates, u)]
    functions += [f for u in variables for f in _apply_in_natural_units(templates, u, False)]
    functions += [f for u in compounds for f in _apply_in_natural_units(templates, u, True)]
    for custom in _list_custom_templates(problem):
        if custom.is_allowed(problem.functions):
            functions += [
                BasisFunction(u.cost + _CUSTOM_COST, custom, u) for u in variables + compounds
            ]
            functions += [f for u in nonzero for f in _apply_in_data_units(algebra, [custom], u)]
    functions.sort(key=lambda function: function.cost)
    functions += [
        a._replace(cost=a.cost + b.cost - _PAIR_DISCOUNT, second_factor=b)
        for a, b in combinations(functions[:_PAIRED_COUNT], 2)
    ]
    return sorted(functions, key=lambda function: function.cost)
