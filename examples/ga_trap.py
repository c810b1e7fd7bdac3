"""Run every model on deceptive traps: in each block 1111 is best, but fewer ones lead higher."""

import numpy as np

from gpkit import ga


def traps(x):
    ones = x.reshape(-1, 4).sum(axis=1)
    return np.where(ones == 4, 4, 3 - ones).sum()


def main(blocks=10, evaluations=10_000):
    length, results = 4 * blocks, {}
    for model in ga.MODELS:
        results[model] = result = ga.maximize(
            traps,
            ga.Bits(length),
            model=model,
            max_evaluations=evaluations,
            target=length,
            random_state=0,
        )
        print(f"{model:10} {result.fun:3.0f} of {length} in {result.nfev:6} evaluations")
    return results


if __name__ == "__main__":
    main()
