import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import curve_fit

from gpkit import fit_formula

pytestmark = pytest.mark.filterwarnings("error")

FORM, LABELS = "V*x/(K + x)", np.array(["a", "b", "c"])
RNG = np.random.default_rng(0)
CODES = RNG.permutation(np.repeat([0, 1, 2], [8, 12, 5]))
X = RNG.uniform(0.2, 10, len(CODES))
Y = np.array([10, 14, 20])[CODES] * X / (2 + X) + 0.3 * RNG.normal(size=len(X))
TABLE = pd.DataFrame({"well": LABELS[CODES], "dose": X})


@pytest.fixture(scope="module")
def fit():
    return fit_formula(FORM, TABLE, Y, group_column="well", per_group=["V"])


@pytest.fixture(scope="module")
def dense_fit():
    """The same model, written with indicator columns."""
    columns = {"x": X} | {f"in_{label}": code == CODES for code, label in enumerate(LABELS)}
    return fit_formula("(Va*in_a + Vb*in_b + Vc*in_c)*x/(K + x)", columns, Y)


def test_values_and_errors_match_curve_fit(fit):
    expected, covariance = curve_fit(
        lambda x, K, *V: np.array(V)[CODES] * x / (K + x), X, Y, [2, 10, 10, 10]
    )
    errors, table = np.sqrt(covariance.diagonal()), fit.group_parameters
    assert table.index.tolist() == LABELS.tolist() and table.index.name == "well"
    np.testing.assert_allclose(table[["V", "V_error"]].T, [expected[1:], errors[1:]], rtol=1e-5)
    assert fit.parameters == pytest.approx({"V": expected[1:].mean(), "K": expected[0]})
    mean_error = np.sqrt(covariance[1:, 1:].mean())
    assert fit.standard_errors == pytest.approx({"V": mean_error, "K": errors[0]}, rel=1e-5)
    assert fit.rss == pytest.approx(((fit.predict(TABLE) - Y) ** 2).sum())
    assert str(fit).startswith("V*dose/(K + dose)\n  K = ")


@settings(max_examples=15)
@given(st.permutations(range(len(X))), st.integers(-12, 12), st.integers(-12, 12))
def test_row_order_and_units_do_not_matter(fit, order, x_exponent, y_exponent):
    x_unit, y_unit = 10.0**x_exponent, 10.0**y_exponent
    table = TABLE.assign(dose=X * x_unit).iloc[order]
    other = fit_formula(FORM, table, Y[order] * y_unit, group_column="well", per_group=["V"])
    np.testing.assert_allclose(other.group_parameters / y_unit, fit.group_parameters, rtol=1e-7)
    assert other.parameters["K"] / x_unit == pytest.approx(fit.parameters["K"])


def test_inference_matches_the_dense_form(fit, dense_fit):
    expected = dense_fit.intervals(method="profile")
    assert fit.intervals(method="profile")["K"] == pytest.approx(expected["K"])
    assert fit.intervals(method="profile", group="b")["V"] == pytest.approx(expected["Vb"])
    expected = vars(dense_fit.estimate_quantity("Vb/K"))
    assert fit.estimate_quantity("V/K").loc["b"].to_dict() == pytest.approx(expected)
    assert vars(fit.estimate_quantity("V/K", group="b")) == pytest.approx(expected)
    assert fit.estimate_quantity("2*K").value == 2 * fit.parameters["K"]
    indicators = {"in_a": 0, "in_b": 1, "in_c": 0}
    actual, expected = (
        fit.predict_inverse(7, group="b"),
        dense_fit.predict_inverse(7, at=indicators),
    )
    np.testing.assert_allclose([actual.low, actual.high], [expected.low, expected.high])
    ends = fit.predict_interval({"dose": [1.0, 3.0, 5.0], "well": ["b", "a", "b"]})
    expected = dense_fit.predict_interval({"x": [1.0, 5.0]} | indicators)
    np.testing.assert_allclose(np.array(ends)[:, ::2], expected)


def test_all_parameters_are_per_group_by_default():
    fit = fit_formula("michaelis_menten", TABLE, Y, group_column="well")
    for code, label in enumerate(LABELS):
        alone = fit_formula("michaelis_menten", X[code == CODES], Y[code == CODES])
        assert fit.select_group(label).parameters == pytest.approx(alone.parameters)


def test_no_per_group_parameter_gives_one_curve():
    fit = fit_formula(FORM, TABLE, Y, group_column="well", per_group=[])
    np.testing.assert_allclose(fit.predict(TABLE), fit_formula(FORM, X, Y).predict(X))
    assert fit.group_parameters.shape == (3, 0)


@pytest.mark.parametrize(
    ("table", "column"),
    [
        (TABLE, 0),
        (TABLE.astype({"well": pd.CategoricalDtype([*"abcz"])}), "well"),
        (pl.DataFrame({"well": LABELS[CODES], "dose": X}), "well"),
        ({"well": CODES.tolist(), "dose": X}, "well"),
        (np.column_stack([X, CODES]), -1),
        (TABLE.to_numpy().tolist(), 0),
    ],
)
def test_labels_in_any_container(table, column, fit):
    other = fit_formula(FORM, table, Y, [10, 2], group_column=column, per_group="V")
    np.testing.assert_allclose(other.group_parameters, fit.group_parameters, rtol=1e-7)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(other)).predict(table), fit.predict(TABLE))


@pytest.mark.parametrize(
    ("labels", "spellings", "expected"),
    [
        ([10, 2, 3], ["10", 2.0, 3], [2, 3, 10]),
        (["01", "02", "3"], [1, 2.0, 3], ["01", "02", "3"]),
        ([1, "b", 2.5], ["1", "b", "2.5"], ["1", "2.5", "b"]),
        (["\u00e9", "a", "b"], ["e\u0301", "a", "b"], ["a", "b", "\u00e9"]),
        ([2**60, 2**60 + 1, 0], [2**60, 2**60 + 1, 0], [0, 2**60, 2**60 + 1]),
    ],
)
def test_labels_match_by_their_text(labels, spellings, expected, fit):
    first, second = ({"dose": X, "well": [own[c] for c in CODES]} for own in (labels, spellings))
    other = fit_formula(FORM, first, Y, group_column="well", per_group=["V"])
    assert other.group_parameters_.index.tolist() == expected
    assert other.group_parameters_.columns.tolist() == ["V", "V_error"]
    np.testing.assert_allclose(other.predict(second), fit.predict(TABLE))
    selected = other.select_group(spellings[0]).parameters
    assert selected == pytest.approx(fit.select_group("a").parameters)


def test_spellings_of_one_label_are_one_group(fit):
    labels = [(code, float(code), str(code))[row % 3] for row, code in enumerate(CODES.tolist())]
    other = fit_formula(FORM, {"dose": X, "well": labels}, Y, group_column="well", per_group="V")
    np.testing.assert_allclose(other.group_parameters, fit.group_parameters)


def test_row_of_weight_zero_needs_no_label():
    is_kept = TABLE.index != 3
    table = TABLE.assign(well=TABLE["well"].where(is_kept))
    fit = fit_formula(FORM, table, Y, sample_weight=1.0 * is_kept, group_column="well")
    expected = fit_formula(FORM, TABLE[is_kept], Y[is_kept], group_column="well")
    pd.testing.assert_frame_equal(fit.group_parameters, expected.group_parameters)


def test_numeric_label_can_also_be_an_input():
    table = {"x": X, "T": 300.0 + 10 * CODES}
    fit = fit_formula("a*x*T + b", table, X * table["T"] + CODES, group_column="T", per_group=["b"])
    np.testing.assert_allclose(fit.group_parameters["b"], [0, 1, 2], atol=1e-8)


def test_interval_of_an_unseen_group_covers_new_groups():
    rng, covered = np.random.default_rng(0), []
    x, codes = np.tile([1.0, 2, 4, 8], 26), np.repeat(np.arange(26), 4)
    for _ in range(60):
        y = rng.normal(10, 2, 26)[codes] * x / (2 + x) + 0.2 * rng.normal(size=len(x))
        table, is_new = pd.DataFrame({"x": x, "g": codes}), codes >= 6
        fit = fit_formula(
            FORM, table[~is_new], y[~is_new], [10, 2], group_column="g", per_group="V"
        )
        with pytest.warns(RuntimeWarning, match="has not seen"):
            low, high = fit.predict_interval(table[is_new], 0.9)
        covered.append((low < y[is_new]) & (y[is_new] < high))
    assert 0.85 < np.mean(covered) < 0.95


def test_unseen_label_gets_the_typical_curve(fit):
    with pytest.warns(RuntimeWarning, match="has not seen these groups of 'well'.*'z'"):
        predicted = fit.predict({"dose": [3.0], "well": "z"})
    assert predicted == pytest.approx(fit.typical.predict({"dose": [3.0]}))


@pytest.mark.parametrize(
    ("text", "per_group", "curve"),
    [
        ("A*exp(-((x - p)/w)**2)", ["p"], lambda x, p: 3 * np.exp(-(((x - p) / 0.5) ** 2))),
        ("if_else(x < p, a, b)", ["p"], lambda x, p: 1.0 + (x >= p)),
        ("A*sin(p*x)", None, lambda x, p: 2 * np.sin(p * x)),
    ],
)
def test_groups_far_apart_need_no_start(text, per_group, curve):
    rng, codes = np.random.default_rng(0), np.repeat(np.arange(15), 40)
    x, positions = np.tile(np.linspace(0, 10, 40), 15), rng.uniform(1, 9, 15)
    y = curve(x, positions[codes]) + 0.05 * rng.normal(size=len(x))
    table = fit_formula(
        text, {"x": x, "g": codes}, y, group_column="g", per_group=per_group
    ).group_parameters
    assert (abs(table["p"] - positions) < 4 * table["p_error"]).all()
    assert table["p_error"].max() < 0.1


@pytest.mark.parametrize(
    "options",
    [
        {"x_error": 0.1},
        {"loss": "huber"},
        {"loss": "log"},
        {"loss": lambda y, f: (y - f) ** 4},
        {"fixed": {"K": 2}},
    ],
)
def test_options_match_the_dense_form(options):
    fit = fit_formula(FORM, TABLE, Y, group_column="well", per_group=["V"], **options)
    if "x_error" in options:
        options = {"x_error": {"x": 0.1}}
    text = "(Va*(g == 0) + Vb*(g == 1) + Vc*(g == 2))*x/(K + x)"
    dense = fit_formula(text, {"x": X, "g": CODES}, Y, **options)
    expected = [(dense.parameters[f"V{n}"], dense.standard_errors[f"V{n}"]) for n in LABELS]
    np.testing.assert_allclose(fit.group_parameters, expected, rtol=1e-3)


def test_undetermined_group_is_named():
    table = TABLE.assign(dose=np.where(CODES == 2, 1.0, X))
    with pytest.warns(RuntimeWarning, match="does not determine a, b in these groups: 'c'"):
        fit = fit_formula("a + b*x", table, Y, group_column="well")
    assert np.isinf(fit.group_parameters["a_error"]).tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"per_group": ["Vmax"]}, "per_group names 'Vmax'"),
        ({"per_group": ["V"], "fixed": {"V": 1}}, "V cannot be both"),
        ({"group_column": "wel"}, "no column 'wel'. Did you mean 'well'"),
        ({"group_column": 2}, "group_column is 2, but X has 2 columns"),
        ({"X": X}, "X has no such column"),
        (
            {"X": TABLE.assign(well=TABLE["well"].mask(TABLE.index == 3))},
            "'well' is missing in row 3",
        ),
        ({"X": {"x": X, "well": ["", *TABLE["well"][1:]]}}, "'well' is missing in row 0"),
        ({"X": {"x": X, "well": ["z", *TABLE["well"][1:]]}}, "too few rows for 2 per-group.*'z'"),
    ],
)
def test_invalid_groups_are_named(changes, message):
    with pytest.raises(ValueError, match=message):
        fit_formula(**{"text": FORM, "X": TABLE, "y": Y, "group_column": "well"} | changes)


def test_questions_about_one_curve_need_a_known_group(fit):
    with pytest.raises(ValueError, match="Give group, one of 'a', 'b', 'c'"):
        fit.predict_inverse(5)
    with pytest.raises(ValueError, match="no group 'z'"):
        fit.select_group("z")
