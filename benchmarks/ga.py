"""Speed and quality of gpkit.ga beside DEAP, pymoo, PyGAD and RandomizedSearchCV.

Run `python benchmarks/ga.py [speed] [peers] [separable] [search] [models] [overhead]`.
The default is the first four.
"""

import sys
import time
from functools import partial

import numpy as np
from ga_peers import PEERS, Meter
from ga_problems import AGAINST_PEERS, OTHERS, SEPARABLE, rastrigin, rosenbrock
from ga_rotated import compute_medians, run_cma
from ga_tables import header, row
from scipy.stats import loguniform, randint, uniform
from sklearn.datasets import load_diabetes, make_friedman1
from sklearn.model_selection import RandomizedSearchCV
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

from gpkit import GeneticSearchCV, ga

# For each problem, the population size and crossover with which each peer did best.
PEER_SETTINGS = {
    "15 traps of 4": [(600, "two_point"), (300, "two_point"), (600, "two_point")],
    "20 traps of 5": [(600, "two_point"), (300, "two_point"), (600, "two_point")],
    "knapsack of 100": [(100, "uniform"), (100, "uniform"), (100, "uniform")],
    "Rastrigin in 10": [(100, "sbx"), (30, "sbx"), (30, "uniform")],
    "Rastrigin in 30": [(30, "sbx"), (30, "sbx"), (30, "uniform")],
    "tour of 50": [(10, "ox"), (15, "ox"), (30, None)],
}


def rate(run, repeats=5):
    """The most evaluations in a CPU second; `run` returns how many it made."""
    rates = []
    for _ in range(repeats):
        started = time.process_time()
        rates.append(run() / (time.process_time() - started))
    return max(rates)


def speed():
    space = ga.Bits(1000)

    def peer(name):
        counts = []

        def cost(batch):  # the fastest sum for each peer's own genomes
            counts.append(len(batch))
            return [-sum(x) for x in batch] if name == "DEAP" else -batch.sum(axis=1)

        options = {"unique": False} if name == "pymoo" else {}
        PEERS[name](space, cost, 4_000, 0, 200, "two_point", **options)
        return sum(counts)

    def ours(fitness, **options):
        options |= {"population_size": 200, "max_evaluations": 20_000, "random_state": 0}
        return ga.maximize(fitness, space, **options).nfev

    rates = {name: rate(partial(peer, name), 3) for name in PEERS}
    fastest = max(rates.values())
    for model in ("simple", "adaptive"):
        run = partial(ours, model=model)
        rates[f"{model}, vectorised"] = rate(partial(run, lambda x: x.sum(axis=1), vectorized=True))
        rates[f"{model}, `x.sum()`"] = rate(partial(run, lambda x: x.sum()))
    rates["adaptive, `sum(x.tolist())`"] = rate(partial(ours, lambda x: sum(x.tolist())), 2)
    rates["adaptive, `sum(x)`"] = rate(partial(ours, sum), 1)
    header("OneMax", "evaluations a second", "times the fastest peer")
    for name, value in rates.items():
        row(name, f"{round(value, -2):,.0f}", f"{value / fastest:.1f}")


def median_cost(problem, seeds, **options):
    options |= {"max_evaluations": problem.budget, "vectorized": True}
    runs = [ga.minimize(problem.cost, problem.space, random_state=s, **options) for s in seeds]
    return float(np.median([run.fun for run in runs]))


def measure_peer_costs(problem, seeds):
    """Return the median cost of each of `PEERS`."""
    medians = []
    for run, settings in zip(PEERS.values(), PEER_SETTINGS[problem.name], strict=True):
        meters = {seed: Meter(problem.cost, problem.budget) for seed in seeds}
        for seed, meter in meters.items():
            run(problem.space, meter, problem.budget, seed, *settings)
        medians.append(float(np.median([meter.best for meter in meters.values()])))
    return medians


def peers(seeds=range(100, 105)):
    header("problem", "gpkit", *PEERS)
    for problem in AGAINST_PEERS:
        row(problem.name, median_cost(problem, seeds), *measure_peer_costs(problem, seeds))


def compare_separable(seeds=range(100, 111)):
    header("problem", "gpkit", "without CMA-ES", "CMA-ES", *PEERS)
    for problem in SEPARABLE:
        cma_cost = min(
            compute_medians(run_cma, problem, seeds, size_factor=factor, budget=problem.budget)[0]
            for factor in (4, 8, 16)
        )
        ours = median_cost(problem, seeds), median_cost(problem, seeds, base="adaptive")
        row(problem.name, *ours, cma_cost, *measure_peer_costs(problem, seeds))


def measure_overhead(seeds=range(100, 103)):
    header("problem", "default", "s", "without CMA-ES", "s")
    median_cost(rastrigin(2), [0])  # loads the compiled kernels
    for problem in (rastrigin(30), rosenbrock(30), rosenbrock(100)):
        cells = []
        for options in ({}, {"base": "adaptive"}):
            started = time.process_time()
            cost = median_cost(problem, seeds, **options)
            cells += [cost, (time.process_time() - started) / len(seeds)]
        row(problem.name, *cells)


def models(seeds=range(100, 103)):
    # Genitor is left out: breeding one child at a time, it takes longer than all these together.
    names = ("adaptive", "hybrid", "chc", "simple", "island", "canonical")
    header("problem", *names)
    for problem in OTHERS:
        row(problem.name, *(median_cost(problem, seeds, model=name) for name in names))


def search(seeds=range(100, 109)):
    kernel_machine = {
        "C": loguniform(1e-2, 1e4),
        "gamma": loguniform(1e-4, 1e2),
        "epsilon": loguniform(1e-3, 1e1),
        "kernel": ["rbf", "sigmoid"],
    }
    tree = {
        "max_depth": randint(1, 15),
        "min_samples_leaf": randint(1, 100),
        "max_features": uniform(0.1, 0.9),
        "ccp_alpha": loguniform(1e-1, 1e3),
        "splitter": ["best", "random"],
    }
    tasks = {
        "SVR on Friedman 1": (SVR(), kernel_machine, make_friedman1(150, noise=1, random_state=0)),
        "tree on diabetes": (
            DecisionTreeRegressor(random_state=0),
            tree,
            load_diabetes(return_X_y=True),
        ),
    }
    header("task", "GeneticSearchCV", "RandomizedSearchCV")
    for name, (estimator, grid, data) in tasks.items():
        medians = []
        for method in (GeneticSearchCV, RandomizedSearchCV):
            runs = [method(estimator, grid, n_iter=50, cv=3, random_state=seed) for seed in seeds]
            medians.append(float(np.median([run.fit(*data).best_score_ for run in runs])))
        row(name, *medians)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, peers, models, search)}
    parts |= {"separable": compare_separable, "overhead": measure_overhead}
    for name in sys.argv[1:] or ["speed", "peers", "separable", "search"]:
        parts[name]()
