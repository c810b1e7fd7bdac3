"""Convert a result of `fit_formula` to a model that the commands and model files take."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from gpkit.estimators.ranges import find_column_ranges
from gpkit.estimators.table_formula import TableFormula
from gpkit.expression import Expression
from gpkit.files.provenance import Provenance
from gpkit.fitting.dataset import Dataset
from gpkit.fitting.front import measure_members
from gpkit.fitting.given_form.result import FormulaFit
from gpkit.fitting.group_effects import UNSEEN_GROUP
from gpkit.fitting.group_labels import encode_labels
from gpkit.fitting.losses import Loss
from gpkit.trees.nodes import VARIABLE, Floats
lazy from gpkit.estimators.grouped_formula import GroupedTableFormula
lazy from gpkit.fitting.diagnostics import describe_residuals
lazy from gpkit.fitting.given_form.noise import FAMILIES


def convert_fit(fit: Any) -> TableFormula:
    """`fit` is a `FormulaFit` or a `GroupedFormulaFit`. What needs its table is left unknown."""
    is_grouped = not isinstance(fit, FormulaFit)
    curve = fit.typical if is_grouped else fit
    formula = _drop_column(curve.expression, fit.group_column) if is_grouped else curve.expression
    fields = vars(curve) | {
        "expression": formula,
        "mean_squared_error": math.nan,
        "r2": math.nan,
        "ranges_": np.full((2, len(formula.names)), np.nan),
        "provenance_": Provenance(curve.details.target),
        "notes_": [],
    }
    if not is_grouped:
        return TableFormula(**fields)
    labels = fit.group_parameters.index.tolist()
    curves = map(fit._build_curve, [*range(len(labels)), UNSEEN_GROUP])
    return GroupedTableFormula(
        **fields,
        group_column=fit.group_column,
        group_labels_=labels,
        per_group=fit.per_group,
        group_uncertainties=tuple(item.uncertainty for item in curves),
    )


def _drop_column(formula: Expression, column: str | int) -> Expression:
    """The labels are no input, unless the formula uses them as numbers."""
    if column not in formula.names or column in formula.variables:
        return formula
    tree, index = formula.tree, formula.names.index(column)
    tree["index"][(tree["op"] == VARIABLE) & (tree["index"] > index)] -= 1
    result = Expression(tree, [name for name in formula.names if name != column])
    return result.with_digits(formula.digits) if formula.digits else result


def convert_table_fit(
    fit: Any, X: Any, y: Any, weights: Floats | None, notes: list[str]
) -> TableFormula:
    """Add the scores, ranges and residual checks of the DataFrame that `fit` was fitted to."""
    model, loss = convert_fit(fit), fit.details.loss
    formula = model.front_.pick().expanded_expression
    inputs = rows = X[list(model.expression.names)].to_numpy(float)
    if isinstance(model, GroupedTableFormula):
        codes = encode_labels(model.group_labels_, X[model.group_column])
        rows = model.groups.expand_rows(inputs, codes)
    data = Dataset(rows, np.asarray(y), np.ones(len(y)) if weights is None else weights)
    [squared], [own] = (measure_members([formula], data, item) for item in (Loss(), loss))
    family = FAMILIES.get(loss.name, "")
    return replace(
        model,
        mean_squared_error=squared.loss,
        mean_loss=own.loss,
        r2=squared.r2,
        ranges_=find_column_ranges(inputs, data.weights),
        provenance_=Provenance.of(y),
        notes_=[*notes, *describe_residuals(formula.tree, data, loss, formula.names, family)],
    )
