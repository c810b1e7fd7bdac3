"""Several objectives and constraints: gpkit.ga beside pymoo, on pymoo's own problems.

Run `python benchmarks/ga_objectives.py [fronts] [constraints] [select]`. The default is the first
two. `select` compares pymoo's methods on other seeds, to choose the ones that they run.
"""

import sys
import time
from functools import partial

import moocore
import numpy as np
from ga_tables import header, row
from pymoo.algorithms.moo.age import AGEMOEA
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.algorithms.moo.nsga3 import NSGA3
from pymoo.algorithms.moo.sms import SMSEMOA
from pymoo.algorithms.moo.spea2 import SPEA2
from pymoo.algorithms.soo.nonconvex.de import DE
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.algorithms.soo.nonconvex.isres import ISRES
from pymoo.algorithms.soo.nonconvex.sres import SRES
from pymoo.operators.survival.rank_and_crowding import RankAndCrowding
from pymoo.optimize import minimize
from pymoo.problems import get_problem
from pymoo.util.ref_dirs import get_reference_directions

from gpkit import ga

SEEDS, SELECTION_SEEDS = range(100, 111), range(1)
EVALUATIONS, POPULATION_SIZE = 25_000, 100


def create_nsga3(objective_count):
    partitions = {2: 99, 3: 12}[objective_count]
    directions = get_reference_directions("das-dennis", objective_count, n_partitions=partitions)
    return NSGA3(directions, pop_size=POPULATION_SIZE)


FRONT_METHODS = {
    "NSGA-II": lambda _: NSGA2(POPULATION_SIZE),
    "NSGA-II, pruning": lambda objective_count: NSGA2(
        POPULATION_SIZE,
        survival=RankAndCrowding(crowding_func="pcd" if objective_count == 2 else "mnn"),
    ),
    "NSGA-III": create_nsga3,
    "SMS-EMOA": lambda _: SMSEMOA(POPULATION_SIZE),
    "SPEA2": lambda _: SPEA2(POPULATION_SIZE),
    "AGE-MOEA": lambda _: AGEMOEA(POPULATION_SIZE),
}
CONSTRAINED_METHODS = {
    "GA": GA,
    "DE, 50": partial(DE, 50, variant="DE/rand/1/bin", CR=0.9, F=0.6),
    "DE best, 50": partial(DE, 50, variant="DE/best/1/bin", CR=0.9, F=0.7),
    "DE, defaults": DE,
    "SRES": partial(SRES, n_offsprings=200, rule=1 / 7, gamma=0.85, alpha=0.2),
    "ISRES": partial(ISRES, n_offsprings=200, rule=1 / 7, gamma=0.85, alpha=0.2),
}
# For each problem, the method that did best under `select`.
BEST_FRONT_METHODS = {
    "zdt1": "SMS-EMOA",
    "zdt2": "NSGA-II, pruning",
    "zdt3": "NSGA-II, pruning",
    "zdt4": "SPEA2",
    "dtlz1": "SMS-EMOA",
    "dtlz2": "NSGA-III",
}
# One seed does not settle the order of close methods, so all of these run and the best one counts.
BEST_CONSTRAINED_METHODS = {
    "g1": ["DE best, 50", "DE, defaults", "DE, 50"],
    "g6": ["DE best, 50", "DE, 50"],
    "g7": ["DE best, 50", "DE, 50"],
    "g10": ["DE best, 50", "DE, 50"],
}


def get_reference_front(problem):
    if problem.n_obj == 3:
        return problem.pareto_front(get_reference_directions("das-dennis", 3, n_partitions=50))
    return problem.pareto_front(1000, use_cache=False)


def solve_with_gpkit(problem, seed, **options):
    if problem.n_ieq_constr:
        options["constraints"] = partial(problem.evaluate, return_values_of=["G"])
    return ga.minimize(
        partial(problem.evaluate, return_values_of=["F"]),
        ga.Reals(zip(problem.xl, problem.xu, strict=True)),
        n_objectives=problem.n_obj,
        max_evaluations=EVALUATIONS,
        vectorized=True,
        random_state=seed,
        **options,
    ).fun


def solve_with_pymoo(create_method, problem, seed):
    """pymoo finishes its last generation, so it may overrun the budget a little."""
    result = minimize(problem, create_method(), ("n_eval", EVALUATIONS), seed=seed)
    return np.nan if result.F is None else result.F


def measure_front(solve, problem, seeds):
    """Return the median IGD and the median CPU seconds."""
    reference, measurements = get_reference_front(problem), []
    for seed in seeds:
        started = time.process_time()
        front = solve(problem, seed)
        seconds = time.process_time() - started
        measurements.append((moocore.igd(front, reference), seconds))
    return np.median(measurements, axis=0).tolist()


def measure_peer_front(method, problem, seeds):
    create_method = partial(FRONT_METHODS[method], problem.n_obj)
    return measure_front(partial(solve_with_pymoo, create_method), problem, seeds)


def measure_error(solve, problem, seeds):
    """Return the median excess over the known optimum, and how many runs were feasible."""
    values = np.array([np.ravel(solve(problem, seed))[0] for seed in seeds])
    errors = np.nan_to_num(values - problem.pareto_front().min(), nan=np.inf)
    return float(np.median(errors)), f"{np.isfinite(errors).sum()} of {len(seeds)}"


def compare_fronts(seeds=SEEDS):
    header("problem", "gpkit", "s", "NSGA-II", "s", "pymoo's best", "IGD", "s")
    for name, method in BEST_FRONT_METHODS.items():
        problem = get_problem(name)
        solve_with_gpkit(problem, 0)  # loads the compiled kernels
        ours = measure_front(solve_with_gpkit, problem, seeds)
        standard = measure_peer_front("NSGA-II", problem, seeds)
        row(name, *ours, *standard, method, *measure_peer_front(method, problem, seeds))


def compare_constrained(seeds=SEEDS):
    header(
        "problem", "gpkit", "feasible", "differential alone", "pymoo's best", "error", "feasible"
    )
    for name, methods in BEST_CONSTRAINED_METHODS.items():
        problem = get_problem(name)
        ours = measure_error(solve_with_gpkit, problem, seeds)
        alone, _ = measure_error(partial(solve_with_gpkit, model="differential"), problem, seeds)
        peers = {
            method: measure_error(
                partial(solve_with_pymoo, CONSTRAINED_METHODS[method]), problem, seeds
            )
            for method in methods
        }
        best_method = min(peers, key=peers.get)
        row(name, *ours, alone, best_method, *peers[best_method])


def select_methods(seeds=SELECTION_SEEDS):
    header("problem", *FRONT_METHODS)
    for name in BEST_FRONT_METHODS:
        row(name, *(measure_peer_front(m, get_problem(name), seeds)[0] for m in FRONT_METHODS))
    header("problem", *CONSTRAINED_METHODS)
    for name in BEST_CONSTRAINED_METHODS:
        peers = [partial(solve_with_pymoo, method) for method in CONSTRAINED_METHODS.values()]
        row(name, *(measure_error(peer, get_problem(name), seeds)[0] for peer in peers))


if __name__ == "__main__":
    parts = {"fronts": compare_fronts, "constraints": compare_constrained, "select": select_methods}
    for part in sys.argv[1:] or ["fronts", "constraints"]:
        parts[part]()
