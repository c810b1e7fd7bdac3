"""Time typed GP and ADFs beside DEAP, and compare ADFs with plain GP on even-5 parity.

See docs/benchmarks/classic.md.
"""

import argparse
import itertools
import operator
import random
import runpy
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import gp_deap
import numpy as np
from deap import gp as deap_gp
from sklearn.datasets import load_breast_cancer

from gpkit import gp

POPULATION_SIZE, GENERATION_COUNT = 1000, 20
NO_LIMIT = 10**9  # DEAP limits neither the size of a program nor its steps
MAX_SIZE = 20_000  # never reached


class Problem(NamedTuple):
    primitives: gp.PrimitiveSet
    cases: gp.Cases
    deap_sets: list[Any]
    deap_inputs: list[Any]
    compute_error: Callable[[Any], float]


def divide_protected(a: Any, b: Any) -> Any:
    return np.where(np.abs(b) > 1e-9, np.divide(a, b), 1.0)


def build_typed_problem() -> Problem:
    """The primitives of DEAP's spambase example, on a table that ships with scikit-learn."""
    X, y = load_breast_cancer(return_X_y=True)
    functions = ["and", "or", "not", "add", "sub", "mul", "div", "lt", "eq"]
    primitives = gp.PrimitiveSet(
        [*functions, gp.Typed("if_else", [bool, float, float], float)],
        X.shape[1],
        [False, True],
        (0, 100),
        returns=bool,
    )
    peer = deap_gp.PrimitiveSetTyped("main", [float] * X.shape[1], bool)
    for function in (np.logical_and, np.logical_or):
        peer.addPrimitive(function, [bool, bool], bool)
    peer.addPrimitive(np.logical_not, [bool], bool)
    for function in (operator.add, operator.sub, operator.mul, divide_protected):
        peer.addPrimitive(function, [float, float], float)
    for function in (operator.lt, operator.eq):
        peer.addPrimitive(function, [float, float], bool)
    peer.addPrimitive(np.where, [bool, float, float], float)
    peer.addEphemeralConstant("uniform", partial(random.uniform, 0, 100), float)
    peer.addTerminal(False, bool)
    peer.addTerminal(True, bool)
    labels = y > 0
    return Problem(
        primitives,
        gp.Cases(X, y, "hits"),
        [peer],
        list(X.T.copy()),
        lambda values: np.count_nonzero(values != labels),
    )


def build_adf_sets(
    functions: dict[str, Callable[..., Any]], arities: list[int], variable_count: int
) -> tuple[gp.PrimitiveSet, list[Any]]:
    """All `functions` are binary, and each branch may call all earlier ADFs."""
    adfs = [gp.ADF(f"adf{k}", arity) for k, arity in enumerate(arities)]
    peers: list[Any] = []
    for k, arity in enumerate([*arities, variable_count]):
        peer = deap_gp.PrimitiveSet(f"adf{k}", arity)
        for name, function in functions.items():
            peer.addPrimitive(function, 2, f"{name}_")
        for earlier in peers:
            peer.addADF(earlier)
        peers.append(peer)
    return gp.PrimitiveSet(list(functions), variable_count, adfs=adfs, max_steps=NO_LIMIT), peers


def build_parity_problem() -> Problem:
    X = np.array(list(itertools.product((0, 1), repeat=5)))
    y = 1 - X.sum(axis=1) % 2
    *inputs, target, ones = (int("".join(map(str, bits)), 2) for bits in [*X.T, y, y | 1])
    gates = {
        "and": operator.and_,
        "or": operator.or_,
        "nand": lambda a, b: a & b ^ ones,
        "nor": lambda a, b: (a | b) ^ ones,
    }
    primitives, peers = build_adf_sets(gates, [4, 4], 5)
    cases = gp.Cases(X, y, "hits")
    return Problem(primitives, cases, peers, inputs, lambda bits: (bits ^ target).bit_count())


def build_regression_problem() -> Problem:
    """Koza's two boxes: the difference of two volumes."""
    X = np.random.default_rng(0).uniform(1, 10, (100, 6))
    y = X[:, :3].prod(axis=1) - X[:, 3:].prod(axis=1)
    functions = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": divide_protected}
    primitives, peers = build_adf_sets(functions, [3], 6)
    return Problem(
        primitives, gp.Cases(X, y), peers, list(X.T.copy()), lambda values: abs(values - y).sum()
    )


PROBLEMS = {
    "typed": build_typed_problem,
    "adf-parity": build_parity_problem,
    "adf-regression": build_regression_problem,
}


def run_gpkit(problem: Problem, seed: int) -> tuple[float, float]:
    result = gp.evolve(
        problem.primitives,
        problem.cases,
        population_size=POPULATION_SIZE,
        generations=GENERATION_COUNT,
        breeding=gp.Breeding(mutations="grow"),
        max_size=MAX_SIZE,
        target=None,
        random_state=seed,
    )
    return result.best.standardized, float(np.mean([g.sizes for g in result.history]))


@np.errstate(all="ignore")
def run_deap(loop: Callable[..., Any], problem: Problem, seed: int) -> tuple[float, float]:
    return loop(*problem[2:], POPULATION_SIZE, GENERATION_COUNT, seed)


def time_run(run: Callable[..., Any], problem: Problem, seed: int) -> tuple[float, ...]:
    started = time.process_time()
    error, size = run(problem, seed)
    return time.process_time() - started, error, size


def compare_speed(name: str, seed_count: int) -> None:
    problem = PROBLEMS[name]()
    methods = {"gpkit": run_gpkit, "DEAP, tuned loop": partial(run_deap, gp_deap.run_tuned_loop)}
    if len(problem.deap_sets) == 1:
        methods["DEAP, eaSimple"] = partial(run_deap, gp_deap.run_ea_simple)
    run_gpkit(problem, 0)  # load the compiled kernels before any clock starts
    runs = [
        [time_run(run, problem, seed) for run in methods.values()] for seed in range(seed_count)
    ]
    medians = np.median(runs, axis=0)
    for method, (seconds, error, size) in zip(methods, medians, strict=True):
        print(
            f"{name}, {method}: {seconds:.3f} s ({seconds / medians[0, 0]:.1f}x), "
            f"error {error:.4g}, mean size {size:.0f}"
        )


def compare_parity(seed_count: int) -> None:
    solve = runpy.run_path(str(Path(__file__).parents[1] / "examples/gp_adf_parity.py"))["solve"]
    for arities in ((), (2, 3), (4, 4)):
        bests = [solve(5, arities, random_state=seed).best for seed in range(seed_count)]
        generations = [best.generation + 1 if best.hits == 32 else np.inf for best in bests]
        print(
            f"even-5 parity, ADFs of arities {arities}: "
            f"{np.isfinite(generations).sum()} of {seed_count} solved, "
            f"median hits {np.median([best.hits for best in bests]):g}, "
            f"median generations {np.median(generations):g}"
        )


def main() -> None:
    cases = [*PROBLEMS, "adf-gain"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=cases, default=cases)
    parser.add_argument("--seeds", type=int, default=11, help="runs of each problem")
    options = parser.parse_args()
    for case in options.cases:
        if case in PROBLEMS:
            compare_speed(case, options.seeds)
        else:
            compare_parity(options.seeds)


if __name__ == "__main__":
    main()
