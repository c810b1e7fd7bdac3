"""A fitted model's constants by name, with their errors and units, for every output."""

import math
from typing import Any, NamedTuple

import numpy as np

from gpkit._labels import format_label
from gpkit.estimators.display import (
    chosen_uncertainty,
    digits_that_matter,
    is_ode_model,
    list_equations,
)
from gpkit.expression import Expression
from gpkit.expression.constants import Constant, GroupTable
from gpkit.expression.equations import Equation, name_equation_constants
from gpkit.fitting.standard_models import STANDARD_MODELS
from gpkit.trees.nodes import CONSTANT, FIXED, VARIABLE, variables_of
lazy from gpkit.constraints.units.annotation import annotate_units, list_constant_units
lazy from gpkit.constraints.units.system import Units, read_units
lazy from gpkit.estimators.mixture import select_components
lazy from gpkit.fitting.standard_models.forms import get_standard_form
lazy from gpkit.fitting.standard_models.identification import identify_standard_model


class Annotations(NamedTuple):
    """What takes Pint or a fit to derive from the chosen formula. A model file keeps a copy."""

    units: list[str]  # of each constant
    formula_with_units: str | None  # if the search was given units
    # The usual parameters of a standard model that the search spelled otherwise.
    standard_parameters: list[Constant]


def find_annotations(model: Any) -> Annotations:
    if stored := getattr(model, "annotations_", None):
        return stored
    member, text = model.front_.pick(), None
    if getattr(model, "units", None) is None:
        names = member.name_constants(model.provenance_.target)
        units = _infer_units(model, member.expression, names)
    else:
        units = model.constant_units()
        text = None if member.groups else model.format_with_units(digits=digits_that_matter(model))
    return Annotations(list(units), text, _fit_standard_parameters(model))


class NamedForm(NamedTuple):
    equations: list[Equation]  # with a variable for each of the `constants`
    constants: list[Constant]
    groups: GroupTable | None = None  # None unless a constant differs between groups


def name_form(model: Any, code: int | None = None) -> NamedForm:
    """The form of a regressor for one target or of an `ODERegressor`. `code` selects a group."""
    if is_ode_model(model):
        return _name_system(model)
    member, uncertainty = model.front_.pick(), chosen_uncertainty(model)
    formula, names = member.expression, member.name_constants(model.provenance_.target)
    errors = uncertainty.standard_errors.tolist() if uncertainty else [math.nan] * len(names)
    units = find_annotations(model).units
    fixed = getattr(getattr(model, "details", None), "fixed", ())
    per_group = member.groups.parameter_names if member.groups else []
    leaves = zip(names, formula.constants, errors, digits_that_matter(model), units, strict=True)
    by_name = {
        leaf[0]: Constant(*leaf, leaf[0] in fixed, leaf[0] in per_group) for leaf in [*leaves][::-1]
    }
    constants = [by_name[name] for name in _order_names(model, names)]
    groups = (
        _tabulate_groups(model, [c for c in constants if c.is_per_group]) if per_group else None
    )
    form = _create_form(Equation(model.provenance_.target, formula), names, constants)
    if groups and code is not None:
        own = {constant.name: constant for constant in groups.select_constants(code)}
        return form._replace(constants=[own.get(c.name, c) for c in constants])
    return form._replace(groups=groups)


def _order_names(model: Any, names: tuple[str, ...]) -> list[str]:
    """A given form's or a standard model's own order, or else c1, c2, ..."""
    standard = STANDARD_MODELS.get(model.front_.pick().model_name or "")
    usual = getattr(model, "parameters", standard.parameters if standard else ())
    return list(usual if set(usual) == set(names) else dict.fromkeys(names))


def _create_form(equation: Equation, names: Any, constants: list[Constant]) -> NamedForm:
    values = {constant.name: constant.value for constant in constants}
    return NamedForm([name_equation_constants(equation, names, values)], constants)


def _name_system(model: Any) -> NamedForm:
    values, errors = model.constants_, model.uncertainty_.standard_errors.tolist()
    constants = map(
        Constant, values, values.values(), errors, model.uncertainty_.digits, strict=True
    )
    pairs = zip(list_equations(model), model.constant_names_, strict=True)
    return NamedForm([name_equation_constants(*pair, values) for pair in pairs], list(constants))


def list_group_labels(model: Any) -> list[str]:
    return list(map(format_label, model.group_labels_))


def _tabulate_groups(model: Any, constants: list[Constant]) -> GroupTable:
    effects, labels = model.front_.pick().groups, list_group_labels(model)
    columns = [effects.parameter_names.index(constant.name) for constant in constants]
    errors = np.full((len(labels), len(constants)), np.nan)
    leaves = [effects.names.index(constant.name) for constant in constants]
    for component in select_components(model, model.front_.chosen):
        for code in range(len(labels)):
            errors[code] = component.select_group(code).uncertainty.standard_errors[leaves]
    values = effects.parameter_values[:, columns]
    return GroupTable(model.group_column_, labels, constants, values, errors)


def name_standard_form(model: Any) -> NamedForm | None:
    """The usual parameters of a standard model that the search spelled otherwise; else None."""
    if not (constants := find_annotations(model).standard_parameters):
        return None
    member, names = model.front_.pick(), [constant.name for constant in constants]
    tree = Expression.parse(STANDARD_MODELS[member.model_name].formula, ["x", *names]).tree
    tree["op"][tree["op"] == CONSTANT] = FIXED
    [column] = member.expression.variables
    while column in names:
        column += "_"
    right = Expression(tree, [column, *names])
    return NamedForm([Equation(model.provenance_.target, right, 0, names)], constants)


def _fit_standard_parameters(model: Any) -> list[Constant]:
    member = model.front_.pick()
    formula, columns = member.expression, variables_of(member.expression.tree)
    if not member.model_name or member.constant_names or member.groups or len(columns) != 1:
        return []
    match = identify_standard_model(formula, model.ranges_[:, columns[0]], frees_exact_numbers=True)
    if match is None:
        return []
    errors = np.full(len(match.parameters), np.nan)
    if (uncertainty := chosen_uncertainty(model)) and formula.constants:
        with np.errstate(invalid="ignore"):
            errors = np.sqrt(np.diag(match.jacobian @ uncertainty.covariance @ match.jacobian.T))
    tree, parameter_map, _ = get_standard_form(match.name)
    tree, parameters = tree.copy(), list(match.parameters)
    tree["index"][tree["op"] == VARIABLE] = columns[0]
    names = [parameters[index] for index in parameter_map.indices]
    usual = Expression(tree, formula.names).with_constants([match.parameters[n] for n in names])
    units = dict(zip(names, _infer_units(model, usual, names), strict=True))
    return [
        Constant(name, value, error, unit=units[name])
        for (name, value), error in zip(match.parameters.items(), errors.tolist(), strict=True)
    ]


def _infer_units(model: Any, formula: Expression, names: Any) -> tuple[str, ...]:
    """Units that follow from those of the table. All are empty if any is unknown or in conflict."""
    target, known, unknown = model.provenance_.target, model.provenance_.units, ("",) * len(names)
    columns = [*formula.variables, target]
    if not names or not all(name in known or name.endswith((")", "]")) for name in columns):
        return unknown
    try:
        texts = read_units("header", formula.variables, target, known)
        units = Units({name: texts[name] for name in columns}, formula.names, target)
    except ValueError, KeyError:
        return unknown
    tree, positions = annotate_units(formula.tree, units)
    result = list_constant_units(formula, units)
    is_consistent = len({*zip(names, result, strict=True)}) == len(set(names))
    return result if is_consistent and (tree["op"][list(positions)] == CONSTANT).all() else unknown
