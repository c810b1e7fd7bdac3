"""Turn the result of a search into the fitted attributes of a `SymbolicRegressor`."""

from dataclasses import replace
from typing import Any

import numpy as np

from gpkit.estimators.groups import describe_groups
from gpkit.estimators.prior_knowledge import describe_missing_units
from gpkit.fitting.alternatives import calibrate_alternatives
from gpkit.fitting.custom_loss import CustomLoss
from gpkit.fitting.dataset import Table
from gpkit.fitting.diagnostics import describe_residuals
from gpkit.fitting.notes import (
    describe_accuracy,
    describe_alternatives,
    describe_approximation,
    describe_columns,
    describe_identifiers,
    describe_outliers,
)
from gpkit.fitting.standard_models import identify_standard_model
from gpkit.fitting.validation import validate_formula
from gpkit.search.groups.run import GroupedRun
from gpkit.search.run import SearchRun
from gpkit.trees.nodes import Floats, variables_of


def record_result(model: Any, search: SearchRun | GroupedRun, typical_row: dict[str, Any]) -> None:
    """`typical_row` comes from `summarize_weights`."""
    custom_loss = CustomLoss(function=model.loss) if callable(model.loss) else None
    table, found = search.table, search.finalize(custom_loss)
    rows, member, loss = found.inliers, found.front.pick(), found.front.loss
    formula, inputs = member.expanded_expression, rows.X[:, : len(table.names)]
    model.front_, model.uncertainties_ = found.front, found.uncertainties
    identify_chosen_formula(model, rows.X)
    model.outliers_ = np.array(found.outliers, dtype=int)
    model.validation_ = validate_formula(formula.tree, rows, loss, found.group_leverage)
    model.noise_model_ = found.noise_model
    model.alternatives_ = calibrate_alternatives(found.alternatives, found.front, rows)
    model.components_ = tuple(replace(c, **typical_row) for c in found.components)
    model.is_form_given_ = False
    model.binary_columns_ = _find_binary_columns(inputs, model.ranges_)
    model.notes_ = [
        *describe_accuracy(formula, len(rows.y), model.validation_, len(found.outliers)),
        *describe_approximation(formula, rows),
        *describe_alternatives(found.alternatives),
        *found.noise_notes,
        *describe_residuals(formula.tree, rows, loss, formula.names, found.noise_model),
        *describe_outliers(found.outliers),
        *describe_columns(inputs[:2048], model.ranges_, table.names),
        *describe_identifiers(table),
        *describe_missing_units(model, table.names),
        *(model.encoding_.notes if model.encoding_ else ()),
    ]
    if isinstance(search, GroupedRun):
        model.notes_ += describe_groups(model, member, search.codes[table.weights > 0])


def identify_chosen_formula(model: Any, X: Floats) -> None:
    """Name the chosen formula, by its values on rows like `X`."""
    front, member = model.front_, model.front_.pick()
    formula, columns = member.expression, variables_of(member.expression.tree)
    if member.model_name or len(columns) != 1 or formula.python_operators:
        return
    if match := identify_standard_model(formula, X[:, columns[0]], frees_exact_numbers=True):
        members = (replace(m, model_name=match.name) if m is member else m for m in front)
        model.front_ = replace(front, members=tuple(members))


def _find_binary_columns(X: Floats, ranges: Floats) -> list[int]:
    candidates = np.flatnonzero((ranges[0] == 0) & (ranges[1] == 1)).tolist()
    return [column for column in candidates if np.isin(X[:, column], (0, 1)).all()]


def summarize_weights(table: Table, sample_weights: Floats) -> dict[str, Any]:
    """Return the `sample_weight` and `trials` that a new row is taken to have."""
    has_weight = sample_weights > 0
    weights = sample_weights[has_weight]
    trials = np.median(table.weights[has_weight] / weights).round() if table.has_trials else 1
    return {"sample_weight": float(np.exp(np.log(weights).mean())), "trials": float(trials)}
