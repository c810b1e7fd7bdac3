"""Global fitting of a given form, from poor starting values or from none."""

import math
from dataclasses import replace
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpkit.fitting.losses import Loss
from gpkit.fitting.optimization.conventions import choose_conventional_values
from gpkit.fitting.optimization.grouped import GroupedFit
from gpkit.fitting.optimization.local_fit import LocalFitter
from gpkit.fitting.optimization.multistart import DrawStarts, StartSearch
from gpkit.fitting.optimization.parameter_map import ParameterMap
from gpkit.fitting.optimization.problem import FitProblem
from gpkit.trees.nodes import Floats

# Starting values are searched for on samples: of one table, or of a batch of groups.
_SAMPLE_ROW_COUNT, _MIN_GROUP_SAMPLE_ROW_COUNT, _BATCH_GROUP_COUNT = 500, 128, 6
_JOINT_GROUP_COUNT, _JOINT_ITERATIONS, _JOINT_TOLERANCE = 48, 40, 1e-6
_MAX_REPAIR_ROUNDS, _MIN_REPAIR_GAIN = 3, 1e-3


@np.errstate(all="ignore")
def fit_globally(
    fitter: LocalFitter, start: Floats, random_state: Any, draw_starts: DrawStarts | None = None
) -> GroupedFit:
    """Return the best fit found. `start` is one row, with NaN where no value is given."""
    problem, is_unknown, results = fitter.problem, np.isnan(start), list[GroupedFit]()
    is_squared, needs_search = problem.loss == Loss(), (is_unknown & ~fitter.is_linear).any()
    if not needs_search and (is_squared or not is_unknown.any()):
        if (local := fitter.fit(start)).loss < math.inf:
            return local
        is_unknown = is_unknown | ~fitter.is_linear  # the formula is undefined at this start
    search = _GlobalSearch(fitter, is_unknown, np.random.default_rng(random_state), draw_starts)
    values = np.where(is_unknown, 1.0, start)
    if not is_squared:
        # Least squares can solve for the linear parameters, and is defined for any prediction.
        data = problem.data
        slopes = problem.loss.compute_residual_weights(data.y)
        data = replace(data, weights=data.weights * (slopes / slopes.max()) ** 2)
        approximation = LocalFitter(replace(problem, data=data, loss=Loss()))
        rough = fit_globally(approximation, start, search.rng, draw_starts)
        results.append(fitter.fit(rough.values))
        if results[0].loss == math.inf:
            search.is_unknown, search.is_linear = (
                np.ones_like(is_unknown),
                np.zeros_like(is_unknown),
            )
        elif not needs_search:
            return results[0]
        else:
            values = results[0].centre
    results.append(search.run(values))
    best = min(results, key=attrgetter("loss"))
    if best.loss == math.inf:
        return best
    values = choose_conventional_values(fitter, best.values, is_unknown)
    return best if (values == best.values).all() else fitter.fit(values)


class _GlobalSearch:
    def __init__(
        self,
        fitter: LocalFitter,
        is_unknown: NDArray[np.bool_],
        rng: np.random.Generator,
        draw_starts: DrawStarts | None,
    ) -> None:
        self.is_unknown, self.is_linear, self.rng = is_unknown, fitter.is_linear, rng
        self._fitter, self._problem, self._draw_starts = fitter, fitter.problem, draw_starts
        self._is_per_group = fitter.problem.parameter_map.per_group_mask
        self._group_rows = fitter.problem.list_group_rows()

    def run(self, start: Floats) -> GroupedFit:
        problem, all_rows = self._problem, np.arange(len(self._problem.data))
        if problem.group_count == 1:
            return self._fitter.fit(
                self._search_starts(problem, [all_rows], start, self.is_unknown)
            )
        # A few groups alone, and all rows together, give seeds for the other groups.
        order = self.rng.permutation(problem.group_count)
        order = order[np.argsort(-np.bincount(problem.codes)[order], kind="stable")]
        groups = [self._group_rows[code] for code in order[:_JOINT_GROUP_COUNT]]
        batch = [*groups[:_BATCH_GROUP_COUNT], all_rows]
        seeds = self._search_starts(problem, batch, start, self.is_unknown)
        if not self._is_per_group.all():
            seeds = self._fit_shared_parameters(groups, seeds)
        trials = np.repeat(seeds[:, None], problem.group_count, axis=1)
        values, losses = self._fitter.evaluate_trials(trials, int(self._is_per_group.argmax()))
        best = self._fitter.fit(values[losses.argmin(axis=0), np.arange(problem.group_count)])
        for _ in range(_MAX_REPAIR_ROUNDS):
            if (repaired := self._repair_groups(best)) is None:
                break
            best = self._fitter.fit(repaired)
            if self._is_per_group.all():
                break
        return best

    def _sample_groups(self, problem: FitProblem, groups: list[NDArray[np.intp]]) -> FitProblem:
        """Random rows, with the extremes of each column, where formulas tend to be undefined."""
        size, samples = max(_SAMPLE_ROW_COUNT // len(groups), _MIN_GROUP_SAMPLE_ROW_COUNT), []
        for rows in groups:
            X = problem.data.X[rows]
            chosen = self.rng.choice(len(rows), min(len(rows), size), replace=False)
            samples.append(rows[np.unique([*chosen, *X.argmin(axis=0), *X.argmax(axis=0)])])
        return problem.select_groups(samples)

    def _search_starts(
        self,
        problem: FitProblem,
        groups: list[NDArray[np.intp]],
        start: Floats,
        is_unknown: NDArray[np.bool_],
    ) -> Floats:
        sample = self._sample_groups(problem, groups)
        search = StartSearch(sample, self.is_linear, self.rng, self._draw_starts)
        return search.run(start, is_unknown)

    def _fit_shared_parameters(self, groups: list[NDArray[np.intp]], seeds: Floats) -> Floats:
        """Fit the groups jointly from each seed. Return seeds with the best shared values."""
        sample = self._sample_groups(self._problem, groups)
        uniform = np.repeat(seeds[:, None], len(groups), axis=1)
        individual = uniform.copy()
        individual[:, : len(seeds) - 1, self._is_per_group] = seeds[:-1, self._is_per_group]
        values, losses = sample.create_optimizer().fit_starts(
            sample.tree,
            sample.parameter_map,
            np.concatenate([uniform, individual]),
            is_linear=self.is_linear,
            max_iterations=_JOINT_ITERATIONS,
            tolerance=_JOINT_TOLERANCE,
        )
        best = values[losses.sum(axis=1).argmin()]
        return np.where(self._is_per_group, np.vstack([best[:_BATCH_GROUP_COUNT], seeds]), best[0])

    def _repair_groups(self, fit: GroupedFit) -> Floats | None:
        """Search the worst groups, with the shared parameters held, until a batch gains nothing."""
        problem, is_unknown = self._problem, self.is_unknown & self._is_per_group
        if not (is_unknown & ~self.is_linear).any():
            return None
        [bounds] = problem.pin_parameters(~self._is_per_group, fit.values[:1])
        held = replace(problem, parameter_map=ParameterMap(problem.parameter_map.indices, *bounds))
        weights, y = problem.data.weights, problem.data.y
        means = problem.sum_by_group(weights * y) / problem.sum_by_group(weights)
        null_losses = weights * problem.loss.compute_row_losses(y, means[problem.codes])
        order = np.argsort(-fit.group_losses / problem.sum_by_group(null_losses))
        values, is_repaired = fit.values.copy(), False
        for first in range(0, len(order), _BATCH_GROUP_COUNT):
            codes = order[first : first + _BATCH_GROUP_COUNT]
            groups = [self._group_rows[code] for code in codes]
            found = self._search_starts(held, groups, values[codes], is_unknown)
            batch = problem.select_groups(groups)
            _, (before, after) = batch.create_optimizer().fit_starts(
                batch.tree, batch.parameter_map, np.array([values[codes], found]), max_iterations=0
            )
            is_better = after + self._fitter.loss_floor < before * (1 - _MIN_REPAIR_GAIN)
            if not is_better.any():
                break
            values[codes[is_better]], is_repaired = found[is_better], True
        return values if is_repaired else None
