import pickle
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy
from sklearn.linear_model import LinearRegression
from sklearn.utils import estimator_checks

import gpkit
from gpkit import Expression, SymbolicTransformer
from gpkit.estimators.terms import Terms
from gpkit.fitting.dataset import Dataset
from gpkit.fitting.front import Front, Member
from gpkit.fitting.losses import Loss
from gpkit.operators.table import DEFAULT_FUNCTIONS
from gpkit.search.settings import Settings

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(1, 5, (300, 4)), columns=["m", "T (K)", "lambda", "unused"])
Y = X["m"] * X["T (K)"] + 4 * np.sin(X["lambda"]) + RNG.normal(0, 0.05, 300)


def quick(evaluations=30_000, **options):
    return SymbolicTransformer(max_evaluations=evaluations, random_state=0, **options)


def explained(features, y):
    return LinearRegression().fit(features, y).score(features, y)


@pytest.fixture(scope="module")
def model():
    return quick().fit(X, Y)


@estimator_checks.parametrize_with_checks([quick(5000)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_dataframe_column_names_consistency,
    ],
)
def test_scikit_learn_checks_of_names(check):
    check("SymbolicTransformer", quick(1))


def test_features_are_the_terms_of_the_law(model):
    assert [f.variables for f in model.expressions_] == [("m", "T (K)"), ("lambda",)]
    assert explained(model.transform(X), Y) > 0.999
    assert model.n_evaluations_ <= 30_100


def test_exports_and_names_say_what_is_computed(model):
    frame = pickle.loads(pickle.dumps(model)).set_output(transform="pandas").transform(X[5:])
    assert frame.index.equals(X.index[5:])
    symbols = [sympy.Symbol(name) for name in X.columns]
    for name, formula in zip(frame.columns, model.sympy(), strict=True):
        values = frame[name].to_numpy()
        assert sympy.lambdify(symbols, formula)(*X[5:].to_numpy().T) == pytest.approx(values)
        assert Expression.parse(name, X.columns).evaluate(X[5:]) == pytest.approx(values, abs=0.01)


def test_terms_share_features_when_there_are_too_few():
    rows = np.random.default_rng(0).normal(size=(200, 6))
    y = rows @ np.arange(1, 7)
    model = quick(1, n_components=2, max_size=13).fit(rows, y)
    assert len(model.expressions_) == 2
    assert max(formula.size for formula in model.expressions_) <= 13
    assert explained(model.transform(rows), y) > 0.999


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_features_have_a_spread_near_1_in_any_units(scale):
    features = quick().fit_transform(X * scale, X["m"] * X["T (K)"] * scale)
    assert features.shape == (300, 1)
    assert 1 / 3 < features.std() < 3


def test_rows_of_little_weight_count_for_little():
    y, weights = np.r_[X["m"][:150], X["unused"][150:]], np.repeat([1, 1e-9], 150)
    assert quick(5000).fit(X, y, weights).expressions_[0].variables == ("m",)


@pytest.mark.parametrize("rows", [X, X * 0])
@pytest.mark.parametrize("y", [np.ones(300), np.random.default_rng(1).normal(size=300)])
def test_with_nothing_to_find_a_column_is_passed_on(rows, y):
    assert [formula.size for formula in quick(5000).fit(rows, y).expressions_] == [1]


@pytest.mark.parametrize(
    ("text", "is_safe"),
    [("a*b", True), ("log(a)", True), ("1/(a - 0.99)", False), ("sqrt(b - a)", False)],
)
def test_terms_that_could_fail_on_new_rows_are_refused(text, is_safe):
    a = np.linspace(1, 5, 50)
    rows = Dataset(np.column_stack([a, a + 2 + np.sin(9 * a)]), a, np.ones(50))
    terms = Terms(rows.X, rows, Settings(DEFAULT_FUNCTIONS, 45, Loss(), False))
    front = Front((Member(Expression.parse(text, ["a", "b"]), 0, 1),), 0, Loss())
    assert bool(terms.add_parts(front)) == is_safe


def test_a_step_is_defined_at_zero():
    rows = np.random.default_rng(0).uniform(-2, 2, (200, 2))
    model = quick(20_000).fit(rows, np.sign(rows[:, 0]))
    assert np.isfinite(model.transform([[0, 0], [0, 1]])).all()


def test_bad_input():
    with pytest.raises(ValueError, match="n_components must be"):
        quick(n_components=0).fit(X, Y)
    with pytest.raises(ValueError, match="y must be numeric"):
        quick().fit(X, np.where(Y > 9, "high", "low"))


def test_saving(model, tmp_path):
    model.save(tmp_path / "model.json")
    loaded = gpkit.load(tmp_path / "model.json")
    assert (loaded.transform(X) == model.transform(X)).all()
    assert (loaded.get_feature_names_out() == model.get_feature_names_out()).all()
    assert len(pickle.dumps(model)) < 2000


def test_the_example_beats_plain_ridge():
    path = Path(__file__).parents[2] / "examples" / "build_features.py"
    before, after = runpy.run_path(str(path))["main"](40_000)
    assert before < 0.8 < 0.9 < after
