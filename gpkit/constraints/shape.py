"""Bounds and monotonicity as a constraint, and fitting constants so that they hold."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from gpkit.algebra.normal_form import Form, number, shape_of
from gpkit.constraints.arguments import ConstraintArguments
from gpkit.constraints.interface import Constraint, RepairContext
from gpkit.constraints.shape_check import Condition, Probes, ShapeCheck
from gpkit.fitting.optimization.inequalities import solve_constrained_step
from gpkit.trees.evaluate import with_used_columns
from gpkit.trees.nodes import CONSTANT, Floats, Tree

_MAX_ROUNDS = 8  # of moving the constants, and searching for the next violation
_CONVERGED_LOSS_RATIO = 0.98
_DAMPINGS = (1e-12, 1e-4, 1e-2, 0.1, 1)
_LINEARITY_TOLERANCE = 1.1  # of the actual residual norm to the predicted one
# Margins inside a bound and on a slope, in units of the target's spread.
_BOUND_MARGIN, _SLOPE_MARGIN = 1e-6, 1e-3
_CONDITION_MICROSECONDS, _CONDITION_MICROSECONDS_PER_NODE = 1200, 10


class ShapeConstraint(Constraint):
    biases_fit = True

    def __init__(self, shape: ShapeCheck) -> None:
        self.shape = shape
        self.check_microseconds = _CONDITION_MICROSECONDS * len(shape.conditions)
        self.check_microseconds_per_node = _CONDITION_MICROSECONDS_PER_NODE * len(shape.conditions)

    def check(self, tree: Tree) -> bool:
        return self.shape.find_violations(tree) == []

    def repair(self, tree: Tree, context: RepairContext) -> Iterator[Tree]:
        for form in (None, *self._propose_variants(context.convert_to_form(tree), context)):
            with suppress(ArithmeticError, np.linalg.LinAlgError):
                variant = tree.copy() if form is None else context.build_tree(form)
                if (fitted := self._fit_constrained(variant, context)) is not None:
                    yield fitted

    def _propose_variants(self, form: Form, context: RepairContext) -> Iterator[Form]:
        """Similar forms with more freedom to satisfy the conditions."""
        algebra, bounds = context.algebra, [c for c in self.shape.conditions if c.column is None]
        relaxed = context.free_coefficients(form, add_offsets=True)
        if shape_of(relaxed) != shape_of(form):
            yield relaxed
        if bounds and context.allows_functions("min", "max"):
            for sign, level, _ in bounds:
                form = algebra.apply("max" if sign > 0 else "min", form, number(level))
            yield form
        elif len(bounds) == 2:
            low, high = (bound.level for bound in bounds)
            middle, radius = number((high + low) / 2), (high - low) / 2
            argument = algebra.scale(algebra.sub(form, middle), 1 / radius)
            yield algebra.add(algebra.scale(algebra.apply("tanh", argument), radius), middle)

    def _fit_constrained(self, tree: Tree, context: RepairContext) -> Tree | None:
        """Take Gauss-Newton steps that respect every violation seen so far."""
        best, best_loss, active = None, math.inf, list[Probes]()
        for _ in range(_MAX_ROUNDS):
            context.count_check(self, tree)
            if (violations := self.shape.find_violations(context.convert_to_output(tree))) is None:
                break
            if not violations:
                previous_loss, loss = best_loss, context.fit(tree, max_iterations=0).loss
                if loss < best_loss:
                    best, best_loss = tree.copy(), loss
                if not loss < _CONVERGED_LOSS_RATIO * previous_loss:
                    break
            active += violations
            if not self._take_step(tree, active, context):
                break
        return best

    def _take_step(self, tree: Tree, active: list[Probes], context: RepairContext) -> bool:
        """Move the constants in place, with the least damping at which the linear model holds."""
        if not (is_constant := tree["op"] == CONSTANT).any():
            return False
        compact, _ = with_used_columns(context.convert_to_output(tree), self.shape.data_rows)
        gradients = (probes.differentiate_slack(compact) for probes in active)
        normals = np.vstack([np.empty((0, is_constant.sum())), *gradients])
        deficits = (self._get_margin(probes) - probes.compute_slack(compact) for probes in active)
        minima, start = np.concatenate([[], *deficits]), tree["value"][is_constant]
        weights, residuals = context.linearize_residuals(tree)
        jacobian = (context.compute_jacobian(tree) * weights).T
        for damping in _DAMPINGS:
            step = solve_constrained_step(jacobian, residuals, normals, minima, damping)
            if step is None:
                return False
            tree["value"][is_constant] = start + step
            predicted = np.linalg.norm(residuals - jacobian @ step)
            if (
                np.linalg.norm(context.linearize_residuals(tree)[1])
                < _LINEARITY_TOLERANCE * predicted
            ):
                break
        return bool(np.isfinite(tree["value"]).all())

    def _get_margin(self, probes: Probes) -> Floats | float:
        shape = self.shape
        if probes.previous_rows is None:
            return _BOUND_MARGIN * shape.target_spread + 1e-14 * abs(probes.condition.level)
        span = (shape.high - shape.low)[probes.condition.column]
        steps = (probes.rows - probes.previous_rows).sum(axis=1) / span
        return _SLOPE_MARGIN * shape.target_spread * steps


def read_shape(arguments: ConstraintArguments) -> ShapeConstraint | None:
    increasing, decreasing = map(arguments.read_columns, ("increasing", "decreasing"))
    table, values = arguments.table, arguments.values
    for column in set(increasing) & set(decreasing):
        raise ValueError(f"No formula is both increasing and decreasing in {table.names[column]!r}")
    conditions = [
        *_read_bounds(values.get("bounds", (None, None)), values.get("sign")),
        *(Condition(1, column=column) for column in increasing),
        *(Condition(-1, column=column) for column in decreasing),
    ]
    return ShapeConstraint(ShapeCheck(conditions, table.X, table.y)) if conditions else None


def _read_bounds(bounds: Any, sign: Any) -> list[Condition]:
    try:
        low, high = bounds
        low = float(-math.inf if low is None else low)
        high = float(math.inf if high is None else high)
    except TypeError, ValueError:
        raise ValueError(f"bounds must be a pair such as (0, None), not {bounds!r}") from None
    if sign not in (None, "positive", "negative"):
        raise ValueError(f"sign must be 'positive' or 'negative', not {sign!r}")
    low = max(low, math.ulp(0)) if sign == "positive" else low
    high = min(high, -math.ulp(0)) if sign == "negative" else high
    if not low < high:
        also = f" and is {sign}" if sign else ""
        raise ValueError(f"No formula lies within the bounds {bounds!r}{also}")
    return [Condition(*bound) for bound in ((1, low), (-1, high)) if math.isfinite(bound[1])]
