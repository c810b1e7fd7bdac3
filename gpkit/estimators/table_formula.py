"""A formula of given form, fitted to a file's table: what `gpkit fit --formula` makes and saves."""

import math
from dataclasses import dataclass, field
from typing import Any

from gpkit.estimators.display import list_equations
from gpkit.estimators.named_constants import Annotations
from gpkit.expression.equations import format_latex_display
from gpkit.files.atomic import Destination
from gpkit.files.provenance import Provenance
from gpkit.fitting.alternatives import PredictiveComponent
from gpkit.fitting.front import Front, Member
from gpkit.fitting.given_form.result import FormulaFit
from gpkit.fitting.group_effects import GroupEffects
from gpkit.trees.nodes import Floats
lazy from gpkit.estimators.model_file.serialization import write_model
lazy from gpkit.fitting.given_form.noise import FAMILIES


@dataclass(frozen=True)
class TableFormula(FormulaFit):
    """Names that end in an underscore mean what they do on the regressors."""

    mean_squared_error: float
    r2: float
    ranges_: Floats = field(compare=False)
    provenance_: Provenance
    notes_: list[str]
    mean_loss: float = field(default=math.nan, compare=False, kw_only=True)  # of `details.loss`
    annotations_: Annotations | None = field(default=None, compare=False, kw_only=True)

    is_form_given_ = True

    @property
    def groups(self) -> GroupEffects | None:
        return None

    @property
    def front_(self) -> Front:
        loss = self.details.loss
        value = self.mean_squared_error if loss.name == "squared" else self.mean_loss
        names = self.constant_names
        member = Member(self.expression, value, self.r2, self.groups, self.model_name_, names)
        return Front((member,), 0, loss)

    @property
    def model_name_(self) -> str | None:
        return self.details.model_name

    @property
    def uncertainties_(self) -> tuple[Any, ...]:
        return (self.uncertainty,)

    @property
    def components_(self) -> tuple[PredictiveComponent, ...]:
        details, formula = self.details, self.expression
        errors = dict(zip(formula.variables, details.input_errors, strict=False))
        component = PredictiveComponent(
            formula,
            1.0,
            self.uncertainty,
            FAMILIES.get(details.loss.name, "normal"),
            input_errors=tuple(errors.get(name, 0.0) for name in formula.names) if errors else (),
            sample_weight=details.sample_weight,
            trials=details.trials,
        )
        return (component,)

    def _repr_latex_(self) -> str:
        return format_latex_display(list_equations(self))

    def save(self, path: Destination) -> None:
        write_model(self, path)
