"""Pass a sum, a term or a variable through a function that starts out nearly linear."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import numpy as np

from gpkit.algebra.normal_form import Form, Put, number, var, without
from gpkit.search.library.templates import Trait, UnaryTemplate, list_templates
from gpkit.search.proposer import ProposalContext

_PROPOSAL_COUNT = 24
_SMALL_UNIT_QUANTILE, _LARGE_UNIT_FACTOR = 0.1, 1.5  # make most arguments large, or all small
_SHIFT_ODDS = 2  # of shifting a variable, against each wrapper of it


def propose_unary_wrappers(context: ProposalContext) -> Iterator[Form]:
    evaluator, algebra = context.evaluator, context.evaluator.algebra
    templates = list_templates(evaluator.problem.functions, Trait.NEAR_IDENTITY)
    # If g(u) is near u for small u, then 1/g(1/u) is near u for large u.
    variants = [(template, 1) for template in templates]
    variants += [(template, -1) for template in templates if template.max_argument == math.inf]

    def wrap_part(part: Form, substitute: Put, template: UnaryTemplate, power: int) -> Form:
        magnitudes = np.abs(evaluator.evaluate(part))
        small, large = (
            np.quantile(magnitudes, _SMALL_UNIT_QUANTILE),
            _LARGE_UNIT_FACTOR * magnitudes.max(),
        )
        unit = float(large if power == 1 else small)
        argument = algebra.power(algebra.mul(part, number(1 / unit)), power)
        return substitute(
            algebra.mul(algebra.power(template.apply(algebra, argument), power), number(unit))
        )

    def shift_variable(column: int, substitute: Put) -> Form:
        return substitute(algebra.add(var(column), number(0.0)))

    def substitute_term(terms: Form, substitute: Put, t: int, new: Form) -> Form:
        return substitute(algebra.add(without(terms, t), new))

    def substitute_base(terms: Form, substitute: Put, t: int, f: int, new: Form) -> Form:
        factors, coefficient = terms[t]
        others = ((without(factors, f), float(coefficient)),)
        return substitute_term(
            terms, substitute, t, algebra.mul(others, algebra.power(new, factors[f][1]))
        )

    builders: list[Callable[[], Form]] = []
    for terms, substitute in algebra.places(evaluator.free_coefficients(context.parent.form)):
        parts = [(terms, substitute)] if len(terms) > 1 else []
        for t, (factors, _) in enumerate(terms):
            parts += (
                [(terms[t : t + 1], partial(substitute_term, terms, substitute, t))]
                if factors
                else []
            )
            for f, (base, exponent) in enumerate(factors):
                if base[0] == "var" and (len(factors) > 1 or exponent != 1):
                    substitute_variable = partial(substitute_base, terms, substitute, t, f)
                    parts.append((var(base[1]), substitute_variable))
                    builders += [
                        partial(shift_variable, base[1], substitute_variable)
                    ] * _SHIFT_ODDS
        builders += [partial(wrap_part, *part, *variant) for part in parts for variant in variants]
    for index in context.rng.permutation(len(builders))[:_PROPOSAL_COUNT].tolist():
        with suppress(ArithmeticError):
            yield builders[index]()
