#!/usr/bin/env python3
"""Check by simulation how sure the search says it is: calibration.py [coverage noise forms]

coverage: 95% prediction intervals, with the form found by the search, inside the range and up to
30% beyond it. noise: how often pure noise gives a constant. forms: how often the likeliest
alternative is the true form, against its stated probability.
"""

import argparse
import warnings
from collections.abc import Callable

import numpy as np
from scipy.optimize import curve_fit
from scipy.signal import lfilter

from gpkit import SymbolicRegressor

Array = np.ndarray
LOW, HIGH, TEST_ROW_COUNT, EVALUATIONS = 1.0, 10.0, 130, 40_000
# Each function of x and its constants, with their typical values.
CURVES: list[tuple[Callable[..., Array], tuple[float, ...]]] = [
    (lambda x, a, b: a * x + b, (1, 3)),
    (lambda x, a, b: a * x**b, (1, 1.6)),
    (lambda x, a, b: a * x / (b + x), (10, 2.5)),
    (lambda x, a, b: a * np.exp(-b * x), (10, 0.25)),
    (lambda x, a, b: a * np.log(x) + b, (3, 2)),
    (lambda x, a, b: a * (1 - np.exp(-b * x)), (10, 0.35)),
    (lambda x, a, b: a * x * np.exp(-b * x), (8, 0.3)),
    (lambda x, a, b, c: a / (1 + b * np.exp(-c * x)), (10, 40, 0.8)),
]


def draw_autocorrelated(rng: np.random.Generator, count: int, correlation: float = 0.8) -> Array:
    shocks = rng.normal(size=count)
    shocks[1:] *= np.sqrt(1 - correlation**2)
    return lfilter([1], [1, -correlation], shocks)


def draw_grouped(rng: np.random.Generator, x: Array) -> Array:
    labels = np.unique(x, return_inverse=True)[1]
    return 0.9 * rng.normal(size=len(x))[labels] + 0.44 * rng.normal(size=len(x))


# By name: the training inputs, and noise as a function of the generator, x and the true values.
NOISES: dict[str, tuple[Array, Callable[[np.random.Generator, Array, Array], Array]]] = {
    "10 rows": (np.linspace(LOW, HIGH, 10), lambda rng, x, f: 0.3 * rng.normal(size=len(x))),
    "relative, 40 rows": (
        np.linspace(LOW, HIGH, 40),
        lambda rng, x, f: 0.1 * f * rng.normal(size=len(x)),
    ),
    "autocorrelated, 100 rows": (
        np.linspace(LOW, HIGH, 100),
        lambda rng, x, f: 0.3 * draw_autocorrelated(rng, len(x)),
    ),
    "12 groups of 6 rows": (
        np.repeat(np.linspace(LOW, HIGH, 12), 6),
        lambda rng, x, f: 0.3 * draw_grouped(rng, x),
    ),
}


def fit_model(X: Array, y: Array, seed: int) -> SymbolicRegressor:
    model = SymbolicRegressor(max_evaluations=EVALUATIONS, n_jobs=1, random_state=seed)
    return model.fit(X.reshape(len(y), -1), y)


def draw_curve(seed: int) -> tuple[np.random.Generator, Callable[..., Array], Array]:
    rng, (curve, typical) = np.random.default_rng(seed), CURVES[seed % len(CURVES)]
    return rng, curve, np.array(typical) * rng.uniform(0.8, 1.25, len(typical))


def measure_coverage(seeds: range) -> None:
    x_test = np.linspace(LOW, HIGH + 0.3 * (HIGH - LOW), TEST_ROW_COUNT)
    for name, (x, draw_noise) in NOISES.items():
        is_covered = []
        for seed in seeds:
            rng, curve, constants = draw_curve(seed)
            y, y_test = (
                curve(u, *constants) + draw_noise(rng, u, curve(u, *constants)) for u in (x, x_test)
            )
            low, high = fit_model(x, y, seed).predict_interval(x_test[:, None])
            is_covered.append((low <= y_test) & (y_test <= high))
        rates = np.mean(is_covered, axis=0)
        print(
            f"{name}: {rates[x_test <= HIGH].mean():.1%} inside, "
            f"{rates[x_test > HIGH].mean():.1%} beyond",
            flush=True,
        )


def measure_noise(seeds: range) -> None:
    for shape in ((4, 1), (6, 1), (12, 1), (12, 3), (30, 2), (100, 5), (1000, 3)):
        is_constant = []
        for seed in seeds:
            rng = np.random.default_rng([seed, *shape])
            X, y = rng.uniform(LOW, HIGH, shape), 10 * (seed % 2) + rng.normal(size=shape[0])
            is_constant.append(not fit_model(X, y, seed).expression().variables)
        print(
            f"{shape[0]} rows, {shape[1]} inputs: a constant in {np.mean(is_constant):.0%}",
            flush=True,
        )


def measure_forms(seeds: range) -> None:
    outcomes = []
    for seed in range(3 * seeds.start, 3 * seeds.stop):
        (rng, curve, constants), x = (
            draw_curve(seed),
            np.linspace(LOW, HIGH, (10, 15, 30)[seed % 3]),
        )
        y = curve(x, *constants) + 0.02 * np.ptp(curve(x, *constants)) * rng.normal(size=len(x))
        best, grid = fit_model(x, y, seed).alternatives_[0], np.linspace(LOW, 2 * HIGH, 50)
        expected = curve(grid, *curve_fit(curve, x, y, constants)[0])
        outcomes.append(
            (best.probability, np.allclose(best.expression.evaluate(grid[:, None]), expected, 1e-3))
        )
    stated, is_right = np.array(outcomes).T
    for low, high in ((0, 0.5), (0.5, 0.7), (0.7, 0.9), (0.9, 1)):
        if (rows := (low < stated) & (stated <= high)).any():
            print(
                f"stated {stated[rows].mean():.0%}: "
                f"right in {is_right[rows].mean():.0%} of {rows.sum()}"
            )


def main() -> None:
    checks = {"coverage": measure_coverage, "noise": measure_noise, "forms": measure_forms}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", choices=list(checks), default=list(checks))
    parser.add_argument("--tables", type=int, default=80, help="for each setting")
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore", RuntimeWarning)
    for name in options.checks:
        checks[name](range(options.first_seed, options.first_seed + options.tables))


if __name__ == "__main__":
    main()
