"""Weighted training rows: sampling them reproducibly, and passing over them in chunks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gpkit.trees.nodes import Floats

CHUNK_ROW_COUNT = 16_384  # keeps the temporaries of a pass in the second-level cache
# Merging duplicates sorts the rows, so a larger table is sampled first.
_MAX_MERGED_ROWS, _MAX_MERGED_CELLS = 100_000, 5_000_000
# With this many rows for each value of y, equal rows occur by chance and are independent evidence.
_DISCRETE_TARGET_RATIO = 5
_MIN_UNIT_GAP_FRACTION, _MIN_OUTCOMES_PER_INPUT = 0.3, 1.3


@dataclass(frozen=True)
class Dataset:
    """Rows with weights. A row of weight 0 is ignored."""

    X: Floats
    y: Floats
    weights: Floats
    observations_per_row: float = 1.0  # above 1 where replicates were merged into weights
    min_dispersion: float = 0.0  # the known variance of a row of weight 1; 0 if it is unknown
    x_errors: Floats | None = None  # standard deviations of the leading columns of X; 0 is exact

    def __len__(self) -> int:
        return len(self.y)

    @property
    def observation_count(self) -> float:
        """The number of independent observations that the rows amount to."""
        return len(self.y) * self.observations_per_row

    def select_rows(self, rows: Any) -> Self:
        x_errors = None if self.x_errors is None else self.x_errors[rows]
        return replace(
            self, X=self.X[rows], y=self.y[rows], weights=self.weights[rows], x_errors=x_errors
        )

    def drop_rows(self, indices: Sequence[int]) -> Self:
        return self.select_rows(np.delete(np.arange(len(self)), indices)) if indices else self

    def iterate_chunks(self) -> Iterator[Self]:
        """Omit rows of weight 0, on which a formula need not be defined."""
        for start in range(0, len(self), CHUNK_ROW_COUNT):
            chunk = self.select_rows(slice(start, start + CHUNK_ROW_COUNT))
            if (has_weight := chunk.weights > 0).any():
                yield chunk if has_weight.all() else chunk.select_rows(has_weight)

    def sample_rows(self, max_row_count: int, rng: np.random.Generator | None = None) -> Dataset:
        """Draw distinct rows in random order, with duplicates merged and a mean weight of 1.

        The result does not depend on the order of the rows.
        """
        rng = rng or np.random.default_rng(0)
        indices = np.flatnonzero(self.weights)
        merge_limit = min(_MAX_MERGED_ROWS, _MAX_MERGED_CELLS // self.X.shape[1])
        if len(indices) > max(merge_limit, max_row_count):
            indices = rng.choice(indices, max_row_count, replace=False)
        distinct, totals = merge_duplicates(self.select_rows(indices))
        order = rng.permutation(len(distinct))[:max_row_count]
        weights, indices = totals[order], indices[distinct[order]]
        sample, mean_weight = self.select_rows(indices), float(weights.mean())
        # With known errors or trials, weights are not counts of rows.
        has_replicates = (
            not self.min_dispersion and _can_coincide(sample) and (weights % 1 == 0).all()
        )
        per_row = mean_weight / float(weights.min()) if has_replicates else 1.0
        dispersion = self.min_dispersion / mean_weight
        return Dataset(
            sample.X, sample.y, weights / mean_weight, per_row, dispersion, sample.x_errors
        )


@dataclass(frozen=True, kw_only=True)
class Table(Dataset):
    """All of a user's training data."""

    names: tuple[str, ...]
    has_known_errors: bool = False  # whether the weights are 1/sigma**2, with sigma known
    has_trials: bool = False  # whether y is a proportion, and the weights count its trials

    def __post_init__(self) -> None:
        if (self.has_known_errors or self.has_trials) and not self.min_dispersion:
            object.__setattr__(self, "min_dispersion", 1.0)


def merge_duplicates(data: Dataset) -> tuple[NDArray[np.intp], Floats]:
    """Return the index and total weight of each distinct row with weight, in a standard order."""
    hashes = np.zeros(len(data), np.uint64)
    for column in (*data.X.T, data.y):
        hashes ^= (column + 0.0).view(np.uint64)  # adding 0 makes -0.0 equal 0.0
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    indices = np.flatnonzero(data.weights)
    order = indices[np.argsort(hashes[indices])]
    starts = np.flatnonzero(np.append(True, np.diff(hashes[order]) != 0))
    return order[starts], np.add.reduceat(data.weights[order], starts)


def _can_coincide(distinct: Dataset) -> bool:
    """Whether the target is so coarse that independent rows would be equal by chance."""
    gaps = np.diff(np.unique(distinct.y))
    if len(gaps) < len(distinct) / _DISCRETE_TARGET_RATIO or not len(gaps):
        return True
    # Or it is rounded about as coarsely as it scatters between replicates.
    first_rows, _ = merge_duplicates(replace(distinct, y=np.zeros(len(distinct))))
    is_rounded = np.mean(gaps < (1 + 1e-6) * gaps.min()) >= _MIN_UNIT_GAP_FRACTION and len(gaps) > 2
    return bool(is_rounded) and len(distinct) >= _MIN_OUTCOMES_PER_INPUT * len(first_rows)
