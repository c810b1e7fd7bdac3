import numpy as np
import pytest

from gpkit import DEFAULT_FUNCTIONS
from gpkit.search.library.templates import TARGET_TRANSFORMS, Trait, UnaryTemplate, list_templates

U = np.linspace(0.1, 0.9, 9)


@pytest.mark.parametrize(
    ("trait", "offset"), [(Trait.NEAR_IDENTITY, 0), (Trait.NEAR_ONE_PLUS_U, 1)]
)
def test_templates_have_the_expansion_that_their_trait_states(trait, offset):
    for template in list_templates(DEFAULT_FUNCTIONS, trait):
        assert (template.evaluate(1e-5 * U) - offset) / 1e-5 == pytest.approx(U, 1e-4), (
            template.text
        )


@pytest.mark.parametrize("template", TARGET_TRANSFORMS, ids=lambda template: template.text)
def test_a_target_transform_has_its_inverse_and_derivative(template):
    assert UnaryTemplate(template.inverse).evaluate(template.evaluate(U)) == pytest.approx(U)
    expected = (template.evaluate(U + 1e-6) - template.evaluate(U - 1e-6)) / 2e-6
    assert template.differentiate(U) == pytest.approx(expected)


def test_only_expressible_templates_are_listed():
    texts = {template.text for template in list_templates(["add", "mul"])}
    assert {"u**2", "1 + u"} <= texts and not texts & {"1/u", "sin(u)", "sqrt(u)"}


def test_each_feature_has_the_values_of_its_form(create_solver):
    solver = create_solver("x0")
    with np.errstate(all="ignore"):
        library = solver.get_library()
    assert (np.diff(library.costs) >= 0).all()
    for feature in range(0, len(library), 23):
        actual = solver.evaluator.evaluate(library.get_weighted_form(feature, 1.0))
        np.testing.assert_allclose(actual, library.get_values(feature), atol=1e-9)
