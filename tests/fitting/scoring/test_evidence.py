import numpy as np
import pytest

from gpkit import Expression
from gpkit.fitting.dataset import Dataset
from gpkit.fitting.losses import Loss
from gpkit.fitting.scoring.evidence import Evidence
from gpkit.fitting.scoring.prior import compute_structure_cost


def create_evidence(unit, row_count=12):
    y = unit * np.random.default_rng(0).normal(size=row_count)
    data = Dataset(np.arange(float(row_count))[:, None], y, np.ones(row_count))
    return Evidence.create(data, Loss(), y.var(), 1)


def test_scores_do_not_depend_on_the_unit_of_the_target():
    costs = [create_evidence(unit).compute_residual_cost(0.01 * unit**2, 3) for unit in (1, 1e9)]
    assert costs[0] == pytest.approx(costs[1])


def test_a_further_constant_must_lower_the_loss():
    evidence = create_evidence(1)
    assert evidence.compute_residual_cost(0.01, 3) > evidence.compute_residual_cost(0.01, 2)


def test_only_precise_data_confirms_a_simple_coefficient():
    evidence = create_evidence(1)
    assert evidence.can_confirm_coincidence(1e-6)
    assert not evidence.can_confirm_coincidence(1e-2)


@pytest.mark.parametrize(
    ("likely", "unlikely"),
    [("x**1.5", "x**9.5"), ("exp(x) + sin(x)", "exp(sin(x)) + x")],
)
def test_the_prior_prefers_usual_forms(likely, unlikely):
    costs = [compute_structure_cost(Expression.parse(t, ["x"]).tree, 1) for t in (likely, unlikely)]
    assert costs[0] < costs[1]
