"""Ridge regression behind SymbolicTransformer and behind gplearn's, on a folder of CSV files.

    python benchmarks/transformer.py FOLDER [--generations 20] [--every 4]

The target is each file's last column. gpkit gets under a fifth of the CPU time that gplearn took.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from gplearn.genetic import SymbolicTransformer as PeerTransformer
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gpkit

# The function set and parsimony of the transformer example in gplearn's manual.
PEER_FUNCTIONS = ("add", "sub", "mul", "div", "sqrt", "log", "abs", "neg", "inv", "max", "min")
EVALUATIONS_PER_SECOND = 55_000  # slower than measured, to leave time for choosing terms


def split(path):
    table = np.random.default_rng(0).permutation(np.loadtxt(path, delimiter=",", skiprows=1))
    return np.split(table, [len(table) * 3 // 4])


def ridge_r2(features, train, test):
    ridge = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 3, 13)))
    ridge.fit(features(train[:, :-1]), train[:, -1])
    rows = features(test[:, :-1])
    return max(ridge.score(rows, test[:, -1]), -1) if np.isfinite(rows).all() else -1


def measure(transformer, train, test):
    """Test R² on the new features alone, R² with the columns beside them, and CPU seconds."""
    started = time.process_time()
    transformer.fit(train[:, :-1], train[:, -1])
    seconds = time.process_time() - started
    alone = ridge_r2(transformer.transform, train, test)
    beside = ridge_r2(lambda X: np.hstack([X, transformer.transform(X)]), train, test)
    return alone, beside, seconds


def peer(generations):
    return PeerTransformer(
        generations=generations,
        function_set=PEER_FUNCTIONS,
        parsimony_coefficient=0.0005,
        random_state=0,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--generations", type=int, default=20, help="gplearn's")
    parser.add_argument("--every", type=int, default=1, help="take every n-th table")
    options = parser.parse_args()
    rows = np.random.default_rng(0).random((50, 3))
    gpkit.SymbolicTransformer(max_evaluations=20_000).fit(rows[:, :2], rows[:, 2])  # compiles

    print("table, ridge, then alone, beside and seconds for gplearn and for gpkit")
    results = []
    for path in sorted(options.folder.glob("*.csv"))[:: options.every]:
        train, test = split(path)
        theirs = measure(peer(options.generations), train, test)
        # A work budget, unlike a time limit, does not depend on what else the machine is doing.
        budget = int(theirs[2] / 5 * EVALUATIONS_PER_SECOND)
        ours = gpkit.SymbolicTransformer(max_evaluations=budget, n_jobs=1, random_state=0)
        results.append([ridge_r2(np.asarray, train, test), *theirs, *measure(ours, train, test)])
        print(f"{path.stem:30}", *(f"{value:7.3f}" for value in results[-1]), flush=True)
    print(f"{'median':30}", *(f"{value:7.3f}" for value in np.median(results, axis=0)))
    theirs, ours = np.array(results)[:, 1:4], np.array(results)[:, 4:]
    alone, beside = (ours[:, :2] > theirs[:, :2]).sum(axis=0)
    print(f"gpkit is better on {alone} of {len(ours)} alone, and on {beside} beside the columns")
    shares = ours[:, 2] / theirs[:, 2]
    print(f"in {ours[:, 2].sum() / theirs[:, 2].sum():.3f} of the time, at most {shares.max():.3f}")


if __name__ == "__main__":
    main()
