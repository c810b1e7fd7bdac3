"""Random trees built as laws often are: powers of variables, inside functions with inner constants.

The steps towards such a tree fit poorly, so mutation seldom gets there. Drawn whole, it needs only
its constants fitted.
"""

import math
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpkit._jit import subroutine
from gpkit.operators.table import OPCODES
from gpkit.search.library.templates import TEMPLATES, UnaryTemplate, lower_template
from gpkit.trees.nodes import (
    CONSTANT,
    NODE,
    Floats,
    Node,
    Tree,
    constant,
    copy_nodes,
    function,
    put_node,
    variable,
)
from gpkit.trees.primitives import Primitives, pick

MAX_MOTIF_SIZE = 110  # more nodes than `write_motif` can write
_ADD, _MUL, _DIV = OPCODES["add"], OPCODES["mul"], OPCODES["div"]
_MAX_SUFFIX_SIZE = 7
_SCALING = [constant(1), function("mul")]
# Constants are drawn log-uniformly over these widths: a scale, and any other such as an exponent.
_LOG_SCALE_WIDTH, _LOG_EXPONENT_WIDTH, _POSITIVE_PROBABILITY = 4.0, 2.0, 0.55
_MAX_FACTOR_COUNT, _DIVISION_PROBABILITY, _LAST_FACTOR_PROBABILITY = 3, 0.45, 0.55
# Of a second operand, of its having the first one's argument, its own function, and being added.
_SECOND_OPERAND, _SAME_ARGUMENT, _SECOND_FUNCTION, _SUM = 0.45, 0.4, 0.55, 0.5
_OUTER_FUNCTION_PROBABILITY = 0.4


class Suffixes(NamedTuple):
    nodes: Tree
    starts: NDArray[np.int64]  # and one end
    odds: Floats  # cumulative, up to 1


class Motifs(NamedTuple):
    powers: Suffixes
    wrappers: Suffixes
    can_divide: bool


def _convert_to_suffix(template: UnaryTemplate, functions: Sequence[str]) -> list[Node] | None:
    """The nodes that apply a template to the subtree before them; None if there are none."""
    if (tree := lower_template(template.text, tuple(functions))) is None:
        return None
    nodes = tree.tolist()
    if nodes[1:3] == [variable(0), function("add")]:
        nodes[:2] = nodes[1::-1]
    first, *suffix = nodes
    is_suffix = first == variable(0) and variable(0) not in suffix
    return suffix if is_suffix and len(suffix) + len(_SCALING) <= _MAX_SUFFIX_SIZE else None


def _create_suffixes(functions: Sequence[str], is_scaled: bool) -> Suffixes:
    options = [
        (_SCALING * is_scaled + suffix, odds)
        for template in TEMPLATES
        if (odds := template.motif_odds[is_scaled])
        and (suffix := _convert_to_suffix(template, functions)) is not None
    ]
    suffixes, all_odds = zip(*options or [([], 1)], strict=True)
    nodes, cumulative = np.array([*chain(*suffixes)], NODE), np.cumsum(all_odds, dtype=float)
    return Suffixes(nodes, np.cumsum([0, *map(len, suffixes)]), cumulative / cumulative[-1])


def create_motifs(functions: Sequence[str]) -> Motifs:
    powers, wrappers = (_create_suffixes(functions, is_scaled) for is_scaled in (False, True))
    return Motifs(powers, wrappers, "div" in functions)


@subroutine
def _write_suffix(out: Tree, cursor: int, suffixes: Suffixes, rng: np.random.Generator) -> int:
    choice, chosen = rng.random(), 0
    while suffixes.odds[chosen] < choice:
        chosen += 1
    end = copy_nodes(
        suffixes.nodes, suffixes.starts[chosen], suffixes.starts[chosen + 1], out, cursor
    )
    for position in range(cursor, end):
        if out[position]["op"] == CONSTANT and out[position]["value"]:
            spread = _LOG_SCALE_WIDTH if out[position]["value"] == 1 else _LOG_EXPONENT_WIDTH
            size = math.exp(spread * (rng.random() - 0.5))
            out[position]["value"] = size if rng.random() < _POSITIVE_PROBABILITY else -size
    return end


@subroutine
def write_product(
    out: Tree, cursor: int, primitives: Primitives, motifs: Motifs, rng: np.random.Generator
) -> int:
    """A product of powers of up to three variables."""
    terminals, weights, last = primitives.terminals[:-1], primitives.terminal_weights, -1
    for count in range(min(_MAX_FACTOR_COUNT, len(terminals))):
        last = pick(terminals, weights, 0, 0, last, rng)
        cursor = _write_suffix(
            out, copy_nodes(terminals, last, last + 1, out, cursor), motifs.powers, rng
        )
        if count:
            cursor = put_node(
                out,
                cursor,
                _DIV if motifs.can_divide and rng.random() < _DIVISION_PROBABILITY else _MUL,
                2,
                0,
                0.0,
            )
        if rng.random() < _LAST_FACTOR_PROBABILITY:
            break
    return cursor


@subroutine
def write_motif(
    out: Tree, cursor: int, primitives: Primitives, motifs: Motifs, rng: np.random.Generator
) -> int:
    """A function of a product, or the sum or product of two, perhaps inside another function."""
    start, stop = cursor, write_product(out, cursor, primitives, motifs, rng)
    cursor = _write_suffix(out, stop, motifs.wrappers, rng)
    if rng.random() < _SECOND_OPERAND:
        if rng.random() < _SAME_ARGUMENT:
            cursor = copy_nodes(out, start, stop, out, cursor)
        else:
            cursor = write_product(out, cursor, primitives, motifs, rng)
        if rng.random() < _SECOND_FUNCTION:
            cursor = _write_suffix(out, cursor, motifs.wrappers, rng)
        if rng.random() < _SUM:
            cursor = put_node(out, cursor, CONSTANT, 0, 0, 2 * rng.random() - 0.8)
            cursor = put_node(out, put_node(out, cursor, _MUL, 2, 0, 0.0), _ADD, 2, 0, 0.0)
        else:
            cursor = put_node(out, cursor, _MUL, 2, 0, 0.0)
    return (
        _write_suffix(out, cursor, motifs.wrappers, rng)
        if rng.random() < _OUTER_FUNCTION_PROBABILITY
        else cursor
    )
