"""An optimizer and a fitness function, joined into an engine for the run loop."""

import math
import time
from typing import Any

import numpy as np

from gpkit.evolve.loop import Report
from gpkit.evolve.pareto import compute_hypervolume
from gpkit.evolve.stopping import Allowance, Stop
from gpkit.ga.checkpoint import Checkpoint
from gpkit.ga.fitness import Fitness
from gpkit.ga.ledger import Batch
from gpkit.ga.optimizer import Optimizer
from gpkit.ga.result import compute_reference_point

# The fraction of `max_time` after which the speed of the fitness counts as measured.
_CALIBRATION_SHARE = 0.02
_FIRST_CALIBRATION_SIZE = 2


class GeneticEngine:
    """Each step is one generation, or as much of one as the allowance covers."""

    def __init__(
        self, optimizer: Optimizer, fitness: Fitness, stop: Stop, checkpoint: Checkpoint | None
    ) -> None:
        self.optimizer, self.fitness, self.stop = optimizer, fitness, stop
        self.checkpoint, self.ledger = checkpoint, optimizer.ledger
        # What the clock decided, so that a replay can decide the same.
        self.decisions: dict[str, Any] = checkpoint.decisions if checkpoint else {}
        self._reference_point: np.ndarray | None = None
        self._max_hypervolume = 0.0

    def is_replaying(self) -> bool:
        return self.checkpoint is not None and self.checkpoint.is_replaying

    def step(self, allowance: Allowance) -> None:
        limit = self.ledger.evaluations + allowance.evaluations
        if not self.ledger.evaluations:
            self._fit_budget_to_time(limit, allowance.deadline)
            is_incomplete = self.ledger.evaluations and len(self.optimizer.batch().waiting)
            if is_incomplete and time.monotonic() >= allowance.deadline:
                return
        while self._evaluate(self.optimizer.batch(), limit, allowance.deadline):
            if self.optimizer.advance() or self._is_over(limit, allowance.deadline):
                break

    def report(self) -> Report:
        # A number of generations is run in full, even if they bring nothing new.
        is_continued = self.stop.max_steps is not None or self._is_on_target()
        finished = None if is_continued else self.optimizer.finished
        return Report(self.ledger.evaluations, self._measure_progress(), finished=finished)

    def finish(self, reason: str) -> None:
        """Do any work that follows the last generation."""

    def save_checkpoint(self) -> None:
        if self.checkpoint is not None:
            self.checkpoint.save(self.optimizer.get_best_genomes())

    def _measure_progress(self) -> float:
        """Return a cost that falls when the run improves: for a front, minus its hypervolume."""
        objectives, history = self.ledger.objectives, self.optimizer.history
        is_feasible = self.ledger.best_violation == 0
        if objectives.count == 1 or self.stop.stagnation is None or not (is_feasible and history):
            return self.ledger.lowest_cost
        costs = objectives.mask_infeasible(self.optimizer.model.costs)
        if self._reference_point is None or np.isnan(self._reference_point).any():
            self._reference_point = compute_reference_point(costs)
        volume = compute_hypervolume(costs, self._reference_point)
        self._max_hypervolume = max(self._max_hypervolume, volume)
        return -self._max_hypervolume

    def _is_on_target(self) -> bool:
        return self.stop.target is not None and self.ledger.lowest_cost <= self.stop.target

    def _is_over(self, limit: float, deadline: float) -> bool:
        is_late = time.monotonic() >= deadline and not self.is_replaying()
        return self.ledger.evaluations >= limit or is_late or self._is_on_target()

    def _evaluate(self, batch: Batch, limit: float, deadline: float) -> bool:
        """Evaluate what the limits allow, and say whether that was the whole batch."""
        rows = batch.waiting[: int(min(len(batch.waiting), limit - self.ledger.evaluations))]
        if self.checkpoint is not None and self.checkpoint.is_replaying:
            values = self.checkpoint.replay_values(batch.prints[rows])
            self.ledger.settle(batch, rows[: len(values)], values)
            rows = rows[len(values) :]
        if len(rows):
            is_whole = len(rows) == len(batch.genomes)
            genomes = batch.genomes if is_whole else batch.genomes.take(rows, axis=0)
            outputs: list[Any] = []
            try:
                self.fitness.collect(self.optimizer.space.decode(genomes), deadline, outputs)
            finally:
                if outputs:
                    self._store_outputs(batch, rows[: len(outputs)], outputs)
        return not len(batch.waiting)

    def _store_outputs(self, batch: Batch, rows: np.ndarray, outputs: list[Any]) -> None:
        is_scalar = type(outputs[0]) is float  # then `fromiter` is twice as fast
        array = np.fromiter(outputs, float, len(outputs)) if is_scalar else np.array(outputs)
        values = self.ledger.objectives.apply_sign(array)
        self.ledger.settle(batch, rows, values)
        if self.checkpoint is not None:
            self.checkpoint.append_values(batch.prints[rows], values)
            if self.checkpoint.is_save_due:
                self.save_checkpoint()

    def _fit_budget_to_time(self, limit: float, deadline: float) -> None:
        """Plan for fewer evaluations if `max_time` will end the run long before its budget."""
        optimizer = self.optimizer
        if self.is_replaying():
            if "calibration" not in self.decisions:
                return
            count, budget = self.decisions["calibration"]
            self._evaluate(optimizer.batch(), min(limit, count), deadline)
        elif self.stop.max_time is None or not optimizer.is_resizable:
            return
        else:
            generation_limit = len(optimizer.batch().genomes) * (self.stop.max_steps or math.inf)
            capacity = self._measure_rate(limit, deadline) * self.stop.max_time
            is_sufficient = capacity >= min(optimizer.budget, generation_limit, limit) / 2
            if is_sufficient or self._is_over(limit, deadline):
                return
            # A power of two, so that small changes of speed seldom change the run.
            budget = 2 ** round(math.log2(max(capacity, 1)))
            self.decisions["calibration"] = [self.ledger.evaluations, budget]
        optimizer.resize(budget)

    def _measure_rate(self, limit: float, deadline: float) -> float:
        """Evaluate the first population in growing chunks, and return evaluations a second.

        The fastest chunk counts, as the first may include compiling or starting workers.
        """
        assert self.stop.max_time is not None
        batch, size = self.optimizer.batch(), _FIRST_CALIBRATION_SIZE * self.fitness.worker_count
        end_time = time.monotonic() + _CALIBRATION_SHARE * self.stop.max_time
        rates: list[float] = []
        while len(batch.waiting) and (len(rates) < 2 or time.monotonic() < end_time):
            count, started = self.ledger.evaluations, time.perf_counter()
            self._evaluate(batch, min(limit, count + size), deadline)
            rates.append((self.ledger.evaluations - count) / (time.perf_counter() - started))
            size *= 2
            if self.ledger.evaluations >= limit or time.monotonic() >= deadline:
                break
        return max(rates)
