"""Validate the error bars and trials that `fit` is given, and add them to the table."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpkit.estimators.inputs import normalize_input
from gpkit.expression.inputs import numbers
from gpkit.fitting.dataset import Table
from gpkit.fitting.measurements import MAX_ERROR, check_successes, read_input_errors, read_trials
from gpkit.trees.nodes import Floats

MIN_ROW_COUNT = 2
_DIGEST_CHUNK_ROW_COUNT = 65_536  # a copy of all rows would double the memory
_LOSSES_FOR_TRIALS = ("auto", "binomial")


@dataclass(frozen=True)
class Measurements:
    """The arguments of `fit` with these names, as the user gave them."""

    y_error: Any = None
    x_error: Any = None
    trials: Any = None

    def apply_to_table(self, table: Table, loss: object) -> Table:
        if (row_count := np.count_nonzero(table.weights)) < MIN_ROW_COUNT:
            raise ValueError(
                f"Too few rows: found {row_count} sample with a positive weight, "
                f"and a search needs at least {MIN_ROW_COUNT}"
            )
        if self.trials is not None:
            if self.y_error is not None:
                raise ValueError("Give trials or y_error, not both: trials determine the errors")
            if loss not in _LOSSES_FOR_TRIALS:
                raise ValueError(f"loss must be 'auto' when trials are given, not {loss!r}")
            check_successes(table.y, trials := read_trials(self.trials, len(table)))
            weights = table.weights * trials
            table = replace(table, y=table.y / trials, weights=weights, has_trials=True)
        if self.y_error is not None:
            weights = table.weights * compute_error_weights(self.y_error, len(table))
            table = replace(table, weights=weights, has_known_errors=True)
        if self.x_error is not None:
            table = replace(
                table, x_errors=read_input_errors(self.x_error, table.names, len(table))
            )
        return table

    def split_by_target(self, shape: tuple[int, int]) -> list[Measurements]:
        """Return one for each column of a 2-D `y` of this `shape`."""
        errors = _split_columns(self.y_error, "y_error", shape)
        trials = _split_columns(self.trials, "trials", shape)
        return [replace(self, y_error=e, trials=t) for e, t in zip(errors, trials, strict=True)]


def compute_error_weights(y_error: Any, row_count: int) -> Floats:
    errors = numbers(y_error, "y_error")
    is_valid = (errors > 1 / MAX_ERROR) & (errors < MAX_ERROR)
    if errors.shape not in ((), (row_count,)) or not is_valid.all():
        raise ValueError(
            f"y_error must be a positive number, or one for each of the {row_count} rows"
        )
    return np.broadcast_to(errors**-2.0, row_count)


def compute_data_digest(table: Table, codes: Any = None) -> str:
    """Trials, input errors and groups count only if given, so older checkpoints still match."""
    digest = hashlib.sha256(repr(table.names).encode())
    optional = (array for array in (table.x_errors, codes) if array is not None)
    for array in (table.X, table.y, table.weights, *optional):
        for start in range(0, len(array), _DIGEST_CHUNK_ROW_COUNT):
            digest.update(np.ascontiguousarray(array[start : start + _DIGEST_CHUNK_ROW_COUNT]).data)
    if table.has_trials:
        digest.update(b"trials")
    return digest.hexdigest()


def _split_columns(values: Any, name: str, shape: tuple[int, int]) -> list[Any]:
    if np.ndim(values) < 2:
        return [values] * shape[1]
    if np.shape(values) != shape:
        raise ValueError(f"{name} must have one value for each row, or the shape of y, {shape}")
    return list(np.asarray(normalize_input(values)).T)
