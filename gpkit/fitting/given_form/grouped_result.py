"""The result of `fit_formula` for groups of rows."""

import math
from functools import cached_property
from typing import Any

import numpy as np
lazy import pandas as pd

from gpkit.expression import Expression
from gpkit.expression.equations import Equation, format_latex_display
from gpkit.fitting.given_form.curves import CurveBuilder
from gpkit.fitting.given_form.grouped_curves import GroupedCurves
from gpkit.fitting.given_form.result import FitDetails, FormulaFit, warn_if_undefined
from gpkit.fitting.group_effects import UNSEEN_GROUP, Codes
from gpkit.fitting.group_labels import tabulate_group_parameters
from gpkit.fitting.optimization.grouped import evaluate_rows
from gpkit.fitting.uncertainty import Uncertainty
from gpkit.trees.nodes import Floats

_MAX_PRINTED_GROUPS = 20


class GroupedFormulaFit(GroupedCurves):
    """One form with a curve for each group.

    Where no group is named, a per-group parameter stands for its mean over the groups.

    Attributes
    ----------
    group_column, per_group
        The column of labels, and the names of the parameters that each group has its own value of.
    typical
        The `FormulaFit` of the mean parameters.
    parameters, standard_errors
        Those of `typical`, by name.
    rss, converged
        As in `FormulaFit`, over all groups.
    """

    def __init__(self, builder: CurveBuilder, labels: Any) -> None:
        self._builder, self._labels, estimate = builder, labels, builder.estimate
        self.group_column = labels.name
        is_per_group = estimate.parameters.parameter_map.per_group_mask
        names = estimate.parameters.free_names
        self.per_group = tuple(name for name, own in zip(names, is_per_group, strict=True) if own)
        self.typical = builder.build_printable_curve(None)
        self.parameters, self.standard_errors = (
            self.typical.parameters,
            self.typical.standard_errors,
        )
        self.rss, self.converged = self.typical.rss, self.typical.converged

    @property
    def expression(self) -> Expression:
        """The typical curve."""
        return self.typical.expression

    @property
    def details(self) -> FitDetails:
        """The loss, bounds, log-likelihood and counts of the whole fit."""
        return self.typical.details

    @property
    def uncertainty(self) -> Uncertainty:
        """The errors of the constants of the typical curve."""
        return self.typical.uncertainty

    @property
    def covariance(self) -> Floats:
        """Of the typical curve, in the order of `parameters`."""
        return self.typical.covariance

    @cached_property
    def group_parameters(self) -> pd.DataFrame:
        """A row for each group, with columns NAME and NAME_error for each per-group parameter."""
        estimate, count = self._builder.estimate, len(self._labels)
        indices = [estimate.parameters.free_names.index(name) for name in self.per_group]
        # Without per-group parameters, the estimate has one row for all groups.
        rows = np.ix_(self._map_codes(np.arange(count)), indices)
        variances = estimate.covariances.matrices.diagonal(axis1=1, axis2=2)[rows]
        errors = estimate.noise.error_scale * np.sqrt(variances)
        errors[estimate.covariances.is_undetermined[rows]] = math.inf
        values = estimate.values[rows]
        return tabulate_group_parameters(self._labels, self.per_group, values, errors)

    def predict(self, X: Any) -> Floats:
        """Each row's value on its group's curve. An unseen label gets the typical curve."""
        rows, codes = self._read_rows(X)
        problem = self._builder.estimate.problem
        values = np.vstack([self._builder.estimate.values, self._builder.mean_values])
        predicted = evaluate_rows(
            problem.tree, problem.parameter_map, rows, values[self._map_codes(codes)]
        )
        return warn_if_undefined(np.where(np.isinf(predicted), np.nan, predicted))

    def _map_codes(self, codes: Codes) -> Codes:
        """Without per-group parameters, all known labels share one curve."""
        return codes if self.per_group else np.minimum(codes, 0)

    def _build_curve(self, code: int) -> FormulaFit:
        if code == UNSEEN_GROUP:
            return self._builder.build_curve(None, is_unseen=True)
        return self._builder.build_curve(code if self.per_group else 0)

    def _build_printable_curve(self, code: int) -> FormulaFit:
        return self._builder.build_printable_curve(code if self.per_group else 0)

    def _repr_latex_(self) -> str:
        groups = self.typical._create_group_effects(self.per_group, [self.uncertainty])
        formula = groups.expand_formula(self.expression)
        return format_latex_display(
            [Equation(self.details.target, formula, 0, groups.parameter_names)]
        )

    def __str__(self) -> str:
        names = [name for name in self.parameters if name not in self.per_group]
        lines = [*map(self.typical.format_parameter, names), f"rss = {self.rss:.6g}"]
        if self.per_group:
            table = self.group_parameters.to_string(
                max_rows=_MAX_PRINTED_GROUPS, float_format="{:.5g}".format
            )
            lines += table.splitlines()
        return "\n  ".join([self._builder.estimate.form.format(), *lines])

    def __repr__(self) -> str:
        return f"<GroupedFormulaFit of {len(self._labels)} groups: {self.parameters}>"
