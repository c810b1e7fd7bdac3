from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gpkit import ODERegressor, SymbolicClassifier, SymbolicRegressor, fit_formula


@pytest.fixture(scope="package")
def searched():
    """A search on columns with awkward names, in which rows 0 to 4 are gross outliers."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"<b>x</b>": rng.uniform(1, 3, 150), r"$\foo$ Δp": rng.uniform(1, 3, 150)})
    y = 2.37 * X.prod(axis=1) + rng.normal(0, 0.05, 150)
    y[:5] += 500
    model = SymbolicRegressor(max_evaluations=20_000, n_jobs=1, random_state=0)
    return model.fit(X, y), X, y.rename("rain_%")


@pytest.fixture(scope="package")
def grouped_search():
    """A search on four groups, whose labels Matplotlib and HTML would read as markup."""
    table = pd.read_csv(Path(__file__).parents[2] / "datasets" / "cooling.csv")
    labels = table["cup"].replace({"foam": r"$\foam$", "glass": "_glass", "paper": "<b>paper"})
    X, y = table[["time"]].assign(cup=labels), table["temperature"]
    model = SymbolicRegressor(group_column="cup", max_evaluations=8000, n_jobs=1, random_state=0)
    return model.fit(X, y), X, y


@pytest.fixture(scope="package")
def fit_groups():
    """A function that fits lines with a slope for each group and a shared intercept."""

    def fit_lines(group_count):
        codes, x = np.repeat(np.arange(group_count), 5), np.tile(np.arange(5.0), group_count)
        X = pd.DataFrame({"well": codes + 100, "x": x})
        y = (1 + codes) * x + 3 + np.random.default_rng(0).normal(0, 0.1, len(x))
        return fit_formula("a*x + b", X, y, group_column="well", per_group=["a"]), X, y

    return fit_lines


@pytest.fixture(scope="package")
def oscillator():
    """Two runs of x'' = -4*x, of which only the position is measured."""
    t, runs = np.tile(np.linspace(0, 3, 20), 2), np.repeat(["_low", "$high$"], 20)
    x = np.repeat([1, 2], 20) * np.cos(2 * t) + np.random.default_rng(0).normal(0, 0.01, 40)
    X = pd.DataFrame({"x": x})
    model = ODERegressor(2, equations=["x'' = -k*x"], start={"k": 3.5}, n_jobs=1, random_state=0)
    return model.fit(X, t, trajectory=runs), X, t, runs


@pytest.fixture(scope="package")
def fit_classifier():
    """A function that fits classes which depend on the sum of all inputs."""

    def fit_classes(column_count, class_count):
        rng = np.random.default_rng(0)
        X = rng.normal(size=(150, column_count))
        ranks = (X.sum(axis=1) + rng.normal(0, 0.3, 150)).argsort().argsort()
        y = np.array([r"$\a$", "<b>", "_c"])[ranks * class_count // 150]
        model = SymbolicClassifier(functions=["add", "mul"], max_evaluations=500, random_state=0)
        return model.set_params(n_jobs=1).fit(X, y), X, y

    return cache(fit_classes)
