"""How proposed forms enter the archive: a quick fit to a few rows, and refinement of the best."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from gpkit.algebra.normal_form import Form
from gpkit.fitting.optimization.parameter_map import FitResult
from gpkit.search.archive import Archive
from gpkit.search.evaluator import SCREENING_ROW_COUNT, Evaluator
from gpkit.search.solver.refinement import refine_candidate

LOW_NOISE_LOG_ERROR = -3  # below it, a few rows tell as much as all
_LARGE_ROW_COUNT = 1500  # above it, aggressive rounding uses a few rows
_SHORTLIST_SIZE, _WINNER_COUNT, _ADMITTED_COUNT = 8, 3, 60
_FIRST_ITERATIONS, _SECOND_ITERATIONS, _ALL_ROWS_ITERATIONS = 7, 25, 4
_FIRST_TOLERANCE, _TOLERANCE = 5e-3, 3e-3
_EQUAL_LOSS_TOLERANCE = 1e-3
_ROUNDING_CHI_SQUARED = 8  # aggressive rounding that costs more has lost something
_SCORE_MARGIN = 12  # nats by which a candidate may trail the best, and still be refined with care


def update_archive(
    evaluator: Evaluator, archive: Archive, form: Form, expected_loss: float = 0
) -> None:
    """Refine aggressively, to search from; and with care too, if that could give the best."""
    best, scorer, row_count = archive.best, evaluator.scorer, len(evaluator.data)
    best_log_error = scorer.compute_log_error(best.loss)
    screening = best_log_error < LOW_NOISE_LOG_ERROR or row_count > _LARGE_ROW_COUNT
    if simple := refine_candidate(evaluator, form, aggressive=True, screening=screening):
        archive.add(simple)
    tolerated_loss = max((1 + _ROUNDING_CHI_SQUARED / row_count) * expected_loss, scorer.exact_loss)
    gain = scorer.observation_count * (best_log_error - scorer.compute_log_error(expected_loss))
    could_win = gain > (simple or best).complexity - best.complexity - _SCORE_MARGIN
    is_degraded = not simple or simple.loss > tolerated_loss
    if is_degraded and could_win and (accurate := refine_candidate(evaluator, form)):
        archive.add(accurate)


def admit_candidates(evaluator: Evaluator, archive: Archive, forms: Iterator[Form]) -> None:
    """Fit every form as it is written, and keep as many as the rows make affordable."""
    candidates, is_screened = [], len(evaluator.data) > SCREENING_ROW_COUNT
    for form in forms:
        with suppress(ArithmeticError):
            result = evaluator.fit(evaluator.build_tree(form), screening=True)
            candidates += [evaluator.score_fit(result)] if result.loss < math.inf else []
    candidates.sort(key=lambda candidate: candidate.score)
    count = _SHORTLIST_SIZE if is_screened else _ADMITTED_COUNT
    admitted = candidates[:count]
    if evaluator.problem.constraints:  # the best may all be infeasible, and beyond repair
        feasible = (c for c in candidates[count:] if not evaluator.find_violation(c.tree))
        admitted += islice(feasible, _WINNER_COUNT)
    for rank, candidate in enumerate(admitted):
        with suppress(ArithmeticError):
            archive.add(
                evaluator.score_fit(evaluator.fit(candidate.tree)) if is_screened else candidate
            )
            if rank < _WINNER_COUNT:
                update_archive(evaluator, archive, candidate.form, candidate.loss)


def screen_candidates(
    evaluator: Evaluator, forms: Iterator[Form], penalty: float, is_noisy: bool
) -> list[FitResult]:
    """Return the best few, as trial trees. Each node must gain `penalty` in log error."""
    scorer, trees = evaluator.scorer, []
    with suppress(ArithmeticError):
        for form in forms:
            with suppress(ArithmeticError):
                trees.append(evaluator.build_trial_tree(form))
    rounds = [(_FIRST_ITERATIONS, _FIRST_TOLERANCE, True), (_SECOND_ITERATIONS, _TOLERANCE, True)]
    if is_noisy and len(evaluator.data) > SCREENING_ROW_COUNT:
        rounds.append((_ALL_ROWS_ITERATIONS, _TOLERANCE, False))
    for settings in rounds:
        results = evaluator.fit_batch(trees, *settings)
        results.sort(key=lambda r: scorer.compute_log_error(r.loss) + penalty * len(r.tree))
        trees = [result.tree for result in results[:_SHORTLIST_SIZE]]
    winners: list[FitResult] = []
    for result in results:
        is_repeat = any(abs(result.loss - w.loss) < _EQUAL_LOSS_TOLERANCE * w.loss for w in winners)
        is_beaten_by_exact = winners and winners[0].loss <= scorer.exact_loss < result.loss
        if len(winners) < _WINNER_COUNT and not is_repeat and not is_beaten_by_exact:
            winners.append(result)
    return winners


def admit_winners(evaluator: Evaluator, archive: Archive, winners: list[FitResult]) -> None:
    for tree, loss, *_ in winners:
        with suppress(ArithmeticError):
            update_archive(evaluator, archive, evaluator.convert_to_form(tree), loss)
