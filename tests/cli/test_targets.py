"""Several targets in one run, and model files that the commands cannot use."""

import io

import numpy as np
import pandas as pd
import pytest

from gpkit import SymbolicClassifier

FIT = "fit motion.csv --target momentum --target energy --max-evaluations 8000"


@pytest.fixture
def motion(gpkit):
    table = pd.DataFrame(np.random.default_rng(0).uniform(1, 3, (60, 2)), columns=["m", "v"])
    table = table.assign(momentum=table.m * table.v, energy=table.m * table.v**2 / 2)
    table.to_csv("motion.csv", index=False)
    return table


def test_each_target_gets_a_formula_in_the_inputs_alone(gpkit, motion):
    results = gpkit(f"{FIT} --json --out both.json").json["targets"]
    assert [(r["target"], r["formula"], r["features"]) for r in results] == [
        ("momentum", "m*v", ["m", "v"]),
        ("energy", "m*v**2/2", ["m", "v"]),
    ]
    assert "momentum = m*v" in (shown := gpkit("show both.json").out) and "energy = " in shown
    assert gpkit("show both.json --target energy --json").json["formula"] == "m*v**2/2"
    assert gpkit("export both.json --to sympy --target momentum").out == "m*v\n"
    assert "--target" in gpkit("export both.json --to c").error
    assert "Did you mean 'energy'" in gpkit("show both.json --target enrgy").error


def test_predict_adds_a_column_for_each(gpkit, motion):
    gpkit(f"{FIT} --out both.json")
    motion[["v", "m"]].to_csv("new.csv", index=False)
    predicted = pd.read_csv(io.StringIO(gpkit("predict both.json new.csv").out))
    assert list(predicted)[2:] == ["momentum_predicted", "energy_predicted", "outside_range"]
    assert predicted.energy_predicted.to_numpy() == pytest.approx(motion.energy)


def test_a_checkpoint_of_several_targets_resumes(gpkit, motion):
    first = gpkit(f"{FIT} --checkpoint run.json --json").json
    assert gpkit(f"{FIT} --resume run.json --json").json == first


@pytest.mark.parametrize("option", ["--report r.html", "--index 0", "--method classic"])
def test_what_needs_one_target_is_refused(gpkit, motion, option):
    assert "one --target" in gpkit(f"{FIT} {option}").error


@pytest.mark.parametrize("command", ["show {}", "export {} --to c", "predict {} motion.csv"])
def test_a_classifiers_file_is_refused_by_name(gpkit, motion, command):
    fitted = SymbolicClassifier(max_evaluations=1).fit(motion[["m", "v"]], motion.energy > 4)
    fitted.save("classifier.json")
    assert "SymbolicClassifier" in gpkit(command.format("classifier.json")).error
