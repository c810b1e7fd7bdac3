"""Validate the arguments of `fit_formula`, run the fit, and warn of its weaknesses."""

import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpkit._labels import describe_similar_labels, get_target_name
from gpkit.fitting.dataset import Table
from gpkit.fitting.given_form.curves import CurveBuilder
from gpkit.fitting.given_form.estimation import Estimate, estimate_parameters
from gpkit.fitting.given_form.grouped_result import GroupedFormulaFit
from gpkit.fitting.given_form.labels import split_labels
from gpkit.fitting.given_form.noise import read_loss
from gpkit.fitting.given_form.parameters import read_parameters
from gpkit.fitting.given_form.parsing import Form, parse_form
from gpkit.fitting.group_labels import check_labels, factorize_labels, join_labels
from gpkit.fitting.measurements import (
    check_successes,
    read_input_errors,
    read_row_values,
    read_trials,
    read_weights,
)
from gpkit.fitting.optimization.problem import FitProblem
from gpkit.trees.evaluate import with_used_columns
from gpkit.trees.nodes import CONSTANT, Floats, Tree

_MAX_TARGET = 1e150


def fit_formula(
    text: str,
    X: Any,
    y: Any,
    start: Mapping[str, float] | Sequence[float] | None = None,
    sample_weight: Any = None,
    y_error: Any = None,
    random_state: Any = 0,
    *,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    fixed: Mapping[str, float] | None = None,
    group_column: str | int | None = None,
    per_group: Collection[str] | None = None,
    x_error: Any = None,
    trials: Any = None,
    loss: str | Callable[[Floats, Floats], Any] = "auto",
    quantile: float = 0.5,
) -> Any:
    """Fit a formula such as `b1*(1 - exp(-b2*x))`, or one of `STANDARD_MODELS` by its name.

    Names that are not columns of `X` are the parameters; numbers stay as written. `start` gives
    some or all of them by name, or all as a list. The others are searched for. `bounds` holds pairs
    (low, high), with None for no limit, and `fixed` holds values that are not fitted.

    `y_error` and `x_error` are known standard deviations; `sample_weight` is inverse variance up to
    a common factor. With `trials`, `y` counts successes, and the formula gives their probability.
    `loss` is as in `SymbolicRegressor`, but "auto" is plain least squares, or binomial with trials.

    The result is a `FormulaFit`. With a `group_column` it is a `GroupedFormulaFit`, in which each
    group has its own values of the parameters in `per_group`, by default all.
    """
    labelled = None if group_column is None else split_labels(X, group_column)
    if labelled is None and per_group is not None:
        raise ValueError("per_group needs a group_column")
    X = labelled.inputs if labelled else X
    form = parse_form(text, X, y, str(labelled.column) if labelled else None)
    parameters = read_parameters(form, start, bounds, fixed, per_group if labelled else ())
    group_name = labelled.column if labelled else None
    tree, table, counts, is_kept = _read_table(
        form, X, y, sample_weight, y_error, x_error, trials, group_name
    )
    tree["value"][tree["op"] == CONSTANT] = [
        parameters.fixed.get(form.parameters[index], 1.0) for index in form.ties
    ]
    parameter_map, labels = parameters.parameter_map, None
    codes, group_count = np.zeros(len(table), np.intp), 1
    if labelled:
        row_labels = labelled.read_labels(len(is_kept))
        check_labels(row_labels, is_kept)
        label_codes, labels = factorize_labels(row_labels if is_kept.all() else row_labels[is_kept])
        if own_count := int(parameter_map.per_group_mask.sum()):
            codes, group_count = label_codes, len(labels)
            _check_group_sizes(labels, np.bincount(codes), own_count)
    if len(table) < (count := int(np.where(parameter_map.per_group_mask, group_count, 1).sum())):
        raise ValueError(f"{len(table)} rows cannot determine {count} parameters")
    problem = FitProblem(
        tree, parameter_map, table, codes, group_count, read_loss(loss, quantile, table)
    )
    estimate = estimate_parameters(form, parameters, problem, table, counts, random_state)
    for message in _list_doubts(estimate, labels):
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    seed = int(random_state) if isinstance(random_state, Integral) else None
    builder = CurveBuilder(estimate, seed, get_target_name(y))
    return GroupedFormulaFit(builder, labels) if labelled else builder.build_printable_curve(0)


def _read_table(
    form: Form,
    X: Any,
    y: Any,
    sample_weight: Any,
    y_error: Any,
    x_error: Any,
    trials: Any,
    group_column: str | int | None,
) -> tuple[Tree, Table, Floats | None, NDArray[np.bool_]]:
    """Return the tree and table over the columns in use, the trials, and which rows have weight."""
    expression = form.expression
    tree, rows = expression.bind(X)
    if not expression.variables:  # a table then has no column in use that gives its length
        rows = np.empty((np.shape(y)[0] if np.ndim(y) and len(rows) == 1 else len(rows), 0))
    y = read_row_values(y, "y", len(rows), may_be_scalar=False)
    weights = read_weights(sample_weight, y_error, len(rows))
    tree, used = with_used_columns(tree, rows)
    is_kept = weights > 0
    kept = slice(None) if is_kept.all() else is_kept
    # Copies, so that the result does not change with the caller's arrays.
    inputs, targets = rows[:, used][kept], y[kept].copy()
    for name, values in (*zip(expression.variables, inputs.T, strict=True), ("y", targets)):
        if not np.isfinite(values).all():
            missing = np.count_nonzero(~np.isfinite(values))
            raise ValueError(f"{name!r} holds NaN or infinity in {missing} of {len(values)} rows")
    if (size := np.abs(targets).max(initial=0)) and not 1 / _MAX_TARGET < size < _MAX_TARGET:
        raise ValueError(f"The values of y reach {size:g}, whose square is out of range. Rescale y")
    weights, counts, errors = weights[kept].copy(), None, None
    if trials is not None:
        counts = read_trials(trials, len(rows))
        check_successes(np.where(is_kept, y, 0), counts)
        counts = counts[kept].copy()
        targets, weights = targets / counts, weights * counts
    if x_error is not None:
        names = [n for n in expression.names if n != group_column or n in expression.variables]
        columns = [names.index(name) for name in expression.variables]
        errors = read_input_errors(x_error, names, len(rows))[:, columns][kept]
    table = Table(
        inputs,
        targets,
        weights,
        x_errors=errors if errors is not None and errors.any() else None,
        names=expression.variables,
        has_known_errors=y_error is not None,
        has_trials=trials is not None,
    )
    return tree, table, counts, is_kept


def _check_group_sizes(labels: Any, row_counts: NDArray[np.intp], parameter_count: int) -> None:
    if len(short := np.flatnonzero(row_counts < parameter_count)):
        message = (
            f"These groups of {labels.name!r} have too few rows for {parameter_count} per-group "
            f"parameters: {join_labels(labels[short])}. "
            "Remove them, or name fewer parameters in per_group"
        )
        raise ValueError(". ".join([message, *describe_similar_labels(labels.name, labels)]))


def _list_doubts(estimate: Estimate, labels: Any) -> Iterator[str]:
    problem, names, values = estimate.problem, estimate.parameters.free_names, estimate.values

    def describe_parameters(is_affected: NDArray[np.bool_]) -> str:
        listed = ", ".join(np.array(names)[is_affected.any(axis=0)])
        if (groups := is_affected.any(axis=1)).all():
            return listed
        return f"{listed} in these groups: {join_labels(labels[groups])}"

    if labels is not None:
        yield from describe_similar_labels(labels.name, labels)
    if not estimate.converged:
        yield "The fit did not settle. A parameter may be running off to zero or infinity"
    if (is_undetermined := estimate.covariances.is_undetermined[:-1]).any():
        yield (
            f"The data does not determine {describe_parameters(is_undetermined)}: other values "
            "fit as well. Is a parameter redundant, or a column's name misspelt?"
        )
    if (is_at_bound := (values[:, None] == problem.parameter_map.bounds).any(axis=1)).any():
        yield (
            f"The fit ends at a bound of {describe_parameters(is_at_bound)}. "
            "Standard errors ignore bounds, and profile intervals allow for them"
        )
    if estimate.noise.is_overdispersed:
        yield (
            f"The residual variance is {estimate.noise.scale**2:.3g} times that of "
            f"{problem.loss.name} noise. Standard errors and intervals are widened to match"
        )
