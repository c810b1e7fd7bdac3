"""Keep the product of powers that a factor depends on, and try other functions of it.

An approximation soon finds that product, since nothing else explains the data. Which function it
takes, among the many that nearly agree, is then a scan in one variable.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from gpkit.algebra.normal_form import Algebra, Factors, Form, columns_in, exact, number, var
from gpkit.search.evaluator import Evaluator
from gpkit.search.generators.log_regression import (
    Factor,
    build_signed_product,
    compute_log_target,
)
from gpkit.search.library.templates import (
    Trait,
    UnaryTemplate,
    evaluate_log_magnitude,
    list_templates,
)
from gpkit.search.proposer import ProposalContext
from gpkit.trees.nodes import Floats

_ROW_COUNT, _INDEX_COUNT = 96, 2
_INNER_POWERS, _OUTER_POWERS = (1, -1, 2, -2), (1, -1, 0.5, -0.5, 2, -2)
_SCALES = np.geomspace(0.03, 8, 18)  # of the median argument
_DOMAIN_FRACTIONS = np.linspace(0.04, 0.99, len(_SCALES))  # of the largest, in a limited domain
_MIN_EXPONENT_RATIO = 0.2  # to the largest; a smaller exponent is taken for 0

type _Index = tuple[tuple[int, int], ...]  # a product: each column with its exponent


class _Regression(NamedTuple):
    """Of log|y| on a constant and the logarithms of the factors that stay. Rows are weighted."""

    design: Floats
    inverse: Floats
    target: Floats
    weights: Floats


class _Match(NamedTuple):
    error: float
    template: UnaryTemplate
    power: int  # of the product in its argument
    scale: float
    log_coefficient: float
    exponents: list[float]  # of the factors that stay, and last of the template


def _divide_powers(a: Factors, b: Factors) -> _Index:
    """The quotient's variables, with exponents in the least whole proportion."""
    exponents = dict[int, float]()
    for sign, (base, exponent) in (*product([1], a), *product([-1], b)):
        if base[0] == "var":
            exponents[base[1]] = exponents.get(base[1], 0) + sign * float(exponent)
    pairs = sorted(pair for pair in exponents.items() if pair[1])
    largest = max((abs(exponent) for _, exponent in pairs), default=0)
    unit = min((abs(e) for _, e in pairs if abs(e) > _MIN_EXPONENT_RATIO * largest), default=1)
    index = [(column, round(e / unit)) for column, e in pairs if round(e / unit)]
    return tuple((column, e if index[0][1] > 0 else -e) for column, e in index)


def _list_indices(algebra: Algebra, form: Form) -> list[_Index]:
    """The arguments of functions, and the quotients of two terms of a sum; once for each use."""
    indices: list[_Index] = []
    for terms, _ in algebra.places(form):
        pairs = [*combinations((factors for factors, _ in terms), 2)]
        pairs += [(terms[0][0], ())] if len(terms) == 1 and terms is not form else []
        indices += filter(None, (_divide_powers(*pair) for pair in pairs))
    return indices


def _match_template(
    evaluator: Evaluator, template: UnaryTemplate, index: Floats, regression: _Regression
) -> _Match:
    """Scan the power and scale of its argument, and its own exponent, with the others rounded."""
    values = index ** np.array(_INNER_POWERS)[:, None]
    scales = _SCALES / np.median(np.abs(values), axis=1, keepdims=True)
    if template.max_argument < math.inf:
        largest = np.abs(values).max(axis=1, keepdims=True)
        scales = _DOMAIN_FRACTIONS * template.max_argument / largest
    logs = evaluator.apply(evaluate_log_magnitude, template, scales[..., None] * values[:, None])
    design, inverse, target, weights = regression
    residuals = target - np.multiply.outer(_OUTER_POWERS, logs * weights)
    exponents = np.round(2 * residuals @ inverse[:, 1:]) / 2
    residuals -= evaluator.apply(np.matmul, exponents, design[1:])
    offsets = residuals @ weights / (weights @ weights)
    residuals -= offsets[..., None] * weights
    # The grid is too coarse to compare close rivals, so interpolate between its scales.
    slopes = np.gradient(logs, axis=1) * weights
    slopes -= (slopes @ weights / (weights @ weights))[..., None] * weights
    products, norms = np.vecdot(residuals, slopes), np.vecdot(slopes, slopes)
    steps = np.clip(products / norms, -1, 1)
    errors = np.vecdot(residuals, residuals) - steps * (2 * products - steps * norms)
    best = np.unravel_index(np.where(np.isfinite(errors), errors, np.inf).argmin(), errors.shape)
    return _Match(
        errors[best],
        template,
        _INNER_POWERS[best[1]],
        float(scales[best[1:]]),
        float(offsets[best]),
        [*exponents[best].tolist(), _OUTER_POWERS[best[0]]],
    )


def _reshape_factors(context: ProposalContext, index: _Index) -> Iterator[Form]:
    evaluator, problem, form = context.evaluator, context.evaluator.problem, context.parent.form
    algebra, (target, weights) = problem.algebra, compute_log_target(problem, _ROW_COUNT, False)
    inner = algebra.mul(*(var(column, power) for column, power in index))
    bases = [var(column) for column in sorted(columns_in(form)) if problem.is_nonzero[column]]
    bases += [
        algebra.factor(base)
        for base, _ in (form[0][0] if len(form) == 1 else ())
        if base[0] != "var" and not columns_in(algebra.factor(base)) <= columns_in(inner)
    ]
    *values, index_values = (evaluator.evaluate(f)[: len(target)] for f in (*bases, inner))
    design = np.vstack([np.ones(len(target)), *np.log(np.abs(values))]) * weights
    if not (weights.any() and np.isfinite(design).all()):
        return
    regression = _Regression(design, np.linalg.pinv(design), target * weights, weights)
    templates = list_templates(problem.functions, Trait.CURVED)
    matches = [_match_template(evaluator, t, index_values, regression) for t in templates]
    for match in (match for match in matches if match.error < math.inf):
        with suppress(ArithmeticError):
            argument = algebra.mul(algebra.power(inner, match.power), number(match.scale))
            shaped = match.template.apply(algebra, argument)
            all_values = [*values, evaluator.evaluate(shaped)[: len(target)]]
            exponents = map(exact, match.exponents)
            factors = map(Factor, [*bases, shaped], all_values, exponents, strict=True)
            yield build_signed_product(problem, [*factors], match.log_coefficient, weights)


def propose_reshapings(context: ProposalContext) -> Iterator[Form]:
    indices = _list_indices(context.evaluator.algebra, context.parent.form)
    shuffled = dict.fromkeys(indices[k] for k in context.rng.permutation(len(indices)))
    for index in [*shuffled][:_INDEX_COUNT]:
        yield from _reshape_factors(context, index)
