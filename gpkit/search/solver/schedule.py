"""How the solver has divided its work so far, from which it decides what to do next."""

from dataclasses import dataclass, field

from gpkit.search.archive import SIZE_BANDS

INITIAL_WORK = 60_000.0  # even the smallest budget covers the initial proposers
# Generators may use this multiple of the local search's work, in their first round and later.
_FIRST_GENERATOR_RATIO, _GENERATOR_RATIO, _GENERATOR_HEAD_START = 2, 0.4, 50_000
_ENUMERATION_FRACTION = 0.6
_WORK_PER_BATCH_MEMBER, _MAX_BATCH_SIZE = 200_000, 12
# The interval between reviews grows with the work done, between these limits.
_REVIEW_GROWTH, _MIN_REVIEW_INTERVAL, _MAX_REVIEW_INTERVAL = 0.5, 30_000, 600_000
# The evidence has stopped rising if the work has grown so much since it gained so many nats.
_CONVERGED_WORK_RATIO, _MIN_EVIDENCE_GAIN = 2.5, 3.0


@dataclass
class Schedule:
    """Work is in the evaluator's nominal microseconds."""

    granted_work: float = INITIAL_WORK
    used_work: float = 0.0
    turn: int = 0
    generator_turn: int = 0
    polish_count: int = 0  # since the last improvement
    improved_at: float = 0.0
    # At the last barrier, and at the one where the evidence last rose, in the search's evaluations.
    evaluations: float = 0.0
    evidence_rose_at: float = 0.0
    reference_score: float = 0.0  # the best score at that point
    next_review_at: float = 0.0
    reviewed_at: float = -1.0
    work_by_band: list[float] = field(default_factory=lambda: [0.0] * len(SIZE_BANDS))
    work_by_proposer: dict[str, float] = field(default_factory=dict)  # over its time share
    generator_work: float = 0.0
    enumeration_work: float = 0.0
    may_enumerate: bool = False
    is_enumerated: bool = False  # under the current noise model
    columns: list[int] = field(default_factory=list)  # of the library
    favoured_columns: list[int] = field(default_factory=list)

    @property
    def is_budget_spent(self) -> bool:
        return self.used_work >= self.granted_work

    @property
    def stagnant_work(self) -> float:
        return self.used_work - self.improved_at

    @property
    def batch_size(self) -> int:
        """Early proposals build on each other. Later ones seldom do, so they may run together."""
        return min(1 + int(self.used_work / _WORK_PER_BATCH_MEMBER), _MAX_BATCH_SIZE)

    def record_progress(self, score: float, evaluations: float) -> None:
        """A score also moves, either way, when the noise model changes."""
        self.evaluations = evaluations
        if abs(score - self.reference_score) > _MIN_EVIDENCE_GAIN:
            self.reference_score, self.evidence_rose_at = score, evaluations

    @property
    def has_evidence_converged(self) -> bool:
        return self.evaluations > _CONVERGED_WORK_RATIO * self.evidence_rose_at

    def is_generator_due(self, is_first_round: bool) -> bool:
        ratio = _FIRST_GENERATOR_RATIO if is_first_round else _GENERATOR_RATIO
        return self.generator_work < ratio * sum(self.work_by_band) + _GENERATOR_HEAD_START

    def is_enumeration_due(self) -> bool:
        is_affordable = self.enumeration_work <= _ENUMERATION_FRACTION * self.used_work
        return self.may_enumerate and not self.is_enumerated and is_affordable

    def is_review_due(self) -> bool:
        return self.used_work > self.next_review_at

    def schedule_review(self) -> None:
        interval = min(_REVIEW_GROWTH * self.used_work + _MIN_REVIEW_INTERVAL, _MAX_REVIEW_INTERVAL)
        self.next_review_at = self.used_work + interval
