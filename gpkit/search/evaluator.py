"""Evaluates, differentiates, fits and scores formulas on a problem, and counts that work.

Work is nominal microseconds, estimated from sizes and never from the clock, so that a seed and a
budget fix the result.
"""

import copy
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gpkit.algebra.lowering import TreeBuilder
from gpkit.algebra.normal_form import Form, number, var
from gpkit.algebra.relaxation import ExponentRules, relax_form
from gpkit.algebra.scale_invariance import count_free_numbers, free_scales
from gpkit.constraints.interface import Constraint
from gpkit.evolve.loop import Engine
from gpkit.evolve.stopping import Allowance
from gpkit.fitting.linear.covariance import estimate_covariance, factor_normal_matrix
from gpkit.fitting.linear.least_squares import screen_products, solve_least_squares
from gpkit.fitting.linear.stepwise import Subset, select_features
from gpkit.fitting.optimization.levenberg_marquardt import TICK_MICROSECONDS, create_fit_workspace
from gpkit.fitting.optimization.optimizer import Optimizer
from gpkit.fitting.optimization.parameter_map import FitResult, ParameterMap
from gpkit.fitting.scoring.evidence import Evidence, ScoredExpression
from gpkit.fitting.scoring.leverage import MAX_LEVERAGE_ROWS, compute_leverage_cost
from gpkit.fitting.scoring.oscillations import OscillationCheck
from gpkit.fitting.scoring.singularities import DomainCheck
from gpkit.search.problem import Problem
from gpkit.trees.evaluate import evaluate_all
from gpkit.trees.jacobian import jacobian_on
from gpkit.trees.nodes import Floats, Tree, count_constants

EVALUATION_MICROSECONDS = 10  # the user's unit of work: one small fit to a sample of rows
SCREENING_ROW_COUNT = 128  # enough to tell a large gain from none
MAX_EXTRA_NODES = 250  # by which a formula under trial may exceed `max_size`

_LOG_ODDS_RANGE = np.array([-10.0, 10.0])


class _Cost(NamedTuple):
    """The microseconds of an operation, as measured on the reference machine."""

    call: float
    node: float = 0
    element: float = 0


_SETUP = _Cost(1000, element=0.1)
_FIT = _Cost(25, 7)
_CONVERSION = _Cost(0, 7)
_EVALUATION = _Cost(60, 3, 3e-4)
_JACOBIAN = _Cost(60, 3, 1.5e-3)
_DOMAIN_CHECK = _Cost(150, 10)
_COMPLEXITY = _Cost(100, 6)
_COVARIANCE = _Cost(90, 30)  # with the roundings that are derived from it
_NOISE_UPDATE = _Cost(3000, element=0.15)
_STANDARD_FITS = _Cost(18_000, element=250)
_ARRAY_FUNCTION = _Cost(40, element=0.012)
_LINEAR_SOLVE = _Cost(50, element=0.03)
_PRODUCT_SCREEN = _Cost(500, element=6e-5)
_FEATURE_SELECTION = _Cost(500, 170, 4e-5)  # its nodes are levels


class Evaluator:
    """It belongs to one thread.

    Trees may use a further column for each variable, its centred logarithm, which makes free
    exponents several times faster to fit. `build_tree` does not use these columns.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem, self.data, self.algebra = problem, problem.data, problem.algebra
        self.allows_functions, self.convert_to_output = (
            problem.allows_functions,
            problem.convert_to_output,
        )
        self.work = 0.0
        self.deadline = math.inf  # after it every fit fails, which ends a long proposal early
        data, feature_count = problem.data, problem.feature_count
        self._count(_SETUP, element_count=data.X.size)
        inputs = np.hstack([data.X, data.X])  # changed in place, to spare memory on wide tables
        logs = inputs[:, feature_count:]
        logs[:, ~problem.is_nonzero] = 1
        np.log(np.abs(logs, out=logs), out=logs)
        log_means = np.where(problem.is_nonzero, logs.mean(axis=0), np.nan)
        logs -= np.nan_to_num(log_means)
        self._log_builder = TreeBuilder(log_means=log_means.tolist())
        self._column_forms = _ColumnForms(problem, log_means.tolist())
        self._nonzero_columns = set(np.flatnonzero(problem.is_nonzero).tolist())
        self._workspace = create_fit_workspace(problem.max_size + MAX_EXTRA_NODES)
        extended = replace(data, X=inputs)
        self._optimizer = Optimizer(extended, problem.loss, self._workspace)
        screening_data = extended.select_rows(slice(SCREENING_ROW_COUNT))
        self._screening_optimizer = Optimizer(screening_data, problem.loss, self._workspace)
        self._columns = self._optimizer.sample.columns
        self.centred_logs = self._columns.floats[feature_count : 2 * feature_count, : len(data)].T
        self.target_spread = self._optimizer.sample.target_spread
        is_logistic = problem.loss.name == "logistic"
        self._domain_check = DomainCheck(
            data.X, _LOG_ODDS_RANGE if is_logistic else data.y, data.observation_count
        )
        self._oscillation_check = OscillationCheck(
            data.X, data.observation_count, np.asarray(problem.origins)
        )
        self.null_model = self._optimizer.fit_null_model()
        self.scorer = Evidence.create(data, problem.loss, self.null_model.loss, feature_count)

    def _count(self, cost: _Cost, node_count: int = 0, element_count: float = 0) -> None:
        self.work += cost.call + cost.node * node_count + cost.element * element_count

    def take_work(self) -> float:
        """Return the work since the last call."""
        work, self.work = self.work, 0.0
        return work

    def fork(self) -> Evaluator:
        """Return an evaluator for the same thread, whose work is counted apart."""
        return copy.copy(self)

    def fork_with_workspace(self) -> Evaluator:
        """Return an evaluator for any one thread, whose work is counted from 0."""
        fork = self.fork()
        fork.work, fork._workspace = 0.0, create_fit_workspace(len(self._workspace.free))
        fork._optimizer = self._optimizer.fork_with_workspace(fork._workspace)
        fork._screening_optimizer = self._screening_optimizer.fork_with_workspace(fork._workspace)
        return fork

    # Forms and trees

    def build_tree(self, form: Form) -> Tree:
        """Raise `ArithmeticError` if the problem's functions cannot express the form."""
        return self.problem.tree_builder.build(form)

    def build_trial_tree(self, form: Form) -> Tree:
        """Build a tree for fitting only, with any operator and with the columns of logarithms."""
        return self._log_builder.build(form)

    def convert_to_form(self, tree: Tree) -> Form:
        self._count(_CONVERSION, len(tree))
        return self.algebra.of_tree(tree, self._column_forms)

    def free_coefficients(self, form: Form, add_offsets: bool = False) -> Form:
        return relax_form(self.algebra, form, None, add_offsets)

    def free_exponents(
        self, form: Form, columns: Sequence[int] = (), add_offsets: bool = False
    ) -> Form:
        """Also free exponents, and give every term a free power of each of `columns`."""
        rules = ExponentRules(
            self._nonzero_columns, lambda f: bool(self.evaluate(f).min() > 0), columns
        )
        return relax_form(self.algebra, form, rules, add_offsets)

    # Evaluation and fitting

    def evaluate(self, formula: Form | Tree) -> Floats:
        tree = self.build_trial_tree(formula) if isinstance(formula, tuple) else formula
        self._count(_EVALUATION, len(tree), len(tree) * len(self.data))
        return evaluate_all([tree], self._columns)[0, : len(self.data)]

    def compute_jacobian(self, tree: Tree) -> Floats:
        """A row of derivatives for each constant."""
        self._count(_JACOBIAN, len(tree), len(tree) * len(self.data))
        return jacobian_on(tree, self._columns)[:, : len(self.data)]

    def linearize_residuals(self, formula: Form | Tree) -> tuple[Floats, Floats]:
        """Weights and residuals: a change d in the formula leaves about residuals - weights*d."""
        values, root_weights = self.evaluate(formula), np.sqrt(self.data.weights)
        _, slopes, residuals = self.problem.loss.compute_terms(
            self.data.y, values, self.target_spread
        )
        return root_weights * slopes, root_weights * residuals

    def fit(
        self,
        tree: Tree,
        parameter_map: ParameterMap | None = None,
        *,
        max_iterations: int = 40,
        tolerance: float = 1e-5,
        screening: bool = False,
        linear_first: bool = False,
    ) -> FitResult:
        """`Optimizer.fit`, on all rows or, with `screening`, on the first few."""
        if len(tree) > len(self._workspace.free) or time.monotonic() > self.deadline:
            return FitResult(tree, math.inf)
        self._workspace.ticks[0] = 0
        result = (self._screening_optimizer if screening else self._optimizer).fit(
            tree,
            parameter_map,
            max_iterations=max_iterations,
            tolerance=tolerance,
            linear_first=linear_first,
        )
        self.work += (
            _FIT.call + _FIT.node * len(tree) + TICK_MICROSECONDS * int(self._workspace.ticks[0])
        )
        return result

    def fit_batch(
        self, trees: list[Tree], max_iterations: int, tolerance: float, screening: bool
    ) -> list[FitResult]:
        """As `fit`, in one call of the kernel. Trees that are too long, or undefined, drop out."""
        trees = [tree for tree in trees if len(tree) <= len(self._workspace.free)]
        if not trees or time.monotonic() > self.deadline:
            return []
        self._workspace.ticks[0] = 0
        optimizer = self._screening_optimizer if screening else self._optimizer
        results = optimizer.fit_batch(trees, max_iterations, tolerance)
        self._count(_FIT, sum(map(len, trees)))
        self.work += TICK_MICROSECONDS * int(self._workspace.ticks[0])
        return [result for result in results if result.loss < math.inf]

    def estimate_covariance_factor(self, result: FitResult) -> Floats:
        """For unit loss on one row. Raise `ArithmeticError` if it is undefined."""
        assert result.normal_matrix is not None
        self._count(_COVARIANCE, len(result.normal_matrix))
        return estimate_covariance(factor_normal_matrix(result.normal_matrix)).factor

    # Scores and constraints

    def score_fit(self, result: FitResult) -> ScoredExpression:
        tree, loss = result.tree, result.loss
        complexity = self.scorer.compute_complexity(tree)
        score = complexity + self.scorer.compute_residual_cost(loss, count_constants(tree))
        form = self.convert_to_form(tree)
        if not self.problem.has_units:
            self._count(_CONVERSION, len(tree))
            implicit_count = count_free_numbers(free_scales(self.algebra, form)) - count_constants(
                tree
            )
            score += self.scorer.compute_coincidence_cost(loss, max(implicit_count, 0))
        return ScoredExpression(form, tree, loss, complexity, score)

    def compute_complexity(self, form: Form) -> float:
        tree = self.build_tree(form)
        self._count(_COMPLEXITY, len(tree))
        return self.scorer.compute_complexity(tree)

    def compute_domain_cost(self, candidate: ScoredExpression) -> float:
        """Nats for singularities, steep growth and fitted frequencies."""
        self._count(_DOMAIN_CHECK, len(candidate.tree))
        cost, is_exact = (
            self._domain_check.compute_cost(candidate.tree),
            candidate.loss <= self.scorer.exact_loss,
        )
        return cost if is_exact else cost + self._oscillation_check.compute_cost(candidate.tree)

    def compute_leverage_cost(self, candidate: ScoredExpression) -> float:
        if len(self.data) > MAX_LEVERAGE_ROWS or candidate.loss <= self.scorer.exact_loss:
            return 0.0
        weights, residuals = self.linearize_residuals(candidate.tree)
        return compute_leverage_cost(residuals, self.compute_jacobian(candidate.tree) * weights)

    def find_violation(self, tree: Tree) -> Constraint | None:
        violated = self.problem.constraints.find_violation(self.convert_to_output(tree))
        for constraint in self.problem.constraints.members:
            self.count_check(constraint, tree)
            if constraint is violated:
                break
        return violated

    def count_check(self, constraint: Constraint, tree: Tree) -> None:
        cost = _Cost(constraint.check_microseconds, constraint.check_microseconds_per_node)
        self._count(cost, len(tree))

    def count_noise_update(self, tree: Tree) -> None:
        self._count(_NOISE_UPDATE, element_count=len(tree) * len(self.data))

    def count_standard_fits(self, row_count: int) -> None:
        self._count(_STANDARD_FITS, element_count=row_count)

    # Operations on arrays, and nested searches

    def apply[Result](self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Call a function whose time is proportional to the size of its largest array."""
        result = function(*arguments)
        sizes = (item.size for item in (*arguments, result) if isinstance(item, np.ndarray))
        self._count(_ARRAY_FUNCTION, element_count=max(sizes))
        return result

    def solve_least_squares(self, features: Floats, target: Floats) -> Floats:
        self._count(_LINEAR_SOLVE, element_count=features.size)
        return solve_least_squares(features, target)

    def select_features(
        self,
        features: Floats,
        required: Floats,
        target: Floats,
        penalties: Floats,
        max_count: int,
        beam_width: int,
    ) -> list[list[Subset]]:
        levels = select_features(features, required, target, penalties, max_count, beam_width)
        passes = len(levels) * (beam_width + 8)  # the overhead of a level is that of 8 subsets
        self._count(_FEATURE_SELECTION, len(levels), features.size * passes)
        return levels

    def screen_products(
        self,
        features: Floats,
        squared_features: Floats,
        multipliers: Floats,
        basis: Floats,
        residual: Floats,
    ) -> tuple[Floats, Floats]:
        passes = 25 + len(multipliers) * (len(basis) + 4)  # reading the features costs 25 products
        self._count(_PRODUCT_SCREEN, element_count=features.size * passes)
        return screen_products(features, squared_features, multipliers, basis, residual)

    def run_engine(self, engine: Engine, evaluations: float) -> None:
        """Step the engine of a subproblem, and count its work as this evaluator's."""
        before = engine.report().evaluations
        engine.step(Allowance(evaluations, self.deadline))
        self.work += (engine.report().evaluations - before) * EVALUATION_MICROSECONDS


class _ColumnForms(dict[int, Form]):
    """What each column stands for: the variables, then their centred logarithms."""

    def __init__(self, problem: Problem, log_means: list[float]) -> None:
        self._algebra, self._log_means = problem.algebra, log_means

    def __missing__(self, index: int) -> Form:
        is_log, column = divmod(index, len(self._log_means))
        form, algebra = var(column), self._algebra
        if is_log:
            logarithm = algebra.apply("log", algebra.apply("abs", form))
            form = algebra.add(logarithm, number(-self._log_means[column]))
        self[index] = form
        return form
