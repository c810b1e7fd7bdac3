"""A solver with a subsolver, which works on the smaller problem in dimensionless groups."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from gpkit.constraints.units.dimensionless import DimensionlessGroups
from gpkit.fitting.scoring.evidence import ScoredExpression
from gpkit.fitting.scoring.noise_model import NoiseModel
from gpkit.search.evaluator import EVALUATION_MICROSECONDS
from gpkit.search.problem import Problem
from gpkit.search.solver.screening import update_archive
from gpkit.search.solver.solver import Solver
from gpkit.search.transforms.dimensionless import DimensionlessReduction, reduce_dimensions
from gpkit.trees.nodes import Tree

_STEP_WORK = 15_000  # microseconds that the subsolver works before it reports
# Its share of the work. It lags, by this ratio of losses, if the law has dimensional constants.
_WORK_FRACTION, _LAGGING_WORK_FRACTION, _LAGGING_LOSS_RATIO = 0.6, 0.1, 3
_REFIT_ITERATIONS, _REFIT_TOLERANCE = 6, 1e-3


class DimensionlessSolver(Solver):
    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        infers_noise: bool,
        guesses: Sequence[Tree],
        groups: DimensionlessGroups,
    ) -> None:
        super().__init__(problem, rng, infers_noise, guesses)
        self._groups = groups
        self._update_reduction()

    def set_noise_model(self, noise: NoiseModel) -> None:
        super().set_noise_model(noise)
        self._update_reduction()

    def _update_reduction(self) -> None:
        self._reduction = reduce_dimensions(self.evaluator, self._groups)
        if self._reduction is None:
            self.subsolver = None
        elif self.subsolver is None:
            self.subsolver = Solver(
                self._reduction.problem, np.random.default_rng(self.rng.integers(2**63))
            )
        else:
            self.subsolver.problem, self.subsolver.library = self._reduction.problem, None
            self.subsolver.set_noise_model(self.subsolver.noise)

    def _initialize_archive(self) -> None:
        super()._initialize_archive()
        update_archive(
            self.evaluator, self.archive, self.evaluator.algebra.scale(self._groups.scale, 1.0)
        )

    def _take_turn(self) -> None:
        subsolver, reduction = self.subsolver, self._reduction
        if (
            not (subsolver and reduction and self.schedule.turn)
            or self.is_exact
            or subsolver.stop_reason
        ):
            return super()._take_turn()
        best_loss = subsolver.archive.best.loss * reduction.loss_unit
        is_lagging = best_loss > _LAGGING_LOSS_RATIO * self.archive.best.loss
        fraction, schedule = (
            _LAGGING_WORK_FRACTION if is_lagging else _WORK_FRACTION,
            subsolver.schedule,
        )
        if schedule.used_work > fraction * self.schedule.used_work + _STEP_WORK:
            return super()._take_turn()
        known, schedule.granted_work = dict(subsolver.archive.best_by_size), schedule.used_work
        self.evaluator.run_engine(subsolver, _STEP_WORK / EVALUATION_MICROSECONDS)
        best = subsolver.archive.best
        for candidate in subsolver.archive.get_front():
            if candidate is not known.get(size := len(candidate.tree)) and size <= len(best.tree):
                with suppress(ArithmeticError):
                    self._import_candidate(reduction, candidate, candidate is best)

    def _import_candidate(
        self, reduction: DimensionlessReduction, candidate: ScoredExpression, is_best: bool
    ) -> None:
        evaluator, tree = self.evaluator, reduction.invert(candidate.tree)
        imported = evaluator.score_fit(
            evaluator.fit(tree, max_iterations=_REFIT_ITERATIONS, tolerance=_REFIT_TOLERANCE)
        )
        if not self._groups.scale[0][0] or evaluator.allows_functions("mul"):
            self.archive.add(imported)
        if is_best or imported.loss < self.archive.get_min_loss(len(tree)):
            update_archive(evaluator, self.archive, imported.form, imported.loss)
