"""Errors that are not independent: along an input, among replicates, or smooth in all inputs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gpkit.fitting.dataset import Dataset
from gpkit.fitting.linear.least_squares import orthonormalize, project_out
from gpkit.fitting.scoring.outliers import find_nearest_rows
from gpkit.trees.nodes import Floats

_CORRELATIONS = np.array([0.2, 0.35, 0.5, 0.6, 0.7, 0.78, 0.85, 0.9, 0.93, 0.96, 0.98, 0.995])
_MIN_SERIES_LENGTH, _MAX_SERIES_COLUMNS = 20, 32  # fewer rows cannot tell noise from signal
_MIN_CLUSTER_COUNT, _MIN_MEAN_CLUSTER_SIZE = 6, 2.5
# Residuals are smooth if their signs agree with their nearest neighbours' clearly, and often.
_SMOOTHNESS_ROW_COUNT, _MIN_SIGN_AGREEMENT, _MIN_AGREEMENT_Z_SCORE = 512, 0.2, 3.5
_KURTOSIS_TOLERANCE, _KURTOSIS_Z_SCORE = 0.3, 4


class CorrelationStructure(Protocol):
    def whiten(self, vectors: Floats, correlation: float) -> tuple[Floats, float]:
        """Decorrelate along the last axis. Also return the correlations' log-determinant."""

    def count_effective_rows(self, correlation: float) -> float:
        """How many independent rows would determine the variance as well."""


@dataclass(frozen=True, eq=False)
class SerialCorrelation:
    """First-order autoregression, in the order of a column."""

    column: int
    order: NDArray[np.intp]

    def whiten(self, vectors: Floats, correlation: float) -> tuple[Floats, float]:
        ordered, variance = vectors[..., self.order], 1 - correlation**2
        ordered[..., 1:] = (ordered[..., 1:] - correlation * ordered[..., :-1]) / math.sqrt(
            variance
        )
        return ordered, (len(self.order) - 1) * math.log(variance)

    def count_effective_rows(self, correlation: float) -> float:
        return len(self.order) * (1 - correlation**2) / (1 + correlation**2)


@dataclass(frozen=True, eq=False)
class ClusterCorrelation:
    """Rows with equal inputs share a random offset."""

    labels: NDArray[np.intp]

    def whiten(self, vectors: Floats, correlation: float) -> tuple[Floats, float]:
        sizes, within = np.bincount(self.labels), 1 - correlation
        between = within + sizes * correlation
        means = np.apply_along_axis(
            lambda vector: np.bincount(self.labels, vector) / sizes, -1, vectors
        )
        shrunk = vectors - (means * (1 - np.sqrt(within / between)))[..., self.labels]
        return shrunk / math.sqrt(within), float(
            np.log(between).sum() + (sizes - 1).sum() * math.log(within)
        )

    def count_effective_rows(self, correlation: float) -> float:
        sizes = np.bincount(self.labels)
        return len(self.labels) / (1 + (sizes.mean() - 1) * correlation**2)


class CorrelatedFit(NamedTuple):
    loss: float  # the mean square of independent errors that would be as likely
    correlation: float
    variance: float  # of one row
    whitened_jacobian: Floats


def list_structures(data: Dataset, residuals: Floats) -> Iterator[CorrelationStructure]:
    """Yield the clusters of replicates, and the series along which `residuals` correlate most."""
    series = []
    for column in range(
        min(data.X.shape[1], _MAX_SERIES_COLUMNS) * (len(data) >= _MIN_SERIES_LENGTH)
    ):
        order = np.argsort(data.X[:, column], kind="stable")
        if np.count_nonzero(np.diff(data.X[order, column])) > len(data) / 2:
            series.append(
                (residuals[order[1:]] @ residuals[order[:-1]], SerialCorrelation(column, order))
            )
    if series:
        yield max(series, key=lambda pair: pair[0])[1]
    elif data.observations_per_row == 1:  # merged replicates no longer count as rows
        labels = np.unique(data.X, axis=0, return_inverse=True)[1]
        if _MIN_CLUSTER_COUNT <= labels.max() + 1 <= len(data) / _MIN_MEAN_CLUSTER_SIZE:
            yield ClusterCorrelation(labels)


def fit_correlated(
    structure: CorrelationStructure, residuals: Floats, jacobian: Floats
) -> CorrelatedFit:
    """Linearized generalized least squares, at the correlation of the largest evidence."""
    vectors, fits = np.vstack([residuals, orthonormalize(jacobian)]), []
    degrees_of_freedom = max(len(residuals) - len(vectors) + 1, 1)
    for correlation in _CORRELATIONS.tolist():
        whitened, log_determinant = structure.whiten(vectors, correlation)
        errors, basis = project_out(orthonormalize(whitened[1:]), whitened[0]), whitened[1:]
        # The restricted likelihood: constants absorb the slow part of correlated errors.
        log_determinant += np.linalg.slogdet(basis @ basis.T)[1]
        loss = float(errors @ errors) / len(errors) * math.exp(log_determinant / degrees_of_freedom)
        fits.append((loss, correlation, float(errors @ errors) / degrees_of_freedom))
    loss, correlation, variance = min(fits)
    return CorrelatedFit(
        loss,
        correlation,
        variance,
        structure.whiten(jacobian, correlation)[0] if len(jacobian) else jacobian,
    )


def are_residuals_normal(residuals: Floats) -> bool:
    """Whether their kurtosis is about that of normal noise. An oscillation's is seldom so."""
    squares = ((residuals - residuals.mean()) / (np.abs(residuals).max() + 1e-300)) ** 2
    excess = np.mean(squares**2) / (np.mean(squares) ** 2 + 1e-300) - 3
    return bool(
        abs(excess) < _KURTOSIS_TOLERANCE + _KURTOSIS_Z_SCORE * math.sqrt(24 / len(squares))
    )


def are_residuals_smooth(X: Floats, residuals: Floats) -> bool:
    """Whether neighbouring rows, which must be in random order, have residuals of like sign."""
    rows = np.arange(min(len(X), _SMOOTHNESS_ROW_COUNT))
    if not X.shape[1] or len(rows) <= _MIN_AGREEMENT_Z_SCORE**2:
        return False
    signs = np.sign(residuals - np.median(residuals))
    agreement = float(np.mean(signs[rows] * signs[find_nearest_rows(X, rows, 1)[:, 0]]))
    return agreement > max(_MIN_SIGN_AGREEMENT, _MIN_AGREEMENT_Z_SCORE / math.sqrt(len(rows)))
