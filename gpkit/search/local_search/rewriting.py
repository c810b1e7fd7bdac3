"""Other ways to write a formula: exactly, or to first order."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations, islice

import numpy as np

from gpkit.algebra.normal_form import ONE, Form, number, shape_of, without
from gpkit.algebra.rewrites import CANCELLING, REGROUPING, rewrites
from gpkit.search.evaluator import Evaluator
from gpkit.search.library.templates import Trait, list_templates
from gpkit.search.proposer import ProposalContext
from gpkit.trees.nodes import CONSTANT

_RULES_AND_COUNTS = ((REGROUPING, 4), (CANCELLING, 5))
_MIN_EQUALITY_TOLERANCE, _MAX_EQUALITY_TOLERANCE = 1e-9, 0.01
_SWAP_COUNT = 12
# Below this log error, first-order swaps change the fit visibly unless their argument is tiny.
_PRECISE_LOG_ERROR, _TINY_ARGUMENT = -6, 1e-3


def _equalize_constants(context: ProposalContext) -> Form:
    """A number that appears twice is fitted twice, and terms cancel only if the two agree."""
    tree, error = (
        context.parent.tree.copy(),
        context.evaluator.scorer.compute_log_error(context.parent.loss),
    )
    tolerance = min(max(math.exp(error), _MIN_EQUALITY_TOLERANCE), _MAX_EQUALITY_TOLERANCE)
    values = tree["value"]
    for a, b in combinations(np.flatnonzero(tree["op"] == CONSTANT).tolist(), 2):
        if math.isclose(abs(values[a]), abs(values[b]), rel_tol=tolerance):
            values[b] = math.copysign(values[a], values[b])
    return context.evaluator.convert_to_form(tree)


def propose_rewrites(context: ProposalContext) -> Iterator[Form]:
    """The simplest equivalent forms that the archive lacks."""
    evaluator, start = context.evaluator, _equalize_constants(context)
    for rules, count in _RULES_AND_COUNTS:
        complexities = {}
        for form in (start, *rewrites(evaluator.algebra, start, rules)):
            if shape_of(form) not in context.known_shapes:
                with suppress(ArithmeticError):
                    complexities[form] = evaluator.compute_complexity(form)
        yield from sorted(complexities, key=complexities.__getitem__)[:count]


def propose_first_order_swaps(context: ProposalContext) -> Iterator[Form]:
    """Swap a factor for others that agree with it to first order, as 1 + 2u and 1/(1 - u)**2 do.

    Noise can hide the difference, and then the right one is the one whose constants are simple.
    """
    evaluator, parent = context.evaluator, context.parent
    is_precise = evaluator.scorer.compute_log_error(parent.loss) < _PRECISE_LOG_ERROR
    swaps = _swap_factors(evaluator, parent.form, _TINY_ARGUMENT if is_precise else math.inf)
    return map(evaluator.free_coefficients, islice(swaps, _SWAP_COUNT))


def _swap_factors(evaluator: Evaluator, form: Form, max_argument: float) -> Iterator[Form]:
    algebra = evaluator.algebra
    templates = list_templates(evaluator.problem.functions, Trait.NEAR_ONE_PLUS_U)
    for terms, substitute in algebra.places(form):
        for t, (factors, coefficient) in enumerate(terms):
            for f, (base, exponent) in enumerate(factors):
                if not (base[0] == "exp" or (base[0] == "group" and len(base[1]) == 2)):
                    continue
                with suppress(ArithmeticError):
                    leading, argument = (ONE, base[1])
                    if base[0] == "group":
                        sizes = [np.median(np.abs(evaluator.evaluate((term,)))) for term in base[1]]
                        major = int(sizes[1] > sizes[0])
                        leading = algebra.power(base[1][major : major + 1], exponent)
                        argument = algebra.apply("div", without(base[1], major), (base[1][major],))
                    argument = algebra.mul(argument, number(float(exponent)))
                    if np.abs(evaluator.evaluate(argument)).max() > max_argument:
                        continue
                    others = algebra.mul(((without(factors, f), float(coefficient)),), leading)
                    for template in templates:
                        swapped = algebra.mul(others, template.apply(algebra, argument))
                        yield substitute(algebra.add(without(terms, t), swapped))
