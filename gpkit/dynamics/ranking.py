"""The final choice among the systems that a search has found."""

from gpkit.algebra.normal_form import columns_in, shape_of
from gpkit.dynamics.archive import ScoredSystem
from gpkit.dynamics.prior import TYPICAL_COMPLEXITY
from gpkit.dynamics.search import SystemSearch
from gpkit.dynamics.system import System

# On precise measurements of a real system, any further term is significant. Each nat beyond the
# complexity of a typical equation must therefore also take this fraction off the error.
_MIN_GAIN_PER_NAT = 0.02
_ALTERNATIVE_MARGIN, _EQUAL_FIT_TOLERANCE = 2.0, 0.05  # nats

type Ranking = list[tuple[float, ScoredSystem]]


def rank_systems(search: SystemSearch) -> Ranking:
    """Each entry with its final cost in nats, the best first."""
    problem, evaluator, fit = search.problem, search.evaluator, search.archive.best.fit
    equation_count, weight, extra_weight = len(problem.unknown_equations), 0.0, 0.0
    if not evaluator.is_exact(fit.losses):
        # Errors of a model or of a numerical solution are smooth, and so count as fewer rows.
        weight = 1 / evaluator.estimate_independent_fraction(fit) - 1
        if problem.smoothed.is_exact and fit.noise.process_level:
            extra_weight = _MIN_GAIN_PER_NAT * evaluator.observation_count / equation_count

    def compute_cost(entry: ScoredSystem) -> float:
        excess = max(entry.complexity - TYPICAL_COMPLEXITY * equation_count, 0)
        return entry.score + weight * entry.complexity + extra_weight * excess

    entries = search.archive.entries.values()
    return sorted(((compute_cost(entry), entry) for entry in entries), key=lambda pair: pair[0])


def _collect_terms(entry: ScoredSystem) -> set[tuple[int, int]]:
    return {
        (equation, shape_of(((factors, 1),)))
        for equation, form in enumerate(entry.forms)
        for factors, _ in form
    }


def find_alternative(ranking: Ranking) -> System | None:
    """A system about as probable as the best, that neither extends nor rewrites it."""
    best_cost, best = ranking[0]
    for cost, entry in ranking[1:]:
        if cost > best_cost + _ALTERNATIVE_MARGIN:
            break
        fit_difference = (entry.score - entry.complexity) - (best.score - best.complexity)
        has_same_variables = [*map(columns_in, best.forms)] == [*map(columns_in, entry.forms)]
        is_rewrite = has_same_variables and abs(fit_difference) < _EQUAL_FIT_TOLERANCE
        if not (is_rewrite or _collect_terms(best) <= _collect_terms(entry)):
            return entry.fit.system
    return None
