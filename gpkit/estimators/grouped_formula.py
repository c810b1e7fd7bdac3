"""A formula of given form with a curve for each group, in the form that a model file holds."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
lazy import pandas as pd

from gpkit.estimators.table_formula import TableFormula
from gpkit.fitting.alternatives import PredictiveComponent
from gpkit.fitting.given_form.grouped_curves import GroupedCurves
from gpkit.fitting.given_form.result import FormulaFit, warn_if_undefined
from gpkit.fitting.group_effects import GroupEffects
from gpkit.fitting.group_labels import tabulate_group_parameters
from gpkit.fitting.uncertainty import Uncertainty
from gpkit.trees.nodes import Floats


@dataclass(frozen=True)
class _GroupedComponent(PredictiveComponent):
    """Unlike the search's groups, each of these may have its own undetermined parameters."""

    uncertainties: tuple[Uncertainty, ...] = ()

    def select_group(self, code: int) -> PredictiveComponent:
        uncertainty = self.uncertainties[code]
        formula = self.expression.with_constants(uncertainty.constants)
        return replace(self, expression=formula, uncertainty=uncertainty, groups=None)


@dataclass(frozen=True, kw_only=True)
class GroupedTableFormula(GroupedCurves, TableFormula):
    """The inherited fields are of the typical curve."""

    group_column: str | int
    group_labels_: list[Any]
    per_group: tuple[str, ...]
    # One for each label, and a last one for an unseen label.
    group_uncertainties: tuple[Uncertainty, ...] = field(repr=False)

    @property
    def group_column_(self) -> str:
        return str(self.group_column)

    @cached_property
    def groups(self) -> GroupEffects:
        return self._create_group_effects(self.per_group, self.group_uncertainties)

    @property
    def components_(self) -> tuple[PredictiveComponent, ...]:
        [typical] = super().components_
        own: dict[str, Any] = {"groups": self.groups, "uncertainties": self.group_uncertainties}
        return (_GroupedComponent(**vars(typical) | own),)

    @cached_property
    def typical(self) -> FormulaFit:  # type: ignore[override]  # `GroupedCurves` only reads it
        return FormulaFit(**{item.name: getattr(self, item.name) for item in fields(FormulaFit)})

    @cached_property
    def group_parameters(self) -> pd.DataFrame:
        curves = list(map(self._build_curve, range(len(self.group_labels_))))
        values = [[curve.parameters[name] for name in self.per_group] for curve in curves]
        errors = [[curve.standard_errors[name] for name in self.per_group] for curve in curves]
        return tabulate_group_parameters(
            self._labels, self.per_group, np.array(values), np.array(errors)
        )

    def predict(self, X: Any) -> Floats:
        (rows, codes), formula = self._read_rows(X), self.expression
        all_columns = np.zeros((len(rows), len(formula.names)))
        all_columns[:, list(map(formula.names.index, formula.variables))] = rows
        return warn_if_undefined(self.groups.evaluate(formula, all_columns, codes))

    @cached_property
    def _labels(self) -> pd.Index:
        return pd.Index(self.group_labels_, name=self.group_column)

    def _build_curve(self, code: int) -> FormulaFit:
        uncertainty, leaves = self.group_uncertainties[code], self._first_leaves
        values, errors = np.array(uncertainty.constants), uncertainty.standard_errors
        return replace(
            self.typical,
            parameters=dict(zip(self.parameters, values[leaves].tolist(), strict=True)),
            standard_errors=dict(zip(self.parameters, errors[leaves].tolist(), strict=True)),
            expression=self.groups.select_formula(self.expression, code),
            uncertainty=uncertainty,
        )
