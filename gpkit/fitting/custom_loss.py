"""A loss that the user supplies as a Python function."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpkit.fitting.losses import Loss
from gpkit.trees.nodes import Floats

_MIN_ERROR_POWER, _MAX_ERROR_POWER = 1, 4


@dataclass(frozen=True)
class CustomLoss(Loss):
    name: str = "own"  # as model files spell it
    function: Callable[[Floats, Floats], Any] = np.subtract

    def __call__(self, y: Floats, predicted: Floats, weights: Floats | None = None) -> float:
        if not np.isfinite(predicted).all():
            return math.inf
        mean = super().__call__(y, predicted, weights)
        return mean if math.isfinite(mean) else math.inf

    @property
    def crossover(self) -> float:
        return math.inf

    @np.errstate(all="ignore")
    def compute_row_losses(self, y: Floats, predicted: Floats) -> Floats:
        # Copies, in case the function changes its arguments.
        losses = np.asarray(self.function(np.array(y), np.array(predicted)), dtype=float)
        if losses.shape != np.shape(y):
            raise ValueError(
                f"loss must return a value for each row, not an array of shape {losses.shape}"
            )
        return losses

    def estimate_error_power(self, y: Floats, error: float) -> float:
        """The power of the error with which the loss grows, near errors of this size."""
        minimum = self(y, y)
        increases = [
            [self(y, y + sign * size) - minimum for size in (error, 2 * error)] for sign in (1, -1)
        ]
        powers = [math.log2(far / near) for near, far in increases if 0 < near <= far < math.inf]
        return min(max(float(np.mean(powers or 2)), _MIN_ERROR_POWER), _MAX_ERROR_POWER)

    def check_minimum(self, y: Floats) -> None:
        error = 0.1 * float(y.std() or 1)
        if not self(y, y) < min(self(y, y + error), self(y, y - error)):
            raise ValueError("loss must be finite, and least, where the prediction equals y")

    def __str__(self) -> str:
        return f"mean of {getattr(self.function, '__name__', 'a Python function')}"
