"""A search for differential equations, or a fit of given ones, from the budget to the result."""

import time
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from gpkit.dynamics.finalization import ITERATIONS, adapt_noise, polish_fit, transfer_fit
from gpkit.dynamics.given import GivenSystemSearch
from gpkit.dynamics.mesh import Mesh, create_mesh, sample_mesh
from gpkit.dynamics.problem import DynamicsProblem
from gpkit.dynamics.ranking import find_alternative, rank_systems
from gpkit.dynamics.search import SystemSearch
from gpkit.dynamics.shooting import TrajectoryEvaluator, TrajectoryFit
from gpkit.dynamics.system import System
from gpkit.evolve.loop import Engine, Outcome, Report, run
from gpkit.evolve.stopping import Allowance, Stop
from gpkit.search.settings import Settings
from gpkit.trees.nodes import Floats, constant, tree_of

DEFAULT_EVALUATIONS = 1_000_000
_SEARCH_CELL_COUNT, _SEARCH_NODE_RANGE, _REFINEMENT_RATIO = 2400, (160, 400), 1.5
_GIVEN_NODE_COUNT = 1000
_FINALIST_COUNT = 3  # the next one is used if a system cannot be integrated on all rows
_FINALIZATION_SECONDS, _MIN_SEARCH_FRACTION = 0.15, 0.2

type OnStep = Callable[[Report, System | None], object]


class DynamicsResult(NamedTuple):
    """The final fit on all rows, and how the run ended."""

    fit: TrajectoryFit
    evaluator: TrajectoryEvaluator
    evaluations: int
    stop_reason: str
    alternative: System | None = None  # another system that the data supports about as well


class Limits(NamedTuple):
    """The user's limits on a run; None is no limit."""

    max_evaluations: int | None
    max_time: float | None
    started: float  # on `time.monotonic()`

    def run_engine(self, engine: Engine, on_step: Callable[[Report], object]) -> Outcome:
        """Step `engine` until a limit, and leave time for finalization."""
        if self.max_time is None:
            return run(engine, Stop(self.max_evaluations or DEFAULT_EVALUATIONS), on_step)
        remaining = self.max_time - (time.monotonic() - self.started) - _FINALIZATION_SECONDS
        seconds = max(remaining, _MIN_SEARCH_FRACTION * self.max_time)
        return run(engine, Stop(self.max_evaluations, seconds), on_step)


@cache
@np.errstate(all="ignore")
def load_dynamics_kernels() -> None:
    """Run every kernel once, so that no time limit has to cover compiling or loading them."""
    t, unknown = np.arange(4.0), np.full(1, np.nan)
    mesh, _ = create_mesh(t[:, None] ** 2, t, np.zeros(4, np.intp), np.empty((4, 0)))
    system = System.create([tree_of([constant(1.0)])])
    GivenSystemSearch(mesh, 1, system, unknown, unknown, np.random.default_rng(0)).step(Allowance())


def _create_result(
    fit: TrajectoryFit | None, evaluator: TrajectoryEvaluator, outcome: Outcome
) -> DynamicsResult:
    if fit is None:
        raise ValueError(
            "The equations could not be integrated for any constants that were tried. Look for a "
            "logarithm, root or division that fails on the data, or give start and initial_state. "
            "A time constant under 1/1000 of a sampling interval is too stiff to integrate"
        )
    return DynamicsResult(
        polish_fit(fit, evaluator), evaluator, outcome.history[-1].evaluations, outcome.reason
    )


@np.errstate(all="ignore")
def discover_system(
    mesh: Mesh,
    order: int,
    settings: Settings,
    guesses: Sequence[System],
    limits: Limits,
    rng: np.random.Generator,
    n_jobs: int,
    on_step: OnStep,
) -> DynamicsResult:
    """Search on a sample of `mesh`, and fit the best system to all of it."""
    node_count = int(np.clip(_SEARCH_CELL_COUNT // mesh.state_count, *_SEARCH_NODE_RANGE))
    problem = DynamicsProblem(sample_mesh(mesh, node_count), order, settings)
    problem = problem.refine_mesh(int(_REFINEMENT_RATIO * node_count))
    may_converge = limits.max_evaluations is None and limits.max_time is None
    search = SystemSearch(problem, rng, n_jobs, may_converge)
    for guess in guesses:
        unknown = np.where(guess.parameters == 1, np.nan, guess.parameters)
        fitter = GivenSystemSearch(
            problem.mesh, order, guess, unknown, np.full(mesh.state_count, np.nan), rng
        )
        fitter.step(Allowance())
        search.add_guess(fitter.best.system if fitter.best else guess, fitter.evaluator.work)
    outcome = limits.run_engine(
        search, lambda report: on_step(report, search.archive.best.fit.system)
    )
    evaluator, fit = TrajectoryEvaluator(mesh), None
    ranking = rank_systems(search)
    for entry in (*(entry for _, entry in ranking[:_FINALIST_COUNT]), search.archive.null_model):
        if fit := transfer_fit(entry.fit, evaluator, order):
            fit = evaluator.refine_noise(fit, ITERATIONS)
            break
    alternative = None if fit and evaluator.is_exact(fit.losses) else find_alternative(ranking)
    return _create_result(fit, evaluator, outcome)._replace(alternative=alternative)


@np.errstate(all="ignore")
def fit_given_system(
    mesh: Mesh,
    order: int,
    system: System,
    start: Floats,
    initial_state: Floats,
    limits: Limits,
    rng: np.random.Generator,
    on_step: OnStep,
) -> DynamicsResult:
    """Fit `system`. `start` and `initial_state` are NaN where the user gave no value."""
    is_thinnable = (
        np.isnan(initial_state).all() and len(mesh.measured_states) * order == mesh.state_count
    )
    sample = sample_mesh(mesh, _GIVEN_NODE_COUNT) if is_thinnable else mesh
    search = GivenSystemSearch(sample, order, system, start, initial_state, rng)
    outcome = limits.run_engine(
        search, lambda report: on_step(report, search.best and search.best.system)
    )
    evaluator = TrajectoryEvaluator(mesh)
    fit = search.best and transfer_fit(search.best, evaluator, order)
    if fit:
        fit = adapt_noise(fit, evaluator)
    return _create_result(fit, evaluator, outcome)
