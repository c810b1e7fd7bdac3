"""Regression calibration: replace noisy inputs by the expected true values behind them.

On the measured values a line looks like an S, as the outermost ones are mostly errors.
"""

from dataclasses import replace

import numpy as np

from gpkit.fitting.dataset import Dataset
from gpkit.trees.nodes import Floats

_GRID_SIZE = 100
_EM_STEPS = 30  # stopping early keeps the estimated distribution smooth
_MIN_ERROR_STEPS = 1.0  # errors under a step of the grid have no visible effect


def _estimate_true_values(measured: Floats, errors: Floats) -> Floats:
    grid, step = np.linspace(measured.min(), measured.max(), _GRID_SIZE, retstep=True)
    if not (is_noisy := errors > _MIN_ERROR_STEPS * step).any() or not step:
        return measured
    likelihoods = np.exp(
        -0.5 * ((measured[:, None] - grid) / np.maximum(errors, step)[:, None]) ** 2
    )
    prior = np.ones(_GRID_SIZE)
    for _ in range(_EM_STEPS):
        prior *= (1 / (likelihoods @ prior)) @ likelihoods / len(measured)
    return np.where(is_noisy, likelihoods @ (prior * grid) / (likelihoods @ prior), measured)


def calibrate_inputs(data: Dataset) -> Dataset:
    """Formulas need no inverse transform: they are already in the true inputs."""
    if data.x_errors is None:
        return data
    return replace(
        data,
        X=np.column_stack([*map(_estimate_true_values, data.X.T, data.x_errors.T, strict=True)]),
    )
