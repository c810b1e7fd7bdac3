"""Measurements arranged on the nodes of multiple shooting."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import CubicSpline, PPoly

from gpkit.trees.nodes import Floats

type Indices = NDArray[np.intp]

_STEP_EXCESS = 0.5  # an interval that exceeds the typical step by more gets unmeasured nodes
_MAX_NODES_PER_INTERVAL = 12
_MIN_CUBIC_POINT_COUNT = 8
# Thinning may add this fraction of a state's variance to its mean squared increment.
_MAX_INCREMENT_VARIANCE = 0.05
_WINDOW_COUNT = 8


@dataclass(frozen=True, eq=False)
class Mesh:
    """Nodes in order of run and time. `values` has a column for each state."""

    times: Floats
    runs: Indices
    values: Floats  # the mean of a node's replicates; NaN where nothing was measured
    counts: Floats  # of replicates
    scatter: Floats  # the sum of squares of the replicates about their mean
    drivers: Floats  # inputs, then time if the equations may use it
    # For the interval that ends at each node, a cubic in the elapsed fraction, highest power first.
    driver_polynomials: Floats

    def __len__(self) -> int:
        return len(self.times)

    @property
    def state_count(self) -> int:
        """The number of states, unmeasured ones included."""
        return self.values.shape[1]

    @cached_property
    def is_start(self) -> NDArray[np.bool_]:
        """Whether each node is the first of its run."""
        return np.diff(self.runs, prepend=-1) != 0

    @cached_property
    def steps(self) -> Floats:
        """The length of the interval that ends at each node; 0 at the start of a run."""
        return np.where(self.is_start, 0.0, np.diff(self.times, prepend=0))

    @cached_property
    def typical_step(self) -> float:
        """The median length of an interval."""
        return float(np.median(self.steps[~self.is_start]))

    @cached_property
    def measured_states(self) -> Indices:
        """The indices of the states that have any measurement."""
        return np.flatnonzero(self.counts.any(axis=0))

    @cached_property
    def ranks(self) -> Indices:
        """For each cell, how many nodes of its run measure its state, up to and including it."""
        is_measured = self.counts > 0
        totals = np.cumsum(is_measured, axis=0)
        return totals - np.maximum.accumulate((totals - is_measured) * self.is_start[:, None])

    def list_run_slices(self) -> list[slice]:
        """The nodes of each run."""
        return [slice(*ends) for ends in pairwise([*np.flatnonzero(self.is_start), len(self)])]


def interpolate_driver(times: Floats, values: Floats) -> PPoly:
    """A cubic spline if it predicts alternate points better than lines do, as for smooth forcing.

    `times` must increase strictly. The result always has four coefficients for each interval.
    """
    if len(times) < 2:
        times, values = np.append(times, times + abs(times) + 1), np.append(values, values)
    if len(times) >= _MIN_CUBIC_POINT_COUNT:
        kept, held_out = slice(0, None, 2), slice(1, -1, 2)
        cubic = CubicSpline(times[kept], values[kept])(times[held_out])
        linear = np.interp(times[held_out], times[kept], values[kept])
        if np.abs(cubic - values[held_out]).sum() < np.abs(linear - values[held_out]).sum():
            return CubicSpline(times, values)
    slopes = np.diff(values) / np.diff(times)
    return PPoly(np.array([0 * slopes, 0 * slopes, slopes, values[:-1]]), times)


def _merge_replicates(nodes: Indices, node_count: int, X: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the mean, count and scatter of each column of `X` at each node."""

    def sum_by_node(cells: Floats) -> Floats:
        sums = [np.bincount(nodes, np.nan_to_num(column), node_count) for column in cells.T]
        return np.reshape(sums, (-1, node_count)).T.copy()

    counts = sum_by_node(1.0 * ~np.isnan(X))
    with np.errstate(invalid="ignore"):
        means = sum_by_node(X) / counts
    return means, counts, sum_by_node((X - means[nodes]) ** 2)


def create_mesh(
    X: Floats, t: Floats, runs: Indices, drivers: Floats, subdivision: int = 1
) -> tuple[Mesh, Indices]:
    """Return the mesh and each row's node. Each driver needs a value in each run.

    An interval of typical length gets `subdivision` steps.
    """
    order = np.lexsort((t, runs))
    is_distinct = (np.diff(runs[order], prepend=-1) != 0) | (np.diff(t[order], prepend=0) != 0)
    times, node_runs = t[order][is_distinct], runs[order][is_distinct]
    is_start = np.diff(node_runs, prepend=-1) != 0
    steps = np.where(is_start, 0.0, np.diff(times, prepend=0))
    divisions = np.ceil(subdivision * steps / np.median(steps[~is_start]) - _STEP_EXCESS)
    divisions = np.clip(divisions, 1, _MAX_NODES_PER_INTERVAL).astype(np.intp)
    last_nodes = np.cumsum(divisions) - 1
    remaining = np.repeat(last_nodes, divisions) - np.arange(last_nodes[-1] + 1)
    times = np.repeat(times, divisions) - remaining * np.repeat(steps / divisions, divisions)
    row_nodes = np.empty(len(t), np.intp)
    row_nodes[order] = last_nodes[np.cumsum(is_distinct) - 1]
    mesh = Mesh(
        times,
        np.repeat(node_runs, divisions),
        *_merge_replicates(row_nodes, len(times), X),
        _merge_replicates(row_nodes, len(times), drivers)[0],
        np.zeros((len(times), drivers.shape[1], 4)),
    )
    _fill_drivers(mesh)
    return mesh, row_nodes


def _fill_drivers(mesh: Mesh) -> None:
    for run in mesh.list_run_slices():
        times, steps = mesh.times[run], mesh.steps[run][1:]
        for index, values in enumerate(mesh.drivers[run].T):
            is_known = ~np.isnan(values)
            curve = interpolate_driver(times[is_known], values[is_known])
            values[:] = curve(np.clip(times, *curve.x[[0, -1]]))
            is_inside = (times[:-1] >= curve.x[0]) & (times[:-1] < curve.x[-1])
            polynomials = mesh.driver_polynomials[run][1:, index]
            polynomials[:, 3] = values[:-1]
            for power, factorial in ((1, 1), (2, 2), (3, 6)):
                derivative = is_inside * curve(times[:-1], power)
                polynomials[:, 3 - power] = derivative * steps**power / factorial


def _find_stride(mesh: Mesh, max_stride: int) -> int:
    """The largest stride at which consecutive nodes still resolve every state and driver."""
    columns = np.hstack([mesh.values[:, mesh.measured_states], mesh.drivers])
    is_measured = mesh.counts.any(axis=1)
    columns, runs = columns[is_measured], mesh.runs[is_measured]

    def compute_increments(lag: int) -> Floats:
        squares = np.ma.masked_invalid(columns[lag:] - columns[:-lag]) ** 2
        return np.ma.filled(squares[runs[lag:] == runs[:-lag]].mean(axis=0), np.inf)

    limits = compute_increments(1) + _MAX_INCREMENT_VARIANCE * np.nanvar(columns, axis=0)
    stride = 1
    while stride < max_stride:
        trial = min(max(stride + 1, stride * 3 // 2), max_stride)
        if not (compute_increments(trial) <= limits).all():
            break
        stride = trial
    return stride


def _iterate_windows(nodes: Indices, max_node_count: int) -> Iterator[Indices]:
    if len(nodes) <= max_node_count:
        yield nodes
        return
    length = max_node_count // _WINDOW_COUNT
    for first in np.linspace(0, len(nodes) - length, _WINDOW_COUNT).astype(int).tolist():
        yield nodes[first : first + length]


def sample_mesh(mesh: Mesh, max_node_count: int) -> Mesh:
    """Thin the measured nodes as far as the dynamics allow, then keep evenly spread windows."""
    nodes = np.flatnonzero(mesh.counts.any(axis=1))
    if len(nodes) <= max_node_count:
        return mesh
    nodes = nodes[:: _find_stride(mesh, -(-len(nodes) // max_node_count))]
    windows = list(_iterate_windows(nodes, max_node_count))
    nodes = np.concatenate(windows)
    labels = np.concatenate([mesh.runs[w] * _WINDOW_COUNT + k for k, w in enumerate(windows)])
    runs = np.unique(labels, return_inverse=True)[1]
    return _rebuild_mesh(mesh, nodes, runs, 1)[0]


def subdivide_mesh(mesh: Mesh, subdivision: int) -> Mesh:
    """The same measurements, with `subdivision` steps in an interval of typical length."""
    nodes = np.flatnonzero(mesh.counts.any(axis=1))
    return _rebuild_mesh(mesh, nodes, mesh.runs[nodes], subdivision)[0]


def _rebuild_mesh(
    mesh: Mesh, nodes: Indices, runs: Indices, subdivision: int
) -> tuple[Mesh, Indices]:
    result, row_nodes = create_mesh(
        mesh.values[nodes], mesh.times[nodes], runs, mesh.drivers[nodes], subdivision
    )
    result.counts[row_nodes], result.scatter[row_nodes] = mesh.counts[nodes], mesh.scatter[nodes]
    return result, row_nodes
