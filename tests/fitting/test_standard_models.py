from pathlib import Path

import numpy as np
import pytest

from gpkit import STANDARD_MODELS, Expression, fit_formula
from gpkit.fitting.standard_models import fit_starting_forms, identify_standard_model
from gpkit.fitting.standard_models.forms import apply_symmetries, get_standard_form

X = np.linspace(0.2, 10, 30)
# The range of typical values for each start hint, on X.
RANGES = {
    "scale": (1, 5),
    "width": (0.8, 3),
    "rate": (0.2, 1.5),
    "inverse_scale": (0.3, 1),
    "power": (1.2, 3),
    "inverse_power": (0.3, 1),
    "fraction": (0.2, 0.8),
    "ratio": (5, 100),
    "energy": (20, 80),
    "period": (1, 6),
    "position": (3, 7),
    "origin": (-2, 0),
    "phase": (-3, 3),
    "linear": (1, 9),
}


def create_example(name, seed=0):
    """Return inputs, conventional parameter values, and the model's expression with them."""
    model, rng = STANDARD_MODELS[name], np.random.default_rng(seed)
    hints = [model.start_hints.get(key, "linear") for key in model.parameters]
    values = np.array([rng.uniform(*RANGES[hint.removeprefix("signed_")]) for hint in hints])
    values = apply_symmetries(name, values[None])[0]
    tree, parameter_map, _ = get_standard_form(name)
    expression = Expression(tree, ["x"]).with_constants(values[parameter_map.indices])
    return X / 12 if name == "bet" else X, values, expression


@pytest.mark.parametrize("name", STANDARD_MODELS)
def test_record_is_consistent_and_symmetries_keep_the_curve(name):
    model, (x, values, _) = STANDARD_MODELS[name], create_example(name)
    formula = Expression.parse(model.formula)
    assert set(formula.names) == {"x", *model.parameters}
    is_linear = get_standard_form(name).is_linear
    assert [key not in model.start_hints for key in model.parameters] == is_linear.tolist()
    rows = values * np.random.default_rng(0).choice([-3, -1, 1, 3], (8, len(values)))
    for before, after in zip(rows, apply_symmetries(name, rows), strict=True):
        curves = [
            formula.evaluate({"x": x} | dict(zip(model.parameters, row, strict=True)))
            for row in (before, after)
        ]
        np.testing.assert_allclose(*curves, rtol=1e-8)


@pytest.mark.parametrize("name", STANDARD_MODELS)
def test_each_model_is_identified_with_its_parameters(name):
    model, (x, values, expression) = STANDARD_MODELS[name], create_example(name)
    match = identify_standard_model(expression, x)
    assert match.name == (model.equivalent_to or name)
    if not model.equivalent_to:
        np.testing.assert_allclose(list(match.parameters.values()), values, rtol=1e-6)
        ties = get_standard_form(name).parameter_map.matrix
        np.testing.assert_allclose(match.jacobian @ ties.T, np.eye(len(values)), atol=1e-5)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1/(0.2 + 0.7/t)", "michaelis_menten"),
        ("t/(0.2*t + 0.7)", "michaelis_menten"),
        ("exp(1.3 - 0.4*t)", "exponential_decay"),
        ("2.2*1.3**t", "exponential_growth"),
        ("2.5 - 2.5*exp(-0.3*t)", "exponential_rise"),
        ("2.5 - 2.4*exp(-0.3*t)", "exponential_plateau"),
        ("exp(0.3 + 1.1*t - 0.12*t**2)", "gaussian"),
        ("1.5 + 3.1*tanh(0.4*t - 2.2)", "boltzmann_sigmoid"),
        ("1/(0.3 + 2.1*t**(-1.7))", "hill"),
        ("0.3*cos(41.3*t) - 1.2*sin(41.3*t) + 0.8", "sinusoid"),
        ("3.3*t/(t - 12.5)", None),  # a pole, not saturation
        ("t/(0.7 + t)", None),  # special cases
        ("2.2*t**2/(3.1 + t**2)", None),
        ("2.2*exp(-0.1*t**2)", None),
        ("2*t/(3 + t)", None),
        ("2.2*tanh(0.3*t)", None),  # other families
        ("2.2*atan(0.3*t)", None),
        ("exp(0.3 + 1.1*t + 0.12*t**2)", None),
        ("2.2*t/(0.7 + t) + 1e-7*t**3", None),
        ("5.1/(1 + exp(45.3 - 1.2*t))", None),  # exponential on the data, but not beyond it
        ("2.2*t*u", None),
        ("2.2", None),
    ],
)
def test_spellings_are_identified_and_other_forms_are_not(text, expected):
    match = identify_standard_model(Expression.parse(text), X)
    assert (match and match.name) == expected


def test_jacobian_converts_constants_to_the_usual_parameters():
    match = identify_standard_model(Expression.parse("t/(0.2*t + 0.7)"), X)
    assert match.parameters == pytest.approx({"Vmax": 5, "Km": 3.5})
    np.testing.assert_allclose(match.jacobian, [[-25, 0], [-17.5, 5]], atol=1e-8)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2*t/(3 + t)", "michaelis_menten"),
        ("10*t/(1 + t)", "michaelis_menten"),
        ("5*(1 - exp(-t/2))", "exponential_rise"),
        ("5*t**4", None),
    ],
)
def test_exact_numbers_can_count_as_rounded_constants(text, expected):
    match = identify_standard_model(Expression.parse(text), X, frees_exact_numbers=True)
    assert (match and match.name) == expected


@pytest.mark.parametrize("name", STANDARD_MODELS)
def test_starting_form_reaches_the_noise_level(name):
    x, _, expression = create_example(name)
    exact = expression.evaluate(x)
    noise = 0.01 * exact.std() * np.random.default_rng(0).normal(size=len(x))
    [form] = fit_starting_forms(x, exact + noise, models=[STANDARD_MODELS[name]])
    fitted = Expression(form.tree, ["x"]).evaluate(x)
    assert form.loss == pytest.approx(np.mean((fitted - exact - noise) ** 2))
    assert form.loss < 1.05 * np.mean(noise**2)


@pytest.mark.parametrize("name", STANDARD_MODELS)
def test_name_alone_recovers_the_parameters(name):
    x, values, expression = create_example(name)
    parameters = fit_formula(name, x, expression.evaluate(x)).parameters
    expected = dict(zip(STANDARD_MODELS[name].parameters, values, strict=True))
    assert parameters == pytest.approx(expected, rel=1e-5)


def test_documented_table_lists_every_model():
    page = (Path(__file__).parents[2] / "docs" / "standard-models.md").read_text("utf-8")
    lines = page.partition("## The models")[2].splitlines()
    expected = []
    for model in STANDARD_MODELS.values():
        if (heading := f"### {model.category.capitalize()}") not in expected:
            expected.append(heading)
        alias = f" (as `{model.equivalent_to}`)" if model.equivalent_to else ""
        meanings = " ".join(f"`{name}`: {text}." for name, text in model.parameters.items())
        expected.append(f"| `{model.name}`{alias} | `{model.formula}` | {meanings} |")
    assert [line for line in lines if line.startswith(("###", "| `"))] == expected
