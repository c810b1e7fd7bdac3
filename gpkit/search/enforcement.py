"""Check a candidate against the constraints, and repair it if it is worth that."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from gpkit.constraints.interface import Constraint
from gpkit.fitting.scoring.evidence import ScoredExpression
from gpkit.search.evaluator import Evaluator
from gpkit.trees.nodes import Tree


def enforce_constraints(
    evaluator: Evaluator, candidate: ScoredExpression, loss_to_beat: float
) -> Iterator[tuple[ScoredExpression, bool]]:
    """Yield the candidate, then any repaired ones, each with whether it is feasible.

    A repair only raises the loss, so it is not tried unless that is below `loss_to_beat`.
    """
    violated = evaluator.find_violation(candidate.tree)
    yield _add_constraint_costs(evaluator, candidate), violated is None
    if violated and candidate.loss < loss_to_beat:
        with suppress(ArithmeticError, np.linalg.LinAlgError):
            for tree in _repair_tree(evaluator, candidate.tree, [violated]):
                repaired = evaluator.score_fit(evaluator.fit(tree, max_iterations=0))
                yield _add_constraint_costs(evaluator, repaired), True


def _add_constraint_costs(evaluator: Evaluator, candidate: ScoredExpression) -> ScoredExpression:
    cost = evaluator.problem.constraints.compute_cost(evaluator.convert_to_output(candidate.tree))
    return candidate._replace(complexity=candidate.complexity + cost, score=candidate.score + cost)


def _repair_tree(evaluator: Evaluator, tree: Tree, violations: list[Constraint]) -> Iterator[Tree]:
    """Repair the last of `violations`, then any other constraint, each at most once."""
    for variant in violations[-1].repair(tree, evaluator):
        if (violated := evaluator.find_violation(variant)) is None:
            yield variant
        elif not any(violated is earlier for earlier in violations):
            yield from _repair_tree(evaluator, variant, [*violations, violated])
