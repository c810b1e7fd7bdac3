"""Labels as people type them: in groups, text columns and the runs of time series."""

import numpy as np
import pandas as pd
import pytest

import gpkit
from gpkit._labels import describe_similar_labels
from gpkit.files.features import encode
from gpkit.files.problems import make_problem
from gpkit.fitting.group_labels import encode_labels

pytestmark = pytest.mark.filterwarnings("error")

X = np.tile(np.arange(1.0, 9), 2)
Y = np.repeat([2, 5], 8) * X + np.random.default_rng(0).normal(0, 0.05, 16)
CLEAN = pd.DataFrame({"arm": ["Control"] * 8 + ["Drug"] * 8, "x": X})
SIMILAR = "labels of 'arm' differ only in case, spacing, character width or a trailing period"


def replace_labels(*labels):
    return CLEAN.assign(arm=[*labels, *CLEAN["arm"][len(labels) :]])


PADDED = replace_labels("Control ", " Control", "Control\u00a0")


def fit_search(table):
    options = {"max_evaluations": 3000, "random_state": 0, "n_jobs": 1}
    return gpkit.SymbolicRegressor(group_column="arm", **options).fit(table, Y)


def fit_line(table, text="a*x"):
    return gpkit.fit_formula(text, table, Y, group_column="arm")


@pytest.mark.parametrize("fit", [fit_search, fit_line])
def test_surrounding_spaces_give_the_clean_result(fit):
    actual, expected = fit(PADDED), fit(CLEAN)
    pd.testing.assert_frame_equal(actual.group_parameters_, expected.group_parameters_)
    np.testing.assert_array_equal(expected.predict(PADDED), expected.predict(CLEAN))


def test_a_label_of_spaces_is_missing():
    with pytest.raises(ValueError, match="'arm' is missing in row 1"):
        fit_line(replace_labels("Control", " "))


@pytest.mark.parametrize("label", ["control", "Control.", "Ｃｏｎｔｒｏｌ"])
def test_similar_labels_stay_separate_and_are_named(label):
    table, message = replace_labels(label, label), f"{SIMILAR}.*: 'Control' and '{label}'"
    with pytest.warns(RuntimeWarning, match=message):
        assert len(fit_line(table).group_parameters) == 3
    model = fit_search(table)
    assert len(model.group_labels_) == 3 and any(SIMILAR in note for note in model.notes_)
    problem = make_problem(table.assign(y=Y))
    assert problem.X.shape[1] == 4 and any(SIMILAR in note for note in problem.notes)


def test_a_group_with_too_few_rows_names_its_similar_label():
    with pytest.raises(ValueError, match=f"too few rows.*{SIMILAR}.*'Control' and 'control'"):
        fit_line(replace_labels("control"), "a*x + b")


def test_text_columns_ignore_surrounding_spaces():
    actual, expected = (make_problem(table.assign(y=Y)) for table in (PADDED, CLEAN))
    assert (actual.encoding, actual.notes) == (expected.encoding, expected.notes)
    np.testing.assert_array_equal(encode(PADDED, expected.encoding).X, expected.X)
    constant = make_problem(PADDED.assign(y=Y)[:8])
    assert list(constant.X) == ["x"]


def test_stored_labels_with_spaces_still_match():
    levels, labels = [" b", "a", "a "], pd.Series(["a", " b", "b"])
    assert encode_labels(levels, labels).tolist() == [1, 0, 0]
    feature = {"column": "arm", "kind": "indicator", "levels": levels}
    encoding = [feature | {"name": level, "level": level} for level in levels]
    rows = encode(labels.to_frame("arm"), encoding).X.to_numpy()
    assert rows.tolist() == [[0, 1, 0], [1, 0, 0], [1, 0, 0]]


def test_runs_of_a_time_series_follow_the_same_rule():
    labels = pd.Series(["A "] * 2 + ["A"] * 6 + ["a"] * 8, name="arm")
    model = gpkit.ODERegressor(equations=["y' = k"]).fit({"y": Y}, X, trajectory=labels)
    assert model.trajectory_labels_ == ["A", "a"]
    assert any(SIMILAR in note for note in model.notes_)


def test_the_note_is_short_and_only_for_similar_labels():
    assert not describe_similar_labels("arm", ["1.5", "15", "a.b", "ab", 1, 2.0])
    assert describe_similar_labels("arm", ["run 1", "run  1"])
    [note] = describe_similar_labels("arm", [f"{c}{k}" for k in range(100) for c in "aA"])
    assert "'a0' and 'A0'; 'a1' and 'A1'" in note and "and 94 more" in note
