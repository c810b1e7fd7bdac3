"""On a long table, improve the best formulas on far more rows than the search saw.

There a term may show that the noise had hidden, or an exponent prove not to be whole.
"""

import math
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import batched

import numpy as np

from gpkit.algebra.normal_form import ONE, Form
from gpkit.fitting.linear.least_squares import orthonormalize, project_out
from gpkit.fitting.scoring.evidence import ScoredExpression
from gpkit.search.archive import Archive
from gpkit.search.evaluator import Evaluator
from gpkit.search.library.features import FeatureLibrary
from gpkit.search.local_search.insertion_points import find_insertion_points
from gpkit.search.solver.refinement import refine_candidate
from gpkit.trees.nodes import Floats, Tree, variables_of

_MAX_ROUNDS = 5
_MAX_SCORE_LAG = 300  # nats by which a simpler formula may trail the best, and still get a round
_COLUMN_COUNT, _FEATURE_COUNT, _BATCH_SIZE, _POINT_COUNT = 12, 192, 16, 3
_MIN_GAIN = 15  # nats that a change must promise, before it is refined
_REFIT_ITERATIONS, _TRIAL_ITERATIONS, _TOLERANCE = 4, 6, 1e-6


def refine_on_large_sample(evaluator: Evaluator, trees: list[Tree]) -> Archive:
    """Refit the trees, and improve on the best for as long as that gains and time remains."""
    archive, parents = Archive(evaluator), list[ScoredExpression]()
    for tree in trees:
        with suppress(ArithmeticError):
            result = evaluator.fit(tree, max_iterations=_REFIT_ITERATIONS, tolerance=_TOLERANCE)
            archive.add(evaluator.score_fit(result))
    for _ in range(_MAX_ROUNDS):
        # A long formula may owe a part to the first sample's noise.
        best, front = archive.best, archive.get_front()
        simpler = [
            c
            for c in front
            if c.complexity < best.complexity and c.score < best.score + _MAX_SCORE_LAG
        ]
        untried = [c for c in [*simpler[:1], best] if not any(c is parent for parent in parents)]
        if not untried:
            break
        parents.append(untried[0])
        with suppress(ArithmeticError, np.linalg.LinAlgError):
            _improve_candidate(evaluator, archive, untried[0])
    return archive


def _improve_candidate(evaluator: Evaluator, archive: Archive, parent: ScoredExpression) -> None:
    scorer = evaluator.scorer
    for form in _propose_changes(evaluator, parent.form):
        tree = evaluator.build_trial_tree(form)
        result = evaluator.fit(tree, max_iterations=_TRIAL_ITERATIONS, tolerance=_TOLERANCE)
        log_gain = scorer.compute_log_error(parent.loss) - scorer.compute_log_error(result.loss)
        is_promising = scorer.observation_count * log_gain > _MIN_GAIN
        if is_promising and (
            candidate := refine_candidate(evaluator, evaluator.convert_to_form(result.tree))
        ):
            archive.add(candidate)


def _select_columns(evaluator: Evaluator, form: Form, weighted_residuals: Floats) -> list[int]:
    """The formula's own columns, and those that correlate most with its residuals."""
    X = evaluator.data.X
    covariances = weighted_residuals @ X - weighted_residuals.sum() * X.mean(axis=0)
    correlations = np.abs(covariances) / (X.std(axis=0) + 1e-300)
    correlations[variables_of(evaluator.build_tree(form))] = math.inf
    return sorted(
        sorted(evaluator.problem.varying_columns, key=lambda c: -correlations[c])[:_COLUMN_COUNT]
    )


def _propose_changes(evaluator: Evaluator, form: Form) -> Iterator[Form]:
    yield evaluator.free_exponents(form, add_offsets=True)
    if time.monotonic() > evaluator.deadline or not evaluator.problem.varying_columns:
        return
    algebra, form = evaluator.algebra, evaluator.free_coefficients(form)
    weights, residuals = evaluator.linearize_residuals(form)
    points, jacobian = find_insertion_points(evaluator, form)
    basis = orthonormalize(jacobian * weights)
    residuals = project_out(basis, residuals)
    derivatives = np.array([point.derivative * weights for point in points[:_POINT_COUNT]])
    columns = _select_columns(evaluator, form, residuals * weights)
    library, best_gain, best = FeatureLibrary(evaluator, columns, columns), 0.0, (points[0], ONE)
    for features in batched(range(min(_FEATURE_COUNT, len(library))), _BATCH_SIZE, strict=False):
        if time.monotonic() > evaluator.deadline:
            break
        forms = [*map(library.get_form, features)]
        values = np.array([*map(evaluator.evaluate, forms)])
        gains, coefficients = evaluator.screen_products(
            values, values**2, derivatives, basis, residuals
        )
        index, k = divmod(int(np.nan_to_num(gains).argmax()), len(forms))
        if gains[index, k] > best_gain:
            best_gain, best = (
                gains[index, k],
                (points[index], algebra.scale(forms[k], float(coefficients[index, k]))),
            )
    if best_gain * evaluator.data.observation_count / 2 > _MIN_GAIN:
        (part, substitute, _), feature = best
        term = algebra.mul(part or ONE, feature)
        for variant in (term, evaluator.free_exponents(term, columns)):
            yield substitute(algebra.add(part, variant))
