import numpy as np

from gpkit import Expression, SymbolicRegressor
from gpkit.algebra.normal_form import var
from gpkit.constraints import registry as constraint_registry
from gpkit.constraints.interface import Constraint
from gpkit.search import registry
from gpkit.search.proposer import Proposer, Role
from gpkit.search.solver.refinement import refine_candidate

X = np.random.default_rng(0).uniform(1, 3, (100, 1))


def test_refinement_rounds_constants_and_drops_vanishing_terms(create_solver, parse_tree):
    evaluator = create_solver("2.731*x0**2/x1").evaluator
    form = evaluator.convert_to_form(parse_tree("2.0*x0**1.8*x1**-0.9 + 0.1*x2"))
    tree = refine_candidate(evaluator, form).tree
    assert Expression(tree, ["a", "b", "c"]).format() == "2.731*a**2/b"


def test_a_registered_proposer_is_called(monkeypatch):
    def propose_nested_sines(context):
        algebra, form = context.evaluator.algebra, var(0, 3)
        for _ in range(3):
            form = algebra.apply("sin", algebra.scale(form, 3))
        yield form

    proposer = Proposer("nested sines", Role.INITIAL, propose_nested_sines)
    monkeypatch.setattr(registry, "PROPOSERS", [*registry.PROPOSERS, proposer])
    y = np.sin(3 * np.sin(3 * np.sin(3 * X[:, 0] ** 3)))
    assert SymbolicRegressor(max_evaluations=1).fit(X, y).score(X, y) > 1 - 1e-12


def test_a_registered_constraint_is_enforced(monkeypatch):
    class OddSize(Constraint):
        def check(self, tree):
            return len(tree) % 2 == 1

    monkeypatch.setitem(constraint_registry.CONSTRAINT_READERS, ("odd",), lambda _: OddSize())
    model = SymbolicRegressor(constraints={"odd": True}, max_evaluations=5000, random_state=0)
    sizes = [member.size for member in model.fit(X, X[:, 0] ** 2).front_]
    assert len(sizes) > 1 and all(size % 2 for size in sizes)
