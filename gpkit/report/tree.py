"""Lay a formula's tree out tidily, and draw it."""

from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from gpkit.expression import Expression
from gpkit.expression.infix import SATURATING, decimal, infix, operator_name
from gpkit.operators.table import OPERATORS
from gpkit.report.canvas import AS_TEXT, GUIDE, shortened
from gpkit.trees.nodes import CONSTANT, FIXED, VARIABLE, Node, fold, tree_of

MAX_NODES = 200
_MAX_LEVELS = 30
_FONT_SIZE = 10
_LETTER_WIDTH, _PADDING, _LEVEL_HEIGHT = 6.4, 16, 34  # in points, at that font size
_SIGNS = {"*": "×", "/": "÷", "-": "−", "**": "^", "<=": "≤", ">=": "≥", "==": "="}
_FILLS = {VARIABLE: "#d6e9f5", CONSTANT: "#fbe4d3", FIXED: "#fbe4d3"}


@dataclass
class Box:
    label: str
    fill: str = "#f1f3f5"
    children: list[Box] = field(default_factory=list)
    size: int = 1  # of the subtree
    offset: float = 0.0  # from the parent


class TreeLayout:
    """Subtrees are pushed together until their outlines touch. A huge tree is cut at a level."""

    def __init__(self, formula: Expression) -> None:
        self.root = fold(formula.tree, lambda node, below: _box(node, below, formula.names))
        _prune(self.root)
        outline = _pack(self.root)
        self.left, self.right = min(o[0] for o in outline), max(o[1] for o in outline)
        self.levels = len(outline)

    @property
    def inches(self) -> tuple[float, float]:
        """The size at which labels have their full size."""
        return (self.right - self.left) / 72, self.levels * _LEVEL_HEIGHT / 72

    def draw(self, ax: Axes) -> None:
        room, (width, height), dpi = ax.get_window_extent(), self.inches, ax.figure.dpi
        font_size = _FONT_SIZE * min(1.2, room.width / dpi / width, room.height / dpi / height)
        edges, waiting = [], [(self.root, 0.0, 0)]
        while waiting:
            box, x, level = waiting.pop()
            patch = {"boxstyle": "round,pad=0.35", "fc": box.fill, "ec": GUIDE, "lw": 0.6}
            centred: dict[str, Any] = {"ha": "center", "va": "center", "color": "black"}
            ax.text(x, level, box.label, size=font_size, bbox=patch, **centred, **AS_TEXT)
            for child in box.children:
                edges.append([(x, level), (x + child.offset, level + 1)])
                waiting.append((child, x + child.offset, level + 1))
        ax.add_collection(LineCollection(edges, colors=GUIDE, linewidths=0.9))
        ax.set(xlim=(self.left, self.right), ylim=(self.levels - 0.5, -0.5))
        ax.set_axis_off()


def _box(node: Node, children: list[Box], names: tuple[str, ...]) -> Box:
    op, _, index, value = node
    if op == VARIABLE:
        return Box(shortened(names[index], 24), _FILLS[op])
    if op < 0:
        number = decimal(value, 4) if op == CONSTANT else infix(tree_of([node]), ())
        return Box(number.replace("-", "−"), _FILLS[op])
    name = SATURATING.get(operator_name(op), operator_name(op))
    label = next((operator.symbol for operator in OPERATORS if operator.name == name), None) or name
    size = 1 + sum(child.size for child in children)
    return Box(_SIGNS.get(label, label), children=children, size=size)


def _prune(root: Box) -> None:
    level, count = [root], 1
    for _ in range(_MAX_LEVELS - 1):
        below = [child for box in level for child in box.children]
        if (count := count + len(below)) > MAX_NODES:
            break
        level = below
    for box in level:
        if box.children:
            box.label, box.children = f"{box.size} nodes", []


def _pack(box: Box) -> list[tuple[float, float]]:
    """Place the children, and return the subtree's left and right ends at each level."""
    outline: list[tuple[float, float]] = []
    for child in box.children:
        own = _pack(child)
        shift = max((done[1] - new[0] for done, new in zip(outline, own, strict=False)), default=0)
        child.offset, own = shift, [(left + shift, right + shift) for left, right in own]
        outline = [((a or b)[0], (b or a)[1]) for a, b in zip_longest(outline, own)]
    middle = box.children[-1].offset / 2 if box.children else 0
    for child in box.children:
        child.offset -= middle
    half = (_LETTER_WIDTH * len(box.label) + _PADDING) / 2
    return [(-half, half), *((left - middle, right - middle) for left, right in outline)]
