"""Recognize a standard model in any spelling, by its values and its tangent space.

An expression is a model if some parameters reproduce it to rounding, and if varying its constants
gives the same changes of the curve as varying those parameters. A special case has fewer.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpkit.expression import Expression
from gpkit.fitting.dataset import Dataset
from gpkit.fitting.linear.least_squares import compute_norms, solve_least_squares
from gpkit.fitting.losses import Loss
from gpkit.fitting.optimization.grouped import GroupedOptimizer, differentiate_rows, evaluate_rows
from gpkit.fitting.standard_models.forms import apply_symmetries
from gpkit.fitting.standard_models.record import StandardModel
from gpkit.fitting.standard_models.starts import (
    DataScales,
    StartingForm,
    fit_standard_model,
    has_valid_signs,
)
from gpkit.fitting.standard_models.table import STANDARD_MODELS
from gpkit.operators.table import OPCODES
from gpkit.trees.evaluate import evaluate
from gpkit.trees.jacobian import jacobian
from gpkit.trees.nodes import CONSTANT, FIXED, VARIABLE, Floats, Tree

_PROBE_COUNT, _SEARCH_EFFORT, _REFINEMENT_STEPS = 48, 2, 4
# Errors relative to the spread of the values: of a fit that is worth refining, and of a match.
_ROUGH_TOLERANCE, _MATCH_TOLERANCE = 1e-5, 1e-10
_RANK_TOLERANCE, _SPAN_TOLERANCE = 1e-9, 1e-5
# A term that is negligible on the data shows this many spans away from it.
_FAR_DISTANCES, _FAR_TOLERANCE = np.array([1.1, 3.3, 31.0, 1013.0]), 1e-5


class ModelMatch(NamedTuple):
    model: StandardModel
    parameters: dict[str, float]
    # Parameters by `expression.constants`; their covariance is jacobian @ covariance @ jacobian.T.
    jacobian: Floats

    @property
    def name(self) -> str:
        return self.model.name


@np.errstate(all="ignore")
def identify_standard_model(
    expression: Expression, x_values: Floats, *, frees_exact_numbers: bool = False
) -> ModelMatch | None:
    """Return the model that an expression of one variable spans, near `x_values`, or None.

    With `frees_exact_numbers`, exact numbers other than exponents count as rounded constants, so
    that `2*x/(3 + x)` is Michaelis-Menten. They have no column in the Jacobian.
    """
    if len(expression.variables) != 1:
        return None
    tree = expression.tree
    tree["index"][tree["op"] == VARIABLE] = 0
    x = create_probes(np.asarray(x_values, float).ravel())
    y = evaluate(tree, x[:, None])
    x, y = x[np.isfinite(y)], y[np.isfinite(y)]
    if len(x) < _PROBE_COUNT / 2 or not 0 < y.std() < np.inf:
        return None
    optimizer = GroupedOptimizer(
        Dataset(x[:, None], y, np.ones(len(x))), np.zeros(len(x), np.intp), Loss()
    )
    scales, matches = DataScales(x, y), dict[str, tuple[Floats, Floats] | None]()
    for tangents in _iterate_tangents(tree, x, frees_exact_numbers):
        basis = _find_basis(tangents)
        for model in STANDARD_MODELS.values():
            if model.equivalent_to or len(model.parameters) != basis.shape[1]:
                continue
            if model.name not in matches:
                form = fit_standard_model(model, optimizer, scales, _SEARCH_EFFORT)
                matches[model.name] = _match_values(form, tree, x, y) if form else None
            if (match := matches[model.name]) and _have_same_span(basis, _find_basis(match[1])):
                values, derivatives = match
                return ModelMatch(
                    model,
                    dict(zip(model.parameters, values.tolist(), strict=True)),
                    solve_least_squares(derivatives.T, jacobian(tree, x[:, None])),
                )
    return None


def create_probes(x_values: Floats) -> Floats:
    """Points with the distribution of the data, but off any grid, on which a wave has aliases."""
    if not len(distinct := np.unique(x_values[np.isfinite(x_values)])):
        return distinct
    fractions = np.sort(np.append(np.random.default_rng(0).random(_PROBE_COUNT - 2), [0, 1]))
    fractions = (fractions + np.linspace(0, 1, _PROBE_COUNT)) / 2
    return np.interp(fractions * (len(distinct) - 1), np.arange(len(distinct)), distinct)


def _iterate_tangents(tree: Tree, x: Floats, frees_exact_numbers: bool) -> Iterator[Floats]:
    """Yield the Jacobian under each reading of the numbers: independent, or tied where equal."""
    is_freed = [np.zeros(len(tree), bool)]
    if frees_exact_numbers:
        is_exact = (tree["op"] == FIXED) & (np.roll(tree["op"], -1) != OPCODES["pow"])
        is_freed += [is_exact & (np.abs(tree["value"]) != 1), is_exact]
    for mask in is_freed:
        freed = tree.copy()
        freed["op"][mask] = CONSTANT
        values = freed["value"][freed["op"] == CONSTANT]
        tangents, magnitudes = jacobian(freed, x[:, None]), np.unique(np.abs(values))
        if len(magnitudes) < len(values):
            yield tangents @ ((np.abs(values)[:, None] == magnitudes) * np.sign(values)[:, None])
        yield tangents


def _find_basis(columns: Floats) -> Floats:
    vectors, singular_values, _ = np.linalg.svd(
        np.nan_to_num(columns / (compute_norms(columns) + 1e-300)), full_matrices=False
    )
    return vectors[:, singular_values > _RANK_TOLERANCE]


def _have_same_span(first: Floats, second: Floats) -> bool:
    remainder = second - first @ (first.T @ second)
    return first.shape == second.shape and bool(np.abs(remainder).max() < _SPAN_TOLERANCE)


def _match_values(
    form: StartingForm, tree: Tree, x: Floats, y: Floats
) -> tuple[Floats, Floats] | None:
    """Return the parameters that reproduce `tree`, and the model's Jacobian there; else None."""
    if not form.loss < _ROUGH_TOLERANCE**2 * y.var():
        return None

    def bind_values(points: Floats) -> tuple:
        return form.tree, form.parameter_map, points[:, None], np.tile(values, (len(points), 1))

    values = form.values
    for _ in range(_REFINEMENT_STEPS):
        errors, derivatives = (
            y - evaluate_rows(*bind_values(x)),
            differentiate_rows(*bind_values(x)),
        )
        if not (np.isfinite(errors).all() and np.isfinite(derivatives).all()):
            return None
        values = values + solve_least_squares(derivatives.T, errors)
    values = apply_symmetries(form.model.name, values[None])[0]
    error = np.abs(y - evaluate_rows(*bind_values(x))).max()
    if not (error < _MATCH_TOLERANCE * y.std() and has_valid_signs(form.model, values)):
        return None
    far = np.append(x[-1] + np.ptp(x) * _FAR_DISTANCES, x[0] - np.ptp(x) * _FAR_DISTANCES)
    if x[0] >= 0:  # spellings may differ for negative x, as x**2 and abs(x)*x do
        far = np.append(far[far > 0], x[0] / _FAR_DISTANCES)
    expected, actual = evaluate(tree, far[:, None]), evaluate_rows(*bind_values(far))
    is_different = np.abs(actual - expected) > _FAR_TOLERANCE * (np.abs(expected) + y.std())
    # An intermediate overflow, which gives 0 or inf, depends on the spelling.
    if (is_different & np.isfinite(actual) & (actual * expected != 0)).any():
        return None
    return values, differentiate_rows(*bind_values(x))
