"""Data frames, masked arrays, dates and durations, through every entry point."""

from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone

from gpkit import (
    ClassicRegressor,
    Expression,
    SymbolicClassifier,
    SymbolicRegressor,
    SymbolicTransformer,
    fit_formula,
    gp,
)

FRAME_TYPES = [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch]
A, B = np.arange(1.0, 25.0), np.random.default_rng(0).uniform(1, 2, 24)
X, Y = np.column_stack([A, B]), 2 * A + 3 * B
SECONDS = np.arange(60, 1500, 60)
ESTIMATORS = [
    SymbolicRegressor(max_evaluations=500, random_state=0),
    ClassicRegressor(population_size=20, generations=2, random_state=0),
    SymbolicClassifier(max_evaluations=500, random_state=0),
    SymbolicTransformer(max_evaluations=500, random_state=0),
]


@pytest.fixture(params=ESTIMATORS, ids=lambda estimator: type(estimator).__name__)
def estimator(request):
    return clone(request.param)


def get_target(estimator):
    return (Y > 30).astype(int) if isinstance(estimator, SymbolicClassifier) else Y


def compute_output(estimator, X):
    methods = ("decision_function", "transform", "predict")
    return next(getattr(estimator, name) for name in methods if hasattr(estimator, name))(X)


def mask_first(values):
    masked = np.ma.array(values, copy=True)
    masked[(0,) * masked.ndim] = np.ma.masked
    return masked


@pytest.mark.parametrize("make_frame", FRAME_TYPES)
def test_formulas_match_columns_by_name(make_frame):
    reordered = make_frame({"label": ["text"] * 24, "b": B, "a": A})
    assert Expression.parse("2*a + 3*b").evaluate(reordered) == pytest.approx(Y)
    assert Expression.parse("2").evaluate(reordered).tolist() == [2] * 24
    fit = fit_formula("p*a + q*b", make_frame({"a": A, "b": B}), Y)
    assert fit.parameters == pytest.approx({"p": 2, "q": 3})
    assert fit.predict(reordered) == pytest.approx(Y)
    with pytest.raises(ValueError, match="no column 'b'"):
        fit.predict(make_frame({"a": A, "c": B}))


@pytest.mark.parametrize("make_frame", FRAME_TYPES)
def test_gp_cases_match_columns_by_name(make_frame):
    cases = gp.Cases(make_frame({"b": B, "a": A}), A - B)
    result = gp.evolve(gp.PrimitiveSet(["sub"], ["a", "b"]), cases, generations=1, random_state=0)
    assert result.best.program.evaluate(X) == pytest.approx(A - B)


@pytest.mark.parametrize("make_frame", FRAME_TYPES)
def test_estimators_take_names_from_any_frame(estimator, make_frame):
    estimator.fit(make_frame({"a": A, "b": B}), get_target(estimator))
    formula = getattr(estimator, "expressions_", None) or [estimator.expression()]
    assert formula[0].names == ("a", "b")
    with pytest.raises(ValueError, match="same order"):
        compute_output(estimator, make_frame({"b": B, "a": A}))


@pytest.mark.parametrize("make_frame", FRAME_TYPES)
def test_targets_take_names_from_any_frame(make_frame):
    targets = make_frame({"u": A, "lag": SECONDS.astype("m8[s]").astype("m8[ms]")})
    model = clone(ESTIMATORS[0]).fit(X, targets)
    assert model.targets_ == ("u", "lag")
    assert model.predict(X)[:, 1] == pytest.approx(SECONDS)


@pytest.mark.parametrize("argument", ["X", "y", "sample_weight"])
def test_estimators_refuse_masked_values(estimator, argument):
    data = {"X": X, "y": get_target(estimator), "sample_weight": np.ones(24)}
    with pytest.raises(ValueError, match="NaN"):
        estimator.fit(**data | {argument: mask_first(data[argument])})


def test_fitted_estimators_refuse_masked_values(estimator):
    y = get_target(estimator)
    estimator.fit(np.ma.array(X), np.ma.array(y))  # nothing is masked
    for masked in (mask_first(X), list(mask_first(X))):
        with pytest.raises(ValueError, match="NaN"):
            compute_output(estimator, masked)
    if hasattr(estimator, "score"):
        with pytest.raises(ValueError, match="NaN"):
            estimator.score(X, mask_first(y))


@pytest.mark.parametrize("y", [Y, np.column_stack([Y, A])])
def test_masked_error_bars_are_refused(y):
    with pytest.raises(ValueError, match="y_error"):
        clone(ESTIMATORS[0]).fit(X, y, y_error=mask_first(np.ones_like(y)))


@pytest.mark.parametrize("argument", ["X", "y", "sample_weight", "y_error"])
def test_fit_formula_refuses_masked_values(argument):
    data = {"X": A, "y": Y, "sample_weight": B, "y_error": B}
    with pytest.raises(ValueError, match=r"NaN|sample_weight|y_error"):
        fit_formula("p*x", **data | {argument: mask_first(data[argument])})


@pytest.mark.parametrize("values", [A, SECONDS, SECONDS.astype("M8[s]")])
def test_a_masked_value_evaluates_to_nan(values):
    for data in (mask_first(values), {"x": mask_first(values)}):
        assert np.isnan(Expression.parse("2*x").evaluate(data)).tolist() == [True] + [False] * 23


@pytest.mark.parametrize("kind", ["M8", "m8"])
@pytest.mark.parametrize("make_frame", [*FRAME_TYPES, lambda columns: columns["t"][:, None]])
def test_predictions_do_not_depend_on_the_time_unit(estimator, make_frame, kind):
    def make_input(unit):
        return make_frame({"t": SECONDS.astype(f"{kind}[s]").astype(f"{kind}[{unit}]"), "b": B})

    estimator.fit(make_input("ms"), get_target(estimator))
    is_elapsed = estimator.encoding_ is not None  # a data frame's dates count from the first one
    reference = make_input("ms") if is_elapsed else make_frame({"t": SECONDS * 1.0, "b": B})
    expected = compute_output(estimator, reference)
    assert np.ptp(expected) > 0
    for unit in ("ms", "ns"):
        np.testing.assert_array_equal(compute_output(estimator, make_input(unit)), expected)


@pytest.mark.parametrize(
    "column",
    [
        np.array(["1970-01-02", "NaT"], "M8[D]"),
        np.array([24, "NaT"], "m8[h]"),
        [date(1970, 1, 2), None],
        [timedelta(days=1), pd.NaT],
        [datetime(1970, 1, 2, 2, tzinfo=timezone(timedelta(hours=2))), None],
        pd.Series([datetime(1970, 1, 2, tzinfo=UTC), None]).dt.tz_convert("Asia/Tokyo"),
        pd.Series([pd.Timestamp("1970-01-02"), pd.NaT], dtype=object),
        pd.Series([timedelta(days=1), None], dtype="duration[ms][pyarrow]"),
        pl.Series([date(1970, 1, 2), None]),
        pa.array([86400, None], pa.timestamp("s", "Asia/Tokyo")),
    ],
)
def test_every_temporal_type_is_read_in_seconds(column):
    np.testing.assert_array_equal(Expression.parse("t").evaluate({"t": column}), [86400, np.nan])


def test_fractions_of_a_second_round_alike_in_every_unit():
    dates = (1_700_000_000_000 + np.arange(1000)).astype("M8[ms]")
    formula = Expression.parse("t")
    np.testing.assert_array_equal(formula.evaluate(dates), formula.evaluate(dates.astype("M8[ns]")))


def test_an_integer_beside_a_duration_stays_a_number():
    assert Expression.parse("x0 + x1").evaluate([[np.timedelta64(10**9, "ns"), 2]]) == [3]


def test_months_are_refused_as_a_duration():
    with pytest.raises(ValueError, match="no fixed length"):
        Expression.parse("t").evaluate(np.array([1], "m8[M]"))


def test_durations_as_target_and_error_are_seconds():
    y, error = pd.Series(SECONDS.astype("m8[s]").astype("m8[ns]")), np.timedelta64(500, "ms")
    fit = fit_formula("p*x", A, y, y_error=error)
    assert fit.parameters["p"] == pytest.approx(60)
    assert fit.standard_errors["p"] == pytest.approx(0.5 / np.linalg.norm(A))
    model = clone(ESTIMATORS[0]).fit(X, y, y_error=error)
    assert model.predict(X) == pytest.approx(SECONDS)
    assert model.score(X, y) == pytest.approx(1)


def test_the_input_frame_is_not_modified():
    frame = pd.DataFrame({0: pd.to_datetime(SECONDS, unit="s", utc=True), 1: B}, index=A[::-1])
    original = frame.copy()
    model = clone(ESTIMATORS[0]).fit(frame, SECONDS)
    assert model.predict(frame.to_numpy()) == pytest.approx(SECONDS)
    pd.testing.assert_frame_equal(frame, original)
