"""The whole state of a search as plain JSON data, so that it can resume exactly where it stopped.

Kernels read memory by address, so every tree and size in a stored state is validated.
"""

import base64
import math
from dataclasses import asdict, fields
from functools import partial
from typing import Any

import numpy as np

from gpkit.algebra.normal_form import shape_of
from gpkit.expression import Expression
from gpkit.fitting.likelihoods import LIKELIHOODS
from gpkit.fitting.losses import Loss
from gpkit.fitting.optimization.parameter_map import FitResult
from gpkit.fitting.scoring.evidence import ScoredExpression
from gpkit.fitting.scoring.input_noise import InputNoise
from gpkit.fitting.scoring.noise_model import NoiseModel
from gpkit.search.annealing.annealer import Annealer, AnnealerState
from gpkit.search.annealing.tasks import AnnealedFormula
from gpkit.search.annealing.workspace import MAX_FORMULA_SIZE
from gpkit.search.archive import SIZE_BANDS, ArchiveEntry
from gpkit.search.checkpoint_migrations import STATE_VERSION, State, migrate_state
from gpkit.search.engine import IslandModel
from gpkit.search.epochs import WorkSplit
from gpkit.search.evaluator import MAX_EXTRA_NODES
from gpkit.search.exploration import Exploration
from gpkit.search.front_snapshot import MAX_SNAPSHOT_SIZE, FrontSnapshot
from gpkit.search.islands.island import Island
from gpkit.search.library.templates import TARGET_TRANSFORMS
from gpkit.search.problem import Problem
from gpkit.search.relations.scanner import ScannerState
from gpkit.search.settings import Settings
from gpkit.search.solver.schedule import Schedule
from gpkit.search.solver.solver import Solver
from gpkit.search.transforms.standardization import Standardization
from gpkit.trees.nodes import Tree, tree_of


class _TreeCodec:
    """Writes and reads trees over a problem's columns."""

    def __init__(self, problem: Problem) -> None:
        self._names = [f"x{column}" for column in range(problem.feature_count)]
        self._python = [
            operator for body in problem.custom_operators for operator in body.python_operators
        ]

    def encode(self, tree: Tree) -> str:
        return Expression(tree, self._names).postfix()

    def decode(self, text: str, min_size: int = 1, max_size: float = math.inf) -> Tree:
        tree = Expression.from_postfix(text, self._names, self._python).tree
        if not min_size <= len(tree) <= max_size:
            raise ValueError("a tree has an impossible size")
        return tree


def _encode_losses(values: Any) -> list[float | None]:
    return [float(value) if value < math.inf else None for value in values]


def _decode_losses(values: list[float | None]) -> list[float]:
    return [math.inf if value is None else float(value) for value in values]


def _encode_rng(rng: np.random.Generator) -> list[str]:
    """As text: other JSON readers would round such long numbers."""
    state = rng.bit_generator.state
    return [*map(str, (*state["state"].values(), state["has_uint32"], state["uinteger"]))]


def _restore_rng(rng: np.random.Generator, texts: list[str]) -> None:
    state, increment, has_spare, spare = map(int, texts)
    numbers = {"state": {"state": state, "inc": increment}, "has_uint32": has_spare}
    rng.bit_generator.state = {**rng.bit_generator.state, **numbers, "uinteger": spare}


def _encode_noise(noise: NoiseModel, codec: _TreeCodec) -> list[Any]:
    state = [noise.loss.name, noise.loss.parameter, list(noise.outliers)]
    if input_noise := noise.input_noise:
        state += [codec.encode(tree_of(input_noise.reference)), input_noise.target_variance]
    return state


def _decode_noise(state: list[Any], codec: _TreeCodec) -> NoiseModel:
    name, parameter, outliers, *extra = state
    if name not in LIKELIHOODS:
        raise ValueError("the loss is unknown")
    input_noise = (
        InputNoise(tuple(codec.decode(extra[0]).tolist()), float(extra[1])) if extra else None
    )
    return NoiseModel(Loss(name, float(parameter)), tuple(map(int, outliers)), input_noise)


def _export_solver(solver: Solver) -> State:
    codec, archive = _TreeCodec(solver.problem), solver.archive

    def encode_candidate(candidate: ScoredExpression) -> list[Any]:
        return [codec.encode(candidate.tree), candidate.loss, candidate.complexity, candidate.score]

    return {
        "subsolver": solver.subsolver and _export_solver(solver.subsolver),
        "noise": _encode_noise(solver.noise, codec),
        "rng": _encode_rng(solver.rng),
        "schedule": asdict(solver.schedule),
        "pending_work": solver.evaluator.work,
        "has_library": solver.library is not None,
        "immigrants": [[codec.encode(result.tree), result.loss] for result in solver.immigrants],
        "best_by_size": [*map(encode_candidate, archive.best_by_size.values())],
        "entries": [
            [encode_candidate(entry.candidate), sorted(entry.applied_proposers), entry.is_polished]
            for entry in archive.entries.values()
        ],
    }


def _decode_schedule(state: State, feature_count: int) -> Schedule:
    default = Schedule()
    schedule = Schedule(*(type(getattr(default, f.name))(state[f.name]) for f in fields(default)))
    work = np.array([*schedule.work_by_band, *schedule.work_by_proposer.values()], float)
    has_valid_columns = {*schedule.columns, *schedule.favoured_columns} <= set(range(feature_count))
    if not (has_valid_columns and work.ndim == 1 and len(schedule.work_by_band) == len(SIZE_BANDS)):
        raise ValueError("the solver's schedule is inconsistent")
    return schedule


def _restore_solver(solver: Solver, state: State) -> None:
    solver.set_noise_model(_decode_noise(state["noise"], _TreeCodec(solver.problem)))
    if solver.subsolver:
        _restore_solver(solver.subsolver, state["subsolver"])
    evaluator, archive, codec = solver.evaluator, solver.archive, _TreeCodec(solver.problem)

    def decode_candidate(text: str, *numbers: float) -> ScoredExpression:
        tree = codec.decode(text, max_size=solver.problem.max_size + MAX_EXTRA_NODES)
        loss, complexity, score = map(float, numbers)
        return ScoredExpression(evaluator.convert_to_form(tree), tree, loss, complexity, score)

    candidates = [decode_candidate(*item) for item in state["best_by_size"]]
    archive.best_by_size, archive.entries = {len(c.tree): c for c in candidates}, {}
    for item, applied_proposers, is_polished in state["entries"]:
        candidate = decode_candidate(*item)
        log_error = evaluator.scorer.compute_log_error(candidate.loss)
        entry = ArchiveEntry(
            candidate, log_error, set(map(str, applied_proposers)), bool(is_polished)
        )
        archive.entries[shape_of(candidate.form)] = entry
    if not (archive.best_by_size and archive.entries):
        raise ValueError("the solver's archive is empty")
    solver.schedule = _decode_schedule(state["schedule"], solver.problem.feature_count)
    solver.immigrants = [
        FitResult(codec.decode(text), float(loss)) for text, loss in state["immigrants"]
    ]
    _restore_rng(solver.rng, state["rng"])
    solver.library = None
    if state["has_library"]:
        solver.get_library()
    evaluator.work = float(state["pending_work"])
    if state.get("has_stale_scores"):
        archive.rescore_candidates()


def _export_island(island: Island, codec: _TreeCodec) -> State:
    population, state = island.population, island.state
    scores = population.losses, population.screening_losses, population.loss_ratios
    return {
        "rng": _encode_rng(state.rng),
        "ticks": [state.granted_ticks, state.used_ticks],
        "favoured_columns": island.favoured_columns,
        "immigrants": [*map(codec.encode, state.immigrants)],
        "emigrated_losses": _encode_losses(island.emigrated_losses),
        "shape_hashes": base64.b64encode(population.shape_hashes.astype("<u2").tobytes()).decode(),
        "trees": [
            [k, codec.encode(island.get_tree(k))] for k in np.flatnonzero(population.sizes).tolist()
        ],
        "scores": [*map(_encode_losses, scores)],
    }


def _restore_island(island: Island, state: State, codec: _TreeCodec) -> None:
    population = island.population
    sizes = population.head_size + 1, population.trees.shape[1]
    for slot, text in state["trees"]:
        if not island.can_breed_from(tree := codec.decode(text, *sizes)):
            raise ValueError("a tree cannot be bred from")
        population.trees[slot, : len(tree)], population.sizes[slot] = tree, len(tree)
    arrays = (
        population.losses,
        population.screening_losses,
        population.loss_ratios,
        island.emigrated_losses,
    )
    for array, values in zip(arrays, [*state["scores"], state["emigrated_losses"]], strict=True):
        array[:] = _decode_losses(values)
    population.shape_hashes[:] = np.frombuffer(base64.b64decode(state["shape_hashes"]), "<u2")
    island.immigrate([codec.decode(text, *sizes) for text in state["immigrants"]])
    granted_ticks, used_ticks = state["ticks"]
    island.state.granted_ticks, island.state.used_ticks = float(granted_ticks), int(used_ticks)
    island.favour_columns(list(state["favoured_columns"]))
    _restore_rng(island.state.rng, state["rng"])


def _export_annealer(annealer: Annealer, codec: _TreeCodec) -> State:
    def encode_formulas(formulas: list[AnnealedFormula]) -> list[Any]:
        return [
            [codec.encode(f.tree), f.transform, *_encode_losses([-f.log_error])] for f in formulas
        ]

    state = annealer.state
    return {
        "work": [state.granted_work, state.chain_count],
        "pool": encode_formulas(state.pool),
        "arrivals": encode_formulas(state.arrivals),
    }


def _decode_annealer(state: State, problem: Problem) -> AnnealerState:
    decode_tree = partial(_TreeCodec(problem).decode, max_size=MAX_FORMULA_SIZE)
    transforms = {template.text: template.text for template in TARGET_TRANSFORMS}

    def decode_formulas(items: list[Any]) -> list[AnnealedFormula]:
        return [
            AnnealedFormula(decode_tree(text), transforms[name], -_decode_losses([gain])[0])
            for text, name, gain in items
        ]

    granted_work, chain_count = state["work"]
    return AnnealerState(
        float(granted_work),
        int(chain_count),
        decode_formulas(state["pool"]),
        decode_formulas(state["arrivals"]),
    )


def _export_exploration(exploration: Exploration, codec: _TreeCodec) -> State:
    (trees, columns), scans = (
        exploration.snapshot,
        exploration.scanner and exploration.scanner.state,
    )
    return {
        "annealer": _export_annealer(exploration.annealer, codec),
        "scanner": scans
        and [scans.remaining_work, scans.scan_count, [*map(codec.encode, scans.arrivals)]],
        "snapshot": [[*map(codec.encode, trees)], columns],
    }


def _restore_exploration(exploration: Exploration, state: State, problem: Problem) -> None:
    codec, (texts, columns) = _TreeCodec(problem), state["snapshot"]
    if not set(columns) <= set(range(problem.feature_count)):
        raise ValueError("the snapshot's columns do not exist")
    trees = [codec.decode(text, max_size=MAX_SNAPSHOT_SIZE) for text in texts]
    exploration.snapshot = FrontSnapshot(trees, [*map(int, columns)])
    exploration.annealer.state = _decode_annealer(state["annealer"], problem)
    if exploration.scanner and state["scanner"]:
        remaining_work, scan_count, arrivals = state["scanner"]
        exploration.scanner.state = ScannerState(
            float(remaining_work), int(scan_count), [*map(codec.decode, arrivals)]
        )


def _export_settings(settings: Settings) -> list[Any]:
    loss = [settings.loss.name, settings.loss.parameter, settings.infers_noise]
    return [list(settings.functions), settings.max_size, settings.n_islands, *loss, settings.digest]


def export_state(engine: IslandModel) -> State:
    codec = _TreeCodec(engine.solver.problem)
    return {
        "version": STATE_VERSION,
        "settings": _export_settings(engine.settings),
        "evaluations": [engine.granted_evaluations, engine.next_barrier],
        "next_migration": engine.next_migration,
        "split": list(engine.split),
        "exploration": engine.exploration and _export_exploration(engine.exploration, codec),
        "best_losses": _encode_losses(engine.best_losses),
        "stagnant_epochs": list(engine.stagnant_epochs),
        "sent_losses": [list(pair) for pair in engine.sent_losses.items()],
        "island_noise": _encode_noise(engine.island_noise, codec),
        "solver": _export_solver(engine.solver),
        "islands": [_export_island(island, codec) for island in engine.islands],
    }


def restore_state(engine: IslandModel, state: State) -> bool:
    """Put a new engine in a stored state, unless that was reached under other settings."""
    state = migrate_state(state)
    if (state.get("version"), state.get("settings")) != (
        STATE_VERSION,
        _export_settings(engine.settings),
    ):
        return False
    problem, island_count = engine.solver.problem, len(engine.islands)
    engine.island_noise = _decode_noise(state["island_noise"], _TreeCodec(problem))
    engine.standardization = Standardization(problem.apply_noise_model(engine.island_noise))
    for island, stored in zip(engine.islands, state["islands"], strict=True):
        island.restart(engine.standardization, keeps_front=False)
        _restore_island(island, stored, _TreeCodec(problem))
    _restore_solver(engine.solver, state["solver"])
    engine.granted_evaluations, engine.next_barrier = granted, barrier = [
        *map(int, state["evaluations"])
    ]
    engine.next_migration, engine.split = (
        int(state["next_migration"]),
        WorkSplit(*map(float, state["split"])),
    )
    if engine.exploration and state["exploration"]:
        _restore_exploration(engine.exploration, state["exploration"], problem)
    engine.best_losses = np.reshape(_decode_losses(state["best_losses"]), island_count).tolist()
    engine.stagnant_epochs = np.array(state["stagnant_epochs"], int).reshape(island_count).tolist()
    engine.sent_losses = {int(size): float(loss) for size, loss in state["sent_losses"]}
    are_whole_shares = (
        barrier % engine.settings.share_count == granted % engine.settings.share_count == 0
    )
    split = engine.split
    is_valid_split = 0 < split.solver <= 1 and 0 < split.islands <= 1 and 0 <= split.scans <= 1
    if not (are_whole_shares and 0 <= granted <= barrier and barrier and is_valid_split):
        raise ValueError("the counts of work do not fit together")
    return True
