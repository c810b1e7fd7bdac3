"""A fitted model's predictive mixture, and the intervals and suggested rows that follow from it.

`model` is a `SymbolicRegressor` for one target, or a `TableFormula`.
"""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from gpkit.expression.inputs import no_such_column, numbers
from gpkit.fitting.alternatives import PredictiveComponent
from gpkit.fitting.group_effects import Codes
from gpkit.trees.nodes import Floats
lazy from gpkit.estimators.measurements import compute_error_weights
lazy from gpkit.fitting.design import IndicatorGroup, suggest_rows
lazy from gpkit.fitting.measurements import read_trials
lazy from gpkit.fitting.predictive import compute_interval

MAX_SUGGESTION_COUNT = 1000


def select_components(model: Any, index: int | None = None) -> tuple[PredictiveComponent, ...]:
    """Return the mixture, or one member's component if its form is given. Empty if it has none."""
    components = getattr(model, "components_", ())
    if components and index is None and not model.is_form_given_:
        return components
    front, uncertainties = model.front_, getattr(model, "uncertainties_", None)
    member = front.pick(index)
    if not uncertainties or (uncertainty := uncertainties[front.index(member)]) is None:
        return ()
    if not components:
        family: Any = "counts" if front.loss.name == "poisson" else "normal"
        return (PredictiveComponent(member.expression, 1.0, uncertainty, family),)
    # The members share one noise model, which a component with a member's uncertainty has too.
    template = max(components, key=lambda c: (c.uncertainty in uncertainties, c.probability))
    return (
        replace(
            template,
            expression=member.expression,
            probability=1.0,
            uncertainty=uncertainty,
            groups=member.groups,
        ),
    )


def compute_model_interval(
    model: Any,
    X: Floats,
    level: float,
    index: int | None = None,
    y_error: Any = None,
    trials: Any = None,
    codes: Codes | None = None,
    has_noise: bool = True,
) -> Floats:
    """`codes` gives the group of each row, for a model with groups."""
    if not (components := select_components(model, index)):
        raise ValueError(f"Standard errors need least squares, not the {model.front_.loss}")
    if trials is not None and all(component.family != "binomial" for component in components):
        raise ValueError("trials applies only to a model of successes out of trials")
    weights = None if y_error is None else compute_error_weights(y_error, len(X))
    if components[0].family == "counts" and not model.components_:
        # A file without components keeps the normal approximation that it was saved with.
        weights = 1 / np.nan_to_num(components[0].expression.evaluate(X), nan=1).clip(1e-300)
        components = (replace(components[0], family="normal"),)
    counts = None if trials is None else read_trials(trials, len(X))
    if codes is None:
        return compute_interval(components, X, level, weights, counts, has_noise)
    ends, order = np.empty((2, len(X))), np.argsort(codes, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
        own = [component.select_group(codes[rows[0]]) for component in components]
        own_weights, own_counts = (v if v is None else v[rows] for v in (weights, counts))
        ends[:, rows] = compute_interval(own, X[rows], level, own_weights, own_counts, has_noise)
    return ends


def suggest_model_rows(model: Any, row_count: int, bounds: Any = None) -> Floats:
    if not isinstance(row_count, Integral) or not 1 <= row_count <= MAX_SUGGESTION_COUNT:
        raise ValueError(
            f"n must be an integer from 1 to {MAX_SUGGESTION_COUNT}, not {row_count!r}"
        )
    if not (components := getattr(model, "components_", ()) or select_components(model)):
        raise ValueError("Suggestions need standard errors, which this method or loss lacks")
    if len(getattr(model, "alternatives_", ())) == 1:  # the components are spellings of one form
        components = (replace(max(components, key=lambda c: c.probability), probability=1.0),)
    names = model.front_.pick().expression.names
    limits = _read_bounds(bounds, model.ranges_, names)
    groups = _find_indicator_groups(model)
    return suggest_rows(components, limits, row_count, groups)


def _read_bounds(bounds: Any, ranges: Floats, names: tuple[str, ...]) -> Floats:
    """Return the low and the high bounds in two rows. Columns without bounds keep their range."""
    limits = ranges.copy()
    if isinstance(bounds, Mapping):
        for key, pair in bounds.items():
            if (name := str(key)) not in names:
                raise ValueError(f"bounds: {no_such_column(name, names)}")
            if (values := numbers(pair, "bounds")).shape != (2,):
                raise ValueError(f"bounds[{name!r}] must be a pair (low, high), not {pair!r}")
            limits[:, names.index(name)] = values
    elif bounds is not None:
        limits = np.atleast_2d(numbers(bounds, "bounds")).T
        if limits.shape != ranges.shape:
            raise ValueError(
                f"bounds must be a pair (low, high) for each of the {len(names)} columns, "
                "or a mapping from column names to pairs"
            )
    for name, (low, high) in zip(names, limits.T.tolist(), strict=True):
        if not 0 <= high - low < np.inf:
            raise ValueError(f"The bounds of {name!r} must be finite and in order, not {low, high}")
    return limits


def _find_indicator_groups(model: Any) -> list[IndicatorGroup]:
    """The indicators of each text column, and each other column that held only 0 and 1."""
    encoding, by_source = model.provenance_.encoding or [], dict[str, list[int]]()
    for index, feature in enumerate(encoding):
        if feature["kind"] == "indicator":
            by_source.setdefault(feature["column"], []).append(index)
    groups = []
    for columns in by_source.values():
        levels, own_levels = encoding[columns[0]]["levels"], [encoding[c]["level"] for c in columns]
        groups.append(IndicatorGroup(columns, 1.0 * np.equal.outer(levels, own_levels)))
    others = set(getattr(model, "binary_columns_", ())).difference(*by_source.values())
    return groups + [IndicatorGroup([c], np.array([[0.0], [1.0]])) for c in sorted(others)]
