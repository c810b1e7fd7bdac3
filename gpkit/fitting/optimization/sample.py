"""A dataset and a loss, laid out so that the vector machine can score a tree in one pass."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from gpkit._jit import routine
from gpkit.fitting.dataset import Dataset
from gpkit.fitting.likelihoods import LIKELIHOODS
from gpkit.fitting.likelihoods.interface import Likelihood
from gpkit.fitting.losses import Loss
from gpkit.trees.evaluate import Columns, blank_columns
from gpkit.trees.machine import ROUTINE, Formula, interpreter

SQUARED_OPCODE = list(LIKELIHOODS).index("squared")
# The last four columns. The linear pair is the weighted squared error nearest to the loss.
TARGET, ROOT_WEIGHT, LINEAR_TARGET, LINEAR_ROOT_WEIGHT = range(-4, 0)


class Sample(NamedTuple):
    columns: Columns
    loss_opcode: int
    loss_parameter: float
    target_spread: float


def create_sample(data: Dataset, loss: Loss, dtype: DTypeLike = np.float64) -> Sample:
    row_count, y = len(data), data.y
    columns = blank_columns(data.X.shape[1] + 4, row_count, dtype)
    floats, root_weights = columns.floats, np.sqrt(data.weights / data.weights.sum())
    linear_weights = root_weights * loss.compute_residual_weights(y)
    floats[:TARGET, :row_count] = data.X.T
    last_columns = loss.transform_target(y), root_weights, y, linear_weights
    for index, values in enumerate(last_columns, TARGET):  # assigning a tuple would copy them twice
        floats[index, :row_count] = values
    floats[:, row_count:] = floats[:, row_count - 1 : row_count]
    floats[[ROOT_WEIGHT, LINEAR_ROOT_WEIGHT], row_count:] = 0
    opcode = list(LIKELIHOODS).index(loss.name)
    return Sample(columns, opcode, float(loss.parameter), float(y.std() or 1))


def _create_formula(likelihood: Likelihood) -> Formula:
    def weight_terms(m: Any, f: Any, y: Any, weight: Any, parameter: Any, spread: Any) -> list[Any]:
        return [weight * term for term in likelihood.compute_terms(m, f, y, parameter, spread)]

    return Formula(5, weight_terms)


_interpret = interpreter([*map(_create_formula, LIKELIHOODS.values())])


@routine(ROUTINE)
def loss_routine(code: int, count: int, start: int, stop: int, itemsize: int) -> None:
    _interpret(code, count, start, stop, itemsize)
