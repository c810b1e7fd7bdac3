"""Update the noise model from the residuals of the archive's best formulas."""

from dataclasses import replace
from itertools import zip_longest

from gpkit.algebra.normal_form import shape_of
from gpkit.fitting.dataset import Dataset
from gpkit.fitting.scoring.evidence import ScoredExpression
from gpkit.fitting.scoring.noise_model import NoiseModel, rank_noise_models
from gpkit.fitting.scoring.outliers import estimate_robust_spread, find_outliers
from gpkit.search.archive import Archive
from gpkit.search.evaluator import Evaluator

_HUBER_DELTA = 1.345  # standard deviations, for 95% efficiency on normal noise
_DELTA_TOLERANCE = 1.25  # a smaller ratio is not worth rescoring the archive
_SPREAD_TOLERANCE = 1.2
_SWITCHING_COST, _SWITCHING_COST_PER_ROW = 1, 0.02  # nats that a change must gain
# Several formulas are compared under each noise model, for as long as that is cheap.
_MAX_REFERENCE_COUNT, _REFERENCE_ROW_BUDGET = 8, 1500


def select_references(
    best: list[ScoredExpression], unpenalized: list[ScoredExpression], row_count: int
) -> list[ScoredExpression]:
    """Alternate between two rankings: a wrong noise model can give the right form high leverage."""
    merged = {shape_of(c.form): c for pair in zip_longest(best, unpenalized) for c in pair if c}
    return [*merged.values()][
        : max(1, min(_MAX_REFERENCE_COUNT, _REFERENCE_ROW_BUDGET // row_count))
    ]


def select_noise_model(
    noise: NoiseModel, candidates: list[ScoredExpression], evaluator: Evaluator, data: Dataset
) -> NoiseModel:
    """Keep `noise` unless another is clearly better. `data` includes the outliers."""
    current, data = replace(noise, outliers=()), data.drop_rows(noise.outliers)
    for candidate in candidates:
        evaluator.count_noise_update(candidate.tree)
    fits = rank_noise_models(candidates, data, current)
    margin = _SWITCHING_COST + _SWITCHING_COST_PER_ROW * len(data)
    is_adequate = not fits or any(
        f.noise == current and f.cost < fits[0].cost + margin for f in fits
    )
    return noise if is_adequate else replace(fits[0].noise, outliers=noise.outliers)


def update_noise_model(
    noise: NoiseModel, evaluator: Evaluator, archive: Archive, data: Dataset, infers_noise: bool
) -> NoiseModel:
    """`data` includes the outliers, which the evaluator's does not."""
    best, loss = archive.best, noise.loss
    if infers_noise:
        reference = _find_simplest_adequate(evaluator, archive) if noise.outliers else best
        noise = replace(noise, outliers=())
        if loss.name != "poisson" and not data.min_dispersion:
            noise = replace(noise, outliers=find_outliers(reference.tree, noise.apply(data), loss))
        ranked = sorted(archive.best_by_size.values(), key=lambda candidate: candidate.score)
        references = select_references(
            ranked, archive.list_best_entries(_MAX_REFERENCE_COUNT), len(data)
        )
        return select_noise_model(noise, references, evaluator, data)
    if loss.name == "huber":
        spread = estimate_robust_spread(evaluator.data.y - evaluator.evaluate(best.form))
        delta = max(_HUBER_DELTA * spread, 1e-9 * evaluator.target_spread)
        if not 1 / _DELTA_TOLERANCE < delta / loss.parameter < _DELTA_TOLERANCE:
            return NoiseModel(replace(loss, parameter=delta))
    return noise


def _find_simplest_adequate(evaluator: Evaluator, archive: Archive) -> ScoredExpression:
    """The shortest formula that fits the typical row well. Longer ones may fit outliers."""

    def estimate_spread(candidate: ScoredExpression) -> float:
        return estimate_robust_spread(evaluator.linearize_residuals(candidate.tree)[1])

    limit = _SPREAD_TOLERANCE * estimate_spread(archive.best)
    return next((c for c in archive.get_front() if estimate_spread(c) <= limit), archive.best)
