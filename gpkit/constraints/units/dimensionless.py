"""Buckingham's theorem: a law without dimensional constants is a product of powers that has the
target's dimension, times a function of a few dimensionless groups."""

import math
from fractions import Fraction
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from gpkit.algebra.normal_form import Algebra, Form, exact, var
from gpkit.constraints.units.system import Units
from gpkit.trees.nodes import Floats

_MAX_BASIS_COUNT = 500  # sets of repeating variables that are compared
_FRACTION_COST, _POLE_COST = 3, 10


class DimensionlessGroups(NamedTuple):
    scale: Form  # has the target's dimension
    groups: tuple[Form, ...]


def can_reach_target(units: Units) -> bool:
    """Whether some product of powers of the columns has the target's dimension."""
    columns = units.columns @ units.dimensions
    return _compute_rank(np.vstack([columns, units.target @ units.dimensions])) == _compute_rank(
        columns
    )


def _compute_rank(matrix: Floats) -> int:
    return int(np.linalg.matrix_rank(matrix)) if matrix.size else 0


def find_dimensionless_groups(units: Units, X: Floats) -> DimensionlessGroups | None:
    """The simplest groups that are defined on the rows, or None if there is nothing to gain."""
    columns = units.columns @ units.dimensions
    dimensions, rank = np.vstack([columns, units.target @ units.dimensions]), _compute_rank(columns)
    if not rank or not can_reach_target(units):
        return None
    low, high = X.min(axis=0), X.max(axis=0)
    poles = (low <= 0) & (high >= 0)
    ordered = [c for c in np.argsort(poles, kind="stable").tolist() if columns[c].any()]
    first: list[int] = []  # one basis for certain, however many sets are dependent
    for column in ordered:
        first += [column] * (_compute_rank(columns[[*first, column]]) > len(first))
    best_cost, best = math.inf, None
    for basis in [first, *map(list, islice(combinations(ordered, rank), _MAX_BASIS_COUNT))]:
        if _compute_rank(columns[basis]) < rank:
            continue
        powers = np.linalg.lstsq(columns[basis].T, dimensions.T)[0].T
        fractional = np.abs(powers - powers.round()) > 1e-9
        cost = np.abs(powers).sum() + (np.abs(powers) > 1e-9).sum()
        cost += _FRACTION_COST * fractional.sum() + _POLE_COST * poles[basis].sum()
        if cost < best_cost - 1e-9 and not fractional[:, low[basis] < 0].any():
            best_cost, best = cost, (basis, powers)
    if best is None:
        return None
    basis, powers = best
    others = [column for column in range(len(columns)) if column not in basis]
    groups = [
        Algebra().mul(var(column), _build_product(basis, -powers[column])) for column in others
    ]
    return DimensionlessGroups(_build_product(basis, powers[-1]), tuple(groups))


def _build_product(columns: list[int], powers: Floats) -> Form:
    exponents = [exact(float(Fraction(power).limit_denominator(64))) for power in powers.tolist()]
    return Algebra().mul(*map(var, columns, exponents, strict=False))
