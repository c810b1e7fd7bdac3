"""Design a two-bar truss: two objectives, its volume and its stress, and a limit on the stress."""

import numpy as np

from gpkit import ga

LOAD, MAX_STRESS = 100.0, 1e5  # kN, kPa
SPANS = np.array([4.0, 1.0])  # m, from each support to the load


def compute_volume_and_stress(x):
    areas, height = x[:2], x[2]
    lengths = np.hypot(SPANS, height)
    forces = LOAD * SPANS[::-1] / SPANS.sum() * lengths / height
    return areas @ lengths, (forces / areas).max()


def compute_excess_stress(x):
    return compute_volume_and_stress(x)[1] - MAX_STRESS


def main(evaluations=10_000):
    result = ga.minimize(
        compute_volume_and_stress,
        ga.Reals([(1e-5, 0.01), (1e-5, 0.01), (1, 3)]),
        n_objectives=2,
        constraints=compute_excess_stress,
        max_evaluations=evaluations,
        random_state=0,
    )
    for x, (volume, stress) in zip(result.x[::10], result.fun[::10], strict=True):
        print(f"{volume:.4f} m³ at {stress / 1000:5.1f} MPa, height {x[2]:.2f} m")
    return result


if __name__ == "__main__":
    main().plot().savefig("truss.png")
