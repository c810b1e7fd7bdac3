"""Even-5 parity with and without automatically defined functions."""

import itertools

import numpy as np

from gpkit import gp


def solve(
    bit_count: int, arities: tuple[int, ...], population_size: int = 4000, random_state: int = 0
) -> gp.Result:
    X = np.array(list(itertools.product((0, 1), repeat=bit_count)))
    adfs = [gp.ADF(f"adf{k}", arity) for k, arity in enumerate(arities)]
    return gp.evolve(
        gp.PrimitiveSet(["and", "or", "nand", "nor"], bit_count, adfs=adfs),
        gp.Cases(X, X.sum(axis=1) % 2 == 0, "hits"),
        population_size=population_size,
        random_state=random_state,
    )


if __name__ == "__main__":
    for label, arities in (("plain GP", ()), ("with ADFs", (2, 3))):
        best = solve(5, arities).best
        print(f"{label}: {best.hits} of 32 cases in generation {best.generation}")
    print(best.program)
