import numpy as np
import pandas as pd
import pytest

from gpkit import gp
from gpkit.gp.bit_scorer import BitScorer
from gpkit.gp.population import population_of
from gpkit.gp.sharing import plan_of
from gpkit.gp.vector_scorer import VectorScorer

SET = gp.PrimitiveSet(["add", "mul"], ["a", "b"], [1])


def majority(a, b, c):
    return a + b + c > 1.5


def assert_scores_match_programs(primitives, X, y, measure, weights):
    cases = gp.Cases(X, y, measure, tolerance=0.5, weights=weights)
    options = {"population_size": 60, "generations": 4, "target": None, "random_state": 0}
    history = gp.evolve(primitives, cases, keep_programs=True, **options).history
    for one in (one for generation in history for one in generation):
        errors = abs(one.program.evaluate(X) - y)
        parts = {"absolute": errors, "squared": errors**2, "hits": errors <= 0.5}[measure]
        assert one.raw == pytest.approx(parts @ weights)
        gap = weights.sum() - one.raw if measure == "hits" else one.raw
        assert one.standardized == pytest.approx(gap)
        assert one.hits == np.count_nonzero((errors <= 0.5) & (weights > 0))
    trees = [one.program.tree for one in history[-1]]
    scorer = cases.scorer(primitives, True, np.random.default_rng(0))
    errors = [abs(one.program.evaluate(scorer.table.X) - scorer.table.y) for one in history[-1]]
    expected = scorer.table.losses(np.array(errors))[:, scorer.table.sample]
    np.testing.assert_allclose(scorer(population_of(trees)).errors, expected)
    return type(scorer)


@pytest.mark.parametrize("measure", ["absolute", "squared", "hits"])
@pytest.mark.parametrize(("rows", "extra"), [(1, []), (300, []), (7, [majority])])
def test_scores_equal_those_of_each_program_alone(measure, rows, extra):
    rng = np.random.default_rng(rows)
    primitives = gp.PrimitiveSet(["sub", "div", "sin", "if_else", *extra], 3, [2], (-1, 1))
    X, y, weights = rng.normal(size=(rows, 3)), rng.normal(size=rows), np.arange(1, rows + 1) % 3
    scorer = assert_scores_match_programs(primitives, X, y, measure, weights)
    assert (scorer is VectorScorer) == (not extra)


@pytest.mark.parametrize(
    ("functions", "is_boolean"),
    [
        (["and", "or", "not", "if_else"], True),
        (["nand", "nor", "xor", "lt", majority], True),
        (["and", "add"], False),
    ],
)
def test_boolean_sets_are_scored_as_bits_with_the_same_result(functions, is_boolean):
    bits = np.random.default_rng(0).integers(0, 2, (130, 5))
    primitives = gp.PrimitiveSet(functions, 4, [0, 1])
    arguments = bits[:, :4], bits[:, 4], "hits", np.ones(130)
    assert (assert_scores_match_programs(primitives, *arguments) is BitScorer) == is_boolean


def test_a_repeated_subtree_is_planned_once():
    shared = ("mul", "a", "b")
    trees = [
        SET.program(form).tree for form in [("add", shared, shared), shared, ("add", 1, shared)]
    ]
    plan, _ = plan_of(population_of(trees))
    assert plan.ends.tolist() == [4, 4, 6] and plan.roots.tolist() == [3, 2, 5]


@pytest.mark.parametrize(
    ("bounds", "standardize"),
    [({"maximum": 100}, lambda raw: 100 - raw), ({"minimum": 1}, lambda raw: raw - 1)],
)
def test_the_four_measures(bounds, standardize):
    score = gp.Score(lambda program: program.size, hits=lambda size: size // 2, **bounds)
    result = gp.evolve(SET, score, population_size=30, generations=3, max_size=99, random_state=0)
    for generation in result.history:
        s = standardize(generation.sizes)
        assert (generation.raw == generation.sizes).all() and (generation.standardized == s).all()
        assert generation.adjusted == pytest.approx(1 / (1 + s))
        assert generation.normalized == pytest.approx(1 / (1 + s) / sum(1 / (1 + s)))
        assert (generation.hits == generation.sizes // 2).all()
    last = result.history[-1]
    assert (last[7].adjusted, last[7].normalized) == (last.adjusted[7], last.normalized[7])
    with pytest.raises(ValueError, match="keep_programs"):
        result.history[0][7]


def test_nan_is_never_the_best():
    score = gp.Score(lambda program: program.size if program.size > 6 else np.nan)
    breeding = gp.Breeding(selection="roulette")
    result = gp.evolve(SET, score, generations=3, breeding=breeding, random_state=0)
    assert [one.raw for one in result.front] == [7]
    first = result.history[0]
    assert not first.normalized[np.isnan(first.raw)].any()
    assert first.normalized.sum() == pytest.approx(1)


@pytest.mark.parametrize("repeatable", [True, False])
def test_only_a_repeatable_score_is_reused(repeatable):
    calls = []
    score = gp.Score(lambda program: calls.append(program) or 1, repeatable=repeatable)
    copying = gp.Breeding(crossover_rate=0, mutation_rate=0)
    gp.evolve(SET, score, population_size=20, generations=3, breeding=copying)
    assert len(calls) == (20 if repeatable else 60)


def test_lexicase_on_a_maximised_score_by_case():
    score = gp.Score(lambda p: [p(a, 2) == 2 * a + 3 for a in range(4)], maximum=4)
    lexicase = gp.Breeding(selection="lexicase")
    assert (
        gp.evolve(SET, score, population_size=99, breeding=lexicase, random_state=0).best.raw == 4
    )
    with pytest.raises(ValueError, match="a score for each case"):
        gp.evolve(SET, gp.Score(lambda program: 1), breeding=lexicase)


def test_cases_are_copied_and_matched_by_name():
    frame = pd.DataFrame({"b": [1.0, 2, 3], "other": 0, "a": [5.0, 7, 4]})
    cases = gp.Cases(frame, frame.a * frame.a + frame.b)
    frame["a"] = 0.0
    assert gp.evolve(SET, cases, random_state=0).best.program(10, 3) == 103


@pytest.mark.parametrize(
    ("fitness", "message"),
    [
        (lambda: gp.Cases([[1, np.nan]], [1]), "NaN"),
        (lambda: gp.Cases([[1, 2]], [np.inf]), "finite"),
        (lambda: gp.Cases([[1, 2]], [1, 2]), "1 rows, but y has 2"),
        (lambda: gp.Cases([[1, 2, 3]], [1]), "2 columns"),
        (lambda: gp.Cases([[1, 2]], [1], weights=[0]), "weight"),
        (lambda: gp.Score(lambda program: 5, maximum=4), "scored 5, beyond maximum=4"),
        (lambda: gp.Score(lambda program: -1), "scored -1, beyond minimum=0"),
    ],
)
def test_bad_fitness_is_explained(fitness, message):
    with pytest.raises(ValueError, match=message):
        gp.evolve(SET, fitness())


@pytest.mark.parametrize("extra", [[], [majority]])
def test_scaled_cases_judge_the_best_line_through_a_program(extra):
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(size=(30, 2)), rng.normal(50, 9, 30), rng.uniform(1, 2, 30)
    cases = gp.Cases(X, y, "squared", weights=weights, scaled=True)
    primitives = gp.PrimitiveSet(["add", "mul", *extra], 2, [1])
    for one in gp.evolve(
        primitives, cases, population_size=40, generations=1, random_state=0
    ).history[0]:
        design = np.c_[one.program.evaluate(X), np.ones(30)] * np.sqrt(weights)[:, None]
        line = np.linalg.lstsq(design, y * np.sqrt(weights))[0]
        assert one.raw == pytest.approx(((design @ line - y * np.sqrt(weights)) ** 2).sum())
        assert one.raw == pytest.approx((cases.scale(one.program).evaluate(X) - y) ** 2 @ weights)
