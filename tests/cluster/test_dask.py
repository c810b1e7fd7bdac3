"""Searches on a real cluster: a scheduler and workers in processes of their own, on loopback."""

import json
import os
import pickle
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from distributed import Client
from sklearn.base import clone

import gpkit
from gpkit import SymbolicClassifier, SymbolicRegressor, ga
from gpkit.cli.commands import run
from gpkit.evolve import cluster as cluster_module
from gpkit.evolve.interrupts import WorkerCrashError
from gpkit.search import engine as engine_module
from gpkit.search.islands.island import IslandState

ROOT = Path(__file__).parents[2]
rng = np.random.default_rng(0)
X = rng.uniform(1, 3, (300, 3))
y = X[:, 0] * np.exp(-0.7 * X[:, 1]) + np.sin(2.3 * X[:, 2]) + 0.05 * rng.normal(size=300)
y[:5] += 20  # outliers, which make the islands change their rows on the way

pytestmark = pytest.mark.xdist_group("cluster")


class Processes(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.workers = folder, []
        self.scheduler = self._dask(
            "scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0"
        )
        file = os.fspath(folder / "scheduler.json")
        self.client = self.enter_context(Client(scheduler_file=file, set_as_default=False))
        self.address = self.client.scheduler.address

    def _dask(self, command, *options):
        process = subprocess.Popen(
            [
                *(sys.executable, "-m", f"distributed.cli.dask_{command}", *options),
                *("--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", "scheduler.json"),
            ],
            cwd=self.folder,
            env=os.environ | {"PYTHONPATH": os.fspath(Path(gpkit.__file__).parent.parent)},
            stderr=subprocess.DEVNULL,
        )
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def with_workers(self, count):
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        while len(self.workers) < count:
            options = "--no-nanny", "--nthreads", "1", "--dashboard-address", "127.0.0.1:0"
            self.workers.append(self._dask("worker", *options))
        self.client.wait_for_workers(count, timeout=60)
        return self


@pytest.fixture(scope="module")
def processes(tmp_path_factory):
    with Processes(tmp_path_factory.mktemp("dask")) as started:
        yield started


@pytest.fixture
def cluster(processes):
    return processes.with_workers(2)


def model(**settings):
    return SymbolicRegressor(**{"max_evaluations": 60_000, "random_state": 0, **settings})


def state(fitted):
    return fitted.front_, fitted.search_state_


@pytest.fixture(scope="module")
def local():
    return model(warm_start=True).fit(X, y)


def test_the_result_is_the_local_one_and_the_workers_did_the_breeding(cluster, local, monkeypatch):
    monkeypatch.setattr(IslandState, "spend_budget", lambda *_: pytest.fail("bred here"))
    assert state(model(warm_start=True, client=cluster.client).fit(X, y)) == state(local)
    plugins = cluster.client.run(lambda dask_worker: list(dask_worker.plugins))
    assert not any("gpkit" in name for names in plugins.values() for name in names)


def test_more_islands_give_the_local_result_too(cluster):
    remote = model(n_islands=7, warm_start=True, client=cluster.address).fit(X, y)
    assert state(remote) == state(model(n_islands=7, warm_start=True).fit(X, y))
    assert len(remote.search_state_["islands"]) == 7


def test_a_worker_killed_in_mid_run_changes_nothing(cluster, local):
    def kill_soon(report, best):
        if report.evaluations > 10_000 and cluster.workers[0].poll() is None:
            cluster.workers[0].kill()  # the next tasks are sent before the scheduler knows

    remote = model(warm_start=True, client=cluster.client).fit(X, y, progress=kill_soon)
    assert cluster.workers[0].wait(5) != 0
    assert state(remote) == state(local)


def test_a_lost_cluster_costs_only_time(tmp_path, local):
    def kill_soon(report, best):
        if report.evaluations > 10_000:
            doomed.scheduler.kill()

    with Processes(tmp_path).with_workers(1) as doomed:
        with pytest.warns(RuntimeWarning, match="without the cluster"):
            remote = model(warm_start=True, client=doomed.client).fit(X, y, progress=kill_soon)
        assert state(remote) == state(local)


def test_a_cluster_without_workers_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster_module, "WORKER_SECONDS", 0.2)
    with Processes(tmp_path) as empty, pytest.raises(ConnectionError, match="no worker"):
        model(client=empty.client).fit(X, y)


def test_a_scheduler_that_cannot_be_reached_is_one_clear_line(capsys, monkeypatch):
    monkeypatch.setattr(cluster_module, "ANSWER_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        assert run(["fit", str(ROOT / "datasets/enzyme.csv"), "--scheduler", address]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert f"Cannot reach a Dask scheduler at '{address}'" in line


def test_the_command_line_gives_the_local_result(cluster, capsys):
    command = ["fit", str(ROOT / "datasets/enzyme.csv"), "--json", "--max-evaluations", "20000"]
    assert run(command) == run([*command, "--scheduler", cluster.address]) == 0
    here, there = map(json.loads, capsys.readouterr().out.splitlines())
    assert here == there


def test_a_model_with_a_client_clones_pickles_and_saves(cluster, tmp_path):
    fitted = model(max_evaluations=4000, client=cluster.client).fit(X, np.column_stack([y, -y]))
    assert clone(fitted).client is cluster.client
    assert pickle.loads(pickle.dumps(fitted)).client is None
    fitted.set_params(client=cluster.address).save(tmp_path / "model.json")
    assert "127.0.0.1" not in (tmp_path / "model.json").read_text()
    assert (gpkit.load(tmp_path / "model.json").predict(X) == fitted.predict(X)).all()


def test_the_classifier_gives_the_local_result(cluster):
    here = SymbolicClassifier(max_evaluations=10_000, random_state=0)
    there = clone(here).set_params(client=cluster.client)
    assert there.fit(X, y > 0).expressions_ == here.fit(X, y > 0).expressions_


def counting_fitness(log):
    """Each arrival of its data at a worker, and each call, leaves a line in the log."""

    def note(event):
        with open(log, "a") as stream:
            stream.write(f"{event} {os.getpid()}\n")

    def arrive(values):
        note("data")
        return values

    class Data:
        def __reduce__(self):
            return arrive, (np.arange(12.0),)

    data = Data()

    def fitness(x):
        note("call")
        return float(x @ (np.arange(12.0) if isinstance(data, Data) else data))

    return fitness


def test_the_ga_gives_the_local_result_and_sends_its_data_once(cluster, tmp_path):
    settings = {"max_evaluations": 300, "random_state": 0}
    here = ga.maximize(counting_fitness(tmp_path / "here"), ga.Bits(12), **settings)
    fitness = counting_fitness(tmp_path / "there")
    there = ga.maximize(fitness, ga.Bits(12), client=cluster.client, **settings)
    assert (there.fun, there.nfev) == (here.fun, here.nfev)
    assert (there.population == here.population).all()
    lines = (tmp_path / "there").read_text().splitlines()
    workers = [worker.pid for worker in cluster.workers]
    assert sorted(line for line in lines if "data" in line) == sorted(f"data {p}" for p in workers)
    assert {line for line in lines if "call" in line} == {f"call {pid}" for pid in workers}


def test_the_ga_survives_a_worker_that_dies_inside_a_call(cluster):
    victim = cluster.workers[0].pid

    def fitness(x):
        if os.getpid() == victim and x.sum() > 14:
            os._exit(1)
        return x.sum()

    settings = {"model": "simple", "max_evaluations": 600, "random_state": 0}
    there = ga.maximize(fitness, ga.Bits(20), client=cluster.client, **settings)
    assert cluster.workers[0].wait(5) == 1
    assert (there.population == ga.maximize(np.sum, ga.Bits(20), **settings).population).all()


def test_an_error_in_the_fitness_arrives_with_the_best_so_far(cluster):
    def fitness(x):
        return 1 / int(x.sum() < 16) * x.sum()

    with pytest.raises(ZeroDivisionError) as caught:
        ga.maximize(fitness, ga.Bits(20), client=cluster.client, random_state=0)
    assert caught.value.best_so_far.fun >= 10


def test_the_ga_stops_on_time(cluster):
    def fitness(x):
        time.sleep(0.02)
        return x.sum()

    options = {"model": "simple", "population_size": 200, "max_time": 0.3, "random_state": 0}
    result = ga.maximize(fitness, ga.Bits(40), client=cluster.client, **options)
    assert result.reason == "max_time"
    assert 0 < result.nfev < 200


def test_a_task_that_keeps_killing_its_worker_leaves_the_best_so_far(tmp_path, monkeypatch):
    def crash_workers(report, best):
        if report.evaluations > 30_000:
            monkeypatch.setattr(engine_module, "run_epoch", lambda *_: os._exit(1))

    monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES", "0")
    with Processes(tmp_path).with_workers(1) as doomed:
        estimator = model(client=doomed.client)
        with pytest.raises(WorkerCrashError, match="killing its Dask worker") as caught:
            estimator.fit(X, np.column_stack([y, -y]), progress=crash_workers)
    assert caught.value.best_so_far is estimator
    assert [single.stop_reason_ for single in estimator.estimators_] == ["error"] * 2
    assert estimator.estimators_[0].score(X[5:], y[5:]) > 0.5
