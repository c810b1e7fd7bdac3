"""Even parity from and, or, nand and nor. Lexicase keeps the programs that get odd cases right."""

import itertools

import numpy as np

from gpkit import gp


def solve(bits: int, population_size: int = 1000, random_state: int = 0) -> gp.Result:
    X = np.array(list(itertools.product((0, 1), repeat=bits)))
    result = gp.evolve(
        gp.PrimitiveSet(["and", "or", "nand", "nor"], bits),
        gp.Cases(X, X.sum(axis=1) % 2 == 0, "hits"),
        population_size=population_size,
        generations=300,
        breeding=gp.Breeding(selection="lexicase", epsilon=0),
        random_state=random_state,
    )
    best = result.best
    print(f"even-{bits}-parity: {best.hits} of {len(X)} in generation {best.generation}")
    print(best.program.sexpr())
    return result


if __name__ == "__main__":
    for bits in (3, 4, 5):
        solve(bits)
