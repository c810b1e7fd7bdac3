"""The speed of `fit_formula` beside SciPy's `curve_fit` and lmfit, on generated tables.

    python benchmarks/given_forms.py [--seconds S] [--only WORD]

Every method gets the same start and returns standard errors. The others also get an analytic
Jacobian, and groups in the layout that suits them. Times are the least CPU time of repeated fits.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import lmfit
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import curve_fit, least_squares
from threadpoolctl import threadpool_limits

from gpkit import fit_formula
from gpkit.trees.nodes import Floats

MAX_DENSE_GROUP_COUNT = 100  # the cost of a dense Jacobian is cubic in the number of groups
RSS_TOLERANCE = 1e-6


type Methods = dict[str, Callable[[], float]]


class Model(NamedTuple):
    formula: str
    evaluate: Callable
    differentiate: Callable  # returns a row for each parameter
    truth: dict[str, float]


def differentiate_saturation(x: Floats, V: float, K: float) -> Floats:
    share = x / (K + x)
    return np.array([share, -V * share / (K + x)])


def differentiate_peak(x: Floats, A: float, m: float, w: float, c: float) -> Floats:
    z = (x - m) / w
    shape = np.exp(-z * z / 2)
    slope = A / w * shape * z
    return np.array([shape, slope, slope * z, np.ones(len(x))])


SATURATION = Model(
    "V*x/(K + x)", lambda x, V, K: V * x / (K + x), differentiate_saturation, {"V": 10, "K": 2}
)
PEAK = Model(
    "A*exp(-((x - m)/w)**2/2) + c",
    lambda x, A, m, w, c: A * np.exp(-(((x - m) / w) ** 2) / 2) + c,
    differentiate_peak,
    {"A": 10, "m": 5, "w": 1.5, "c": 1},
)
# The name, model, number of groups, rows in each, and whether the groups share K.
CASES = [
    ("saturation, 20 rows", SATURATION, 1, 20, False),
    ("peak, 1,000 rows", PEAK, 1, 1000, False),
    ("peak, 100,000 rows", PEAK, 1, 100_000, False),
    ("saturation, 100 groups", SATURATION, 100, 20, False),
    ("saturation, 1,000 groups", SATURATION, 1000, 20, False),
    ("peak, 1,000 groups", PEAK, 1000, 20, False),
    ("shared K, 100 groups", SATURATION, 100, 20, True),
    ("shared K, 1,000 groups", SATURATION, 1000, 20, True),
]


def create_parameters(start: Sequence[float]) -> lmfit.Parameters:
    return lmfit.create_params(**{f"p{index}": value for index, value in enumerate(start)})


def fit_with_scipy(model: Model, x: Floats, y: Floats, start: Sequence[float]) -> float:
    options = {"jac": model.differentiate, "col_deriv": True, "check_finite": False}
    *_, details, _, _ = curve_fit(model.evaluate, x, y, start, full_output=True, **options)
    return details["fvec"] @ details["fvec"]


def fit_with_lmfit(model: Model, x: Floats, y: Floats, start: Sequence[float]) -> float:
    return lmfit.minimize(
        lambda values: model.evaluate(x, *values.valuesdict().values()) - y,
        create_parameters(start),
        Dfun=lambda values: model.differentiate(x, *values.valuesdict().values()),
        col_deriv=True,
    ).chisqr


def create_joint_model(model: Model, codes: NDArray[np.intp], is_sparse: bool = False) -> Model:
    """The first parameter for each group, followed by the shared ones."""
    count, rows = codes.max() + 1, np.arange(len(codes))

    def evaluate(x: Floats, *values: float) -> Floats:
        return model.evaluate(x, np.array(values[:count])[codes], *values[count:])

    def differentiate(x: Floats, *values: float) -> Floats | sparse.sparray:
        own, *shared = model.differentiate(x, np.array(values[:count])[codes], *values[count:])
        if is_sparse:
            return sparse.vstack([sparse.csr_array((own, (codes, rows))), np.array(shared)])
        jacobian = np.zeros((len(values), len(x)))
        jacobian[codes, rows], jacobian[count:] = own, shared
        return jacobian

    return model._replace(evaluate=evaluate, differentiate=differentiate)


def fit_with_sparse_scipy(model: Model, x: Floats, y: Floats, start: Sequence[float]) -> float:
    result = least_squares(
        lambda values: model.evaluate(x, *values) - y,
        start,
        lambda values: model.differentiate(x, *values).T,
        x_scale="jac",
    )
    np.linalg.inv((result.jac.T @ result.jac).toarray())
    return 2 * result.cost


def create_methods(model: Model, group_count: int, row_count: int, is_shared: bool) -> Methods:
    """Return a function for each method, which fits and returns the sum of squares."""
    rng, codes = np.random.default_rng(0), np.repeat(np.arange(group_count), row_count)
    x, truth = np.tile(np.linspace(0.2, 10, row_count), group_count), [*model.truth.values()]
    amplitudes = truth[0] * rng.uniform(0.7, 1.3, group_count)
    y = model.evaluate(x, amplitudes[codes], *truth[1:]) + 0.2 * rng.normal(size=len(x))
    start = [1.2 * value for value in truth]
    table, per_group = pd.DataFrame({"x": x, "group": codes}), [*model.truth][:1]

    def fit_with_gpkit(start: Sequence[float] | None) -> float:
        if group_count == 1:
            return fit_formula(model.formula, x, y, start).rss
        options = {"group_column": "group", "per_group": per_group if is_shared else None}
        fit = fit_formula(model.formula, table, y, start, **options)
        assert len(fit.group_parameters) == group_count
        return fit.rss

    methods = {"gpkit": lambda: fit_with_gpkit(start), "no start": lambda: fit_with_gpkit(None)}
    fitters = {"curve_fit": fit_with_scipy, "lmfit": fit_with_lmfit}
    if not is_shared:
        groups = list(zip(np.split(x, group_count), np.split(y, group_count), strict=True))
        return methods | {
            name: lambda fit=fit: sum(fit(model, *group, start) for group in groups)
            for name, fit in fitters.items()
        }
    flat = start[:1] * group_count + start[1:]
    dense, joint = create_joint_model(model, codes), create_joint_model(model, codes, True)
    if group_count <= MAX_DENSE_GROUP_COUNT:
        methods |= {name: lambda fit=fit: fit(dense, x, y, flat) for name, fit in fitters.items()}
    return methods | {"sparse least_squares": lambda: fit_with_sparse_scipy(joint, x, y, flat)}


def measure_methods(methods: Methods, seconds: float) -> dict[str, float]:
    """Alternate between the methods, so that a change in the machine's load affects all alike."""
    rss = {name: fit() for name, fit in methods.items()}
    if failed := [name for name in rss if rss[name] > min(rss.values()) * (1 + RSS_TOLERANCE)]:
        raise RuntimeError(f"These methods missed the minimum: {failed}")
    times = {name: [] for name in methods}
    while pending := [name for name, own in times.items() if sum(own) < seconds or len(own) < 3]:
        for name in pending:
            started = time.process_time()
            methods[name]()
            times[name].append(time.process_time() - started)
    return {name: min(own) for name, own in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=0.3, help="for each method on each table")
    parser.add_argument("--only", default="", help="run the tables whose name holds this word")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    for name, *case in (case for case in CASES if options.only in case[0]):
        times = measure_methods(create_methods(*case), options.seconds)
        cells = [f"{key} {1e3 * t:.2f} ms ({t / times['gpkit']:.2f}x)" for key, t in times.items()]
        print(f"{name}: {'; '.join(cells)}", flush=True)


if __name__ == "__main__":
    main()
