"""Integrate every interval of a mesh at once, with sensitivities, on the vector machine.

Each lane is one interval, and the steps are fixed, so a stiff or diverging system costs the same
work as any other.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray
from scipy.integrate import DOP853, RK45

from gpkit._jit import intrinsic, kernel, subroutine
from gpkit.dynamics.mesh import Mesh
from gpkit.dynamics.system import System
from gpkit.operators.elementary import LaneMath
from gpkit.operators.lanes import VECTOR_BYTES
from gpkit.trees.evaluate import Columns, Workspace, assemble, blank_columns, workspace
from gpkit.trees.jacobian import Tape, assemble_backward, tape
from gpkit.trees.machine import BLOCK_BYTES, aligned_bytes, call
from gpkit.trees.nodes import CONSTANT, VARIABLE, Floats, Tree, function, tree_of

_LANE_COUNT = VECTOR_BYTES // 8  # one vector keeps the stages' sensitivities in the cache
_BLOCK_LENGTH = BLOCK_BYTES // 8
_NEGATION = tree_of([function("neg")])


class Scheme(NamedTuple):
    """An explicit Runge-Kutta method. The last row of `tableau` holds the weights of the stages."""

    tableau: Floats  # each entry is repeated for every lane
    substep_count: int

    @property
    def evaluation_count(self) -> int:
        """Evaluations of the right-hand sides for each interval."""
        return self.substep_count * self.tableau.shape[1]


_RK4 = np.array([[0, 0, 0, 0], [3, 0, 0, 0], [0, 3, 0, 0], [0, 0, 6, 0], [1, 2, 2, 1]]) / 6
_FIFTH_ORDER = np.vstack([np.pad(RK45.A, ((0, 0), (0, 1))), RK45.B])
_EIGHTH_ORDER = np.vstack([DOP853.A, DOP853.B])
# From the cheapest to the most accurate.
SCHEMES = tuple(
    Scheme(tableau[:, :, None].repeat(_LANE_COUNT, axis=2), count)
    for tableau, count in ((_RK4, 1), (_FIFTH_ORDER, 1), *((_EIGHTH_ORDER, 2**k) for k in range(8)))
)
MAX_SCHEME_INDEX = len(SCHEMES) - 2  # the last scheme only checks the one before it


class Flow(NamedTuple):
    """The linearized map from each node's predecessor to that node; 0 at the start of a run."""

    transitions: Floats  # by node, state and preceding state
    forcing: Floats  # by node and state: the defect, then the derivative by each parameter


@kernel
def _assemble_system(
    nodes: Tree, marked: Tree, columns: Columns, work: Workspace, tape: Tape
) -> tuple[int, int]:
    return assemble(nodes, columns, work, True), assemble_backward(marked, work, tape)


@intrinsic
def _add_product(typing: Any, target: Any, at: Any, a: Any, a_at: Any, b: Any, b_at: Any) -> Any:
    """Do target[at + k] += a[a_at + k] * b[b_at + k] for each lane k, which Numba leaves scalar."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        m, addresses = LaneMath(builder, 8), []
        for k in (0, 2, 4):
            data = context.make_array(signature.args[k])(context, builder, arguments[k]).data
            addresses.append(
                builder.ptrtoint(builder.gep(data, [arguments[k + 1]]), arguments[1].type)
            )
        total, left, right = map(m.load, addresses)
        m.store(m.fma(left, right, total), addresses[0])

    return types.void(target, types.int64, a, types.int64, b, types.int64), codegen


@subroutine
def _combine_stages(
    start: Floats, stages: Floats, weights: Floats, stage: int, out: Floats
) -> None:
    """`weights` is the tableau with each entry repeated for every lane."""
    for k in range(len(out)):
        out[k] = start[k]
    for earlier in range(stage):
        at = (stage * weights.shape[1] + earlier) * _LANE_COUNT
        for k in range(0, len(out) * (weights[stage, earlier, 0] != 0), _LANE_COUNT):
            _add_product(out, k, weights, at, stages, earlier * len(out) + k)


@kernel
def _integrate_intervals(
    program: NDArray[np.int64],
    leaves: NDArray[np.int64],
    signs: Floats,
    roots: NDArray[np.int64],
    columns: Floats,
    registers: Floats,
    adjoints: Floats,
    tableau: Floats,
    substep_count: int,
    steps: Floats,
    polynomials: Floats,
    states: Floats,
    scratch: Floats,
    transitions: Floats,
    forcing: Floats,
) -> None:
    """A row of `scratch` holds, by state and lane, the value and then its sensitivities.

    A row of `leaves` is a leaf's position, its equation, and its column among the sensitivities.
    """
    node_count, state_count = states.shape
    stage_count, width = tableau.shape[1], state_count + forcing.shape[2]
    stride = width * _LANE_COUNT
    current, argument, factors = scratch[stage_count], scratch[stage_count + 1], scratch[-1]
    for first in range(0, node_count, _LANE_COUNT):
        for k in range(len(current)):
            current[k] = 0.0
        for lane in range(_LANE_COUNT):
            node = min(first + lane, node_count - 1)
            source = node - 1 if steps[node] > 0 else node
            factors[lane] = steps[node] / substep_count
            for i in range(state_count):
                current[i * stride + lane] = states[source, i]
                current[i * stride + (1 + i) * _LANE_COUNT + lane] = 1.0
        for substep in range(substep_count):
            for stage in range(stage_count):
                _combine_stages(current, scratch, tableau, stage, argument)
                elapsed = 1.0 * substep
                for k in range(stage):
                    elapsed += tableau[stage, k, 0]
                elapsed /= substep_count
                for i in range(state_count):
                    for lane in range(_LANE_COUNT):
                        columns[i, lane] = argument[np.uint64(i * stride + lane)]
                for i in range(polynomials.shape[1]):
                    for lane in range(_LANE_COUNT):
                        node, value = min(first + lane, node_count - 1), 0.0
                        for k in range(4):
                            value = value * elapsed + polynomials[node, i, k]
                        columns[state_count + i, lane] = value
                call(program[0], program[1], program[2], 0, 8 * _LANE_COUNT, 8)
                slopes = scratch[stage]
                for k in range(len(slopes)):
                    slopes[k] = 0.0
                for i in range(state_count):
                    root = roots[i] * _BLOCK_LENGTH
                    _add_product(slopes, i * stride, factors, 0, registers, root)
                    for lane in range(_LANE_COUNT):
                        adjoints[np.uint64(root + lane)] = factors[lane]
                call(program[3], program[4], program[5], 0, 8 * _LANE_COUNT, 8)
                for k in range(len(leaves)):
                    leaf, at, column = leaves[k, 0] * _BLOCK_LENGTH, leaves[k, 1], leaves[k, 2]
                    at *= stride
                    if column > state_count:
                        at += column * _LANE_COUNT
                        for lane in range(_LANE_COUNT):
                            slope = signs[k] * adjoints[np.uint64(leaf + lane)]
                            slopes[np.uint64(at + lane)] += slope
                        continue
                    for offset in range(_LANE_COUNT, stride, _LANE_COUNT):
                        source = (column - 1) * stride + offset
                        _add_product(slopes, at + offset, adjoints, leaf, argument, source)
            _combine_stages(current, scratch, tableau, stage_count, argument)
            current, argument = argument, current
        for node in range(first, min(first + _LANE_COUNT, node_count)):
            for i in range(state_count if steps[node] > 0 else 0):
                at = i * stride + node - first
                forcing[node, i, 0] = current[at] - states[node, i]
                for k in range(state_count):
                    transitions[node, i, k] = current[at + (1 + k) * _LANE_COUNT]
                for k in range(1, forcing.shape[2]):
                    forcing[node, i, k] = current[at + (state_count + k) * _LANE_COUNT]


class Integrator:
    """Holds the machine's memory for one system at a time. It belongs to one thread."""

    def __init__(self, mesh: Mesh) -> None:
        self._mesh, self._capacity = mesh, 0
        self._columns = blank_columns(mesh.state_count + mesh.drivers.shape[1], _LANE_COUNT)
        self._column_values = self._columns.floats
        self._loaded_nodes: object = None
        self._scratch = np.empty(0)

    def _allocate_memory(self, size: int) -> None:
        self._capacity, self._work, self._tape = size, workspace(size), tape(size)
        self._registers = self._work.registers.view(np.float64)
        self._adjoints = self._tape.adjoints.view(np.float64)
        self._constants = self._work.constants.view(np.float64).reshape(size, -1)

    def _load_system(self, system: System) -> None:
        # Only an operator has a register, so a root that is a leaf is negated twice.
        is_leaf = system.nodes["arity"][system.ends - 1] == 0
        nodes = np.insert(system.nodes, system.ends[is_leaf].repeat(2), _NEGATION)
        self._roots = system.ends + 2 * np.cumsum(is_leaf) - 1
        if len(nodes) > self._capacity:
            self._allocate_memory(2 * len(nodes))
        ops, state_count = nodes["op"], self._mesh.state_count
        self._constant_positions = np.flatnonzero(ops == CONSTANT)
        state_positions = np.flatnonzero((ops == VARIABLE) & (nodes["index"] < state_count))
        positions = np.concatenate([self._constant_positions, state_positions])
        columns = (state_count + system.parameter_map.indices, nodes["index"][state_positions])
        self._leaves = np.column_stack(
            [positions, np.searchsorted(self._roots, positions), 1 + np.concatenate(columns)]
        )
        marked = nodes.copy()
        marked["op"][state_positions] = CONSTANT  # the backward pass reaches only constants
        work, tape = self._work, self._tape
        forward_count, backward_count = _assemble_system(nodes, marked, self._columns, work, tape)
        forward_code, backward_code = work.code.ctypes.data, tape.code.ctypes.data
        self._program = np.array(
            [
                work.forward,
                forward_code,
                forward_count,
                tape.backward,
                backward_code,
                backward_count,
            ]
        )
        self._loaded_nodes = system.nodes

    def compute_flow(self, system: System, states: Floats, scheme: Scheme) -> Flow:
        """Integrate from each node's `states` to the next node."""
        if system.nodes is not self._loaded_nodes:
            self._load_system(system)
        values = system.signs * system.parameters[system.parameter_map.indices]
        self._constants[self._constant_positions] = values[:, None]
        (node_count, state_count), column_count = states.shape, 1 + len(system.parameters)
        flow = Flow(
            np.zeros((node_count, state_count, state_count)),
            np.zeros((node_count, state_count, column_count)),
        )
        size = state_count * (state_count + column_count) * _LANE_COUNT
        if (row_count := len(scheme.tableau) + 2) * size > len(self._scratch):
            self._scratch = aligned_bytes(8 * row_count * size).view(np.float64)
        _integrate_intervals(
            self._program,
            self._leaves,
            system.signs,
            self._roots,
            self._column_values,
            self._registers,
            self._adjoints,
            *scheme,
            self._mesh.steps,
            self._mesh.driver_polynomials,
            states,
            self._scratch[: row_count * size].reshape(row_count, size),
            *flow,
        )
        return flow
