"""What the file of a regressor, a classifier or a transformer holds."""

import math
from dataclasses import replace
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field
lazy from sklearn.utils.validation import check_is_fitted

from gpkit.estimators.model_file.fields import (
    Alternatives,
    AnnotationsRecord,
    Components,
    Count,
    EncodingField,
    FrontRecord,
    GroupLabels,
    History,
    Labels,
    Name,
    Names,
    ProvenanceField,
    Ranges,
    RowIndices,
    Texts,
    Trees,
    Uncertainties,
    ValidationField,
    build_forms,
    export_value,
    parse_expressions,
    require,
)
from gpkit.estimators.model_file.model_record import ModelRecord, check_uncertainty, export_heading
from gpkit.estimators.model_file.parameters import (
    SuppliedFunctions,
    create_estimator,
    export_parameters,
)
from gpkit.estimators.model_file.stored_model import StoredModel
from gpkit.estimators.targets import adopt
from gpkit.expression import Expression
from gpkit.expression.formula import MAX_DIGITS
from gpkit.fitting.alternatives import Alternative, PredictiveComponent
from gpkit.fitting.custom_loss import CustomLoss
from gpkit.fitting.front import Front
from gpkit.fitting.group_effects import GroupEffects
from gpkit.fitting.losses import Loss
from gpkit.fitting.printed_digits import count_digits_in_ranges


def _build_estimator(record: Any, model_class: type, supplied: SuppliedFunctions) -> Any:
    """An estimator of the record's kind, that knows its arguments and its columns."""
    model = create_estimator(model_class, record.parameters, supplied)
    model.encoding_, columns = record.encoding, record.features
    if record.encoding:
        names = [feature["name"] for feature in record.encoding.features]
        require(names == record.features, "the encoding does not match the features")
        columns = record.encoding.columns
    model.n_features_in_ = len(columns)
    if record.named_features:
        model.feature_names_in_ = np.array(columns, dtype=object)
    return model


def _restore_digits(front: Front, ranges: Any) -> Front:
    """For a file that does not store digits. Loading must not call a user's Python operator."""
    members = list(front)
    for index, member in enumerate(members):
        formula = member.expression
        if formula.constants and formula.digits is None and not formula.python_operators:
            error = member.loss if front.loss == Loss() else math.inf
            digits = count_digits_in_ranges(formula, ranges, member.r2, error)
            members[index] = replace(member, expression=formula.with_digits(digits))
    return replace(front, members=tuple(members))


class _RegressorRecord(ModelRecord):
    """The fields from `front` on are fitted attributes."""

    json_attributes: ClassVar[tuple[str, ...]] = ()  # attributes that are JSON data already

    named_features: bool
    parameters: dict[str, Any]
    encoding: EncodingField | None = None
    annotations: AnnotationsRecord | None = None
    front: FrontRecord
    ranges: Ranges
    provenance: ProvenanceField

    @classmethod
    def export_model(cls, model: Any) -> dict[str, Any]:
        check_is_fitted(model)
        fitted = {name: getattr(model, f"{name}_") for name in cls._list_fields_from("front")}
        return {
            "formula": str(model.expression()),
            "features": list(model.front_.pick().expression.names),
            "named_features": hasattr(model, "feature_names_in_"),
            "parameters": export_parameters(model),
            "encoding": export_value(model.encoding_),
            "annotations": AnnotationsRecord.export_annotations(model),
            **{
                name: v if name in cls.json_attributes else export_value(v)
                for name, v in fitted.items()
            },
        }

    def build_model(self, model_class: type, supplied: SuppliedFunctions) -> Any:
        self._check_columns(self.ranges, self.provenance)
        model = _build_estimator(self, model_class, supplied)
        for name in self._list_fields_from("front"):
            setattr(model, f"{name}_", getattr(self, name))
        model.front_ = _restore_digits(self.front.build_front(self.features, model), self.ranges)
        if self.annotations and isinstance(model, StoredModel):  # an estimator can choose anew
            model.annotations_ = self.annotations.build_annotations(model.front_.pick())
        return model


class SymbolicRecord(_RegressorRecord):
    json_attributes = ("search_state",)

    uncertainties: Uncertainties
    validation: ValidationField
    notes: Texts
    outliers: RowIndices
    n_evaluations: Count
    stop_reason: str
    data_digest: str
    noise_model: Name | None = None
    alternatives: Alternatives | None = None
    components: Components = Field(default_factory=list)
    is_form_given: bool = True
    binary_columns: list[Count] = Field(default_factory=list, fail_fast=True)
    group_column: Name | None = None
    group_labels: GroupLabels | None = None
    search_state: dict[str, Any] | None  # the search checks it when it resumes

    def build_model(self, model_class: type, supplied: SuppliedFunctions) -> Any:
        model = super().build_model(model_class, supplied)
        require(len(self.uncertainties) == len(model.front_), "each formula needs an uncertainty")
        for uncertainty, member in zip(self.uncertainties, model.front_, strict=True):
            check_uncertainty(uncertainty, member.expression)
        names, functions = self.features, model.functions
        require(
            max(self.binary_columns, default=-1) < len(names), "a binary column is not a feature"
        )
        model.noise_model_ = self.noise_model or _infer_noise_model(model)
        model.alternatives_ = (
            build_forms(Alternative, self.alternatives, names, functions)
            if self.alternatives
            else (Alternative(model.front_.pick().expression, 1.0),)
        )
        model.components_ = build_forms(PredictiveComponent, self.components, names, functions)
        for component in model.components_:
            check_uncertainty(component.uncertainty, component.expression)
            is_complete = len(component.input_errors) in (0, len(names))
            require(is_complete, "the input errors do not match the features")
        for item in (*model.front_, *model.alternatives_, *model.components_):
            self._check_groups(item.groups, item.expression)
        return model

    def _check_groups(self, groups: GroupEffects | None, formula: Expression) -> None:
        has_column = self.encoding and self.group_column in self.encoding.columns
        agree = bool(groups) == bool(has_column) == (len(self.group_labels or ()) > 1)
        require(agree, "a formula does not match the groups")
        if groups:
            row_count, count = len(self.group_labels or ()) + 1, len(formula.constants)
            is_valid = (
                len(groups.names) == count > max(groups.indices, default=-1)
                and not set(groups.names) & set(formula.names)
                and groups.values.shape == (row_count, len(set(groups.indices)))
                and (groups.factors is None or groups.factors.shape[:2] == (row_count, count))
            )
            require(is_valid, "the constants of the groups do not match a formula")


def _infer_noise_model(model: Any) -> str:
    """For a file that does not store the noise model."""
    loss = model.front_.loss
    if isinstance(loss, CustomLoss):
        return "custom"
    return {"squared": "constant", "stabilised": "mixed"}.get(loss.name, loss.name)


class SeveralTargetsRecord(ModelRecord):
    """A checkpoint has no estimator yet for the targets that its search has not reached."""

    named_features: bool
    parameters: dict[str, Any]
    targets: Names
    estimators: Annotated[list[SymbolicRecord], Field(min_length=1, fail_fast=True)]

    @classmethod
    def export_model(cls, model: Any) -> dict[str, Any]:
        estimators = model.estimators_
        return {
            "formula": "\n".join(str(estimator.expression()) for estimator in estimators),
            "features": list(estimators[0].front_.pick().expression.names),
            "named_features": hasattr(model, "feature_names_in_"),
            "parameters": export_parameters(model),
            "targets": list(model.targets_),
            "estimators": [
                {"kind": "SymbolicRegressor", **SymbolicRecord.export_model(s)} for s in estimators
            ],
        }

    def build_model(self, model_class: type, supplied: SuppliedFunctions) -> Any:
        for record in self.estimators:
            is_consistent = (record.kind, record.features) == ("SymbolicRegressor", self.features)
            require(is_consistent, "the estimators do not match the model")
        estimators = [record.build_model(model_class, supplied) for record in self.estimators]
        names = [estimator.provenance_.target for estimator in estimators]
        require(names == self.targets[: len(names)], "the estimators do not match the targets")
        model = create_estimator(model_class, self.parameters, supplied)
        adopt(model, tuple(self.targets), estimators)
        return model


class ClassicRecord(_RegressorRecord):
    history: History
    stop_reason: str


class FormulaSetRecord(ModelRecord):
    """`formula` has a line for each of the `expressions`."""

    named_features: bool
    parameters: dict[str, Any]
    encoding: EncodingField | None = None
    expressions: Trees
    n_evaluations: Count

    @classmethod
    def export_model(cls, model: Any) -> dict[str, Any]:
        check_is_fitted(model)
        return {
            **export_heading(*model.expressions_),
            "named_features": hasattr(model, "feature_names_in_"),
            "parameters": export_parameters(model),
            "encoding": export_value(model.encoding_),
            "expressions": export_value(model.expressions_),
            "n_evaluations": model.n_evaluations_,
        }

    def build_model(self, model_class: type, supplied: SuppliedFunctions) -> Any:
        model = _build_estimator(self, model_class, supplied)
        model.expressions_ = tuple(
            parse_expressions(self.expressions, self.features, model.functions)
        )
        model.n_evaluations_ = self.n_evaluations
        return model


class ClassifierRecord(FormulaSetRecord):
    classes: Labels

    @classmethod
    def export_model(cls, model: Any) -> dict[str, Any]:
        content = super().export_model(model)
        require(model.classes_.dtype.kind not in "mM", "its classes are times. Pickle the model")
        return content | {"classes": export_value(model.classes_)}

    def build_model(self, model_class: type, supplied: SuppliedFunctions) -> Any:
        count = len(self.classes)
        needed = count if count > 2 else 1
        require(len(self.expressions) == needed, "the formulas do not match the classes")
        model = super().build_model(model_class, supplied)
        model.classes_ = self.classes
        # A file without digits holds no ranges either, so only all digits are certain to suffice.
        model.expressions_ = tuple(
            e.with_digits(e.digits or MAX_DIGITS) for e in model.expressions_
        )
        return model
