"""The 6- and 11-multiplexer: the address bits say which data bit to pass on."""

import itertools

import numpy as np

from gpkit import gp


def solve(address_bits: int, population_size: int = 4000, random_state: int = 0) -> gp.Result:
    names = [f"a{k}" for k in range(address_bits)] + [f"d{k}" for k in range(2**address_bits)]
    X = np.array(list(itertools.product((0, 1), repeat=len(names))))
    address = X[:, :address_bits] @ 2 ** np.arange(address_bits)
    y = X[np.arange(len(X)), address_bits + address]
    result = gp.evolve(
        gp.PrimitiveSet(["and", "or", "not", "if_else"], names),
        gp.Cases(X, y, "hits"),
        population_size=population_size,
        generations=100,
        breeding=gp.Breeding(parsimony=0.01),
        random_state=random_state,
    )
    best = result.best
    print(f"{len(names)}-multiplexer: {best.hits} of {len(X)} in generation {best.generation}")
    print(best.program.sexpr())
    return result


if __name__ == "__main__":
    solve(2)
    solve(3)
