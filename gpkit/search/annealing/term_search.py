"""Search for the best term at one point of a formula, by variable projection.

The formula is linearized in that term and in all of its other constants. A candidate then costs
one evaluation and a few dot products, some tenths of a microsecond, and still counts as fitted.
In the outermost sum the linearization is exact.
"""

import math

import numpy as np

from gpkit._jit import subroutine
from gpkit.fitting.linear.gram_schmidt import append_to_basis, compute_dot, orthogonalize_vector
from gpkit.fitting.optimization.levenberg_marquardt import minimize_loss
from gpkit.operators.table import OPCODES
from gpkit.search.annealing.edits import (
    PROBE_TAG,
    EditTables,
    apply_edit,
    draw_index,
    draw_position,
    has_coefficient,
)
from gpkit.search.annealing.workspace import (
    CONSTANT_COST,
    MAX_BASIS_SIZE,
    ChainSettings,
    ChainWorkspace,
    compute_complexity,
)
from gpkit.trees.evaluate import evaluate_into
from gpkit.trees.machine import address_of
from gpkit.trees.nodes import CONSTANT, VARIABLE, Tree, copy_nodes, put_node, subtree_start

_ADD, _SUB, _MUL, _DIV = (OPCODES[name] for name in ("add", "sub", "mul", "div"))
# Rows of the workspace. The first two trees belong to the chain.
_TERM, _TRIAL, _BEST_TERM = range(2, 5)
_DERIVATIVE, _TARGET, VALUES, _COORDINATES, _STEP = range(5)
_TERM_COST = 2 + CONSTANT_COST  # of the coefficient, its product and the sum
# Squared fractions of a vector's norm: below the first, subtracting squares leaves no digits
# outside the basis, and below the second, explicit projection leaves none either.
_MIN_SCREENED_FRACTION, _MIN_INDEPENDENT_FRACTION, _SCREENING_ERROR = 1e-12, 1e-23, 1e-14
_WHOLE_SUM_PROBABILITY, _FACTOR_PROBABILITY = 0.04, 0.3
_FRESH_START_PROBABILITY, _DONATED_START_PROBABILITY = 0.15, 0.5
_ROUNDING_PROBABILITY, _ROUNDING_DISTANCE, _MAX_ROUNDED = 0.3, 0.2, 4
_PERTURBATION_PROBABILITY = 0.6  # that an edit which falls on a constant only moves it
_MIN_SCORE_CHANGE = 1e-4  # a smaller one is the same function again
_CANDIDATE_TICKS, _SEARCH_TICKS = 45, 1500


@subroutine
def _evaluate_term(term: Tree, space: ChainWorkspace) -> None:
    """Write the change in the weighted formula that one unit of the term causes."""
    values, derivative = space.vectors[VALUES], space.vectors[_DERIVATIVE]
    evaluate_into(term, space.sample.columns, space.fit.work, address_of(values))
    for row in range(len(values)):
        values[row] *= derivative[row]


@subroutine
def _compute_error(space: ChainWorkspace, rank: int, total: float, limit: float) -> float:
    """The squared error with the evaluated term; inf if that is surely above `limit`."""
    values, target = space.vectors[VALUES], space.vectors[_TARGET]
    norm = compute_dot(values, values)
    if not 1e-280 < norm < 1e280:
        return math.inf
    remainder = norm
    for j in range(rank):
        remainder -= compute_dot(space.basis[j], values) ** 2
    if remainder > _MIN_SCREENED_FRACTION * norm:
        error = total - compute_dot(target, values) ** 2 / remainder
        rounding = _SCREENING_ERROR * total * norm / remainder
        if error > 100 * rounding or error - rounding > limit:
            return error
    space.fit.ticks[0] += rank * len(values) // 4
    remainder = orthogonalize_vector(space.basis, rank, values, space.vectors[_COORDINATES])
    if not remainder > _MIN_INDEPENDENT_FRACTION * norm:
        return math.inf
    coefficient, error = compute_dot(target, values) / remainder, 0.0
    for row in range(len(values)):
        error += (target[row] - coefficient * values[row]) ** 2
    return error


@subroutine
def _anneal_term(
    size: int,
    formula: Tree,
    rank: int,
    min_loss: float,
    penalty: float,
    settings: ChainSettings,
    tables: EditTables,
    space: ChainWorkspace,
    rng: np.random.Generator,
) -> tuple[int, float]:
    """Return the size of the best term, or 0 if none is worth its cost, and the score with it."""
    term, trial, target = space.trees[_TERM], space.trees[_TRIAL], space.vectors[_TARGET]
    total, column_count = compute_dot(target, target), len(space.columns) - 4
    score, best_size, best_score = math.inf, 0, 0.5 * math.log(total + min_loss)
    walk_penalty = min(penalty, settings.max_term_penalty)
    for step in range(settings.term_step_count):
        root = draw_position(term[:size], rng)
        if step == 0 or (term[root]["op"] == CONSTANT and rng.random() < _PERTURBATION_PROBABILITY):
            trial_size = copy_nodes(term, 0, size, trial, 0)
            if step:  # by any fraction from a thousandth to all of it
                trial[root]["value"] *= 1 + (2 * rng.random() - 1) * 1e-3 ** rng.random()
        else:
            trial_size = apply_edit(
                term[:size], root, formula, trial, tables.term, column_count, rng
            )
            if trial_size == 0 or trial_size > max(size, settings.max_term_size):
                continue
        space.fit.ticks[0] += _CANDIDATE_TICKS + (trial_size + rank) * (24 + len(target)) // 20
        _evaluate_term(trial[:trial_size], space)
        complexity = compute_complexity(trial[:trial_size]) + _TERM_COST
        slack = -settings.term_temperature * math.log(rng.random())
        limit = math.exp(2 * (score + walk_penalty * (slack - complexity)))
        error = _compute_error(space, rank, total, limit) + min_loss
        if error < limit:
            size, log_error = copy_nodes(trial, 0, trial_size, term, 0), 0.5 * math.log(error)
            score = log_error + walk_penalty * complexity
            if log_error + penalty * complexity < best_score:
                best_size = copy_nodes(term, 0, size, space.trees[_BEST_TERM], 0)
                best_score = log_error + penalty * complexity
    return best_size, best_score


@subroutine
def _is_sum(tree: Tree, position: int) -> bool:
    return _ADD <= tree[position]["op"] <= _SUB


@subroutine
def _find_parent(tree: Tree, position: int) -> int:
    parent, height = position + 1, 1
    while tree[parent]["arity"] < height:
        height += 1 - tree[parent]["arity"]
        parent += 1
    return parent


@subroutine
def _choose_point(tree: Tree, is_top: bool, inserts: bool, rng: np.random.Generator) -> int:
    """A whole summand, argument or denominator, where a new coefficient is not redundant."""
    root = len(tree) - 1
    if is_top:
        while _is_sum(tree, root) and rng.random() > (0.5 if inserts else _WHOLE_SUM_PROBABILITY):
            start, middle = subtree_start(tree, root), subtree_start(tree, root - 1)
            root = root - 1 if start + draw_index(root - start, rng) >= middle else middle - 1
        return root
    root = draw_index(len(tree), rng)
    while root < len(tree) - 1 and not (inserts and rng.random() < _FACTOR_PROBABILITY):
        parent = _find_parent(tree, root)
        is_factor = tree[parent]["op"] == _MUL and not _is_sum(tree, root)
        is_numerator = tree[parent]["op"] == _DIV and root != parent - 1
        is_parameter = tree[root]["op"] == CONSTANT and not _is_sum(tree, parent)
        if not (is_factor or is_numerator or is_parameter):
            break
        root = parent
    return root


@subroutine
def _build_basis(
    probed: Tree, probe: int, first_removed: int, adds_offset: bool, space: ChainWorkspace
) -> int:
    """Span the derivatives of the constants that stay, and last of an offset at the probe."""
    rank, row_count = 0, space.basis.shape[1]
    for k in range(len(probed) + adds_offset):
        position = k if k < len(probed) else probe
        is_kept = probed[position]["op"] == CONSTANT and not first_removed <= k <= probe
        if is_kept and rank < min(MAX_BASIS_SIZE, row_count // 2):
            for row in range(row_count):
                space.basis[rank, row] = space.adjoints[position, row]
            fraction = append_to_basis(space.basis, rank, space.triangle[rank])
            space.positions[rank] = position
            rank += _MIN_INDEPENDENT_FRACTION < fraction**2 < math.inf
    space.fit.ticks[0] += rank * rank * row_count // 8
    return rank


@subroutine
def _choose_start(
    tree: Tree,
    root: int,
    inserts: bool,
    max_size: int,
    space: ChainWorkspace,
    rng: np.random.Generator,
) -> int:
    """Write the first term, and return its size: the replaced one, another, or a variable."""
    term, source = space.trees[_TERM], draw_index(len(tree), rng) if inserts else root
    start, stripped = subtree_start(tree, source), int(has_coefficient(tree, source))
    size = copy_nodes(tree, start + stripped, source + 1 - stripped, term, 0)
    is_fresh = rng.random() < (
        1 - _DONATED_START_PROBABILITY if inserts else _FRESH_START_PROBABILITY
    )
    if is_fresh or term[size - 1]["op"] <= CONSTANT or (inserts and size > max_size):
        return put_node(term, 0, VARIABLE, 0, draw_index(len(space.columns) - 4, rng), 0.0)
    if rng.random() < _ROUNDING_PROBABILITY:  # they were fitted to the term's faults too
        for node in term[:size]:
            whole = np.rint(node["value"])
            if abs(node["value"] - whole) < _ROUNDING_DISTANCE and abs(whole) <= _MAX_ROUNDED:
                node["value"] = whole
    return size


@subroutine
def _solve_step(term_size: int, rank: int, space: ChainWorkspace) -> float:
    """Leave the Gauss-Newton step of the other constants, and return the term's coefficient."""
    step, coordinates, coefficient = space.vectors[_STEP], space.vectors[_COORDINATES], 0.0
    if term_size:
        _evaluate_term(space.trees[_BEST_TERM, :term_size], space)
        remainder = orthogonalize_vector(space.basis, rank, space.vectors[VALUES], coordinates)
        coefficient = compute_dot(space.vectors[_TARGET], space.vectors[VALUES]) / remainder
    for j in range(rank - 1, -1, -1):
        rest = step[j] - coefficient * coordinates[j] if term_size else step[j]
        for i in range(j + 1, rank):
            rest -= space.triangle[i, j] * step[i]
        step[j] = rest / space.triangle[j, j]
    return coefficient


@subroutine
def propose_term(
    tree: Tree,
    out: Tree,
    score: float,
    max_score: float,
    min_loss: float,
    penalty: float,
    settings: ChainSettings,
    tables: EditTables,
    space: ChainWorkspace,
    rng: np.random.Generator,
) -> int:
    """Insert, replace or remove a term. Return the size of `out`, or 0 if nothing looks better."""
    inserts = rng.random() < settings.insert_probability
    root = _choose_point(tree, rng.random() < settings.top_probability, inserts, rng)
    start, probe = subtree_start(tree, root), root + 1
    if inserts:
        size = apply_edit(tree, root, tree, out, tables.insertion, 0, rng)
        while out[probe]["op"] != CONSTANT or out[probe]["index"] != PROBE_TAG:
            probe += 1
        out[probe]["index"] = 0
    else:
        size = put_node(out, copy_nodes(tree, 0, probe, out, 0), CONSTANT, 0, 0, 0.0)
        size = copy_nodes(tree, probe, len(tree), out, put_node(out, size, _ADD, 2, 0, 0.0))
    space.fit.ticks[0] += _SEARCH_TICKS
    # No step meets this tolerance, so the optimizer only leaves derivatives and residuals.
    if not minimize_loss(out[:size], space.sample, space.fit, 1, math.inf, False) < math.inf:
        return 0
    first_removed, target = probe if inserts else start, space.vectors[_TARGET]
    for row in range(len(target)):
        space.vectors[_DERIVATIVE, row], target[row] = (
            space.adjoints[probe, row],
            space.residuals[row],
        )
    rank = _build_basis(
        out[:size], probe, first_removed, rng.random() < settings.offset_probability, space
    )
    has_offset = rank > 0 and space.positions[rank - 1] == probe
    last_removed = probe if inserts else probe + 1
    complexity = compute_complexity(out[:first_removed]) + compute_complexity(
        out[last_removed + 1 : size]
    )
    complexity += (1 + CONSTANT_COST) * has_offset - 1
    if not inserts:
        _evaluate_term(tree[start : root + 1], space)
        for row in range(len(target)):
            target[row] += space.vectors[VALUES, row]
    if not orthogonalize_vector(space.basis, rank, target, space.vectors[_STEP]) < math.inf:
        return 0
    term_size = _choose_start(tree, root, inserts, settings.max_term_size, space, rng)
    term_size, predicted = _anneal_term(
        term_size, tree, rank, min_loss, penalty, settings, tables, space, rng
    )
    predicted += penalty * complexity
    is_unchanged = abs(predicted - score) < _MIN_SCORE_CHANGE or (
        inserts and not (term_size or has_offset)
    )
    if is_unchanged or predicted > max_score:
        return 0
    coefficient, stepped = _solve_step(term_size, rank, space), space.trees[_TRIAL]
    copy_nodes(out, 0, size, stepped, 0)
    for j in range(rank):
        stepped[space.positions[j]]["value"] += space.vectors[_STEP, j]
    end = copy_nodes(stepped, 0, first_removed, out, 0)
    if term_size:
        end = put_node(out, end, CONSTANT, 0, 0, coefficient)
        end = put_node(
            out, copy_nodes(space.trees[_BEST_TERM], 0, term_size, out, end), _MUL, 2, 0, 0.0
        )
    if has_offset or not term_size:  # a lone 0 is removed later, or fitted
        end = copy_nodes(stepped, probe, probe + 1, out, end)
        end = put_node(out, end, _ADD, 2, 0, 0.0) if term_size else end
    return _remove_zero(out, copy_nodes(stepped, last_removed + 1, size, out, end), first_removed)


@subroutine
def _remove_zero(tree: Tree, size: int, position: int) -> int:
    """If the node at `position` is a summand of 0, remove it."""
    if position == size - 1 or tree[position]["op"] != CONSTANT or tree[position]["value"]:
        return size
    parent = _find_parent(tree, position)
    if tree[parent]["op"] != _ADD and (tree[parent]["op"] != _SUB or parent != position + 1):
        return size
    return copy_nodes(
        tree, parent + 1, size, tree, copy_nodes(tree, position + 1, parent, tree, position)
    )
