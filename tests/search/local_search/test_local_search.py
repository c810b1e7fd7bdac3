"""Each local proposer, alone, reaches a law from a parent that fitting cannot make exact."""

import pytest

from gpkit.constraints.custom_operators import split_functions
from gpkit.search.proposer import Role
from gpkit.search.registry import PROPOSERS

LAWS_AND_PARENTS = {
    "insertion": ("exp(x0/x1 + 0.02*x2**2)", "2.0*exp(1.0*x0/x1)"),
    "relaxed insertion": ("x0**1.4*x1**0.7 + 2*x2**2.2", "1.0*x0*x1"),
    "reshaping": ("x2*tanh(0.8*x0/x1)/(1 + x2)", "1.0*x2/((1 + x2)*(0.5 + x1/x0))"),
    "relaxation": ("x0**1.3*exp(-0.5*x1**1.6)", "1.0*x0*exp(-1.0*x1)"),
    "wrappers": ("tanh(0.2*x0*x1) + x2", "0.1*x0*x1 + 1.0*x2"),
    "sinusoids": ("x0**2*(1 + 0.2*sin(17*x1))", "1.0*x0**2"),
    "first-order swaps": ("x0/sqrt(1 - 0.05*x1*x2)", "1.0*x0*exp(0.02*x1*x2)"),
}


@pytest.mark.parametrize("name", LAWS_AND_PARENTS)
def test_a_local_proposer_reaches_its_law(run_proposer, name):
    law, parent = LAWS_AND_PARENTS[name]
    assert not run_proposer(None, law, parent).is_exact
    assert run_proposer(name, law, parent, call_count=4).is_exact


@pytest.mark.parametrize("term", ["(x3 - 2)*(x7 - 2)", "(x2 - 2)*(x5 - 2)*(x8 - 2)"])
def test_interactions_are_found_among_unused_columns(run_proposer, term):
    law = f"4*x0 + {term}"
    assert run_proposer("interactions", law, "4.5*x0", feature_count=9).is_exact


def test_rewriting_shortens_an_exact_formula(run_proposer):
    law, parent = "sin(x0)*exp(x1)*(x2 + x0)", "sin(x0)*exp(x1)*x2 + sin(x0)*exp(x1)*x0"
    best = run_proposer("rewriting", law, parent).archive.best
    assert best.loss < 1e-25 and len(best.tree) == 9


def test_custom_calls_fit_the_arguments_of_a_defined_operator(run_proposer):
    _, operators = split_functions(["add", "step(u) = 1/(1 + exp(-u))"])
    law = "3*x0/(1 + exp(-(4*x1 - 7))) + 1"
    assert run_proposer("custom calls", law, "1.0", 4, custom_operators=operators).is_exact


def test_every_local_proposer_is_tested():
    names = {
        p.name for p in PROPOSERS if p.role not in (Role.INITIAL, Role.ENUMERATION, Role.GENERATOR)
    }
    assert names == {*LAWS_AND_PARENTS, "interactions", "rewriting", "custom calls"}
