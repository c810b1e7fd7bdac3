"""Rotated problems: the default for `Reals` beside the reference CMA-ES, from the `cma` package.

Run `python benchmarks/ga_rotated.py [compare] [select]`. `select` runs CMA-ES with several first
population sizes on other seeds, to choose those that `compare` uses.
"""

import sys

import cma
import numpy as np
from ga_problems import create_rotated_problem
from ga_tables import header, row

from gpkit import ga

SEEDS, SELECTION_SEEDS = range(200, 211), range(3)
TARGET, EVALUATIONS_PER_GENE = 1e-8, 3_000
# The first population size, as a multiple of CMA-ES's default, that did best under `select`.
BEST_SIZE_FACTORS = {
    ("ellipsoid", 10): 1,
    ("ellipsoid", 30): 1,
    ("Ackley", 10): 1,
    ("Ackley", 30): 1,
    ("Rastrigin", 10): 32,
    ("Rastrigin", 30): 16,
}


def run_cma(problem, seed, size_factor, budget=None):
    """Run IPOP-CMA-ES to the target or the budget. Return the error and the evaluations."""
    space, rng = problem.space, np.random.default_rng(seed)
    size = size_factor * (4 + int(3 * np.log(space.length)))
    budget, error, evaluations = budget or EVALUATIONS_PER_GENE * space.length, np.inf, 0
    while error > TARGET and evaluations < budget:
        options = {"popsize": size, "seed": int(rng.integers(1, 2**31)), "verbose": -9}
        strategy = cma.CMAEvolutionStrategy(rng.uniform(0.2, 0.8, space.length), 0.2, options)
        while error > TARGET and evaluations < budget and not strategy.stop():
            points = strategy.ask()  # unbounded: every optimum is inside the box
            costs = problem.cost(space.low + np.array(points) * space.span)
            strategy.tell(points, costs.tolist())
            error, evaluations = min(error, costs.min()), evaluations + size
        size *= 2
    return max(error, TARGET), evaluations


def run_gpkit(problem, seed, **options):
    result = ga.minimize(problem.cost, problem.space, vectorized=True, random_state=seed, **options)
    return result.fun, result.nfev


def compute_medians(run, problem, seeds, **options):
    error, evaluations = np.median([run(problem, seed, **options) for seed in seeds], axis=0)
    return float(error), int(evaluations)


def compare_with_cma(seeds=SEEDS):
    header("problem", "CMA-ES", "evaluations", "gpkit, as many", "1.5 times", "evaluations to 1e-8")
    for (name, length), size_factor in BEST_SIZE_FACTORS.items():
        problem = create_rotated_problem(name, length)
        error, count = compute_medians(run_cma, problem, seeds, size_factor=size_factor)
        errors = [
            compute_medians(run_gpkit, problem, seeds, max_evaluations=int(factor * count))[0]
            for factor in (1, 1.5)
        ]
        to_target = "-"
        if error <= TARGET:
            limits = {"target": TARGET, "max_evaluations": 10 * count}
            to_target = f"{compute_medians(run_gpkit, problem, seeds, **limits)[1]:,}"
        row(problem.name, error, f"{count:,}", *errors, to_target)


def select_sizes(seeds=SELECTION_SEEDS):
    for name, length in BEST_SIZE_FACTORS:
        problem = create_rotated_problem(name, length)
        for factor in (1, 8, 16, 32) if name == "Rastrigin" else (1, 2):
            print(
                problem.name, factor, *compute_medians(run_cma, problem, seeds, size_factor=factor)
            )


if __name__ == "__main__":
    for part in sys.argv[1:] or ["compare"]:
        {"compare": compare_with_cma, "select": select_sizes}[part]()
