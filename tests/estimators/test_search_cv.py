import numpy as np
import pytest
from scipy.stats import loguniform, randint
from sklearn.base import BaseEstimator
from sklearn.datasets import make_regression
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, RandomizedSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from gpkit import GeneticSearchCV, ga

X, y = make_regression(40, 3, noise=5, random_state=0)


class Bowl(BaseEstimator):
    def __init__(self, a=1.0, b=1.0, c=0, d=None):
        self.a, self.b, self.c, self.d = a, b, c, d

    def fit(self, X, y):
        if str(self.d).startswith("broken"):
            raise RuntimeError("broken")
        return self

    def score(self, X, y):
        return -(np.log10(self.a) ** 2) - np.log10(self.b) ** 2 - (self.c - 7) ** 2 / 9


@parametrize_with_checks(
    [GeneticSearchCV(Ridge(), {"alpha": [0.1, 1.0]}, cv=2, error_score="raise", random_state=0)],
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_it_is_also_in_ga():
    assert ga.GeneticSearchCV is GeneticSearchCV


def test_it_beats_random_search_at_equal_fits():
    grid = {"a": loguniform(1e-5, 1e3), "b": loguniform(1e-2, 1e6), "c": randint(0, 30)}

    def median(method):
        runs = [method(Bowl(), grid, n_iter=50, cv=[([0], [1])], random_state=s) for s in range(7)]
        assert {len(run.fit(X, y).cv_results_["params"]) for run in runs} == {50}
        return np.median([run.best_score_ for run in runs])

    assert median(GeneticSearchCV) > median(RandomizedSearchCV)


def test_no_setting_is_tried_twice():
    grids = [{"c": randint(5, 9), "d": ["x", None]}, {"a": ga.Integer(1, 3)}]
    search = GeneticSearchCV(Bowl(), grids, cv=2, random_state=0).fit(X, y)
    tried = [repr(setting) for setting in search.cv_results_["params"]]
    assert len(tried) == len(set(tried)) == 11
    assert search.best_params_["c"] == 7


def test_every_batch_gets_the_same_splits():
    grid = {"random_state": ga.Integer(0, 999)}  # it changes nothing
    search = GeneticSearchCV(Ridge(), grid, n_iter=20, cv=KFold(2, shuffle=True)).fit(X, y)
    assert len(set(search.cv_results_["mean_test_score"])) == 1


@pytest.mark.filterwarnings("ignore")
def test_failed_fits_end_the_search_only_if_all_fail():
    grid = {"d": [*(f"broken {n}" for n in range(20)), None], "c": ga.Integer(0, 9)}
    search = GeneticSearchCV(Bowl(), grid, n_iter=150, cv=[([0], [1])], random_state=0).fit(X, y)
    assert search.best_params_["d"] is None
    with pytest.raises(ValueError, match="fits failed"):
        GeneticSearchCV(Bowl(), {"d": ["broken"]}).fit(X, y)


def test_several_metrics():
    search = GeneticSearchCV(Ridge(), {"alpha": [0.01, 1e3]}, scoring=["r2", "neg_max_error"], cv=2)
    assert search.set_params(refit="r2").fit(X, y).best_estimator_.alpha == 0.01
    with pytest.raises(ValueError, match="refit"):
        search.set_params(refit=False).fit(X, y)
