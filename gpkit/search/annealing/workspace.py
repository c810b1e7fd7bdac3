"""The settings and the memory of one annealing chain."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpkit._jit import subroutine
from gpkit.fitting.dataset import Dataset
from gpkit.fitting.losses import Loss
from gpkit.fitting.optimization.levenberg_marquardt import FitWorkspace, create_fit_workspace
from gpkit.fitting.optimization.sample import Sample, create_sample
from gpkit.fitting.scoring.prior import IS_TRANSCENDENTAL
from gpkit.search.annealing.edits import MAX_DONATED_SIZE, MAX_PATTERN_SIZE
from gpkit.search.front_snapshot import MAX_SNAPSHOT_SIZE
from gpkit.trees.machine import BLOCK_BYTES, create_aligned_floats
from gpkit.trees.nodes import CONSTANT, NODE, Floats, Tree

MAX_FORMULA_SIZE, BAND_WIDTH = MAX_SNAPSHOT_SIZE, 5
_BAND_COUNT = MAX_FORMULA_SIZE // BAND_WIDTH + 1
# An edit may join a whole formula to itself before its size is checked.
_BUFFER_SIZE = 2 * MAX_FORMULA_SIZE + MAX_PATTERN_SIZE + 2 * MAX_DONATED_SIZE
MAX_BASIS_SIZE = 24
_OPERATOR_COSTS = np.where(IS_TRANSCENDENTAL, 1.8, 1.0)  # a variable costs 1
CONSTANT_COST = 2.0


class ChainSettings(NamedTuple):
    # A unit of complexity must lower the log error by a constant, plus a multiple of the mean
    # gain of the formula's units. On smooth data any term gains much, and only the law gains more.
    min_penalty: float
    relative_penalty: float
    temperature: float  # in units of complexity
    term_temperature: float
    max_term_penalty: float  # a lower one lets the search for a term pass through poor ones
    max_size: int
    max_term_size: int
    term_step_count: int  # in each search for a term
    sample_step_count: int  # on each sample of rows
    weight_floor: float  # residuals below this multiple of the typical one get equal weights
    edit_probability: float  # of a random edit, against a search for a term
    top_probability: float  # of a term in the outermost sum
    insert_probability: float
    offset_probability: float


class ChainWorkspace(NamedTuple):
    fit: FitWorkspace
    sample: Sample  # the rows in use, with their weights
    columns: Floats  # a view of those
    adjoints: Floats  # a view of the fit's weighted derivatives, by node
    residuals: Floats  # a view of the fit's weighted residuals
    trees: Tree  # scratch rows
    vectors: Floats  # scratch rows
    basis: Floats  # orthonormal rows that span the Jacobian
    triangle: Floats  # row i has the coordinates in that basis of the i-th constant's derivative
    positions: NDArray[np.int64]  # of those constants
    best_trees: Tree  # a row for each band of sizes
    best_sizes: NDArray[np.int64]
    best_errors: Floats
    marks: NDArray[np.int64]  # scratch for the optimizer
    steps: Floats


def create_chain_workspace(column_count: int, row_count: int) -> ChainWorkspace:
    """`row_count` is a whole number of the machine's vectors, within one block."""
    fit, ones = create_fit_workspace(_BUFFER_SIZE), np.ones(row_count)
    sample = create_sample(Dataset(np.ones((row_count, column_count)), ones, ones), Loss())
    return ChainWorkspace(
        fit,
        sample,
        sample.columns.floats,
        fit.tape.adjoints.view(np.float64).reshape(_BUFFER_SIZE, -1),
        fit.scratch[BLOCK_BYTES:].view(np.float64),
        np.zeros((5, _BUFFER_SIZE), NODE),
        create_aligned_floats(5, row_count),
        create_aligned_floats(MAX_BASIS_SIZE, row_count),
        np.zeros((MAX_BASIS_SIZE, MAX_BASIS_SIZE)),
        np.zeros(MAX_BASIS_SIZE, np.int64),
        np.zeros((_BAND_COUNT, MAX_FORMULA_SIZE), NODE),
        np.zeros(_BAND_COUNT, np.int64),
        np.full(_BAND_COUNT, np.inf),
        np.zeros(_BUFFER_SIZE, np.int64),
        np.zeros(_BUFFER_SIZE),
    )


@subroutine
def compute_complexity(tree: Tree) -> float:
    """A quick measure that is milder than the prior, which judges the results later."""
    total = 0.0
    for node in tree:
        if node["op"] >= 0:
            total += _OPERATOR_COSTS[node["op"]]
        else:
            total += CONSTANT_COST if node["op"] == CONSTANT else 1.0
    return total
