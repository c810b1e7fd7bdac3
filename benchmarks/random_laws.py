#!/usr/bin/env python3
"""Write a suite of random formulas, with inner constants and varied ranges, for the scoreboard.

    random_laws.py --count 60 --seed 1 > random.json
    scoreboard.py gpkit random.json

A formula is kept if it is finite over its ranges and every part of it matters.
"""

import argparse
import json

import numpy as np
import sympy as sp
from judge import columns, evaluate, size
from scoreboard import sample

UNARY = [
    lambda u, c: sp.exp(-c * u),
    lambda u, c: sp.sin(3 * c * u),
    lambda u, c: sp.cos(3 * c * u),
    lambda u, c: sp.log(1 + 3 * c * u),
    lambda u, c: sp.sqrt(1 + c * u),
    lambda u, c: 1 / (1 + 2 * c * u),
    lambda u, c: sp.tanh(c * u),
    lambda u, c: u**2,
]


def random_variable(name: str, rng: np.random.Generator) -> dict:
    unit = float(10.0 ** rng.choice([0, 0, 0, 1, -1, 2, -3, 5]))
    low, high, log = [(1, 5, False), (0.1, 3, False), (-2, 2, False), (0.1, 10, True)][
        rng.choice(4, p=[0.35, 0.3, 0.15, 0.2])
    ]
    return {"name": name, "low": low * unit, "high": high * unit, "log": log}


def random_formula(leaves: list[sp.Symbol], X: np.ndarray, rng: np.random.Generator) -> sp.Expr:
    """Use each leaf once. Constants bring each part to about the size of its neighbour."""

    def near_unit(part: sp.Expr) -> sp.Float:
        typical = np.nan_to_num(np.median(np.abs(evaluate(part, X))), nan=1, posinf=1) or 1
        return sp.Float(f"{rng.uniform(0.4, 1.6) / typical:.3g}")

    if len(leaves) == 1:
        formula = leaves[0]
    else:
        cut = rng.integers(1, len(leaves))
        a, b = random_formula(leaves[:cut], X, rng), random_formula(leaves[cut:], X, rng)
        ratio = sp.Float(f"{float(near_unit(b) / near_unit(a)):.3g}")
        formula = [a * b, a / b, a + ratio * b, a - ratio * b][
            rng.choice(4, p=[0.4, 0.2, 0.3, 0.1])
        ]
    if rng.random() < 0.3:
        formula = UNARY[rng.integers(len(UNARY))](formula, near_unit(formula))
    elif rng.random() < 0.05:
        formula = formula ** sp.Float(f"{rng.uniform(0.2, 2.8):.2f}")
    return formula


def is_fair(formula: sp.Expr, X: np.ndarray) -> bool:
    y = evaluate(formula, X)
    if not np.isfinite(y).all() or not 6 <= size(formula) <= 24:
        return False
    tame = np.abs(y).max() < 1e3 * np.median(np.abs(y)) and y.std() > 0.05 * np.abs(y).mean()
    moved = [np.where(np.arange(X.shape[1]) == k, X[::-1], X) for k in range(X.shape[1])]
    return tame and all((evaluate(formula, other) - y).std() > 0.05 * y.std() for other in moved)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=60)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, laws = np.random.default_rng(options.seed), []
    while len(laws) < options.count:
        symbols = columns(1 + len(laws) % 4)
        variables = [random_variable(symbol.name, rng) for symbol in symbols]
        X = np.column_stack([sample(variable, 2000, rng) for variable in variables])
        leaves = [*symbols, *rng.choice(symbols, rng.integers(0, 3))]
        formula = random_formula(list(rng.permutation(leaves)), X, rng)
        if is_fair(formula, X):
            laws.append(
                {"name": f"random_{len(laws)}", "formula": str(formula), "variables": variables}
            )
    print("[\n" + ",\n".join(map(json.dumps, laws)) + "\n]")


if __name__ == "__main__":
    main()
