"""Each generator, alone, finds a law of its kind from the data."""

import numpy as np
import pytest

from gpkit.search.generators.enumeration import propose_enumerated_forms
from gpkit.search.generators.standard_models import propose_standard_models
from gpkit.search.proposer import Role
from gpkit.search.registry import PROPOSERS
from gpkit.search.solver.screening import admit_candidates

LAWS = {
    "linear models": "2.5*x0 - 1.7*x2 + 0.3",
    "power product": "2.5*x0**1.37/x1**2",
    "products": "x0**1.37*sin(x1)/(1 + x0*x2)",
    "sums": "x0*x1**2 - 3*x2/x0 + 2",
}


@pytest.mark.parametrize("name", LAWS)
def test_a_generator_finds_its_law(run_proposer, name):
    assert run_proposer(name, LAWS[name]).is_exact


@pytest.mark.parametrize("name", list(LAWS)[2:])
def test_the_initial_proposers_do_not_find_these_laws(run_proposer, name):
    assert not any(run_proposer(other, LAWS[name]).is_exact for other in list(LAWS)[:2])


def test_the_periodogram_finds_a_high_frequency(run_proposer):
    assert run_proposer("sinusoids", "3*sin(41.3*x1 + 1) + 2").is_exact


@pytest.mark.parametrize(
    "law",
    [
        "3*(exp(-0.4*x0) - exp(-2.5*x0))",
        "2*abs(x0 - 1.83) + x0 + 4",
        "5*x0/((0.7 + x0)*(1.9 + x1))",
    ],
)
def test_the_enumeration_finds_curves(create_solver, law):
    solver = create_solver(law, feature_count=2)
    with np.errstate(all="ignore"):
        forms = propose_enumerated_forms(solver.create_context())
        admit_candidates(solver.evaluator, solver.archive, forms)
    assert solver.is_exact


def test_every_generator_is_tested():
    names = {p.name for p in PROPOSERS if p.role in (Role.INITIAL, Role.GENERATOR)}
    assert names == {*LAWS, "sinusoids"}


def test_the_standard_models_find_a_curve_of_five_constants(create_solver):
    law = "0.4 + 3.1/(1 + (x0/1.7)**4.3)**0.6"
    solver = create_solver(law, feature_count=1, uses_standard_models=True)
    with np.errstate(all="ignore"):
        forms = propose_standard_models(solver.create_context())
        admit_candidates(solver.evaluator, solver.archive, forms)
    assert solver.is_exact
