"""Propose changes to a parent's constants: round them, tie them, or free them."""

import math
from collections.abc import Callable, Iterator
from itertools import combinations

import numpy as np

from gpkit.algebra.normal_form import Form, shape_of, without
from gpkit.algebra.scale_invariance import count_free_numbers
from gpkit.dynamics.archive import Forms
from gpkit.dynamics.context import SystemContext
from gpkit.fitting.scoring.evidence import Evidence
from gpkit.fitting.scoring.rounding import find_constant_roles, propose_roundings
from gpkit.trees.nodes import CONSTANT, FIXED

_MAX_TIE_DEVIATION, _TIE_COUNT = 3.0, 6
_JITTER = 1e-7


def _map_constants(form: Form, change: Callable[[float], float]) -> Form:
    def visit(value: float) -> float:
        return change(value) if type(value) is float else value

    return tuple(
        (
            tuple(
                (
                    b if b[0] == "var" else (b[0], *(_map_constants(f, change) for f in b[1:])),
                    visit(e),
                )
                for b, e in factors
            ),
            visit(coefficient),
        )
        for factors, coefficient in form
    )


def list_magnitudes(form: Form) -> list[float]:
    """The absolute values of the constants to fit, at any depth."""
    magnitudes: list[float] = []

    def record_value(value: float) -> float:
        magnitudes.append(abs(value))
        return value

    _map_constants(form, record_value)
    return magnitudes


def untie_constants(form: Form, rng: np.random.Generator) -> Form:
    """Equal magnitudes are tied, so move each constant by a negligible amount."""
    return _map_constants(form, lambda value: value * (1 + _JITTER * rng.random()))


def propose_exact_constants(context: SystemContext) -> Iterator[Forms]:
    """Round the constants that the data cannot tell from 0, 1 or another exact number."""
    system, scorer = context.parent.fit.system, context.evaluator.scorers[0]
    trees, indices = system.list_trees(), system.parameter_map.indices
    if not len(indices):
        return
    roles = [
        role
        for tree in trees
        for role in find_constant_roles(tree, scorer.compute_node_costs(tree), scorer.feature_count)
    ]
    first_leaves = system.parameter_map.matrix.argmax(axis=1).tolist()
    log_error = min(
        map(
            Evidence.compute_log_error,
            context.evaluator.scorers,
            context.parent.fit.losses,
            strict=True,
        )
    )
    steps = propose_roundings(
        system.parameters,
        context.covariance_factor,
        [roles[k] for k in first_leaves],
        1 - 0.5 * log_error,
        context.can_confirm_coincidence,
        (),
    )
    for count in dict.fromkeys((len(steps), (len(steps) + 1) // 2, 1) if steps else ()):
        nodes = np.concatenate(system.with_parameters(steps[count - 1].values).list_trees())
        is_exact = np.isin(indices, [step.parameter for step in steps[:count]])
        nodes["op"][np.flatnonzero(nodes["op"] == CONSTANT)[is_exact]] = FIXED
        yield tuple(map(context.archive.algebra.of_tree, np.split(nodes, system.ends[:-1])))


def propose_ties(context: SystemContext) -> Iterator[Forms]:
    """Tie the constants of like terms, as in a flux from one state to another."""
    system, factor = context.parent.fit.system, context.covariance_factor
    indices = {abs(value): k for k, value in enumerate(system.parameters.tolist())}
    signed_factor = np.sign(system.parameters)[:, None] * factor
    values_by_shape: dict[int, list[list[float]]] = {}
    for _, term in context.list_terms():
        values = list_magnitudes((term,))
        values_by_shape.setdefault(shape_of(((term[0], 1.0),)), []).append(values)
    like_pairs = [
        pair
        for group in values_by_shape.values()
        for first, second in combinations(group, 2)
        for pair in zip(first, second, strict=False)
    ]
    # The terms of a difference, as in k*(y - x).
    unlike_pairs = [
        (abs(a[1]), abs(b[1]))
        for (first, a), (second, b) in combinations(context.list_terms(), 2)
        if first == second and context.can_confirm_coincidence
    ]

    def rank_ties(pairs: list[tuple[float, float]]) -> list[tuple[float, float, float]]:
        ties = []
        for a, b in pairs:
            if a != b and type(a) is type(b) is float and a in indices and b in indices:
                error = float(np.linalg.norm(signed_factor[indices[a]] - signed_factor[indices[b]]))
                if abs(a - b) < _MAX_TIE_DEVIATION * error:
                    ties.append((abs(a - b) / error, a, b))
        return sorted(ties)[:_TIE_COUNT]

    like_ties = rank_ties(like_pairs)
    for group in filter(None, (like_ties, *([tie] for tie in like_ties + rank_ties(unlike_pairs)))):
        targets = {b: a for _, a, b in group}
        yield tuple(
            _map_constants(form, lambda value: math.copysign(targets.get(abs(value), value), value))  # noqa: B023
            for form in context.parent.forms
        )


def propose_relaxations(context: SystemContext) -> Iterator[Forms]:
    """Free the exact numbers, the offsets or the exponents of one term, and untie it."""
    evaluator, magnitudes = context.rate_evaluator, [abs(t[1]) for _, t in context.list_terms()]
    for equation in context.problem.unknown_equations:
        form = context.parent.forms[equation]
        for index, term in enumerate(form):
            for relaxed in dict.fromkeys(
                (
                    evaluator.free_coefficients((term,)),
                    evaluator.free_coefficients((term,), add_offsets=True),
                    evaluator.free_exponents((term,)),
                )
            ):
                relaxed = tuple(t for t in relaxed if t[0] or not term[0])
                is_tied = magnitudes.count(abs(term[1])) > 1 and type(term[1]) is float
                if is_tied or count_free_numbers(relaxed) > count_free_numbers((term,)):
                    parts = without(form, index), untie_constants(relaxed, context.rng)
                    yield context.replace_form(equation, evaluator.algebra.add(*parts))
