#!/usr/bin/env python3
"""Time and peak memory of default fits on long and wide tables, each in a process of its own.

The error is that of the formula against the noise-free law, on new rows.
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from gpkit import SymbolicRegressor

LAWS = {
    "plain": lambda x: x[0] * np.exp(-0.7 * x[1]) + np.sin(2.3 * x[2]) / x[3],
    # Its last term is a tenth of the noise, so only a long table can show it.
    "faint": lambda x: 1.7 * x[0] * x[1] / x[2] + 0.002 * x[3] * x[4] ** 2 / x[5],
    "outliers": lambda x: x[0] ** 1.98 / (0.4 + x[1]),
}
NOISE = 0.1


def fit(law: str, rows: int, columns: int, evaluations: int | None = None) -> str:
    rng = np.random.default_rng(0)
    X, new = rng.uniform(1, 3, (rows, columns)), rng.uniform(1, 3, (10_000, columns))
    y = LAWS[law](X.T) + rng.normal(0, NOISE, rows)
    if law == "outliers":
        y[::50] += 20
    SymbolicRegressor(max_evaluations=1).fit(X[:50], y[:50])  # loads the kernels
    started = time.perf_counter()
    model = SymbolicRegressor(max_evaluations=evaluations, n_jobs=1, random_state=0).fit(X, y)
    seconds = time.perf_counter() - started
    error = np.sqrt(np.mean((model.predict(new) - LAWS[law](new.T)) ** 2))
    peak, data = (
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3,
        (X.nbytes + y.nbytes) / 1e6,
    )
    return (
        f"{law}, {rows:,} x {columns}: {seconds:.1f} s, peak {peak:.0f} MB for {data:.0f} MB of "
        f"data, error {error:.1e}, {model.expression().format()}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="*", default=[10_000, 1_000_000, 10_000_000])
    parser.add_argument("--laws", nargs="+", choices=LAWS, default=list(LAWS))
    parser.add_argument("--no-extremes", action="store_true", help="skip the wide and long runs")
    options = parser.parse_args()
    cases = [(law, rows, 10) for law in options.laws for rows in options.rows]
    if not options.no_extremes:
        cases += [("plain", 1000, 1000), ("plain", 100_000, 1000), ("plain", 10_000, 10, 10**7)]
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for case in cases:
            print(pool.submit(fit, *case).result(), flush=True)


if __name__ == "__main__":
    main()
