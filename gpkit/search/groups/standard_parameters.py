"""Convert a grouped fit to the usual parameters of a standard model. No group's curve changes."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpkit.expression import Expression
from gpkit.fitting.dataset import Dataset
from gpkit.fitting.losses import Loss
from gpkit.fitting.optimization.grouped import GroupedOptimizer, differentiate_rows, evaluate_rows
from gpkit.fitting.standard_models import identify_standard_model
from gpkit.fitting.standard_models.forms import get_standard_form
from gpkit.fitting.standard_models.identification import ModelMatch, create_probes
from gpkit.fitting.uncertainty.group_errors import Reparametrization
from gpkit.search.evaluator import Evaluator
from gpkit.search.generators.standard_models import create_standard_candidate
from gpkit.search.groups.evaluator import GroupedCandidate, GroupedEvaluator
from gpkit.trees.nodes import VARIABLE, Floats, variables_of

# Changes of a curve, relative to its largest value, that count as rounding.
_SHARED_TOLERANCE, _MATCH_TOLERANCE = 1e-9, 1e-8
_MAX_ITERATIONS = 200


class Conversion(NamedTuple):
    candidate: GroupedCandidate  # its precisions only mark the parameters that differ
    reparametrization: Reparametrization


@np.errstate(all="ignore")
def convert_to_standard(
    candidate: GroupedCandidate, evaluator: GroupedEvaluator, pooled: Evaluator
) -> Conversion | None:
    """None unless every group follows one standard model, in a spelling that the problem allows."""
    problem, columns = evaluator.problem, variables_of(candidate.tree)
    formula = Expression(candidate.tree, range(problem.feature_count))
    if candidate.model_name or len(columns) != 1 or formula.python_operators:
        return None
    x = problem.data.X[problem.data.weights > 0, columns[0]]
    if not (match := identify_standard_model(formula, x, frees_exact_numbers=True)):
        return None
    if not (mapped := _map_parameters(candidate, match, create_probes(x))):
        return None
    values, jacobians = mapped
    try:
        standard = create_standard_candidate(pooled, match.name, values[0], columns[0])
    except ArithmeticError:
        return None
    usual = evaluator.create_from_standard(standard)
    if not (usual and usual.model_name):
        return None
    is_varying = np.ptp(values, axis=0) > 0
    ties = replace(usual.ties, is_per_group=is_varying)
    fit = evaluator.optimizer.fit(usual.tree, ties, values, max_iterations=0)
    tree, precisions = usual.build_tree(fit.centre), np.where(is_varying, 0, math.inf)
    if not (fit.loss < math.inf and problem.satisfies_constraints(tree)):
        return None
    usual = replace(usual, tree=tree, precisions=precisions, fit=fit)
    return Conversion(usual, Reparametrization(fit, jacobians))


def _map_parameters(
    candidate: GroupedCandidate, match: ModelMatch, probes: Floats
) -> tuple[Floats, Floats] | None:
    """Fit the model to each group's curve at `probes`. None if it does not reproduce them all.

    Return its parameters by group, and the `jacobians` of a `Reparametrization`.
    """
    assert candidate.fit
    found, (tree, ties, is_linear) = candidate.tree.copy(), get_standard_form(match.name)
    found["index"][found["op"] == VARIABLE] = 0
    old_values = np.vstack([candidate.values, candidate.fit.centre])
    curve_count, typical = len(old_values), np.array([*match.parameters.values()])
    codes, X = np.repeat(range(curve_count), len(probes)), np.tile(probes, curve_count)[:, None]
    y = evaluate_rows(found, candidate.ties, X, old_values[codes])
    if not np.isfinite(y).all():
        return None
    shifts = (old_values - old_values[-1])[:, candidate.ties.indices] @ match.jacobian.T
    trials, losses = GroupedOptimizer(Dataset(X, y, np.ones(len(y))), codes, Loss()).fit_starts(
        tree,
        replace(ties, is_per_group=True),
        np.stack([typical + 0 * shifts, typical + shifts]),
        is_linear=is_linear,
        max_iterations=_MAX_ITERATIONS,
    )
    values = trials[np.nan_to_num(losses, nan=math.inf).argmin(axis=0), range(curve_count)]
    new, old = (
        differentiate_rows(*arguments).reshape(curve_count, len(probes), -1)
        for arguments in (
            (tree, ties, X, values[codes]),
            (found, candidate.ties, X, old_values[codes]),
        )
    )
    sensitivities, sizes = np.abs(new).max(axis=1), np.abs(y).reshape(curve_count, -1).max(axis=1)
    changes = np.abs(values - typical) * sensitivities / sizes[:, None]
    values = np.where((changes < _SHARED_TOLERANCE).all(axis=0), typical, values)
    errors = np.abs(evaluate_rows(tree, ties, X, values[codes]) - y)
    is_match = (errors < _MATCH_TOLERANCE * sizes[codes]).all()
    if not (is_match and sensitivities.all() and np.isfinite([new.sum(), old.sum()]).all()):
        return None
    scales = sensitivities[:, None]  # the rank of the pseudo-inverse must not depend on units
    return values[:-1], np.linalg.pinv(new / scales) @ old / scales.mT
