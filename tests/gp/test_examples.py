import math
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import sympy


def example(name):
    path = Path(__file__).parents[2] / "examples" / f"gp_{name}.py"
    return SimpleNamespace(**runpy.run_path(str(path)))


def solution(search, *arguments):
    """One run of GP can fail, so take the first of a few that ends on its target."""
    runs = (search(*arguments, random_state=seed) for seed in range(5))
    return next(result.best.program for result in runs if result.reason == "target")


def test_quartic():
    x = np.linspace(-2, 2, 41)
    found = solution(example("quartic").main, 1000)
    assert found.evaluate(x) == pytest.approx(x**4 + x**3 + x**2 + x)


def test_tree(tmp_path):
    program = example("tree").main(tmp_path / "tree.dot")
    exported = sympy.lambdify(sympy.symbols("x a z"), program.sympy())
    expected = 1.5 * math.log(2) + math.sin(3) / math.exp(-1.5) - 3.4
    assert [program(1.5, 2, 3), exported(1.5, 2, 3)] == pytest.approx([expected] * 2)
    assert (tmp_path / "tree.dot").read_text().count("->") == program.size - 1 == 12


@pytest.mark.parametrize("address_bits", [2, 3])
def test_multiplexer(address_bits):
    program = solution(example("multiplexer").solve, address_bits, 2000)
    for bits in np.random.default_rng(0).integers(0, 2, (100, address_bits + 2**address_bits)):
        address = sum(bit << k for k, bit in enumerate(bits[:address_bits]))
        assert program(*bits) == bits[address_bits + address]


def test_parity():
    program = solution(example("parity").solve, 4, 500)
    assert all(program(*bits) == 1 - sum(bits) % 2 for bits in np.ndindex(2, 2, 2, 2))


def test_parity_with_adfs():
    program = solution(example("adf_parity").solve, 5, (2, 3), 2000)
    cases = np.array(list(np.ndindex(2, 2, 2, 2, 2)))
    assert (program.evaluate(cases) == 1 - cases.sum(axis=1) % 2).all()


def test_typed_rule():
    accuracy, program = example("typed").main(population_size=300)
    assert accuracy > 0.85 and program.node_types[-1] is bool


def test_ant():
    ant = example("ant")
    result = ant.main(population_size=200, generations=10)
    assert ant.food_eaten(result.best.program) == result.best.hits > len(ant.FOOD) / 2
    assert result.history[-1].raw.mean() > 2 * result.history[0].raw.mean()


def test_recursion_and_loop_hold_beyond_their_cases():
    loops = example("loops")
    assert solution(loops.factorial, 500)(10) == math.factorial(10)
    assert solution(loops.towers_of_hanoi, 500)(10) == 2**10 - 1
