"""One call of a proposer as a pure function, which any thread or worker can run."""

from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gpkit.fitting.optimization.parameter_map import FitResult
from gpkit.fitting.scoring.evidence import ScoredExpression
from gpkit.fitting.scoring.noise_model import NoiseModel
from gpkit.search.evaluator import Evaluator
from gpkit.search.library.features import FeatureLibrary
from gpkit.search.problem import Problem
from gpkit.search.proposer import Effort, ProposalContext, Proposer
from gpkit.search.solver.screening import screen_candidates


class Proposal(NamedTuple):
    proposer: Proposer
    parent: ScoredExpression
    effort: Effort
    seed: int
    is_noisy: bool  # if so, its best candidates are compared on all rows
    band: int | None = None  # of sizes, whose time a local search uses


class ProposalResult(NamedTuple):
    winners: list[FitResult]  # trial trees
    work: float


class LibraryRecipe(NamedTuple):
    """From it a worker builds the solver's evaluator and library, which are too large to send."""

    noise: NoiseModel
    columns: tuple[int, ...]
    favoured_columns: tuple[int, ...]


@np.errstate(all="ignore")
def run_proposal(
    evaluator: Evaluator, library: FeatureLibrary, proposal: Proposal
) -> ProposalResult:
    evaluator, winners = evaluator.fork_with_workspace(), []
    rng, effort = np.random.default_rng(proposal.seed), proposal.effort
    context = ProposalContext(evaluator, proposal.parent, rng, lambda: library, effort)
    with suppress(ArithmeticError, np.linalg.LinAlgError):
        forms = proposal.proposer.propose(context)
        winners = screen_candidates(evaluator, forms, effort.penalty, proposal.is_noisy)
    return ProposalResult(winners, evaluator.work)


@lru_cache(maxsize=2)
@np.errstate(all="ignore")
def _build_resources(problem: Problem, recipe: LibraryRecipe) -> tuple[Evaluator, FeatureLibrary]:
    evaluator = Evaluator(problem.apply_noise_model(recipe.noise))
    return evaluator, FeatureLibrary(evaluator, recipe.columns, recipe.favoured_columns)


def run_remote_proposal(
    problem: Problem, recipe: LibraryRecipe, proposal: Proposal
) -> ProposalResult:
    return run_proposal(*_build_resources(problem, recipe), proposal)
