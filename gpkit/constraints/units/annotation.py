"""Give each number in a formula the unit that makes the whole consistent.

Where no number can take the unit that is needed, an exact 1 is put in to carry it, as in
log(p / 1 bar). No value changes.
"""

from typing import NamedTuple

from gpkit.constraints.units.system import Units
from gpkit.constraints.units.temperatures import find_temperatures
from gpkit.expression import Expression
from gpkit.expression.infix import Digits, ReadingPrinter, decimal
from gpkit.expression.names import quoted
from gpkit.operators.python import record_of
from gpkit.trees.nodes import (
    CONSTANT,
    FIXED,
    VARIABLE,
    Floats,
    Node,
    Tree,
    fixed,
    fold,
    function,
    tree_of,
    variable,
)

# How readily a subtree takes another unit: not at all, through an exact number, or a fitted one.
_RIGID, _EXACT, _FITTED = range(3)
_POWERS = {"inv": -1, "square": 2, "cube": 3, "sqrt": 0.5}
_UNIT_PRESERVING = ("add", "sub", "neg", "abs", "min", "max", "if_else")
_COMPARISONS = ("lt", "le", "gt", "ge", "eq")
_LOGICAL = ("and", "or", "not")


class _Subtree(NamedTuple):
    node: Node
    children: list[_Subtree]
    unit: Floats  # if its numbers have as few units as can be
    flexibility: int

    @property
    def name(self) -> str:
        operator = record_of(self.node[0])
        return operator.protects or operator.name

    @property
    def power(self) -> float | None:
        if self.name == "pow" and self.children[1].node[0] in (CONSTANT, FIXED):
            return self.children[1].node[3]
        return _POWERS.get(self.name)

    @property
    def same_unit_children(self) -> list[_Subtree]:
        """The arguments that must share a unit."""
        return self.children[self.name == "if_else" :]


class Annotated(NamedTuple):
    tree: Tree
    units: dict[int, Floats]  # by position, of the numbers that are not pure


def annotate_units(tree: Tree, units: Units) -> Annotated:
    nodes: list[Node] = []
    found: dict[int, Floats] = {}

    def emit_nodes(subtree: _Subtree, expected: Floats) -> None:
        if subtree.flexibility == _RIGID and not _can_have_unit(subtree, expected, units):
            emit_nodes(_Subtree(fixed(1), [], units.one, _EXACT), expected - subtree.unit)
            emit_nodes(subtree, subtree.unit)
            nodes.append(function("mul"))
            return
        if subtree.children:
            for child, unit in zip(
                subtree.children, _derive_argument_units(subtree, expected, units), strict=True
            ):
                emit_nodes(child, unit)
        elif subtree.flexibility and not units.are_equal(expected, units.one):
            found[len(nodes)] = expected
        nodes.append(subtree.node)

    emit_nodes(fold(tree, lambda node, children: _infer_unit(node, children, units)), units.target)
    return Annotated(tree_of(nodes), found)


def _infer_unit(node: Node, children: list[_Subtree], units: Units) -> _Subtree:
    if node[0] == VARIABLE:
        return _Subtree(node, [], units.columns[node[2]], _RIGID)
    if not children:
        return _Subtree(
            node, [], units.one, _FITTED if node[0] == CONSTANT or not node[3] else _EXACT
        )
    subtree, first, last = _Subtree(node, children, units.one, _RIGID), children[0], children[-1]
    if subtree.name in _UNIT_PRESERVING:
        least_flexible = _find_least_flexible(subtree.same_unit_children)
        return _Subtree(node, children, least_flexible.unit, least_flexible.flexibility)
    if subtree.name in ("mul", "div"):
        unit = first.unit + last.unit if subtree.name == "mul" else first.unit - last.unit
        return _Subtree(node, children, unit, max(first.flexibility, last.flexibility))
    return (
        _Subtree(node, children, first.unit * subtree.power, first.flexibility)
        if subtree.power
        else subtree
    )


def _find_least_flexible(subtrees: list[_Subtree]) -> _Subtree:
    return min(subtrees, key=lambda subtree: (subtree.flexibility, not subtree.children))


def _can_have_unit(subtree: _Subtree, expected: Floats, units: Units) -> bool:
    if units.are_equal(subtree.unit, expected):
        return True
    is_sum = bool(subtree.children) and subtree.name in _UNIT_PRESERVING
    return is_sum and any(
        c.flexibility == _RIGID and _can_have_unit(c, expected, units)
        for c in subtree.same_unit_children
    )


def _derive_argument_units(subtree: _Subtree, expected: Floats, units: Units) -> list[Floats]:
    """The unit that each argument must have."""
    name, child_units = subtree.name, [child.unit for child in subtree.children]
    if name in _UNIT_PRESERVING:
        return child_units[: name == "if_else"] + [expected] * len(subtree.same_unit_children)
    if name in _COMPARISONS:
        return [_find_least_flexible(subtree.children).unit] * 2
    if name in _LOGICAL:
        return child_units
    if name in ("mul", "div"):
        sign = 1 if name == "mul" else -1
        if subtree.children[0].flexibility >= subtree.children[1].flexibility:
            return [expected - sign * child_units[1], child_units[1]]
        return [child_units[0], sign * (expected - child_units[0])]
    if subtree.power:
        return [
            child_units[0] if subtree.flexibility == _RIGID else expected / subtree.power,
            units.one,
        ][: len(child_units)]
    return [units.one] * len(child_units)


def _format_number_units(
    formula: Expression, units: Units, digits: int = 15
) -> tuple[Tree, dict[int, str]]:
    """As `annotate_units`, with each unit as text: °C for a temperature, Δ°C for a difference."""
    tree, found = annotate_units(formula.tree, units)
    texts = {position: units.format_unit(unit, digits) for position, unit in found.items()}
    for position in find_temperatures(tree, found, units):
        texts[position] = texts[position].removeprefix("Δ")
    return tree, texts


def list_constant_units(formula: Expression, units: Units) -> tuple[str, ...]:
    tree, found = _format_number_units(formula, units)
    positions = (tree["op"] == CONSTANT).nonzero()[0].tolist()
    return tuple(found.get(position, "") for position in positions)


def format_with_units(formula: Expression, units: Units, digits: Digits) -> str:
    """Such as `(4.905 m/s**2)*t**2`."""
    tree, found = _format_number_units(formula, units, 4)
    positions = (tree["op"] == CONSTANT).nonzero()[0].tolist()
    counts = [digits] * len(positions) if digits is None or isinstance(digits, int) else digits
    digits_at = dict(zip(positions, counts, strict=True))
    names = [quoted(name) for name in formula.names]
    for position, unit in found.items():
        if position in digits_at:
            number = decimal(float(tree["value"][position]), digits_at.pop(position))
        else:
            number = Expression(tree[position : position + 1], ()).format()
        tree[position] = variable(len(names))
        names.append(f"({number} {unit})")
    return ReadingPrinter(names).print(tree, [count or 17 for count in digits_at.values()])
