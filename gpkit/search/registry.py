"""The registry of proposers. Within a role, they are first tried in this order."""

from functools import partial

from gpkit.search.generators.enumeration import propose_enumerated_forms
from gpkit.search.generators.products import propose_power_product, propose_sparse_products
from gpkit.search.generators.standard_models import propose_standard_models
from gpkit.search.generators.sums import (
    propose_linear_models,
    propose_sparse_sums,
)
from gpkit.search.local_search.custom_calls import propose_custom_calls
from gpkit.search.local_search.insertion import propose_insertions, propose_relaxed_insertions
from gpkit.search.local_search.interactions import propose_interactions
from gpkit.search.local_search.relaxation import propose_relaxations
from gpkit.search.local_search.reshaping import propose_reshapings
from gpkit.search.local_search.rewriting import propose_first_order_swaps, propose_rewrites
from gpkit.search.local_search.sinusoids import propose_sinusoids
from gpkit.search.local_search.wrappers import propose_unary_wrappers
from gpkit.search.proposer import Proposer, Role

PROPOSERS: list[Proposer] = [
    Proposer("linear models", Role.INITIAL, propose_linear_models),
    Proposer("power product", Role.INITIAL, partial(propose_power_product, relative=True)),
    Proposer("power product", Role.INITIAL, partial(propose_power_product, relative=False)),
    Proposer("standard models", Role.ENUMERATION, propose_standard_models),
    Proposer("enumeration", Role.ENUMERATION, propose_enumerated_forms),
    Proposer("products", Role.GENERATOR, partial(propose_sparse_products, relative=False)),
    Proposer("sums", Role.GENERATOR, propose_sparse_sums),
    Proposer("sinusoids", Role.GENERATOR, propose_sinusoids),
    Proposer("products", Role.GENERATOR, partial(propose_sparse_products, relative=True)),
    Proposer("insertion", Role.LOCAL_SEARCH, propose_insertions, time_share=5),
    Proposer("relaxed insertion", Role.LOCAL_SEARCH, propose_relaxed_insertions, time_share=2),
    Proposer("reshaping", Role.LOCAL_SEARCH, propose_reshapings, time_share=2),
    Proposer("relaxation", Role.LOCAL_SEARCH, propose_relaxations),
    Proposer("wrappers", Role.LOCAL_SEARCH, propose_unary_wrappers, time_share=1.5),
    Proposer("sinusoids", Role.LOCAL_SEARCH, propose_sinusoids),
    Proposer("interactions", Role.LOCAL_SEARCH, propose_interactions, time_share=2),
    Proposer("rewriting", Role.POLISHING, propose_rewrites),
    Proposer("first-order swaps", Role.POLISHING, propose_first_order_swaps, needs_all_rows=True),
    Proposer("custom calls", Role.CUSTOM_OPERATOR, propose_custom_calls),
]


def list_proposers(role: Role) -> list[Proposer]:
    return [proposer for proposer in PROPOSERS if proposer.role is role]
