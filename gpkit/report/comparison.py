"""Hold a formula against a table: scores on all rows, and as many rows as a plot can show."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpkit.expression import Expression
from gpkit.expression.inputs import numbers
from gpkit.fitting.front import compute_r2
from gpkit.fitting.group_effects import UNSEEN_GROUP, Codes
from gpkit.fitting.linear.least_squares import compute_norms
from gpkit.fitting.measurements import read_input_errors, read_weights
from gpkit.fitting.scoring.outliers import (
    OUTLIER_THRESHOLD,
    estimate_robust_spread,
    standardize_errors,
)
from gpkit.report.subject import Subject, evaluate_formula
from gpkit.trees.evaluate import with_used_columns
from gpkit.trees.nodes import Floats

Mask = NDArray[np.bool_]

MAX_DRAWN = 3000
_RARE = 100  # of each rare kind of row, which a plain sample could miss


@dataclass(frozen=True)
class Tally:
    """Over the whole table. The scores leave out the three kinds of row that are counted."""

    rows: int
    unweighted: int
    undefined: int
    outliers: int
    r2: float
    error: float  # root mean squared
    unseen: int  # rows whose group label was not in the fit

    @property
    def scored(self) -> int:
        return self.rows - self.unweighted - self.undefined - self.outliers


@dataclass(frozen=True)
class Comparison:
    """The arrays hold the rows to draw."""

    subject: Subject
    tally: Tally
    formula: Expression  # over the columns of `X` alone
    X: Floats
    y: Floats
    predicted: Floats
    weights: Floats
    positions: NDArray[np.intp]
    is_outlier: Mask
    rival_medians: Floats  # for each of the model's inputs; NaN unless only other forms use it
    codes: Codes | None  # of each row's group
    y_errors: Floats | None  # known standard deviations
    x_errors: Floats | None
    arguments: tuple[Any, ...]  # of `compare`, after the subject

    @property
    def target(self) -> str:
        """The name of `y`."""
        return self.subject.model.provenance_.target

    @property
    def units(self) -> dict[str, str]:
        """The unit of each column that has one."""
        return self.subject.model.provenance_.units

    @property
    def is_binomial(self) -> bool:
        """Whether `y` holds proportions or 0 and 1, and the formula a probability."""
        subject = self.subject
        return subject.noise_model in ("binary", "binomial") or subject.loss.name == "binomial"

    @property
    def is_scored(self) -> Mask:
        return ~self.is_outlier & np.isfinite(self.predicted)

    @property
    def is_weighted(self) -> bool:
        return bool(np.ptp(self.weights))

    def select_group_rows(self, code: int) -> Mask:
        """Return which of the drawn rows belong to a group."""
        return np.asarray(self.codes == code)


def compare(
    subject: Subject,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    y_error: Any = None,
    x_error: Any = None,
) -> Comparison:
    """Score the formula on all rows of `X`, and select the rows to draw."""
    arguments = X, y, sample_weight, y_error, x_error
    X, codes = subject.read_rows(X)
    predicted = evaluate_formula(subject.formula, subject.groups, X, codes)
    count = len(predicted)
    y = _per_row(y, "y", count)
    weights, y_errors = read_row_weights(sample_weight, count), None
    if y_error is not None:
        precisions = read_weights(None, y_error, count)
        weights, y_errors = weights * precisions, precisions**-0.5
    elif sample_weight is not None and _has_known_errors(subject):
        y_errors = np.where(weights > 0, weights, np.nan) ** -0.5
    kept = weights > 0
    if missing := np.count_nonzero(~np.isfinite(y) & kept):
        raise ValueError(f"y holds NaN or infinity in {missing} of {count} rows")
    is_outlier = _find_outliers(subject, X, codes, y, weights) & kept
    undefined = np.isnan(predicted) & kept & ~is_outlier
    scored = kept & ~is_outlier & ~undefined
    counts = (int(np.count_nonzero(mask)) for mask in (~kept, undefined, is_outlier))
    scores = compute_scores(y[scored], predicted[scored], weights[scored])
    unseen = 0 if codes is None else int(np.count_nonzero(codes[kept] == UNSEEN_GROUP))
    tally = Tally(count, next(counts), next(counts), next(counts), *scores, unseen)

    tree, rows = subject.formula.bind(X)
    compact, used = with_used_columns(tree, rows)
    drawn = np.flatnonzero(kept)
    if len(drawn) > MAX_DRAWN:
        errors = standardize_errors(y, predicted, weights, subject.loss)
        telling = [errors, y, *(rows[:, column] for column in used[:_RARE])]
        drawn = _sample(drawn, scored, [is_outlier, undefined], telling)
    formula = Expression(compact, subject.formula.variables)
    arrays = (y[drawn], predicted[drawn], weights[drawn], drawn, is_outlier[drawn])
    if x_error is not None:
        names = subject.formula.names
        columns = [names.index(name) for name in formula.names]
        x_error = read_input_errors(x_error, names, count)[drawn][:, columns]
    return Comparison(
        subject,
        tally,
        formula,
        rows[drawn][:, used],
        *arrays,
        _compute_rival_medians(subject, X),
        None if codes is None else codes[drawn],
        None if y_errors is None else y_errors[drawn],
        x_error,
        arguments,
    )


def read_row_weights(sample_weight: Any, row_count: int) -> Floats:
    """Validate `sample_weight`. None gives each row a weight of 1."""
    weights = np.ones(row_count) if sample_weight is None else sample_weight
    weights = _per_row(weights, "sample_weight", row_count)
    if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any()):
        raise ValueError(
            "There must be rows to draw, with weights that are finite and not negative"
        )
    return weights


def _has_known_errors(subject: Subject) -> bool:
    """Whether the weights of the fit were 1/y_error**2."""
    is_discrete = subject.loss.name in ("poisson", "binomial")
    is_discrete |= any(component.family != "normal" for component in subject.components)
    return bool(subject.uncertainty and subject.uncertainty.absolute and not is_discrete)


def _compute_rival_medians(subject: Subject, X: Any) -> Floats:
    names = subject.formula.names
    used = {name for component in subject.components for name in component.expression.variables}
    medians = np.full(len(names), np.nan)
    for index in map(names.index, used - set(subject.formula.variables)):
        with suppress(ValueError):  # the table needs only the chosen formula's columns
            column = Expression.from_postfix(f"${index}", names).evaluate(X)
            medians[index] = np.nanquantile(column, 0.5, method="lower")
    return medians


def _per_row(values: Any, what: str, count: int) -> Floats:
    array = numbers(values, what)
    if array.shape not in ((count,), (count, 1)):
        raise ValueError(f"{what} has shape {array.shape}, but X has {count} rows")
    return array.ravel()


def compute_scores(y: Floats, predicted: Floats, weights: Floats) -> tuple[float, float]:
    """Return R² and the root mean squared error, or NaN without rows."""
    if not len(y):
        return math.nan, math.nan
    error = float(compute_norms((y - predicted) * np.sqrt(weights / weights.sum())))
    return compute_r2(y, predicted, weights), error


def _find_outliers(
    subject: Subject, X: Any, codes: Codes | None, y: Floats, weights: Floats
) -> Mask:
    """The search's outliers, unless this is another table, in which those rows are ordinary."""
    mask, positions = np.zeros(len(y), dtype=bool), list(subject.outliers)
    if subject.front and positions and max(positions) < len(y):
        member = subject.front[-1]
        closest = evaluate_formula(member.expression, member.groups, X, codes)
        errors = np.nan_to_num(standardize_errors(y, closest, weights, subject.loss), nan=np.inf)
        usual = estimate_robust_spread(errors[weights > 0])
        mask[positions] = np.median(np.abs(errors[positions])) > OUTLIER_THRESHOLD / 2 * usual
    return mask


def _sample(
    rows: NDArray[np.intp], scored: Mask, rare: list[Mask], telling: list[Floats]
) -> NDArray[np.intp]:
    """Random rows, some of each rare kind, and those at the two ends of each telling quantity."""
    rng = np.random.default_rng(0)
    parts = [rng.permutation(np.flatnonzero(mask))[:_RARE] for mask in rare]
    for values in telling:
        ends = np.where(scored, values, np.inf).argmin(), np.where(scored, values, -np.inf).argmax()
        parts.append(np.array([end for end in ends if scored[end]], dtype=np.intp))
    parts.append(rng.choice(rows, MAX_DRAWN - sum(map(len, parts)), replace=False))
    return np.unique(np.concatenate(parts))
