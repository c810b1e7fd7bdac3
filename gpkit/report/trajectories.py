"""Integrate the equations of an `ODERegressor` over the runs of a table."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gpkit.dynamics.mesh import interpolate_driver
from gpkit.estimators.groups import encode_labels
from gpkit.estimators.ode_data import (
    NamedColumns,
    check_inputs,
    check_row_count,
    read_runs,
    read_times,
    select_columns,
)
from gpkit.fitting.group_effects import UNSEEN_GROUP, Codes
from gpkit.report.model_view import ModelView
from gpkit.trees.nodes import Floats

MAX_RUN_COUNT = 24
_GRID_POINT_COUNT = 1000
_MAX_DEPARTURE = 0.1  # of a solution from the fitted states, as a fraction of each state's range


@dataclass(frozen=True)
class Run:
    """One run's rows in time order. Arrays of states have a column for each state."""

    label: str
    times: Floats
    measured: Floats  # NaN where a cell is missing or a state is unmeasured
    fitted: Floats  # at `times`
    grid: Floats
    solution: Floats  # at `grid`, from the fitted initial state
    has_departed: bool  # from the states of the fit, which `fitted` then holds
    notes: tuple[str, ...]

    @property
    def curve(self) -> tuple[Floats, Floats]:
        """The times and the states of the line through the data."""
        return (self.times, self.fitted) if self.has_departed else (self.grid, self.solution)


@dataclass(frozen=True)
class Trajectories:
    """At most `MAX_RUN_COUNT` runs, out of `run_count`."""

    model: ModelView
    runs: list[Run]
    run_count: int

    @property
    def measured_states(self) -> list[int]:
        """The indices of the states that have measurements."""
        is_measured = np.isfinite(np.vstack([run.measured for run in self.runs])).any(axis=0)
        return np.flatnonzero(is_measured).tolist()

    def collect_values(self, state: int) -> tuple[Floats, Floats]:
        """Return the measured and the fitted values of a state, where both exist."""
        pairs = np.hstack([[run.measured[:, state], run.fitted[:, state]] for run in self.runs])
        measured, fitted = pairs[:, np.isfinite(pairs).all(axis=0)]
        return measured, fitted


def simulate_runs(model: ModelView, X: Any, t: Any, trajectory: Any, inputs: Any) -> Trajectories:
    """The arguments after `model` are those of `ODERegressor.fit`."""
    values, times = select_columns(X, model.measured_names_, "X"), read_times(t)
    check_row_count(times, len(values), "t")
    measured = np.full((len(times), len(model.state_names_)), np.nan)
    measured[:, [*map(model.state_names_.index, model.measured_names_)]] = values
    row_runs, codes = _match_runs(model, trajectory, len(times))
    forcing = np.empty((len(times), 0))
    if model.input_names_:
        if inputs is None:
            raise ValueError(f"inputs is required: the fit had {', '.join(model.input_names_)}")
        forcing = select_columns(inputs, model.input_names_, "inputs", len(times))
        check_inputs(NamedColumns(forcing, model.input_names_, True), row_runs)
    states, runs = model.trajectories_, []
    indices = np.linspace(0, len(codes) - 1, min(len(codes), MAX_RUN_COUNT)).round().astype(int)
    for index in indices:
        rows = np.flatnonzero(row_runs == index)
        rows, code = rows[np.argsort(times[rows], kind="stable")], int(codes[index])
        # The fitted states belong to the training rows, in their order.
        is_training = states is not None and len(states) == len(times)
        is_training = is_training and np.array_equal(states[rows[0]], model.initial_states_[code])
        own_states = states[rows] if is_training else None
        runs.append(
            _simulate_run(model, code, times[rows], measured[rows], forcing[rows], own_states)
        )
    return Trajectories(model, runs, len(codes))


def _match_runs(model: ModelView, trajectory: Any, row_count: int) -> tuple[Codes, Codes]:
    """Return each row's run, and each run's index in `trajectory_labels_`."""
    known, (row_runs, labels) = model.trajectory_labels_, read_runs(trajectory, row_count)
    if trajectory is None:
        if len(known) > 1:
            raise ValueError(f"trajectory is required: the fit had {len(known)} runs")
        return row_runs, np.zeros(1, np.intp)
    codes = encode_labels(known, pd.Series(labels))
    if (codes == UNSEEN_GROUP).any():
        label = labels[int(codes.argmin())]
        raise ValueError(f"trajectory holds {label!r}, for which the fit has no initial state")
    return row_runs, codes


def _simulate_run(
    model: ModelView,
    code: int,
    times: Floats,
    measured: Floats,
    forcing: Floats,
    states: Floats | None,
) -> Run:
    start, label = model.time_spans_[code, 0], str(model.trajectory_labels_[code])
    if times[0] < start:
        raise ValueError(f"t = {times[0]:g} precedes the fitted initial state, at t = {start:g}")
    grid, drivers = np.union1d(np.linspace(start, times[-1], _GRID_POINT_COUNT), times), []
    for values in forcing.T:
        is_known = np.isfinite(values)
        knots, first_rows = np.unique(times[is_known], return_index=True)
        driver = interpolate_driver(knots, values[is_known][first_rows])
        drivers.append(driver(grid.clip(knots[0], knots[-1])))
    inputs = np.column_stack(drivers) if drivers else None
    with warnings.catch_warnings(record=True, action="always") as caught:
        solution = model.simulate(model.initial_states_[code], grid, inputs=inputs)
    notes = tuple(f"{str(item.message).partition('. ')[0]}." for item in caught)
    fitted, has_departed = solution[np.searchsorted(grid, times)], False
    tolerances = _MAX_DEPARTURE * np.ptp(model.ranges_, axis=0) + 1e-6 * abs(model.ranges_[1])
    if states is not None and not (np.abs(fitted - states) <= tolerances).all():
        fitted, has_departed = states, True
    return Run(label, times, measured, fitted, grid, solution, has_departed, notes)
