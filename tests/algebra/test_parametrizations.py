import numpy as np
import pytest

from gpkit import Expression
from gpkit.algebra.lowering import TreeBuilder
from gpkit.algebra.normal_form import Algebra
from gpkit.algebra.parametrizations import list_parametrizations
from gpkit.algebra.scale_invariance import count_free_numbers, free_scales

X = np.linspace(0.5, 3, 9)


def parse_form(text):
    return Algebra([0]).of_tree(Expression.parse(text, ["x"]).tree)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2.5*x + 5.5", "2.5*(x + 2.2)"),
        ("1.5*x/(x + 2.5)", "0.6*x/(1 + 0.4*x)"),
        ("1.5*sin(2.5*x + 0.25)", "1.5*sin(2.5*(x + 0.1))"),
        ("1.5/(1 + 7.389056*exp(-2.5*x))", "1.5/(1 + exp(2.5*(0.8 - x)))"),
    ],
)
def test_parametrizations_keep_the_values_and_the_count_of_constants(text, expected):
    original = Expression.parse(text, ["x"])
    form = parse_form(text.replace("(1 + 7", "(x/x + 7"))
    variants = [
        Expression(TreeBuilder().build(f), ["x"]) for f in list_parametrizations(Algebra([0]), form)
    ]
    assert expected in [variant.format() for variant in variants]
    for variant in variants:
        np.testing.assert_allclose(variant.evaluate(X), original.evaluate(X))
        assert len(variant.constants) == count_free_numbers(form)


@pytest.mark.parametrize(
    ("text", "count"), [("x", 1), ("exp(-x)", 2), ("x/(x/x + x)", 2), ("2.5*exp(0.7*x)", 2)]
)
def test_free_scales_adds_the_constants_that_other_units_need(text, count):
    assert count_free_numbers(free_scales(Algebra([0]), parse_form(text))) == count
