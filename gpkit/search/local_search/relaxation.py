"""Refit a formula with more free constants, so that it can move to a neighbouring structure."""

from collections.abc import Iterator

from gpkit.algebra.normal_form import Form
from gpkit.search.proposer import ProposalContext


def propose_relaxations(context: ProposalContext) -> Iterator[Form]:
    evaluator, form = context.evaluator, context.parent.form
    yield evaluator.free_coefficients(form, add_offsets=True)
    for columns in ((), context.list_active_columns()):
        yield evaluator.free_exponents(form, columns)
        yield evaluator.free_exponents(form, columns, add_offsets=True)
