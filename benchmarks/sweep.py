#!/usr/bin/env python3
"""Time every feature through the interface that users call, on 100, 2,000 and 20,000 rows.

Searches get a twentieth of the default work, so that what surrounds them shows. Commands run in a
new process, with the imports that takes. The output is a Markdown table of seconds.
"""

import argparse
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import j0
from sklearn.linear_model import Ridge

import gpkit
from gpkit import ga, gp
from gpkit.report import write_report

SIZES = (100, 2000, 20_000)
QUICK = {"max_evaluations": 50_000, "n_jobs": 1, "random_state": 0}
FORM = "a*m*v**b*exp(-c*t)"
Cases = Iterator[tuple[str, Callable[[], object]]]


def table(rows: int) -> tuple[pd.DataFrame, pd.Series]:
    rng = np.random.default_rng(rows)
    X = pd.DataFrame(rng.uniform(1, 4, (rows, 6)), columns=list("mvtxpq"))
    law = 0.7 * X.m * X.v**1.4 * np.exp(-0.3 * X.t) + np.sqrt(X.x)
    return X, (law + rng.normal(0, 0.05, rows)).rename("y")


def searches(X: pd.DataFrame, y: pd.Series) -> Cases:
    units = {"m": "kg", "v": "m/s", "t": "s", "x": "m", "y": "J"}
    variants = {
        "default": {},
        "Huber loss": {"loss": "huber"},
        "quantile loss": {"loss": "quantile"},
        "Python loss": {"loss": lambda y, f: np.abs(y - f) ** 1.5},
        "guess": {"guesses": [FORM]},
        "template": {"template": "f(m, v, t) + g(x)"},
        "shape constraints": {"constraints": {"increasing": ["m"], "sign": "positive"}},
        "units": {"units": units},
        "defined operator": {"functions": [*gpkit.DEFAULT_FUNCTIONS, "s(u) = u/(1 + abs(u))"]},
        "Python operator": {"functions": [*gpkit.DEFAULT_FUNCTIONS, j0]},
        "checkpoint": {"checkpoint": "run.json"},
    }
    for name, settings in variants.items():
        yield f"search: {name}", partial(gpkit.SymbolicRegressor(**QUICK, **settings).fit, X, y)
    yield "`SymbolicClassifier`", partial(gpkit.SymbolicClassifier(**QUICK).fit, X, y > y.median())
    yield "`SymbolicTransformer`", partial(gpkit.SymbolicTransformer(**QUICK).fit, X, y)
    yield "`ClassicRegressor`", partial(gpkit.ClassicRegressor(random_state=0).fit, X, y)
    yield "`fit_formula`, no start", partial(gpkit.fit_formula, FORM, X, y)


def results(X: pd.DataFrame, y: pd.Series) -> Cases:
    model = gpkit.SymbolicRegressor(**QUICK).fit(X, y)
    yield "`predict`", partial(model.predict, X)
    yield "`predict_interval`", partial(model.predict_interval, X)
    yield "`save` and `load`", lambda: (model.save("saved.json"), gpkit.load("saved.json"))
    yield "pickle and back", lambda: pickle.loads(pickle.dumps(model))
    yield "`sympy`, whole front", lambda: [member.expression.sympy() for member in model.front_]
    languages = ("sympy", "latex", "python", "c", "excel", "dot")
    yield "all six exports", lambda: [model.expression().export(to) for to in languages]
    yield "`write_report`", partial(write_report, "report.html", model, X, y)
    for kind in ("csv", "xlsx", "parquet"):
        yield f"`read_table`, {kind}", partial(gpkit.read_table, f"data.{kind}")


def toolkits(X: pd.DataFrame, y: pd.Series) -> Cases:
    """For the GA, the size sets the length of a genome: 5, 100 and 1,000 genes."""
    primitives, genes = gp.PrimitiveSet(["add", "sub", "mul", "div", "sin"], list(X)), len(y) // 20
    cases, limits = gp.Cases(X.to_numpy(), y.to_numpy()), {"max_evaluations": 20_000}
    for selection in ("tournament", "lexicase"):
        settings = {"breeding": gp.Breeding(selection=selection), "generations": 10}
        yield (
            f"`gp.evolve`, {selection}",
            partial(gp.evolve, primitives, cases, **settings, random_state=0),
        )
    spaces = {
        "bits": ga.Bits(max(genes, 20)),
        "reals": ga.Reals([(-1, 1)] * genes),
        "permutations": ga.Permutations(max(genes, 10)),
    }
    for name, space in spaces.items():

        def fitness(x: np.ndarray) -> np.ndarray:
            return np.abs(np.diff(x.astype(float), axis=1) - 0.3).sum(axis=1)

        run = partial(ga.minimize, fitness, space, vectorized=True, random_state=0, **limits)
        yield f"`ga.minimize`, {name}", run
    selector = gpkit.GeneticFeatureSelector(Ridge(), max_evaluations=20, random_state=0)
    yield "`GeneticFeatureSelector`", partial(selector.fit, X, y)


def commands(X: pd.DataFrame, y: pd.Series) -> Cases:
    fit = "fit data.csv --max-evaluations 50000 --jobs 1"
    lines = {
        "--help": "--help",
        "fit": f"{fit} --out model.json",
        "fit --report": f"{fit} --report report.html",
        "fit --method classic": "fit data.csv --method classic",
        "fit --formula": f"fit data.csv --formula {FORM}",
        "predict": "predict model.json data.csv --interval 0.95",
        "show": "show model.json",
        "export": "export model.json --to latex",
    }
    for name, line in lines.items():
        words = [sys.executable, "-m", "gpkit", *line.split()]
        yield f"`gpkit {name}`", partial(subprocess.run, words, check=True, capture_output=True)


def seconds(run: Callable[[], object]) -> float:
    started = time.perf_counter()
    run()
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="time the features whose names hold this")
    only, times = parser.parse_args().only, dict[str, list[float]]()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for rows in SIZES:
            X, y = table(rows)
            data = X.assign(y=y)
            data.to_csv("data.csv", index=False)
            data.to_excel("data.xlsx", index=False)
            data.to_parquet("data.parquet")
            for group in (searches, results, toolkits, commands):
                for name, run in group(X, y):
                    if only in name:
                        if rows == SIZES[0]:
                            run()  # compiling and importing are timed by startup.py
                        times.setdefault(name, []).append(seconds(run))
    print("| feature |", " | ".join(f"{rows:,}" for rows in SIZES), "|\n|---|---|---|---|")
    for name, spent in times.items():
        print(f"| {name} |", " | ".join(f"{value:.2g}" for value in spent), "|")


if __name__ == "__main__":
    main()
