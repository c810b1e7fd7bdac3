"""Find oscillations in the residuals with a periodogram: fitting alone never finds a frequency."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpkit.algebra.normal_form import ONE, Form, number
from gpkit.search.evaluator import Evaluator
from gpkit.search.library.features import LIBRARY_ROW_COUNT, FeatureLibrary
from gpkit.search.local_search.insertion_points import find_insertion_points
from gpkit.search.proposer import ProposalContext
from gpkit.trees.nodes import Floats

_MIN_ROW_COUNT, _POINT_COUNT, _PEAK_COUNT = 12, 4, 2
_VARIABLE_BIN_COUNT, _COMPOUND_BIN_COUNT = 2048, 128
_OVERSAMPLING = 3  # frequencies for each cycle over the range
_MIN_CYCLES = 0.6
_RANGE_ROW_COUNT, _RANGE_QUANTILES, _RANGE_MARGIN = 256, (0.01, 0.99), 0.05
_FREQUENCY_PENALTY, _COST_DISCOUNT = 0.02, 0.98  # prefer low frequencies and simple angles
_DAMPING_QUANTILE = 0.7  # larger derivatives are damped, or a few rows would make the spectrum


class _Peak(NamedTuple):
    power: float
    angle: int
    frequency: float


class _Periodogram:
    """Bins each angle once, so that every signal costs one FFT for each."""

    def __init__(self, evaluator: Evaluator, angles: Floats, bin_count: int) -> None:
        low, high = np.quantile(angles[:, :_RANGE_ROW_COUNT], _RANGE_QUANTILES, axis=1)
        margin = _RANGE_MARGIN * (high - low)
        self._evaluator, self._bin_count = evaluator, bin_count
        self._spans = np.where(high > low, high - low + 2 * margin, np.inf)
        positions = (angles - (low - margin)[:, None]) / self._spans[:, None] * bin_count
        self._is_inside = (positions >= 0) & (positions < bin_count)
        self._bins = np.where(self._is_inside, positions, 0).astype(int)
        self._bins += bin_count * np.arange(len(angles))[:, None]
        # A column with few values would show aliases.
        distinct_counts = (np.diff(evaluator.apply(np.sort, self._bins)) > 0).sum(axis=1)
        cycles = np.arange(bin_count) / _OVERSAMPLING
        is_resolved = (cycles > _MIN_CYCLES) & (cycles < distinct_counts[:, None] / 2)
        self._weights = np.where(is_resolved, (1 + cycles) ** -_FREQUENCY_PENALTY, 0)

    def find_peaks(self, signal: Floats) -> list[_Peak]:
        apply, bin_count = self._evaluator.apply, self._bin_count
        values = (self._is_inside * signal).ravel()
        binned = apply(np.bincount, self._bins.ravel(), values, len(self._spans) * bin_count)
        signals = binned.reshape(-1, bin_count).astype(np.float32)
        spectrum = apply(np.fft.rfft, signals, _OVERSAMPLING * bin_count)
        powers = np.abs(spectrum[:, :bin_count]) * self._weights
        frequencies = powers.argmax(axis=1) * (2 * np.pi / _OVERSAMPLING) / self._spans
        peaks = zip(powers.max(axis=1).tolist(), frequencies.tolist(), strict=True)
        return [_Peak(power, angle, frequency) for angle, (power, frequency) in enumerate(peaks)]


class _AngleSet:
    """Variables, their sums and differences, and products of their powers."""

    def __init__(self, evaluator: Evaluator, library: FeatureLibrary) -> None:
        self._evaluator, self._angles = evaluator, library.variables + library.compounds
        self.values = np.array([angle.values for angle in self._angles])
        self._variable_count = count = len(library.variables)
        self._variables = _Periodogram(evaluator, self.values[:count], _VARIABLE_BIN_COUNT)
        self._compounds = _Periodogram(evaluator, self.values[count:], _COMPOUND_BIN_COUNT)

    def find_peaks(self, signal: Floats) -> list[_Peak]:
        signal = signal / (np.abs(signal).max() + 1e-300)
        peaks = self._variables.find_peaks(signal)
        peaks += [
            p._replace(angle=p.angle + self._variable_count)
            for p in self._compounds.find_peaks(signal)
        ]
        peaks = [peak for peak in peaks if peak.power > 0]
        return sorted(peaks, key=lambda p: -p.power * _COST_DISCOUNT ** self._angles[p.angle].cost)

    def fit_sinusoid(self, peak: _Peak, multiplier: Floats, residuals: Floats) -> Form:
        radians = peak.frequency * self.values[peak.angle]
        design = multiplier * np.array([np.cos(radians), np.sin(radians)])
        a, b = self._evaluator.solve_least_squares(design, residuals).tolist()
        return self.build_sinusoid(peak, np.hypot(a, b), np.arctan2(a, b))

    def build_sinusoid(self, peak: _Peak, amplitude: float, phase: float) -> Form:
        algebra, angle = self._evaluator.algebra, self._angles[peak.angle].form
        name, lag = ("sin", 0) if self._evaluator.allows_functions("sin") else ("cos", np.pi / 2)
        radians = algebra.add(
            algebra.mul(angle, number(peak.frequency)), number(float(phase - lag))
        )
        return algebra.scale(algebra.apply(name, radians), float(amplitude))


def propose_sinusoids(context: ProposalContext) -> Iterator[Form]:
    """Add a sinusoid to the formula, or let one modulate a term."""
    evaluator, library, rows = context.evaluator, context.get_library(), slice(LIBRARY_ROW_COUNT)
    has_sinusoid = evaluator.allows_functions("sin") or evaluator.allows_functions("cos")
    if not has_sinusoid or len(evaluator.data) < _MIN_ROW_COUNT or not library.variables:
        return
    algebra, form = evaluator.algebra, evaluator.free_coefficients(context.parent.form)
    angles, points = _AngleSet(evaluator, library), find_insertion_points(evaluator, form)[0]
    weights, residuals = (values[rows] for values in evaluator.linearize_residuals(form))
    if not np.isfinite(residuals @ residuals):
        return
    for part, substitute, derivative in points[:_POINT_COUNT]:
        derivative = derivative[rows] * weights
        damping = 1 / np.hypot(
            derivative, np.quantile(np.abs(derivative), _DAMPING_QUANTILE) + 1e-300
        )
        for peak in angles.find_peaks(derivative * damping * residuals)[:_PEAK_COUNT]:
            sinusoid = angles.fit_sinusoid(peak, derivative, residuals)
            yield substitute(algebra.mul(part, algebra.add(ONE, sinusoid)) if part else sinusoid)
    # A product of two sinusoids shows in neither's spectrum, but its square shows both, doubled.
    energy = (residuals / np.abs(residuals).max()) ** 2
    energy -= energy.mean()
    for peak in angles.find_peaks(energy)[:_PEAK_COUNT]:
        radians = peak.frequency * angles.values[peak.angle]
        phase = np.pi / 2 - np.angle(energy @ np.exp(1j * radians)) / 2
        carrier = np.sin(radians / 2 + phase) * weights
        first = angles.build_sinusoid(peak._replace(frequency=peak.frequency / 2), 1.0, phase)
        for second in angles.find_peaks(carrier * residuals)[:1]:
            yield algebra.add(
                form, algebra.mul(first, angles.fit_sinusoid(second, carrier, residuals))
            )
