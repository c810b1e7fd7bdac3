"""Classification by formulas for the log-odds."""

import time
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from gpkit.constraints.custom_operators import Functions
from gpkit.estimators.budget import Budget
from gpkit.estimators.formula_set import FormulaSet
from gpkit.estimators.inputs import normalize_input, normalize_labels
from gpkit.estimators.terms import Terms, observations
from gpkit.evolve.interrupts import keep_best_on_interrupt
from gpkit.expression import Expression
from gpkit.fitting.dataset import Dataset, Table
from gpkit.fitting.linear.additive import (
    AdditiveModel,
    compute_log_probabilities,
    create_categorical_family,
)
from gpkit.fitting.losses import Loss
from gpkit.fitting.printed_digits import calibrate_digits_to_error
from gpkit.search.run import SEARCH_ROW_COUNT, compute_default_budget
from gpkit.search.settings import DEFAULT_ISLAND_COUNT, Settings
from gpkit.search.transforms.logit import create_logistic_loss
from gpkit.trees.nodes import Floats

_BUDGET = 0.2  # of the regressor's
_MOST_CLASSES = 100
_SEARCH_SIZE = 30  # longer formulas are reached by adding terms
# A small sample is often separable by a few columns, but more of them, shrunk, predict better.
_COLUMN_COST, _CAUTION = 0.5, 10
_PRUNING_SECONDS = 1.5e-9  # for each row and pair of coefficients
_REFIT_WORK = 2e9  # rows times the square of the coefficients, in each step of the last fit
_LOG_ODDS_ERROR = 0.1  # sets the digits that a formula prints


class SymbolicClassifier(ClassifierMixin, FormulaSet):
    """Find short formulas for the log-odds of two or more classes.

    Parameters
    ----------
    functions
        The operators that formulas may use, as for `SymbolicRegressor`; among them "add" and "mul".
    max_size
        The most nodes in each formula. A linear term takes four.
    max_time
        Seconds for the whole fit. Given alone, it replaces the work budget.
    max_evaluations
        The work budget of the whole fit. With a seed, it fixes the result on any number of
        threads. With no limit given it is 200,000, and less for tables under 192 rows.
    guesses
        Formulas to start each search from.
    constraints
        A dict with "costs" or "forbid", as for `SymbolicRegressor`.
    n_islands, n_jobs, client, random_state
        As for `SymbolicRegressor`.

    Attributes
    ----------
    classes_
        The labels, sorted.
    expressions_
        With two classes, one formula: the log-odds of `classes_[1]`. With more, a formula for each
        class, and the probabilities are their softmax.
    n_evaluations_
        The work done.
    """

    def __init__(
        self,
        *,
        functions: Functions | None = None,
        max_size: int = 81,
        max_time: float | None = None,
        max_evaluations: int | None = None,
        guesses: Sequence[str] | None = None,
        constraints: Mapping[str, Any] | None = None,
        n_islands: int = DEFAULT_ISLAND_COUNT,
        n_jobs: int | None = None,
        client: Any = None,
        random_state: Any = None,
    ) -> None:
        self.functions = functions
        self.max_size = max_size
        self.max_time = max_time
        self.max_evaluations = max_evaluations
        self.guesses = guesses
        self.constraints = constraints
        self.n_islands = n_islands
        self.n_jobs = n_jobs
        self.client = client
        self.random_state = random_state

    @keep_best_on_interrupt
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Search for terms that tell each class from the rest, then weigh them all together."""
        table = self._table(X, normalize_labels(y), sample_weight)
        check_classification_targets(table.y)
        classes, labels = np.unique(table.y, return_inverse=True)
        if not 2 <= len(classes) <= _MOST_CLASSES:
            found = "1 class" if len(classes) == 1 else f"{len(classes)} classes"
            raise ValueError(f"y has {found}, but it needs from 2 to {_MOST_CLASSES}")
        table = replace(table, y=labels.astype(float))
        settings = self._settings(Loss("logistic"), table)
        budget = self._budget(compute_default_budget(settings, len(labels), _BUDGET))
        with budget.threads.limit(limits=1, user_api="blas"):
            self.expressions_ = _log_odds(table, len(classes), settings, budget)
        self.classes_, self.n_evaluations_ = classes, budget.evaluations
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy, reading `y` and `sample_weight` as `fit` does."""
        return super().score(X, normalize_labels(y), normalize_input(sample_weight))

    def decision_function(self, X: Any) -> Floats:
        """The values of `expressions_`: one for each row with two classes, else a row of them."""
        scores = self._evaluate(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of each probability, with a column for each of `classes_`."""
        return compute_log_probabilities(self._evaluate(X))

    def predict_proba(self, X: Any) -> Floats:
        """Dataset on which a formula is undefined give NaN and a warning."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class. No label can stand for NaN, so an undefined row is an error."""
        logs = self.predict_log_proba(X)
        if len(undefined := np.flatnonzero(np.isnan(logs[:, 0]))):
            raise ValueError(
                f"A formula is undefined on {len(undefined)} rows, first at position "
                f"{undefined[0]}, so they have no class. predict_proba marks them with NaN."
            )
        return self.classes_[logs.argmax(axis=1)]


def _log_odds(
    table: Table, classes: int, settings: Settings, budget: Budget
) -> tuple[Expression, ...]:
    rows, shifts = _sample_classes(table, SEARCH_ROW_COUNT, budget.rng)
    terms = Terms(table.X, rows, settings)
    sums = _choose_terms(terms, table.names, classes, settings, budget)
    most = int(min(_REFIT_WORK / len(sums.terms) ** 2, 100_000))
    if len(table.y) > SEARCH_ROW_COUNT < most:
        rows, shifts = _sample_classes(table, most, budget.rng)
        likelihood = create_categorical_family(rows.y.astype(np.intp), observations(rows))
        sums = terms.refit(sums, rows.X, likelihood, budget.deadline)
    shifts = shifts[1:] - shifts[0] if classes == 2 else shifts
    formulas = []
    for output, shift in enumerate(shifts):
        own = sums.select_coefficients(sums.outputs == output)
        form = terms.total(own.terms, own.coefficients + shift * (own.terms == 0))
        formulas.append(Expression(terms.tree_builder.build(form), table.names))
    return tuple(calibrate_digits_to_error(f, table.X, _LOG_ODDS_ERROR) for f in formulas)


def _choose_terms(
    terms: Terms, names: tuple[str, ...], classes: int, settings: Settings, budget: Budget
) -> AdditiveModel:
    rows, labels = terms.rows, terms.rows.y.astype(np.intp)
    members = labels[:, None] == ([1] if classes == 2 else range(classes))
    columns = terms.add_columns(members.astype(float), _COLUMN_COST)
    budget.reserve(_PRUNING_SECONDS * len(labels) * sum(map(len, columns)) ** 2)
    loss = create_logistic_loss(rows.observation_count)
    searching = replace(settings, loss=loss, max_size=min(settings.max_size, _SEARCH_SIZE))
    offers = []
    for turn, own in enumerate(columns):
        sides = Table(rows.X, 1.0 * members[:, turn], rows.weights, names=names)
        front = budget.search(sides, searching, 1 / (len(columns) - turn))
        offers.append(own | terms.add_parts(front))
    likelihood, room = create_categorical_family(labels, terms.weights), settings.max_size - 1
    if offers != columns:
        # Under caution a curved term could pay merely by making a straight boundary sharper.
        bold = terms.select(offers, likelihood, room, (time.monotonic() + budget.deadline) / 2)
        offers = [
            own | set(bold.terms[bold.outputs == k].tolist()) for k, own in enumerate(columns)
        ]
    return terms.select(offers, likelihood, room, budget.deadline, _CAUTION)


def _sample_classes(table: Table, most: int, rng: np.random.Generator) -> tuple[Dataset, Floats]:
    """Thin the largest classes only, so that rare ones keep their rows.

    That moves each class's score by a constant. Return the rows, and the shifts that undo it.
    """
    labels = table.y.astype(np.intp)
    counts = np.bincount(labels)
    quota = (
        bisect_right(range(counts.max() + 1), most, key=lambda q: np.minimum(counts, q).sum()) - 1
    )
    members = (np.flatnonzero(labels == label) for label in range(len(counts)))
    kept = np.concatenate([m if len(m) <= quota else rng.choice(m, quota, False) for m in members])
    shifts = np.log(
        np.bincount(labels, table.weights) / np.bincount(labels[kept], table.weights[kept])
    )
    rows = table.select_rows(kept).sample_rows(most, rng)
    return rows, shifts
