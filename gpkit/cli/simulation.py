"""`gpkit predict` for differential equations: integrate them over the times of a table."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from gpkit.cli.groups import describe_missing_labels, read_group_codes
from gpkit.cli.ode import GROUP_OPTION
from gpkit.cli.reading import parse_named_numbers
from gpkit.cli.terminal import UsageError
from gpkit.estimators.ode_data import read_named_values
from gpkit.files.features import Feature, encode, format_labels, plain_encoding
from gpkit.files.messages import name_all, quoted
from gpkit.files.tables import ParsedTable
from gpkit.fitting.group_effects import UNSEEN_GROUP
from gpkit.trees.nodes import Floats

_FITTED, _MEASURED = "the fitted initial state", "the earliest row"


def list_required_features(model: Any) -> list[Feature]:
    """The time, and then the measured inputs."""
    time = model.provenance_.encoding or plain_encoding([model.provenance_.target])
    return [*time, *plain_encoding(list(model.input_names_))]


def simulate_table(
    model: Any, parsed: ParsedTable, given: dict[str, Any]
) -> tuple[dict[str, Any], Any, list[str]]:
    """A column for each state, which rows lie outside the fitted states, and notes."""
    table, names = parsed.frame, list(model.state_names_)
    time, *inputs = list_required_features(model)
    encoded, forcing = encode(table, [time]), encode(table, inputs).X.to_numpy(float)
    times, notes = encoded.X.to_numpy()[:, 0], encoded.notes
    present = plain_encoding([name for name in names if name in table])
    measured = encode(table, present).X.reindex(columns=names).to_numpy(float)
    initial = parse_named_numbers("initial_state", given.get("initial_state", []))
    initial_state = read_named_values(initial, names, "--initial")
    labels, codes = _read_runs(model, parsed)
    notes += describe_missing_labels(labels)
    states, origins = np.full(measured.shape, np.nan), dict[str, list[str]]()
    usable = np.flatnonzero(encoded.usable)
    for label, rows in pd.Series(usable).groupby(labels.to_numpy()[usable], sort=False):
        rows = rows.to_numpy()[np.argsort(times[rows], kind="stable")]
        run = _Run(model, times[rows], measured[rows], forcing[rows])
        origin, states[rows], messages = run.simulate(int(codes[rows[0]]), initial_state)
        origins.setdefault(origin, []).append(str(label))
        notes += [f"Run {quoted(label)}: {text}" if label else text for text in messages]
    for origin, runs in origins.items():
        scope = f" in the runs {name_all(runs)}" if len(origins) > 1 else ""
        notes.append(f"The solution starts from {origin}{scope}.")
    low, high = model.ranges_
    margin = 0.01 * (high - low)  # the range is known only at the fitted times
    is_outside = ((states < low - margin) | (states > high + margin)).any(axis=1)
    columns = {f"{name}_predicted": values for name, values in zip(names, states.T, strict=True)}
    return columns, is_outside, notes


def _read_runs(model: Any, parsed: ParsedTable) -> tuple[pd.Series, Any]:
    """Each row's label as text, and the index of its fitted run. A table may omit the labels."""
    table, name = parsed.frame, model.provenance_.options.get(GROUP_OPTION)
    if name in table:
        labels, codes = read_group_codes(model.trajectory_labels_, parsed, name)
        return format_labels(labels), codes
    code = 0 if len(model.trajectory_labels_) == 1 else UNSEEN_GROUP
    return pd.Series("", table.index), np.full(len(table), code)


class _Run:
    """Rows of one run, sorted by time."""

    def __init__(self, model: Any, times: Floats, measured: Floats, inputs: Floats) -> None:
        self.model, self.times, self.measured, self.inputs = model, times, measured, inputs.copy()
        for name, values in zip(model.input_names_, self.inputs.T, strict=True):
            if (is_missing := np.isnan(values)).all():
                raise ValueError(f"The input {quoted(name)} has no value in one of the runs.")
            values[is_missing] = np.interp(
                times[is_missing], times[~is_missing], values[~is_missing]
            )

    def simulate(self, code: int, initial_state: Floats) -> tuple[str, Floats, list[str]]:
        """The origin, states and warnings of the start that agrees best with the measurements."""
        model, first_time = self.model, self.times[0]
        earliest = pd.DataFrame(self.measured[self.times == first_time]).mean().to_numpy()
        is_given = ~np.isnan(initial_state)
        state, starts = np.where(is_given, initial_state, earliest), []
        if code != UNSEEN_GROUP and not is_given.any():
            fitted_time = model.time_spans_[code, 0]
            if fitted_time == first_time or not model.input_names_:  # inputs must cover the span
                starts.append((_FITTED, fitted_time, model.initial_states_[code]))
        if not np.isnan(state).any():
            starts.append(("--initial" if is_given.any() else _MEASURED, first_time, state))
        if not starts:
            unknown = np.array(model.state_names_)[np.isnan(state)].tolist()
            raise UsageError(
                f"The initial state lacks {name_all(unknown)}. Give it in the earliest row, "
                f"or as in --initial {unknown[0]}=0."
            )
        results = [(origin, *self._integrate_states(time, state)) for origin, time, state in starts]
        return min(results, key=lambda result: self._measure_error(result[1]))

    def _integrate_states(self, start_time: float, state: Floats) -> tuple[Floats, list[str]]:
        states = np.empty(self.measured.shape)
        forward = np.flatnonzero(self.times >= start_time)
        backward = np.flatnonzero(self.times < start_time)[::-1]
        with warnings.catch_warnings(record=True, action="always") as caught:
            for rows in filter(len, (forward, backward)):
                inputs = self.inputs[[rows[0], *rows]] if self.inputs.size else None
                times = np.append(start_time, self.times[rows])
                states[rows] = self.model.simulate(state, times, inputs=inputs)[1:]
        return states, [str(item.message) for item in caught if item.category is RuntimeWarning]

    def _measure_error(self, states: Floats) -> float:
        """Errors count up to the fitted range of their state, as does a missing prediction."""
        errors = np.abs(states - self.measured) / (np.ptp(self.model.ranges_, axis=0) + 1e-300)
        return float(np.square(np.fmin(errors, 1)[~np.isnan(self.measured)]).sum())
