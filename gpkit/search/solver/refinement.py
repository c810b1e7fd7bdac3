"""Turn a form into a scored candidate: fit it, round its constants, simplify, and fit again."""

import math
from collections.abc import Callable
from functools import partial

from gpkit.algebra.normal_form import Form
from gpkit.fitting.optimization.parameter_map import FitResult
from gpkit.fitting.scoring.evidence import ScoredExpression
from gpkit.fitting.scoring.rounding import find_constant_roles, propose_roundings
from gpkit.search.evaluator import Evaluator
from gpkit.trees.nodes import FIXED, VARIABLE, Tree

# Far from the law, residuals are not independent, and a table is worth about this many rows.
_AGGRESSIVE_ROW_COUNT = 40
_AGGRESSIVE_ITERATIONS, _ITERATIONS, _FINAL_ITERATIONS, _AS_WRITTEN_ITERATIONS = 15, 20, 6, 30
_CONVERGED_NATS, _FINAL_TOLERANCE = 0.1, 1e-3
_MAX_ROUNDS, _MAX_REJECTIONS = 6, 2
# A rounding is accepted if it costs at most these nats, plus this multiple of its predicted cost.
_ROUNDING_SLACK, _PREDICTION_SLACK = 3, 1.5


def _round_constants(
    evaluator: Evaluator,
    fit: Callable[[Tree], FitResult],
    start: FitResult,
    row_count: float,
    is_final: bool,
) -> FitResult:
    """Fix every constant that `row_count` observations could not tell from an exact value."""
    tree, scorer = start.tree, evaluator.scorer
    roles = find_constant_roles(
        tree, scorer.compute_node_costs(tree), evaluator.problem.feature_count
    )
    if not roles:
        return start
    positions, degrees_of_freedom = (
        [role.position for role in roles],
        max(row_count - len(roles), 1),
    )
    noise = math.sqrt(scorer.estimate_dispersion(start.loss) / degrees_of_freedom)
    factor, log_error = (
        evaluator.estimate_covariance_factor(start) * noise,
        scorer.compute_log_error(start.loss),
    )
    digit_cost, rejected = 1 - 0.5 * log_error, set[int]()
    for _ in range(_MAX_REJECTIONS):
        steps = propose_roundings(
            tree["value"][positions], factor, roles, digit_cost, is_final, rejected
        )
        if not steps:
            break
        # The proposals assume a linear model, so verify them, and retry with fewer.
        while steps:
            rounded = tree.copy()
            rounded["value"][positions] = steps[-1].values
            rounded["op"][[positions[step.parameter] for step in steps]] = FIXED
            result = fit(rounded)
            cost = degrees_of_freedom * (scorer.compute_log_error(result.loss) - log_error)
            if (
                cost
                < _ROUNDING_SLACK + _PREDICTION_SLACK * sum(step.chi_squared for step in steps) / 2
            ):
                return result
            if len(steps) == 1:
                rejected.add(steps[0].parameter)
            steps = steps[: (len(steps) + 1) // 3]
    return start


def refine_candidate(
    evaluator: Evaluator, form: Form, aggressive: bool = False, screening: bool = False
) -> ScoredExpression | None:
    """Simplify as far as the data allows or, if `aggressive`, further.

    With `screening`, roundings are decided on a few rows.
    """
    row_count = min(
        _AGGRESSIVE_ROW_COUNT if aggressive else math.inf, evaluator.data.observation_count
    )
    iterations = _AGGRESSIVE_ITERATIONS if aggressive else _ITERATIONS
    fit = partial(
        evaluator.fit,
        max_iterations=iterations,
        tolerance=_CONVERGED_NATS / row_count,
        screening=screening,
    )
    try:
        tree = evaluator.build_trial_tree(form)
        for _ in range(_MAX_ROUNDS):
            if (result := fit(tree)).loss == math.inf:
                return None
            has_logs = (
                (tree["op"] == VARIABLE) & (tree["index"] >= evaluator.problem.feature_count)
            ).any()
            rounded = _round_constants(evaluator, fit, result, row_count, not has_logs)
            tree = evaluator.build_tree(evaluator.convert_to_form(rounded.tree))
            if (
                not has_logs
                and len(tree) >= len(rounded.tree)
                and _have_same_operators(tree, rounded.tree)
            ):
                # The normal form reads best, but it cannot hold numbers such as pi.
                if (rounded.tree["op"] == FIXED).sum() > (tree["op"] == FIXED).sum():
                    tree = rounded.tree
                if not screening:
                    return evaluator.score_fit(FitResult(tree, rounded.loss))
                break
        return evaluator.score_fit(
            evaluator.fit(tree, max_iterations=_FINAL_ITERATIONS, tolerance=_FINAL_TOLERANCE)
        )
    except ArithmeticError:
        return None


def round_as_written(evaluator: Evaluator, tree: Tree) -> Tree:
    """Fit a tree without rewriting it, and make exact the constants that the data allows to be."""
    row_count = evaluator.data.observation_count
    fit = partial(
        evaluator.fit, max_iterations=_AS_WRITTEN_ITERATIONS, tolerance=_CONVERGED_NATS / row_count
    )
    if (result := fit(tree)).loss < math.inf:
        result = _round_constants(evaluator, fit, result, row_count, is_final=True)
    return result.tree


def _have_same_operators(a: Tree, b: Tree) -> bool:
    return sorted(a["op"][a["arity"] > 0].tolist()) == sorted(b["op"][b["arity"] > 0].tolist())
