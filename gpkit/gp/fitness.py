"""The two sources of fitness: fixed cases, and any score."""

import math
import zlib
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpkit.evolve.stopping import whole_number
from gpkit.expression.inputs import labels_of, matrix, numbers
from gpkit.gp.bit_scorer import BitScorer, truth_tables
from gpkit.gp.branches import AdfLayout, find_branches, inline_calls
from gpkit.gp.case_scorer import CaseScorer, scaled_program
from gpkit.gp.declarations import format_type, is_numeric
from gpkit.gp.population import Population
from gpkit.gp.primitive_set import PrimitiveSet
from gpkit.gp.program import Language, Program
from gpkit.gp.scoring import MEASURES, PYTHON_BATCH, Scorer, Scores, Table
from gpkit.gp.vector_scorer import VectorScorer
from gpkit.trees.nodes import Floats

LEXICASE_CASES = 2048  # of more cases, lexicase sees a sample, so that its memory stays bounded
_INLINING_GROWTH = 16  # a typical ratio of a program's steps to its nodes, for the size of batches


class Cases:
    """Inputs `X` and wanted outputs `y`, which stay fixed for the run.

    Raw fitness is the weighted sum of "absolute" or "squared" errors, or of "hits", which is
    maximised. A hit is a case with an error of at most `tolerance`. With `scaled`, the errors are
    those of slope*program + offset, fitted by least squares; `scale` gives that program.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        measure: str = "absolute",
        *,
        tolerance: float = 0.01,
        weights: Any = None,
        scaled: bool = False,
    ) -> None:
        if measure not in MEASURES:
            raise ValueError(f"measure must be one of {', '.join(MEASURES)}, not {measure!r}")
        if not tolerance >= 0:
            raise ValueError(f"tolerance must not be negative: {tolerance!r}")
        self.X = deepcopy(X) if labels_of(X) is not None else numbers(X, "X").copy()
        self.y, self.measure, self.tolerance = numbers(y, "y").copy(), measure, float(tolerance)
        self.scaled = scaled
        if self.y.ndim != 1 or not self.y.size or not np.isfinite(self.y).all():
            raise ValueError("y must hold one finite number for each case, and at least one")
        self.weights = np.ones(len(self.y)) if weights is None else numbers(weights, "weights") * 1
        usable = self.weights.shape == self.y.shape and self.weights.min() >= 0
        if not (usable and 0 < self.weights.sum() < math.inf):
            raise ValueError("Give each case a finite weight, none negative and not all 0")

    def scale(self, program: Program) -> Program:
        """The program as these cases judge it: with its slope and offset, if they are scaled."""
        return scaled_program(program, self.X, self.y, self.weights) if self.scaled else program

    def scorer(
        self, primitive_set: PrimitiveSet, by_case: bool, rng: np.random.Generator
    ) -> Scorer:
        """The fastest scorer that can run the set. With `by_case` it gives errors for lexicase."""
        language, signature = primitive_set.language, primitive_set.signature
        for value_type in (*signature.arguments, signature.returns):
            if not is_numeric(value_type):
                raise TypeError(
                    f"Cases hold numbers, but the program takes or returns "
                    f"{format_type(value_type)}. Use Score(function)"
                )
        X = self._select_columns(primitive_set)
        if len(X) != len(self.y):
            raise ValueError(f"X has {len(X)} rows, but y has {len(self.y)}")
        if not np.isfinite(X).all():
            raise ValueError("X must not hold NaN or infinity")
        kept = slice(None) if self.weights.all() else self.weights > 0
        X, y, weights = X[kept], self.y[kept], self.weights[kept]
        sample = np.arange(len(y) if by_case else 0)
        if by_case and (len(y) > LEXICASE_CASES or np.ptp(weights)):
            # Lexicase meets a case sooner the more copies of it there are.
            sample = rng.choice(len(y), LEXICASE_CASES, p=weights / weights.sum())
        table = Table(X, y, weights, self.measure, self.tolerance, sample)
        if not self.scaled and (tables := truth_tables(primitive_set, table)) is not None:
            return BitScorer(table, tables, language, CaseScorer(table, language, False))
        if self.scaled or language.python_primitives or (language.adfs and by_case):
            return CaseScorer(table, language, self.scaled)
        if language.adfs:
            return _InliningScorer(VectorScorer(table), language.adfs, language.max_steps)
        return VectorScorer(table)

    def describe(self, primitive_set: PrimitiveSet) -> tuple[Any, ...]:
        """Return a summary that differs if the scores would."""
        arrays = (self._select_columns(primitive_set), self.y, self.weights)
        checksums = (zlib.crc32(np.ascontiguousarray(array).data) for array in arrays)
        return self.measure, self.tolerance, self.scaled, *checksums

    def _select_columns(self, primitive_set: PrimitiveSet) -> Floats:
        names = primitive_set.variables
        return matrix(self.X, names, range(len(names)))[0][:, : len(names)]


class _InliningScorer:
    """Lets a scorer without calls run programs with ADFs."""

    compiled = repeatable = True

    def __init__(self, scorer: VectorScorer, layout: AdfLayout, max_steps: int) -> None:
        self.scorer, self.layout, self.max_steps = scorer, layout, max_steps
        self.batch_nodes = max(1, scorer.batch_nodes // _INLINING_GROWTH)

    def __call__(self, population: Population) -> Scores:
        branches, table = find_branches(population, self.layout), self.scorer.table
        is_stopped = branches.step_counts > self.max_steps
        scores = self.scorer(inline_calls(population, self.layout, branches, is_stopped))
        totals = np.where(is_stopped, table.stopped_total, scores.standardized)
        return table.scores(totals, scores.hits, scores.errors)


@dataclass(frozen=True)
class Score:
    """Fitness from `function(program)`, such as the score of a game that the program plays.

    It returns raw fitness as one number, unless `by_case` or `n_objectives` says otherwise. NaN
    ranks last.

    Parameters
    ----------
    maximum
        Maximise, up to this best possible score. Without it the score is minimised.
    minimum
        The best possible score when minimising.
    hits
        Counts the hits, given what `function` returned.
    repeatable
        A program always gets the same score, so one that is unchanged need not play again.
    by_case
        It returns a score for each case, and their sum is raw fitness. Lexicase implies this.
    n_objectives
        It returns so many objectives. The first is raw fitness, and the others are minimised.
    """

    function: Callable[[Program], Any]
    maximum: float | None = None
    minimum: float = 0.0
    hits: Callable[[Any], int] | None = None
    repeatable: bool = False
    by_case: bool = False
    n_objectives: int = 1

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise TypeError(f"A score needs a function of a program, not {self.function!r}")
        if not math.isfinite(self.minimum if self.maximum is None else self.maximum):
            raise ValueError("The best possible score must be finite")
        object.__setattr__(self, "n_objectives", whole_number("n_objectives", self.n_objectives))

    def scorer(
        self, primitive_set: PrimitiveSet, by_case: bool, rng: np.random.Generator
    ) -> Scorer:
        """Create the scorer that `evolve` calls. With `by_case`, it keeps each case's score."""
        if self.n_objectives > 1 and (by_case or self.by_case):
            raise ValueError(
                f"With n_objectives={self.n_objectives} the scores are objectives, so they cannot "
                "be cases for by_case or lexicase"
            )
        return _FunctionScorer(self, primitive_set.language, by_case, self.repeatable)

    def describe(self, primitive_set: PrimitiveSet) -> tuple[Any, ...]:
        """Return a summary of the settings. Whether `function` has changed cannot be known."""
        return self.maximum, self.minimum, self.repeatable, self.by_case, self.n_objectives

    def standardized(self, raw: Floats) -> Floats:
        """Convert raw scores to their distance from the best possible one."""
        best = self.minimum if self.maximum is None else self.maximum
        gaps = raw - best if self.maximum is None else best - raw
        beyond = gaps < -1e-12 * abs(best)  # more than the rounding of a sum
        if beyond.any():
            bound = "minimum" if self.maximum is None else "maximum"
            raise ValueError(f"A program scored {raw[beyond][0]:g}, beyond {bound}={best:g}")
        return np.maximum(gaps, 0)


@dataclass
class _FunctionScorer:
    score: Score
    language: Language
    by_case: bool
    repeatable: bool
    batch_nodes: int = PYTHON_BATCH
    compiled: bool = False

    def __call__(self, population: Population) -> Scores:
        score, parts, hits = self.score, [], []
        for k in range(len(population)):
            outcome = score.function(Program(population[k], self.language))
            if outcome is None:
                raise TypeError("The score function returned None instead of a number")
            parts.append(numbers(outcome, "A score").flatten())
            if not parts[-1].size:
                raise ValueError("The score function returned an empty sequence")
            if len(parts[-1]) != score.n_objectives and not (score.by_case or self.by_case):
                raise ValueError(
                    f"The score function returned {len(parts[-1])} values, but n_objectives is "
                    f"{score.n_objectives}. Set n_objectives={len(parts[-1])} if they are "
                    "objectives, or by_case=True to sum them"
                )
            hits.append(score.hits(outcome) if score.hits else 0)
        errors = objectives = np.empty((len(parts), 0))
        if score.n_objectives > 1:
            objectives = np.array(parts)
            raw = np.where(np.isnan(objectives).any(axis=1), np.nan, objectives[:, 0])
        else:
            raw = np.array([part.sum() for part in parts])
        if self.by_case:
            if {len(part) for part in parts} != {max(len(parts[0]), 2)}:
                raise ValueError("Lexicase needs a score for each case, of equally many cases")
            errors = np.array(parts) * (1 if score.maximum is None else -1)
        return Scores(raw, score.standardized(raw), np.array(hits, np.int64), errors, objectives)
