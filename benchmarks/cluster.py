#!/usr/bin/env python3
"""Measure what a migration costs on a Dask cluster on this machine: bytes, and time.

An island travels to a worker and back for each epoch. The trip is timed with no work to do.
"""

import pickle
import time

import numpy as np
from distributed import Client, LocalCluster
from regressor import fitted, table

from gpkit import DEFAULT_FUNCTIONS, ga
from gpkit.evolve.cluster import Cluster
from gpkit.fitting.dataset import Table
from gpkit.fitting.losses import Loss
from gpkit.search.islands.island import run_epoch
from gpkit.search.run import SearchRun
from gpkit.search.settings import Settings
from gpkit.search.warmup import load_kernels

EPOCH = 6144  # evaluations for each island, once a run is under way


def migrations(client: Client, islands: int) -> None:
    X, y = table(1000)
    settings = Settings(DEFAULT_FUNCTIONS, 45, Loss(), True, n_islands=islands)
    run = SearchRun(Table(X, y, np.ones(len(y)), names=tuple("abcde")), settings, 0, 1)
    run.run(4096 * settings.share_count, None, time.monotonic(), lambda report: None)
    search, problem = run.engine, run.problem
    size = np.mean([len(pickle.dumps(island.state)) for island in search.islands])
    with Cluster(client, problem, load_kernels) as cluster:

        def epoch(evaluations: int) -> tuple[float, float]:
            started = time.perf_counter(), time.process_time()
            for island in search.islands:
                island.state.grant_evaluations(evaluations)
            futures = [
                cluster.submit(run_epoch, search.island_noise, i.state) for i in search.islands
            ]
            for island, future in zip(search.islands, futures, strict=True):
                island.state = cluster.result(future)
            return time.perf_counter() - started[0], time.process_time() - started[1]

        trip, here = 1000 * np.median([epoch(0) for _ in range(15)], axis=0) / islands
        work = 1000 * epoch(EPOCH)[0] / islands
    print(
        f"{islands} islands: data {len(pickle.dumps(problem)) / 1e3:.0f} kB once; for each island "
        f"and epoch {size / 1e3:.0f} kB each way, {trip:.1f} ms, of which {here:.1f} ms in the "
        f"client's and scheduler's process; with its work {work:.0f} ms"
    )


def whole_runs(client: Client) -> None:
    (here, alone), (there, spread) = (
        fitted(table(1000), n_jobs=1, client=c) for c in (None, client)
    )
    same = here.front_ == there.front_
    print(f"default fit: {alone:.1f} s on one thread, {spread:.1f} s with a worker; same: {same}")
    started = time.perf_counter()
    options = {"model": "simple", "population_size": 100, "max_generations": 50, "cache": False}
    ga.maximize(np.sum, ga.Bits(100), client=client, random_state=0, **options)
    print(f"GA: {(time.perf_counter() - started) / 51 * 1000:.1f} ms for each generation of 100")


if __name__ == "__main__":
    fitted(table(100), max_evaluations=5000)
    options = {"host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=1, threads_per_worker=1, **options) as local, Client(local) as dask:
        for count in (4, 32):
            migrations(dask, count)
        whole_runs(dask)
