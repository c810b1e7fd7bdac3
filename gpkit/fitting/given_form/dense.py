"""Refit with input errors or a Python loss, whose fitters take one flat vector of parameters."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpkit.expression import Expression
from gpkit.expression.inputs import default_names
from gpkit.fitting.dataset import Table
from gpkit.fitting.losses import Loss
from gpkit.fitting.optimization.optimizer import fit_constants
from gpkit.fitting.optimization.parameter_map import FIXED_CONSTANT, ParameterMap
from gpkit.fitting.optimization.problem import FitProblem
from gpkit.fitting.uncertainty import Uncertainty
from gpkit.fitting.uncertainty.covariance import Covariances, convert_dense_covariance
from gpkit.fitting.uncertainty.input_errors import fit_with_input_errors
from gpkit.trees.nodes import (
    CONSTANT,
    FIXED,
    Floats,
    Node,
    Tree,
    constant,
    fixed,
    function,
    tree_of,
    variable,
)

_MAX_PARAMETER_COUNT = 400  # the cost is cubic in it
_MAX_EVALUATIONS = 2000


class _FlatProblem(NamedTuple):
    tree: Tree  # a per-group parameter is a sum of constants, each times its group's indicator
    parameter_map: ParameterMap
    table: Table
    layout: NDArray[np.intp]  # groups by parameters: the index in the flat vector


def _flatten_problem(problem: FitProblem, table: Table, values: Floats) -> _FlatProblem:
    if (count := problem.count_parameters()) > _MAX_PARAMETER_COUNT:
        raise ValueError(
            f"With x_error or a Python loss, the groups may have {_MAX_PARAMETER_COUNT} "
            f"parameters in all, not {count}"
        )
    is_per_group, (group_count, k) = problem.parameter_map.per_group_mask, values.shape
    keys = np.arange(k) * group_count + is_per_group * np.arange(group_count)[:, None]
    layout = np.unique(keys, return_inverse=True)[1]
    nodes, ties, indices = list[Node](), list[int](), iter(problem.parameter_map.indices.tolist())
    for node in problem.tree.tolist():
        if node[0] != CONSTANT or (index := next(indices)) == FIXED_CONSTANT:
            nodes.append(fixed(node[3]) if node[0] == CONSTANT else node)
            continue
        is_split = is_per_group[index] and group_count > 1
        for group in range(group_count if is_split else 1):
            nodes.append(constant(values[group, index]))
            ties.append(layout[group, index])
            if is_split:
                nodes += [variable(table.X.shape[1]), fixed(group), function("eq"), function("mul")]
                nodes += [function("add")] * (group > 0)
    bounds = np.empty((2, count))
    bounds[:, layout] = problem.parameter_map.bounds[:, None]
    X = np.column_stack([table.X, problem.codes])
    x_errors = None if table.x_errors is None else np.pad(table.x_errors, ((0, 0), (0, 1)))
    table = replace(table, X=X, x_errors=x_errors, names=default_names(X.shape[1]))
    return _FlatProblem(tree_of(nodes), ParameterMap(np.array(ties), *bounds), table, layout)


def refit_custom_loss(
    problem: FitProblem, table: Table, values: Floats, loss: Loss
) -> tuple[Floats, bool]:
    """Return the values, and whether the fit converged."""
    tree, parameter_map, table, layout = _flatten_problem(problem, table, values)
    result = fit_constants(tree, table, loss, parameter_map, max_iterations=_MAX_EVALUATIONS)
    return parameter_map.get_parameters(result.tree)[layout], result.converged


def refit_input_errors(
    problem: FitProblem, table: Table, values: Floats
) -> tuple[Floats, Covariances, Uncertainty]:
    """The `Uncertainty` is that of the flat problem, for its scale and degrees of freedom."""
    tree, parameter_map, table, layout = _flatten_problem(problem, table, values)
    ties, flat = parameter_map.indices, parameter_map.get_parameters(tree)
    is_free, uncertainties = np.ones(len(flat), bool), []
    while is_free.any():  # a parameter that leaves its bounds is held at them in the next round
        held = parameter_map.set_parameters(tree, flat)
        held["op"][np.flatnonzero(tree["op"] == CONSTANT)[~is_free[ties]]] = FIXED
        own_ties = np.unique(ties[is_free[ties]], return_inverse=True)[1].tolist()
        fitted, uncertainty = fit_with_input_errors(Expression(held, table.names), table, own_ties)
        uncertainties.append(uncertainty)
        flat[ties[is_free[ties]]] = fitted.constants
        is_inside = flat == flat.clip(*parameter_map.bounds)
        flat, is_free = flat.clip(*parameter_map.bounds), is_free & is_inside
        if is_inside.all():
            break
    leaves = parameter_map.matrix.argmax(axis=1)[layout]
    return flat[layout], convert_dense_covariance(uncertainties[0], leaves), uncertainties[0]
