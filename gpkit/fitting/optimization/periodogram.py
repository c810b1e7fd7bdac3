"""The strongest frequencies of a series that may be unevenly sampled."""

import math
from functools import cache

import numpy as np
lazy from threadpoolctl import ThreadpoolController

from gpkit.trees.nodes import Floats

_OVERSAMPLING = 8  # frequencies for each cycle over the span
# Uneven samples resolve frequencies far above their mean rate.
_MAX_CYCLES_PER_ROW, _MAX_CYCLES = 20, 10_000
_GRID_TOLERANCE = 1e-3  # of the smallest gap
_MIN_WAVE_VARIANCE = 1e-9  # a wave that the samples see as constant explains nothing


@cache
def _get_thread_controller() -> ThreadpoolController:
    return ThreadpoolController()


def _sum_waves(phases: Floats, amplitudes: Floats, count: int) -> np.ndarray:
    """Return sum(amplitude * exp(i*j*phase)) for j from 1 to `count`, for each row of amplitudes.

    Splitting j into a coarse and a fine part turns this into one matrix product.
    """
    size = math.isqrt(count) + 1
    steps = np.outer(np.arange(size), phases)
    with _get_thread_controller().limit(limits=1, user_api="blas"):  # threads would only spin
        sums = (amplitudes[:, None] * np.exp(1j * size * steps)) @ np.exp(1j * steps).T
    return sums.reshape(len(amplitudes), -1)[:, 1 : count + 1]


@np.errstate(all="ignore")
def find_peak_frequencies(x: Floats, y: Floats, peak_count: int) -> Floats:
    """Return angular frequencies, the strongest first, by Lomb-Scargle with a floating mean."""
    positions = np.unique(x)
    if len(positions) < 2 or not np.isfinite(span := positions[-1] - positions[0]):
        return np.ones(1)
    gaps = np.diff(positions)
    multiples, cycles = gaps / gaps.min(), min(_MAX_CYCLES_PER_ROW * len(gaps), _MAX_CYCLES)
    if np.abs(multiples - multiples.round()).max() < _GRID_TOLERANCE:
        cycles = min(cycles, span / gaps.min() / 2)  # on a grid, higher frequencies are aliases
    count, step = math.ceil(cycles * _OVERSAMPLING), 2 * math.pi / (_OVERSAMPLING * span)
    phases, shares = step * (x - positions[0]), np.full(len(x), 1 / len(x))
    centred = np.nan_to_num((y - y.mean()) / y.std())
    mean, product = _sum_waves(phases, np.array([shares, shares * centred]), count)
    variance = 1 - np.abs(mean) ** 2
    pseudovariance = _sum_waves(2 * phases, shares[None], count)[0] - mean**2
    explained = variance * np.abs(product) ** 2 - (pseudovariance.conj() * product**2).real
    power = explained / np.maximum(variance**2 - np.abs(pseudovariance) ** 2, _MIN_WAVE_VARIANCE)
    padded = np.concatenate([[-math.inf], power, [-math.inf]])
    peaks = np.flatnonzero((power >= padded[:-2]) & (power > padded[2:]))
    peaks = peaks[np.argsort(-power[peaks])[:peak_count]]
    below, above = power[peaks] - padded[peaks], power[peaks] - padded[peaks + 2]
    return step * (1 + peaks + np.nan_to_num((below - above) / (2 * (below + above))))  # parabola
