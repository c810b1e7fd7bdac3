"""The proposers of systems near a parent. Each yields the forms of all equations."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from gpkit.dynamics import constants, rewriting, selection
from gpkit.dynamics.archive import Forms
from gpkit.dynamics.context import SystemContext


class SystemProposer(NamedTuple):
    """A named move from a parent. It is applied once to each."""

    name: str
    propose: Callable[[SystemContext], Iterator[Forms]]
    delay: float = 0.0  # nats added to a parent's score when its turn is scheduled


SYSTEM_PROPOSERS = (
    SystemProposer("exact constants", constants.propose_exact_constants),
    SystemProposer("ties", constants.propose_ties),
    SystemProposer("rewrites", rewriting.propose_rewrites),
    SystemProposer("deletions", selection.propose_deletions),
    SystemProposer("shared factors", selection.propose_shared_factors),
    SystemProposer("polynomials", selection.propose_polynomials),
    SystemProposer("simple equations", selection.propose_simple_equations),
    SystemProposer("swaps", selection.propose_swaps),
    SystemProposer("additions", selection.propose_additions),
    SystemProposer("shared terms", selection.propose_shared_terms),
    SystemProposer("shared swaps", selection.propose_shared_swaps),
    SystemProposer("equations", selection.propose_equations, 1),
    SystemProposer("families", selection.propose_family_equations, 2),
    SystemProposer("factor swaps", selection.propose_factor_swaps, 2),
    SystemProposer("equation pairs", selection.propose_equation_pairs, 3),
    SystemProposer("pair swaps", selection.propose_pair_swaps, 3),
    SystemProposer("relaxations", constants.propose_relaxations, 3),
)
