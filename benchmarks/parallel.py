#!/usr/bin/env python3
"""Time the search on one thread and on two, and project its task graph onto more cores.

The projection takes the time of every task in a run on one thread. In each epoch it gives the
solver's whole step, and then the tasks in order, to the first free core, and it adds all time
outside them. It ignores contention for memory and for the interpreter's lock, which would cost
time, and speculative tasks and concurrent proposals, which would save some.
"""

import argparse
import heapq
import time
from functools import partial
from statistics import median
from typing import Any
from unittest import mock

import numpy as np

from gpkit import DEFAULT_FUNCTIONS, SymbolicRegressor
from gpkit.evolve.islands import call_in_threads
from gpkit.evolve.stopping import Allowance
from gpkit.fitting.dataset import Dataset
from gpkit.fitting.losses import Loss
from gpkit.search.annealing.tasks import ChainTask, run_chain
from gpkit.search.problem import Problem
from gpkit.search.solver.solver import Solver
from gpkit.search.task_runner import Task, TaskRunner
from gpkit.trees.nodes import constant, tree_of

CORE_COUNTS = (2, 16, 64)


def create_table(seed: int, noise: float) -> tuple[np.ndarray, np.ndarray]:
    """The law is beyond the default operators, so that no search ends early."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(1, 3, (1000, 5))
    y = X[:, 0] * np.i0(X[:, 1] / X[:, 4]) + np.sinc(X[:, 2] / 3) / np.i0(X[:, 3])
    return X, y + noise * rng.normal(size=len(y))


def time_fit(table: tuple[np.ndarray, np.ndarray], evaluations: int, thread_count: int) -> float:
    started = time.perf_counter()
    SymbolicRegressor(max_evaluations=evaluations, n_jobs=thread_count, random_state=0).fit(*table)
    return time.perf_counter() - started


def record_tasks(table: tuple[np.ndarray, np.ndarray], evaluations: int) -> tuple[float, list]:
    """Return the seconds of a fit on one thread, and those of each task in each epoch."""
    epochs: list[list[float]] = []

    step_solver, get_result = Solver.step, TaskRunner.get_result

    def time_step(solver: Solver, allowance: Allowance) -> None:
        epochs.append([0.0])
        started = time.perf_counter()
        step_solver(solver, allowance)
        epochs[-1] = [time.perf_counter() - started]  # which includes its proposals

    def time_task(runner: TaskRunner, task: Task) -> Any:
        started = time.perf_counter()
        result = get_result(runner, task)
        epochs[-1].append(time.perf_counter() - started)
        return result

    with (
        mock.patch.object(Solver, "step", time_step),
        mock.patch.object(TaskRunner, "get_result", time_task),
    ):
        return time_fit(table, evaluations, 1), epochs


def measure_hardware_limit() -> float:
    """The gain on two threads from two long annealing chains, which share nothing."""
    X, y = create_table(0, 0)
    problem = Problem(Dataset(X, y, np.ones(len(y))), Loss(), DEFAULT_FUNCTIONS, 45)
    task, seconds = ChainTask(0, tree_of([constant(0.0)]), "u", [0, 1, 2, 3, 4]), []
    for thread_count in (1, 2):
        started = time.perf_counter()
        call_in_threads([partial(run_chain, problem, task, 1e6)] * 2, thread_count)
        seconds.append(time.perf_counter() - started)
    return seconds[0] / seconds[1]


def compute_makespan(tasks: list[float], core_count: int) -> float:
    loads = [0.0] * core_count
    for seconds in tasks:
        heapq.heapreplace(loads, loads[0] + seconds)
    return max(loads)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--evaluations", type=int, default=1_000_000)
    parser.add_argument("--noise", type=float, nargs="+", default=[0, 0.05])
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    time_fit(create_table(0, 0), 20_000, 1)
    limit = median(measure_hardware_limit() for _ in range(options.seeds))
    print(f"independent kernels: {limit:.2f}x on two threads")
    for noise in options.noise:
        rows = []
        for seed in range(options.seeds):
            table = create_table(seed, noise)
            total, epochs = record_tasks(table, options.evaluations)
            outside, solver = total - sum(map(sum, epochs)), sum(tasks[0] for tasks in epochs)
            spans = [sum(compute_makespan(tasks, n) for tasks in epochs) for n in CORE_COUNTS]
            ratio = total / time_fit(table, options.evaluations, 2)
            projected = [total / (outside + span) for span in spans]
            rows.append([total, ratio, outside / total, solver / total, *projected])
        total, ratio, outside, solver, *projected = map(median, zip(*rows, strict=True))
        gains = ", ".join(f"{g:.2f}x on {n}" for g, n in zip(projected, CORE_COUNTS, strict=True))
        print(
            f"noise {noise}: {total:.1f} s on one thread, {ratio:.2f}x on two, a serial "
            f"fraction of {2 / ratio - 1:.1%} by Karp and Flatt's measure; outside tasks "
            f"{outside:.1%}, solver {solver:.1%}; projected {gains}"
        )


if __name__ == "__main__":
    main()
