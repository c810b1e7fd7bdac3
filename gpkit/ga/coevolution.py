"""Two populations whose fitness comes from encounters with each other."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from gpkit.evolve.loop import Report, run
from gpkit.evolve.selection import elites
from gpkit.evolve.stopping import Allowance, Stop, whole_number
from gpkit.ga.fitness import Fitness
from gpkit.ga.optimizer import Optimizer, create_generator
from gpkit.ga.outputs import Functions, copy_candidates, read_array
from gpkit.ga.spaces import Space

_DEFAULT_GENERATIONS = 100
_DEFAULT_OPTIONS = {"model": "adaptive", "population_size": 30}
# Models that propose a whole population at once, so that the other side has enough opponents.
_MODELS = ("adaptive", "canonical", "chc", "simple", "differential", "cmaes")
_RESERVED_OPTIONS = {
    "cache",
    "constrained",
    "hall_of_fame",
    "maximize",
    "n_objectives",
    "random_state",
}


@dataclass(frozen=True, eq=False)
class Side:
    """One side's candidates in the last generation, and each one's mean score against the other.

    `x` and `fun` are the best of them: None and NaN if there is none.
    """

    x: Any
    fun: float
    population: Any = field(repr=False)
    fitness: np.ndarray = field(repr=False)


@dataclass(frozen=True, eq=False)
class CoevolutionResult:
    """`nfev` counts encounters. `history` has each generation's `fun` of `first` and `second`."""

    first: Side
    second: Side
    nfev: int
    reason: str | None
    history: np.ndarray = field(repr=False)


def coevolve(
    f: Callable[[Any, Any], Any],
    first_space: Space,
    second_space: Space,
    *,
    first_options: Mapping[str, Any] | None = None,
    second_options: Mapping[str, Any] | None = None,
    sharing: bool = True,
    hall_of_fame: int = 10,
    max_evaluations: int | None = None,
    max_time: float | None = None,
    max_generations: int | None = None,
    vectorized: bool = False,
    n_jobs: int | None = None,
    callback: Callable[[CoevolutionResult], Any] | None = None,
    random_state: Any = None,
) -> CoevolutionResult:
    """Evolve a first population to raise `f(first, second)` and a second to lower it.

    In each generation, every child and survivor of one side meets every one of the other.

    Parameters
    ----------
    first_options, second_options
        Options of each side's `Optimizer`, such as `population_size`, `mutation` and `initial`.
    sharing
        Divide the reward for beating an opponent among all that beat it, which keeps specialists
        in the population. Otherwise selection is by mean score.
    hall_of_fame
        How many past champions of each side go on competing, so that neither side forgets how to
        beat them.
    max_evaluations, max_time, max_generations
        Encounters, never exceeded; seconds; generations after the first. The default is 100
        generations.
    vectorized
        `f` takes a batch of each side, and returns a matrix with a row for each of the first.
    n_jobs, callback, random_state
        As in `minimize`. The callback gets the result so far.
    """
    if not callable(f):
        raise TypeError(f"the score must be a function, not {f!r}")
    if max_generations is None and max_evaluations is None and max_time is None:
        max_generations = _DEFAULT_GENERATIONS
    if max_generations is not None:
        max_generations = 1 + whole_number("max_generations", max_generations, least=0)
    stop = Stop(max_evaluations, max_time, max_generations)
    first_rng, second_rng = create_generator(random_state).spawn(2)
    optimizers = (
        _create_optimizer(first_space, first_options, first_rng),
        _create_optimizer(second_space, second_options, second_rng),
    )
    hall_size = whole_number("hall_of_fame", hall_of_fame, least=0)
    teams = (_Team(optimizers[0], 1, hall_size), _Team(optimizers[1], -1, hall_size))
    engine = _CoevolutionEngine(teams, _Referee(f, vectorized, n_jobs), sharing)

    def on_step(_: Report) -> bool:
        answer = callback and callback(engine.build_result(None))
        return answer is True or answer is np.True_

    try:
        reason = run(engine, stop, on_step).reason
    except Exception as error:
        vars(error)["best_so_far"] = engine.build_result("error")
        error.add_note("The last complete generation is this error's `best_so_far`.")
        raise
    return engine.build_result("max_generations" if reason == "max_steps" else reason)


def _create_optimizer(
    space: Space, options: Mapping[str, Any] | None, rng: np.random.Generator
) -> Optimizer:
    merged: dict[str, Any] = {**_DEFAULT_OPTIONS, **(options or {})}
    if reserved := sorted(_RESERVED_OPTIONS & set(merged)):
        raise TypeError(f"a side of coevolve does not take the options {reserved}")
    if merged["model"] not in _MODELS:
        raise ValueError(f"model must be one of {', '.join(_MODELS)}; not {merged['model']!r}")
    return Optimizer(space, cache=False, random_state=rng, **merged)


class _Referee:
    """Calls the score function for all pairs, and counts the encounters."""

    def __init__(self, function: Callable[..., Any], vectorized: bool, n_jobs: int | None) -> None:
        if vectorized and n_jobs not in (None, 1):
            raise ValueError("a vectorized score is one call a generation, so n_jobs must be 1")
        self.function, self.vectorized = function, vectorized
        self.fitness = Fitness(Functions(partial(_score_pair, function), 1, None, False), n_jobs)
        self.evaluations = 0

    def compute_scores(self, firsts: Any, seconds: Any, deadline: float) -> np.ndarray | None:
        """Return None if the deadline passes first."""
        shape = (len(firsts), len(seconds))
        if self.vectorized:
            outputs = self.function(firsts, seconds)
            scores = read_array(outputs, "a score")
            if scores.shape != shape:
                raise ValueError(f"expected scores of shape {shape}, not {scores.shape}")
            self.evaluations += scores.size
            return scores
        values: list[float] = []
        try:
            self.fitness.collect([(a, b) for a in firsts for b in seconds], deadline, values)
        finally:
            self.evaluations += len(values)
        return np.reshape(values, shape) if len(values) == math.prod(shape) else None


def _score_pair(function: Callable[..., Any], pair: tuple[Any, Any]) -> Any:
    return function(*copy_candidates(pair))


class _Team:
    """One side: an optimizer and its past champions. `sign` is 1 if it raises the score."""

    def __init__(self, optimizer: Optimizer, sign: int, hall_size: int) -> None:
        self.optimizer, self.sign, self.hall_size = optimizer, sign, hall_size
        self.side = Side(None, math.nan, [], np.empty(0))
        space = optimizer.space
        self._champions: np.ndarray = np.empty((0, space.length), space.dtype)
        self._entrants = self._champions

    def list_entrants(self) -> Any:
        """Return the champions, latest first, and then the optimizer's candidates."""
        self._entrants = np.vstack([self._champions, self.optimizer.batch().genomes])
        return self.optimizer.space.decode(self._entrants)

    def enter_scores(self, scores: np.ndarray, sharing: bool) -> None:
        """`scores` has a row for each entrant and a column for each opponent."""
        optimizer, space = self.optimizer, self.optimizer.space
        payoffs = self.sign * scores[len(self._champions) :]
        rewards = compute_shared_rewards(payoffs) if sharing else _compute_means(payoffs)
        batch = optimizer.batch()
        optimizer.ledger.settle(batch, batch.waiting, -rewards)
        optimizer.advance()

        means = _compute_means(scores)
        best = elites(-self.sign * means, 1)  # a champion keeps its title in a tie
        x = None if np.isnan(means[best[0]]) else space.decode(self._entrants[best])[0]
        self.side = Side(x, float(means[best[0]]), space.decode(self._entrants), means)
        others = self._champions[(self._champions != self._entrants[best]).any(axis=1)]
        self._champions = np.vstack([self._entrants[best], others])[: self.hall_size]


class _CoevolutionEngine:
    """Each step is one generation of both sides. One that does not fit the limits is dropped."""

    def __init__(self, teams: tuple[_Team, _Team], referee: _Referee, sharing: bool) -> None:
        self.first, self.second = teams
        self.referee, self.sharing = referee, sharing
        self._history: list[tuple[float, float]] = []
        self._finished: str | None = None

    def step(self, allowance: Allowance) -> None:
        firsts, seconds = self.first.list_entrants(), self.second.list_entrants()
        if (count := len(firsts) * len(seconds)) > allowance.evaluations:
            if not self._history:
                raise ValueError(f"max_evaluations must cover the first generation's {count}")
            self._finished = "max_evaluations"
            return
        scores = self.referee.compute_scores(firsts, seconds, allowance.deadline)
        if scores is None:
            return
        self.first.enter_scores(scores, self.sharing)
        self.second.enter_scores(scores.T, self.sharing)
        self._history.append((self.first.side.fun, self.second.side.fun))

    def report(self) -> Report:
        return Report(self.referee.evaluations, math.inf, finished=self._finished)

    def build_result(self, reason: str | None) -> CoevolutionResult:
        history = np.reshape(self._history, (-1, 2))
        sides = (self.first.side, self.second.side)
        return CoevolutionResult(*sides, self.referee.evaluations, reason, history)


def compute_shared_rewards(payoffs: np.ndarray) -> np.ndarray:
    """Competitive fitness sharing: each opponent (a column) is worth 1, split by the payoffs.

    A payoff counts by its lead over the lowest against that opponent. A row of NaN stays NaN.
    """
    with np.errstate(all="ignore"):
        halves = np.nan_to_num(payoffs, nan=np.nan) / (2 * len(payoffs))  # sums cannot overflow
        leads = np.nan_to_num(halves - np.fmin.reduce(halves, axis=0))
        shares = np.nan_to_num(leads / leads.sum(axis=0))
    return np.where(np.isnan(payoffs).all(axis=1), np.nan, shares.sum(axis=1))


def _compute_means(scores: np.ndarray) -> np.ndarray:
    """Average each row, without its NaN entries."""
    is_known = ~np.isnan(scores)
    with np.errstate(all="ignore"):
        return scores.sum(axis=1, where=is_known) / is_known.sum(axis=1)
