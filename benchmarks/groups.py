#!/usr/bin/env python3
"""Time default searches on many groups of 20 rows, in CPU seconds on one thread."""

import time

import numpy as np

from gpkit import SymbolicRegressor

ROW_COUNT, NOISE = 20, 0.1


def measure_fit(group_count: int, max_evaluations: int | None = None) -> str:
    rng, codes = np.random.default_rng(0), np.repeat(np.arange(group_count), ROW_COUNT)
    t = rng.uniform(0, 10, len(codes))
    amplitudes, rates = rng.uniform([5, 0.2], [15, 0.5], (group_count, 2))[codes].T
    expected, X = amplitudes * np.exp(-rates * t) + 1, np.column_stack([t, codes])
    model = SymbolicRegressor(
        group_column=1, max_evaluations=max_evaluations, n_jobs=1, random_state=0
    )
    started = time.process_time()
    model.fit(X, expected + rng.normal(0, NOISE, len(t)))
    seconds, error = time.process_time() - started, np.std(model.predict(X) - expected)
    return (
        f"{group_count} groups: {seconds:.1f} s, error {error:.3f}, {model.expression().format()}"
    )


if __name__ == "__main__":
    measure_fit(3, 1)  # compiles
    for count in (100, 1000, 10_000):
        print(measure_fit(count), flush=True)
