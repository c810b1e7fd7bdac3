"""Generate, cross and mutate trees so that they stay well typed. Buffers are as in `trees/`."""

import math

import numpy as np

from gpkit._jit import subroutine
from gpkit.gp.grammar import Grammar
from gpkit.gp.population import Integers
from gpkit.trees.crossover import pick_node
from gpkit.trees.depth import ancestors
from gpkit.trees.mutate import (
    FUNCTION,
    GAUSSIAN,
    GROW,
    SWAP,
    TERMINAL,
    Strength,
    draw_normal,
    swap_arguments,
)
from gpkit.trees.nodes import CONSTANT, FIXED, Tree, subtree_start
from gpkit.trees.primitives import Limits

# Draws of a crossover or hoist point before the tree is left unchanged for lack of a match.
MAX_POINT_DRAWS = 32


@subroutine
def put_typed_program(
    out: Tree, grammar: Grammar, limits: Limits, sure_depth: int, rng: np.random.Generator
) -> int:
    """Write a random program and return its length. The smallest must fit `limits`."""
    branch_count = len(grammar.root_types)
    free_count, end = limits.size - len(grammar.branch_root), 0
    for branch in range(branch_count):
        free_count -= _get_size(grammar.type_sizes, limits.depth, grammar.root_types[branch])
    for branch in range(branch_count):
        root_type, start = grammar.root_types[branch], end
        minimum = _get_size(grammar.type_sizes, limits.depth, root_type)
        # Equal shares, so that the first branch cannot take all the nodes.
        branch_limits = Limits(limits.depth, minimum + free_count // (branch_count - branch))
        end = _put_subtree(out, start, root_type, grammar, branch_limits, sure_depth, rng)
        free_count -= end - start - minimum
    if len(grammar.branch_root):
        out[end] = grammar.branch_root[0]
    return end + len(grammar.branch_root)


@subroutine
def _put_subtree(
    out: Tree,
    at: int,
    node_type: int,
    grammar: Grammar,
    limits: Limits,
    sure_depth: int,
    rng: np.random.Generator,
) -> int:
    """Pick only symbols whose smallest completion fits, so that no choice has to be undone."""
    # Functions that await arguments are stacked at the far end, counting those done in `value`.
    end = top = at + limits.size
    free_count = limits.size - _get_size(grammar.type_sizes, limits.depth, node_type)
    while True:
        depth = limits.depth - (end - top)
        free_count += _get_size(grammar.type_sizes, depth, node_type)
        prefers_function = end - top < sure_depth or rng.random() >= grammar.leaf_chances[node_type]
        group, chosen = 2 * node_type + prefers_function, -1
        while chosen < 0:
            chosen = _pick_symbol(grammar, group, Limits(depth, free_count), -1, -1, rng)
            group ^= 1
        signature = grammar.symbols[chosen]["index"] + 0  # as int64, to compile once
        free_count -= _get_size(grammar.signature_sizes, depth, signature)
        if grammar.symbols[chosen]["arity"]:
            top -= 1
            out[top] = grammar.symbols[chosen]
        else:
            at = _put_terminal(out, at, grammar, chosen, rng)
            while top < end:
                out[top]["value"] += 1
                if out[top]["value"] < out[top]["arity"]:
                    break
                out[top]["value"] = 0.0
                out[at] = out[top]
                at, top = at + 1, top + 1
            if top == end:
                return at
        node_type = grammar.signatures[out[top]["index"], 1 + int(out[top]["value"])]


@subroutine
def _get_size(sizes: Integers, depth: int, column: int) -> int:
    return sizes[min(depth, len(sizes) - 1), column]


@subroutine
def _pick_symbol(
    grammar: Grammar,
    group: int,
    limits: Limits,
    signature: int,
    excluded: int,
    rng: np.random.Generator,
) -> int:
    """Draw by weight a symbol that fits `limits` and has `signature` (-1 for any); -1 if none."""
    depth, chosen, total = min(limits.depth, len(grammar.signature_sizes) - 1), -1, 0.0
    threshold = math.inf
    for _ in range(2):  # the first pass sums the weights
        for k in range(grammar.group_starts[group], grammar.group_starts[group + 1]):
            row = grammar.symbols[k]["index"]
            fits = (grammar.signature_sizes[depth, row] <= limits.size) & (k != excluded)
            if fits & ((signature < 0) | (row == signature)):
                chosen, total = k, total + grammar.weights[k]
                if total > threshold:
                    break
        if threshold == math.inf:
            threshold, total = total * rng.random(), 0.0
    return chosen


@subroutine
def _put_terminal(
    out: Tree, at: int, grammar: Grammar, symbol: int, rng: np.random.Generator
) -> int:
    out[at] = grammar.symbols[symbol]
    low, high = grammar.value_ranges[symbol, 0], grammar.value_ranges[symbol, 1]
    if low < high:
        value = low + (high - low) * rng.random()
        out[at]["value"] = np.floor(value) if out[at]["op"] == FIXED else value
    return at + 1


@subroutine
def get_node_type(grammar: Grammar, tree: Tree, position: int) -> int:
    return grammar.signatures[tree[position]["index"], 0]


@subroutine
def pick_typed_points(
    mother: Tree, father: Tree, grammar: Grammar, function_bias: float, rng: np.random.Generator
) -> tuple[int, int]:
    """Draw a position in each parent, both of one type; (-1, -1) if none is found."""
    candidates = mother[: len(mother) - len(grammar.branch_root)]
    for _ in range(MAX_POINT_DRAWS):
        # Branches that are all lone terminals have no function for `pick_node` to find.
        if len(candidates) > len(grammar.root_types):
            cut = pick_node(candidates, function_bias, rng)
        else:
            cut = int(rng.random() * len(candidates))
        node_type, matches, functions = get_node_type(grammar, mother, cut), 0, 0
        for position in range(len(father)):
            is_match = get_node_type(grammar, father, position) == node_type
            matches += is_match
            functions += is_match & (father[position]["arity"] > 0)
        is_biased = function_bias >= 0 and 0 < functions < matches
        needs_function = is_biased and rng.random() < function_bias
        if is_biased:
            matches = functions if needs_function else matches - functions
        remaining = int(rng.random() * matches)
        for position in range(len(father)):
            is_allowed = (not is_biased) | ((father[position]["arity"] > 0) == needs_function)
            remaining -= is_allowed & (get_node_type(grammar, father, position) == node_type)
            if remaining < 0:
                return cut, position
    return -1, -1


@subroutine
def mutate_typed(
    kind: int,
    tree: Tree,
    out: Tree,
    grammar: Grammar,
    limits: Limits,
    strength: Strength,
    rng: np.random.Generator,
) -> int:
    """Write a mutant as `trees.mutate` does, and return its length."""
    is_single, remaining, at = strength.node_rate == 0, 0, 0
    node_count = len(tree) - len(grammar.branch_root)
    if is_single:
        for position in range(node_count):
            remaining += _can_mutate(kind, tree, position, grammar)
        remaining = int(rng.random() * remaining)
    for position in range(len(tree)):
        out[at] = tree[position]
        at += 1
        is_done = (position >= node_count) | (is_single & (remaining < 0))
        if is_done or not _can_mutate(kind, tree, position, grammar):
            continue
        remaining -= 1
        if remaining < 0 if is_single else rng.random() < strength.node_rate:
            depth = min(strength.grow_depth, limits.depth - ancestors(tree, position))
            bounds = Limits(depth, limits.size - (len(tree) - 1 - position))
            at = _mutate_node(kind, out, at - 1, grammar, bounds, strength.sigma, rng)
    return at


@subroutine
def _mutate_node(
    kind: int,
    out: Tree,
    root: int,
    grammar: Grammar,
    bounds: Limits,
    sigma: float,
    rng: np.random.Generator,
) -> int:
    """Change the subtree at `root` and return its new end, which is at most `bounds.size`."""
    node_type, start = get_node_type(grammar, out, root), subtree_start(out, root)
    signature, arity = out[root]["index"], out[root]["arity"]
    if kind == GAUSSIAN:
        out[root]["value"] += draw_normal(sigma, rng)
    elif kind == SWAP:
        one = other = 0
        while one == other or (
            grammar.signatures[signature, arity - one]
            != grammar.signatures[signature, arity - other]
        ):
            one, other = int(rng.random() * arity), int(rng.random() * arity)
        swap_arguments(out, root, one, other)
    elif kind == GROW:
        limits = Limits(bounds.depth, bounds.size - start)
        if _get_size(grammar.type_sizes, limits.depth, node_type) <= limits.size:
            return _put_subtree(out, start, node_type, grammar, limits, 0, rng)
    else:  # FUNCTION, TERMINAL or TRUNC
        group = 2 * node_type + (kind == FUNCTION)
        current = _find_symbol(grammar, group, out, root)
        unlimited = Limits(len(grammar.type_sizes), 1 << 62)
        required = signature if kind == FUNCTION else -1
        chosen = _pick_symbol(grammar, group, unlimited, required, current, rng)
        if chosen >= 0:
            return _put_terminal(out, root if kind == FUNCTION else start, grammar, chosen, rng)
    return root + 1


@subroutine
def _find_symbol(grammar: Grammar, group: int, tree: Tree, position: int) -> int:
    """Return the symbol that equals a node, or -1. A random constant equals none."""
    node = tree[position]
    for k in range(grammar.group_starts[group], grammar.group_starts[group + 1]):
        symbol, is_random = (
            grammar.symbols[k],
            grammar.value_ranges[k, 0] < grammar.value_ranges[k, 1],
        )
        is_same = (symbol["op"] == node["op"]) & (symbol["index"] == node["index"])
        if is_same & (symbol["value"] == node["value"]) & (not is_random):
            return k
    return -1


@subroutine
def _can_mutate(kind: int, tree: Tree, position: int, grammar: Grammar) -> bool:
    node = tree[position]
    signature, node_type = node["index"], get_node_type(grammar, tree, position)
    if kind == FUNCTION:
        group = 2 * node_type + 1
        for k in range(grammar.group_starts[group], grammar.group_starts[group + 1]):
            if grammar.symbols[k]["index"] == signature and grammar.symbols[k]["op"] != node["op"]:
                return True
        return False
    if kind == SWAP:
        for one in range(2, node["arity"] + 1):
            for other in range(1, one):
                if grammar.signatures[signature, one] == grammar.signatures[signature, other]:
                    return True
        return False
    if kind == GAUSSIAN:
        return node["op"] == CONSTANT
    has_terminal = grammar.type_sizes[1, node_type] == 1
    return (kind == GROW) | (has_terminal & ((node["arity"] == 0) == (kind == TERMINAL)))
