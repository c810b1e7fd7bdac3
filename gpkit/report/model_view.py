"""Present any fitted model through the attributes of a regressor."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from gpkit.estimators.display import is_ode_model
from gpkit.estimators.formula_conversion import convert_fit
from gpkit.expression import Expression
from gpkit.files.provenance import Provenance
from gpkit.fitting.front import Front, Member
from gpkit.fitting.given_form import FormulaFit, GroupedFormulaFit
from gpkit.fitting.losses import Loss


class ModelView:
    """A proxy that overrides some attributes of `source`, which stays unchanged."""

    def __init__(self, source: Any, **overrides: Any) -> None:
        self.source = source
        vars(self).update(overrides)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.source, name)


def create_view(
    model: Any,
    X: Any = None,
    y: Any = None,
    target: str | None = None,
    units: Mapping[str, str] | None = None,
) -> ModelView:
    """Return a view whose `provenance_` holds the target name and the units to display."""
    overrides: dict[str, Any] = {}
    if isinstance(model, Expression):
        overrides["front_"] = Front((Member(model, math.nan, math.nan),), 0, Loss())
    elif isinstance(model, FormulaFit | GroupedFormulaFit) and not hasattr(model, "front_"):
        model = replace(convert_fit(model), provenance_=Provenance.of(y))
    _check_model(ModelView(model, **overrides))
    provenance = getattr(model, "provenance_", None) or Provenance.of(y)
    name = getattr(y, "name", None)
    name = provenance.target if name in (None, "") else str(name)
    target = name if target is None else str(target)
    known = getattr(X, "attrs", {}).get("units", {}) | provenance.units
    known |= {str(column): str(unit) for column, unit in (units or {}).items()}
    if unit := known.get(name) or known.get(provenance.target):
        known.setdefault(target, unit)
    if known != provenance.units:  # a model file stores what follows from its own units
        overrides["annotations_"] = None
    provenance = replace(provenance, target=target, units=known)
    return ModelView(model, provenance_=provenance, **overrides)


def _check_model(model: ModelView) -> None:
    has_equations = is_ode_model(model) or hasattr(model, "classes_")
    if hasattr(model, "front_") or (has_equations and hasattr(model, "expressions_")):
        return
    if hasattr(model, "targets_"):
        raise ValueError("This model has several targets. Pass one of its estimators_")
    raise ValueError(
        "The model must be a fitted regressor or classifier, a result of fit_formula, or an "
        f"Expression. This {type(model.source).__name__} holds no formula"
    )
