import math

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from gpkit.expression import Expression
from gpkit.fitting.dataset import Dataset
from gpkit.fitting.linear.additive import (
    AdditiveModel,
    Pruner,
    compute_log_probabilities,
    create_categorical_family,
    create_gaussian_family,
    fit_additive_model,
)
from gpkit.fitting.losses import Loss, create_loss
from gpkit.fitting.optimization.optimizer import fit_constants

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 6))
VALUES = np.column_stack([np.ones(300), X])
WEIGHTS = RNG.uniform(0.5, 2, 300)


def create_full_model(outputs):
    terms = np.tile(np.arange(7), outputs)
    return AdditiveModel(terms, np.repeat(np.arange(outputs), 7), np.zeros(len(terms)))


@pytest.mark.parametrize(("classes", "outputs"), [(2, 1), (3, 3)])
def test_a_fit_is_logistic_regression(classes, outputs):
    labels = (X[:, :classes] + np.random.default_rng(1).gumbel(size=(300, classes))).argmax(axis=1)
    fit = fit_additive_model(
        create_full_model(outputs), VALUES, create_categorical_family(labels, WEIGHTS)
    )
    expected = LogisticRegression(tol=1e-9).fit(X, labels, WEIGHTS).predict_proba(X)
    assert np.exp(compute_log_probabilities(fit.model.compute_scores(VALUES))) == pytest.approx(
        expected, abs=2e-3
    )


@pytest.mark.parametrize("deadline", [math.inf, 0])
@pytest.mark.parametrize(("max_size", "kept"), [(99, [0, 2, 5]), (4, [0, 2]), (3, [0])])
def test_pruning_keeps_the_best_terms_within_the_size_limit(max_size, kept, deadline):
    y = 0.9 * X[:, 1] + 0.4 * X[:, 4] + np.random.default_rng(1).normal(0, 0.2, 300)
    costs, sizes = np.full(7, 5.0), np.array([0, *[4] * 6])
    pruning = Pruner(VALUES, create_gaussian_family(y, WEIGHTS), costs, sizes, max_size, deadline)
    assert pruning.prune(create_full_model(1)).terms.tolist() == kept


@pytest.mark.parametrize(
    ("name", "text"), [("logistic", "0.1*x0 + 0.1"), ("binomial", "1/(1 + exp(-(0.1*x0 + 0.1)))")]
)
def test_the_compiled_binomial_losses_find_the_log_odds(name, text):
    labels = 2 * X[:, 0] + 1 + np.random.default_rng(1).logistic(size=300) > 0
    data, formula, loss = Dataset(X, 1.0 * labels, np.ones(300)), Expression.parse(text), Loss(name)
    result = fit_constants(formula.tree, data, loss, max_iterations=100)
    fitted = Expression(result.tree, formula.names)
    line = LogisticRegression(alpha=0, tol=1e-10).fit(X[:, :1], labels)
    assert fitted.constants == pytest.approx([*line.coef_[0], *line.intercept_], rel=1e-3)
    assert result.loss == pytest.approx(2 * log_loss(labels, line.predict_proba(X[:, :1])))
    assert result.loss == pytest.approx(loss(data.y, fitted.evaluate(X[:, :1])))


def test_the_logistic_loss_is_not_offered_for_regression():
    with pytest.raises(ValueError, match="loss must be"):
        create_loss("logistic", X[:, 0], 0.5)
