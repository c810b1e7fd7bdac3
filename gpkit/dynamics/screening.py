"""Predict by linear regression how the terms of a library would change a fitted trajectory."""

from collections.abc import Sequence

import numpy as np

from gpkit.dynamics.kalman import KalmanFilter
from gpkit.dynamics.problem import DynamicsProblem
from gpkit.dynamics.shooting import Linearization
from gpkit.search.evaluator import Evaluator
from gpkit.trees.evaluate import columns_of, evaluate_all
from gpkit.trees.nodes import Floats, Tree

# Microseconds on the reference machine.
_EVALUATION_WORK, _WHITENING_WORK = 7e-4, 4e-3


class TermScreen:
    """The effect on the whitened residuals of adding a function of the state to an equation."""

    def __init__(
        self, problem: DynamicsProblem, evaluator: Evaluator, point: Linearization, rates: Floats
    ) -> None:
        mesh, states = problem.mesh, point.states
        self._evaluator, self._steps, self.point = evaluator, mesh.steps, point
        previous = np.maximum(np.arange(len(mesh)) - 1, 0)
        hermite_terms = mesh.steps[:, None] / 8 * (rates[previous] - rates)
        midpoints = np.hstack(
            [
                (states[previous] + states) / 2 + hermite_terms,
                mesh.driver_polynomials @ [1 / 8, 1 / 4, 1 / 2, 1],
            ]
        )
        rows = problem.create_rows(states)
        midpoints[mesh.is_start] = rows[mesh.is_start]
        self.rows = np.vstack([rows, midpoints])
        self._columns = columns_of(self.rows)
        node_count = len(mesh)
        self._stencil = np.column_stack(
            [previous, node_count + np.arange(node_count), np.arange(node_count)]
        )
        self._is_measured = mesh.counts.ravel() > 0
        self.residual_states = np.nonzero(mesh.counts)[1]  # the state that each residual measures
        columns = point.innovations.reshape(states.size, -1)[self._is_measured].T
        self.residuals, self.jacobian = -columns[0], columns[1:]

    def evaluate(self, trees: Sequence[Tree]) -> Floats:
        """Values on the nodes and the midpoints; 0 throughout for a tree with an undefined one."""
        values = evaluate_all(list(trees), self._columns)[:, : len(self.rows)]
        self._evaluator.work += _EVALUATION_WORK * len(self.rows) * sum(map(len, trees)) + len(
            trees
        )
        values[~np.isfinite((values**2).sum(axis=1))] = 0
        return values

    def compute_effects(self, equation: int, values: Floats) -> Floats:
        """A row for each row of `values`, integrated over each interval by Simpson's rule."""
        kalman: KalmanFilter = self.point.kalman
        start = kalman.transitions[:, :, equation]
        end = np.zeros(start.shape)
        end[:, equation] = 1
        weights = np.stack([start, 2 * (start + end), end], axis=2) * self._steps[:, None, None] / 6
        forcing = weights @ np.ascontiguousarray(values.T)[self._stencil]
        self._evaluator.work += 60 + _WHITENING_WORK * forcing.size * (1 + start.shape[1] / 4)
        effects = kalman.whiten(forcing, np.zeros(start.shape))
        return effects.reshape(start.size, -1)[self._is_measured].T
