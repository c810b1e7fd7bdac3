#!/usr/bin/env python3
"""Turn each stage of the search off in turn: ablation.py laws/textbook.json laws/practice.json

Runs have the default work budget, not a time limit, so the table repeats on a busy machine. A
proposer's work goes to the others; that of another stage is simply not done. Only the laws
that the whole search finds are run again, so the row for another seed shows the loss by chance.
"""

import argparse
import json
from contextlib import AbstractContextManager
from pathlib import Path
from unittest import mock

import numpy as np
import scoreboard
import sympy as sp

from gpkit import SymbolicRegressor
from gpkit.search import engine, exploration, registry
from gpkit.search.annealing.annealer import Annealer

WITHOUT_MOTIFS = [profile._replace(motif_rate=0.0) for profile in engine.ISLAND_PROFILES]
OTHER_STAGES = {
    "evolution": mock.patch.object(engine.IslandModel, "_send_to_solver", lambda self: None),
    "motifs": mock.patch.object(engine, "ISLAND_PROFILES", WITHOUT_MOTIFS),
    "annealing": mock.patch.object(Annealer, "list_due_indices", lambda self: range(0)),
    "relations": mock.patch.object(exploration, "run_scan", lambda *_: []),
}
UNUSED_PROPOSERS = ("standard models", "custom calls")  # under the settings here
CONTROL = "nothing, with another seed"
STAGES = [
    CONTROL,
    *dict.fromkeys(p.name for p in registry.PROPOSERS if p.name not in UNUSED_PROPOSERS),
    *OTHER_STAGES,
]


def disable_stage(name: str) -> AbstractContextManager[object]:
    remaining = [proposer for proposer in registry.PROPOSERS if proposer.name != name]
    return OTHER_STAGES.get(name) or mock.patch.object(registry, "PROPOSERS", remaining)


def find_laws(
    laws: list[scoreboard.Record], options: argparse.Namespace, seed: int = 0
) -> list[tuple[scoreboard.Record, int]]:
    """Return the laws found, each with the evaluations that its search used."""
    model = SymbolicRegressor(n_jobs=1, random_state=seed, standard_models=False)

    def fit_model(X: np.ndarray, y: np.ndarray, *_: float) -> list[sp.Expr]:
        return [model.fit(X, y).sympy()]

    scoreboard.METHODS[options.method] = fit_model
    found = (law for law in laws if scoreboard.score_law(law, options)["recovered"])
    return [(law, model.n_evaluations_) for law in found]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", type=Path, nargs="+")
    parser.add_argument("--every", type=int, default=1, help="take every n-th law")
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--noise", type=float, default=0)
    parser.add_argument("--only", nargs="+", choices=STAGES, default=STAGES)
    parser.set_defaults(method="budgeted", seconds=0, seed=0, decoys=0)
    options = parser.parse_args()
    laws = [law for suite in options.suites for law in json.loads(suite.read_text())]
    laws = laws[:: options.every]
    baseline = find_laws(laws, options)
    work = np.mean([count for _, count in baseline])
    print(f"every stage: {len(baseline)} of {len(laws)}, mean work {work:,.0f}", flush=True)
    for name in options.only:
        with disable_stage(name):
            found = find_laws([law for law, _ in baseline], options, int(name == CONTROL))
        work = np.mean([count for _, count in found])
        print(f"without {name}: {len(found)} of {len(baseline)}, mean work {work:,.0f}", flush=True)


if __name__ == "__main__":
    main()
