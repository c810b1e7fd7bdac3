"""The prior over forms: the cost in nats of stating each node of a formula."""

import math
from functools import lru_cache

from gpkit.expression.exact import exact_form
from gpkit.operators.python import FIRST_CODE
from gpkit.operators.table import OPCODES, OPERATORS
from gpkit.trees.nodes import CONSTANT, FIXED, VARIABLE, Node, Tree

# About -log of how often each operator appears in laws and in the curves of experimental science.
_ALGEBRAIC_COSTS = {
    **dict.fromkeys(("add", "sub"), 1.0),
    **dict.fromkeys(("mul", "div", "square"), 0.8),
    **dict.fromkeys(("cube", "sqrt", "pow"), 1.5),
    "inv": 1.9,
    "neg": 0.6,
}
_COMMON_OPERATOR_COSTS = {
    **_ALGEBRAIC_COSTS,
    "exp": 1.3,
    "log": 2.0,
    "abs": 2.2,
    "sin": 2.8,
    "cos": 2.8,
}
# An exact exponent is a constant too, which the search has chosen from a few values.
_EXACT_EXPONENT_COST = 1.0
_REPEATED_VARIABLE_COST = 0.5  # most formulas use each variable once
_RARE_COST, _LEAF_COST = 4.0, 0.8
_NESTING_COST = 4.0  # laws seldom take one transcendental function of another
_STACKED_FRACTION_COST = 1.3  # users expect x/(k + x), not 1/(1/x + k)
_LINEAR_TERM_COST = 1.0  # as in Akaike's criterion
# Constant exponents are common up to this magnitude, and each further unit costs more.
_COMMON_EXPONENT, _EXPONENT_UNIT_COST, _MAX_EXPONENT_COST, _CONSTANT_POWER_DISCOUNT = 3, 0.5, 6, 0.4
_MIN_EXPONENT = 0.01
_ADD, _SUB, _MUL, _DIV, _INV, _POW, _EXP = (
    OPCODES[name] for name in ("add", "sub", "mul", "div", "inv", "pow", "exp")
)

_SATURATION = [CONSTANT, _ADD, _DIV]  # x/(x + k) is one curve, in which x only happens to recur
_KINK_DISCOUNT = 1.0  # abs(x - m) joins two lines, which is its usual role

OPERATOR_COSTS = [_COMMON_OPERATOR_COSTS.get(o.protects or o.name, _RARE_COST) for o in OPERATORS]
FACTOR_COST = OPERATOR_COSTS[_MUL]
IS_TRANSCENDENTAL = [(o.protects or o.name) not in _ALGEBRAIC_COSTS for o in OPERATORS]
_EXACT_POWERS = {OPCODES[name] for name in ("square", "cube", "sqrt")}


def compute_variable_cost(feature_count: int) -> float:
    return _LEAF_COST + math.log(feature_count)


def compute_structure_cost(tree: Tree, feature_count: int) -> float:
    """The cost of a formula's form, without the values of its constants."""
    return sum(compute_node_costs(tree, feature_count, 0))


def compute_node_costs(tree: Tree, feature_count: int, constant_cost: float) -> list[float]:
    leaf_costs = {VARIABLE: compute_variable_cost(feature_count), CONSTANT: constant_cost}
    nodes, costs, columns = tree.tolist(), list[float](), set[int]()
    contains_transcendental: list[bool] = []  # for each finished subtree
    for position, (op, arity, column, value) in enumerate(nodes):
        if not arity:
            costs.append(_compute_exact_number_cost(value) if op == FIXED else leaf_costs[op])
            is_saturation = [node[0] for node in nodes[position + 1 : position + 4]] == _SATURATION
            if op == VARIABLE and column in columns and not is_saturation:
                costs[-1] += _REPEATED_VARIABLE_COST
            columns |= {column} if op == VARIABLE else set()
            contains_transcendental.append(False)
            continue
        priced = op if op < FIRST_CODE else _EXP  # a user who supplies a function expects to see it
        cost, is_transcendental = OPERATOR_COSTS[priced], IS_TRANSCENDENTAL[priced]
        if op == _POW:
            exponent_op, _, _, exponent = nodes[position - 1]
            is_transcendental = exponent_op not in (CONSTANT, FIXED)
            cost += _RARE_COST if is_transcendental else _compute_exponent_cost(exponent)
        if op == OPCODES["abs"] and nodes[position - 1][0] in (_ADD, _SUB):
            cost -= _KINK_DISCOUNT
        if op in _EXACT_POWERS or (op == _POW and nodes[position - 1][0] == FIXED):
            cost += _EXACT_EXPONENT_COST
        if op in (_DIV, _INV) and _divides_by_reciprocal(nodes, position):
            cost += _STACKED_FRACTION_COST
        is_nested = any(contains_transcendental[-arity:])
        contains_transcendental[-arity:] = [is_nested or is_transcendental]
        costs.append(cost + _NESTING_COST * (is_nested and is_transcendental))
    return _discount_linear_terms(nodes, costs, feature_count)


@lru_cache(maxsize=4096)
def _compute_exact_number_cost(value: float) -> float:
    number = exact_form(value)
    return _LEAF_COST + (0.5 * number.rarity if number else _RARE_COST)


def _compute_exponent_cost(exponent: float) -> float:
    if 0 < abs(exponent) < _MIN_EXPONENT:  # it imitates a step at 0
        return _MAX_EXPONENT_COST
    excess = _EXPONENT_UNIT_COST * max(abs(exponent) - _COMMON_EXPONENT, 0)
    return min(excess, _MAX_EXPONENT_COST) - _CONSTANT_POWER_DISCOUNT


def _divides_by_reciprocal(nodes: list[Node], position: int) -> bool:
    open_operands = 1
    while open_operands:
        position -= 1
        open_operands += nodes[position][1] - 1
        ops = [node[0] for node in nodes[max(position - 2, 0) : position + 2]]
        if nodes[position][0] == _INV or ops == [CONSTANT, VARIABLE, _DIV, _ADD]:
            return True
    return False


def _discount_linear_terms(
    nodes: list[Node], costs: list[float], feature_count: int
) -> list[float]:
    """Once one variable adds a term c*x, others are likely to, as in a linear regression."""
    ops = [node[0] for node in nodes]
    terms = [
        k
        for k in range(len(ops) - 3)
        if ops[k : k + 3] == [CONSTANT, VARIABLE, _MUL]
        and nodes[k + 1][2] < feature_count
        and (ops[k + 3] in (_ADD, _SUB) or (k == 0 and ops[-1] in (_ADD, _SUB)))
    ]
    if len(terms) > 1:
        full_cost = sum(costs[terms[0] : terms[0] + 3]) + OPERATOR_COSTS[_ADD]
        choice_costs = (math.log(max(feature_count / j, 1)) for j in range(2, len(terms) + 1))
        discount = sum(max(full_cost - (_LINEAR_TERM_COST + cost), 0) for cost in choice_costs)
        for k in terms:
            costs[k] -= discount / len(terms)
    return costs
