"""Evolution works in float32, so its columns and target are centred and scaled to suit that."""

from dataclasses import replace

import numpy as np

from gpkit.algebra.lowering import TreeBuilder
from gpkit.algebra.normal_form import Algebra, Form, number, var
from gpkit.search.problem import Problem
from gpkit.trees.nodes import Tree, constant, function, tree_of

_MAX_ROW_COUNT = 1024
_MAX_MAGNITUDE = (
    20  # a column is scaled beyond this factor of 1, and centred beyond so many spreads
)
AFFINE_HEAD = tree_of([constant(1), function("mul"), constant(0), function("add")])


class Standardization:
    """The first rows, in units near 1. Without add and mul, no change of units can be written."""

    @np.errstate(all="ignore")
    def __init__(self, problem: Problem) -> None:
        self.original, loss = problem, problem.loss
        data = problem.data.select_rows(slice(_MAX_ROW_COUNT))
        X, y = data.X, data.y
        shifts, units = np.zeros(X.shape[1]), np.ones(X.shape[1])
        self.has_head, self._y_shift, self._y_unit = (
            problem.allows_functions("add", "mul"),
            0.0,
            1.0,
        )
        if self.has_head:
            means, spreads, magnitudes = X.mean(axis=0), X.std(axis=0), np.abs(X).mean(axis=0)
            is_narrow = (np.abs(means) > _MAX_MAGNITUDE * spreads) & (spreads > 0)
            is_extreme = (magnitudes > _MAX_MAGNITUDE) | (magnitudes < 1 / _MAX_MAGNITUDE)
            shifts = np.where(is_narrow, means, 0)
            units = np.where(
                is_narrow, spreads, np.where(is_extreme & (magnitudes > 0), magnitudes, 1)
            )
            is_shifted = loss.likelihood.is_shift_invariant
            self._y_shift = float(np.median(y)) if is_shifted else 0.0
            deviations = np.abs(y - self._y_shift)
            typical = deviations.mean() if is_shifted else np.median(deviations)
            self._y_unit = (
                float(typical or deviations.max() or 1)
                if loss.likelihood.is_scale_invariant
                else 1.0
            )
        self.shifts, self.units = shifts.tolist(), units.tolist()
        data = replace(data, X=(X - shifts) / units, y=(y - self._y_shift) / self._y_unit)
        self.problem = Problem(
            data, loss.rescale_target(self._y_unit), problem.functions, problem.max_size
        )
        self.loss_unit = self._y_unit**loss.likelihood.unit_power

    def apply(self, tree: Tree) -> Tree:
        """Rewrite a formula for the standardized problem, ending in `AFFINE_HEAD` if it can."""
        algebra, build = self.problem.algebra, self.problem.tree_builder.build
        columns = set(tree["index"].tolist())
        leaves = {c: _apply_affine(algebra, var(c), self.units[c], self.shifts[c]) for c in columns}
        form = algebra.of_tree(tree, leaves)
        if not self.has_head:
            return build(form)
        form = _apply_affine(algebra, form, 1 / self._y_unit, -self._y_shift / self._y_unit)
        return np.concatenate([build(tuple(term for term in form if term[0])), AFFINE_HEAD])

    def invert(self, tree: Tree) -> Tree:
        algebra = self.problem.algebra
        leaves = {
            c: _apply_affine(algebra, var(c), 1 / self.units[c], -self.shifts[c] / self.units[c])
            for c in set(tree["index"].tolist())
        }
        form = self.original.algebra.of_tree(tree, leaves)
        return TreeBuilder().build(_apply_affine(algebra, form, self._y_unit, self._y_shift))


def _apply_affine(algebra: Algebra, form: Form, scale: float, shift: float) -> Form:
    scaled = form if scale == 1 else algebra.mul(form, number(scale))
    return algebra.add(scaled, number(shift)) if shift else scaled
