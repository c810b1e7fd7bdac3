"""Choose the next proposal, and charge its work to the shares that decide the later ones."""

import math

import numpy as np

from gpkit.fitting.scoring.evidence import ScoredExpression
from gpkit.search.archive import SIZE_BANDS, Archive
from gpkit.search.evaluator import SCREENING_ROW_COUNT
from gpkit.search.proposer import Effort, Role
from gpkit.search.registry import list_proposers
from gpkit.search.solver.proposals import Proposal
from gpkit.search.solver.schedule import Schedule

_TYPICAL_WORK = 20_000  # microseconds, charged until a proposal's own work is known
_MIN_WORK = 4_000  # or a proposer with nothing to do would take most turns
# Later rounds of the generators use other penalties, and more rows under noise or else more beam.
_LOG_PENALTY_RANGE = (-5.5, -3)
_NOISY_EFFORT, _CLEAN_EFFORT = (8, 4 * SCREENING_ROW_COUNT), (24, SCREENING_ROW_COUNT)


def is_first_round(schedule: Schedule) -> bool:
    return schedule.generator_turn < len(list_proposers(Role.GENERATOR))


def plan_proposal(
    schedule: Schedule,
    archive: Archive,
    null_model: ScoredExpression,
    is_noisy: bool,
    rng: np.random.Generator,
) -> Proposal:
    seed = int(rng.integers(2**63))
    if schedule.is_generator_due(is_first_round(schedule)):
        generators, effort = list_proposers(Role.GENERATOR), Effort()
        round_index, index = divmod(schedule.generator_turn, len(generators))
        schedule.generator_turn += 1
        if round_index:
            penalty = math.exp(rng.uniform(*_LOG_PENALTY_RANGE))
            effort = Effort(penalty, *(_NOISY_EFFORT if is_noisy else _CLEAN_EFFORT))
        proposal = Proposal(generators[index], null_model, effort, seed, is_noisy)
    else:
        by_band, by_proposer = schedule.work_by_band, schedule.work_by_proposer
        band = by_band.index(min(by_band))
        proposer = min(list_proposers(Role.LOCAL_SEARCH), key=lambda p: by_proposer.get(p.name, 0))
        entry, penalty = archive.select_parent(rng, SIZE_BANDS[band], proposer.name)
        entry.applied_proposers.add(proposer.name)
        proposal = Proposal(proposer, entry.candidate, Effort(penalty), seed, is_noisy, band)
    _charge_work(schedule, proposal, _TYPICAL_WORK)
    return proposal


def record_work(schedule: Schedule, proposal: Proposal, work: float) -> None:
    """Correct the charge for a planned proposal."""
    _charge_work(schedule, proposal, max(work, _MIN_WORK) - _TYPICAL_WORK)


def _charge_work(schedule: Schedule, proposal: Proposal, work: float) -> None:
    proposer, by_proposer = proposal.proposer, schedule.work_by_proposer
    if proposal.band is None:
        schedule.generator_work += work
    else:
        schedule.work_by_band[proposal.band] += work
        by_proposer[proposer.name] = by_proposer.get(proposer.name, 0) + work / proposer.time_share
