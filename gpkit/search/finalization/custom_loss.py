"""Finalize under a loss that is a Python function, which the compiled search cannot call.

The search has found forms by least squares. Here their constants are fitted to the user's loss,
which then decides the front and the choice.
"""

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from gpkit.algebra.normal_form import number
from gpkit.constraints.interface import UnsatisfiedError
from gpkit.expression import Expression
from gpkit.fitting.alternatives import Alternative
from gpkit.fitting.custom_loss import CustomLoss
from gpkit.fitting.dataset import Table
from gpkit.fitting.front import Member, build_front, measure_members
from gpkit.fitting.optimization.optimizer import fit_constants
from gpkit.fitting.scoring.evidence import Evidence
from gpkit.search.finalization.finalists import include_risk_cost, is_determined
from gpkit.search.finalization.front import SearchResult, create_final_problem
from gpkit.search.solver.solver import Solver
from gpkit.trees.evaluate import evaluate
from gpkit.trees.nodes import Tree

_FITTED_ROW_COUNT, _TOLERANCE = 4096, 1e-8
_EXACT_RELATIVE_ERROR, _MIN_RELATIVE_LOSS = 1e-11, 1e-20


def finalize_under_custom_loss(loss: CustomLoss, solver: Solver, table: Table) -> SearchResult:
    sample, restore_columns = table.sample_rows(_FITTED_ROW_COUNT), solver.problem.restore_columns
    problem, measured = create_final_problem(solver, sample, loss), list[tuple[Member, float]]()
    for start, complexity in _list_starts(solver):
        tree = restore_columns(start)
        options = fit_constants(tree, sample, loss, tolerance=_TOLERANCE).tree, tree
        feasible = [*filter(problem.satisfies_constraints, options)][:1]
        formulas = [Expression(problem.constraints.finalize_tree(t), table.names) for t in feasible]
        for member in measure_members(formulas, table, loss):
            if member.loss < math.inf and member.size <= problem.max_size:
                measured.append((member, complexity))
    if not measured:
        raise UnsatisfiedError("No allowed formula was found for which the loss is finite")
    errors = sample.y - evaluate(restore_columns(solver.archive.best.tree), sample.X)
    typical_error = float(np.abs(errors).mean()) + 1e-3 * solver.evaluator.target_spread
    power, has_weight = loss.estimate_error_power(sample.y, typical_error), table.weights > 0
    min_loss = loss(table.y[has_weight], table.y[has_weight], table.weights[has_weight])
    null_loss = max(min(measured, key=lambda pair: pair[0].size)[0].loss - min_loss, 1e-280)
    exact_loss = max(_EXACT_RELATIVE_ERROR**power, _MIN_RELATIVE_LOSS) * null_loss
    scorer = Evidence(sample.observation_count, problem.feature_count, null_loss, exact_loss, power)

    def compute_rank(pair: tuple[Member, float]) -> tuple[float, int]:
        member, complexity = pair
        constant_count = len(member.expression.constants)
        return complexity + scorer.compute_residual_cost(
            member.loss - min_loss, constant_count
        ), member.size

    chosen, *others = (member for member, _ in sorted(measured, key=compute_rank))
    front = build_front(chosen, others, loss)
    return SearchResult(
        front,
        (None,) * len(front),
        (),
        sample,
        "custom",
        (Alternative(chosen.expression, 1.0),),
        (),
    )


def _list_starts(solver: Solver) -> Iterator[tuple[Tree, float]]:
    """The archive's front, and the freer formulas that another loss may need, with complexities."""
    evaluator, best = solver.evaluator.fork(), solver.archive.best
    scorer, others = evaluator.scorer, [c for c in solver.archive.get_front() if c is not best]
    for candidate in [best, *(c for c in others if is_determined(c, len(evaluator.data)))]:
        complexity = include_risk_cost(candidate, scorer).complexity
        yield candidate.tree, complexity
        if len(candidate.tree) <= len(best.tree):
            with suppress(ArithmeticError):
                relaxed = evaluator.free_coefficients(candidate.form)
                for tree in map(
                    evaluator.build_tree, (relaxed, evaluator.algebra.add(relaxed, number(0.0)))
                ):
                    growth = scorer.compute_complexity(tree) - scorer.compute_complexity(
                        candidate.tree
                    )
                    yield tree, complexity + growth
