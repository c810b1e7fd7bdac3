"""Score trees from all their values: those that call Python, and those that are scaled to fit."""

import numpy as np

from gpkit.gp.population import Population
from gpkit.gp.program import Language, Program
from gpkit.gp.scoring import PYTHON_BATCH, Scores, Table
from gpkit.trees.evaluate import blank_columns, columns_of, evaluate_many, workspace
from gpkit.trees.nodes import Floats, constant, function, tree_of

SCALING_SIZE, SCALING_DEPTH = 4, 2  # what slope*tree + offset adds to a tree
_BATCH_WORK = 3_000_000  # nodes times rows; a batch's values then stay in the cache
_ROUNDING = 1e-12


class CaseScorer:
    repeatable = True

    def __init__(self, table: Table, language: Language, scaled: bool) -> None:
        self.table, self.language, self.scaled = table, language, scaled
        self.compiled = not language.custom
        self.columns = columns_of(table.X) if self.compiled else None
        self.batch_nodes = max(1, _BATCH_WORK // max(len(table.y), 100))
        if not self.compiled:
            self.batch_nodes = min(self.batch_nodes, PYTHON_BATCH)

    def __call__(self, population: Population) -> Scores:
        table, errors = self.table, self._values(population)
        with np.errstate(all="ignore"):
            if self.scaled:
                slopes = _centre_and_regress(errors, table.y, table.weights)[1]
                errors *= slopes[:, None]
                errors -= table.y - np.average(table.y, weights=table.weights)
            else:
                errors -= table.y
            losses = table.losses(np.abs(errors, out=errors))
            totals = _row_sums(losses, table.weights)
        hits = np.count_nonzero(errors <= table.tolerance, axis=1)
        return table.scores(totals, hits, losses[:, table.sample])

    def _values(self, population: Population) -> Floats:
        trees, X = range(len(population)), self.table.X
        if self.columns is None:
            return np.array([Program(population[k], self.language).evaluate(X) for k in trees])
        out, work = blank_columns(len(trees), len(X)), workspace(int(population.sizes.max()))
        evaluate_many(population.nodes, population.starts[1:], self.columns, work, out)
        return out.floats[:, : len(X)]


def _row_sums(rows: Floats, weights: Floats) -> Floats:
    # Unlike BLAS, this rounds a row alike in any batch and on any number of threads.
    return np.einsum("...i,...i", rows, weights)


def _centre_and_regress(values: Floats, y: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Centre each row in place; give its mean, and the least-squares slope of `y` on it."""
    shares = weights / weights.sum()
    means = _row_sums(values, shares)
    values -= means[:, None]
    weighted = values * shares
    variances = _row_sums(weighted, values)
    slopes = _row_sums(weighted, y - _row_sums(y, shares)) / variances
    varies = np.isfinite(slopes) & (np.sqrt(variances) > _ROUNDING * np.abs(means))
    return means, np.where(varies, slopes, 0.0)


def scaled_program(program: Program, X: Floats, y: Floats, weights: Floats) -> Program:
    """slope*program + offset by least squares, without a slope of 1 or an offset of 0."""
    with np.errstate(all="ignore"):
        (mean,), (slope,) = _centre_and_regress(program.evaluate(X)[None], y, weights)
    centre = np.average(y, weights=weights)
    if slope == 0:
        return program.with_tree(tree_of([constant(centre)]))
    before, after, offset = [], [], centre - slope * mean
    if abs(slope - 1) > _ROUNDING:
        before, after = [constant(slope)], [function("pmul")]
    if abs(offset) > _ROUNDING * np.abs(y).max():
        after += [constant(offset), function("padd")]
    return program.map_main(lambda main: tree_of([*before, *main.tolist(), *after]))
