"""Turn an estimator's arguments on what the user knows into settings for the search."""

import hashlib
import json
from dataclasses import replace
from typing import Any

from gpkit.constraints.guesses import read_guesses
from gpkit.constraints.interface import Constraint, ConstraintSet
from gpkit.constraints.registry import read_constraints
from gpkit.constraints.template import read_template
from gpkit.constraints.units.constraint import UnitConstraint
from gpkit.constraints.units.dimensionless import can_reach_target, find_dimensionless_groups
from gpkit.constraints.units.system import Units, read_units
from gpkit.files.messages import name_all
from gpkit.fitting.dataset import Table
from gpkit.search.settings import Settings

_ARGUMENTS = ("guesses", "constraints", "units", "template")


def add_prior_knowledge(settings: Settings, table: Table, model: Any) -> Settings:
    given = {name: getattr(model, name, None) for name in _ARGUMENTS}
    if getattr(model, "strict_units", False) and given["units"] is None:
        raise ValueError("strict_units can apply only if units are given")
    if settings.custom_operators:
        given["functions"] = [body.postfix() for body in settings.custom_operators]
    if all(value is None for value in given.values()):
        return settings
    table = table if table.weights.all() else table.select_rows(table.weights > 0)
    texts, constraints = () if model.guesses is None else model.guesses, list[Constraint]()
    settings = replace(
        settings, guesses=read_guesses(texts, table, settings.functions, settings.max_size)
    )
    if given["template"] is not None:
        if settings.guesses:
            raise ValueError("Give guesses or a template, not both")
        constraints.append(
            template := read_template(model.template, table.names, settings.max_size)
        )
        settings = replace(settings, template=template)
    if given["units"] is not None:
        units, is_strict = _read_units(model, table.names), bool(model.strict_units)
        constraints.append(UnitConstraint(units, is_strict))
        given |= {"units": model.provenance_.units, "strict": is_strict}
        settings = replace(settings, dimensionless_groups=find_dimensionless_groups(units, table.X))
    if constraints or model.constraints is not None:
        stated = {} if model.constraints is None else model.constraints
        constraints += read_constraints(stated, table, settings.max_size)
    return replace(settings, constraints=ConstraintSet(constraints), digest=_compute_digest(given))


def _read_units(model: Any, names: tuple[str, ...]) -> Units:
    """The model's provenance keeps them from here on, so that they are saved with it."""
    provenance = model.provenance_
    texts = provenance.units | read_units(model.units, names, provenance.target, provenance.units)
    units = Units(texts, names, provenance.target)
    if model.strict_units and units.offset_scales:
        raise ValueError(
            f"{units.offset_scales[0]!r} is on a scale with an arbitrary zero, which strict units "
            "cannot correct. Convert it to K or, if it is a difference, give it in delta_degC."
        )
    if model.strict_units and not can_reach_target(units):
        raise ValueError(
            "No product of the columns has the target's dimension, so a formula needs a constant "
            "with a unit. Add the missing quantity as a column, or do without strict units."
        )
    model.provenance_ = replace(provenance, units=texts)
    return units


def get_fitted_units(model: Any) -> Units:
    provenance = model.provenance_
    if model.units is None or not provenance.units:
        raise ValueError("This model was fitted without units")
    return Units(provenance.units, model.front_.pick().expression.names, provenance.target)


def describe_missing_units(model: Any, names: tuple[str, ...]) -> list[str]:
    provenance = model.provenance_
    missing = [name for name in (*names, provenance.target) if name not in provenance.units]
    if model.units is None or not missing:
        return []
    return [f"These have no unit given, so they count as pure numbers: {name_all(missing)}."]


def _compute_digest(given: dict[str, Any]) -> str:
    """The same before and after the arguments have been through a model file."""

    def convert_to_list(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else sorted(map(str, value))

    return hashlib.sha256(json.dumps(given, default=convert_to_list).encode()).hexdigest()[:16]
