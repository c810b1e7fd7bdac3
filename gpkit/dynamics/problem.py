"""What a search for differential equations is asked to solve."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gpkit.algebra.normal_form import Form, var
from gpkit.dynamics.mesh import Mesh, subdivide_mesh
from gpkit.dynamics.smoothing import SmoothedStates, smooth_states
from gpkit.fitting.dataset import Dataset
from gpkit.search.problem import Problem
from gpkit.search.settings import Settings
from gpkit.trees.nodes import Floats

_MAX_RELATIVE_STEP, _MAX_SUBDIVISION = 0.6, 3  # the former of a state's standard deviation
_MAX_VARIANCE_RATIO = 1e6
_MIN_RATE_ERROR = 1e-10  # of the largest rate


@dataclass(frozen=True, eq=False)
class DynamicsProblem:
    """With `order` 2, the second half of the states are the velocities of the first half."""

    mesh: Mesh
    order: int
    settings: Settings

    @cached_property
    def smoothed(self) -> SmoothedStates:
        """The states and rates, estimated without a model."""
        return smooth_states(self.mesh, self.order)

    def refine_mesh(self, max_node_count: int) -> DynamicsProblem:
        """Add nodes if the states change too much in one step for quadrature to follow them."""
        mesh, values = self.mesh, self.smoothed.values
        increments = np.diff(values, axis=0)[~mesh.is_start[1:]]
        change = np.sqrt((increments**2).mean(axis=0) / (values.var(axis=0) + 1e-300)).max()
        subdivision = min(
            math.ceil(change / _MAX_RELATIVE_STEP), _MAX_SUBDIVISION, max_node_count // len(mesh)
        )
        return replace(self, mesh=subdivide_mesh(mesh, subdivision)) if subdivision > 1 else self

    @property
    def unknown_equations(self) -> range:
        """The states whose right-hand sides are to be found."""
        state_count = self.mesh.state_count
        return range(state_count - state_count // self.order, state_count)

    def complete_forms(self, forms: Sequence[Form]) -> tuple[Form, ...]:
        """Prepend the equations that define velocities to the unknown ones."""
        first = self.unknown_equations.start
        return (*(var(first + k) for k in range(first)), *forms)

    def create_rows(self, states: Floats) -> Floats:
        """The variables of the equations at each node: `states`, then the drivers."""
        return np.hstack([states, self.mesh.drivers])

    def compute_quadrature_shape(self) -> Floats:
        """Relative variances of integrals along the smoothed states, which are worst in gaps."""
        errors = self.smoothed.rate_errors
        relative_errors = (errors / (np.median(errors, axis=0) + 1e-300)).max(axis=1, keepdims=True)
        gaps = np.cumsum(self.mesh.counts.any(axis=1)[::-1])[::-1]
        gap_lengths = np.bincount(gaps, self.mesh.steps)[gaps, None]
        relative_lengths = gap_lengths / np.median(gap_lengths[self.mesh.counts.any(axis=1)])
        return 1 + np.minimum(relative_errors**2 * relative_lengths**4, _MAX_VARIANCE_RATIO)

    def create_rate_problem(self, equation: int, rng: np.random.Generator) -> Problem:
        """Regression of one smoothed derivative on the smoothed states."""
        smoothed, rows = (
            self.smoothed,
            rng.permutation(np.flatnonzero(self.mesh.counts.any(axis=1))),
        )
        rates, errors = smoothed.rates[rows, equation], smoothed.rate_errors[rows, equation]
        X, weights, dispersion = self.create_rows(smoothed.values)[rows], np.ones(len(rows)), 0.0
        if errors.any():
            floor = max(np.median(errors), _MIN_RATE_ERROR * np.abs(rates).max())
            weights = 1 / (1 + (errors / floor) ** 2)
            weights, dispersion = weights / weights.mean(), float(floor**2 / weights.mean())
        return self.settings.create_problem(Dataset(X, rates, weights, min_dispersion=dispersion))
