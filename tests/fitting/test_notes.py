import numpy as np
import pytest

from gpkit.expression import Expression
from gpkit.fitting.alternatives import Alternative
from gpkit.fitting.dataset import Table
from gpkit.fitting.notes import describe_accuracy, describe_alternatives, describe_identifiers
from gpkit.fitting.validation import Validation


def test_rivals_are_named_only_if_no_form_is_clearly_ahead():
    line, root = Expression.parse("2*x"), Expression.parse("sqrt(x)")
    [note] = describe_alternatives([Alternative(line, 0.55), Alternative(root, 0.4)])
    assert note == "No form is clearly ahead: 2*x (55%) competes with sqrt(x) (40%)."
    assert not list(describe_alternatives([Alternative(line, 0.9), Alternative(root, 0.1)]))


@pytest.mark.parametrize(("text", "baseline"), [("x**2", "A straight line"), ("x*z", "ridge")])
@pytest.mark.parametrize("linear_error", [1.01, 2.0])
def test_a_linear_model_that_does_as_well_is_noted(text, baseline, linear_error):
    validation = Validation(1.0, 0.9, linear_error, 0.8)
    notes = " ".join(describe_accuracy(Expression.parse(text), 100, validation, 2))
    assert (baseline in notes) == (linear_error < 2)
    assert "excluding 2 outliers" in notes


@pytest.mark.parametrize(
    ("name", "levels", "effects", "is_identifier"),
    [
        ("Tree", [1, 2, 3, 4, 5], [0, 3, -1, 4, 1], True),
        ("subject", [308, 309, 330, 331, 340], [0, 1, 2, 3, 4], True),
        ("dose", [1, 2, 3, 4, 5], [0, 2, 3, 2, 1], False),
        ("acid", [10, 20, 30, 40, 50], [0, 3, -1, 4, 1], False),
    ],
)
def test_integer_identifiers_are_noted(name, levels, effects, is_identifier):
    X = np.column_stack([np.repeat(levels, 6), np.tile(np.arange(6.0), 5)])
    table = Table(X, np.repeat(effects, 6) + X[:, 1], np.ones(30), names=(name, "age"))
    notes = list(describe_identifiers(table))
    assert [note.split()[0] for note in notes] == [repr(name)] * is_identifier
