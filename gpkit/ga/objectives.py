"""What a run optimizes, and how evaluated values become the costs that models compare.

*Values* are what an evaluation returns: the objectives, signed so that lower is better, then the
constraints. *Costs* have one entry for each objective. Either is one-dimensional if it has only
one column.

Deb's feasibility rules are encoded in the costs, so that every model follows them by comparing
floats: the total violation of an infeasible candidate is mapped, in order, into a range above all
feasible costs.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

# Low enough that sums of infeasible costs do not overflow.
_MIN_INFEASIBLE_COST = 2.0**960
_MAX_FEASIBLE_COST = _MIN_INFEASIBLE_COST / 2
_INFEASIBLE_OFFSET = np.float64(_MIN_INFEASIBLE_COST).view(np.int64)
# Positive floats are ordered as their bits are. Without 7 low bits, all fit in 16 powers of two.
_DROPPED_BITS = 7


@dataclass(frozen=True)
class Objectives:
    """`sign` is -1 when maximizing."""

    count: int = 1
    sign: float = 1.0
    is_constrained: bool = False

    @property
    def cost_shape(self) -> tuple[int, ...]:
        return () if self.count == 1 else (self.count,)

    def apply_sign(self, outputs: np.ndarray) -> np.ndarray:
        """Convert the outputs of the user's functions to values."""
        if not self.is_constrained:
            return self.sign * outputs
        return outputs * np.where(np.arange(outputs.shape[1]) < self.count, self.sign, 1.0)

    def compute_costs(self, values: np.ndarray) -> np.ndarray:
        """A NaN constraint, or a NaN objective of a feasible candidate, gives a NaN cost."""
        if not self.is_constrained:
            return values
        violations = self.compute_violations(values)[:, None]
        encoded = ((violations.view(np.int64) >> _DROPPED_BITS) + _INFEASIBLE_OFFSET).view(float)
        costs = np.where(
            violations > 0, encoded, values[:, : self.count].clip(max=_MAX_FEASIBLE_COST)
        )
        costs[np.isnan(violations[:, 0])] = np.nan
        return costs.reshape(len(values), *self.cost_shape)

    def compute_violations(self, values: np.ndarray) -> np.ndarray:
        """Sum the positive constraint values of each row."""
        with np.errstate(over="ignore"):
            return np.maximum(values[:, self.count :], 0.0).sum(axis=1)

    def mask_infeasible(self, costs: Any) -> Any:
        """Replace the costs of infeasible candidates by NaN."""
        if not self.is_constrained:
            return costs
        unclipped = np.where(costs == _MAX_FEASIBLE_COST, np.inf, costs)
        return np.where(costs >= _MIN_INFEASIBLE_COST, np.nan, unclipped)[()]

    def convert_to_fitness(self, costs: Any) -> Any:
        """Restore the user's sign. An infeasible candidate has fitness NaN."""
        return self.sign * self.mask_infeasible(costs) + 0.0  # never -0.0
