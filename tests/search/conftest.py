import numpy as np
import pytest

from gpkit import DEFAULT_FUNCTIONS, Expression
from gpkit.fitting.dataset import Dataset
from gpkit.fitting.losses import Loss
from gpkit.search.problem import Problem
from gpkit.search.registry import PROPOSERS
from gpkit.search.solver.screening import admit_winners, screen_candidates
from gpkit.search.solver.solver import Solver


@pytest.fixture
def parse_tree():
    return lambda text: Expression.parse(text, [f"x{k}" for k in range(9)]).tree


@pytest.fixture
def create_problem(parse_tree):
    """Noise-free rows of a law, with every input between 1 and 3."""

    def create(law, feature_count=3, **options):
        X = np.random.default_rng(0).uniform(1, 3, (300, feature_count))
        y = Expression(parse_tree(law), range(9)).evaluate(
            np.pad(X, ((0, 0), (0, 9 - feature_count)))
        )
        return Problem(Dataset(X, y, np.ones(len(y))), Loss(), DEFAULT_FUNCTIONS, 45, **options)

    return create


@pytest.fixture
def create_solver(create_problem):
    def create(law, **options):
        solver = Solver(create_problem(law, **options), np.random.default_rng(0))
        solver.schedule.columns = solver.schedule.favoured_columns = solver.problem.varying_columns
        return solver

    return create


@pytest.fixture
def run_proposer(create_solver, parse_tree):
    """Run the proposers of one name, and no others. Return the solver."""

    def run(name, law, parent=None, call_count=1, **options):
        solver = create_solver(law, **options)
        evaluator = solver.evaluator
        if parent:
            solver.archive.add(parent := evaluator.score_fit(evaluator.fit(parse_tree(parent))))
        with np.errstate(all="ignore"):
            for proposer in [p for p in PROPOSERS if p.name == name] * call_count:
                forms = proposer.propose(solver.create_context(parent))
                winners = screen_candidates(evaluator, forms, 0.03, solver.is_noisy)
                admit_winners(evaluator, solver.archive, winners)
        return solver

    return run
