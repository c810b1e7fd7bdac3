"""What a proposer may use: a parent, and the linearization about its trajectory."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from gpkit.algebra.normal_form import Form, Term
from gpkit.dynamics.archive import Forms, ScoredSystem, SystemArchive
from gpkit.dynamics.library import TermLibrary, TermSet
from gpkit.dynamics.noise import PROCESS_LEVELS
from gpkit.dynamics.problem import DynamicsProblem
from gpkit.dynamics.screening import TermScreen
from gpkit.dynamics.shooting import TrajectoryEvaluator
from gpkit.fitting.linear.covariance import estimate_covariance, factor_normal_matrix
from gpkit.search.evaluator import Evaluator
from gpkit.trees.evaluate import evaluate
from gpkit.trees.nodes import Floats


@dataclass(frozen=True, eq=False)
class SystemContext:
    """A parent, with what proposers derive from it, computed on first use."""

    problem: DynamicsProblem
    evaluator: TrajectoryEvaluator
    rate_evaluator: Evaluator  # on the smoothed states; it counts the work of linear algebra
    archive: SystemArchive
    library: TermLibrary
    family_libraries: list[TermLibrary]
    parent: ScoredSystem
    rng: np.random.Generator

    @cached_property
    def screen(self) -> TermScreen:
        """The linearization about the parent's trajectory."""
        fit, smoothed = self.parent.fit, self.problem.smoothed
        if self.parent is self.archive.null_model:  # this gives the weak form of the equations
            noise = replace(fit.noise, process_shape=self.problem.compute_quadrature_shape())
            fit, rates = fit._replace(states=smoothed.values, noise=noise), smoothed.rates
        else:
            rows = self.problem.create_rows(fit.states)
            rates = np.column_stack([evaluate(tree, rows) for tree in fit.system.list_trees()])
        if smoothed.is_exact:  # then no equation's errors reach another's residuals
            fit = fit._replace(noise=replace(fit.noise, process_level=PROCESS_LEVELS[-1]))
        point = self.evaluator.linearize_fit(fit)
        return TermScreen(self.problem, self.rate_evaluator, point, rates)

    @cached_property
    def terms(self) -> TermSet:
        """The library's terms, with the parent's own."""
        stated = [term[0] for _, term in self.list_terms()]
        return TermSet(self.library, self.rate_evaluator, self.archive.prior, stated)

    @cached_property
    def compute_effects(self) -> Callable[[int], Floats]:
        """By equation, the effect of adding each of `terms`. Results are cached."""
        screen, values = self.screen, self.terms.evaluate(self.screen)
        return cache(lambda k: np.ascontiguousarray(screen.compute_effects(k, values)))

    @cached_property
    def covariance_factor(self) -> Floats:
        """A factor of the covariance of the parent's parameters."""
        fit = self.parent.fit
        factor = estimate_covariance(factor_normal_matrix(fit.normal_matrix)).factor
        return factor * math.sqrt(self.evaluator.estimate_dispersion(fit))

    @cached_property
    def can_confirm_coincidence(self) -> bool:
        """Whether the data is precise enough to show that a coefficient is exact in its units."""
        pairs = zip(self.evaluator.scorers, self.parent.fit.losses.tolist(), strict=True)
        return any(scorer.can_confirm_coincidence(loss) for scorer, loss in pairs)

    def find_affected_equations(self, changed: Collection[int]) -> Collection[int]:
        """The equations in whose residuals a change to the `changed` ones shows."""
        is_decoupled = self.screen.point.noise.process_level >= PROCESS_LEVELS[-2]
        return changed if is_decoupled else self.problem.unknown_equations

    def replace_library(self, library: TermLibrary) -> SystemContext:
        """The context for other terms. It shares this one's `screen`."""
        context = replace(self, library=library)
        vars(context)["screen"] = self.screen
        return context

    def list_terms(self) -> list[tuple[int, Term]]:
        """The parent's terms, each with the index of its equation."""
        forms = self.parent.forms
        return [(k, term) for k in self.problem.unknown_equations for term in forms[k]]

    def replace_form(self, equation: int, form: Form) -> Forms:
        """The parent's forms, with `form` for one equation."""
        forms = self.parent.forms
        return (*forms[:equation], form, *forms[equation + 1 :])
