"""Fill a knapsack. A repair hook unpacks the poorest items until the rest fit."""

import numpy as np

from gpkit import ga

WEIGHTS, VALUES = np.random.default_rng(0).integers(1, 100, (2, 60))
CAPACITY = WEIGHTS.sum() // 3
RICHEST_FIRST = np.argsort(WEIGHTS / VALUES)


def unpack_excess(x):
    x[RICHEST_FIRST[(x * WEIGHTS)[RICHEST_FIRST].cumsum() > CAPACITY]] = 0
    return x


def main(evaluations=10_000):
    result = ga.maximize(
        lambda x: x @ VALUES,
        ga.Bits(len(VALUES)),
        repair=unpack_excess,
        max_evaluations=evaluations,
        random_state=0,
    )
    print(f"value {result.fun:.0f}, weight {result.x @ WEIGHTS} of {CAPACITY}")
    print("items", np.flatnonzero(result.x))
    return result


if __name__ == "__main__":
    main()
