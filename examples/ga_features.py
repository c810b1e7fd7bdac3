"""Find the three columns that a target depends on."""

import numpy as np
from sklearn.linear_model import LinearRegression

from gpkit import GeneticFeatureSelector


def main(columns=20, evaluations=400):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, columns))
    y = 3 * X[:, 0] - 2 * X[:, 2] + X[:, 5] + rng.normal(scale=0.5, size=len(X))
    selector = GeneticFeatureSelector(
        LinearRegression(), cv=3, penalty=0.005, max_evaluations=evaluations, random_state=0
    ).fit(X, y)
    print(f"R² {selector.best_score_:.3f} with {selector.get_feature_names_out()}")
    return selector


if __name__ == "__main__":
    main()
