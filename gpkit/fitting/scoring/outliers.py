"""Find rows whose errors are gross, and isolated."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
lazy from scipy.special import bdtrc

from gpkit.fitting.dataset import CHUNK_ROW_COUNT, Dataset
from gpkit.fitting.losses import Loss
from gpkit.fitting.optimization.optimizer import fit_constants
from gpkit.trees.evaluate import evaluate
from gpkit.trees.nodes import Floats, Tree, variables_of

OUTLIER_THRESHOLD = 5.0  # standard deviations
_MAD_TO_STANDARD_DEVIATION = 1.4826
_NEIGHBOUR_COUNT, _NEIGHBOUR_MARGIN = 7, 1.5  # an outlier must stand out from its neighbours too
# Gross errors of one sign among so many nearest rows are structure, unless chance explains them.
_CLUSTER_SIZES, _CLUSTER_SIGNIFICANCE = (2, 6), 0.02
_MAX_OUTLIER_FRACTION = 0.25
_TRIMMING_ROUNDS, _TRIMMING_THRESHOLD, _REFIT_ITERATIONS, _REFIT_TOLERANCE = 3, 3.0, 15, 1e-3
_NEGLIGIBLE_ERROR = 1e-3  # of the target's spread; smaller errors are never outliers


def estimate_robust_spread(errors: Floats) -> float:
    """The standard deviation, as the median magnitude implies it."""
    return _MAD_TO_STANDARD_DEVIATION * float(np.median(np.abs(errors)))


def standardize_errors(y: Floats, predicted: Floats, weights: Floats, loss: Loss) -> Floats:
    """Errors on the scale where the loss assumes equal variance; inf where undefined."""
    errors = (loss.transform_target(y) - loss.transform_target(predicted)) * np.sqrt(weights)
    return np.nan_to_num(errors, nan=np.inf, posinf=np.inf, neginf=-np.inf)


def compute_errors(tree: Tree, data: Dataset, loss: Loss) -> Floats:
    return standardize_errors(data.y, evaluate(tree, data.X), data.weights, loss)


def find_nearest_rows(X: Floats, rows: NDArray[np.intp], count: int) -> NDArray[np.intp]:
    """The `count` other rows nearest to each of `rows`, in order, by the ranks of their values."""
    indices = np.column_stack([np.unique(column, return_inverse=True)[1] for column in X.T])
    ranks = indices / np.maximum(indices.max(axis=0), 1)
    distances = (ranks**2).sum(axis=1) - 2 * ranks[rows] @ ranks.T
    distances[np.arange(len(rows)), rows] = np.inf
    if count == 1:  # several times faster
        return distances.argmin(axis=1, keepdims=True)
    nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
    return np.take_along_axis(nearest, np.take_along_axis(distances, nearest, 1).argsort(axis=1), 1)


def _compute_outlier_threshold(errors: Floats, data: Dataset, loss: Loss) -> float:
    has_weight = data.weights > 0
    target = loss.transform_target(data.y[has_weight])
    spread = estimate_robust_spread(
        (target - np.median(target)) * np.sqrt(data.weights[has_weight])
    )
    return OUTLIER_THRESHOLD * max(
        estimate_robust_spread(errors[has_weight]), _NEGLIGIBLE_ERROR * spread
    )


def find_outlying_rows(
    tree: Tree, data: Dataset, loss: Loss, known: Dataset, sample_size: int
) -> NDArray[np.intp]:
    """Find in a whole table the outliers, of which those `known` were found in a sample of it."""
    indices = np.flatnonzero(data.weights)
    if len(indices) <= sample_size:  # otherwise the size of a row's error decides alone
        keys = {
            (*row[: data.X.shape[1]], y)
            for row, y in zip(known.X.tolist(), known.y.tolist(), strict=True)
        }
        suspects = indices[np.isin(data.y[indices], known.y)]
        return suspects[[(*data.X[k].tolist(), data.y[k]) in keys for k in suspects]]
    if len(indices) > CHUNK_ROW_COUNT:
        indices = np.random.default_rng(0).choice(indices, CHUNK_ROW_COUNT)
    sample = data.select_rows(indices)
    threshold = _compute_outlier_threshold(compute_errors(tree, sample, loss), sample, loss)
    is_large = [np.abs(compute_errors(tree, c, loss)) > threshold for c in data.iterate_chunks()]
    return np.flatnonzero(data.weights)[np.concatenate(is_large)]


def _select_isolated(errors: Floats, is_large: NDArray[np.bool_], X: Floats) -> NDArray[np.intp]:
    """Where the neighbours of a row have large errors too, the formula is at fault."""
    rows = np.flatnonzero(is_large)
    nearest = find_nearest_rows(X, rows, _NEIGHBOUR_COUNT)
    local = np.median(np.abs(errors[nearest]), axis=1)
    is_isolated = np.abs(errors[rows]) > _NEIGHBOUR_MARGIN * OUTLIER_THRESHOLD * local
    is_alike = is_large[nearest] & (np.sign(errors[nearest]) == np.sign(errors[rows, None]))
    rate_elsewhere = (len(rows) - 1 - is_large[nearest].sum(axis=1)) / len(errors)
    for size in _CLUSTER_SIZES:
        chance = bdtrc(is_alike[:, :size].sum(axis=1) - 1, size, rate_elsewhere)
        is_isolated &= chance * len(rows) > _CLUSTER_SIGNIFICANCE
    return rows[is_isolated]


def find_outliers(tree: Tree, data: Dataset, loss: Loss) -> tuple[int, ...]:
    """Isolated rows that hold most of the error, found by refitting without the worst rows."""
    if len(data) < 2 * _NEIGHBOUR_COUNT + 2:
        return ()
    errors = compute_errors(tree, data, loss)
    for _ in range(_TRIMMING_ROUNDS):
        centred = errors - np.median(errors)
        is_kept = np.abs(centred) <= _TRIMMING_THRESHOLD * estimate_robust_spread(centred)
        if is_kept.all() or not is_kept.any():
            return ()
        kept = data.select_rows(is_kept)
        tree = fit_constants(
            tree, kept, loss, max_iterations=_REFIT_ITERATIONS, tolerance=_REFIT_TOLERANCE
        ).tree
        errors = compute_errors(tree, data, loss)
    is_large = np.abs(errors) > _compute_outlier_threshold(errors, data, loss)
    if not 0 < is_large.mean() <= _MAX_OUTLIER_FRACTION:
        return ()
    # A constant formula does not say which columns matter.
    rows = _select_isolated(errors, is_large, data.X[:, variables_of(tree) or slice(None)])
    others = np.delete(errors, rows)
    return tuple(rows.tolist()) if errors[rows] @ errors[rows] > others @ others else ()


def exclude_rows[Rows: Dataset](data: Rows, indices: NDArray[np.intp] | list[int]) -> Rows:
    weights = data.weights.copy()
    weights[indices] = 0
    return replace(data, weights=weights)
