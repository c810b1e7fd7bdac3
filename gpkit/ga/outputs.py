"""Call the user's objective and constraint functions, and check what they return."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpkit._arrays import normalize_values

_PLAIN_NUMBERS = (np.integer, float, int)


class Functions:
    """A candidate's output is a float, or a list of its objectives and then its constraints."""

    def __init__(
        self,
        objective: Callable[..., Any],
        objective_count: int,
        constraints: Callable[..., Any] | Sequence[Callable[..., Any]] | None,
        vectorized: bool,
    ) -> None:
        if not callable(objective):
            raise TypeError(f"the fitness must be a function, not {objective!r}")
        self.objective, self.objective_count = objective, objective_count
        self.vectorized = vectorized
        self.constraints: list[Any] = []
        if constraints is not None:
            self.constraints = (
                [*constraints] if isinstance(constraints, Sequence) else [constraints]
            )
            if not self.constraints or not all(map(callable, self.constraints)):
                raise TypeError(
                    f"constraints must be a function or a list of functions, not {constraints!r}"
                )
        self.is_scalar = objective_count == 1 and not self.constraints
        self._constraint_count: int | None = None

    def evaluate_candidate(self, candidate: Any) -> Any:
        if self.is_scalar:
            return read_number(self.objective(candidate))
        constraints = [
            value
            for function in self.constraints
            for value in _read_constraint_values(function(copy_candidates(candidate)))
            .ravel()
            .tolist()
        ]
        self._check_constraint_count(len(constraints))
        value = self.objective(candidate)
        if self.objective_count == 1:
            return [read_number(value), *constraints]
        objectives = read_array(value, "a fitness")
        if objectives.size != self.objective_count:
            raise ValueError(
                f"n_objectives is {self.objective_count}, but the fitness returned {value!r}"
            )
        return objectives.ravel().tolist() + constraints

    def evaluate_batch(self, candidates: Any) -> list[Any]:
        count = len(candidates)
        constraints = [
            read_constraints(function(copy_candidates(candidates)), count)
            for function in self.constraints
        ]
        objectives = read_objectives(self.objective(candidates), count, self.objective_count)
        return (np.column_stack([objectives, *constraints]) if constraints else objectives).tolist()

    def append_outputs(self, outputs: list[Any], new_outputs: list[Any]) -> None:
        """Extend `outputs`, checking that batches and workers agree on the constraint count."""
        if self.constraints:
            self._check_constraint_count(len(new_outputs[0]) - self.objective_count)
        outputs += new_outputs

    def _check_constraint_count(self, count: int) -> None:
        if self._constraint_count is None:
            self._constraint_count = count
        if count != self._constraint_count:
            raise ValueError(
                f"expected {self._constraint_count} constraint values, as for earlier candidates, "
                f"not {count}"
            )


def read_objectives(values: Any, count: int, objective_count: int) -> np.ndarray:
    """Check that there are `objective_count` real numbers for each of `count` candidates."""
    array = read_array(values, "a fitness")
    if objective_count > 1:
        if array.shape != (count, objective_count):
            raise ValueError(
                f"n_objectives is {objective_count}, so {count} candidates need fitness values of "
                f"shape {(count, objective_count)}, not {array.shape}"
            )
        return array
    if array.size != count or array.squeeze().ndim > 1:
        hint = ". For several objectives, pass n_objectives" if array.ndim == 2 else ""
        raise ValueError(
            f"expected {count} fitness values, one each, not shape {array.shape}{hint}"
        )
    return array.ravel()


def read_constraints(values: Any, count: int) -> np.ndarray:
    """Check that there is a row of constraint values for each of `count` candidates."""
    array = _read_constraint_values(values)
    if array.ndim not in (1, 2) or len(array) != count:
        raise ValueError(
            f"{count} candidates need constraint values of shape ({count},) or "
            f"({count}, number of constraints), not {array.shape}"
        )
    return array.reshape(count, -1)


def _read_constraint_values(values: Any) -> np.ndarray:
    array = np.asarray(normalize_values(values))
    if array.dtype.kind == "b":  # True would count as 1, a violation
        raise TypeError(
            "a constraint must return numbers that are at most 0 where it holds, not booleans: "
            "write a <= b as a - b"
        )
    if not array.size:
        raise ValueError("a constraint function returned no values")
    return _convert_to_floats(array, "a constraint value")


def read_array(values: Any, role: str) -> np.ndarray:
    return _convert_to_floats(np.asarray(normalize_values(values)), role)


def _convert_to_floats(array: np.ndarray, role: str) -> np.ndarray:
    if array.dtype.kind in "biuf":
        return array.astype(float)
    numbers = [read_number(value, role) for value in array.ravel().tolist()]
    return np.array(numbers, dtype=float).reshape(array.shape)


def read_number(value: Any, role: str = "a fitness") -> float:
    if isinstance(value, _PLAIN_NUMBERS) and type(value) is not np.timedelta64:
        return float(value)
    array = np.asarray(normalize_values(value))
    if array.size != 1 or array.dtype.kind not in "biufO" or not hasattr(array.item(), "__float__"):
        hint = ". For several objectives, pass n_objectives" if array.size > 1 else ""
        raise TypeError(f"{role} must be one real number, not {value!r}{hint}")
    return float(array.item())


def copy_candidates(candidates: Any) -> Any:
    """Copy containers but not the options of a `Choice`, as `decode` does."""
    if isinstance(candidates, np.ndarray):
        return candidates.copy()
    if type(candidates) is dict:
        return {
            name: value.copy() if isinstance(value, np.ndarray) else value
            for name, value in candidates.items()
        }
    return [copy_candidates(candidate) for candidate in candidates]
