"""The Pareto front as users see it: formulas from the shortest to the most accurate."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from gpkit.expression import Expression
from gpkit.fitting.constant_names import name_constants
from gpkit.fitting.dataset import Dataset
from gpkit.fitting.group_effects import GroupEffects
from gpkit.fitting.losses import Loss
from gpkit.fitting.printed_digits import calibrate_digits
from gpkit.trees.nodes import Floats

_EQUAL_LOSS_TOLERANCE = 1e-7  # losses this close belong to one function, written in two ways
_MIN_TABLE_DIGITS = 6


@dataclass(frozen=True)
class Member:
    """A formula, with its loss and R² on the training rows."""

    expression: Expression
    loss: float
    r2: float
    groups: GroupEffects | None = None  # with these, `expression` is the typical curve
    model_name: str | None = None  # of the standard model that the formula is known to be
    constant_names: tuple[str, ...] | None = None  # if it has that model's usual parameters

    def name_constants(self, target: str = "y") -> tuple[str, ...]:
        """The name of each of `expression.constants`. Tied constants share one."""
        if self.groups:
            return self.groups.names
        return self.constant_names or name_constants(self.expression, target)

    @property
    def expanded_expression(self) -> Expression:
        """The formula with a variable for each constant that differs between groups."""
        return self.groups.expand_formula(self.expression) if self.groups else self.expression

    @property
    def size(self) -> int:
        """The number of nodes in the formula."""
        return self.expression.size


@dataclass(frozen=True, repr=False)
class Front(Sequence[Member]):
    """Size rises and loss falls strictly along the members. `chosen` indexes the default one."""

    members: tuple[Member, ...]
    chosen: int
    loss: Loss

    def __len__(self) -> int:
        return len(self.members)

    def __getitem__(self, index: Any) -> Any:
        return self.members[index]

    def pick(self, index: int | None = None) -> Member:
        """Return the member at `index`, by default the chosen one."""
        if index is None:
            return self.members[self.chosen]
        if not isinstance(index, Integral) or not -len(self) <= index < len(self):
            raise IndexError(f"index must be from 0 to {len(self) - 1}, not {index!r}")
        return self.members[index]

    def __repr__(self) -> str:
        lines = [f"  index  size  {'loss':>10}  {'R2':>9}  formula"]
        for index, member in enumerate(self.members):
            numbers = f"{index:5}  {member.size:4}  {member.loss:10.4g}  {member.r2:9.6f}"
            mark = ">" if index == self.chosen else " "
            formula = member.expanded_expression
            digits = formula.resolve_digits(minimum=_MIN_TABLE_DIGITS)
            lines.append(f"{mark} {numbers}  {formula.format(digits)}")
        return "\n".join(lines)


def compute_r2(y: Floats, predicted: Floats, weights: Floats | None = None) -> float:
    """The share of variance explained; for a constant target, 1 if it is matched and else 0."""
    with np.errstate(all="ignore"):
        if np.ptp(y) == 0:
            return float(np.allclose(predicted, y, rtol=1e-12, atol=0))
        deviation = y - np.average(y, weights=weights)
        scale = np.abs(deviation).max()
        unexplained = np.average(((y - predicted) / scale) ** 2, weights=weights)
        return float(1 - unexplained / np.average((deviation / scale) ** 2, weights=weights))


@np.errstate(all="ignore")
def measure_members(expressions: Sequence[Expression], data: Dataset, loss: Loss) -> list[Member]:
    """Measure formulas on the rows that have weight, and calibrate their printed digits there."""
    y, weights, total_weight = data.y, data.weights, data.weights.sum()
    used = True if weights.all() else weights > 0
    low, high = y.min(where=used, initial=math.inf), y.max(where=used, initial=-math.inf)
    # A constant target counts as explained if it is matched, and else not at all.
    unit, mean = high - low or 1e-12 * abs(high) + 1e-300, y @ weights / total_weight
    losses, errors, spread = np.zeros(len(expressions)), np.zeros(len(expressions)), 0.0
    for chunk in data.iterate_chunks():
        fractions = chunk.weights / total_weight
        spread += float(((chunk.y - mean) / unit) ** 2 @ fractions)
        for k, expression in enumerate(expressions):
            predicted = expression.evaluate(chunk.X)
            losses[k] += fractions.sum() * loss(chunk.y, predicted, chunk.weights)
            errors[k] += ((chunk.y - predicted) / unit) ** 2 @ fractions
    r2 = 1 - errors / spread if low < high else 1.0 * (errors <= 1)
    expressions = [calibrate_digits(expression, data, loss) for expression in expressions]
    return list(map(Member, expressions, losses.tolist(), r2.tolist(), strict=True))


def build_front(chosen: Member, others: Iterable[Member], loss: Loss) -> Front:
    """Keep the chosen member, and the others that fit in with it and are not dominated."""
    kept: list[Member] = []
    for member in sorted([chosen, *others], key=lambda member: (member.size, member.loss)):
        improves = member.loss < (kept[-1].loss * (1 - _EQUAL_LOSS_TOLERANCE) if kept else math.inf)
        displaces = member.size == chosen.size or (
            member.size < chosen.size and member.loss <= chosen.loss
        )
        if member is chosen or (improves and not displaces):
            kept.append(member)
    return Front(tuple(kept), next(i for i, m in enumerate(kept) if m is chosen), loss)
