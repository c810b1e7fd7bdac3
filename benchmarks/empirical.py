#!/usr/bin/env python3
"""Look for the known laws in small historical tables: empirical.py DATA/empirical

The judge compares forms on points spread over each table's range, with constants refitted.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd
import sympy as sp
from judge import columns, evaluate, recovers

from gpkit import SymbolicRegressor


def points(X: np.ndarray, law: sp.Expr) -> np.ndarray:
    """Mix the rows' values, and fill the gaps between them."""
    rng = np.random.default_rng(0)
    mixed = np.column_stack([np.quantile(column, rng.random(5000)) for column in X.T])
    values = evaluate(law, mixed)
    return mixed[np.isfinite(values) & (values != 0)][:1000]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    on_front = chosen = 0
    laws = json.loads((options.folder / "laws.json").read_text())
    for name, entry in laws.items():
        table = pd.read_csv(options.folder / f"{name}.csv")
        X, y = table.iloc[:, :-1].to_numpy(float), table.iloc[:, -1]
        symbols = dict(zip(table.columns[:-1], columns(X.shape[1]), strict=True))
        law = sp.parse_expr(entry["formula"], local_dict=symbols)
        model = SymbolicRegressor(n_jobs=1, random_state=options.seed).fit(X, y)
        hits = [recovers(model.sympy(k), law, points(X, law)) for k in range(len(model.front_))]
        on_front, chosen = on_front + any(hits), chosen + hits[model.front_.chosen]
        verdict = "chosen" if hits[model.front_.chosen] else "on front" if any(hits) else "missed"
        print(f"{name:18} {verdict:9} {model.expression().format()}", flush=True)
    print(f"{len(laws)} tables: on the front {on_front}, chosen {chosen}")


if __name__ == "__main__":
    main()
