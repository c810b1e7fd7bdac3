"""Ask for candidates, evaluate them anywhere, and tell their fitness."""

from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from gpkit.evolve.selection import elites
from gpkit.evolve.stopping import whole_number
from gpkit.ga.coding import Coded
from gpkit.ga.fingerprints import fingerprints, first_equals
from gpkit.ga.ledger import Batch, Ledger
from gpkit.ga.models.catalogue import build_model, choose_model
from gpkit.ga.models.nsga2 import NSGA2
from gpkit.ga.models.population import Setting
from gpkit.ga.objectives import Objectives
from gpkit.ga.outputs import read_constraints, read_objectives
from gpkit.ga.parts import Parts
from gpkit.ga.recorder import Recorder
from gpkit.ga.result import Generation, Result
from gpkit.ga.spaces import Mixed, Space

MIN_DEFAULT_BUDGET, MAX_DEFAULT_BUDGET = 10_000, 200_000
# How many of the candidates that were already evaluated join the population after `resize`.
_RETAINED_COUNT = 4
# With a cache, a model that only repeats itself would never use up a budget.
# It has converged when this many proposals bring fewer than this many new genomes.
_WINDOW, _FEWEST_NEW = 300, 15


class Optimizer:
    """A genetic algorithm for users who evaluate elsewhere. It can be pickled at any point.

    `budget` is the number of evaluations that you plan: it sizes the population and stops nothing.
    With `constrained`, `tell` takes constraint values too. The other arguments are those of
    `minimize`.
    """

    def __init__(
        self,
        space: Space,
        *,
        model: str | None = None,
        maximize: bool = False,
        n_objectives: int = 1,
        constrained: bool = False,
        budget: int | None = None,
        initial: Any = None,
        repair: Callable[[Any], Any] | None = None,
        cache: bool = True,
        keep_populations: bool = False,
        hall_of_fame: int = 0,
        random_state: Any = None,
        **options: Any,
    ) -> None:
        self.space = space = checked_space(space)
        if repair is not None and _has_coded_reals(space):
            raise ValueError("coded reals cannot be repaired: rounding to a code could undo it")
        objective_count = whole_number("n_objectives", n_objectives)
        self.objectives = Objectives(objective_count, -1.0 if maximize else 1.0, bool(constrained))
        if hall_of_fame and objective_count > 1:
            raise ValueError(
                "hall_of_fame needs one objective; with several, result.x is the Pareto set"
            )
        self.repair, self.rng = repair, create_generator(random_state)
        budget = usual_budget(space) if budget is None else whole_number("budget", budget)
        initial = self._initial_genomes(initial)
        self._setting = Setting(space, self.rng, budget, initial, self.objectives, not cache)
        self._options = options
        is_plain = not options and repair is None
        self.name = choose_model(self._setting, is_plain) if model is None else model
        self.model = build_model(self.name, self._setting, options)
        self.ledger = Ledger(space, self.objectives, cache, hall_of_fame)
        self._recorder = Recorder(self.ledger, keep_populations)
        self.history = self._recorder.history
        self._size = space.size
        self._batch: Batch | None = None
        self._proposal_size = 0
        self._is_generation_start = True
        self._spent: deque[int] = deque(maxlen=_WINDOW)

    def ask(self, count: int | None = None) -> Any:
        """Give the candidates whose fitness is needed next, or the first `count` of them.

        They stay the same until they are told. There are none once the search is `finished`.
        """
        count = None if count is None else whole_number("count", count)
        while not len((batch := self.batch()).waiting) and not self.finished:
            self.advance()
        return self.space.decode(batch.genomes[batch.waiting[:count]])

    def tell(self, candidates: Any, fitness: Any, constraints: Any = None) -> None:
        """Give the fitness of all or some of the candidates from `ask`, in any order."""
        if (constraints is not None) != self.objectives.is_constrained:
            raise ValueError("tell takes constraints if, and only if, constrained=True")
        if not len(candidates) and not np.size(fitness):
            return
        outputs = read_objectives(fitness, len(candidates), self.objectives.count)
        if constraints is not None:
            outputs = np.column_stack([outputs, read_constraints(constraints, len(candidates))])
        batch = self.batch()
        asked = defaultdict(list)
        for row in batch.waiting:
            asked[batch.prints[row].tobytes()].append(row)
        rows = []
        for index, told in enumerate(fingerprints(self.space.encode(candidates), self.space)):
            key = told.tobytes()
            if not asked[key]:
                raise ValueError(f"candidate {index} was changed, told already or never asked for")
            rows.append(asked[key].pop(0))
        self.ledger.settle(batch, np.array(rows), self.objectives.apply_sign(outputs))
        if not len(batch.waiting):
            self.advance()

    @property
    def finished(self) -> str | None:
        """Why nothing is left to evaluate, "exhausted" or "converged"; otherwise None."""
        if self.ledger.cache is not None and self.ledger.cache.count >= self._size:
            return "exhausted"
        barren = len(self._spent) == _WINDOW and self._spent[-1] - self._spent[0] < _FEWEST_NEW
        return "converged" if barren else None

    @property
    def budget(self) -> int:
        """The number of evaluations that the model is planned for."""
        return self._setting.budget

    @property
    def is_resizable(self) -> bool:
        """Whether the population size follows `budget`, as no `population_size` was given."""
        return self._options.get("population_size") is None

    def result(self) -> Result:
        """Describe the search so far."""
        genomes, costs = self._get_population()
        if isinstance(self.model, NSGA2) and self.history and self._batch is not None:
            genomes, costs = self.model.merge_population(*self._get_evaluated(self._batch))
        return self._recorder.build_result(genomes, costs, self.finished, self.name)

    def resize(self, budget: int) -> None:
        """Within the first population, start again with a model planned for `budget`."""
        genomes, costs = self._get_evaluated(self.batch())
        first_costs = costs if costs.ndim == 1 else costs[:, 0]
        initial = np.vstack([self._setting.initial, genomes[elites(first_costs, _RETAINED_COUNT)]])
        initial = initial[np.unique(first_equals(fingerprints(initial, self.space)))]
        setting = replace(self._setting, budget=budget, initial=initial)
        # Options such as `elites` may need more members than `budget` gives; the model then stays.
        with suppress(ValueError):
            self.model = build_model(self.name, setting, self._options)
            self._setting, self._batch = setting, None

    def get_best_genomes(self) -> np.ndarray:
        """Return the population, after the best genome so far."""
        genomes, best = self._get_population()[0], self.ledger.best
        if best is None:
            return genomes
        return np.vstack([best, genomes[~self.ledger.find_best(fingerprints(genomes, self.space))]])

    def batch(self) -> Batch:
        """Give the model's open proposal."""
        if self._batch is None:
            genomes, ledger = self.model.propose(), self.ledger
            self._proposal_size = len(genomes)
            # Without a cache the best is evaluated again too, even if the model has dropped it.
            is_stale = ledger.cache is None and self._is_generation_start
            if is_stale and ledger.best is not None and self.objectives.count == 1:
                is_included = ledger.find_best(fingerprints(genomes, self.space)).any()
                genomes = genomes if is_included else np.vstack([genomes, ledger.best])
            self._batch = self.open(genomes)
        return self._batch

    def open(self, genomes: np.ndarray) -> Batch:
        """Repair genomes and look them up in the cache."""
        if self.repair is not None and len(genomes):
            candidates = list(self.space.decode(genomes))
            for index, candidate in enumerate(candidates):
                if (repaired := self.repair(candidate)) is not None:  # None: changed in place
                    candidates[index] = repaired
            try:
                genomes = self.space.encode(candidates)
            except ValueError as error:
                raise ValueError(f"repair left the space: {error}") from None
        return self.ledger.open(genomes)

    def advance(self) -> bool:
        """Hand the evaluated proposal to the model, and say whether a generation has ended."""
        batch, self._batch = self.batch(), None
        costs = self.objectives.compute_costs(batch.values)
        size = self._proposal_size
        self._is_generation_start = ended = self.model.accept(batch.genomes[:size], costs[:size])
        if len(batch.genomes):
            self._spent.append(self.ledger.evaluations)
        if ended:
            self._recorder.record_generation(self.model.genomes, self.model.costs)
        return ended

    def build_generation(self) -> Generation:
        """Describe the current generation, with its population."""
        return self._recorder.build_generation(*self._get_population(), with_population=True)

    def _get_population(self) -> tuple[np.ndarray, np.ndarray]:
        if self.history or self._batch is None:
            return self.model.genomes, self.model.costs
        return self._get_evaluated(self._batch)  # the run ended within its first population

    def _get_evaluated(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        costs = self.objectives.compute_costs(batch.values)
        is_known = ~np.isnan(costs if costs.ndim == 1 else costs.max(axis=1))
        return batch.genomes[is_known], costs[is_known]

    def _initial_genomes(self, initial: Any) -> np.ndarray:
        if initial is None or len(initial) == 0:
            return np.empty((0, self.space.length), self.space.dtype)
        single = isinstance(initial, str | Mapping) or isinstance(
            next(iter(initial)), int | float | np.number
        )
        try:
            return self.space.encode([initial] if single else initial)
        except ValueError as error:
            raise ValueError(f"initial: {error}") from None


def checked_space(space: Any) -> Space:
    """Take a space, or a dict: of genes for `Mixed`, or with spaces among them for `Parts`."""
    if isinstance(space, Mapping):
        has_spaces = any(isinstance(part, Space) for part in space.values())
        return Parts(space) if has_spaces else Mixed(space)
    if not isinstance(space, Space):
        raise TypeError(
            "space must be Bits, Integers, Reals, Permutations, Mixed, Parts or Coded, "
            f"not {space!r}"
        )
    return space


def _has_coded_reals(space: Space) -> bool:
    if isinstance(space, Parts):
        return any(map(_has_coded_reals, space.parts.values()))
    return isinstance(space, Coded) and not space.exact


def usual_budget(space: Space) -> int:
    return min(MAX_DEFAULT_BUDGET, max(MIN_DEFAULT_BUDGET, 1_000 * space.length))


def create_generator(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):  # its generator cannot spawn streams
        random_state = random_state.randint(2**32, size=4, dtype=np.uint32)
    return np.random.default_rng(random_state)
