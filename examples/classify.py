"""Find the boundary between two rings of points."""

import pandas as pd
from sklearn.datasets import make_circles
from sklearn.model_selection import train_test_split

from gpkit import SymbolicClassifier


def main(evaluations=None):
    points, is_inner = make_circles(400, noise=0.1, factor=0.5, random_state=0)
    X = pd.DataFrame(points, columns=["east", "north"])
    y = pd.Series(is_inner).map({0: "outer", 1: "inner"})
    X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
    model = SymbolicClassifier(max_evaluations=evaluations, random_state=0).fit(X_train, y_train)
    accuracy = model.score(X_test, y_test)
    print(f"log-odds of {model.classes_[1]} = {model.expressions_[0].format()}")
    print(f"accuracy on new rows: {accuracy:.3f}")
    return accuracy


if __name__ == "__main__":
    main()
