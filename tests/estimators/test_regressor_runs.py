"""Budgets, seeds, threads, interruption and resuming."""

import json
import pickle
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import gpkit
from gpkit import SymbolicRegressor

rng = np.random.default_rng(0)
X = rng.uniform(1, 3, (300, 3))
y = np.sin(2 * X[:, 0]) * X[:, 1] ** 2 + X[:, 2] + 0.05 * rng.normal(size=300)


def model(**settings):
    return SymbolicRegressor(**{"max_evaluations": 40_000, "random_state": 1, **settings})


@pytest.fixture(scope="module")
def straight():
    return model(n_jobs=1).fit(X, y)


@parametrize_with_checks([SymbolicRegressor(max_evaluations=500, n_jobs=1)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("n_jobs", [2, 4])
def test_seed_and_budget_fix_the_front_on_any_thread_count(straight, n_jobs):
    assert model(n_jobs=n_jobs).fit(X, y).front_ == straight.front_


def test_row_order_does_not_matter(straight):
    assert model().fit(X[::-1], y[::-1]).expression() == straight.expression()


def test_two_fits_at_once_share_nothing(straight):
    with ThreadPoolExecutor(2) as pool:
        fronts = pool.map(lambda _: model().fit(X, y).front_, range(2))
    assert list(fronts) == [straight.front_] * 2


@pytest.mark.parametrize("pause", [1_000, 16_384, 27_777])
def test_stop_save_load_and_go_on_equals_one_run(straight, pause, tmp_path):
    model(max_evaluations=pause, warm_start=True).fit(X, y).save(tmp_path / "half.json")
    resumed = gpkit.load(tmp_path / "half.json").set_params(max_evaluations=40_000).fit(X, y)
    assert resumed.front_ == straight.front_


def test_a_finished_run_is_given_as_much_again(straight):
    halves = model(max_evaluations=20_000, warm_start=True).fit(X, y).fit(X, y)
    assert halves.front_ == straight.front_


def test_without_a_stored_state_the_search_goes_on_from_its_front(straight):
    again = pickle.loads(pickle.dumps(straight)).set_params(warm_start=True, max_evaluations=8_000)
    assert again.fit(X, y).front_.pick().loss <= 1.05 * straight.front_.pick().loss


def test_resuming_on_other_data_is_refused():
    started = model(max_evaluations=100, warm_start=True).fit(X, y)
    with pytest.raises(ValueError, match="other data"):
        started.fit(X, y + 1)


@pytest.mark.parametrize("damage", ["$99", "$0 add", "$0", "$0 " + "sin " * 400, 7, None])
def test_a_damaged_state_is_refused(damage):
    started = model(max_evaluations=100, warm_start=True).fit(X, y)
    started.search_state_ = json.loads(json.dumps(started.search_state_, allow_nan=False))
    started.search_state_["islands"][0]["trees"] = [[0, damage]]
    with pytest.raises(ValueError, match="damaged"):
        started.fit(X, y)


def test_ctrl_c_keeps_the_best_so_far(default_sigint_handler):
    with pytest.warns(UserWarning, match="interrupted"):
        fitted = model(max_evaluations=10**9).fit(
            X, y, progress=lambda *_: signal.raise_signal(signal.SIGINT)
        )
    assert fitted.stop_reason_ == "interrupted"
    assert fitted.score(X, y) > 0.5


def test_a_time_limit_replaces_the_work_budget():
    fitted = model(max_evaluations=None, max_time=0.3).fit(X, y)
    assert fitted.stop_reason_ == "max_time"


def test_an_exact_fit_stops_early():
    fitted = model(max_evaluations=None).fit(X, X[:, 0] * X[:, 1] / X[:, 2])
    assert (fitted.stop_reason_, str(fitted.expression())) == ("exact fit", "x0*x1/x2")
    assert fitted.n_evaluations_ < 20_000


def test_pickles_small(straight):
    stored = pickle.dumps(straight)
    assert len(stored) < 30_000
    np.testing.assert_array_equal(pickle.loads(stored).predict(X), straight.predict(X))


def test_in_a_pipeline_and_a_parallel_grid_search():
    pipeline = make_pipeline(StandardScaler(), model(max_evaluations=2_000))
    grid = GridSearchCV(pipeline, {"symbolicregressor__max_size": [1, 25]}, cv=2, n_jobs=2)
    assert grid.fit(X, y).best_params_ == {"symbolicregressor__max_size": 25}


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"functions": ["add", "sine"]}, "Unknown function"),
        ({"functions": "add"}, "list of names"),
        ({"functions": []}, "at least one"),
        ({"max_size": 0}, "max_size"),
        ({"max_size": 10**6}, "at most"),
        ({"max_time": -1}, "max_time"),
        ({"max_evaluations": 0.5}, "max_evaluations"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"loss": "cubic"}, "loss must be"),
        ({"loss": "quantile", "quantile": 1}, "between 0 and 1"),
        ({"loss": "poisson"}, "never negative"),
        ({"loss": "log"}, "one side of 0"),
    ],
)
def test_bad_settings_are_named(setting, message):
    with pytest.raises(ValueError, match=message):
        model(**setting).fit(X, y)
