"""The front door: `minimize` and `maximize`."""

import os
import secrets
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gpkit.evolve.interrupts import defer_interrupts
from gpkit.evolve.loop import Report, run
from gpkit.evolve.stopping import Stop, whole_number
from gpkit.ga.checkpoint import Checkpoint, CheckpointError
from gpkit.ga.engine import GeneticEngine
from gpkit.ga.fitness import Fitness
from gpkit.ga.hybrid import HybridEngine
from gpkit.ga.local_search import get_default_local_method
from gpkit.ga.optimizer import MIN_DEFAULT_BUDGET, Optimizer, checked_space, usual_budget
from gpkit.ga.outputs import Functions
from gpkit.ga.result import Generation, Result
from gpkit.ga.spaces import Reals, Space


def minimize(
    f: Callable[..., Any],
    space: Space,
    *,
    model: str | None = None,
    n_objectives: int = 1,
    constraints: Callable[..., Any] | Sequence[Callable[..., Any]] | None = None,
    max_evaluations: int | None = None,
    max_time: float | None = None,
    max_generations: int | None = None,
    stagnation: int | None = None,
    target: float | None = None,
    vectorized: bool = False,
    n_jobs: int | None = None,
    client: Any = None,
    callback: Callable[[Generation], Any] | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    resume: bool = False,
    random_state: Any = None,
    **options: Any,
) -> Result:
    """Find the candidate in `space` for which `f` is lowest.

    Parameters
    ----------
    f
        Takes a candidate and returns a number; NaN ranks last. If it raises, the error reaches you
        with the `Result` so far as its attribute `best_so_far`.
    model
        One of `MODELS`, one of `NUMERIC_MODELS`, or "nsga2". The default is "nsga2" for several
        objectives, "hybrid" for `Reals` and "adaptive" otherwise.
    n_objectives
        How many numbers `f` returns. Above 1, the result is a Pareto set and its front.
    constraints
        A function of a candidate, or a list of them. A candidate is feasible where every value
        that they return is at most 0.
    max_evaluations, max_time, max_generations, stagnation, target
        The first limit met ends the run: calls of `f`, seconds, generations after the first
        population, generations without a better candidate, or a fitness that is good enough. With
        none of the first four, `max_evaluations` is 1,000 a gene, from 10,000 to 200,000.
    vectorized
        `f` takes a batch of candidates, one in each row, and returns a number for each.
    n_jobs
        Workers for joblib: None is 1 and -1 is every core. The result does not depend on it.
    client
        A Dask client or a scheduler's address, to call `f` on instead. The result is the same.
    callback
        Gets each `Generation`, and ends the run by returning True.
    checkpoint, resume
        A file to save the run in. With `resume`, the run continues from that file if it exists.
    random_state
        A seed or a NumPy generator.
    **options
        `initial` (candidates to start from), `repair` (makes one candidate feasible), `cache`
        (set it to False for a noisy `f`), `keep_populations`, `hall_of_fame` (how many of the best
        candidates to keep), `budget` (the evaluations to size the population for), and the options
        of the model, such as `population_size`, `selection`, `crossover` and `mutation`.
    """
    space, n_objectives = checked_space(space), whole_number("n_objectives", n_objectives)
    fitness = Fitness(Functions(f, n_objectives, constraints, vectorized), n_jobs)
    if max_generations is not None:
        max_generations = 1 + whole_number("max_generations", max_generations, least=0)
    stop = Stop(max_evaluations, max_time, max_generations, target, stagnation)
    if stop == Stop(target=target):
        stop = replace(stop, max_evaluations=usual_budget(space))
    if target is not None and n_objectives > 1:
        raise ValueError("target needs one objective; with several, end the run from a callback")
    if target is not None and options.get("maximize"):
        stop = replace(stop, target=-float(target))
    if model is None and isinstance(space, Reals) and n_objectives == 1:
        # Finite differences mean nothing on a noisy fitness.
        model = "hybrid" if options.get("cache", True) else None

    options |= {"n_objectives": n_objectives, "constrained": constraints is not None}
    options |= {"random_state": random_state, "budget": _plan_budget(options, stop, space)}
    log = _open_checkpoint(checkpoint, resume, space, options)
    engine = _build_engine(model, space, fitness, stop, log, options)
    with fitness.on_cluster(client):
        return _solve(engine, model or engine.optimizer.name, callback)


def maximize(f: Callable[..., Any], space: Space, **options: Any) -> Result:
    """Find the candidate in `space` for which `f` is highest. See `minimize` for the options."""
    return minimize(f, space, maximize=True, **options)


def _plan_budget(options: dict[str, Any], stop: Stop, space: Space) -> int:
    """Return the number of evaluations to size the population for."""
    if options.get("budget") is not None:
        return whole_number("budget", options["budget"])
    budget = stop.max_evaluations or usual_budget(space)
    # With a target, the limit is only a safeguard. Restarts enlarge the population if need be.
    return budget if stop.target is None else min(budget, MIN_DEFAULT_BUDGET)


def _open_checkpoint(
    path: str | os.PathLike[str] | None, resume: bool, space: Space, options: dict[str, Any]
) -> Checkpoint | None:
    """Open the file, and give `options` the budget and, if it has none, the seed of that run."""
    if path is None:
        if resume:
            raise ValueError("resume=True needs a checkpoint path")
        return None
    checkpoint = Checkpoint(path, resume)
    checkpoint.check_setting("space", repr(space))
    checkpoint.check_setting("maximize", bool(options.get("maximize")))
    for name in ("n_objectives", "constrained"):
        checkpoint.check_setting(name, options[name])
    options["budget"] = checkpoint.decisions.setdefault("budget", options["budget"])
    if options["random_state"] is None:
        options["random_state"] = checkpoint.decisions.setdefault("seed", secrets.randbits(64))
    return checkpoint


def _build_engine(
    model: str | None,
    space: Space,
    fitness: Fitness,
    stop: Stop,
    checkpoint: Checkpoint | None,
    options: dict[str, Any],
) -> GeneticEngine:
    if model != "hybrid":
        return GeneticEngine(Optimizer(space, model=model, **options), fitness, stop, checkpoint)
    if options["n_objectives"] > 1:
        raise ValueError("model 'hybrid' takes one objective; use 'nsga2' for several")
    local = options.pop("local", None) or get_default_local_method(space, options["constrained"])
    if not callable(local):
        raise TypeError(f"local must be a function, not {local!r}")
    base = options.pop("base", None)
    if base is None and (stop.max_steps or stop.stagnation) and not options["constrained"]:
        base = "adaptive"  # A generation of CMA-ES is far smaller than such limits assume.
    return HybridEngine(Optimizer(space, model=base, **options), fitness, stop, checkpoint, local)


def _solve(
    engine: GeneticEngine, model: str, callback: Callable[[Generation], Any] | None
) -> Result:
    optimizer, checkpoint = engine.optimizer, engine.checkpoint

    def on_step(report: Report) -> bool:
        if callback is None or (checkpoint and report.evaluations <= checkpoint.loaded_count):
            return False
        answer = callback(optimizer.build_generation())
        return answer is True or answer is np.True_

    reason = "interrupted"
    try:
        try:
            with defer_interrupts() as interrupts, interrupts.catch_interrupts():
                limit = run(engine, engine.stop, on_step, engine.is_replaying).reason
                engine.finish(limit)
                if not interrupts.is_interrupted:
                    reason = limit
        finally:
            engine.save_checkpoint()
    except Exception as error:
        if isinstance(error, CheckpointError) and checkpoint is not None:
            vars(error)["population"] = optimizer.space.decode(checkpoint.population)
            raise
        so_far = replace(optimizer.result(), reason="error", model=model)
        vars(error)["best_so_far"] = so_far
        summary = (
            f"The Pareto front after {so_far.nfev} evaluations had {len(so_far.fun)} points. "
            if np.ndim(so_far.fun)
            else f"The best fitness in {so_far.nfev} evaluations was {so_far.fun}. "
        )
        error.add_note(summary + "That result is this error's `best_so_far`.")
        raise
    reason = "max_generations" if reason == "max_steps" else reason
    return replace(optimizer.result(), reason=reason, model=model)
