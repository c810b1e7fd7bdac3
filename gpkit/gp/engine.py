"""One population of classic GP, as an engine for the run loop."""

import math
from dataclasses import dataclass, replace

import numpy as np

from gpkit.evolve.loop import Report
from gpkit.evolve.stopping import Allowance, Stop
from gpkit.gp.archive import update_front, update_hall_of_fame
from gpkit.gp.breeding import Breeding
from gpkit.gp.initialisation import Initialisation
from gpkit.gp.objectives import select_survivors
from gpkit.gp.population import Population, first_occurrences, joined, population_of
from gpkit.gp.primitive_set import PrimitiveSet
from gpkit.gp.result import Generation, Result
from gpkit.gp.scoring import Scorer, joined_scores
from gpkit.gp.state import Checkpoint, RunState, ScoredPopulation
from gpkit.gp.workers import score_in_time
from gpkit.trees.nodes import Tree
from gpkit.trees.primitives import Limits


@dataclass
class Evolution:
    """A step makes and scores one generation, which the allowance may cut short.

    `checkpoint` follows the last complete generation, and `history` has the generations up to it.
    """

    primitive_set: PrimitiveSet
    scorer: Scorer
    population_size: int
    limits: Limits
    initialisation: Initialisation
    breeding: Breeding
    rng: np.random.Generator
    stop: Stop
    checkpoint: Checkpoint
    history: list[Generation]
    initial_trees: list[Tree]
    minimize_size: bool
    is_multi_objective: bool
    hall_of_fame_size: int
    workers: int
    keep_programs: bool

    def __post_init__(self) -> None:
        self.state = self.checkpoint.state

    def step(self, allowance: Allowance) -> None:
        count = int(min(self.population_size, allowance.evaluations))
        parents, full_count = self.state.parents, self.population_size
        if parents is None:
            population = self._create_population(count)
        else:
            population = self._breed_population(parents, count)
            if self.is_multi_objective and not self.scorer.repeatable:
                # Parents compete with their children, so they need fresh scores too.
                full_count += len(parents.trees)
                population = joined([population, parents.trees])
                population = population.take(np.arange(int(min(full_count, allowance.evaluations))))
        scored, distinct_count = self._score_population(population, allowance.deadline)
        self._record_generation(scored, distinct_count)
        if len(scored.trees) == full_count:
            rng_state = self.rng.bit_generator.state
            self.checkpoint = replace(self.checkpoint, state=self.state, rng_state=rng_state)

    def _create_population(self, count: int) -> Population:
        given = self.initial_trees[:count]
        if len(given) == count:
            return population_of(given)
        primitives = self.primitive_set.primitives
        rest = self.initialisation.population(primitives, count - len(given), self.limits, self.rng)
        return joined([population_of(given), rest]) if given else rest

    def _breed_population(self, parents: ScoredPopulation, count: int) -> Population:
        costs = parents.scores.standardized
        if self.is_multi_objective:
            costs = np.arange(len(costs), dtype=float)  # survivors are sorted, best first
        return self.breeding.offspring(
            parents.trees,
            costs,
            parents.scores.errors,
            count,
            self.primitive_set.primitives,
            self.limits,
            self.rng,
            self.primitive_set.language,
        )

    def _score_population(
        self, population: Population, deadline: float
    ) -> tuple[ScoredPopulation, int]:
        """Score each new tree once; a repeat, or a tree equal to a parent, shares a score.

        Return the trees that were scored in time, and how many of them are distinct.
        """
        parents, fingerprints = self.state.parents, population.fingerprints()
        known = np.empty(0, np.uint64) if parents is None else parents.fingerprints
        equals = first_occurrences(np.append(known, fingerprints))[len(known) :]
        indices = np.arange(len(known), len(known) + len(fingerprints))
        sources = equals if self.scorer.repeatable else indices
        is_new = sources == indices
        new_trees = population.take(np.flatnonzero(is_new))
        parts = score_in_time(self.scorer, new_trees, self.workers, deadline)
        scores = joined_scores(parts if parents is None else [parents.scores, *parts])
        rows = np.append(np.arange(len(known)), len(known) - 1 + np.cumsum(is_new))[sources]
        if len(in_time := np.flatnonzero(rows < len(scores.raw))) < len(rows):
            population, fingerprints = population.take(in_time), fingerprints[in_time]
        scored = ScoredPopulation(population, scores.take(rows[in_time]), fingerprints)
        return scored, int(np.count_nonzero(np.bincount(equals[in_time])))

    def _select_parents(self, scored: ScoredPopulation) -> ScoredPopulation:
        if not self.is_multi_objective:
            return scored
        if self.state.parents is not None and self.scorer.repeatable:
            scored = scored.join(self.state.parents)  # children first, so that they win ties
        costs = scored.compute_costs(self.minimize_size)
        return scored.take(select_survivors(costs, self.population_size))

    def _record_generation(self, scored: ScoredPopulation, distinct_count: int) -> None:
        state, language = self.state, self.primitive_set.language
        generation = Generation(state.generation_count, scored.trees, scored.scores, language)
        front = update_front(state.front, generation, self.minimize_size, self.population_size)
        costs, best = generation.standardized, front[-1].standardized
        finite = costs[np.isfinite(costs)]
        previous_best = math.inf if math.isnan(state.report.best) else state.report.best
        new_state = RunState(
            self._select_parents(scored),
            front,
            update_hall_of_fame(state.hall_of_fame, generation, self.hall_of_fame_size),
            Report(
                evaluations=state.report.evaluations + len(generation),
                best=best,
                mean=float((finite / len(finite)).sum()) if len(finite) else None,
                diversity=distinct_count / len(generation),
            ),
            state.generation_count + 1,
            0 if best < previous_best else state.stagnant_count + 1,
        )
        if self.history and not self.keep_programs:
            self.history[-1] = self.history[-1].copy_without_programs()
        self.history.append(generation)
        self.state = new_state

    def report(self) -> Report:
        """Test the limits here too, as the run loop does not count a resumed run's past."""
        state = self.state
        if not state.generation_count:
            return state.report
        reason = self.stop.reason(
            best=state.report.best,
            evaluations=state.report.evaluations,
            seconds=0.0,
            steps=state.generation_count,
            idle_steps=state.stagnant_count,
        )
        return replace(state.report, finished=reason) if reason else state.report

    def result(self, reason: str) -> Result:
        front, hall_of_fame = list(self.state.front), list(self.state.hall_of_fame)
        return Result(front[-1], list(self.history), front, reason, hall_of_fame, self.checkpoint)
