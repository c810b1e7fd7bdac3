"""A function of a formula's constants, with its error by the delta method."""

import math
import warnings
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np
lazy import pandas as pd

from gpkit.expression import Expression
from gpkit.expression.parser import parse
from gpkit.fitting.uncertainty import Uncertainty
from gpkit.trees.evaluate import evaluate
from gpkit.trees.jacobian import jacobian
from gpkit.trees.nodes import CONSTANT, FIXED, VARIABLE, Floats, Node, fixed, variable


class DerivedConstant(NamedTuple):
    """A named function of the constants, such as a standard model's parameter."""

    value: float
    gradient: Floats  # by `Expression.constants`


@dataclass(frozen=True)
class Quantity:
    """A function of the parameters: its value, standard error and confidence interval."""

    value: float
    standard_error: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.6g} ± {self.standard_error:.2g} ({self.low:.6g} to {self.high:.6g})"


def estimate_quantity(
    text: str,
    expression: Expression,
    uncertainty: Uncertainty,
    names: Mapping[str, int | DerivedConstant],
    level: float = 0.95,
) -> Quantity:
    """`names` gives each name that `text` may use its index in `expression.constants`."""
    constants, quantile = expression.constants, uncertainty._compute_quantile(level)
    used: list[DerivedConstant] = []

    def read_name(name: str, is_quoted: bool) -> Node:
        if (entry := names.get(name)) is None:
            if name == "e" and not is_quoted:
                return fixed(math.e)
            known = ", ".join(names) or "none"
            raise ValueError(f"The quantity uses {name[:100]!r}; the parameters are: {known}")
        if not isinstance(entry, DerivedConstant):
            entry = DerivedConstant(constants[entry], 1.0 * (np.arange(len(constants)) == entry))
        used.append(entry)
        return variable(0)

    tree = parse(text, read_name)
    tree["op"][tree["op"] == CONSTANT] = FIXED
    is_named, row = tree["op"] == VARIABLE, np.empty((1, 0))
    tree["op"][is_named], tree["value"][is_named] = CONSTANT, [entry.value for entry in used]
    if not math.isfinite(value := float(evaluate(tree, row)[0])):
        message = f"The quantity {text!r} is undefined at the fitted values, and is given as NaN"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
        return Quantity(math.nan, math.nan, math.nan, math.nan)
    gradients = np.reshape([entry.gradient for entry in used], (len(used), len(constants)))
    error = uncertainty.propagate_error(jacobian(tree, row)[0] @ gradients)
    half_width = error if error == math.inf else quantile * error
    return Quantity(value, error, value - half_width, value + half_width)


def estimate_by_group(
    text: str,
    per_group: Collection[str],
    labels: pd.Index,
    estimate: Callable[[int | None], Quantity],
) -> Quantity | pd.DataFrame:
    """Return a row for each label if `text` uses a name in `per_group`, and else one quantity.

    `estimate` takes a group's code, or None for the typical curve.
    """
    if set(Expression.parse(text).variables).isdisjoint(per_group):
        return estimate(None)
    return pd.DataFrame([asdict(estimate(code)) for code in range(len(labels))], labels)
