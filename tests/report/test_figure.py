import copy
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from numpy.testing import assert_allclose

from gpkit import Expression, ODERegressor, fit_formula
from gpkit.report import write_figure
from gpkit.report.curves import MAX_GROUP_CURVE_COUNT
from gpkit.report.rendering import encode_figure

pytestmark = pytest.mark.filterwarnings("error")

X = np.linspace(1, 5, 12)
Y = 3 * X + np.random.default_rng(0).normal(0, 0.3, 12)
LINE = Expression.parse("3*x")


@pytest.fixture
def draw_figure(tmp_path, monkeypatch):
    """A function that writes an SVG, and returns its axes and its texts."""
    figures = []

    def record_figure(figure, *arguments):
        figures.append(figure)
        return encode_figure(figure, *arguments)

    def write_svg(*arguments, **options):
        write_figure(path := tmp_path / "figure.svg", *arguments, **options)
        return figures[-1].axes, {
            t.text.strip() for t in ElementTree.parse(path).iterfind(".//{*}text") if t.text
        }

    monkeypatch.setattr("gpkit.report.figure.encode_figure", record_figure)
    return write_svg


def list_curves(ax):
    return [line.get_xydata() for line in ax.lines if len(line.get_xdata()) >= 800]


def collect_points(ax):
    return np.vstack([line.get_xydata() for line in ax.lines if line.get_linestyle() == "None"])


def test_each_format_has_the_width_of_a_column_and_ignores_the_users_style(tmp_path):
    write_figure(tmp_path / "figure.PNG", LINE, X, Y)
    assert imread(tmp_path / "figure.PNG").shape[1] == 1020
    write_figure(path := tmp_path / "figure.pdf", LINE, X, Y)
    content = path.read_bytes()
    assert b"/MediaBox [ 0 0 244.8 " in content and b"/Type3" not in content
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        write_figure(path, LINE, X, Y)
    assert path.read_bytes() == content


@pytest.mark.parametrize("option", ["y_error", "sample_weight"])
def test_error_bars_units_band_and_residuals(draw_figure, option):
    errors = np.linspace(0.2, 0.4, 12)
    fit = fit_formula("a*x", X, Y, y_error=errors)
    options = {option: errors if option == "y_error" else errors**-2}
    (top, bottom), texts = draw_figure(fit, X, Y, target="v", units={"x": "s", "v": "m"}, **options)
    assert {"x (s)", "v (m)", "95% band"} <= texts
    bars = np.array(top.collections[0].get_segments())
    assert_allclose(bars[:, :, 1], np.column_stack([Y - errors, Y + errors]))
    assert_allclose(collect_points(bottom)[:, 1], (Y - fit.predict(X)) / errors)


@pytest.mark.parametrize(("y_error", "scale"), [(1e-6, "log"), (0.1, "linear")])
def test_an_error_bar_that_crosses_zero_keeps_the_axis_linear(draw_figure, y_error, scale):
    (top, _), _ = draw_figure(Expression.parse("exp(-2*x)"), X, np.exp(-2 * X), y_error=y_error)
    assert top.get_yscale() == scale


def test_relative_weights_give_no_error_bars(draw_figure):
    (top, _), _ = draw_figure(fit_formula("a*x", X, Y, sample_weight=X), X, Y, sample_weight=X)
    assert not top.containers


def test_input_errors_and_proportions_have_error_bars(draw_figure):
    x, successes = np.arange(4.0), np.array([0, 3, 6, 8])
    fit = fit_formula("1/(1 + exp(a - b*x))", x, successes, trials=8)
    (top, _), _ = draw_figure(fit, x, successes / 8, sample_weight=np.full(4, 8), x_error=0.1)
    horizontal, vertical = (np.array(bars.get_segments()) for bars in top.collections[:2])
    assert_allclose(horizontal[1, :, 0], [0.9, 1.1])
    assert_allclose(vertical[[0, -1], :, 1], [[0, 1 / 9], [8 / 9, 1]], atol=1e-12)


def test_several_inputs_get_a_panel_each_unless_one_is_selected(draw_figure):
    table = pd.DataFrame({"a": X, "b (K)": X[::-1]})
    table.attrs["units"] = {"a": "m", "b (K)": "K"}
    formula = Expression.parse('9*a + "b (K)"')
    axes, _ = draw_figure(formula, table, Y)
    assert [ax.get_xlabel() for ax in axes] == ["a (m)", "b (K)", "predicted y"]
    axes, _ = draw_figure(formula, table, Y, column="b (K)")
    assert [ax.get_xlabel() for ax in axes] == ["b (K)"] * 2


def test_each_searched_group_has_its_curve_band_and_style(draw_figure, grouped_search):
    model, table, y = grouped_search
    (top, bottom), texts = draw_figure(model, table, y)
    assert {"cup", *model.group_labels_} <= texts
    for label, curve in zip(model.group_labels_, list_curves(top), strict=True):
        rows = pd.DataFrame({"time": curve[:, 0], "cup": label})
        assert_allclose(curve[:, 1], model.predict(rows))
    assert (
        len(top.collections)
        == len({line.get_marker() for line in top.get_legend().get_lines()})
        == 4
    )
    assert_allclose(np.sort(collect_points(bottom)[:, 1]), np.sort(y - model.predict(table)))


def test_a_dozen_groups_get_a_panel_each(draw_figure, fit_groups):
    fit, table, y = fit_groups(7)
    (*panels, _), _ = draw_figure(fit, table, y)
    assert [ax.get_title() for ax in panels] == [str(label) for label in range(100, 107)]
    expected = fit.select_group(103)
    x, curve = list_curves(panels[3])[-1].T
    assert_allclose(curve, expected.predict({"x": x}))
    x, band = panels[3].collections[0].get_paths()[0].vertices.T
    assert_allclose(np.unique(band[x == 0]), expected.intervals()["b"])


def test_many_groups_are_sampled_with_both_extremes(draw_figure, fit_groups):
    (top, _), texts = draw_figure(*fit_groups(100))
    ends = [curve[-1, 1] for curve in list_curves(top)]
    assert len(ends) == MAX_GROUP_CURVE_COUNT + 1 and "typical" in texts
    assert_allclose([min(ends), max(ends)], [7, 403], atol=0.3)


def test_groups_in_an_array_and_an_unseen_label(draw_figure, fit_groups):
    _, table, y = fit_groups(2)
    rows = table.to_numpy(copy=True)
    fit = fit_formula("a*x + b", rows, y, group_column=0)
    rows[:2, 0] = 7
    assert {"100", "101", "unseen"} <= draw_figure(fit, rows, y)[1]


def test_each_run_of_an_ode_starts_from_its_own_state(draw_figure, oscillator):
    model, table, t, runs = oscillator
    (top, bottom), texts = draw_figure(model, table, t, trajectory=runs, units={"t": "s"})
    assert {"_low", "$high$", "t (s)"} <= texts
    for amplitude, curve in zip((1, 2), list_curves(top), strict=True):
        assert_allclose(curve[:, 1], amplitude * np.cos(2 * curve[:, 0]), atol=0.03)
    assert_allclose(collect_points(bottom)[:, 1], table.x - model.trajectories_[:, 0], atol=1e-3)
    with pytest.raises(ValueError, match="trajectory is required"):
        draw_figure(model, table, t)
    with pytest.raises(ValueError, match="'other', for which"):
        draw_figure(model, table, t, trajectory=["other"] * 40)


def test_a_solution_that_departs_from_the_fitted_states_is_drawn_apart(draw_figure, oscillator):
    model, table, t, runs = oscillator
    model = copy.copy(model)
    model.expressions_ = (model.expressions_[0].with_constants([9.0]),)
    (_, bottom), texts = draw_figure(model, table, t, trajectory=runs)
    assert "solution from the initial state" in texts
    assert np.abs(collect_points(bottom)[:, 1]).max() < 0.05


def test_an_ode_with_an_input_and_unsorted_rows(draw_figure):
    t = np.random.default_rng(0).permutation(np.linspace(0, 4, 25))
    x, u = 2 * np.sin(t), np.cos(t)
    model = ODERegressor(equations=["a*u0"], start={"a": 1}, n_jobs=1).fit(x, t, inputs=u)
    (top, _), _ = draw_figure(model, x, t, inputs=u)
    [curve] = list_curves(top)
    assert_allclose(curve[:, 1], 2 * np.sin(curve[:, 0]), atol=1e-3)
    with pytest.raises(ValueError, match="inputs is required"):
        draw_figure(model, x, t)


def test_a_classifier_of_one_input_has_a_probability_curve_for_each_class(
    draw_figure, fit_classifier
):
    model, rows, labels = fit_classifier(1, 3)
    (top, _), texts = draw_figure(model, rows, labels)
    assert set(labels) <= texts
    curves = np.array(list_curves(top))
    assert_allclose(curves[:, :, 1].T, model.predict_proba(curves[0, :, :1]))


@pytest.mark.parametrize(
    ("column_count", "class_count", "expected"),
    [(2, 2, "x0"), (3, 2, "predicted log-odds"), (3, 3, "predicted class")],
)
def test_the_view_of_a_classifier_suits_its_inputs(
    draw_figure, fit_classifier, column_count, class_count, expected
):
    (top, _), _ = draw_figure(*fit_classifier(column_count, class_count))
    assert top.get_xlabel() == expected


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("figure.jpg", {}, r"must end in \.pdf"),
        ("figure.pdf", {"width": 0}, "width must be"),
        ("figure.pdf", {"y_error": -1}, "y_error must be positive"),
        ("figure.pdf", {"trajectory": X}, "trajectory does not apply"),
        ("figure.pdf", {"column": "z"}, "no column 'z'"),
    ],
)
def test_invalid_arguments_write_no_file(tmp_path, name, options, message):
    with pytest.raises(ValueError, match=message):
        write_figure(tmp_path / name, LINE, X, Y, **options)
    assert not list(tmp_path.iterdir())
