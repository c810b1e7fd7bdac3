"""What the model file of an `ODERegressor` holds."""

from typing import Any

import numpy as np
lazy from sklearn.utils.validation import check_is_fitted

from gpkit.estimators.model_file.fields import (
    Count,
    Name,
    Names,
    ProvenanceField,
    Ranges,
    Texts,
    Trees,
    UncertaintyField,
    create_list_type,
    export_value,
    parse_expressions,
    require,
)
from gpkit.estimators.model_file.model_record import ModelRecord
from gpkit.estimators.model_file.parameters import (
    SuppliedFunctions,
    create_estimator,
    export_parameters,
)

_Rows: Any = create_list_type(create_list_type(float), min_length=1)
_NameLists: Any = create_list_type(Names)
_Labels: Any = create_list_type(bool | int | float | Name)


class ODERecord(ModelRecord):
    """`features` are the states, the inputs and perhaps time.

    The fields from `expressions` on are fitted attributes.
    """

    named_features: bool
    parameters: dict[str, Any]
    expressions: Trees
    state_names: Names
    measured_names: Names
    input_names: Names
    constants: dict[str, float]
    constant_names: _NameLists
    uncertainty: UncertaintyField
    trajectory_labels: _Labels
    initial_states: _Rows
    time_spans: _Rows
    ranges: Ranges
    provenance: ProvenanceField
    notes: Texts
    n_evaluations: Count
    stop_reason: str

    @classmethod
    def export_model(cls, model: Any) -> dict[str, Any]:
        check_is_fitted(model)
        fitted = cls._list_fields_from("expressions")
        return {
            "formula": model.format(),
            "features": list(model.expressions_[0].names),
            "named_features": hasattr(model, "feature_names_in_"),
            "parameters": export_parameters(model),
            **{name: export_value(getattr(model, f"{name}_")) for name in fitted},
        }

    def _check_shapes(self) -> None:
        names, state_count = self.state_names + self.input_names, len(self.state_names)
        require(self.features in (names, [*names, "t"]), "the features do not match the states")
        equation_count, run_count = len(self.expressions), len(self.trajectory_labels)
        require(state_count in (equation_count, 2 * equation_count), "each state needs an equation")
        require({*self.measured_names} <= {*self.state_names}, "a measured column is not a state")
        require(self.ranges.shape[1] == state_count, "the ranges do not match the states")
        for rows, width in ((self.initial_states, state_count), (self.time_spans, 2)):
            require([*map(len, rows)] == [width] * run_count, "the runs do not match their labels")

    def build_model(self, model_class: type, supplied: SuppliedFunctions) -> Any:
        self._check_shapes()
        model = create_estimator(model_class, self.parameters, supplied)
        for name in self._list_fields_from("expressions"):
            setattr(model, f"{name}_", getattr(self, name))
        model.expressions_ = tuple(
            parse_expressions(self.expressions, self.features, model.functions)
        )
        magnitudes = [[abs(value) for value in side.constants] for side in model.expressions_]
        named = [
            [abs(self.constants.get(name, np.nan)) for name in names]
            for names in self.constant_names
        ]
        agree = magnitudes == named and self.uncertainty.constants == tuple(self.constants.values())
        require(agree, "the constants differ from those of the equations")
        model.state_names_, model.input_names_ = tuple(self.state_names), tuple(self.input_names)
        model.constant_names_ = tuple(map(tuple, self.constant_names))
        model.initial_states_, model.time_spans_ = (
            np.array(self.initial_states),
            np.array(self.time_spans),
        )
        model.measured_names_ = tuple(self.measured_names)
        model.trajectories_, model.n_features_in_ = None, len(self.measured_names)
        if self.named_features:
            model.feature_names_in_ = np.array(self.measured_names, dtype=object)
        return model
