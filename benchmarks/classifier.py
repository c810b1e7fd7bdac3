"""Five-fold accuracy of SymbolicClassifier, logistic regression and gplearn's classifier.

python benchmarks/classifier.py [TABLE ...] [--methods gpkit logistic gplearn]
"""

import argparse
import time

import numpy as np
from gplearn.genetic import SymbolicClassifier as PeerClassifier
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gpkit


def xor():
    X = np.random.default_rng(0).uniform(-1, 1, (400, 2))
    return X, (X[:, 0] > 0) ^ (X[:, 1] > 0)


TABLES = {
    "iris": lambda: datasets.load_iris(return_X_y=True),
    "wine": lambda: datasets.load_wine(return_X_y=True),
    "breast_cancer": lambda: datasets.load_breast_cancer(return_X_y=True),
    "digits": lambda: datasets.load_digits(return_X_y=True),
    "circles": lambda: datasets.make_circles(400, noise=0.1, factor=0.5, random_state=0),
    "xor": xor,
    "moons": lambda: datasets.make_moons(400, noise=0.2, random_state=0),
}


def models(options):
    # gplearn takes two classes only. Its manual scales the columns and sets this parsimony.
    peer = PeerClassifier(
        generations=options.generations, parsimony_coefficient=0.01, random_state=0
    )
    return {
        "gpkit": gpkit.SymbolicClassifier(
            max_evaluations=options.evaluations, n_jobs=1, random_state=0
        ),
        "logistic": make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
        "gplearn": make_pipeline(StandardScaler(), OneVsRestClassifier(peer)),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES))
    parser.add_argument("--methods", nargs="+", default=["gpkit", "logistic", "gplearn"])
    parser.add_argument("--evaluations", type=int, help="gpkit's budget")
    parser.add_argument("--generations", type=int, default=20, help="gplearn's")
    parser.add_argument("--seed", type=int, default=0, help="for the folds")
    options = parser.parse_args()
    gpkit.SymbolicClassifier(max_evaluations=20_000).fit(*xor())  # compiles
    folds = StratifiedKFold(5, shuffle=True, random_state=options.seed)
    for name in options.tables:
        for method in options.methods:
            started = time.process_time()
            found = cross_validate(
                models(options)[method], *TABLES[name](), cv=folds, return_estimator=True
            )
            line = f"{name:14} {method:9} {found['test_score'].mean():.3f}"
            line += f" {(time.process_time() - started) / 5:6.2f} s a fit"
            if method == "gpkit":
                sizes = [f.size for model in found["estimator"] for f in model.expressions_]
                line += f", median size {np.median(sizes):g}"
            print(line, flush=True)


if __name__ == "__main__":
    main()
