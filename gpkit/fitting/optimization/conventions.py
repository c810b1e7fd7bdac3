"""Among parameter values that fit equally well, choose those that users expect."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from gpkit.fitting.optimization.local_fit import LocalFitter, is_lower
from gpkit.fitting.optimization.waves import Wave, find_waves
from gpkit.trees.nodes import Floats

_ROUNDING_MARGIN = 1e6  # on the loss floor: a shifted angle of many cycles rounds differently
_MAX_SORTED_PARAMETERS = 6  # each pair of them is tried


def choose_conventional_values(
    fitter: LocalFitter, values: Floats, is_unknown: NDArray[np.bool_]
) -> Floats:
    """Prefer positive values, phases within half a cycle of 0, and rates in ascending order."""
    problem, is_per_group = fitter.problem, fitter.problem.parameter_map.per_group_mask
    waves = {wave.phase: wave for wave in find_waves(problem) if wave.phase is not None}
    has_sign = np.array([j not in waves for j in range(len(is_unknown))])
    parameters = np.flatnonzero(is_unknown & ~fitter.is_linear & has_sign).tolist()

    def choose_trial(trials: list[Floats], parameter: int) -> Floats:
        """Take the first trial with the fewest negative values, of those that fit as well."""
        solved, losses = fitter.evaluate_trials(np.array([*trials, values]), parameter)
        # A negative width or rate is stranger than any number of negative amplitudes.
        costs: Floats = (solved < 0) @ (has_sign * np.where(fitter.is_linear, 1.0, len(has_sign)))
        if not is_per_group[parameter]:
            costs = costs.sum(axis=1, keepdims=True)
        is_worse = is_lower(losses[-1] + _ROUNDING_MARGIN * fitter.loss_floor, losses)
        choices = np.where(is_worse, np.inf, costs).argmin(axis=0)
        is_changed = (choices < len(trials))[:, None]
        return np.where(is_changed, solved[choices, np.arange(len(values))], values)

    for parameter in parameters:
        if (values[:, parameter] < 0).any():
            trials = _mirror_parameter(parameter, list(waves.values()), values)
            values = choose_trial(list(trials), parameter)
    for first, second in combinations(parameters[:_MAX_SORTED_PARAMETERS], 2):
        if is_per_group[first] == is_per_group[second]:
            ascending, descending = values.copy(), values.copy()
            ascending[:, [first, second]] = np.sort(values[:, [first, second]])
            descending[:, [second, first]] = ascending[:, [first, second]]
            values = choose_trial([ascending, descending], first)
    for phase, wave in waves.items():
        if is_unknown[phase]:
            values = choose_trial(_shift_phase(wave, problem.data.X, values), phase)
    return values


def _shift_phase(wave: Wave, X: Floats, values: Floats) -> list[Floats]:
    """Return the two phases nearest to 0 that differ from the current by half cycles."""
    nearest = wave.wrap_phase(X, values, 0.5)
    opposite = nearest.copy()
    half_periods = wave.compute_phase_periods(X, values) / 2
    opposite[:, wave.phase] -= np.copysign(half_periods, nearest[:, wave.phase])
    return [nearest, opposite]


def _mirror_parameter(parameter: int, waves: list[Wave], values: Floats) -> Iterator[Floats]:
    """Yield the parameter negated: alone, and with the phases whose frequency it is."""
    phases = [wave.phase for wave in waves if wave.frequency == parameter]
    for negated in ([parameter], [parameter, *phases]):
        yield np.where([j in negated for j in range(values.shape[1])], -values, values)
