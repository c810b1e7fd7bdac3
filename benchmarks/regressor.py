#!/usr/bin/env python3
"""Time SymbolicRegressor: the early stop, time limits, long tables and predict."""

import time
import timeit

import numpy as np
import sympy as sp

from gpkit import SymbolicRegressor


def table(rows: int, columns: int = 5, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    X = rng.uniform(1, 3, (rows, columns))
    y = X[:, 0] * np.exp(-0.7 * X[:, 1]) + np.sin(2.3 * X[:, 2]) / X[:, 3]
    return X, y + 0.05 * rng.normal(size=rows)


def fitted(data: tuple[np.ndarray, np.ndarray], **settings) -> tuple[SymbolicRegressor, float]:
    started = time.perf_counter()
    model = SymbolicRegressor(random_state=0, **settings).fit(*data)
    return model, time.perf_counter() - started


def report_early_stop() -> None:
    used = [fitted(table(1000, seed=seed))[0].n_evaluations_ for seed in range(5)]
    print(f"evaluations under the default budget of 1,000,000, by seed: {used}")


def limits() -> None:
    for rows, limit in ((1000, 0.5), (1000, 1), (1000, 5), (100_000, 2), (1_000_000, 2)):
        seconds = fitted(table(rows), max_time=limit)[1]
        print(f"max_time={limit} on {rows:,} rows: {seconds:.2f} s")


def sizes() -> None:
    for rows, columns in ((10_000, 10), (1_000_000, 10), (1000, 1000)):
        model, seconds = fitted(table(rows, columns))
        print(f"default fit, {rows:,} x {columns}: {seconds:.1f} s, {model.expression().format(3)}")


def predictions() -> None:
    model, (X, _) = fitted(table(1000), max_evaluations=200_000)[0], table(1_000_000)
    plain = sp.lambdify(sp.symbols("x:5"), model.sympy(), "numpy")
    ours = min(timeit.repeat(lambda: model.predict(X), number=1, repeat=7))
    theirs = min(timeit.repeat(lambda: plain(*X.T), number=1, repeat=7))
    one = min(timeit.repeat(lambda: model.predict(X[:1]), number=200, repeat=5)) / 200
    print(
        f"predict: 1,000,000 rows {theirs / ours:.1f}x lambdified NumPy; one row {one * 1e6:.0f} µs"
    )


if __name__ == "__main__":
    fitted(table(100), max_evaluations=5000)
    for part in (report_early_stop, limits, sizes, predictions):
        part()
