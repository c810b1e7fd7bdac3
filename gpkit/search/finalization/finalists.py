"""The formulas that are compared at the end of a search."""

import math
from collections.abc import Iterator
from contextlib import suppress

from gpkit.algebra.normal_form import Form, shape_of
from gpkit.algebra.scale_invariance import count_free_numbers, free_scales
from gpkit.fitting.scoring.evidence import Evidence, ScoredExpression
from gpkit.search.evaluator import Evaluator
from gpkit.search.generators.standard_models import (
    StandardCandidate,
    find_curve_column,
    list_standard_candidates,
    respell_as_standard,
)
from gpkit.search.solver.solver import Solver
from gpkit.trees.nodes import count_constants

# Beside the best of each size, so many others compete, for as long as that is cheap.
_MAX_RIVAL_COUNT, _MIN_RIVAL_COUNT, _RIVAL_ROW_BUDGET, _MAX_SCORE_LAG = 60, 4, 12_000, 30
_STANDARD_TOLERANCE = 1e-8
_RELAXED_COUNT = 3  # of the best also compete with free exponents, as rounding them was a guess


def include_risk_cost(candidate: ScoredExpression, scorer: Evidence) -> ScoredExpression:
    residual_cost = scorer.compute_residual_cost(candidate.loss, candidate.parameter_count)
    return candidate._replace(complexity=candidate.score - residual_cost)


def is_determined(candidate: ScoredExpression, row_count: float) -> bool:
    """With about a constant for each row, a formula only interpolates."""
    return 2 * candidate.parameter_count <= row_count + 1


def _rescore_form(evaluator: Evaluator, form: Form) -> ScoredExpression | None:
    with suppress(ArithmeticError):
        candidate = evaluator.score_fit(evaluator.fit(evaluator.build_tree(form)))
        if candidate.loss < math.inf and _is_feasible(evaluator, candidate):
            return _add_final_costs(evaluator, candidate, has_constraint_cost=False)
    return None


def _is_feasible(evaluator: Evaluator, candidate: ScoredExpression) -> bool:
    problem = evaluator.problem
    return len(candidate.tree) <= problem.max_size and problem.satisfies_constraints(candidate.tree)


def _add_final_costs(
    evaluator: Evaluator, candidate: ScoredExpression, has_constraint_cost: bool
) -> ScoredExpression:
    cost, constraints = evaluator.compute_domain_cost(candidate), evaluator.problem.constraints
    cost += (
        0
        if has_constraint_cost
        else constraints.compute_cost(evaluator.convert_to_output(candidate.tree))
    )
    return candidate._replace(score=candidate.score + cost)


def _list_archived(solver: Solver, evaluator: Evaluator) -> Iterator[ScoredExpression]:
    archive, best = solver.archive, solver.archive.best
    for size, candidate in archive.best_by_size.items():
        if candidate is best or candidate.loss < archive.get_min_loss(size - 1):
            # Leverage depends on the noise model, so the ranking adds it anew.
            yield candidate._replace(
                score=candidate.score - evaluator.compute_leverage_cost(candidate)
            )
    if best.loss > evaluator.scorer.exact_loss:
        count = min(
            max(_RIVAL_ROW_BUDGET // len(evaluator.data), _MIN_RIVAL_COUNT), _MAX_RIVAL_COUNT
        )
        for candidate in archive.list_best_entries(count):
            if candidate.score < best.score + _MAX_SCORE_LAG and _is_feasible(evaluator, candidate):
                yield _add_final_costs(evaluator, candidate, has_constraint_cost=True)


def _score_standard(evaluator: Evaluator, standard: StandardCandidate) -> ScoredExpression | None:
    has_ties = standard.ties.parameter_count < count_constants(standard.tree)
    ties = standard.ties if has_ties else None
    tree, loss, *_ = evaluator.fit(standard.tree, ties, tolerance=_STANDARD_TOLERANCE)
    cost = evaluator.scorer.compute_residual_cost(loss, standard.ties.parameter_count)
    complexity, name = standard.complexity, standard.model_name
    scored = ScoredExpression(standard.form, tree, loss, complexity, complexity + cost, name, ties)
    is_valid = loss < math.inf and standard._replace(tree=tree).has_valid_signs
    return scored if is_valid and _is_feasible(evaluator, scored) else None


def _list_standard_finalists(
    evaluator: Evaluator, best: ScoredExpression
) -> Iterator[ScoredExpression]:
    """They are over the user's columns already."""
    if (column := find_curve_column(evaluator, best.tree)) is None:
        return
    is_exact = best.loss <= evaluator.scorer.exact_loss
    standards = [] if is_exact else [*list_standard_candidates(evaluator, column)]
    tree = evaluator.problem.restore_columns(best.tree)
    if respelled := respell_as_standard(evaluator, tree, column):
        standards.append(respelled)
    for standard in standards:
        candidate = _score_standard(evaluator, standard)
        is_close = candidate and candidate.score < best.score + _MAX_SCORE_LAG
        if candidate and is_close and is_determined(candidate, evaluator.scorer.observation_count):
            yield _add_final_costs(evaluator, candidate, has_constraint_cost=False)


def collect_finalists(solver: Solver) -> list[ScoredExpression]:
    """Return them over the user's columns, the best first, with every cost in `complexity`."""
    evaluator, problem, by_shape = (
        solver.evaluator.fork(),
        solver.problem,
        dict[int, ScoredExpression](),
    )
    evaluator.deadline, scorer = math.inf, evaluator.scorer
    rewrites = not solver.has_template

    def add_finalist(candidate: ScoredExpression) -> None:
        """Add the form that suits any units and, if the data is precise, the form as it is."""
        is_exact, general = candidate.loss <= scorer.exact_loss, None
        if rewrites and not problem.has_units and not is_exact:
            form = free_scales(evaluator.algebra, candidate.form)
            if count_free_numbers(form) > count_constants(candidate.tree):
                general = _rescore_form(evaluator, form)
        if general:
            keep_best(general)
        if not general or scorer.can_confirm_coincidence(candidate.loss):
            keep_best(candidate)

    def keep_best(candidate: ScoredExpression) -> None:
        shape = shape_of(candidate.form)
        if shape not in by_shape or candidate.score < by_shape[shape].score:
            by_shape[shape] = candidate

    for candidate in _list_archived(solver, evaluator):
        if candidate.tree is solver.archive.best.tree or is_determined(
            candidate, scorer.observation_count
        ):
            add_finalist(candidate)
    for candidate in sorted(by_shape.values(), key=lambda c: c.score)[: _RELAXED_COUNT * rewrites]:
        if candidate.loss > scorer.exact_loss:
            with suppress(ArithmeticError):
                relaxed = _rescore_form(evaluator, evaluator.free_exponents(candidate.form))
                if (
                    relaxed
                    and relaxed.score < candidate.score + _MAX_SCORE_LAG
                    and is_determined(relaxed, scorer.observation_count)
                ):
                    add_finalist(relaxed)
    finalists = [
        include_risk_cost(c, scorer)._replace(tree=problem.restore_columns(c.tree))
        for c in by_shape.values()
    ]
    if by_shape:
        best = min(by_shape.values(), key=lambda c: c.score)
        finalists += [
            include_risk_cost(c, scorer) for c in _list_standard_finalists(evaluator, best)
        ]
    return sorted(
        (c for c in finalists if len(c.tree) <= problem.max_size),
        key=lambda c: (c.score, len(c.tree)),
    )
