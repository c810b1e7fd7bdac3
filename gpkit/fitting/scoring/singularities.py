"""Find poles, domain boundaries and steep growth near the data, by evaluating nearby rows."""

import math
from typing import NamedTuple

import numpy as np

from gpkit.operators.python import record_of
from gpkit.operators.table import OPCODES
from gpkit.trees.evaluate import Columns, columns_of, evaluate_all, with_used_columns
from gpkit.trees.nodes import VARIABLE, Floats, Tree

_MUL, _POW = OPCODES["mul"], OPCODES["pow"]
_DIVERGING = {OPCODES[name] for name in ("div", "inv", "log")}  # where the last argument is 0
_ZERO_PRESERVING = {
    OPCODES[name] for name in ("mul", "neg", "abs", "square", "cube", "sqrt", "pow")
}
# How far beyond each column's range the shells of probes lie, as a fraction of that range.
_INNER_MARGIN, _OUTER_MARGIN, _FAR_MARGIN = 0.04, 0.25, 1.0
_SHELL_PROBE_COUNT, _DATA_PROBE_COUNT = 256, 1024
_MAX_SHARED_COLUMNS = 64  # wider tables get probes for the columns of each formula
_MAX_RANGE_RATIO = 5  # a column's range counts for at most this many times its central 60%
_BLOW_UP = 10  # a prediction this many ranges of the target from its middle counts as a pole
_BLOW_UP_EXPONENT, _MAX_GROWTH_COST = 3, 40
# Nats. An inner singularity must stay costly however many rows there are.
_INNER_COST, _INNER_COST_PER_ROW, _OUTER_COST = 10, 0.03, 6
# A target of one sign probably keeps it, to within this fraction of its range.
_SIGN_COST, _SIGN_TOLERANCE, _ORIGIN_FRACTION = 1.0, 0.1, 0.01


class DomainReport(NamedTuple):
    has_inner_singularity: bool  # between the rows, or just beyond them
    has_outer_singularity: bool  # within the outer shell, which includes the inner one
    growth_cost: float  # nats
    changes_sign: bool  # although the target never does
    has_far_singularity: bool  # within the far shell


class _Probes(NamedTuple):
    """In order: the data and the inner shell, the outer shell, rows near zero, the far shell."""

    columns: Columns
    inner_end: int
    outer_end: int
    far_start: int


def _split_arguments(tree: Tree) -> list[Tree]:
    arguments, end = list[Tree](), len(tree) - 1
    for _ in range(tree["arity"][-1]):
        size = int(np.argmax(np.cumsum(1 - tree["arity"][:end][::-1]) == 1)) + 1
        arguments.insert(0, tree[end - size : end])
        end -= size
    return arguments


def _list_vanishing_factors(tree: Tree) -> list[Tree]:
    """Where a product or a power touches 0 without changing sign, one of these crosses it."""
    if tree["op"][-1] not in _ZERO_PRESERVING:
        return [tree] if tree["op"][-1] == VARIABLE or len(tree) > 1 else []
    arguments = _split_arguments(tree)[: 2 if tree["op"][-1] == _MUL else 1]
    return [factor for argument in arguments for factor in _list_vanishing_factors(argument)]


def evaluate_with_boundaries(tree: Tree, columns: Columns) -> tuple[Floats, list[Floats]]:
    """The tree's values, and for each pole or domain boundary in it, values that are 0 there."""
    boundaries, subtrees, factors = [], [tree], list[Tree]()
    starts: list[int] = []
    for position, (op, arity, _, _) in enumerate(tree.tolist()):
        bounds = [*starts[len(starts) - arity :], position]
        if arity and (boundary := record_of(op).edge):
            boundaries.append((boundary, len(subtrees), arity))
            subtrees += [tree[bounds[k] : bounds[k + 1]] for k in range(arity)]
            if op in _DIVERGING or (op == _POW and tree["value"][position - 1] < 0):
                factors += _list_vanishing_factors(subtrees[-2 if op == _POW else -1])
        starts[len(starts) - arity :] = bounds[:1]
    values = evaluate_all(subtrees + factors, columns)
    distances = [rule(np, *values[first : first + arity]) for rule, first, arity in boundaries]
    return values[0], [*distances, *values[len(subtrees) :]]


def _create_shell(X: Floats, margin: float) -> Floats:
    """Rows of the data, each with one value moved just outside its column's range."""
    low, high = X.min(axis=0), X.max(axis=0)
    central = np.subtract(*np.quantile(X, [0.8, 0.2], axis=0))
    extent = np.where(central > 0, np.minimum(high - low, _MAX_RANGE_RATIO * central), high - low)
    reach = margin * extent
    # A column that keeps to one side of zero is assumed to be unable to cross it.
    lower = np.where(low >= 0, np.maximum(low - reach, low * (1 - margin)), low - reach)
    upper = np.where(high <= 0, np.minimum(high + reach, high * (1 - margin)), high + reach)
    index = np.arange(max(_SHELL_PROBE_COUNT, 2 * X.shape[1]))
    rows, column = X[index % len(X)], index // 2 % X.shape[1]
    rows[index, column] = np.where(index % 2, upper[column], lower[column])
    return rows


def _create_probes(X: Floats) -> _Probes:
    inner, outer = _create_shell(X, _INNER_MARGIN), _create_shell(X, _OUTER_MARGIN)
    midpoints = (inner + X[np.arange(1, len(inner) + 1) % len(X)]) / 2
    rows = np.vstack([X[:_DATA_PROBE_COUNT], midpoints, inner, outer])
    # A column that comes close to zero is also tried much closer, for the sign of the formula.
    origin, index = outer[::2].copy(), np.arange(len(outer) // 2)
    is_near_zero = (X.min(axis=0) >= 0) & (X.min(axis=0) < _OUTER_MARGIN * X.max(axis=0))
    origin[index, index % X.shape[1]] *= np.where(is_near_zero, _ORIGIN_FRACTION, 1)[
        index % X.shape[1]
    ]
    columns = columns_of(np.vstack([rows, origin, _create_shell(X, _FAR_MARGIN)]))
    return _Probes(columns, len(rows) - len(outer), len(rows), len(rows) + len(origin))


class DomainCheck:
    def __init__(self, X: Floats, y: Floats, observation_count: float) -> None:
        self._X, self._probes = X, _create_probes(X) if X.shape[1] <= _MAX_SHARED_COLUMNS else None
        self._middle = (y.max() + y.min()) / 2
        self._span = np.ptp(y) + 1e-9 * np.abs(y).max() + 1e-300
        self._sign = int(y.min() >= 0) - int(y.max() <= 0)
        self._inner_cost = _INNER_COST + _INNER_COST_PER_ROW * observation_count

    def inspect_tree(self, tree: Tree) -> DomainReport:
        if self._probes:
            columns, inner_end, outer_end, far_start = self._probes
        else:
            tree, used = with_used_columns(tree, self._X)
            columns, inner_end, outer_end, far_start = _create_probes(self._X[:, used or [0]])
        all_values, distances = evaluate_with_boundaries(tree, columns)
        is_far = any(np.fmin.reduce(d) < 0 < np.fmax.reduce(d) for d in distances)
        values, distances = all_values[:outer_end], [d[:outer_end] for d in distances]
        excursions = np.abs(values - self._middle) / self._span

        def has_singularity(probes: slice, limit: float) -> bool:
            crosses = any(d[probes].min() < 0 < d[probes].max() for d in distances)
            return crosses or not excursions[probes].max() < limit

        # This also catches a term that is negligible on all but the last row.
        largest = float(np.nan_to_num(excursions, nan=1).max(initial=1))
        growth_cost = math.log(largest) + _BLOW_UP_EXPONENT * math.log(max(largest / _BLOW_UP, 1))
        is_inner = has_singularity(slice(inner_end), _BLOW_UP)
        is_outer = is_inner or has_singularity(slice(None), math.inf)
        signed_values = self._sign * all_values[:far_start]
        changes_sign = bool((signed_values < -_SIGN_TOLERANCE * self._span).any())
        return DomainReport(
            is_inner, is_outer, min(growth_cost, _MAX_GROWTH_COST), changes_sign, is_far
        )

    def compute_cost(self, tree: Tree) -> float:
        """The nats that the data must supply to justify how the formula behaves nearby."""
        is_inner, is_outer, growth_cost, changes_sign, is_far = self.inspect_tree(tree)
        return (
            growth_cost
            + _SIGN_COST * changes_sign
            + (self._inner_cost if is_inner else _OUTER_COST * (is_outer or is_far))
        )
