"""The front door of classic GP: `evolve`."""

from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from gpkit.evolve.islands import resolve_n_jobs
from gpkit.evolve.loop import Report, run
from gpkit.evolve.stopping import Stop, whole_number
from gpkit.gp.breeding import Breeding
from gpkit.gp.engine import Evolution
from gpkit.gp.fitness import Cases, Score
from gpkit.gp.individual import Individual
from gpkit.gp.initialisation import Initialisation
from gpkit.gp.primitive_set import PrimitiveSet
from gpkit.gp.result import Result
from gpkit.gp.state import Checkpoint
from gpkit.trees.nodes import Tree
from gpkit.trees.primitives import Limits

LARGEST_SIZE = 1_000_000


def evolve(
    primitive_set: PrimitiveSet,
    fitness: Cases | Score,
    *,
    population_size: int = 500,
    generations: int | None = 51,
    initialisation: Initialisation | None = None,
    breeding: Breeding | None = None,
    max_depth: int = 17,
    max_size: int = 1000,
    minimize_size: bool = False,
    initial_programs: Iterable[Any] = (),
    hall_of_fame: int = 0,
    resume: Result | None = None,
    target: float | Literal["auto"] | None = "auto",
    max_time: float | None = None,
    max_evaluations: int | None = None,
    stagnation: int | None = None,
    keep_programs: bool = False,
    callback: Callable[[Report, Result], object] | None = None,
    n_jobs: int | None = 1,
    random_state: Any = None,
) -> Result:
    """Evolve programs, and return the best of the whole run with a history.

    Parameters
    ----------
    fitness
        If scoring raises, the error reaches you with the `Result` so far as `best_so_far`.
    max_depth, max_size
        No tree of the run has a longer path of nodes, or more nodes.
    minimize_size
        Make size a further objective. With several objectives, NSGA-II chooses the survivors.
    initial_programs
        Members of the first generation: `Individual`s, or what `PrimitiveSet.program` takes.
    hall_of_fame
        How many of the best distinct programs to keep in `Result.hall_of_fame`.
    resume
        The result of an earlier call with the same arguments, to continue exactly as one longer
        run would. `generations` and `max_evaluations` are totals, and `random_state` is ignored.
    generations, target, max_time, max_evaluations, stagnation
        The first limit met ends the run: generations, counting the first; a standardized fitness
        that is low enough; seconds; individuals made; generations without a better program.
        `target="auto"` is 0 with one objective, and None with several.
    keep_programs
        Keep every generation's programs, and not only its best one and the last generation.
    callback
        Gets a `Report` and the `Result` so far after each generation; True ends the run.
    n_jobs
        Threads for compiled scoring, or processes for Python code. None or -1 is every core.
        The result does not depend on it.
    random_state
        A seed or a NumPy generator.
    """
    if not isinstance(primitive_set, PrimitiveSet) or not isinstance(fitness, Cases | Score):
        raise TypeError("evolve takes a PrimitiveSet, and then Cases(X, y) or Score(function)")
    steps = None if generations is None else whole_number("generations", generations)
    is_multi_objective = minimize_size or (isinstance(fitness, Score) and fitness.n_objectives > 1)
    if target == "auto":
        target = None if is_multi_objective else 0.0
    stop = Stop(max_evaluations, max_time, steps, target, stagnation)
    limits = Limits(whole_number("max_depth", max_depth, 2), whole_number("max_size", max_size, 2))
    if limits.size > LARGEST_SIZE:
        raise ValueError(f"max_size can be at most {LARGEST_SIZE:,}, not {max_size!r}")
    population_size = whole_number("population_size", population_size)
    breeding = breeding or Breeding()
    if breeding.elitism >= population_size:
        raise ValueError(f"elitism must be less than population_size, which is {population_size}")
    if is_multi_objective and (
        breeding.elitism or breeding.parsimony or breeding.selection == "roulette"
    ):
        raise ValueError(
            "With several objectives, Pareto rank orders the population, so elitism, parsimony "
            "and selection='roulette' do not apply"
        )
    is_lexicase = breeding.selection == "lexicase"
    hall_of_fame = whole_number("hall_of_fame", hall_of_fame, least=0)
    settings = {
        "the primitive set": primitive_set.describe(),
        "the fitness": fitness.describe(primitive_set),
        "the use of lexicase": is_lexicase,
        "population_size": population_size,
        "max_depth": limits.depth,
        "max_size": limits.size,
        "minimize_size": bool(minimize_size),
        "hall_of_fame": hall_of_fame,
    }
    checkpoint, rng = _load_checkpoint(resume, settings, random_state)
    scorer = fitness.scorer(primitive_set, is_lexicase, rng)
    if checkpoint.rng_state is not None:
        rng.bit_generator.state = checkpoint.rng_state
    engine = Evolution(
        primitive_set,
        scorer,
        population_size,
        limits,
        initialisation or Initialisation(),
        breeding,
        rng,
        stop,
        checkpoint,
        history=resume.history[: checkpoint.state.generation_count] if resume else [],
        initial_trees=_read_initial_trees(initial_programs, primitive_set, population_size, limits),
        minimize_size=bool(minimize_size),
        is_multi_objective=bool(is_multi_objective),
        hall_of_fame_size=hall_of_fame,
        workers=resolve_n_jobs(n_jobs),
        keep_programs=keep_programs,
    )
    if resume is not None and (reason := engine.report().finished):
        return replace(resume, reason=_translate_reason(reason))

    def on_step(report: Report) -> bool:
        answer = callback and callback(report, engine.result("running"))
        return answer is True or answer is np.True_

    def build_result(reason: str) -> Result | None:
        if engine.state is checkpoint.state:  # no generation was finished in this call
            return resume and replace(resume, reason=reason)
        return engine.result(reason)

    try:
        reason = run(engine, stop, on_step).reason
    except Exception as error:
        vars(error)["best_so_far"] = build_result("error")
        raise
    if (result := build_result(_translate_reason(reason))) is None:
        raise KeyboardInterrupt  # nothing was scored, so there is no best to keep
    return result


def _translate_reason(reason: str) -> str:
    return "generations" if reason == "max_steps" else reason


def _load_checkpoint(
    resume: Result | None, settings: Mapping[str, Any], random_state: Any
) -> tuple[Checkpoint, np.random.Generator]:
    """Return where to start, and the generator as it was when the whole run began."""
    if resume is None:
        rng = np.random.default_rng(random_state)
        return Checkpoint(settings, deepcopy(rng)), rng
    if not isinstance(resume, Result) or resume.checkpoint is None:
        raise TypeError(f"resume must be the Result of an earlier call of evolve, not {resume!r}")
    resume.checkpoint.check_settings(settings)
    return resume.checkpoint, deepcopy(resume.checkpoint.initial_rng)


def _read_initial_trees(
    sources: Any, primitive_set: PrimitiveSet, population_size: int, limits: Limits
) -> list[Tree]:
    # A tuple that starts with a name is one program, which must not be read as several.
    is_one_program = isinstance(sources, str | Mapping) or (
        isinstance(sources, tuple) and sources[:1] in zip(primitive_set.language.functions)
    )
    if is_one_program or not isinstance(sources, Iterable):
        raise TypeError(f"initial_programs must be a list of programs, not {sources!r}")
    trees = []
    for index, source in enumerate(sources):
        if index == population_size:
            raise ValueError(f"initial_programs has more than population_size={population_size}")
        try:
            program = primitive_set.program(
                source.program if isinstance(source, Individual) else source
            )
        except (TypeError, ValueError) as error:
            error.add_note(f"It is in initial_programs[{index}].")
            raise
        if not program.fits_limits(limits):
            raise ValueError(
                f"initial_programs[{index}] has depth {program.depth} and size {program.size}, "
                f"past max_depth={limits.depth} or max_size={limits.size}"
            )
        trees.append(program.tree)
    return trees
