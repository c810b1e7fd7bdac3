import math
import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpkit.expression import Expression
from gpkit.expression.parser import MAX_LENGTH, MAX_NESTING


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-x**2", -9),
        ("-2^2 + x", -1),
        ("2**-x*4", 0.5),
        ("2**x**2", 512),
        ("x - 2 - 1", 0),
        ("12/x/2*3", 6),
        ("+x - -x", 6),
        ("x*-x", -9),
        ("1 + x < 2*x", 1),
        ("ln(x) + log10(1000) + log2(8)", math.log(3) + 6),
        ("arctan(x) - ATAN (x) + cos(pi)", -1),
        ("max(1, x, 2) + Abs(-x)", 6),
        ("and(x, 1) + not_(x) + where(x - 4, 10, 20)", 21),
        (".5e1 − 2. × x", -1),
        ("'x' + \"x\" +\n`x`", 9),
    ],
)
def test_reads_as_python_does(text, value):
    assert Expression.parse(text, ["x"]).evaluate([3.0])[0] == pytest.approx(value)


def test_whole_numbers_are_exact_and_others_adjustable():
    expression = Expression.parse("-2.5*x**(3/2)/(4*pi) + 1e3")
    assert (expression.constants, expression.size) == ((-2.5, 1000.0), 9)


def test_names_are_found_in_the_text():
    assert Expression.parse("v*'it''s' + E + v").names == ("v", "it's", "E")
    assert Expression.parse("x2 - x0").names == ("x0", "x1", "x2")
    assert Expression.parse("x1").evaluate([[1, 2, 3]]) == 2


def test_columns_may_share_names_with_functions_and_pi():
    expression = Expression.parse("max(max, 'pi')*pi", ["max", "pi"])
    assert str(expression) == "max(max_, pi_)*pi"
    assert expression.evaluate([[1, 2]]) == 2 * math.pi


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" ", "empty"),
        (None, "must be text"),
        ("2x", "character 2: expected an operator, but found 'x'. Write *"),
        ("y = x", "right-hand side"),
        ("x +", "found the end"),
        ("(x", "character 1: this '(' is never closed"),
        ("x)", "closes nothing"),
        ("'x", "quote is never closed"),
        ("1,5*x", "Write decimals as 1.5"),
        ("sinn(x)", "Did you mean sin"),
        ("sin(x, x)", "takes 1 argument, not 2"),
        ("min(x)", "takes 2 arguments, not 1"),
        ("0 < x < 1", "cannot be chained"),
        ("1e999", "too large"),
        ("x + z", "no column 'z'"),
        ("__import__('os').getcwd()", "not a known function"),
        ("x.real", "expected an operator"),
        pytest.param("x" + "+x" * MAX_LENGTH, "limit is 100,000", id="long"),
        pytest.param("(" * (MAX_NESTING + 1) + "x", "limit of 2,000", id="brackets"),
        pytest.param("-" * (MAX_NESTING + 1) + "x", "limit of 2,000", id="signs"),
    ],
)
def test_mistakes_are_explained(text, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        Expression.parse(text, ["x", "y"])


def test_formulas_at_the_limits_work():
    terms = MAX_LENGTH // 2
    assert Expression.parse("+".join("x" * terms)).evaluate([1.0]) == terms
    assert Expression.parse("abs(" * MAX_NESTING + "x" + ")" * MAX_NESTING).evaluate([-1]) == 1


def is_read(text):
    """Either a ValueError that explains itself, or a formula that survives printing."""
    try:
        expression = Expression.parse(text)
    except ValueError as error:
        assert re.match("Cannot read the formula at character|The formula is empty", str(error))
        return False
    assert str(Expression.parse(str(expression), expression.names)) == str(expression)
    assert expression.format() and expression.latex() and expression.export("sympy")
    return True


@given(st.text())
def test_any_text(text):
    is_read(text)


def test_fuzzing_with_the_words_of_formulas():
    values = "x y0 1 0 2 3 .5 1e308 1e-320 pi inf nan 'a' ² ٣ Δ ( ( sqrt( min( pdiv( log10( - - é("
    signs = "+ - * * / / ** ^ ) ) ) , < == = ' \0"
    rng, read = random.Random(0), 0
    for _ in range(6000):
        words = [rng.choice(values.split())]
        for _ in range(rng.randrange(9)):
            wants_sign = words[-1][-1] not in "+-*/^(,<=" and rng.random() < 0.97
            words.append(rng.choice((signs if wants_sign else values).split()))
        read += is_read("".join(words))
    assert 500 < read < 5500
