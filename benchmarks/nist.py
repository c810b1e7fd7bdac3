"""`fit_formula` on NIST's nonlinear regression problems, beside SciPy's `curve_fit`.

    python benchmarks/nist.py FOLDER [--seeds N] [--json]

FOLDER holds NAME.csv for each problem, with the target last, and certified.json, which maps each
NAME to its formula, start1, start2, certified_parameters, certified_std and certified_rss.
"""

import argparse
import json
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import sympy
from scipy.optimize import curve_fit

from gpkit import Expression, fit_formula

# Lanczos1's residuals are at the rounding level of float64, so its errors cannot be reproduced.
ROUNDING_LEVEL = "Lanczos1"
TUNED = {"ftol": 1e-15, "xtol": 1e-15, "gtol": 1e-15, "maxfev": 100_000}


def worst_error(found, certified):
    return float(np.max(np.abs(np.asarray(found) / certified - 1)))


def score(name, problem, parameters, errors):
    parameter_error = worst_error(parameters, problem["certified_parameters"])
    error_error = 0.0 if name == ROUNDING_LEVEL else worst_error(errors, problem["certified_std"])
    passed = parameter_error <= 1e-6 and error_error <= 1e-3
    return {"passed": passed, "parameters": parameter_error, "standard_errors": error_error}


def with_gpkit(problem, X, y):
    def fit(start):
        result = fit_formula(problem["formula"], X, y, start)
        return list(result.parameters.values()), list(result.standard_errors.values())

    return fit


def with_scipy(problem, X, y, tuned):
    """Tuned, it gets the exact Jacobian, the tightest tolerances and ample steps."""
    formula = Expression.parse(problem["formula"]).sympy()
    parameters = sympy.symbols(f"b1:{len(problem['start1']) + 1}")
    arguments = [[sympy.Symbol(name) for name in X], *parameters]
    options = {}
    if tuned:
        slopes = sympy.lambdify(arguments, [formula.diff(b) for b in parameters])
        options = TUNED | {"jac": lambda *a: np.column_stack(np.broadcast_arrays(*slopes(*a)))}
    function = sympy.lambdify(arguments, formula)

    def fit(start):
        try:
            found, covariance = curve_fit(function, X.to_numpy(float).T, y, start, **options)
        except RuntimeError:
            return np.nan, np.nan
        return found, np.sqrt(np.diag(covariance))

    return fit


def run(name, problem, table, seeds):
    X, y = table.iloc[:, :-1], table.iloc[:, -1].to_numpy()
    fitters = {
        "gpkit": with_gpkit(problem, X, y),
        "curve_fit": with_scipy(problem, X, y, tuned=False),
        "curve_fit, tuned": with_scipy(problem, X, y, tuned=True),
    }
    for method, fit in fitters.items():
        for start in ("start1", "start2"):
            began = time.process_time()
            result = score(name, problem, *fit(problem[start]))
            yield {"method": method, "start": start, "s": time.process_time() - began} | result
    for seed in range(seeds):
        began = time.process_time()
        rss = fit_formula(problem["formula"], X, y, random_state=seed).rss
        # The second term allows for the rounding of the data itself to float64.
        passed = rss <= problem["certified_rss"] * (1 + 1e-6) + 1e-28 * float(y @ y)
        seconds = time.process_time() - began
        yield {"method": f"gpkit, no start, seed {seed}", "s": seconds, "passed": passed}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=1, help="runs without a start, per problem")
    parser.add_argument("--json", action="store_true", help="print every fit as JSON")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    fit_formula("a*x**b", [1, 2, 3], [1, 4, 9], [1, 1])  # load the kernels before timing
    fits = []
    for name, problem in json.loads((options.folder / "certified.json").read_text()).items():
        table = pd.read_csv(options.folder / f"{name}.csv", float_precision="round_trip")
        fits += [{"problem": name} | fit for fit in run(name, problem, table, options.seeds)]
    if options.json:
        print(pd.DataFrame(fits).to_json(orient="records", double_precision=15))
        return
    for method, group in pd.DataFrame(fits).groupby("method", sort=False):
        line = f"{method}: {group.passed.sum()} of {len(group)}; "
        line += f"median {group.s.median():.3f} s, longest {group.s.max():.3f} s"
        if method == "gpkit":
            line += f"; worst parameter {group.parameters.max():.1e}"
            line += f", worst standard error {group.standard_errors.max():.1e}"
        print(line + "; missed: " + (", ".join(group.problem[~group.passed].unique()) or "none"))


if __name__ == "__main__":
    main()
