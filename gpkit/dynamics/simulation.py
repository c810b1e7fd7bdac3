"""Solve a fitted system to full accuracy, with adaptive steps."""

import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.integrate import LSODA

from gpkit.trees.evaluate import blank_columns, evaluate_many, workspace
from gpkit.trees.nodes import Floats, Tree

_RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE = 1e-11, 1e-14  # the latter of each state's magnitude
_MAX_MAGNITUDE, _BLOW_UP_RATIO = 1e150, 1e3
_MAX_STEPS_PER_ROW, _BASE_STEP_COUNT = 100, 200_000


class Simulation(NamedTuple):
    """A solution, which may end before the last time."""

    states: Floats  # NaN from `end_time` on
    end_time: float | None = None
    reason: str = ""  # why the solution ends there


@np.errstate(all="ignore")
def simulate_system(
    trees: Sequence[Tree],
    initial_state: Floats,
    times: Floats,
    magnitudes: Floats,
    drivers: Sequence[Callable[[float], float]] = (),
    max_step: float = np.inf,
) -> Simulation:
    """`times` is monotonic, and the solution starts at its first entry."""
    nodes, ends = np.concatenate(trees), np.cumsum([len(tree) for tree in trees])
    columns, out = blank_columns(len(trees) + len(drivers), 1), blank_columns(len(trees), 1)
    inputs, outputs, work = columns.floats[:, 0], out.floats[:, 0], workspace(len(nodes))

    def compute_rates(time: float, state: Floats) -> Floats:
        inputs[:] = [*state, *(driver(time) for driver in drivers)]
        evaluate_many(nodes, ends, columns, work, out)
        return outputs.copy()

    states = np.full((len(times), len(trees)), np.nan)
    elapsed = np.abs(times - times[0])
    row = int(np.searchsorted(elapsed, 0, "right"))
    states[:row] = initial_state
    time, state, tolerances = float(times[0]), initial_state, _ABSOLUTE_TOLERANCE * magnitudes
    solver = LSODA(
        compute_rates,
        time,
        state,
        times[-1],
        max_step=max_step,
        rtol=_RELATIVE_TOLERANCE,
        atol=tolerances,
    )
    for _ in range(_BASE_STEP_COUNT + _MAX_STEPS_PER_ROW * len(times)):
        if row == len(times):
            return Simulation(states)
        with warnings.catch_warnings(action="ignore"):  # its status says the same
            solver.step()
        if (
            solver.status == "failed"
            or solver.t == time
            or not np.abs(solver.y).max() < _MAX_MAGNITUDE
        ):
            has_grown = (
                np.abs(state) > _BLOW_UP_RATIO * np.maximum(magnitudes, np.abs(initial_state))
            ).any()
            return Simulation(
                states,
                time,
                "blows up"
                if has_grown
                else "reaches a singularity or leaves the domain of its equations",
            )
        time, state = solver.t, solver.y.copy()
        end = int(np.searchsorted(elapsed, abs(time - times[0]), "right"))
        if end > row:
            states[row:end], row = solver.dense_output()(times[row:end]).T, end
    return Simulation(states, time, "needs too many steps")
