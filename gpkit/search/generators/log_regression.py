"""What the generators share that regress log|y|, and so find products of powers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpkit.algebra.normal_form import Form, Number, nearest_whole, number, var
from gpkit.search.problem import Problem
from gpkit.trees.nodes import Floats

_MAX_SIGNED_FACTORS = 10  # every subset of them is tried
_RELATIVE_QUANTILE = 0.2  # smaller targets are down-weighted, as their logarithms are noisy


class Factor(NamedTuple):
    form: Form
    values: Floats
    exponent: float


def compute_log_target(problem: Problem, row_count: int, relative: bool) -> tuple[Floats, Floats]:
    """Return log|y|, and weights that make its errors count equally, or as they do in the loss."""
    y = problem.data.y[:row_count]
    magnitudes = np.abs(y)
    if relative:
        weights = np.minimum(magnitudes, np.quantile(magnitudes, _RELATIVE_QUANTILE))
    else:
        weights = magnitudes * problem.loss.compute_residual_weights(y)
    weights = weights * np.sqrt(problem.data.weights[:row_count])
    return np.log(np.where(magnitudes > 0, magnitudes, 1)), weights / (weights.max() or 1)


def create_log_design(problem: Problem, columns: list[int], row_count: int) -> Floats:
    """A row of ones, then the logarithm of each column's magnitude."""
    logs = np.log(np.abs(problem.data.X[:row_count, columns].T))
    return np.vstack([np.ones(logs.shape[1]), logs])


def create_variable_factors(
    problem: Problem, columns: list[int], exponents: Floats, row_count: int
) -> list[Factor]:
    pairs = zip(columns, exponents.tolist(), strict=True)
    return [Factor(var(c), problem.data.X[:row_count, c], exponent) for c, exponent in pairs]


def _find_odd_factors(
    signs: NDArray[np.bool_], is_negative: NDArray[np.bool_], weights: Floats
) -> int:
    """The subset of factors, as bits, whose signs together best follow the target's."""
    products = np.zeros((1, len(is_negative)), bool)
    for sign in signs:
        products = np.vstack([products, products ^ sign])
    return int(np.abs(np.where(products == is_negative, 1, -1) @ weights).argmax())


def build_signed_product(
    problem: Problem, factors: list[Factor], log_scale: float, weights: Floats
) -> Form:
    """Give a product of powers of magnitudes the signs that the target has."""
    algebra, is_negative = problem.algebra, problem.data.y[: len(weights)] < 0
    signed = [f for f in factors if f.values.min() < 0 < f.values.max()][:_MAX_SIGNED_FACTORS]
    odd_bits = _find_odd_factors(np.array([f.values < 0 for f in signed]), is_negative, weights)
    powers = []
    for factor in factors:
        index = next((k for k, other in enumerate(signed) if other is factor), None)
        form = factor.form
        if index is None and factor.values.max() <= 0:
            form = algebra.scale(form, -1)
        whole: Number = 0
        if index is not None:
            parity = odd_bits >> index & 1
            whole = 2 * nearest_whole((factor.exponent - parity) / 2) + parity
            is_negative = is_negative ^ (factor.values < 0) if parity else is_negative
            powers.append(algebra.power(form, whole))
            form = algebra.apply("abs", form)
        powers.append(algebra.power(form, factor.exponent - whole))
    sign = -1 if weights @ is_negative > weights @ ~is_negative else 1
    return algebra.mul(*powers, number(sign * float(np.exp(log_scale))))
