"""Find a short tour of random cities, with a fitness that takes a whole batch."""

import numpy as np

from gpkit import ga


def main(cities=50, evaluations=50_000):
    points = np.random.default_rng(0).random((cities, 2))
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    result = ga.minimize(
        lambda tours: distances[tours, np.roll(tours, 1, axis=1)].sum(axis=1),
        ga.Permutations(cities),
        vectorized=True,
        max_evaluations=evaluations,
        random_state=0,
    )
    print(f"length {result.history.best[0]:.2f} at first, {result.fun:.2f} at last: {result.x}")
    return result


if __name__ == "__main__":
    main()
