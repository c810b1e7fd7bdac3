"""The account of a run: what has been evaluated, how often, and the best of it."""

import math
from dataclasses import dataclass

import numpy as np

from gpkit.evolve.hall_of_fame import HallOfFame
from gpkit.ga.fingerprints import CostTable, fingerprints, first_equals
from gpkit.ga.objectives import Objectives
from gpkit.ga.spaces import Space


@dataclass
class Batch:
    """Genomes on their way to being evaluated.

    `waiting` lists the rows that still need it, whose `values` are NaN. Each row takes its values
    from its row in `originals`, so that of equal rows only the first waits.
    """

    genomes: np.ndarray
    prints: np.ndarray
    values: np.ndarray
    waiting: np.ndarray
    originals: np.ndarray


class Ledger:
    """Counts evaluations, keeps the best, and with `cache` lets no genome be evaluated twice.

    With several objectives, `best` is by the first. Without `cache`, a new evaluation of `best`
    replaces its cost, so `best_cost` can rise; `lowest_cost` cannot.
    """

    def __init__(self, space: Space, objectives: Objectives, cache: bool, hall_size: int) -> None:
        self.space, self.objectives = space, objectives
        # The number of constraints is known only after the first evaluation.
        self.value_shape = (
            (objectives.count + 1,) if objectives.is_constrained else objectives.cost_shape
        )
        self.cache = CostTable(self.value_shape) if cache else None
        self.hall_of_fame: HallOfFame[np.ndarray] = HallOfFame(hall_size)
        self.evaluations = 0
        self.best: np.ndarray | None = None
        self.best_cost = self.lowest_cost = self.best_violation = math.nan
        self._best_print = np.zeros(2, np.uint64)

    def open(self, genomes: np.ndarray) -> Batch:
        """Fill in the values that are known."""
        prints, rows = fingerprints(genomes, self.space), np.arange(len(genomes))
        if self.cache is None:
            return Batch(genomes, prints, self._create_values(len(rows)), rows, rows)
        values, unknown = self.cache.look_up(prints)
        originals = first_equals(prints)
        return Batch(genomes, prints, values, rows[unknown & (originals == rows)], originals)

    def settle(self, batch: Batch, rows: np.ndarray, values: np.ndarray) -> None:
        """Enter the values of some of a batch's waiting rows."""
        if len(rows) == 0:
            return
        if values.shape[1:] != self.value_shape:
            self._set_value_shape(batch, values.shape[1:])
        self.evaluations += len(rows)
        batch.values[rows] = values
        batch.values = batch.values.take(batch.originals, axis=0)
        done = len(rows) == len(batch.waiting)
        batch.waiting = rows[:0] if done else np.setdiff1d(batch.waiting, rows, assume_unique=True)
        costs = self.objectives.compute_costs(values)
        if self.cache is not None:
            self.cache.add(batch.prints.take(rows, axis=0), values)
        if self.cache is None and self.find_best(batch.prints[rows]).any():
            all_costs = self.objectives.compute_costs(batch.values)
            self._update_best(batch, batch.originals, all_costs, is_stale=True)
        else:
            self._update_best(batch, rows, costs, is_stale=False)
        if self.hall_of_fame.capacity:
            self.hall_of_fame.update(
                self.objectives.mask_infeasible(costs),
                lambda index: batch.prints[rows[index]].tobytes(),
                lambda index: batch.genomes[rows[index]].copy(),
            )

    def find_best(self, prints: np.ndarray) -> np.ndarray:
        """Mark the fingerprints that are that of `best`."""
        return (prints == self._best_print).all(axis=1)

    def _update_best(
        self, batch: Batch, rows: np.ndarray, costs: np.ndarray, is_stale: bool
    ) -> None:
        if costs.ndim == 2:
            costs = np.where(np.isnan(costs).any(axis=1), np.nan, costs[:, 0])
        lowest = float(np.fmin.reduce(costs))
        if math.isnan(lowest) or (lowest >= self.best_cost and not is_stale):
            return
        row = rows[costs == lowest].min()
        self.best, self.best_cost = batch.genomes[row].copy(), lowest
        self._best_print = batch.prints[row]
        self.lowest_cost = min(lowest, self.lowest_cost)  # in this order, NaN is replaced
        self.best_violation = 0.0
        if self.objectives.is_constrained:
            self.best_violation = float(self.objectives.compute_violations(batch.values[[row]])[0])

    def _set_value_shape(self, batch: Batch, shape: tuple[int, ...]) -> None:
        if self.evaluations:
            raise ValueError(
                f"expected {self.value_shape[0] - self.objectives.count} constraint values, as for "
                f"earlier candidates, not {shape[0] - self.objectives.count}"
            )
        self.value_shape = shape
        self.cache = self.cache and CostTable(shape)
        batch.values = self._create_values(len(batch.genomes))

    def _create_values(self, count: int) -> np.ndarray:
        return np.full((count, *self.value_shape), np.nan)
