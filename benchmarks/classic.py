"""Time classic GP beside gplearn and DEAP, on one core. See docs/benchmarks/classic.md."""

import argparse
import itertools
import json
import operator
import time

import numpy as np
from deap import gp as deap_gp
from gp_deap import TOURNAMENT_SIZE, run_ea_simple
lazy from gplearn.genetic import SymbolicRegressor as GplearnRegressor

from gpkit import ClassicRegressor, gp

FUNCTIONS = ("add", "sub", "mul", "div", "sqrt", "log", "sin", "cos")
# Each has its columns, their range and its law.
PROBLEMS = {
    "friedman-1": (
        5,
        (0, 1),
        lambda a, b, c, d, e: 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e,
    ),
    "keijzer-11": (2, (-3, 3), lambda a, b: a * b + np.sin((a - 1) * (b - 1))),
    "nguyen-7": (1, (0, 2), lambda a: np.log(a + 1) + np.log(a * a + 1)),
    "pagie-1": (2, (-5, 5), lambda a, b: 1 / (1 + a**-4) + 1 / (1 + b**-4)),
    "vladislavleva-4": (5, (0.05, 6.05), lambda *x: 10 / (5 + sum((a - 3) ** 2 for a in x))),
}
TEST_ROWS, NOISE = 2000, 0.05  # the noise keeps both from stopping early
MULTIPLEXER = {"population": 4000, "generations": 15}
LINE = (
    "{case}: {ours} {our_seconds:.3f} s, {peer} {peer_seconds:.2f} s, {ratio:.0f}x "
    "(least {least_ratio:.0f}x); scores {our_score:.4g} and {peer_score:.4g}"
)


def timed(work, *arguments):
    started = time.process_time()
    outcome = work(*arguments)
    return time.process_time() - started, outcome


def regression(problem: str, rows: int, seed: int) -> dict:
    columns, (low, high), law = PROBLEMS[problem]
    rng = np.random.default_rng(seed)
    X = rng.uniform(low, high, (rows + TEST_ROWS, columns))
    y = law(*X.T)
    y += rng.normal(0, NOISE * y.std(), len(y))
    shared = {"population_size": 1000, "generations": 20, "n_jobs": 1, "random_state": seed}
    models = {
        "gpkit": ClassicRegressor(functions=FUNCTIONS, **shared),
        "unscaled": ClassicRegressor(functions=FUNCTIONS, scaling=False, **shared),
        # R² judges them, so gplearn gets squared error too, and our parsimony in its own units.
        "gplearn": GplearnRegressor(
            function_set=FUNCTIONS,
            metric="mse",
            parsimony_coefficient=ClassicRegressor().parsimony * y[:rows].var(),
            **shared,
        ),
    }
    run = {"case": f"{rows} rows", "problem": problem, "seed": seed}
    for name, model in models.items():
        seconds, _ = timed(model.fit, X[:rows], y[:rows])
        run[name] = {"seconds": seconds, "score": model.score(X[rows:], y[rows:])}
    return run


def multiplexer(seed: int) -> dict:
    X = np.array(list(itertools.product((0, 1), repeat=11)))
    y = X[np.arange(len(X)), 3 + X[:, :3] @ [1, 2, 4]]
    run = {"case": "11-multiplexer", "problem": "11-multiplexer", "seed": seed}
    for name, solve in (("gpkit", gpkit_hits), ("DEAP", deap_hits)):
        seconds, hits = timed(solve, X, y, seed)
        run[name] = {"seconds": seconds, "score": hits}
    return run


def gpkit_hits(X, y, seed: int) -> int:
    return gp.evolve(
        gp.PrimitiveSet(["and", "or", "not", "if_else"], X.shape[1]),
        gp.Cases(X, y, "hits"),
        population_size=MULTIPLEXER["population"],
        generations=MULTIPLEXER["generations"],
        breeding=gp.Breeding(tournament_size=TOURNAMENT_SIZE, mutations="grow"),
        target=None,
        random_state=seed,
    ).best.hits


def deap_hits(X, y, seed: int) -> int:
    """DEAP at its fastest: all cases at once in Python's big integers, and no `compile`."""
    *inputs, target, ones = (int("".join(map(str, bits)), 2) for bits in [*X.T, y, y | 1])
    primitives = deap_gp.PrimitiveSet("multiplexer", len(inputs))
    primitives.addPrimitive(operator.and_, 2)
    primitives.addPrimitive(operator.or_, 2)
    primitives.addPrimitive(lambda a: a ^ ones, 1, "not_")
    primitives.addPrimitive(lambda test, a, b: b ^ (test & (a ^ b)), 3, "if_else")
    budget = MULTIPLEXER["population"], MULTIPLEXER["generations"]
    misses, _ = run_ea_simple(
        [primitives], inputs, lambda bits: (bits ^ target).bit_count(), *budget, seed
    )
    return len(y) - int(misses)


def summary(runs: list[dict], ours: str) -> dict:
    peer = "DEAP" if "DEAP" in runs[0] else "gplearn"
    row = {"case": runs[0]["case"], "ours": ours, "peer": peer, "runs": runs}
    for side, name in (("our", ours), ("peer", peer)):
        for figure in ("seconds", "score"):
            row[f"{side}_{figure}"] = float(np.median([run[name][figure] for run in runs]))
    ratios = [run[peer]["seconds"] / run[ours]["seconds"] for run in runs]
    return row | {"ratio": float(np.median(ratios)), "least_ratio": min(ratios)}


def main() -> None:
    cases = ["100", "1000", "100000", "multiplexer"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=cases, default=cases)
    parser.add_argument("--seeds", type=int, default=1, help="runs of each problem")
    parser.add_argument("--json", action="store_true", help="print every run as JSON")
    options = parser.parse_args()

    bits = np.eye(4, dtype=int)  # load the compiled kernels before any clock starts
    gpkit_hits(bits, bits[0], 0)
    for scaling in (True, False):
        ClassicRegressor(generations=2, scaling=scaling).fit(bits, [1.0, 2.5, 3.7, 0.2])

    rows = []
    for case in options.cases:
        seeds = range(options.seeds)
        if case == "multiplexer":
            runs = [multiplexer(seed) for seed in seeds]
        else:
            problems = list(PROBLEMS) if case == "1000" else list(PROBLEMS)[:1]
            runs = [regression(name, int(case), seed) for name in problems for seed in seeds]
        rows += [summary(runs, ours) for ours in ("gpkit", "unscaled") if ours in runs[0]]
    print(json.dumps(rows, indent=1) if options.json else "\n".join(map(LINE.format_map, rows)))


if __name__ == "__main__":
    main()
