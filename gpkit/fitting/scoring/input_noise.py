"""The variance that errors in the inputs, given or from their rounding, add to the target."""

import math
from dataclasses import dataclass

import numpy as np

from gpkit.fitting.dataset import Dataset
from gpkit.trees.evaluate import evaluate, with_used_columns
from gpkit.trees.nodes import Floats, Node, Tree, tree_of

_MAX_DIGITS = 7  # finer rounding has no visible effect
_MIN_STEP_COUNT = 200  # a column with fewer steps in its range was more likely set than measured
_VARIANCE_RATIOS = np.logspace(-3, 4, 29)  # of the target's own variance to the inputs' share


@dataclass(frozen=True)
class InputNoise:
    reference: tuple[Node, ...]  # the formula whose slopes carry the errors to the target
    target_variance: float  # of a row of mean weight

    def compute_weights(self, data: Dataset) -> Floats:
        """Inverse variances, with the same mean as the data's own weights."""
        mean_weight = data.weights[data.weights > 0].mean()
        input_variances = propagate_errors(tree_of(self.reference), data)
        weights = data.weights / (
            self.target_variance + input_variances * data.weights / mean_weight
        )
        return weights * (data.weights.sum() / weights.sum())


def estimate_rounding_errors(column: Floats) -> Floats:
    """The standard deviation of rounding to the decimals, or significant digits, that it has."""

    def find_step(units: Floats) -> Floats:
        for digits in range(_MAX_DIGITS + 1):
            steps = column / units * 10.0**digits
            if (np.abs(steps - steps.round()) < 1e-5).all():
                return units / 10.0**digits
        return 0 * units

    leading_units = 10 ** np.floor(np.log10(np.abs(column) + 1e-300))
    steps = np.maximum(find_step(np.ones(len(column))), find_step(leading_units))
    return steps / math.sqrt(12) * (np.median(steps) * _MIN_STEP_COUNT <= np.ptp(column))


def get_input_errors(data: Dataset, column: int) -> Floats:
    return (
        estimate_rounding_errors(data.X[:, column])
        if data.x_errors is None
        else data.x_errors[:, column]
    )


def propagate_errors(tree: Tree, data: Dataset) -> Floats:
    """The variance of the formula's value on each row."""
    compact, columns = with_used_columns(tree, data.X)
    X, variances = data.X[:, columns], np.zeros(len(data))
    for index, column in enumerate(columns):
        if (errors := get_input_errors(data, column)).any():
            shift = np.outer(errors, np.arange(len(columns)) == index)
            low, middle, high = (evaluate(compact, X + sign * shift) for sign in (-1, 0, 1))
            # The smaller side, since the other may leave the domain or cross a pole.
            variances += np.nan_to_num(np.fmin((high - middle) ** 2, (middle - low) ** 2))
    return variances


def estimate_input_noise(tree: Tree, data: Dataset) -> InputNoise | None:
    """Find the likeliest variance of the target itself. None if the inputs add nothing."""
    input_variances = propagate_errors(tree, data)
    if not 0 < (typical := float(np.median(input_variances))) < math.inf:
        return None
    options = np.array([data.min_dispersion]) if data.min_dispersion else typical * _VARIANCE_RATIOS
    variances = options[:, None] / data.weights + input_variances
    costs = np.log(variances) + (data.y - evaluate(tree, data.X)) ** 2 / variances
    return InputNoise(tuple(tree.tolist()), float(options[costs.sum(axis=1).argmin()]))
