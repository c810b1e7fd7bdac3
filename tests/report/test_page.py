import base64
import copy
import html
import os
import re
import shutil
import subprocess
from importlib import metadata
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest

from gpkit import ClassicRegressor, Expression, ODERegressor, SymbolicRegressor, fit_formula, load
from gpkit.estimators.storage import save
from gpkit.fitting.alternatives import Alternative
from gpkit.report import write_report

pytestmark = pytest.mark.filterwarnings("error")

LINE = np.linspace(-2, 3, 21)


@pytest.fixture
def report(tmp_path):
    def write(*arguments, **options):
        write_report(tmp_path / "report.html", *arguments, **options)
        return (tmp_path / "report.html").read_text(encoding="utf-8")

    return write


def text_of(page, name):
    """The words in the element with this id."""
    inside = re.search(rf'<(\w+) id="{name}">(.*?)</\1>', page, re.DOTALL)[2]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", inside)).split())


def labels_in_pictures(page):
    pictures = map(base64.b64decode, re.findall(r'svg\+xml;base64,([^"]*)', page))
    texts = [ElementTree.fromstring(svg).findall(".//{*}text") for svg in pictures]
    return [{text.text for text in found} for found in texts]


def render_in_browser(path):
    """Return the document that Chromium builds from a file."""
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    flags = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom
        --disable-background-networking --disable-component-update""".split()  # noqa: SIM905
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    flags += [f"--user-data-dir={path.with_name('profile')}", path.as_uri()]
    run = subprocess.run(["chromium", *flags], capture_output=True, check=True, timeout=120)
    return run.stdout.decode()


def test_users_text_stays_text_in_a_browser(searched, report, tmp_path):
    report(*searched, target="</title><b>y", notes=["<b>note</b>"], command="gpkit <b>c</b> &lt;")
    document = render_in_browser(tmp_path / "report.html")
    assert "<b>" not in document
    assert "<mi>&lt;b&gt;x&lt;/b&gt;</mi>" in document
    assert "<b>note</b>" in text_of(document, "notes")
    assert text_of(document, "command") == "gpkit <b>c</b> &lt;"


def test_a_search_is_reported_whole_and_self_contained(searched, report):
    model, X, y = searched
    page = report(model, X, y, target="rain_%", notes=["An extra note."])
    assert all(note in text_of(page, "notes") for note in [*model.notes_, "An extra note."])
    assert "145 of 150" in page
    assert f"<dd>{model.front_.pick().r2:.6f}</dd>" in page
    assert all(f"{member.loss:.4g}".replace("-", "−") in page for member in model.front_)
    assert text_of(page, "latex").startswith(r"\mathrm{rain\_\%} = 2.3")
    labels = labels_in_pictures(page)
    assert len(labels) == 6
    assert {"<b>x</b>", r"$\foo$ Δp"} <= labels[-1]
    assert "<script" not in page
    assert set(re.findall(r'(?:src|href)="(.{5})', page)) == {"data:"}

    scope = {}
    exec(html.unescape(re.search(r'id="python">(.*?)</pre>', page, re.DOTALL)[1]), scope)
    np.testing.assert_allclose(scope["formula"](*X.to_numpy().T), model.predict(X))


def test_constants_keep_their_names_and_round_to_their_errors(report):
    x, y = np.array([-1.0, -1, 1, 1]), np.array([-102.5, -97.5, 97.5, 102.5])
    page = report(fit_formula("k*x/2 + k*x/2", x, y), x, y)
    # The standard error is sqrt(25/3)/2, and Student's t at 3 degrees of freedom is 3.182.
    assert "95% interval k 100.0 1.4 95.4 to 104.6 These" in text_of(page, "constants")
    assert "form as given" in page
    assert 'id="front"' not in page


def test_constants_without_an_error_say_why(report):
    with pytest.warns(RuntimeWarning, match="does not determine"):
        redundant = fit_formula("a*b*x", LINE, 2 * LINE)
    assert "not determined" in report(redundant, LINE, 2 * LINE)
    x, y = [1, 2, 3], [2, 3, 7]
    assert "too few rows" in report(fit_formula("a + b*x + c*x**2", x, y), x, y)


def test_a_classic_fit_has_no_uncertainties_and_keeps_the_digits_that_matter(report):
    X, y = LINE[:, None], 1e9 + 123.25 + LINE
    model = ClassicRegressor(population_size=50, generations=3, random_state=0).fit(X, y)
    page = report(model, X, y)
    assert "No uncertainties" in text_of(page, "constants")
    assert "000012" in text_of(page, "latex")


@pytest.mark.parametrize(
    ("text", "x", "expected"),
    [
        ("sqrt(x)", LINE, "undefined on 8 of the 21 rows"),
        ("sqrt(x - 9)", LINE, "undefined on 21 of the 21 rows"),
        ("2.5", LINE[:3], "<mn>2.5</mn>"),
        ("x", LINE[:1], "<dd>1</dd>"),
        ("exp(230*x)", LINE, "<mn>230</mn>"),
        ("pdiv(1, x)", LINE, "Protected operators"),
        ("sin(" * 200 + "x" + ")" * 200, LINE, "<code>y = sin(sin("),
    ],
    ids=["undefined", "never defined", "constant", "one row", "huge", "protected", "deep"],
)
def test_awkward_cases(report, text, x, expected):
    assert expected in report(Expression.parse(text, ["x"]), x, x)


def test_a_million_rows_make_a_small_page(report):
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 5, (1_000_000, 2))
    page = report(Expression.parse("x0*x1"), X, X.prod(axis=1) + rng.normal(size=len(X)))
    assert "<dd>1,000,000</dd>" in page
    assert len(page) < 600_000


def test_the_page_neither_takes_nor_changes_the_users_style(report):
    formula = Expression.parse('2*"温度"')
    plain = report(formula, LINE, LINE)
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        assert report(formula, LINE, LINE) == plain
        assert matplotlib.rcParams["text.usetex"]


def test_the_page_opens_with_the_constants_and_ends_with_the_methods(searched, report):
    model = searched[0]
    page = report(*searched)
    sections = re.findall(r'<section id="(\w+)"', page)
    assert (sections[0], sections[-1]) == ("constants", "methods")
    methods = text_of(page, "methods")
    assert f"{model.n_evaluations_:,} evaluations" in methods
    assert "normal errors of constant variance" in methods and "The seed was 0." in methods
    assert methods.endswith(f"gpkit {metadata.version('gpkit-sr')}.")


def test_a_standard_model_has_its_name_units_bounds_and_fixed_parameters(report):
    X = pd.DataFrame({"S": np.linspace(1, 9, 9)})
    y = 10 * X.S / (2 + X.S) + 0.3 * (-1) ** X.S
    fit = fit_formula("michaelis_menten", X, y, fixed={"Vmax": 10}, bounds={"Km": (1.95, 3)})
    page = report(fit, X, y.rename("rate"), units={"S": "mM", "rate": "1/s"})
    assert "michaelis_menten" in text_of(page, "model")
    assert re.search(
        r"Vmax \(1/s\) 10 fixed Km \(mM\) \S+ \S+ 1\.950? to", text_of(page, "constants")
    )
    assert {"S (mM)", "rate (1/s)"} <= labels_in_pictures(page)[0]


def test_the_methods_name_the_likelihood_of_a_given_form(report):
    counts = np.round(np.exp(1 + LINE))
    page = report(fit_formula("exp(a + b*x)", LINE, counts, loss="poisson"), LINE, counts)
    assert "The form was given" in text_of(page, "methods")
    assert "Poisson counts" in text_of(page, "methods")


def test_selecting_an_alternative_shows_its_curve_alone(searched, report, tmp_path):
    model, X, y = searched
    model = copy.copy(model)
    model.alternatives_ = tuple(Alternative(model.expression(index), 0.5) for index in (None, 0))
    page = report(model, X, y)
    pictures = re.findall(r'class="curve pictures"><img src="([^"]*)', page)
    assert len(set(pictures)) == 2 and "<script" not in page
    # The policy of the page would block the script with which this test clicks.
    page = (
        re.sub(r"<meta http-equiv[^>]*>", "", page)
        + """<script>
        const curves = [...document.querySelectorAll(".curve")];
        const listVisible = () => curves.map(curve => curve.checkVisibility());
        const before = listVisible();
        document.querySelectorAll(".switch label")[1].click();
        document.title = `${before} ${listVisible()}`;</script>"""
    )
    (path := tmp_path / "clicked.html").write_text(page, "utf-8")
    assert "<title>true,false false,true</title>" in render_in_browser(path)


def test_a_grouped_search_tabulates_its_parameters(grouped_search, report, tmp_path):
    model, X, y = grouped_search
    page = report(model, X, y)
    assert "<b>" not in page
    assert f"<dd>{model.score(X, y):.6f}</dd>" in page
    for label, row in model.group_parameters_.iterrows():
        value, error = re.search(
            rf"{re.escape(label)} (\S+) ± (\S+)", text_of(page, "groups")
        ).groups()
        assert float(value.replace("−", "-")) == pytest.approx(row.iloc[0], abs=0.1 * row.iloc[1])
        assert float(error) == pytest.approx(row.iloc[1], rel=0.05)
    model.save(tmp_path / "model.json")
    assert text_of(report(load(tmp_path / "model.json"), X, y), "groups") == text_of(page, "groups")


def test_a_given_form_lists_all_of_many_groups_and_counts_unseen_rows(fit_groups, report):
    fit, X, y = fit_groups(25)
    page = report(fit, X.replace({"well": {100: 7}}), y)
    assert text_of(page, "groups").count("±") == 1 + 25 and "5 more" in page
    assert "typical curve: 5 of them" in text_of(page, "notes")
    assert "Each of the 25 groups of well had its own a." in text_of(page, "methods")


def test_groups_that_share_every_constant_get_one_curve(fit_groups, report):
    _, X, y = fit_groups(3)
    page = report(fit_formula("a*x + b", X, y, group_column="well", per_group=[]), X, y)
    assert 'id="groups"' not in page
    assert "formula" in labels_in_pictures(page)[0]


def test_a_text_column_is_encoded_as_in_the_fit(report):
    X = pd.DataFrame({"x": np.tile(LINE, 2), "kind": np.repeat(["a", "b"], 21)})
    y = 2.5 * X.x + 4 * (X.kind == "b")
    model = SymbolicRegressor(max_evaluations=3000, n_jobs=1, random_state=0).fit(X, y)
    assert f"<dd>{model.score(X, y):.6f}</dd>" in report(model, X, y)


def test_an_ode_has_equations_constants_trajectories_and_a_phase_portrait(oscillator, report):
    model, X, t, runs = oscillator
    page = report(model, X, t, trajectory=runs)
    value, error = re.search(r"interval k (\S+) (\S+)", text_of(page, "constants")).groups()
    assert float(value) == pytest.approx(model.constants_["k"], abs=1e-3)
    assert float(error) == pytest.approx(model.standard_errors_["k"], rel=0.05)
    assert text_of(page, "latex").startswith(r"\frac{\mathrm{d}^{2}\,x}")
    trajectories, portrait = labels_in_pictures(page)
    assert {"t", "x"} <= trajectories and {"x", "x_dot"} <= portrait
    assert text_of(page, "scores").split()[-4:-2] == ["x", "40"]
    assert "The seed was 0." in text_of(page, "methods")


@pytest.mark.parametrize(
    ("equations", "expected"),
    [(["x' = -k*x"], "rate of change of x"), (["x' = -k*x", "y' = k*x", "z' = y"], "y")],
)
def test_phase_portraits_of_one_state_and_of_unmeasured_states(report, equations, expected):
    t = np.linspace(0, 2, 12)
    X = pd.DataFrame({"x": np.where(t == t[3], np.nan, np.exp(-t))})
    known = {equation[0]: 0 for equation in equations[1:]} or None
    model = ODERegressor(equations=equations, start={"k": 2}, initial_state=known, n_jobs=1)
    page = report(model.fit(X, t), X, t)
    assert expected in labels_in_pictures(page)[-1]
    assert text_of(page, "scores").split()[-4:-1] == ["x", "11", "1.0000"]


@pytest.mark.parametrize("class_count", [2, 3])
def test_a_classifier_has_its_accuracy_and_confusion_matrix(fit_classifier, report, class_count):
    model, X, y = fit_classifier(3, class_count)
    page = report(model, X, y)
    assert "<b>" not in page and f"<dd>{model.score(X, y):.1%}</dd>" in page
    counts = pd.crosstab(y, model.predict(X)).to_numpy().ravel()
    assert {*map(str, counts), *y} <= labels_in_pictures(page)[-1]
    assert "logistic likelihood" in text_of(page, "methods")
    with pytest.raises(ValueError, match="'other', which is not a class"):
        report(model, X, ["other"] * len(y))


@pytest.mark.parametrize(
    ("seed", "expected"), [(np.int64(7), "The seed was 7."), (None, "No integer seed")]
)
def test_the_methods_of_a_given_form_state_its_seed(report, tmp_path, seed, expected):
    y = 2 * LINE + np.sin(9 * LINE)
    save(fit_formula("a*x", LINE, y, random_state=seed), tmp_path / "model.json")
    assert expected in text_of(report(load(tmp_path / "model.json"), LINE, y), "methods")
