"""Sequential experimental design: the rows that best discriminate between forms.

Each form is linearized in its constants. A chosen row conditions those constants, so a difference
that refitting would absorb earns nothing, and the next row goes where the forms still differ.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
lazy from scipy.stats import rankdata

from gpkit.expression import Expression
from gpkit.fitting.alternatives import PredictiveComponent
from gpkit.fitting.predictive import compute_noise_ratio
from gpkit.trees.jacobian import jacobian
from gpkit.trees.nodes import Floats, variables_of

_MAX_FORM_COUNT = 10
_CANDIDATE_COUNT, _MAX_CANDIDATE_CELLS = 4096, 4_000_000
_BOUNDARY_PROBABILITY = 0.2  # for each bound of each column; optimal designs favour the boundary
_LOGARITHMIC_RATIO = 20  # a positive range this wide is also sampled evenly in its logarithm
_CANDIDATE_DIGITS = 3
_ESTIMATION_WEIGHT = 1e-6  # estimating the constants decides only where the forms agree
# Rows within about this fraction of the candidates from a chosen row lose this much of their gain.
_REPULSION_RADIUS, _REPULSION = 0.03, 0.999
_MIN_RELATIVE_SCALE, _TINY, _MAX_STANDARDIZED = 1e-12, 1e-150, 1e50


@dataclass(frozen=True)
class IndicatorGroup:
    """Columns that together encode one label, and the rows of values that they can take."""

    columns: list[int]
    levels: Floats


@dataclass
class _Contrast:
    """Two forms' difference and its derivatives by whitened constants, in units of the noise."""

    weight: float
    difference: Floats
    derivatives: Floats
    separation: float = 0.0  # the squared Mahalanobis distance over the rows chosen so far

    def compute_variances(self) -> Floats:
        return 1 + np.einsum("ij,ij->i", self.derivatives, self.derivatives)

    def compute_gains(self) -> Floats:
        """The logarithm moves effort on to the pairs that are not yet separated."""
        increments = self.difference**2 / self.compute_variances()
        return self.weight * np.log1p(increments / (1 + self.separation))

    def condition_on(self, row: int) -> None:
        own, difference = self.derivatives[row], float(self.difference[row])
        variance, covariances = 1 + float(own @ own), self.derivatives @ own
        self.separation += difference**2 / variance
        self.difference = self.difference - covariances * (difference / variance)
        self.derivatives = self.derivatives - np.outer(
            covariances, own / (variance + variance**0.5)
        )


@np.errstate(all="ignore")
def suggest_rows(
    components: Sequence[PredictiveComponent],
    bounds: Floats,
    row_count: int,
    groups: Sequence[IndicatorGroup] = (),
) -> Floats:
    """Return rows between `bounds[0]` and `bounds[1]`, the most informative first."""
    forms = _merge_components(components)
    used = sorted({column for form in forms for column in variables_of(form.expression.tree)})
    used = used or list(range(bounds.shape[1]))  # a constant is tested by spreading the rows
    candidates = _sample_candidates(bounds, groups, used)
    candidates = candidates[np.isfinite(forms[0].expression.evaluate(candidates))]
    if not len(candidates):
        raise ValueError("The formula is undefined everywhere within the bounds")
    estimation, *contrasts = _create_contrasts(forms, candidates)
    ranks = rankdata(candidates[:, used], axis=0) / len(candidates)
    penalties, chosen = np.zeros(len(candidates)), []
    for _ in range(row_count):
        gains = estimation.weight * np.log(estimation.compute_variances())
        gains += sum(contrast.compute_gains() for contrast in contrasts)
        chosen.append(row := int((np.log(gains + _TINY) + penalties).argmax()))
        for contrast in (estimation, *contrasts):
            contrast.condition_on(row)
        distances = ((ranks - ranks[row]) ** 2).sum(axis=1) / _REPULSION_RADIUS**2
        penalties += np.log1p(-_REPULSION / (1 + distances))  # long-range, to spread equal gains
    return candidates[chosen]


def _merge_components(components: Sequence[PredictiveComponent]) -> list[PredictiveComponent]:
    """Keep each expression under its most probable noise model, with its total probability."""
    forms: dict[Expression, PredictiveComponent] = {}
    for component in sorted(components, key=lambda component: -component.probability):
        first = forms.get(component.expression, replace(component, probability=0))
        forms[first.expression] = replace(
            first, probability=first.probability + component.probability
        )
    return sorted(forms.values(), key=lambda form: -form.probability)[:_MAX_FORM_COUNT]


def _sample_candidates(bounds: Floats, groups: Sequence[IndicatorGroup], used: list[int]) -> Floats:
    """Columns that no form uses are held at their midpoints."""
    rng, (low, high) = np.random.default_rng(0), bounds
    count = min(_CANDIDATE_COUNT, _MAX_CANDIDATE_CELLS // len(low))
    fractions = np.full((count, len(low)), 0.5)
    draws = rng.random((count, len(used)))
    fractions[:, used] = (draws - _BOUNDARY_PROBABILITY) / (1 - 2 * _BOUNDARY_PROBABILITY)
    rows = low + (high - low) * fractions
    for column in used:
        if high[column] > _LOGARITHMIC_RATIO * low[column] > 0:
            rows[::2, column] = low[column] * (high[column] / low[column]) ** fractions[::2, column]
    resolution = np.minimum(np.abs(rows), high - low)
    unit = 10 ** (np.floor(np.log10(resolution)) + 1 - _CANDIDATE_DIGITS)
    rounded = np.where(
        unit < 1, (rows / unit).round() / (1 / unit).round(), (rows / unit).round() * unit
    )
    rows = np.where(np.isfinite(rounded), rounded, rows).clip(low, high)
    for group in groups:
        is_within = (group.levels >= low[group.columns]) & (group.levels <= high[group.columns])
        if len(levels := group.levels[is_within.all(axis=1)]):
            is_used = bool(set(group.columns) & set(used))
            rows[:, group.columns] = rng.choice(levels, count) if is_used else levels[0]
    return np.unique(rows, axis=0)


def _linearize_form(form: PredictiveComponent, X: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the mean, the noise, and the derivatives by whitened constants."""
    uncertainty, mean = form.uncertainty, form.expression.evaluate(X)
    # An exact fit has a scale of 0, and one with no spare rows has NaN.
    magnitude = np.abs(mean[np.isfinite(mean)]).max(initial=_TINY)
    scale = float(np.fmax(uncertainty.scale, 0)) or _MIN_RELATIVE_SCALE * magnitude
    factor = np.array(uncertainty.factor) if uncertainty.factor else np.empty((0, 0))
    derivatives = scale * jacobian(form.expression.tree, X) @ factor
    return mean, scale * compute_noise_ratio(form, X, mean, scale), derivatives


def _create_contrasts(forms: list[PredictiveComponent], X: Floats) -> list[_Contrast]:
    """The first has no difference, and tracks the constants of the most probable form."""

    def standardize(values: Floats, noise: Floats) -> Floats:
        ratios = (values.T / noise).T
        return np.where(np.abs(ratios) < _MAX_STANDARDIZED, ratios, 0)

    means, noises, derivatives = zip(*(_linearize_form(form, X) for form in forms), strict=True)
    own = standardize(derivatives[0], noises[0])
    contrasts = [_Contrast(_ESTIMATION_WEIGHT, np.zeros(len(X)), own)]
    for i, j in combinations(range(len(forms)), 2):
        noise = np.hypot(noises[i], noises[j]) / math.sqrt(2)
        difference = standardize(means[i] - means[j], noise)
        both = standardize(np.hstack([derivatives[i], derivatives[j]]), noise)
        contrasts.append(_Contrast(forms[i].probability * forms[j].probability, difference, both))
    return contrasts
