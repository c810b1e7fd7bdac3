"""A standard model as a tree that the optimizers can fit."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpkit.expression.parser import parse
from gpkit.fitting.optimization.objective import find_linear_parameters
from gpkit.fitting.optimization.parameter_map import ParameterMap
from gpkit.fitting.standard_models.table import STANDARD_MODELS
from gpkit.trees.evaluate import evaluate
from gpkit.trees.nodes import CONSTANT, FIXED, VARIABLE, Floats, Tree, variable


class StandardForm(NamedTuple):
    tree: Tree  # x is variable 0. It is cached, so copy it before changing it
    parameter_map: ParameterMap  # in the order of the model's `parameters`
    is_linear: NDArray[np.bool_]


def _parse_in(text: str, names: Sequence[str]) -> Tree:
    return parse(text, lambda name, _: variable(names.index(name)))


@cache
def get_standard_form(name: str) -> StandardForm:
    model = STANDARD_MODELS[name]
    tree = _parse_in(model.formula, ["x", *model.parameters])
    tree["op"][tree["op"] == CONSTANT] = FIXED
    is_parameter = (tree["op"] == VARIABLE) & (tree["index"] > 0)
    parameter_map = ParameterMap(tree["index"][is_parameter].astype(np.intp) - 1)
    tree[is_parameter] = (CONSTANT, 0, 0, 1.0)
    return StandardForm(tree, parameter_map, find_linear_parameters(tree, parameter_map))


def apply_symmetries(name: str, values: Floats) -> Floats:
    """Return the conventional parameters for each row of `values`. The curves stay the same."""
    model, values = STANDARD_MODELS[name], values.copy()
    names = list(model.parameters)
    for condition, changes in model.symmetries:
        rows = np.flatnonzero(evaluate(_parse_in(condition, names), values))
        original = values[rows]
        for parameter, text in changes.items() if len(rows) else ():
            values[rows, names.index(parameter)] = evaluate(_parse_in(text, names), original)
    return values
