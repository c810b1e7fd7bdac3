from functools import partial

import numpy as np
import pytest

from gpkit import ga
from gpkit.ga.crossover import one_point, ox, pmx, two_point, uniform

RNG = np.random.default_rng(0)


def cross(operator, mother, father, **options):
    space = ga.Bits(len(mother))
    children = operator(*space.encode([mother, father]), space, RNG, **options)
    return ["".join(map(str, child)) for child in children]


def test_cuts_and_masks():
    assert cross(one_point, "11011010", "00110101", cut=4) == ["11010101", "00111010"]
    assert cross(two_point, "11011010", "00110101", cuts=(2, 6)) == ["11110110", "00011001"]
    assert cross(uniform, "101101", "010010", mask="101100") == ["111110", "000001"]


def test_x_squared():
    fitness = np.array([13, 24, 8, 19]) ** 2
    copies = ga.selection.expected_copies(ga.selection.fitness_weights(-fitness), 4)
    assert list(copies.round(2)) == [0.58, 1.97, 0.22, 1.23]
    for parents, cut, children in [((24, 19), 2, [27, 16]), ((24, 13), 3, [25, 12])]:
        crossed = one_point(*ga.to_bits(parents, 5), ga.Bits(5), RNG, cut=cut)
        assert list(ga.from_bits(crossed)) == children


GENERATIONS = [[13, 24, 8, 19], [24, 27, 25, 18], [27, 27, 27, 29]]


@pytest.mark.parametrize(
    ("numbers", "mean"), list(zip(GENERATIONS, [292.5, 563.5, 757], strict=True))
)
def test_generation_means(numbers, mean):
    result = ga.maximize(
        lambda bits: ga.from_bits(bits) ** 2,
        ga.Bits(5),
        model="canonical",
        population_size=4,
        initial=ga.to_bits(numbers, 5),
        max_generations=0,
    )
    assert list(result.history.mean) == [mean]


def test_schemata():
    schema = ga.Schema("11***")
    assert (schema.order, schema.defining_length) == (2, 1)
    assert schema.counts([ga.to_bits(numbers, 5) for numbers in GENERATIONS]) == [1, 3, 4]
    assert schema.survival(p_c=0.6, p_m=0.05) == pytest.approx(0.75)
    bound = schema.bound(ga.to_bits(GENERATIONS[0], 5), np.square(GENERATIONS[0]), 0.6, 0.05)
    assert bound == pytest.approx(576 / 292.5 * 0.75)
    assert (ga.Schema("*1**0*1").order, ga.Schema("*1**0*1").defining_length) == (3, 5)
    assert schema.matches("11010") and not schema.matches([0, 1, 0, 1, 0])
    assert ga.Schema("***").defining_length == 0
    with pytest.raises(ValueError, match="schema"):
        ga.Schema("1x*")


def test_a_run_keeps_to_hollands_bound():
    result = ga.maximize(
        lambda x: ga.from_bits(x) ** 2,
        ga.Bits(5),
        model="canonical",
        population_size=4_000,
        crossover_rate=0.6,
        mutation="bit_flip",
        mutation_rate=0.05,
        max_generations=1,
        keep_populations=True,
        random_state=0,
    )
    schema, first = ga.Schema("11***"), result.history[0]
    before, after = schema.counts(result)
    assert before < schema.bound(first.genomes, first.fitness, 0.6, 0.05) <= after


def test_an_error_of_zero_does_not_break_selection_by_inverse_error():
    result = ga.minimize(
        lambda x: abs(x @ [1, 2, 3, 4] - 30),
        ga.Integers([(1, 30)] * 4),
        model="canonical",
        selection=partial(ga.selection.roulette, weigh=ga.selection.inverse_weights),
        max_generations=100,
        random_state=1,
    )
    assert result.history.best[-2] == 0
    assert np.median(result.fitness) == 0


def test_permutation_crossovers():
    space, mother, father = (
        ga.Permutations(9),
        np.arange(9),
        np.array([4, 5, 2, 1, 8, 7, 6, 9, 3]) - 1,
    )
    assert list(ox(mother, father, space, RNG, cuts=(3, 7))[0] + 1) == [2, 1, 8, 4, 5, 6, 7, 9, 3]
    assert list(pmx(mother, father, space, RNG, cuts=(3, 7))[0] + 1) == [4, 2, 3, 1, 8, 7, 6, 5, 9]
