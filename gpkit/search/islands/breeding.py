"""The compiled loop of an evolving island: create a child, fit its constants, keep it if it wins.

The population is a grid with a few slots for each size, so short formulas always survive.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpkit._jit import kernel, subroutine
from gpkit.evolve.selection import tournament_winner
from gpkit.fitting.optimization.levenberg_marquardt import FitWorkspace, minimize_loss
from gpkit.fitting.optimization.sample import Sample
from gpkit.fitting.scoring.prior import IS_TRANSCENDENTAL
from gpkit.operators.table import OPCODES
from gpkit.search.islands.motifs import Motifs, write_motif, write_product
from gpkit.trees.crossover import UNBIASED, crossover
from gpkit.trees.generate import put_subtree
from gpkit.trees.mutate import FUNCTION, GAUSSIAN, GROW, SWAP, TERMINAL, TRUNC, Strength, mutate
from gpkit.trees.nodes import CONSTANT, Floats, Tree, copy_nodes, put_node, subtree_start
from gpkit.trees.primitives import Limits, Primitives, pick

SLOTS_PER_NICHE = 6  # for each niche of two sizes
_MIN_LOSS = 1e-13  # smaller losses are float32's rounding
_BREEDING_TICKS = 500  # of breeding, in the units of `FitWorkspace.ticks`
_ADD, _MUL, _POW = OPCODES["add"], OPCODES["mul"], OPCODES["pow"]
_TRANSCENDENTAL = np.array(IS_TRANSCENDENTAL)
_MUTATIONS = (FUNCTION, FUNCTION, TERMINAL, TERMINAL, GROW, GROW, TRUNC, SWAP, GAUSSIAN)
_TOURNAMENT_SIZE = 3
# Cumulative probabilities of the kinds of variation. The remainder hoists a subtree.
_RANDOM_TREE, _CROSSOVER, _MUTATION, _WRAPPING = 0.04, 0.3, 0.6, 0.9
# The same for a motif: alone, times a product, in slot of a subtree, and joined to one.
_MOTIF_TIMES_PRODUCT, _MOTIF_ALONE, _MOTIF_REPLACES, _MOTIF_JOINS_SUBTREE = 0.25, 0.4, 0.8, 0.9
# The same for wrapping: end the root, adding c*g, times 1 + c*g, a free factor, a free offset.
_AT_ROOT, _ADDED_TERM, _CORRECTION_FACTOR, _FREE_FACTOR, _FREE_OFFSET = 0.15, 0.4, 0.55, 0.6, 0.65
_NESTING_SIZE = 3  # extra nodes for each transcendental function inside another
_SCREENING_ITERATIONS, _MOTIF_ITERATIONS, _FULL_ITERATIONS = 3, 12, 6
_FIRST_TOLERANCE, _TOLERANCE = 0.05, 0.003
# A fit continues on all rows near the niche's worst loss, and on few while its loss falls quickly,
# unless the tree is long and its first loss is far off.
_PROMOTION_RATIO, _PROGRESS_RATIO, _HOPELESS_RATIO, _SHORT_SIZE = 1.1, 0.4, 300, 16
_EQUAL_LOSS_TOLERANCE = 3e-4
_RETRY_RATE, _MOTIF_RETRY_RATE = 0.1, 0.4  # of a known shape, from other constants


class Population(NamedTuple):
    trees: Tree  # a row for each slot; a tree ends with `head_size` nodes that scale and shift it
    sizes: NDArray[np.int64]  # 0 for an empty slot
    losses: Floats
    screening_losses: Floats  # on the first few rows
    loss_ratios: Floats  # the ratio of each loss to the least among trees no longer
    shape_hashes: NDArray[np.uint16]  # of recent offspring
    head_size: int


@subroutine
def _add_motif(
    tree: Tree, out: Tree, primitives: Primitives, motifs: Motifs, rng: np.random.Generator
) -> int:
    """A motif times a product of variables, or in slot of a subtree, or joined to one."""
    choice = rng.random()
    if choice < _MOTIF_ALONE or len(tree) == 0:
        end = write_motif(out, 0, primitives, motifs, rng)
        if choice > _MOTIF_TIMES_PRODUCT:
            return end
        return put_node(out, write_product(out, end, primitives, motifs, rng), _MUL, 2, 0, 0.0)
    cut = len(tree) - 1 if choice > _MOTIF_JOINS_SUBTREE else int(rng.random() * len(tree))
    end = copy_nodes(
        tree, 0, subtree_start(tree, cut) if choice < _MOTIF_REPLACES else cut + 1, out, 0
    )
    end = write_motif(out, end, primitives, motifs, rng)
    if choice >= _MOTIF_REPLACES:
        adds = rng.random() < 0.5
        if adds:
            end = put_node(out, put_node(out, end, CONSTANT, 0, 0, 0.01), _MUL, 2, 0, 0.0)
        end = put_node(out, end, _ADD if adds else _MUL, 2, 0, 0.0)
    return copy_nodes(tree, cut + 1, len(tree), out, end)


@subroutine
def _wrap_subtree(
    tree: Tree, out: Tree, primitives: Primitives, scaled: bool, rng: np.random.Generator
) -> int:
    """Keep all of the tree, and wrap one subtree in something new."""
    cut, choice = int(rng.random() * len(tree)), rng.random()
    if choice < _AT_ROOT:
        cut = len(tree) - 1
    end = copy_nodes(tree, 0, cut + 1, out, 0)
    subtree_limits = Limits(1 + int(3 * rng.random()), 7)
    if scaled and choice < _CORRECTION_FACTOR:  # + c*g, or * (1 + c*g), starting small
        end = put_subtree(out, end, primitives, subtree_limits, 0, rng)
        end = put_node(out, end, CONSTANT, 0, 0, 0.2 * rng.random() - 0.1)
        end = put_node(out, end, _MUL, 2, 0, 0.0)
        if choice > _ADDED_TERM:
            end = put_node(out, put_node(out, end, CONSTANT, 0, 0, 1.0), _ADD, 2, 0, 0.0)
        end = put_node(out, end, _MUL if choice > _ADDED_TERM else _ADD, 2, 0, 0.0)
    elif scaled and choice < _FREE_OFFSET:  # a factor of 1, or an offset of 0, for fitting to move
        end = put_node(out, end, CONSTANT, 0, 0, 1.0 if choice < _FREE_FACTOR else 0.0)
        end = put_node(out, end, _MUL if choice < _FREE_FACTOR else _ADD, 2, 0, 0.0)
    else:
        chosen = pick(primitives.functions, primitives.function_weights, 1, 3, -1, rng)
        for _ in range(primitives.functions[chosen]["arity"] - 1):
            end = put_subtree(out, end, primitives, subtree_limits, 0, rng)
        end = copy_nodes(primitives.functions, chosen, chosen + 1, out, end)
    return copy_nodes(tree, cut + 1, len(tree), out, end)


@subroutine
def _hoist_subtree(tree: Tree, out: Tree, rng: np.random.Generator) -> int:
    """Replace a subtree with one of its own."""
    cut = int(rng.random() * len(tree))
    while tree[cut]["arity"] == 0 and cut < len(tree) - 1:
        cut += 1
    start = subtree_start(tree, cut)
    kept = max(cut - 1, start)
    if tree[cut]["arity"] > 1 and rng.random() < 0.5:
        kept = subtree_start(tree, kept) - 1
    end = copy_nodes(tree, 0, start, out, 0)
    end = copy_nodes(tree, subtree_start(tree, kept), kept + 1, out, end)
    return copy_nodes(tree, cut + 1, len(tree), out, end)


@subroutine
def _fold_constant_branches(tree: Tree, size: int) -> int:
    """A function of constants is a constant: its first argument stands in until it is fitted."""
    end = 0
    for position in range(size):
        arity = tree[position]["arity"]
        constants = 0
        while constants < arity and tree[end - 1 - constants]["op"] == CONSTANT:
            constants += 1
        if arity and constants == arity:
            end -= arity - 1
        else:
            tree[end] = tree[position]
            end += 1
    return end


@subroutine
def _create_child(
    population: Population,
    out: Tree,
    primitives: Primitives,
    motifs: Motifs,
    with_motif: bool,
    rng: np.random.Generator,
) -> int:
    trees, sizes, head = population.trees, population.sizes, population.head_size
    limits, choice = Limits(trees.shape[1], trees.shape[1] - head), rng.random()
    one, other = (
        tournament_winner(population.loss_ratios, _TOURNAMENT_SIZE, rng),
        tournament_winner(population.loss_ratios, _TOURNAMENT_SIZE, rng),
    )
    first_parent, second_parent = (
        trees[one, : sizes[one] - head],
        trees[other, : sizes[other] - head],
    )
    if with_motif:
        size = _add_motif(
            first_parent if sizes[one] else first_parent[:0], out, primitives, motifs, rng
        )
    elif choice < _RANDOM_TREE or sizes[one] == 0:
        size = put_subtree(
            out, 0, primitives, Limits(2 + int(4 * rng.random()), limits.size), 0, rng
        )
    elif choice < _CROSSOVER and sizes[other]:
        size = crossover(first_parent, second_parent, out, limits, UNBIASED, 3, rng)
    elif choice < _MUTATION:
        kind = _MUTATIONS[int(rng.random() * len(_MUTATIONS))]
        size = mutate(kind, first_parent, out, primitives, limits, Strength(0.0, 2.0, 3), rng)
    elif choice < _WRAPPING:
        size = _wrap_subtree(first_parent, out, primitives, head > 0, rng)
    else:
        size = _hoist_subtree(first_parent, out, rng)
    size = _fold_constant_branches(out, size)
    if head:
        size = put_node(out, put_node(out, size, CONSTANT, 0, 0, 1.0), _MUL, 2, 0, 0.0)
        size = put_node(out, put_node(out, size, CONSTANT, 0, 0, 0.0), _ADD, 2, 0, 0.0)
    return size


@subroutine
def _register_shape(tree: Tree, seen: NDArray[np.uint16]) -> bool:
    shape = 0
    for node in tree:
        shape = (shape * 1_000_003 + node["op"] * 4099 + node["index"] + 17) % (2**43 - 57)
    slot, fingerprint = shape % len(seen), shape // len(seen) % 2**16
    known = seen[slot] == fingerprint
    seen[slot] = fingerprint
    return not known


@subroutine
def _compute_niche_size(tree: Tree, nested: NDArray[np.int64]) -> int:
    """Size, with more for transcendental functions, and more again for one inside another."""
    niche_size, depth = len(tree), 0
    for position in range(len(tree)):
        op, inside = tree[position]["op"], 0
        for _ in range(tree[position]["arity"]):
            depth -= 1
            inside = max(inside, nested[depth])
        if op >= 0 and (
            _TRANSCENDENTAL[op] or (op == _POW and tree[position - 1]["op"] > CONSTANT)
        ):
            niche_size, inside = niche_size + 1 + _NESTING_SIZE * inside, inside + 1
        nested[depth] = inside
        depth += 1
    return niche_size


@subroutine
def _is_finite(tree: Tree) -> bool:
    total = 0.0
    for node in tree:
        total += abs(node["value"])
    return total < math.inf


@subroutine
def _update_loss_ratios(population: Population) -> None:
    least = math.inf
    for first in range(0, len(population.sizes), SLOTS_PER_NICHE):
        for slot in range(first, first + SLOTS_PER_NICHE):
            least = min(least, population.losses[slot])
        for slot in range(first, first + SLOTS_PER_NICHE):
            filled = population.sizes[slot] > 0
            population.loss_ratios[slot] = population.losses[slot] / least if filled else math.inf


@subroutine
def _compete_for_slot(
    tree: Tree,
    population: Population,
    screening_sample: Sample,
    full_sample: Sample,
    workspace: FitWorkspace,
    iterations: int,
) -> None:
    """Give the tree the worst slot of its niche, if it earns it. Most fail on a few rows."""
    first = min(
        (_compute_niche_size(tree, workspace.free) - population.head_size - 1)
        // 2
        * SLOTS_PER_NICHE,
        len(population.sizes) - SLOTS_PER_NICHE,
    )
    worst = first
    for slot in range(first, first + SLOTS_PER_NICHE):
        if population.losses[slot] > population.losses[worst]:
            worst = slot
    threshold, screening_loss, stage = population.screening_losses[worst] + _MIN_LOSS, math.inf, 0
    loss, sample = math.inf, screening_sample
    while True:
        stage_loss = minimize_loss(
            tree,
            sample,
            workspace,
            iterations,
            _TOLERANCE if stage else _FIRST_TOLERANCE,
            stage == 0,
        )
        if iterations == 0:
            break
        if iterations == _FULL_ITERATIONS:
            loss, sample, iterations = max(stage_loss, _MIN_LOSS), screening_sample, 0
            if not loss < population.losses[worst] or not _is_finite(tree):
                return
        elif stage_loss < _PROMOTION_RATIO * threshold:
            sample, iterations = full_sample, _FULL_ITERATIONS
        elif not (
            stage_loss < _PROGRESS_RATIO * screening_loss
            and (stage or stage_loss < _HOPELESS_RATIO * threshold or len(tree) <= _SHORT_SIZE)
        ):
            return
        screening_loss, stage = stage_loss, stage + 1
    for slot in range(first + SLOTS_PER_NICHE):
        if (
            abs(population.losses[slot] - loss) < _EQUAL_LOSS_TOLERANCE * loss
        ):  # the same function again
            if slot < first or population.sizes[slot] <= len(tree):
                return
            worst = slot
    population.sizes[worst] = copy_nodes(tree, 0, len(tree), population.trees[worst], 0)
    population.losses[worst], population.screening_losses[worst] = loss, stage_loss
    _update_loss_ratios(population)


@kernel
def breed_offspring(
    population: Population,
    primitives: Primitives,
    motifs: Motifs,
    motif_rate: float,
    screening_sample: Sample,
    full_sample: Sample,
    workspace: FitWorkspace,
    child: Tree,
    migrant_size: int,
    max_ticks: int,
    rng: np.random.Generator,
) -> None:
    """Breed for `max_ticks`. With a `migrant_size`, start from the tree in `child`."""
    while workspace.ticks[0] < max_ticks:
        with_motif = rng.random() < motif_rate
        size = migrant_size or _create_child(population, child, primitives, motifs, with_motif, rng)
        workspace.ticks[0] += _BREEDING_TICKS
        retry = migrant_size > 0 or rng.random() < (
            _MOTIF_RETRY_RATE if with_motif else _RETRY_RATE
        )
        if (
            _register_shape(child[:size], population.shape_hashes) or retry
        ) and size <= population.trees.shape[1]:
            _compete_for_slot(
                child[:size],
                population,
                screening_sample,
                full_sample,
                workspace,
                _MOTIF_ITERATIONS if with_motif else _SCREENING_ITERATIONS,
            )
        migrant_size = 0
