"""Koza's first regression problem: find x^4 + x^3 + x^2 + x from 20 points."""

import numpy as np

from gpkit import gp


def main(population_size: int = 2000, random_state: int = 0) -> gp.Result:
    x = np.linspace(-1, 1, 20)
    primitives = gp.PrimitiveSet(["add", "sub", "mul", "div", "sin", "cos", "exp", "log"], ["x"])
    cases = gp.Cases(x, x**4 + x**3 + x**2 + x)
    result = gp.evolve(
        primitives, cases, population_size=population_size, target=1e-12, random_state=random_state
    )
    print("generation       raw  adjusted  normalized  hits")
    for generation in result.history:
        best = generation.best
        print(
            f"{generation.number:10}  {best.raw:8.4f}  {best.adjusted:8.4f}"
            f"  {best.normalized:10.6f}  {best.hits:4}"
        )
    print(result.best.program)
    return result


if __name__ == "__main__":
    main()
