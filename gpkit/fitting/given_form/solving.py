"""Find the parameter values of a given form, under any loss."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpkit.fitting.dataset import Dataset
from gpkit.fitting.given_form.noise import HUBER_DELTA, ROBUST_LOSSES
from gpkit.fitting.given_form.parameters import Parameters
from gpkit.fitting.losses import Loss
from gpkit.fitting.optimization.global_fit import fit_globally
from gpkit.fitting.optimization.grouped import GroupedFit
from gpkit.fitting.optimization.local_fit import LocalFitter
from gpkit.fitting.optimization.multistart import DrawStarts
from gpkit.fitting.optimization.problem import FitProblem
from gpkit.fitting.scoring.outliers import estimate_robust_spread
from gpkit.fitting.standard_models import StandardModel
from gpkit.fitting.standard_models.forms import apply_symmetries
from gpkit.fitting.standard_models.starts import DataScales, draw_starts, mark_positive_parameters
from gpkit.trees.nodes import Floats, function, tree_of, variable

_MAX_SCALE_ROUNDS, _SCALE_TOLERANCE = 30, 1e-4
_MIN_RELATIVE_DELTA = 1e-9


@np.errstate(all="ignore")
def solve_problem(
    problem: FitProblem, parameters: Parameters, model: StandardModel | None, random_state: Any
) -> tuple[LocalFitter, GroupedFit]:
    """Return the fit, and the fitter of the problem that it minimizes."""
    name, original = problem.loss.name, problem.data
    is_free = [key not in parameters.fixed for key in model.parameters] if model else []

    def draw_model_starts(sample: Dataset, count: int) -> Floats:
        assert model
        starts = draw_starts(model, DataScales(sample.X[:, 0], sample.y), count)
        return starts[:, is_free]

    if name in ROBUST_LOSSES and (original.weights != 1).any():
        problem = _absorb_weights(problem)
    fitter = LocalFitter(replace(problem, loss=Loss("absolute")) if name == "huber" else problem)
    fit = fit_globally(fitter, parameters.start, random_state, draw_model_starts if model else None)
    if fit.loss == math.inf:
        domain = {"poisson": " or negative", "binomial": " or outside 0 to 1"}.get(name, "")
        raise ValueError(
            f"The formula is undefined{domain} on some rows for all parameter values that were "
            "tried. Look for a logarithm, root or division that fails on the data, or give a start"
        )
    if model and np.isnan(parameters.start).all():
        is_positive = np.array(mark_positive_parameters(model))[is_free]
        if (fit.values[:, is_positive] <= 0).any():
            fit = _prefer_positive(fitter, fit, is_positive, random_state, draw_model_starts)
    if name == "huber":
        fitter, fit = _fit_huber(fitter, fit)
    if model and model.symmetries and np.isnan(parameters.start).all():
        fit = _apply_model_conventions(fitter, fit, parameters, model)
    return fitter, fit


def _prefer_positive(
    fitter: LocalFitter,
    fit: GroupedFit,
    is_positive: NDArray[np.bool_],
    random_state: Any,
    draw_model_starts: DrawStarts,
) -> GroupedFit:
    """Prefer a minimum at which a model's parameters have meaning, such as one without a pole."""
    problem = fitter.problem
    lower, upper = problem.parameter_map.bounds
    lower = np.where(is_positive & (upper > 0), np.maximum(lower, 0), lower)
    bounded = replace(problem, parameter_map=replace(problem.parameter_map, lower_bounds=lower))
    start = np.full(len(lower), np.nan)
    inside = fit_globally(LocalFitter(bounded), start, random_state, draw_model_starts)
    released = fitter.fit(inside.values)
    is_better = (released.values <= 0)[:, is_positive].sum() < (fit.values <= 0)[
        :, is_positive
    ].sum()
    return released if is_better and released.loss < math.inf else fit


def _absorb_weights(problem: FitProblem) -> FitProblem:
    """Scale both sides by the root of the weight, so that a robust loss sees equal variances."""
    data, roots = problem.data, np.sqrt(problem.data.weights)
    tree = tree_of([*problem.tree.tolist(), variable(data.X.shape[1]), function("mul")])
    scaled = Dataset(np.column_stack([data.X, roots]), roots * data.y, np.ones(len(data)))
    return replace(problem, tree=tree, data=scaled)


def _fit_huber(fitter: LocalFitter, fit: GroupedFit) -> tuple[LocalFitter, GroupedFit]:
    """Alternate between the parameters and delta, from a fit under the absolute loss."""
    problem, delta = fitter.problem, math.inf
    y = problem.data.y
    # The absolute loss leaves a residual of 0 for each parameter.
    skipped = min(problem.count_parameters(), len(y) - 1)
    for _ in range(_MAX_SCALE_ROUNDS):
        errors = np.sort(np.abs(y - problem.evaluate(fit.values)))
        spread = estimate_robust_spread(errors[skipped:])
        previous = delta
        delta = max(HUBER_DELTA * spread, _MIN_RELATIVE_DELTA * float(np.abs(y).mean() or 1))
        if abs(delta - previous) < _SCALE_TOLERANCE * delta:
            break
        fitter = LocalFitter(replace(problem, loss=Loss("huber", delta)))
        fit = fitter.fit(fit.values)
    return fitter, fit


def _apply_model_conventions(
    fitter: LocalFitter, fit: GroupedFit, parameters: Parameters, model: StandardModel
) -> GroupedFit:
    """Relabel a fit, such as by sorting its phases, unless that breaks what the user specified."""
    is_free = np.array([name not in parameters.fixed for name in model.parameters])
    full = np.tile([parameters.fixed.get(n, 0.0) for n in model.parameters], (len(fit.values), 1))
    full[:, is_free] = fit.values
    changed, parameter_map = apply_symmetries(model.name, full), parameters.parameter_map
    values = changed[:, is_free]
    is_allowed = (
        (changed == full)[:, ~is_free].all()
        and (values == values[0])[:, ~parameter_map.per_group_mask].all()
        and (values == values.clip(*parameter_map.bounds)).all()
    )
    return fitter.fit(values) if is_allowed and (values != fit.values).any() else fit
