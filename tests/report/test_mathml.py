from xml.etree import ElementTree

import pytest

from gpkit import Expression
from gpkit.operators.table import OPERATORS
from gpkit.report.mathml import typeset


def parsed(formula):
    root = ElementTree.fromstring(str(typeset(formula)).replace("<wbr>", ""))
    for element in root.iter():  # a browser silently drops text outside these three
        assert not element.tail
        assert not element.text or element.tag in ("mi", "mn", "mo")
        assert element.tag not in ("mfrac", "msup", "msub") or len(element) == 2
    return root


def reading(element):
    parts = [reading(child) for child in element]
    shapes = {"mfrac": "{{{}}}/{{{}}}", "msup": "{}^{{{}}}", "msub": "{}_{}", "msqrt": "√{{{}}}"}
    return (
        shapes[element.tag].format(*parts)
        if element.tag in shapes
        else (element.text or "".join(parts))
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a - (b - c)", "a−(b−c)"),
        ("a + (-b + c)", "a−b+c"),
        ("-(a + b)*c", "−(a+b)c"),
        ("1/(a - b)", "{1}/{a−b}"),
        ("(-a)**(b - 1.5)", "(−a)^{b−1.5}"),
        ("6.67e-11*m1*sqrt(r + 1.5)", "6.67×10^{−11}m_1√{r+1.5}"),
        ("2.5*(3.5*x)", "2.5⋅3.5x"),
        ("mass*speed", "mass⋅speed"),
        ("(a <= b) + abs(-a)", "[a≤b]+|−a|"),
        ('"a - b" - "<i>-1 + &amp;"', "a - b−<i>-1 + &amp;"),
        ('"1" + x', "‘1’+x"),
    ],
)
def test_formulas_read_as_written(text, expected):
    assert reading(parsed(Expression.parse(text))) == expected


@pytest.mark.parametrize("operator", OPERATORS, ids=lambda operator: operator.name)
def test_every_operator_typesets_all_its_arguments(operator):
    formula = Expression.from_postfix("$0 -2.5 add " * operator.arity + operator.name, ["Q"])
    assert reading(parsed(formula)).count("Q−2.5") == operator.arity


def test_a_long_sum_breaks_between_terms_and_a_wide_term_is_plain_text():
    terms = " + ".join(["1.234*sin(x)"] * 20)
    assert len(parsed(Expression.parse(terms))) == 20
    assert typeset(Expression.parse(f'exp({terms})*"<b>"')).endswith("&lt;b&gt;&#34;</code>")
