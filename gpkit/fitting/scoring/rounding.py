"""Propose exact values for fitted constants: 0, whole exponents, fractions, multiples of pi."""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpkit.expression.exact import exact_between
from gpkit.fitting.linear.stepwise import Elimination, eliminate_parameters
from gpkit.operators.table import OPCODES
from gpkit.trees.nodes import CONSTANT, VARIABLE, Floats, Tree

_MUL, _DIV, _POW = OPCODES["mul"], OPCODES["div"], OPCODES["pow"]
_MAX_DEVIATION = 3.5  # standard errors; a constant further from an exact value is not that value
# Nats by which a match with an exact number must beat coincidence.
_COEFFICIENT_MARGIN, _EXPONENT_MARGIN = 2.5, 1
# Nats in favour of 0, and of a whole exponent or a coefficient of 1.
_ZERO_BONUS, _WHOLE_BONUS = 1, 1.5
_EXPONENT_UNIT_COST = 0.6
# Other exact numbers rank after the roundings that shorten a formula, the simplest first.
_MAX_EXACT_NUMBER_GAIN, _RARITY_TIE_BREAK = 7, 0.05


class ConstantRole(NamedTuple):
    position: int
    is_exponent: bool
    subtree_cost: float  # the nats that would vanish if the constant were 0
    cost: float  # of the constant itself


def find_constant_roles(
    tree: Tree, node_costs: list[float], feature_count: int
) -> list[ConstantRole]:
    """Variables from `feature_count` on are logarithms, so their coefficients are exponents."""
    nodes = tree.tolist()
    stack: list[tuple[int, float, int]] = []  # a subtree's root, cost, and leading coefficient
    roles: dict[int, tuple[bool, float]] = {}
    for position, (op, arity, _, _) in enumerate(nodes):
        children = stack[len(stack) - arity :]
        cost = node_costs[position] + sum(child[1] for child in children)
        coefficient = position if op == CONSTANT else -1
        if op == _POW and nodes[children[1][0]][0] == CONSTANT:
            roles[children[1][0]] = (True, cost)
        elif op in (_MUL, _DIV) and (coefficient := children[0][2]) >= 0:
            other_op, _, column, _ = nodes[children[1][0]]
            roles[coefficient] = (other_op == VARIABLE and column >= feature_count, cost)
        stack[len(stack) - arity :] = [(position, cost, coefficient)]
    return [
        ConstantRole(k, *roles.get(k, (False, node_costs[k])), node_costs[k])
        for k, node in enumerate(nodes)
        if node[0] == CONSTANT
    ]


def _find_best_rounding(
    value: float, error: float, role: ConstantRole, digit_cost: float, rounds_coefficients: bool
) -> tuple[float, float]:
    """Return the gain in nats and the new value, for a constant with this standard error."""
    saved_cost, precision = digit_cost + role.cost, math.log(max(abs(value) / error, 1e-9))
    targets = []
    if role.is_exponent:
        whole, half = float(round(value)), math.floor(value) + 0.5
        targets.append((saved_cost + _WHOLE_BONUS - _EXPONENT_UNIT_COST * abs(whole), whole))
        targets.append((saved_cost - _EXPONENT_UNIT_COST * abs(half), half))
    elif rounds_coefficients and precision > 1:
        targets.append((min(saved_cost, precision + _WHOLE_BONUS), math.copysign(1, value)))
    if (role.is_exponent or rounds_coefficients) and precision > _COEFFICIENT_MARGIN + 1:
        margin = _EXPONENT_MARGIN if role.is_exponent else _COEFFICIENT_MARGIN
        reach = _MAX_DEVIATION * error
        for number in exact_between(abs(value) - reach, abs(value) + reach):
            if not (role.is_exponent and (number.pi_power or number.root)):
                limit = _MAX_EXACT_NUMBER_GAIN - _RARITY_TIE_BREAK * number.rarity
                gain = min(precision - number.rarity - margin, limit)
                targets.append((gain, math.copysign(number.value, value)))
    options = [(role.subtree_cost + _ZERO_BONUS - 0.5 * (value / error) ** 2, 0.0)]
    for gain, target in targets:
        if target and abs(value - target) < _MAX_DEVIATION * error:
            options.append((gain - 0.5 * ((value - target) / error) ** 2, target))
    return max(options)


def propose_roundings(
    values: Floats,
    covariance_factor: Floats,
    roles: list[ConstantRole],
    digit_cost: float,
    rounds_coefficients: bool,
    rejected: Collection[int],
) -> list[Elimination]:
    """Round constants one by one, the largest gain first, for as long as there is a gain."""

    def choose_rounding(
        values: Floats, variances: Floats, is_free: NDArray[np.bool_]
    ) -> tuple[int, float] | None:
        constants = zip(values.tolist(), np.sqrt(variances).tolist(), roles, strict=True)
        options = [
            (*_find_best_rounding(value, error, role, digit_cost, rounds_coefficients), k)
            for k, (value, error, role) in enumerate(constants)
            if k not in rejected and 0 < error < math.inf and abs(value) < 1e150 * error
        ]
        gain, target, index = max(options, default=(0, 0, 0))
        return (index, target) if gain > 0 else None

    return list(eliminate_parameters(values, covariance_factor, choose_rounding))
