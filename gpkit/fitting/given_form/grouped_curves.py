"""The methods of a given form with a curve for each group, whether fitted or loaded."""

from typing import Any

import numpy as np
lazy import pandas as pd

from gpkit.expression.inputs import matrix
from gpkit.fitting.given_form.result import FormulaFit
from gpkit.fitting.group_effects import UNSEEN_GROUP, Codes
from gpkit.fitting.group_labels import (
    check_labels,
    encode_labels,
    join_labels,
    warn_of_unseen_labels,
)
from gpkit.trees.nodes import Floats
lazy from gpkit.fitting.given_form.labels import split_labels
lazy from gpkit.fitting.inference import InversePrediction, Quantity, estimate_by_group
lazy from gpkit.fitting.measurements import read_row_values


class GroupedCurves:
    """A subclass gives these attributes and `_build_curve`."""

    group_column: str | int
    per_group: tuple[str, ...]
    typical: FormulaFit
    group_parameters: pd.DataFrame
    _labels: pd.Index

    @property
    def group_parameters_(self) -> pd.DataFrame:
        """`group_parameters`, under the name that it has in `SymbolicRegressor`."""
        return self.group_parameters

    def select_group(self, label: Any) -> FormulaFit:
        """One group's curve. Its errors allow for the uncertainty of the shared parameters."""
        [code] = encode_labels(self._labels, pd.Series([label])).tolist()
        if code == UNSEEN_GROUP:
            known = join_labels(self._labels)
            raise ValueError(f"There is no group {label!r}. The groups are {known}")
        return self._build_printable_curve(code)

    def predict_interval(
        self,
        X: Any,
        level: float = 0.95,
        sample_weight: Any = None,
        y_error: Any = None,
        trials: Any = None,
    ) -> tuple[Floats, Floats]:
        """For an unseen label, the interval includes the spread between the groups."""
        rows, codes = self._read_rows(X)
        given = {"sample_weight": sample_weight, "y_error": y_error, "trials": trials}
        options = {k: read_row_values(v, k, len(rows)) for k, v in given.items() if v is not None}
        ends, order = np.empty((2, len(rows))), np.argsort(codes, kind="stable")
        distinct, firsts = np.unique(codes[order], return_index=True)
        for code, own in zip(distinct.tolist(), np.split(order, firsts[1:]), strict=False):
            inputs = dict(zip(self.typical.expression.variables, rows[own].T, strict=True))
            ends[:, own] = self._build_curve(code).predict_interval(
                inputs or {"": own}, level, **{k: v[own] for k, v in options.items()}
            )
        return ends[0], ends[1]

    def intervals(
        self, level: float = 0.95, method: str = "wald", group: Any = None
    ) -> dict[str, tuple[float, float]]:
        """As `FormulaFit.intervals`, for one `group` or else for the typical curve.

        The mean of a per-group parameter has a Wald interval under either `method`.
        """
        return self._select_curve(group).intervals(level, method)

    def estimate_quantity(
        self, text: str, level: float = 0.95, group: Any = None
    ) -> Quantity | pd.DataFrame:
        """A quantity that differs between groups gives a row for each, unless `group` names one."""
        if group is not None:
            return self.select_group(group).estimate_quantity(text, level)

        def estimate_in_group(code: int | None) -> Quantity:
            curve = self.typical if code is None else self._build_curve(code)
            return curve.estimate_quantity(text, level)

        return estimate_by_group(text, self.per_group, self._labels, estimate_in_group)

    def predict_inverse(
        self, y_values: Any, level: float = 0.95, *, group: Any = None, **options: Any
    ) -> InversePrediction:
        """As `FormulaFit.predict_inverse`, on the curve of `group`."""
        if group is None and self.per_group:
            labels = join_labels(self._labels)
            raise ValueError(f"Each group has its own curve. Give group, one of {labels}")
        return self._select_curve(group).predict_inverse(y_values, level, **options)

    def _build_curve(self, code: int) -> FormulaFit:
        """`code` is an index into `_labels`, or `UNSEEN_GROUP`."""
        raise NotImplementedError

    def _build_printable_curve(self, code: int) -> FormulaFit:
        return self._build_curve(code)

    def _select_curve(self, group: Any) -> FormulaFit:
        return self.typical if group is None else self.select_group(group)

    def _read_rows(self, X: Any) -> tuple[Floats, Codes]:
        """Return a column for each variable of the formula, and the code of each row."""
        labelled, formula = split_labels(X, self.group_column), self.typical.expression
        used = list(map(formula.names.index, formula.variables))
        rows, indices = matrix(labelled.inputs, formula.names, used)
        # One row of inputs may stand beside several labels, and one label beside several rows.
        labels = labelled.read_labels(np.size(labelled.labels) if len(rows) == 1 else len(rows))
        check_labels(labels)
        codes = encode_labels(self._labels, labels)
        warn_of_unseen_labels(self.group_column, labels, codes)
        return np.broadcast_to(rows[:, indices], (len(codes), len(used))), codes
