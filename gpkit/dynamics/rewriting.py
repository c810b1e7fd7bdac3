"""Propose other ways to write a parent's equations."""

from collections.abc import Iterator

from gpkit.algebra.rewrites import REGROUPING, rewrites
from gpkit.dynamics.archive import Forms
from gpkit.dynamics.context import SystemContext

_REWRITE_COUNT = 3
_REWRITE_WORK = 150  # microseconds on the reference machine


def propose_rewrites(context: SystemContext) -> Iterator[Forms]:
    """The likeliest equivalent forms. Brackets hide terms from the proposers that select them."""
    archive, costs = context.archive, dict[Forms, float]()
    for equation in context.problem.unknown_equations:
        for form in rewrites(archive.algebra, context.parent.forms[equation], REGROUPING):
            context.rate_evaluator.work += _REWRITE_WORK
            forms = context.replace_form(equation, form)
            costs[forms] = archive.prior.compute_cost(forms)
    max_cost = archive.prior.compute_cost(context.parent.forms)
    likelier = (forms for forms, cost in costs.items() if cost < max_cost)
    yield from sorted(likelier, key=costs.__getitem__)[:_REWRITE_COUNT]
