"""A likelihood together with the value of its parameter."""

import math
from dataclasses import dataclass, replace

import numpy as np

from gpkit.fitting.likelihoods import LIKELIHOODS
from gpkit.fitting.likelihoods.interface import Likelihood, Terms
from gpkit.trees.nodes import Floats


@dataclass(frozen=True)
class Loss:
    """The mean loss of predictions under the likelihood of this `name`."""

    name: str = "squared"
    parameter: float = 0.0  # a variance crossover, a quantile's level, or Huber's delta

    def __call__(self, y: Floats, predicted: Floats, weights: Floats | None = None) -> float:
        losses = self.compute_row_losses(np.asarray(y, float), np.asarray(predicted, float))
        return float(np.average(losses, weights=weights))

    @property
    def likelihood(self) -> Likelihood:
        return LIKELIHOODS[self.name]

    @property
    def crossover(self) -> float:
        """The magnitude of the target above which errors count in proportion to it."""
        return self.parameter if self.likelihood.unit_power == 0 else math.inf

    @np.errstate(all="ignore")
    def compute_row_losses(self, y: Floats, predicted: Floats) -> Floats:
        return self.compute_terms(y, predicted)[0]

    def compute_terms(self, y: Floats, predicted: Floats, spread: float = 1.0) -> Terms:
        target = self.transform_target(y)
        return self.likelihood.compute_terms(np, predicted, target, self.parameter, spread)

    def transform_target(self, y: Floats) -> Floats:
        return self.likelihood.transform_target(y, self.parameter)

    def compute_residual_weights(self, y: Floats) -> Floats:
        """The factor by which a small error counts at each value of the target."""
        return 1 / np.hypot(self.crossover, y) if self.crossover < math.inf else np.ones(len(y))

    def rescale_target(self, unit: float) -> Loss:
        """Return the same loss, up to a factor, for y / unit."""
        has_unit = self.likelihood.parameter_has_unit
        return replace(self, parameter=self.parameter / unit) if has_unit else self

    def __str__(self) -> str:
        return self.likelihood.description.format(self.parameter)


def create_loss(name: str, y: Floats, quantile: float) -> Loss:
    """Return the loss that a user names, after checking that it suits `y`."""
    choices = {key: rule for key, entry in LIKELIHOODS.items() if (rule := entry.choose_parameter)}
    if name not in choices:
        raise ValueError(f"loss must be 'auto' or one of {', '.join(choices)}, not {name!r}")
    return Loss(name, choices[name](y, quantile))
