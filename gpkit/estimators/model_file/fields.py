"""The parts that model files are made of. Each checks itself, and converts in both directions."""

import math
import re
from collections.abc import Callable
from dataclasses import asdict
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
)

from gpkit.estimators.encoding import ColumnEncoding
from gpkit.estimators.model_file.parameters import MissingFunction
from gpkit.estimators.named_constants import Annotations, find_annotations
from gpkit.evolve.loop import Report
from gpkit.expression import Expression
from gpkit.expression.constants import Constant
from gpkit.files.features import check_encoding
from gpkit.files.provenance import Provenance
from gpkit.fitting.alternatives import Alternative, PredictiveComponent
from gpkit.fitting.custom_loss import CustomLoss
from gpkit.fitting.front import Front, Member
from gpkit.fitting.group_effects import GroupEffects
from gpkit.fitting.likelihoods import LIKELIHOODS
from gpkit.fitting.losses import Loss
from gpkit.fitting.standard_models import STANDARD_MODELS
from gpkit.fitting.uncertainty import Uncertainty
from gpkit.fitting.validation import Validation
from gpkit.operators.python import python_operators

MAX_FEATURES = 100_000
MAX_MEMBERS = 1_000
MAX_NODES = 100_000  # in all the formulas of a file; the parser allows no more in one
MAX_NAME_LENGTH = 10_000

_PROBABILITY_TOLERANCE = 1e-9  # for the rounding of a sum
_NON_FINITE_TEXTS = ("nan", "inf", "-inf")
_OPTIONAL_MEMBER_FIELDS = ("groups", "model_name", "constant_names")


def export_value(value: Any) -> Any:
    """A fitted attribute as JSON data. Numbers that are not finite become words."""
    if isinstance(value, Uncertainty):
        return value.to_json()
    if isinstance(value, Expression):
        return _export_tree(value)
    if isinstance(value, Member):
        numbers = {"loss": export_value(value.loss), "r2": export_value(value.r2)}
        optional = {k: export_value(v) for k in _OPTIONAL_MEMBER_FIELDS if (v := getattr(value, k))}
        return {"tree": _export_tree(value.expression), **numbers, **optional}
    if isinstance(value, Front | Alternative | PredictiveComponent | GroupEffects):
        return export_value({k: v for k, v in vars(value).items() if v is not None})
    if isinstance(value, Loss):
        return {"name": value.name, "parameter": export_value(value.parameter)}
    if isinstance(value, ColumnEncoding | Provenance | Report | Validation):
        return export_value(asdict(value))
    if isinstance(value, np.ndarray | np.generic):
        return export_value(value.tolist())
    if isinstance(value, dict):
        return {key: export_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [export_value(item) for item in value]
    return repr(value) if isinstance(value, float) and not math.isfinite(value) else value


def _export_tree(expression: Expression) -> str:
    if type(expression) is not Expression:
        raise ValueError(
            "a formula calls a Python function, and a model file holds no code. "
            "Use built-in functions, or pickle the model"
        )
    return expression.postfix(include_digits=True)


def require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def create_list_type(item: Any, **limits: Any) -> Any:
    """A list that is refused at its first bad item, however many follow."""
    return Annotated[list[item], Field(fail_fast=True, **limits)]


class Record(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", defer_build=True)


def _convert_to(kind: Callable[..., Any]) -> AfterValidator:
    return AfterValidator(lambda record: kind(**dict(record)))


def _check_name(name: str) -> str:
    require(len(name) <= MAX_NAME_LENGTH, f"a name is longer than {MAX_NAME_LENGTH:,} characters")
    require(not re.search(r"[\ud800-\udfff]", name), "a name is not valid Unicode")
    return name


Real = Annotated[
    float, BeforeValidator(lambda value: float(value) if value in _NON_FINITE_TEXTS else value)
]
Count = Annotated[int, Field(ge=0, lt=2**63)]
Name = Annotated[str, AfterValidator(_check_name)]
Names: Any = create_list_type(Name, max_length=MAX_FEATURES)
NameTuple: Any = Annotated[Names, AfterValidator(tuple)]
Texts: Any = create_list_type(str)


class _Loss(Record):
    name: Literal[(*LIKELIHOODS, CustomLoss.name)]  # type: ignore[valid-type]
    parameter: Annotated[float, Field(ge=0)]

    def build_loss(self, function: Any = None) -> Loss:
        if self.name != CustomLoss.name:
            return Loss(self.name, self.parameter)
        return CustomLoss(function=function if callable(function) else MissingFunction("loss"))


class _Groups(Record):
    names: NameTuple
    indices: Annotated[list[Count], Field(fail_fast=True), AfterValidator(tuple)]
    values: Annotated[list[list[float]], AfterValidator(np.array)]
    factors: Annotated[list[list[list[float]]], AfterValidator(np.array)] | None = None


GroupsField: Any = Annotated[_Groups, _convert_to(GroupEffects)]


class _Member(Record):
    tree: str
    loss: Real
    r2: Real
    groups: GroupsField | None = None
    model_name: Name | None = None
    constant_names: NameTuple | None = None


class FrontRecord(Record):
    members: Annotated[list[_Member], Field(min_length=1, max_length=MAX_MEMBERS, fail_fast=True)]
    chosen: Count
    loss: _Loss

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.chosen < len(self.members), "the chosen formula is not among the members")
        return self

    def build_front(self, names: list[str], model: Any) -> Front:
        formulas = parse_expressions(
            [member.tree for member in self.members], names, model.functions
        )
        pairs = zip(formulas, self.members, strict=True)
        found = tuple(
            Member(formula, m.loss, m.r2, m.groups, m.model_name, m.constant_names)
            for formula, m in pairs
        )
        require(all(a.size < b.size for a, b in pairwise(found)), "the formulas are out of order")
        are_named = (len(m.name_constants()) == len(m.expression.constants) for m in found)
        require(all(are_named), "the names do not match a formula's constants")
        return Front(found, self.chosen, self.loss.build_loss(model.loss))


def parse_expressions(trees: list[str], names: list[str], functions: Any = ()) -> list[Expression]:
    nodes = sum(len(tree.split(maxsplit=MAX_NODES)) for tree in trees)
    require(nodes <= MAX_NODES, f"the formulas pass the limit of {MAX_NODES:,} nodes")
    # Each formula keeps the names of all inputs.
    require(len(trees) * len(names) <= 100 * MAX_FEATURES, "it has too many formulas and inputs")
    python = python_operators(functions or ()) if any("@" in tree for tree in trees) else ()
    return [Expression.from_postfix(tree, names, python) for tree in trees]


class AlternativeRecord(Record):
    expression: str
    probability: Annotated[float, Field(ge=0, le=1 + _PROBABILITY_TOLERANCE)]
    groups: GroupsField | None = None


class ComponentRecord(AlternativeRecord):
    uncertainty: Annotated[Any, AfterValidator(Uncertainty.from_json)]
    family: Literal["normal", "counts", "binomial"]
    median_ratio: Annotated[float, Field(gt=0)]
    input_errors: Annotated[list[Annotated[float, Field(ge=0)]], AfterValidator(tuple)]
    sample_weight: Annotated[float, Field(gt=0)]
    trials: Annotated[float, Field(ge=1)]


def build_forms[Form](
    form_class: Callable[..., Form], records: list[Any], names: list[str], functions: Any
) -> tuple[Form, ...]:
    """Convert records of alternatives or of components, parsing the `expression` of each."""
    expressions = parse_expressions([record.expression for record in records], names, functions)
    return tuple(
        form_class(**dict(record) | {"expression": expression})
        for record, expression in zip(records, expressions, strict=True)
    )


class _Constant(Record):
    name: Name
    value: float
    standard_error: Real
    unit: Name


class AnnotationsRecord(Record):
    units: Names
    formula_with_units: str | None
    standard_parameters: Annotated[list[_Constant], Field(fail_fast=True)]

    @classmethod
    def export_annotations(cls, model: Any) -> dict[str, Any]:
        units, text, parameters = find_annotations(model)
        rows = [{key: getattr(item, key) for key in _Constant.model_fields} for item in parameters]
        return {
            "units": units,
            "formula_with_units": text,
            "standard_parameters": export_value(rows),
        }

    def build_annotations(self, member: Member) -> Annotations:
        constants, formula = (
            [Constant(**dict(item)) for item in self.standard_parameters],
            member.expression,
        )
        require(len(self.units) == len(formula.constants), "the units do not match the constants")
        if constants:
            model = STANDARD_MODELS.get(member.model_name or "")
            is_valid = model and list(model.parameters) == [item.name for item in constants]
            require(is_valid and len(formula.variables) == 1, "the standard model does not match")
        return Annotations(self.units, self.formula_with_units, constants)


_Pair: Any = Annotated[create_list_type(Real, min_length=2, max_length=2), AfterValidator(tuple)]


class DetailsRecord(Record):
    """The fields of `FitDetails` that do not hold the training rows."""

    model_name: Name | None
    loss: Annotated[_Loss, AfterValidator(lambda loss: loss.build_loss())]
    fixed: NameTuple
    bounds: dict[str, _Pair]
    ranges: dict[str, _Pair]
    input_errors: Annotated[list[Annotated[float, Field(ge=0)]], AfterValidator(tuple)]
    sample_weight: Annotated[float, Field(gt=0)]
    trials: Annotated[float, Field(ge=1)]
    log_likelihood: Real
    row_count: Count
    parameter_count: Count
    seed: Annotated[int, Field(ge=0)] | None = None
    target: Name = "y"


class _Provenance(Record):
    target: Name
    encoding: Annotated[Any, AfterValidator(lambda e: None if e is None else check_encoding(e))]
    columns: Names
    units: dict[str, Name]
    missing: Texts
    notes: Texts
    options: dict[str, Name | int | bool] = Field(default_factory=dict)
    cell_units: Names = Field(default_factory=list)


class _Encoding(Record):
    columns: Names
    features: Annotated[Any, AfterValidator(check_encoding)]
    notes: Texts


class _Validation(Record):
    error: Real
    r2: Real
    linear_error: Real
    linear_r2: Real


class _Report(Record):
    evaluations: Count
    best: Real
    mean: Real | None
    diversity: Real | None
    finished: str | None


def _check_ranges(rows: list[list[float]]) -> Any:
    require(len(rows) == 2 and len(rows[0]) == len(rows[1]), "it needs two rows of one length")
    return np.array(rows)


def _check_labels(labels: list[Any]) -> Any:
    require(len({type(label) for label in labels}) == 1, "the classes must be of one type")
    require(len(set(labels)) == len(labels), "a class is listed twice")
    return np.array(labels, dtype=object if isinstance(labels[0], str) else None)


Labels: Any = Annotated[
    create_list_type(bool | int | float | Name, min_length=2), AfterValidator(_check_labels)
]
GroupLabels: Any = create_list_type(bool | int | float | Name, min_length=1)
Alternatives: Any = create_list_type(AlternativeRecord, min_length=1, max_length=MAX_MEMBERS)
Components: Any = create_list_type(ComponentRecord, max_length=MAX_MEMBERS)
Trees: Any = create_list_type(str, min_length=1, max_length=MAX_MEMBERS)
ProvenanceField: Any = Annotated[_Provenance, _convert_to(Provenance)]
EncodingField: Any = Annotated[_Encoding, _convert_to(ColumnEncoding)]
ValidationField: Any = Annotated[_Validation, _convert_to(Validation)]
UncertaintyField: Any = Annotated[Any, AfterValidator(Uncertainty.from_json)]
Uncertainties: Any = Annotated[create_list_type(UncertaintyField | None), AfterValidator(tuple)]
History: Any = create_list_type(Annotated[_Report, _convert_to(Report)])
Ranges: Any = Annotated[create_list_type(create_list_type(Real)), AfterValidator(_check_ranges)]
RowIndices: Any = Annotated[
    create_list_type(Count), AfterValidator(lambda rows: np.array(rows, dtype=int))
]
