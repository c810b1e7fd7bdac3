import math

import numpy as np
import pytest
from scipy import stats

from gpkit import compare_formulas

pytestmark = pytest.mark.filterwarnings("error")

X = np.linspace(0.5, 10, 24)
MEAN, NOISE = 30 * X / (2 + X), np.random.default_rng(0).normal(size=len(X))
FORMS = ["linear", "hill", "V*x/(K + x)"]


def test_ranks_by_aicc_with_akaike_weights():
    ranking, n = compare_formulas(FORMS, X, MEAN + NOISE), len(X)
    assert [entry.formula for entry in ranking] == FORMS[::-1]
    for entry in ranking:
        count = len(entry.fit.parameters) + 1
        deviance = n * math.log(2 * math.pi * math.e * entry.fit.rss / n)
        assert entry.aicc == pytest.approx(deviance + 2 * count * n / (n - count - 1))
        assert entry.bic == pytest.approx(deviance + count * math.log(n))
    weights = np.exp([-entry.aicc / 2 for entry in ranking])
    assert [entry.probability for entry in ranking] == pytest.approx(weights / weights.sum())
    assert str(ranking).splitlines()[1].endswith("2  V*x/(K + x)")


@pytest.mark.parametrize(
    ("y", "options", "noise_count", "log_density"),
    [
        (MEAN + NOISE, {"y_error": 1.2}, 0, lambda y, f: stats.norm.logpdf(y, f, 1.2)),
        (np.round(MEAN + 3 * NOISE), {"loss": "poisson"}, 0, stats.poisson.logpmf),
        (
            MEAN * np.exp(NOISE / 9),
            {"loss": "log"},
            1,
            lambda y, f: stats.lognorm.logpdf(y, np.sqrt(np.mean(np.log(y / f) ** 2)), scale=f),
        ),
        (
            MEAN + NOISE,
            {"loss": "absolute"},
            1,
            lambda y, f: stats.laplace.logpdf(y, f, np.abs(y - f).mean()),
        ),
    ],
)
def test_criteria_use_the_likelihood_of_the_loss(y, options, noise_count, log_density):
    [entry] = compare_formulas(FORMS[-1:], X, y, **options)
    expected = -2 * log_density(y, entry.fit.predict(X)).sum() + (2 + noise_count) * math.log(
        len(X)
    )
    assert entry.bic == pytest.approx(expected)


def test_exact_data_prefers_the_smaller_of_nested_forms():
    assert compare_formulas(FORMS, X, MEAN)[0].formula == FORMS[-1]


def test_parameter_options_apply_to_the_forms_that_have_them():
    ranking = compare_formulas(FORMS, X, MEAN + NOISE, fixed={"n": 3}, bounds={"K": (0, None)})
    assert {entry.formula: entry.fit.details.fixed for entry in ranking}["hill"] == ("n",)


def test_entries_compare_what_groups_share():
    groups = np.arange(len(X)) % 2
    entries = [
        {"formula": FORMS[-1], "per_group": names} for names in ([], ["K"], ["V"], ["V", "K"])
    ]
    y = MEAN * (1 + groups) + NOISE
    ranking = compare_formulas(entries, {"x": X, "g": groups}, y, group_column="g")
    assert [entry.fit.per_group for entry in ranking] == [("V",), ("V", "K"), ("K",), ()]


def test_warning_names_its_formula():
    with pytest.warns(RuntimeWarning, match=r"a\*b\*x: The data does not determine"):
        compare_formulas(["a*b*x", "linear"], X, MEAN)


@pytest.mark.parametrize(
    ("formulas", "options", "message"),
    [
        ("linear", {}, "must be a list"),
        ([], {}, "at least one"),
        (["linear", "a*log(-x)"], {}, r"a\*log\(-x\): The formula is undefined"),
        (FORMS, {"fixed": {"top": 1}}, "fixed names 'top'"),
        (FORMS, {"start": [1, 2]}, "start must be a dict"),
        ([{"formula": "linear", "loss": "log"}], {}, "An entry must hold"),
        (FORMS, {"loss": lambda y, f: abs(y - f)}, "no likelihood"),
    ],
)
def test_invalid_comparison_is_explained(formulas, options, message):
    with pytest.raises(ValueError, match=message):
        compare_formulas(formulas, X, MEAN, **options)
