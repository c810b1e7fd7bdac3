"""The constants of a formula that differ between groups of rows."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from gpkit.expression import Expression
from gpkit.trees.nodes import CONSTANT, Floats, Tree, variable

UNSEEN_GROUP = -1
Codes = NDArray[np.intp]


def replace_constants(tree: Tree, indices: Sequence[int], columns: Sequence[int]) -> Tree:
    """Return the tree with the constants at `indices` read from `columns`."""
    tree, positions = tree.copy(), np.flatnonzero(tree["op"] == CONSTANT)
    for index, column in zip(indices, columns, strict=True):
        tree[positions[index]] = variable(column)
    return tree


@dataclass(frozen=True, eq=False)
class GroupEffects:
    """It belongs to a formula whose own constants are the typical ones.

    Arrays have a row for each group and a last one for an unseen group, so a code indexes them.
    """

    names: tuple[str, ...]  # of every constant; tied constants share one
    indices: tuple[int, ...]  # of the constants that differ
    values: Floats  # of those
    factors: Floats | None  # `Uncertainty.factor` for each group; None if the loss gives none

    def __eq__(self, other: object) -> bool:
        return isinstance(other, GroupEffects) and all(
            np.array_equal(getattr(self, field.name), getattr(other, field.name))
            for field in fields(self)
        )

    def __hash__(self) -> int:
        return hash((self.names, self.indices))

    @property
    def parameter_names(self) -> list[str]:
        return list(dict.fromkeys(self.names[index] for index in self.indices))

    @property
    def parameter_values(self) -> Floats:
        own_names = [self.names[index] for index in self.indices]
        return self.values[:, [own_names.index(name) for name in self.parameter_names]]

    def select_formula(self, formula: Expression, code: int) -> Expression:
        constants = np.array(formula.constants)
        constants[list(self.indices)] = self.values[code]
        selected = formula.with_constants(constants)
        return selected.with_digits(formula.digits) if formula.digits else selected

    def expand_formula(self, formula: Expression) -> Expression:
        """The formula over the columns of `expand_rows`, with a variable for what differs."""
        names = [*formula.names, *self.parameter_names]
        columns = [names.index(self.names[index], len(formula.names)) for index in self.indices]
        expanded = Expression(replace_constants(formula.tree, self.indices, columns), names)
        digits = np.delete(formula.digits, self.indices).tolist() if formula.digits else None
        return expanded.with_digits(digits) if digits else expanded

    def expand_rows(self, X: Floats, codes: Codes) -> Floats:
        return np.column_stack([X, self.parameter_values[codes]])

    def evaluate(self, formula: Expression, X: Floats, codes: Codes) -> Floats:
        return self.expand_formula(formula).evaluate(self.expand_rows(X, codes))
