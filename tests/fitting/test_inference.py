"""Profile intervals, derived quantities and inverse predictions."""

import math

import numpy as np
import pytest
from scipy import stats

from gpkit import fit_formula

pytestmark = pytest.mark.filterwarnings("error")

X = np.linspace(0.5, 10, 12)
NOISE = np.random.default_rng(0).normal(size=len(X))
SATURATION = "V*x/(K + x)"


def test_profile_of_a_linear_form_is_the_wald_interval():
    fit = fit_formula("a + b*x", X, 2 * X + NOISE)
    profile, wald = (list(fit.intervals(0.9, method).values()) for method in ("profile", "wald"))
    np.testing.assert_allclose(profile, wald, rtol=1e-6)


def test_profile_ends_meet_the_f_test_and_follow_a_reparametrization():
    y = 10 * X / (4 + X) + 0.7 * NOISE
    fit = fit_formula(SATURATION, X, y)
    ends = fit.intervals(method="profile")["K"]
    for end in ends:
        rise = fit_formula(SATURATION, X, y, fixed={"K": end}).rss / fit.rss - 1
        assert 10 * rise == pytest.approx(stats.f.ppf(0.95, 1, 10), rel=1e-5)
    logarithms = fit_formula("V*x/(exp(L) + x)", X, y).intervals(method="profile")["L"]
    np.testing.assert_allclose(np.exp(logarithms), ends, rtol=1e-5)


def test_profile_is_open_where_the_data_sets_no_limit():
    low, high = fit_formula(SATURATION, X, 10 * X / (30 + X) + 0.6 * NOISE).intervals(
        method="profile"
    )["K"]
    assert 0 < low < 30 and high == math.inf


def test_intervals_cover_the_truth():
    rng, covered = np.random.default_rng(0), []
    for _ in range(120):
        fit = fit_formula(
            "a*exp(-k*x)", X, 10 * np.exp(-0.3 * X) + 0.3 * rng.normal(size=12), [10, 0.3]
        )
        half_life = fit.estimate_quantity("log(2)/k", 0.8)
        inverse = fit.predict_inverse(10 * math.exp(-0.9) + 0.3 * rng.normal(), 0.8)
        covered.append(
            [
                half_life.low < math.log(2) / 0.3 < half_life.high,
                inverse.low[0] < 3 < inverse.high[0],
            ]
        )
    np.testing.assert_allclose(np.mean(covered, axis=0), 0.8, atol=0.08)


def test_quantity_has_the_error_of_the_reparametrized_fit():
    y = 10 * X / (4 + X) + 0.3 * NOISE
    quantity = fit_formula(SATURATION, X, y).estimate_quantity("V/K", 0.9)
    fit = fit_formula("s*K*x/(K + x)", X, y)
    expected = fit.parameters["s"], fit.standard_errors["s"], *fit.intervals(0.9)["s"]
    assert tuple(vars(quantity).values()) == pytest.approx(expected)


def test_quantity_of_redundant_parameters_is_determined_only_if_invariant():
    with pytest.warns(RuntimeWarning, match="does not determine"):
        fit = fit_formula("a*b*x", X, 2 * X + NOISE)
    expected = fit_formula("s*x", X, 2 * X + NOISE).standard_errors["s"]
    assert fit.estimate_quantity("a*b").standard_error == pytest.approx(expected)
    assert fit.estimate_quantity("a").high == math.inf


def test_inverse_of_a_line_matches_fiellers_interval():
    fit = fit_formula("a + b*x", X, 2 * X + NOISE)
    (a, b), covariance = fit.parameters.values(), fit.covariance
    t_squared = stats.t.ppf(0.975, 10) ** 2
    for replicates in (1, 4, math.inf):
        variance = [
            covariance[1, 1],
            2 * covariance[0, 1],
            covariance[0, 0] + fit.rss / 10 / replicates,
        ]
        expected = np.roots([b * b, 2 * b * (a - 9), (a - 9) ** 2] - t_squared * np.array(variance))
        result = fit.predict_inverse(9, replicates=replicates)
        assert result.value == pytest.approx([(9 - a) / b])
        assert [*result.low, *result.high] == pytest.approx(sorted(expected))


def test_inverse_reports_missing_and_extrapolated_solutions():
    fit = fit_formula(SATURATION, X, 10 * X / (4 + X) + 0.3 * NOISE)
    V, K = fit.parameters.values()
    with pytest.warns(RuntimeWarning) as caught:
        result = fit.predict_inverse([5, 0.98 * V, 20])
    np.testing.assert_allclose(result.value, [5 * K / (V - 5), 49 * K, math.nan])
    assert result.is_extrapolated.tolist() == [False, True, False] and result.high[1] == math.inf
    assert "No solution for y = 20" in str(caught[0].message)
    assert "outside the range" in str(caught[1].message)


def test_inverse_lists_several_solutions_and_bounds_choose_one():
    fit = fit_formula("a*(x - m)**2", X, (X - 5) ** 2)
    with pytest.warns(RuntimeWarning, match="Several solutions for y = 4"):
        result = fit.predict_inverse(4)
    assert np.isnan([result.value, result.low, result.high]).all()
    assert result.solutions[0] == pytest.approx([3, 7])
    assert fit.predict_inverse(4, bounds=(5, 10)).value == pytest.approx([7])


@pytest.mark.parametrize(("text", "y"), [("a/(x - b)", 1 / (X - 5)), ("a*(x > b)", 2.0 * (X > 5))])
def test_pole_or_step_is_not_a_solution(text, y):
    with pytest.warns(RuntimeWarning, match="No solution"):
        result = fit_formula(text, X, y, [1, 5]).predict_inverse(0.1, bounds=(0.5, 10))
    assert np.isnan(result.value[0])


def test_inverse_follows_a_curve_to_the_boundary_of_its_domain():
    fit = fit_formula("a*log(x)", X, np.log(X))
    with pytest.warns(RuntimeWarning, match="outside the range"):
        assert fit.predict_inverse(-12).value == pytest.approx([math.exp(-12)])


def test_inverse_of_a_probability_has_the_interval_of_the_midpoint():
    successes = np.random.default_rng(0).binomial(200, 1 / (1 + np.exp(5 - X)))
    fit = fit_formula("logit", X, successes, trials=200)
    result = fit.predict_inverse(0.5)
    assert (*result.low, *result.high) == pytest.approx(fit.intervals()["x_half"], rel=1e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.estimate_quantity("a/k"), "uses 'k'; the parameters are: a, b"),
        (lambda fit: fit.estimate_quantity("open('file')"), "not a known function"),
        (lambda fit: fit.intervals(method="bootstrap"), "'wald' or 'profile'"),
        (lambda fit: fit.predict_inverse(1), "all but one of the formula's inputs: 'u', 'v'"),
        (lambda fit: fit.predict_inverse(1, at={"w": 1}), "no column 'w'"),
        (lambda fit: fit.predict_inverse(math.nan, at={"v": 1}), "finite"),
        (lambda fit: fit.predict_inverse(1, at={"v": 1}, bounds=(2, 1)), "in order"),
    ],
)
def test_invalid_question_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call(fit_formula("a*u + b*v", {"u": X, "v": NOISE}, X))
