import math
import pickle
from dataclasses import replace

import numpy as np
import pytest

from gpkit import DEFAULT_FUNCTIONS, SymbolicRegressor
from gpkit.evolve.stopping import Allowance
from gpkit.fitting.losses import Loss
from gpkit.fitting.scoring.correlation import are_residuals_normal
from gpkit.search.checkpoint import export_state
from gpkit.search.engine import IslandModel
from gpkit.search.settings import Settings
from gpkit.search.task_runner import Priority, TaskRunner

SETTINGS = Settings(DEFAULT_FUNCTIONS, 45, Loss(), infers_noise=True, uses_annealing=True)


class SerializingRunner(TaskRunner):
    """Runs each task as a cluster's worker would."""

    def __init__(self, problem):
        super().__init__()
        self.problem, self.names = pickle.loads(pickle.dumps(problem.create_portable_copy())), set()

    def get_result(self, task):
        function, *arguments = pickle.loads(pickle.dumps(task.remote_call))
        self.names.add(function.__name__)
        return function(self.problem, *arguments)


class CountingRunner(TaskRunner):
    optional_count = 0

    def submit_tasks(self, tasks, priority):
        self.optional_count += len(tasks) * (priority is Priority.OPTIONAL)
        super().submit_tasks(tasks, priority)


def run_search(problem, runner):
    engine = IslandModel(problem, SETTINGS, np.random.default_rng(0), 1)
    engine.runner = runner
    while engine.granted_evaluations < 120_000:
        engine.step(Allowance(math.inf))
    runner.close()
    return export_state(engine)


def test_the_search_does_not_depend_on_where_its_tasks_run(create_problem):
    problem = create_problem("x0*exp(-0.7*x1) + sin(2.3*x2)")
    y = problem.data.y + 0.05 * np.random.default_rng(0).normal(size=len(problem.data))
    y[:4] += 20  # outliers, which change the noise model on the way
    problem = replace(problem, data=replace(problem.data, y=y))
    threaded, remote = CountingRunner(5), SerializingRunner(problem)
    expected = run_search(problem, TaskRunner())
    assert run_search(problem, threaded) == run_search(problem, remote) == expected
    assert threaded.optional_count > 3 and expected["solver"]["noise"][2]
    assert remote.names == {"run_epoch", "run_chain", "run_scan", "run_remote_proposal"}


def test_an_exact_formula_from_an_unfinished_epoch_is_kept(create_problem, parse_tree):
    law = "sin(7*x0*x1 + x2**3)"
    engine = IslandModel(create_problem(law), SETTINGS, np.random.default_rng(0), 1)
    engine.step(Allowance(math.inf))
    engine.exploration.scanner.state.arrivals.append(parse_tree(law))
    assert not engine.solver.is_exact
    engine.admit_exact_formulas()
    assert engine.solver.is_exact


@pytest.mark.parametrize("row_count", [50, 1000])
def test_normal_noise_is_recognized(row_count):
    samples = np.random.default_rng(0).normal(size=(400, row_count))
    assert np.mean([*map(are_residuals_normal, samples)]) > 0.98


def test_an_oscillation_is_not_normal_noise():
    x, angles = np.random.default_rng(0).uniform(0.1, 100, (2, 1000))
    assert not are_residuals_normal(np.sin(angles))
    assert not are_residuals_normal(np.sin(angles) / x)


def test_an_easy_noisy_law_takes_under_a_quarter_of_the_default_budget():
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 3, (500, 3))
    y = 2.3 * X[:, 0] * X[:, 1] / X[:, 2] ** 2 + 0.05 * rng.normal(size=500)
    model = SymbolicRegressor(random_state=0).fit(X, y)
    assert model.stop_reason_ == "converged" and model.n_evaluations_ < 250_000
