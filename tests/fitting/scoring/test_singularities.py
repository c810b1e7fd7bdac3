import numpy as np
import pytest

from gpkit import Expression
from gpkit.fitting.scoring.singularities import DomainCheck


def test_singularities_cost_more_the_nearer_they_are():
    X = np.random.default_rng(0).uniform(1, 4, (333, 2))
    check = DomainCheck(X, 3 * np.exp(-0.4 * X[:, 0]) * X[:, 1] + 2, len(X))
    texts = ["1/(x0 - 2.5)", "sqrt(4.5 - x0) + 3", "4 + 1/(x0 + 1)"]
    inside, near, distant = (check.compute_cost(Expression.parse(text).tree) for text in texts)
    assert inside > near > distant == 0


@pytest.mark.parametrize(("pole", "is_priced"), [(3.6, True), (4.4, False)])
def test_a_pole_within_one_range_of_the_data_is_priced(pole, is_priced):
    x = np.linspace(2, 3, 30)
    tree = Expression.parse(f"1/({pole} - x)", ["x"]).tree
    assert (DomainCheck(x[:, None], 1 / (pole - x), len(x)).compute_cost(tree) > 5) == is_priced
