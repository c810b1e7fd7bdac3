"""The engine of the hybrid model: a GA whose best a local method refines."""

import math
import time
from contextlib import suppress

import numpy as np

from gpkit.evolve.loop import Report
from gpkit.evolve.stopping import Allowance, Stop
from gpkit.ga.checkpoint import Checkpoint
from gpkit.ga.engine import GeneticEngine
from gpkit.ga.fitness import Fitness
from gpkit.ga.local_search import LocalMethod
from gpkit.ga.models.auto import Auto
from gpkit.ga.models.cmaes import CMAES
from gpkit.ga.optimizer import Optimizer, usual_budget

# The part of what is left of a budget that the GA leaves to the local method.
_LOCAL_SHARE = 0.25
# With a target, the local method first runs after this part of the budget, as it may end the run.
_TARGET_MILESTONE_SHARE = 0.1
_CONVERGING_SPREAD = 1e-3  # of the samples of CMA-ES, in ranges of a gene


class _BudgetSpent(Exception):
    """Ends a local method from within."""


class HybridEngine(GeneticEngine):
    """The GA, then a local method from its best. What that leaves is shared out the same way.

    A run with a target, or beyond the optimizer's budget, is also refined each time that its
    evaluations double.
    Against a limit on generations, local evaluations count as one for each population's worth.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        fitness: Fitness,
        stop: Stop,
        checkpoint: Checkpoint | None,
        local: LocalMethod,
    ) -> None:
        super().__init__(optimizer, fitness, stop, checkpoint)
        self.local = local
        self._deadline = math.inf
        self._generations = 0.0
        self._refinement_threshold = _LOCAL_SHARE
        first_share = 1 - _LOCAL_SHARE if stop.target is None else _TARGET_MILESTONE_SHARE
        self._next_milestone = first_share * optimizer.budget
        self._refined: np.ndarray | None = None

    def step(self, allowance: Allowance) -> None:
        self._deadline = allowance.deadline
        super().step(allowance)
        self._generations += 1
        key = f"refinement {len(self.optimizer.history)}"
        model = self.optimizer.model
        model = model.active if isinstance(model, Auto) and model.active else model
        # CMA-ES converges by itself, and near an optimum faster than finite differences do.
        is_cmaes = isinstance(model, CMAES)
        is_converging = isinstance(model, CMAES) and model.spread < _CONVERGING_SPREAD
        is_due = self._compute_remaining_share() <= self._refinement_threshold
        is_scheduled = is_due and not is_converging
        is_milestone = self.ledger.evaluations >= self._next_milestone and not (
            is_cmaes or self.stop.max_steps
        )
        if key not in self.decisions and (is_scheduled or is_milestone) and not self.is_replaying():
            limit = self._compute_local_limit()
            if not self._is_over(min(limit, self.stop.max_evaluations or math.inf), self._deadline):
                self.decisions[key] = None if math.isinf(limit) else limit
        if key in self.decisions:
            self._refine_best(self.decisions[key] or math.inf)
        if is_scheduled and key in self.decisions:
            self._refinement_threshold = self._compute_remaining_share() * _LOCAL_SHARE
        if is_milestone:
            self._next_milestone = 2 * self.ledger.evaluations

    def report(self) -> Report:
        report = super().report()
        if self._compute_remaining_generations() < 1 and not self._is_on_target():
            return Report(report.evaluations, report.best, finished="max_steps")
        return report

    def finish(self, reason: str) -> None:
        if reason in ("max_steps", "stagnation", "converged"):
            # Not logged: a resumed run with a higher limit continues with the GA instead.
            self.save_checkpoint()
            self.checkpoint = None
            self._refine_best(self._compute_local_limit())

    def _refine_best(self, limit: float) -> None:
        """Run the local method, unless it has already had the best genome."""
        ledger, space = self.ledger, self.optimizer.space
        if ledger.best is None or ledger.best is self._refined or math.isinf(ledger.best_cost):
            return
        limit, first_count = min(limit, self.stop.max_evaluations or math.inf), ledger.evaluations

        def evaluate(genomes: np.ndarray, with_constraints: bool = False) -> np.ndarray:
            if self._is_over(limit, self._deadline):
                raise _BudgetSpent
            batch = self.optimizer.open(space.checked(genomes))
            if not self._evaluate(batch, limit, self._deadline):
                raise _BudgetSpent
            return (
                batch.values if with_constraints else ledger.objectives.compute_costs(batch.values)
            )

        with suppress(_BudgetSpent):
            self.local(evaluate, ledger.best.copy(), ledger.best_cost, space, self.optimizer.rng)
        self._refined = ledger.best
        self._generations += (ledger.evaluations - first_count) / self._get_population_size()

    def _compute_local_limit(self) -> float:
        """Return the count of evaluations at which a local search that starts now must end."""
        allowed: float = math.inf
        if self.stop.max_steps is not None:
            allowed = int(self._compute_remaining_generations() * self._get_population_size())
        elif self.stop.max_evaluations is None and self.stop.max_time is None:
            allowed = usual_budget(self.optimizer.space)
        return self.ledger.evaluations + allowed

    def _compute_remaining_generations(self) -> float:
        return (self.stop.max_steps or math.inf) - self._generations

    def _compute_remaining_share(self) -> float:
        """Return the fraction that is left of the nearest limit, or would be after a generation."""
        stop = self.stop
        max_evaluations = max(stop.max_evaluations or math.inf, self.optimizer.budget)
        generations = (self._generations + 1) / (stop.max_steps or math.inf)
        remaining = 1 - max(self.ledger.evaluations / max_evaluations, generations)
        if stop.max_time is None or math.isinf(stop.max_time):
            return remaining
        return min(remaining, (self._deadline - time.monotonic()) / stop.max_time)

    def _get_population_size(self) -> int:
        return max(1, len(self.optimizer.model.costs))
