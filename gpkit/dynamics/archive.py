"""Fit and score the systems that are proposed, and keep them to improve on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from gpkit.algebra.normal_form import Algebra, Form, shape_of
from gpkit.dynamics.growth import has_explosive_growth
from gpkit.dynamics.noise import PROCESS_LEVELS
from gpkit.dynamics.prior import SystemPrior, is_monomial
from gpkit.dynamics.problem import DynamicsProblem
from gpkit.dynamics.shooting import TrajectoryEvaluator, TrajectoryFit, create_initial_noise
from gpkit.dynamics.system import System
from gpkit.fitting.scoring.singularities import DomainCheck
from gpkit.search.problem import Problem
from gpkit.trees.nodes import Tree, count_constants

type Forms = tuple[Form, ...]

_ITERATIONS, _CONTENDER_ITERATIONS = 8, 25
_MAX_SCHEME_INDEX = 5  # a stiffer system is not worth a search's time
# Nats behind the best at which a fit is abandoned, and at which it is completed.
_ABANDON_MARGIN, _CONTENDER_MARGIN = 40.0, 12.0
_RETRY_GAIN = 30.0  # nats by which a parent must be better to refit under the same noise model
_INNER_SINGULARITY_COST, _OUTER_SINGULARITY_COST = 10.0, 3.0
_CAPACITY, _KEPT_COUNT, _EVICTION_WEIGHTS = 600, 100, (0, 8, 30)
# Microseconds on the reference machine.
_NODE_WORK, _DOMAIN_WORK, _GROWTH_WORK = 9, 300, 60


@dataclass(eq=False)
class ScoredSystem:
    """A fitted system in the archive, with the proposers that have been applied to it."""

    fit: TrajectoryFit
    complexity: float
    score: float  # in nats; lower is better
    algebra: Algebra
    applied_proposers: set[str] = field(default_factory=set)

    @cached_property
    def forms(self) -> Forms:
        """The right-hand sides in normal form, with the fitted constants."""
        return tuple(map(self.algebra.of_tree, self.fit.system.list_trees()))


class SystemArchive:
    """The best fit of each structure, starting from the null model of zero rates."""

    def __init__(
        self, problem: DynamicsProblem, evaluator: TrajectoryEvaluator, rate_problems: list[Problem]
    ) -> None:
        self._problem, self._evaluator = problem, evaluator
        self.algebra, self._builder = rate_problems[0].algebra, rate_problems[0].tree_builder
        self.prior = SystemPrior(rate_problems[0], problem.mesh.state_count)
        self._domain_checks = [
            DomainCheck(p.data.X, p.data.y, p.data.observation_count) for p in rate_problems
        ]
        self.entries: dict[object, ScoredSystem] = {}
        self._parent_scores: dict[object, float] = {}
        smoothed, forms = problem.smoothed, problem.complete_forms([()] * len(rate_problems))
        noise = create_initial_noise(problem.mesh, smoothed.values, smoothed.variances)
        if is_interpolated := smoothed.rate_errors.any():
            noise = replace(noise, process_level=PROCESS_LEVELS[-1])
        fit = evaluator.fit(self.build_system(forms), smoothed.values, noise, 0, _ITERATIONS)
        if fit is None:
            raise ValueError("The states or their rates of change overflow. Rescale X or t")
        self.null_model = self.best = self.score_fit(
            forms,
            evaluator.refine_noise(fit, _ITERATIONS)
            if not is_interpolated
            else evaluator.rescale_fit(fit),
        )
        self.entries[None] = self.best

    def build_system(self, forms: Sequence[Form]) -> System:
        """Raise `ArithmeticError` if the settings do not allow these forms."""
        trees = [self._builder.build(form) for form in forms]
        if max(map(len, trees)) > self._problem.settings.max_size:
            raise ArithmeticError("an equation is longer than max_size")
        return System.create(trees)

    def _count_new_parameters(self, system: System) -> list[int]:
        """For each unknown equation, the parameters that no earlier one has."""
        indices, counts, seen_count = system.parameter_map.indices.tolist(), [], 0
        for equation in self._problem.unknown_equations:
            leaf_count = count_constants(system.nodes[: system.ends[equation]])
            counts.append(max(indices[:leaf_count], default=-1) + 1 - seen_count)
            seen_count += counts[-1]
        return counts

    def _compute_complexity(self, forms: Forms, system: System) -> float:
        parameter_count = len(system.parameters)
        return (
            self.prior.compute_cost(forms[self._problem.unknown_equations.start :])
            + self._evaluator.scorers[0].constant_cost * parameter_count
        )

    def score_fit(self, forms: Forms, fit: TrajectoryFit, extra_cost: float = 0) -> ScoredSystem:
        """Score a fit of `forms`. `extra_cost` counts as complexity."""
        complexity = self._compute_complexity(forms, fit.system) + extra_cost
        counts = self._count_new_parameters(fit.system)
        cost = self._evaluator.compute_residual_cost(fit.losses, fit.noise, counts)
        return ScoredSystem(fit, complexity, complexity + cost, self.algebra)

    def _compute_domain_cost(self, forms: Forms, trees: list[Tree]) -> float:
        cost, rows = 0.0, self._problem.create_rows(self._problem.smoothed.values)
        for equation, check in zip(
            self._problem.unknown_equations, self._domain_checks, strict=True
        ):
            self._evaluator.work += _GROWTH_WORK
            cost += _OUTER_SINGULARITY_COST * has_explosive_growth(trees[equation], equation, rows)
            if all(is_monomial(factors) for factors, _ in forms[equation]):
                continue
            self._evaluator.work += _DOMAIN_WORK
            report = check.inspect_tree(trees[equation])
            cost += _OUTER_SINGULARITY_COST * report.has_outer_singularity
            cost += _INNER_SINGULARITY_COST * report.has_inner_singularity
        return cost

    def try_forms(
        self, forms: Forms, parent: ScoredSystem, completes: bool = True
    ) -> ScoredSystem | None:
        """Fit from the parent's trajectory and noise model, and keep the result if it is good.

        Without `completes`, the result is only returned, and keeps the parent's noise model.
        """
        try:
            return self._try_forms(forms, parent, completes)
        except ArithmeticError:
            return None

    def _try_forms(
        self, forms: Forms, parent: ScoredSystem, completes: bool
    ) -> ScoredSystem | None:
        evaluator, system = self._evaluator, self.build_system(forms)
        evaluator.work += _NODE_WORK * len(system.nodes)
        key = (*map(shape_of, forms), system.parameter_map.indices.tobytes())
        _, states, noise, scheme_index, mean_squares, *_ = parent.fit
        attempt = (key, noise.process_level, noise.crossover)
        if parent.score > self._parent_scores.get(attempt, math.inf) - _RETRY_GAIN:
            return None
        self._parent_scores[attempt] = parent.score
        slack = (
            max(parent.complexity - self._compute_complexity(forms, system), 0) + _ABANDON_MARGIN
        )
        count = evaluator.observation_count
        max_cost = count * float(mean_squares.max()) * math.exp(min(2 * slack / count, 100))
        if parent is self.null_model:
            states, max_cost = self._problem.smoothed.values, math.inf
        elif evaluator.is_exact(parent.fit.losses):
            max_cost = math.inf
        if noise.process_level == PROCESS_LEVELS[-1]:
            states = evaluator.fill_gaps(system, states, noise, scheme_index)
        if not (fit := evaluator.fit(system, states, noise, scheme_index, _ITERATIONS, max_cost)):
            return None
        candidate = self.score_fit(forms, fit)
        if not completes:
            return candidate
        max_score = max(parent.score + _CONTENDER_MARGIN / 2, self.best.score + _CONTENDER_MARGIN)
        # Replicates fix the scale of the noise, so a gain shows only at a lower process level.
        has_hidden_gain = noise.process_level > 0 and evaluator.mesh.counts.max() > 1
        if candidate.score < max_score or has_hidden_gain:
            candidate = self._complete_fit(forms, candidate)
        if not candidate.score < (self.entries[key].score if key in self.entries else math.inf):
            return None
        candidate.forms  # noqa: B018 - raises if a constant has become undefined
        self.entries[key] = candidate
        self.best = min(self.best, candidate, key=lambda entry: entry.score)
        if len(self.entries) > _CAPACITY:
            self._evict_entries()
        return candidate

    def _complete_fit(self, forms: Forms, candidate: ScoredSystem) -> ScoredSystem:
        """Alternate between the noise model, the scheme and the constants while that gains."""
        evaluator = self._evaluator
        for _ in range(4):
            previous_score = candidate.score
            fit: TrajectoryFit | None = evaluator.refine_noise(candidate.fit, _CONTENDER_ITERATIONS)
            assert fit is not None
            if self.score_fit(forms, fit).score < self.best.score + _CONTENDER_MARGIN:
                fit = evaluator.refine_scheme(fit, _CONTENDER_ITERATIONS, _MAX_SCHEME_INDEX)
            if fit is None:
                raise ArithmeticError("a finer scheme cannot integrate the system")
            candidate = self.score_fit(forms, fit)
            if candidate.score > previous_score - _CONTENDER_MARGIN:
                break
        domain_cost = self._compute_domain_cost(forms, candidate.fit.system.list_trees())
        return self.score_fit(forms, candidate.fit, domain_cost)

    def _rank_entries(self, complexity_weight: float) -> list[ScoredSystem]:
        return sorted(
            self.entries.values(), key=lambda e: e.score + complexity_weight * e.complexity
        )

    def _evict_entries(self) -> None:
        kept = {
            entry
            for weight in _EVICTION_WEIGHTS
            for entry in self._rank_entries(weight)[:_KEPT_COUNT]
        }
        self.entries = {key: entry for key, entry in self.entries.items() if entry in kept}
