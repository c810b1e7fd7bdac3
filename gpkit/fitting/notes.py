"""Plain sentences on how far to trust a result."""

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np

from gpkit.expression import Expression
from gpkit.fitting.alternatives import Alternative
from gpkit.fitting.dataset import Dataset, Table
from gpkit.fitting.validation import Validation
from gpkit.trees.nodes import Floats, variables_of
lazy from gpkit.fitting.scoring.correlation import are_residuals_smooth

_MIN_ROWS_PER_CONSTANT = 5
_MAX_LISTED = 10
_MIN_LONG_SIZE, _EXACT_ERROR, _RESIDUAL_ROW_COUNT = 20, 1e-11, 4096
_CLEAR_LEAD_PROBABILITY, _MAX_NAMED_FORMS = 0.75, 3
_LINEAR_ERROR_RATIO = 1.05  # a linear model within this factor of the error does as well
_IDENTIFIER_ROW_COUNT = 2048
_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|subject|patient|participant|group|batch|site|label))$|[a-z]I[Dd]$"
)


def _format_list(items: Sequence[object]) -> str:
    more = f" and {len(items) - _MAX_LISTED} more" if len(items) > _MAX_LISTED else ""
    return ", ".join(map(repr, items[:_MAX_LISTED])) + more


def format_probability(probability: float) -> str:
    """Rounding never shows an uncertain form as impossible or as certain."""
    if 0 < probability < 0.01:
        return "<1%"
    return ">99%" if 0.99 < probability < 1 else f"{probability:.0%}"


def describe_exclusion(outlier_count: int) -> str:
    """Return the clause that qualifies an error figure, or nothing if there are no outliers."""
    plural = "s" * (outlier_count != 1)
    return f", excluding {outlier_count:,} outlier{plural}" if outlier_count else ""


def describe_accuracy(
    formula: Expression, row_count: int, validation: Validation, outlier_count: int
) -> Iterator[str]:
    if math.isfinite(validation.error) and math.isfinite(validation.linear_error):
        yield (
            f"On new rows like these{describe_exclusion(outlier_count)}, expect an error of about "
            f"{validation.error:.2g} (R² {validation.r2:.4f}); a linear model gives "
            f"{validation.linear_error:.2g} (R² {validation.linear_r2:.4f})."
        )
        if formula.variables and validation.linear_error <= _LINEAR_ERROR_RATIO * validation.error:
            baseline = "A straight line" if len(formula.names) == 1 else "Linear (ridge) regression"
            yield f"{baseline} does as well on new rows as the best formula found."
    if not formula.variables:
        yield "No column explains the target better than chance, so the formula is a constant."
    if row_count < _MIN_ROWS_PER_CONSTANT * (len(formula.constants) + 1):
        yield f"Too few rows ({row_count} distinct) to be sure of the form: others may fit as well."


def describe_approximation(formula: Expression, rows: Dataset) -> Iterator[str]:
    """`rows` must be in random order."""
    rows = rows.select_rows(slice(_RESIDUAL_ROW_COUNT))
    residuals, X = rows.y - formula.evaluate(rows.X), rows.X[:, variables_of(formula.tree)]
    is_inexact = residuals.std() > _EXACT_ERROR * np.abs(rows.y).max()
    if formula.size >= _MIN_LONG_SIZE and is_inexact and are_residuals_smooth(X, residuals):
        yield (
            "The formula is long and its residuals have structure, so it is an approximation, "
            "not the law. A longer search, or a guess at the form, may find that."
        )


def describe_alternatives(alternatives: Sequence[Alternative]) -> Iterator[str]:
    if len(alternatives) > 1 and alternatives[0].probability < _CLEAR_LEAD_PROBABILITY:
        best, *rivals = (
            f"{form.expanded_expression.format()} ({format_probability(form.probability)})"
            for form in alternatives[:_MAX_NAMED_FORMS]
        )
        yield f"No form is clearly ahead: {best} competes with {' and '.join(rivals)}."


def describe_identifiers(table: Table) -> Iterator[str]:
    if len(table.names) < 2:
        return
    sample = table.select_rows(slice(None, None, math.ceil(len(table) / _IDENTIFIER_ROW_COUNT)))
    for name, values in zip(table.names, sample.X.T, strict=True):
        if _is_identifier(name, values, sample.y):
            yield (
                f"{name!r} looks like an ID or label for groups of rows, but was read as a "
                "quantity. If so, name it in group_column, or in --group on the command line."
            )


def _is_identifier(name: str, values: Floats, y: Floats) -> bool:
    """Repeated integers with an ID's name, or a numbering of groups in no order of the target."""
    if (values != values.round()).any():
        return False
    levels, groups, sizes = np.unique(values, return_inverse=True, return_counts=True)
    if not 2 < len(levels) <= len(values) / 2:
        return False
    is_numbering = levels[0] in (0, 1) and np.ptp(levels) == len(levels) - 1
    is_grouped = np.count_nonzero(np.diff(values)) < len(levels) or not np.ptp(sizes)
    directions = np.sign(np.diff(np.bincount(groups, y) / sizes))
    is_erratic = np.count_nonzero(np.diff(directions)) >= max(2, len(levels) / 3)
    return bool(_IDENTIFIER_NAME.search(name) or (is_numbering and is_grouped and is_erratic))


def describe_outliers(outliers: Sequence[int]) -> Iterator[str]:
    if outliers:
        yield (
            f"Gross outliers were left out of the fit and its scores: {len(outliers)} of the rows, "
            f"at positions {_format_list(outliers)} (counting from 0)."
        )


def describe_columns(X: Floats, ranges: Floats, names: Sequence[str]) -> Iterator[str]:
    """`X` may be a sample of the rows; `ranges` holds the least and greatest over them all."""
    if constant := [
        name for name, span in zip(names, ranges[1] - ranges[0], strict=True) if not span
    ]:
        yield f"These columns never change, so their effect is unknown: {_format_list(constant)}."
    varying = np.flatnonzero(np.ptp(X, axis=0)).tolist() if len(X) > 2 else []
    copies: dict[bytes, list[str]] = {}
    for column in varying:
        values = X[:, column] - X[0, column]
        size = np.abs(values).max()
        shape = values / size * np.sign(values[(np.abs(values) > 0.37 * size).argmax()])
        copies.setdefault((shape.round(7) + 0.0).tobytes(), []).append(names[column])
    for group in copies.values():
        if len(group) > 1:
            yield (
                f"These columns are duplicates, up to units: {_format_list(group)}. "
                "The data cannot say which of them matters."
            )
