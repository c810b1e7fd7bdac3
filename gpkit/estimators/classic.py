"""Classic tree GP as a scikit-learn regressor."""

import time
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from gpkit.estimators.base import FormulaRegressor, Progress
from gpkit.evolve.interrupts import keep_best_on_interrupt
from gpkit.evolve.loop import Report
from gpkit.evolve.stopping import Stop, whole_number
from gpkit.expression import Expression
from gpkit.fitting.dataset import Dataset, merge_duplicates
from gpkit.fitting.front import build_front, measure_members
from gpkit.fitting.losses import Loss
from gpkit.gp import Breeding, Cases, Initialisation, PrimitiveSet, Result, evolve
from gpkit.gp.case_scorer import SCALING_DEPTH, SCALING_SIZE
from gpkit.trees.mutate import MUTATIONS
from gpkit.trees.nodes import constant, tree_of

_POWERS = {"absolute": 1, "squared": 2}
_EXACT = 1e-12  # errors of this share of the target's spread are rounding
_REACH = 30  # evolution seldom builds a factor or an offset beyond this from constants near 1


class ClassicRegressor(FormulaRegressor):
    """Symbolic regression by Koza's genetic programming, with protected functions.

    The chosen formula is the best of the whole run, or the target's mean if that is no worse.

    Parameters
    ----------
    population_size, generations
        `generations` counts the first, random one.
    functions, constants, random_constants
        As in `gpkit.gp.PrimitiveSet`.
    loss
        "squared" or "absolute". Standardized fitness is its mean over that of predicting the
        target's mean, so `parsimony` and `target` do not depend on the target's units.
    scaling
        Judge each tree as slope*tree + offset, fitted by least squares. "auto" does so if the
        primitives could write that (add, mul and random constants), or if the target's mean is
        beyond ±30 or its spread outside 1/30 to 30. False is Koza's method unchanged.
    init_method, init_depth
        The first generation, as in `gpkit.gp.Initialisation`.
    selection, tournament_size, elitism, parsimony, crossover_rate, mutation_rate, node_rate,
    mutations
        As in `gpkit.gp.Breeding`.
    max_depth, max_size, target, max_time, max_evaluations, stagnation, n_jobs, random_state
        As in `gpkit.gp.evolve`. Without a `target`, a fit that is exact to rounding ends the run.

    Attributes
    ----------
    front_
        The best formula found at each size.
    history_
        A `Report` for each generation, in standardized fitness.
    stop_reason_
        Why the run ended.
    """

    def __init__(
        self,
        *,
        population_size: int = 1000,
        generations: int | None = 20,
        functions: Any = ("add", "sub", "mul", "div"),
        constants: Sequence[float] = (),
        random_constants: tuple[float, float] | None = (-1.0, 1.0),
        loss: str = "squared",
        scaling: bool | str = "auto",
        init_method: str = "ramped",
        init_depth: int = 6,
        selection: str = "tournament",
        tournament_size: int = 10,
        elitism: int = 1,
        parsimony: float = 1e-4,
        crossover_rate: float = 0.9,
        mutation_rate: float = 0.5,
        node_rate: float = 0.0,
        mutations: str | Sequence[str] | Mapping[str, float] = MUTATIONS,
        max_depth: int = 17,
        max_size: int = 100,
        target: float | None = None,
        max_time: float | None = None,
        max_evaluations: int | None = None,
        stagnation: int | None = None,
        n_jobs: int | None = 1,
        random_state: Any = None,
    ) -> None:
        self.population_size = population_size
        self.generations = generations
        self.functions = functions
        self.constants = constants
        self.random_constants = random_constants
        self.loss = loss
        self.scaling = scaling
        self.init_method = init_method
        self.init_depth = init_depth
        self.selection = selection
        self.tournament_size = tournament_size
        self.elitism = elitism
        self.parsimony = parsimony
        self.crossover_rate = crossover_rate
        self.mutation_rate = mutation_rate
        self.node_rate = node_rate
        self.mutations = mutations
        self.max_depth = max_depth
        self.max_size = max_size
        self.target = target
        self.max_time = max_time
        self.max_evaluations = max_evaluations
        self.stagnation = stagnation
        self.n_jobs = n_jobs
        self.random_state = random_state

    @keep_best_on_interrupt
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, progress: Progress | None = None
    ) -> Self:
        """Evolve a formula. `progress` is called after each generation; True ends the run."""
        if self.loss not in _POWERS:
            raise ValueError(f"loss must be 'squared' or 'absolute', not {self.loss!r}")
        started = time.monotonic()
        X, y, weights, names = self._training_data(X, y, sample_weight)
        # Rounding decides close tournaments, so the order of the rows would change the formula.
        places, weights = merge_duplicates(Dataset(X, y, weights))
        X, y = X.take(places, axis=0), y[places]
        loss, weights = Loss(self.loss), weights / weights.sum()
        centre = y[0] + np.average(y - y[0], weights=weights)  # exact for a constant target
        baseline = loss(y, np.full(len(y), centre), weights)
        scaled = self._wants_scaling(centre, baseline ** (1 / _POWERS[self.loss]))
        relative_weights = weights / (baseline if baseline > 1e-300 else 1)
        cases = Cases(X, y, self.loss, weights=relative_weights, scaled=scaled)
        history: list[Report] = []

        def on_generation(report: Report, so_far: Result) -> object:
            history.append(report)
            return progress and progress(report, cases.scale(so_far.best.program).expression())

        result = evolve(
            PrimitiveSet(self.functions, names, self.constants, self.random_constants),
            cases,
            population_size=self.population_size,
            generations=self.generations,
            initialisation=Initialisation(self.init_method, self.init_depth),
            breeding=self._breeding(),
            max_depth=self.max_depth - SCALING_DEPTH * scaled,
            max_size=self.max_size - SCALING_SIZE * scaled,
            target=_EXACT ** _POWERS[self.loss] if self.target is None else self.target,
            max_time=self._time_to_evolve(time.monotonic() - started),
            max_evaluations=self.max_evaluations,
            stagnation=self.stagnation,
            callback=on_generation,
            n_jobs=self.n_jobs,
            random_state=self.random_state,
        )
        formulas = [Expression(tree_of([constant(centre)]), names)]
        formulas += [cases.scale(individual.program).expression() for individual in result.front]
        members = measure_members(formulas, Dataset(X, y, weights), loss)
        best = members[-1] if members[-1].loss < members[0].loss else members[0]
        self.front_ = build_front(best, [member for member in members if member is not best], loss)
        self.history_, self.stop_reason_ = history, result.reason
        return self

    def _wants_scaling(self, centre: float, spread: float) -> bool:
        if self.scaling not in ("auto", True, False):
            raise ValueError(f"scaling must be 'auto', True or False, not {self.scaling!r}")
        has_room = (
            whole_number("max_depth", self.max_depth) >= SCALING_DEPTH + 2
            and whole_number("max_size", self.max_size) >= SCALING_SIZE + 4
        )
        if self.scaling == "auto":
            has_operators = all(name in list(self.functions) for name in ("add", "mul"))
            in_language = has_operators and self.random_constants is not None
            in_reach = 1 / _REACH <= spread <= _REACH and abs(centre) <= _REACH
            return has_room and (in_language or not in_reach)
        if self.scaling and not has_room:
            raise ValueError("scaling needs a max_depth of at least 4 and a max_size of at least 8")
        return bool(self.scaling)

    def _time_to_evolve(self, spent: float) -> float | None:
        """Finishing the front takes about as long as preparing the rows did."""
        limit = Stop(max_time=self.max_time).max_time
        return None if limit is None else max(limit - 2 * spent, limit / 10)

    def _breeding(self) -> Breeding:
        return Breeding(
            selection=self.selection,
            tournament_size=self.tournament_size,
            elitism=self.elitism,
            parsimony=self.parsimony,
            crossover_rate=self.crossover_rate,
            mutation_rate=self.mutation_rate,
            node_rate=self.node_rate,
            mutations=self.mutations,
        )
