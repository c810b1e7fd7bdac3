"""Plans the scans for an exact relation. A scan depends only on its index and on a snapshot."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from gpkit.fitting.optimization.parameter_map import FitResult
from gpkit.search.front_snapshot import FrontSnapshot
from gpkit.search.problem import Problem
from gpkit.search.relations.tasks import ScanTask
from gpkit.trees.nodes import Tree, count_constants, subtree_start, variables_of

# Short scans come first, as most relations need another background and not more terms.
_SCAN_MICROSECONDS, _SCANS_PER_LENGTH = (8_000, 16_000, 32_000), 24
_PART_PROBABILITY, _MAX_PART_COUNT, _PART_SIZES = 0.4, 3, range(2, 10)
_TESTED_ROW_COUNT, _MAX_ROUNDED_DIGITS, _MAX_ROUNDED_FRACTION = 64, 12, 0.75


@dataclass
class ScannerState:
    remaining_work: float = 0.0  # in microseconds
    scan_count: int = 0
    arrivals: list[Tree] = field(default_factory=list)  # since the last barrier


def can_scan(problem: Problem) -> bool:
    """A target that was rounded, for printing or to float32, satisfies no exact relation."""
    y = problem.data.y[:_TESTED_ROW_COUNT]
    rounded = np.array([float(f"{value:.{_MAX_ROUNDED_DIGITS}g}") for value in y.tolist()])
    with np.errstate(over="ignore"):
        is_float32 = np.isclose(y.astype(np.float32), y, rtol=1e-14, atol=0)
    return bool(np.mean((rounded == y) | is_float32) < _MAX_ROUNDED_FRACTION)


def _get_microseconds(index: int) -> int:
    return _SCAN_MICROSECONDS[min(index // _SCANS_PER_LENGTH, len(_SCAN_MICROSECONDS) - 1)]


def _list_parts(tree: Tree) -> list[Tree]:
    """The small subtrees that hold a variable and no fitted constant."""
    subtrees = (tree[subtree_start(tree, root) : root + 1] for root in range(len(tree)))
    return [
        t for t in subtrees if len(t) in _PART_SIZES and variables_of(t) and not count_constants(t)
    ]


class Scanner:
    def __init__(self, problem: Problem, seed: int) -> None:
        self._problem, self._seed, self.state = problem, seed, ScannerState()

    def list_due_indices(self) -> range:
        """Of the scans that the granted work covers, and that have not run yet."""
        end, work = self.state.scan_count, self.state.remaining_work
        while (work := work - _get_microseconds(end)) >= 0:
            end += 1
        return range(self.state.scan_count, end)

    def plan_task(self, index: int, snapshot: FrontSnapshot) -> tuple[ScanTask, bool]:
        """Also return whether a later snapshot would probably give the same task."""
        rng = np.random.default_rng([self._seed, index])
        seed, has_parts = int(rng.integers(2**63)), rng.random() < _PART_PROBABILITY
        columns, parts = snapshot.draw_columns(self._problem, rng), []
        if has_parts and snapshot.trees:
            parts = _list_parts(snapshot.trees[rng.integers(len(snapshot.trees))])
            parts = [parts[k] for k in rng.permutation(len(parts))[:_MAX_PART_COUNT]]
        return ScanTask(seed, columns, parts, _get_microseconds(index)), not has_parts

    def record_results(self, results: Iterable[list[Tree] | None]) -> None:
        """Take the due scans' results in order, up to the first that did not finish."""
        state = self.state
        for trees in results:
            if trees is None:
                break
            state.remaining_work -= _get_microseconds(state.scan_count)
            state.arrivals, state.scan_count = state.arrivals + trees, state.scan_count + 1

    def take_emigrants(self, max_size: float) -> list[FitResult]:
        """The shortest new formula, if it has at most `max_size` nodes."""
        trees, self.state.arrivals = sorted(self.state.arrivals, key=len)[:1], []
        return [FitResult(tree, 0.0) for tree in trees if len(tree) <= max_size]
