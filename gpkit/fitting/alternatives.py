"""The forms that the data cannot rule out, and the predictive distribution over them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from gpkit.expression import Expression
from gpkit.fitting.dataset import Dataset
from gpkit.fitting.front import Front
from gpkit.fitting.group_effects import UNSEEN_GROUP, GroupEffects
from gpkit.fitting.printed_digits import calibrate_digits
from gpkit.fitting.uncertainty import Uncertainty
from gpkit.fitting.uncertainty.records import convert_to_matrix


@dataclass(frozen=True)
class Alternative:
    """A form with its fitted constants, and its posterior probability among the forms found."""

    expression: Expression
    probability: float
    groups: GroupEffects | None = None  # with these, `expression` is the typical curve

    @property
    def expanded_expression(self) -> Expression:
        return self.groups.expand_formula(self.expression) if self.groups else self.expression


@dataclass(frozen=True)
class PredictiveComponent:
    """One form under one noise model. A model's predictive distribution is a mixture of these.

    `expression` is the mean. For "counts", `uncertainty` was estimated with each weight divided by
    the mean f, and for "binomial" by f*(1 - f).
    """

    expression: Expression
    probability: float
    uncertainty: Uncertainty
    family: Literal["normal", "counts", "binomial"] = "normal"
    median_ratio: float = 1.0  # of the median to the mean; below 1 where noise is multiplicative
    input_errors: tuple[float, ...] = ()  # the typical standard deviation of each input, if any
    # The estimator sets these two, which describe a typical new row of "counts" or "binomial".
    sample_weight: float = 1.0
    trials: float = 1.0
    groups: GroupEffects | None = None

    def select_group(self, code: int) -> PredictiveComponent:
        """For an unseen group, the uncertainty includes the spread between groups."""
        if not self.groups or self.groups.factors is None:
            return self
        formula = self.groups.select_formula(self.expression, code)
        factor = convert_to_matrix(self.groups.factors[code])
        uncertainty = replace(self.uncertainty, constants=formula.constants, factor=factor)
        if code == UNSEEN_GROUP and self.groups.indices:  # few groups determine that spread poorly
            degrees = min(len(self.groups.values) - 2, uncertainty.degrees_of_freedom)
            uncertainty = replace(uncertainty, degrees_of_freedom=degrees, absolute=False)
        return replace(self, expression=formula, uncertainty=uncertainty, groups=None)


def calibrate_alternatives(
    alternatives: Sequence[Alternative], front: Front, data: Dataset
) -> tuple[Alternative, ...]:
    """Give each formula its printed digits. One that is on the front prints as it does there."""
    known = {member.expression: member.expression for member in front}
    return tuple(
        a
        if a.groups
        else replace(
            a,
            expression=known.get(a.expression) or calibrate_digits(a.expression, data, front.loss),
        )
        for a in alternatives
    )
