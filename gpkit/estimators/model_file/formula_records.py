"""What the file of a given form holds."""

import math
from dataclasses import replace
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from gpkit.estimators.model_file.fields import (
    AnnotationsRecord,
    Count,
    DetailsRecord,
    GroupLabels,
    Name,
    NameTuple,
    ProvenanceField,
    Ranges,
    Real,
    Texts,
    UncertaintyField,
    export_value,
    parse_expressions,
    require,
)
from gpkit.estimators.model_file.model_record import ModelRecord, check_uncertainty, export_heading
from gpkit.estimators.model_file.parameters import SuppliedFunctions
from gpkit.expression.formula import DEFAULT_DIGITS
lazy from gpkit.fitting.given_form.result import FitDetails


class FormulaRecord(ModelRecord):
    """The fields from `parameters` on are those of the model's dataclass."""

    details: DetailsRecord | None = None
    parameters: dict[str, float]
    standard_errors: dict[str, Real]
    rss: Real
    expression: str
    uncertainty: UncertaintyField
    constant_names: NameTuple
    converged: bool

    @classmethod
    def export_model(cls, model: Any) -> dict[str, Any]:
        stored = {name: getattr(model, name) for name in cls._list_fields_from("parameters")}
        details = {name: getattr(model.details, name) for name in DetailsRecord.model_fields}
        return export_heading(model.expression) | export_value(stored | {"details": details})

    def build_model(self, model_class: type, supplied: SuppliedFunctions) -> Any:
        [formula] = parse_expressions([self.expression], self.features)
        check_uncertainty(self.uncertainty, formula)
        if formula.digits is None:
            formula = formula.with_digits([max(n, DEFAULT_DIGITS) for n in self.uncertainty.digits])
        names = self.constant_names
        agree = set(names) == set(self.parameters) and [*self.parameters] == [*self.standard_errors]
        require(
            agree and tuple(self.parameters[name] for name in names) == formula.constants,
            "the parameters differ from the formula's constants",
        )
        details = FitDetails(**dict(self.details or {}))
        is_complete = len(details.input_errors) in (0, len(formula.variables))
        require(is_complete, "the input errors do not match the formula")
        stored = {name: getattr(self, name) for name in self._list_fields_from("parameters")}
        return model_class(**stored | {"expression": formula, "details": details})


class TableFormulaRecord(FormulaRecord):
    mean_squared_error: Real
    mean_loss: Real = math.nan
    r2: Real
    ranges_: Ranges
    provenance_: ProvenanceField
    notes_: Texts
    annotations_: AnnotationsRecord | None = None

    @classmethod
    def export_model(cls, model: Any) -> dict[str, Any]:
        annotations = AnnotationsRecord.export_annotations(model)
        return super().export_model(model) | {"annotations_": annotations}

    def build_model(self, model_class: type, supplied: SuppliedFunctions) -> Any:
        self._check_columns(self.ranges_, self.provenance_)
        model, record = super().build_model(model_class, supplied), self.annotations_
        if self.details is None:  # inverse prediction needs the ranges
            pairs = zip(self.features, map(tuple, self.ranges_.T.tolist()), strict=True)
            model = replace(model, details=FitDetails(ranges=dict(pairs)))
        return replace(model, annotations_=record and record.build_annotations(model.front_.pick()))


class GroupedTableFormulaRecord(TableFormulaRecord):
    group_column: Name | Count
    group_labels_: GroupLabels
    per_group: NameTuple
    group_uncertainties: Annotated[
        list[UncertaintyField], Field(fail_fast=True), AfterValidator(tuple)
    ]

    def build_model(self, model_class: type, supplied: SuppliedFunctions) -> Any:
        counts = [len(uncertainty.constants) for uncertainty in self.group_uncertainties]
        is_valid = counts == [len(self.constant_names)] * (len(self.group_labels_) + 1)
        is_valid &= set(self.per_group) <= set(self.constant_names) & set(self.parameters)
        require(is_valid, "the constants of the groups do not match the formula")
        return super().build_model(model_class, supplied)
