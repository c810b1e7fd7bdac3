"""Tell temperatures from temperature differences, on scales with an arbitrary zero such as °C."""

from collections.abc import Mapping

import numpy as np

from gpkit.constraints.units.system import Units
from gpkit.operators.python import record_of
from gpkit.trees.nodes import VARIABLE, Floats, Node, Tree, fold

_SIGNS = {"add": (1, 1), "sub": (1, -1), "neg": (-1,)}
_SELECTIONS = ("min", "max", "if_else")
_COMPARISONS = ("lt", "le", "gt", "ge", "eq")
_TOLERANCE = 1e-9


def find_temperatures(tree: Tree, number_units: Mapping[int, Floats], units: Units) -> set[int]:
    """Return the positions of the numbers that are points on a scale, and not differences.

    Moving the zero of the scale shifts its columns and its points, and leaves differences as they
    are. If no such shifts keep the formula valid, every number in that unit counts as a point.
    """
    scales = np.vstack([units.columns, units.target])[units.has_offset]
    positions = [
        position
        for position, unit in number_units.items()
        if any(units.are_equal(unit, scale) for scale in scales)
    ]
    if not positions:
        return set()
    # A subtree's shift is linear in those of the distinct numbers, and last in that of the zero.
    distinct, indices = np.unique(tree["value"][positions], return_inverse=True)
    basis, counter = np.eye(len(distinct) + 1), iter(range(len(tree)))
    shifts, zero = dict(zip(positions, basis[indices], strict=True)), 0 * basis[-1]
    conditions: list[Floats] = []  # shifts that must vanish

    def compute_shift(node: Node, children: list[Floats]) -> Floats:
        position = next(counter)
        if node[0] == VARIABLE:
            return basis[-1] * units.has_offset[node[2]]
        if not children:
            return shifts.get(position, zero)
        operator = record_of(node[0])
        if (name := operator.protects or operator.name) in _SIGNS:
            return np.dot(_SIGNS[name], children)
        if name in _SELECTIONS + _COMPARISONS:
            conditions.append(children[-1] - children[-2])
            return children[-1] if name in _SELECTIONS else zero
        conditions.extend(children)
        return zero

    conditions.append(fold(tree, compute_shift) - basis[-1] * units.has_offset[-1])
    matrix = np.array(conditions)
    solution = np.linalg.lstsq(matrix[:, :-1], -matrix[:, -1])[0]
    if np.abs(matrix @ np.append(solution, 1)).max() > _TOLERANCE:
        return set(positions)
    return set(np.array(positions)[np.abs(solution[indices]) > _TOLERANCE].tolist())
