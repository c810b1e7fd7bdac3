import numpy as np
import pandas as pd
import pytest

import gpkit
from gpkit.estimators.formula_conversion import convert_table_fit
from gpkit.expression import Expression
from gpkit.fitting.custom_loss import CustomLoss
from gpkit.fitting.dataset import Dataset
from gpkit.fitting.diagnostics import describe_residuals
from gpkit.fitting.losses import Loss
from gpkit.fitting.optimization.optimizer import fit_constants

LINE, SQUARED = "2.0*x0 + 1.0", Loss()
X = np.linspace(0, 4, 40)
NOISE = np.random.default_rng(0).normal(size=40)


def describe_fit(text, inputs, y, weights=None, loss=SQUARED, noise_model=""):
    rows = inputs.reshape(len(y), -1)
    formula = Expression.parse(text, [f"x{k}" for k in range(rows.shape[1])])
    data = Dataset(rows, 1.0 * y, np.ones(len(y)) if weights is None else weights)
    data = data.sample_rows(len(y))
    tree = fit_constants(formula.tree, data, loss).tree
    return describe_residuals(tree, data, loss, formula.names, noise_model)


def simulate_correct_fit(kind, rng):
    noise, mean = rng.normal(size=40), 2 * X + 1
    match kind:
        case "constant":
            return describe_fit(LINE, X, mean + noise)
        case "weights":
            return describe_fit(LINE, X, mean + (0.1 + X) * noise, (0.1 + X) ** -2)
        case "proportional":
            return describe_fit(LINE, X, mean * np.exp(0.3 * noise), loss=Loss("log", 1e-8))
        case "replicates":
            return describe_fit(LINE, X.round(), 2 * X.round() + noise)
        case "counts":
            return describe_fit(LINE, X, rng.poisson(mean), None, Loss("poisson"), "counts")
    outcomes = rng.random(40) < 1 / (1 + np.exp(2 - X))
    return describe_fit("1/(1 + exp(2.0 - 1.0*x0))", X, outcomes, noise_model="binary")


@pytest.mark.parametrize(
    "kind", ["constant", "weights", "proportional", "replicates", "counts", "binary"]
)
def test_false_alarms_are_rare(kind):
    rng = np.random.default_rng(0)
    assert np.mean([bool(simulate_correct_fit(kind, rng)) for _ in range(200)]) <= 0.08


@pytest.mark.parametrize(
    ("text", "inputs", "y", "expected"),
    [
        ("2.0*x0", X, 2 * X + 3 + NOISE, "a trend along 'x0'"),
        (LINE, X, (X - 2) ** 2 + NOISE, "a curved trend along 'x0'"),
        (LINE, X, 2 * X + np.sin(7 * X) + 0.3 * NOISE, "autocorrelation along 'x0'"),
        (LINE, X.round(), 2 * (X.round() % 2) + 0.5 * NOISE, "lack of fit against replicates"),
    ],
)
def test_structure_is_reported(text, inputs, y, expected):
    assert any(expected in sentence for sentence in describe_fit(text, inputs, y))


def test_missing_column_of_a_wide_table_is_named():
    rows = np.random.default_rng(0).random((40, 200))
    sentences = describe_fit(LINE, rows, 2 * rows[:, 0] + rows[:, 150] + 0.1 * NOISE)
    assert "a trend along 'x150'" in sentences[0]


def test_merged_replicates_count_as_observations():
    rng, x = np.random.default_rng(0), np.repeat(np.arange(6.0), 100)
    outcomes = rng.random(600) < np.where(x == 2, 0.9, 0.1 + 0.1 * x)
    sentences = describe_fit("0.1*x0 + 0.2", x, outcomes, noise_model="binary")
    assert any("lack of fit" in sentence for sentence in sentences)


def test_exact_fit_and_unsupported_losses_give_no_sentence():
    assert describe_fit(LINE, X, (2.37 * X + 1 + 1e-9 * X**2)) == []
    tree, data = Expression.parse(LINE).tree, Dataset(X[:, None], X**2, np.ones(40))
    assert describe_residuals(tree, data, SQUARED, ["x"])
    for loss in (Loss("quantile", 0.9), CustomLoss()):
        assert describe_residuals(tree, data, loss, ["x"]) == []


def test_rows_of_weight_zero_are_ignored():
    y, weights = np.where(X > 3, np.nan, 2 * X + NOISE), 1.0 * (X <= 3)
    tree = Expression.parse(LINE).tree
    data = Dataset(X[:, None], y + X**3, weights)
    expected = describe_residuals(tree, data.select_rows(X <= 3), SQUARED, ["x"])
    assert describe_residuals(tree, data, SQUARED, ["x"]) == expected != []


def test_notes_of_models_hold_the_sentences():
    rows, y = pd.DataFrame({"x": X}), pd.Series(2 * X + np.sin(7 * X) + 0.1 * NOISE)
    model = gpkit.SymbolicRegressor(max_size=5, max_evaluations=2000, random_state=0).fit(rows, y)
    given = convert_table_fit(gpkit.fit_formula("a*x", rows, y), rows, y, None, [])
    for notes in (model.notes_, given.notes_):
        assert any("autocorrelation along 'x'" in note for note in notes)
