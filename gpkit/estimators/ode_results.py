"""Turn a fitted system into the fitted attributes of an `ODERegressor`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpkit._labels import describe_similar_labels
from gpkit.dynamics.finalization import estimate_parameter_uncertainty
from gpkit.dynamics.notes import (
    describe_constants,
    describe_coverage,
    describe_fit,
    describe_hidden_states,
)
from gpkit.dynamics.run import DynamicsResult
from gpkit.dynamics.system import System
from gpkit.estimators.ode_arguments import TrainingData
from gpkit.expression import Expression
from gpkit.expression.formula import DEFAULT_DIGITS
from gpkit.expression.names import quoted
from gpkit.fitting.constant_names import name_parameters


def create_expressions(system: System, names: Sequence[str], order: int) -> list[Expression]:
    trees = system.list_trees()
    return [Expression(tree, names) for tree in trees[len(trees) - len(trees) // order :]]


def format_equations(state_names: Sequence[str], sides: Sequence[Expression]) -> list[str]:
    primes = "'" * (len(state_names) // len(sides))
    pairs = zip(state_names, sides, strict=False)
    return [f"{quoted(name)}{primes} = {side.format()}" for name, side in pairs]


def record_system(
    model: Any, data: TrainingData, result: DynamicsResult, constant_names: list[str] | None
) -> None:
    """`constant_names` are those of given equations, and None after a search."""
    _record_constants(model, result, data.names, constant_names)
    model.state_names_, model.input_names_ = data.state_names, data.input_names
    _record_trajectories(model, result, data)
    model.measured_names_, model.n_features_in_ = data.columns.names, len(data.columns.names)
    vars(model).pop("feature_names_in_", None)
    if data.columns.has_labels:
        model.feature_names_in_ = np.array(data.columns.names, dtype=object)


def _record_constants(
    model: Any, result: DynamicsResult, names: Sequence[str], given: list[str] | None
) -> None:
    fit = result.fit
    if given is None:  # as a printed formula shows them
        fit = fit._replace(system=fit.system.with_positive_parameters())
    constants = given or name_parameters(range(len(fit.system.parameters)), names)
    uncertainty = estimate_parameter_uncertainty(fit, result.evaluator)
    indices = iter(fit.system.parameter_map.indices.tolist())
    expressions, leaf_names = [], []
    for expression in create_expressions(fit.system, names, model.order):
        leaves = [next(indices) for _ in expression.constants]
        digits = [max(uncertainty.digits[k], DEFAULT_DIGITS) for k in leaves]
        expressions.append(expression.with_digits(digits))
        leaf_names.append(tuple(constants[k] for k in leaves))
    model.expressions_, model.constant_names_ = tuple(expressions), tuple(leaf_names)
    model.constants_ = dict(zip(constants, uncertainty.constants, strict=True))
    model.uncertainty_ = uncertainty


def _record_trajectories(model: Any, result: DynamicsResult, data: TrainingData) -> None:
    fit, evaluator, mesh = result.fit, result.evaluator, result.evaluator.mesh
    model.trajectories_ = fit.states[data.row_nodes]
    model.trajectory_labels_, model.initial_states_ = data.run_labels, fit.states[mesh.is_start]
    model.time_spans_ = np.array([mesh.times[run][[0, -1]] for run in mesh.list_run_slices()])
    model.ranges_ = np.array([fit.states.min(axis=0), fit.states.max(axis=0)])
    model.n_evaluations_, model.stop_reason_ = result.evaluations, result.stop_reason
    model.notes_ = [
        *describe_fit(fit, evaluator, model.state_names_),
        *describe_constants(model.standard_errors_, model.constants_),
        *describe_hidden_states(fit, model.state_names_),
        *(describe_coverage(fit, evaluator) if model.equations is None else ()),
    ]
    if result.alternative is not None:
        sides = create_expressions(result.alternative, data.names, model.order)
        equations = "; ".join(format_equations(model.state_names_, sides))
        model.notes_.append(f"Other equations fit about as well, such as: {equations}.")
    model.notes_ += describe_similar_labels(data.label_column, data.run_labels)
