import signal
import threading

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from sklearn import config_context
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from gpkit import GeneticFeatureSelector, ga

X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 5)), columns=list("abcde"))
y = 3 * X["b"] - X["d"]


def selector(**options):
    defaults = {"estimator": LinearRegression(), "cv": 2, "random_state": 0}
    return GeneticFeatureSelector(**defaults | options)


@parametrize_with_checks([selector(max_evaluations=2)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_it_is_also_in_ga():
    assert ga.GeneticFeatureSelector is GeneticFeatureSelector


def test_of_equal_scores_the_fewest_columns_win():
    assert list(selector().set_output(transform="pandas").fit_transform(X, y)) == ["b", "d"]


def test_limits_groups_and_the_reported_score():
    groups = np.arange(60) % 4
    fitted = selector(max_features=1, penalty=0.1, cv=GroupKFold(2)).fit(X, y, groups=groups)
    assert list(fitted.get_feature_names_out()) == ["b"]
    scores = cross_val_score(LinearRegression(), X[["b"]], y, groups=groups, cv=GroupKFold(2))
    assert fitted.best_score_ == pytest.approx(scores.mean())
    assert selector(min_features=4).fit(X, y).n_features_ == 4
    with pytest.raises(ValueError, match="min_features"):
        selector(min_features=6).fit(X, y)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_metadata_is_routed_through_a_pipeline(n_jobs):
    groups, weights = np.arange(60) % 4, np.arange(1.0, 61)
    metadata = {"groups": groups, "fit_weight": weights, "sample_weight": weights[::-1]}
    with config_context(enable_metadata_routing=True), parallel_config("threading"):
        estimator = LinearRegression().set_fit_request(sample_weight="fit_weight")
        estimator.set_score_request(sample_weight=True)
        step = selector(estimator=estimator, max_features=1, cv=GroupKFold(2), n_jobs=n_jobs)
        make_pipeline(step, estimator).fit(X, y, **metadata)
        scores = cross_val_score(estimator, X[["b"]], y, cv=GroupKFold(2), params=metadata)
        assert step.best_score_ == pytest.approx(scores.mean())
        with pytest.raises(TypeError, match="unknown"):
            step.fit(X, y, groups=groups, unknown=weights)


def test_routing_without_metadata_and_with_positional_groups():
    with config_context(enable_metadata_routing=True):
        assert selector().fit(X, y).n_features_ == 2
        assert selector(cv=GroupKFold(2)).fit(X, y, np.arange(60) % 4).n_features_ == 2


@pytest.mark.parametrize(("n_jobs", "is_parallel"), [(None, True), (1, False)])
def test_n_jobs_none_follows_the_joblib_context(n_jobs, is_parallel):
    threads = set()

    def score(estimator, X, y):
        threads.add(threading.current_thread())
        return estimator.score(X, y)

    selector(scoring=score, n_jobs=n_jobs, max_evaluations=8).fit(X, y)
    assert threads == {threading.current_thread()}
    with parallel_config("threading", n_jobs=2):
        selector(scoring=score, n_jobs=n_jobs, max_evaluations=8).fit(X, y)
    assert (len(threads) > 1) == is_parallel


def test_masked_values_are_refused():
    masked = np.ma.masked_greater(X.to_numpy(), 2)
    fitted = selector(max_evaluations=2).fit(X.to_numpy(), y)
    for call in (
        lambda: fitted.transform(masked),
        lambda: selector().fit(masked, y),
        lambda: selector().fit(X, np.ma.masked_greater(y, 2)),
    ):
        with pytest.raises(ValueError, match="NaN"):
            call()


def test_ctrl_c_keeps_the_best_subset_unless_repeated(default_sigint_handler):
    def fit(press_count):
        presses = [signal.SIGINT] * press_count

        def score(estimator, X, y):
            if presses:
                signal.raise_signal(presses.pop())
            return estimator.score(X, y)

        return selector(scoring=score, population_size=4).fit(X, y)

    with pytest.warns(UserWarning, match="interrupted"):
        assert fit(1).n_evaluations_ <= 4
    with pytest.raises(KeyboardInterrupt):
        fit(2)
