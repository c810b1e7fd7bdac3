"""The noise model of a trajectory: errors of measurement, and errors of the equations."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from gpkit.dynamics.mesh import Mesh
from gpkit.dynamics.smoothing import compute_variance_shape
from gpkit.trees.nodes import Floats

# The standard deviation that one time step adds to a state, relative to that of a measurement.
# Level 0 stands for exact equations.
PROCESS_LEVELS = (0.0, 0.02, 0.06, 0.2, 0.6, 2.0, 20.0)
CROSSOVERS = (math.inf, 1.0, 0.3, 0.1, 0.03, 0.01, 1e-3, 1e-4)
# At level 0, the defects of a whole run amount to this fraction of the standard error of its mean.
_DEFECT_TOLERANCE = 0.3
_MAX_EXACT_LEVEL = PROCESS_LEVELS[1] / 2  # short runs would otherwise pass the next level
_INITIAL_VARIANCE = 1e4  # relative to a measurement's; it damps steps, and biases no optimum


@dataclass(frozen=True, eq=False)
class TrajectoryNoise:
    """Variances up to one common factor."""

    mesh: Mesh
    scales: Floats  # the typical variance of each state
    reference: Floats  # the states to which noise is proportional above the crossover
    crossover: float = math.inf  # as a fraction of each state's magnitude
    process_level: float = 0.0
    initial_variance: float = _INITIAL_VARIANCE
    known_initial_states: list[int] = field(default_factory=list)
    process_shape: Floats | float = 1.0  # multiplies the process variances

    @cached_property
    def cell_variances(self) -> Floats:
        """The variance of one measurement, by node and state."""
        shape = np.ones(self.reference.shape)
        measured = self.mesh.measured_states
        shape[:, measured] = compute_variance_shape(self.reference[:, measured], self.crossover)
        return self.scales * shape

    @cached_property
    def variances(self) -> Floats:
        """Of the mean of each node's replicates; infinite where there is none."""
        with np.errstate(divide="ignore"):
            return self.cell_variances / self.mesh.counts

    @cached_property
    def process_variances(self) -> Floats:
        """Of each node's defect, or of the initial state at the start of a run."""
        mesh = self.mesh
        exact_level = min(_DEFECT_TOLERANCE * mesh.is_start.sum() / len(mesh), _MAX_EXACT_LEVEL)
        level = self.process_level or exact_level
        variances = self.cell_variances * (level**2 * mesh.steps / mesh.typical_step)[:, None]
        variances *= self.process_shape
        initial = self.initial_variance * np.maximum(
            self.cell_variances[mesh.is_start], self.scales
        )
        initial[:, self.known_initial_states] = 0
        variances[mesh.is_start] = initial
        return variances

    @cached_property
    def precisions(self) -> tuple[Floats, Floats]:
        """Of the residuals and of the defects."""
        defect_variances = np.where(self.mesh.is_start[:, None], np.inf, self.process_variances)
        return 1 / self.variances, 1 / defect_variances

    @cached_property
    def replicate_terms(self) -> tuple[Floats, Floats]:
        """For each state, what replicates add to the sum of squares and to the log variances."""
        mesh, variances = self.mesh, self.cell_variances
        log_variances = np.maximum(mesh.counts - 1, 0) * np.log(variances)
        return (mesh.scatter / variances).sum(axis=0), log_variances.sum(axis=0)

    def rescale(self, factors: Floats) -> Self:
        """Multiply the measured states' variances, and the others' by the geometric mean."""
        all_factors = np.full(len(self.scales), np.exp(np.log(factors).mean()))
        all_factors[self.mesh.measured_states] = factors
        return replace(self, scales=self.scales * all_factors)
