import json
import re
from pathlib import Path

import numpy as np
import pytest

import gpkit
from gpkit.search.checkpoint_migrations import STATE_VERSION

ROOT = Path(__file__).parents[2]


def test_a_version_1_checkpoint_resumes_with_all_of_its_formulas():
    path, table = (
        ROOT / "tests/estimators/models/other_kinds/checkpoint.json",
        ROOT / "datasets/enzyme.csv",
    )
    old, table = json.loads(path.read_text())["search_state"], gpkit.read_table(table)
    model = gpkit.load(path)
    old_front = model.front_
    model.set_params(warm_start=True, max_evaluations=5001).fit(table[["substrate"]], table["rate"])
    new = model.search_state_
    assert new["version"] == STATE_VERSION and model.n_evaluations_ == 5005

    def list_trees(entries):
        """Without the values of fitted constants, which a resumed search may refine."""
        return {re.sub(r"(^| )-?\d\S*", " c", candidate[0]) for candidate, *_ in entries}

    assert list_trees(old["solver"]["entries"]) <= list_trees(new["solver"]["entries"])
    kept = np.isin(
        [text for _, text in old["islands"][0]["trees"]], [t for _, t in new["islands"][0]["trees"]]
    )
    assert kept.all()
    assert model.front_.pick().loss == pytest.approx(old_front.pick().loss)


def test_a_version_2_checkpoint_resumes_with_its_annealing_pool():
    path = ROOT / "tests/estimators/models/other_kinds/checkpoint_state_2.json"
    old, model = json.loads(path.read_text())["search_state"], gpkit.load(path)
    X = np.random.default_rng(0).uniform(1, 3, (60, 2))
    y = X[:, 0] * np.i0(3 * X[:, 1] / X[:, 0]) + np.sinc(X[:, 0] * X[:, 1])
    new = model.set_params(warm_start=True, max_evaluations=48_001).fit(X, y).search_state_
    assert (old["version"], new["version"], model.n_evaluations_) == (2, STATE_VERSION, 48_008)
    assert old["annealer"]["pool"] == new["exploration"]["annealer"]["pool"] != []
    assert old["annealer"]["solver_trees"] == new["exploration"]["snapshot"][0]
    assert old["solver"]["entries"][0][0] == new["solver"]["entries"][0][0]
