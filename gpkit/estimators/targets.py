"""Several targets: a search for each, behind one estimator."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial, wraps
from typing import Any, cast

import numpy as np
lazy import pandas as pd
lazy from sklearn.base import clone
lazy from sklearn.utils.validation import check_array

from gpkit.expression.inputs import get_frame_labels
from gpkit.expression.names import identifiers
from gpkit.files.provenance import Provenance
lazy from gpkit.estimators.inputs import normalize_input
lazy from gpkit.estimators.measurements import Measurements
lazy from gpkit.evolve.stopping import Stop
lazy from gpkit.fitting.measurements import check_successes, read_trials

_CALLED_OFF = ("interrupted", "callback", "error")
_UNFINISHED = (*_CALLED_OFF, "checkpoint")


def has_several(y: Any) -> bool:
    shape = y.shape if hasattr(y, "shape") else np.asarray(y).shape
    return len(shape) == 2 and shape[1] > 1


def singles_of(model: Any) -> list[Any]:
    """A model for each target."""
    return getattr(model, "estimators_", [model])


def per_target[Method: Callable[..., Any]](method: Method) -> Method:
    """With several targets, give a column for each where one gives an array, and else a list."""

    @wraps(method)
    def for_each(model: Any, *arguments: Any, **options: Any) -> Any:
        if not hasattr(model, "estimators_"):
            return method(model, *arguments, **options)
        if len(model.estimators_) < len(model.targets_):
            waiting = model.targets_[len(model.estimators_)]
            raise ValueError(f"The search has not reached {waiting!r}. Go on with warm_start=True")
        results = [method(single, *arguments, **options) for single in model.estimators_]
        return np.column_stack(results) if isinstance(results[0], np.ndarray) else results

    return cast(Method, for_each)


def one_target[Method: Callable[..., Any]](method: Method) -> Method:
    @wraps(method)
    def checked(model: Any, *arguments: Any, **options: Any) -> Any:
        if hasattr(model, "estimators_"):
            name = method.__name__
            raise ValueError(f"This model has several targets. Use estimators_[k].{name} for one")
        return method(model, *arguments, **options)

    return cast(Method, checked)


def fit_each(
    model: Any, X: Any, y: Any, sample_weight: Any, measurements: Measurements, progress: Any
) -> None:
    Stop(model.max_evaluations, model.max_time)  # checks them
    targets = _columns(y)
    names, by_target = tuple(map(str, targets)), measurements.split_by_target(targets.shape)
    singles = list(getattr(model, "estimators_", []))
    if hasattr(model, "front_") or getattr(model, "targets_", names) != names:
        raise ValueError("This search was started on other targets, so it cannot go on here")
    if measurements.trials is not None:  # a later target must not fail after the first search
        for k, own in enumerate(by_target):
            check_successes(targets.iloc[:, k].to_numpy(), read_trials(own.trials, len(targets)))
    # A run that was cut short is completed; one that was finished goes on for every target.
    due = [
        k for k in range(len(names)) if k >= len(singles) or singles[k].stop_reason_ in _UNFINISHED
    ]
    due, seconds, stopped = due or list(range(len(names))), model.max_time, None

    def record(place: int, single: Any) -> None:
        singles[place : place + 1] = [single]
        adopt(model, names, singles)
        if model.checkpoint is not None:
            model.save(model.checkpoint)

    for turn, k in enumerate(due):
        single = singles[k] if k < len(singles) else clone(model)
        single.set_params(**_parameters(model, names, k))
        if stopped:  # every target still needs a formula
            single.set_params(max_evaluations=1, max_time=None, client=None)
        elif seconds is not None:
            single.set_params(max_time=max(seconds / (len(due) - turn), 1e-3))
        started, save = time.monotonic(), partial(record, k, single)
        if not (stopped and k < len(singles)):
            saver = None if model.checkpoint is None else save
            column = replace(Provenance.of(y), target=names[k]).attached_to(targets.iloc[:, k])
            compiling = single._search(X, column, sample_weight, by_target[k], progress, saver)
            seconds = seconds and seconds - (time.monotonic() - started - compiling)
        single.stop_reason_ = stopped or single.stop_reason_
        stopped = single.stop_reason_ if single.stop_reason_ in _CALLED_OFF else None
        save()


def adopt(model: Any, names: tuple[str, ...], singles: list[Any]) -> None:
    model.targets_, model.estimators_ = names, singles
    for name in ("n_features_in_", "feature_names_in_", "encoding_"):
        if hasattr(singles[0], name):
            setattr(model, name, getattr(singles[0], name))


def _columns(y: Any) -> pd.DataFrame:
    names = [str(label) for label in get_frame_labels(y) or ()]
    if len(set(names)) < len(names):
        raise ValueError("Two targets have the same name. Give each its own.")
    values = check_array(normalize_input(y), dtype=np.float64, input_name="y")
    return pd.DataFrame(values, columns=names or [f"y{k}" for k in range(values.shape[1])])


def _parameters(model: Any, names: tuple[str, ...], place: int) -> dict[str, Any]:
    parameters = clone(model).get_params() | {"checkpoint": None}
    if isinstance(model.units, Mapping):
        own = {names[place], identifiers(names)[place]}
        others = {*names, *identifiers(names)} - own
        parameters["units"] = {k: unit for k, unit in model.units.items() if str(k) not in others}
    return parameters
