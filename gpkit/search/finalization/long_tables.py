"""Choose among the best formulas of a sample by all the rows of a long table."""

import math
import time
from dataclasses import replace

import numpy as np

from gpkit.expression import Expression
from gpkit.fitting.dataset import Table
from gpkit.fitting.front import measure_members
from gpkit.fitting.optimization.optimizer import fit_constants
from gpkit.fitting.scoring.evidence import ScoredExpression
from gpkit.search.evaluator import Evaluator
from gpkit.search.finalization.finalists import include_risk_cost
from gpkit.search.finalization.large_sample import refine_on_large_sample
from gpkit.search.finalization.posterior import Ranking, compute_final_score, sort_candidates

RANKING_ROW_COUNT = 16_384  # on which every finalist is refitted
# Refinement takes some 170 bytes a cell, which must stay within 110 MB and the table's own size.
_MAX_REFINEMENT_ROWS, _REFINEMENT_CELLS, _TABLE_CELLS_PER_CELL, _MIN_CELLS_PER_ROW = (
    262_144,
    650_000,
    20,
    10,
)
_CONTENDER_COUNT, _MEASURED_COUNT = 3, 8  # each of the latter is evaluated on every row
_DISTINCT_FRACTION = 0.98  # a sample with fewer distinct rows holds nearly all of the table's


def _refine_candidates(ranking: Ranking, table: Table, deadline: float) -> list[ScoredExpression]:
    candidates, problem = ranking.candidates, ranking.problem
    cell_count = _REFINEMENT_CELLS + table.X.size // _TABLE_CELLS_PER_CELL
    row_count = min(_MAX_REFINEMENT_ROWS, cell_count // max(len(table.names), _MIN_CELLS_PER_ROW))
    if (
        row_count <= RANKING_ROW_COUNT
        or time.monotonic() > deadline
        or candidates[0].loss <= ranking.scorer.exact_loss
    ):
        return []
    evaluator = Evaluator(replace(problem, data=table.sample_rows(row_count)))
    evaluator.deadline, scorer = deadline, evaluator.scorer
    shorter = [c for c in candidates[_CONTENDER_COUNT:] if len(c.tree) < len(candidates[0].tree)]
    trees = [c.tree for c in candidates[:_CONTENDER_COUNT] + shorter[:_CONTENDER_COUNT]]
    front = refine_on_large_sample(evaluator, trees).get_front()
    refined = [include_risk_cost(c, scorer) for c in front if problem.satisfies_constraints(c.tree)]
    return sorted(refined, key=lambda c: compute_final_score(c, scorer))[:_CONTENDER_COUNT]


def rerank_on_all_rows(ranking: Ranking, table: Table, refinement_deadline: float) -> Ranking:
    """Measure the best few and a spread of the rest, and fit the winner."""
    table, scorer, loss = ranking.noise.apply(table), ranking.scorer, ranking.problem.loss
    # Further correlated rows add little evidence, and inputs with errors would mislead.
    keeps_scores = ranking.correlation or ranking.is_smooth or table.x_errors is not None
    candidates = (
        ranking.candidates
        if keeps_scores
        else _refine_candidates(ranking, table, refinement_deadline) + ranking.candidates
    )
    others = sorted(candidates[_CONTENDER_COUNT:], key=lambda candidate: len(candidate.tree))
    indices = np.linspace(0, len(others) - 1, min(len(others), _MEASURED_COUNT - _CONTENDER_COUNT))
    candidates = candidates[:_CONTENDER_COUNT] + [others[int(index)] for index in indices]
    if scorer.observation_count > _DISTINCT_FRACTION * RANKING_ROW_COUNT:
        scorer = replace(scorer, observation_count=int(np.count_nonzero(table.weights)))
    if not keeps_scores and candidates[0].loss > scorer.exact_loss:
        members = measure_members(
            [Expression(c.tree, table.names) for c in candidates], table, loss
        )
        candidates = [
            c._replace(loss=member.loss) for c, member in zip(candidates, members, strict=True)
        ]
        candidates = sort_candidates(
            [c._replace(score=compute_final_score(c, scorer)) for c in candidates]
        )
    if candidates and scorer.exact_loss < candidates[0].loss:
        result = fit_constants(candidates[0].tree, table, loss, candidates[0].ties)
        if result.loss < math.inf and ranking.problem.satisfies_constraints(result.tree):
            candidates[0] = candidates[0]._replace(tree=result.tree, loss=result.loss)
    return replace(ranking, candidates=candidates)
