"""Check the arguments of an `ODERegressor` against its data, and convert them for the engine."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpkit.constraints.guesses import is_constant_name
from gpkit.dynamics.equations import MAX_STATE_COUNT, assign_equations, parse_system
from gpkit.dynamics.mesh import Indices, Mesh, create_mesh
from gpkit.dynamics.system import System
from gpkit.estimators.ode_data import (
    NamedColumns,
    check_coverage,
    check_inputs,
    check_row_count,
    read_columns,
    read_named_values,
    read_runs,
    read_times,
)
from gpkit.evolve.stopping import Stop
from gpkit.expression.inputs import no_such_column
from gpkit.trees.nodes import Floats

TIME_NAME = "t"
_MIN_SEARCH_POINT_COUNT, _MIN_GIVEN_POINT_COUNT = 6, 2


class TrainingData(NamedTuple):
    mesh: Mesh
    row_nodes: Indices  # the node of the mesh for each row
    columns: NamedColumns  # the measured states
    run_labels: list[Any]
    label_column: str
    state_names: tuple[str, ...]
    input_names: tuple[str, ...]
    names: tuple[str, ...]  # the states, the inputs and perhaps time
    equations: dict[str, str] | None  # the given right-hand sides, by state


def read_training_data(model: Any, X: Any, t: Any, trajectory: Any, inputs: Any) -> TrainingData:
    _check_arguments(model)
    columns, times = read_columns(X, "X", "x"), read_times(t)
    check_row_count(times, len(columns.values), "t")
    runs, labels = read_runs(trajectory, len(times))
    forcing = NamedColumns(np.empty((len(times), 0)), (), False)
    if inputs is not None:
        check_inputs(forcing := read_columns(inputs, "inputs", "u"), runs)
    texts = (
        None
        if model.equations is None
        else assign_equations(model.equations, columns.names, model.order)
    )
    state_names = _name_states(model, list(texts or columns.names), forcing.names)
    names = (*state_names, *forcing.names, *[TIME_NAME] * model.use_time)
    _check_measurements(model, columns, times, runs)
    values = np.full((len(times), len(state_names)), np.nan)
    values[:, [*map(state_names.index, columns.names)]] = columns.values
    drivers = np.column_stack([forcing.values, *[times] * model.use_time])
    mesh, row_nodes = create_mesh(values, times, runs, drivers)
    label_column = getattr(trajectory, "name", None) or "trajectory"
    return TrainingData(
        mesh, row_nodes, columns, labels, label_column, state_names, forcing.names, names, texts
    )


def _check_arguments(model: Any) -> None:
    Stop(model.max_evaluations, model.max_time)  # validates them
    if isinstance(model.order, bool | float) or model.order not in (1, 2):
        raise ValueError(f"order must be 1 or 2, not {model.order!r}")
    if not isinstance(model.use_time, bool | np.bool_):
        raise ValueError(f"use_time must be True or False, not {model.use_time!r}")
    for name in ("start", "initial_state") if model.equations is None else ():
        if getattr(model, name) is not None:
            raise ValueError(f"{name} applies only to given equations")
    if model.equations is not None and model.guesses is not None:
        raise ValueError("guesses start a search, so they cannot be combined with equations")


def _name_states(model: Any, positions: list[str], input_names: Sequence[str]) -> tuple[str, ...]:
    if len(positions) > MAX_STATE_COUNT:
        raise ValueError(f"There are {len(positions)} states; the limit is {MAX_STATE_COUNT}")
    states = (*positions, *(f"{name}_dot" for name in positions if model.order == 2))
    [(name, count)] = Counter([*states, *input_names, *[TIME_NAME] * model.use_time]).most_common(1)
    if count > 1:
        raise ValueError(f"{name!r} names more than one state, velocity, input or time. Rename it")
    return states


def _check_measurements(model: Any, columns: NamedColumns, times: Floats, runs: Any) -> None:
    if model.equations is None:
        return check_coverage(columns, times, runs, _MIN_SEARCH_POINT_COUNT + model.order - 1)
    # Given equations can do without some columns, so the fullest one decides.
    index = int(np.isnan(columns.values).sum(axis=0).argmin())
    fullest = NamedColumns(columns.values[:, [index]], (columns.names[index],), True)
    check_coverage(fullest, times, runs, _MIN_GIVEN_POINT_COUNT)


def read_given_system(
    model: Any, texts: dict[str, str], data: TrainingData
) -> tuple[System, list[str], Floats, Floats]:
    """Return the system, the names and starts of its constants, and the known initial state."""
    mesh, names = data.mesh, data.names
    system, constants = parse_system(list(texts.values()), names, model.order)
    if TIME_NAME in constants:
        raise ValueError("The equations use t. Set use_time=True, or rename the constant")
    start = read_named_values(model.start, constants, "start")
    known = read_named_values(model.initial_state, names[: mesh.state_count], "initial_state")
    unknown_count = (
        len(constants) + np.isnan(known[mesh.measured_states]).sum() * mesh.is_start.sum()
    )
    if mesh.counts.sum() < unknown_count:
        raise ValueError(
            f"Too few points: {mesh.counts.sum():.0f} measurements cannot determine "
            f"{unknown_count} constants and initial values"
        )
    return system, constants, start, known


def read_guesses(model: Any, names: Sequence[str], state_count: int) -> list[System]:
    if not isinstance(guesses := model.guesses or [], list | tuple):
        raise ValueError("guesses must be a list of systems, such as [['a*x1', '-b*x0']]")
    systems, positions = [], names[: state_count // model.order]
    for guess in guesses:
        texts = assign_equations(
            [guess] if isinstance(guess, str) else guess, positions, model.order
        )
        if len(texts) > len(positions):
            raise no_such_column(min(texts.keys() - positions), positions)
        system, constants = parse_system(
            [texts[name] for name in positions], names, model.order, fixes_numbers=False
        )
        for name in constants:
            if not is_constant_name(name, False):
                raise no_such_column(name, names)
        systems.append(system)
    return systems
