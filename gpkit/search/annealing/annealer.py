"""Plans annealing chains, and keeps the best of their formulas for later chains to start from.

A chain depends only on its index and on the pool at the last barrier, so many may run at once.
"""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

import numpy as np

from gpkit.algebra.lowering import TreeBuilder
from gpkit.algebra.normal_form import Form
from gpkit.fitting.optimization.parameter_map import FitResult
from gpkit.operators.table import OPERATORS
from gpkit.search.annealing.edits import PROTECTED_FUNCTIONS
from gpkit.search.annealing.tasks import (
    CHAIN_MICROSECONDS,
    MIN_ROW_COUNT,
    AnnealedFormula,
    ChainTask,
    draw_log_uniform,
)
from gpkit.search.annealing.workspace import BAND_WIDTH
from gpkit.search.archive import Archive
from gpkit.search.evaluator import Evaluator
from gpkit.search.front_snapshot import FrontSnapshot
from gpkit.search.problem import Problem
from gpkit.search.transforms.target import TransformedTarget
from gpkit.trees.nodes import Node, Tree, constant, fold, function, tree_of, variable, variables_of

_TRANSFORM_ODDS = {"u": 7, "u**2": 2, "log(u)": 2, "1/u": 1}
# Cumulative probabilities of a chain's start. The remainder start from a polynomial.
_FROM_POOL, _FROM_SOLVER = 0.35, 0.5
_BACKGROUND_DEGREES, _MAX_BACKGROUND_TERMS = (0, 0, 1, 2, 3, 3), 9
_POOL_PENALTY_RANGE, _BEST_START_PROBABILITY = (0.03, 1.0), 0.3  # the former for each node
_BAND_CAPACITY, _EQUAL_LOG_ERROR = 3, 1e-3
_TESTED_COUNT, _EMIGRANT_COUNT, _EMIGRANT_ITERATIONS = 5, 2, 3
# An emigrant must beat the solver's formulas of its size, less what simplification may remove.
_SIMPLIFIED_FRACTION, _MAX_LOSS_RATIO = 0.8, 0.9


@dataclass
class AnnealerState:
    granted_work: float = 0.0  # in microseconds
    chain_count: int = 0
    pool: list[AnnealedFormula] = field(default_factory=list)
    arrivals: list[AnnealedFormula] = field(default_factory=list)  # since the last barrier


def can_anneal(problem: Problem) -> bool:
    """Chains know nothing of constraints or custom operators, and fit a real-valued target."""
    has_rows = len(problem.data) >= MIN_ROW_COUNT and bool(problem.varying_columns)
    is_continuous = problem.loss.likelihood.is_scale_invariant
    has_operators = problem.allows_functions("add", "mul")
    return problem.is_plain and has_rows and is_continuous and has_operators


class Annealer:
    def __init__(self, problem: Problem, seed: int) -> None:
        self.problem, self._seed, self.state = problem, seed, AnnealerState()

    @cached_property
    @np.errstate(all="ignore")
    def _transforms(self) -> list[str]:
        """Each as often as its odds."""
        usable = (t for t in _TRANSFORM_ODDS if TransformedTarget(self.problem, t).is_invertible())
        return [text for text in usable for _ in range(_TRANSFORM_ODDS[text])]

    def list_due_indices(self) -> range:
        """Of the chains that the granted work covers, and that have not run yet."""
        return range(self.state.chain_count, int(self.state.granted_work // CHAIN_MICROSECONDS))

    def plan_task(self, index: int, snapshot: FrontSnapshot) -> tuple[ChainTask, bool]:
        """Also return whether a later snapshot and pool would probably give the same task."""
        pool, rng = self.state.pool, np.random.default_rng([self._seed, index])
        seed, columns = int(rng.integers(2**63)), snapshot.draw_columns(self.problem, rng)
        choice, transform = rng.random(), self._transforms[rng.integers(len(self._transforms))]
        if choice < _FROM_POOL and pool:
            penalty = draw_log_uniform(rng, *_POOL_PENALTY_RANGE)
            ranked = sorted(pool, key=lambda f: f.log_error + penalty * len(f.tree))
            rank = min(rng.geometric(_BEST_START_PROBABILITY), len(ranked))
            start, transform, _ = ranked[rank - 1]
        elif _FROM_POOL <= choice < _FROM_SOLVER and snapshot.trees:
            start, transform = snapshot.trees[rng.integers(len(snapshot.trees))], "u"
        else:
            start = _create_background(columns, int(rng.choice(_BACKGROUND_DEGREES)))
        columns = sorted({*columns, *variables_of(start)})
        return ChainTask(seed, start, transform, columns), choice >= _FROM_SOLVER

    def record_results(self, results: Iterable[list[AnnealedFormula] | None]) -> None:
        """Take the due chains' results in order, up to the first that did not finish."""
        for formulas in results:
            if formulas is None:
                break
            self.state.arrivals += formulas
            self.state.chain_count += 1

    def migrate_formulas(self, evaluator: Evaluator, archive: Archive) -> list[FitResult]:
        """Update the pool, and return new formulas that outdo the solver's, the best last."""
        state = self.state
        arrivals, state.arrivals = state.arrivals, []
        state.pool = _select_pool(state.pool + [f for f in arrivals if f.log_error > -math.inf])
        new = {id(formula) for formula in arrivals}
        exact = sorted((f for f in arrivals if f.log_error == -math.inf), key=lambda f: len(f.tree))
        improved = [
            f
            for f in _find_front(state.pool)
            if id(f) in new and len(f.tree) <= self.problem.max_size
        ]
        ratios = []
        for formula in (exact[:1] + improved[::-1])[:_TESTED_COUNT]:
            with suppress(ArithmeticError):
                tree = TreeBuilder().build(self._convert_to_form(formula, evaluator))
                result = evaluator.fit(tree, max_iterations=_EMIGRANT_ITERATIONS)
                rival = archive.get_min_loss(math.ceil(_SIMPLIFIED_FRACTION * len(tree)))
                ratio = evaluator.scorer.estimate_dispersion(
                    result.loss
                ) / evaluator.scorer.estimate_dispersion(rival)
                ratios += [(ratio, result)] if ratio < _MAX_LOSS_RATIO else []
        ratios.sort(key=lambda pair: -pair[0])
        return [result for _, result in ratios[-_EMIGRANT_COUNT:]]

    def _convert_to_form(self, formula: AnnealedFormula, evaluator: Evaluator) -> Form:
        """A protected operator takes a magnitude, which its argument's signs may not need."""

        def visit(node: Node, arguments: list[list[Node]]) -> list[Node]:
            nodes = [part for argument in arguments for part in argument]
            if not node[1] or (name := OPERATORS[node[0]].protects) not in PROTECTED_FUNCTIONS:
                return [*nodes, node]
            values = evaluator.evaluate(tree_of(nodes))
            if not values.min() >= 0:
                nodes.append(function("neg" if values.max() <= 0 else "abs"))
            return [*nodes, function(name)]

        form = evaluator.convert_to_form(tree_of(fold(formula.tree, visit)))
        return TransformedTarget(self.problem, formula.transform).invert(form)


def _create_background(columns: list[int], max_degree: int) -> Tree:
    """A polynomial in each column. With it fitted, the residuals show the other terms."""
    nodes = [constant(0.0)]
    for degree in range(1, min(max_degree, _MAX_BACKGROUND_TERMS // len(columns)) + 1):
        for column in columns:
            power = [variable(column), *[variable(column), function("mul")] * (degree - 1)]
            nodes += [constant(0.0), *power, function("mul"), function("add")]
    return tree_of(nodes)


def _select_pool(formulas: list[AnnealedFormula]) -> list[AnnealedFormula]:
    """The best few distinct formulas in each band of sizes."""
    pool: list[AnnealedFormula] = []
    ordered = sorted(formulas, key=lambda f: (len(f.tree) // BAND_WIDTH, f.log_error))
    for _, band in groupby(ordered, key=lambda f: len(f.tree) // BAND_WIDTH):
        capacity = len(pool) + _BAND_CAPACITY
        for formula in band:
            if len(pool) < capacity and all(
                abs(formula.log_error - f.log_error) > _EQUAL_LOG_ERROR for f in pool
            ):
                pool.append(formula)
    return pool


def _find_front(pool: list[AnnealedFormula]) -> Iterator[AnnealedFormula]:
    least = math.inf
    for formula in pool:
        if formula.log_error < least:
            least = formula.log_error
            yield formula
