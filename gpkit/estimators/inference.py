"""`estimate_quantity` and `predict_inverse` for a searched model, taking its form as given."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from gpkit.estimators.groups import find_code
from gpkit.estimators.mixture import select_components
from gpkit.estimators.targets import one_target
from gpkit.expression import Expression
from gpkit.files.provenance import Provenance
from gpkit.fitting import inference
from gpkit.fitting.alternatives import PredictiveComponent
from gpkit.fitting.constant_names import name_constants
from gpkit.fitting.front import Front
from gpkit.fitting.standard_models import identify_standard_model
from gpkit.trees.nodes import Floats


class InferenceMixin:
    front_: Front
    ranges_: Floats
    provenance_: Provenance
    group_column_: str | None
    group_labels_: list[Any] | None

    @one_target
    def estimate_quantity(
        self, text: str, level: float = 0.95, index: int | None = None, *, group: Any = None
    ) -> inference.Quantity | pd.DataFrame:
        """A function of the constants, such as `log(2)/c2`, with its error by the delta method.

        The names are the printed ones: c1, c2, ... in order, or a standard model's parameters. A
        quantity that differs between groups gives a row for each, unless `group` names one.
        """
        component, member = self._select_component(index, group), self.front_.pick(index)
        target, indices = self.provenance_.target, dict[str, int]()
        for listed in (name_constants(member.expression, target), member.name_constants(target)):
            indices |= {name: listed.index(name) for name in listed}
        # These may be the parameters of a standard model in another spelling.
        other_names = set(Expression.parse(text).variables) - {*indices, "e"}

        def estimate(code: int | None) -> inference.Quantity:
            curve = component if code is None else component.select_group(code)
            formula = curve.expression
            derived = _name_model_parameters(formula, self._get_ranges()) if other_names else {}
            names = derived | indices
            return inference.estimate_quantity(text, formula, curve.uncertainty, names, level)

        if not (component.groups and (varying := component.groups.indices)):
            return estimate(None)
        per_group = other_names | {name for name in indices if indices[name] in varying}
        labels = pd.Index(self.group_labels_, name=self.group_column_)
        return inference.estimate_by_group(text, per_group, labels, estimate)

    @one_target
    def predict_inverse(
        self,
        y_values: Any,
        level: float = 0.95,
        index: int | None = None,
        *,
        group: Any = None,
        at: Mapping[str, float] | None = None,
        bounds: Any = None,
        replicates: float | None = None,
        y_error: Any = None,
    ) -> inference.InversePrediction:
        """The input at which the formula takes each value, with an interval.

        `at` gives the values of any other inputs. No solution, or several, gives NaN and a warning.
        """
        component = self._select_component(index, group)
        if component.groups and component.groups.indices:
            raise ValueError("Each group has its own curve. Give a label as group")
        return inference.predict_inverse(
            y_values,
            component,
            self._get_ranges(),
            level,
            at=at,
            bounds=bounds,
            replicates=replicates,
            y_error=y_error,
        )

    def _select_component(self, index: int | None, group: Any) -> PredictiveComponent:
        check_is_fitted(self, "front_")
        components = select_components(self, self.front_.chosen if index is None else index)
        if not components:
            raise ValueError(f"Standard errors need least squares, not the {self.front_.loss}")
        if group is None:
            return components[0]
        return components[0].select_group(find_code(self, group))

    def _get_ranges(self) -> dict[str, tuple[float, float]]:
        columns = zip(self.front_.pick().expression.names, *self.ranges_.tolist(), strict=True)
        return {name: (low, high) for name, low, high in columns}


def _name_model_parameters(
    formula: Expression, ranges: Mapping[str, tuple[float, float]]
) -> dict[str, int | inference.DerivedConstant]:
    if len(formula.variables) != 1 or formula.python_operators:
        return {}
    x = np.array(ranges[formula.variables[0]])
    if not (match := identify_standard_model(formula, x, frees_exact_numbers=True)):
        return {}
    pairs = zip(match.parameters.items(), match.jacobian, strict=True)
    return {name: inference.DerivedConstant(value, row) for (name, value), row in pairs}
