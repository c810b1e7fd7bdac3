import io
import subprocess
import sys
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread
from numpy.testing import assert_allclose

from gpkit import Expression, SymbolicRegressor, fit_formula
from gpkit.report import plot_fit, plot_front, plot_predicted, plot_residuals, plot_tree
from gpkit.report.canvas import DATA, OUTLIER
from gpkit.report.comparison import MAX_DRAWN
from gpkit.report.tree import MAX_NODES

ROOT = Path(__file__).parents[2]


@pytest.fixture
def ax():
    return Figure().add_subplot()


def points(ax, colour=DATA):
    found = [line.get_xydata() for line in ax.lines if line.get_color() == colour]
    return np.vstack([np.empty((0, 2)), *found])


def labelled(ax, label):
    return next(line.get_xydata() for line in ax.lines if line.get_label() == label)


def test_one_column_shows_the_rows_the_curve_and_its_band(ax):
    x = np.linspace(1, 5, 30)
    y = 3 * x + np.random.default_rng(0).normal(0, 0.3, 30)
    fit = fit_formula("a*x", x, y)
    assert plot_fit(fit, x, y, ax=ax) is ax
    assert_allclose(points(ax), np.column_stack([x, y]))
    along, curve = labelled(ax, "formula").T
    assert_allclose(curve, fit.parameters["a"] * along)
    along, band = ax.collections[0].get_paths()[0].vertices.T
    assert_allclose(np.unique(band[along == 5]), 5 * np.array(fit.intervals()["a"]))


def test_several_columns_keep_each_rows_residual(ax):
    rng = np.random.default_rng(0)
    X, noise = pd.DataFrame(rng.uniform(1, 2, (51, 2)), columns=["a", "b"]), rng.normal(size=51)
    plot_fit(Expression.parse("a*b"), X, X.a * X.b + noise, column="b", ax=ax)
    assert_allclose(points(ax), np.column_stack([X.b, X.a.median() * X.b + noise]))


def test_the_strongest_column_is_the_default_and_a_zero_median_does_not_hide_it(ax):
    X = pd.DataFrame({"z": np.linspace(-1, 1, 21), "x": np.linspace(0, 1, 21)})
    plot_fit(Expression.parse("z*exp(9*x)"), X, X.z * np.exp(9 * X.x), ax=ax)
    assert ax.get_xlabel() == "x"
    assert np.ptp(labelled(ax, "formula")[:, 1]) > 1000


@pytest.mark.parametrize(
    ("x", "scale"),
    [
        (np.geomspace(1e-3, 1e3, 40), "log"),
        (np.linspace(1e-3, 1, 40), "linear"),
        (np.append(0, np.geomspace(1e-3, 1e3, 40)), "linear"),
    ],
)
def test_axes_are_logarithmic_where_values_spread_over_decades(ax, x, scale):
    plot_fit(Expression.parse("2*x"), x, 2 * x, ax=ax)
    assert (ax.get_xscale(), ax.get_yscale()) == (scale, scale)


def test_a_pole_is_not_bridged_and_undefined_rows_are_marked(ax):
    x = np.linspace(-1, 3, 21)
    plot_fit(Expression.parse("sqrt(x) + 1/(x - 1.1)"), x, x, ax=ax)
    along, curve = labelled(ax, "formula").T
    assert np.isnan(curve[abs(along - 1.1) < 0.01]).any()
    assert_allclose(labelled(ax, "undefined")[:, 0], x[x < 0])


def test_predictions_and_weighted_residuals():
    left, right = Figure().subplots(2)
    x, y, weights = np.array([1.0, 2, 3]), np.array([3.0, 3, np.nan]), [1, 4, 0]
    plot_predicted(Expression.parse("2*x"), x, y, sample_weight=weights, ax=left)
    plot_residuals(Expression.parse("2*x"), x, y, sample_weight=weights, ax=right)
    assert points(left).tolist() == [[2, 3], [4, 3]]
    assert points(right).tolist() == [[1, 1], [2, -2]]
    assert right.get_ylabel() == "weighted residual"


@pytest.mark.parametrize("plot", [plot_fit, plot_predicted, plot_residuals])
def test_outliers_are_marked_at_the_edge_and_names_stay_text(searched, ax, plot):
    plot(*searched, ax=ax).figure.savefig(io.BytesIO())
    assert points(ax, OUTLIER)[:, 1].tolist() == [ax.get_ylim()[1]] * 5
    assert ax.get_ylim()[1] < 50
    assert "rain_%" in ax.get_xlabel() + ax.get_ylabel()


def test_a_name_that_is_bad_mathtext_is_drawn(searched, ax):
    plot_fit(*searched, column=r"$\foo$ Δp", ax=ax).figure.savefig(io.BytesIO())
    assert ax.get_xlabel() == r"$\foo$ Δp"


@pytest.mark.parametrize("rows", [slice(5, None), slice(None, None, -1), slice(7, 9)])
def test_training_outliers_are_not_marked_in_other_rows(searched, ax, rows):
    model, X, y = searched
    assert not len(points(plot_residuals(model, X[rows], y[rows], ax=ax), OUTLIER))


def test_index_picks_another_member(searched, ax):
    model, X, y = searched
    plot_predicted(model, X, y, index=0, ax=ax)
    assert_allclose(points(ax)[:, 0], model.predict(X, index=0)[5:])


def test_a_long_table_is_sampled_but_keeps_its_worst_row(ax):
    x = np.linspace(0, 1, 100_000)
    y = x.copy()
    y[54_321] += 0.25
    drawn = points(plot_residuals(Expression.parse("x"), x, y, ax=ax))
    assert MAX_DRAWN / 2 < len(drawn) <= MAX_DRAWN
    assert drawn[:, 1].max() == pytest.approx(0.25)


def test_the_front(searched, ax):
    front = searched[0].front_
    plot_front(searched[0], ax=ax)
    assert points(ax).tolist() == [[member.size, member.loss] for member in front]
    assert labelled(ax, "chosen").tolist() == [[front.pick().size, front.pick().loss]]


def test_a_tree_has_a_box_for_each_node_and_none_overlap(ax):
    formula = Expression.parse('sin(2.5*"$a long name$") / (x - exp(x*x + 1.25)) + x*(x + 0.5)')
    plot_tree(formula, ax=ax).figure.savefig(io.BytesIO())
    boxes = [text.get_bbox_patch().get_window_extent() for text in ax.texts]
    assert len(boxes) == formula.size
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    place = {text.get_text(): text.get_position() for text in ax.texts}
    assert place["sin"][0] < place["÷"][0] < place["−"][0]


def test_a_huge_tree_is_cut_and_accounts_for_every_node(ax):
    formula = Expression.from_postfix("$0 " + "$0 add " * 2000, ["x"])
    labels = [text.get_text() for text in plot_tree(formula, ax=ax).texts]
    assert len(labels) <= MAX_NODES
    assert sum(int(t.split()[0]) if "nodes" in t else 1 for t in labels) == formula.size


def test_without_axes_a_pyplot_figure_opens():
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    assert plot_tree(Expression.parse("x + 1")).figure is pyplot.gcf()
    pyplot.close()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: plot_tree(SymbolicRegressor()), "must be a fitted"),
        (lambda f: plot_front(f), "no front"),
        (lambda f: plot_tree(f, index=1), "single formula"),
        (lambda f: plot_fit(f, [1, 2], [1, 2, 3]), "X has 2 rows"),
        (lambda f: plot_fit(f, [1, 2], [1, np.nan]), "NaN or infinity in 1 of 2"),
        (lambda f: plot_fit(f, [1, 2], [1, 2], sample_weight=[1, -1]), "not negative"),
        (lambda f: plot_fit(f, [1, 2], [1, 2], column="tyme"), "Did you mean 'time'"),
    ],
)
def test_bad_input_gets_a_clear_error(call, message):
    with pytest.raises(ValueError, match=message):
        call(Expression.parse("2*time"))


def test_the_example_draws_its_picture(tmp_path):
    path = tmp_path / "picture.png"
    subprocess.run([sys.executable, ROOT / "examples" / "plots.py", path], check=True)
    assert imread(path).std() > 0
