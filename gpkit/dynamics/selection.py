"""Propose changes to a parent's terms, by sparse regression on their predicted effects."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from gpkit.algebra.normal_form import Factors, Term, number, without
from gpkit.dynamics.archive import Forms
from gpkit.dynamics.constants import list_magnitudes
from gpkit.dynamics.context import SystemContext
from gpkit.dynamics.library import FactorTable, TermLibrary
from gpkit.dynamics.mesh import Indices
from gpkit.dynamics.prior import compute_reference_cost, is_monomial

_MAX_TERM_COUNT, _MAX_MONOMIAL_COUNT, _BEAM_WIDTH = 6, 12, 10
_SIMPLE_TERM_COUNT = 70  # a beam as wide as this tries every pair of them
_MAX_SHORT_TERM_COUNT, _MULTIPLIER_COUNT = 4, 12
_COEFFICIENT_COST = 5.0  # about what a further term costs, beyond its factors
_PREDICTION_MARGIN = 12.0  # nats behind the best prediction at which a selection is still fitted
_SHARED_TERM_COUNT, _PAIRED_TERM_COUNT, _MAX_PAIR_COUNT = 200, 60, 6


def _select_terms(
    context: SystemContext,
    removed: Sequence[tuple[int, Term]],
    directions: Sequence[dict[int, float]],
    max_count: int,
    proposal_count: int,
    indices: Indices | None = None,
    beam_width: int = _BEAM_WIDTH,
) -> Iterator[Forms]:
    """Replace the `removed` terms by the best few of the library.

    A new term enters along one of the `directions`, which gives its sign in each equation.
    """
    screen, evaluator, terms = context.screen, context.rate_evaluator, context.terms
    kept, target = list(context.parent.forms), screen.residuals
    for equation in dict(removed):
        part = tuple(term for k, term in removed if k == equation)
        kept[equation] = tuple(term for term in kept[equation] if term not in part)
        values = screen.evaluate([evaluator.build_tree(part)])
        target = target + screen.compute_effects(equation, values)[0]
    # The errors of unaffected equations would hide the gain of a good selection.
    affected = context.find_affected_equations({k for direction in directions for k in direction})
    first_equation = context.problem.unknown_equations.start
    is_affected = np.isin(screen.residual_states + first_equation, [*affected])
    magnitudes = {value for k in affected for value in list_magnitudes(kept[k])}
    parameters = context.parent.fit.system.parameters.tolist()
    is_required = np.array([abs(value) in magnitudes for value in parameters], bool)
    required, target = screen.jacobian[is_required][:, is_affected], target[is_affected]
    indices = np.arange(len(terms)) if indices is None else indices
    features = np.vstack(
        [
            sum(sign * context.compute_effects(k)[indices] for k, sign in direction.items())
            for direction in directions
        ]
    ).compress(is_affected, axis=1)
    costs = terms.compute_costs([t[0] for k in context.problem.unknown_equations for t in kept[k]])
    extra_costs = [_COEFFICIENT_COST + compute_reference_cost(1) * (len(d) - 1) for d in directions]
    costs = np.add.outer(extra_costs, costs[indices]).ravel()
    levels = evaluator.select_features(
        features, required, target, costs / len(target), max_count, beam_width
    )
    subsets = sorted(subset for level in levels[1:] for subset in level[:proposal_count])
    chosen = [
        subset
        for subset in subsets[:proposal_count]
        if len(target) * (subset.score - subsets[0].score) < _PREDICTION_MARGIN
    ]
    # Without noise, a long approximation hides short selections that lead to the law.
    chosen += [
        level[0]
        for level in levels[1:]
        if level[0] not in chosen and len(level[0].features) < len(chosen[0].features)
    ]
    for subset in chosen:
        design = np.vstack([features[subset.features], required])
        coefficients, forms = evaluator.solve_least_squares(design, target).tolist(), list(kept)
        for feature, coefficient in zip(subset.features, coefficients, strict=False):
            direction, index = divmod(feature, len(indices))
            for equation, sign in directions[direction].items():
                term = evaluator.algebra.mul(
                    terms.get_form(indices[index]), number(sign * coefficient)
                )
                forms[equation] = evaluator.algebra.add(forms[equation], term)
        yield tuple(forms)


def propose_equations(
    context: SystemContext,
    indices: Indices | None = None,
    max_count: int = _MAX_TERM_COUNT,
    beam_width: int = _BEAM_WIDTH,
) -> Iterator[Forms]:
    """Solve again for each equation in turn."""
    for equation in context.problem.unknown_equations:
        removed = [(equation, term) for term in context.parent.forms[equation]]
        yield from _select_terms(
            context, removed, [{equation: 1}], max_count, 3, indices, beam_width
        )


def propose_polynomials(context: SystemContext) -> Iterator[Forms]:
    """Solve again for each equation, as a polynomial."""
    return propose_equations(context, context.terms.polynomial_indices, _MAX_MONOMIAL_COUNT)


def _propose_short_equations(context: SystemContext, indices: Indices) -> Iterator[Forms]:
    """Along one trajectory many terms are collinear, so the best single one says little."""
    return propose_equations(context, indices, _MAX_SHORT_TERM_COUNT, _SIMPLE_TERM_COUNT)


def propose_simple_equations(context: SystemContext) -> Iterator[Forms]:
    """Solve again for each equation, with the likeliest terms."""
    indices = np.argsort(context.terms.compute_costs([]), kind="stable")[:_SIMPLE_TERM_COUNT]
    return _propose_short_equations(context, indices)


def propose_family_equations(context: SystemContext) -> Iterator[Forms]:
    """Solve again for each equation, with one kind of function at a time."""
    for library in context.family_libraries:
        family = context.replace_library(library)
        yield from _propose_short_equations(family, family.terms.library_indices)


def propose_shared_factors(context: SystemContext) -> Iterator[Forms]:
    """Solve again for each equation, with the functions that the parent has in any of them."""
    if not all(is_monomial(factors) for _, (factors, _) in context.list_terms()):
        monomials, functions = context.library
        library = TermLibrary(
            monomials.select_cheapest(_MULTIPLIER_COUNT), functions.select_cheapest(1)
        )
        shared = context.replace_library(library)
        yield from _propose_short_equations(shared, shared.terms.library_indices)


def propose_factor_swaps(context: SystemContext) -> Iterator[Forms]:
    """In a term with a function, replace one factor by a function, or multiply by another."""
    for equation, term in context.list_terms():
        if not is_monomial(factors := term[0]):
            products = [factors, *(without(factors, k) for k in range(len(factors)))]
            table = FactorTable.create(context.rate_evaluator, context.archive.prior, products)
            swap = context.replace_library(TermLibrary(table, context.library.functions))
            yield from _select_terms(swap, [(equation, term)], [{equation: 1}], 1, 2)


def propose_additions(context: SystemContext) -> Iterator[Forms]:
    """Add one or two terms to an equation."""
    for equation in context.problem.unknown_equations:
        yield from _select_terms(context, [], [{equation: 1}], 2, 2)


def propose_swaps(context: SystemContext) -> Iterator[Forms]:
    """Replace one term by one or two others."""
    for equation, term in context.list_terms():
        yield from _select_terms(context, [(equation, term)], [{equation: 1}], 2, 3)


def _draw_equation_pairs(context: SystemContext) -> list[tuple[int, int]]:
    pairs = list(combinations(context.problem.unknown_equations, 2))
    return [pairs[k] for k in context.rng.permutation(len(pairs))[:_MAX_PAIR_COUNT].tolist()]


def propose_equation_pairs(context: SystemContext) -> Iterator[Forms]:
    """Solve again for two equations at once, with fluxes between them."""
    indices = np.arange(min(_PAIRED_TERM_COUNT, len(context.terms)))
    for first, second in _draw_equation_pairs(context):
        removed = [pair for pair in context.list_terms() if pair[0] in (first, second)]
        directions = [{first: 1.0}, {second: 1.0}, {first: 1.0, second: -1.0}]
        yield from _select_terms(
            context, removed, directions, _MAX_MONOMIAL_COUNT * 2 // 3, 3, indices
        )


def propose_shared_terms(context: SystemContext) -> Iterator[Forms]:
    """Add one term to two equations, as a flux between them or as a common drive."""
    indices = np.arange(min(_SHARED_TERM_COUNT, len(context.terms)))
    for first, second in _draw_equation_pairs(context):
        directions = [{first: 1.0, second: sign} for sign in (-1.0, 1.0)]
        yield from _select_terms(context, [], directions, 1, 2, indices)


def propose_shared_swaps(context: SystemContext) -> Iterator[Forms]:
    """Replace a term in all the equations that have it, in the same proportions."""
    groups: dict[Factors, list[tuple[int, Term]]] = {}
    for equation, term in context.list_terms():
        groups.setdefault(term[0], []).append((equation, term))
    for group in groups.values():
        if len(group) > 1 and (reference := float(group[0][1][1])):
            direction = {equation: float(term[1]) / reference for equation, term in group}
            yield from _select_terms(context, group, [direction], 2, 3)


def propose_pair_swaps(context: SystemContext) -> Iterator[Forms]:
    """Replace two terms of an equation by one or two others."""
    for first, second in combinations(context.list_terms(), 2):
        if first[0] == second[0]:
            yield from _select_terms(context, [first, second], [{first[0]: 1}], 2, 2)


def propose_deletions(context: SystemContext) -> Iterator[Forms]:
    """Drop each term of each sum, at any depth."""
    for equation in context.problem.unknown_equations:
        for terms, substitute in context.archive.algebra.places(context.parent.forms[equation]):
            for index in range(len(terms) if len(terms) > 1 else 0):
                try:
                    yield context.replace_form(equation, substitute(without(terms, index)))
                except ArithmeticError:
                    continue
