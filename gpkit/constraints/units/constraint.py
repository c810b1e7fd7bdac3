"""Dimensional consistency as a constraint."""

from dataclasses import dataclass

from gpkit.constraints.interface import Constraint
from gpkit.constraints.units.annotation import annotate_units
from gpkit.constraints.units.system import Units
from gpkit.trees.nodes import CONSTANT, Tree

_DIMENSION_COST = 1.0  # nats for a fitted constant that has a dimension
_COINCIDENCE_COST = 4.0  # an exact number with a unit is simple only by chance


@dataclass(frozen=True)
class UnitConstraint(Constraint):
    units: Units
    is_strict: bool  # whether every constant must be dimensionless

    check_microseconds_per_node = 37

    def check(self, tree: Tree) -> bool:
        if not self.is_strict:
            return True
        tree, units = annotate_units(tree, self.units)
        return not any(self.units.has_dimension(u) for k, u in units.items() if tree["value"][k])

    def compute_cost(self, tree: Tree) -> float:
        tree, units = annotate_units(tree, self.units)
        return sum(
            _DIMENSION_COST * self.units.has_dimension(unit)
            if tree["op"][position] == CONSTANT
            else _COINCIDENCE_COST * bool(tree["value"][position])
            for position, unit in units.items()
        )

    def finalize_tree(self, tree: Tree) -> Tree:
        return annotate_units(tree, self.units).tree
