"""Try the user's own operators: as new terms, and on or around a formula already found."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from gpkit.algebra.normal_form import Algebra, Form, number
from gpkit.expression import Expression
from gpkit.fitting.linear.least_squares import orthonormalize, project_out
from gpkit.search.evaluator import SCREENING_ROW_COUNT
from gpkit.search.library.basis_functions import Argument
from gpkit.search.library.features import FAVOURED_COST
from gpkit.search.proposer import Effort, ProposalContext
from gpkit.trees.nodes import Floats

_CALL_COUNT, _FEATURE_COUNT = 256, 150  # every product of one of each is screened
_TERM_COUNT, _WRAPPER_COUNT, _COMPOUND_COUNT = 4, 4, 40
# Cumulative probabilities of the kinds of argument, and of the ways to scale one.
_FAVOURED_VARIABLE, _ANY_VARIABLE = 0.5, 0.7
_UNSCALED, _UNCENTRED, _NEGATIVE_GAIN = 0.2, 0.7, 0.25
_MIN_GAIN, _GAIN_RATIO = 0.25, 64  # gains are log-uniform


class _AffineArgument(NamedTuple):
    """Stands for `gain*(u - centre)`."""

    u: Argument
    gain: float = 1
    centre: float = 0

    def evaluate(self) -> Floats:
        return self.gain * (self.u.values[:SCREENING_ROW_COUNT] - self.centre)


def propose_custom_calls(context: ProposalContext) -> Iterator[Form]:
    evaluator, library, rng = context.evaluator, context.get_library(), context.rng
    algebra, operators = evaluator.algebra, evaluator.problem.custom_operators
    body, parent = (
        operators[int(rng.integers(len(operators)))],
        evaluator.free_coefficients(context.parent.form),
    )
    calls = [
        [_draw_scaling(rng, _draw_argument(context)) for _ in body.names]
        for _ in range(_CALL_COUNT)
    ]
    inputs = np.hstack([evaluator.apply(np.array, [u.evaluate() for u in call]) for call in calls])
    values = evaluator.apply(body.evaluate, inputs.T).reshape(_CALL_COUNT, -1)
    for form in (evaluator.convert_to_form(evaluator.null_model.tree), parent):
        for index, feature, coefficient in _screen_terms(context, form, values):
            with suppress(ArithmeticError):
                factor = library.get_weighted_form(feature, coefficient)
                yield algebra.add(
                    form, algebra.mul(_build_call(algebra, body, calls[index]), factor)
                )
    for arguments in calls[:_WRAPPER_COUNT]:
        with suppress(ArithmeticError):
            yield algebra.mul(parent, _build_call(algebra, body, arguments))
            whole = Argument(context.parent.form, evaluator.evaluate(context.parent.form), 0)
            arguments[rng.integers(len(arguments))] = _draw_scaling(rng, whole)
            call = _build_call(algebra, body, arguments)
            scale = float(evaluator.target_spread / (abs(evaluator.evaluate(call)).max() or 1))
            yield algebra.add(algebra.mul(call, number(scale)), number(0.0))


def _screen_terms(
    context: ProposalContext, form: Form, values: Floats
) -> Iterator[tuple[int, int, float]]:
    """Yield the calls that, times a feature and a coefficient, best explain the residuals."""
    evaluator, library = context.evaluator, context.get_library()
    rows, features = slice(SCREENING_ROW_COUNT), slice(_FEATURE_COUNT)
    weights, residuals = (array[rows] for array in evaluator.linearize_residuals(form))
    jacobian = evaluator.compute_jacobian(evaluator.build_tree(form))[:, rows]
    basis = orthonormalize(np.nan_to_num(jacobian * weights))
    scales = np.abs(values * weights).max(axis=1, keepdims=True) + 1e-300
    gains, coefficients = evaluator.screen_products(
        library.screening_values[features],
        library.squared_screening_values[features],
        np.nan_to_num(values * weights / scales),
        basis,
        project_out(basis, residuals),
    )
    scores = np.nan_to_num(0.5 * np.log1p(-gains)) + Effort().penalty * library.costs[features]
    for index in np.argsort(scores.min(axis=1), kind="stable")[:_TERM_COUNT].tolist():
        feature = int(scores[index].argmin())
        yield index, feature, float(coefficients[index, feature] / scales[index, 0])


def _build_call(algebra: Algebra, body: Expression, arguments: list[_AffineArgument]) -> Form:
    forms = [
        algebra.scale(algebra.sub(u.form, number(centre)), gain) for u, gain, centre in arguments
    ]
    return algebra.of_tree(body.tree, forms)


def _draw_argument(context: ProposalContext) -> Argument:
    library, kind = context.get_library(), context.rng.random()
    favoured = [
        u for u in library.variables if u.cost == FAVOURED_COST and kind < _FAVOURED_VARIABLE
    ]
    options = (
        favoured
        or (kind > _ANY_VARIABLE and library.compounds[:_COMPOUND_COUNT])
        or library.variables
    )
    return options[int(context.rng.random() * len(options))]


def _draw_scaling(rng: np.random.Generator, u: Argument) -> _AffineArgument:
    """Leave `u` as it is, or scale it, or also centre it on one of its values."""
    kind, sign, size, row = rng.random(4).tolist()
    if kind < _UNSCALED:
        return _AffineArgument(u)
    gain = (-1 if sign < _NEGATIVE_GAIN else 1) * _MIN_GAIN * _GAIN_RATIO**size
    values = u.values[:SCREENING_ROW_COUNT]
    if kind < _UNCENTRED:
        return _AffineArgument(u, gain / (float(np.abs(values).mean()) or 1))
    return _AffineArgument(
        u, gain / (float(np.ptp(values)) or 1), float(values[int(row * len(values))])
    )
