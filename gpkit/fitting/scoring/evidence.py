"""The score of a formula: minus the logarithm of its prior probability times its evidence.

The evidence integrates over the constants, under a g-prior whose width is set by the data, and
over the unknown size of the noise. With n rows, k constants and a residual spread s, relative to
that of the target, its negative logarithm is about (n - k)*log(s) + k/2*log(n). No term has a unit.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpkit.algebra.normal_form import Form
from gpkit.fitting.dataset import Dataset
from gpkit.fitting.losses import Loss
from gpkit.fitting.optimization.parameter_map import ParameterMap
from gpkit.fitting.scoring.prior import FACTOR_COST, compute_node_costs
from gpkit.trees.nodes import Tree, count_constants, variables_of

_EXACT_RELATIVE_ERROR = 3e-12  # smaller errors, relative to a constant's, are rounding
_FLOAT_ROUNDING = 2e-15  # of each value of the target
_PRIOR_ROW_COUNT = 8  # the prior on a constant is as informative as so many rows
_DEPENDENCE_COST = 3.0  # the prior log-odds against any effect, which keep noise a constant
# Constants that are simple in the data's units need data that determines them to about 1%, in
# nats. They then rest on one hypothesis, that those units suit the law, which has this cost.
_MIN_COINCIDENCE_PRECISION, _NATURAL_UNITS_COST = 4.6, 4.0
# No form is exactly right for real data, so on enough rows any further term is significant.
# The prior asks each node past the size of a typical law to take this fraction off the error too.
_FREE_NODE_COUNT, MIN_GAIN_PER_NODE = 13, 0.005
_MAX_SIZE_COST_ROWS = 4096  # a longer table is collected in order to resolve faint terms


class ScoredExpression(NamedTuple):
    form: Form
    tree: Tree
    loss: float
    complexity: float  # the part of the score that does not depend on the loss
    score: float  # in nats; lower is better
    model_name: str | None = None  # of a standard model, whose usual parameters the tree has
    ties: ParameterMap | None = None  # if such a parameter occurs more than once

    @property
    def parameter_count(self) -> int:
        return self.ties.parameter_count if self.ties else count_constants(self.tree)


@dataclass(frozen=True)
class Evidence:
    """Scores formulas on one dataset, under one loss."""

    observation_count: float
    feature_count: int
    null_loss: float  # of the best constant
    exact_loss: float  # smaller losses are rounding error
    error_power: float
    min_dispersion: float = 0  # the loss that the noise is known to cause at least

    @classmethod
    def create(cls, data: Dataset, loss: Loss, null_loss: float, feature_count: int) -> Evidence:
        likelihood, power = loss.likelihood, loss.likelihood.error_power
        relative_floor = likelihood.rounding_error or _EXACT_RELATIVE_ERROR**power
        rounding = np.abs(_FLOAT_ROUNDING * data.y * loss.compute_residual_weights(data.y))
        exact_loss = max(relative_floor * null_loss, float(np.mean(rounding**power)), 1e-300)
        has_target_unit = likelihood.unit_power == power == 2
        min_dispersion = data.min_dispersion * has_target_unit or likelihood.get_min_dispersion(
            data.y
        )
        null_loss = max(null_loss, exact_loss)
        return cls(
            data.observation_count, feature_count, null_loss, exact_loss, power, min_dispersion
        )

    @property
    def constant_cost(self) -> float:
        return 0.5 * math.log(1 + self.observation_count / _PRIOR_ROW_COUNT)

    def compute_node_costs(self, tree: Tree) -> list[float]:
        return compute_node_costs(tree, self.feature_count, self.constant_cost)

    def compute_complexity(self, tree: Tree) -> float:
        return sum(self.compute_node_costs(tree)) + _DEPENDENCE_COST * bool(variables_of(tree))

    def compute_size_cost(self, size: int) -> float:
        """It applies only to the final choice, so that the search may pass through long forms."""
        row_count = min(self.observation_count, _MAX_SIZE_COST_ROWS)
        return MIN_GAIN_PER_NODE * row_count * max(size - _FREE_NODE_COUNT, 0)

    def estimate_dispersion(self, loss: float) -> float:
        return max(loss, self.exact_loss, self.min_dispersion)

    def compute_row_cost(self, loss: float) -> float:
        """The negative log-likelihood of a row, up to a constant, at the likeliest dispersion."""
        dispersion = self.estimate_dispersion(loss)
        return (math.log(dispersion) + max(loss, self.exact_loss) / dispersion) / self.error_power

    def compute_log_error(self, loss: float) -> float:
        """The cost of a row, relative to a constant: the logarithm of the ratio of their errors."""
        return (
            self.compute_row_cost(loss) - self.compute_row_cost(self.null_loss)
            if loss < math.inf
            else math.inf
        )

    def compute_residual_cost(self, loss: float, constant_count: int) -> float:
        if not loss < math.inf:
            return math.inf
        if (degrees_of_freedom := self.observation_count - max(constant_count, 1)) <= 0:
            return 0.0
        bias = 0.5 * math.log((self.observation_count - 1) / degrees_of_freedom)
        return degrees_of_freedom * (self.compute_log_error(loss) + bias)

    def can_confirm_coincidence(self, loss: float) -> bool:
        """Whether the data is precise enough to show that a constant is simple in its units."""
        precision = 0.5 * math.log(self.observation_count) - self.compute_log_error(loss)
        return precision > _MIN_COINCIDENCE_PRECISION

    def compute_coincidence_cost(self, loss: float, implicit_count: int) -> float:
        """The cost of constants that a formula omits, but would need in other units."""
        if not (implicit_count and loss < math.inf):
            return 0.0
        cost = implicit_count * (
            self.constant_cost + FACTOR_COST + 0.5 - self.compute_log_error(loss)
        )
        return min(cost, _NATURAL_UNITS_COST) if self.can_confirm_coincidence(loss) else cost
