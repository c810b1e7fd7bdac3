#!/usr/bin/env python3
"""Time a search for the 10 equations of the chaotic Lorenz-96 system, by rows and runs.

    dynamics_scale.py --rows 100000 [--runs 100]

The search has a fixed work budget. Only the final fit, on all rows, depends on their number.
"""

import argparse
import time

import numpy as np
import sympy as sp
from judge import Array, columns
from scipy.integrate import solve_ivp

from gpkit import ODERegressor

STATE_COUNT, TIME_STEP, NOISE = 10, 0.005, 0.1


def compute_rates(_: float, x: Array) -> Array:
    """The right-hand sides, of numbers or of symbols."""
    return (np.roll(x, -1) - np.roll(x, 2)) * np.roll(x, 1) - x + 8


def count_recovered_equations(model: ODERegressor) -> int:
    """Those with the right terms and no others."""

    def list_terms(side: sp.Expr) -> set[str]:
        return set(map(str, sp.expand(side).as_coefficients_dict()))

    pairs = zip(model.sympy(), compute_rates(0, np.array(columns(STATE_COUNT))), strict=True)
    return sum(list_terms(actual) == list_terms(expected) for actual, expected in pairs)


def main() -> None:
    """Fit one table, and print the CPU time."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--evaluations", type=int, default=300_000)
    options = parser.parse_args()

    rng, t = np.random.default_rng(0), TIME_STEP * np.arange(options.rows // options.runs)
    X = np.vstack(
        [
            solve_ivp(compute_rates, t[[0, -1]], state, "DOP853", t, rtol=1e-9, atol=1e-9).y.T
            for state in rng.normal(2, 3, (options.runs, STATE_COUNT))
        ]
    )
    model = ODERegressor(max_evaluations=options.evaluations, n_jobs=1, random_state=0)
    labels, step_times = np.arange(len(X)) // len(t), []
    started = time.process_time()
    model.fit(
        rng.normal(X, NOISE),
        np.tile(t, options.runs),
        trajectory=labels,
        progress=lambda *_: step_times.append(time.process_time()),
    )
    final_seconds = time.process_time() - step_times[-1]
    print(model.format(), *model.notes_, sep="\n")
    print(
        f"{count_recovered_equations(model)} of {STATE_COUNT} equations recovered. CPU seconds: "
        f"{step_times[-1] - started:.1f} to search, {final_seconds:.1f} to fit all rows"
    )


if __name__ == "__main__":
    main()
