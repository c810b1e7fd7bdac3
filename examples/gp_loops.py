"""Two functions that no fixed formula in + - * gives: n! by recursion, and 2^n - 1 by a loop."""

import math
from dataclasses import dataclass

from gpkit import gp

CASES = range(7)


def previous(n: float) -> float:
    return n - 1


def factorial(population_size: int = 1000, random_state: int = 0) -> gp.Result:
    """`recurse(m)` runs the whole program again with n = m."""
    functions = ["mul", "if_else", "recurse", previous]
    primitives = gp.PrimitiveSet(functions, ["n"], [1], max_steps=200)
    cases = gp.Cases(CASES, [math.factorial(n) for n in CASES])
    return search(primitives, cases, population_size, random_state)


@dataclass
class Memory:
    value: float = 0.0

    def read(self) -> float:
        return self.value

    def write(self, value: float) -> float:
        self.value = value
        return value


def towers_of_hanoi(population_size: int = 1000, random_state: int = 0) -> gp.Result:
    """The moves for n discs. `repeat(count, body)` loops over a memory that starts at 0."""
    memory = [gp.Primitive(Memory.read, state=True), gp.Primitive(Memory.write, state=True)]
    primitives = gp.PrimitiveSet(
        ["add", "repeat", *memory], ["n"], [1], state=Memory, max_steps=200
    )
    cases = gp.Cases(CASES, [2**n - 1 for n in CASES])
    return search(primitives, cases, population_size, random_state)


def search(primitives: gp.PrimitiveSet, cases: gp.Cases, size: int, seed: int) -> gp.Result:
    result = gp.evolve(
        primitives,
        cases,
        population_size=size,
        generations=100,
        initialisation=gp.Initialisation(max_depth=4),
        breeding=gp.Breeding(selection="lexicase", mutation_rate=0.5),
        max_size=15,
        random_state=seed,
    )
    print(f"{result.best.program}: {result.best.hits} of {len(CASES)} cases")
    return result


if __name__ == "__main__":
    print("10! =", factorial().best.program(10))
    print("2^10 - 1 =", towers_of_hanoi().best.program(10))
