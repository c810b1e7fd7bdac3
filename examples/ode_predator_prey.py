"""Recover predator-prey equations from two noisy runs with uneven times and missing cells."""

import numpy as np
import pandas as pd
from scipy.integrate import solve_ivp

import gpkit


def compute_rates(_, state):
    prey, predator = state
    return [1.3 * prey - 0.45 * prey * predator, 0.15 * prey * predator - 0.7 * predator]


rng, runs = np.random.default_rng(0), []
for label, initial_state in {"north": (8, 2), "south": (3, 1)}.items():
    t = np.sort(rng.uniform(0, 15, 50))
    states = solve_ivp(compute_rates, t[[0, -1]], initial_state, t_eval=t, rtol=1e-9).y.T
    states *= 1 + 0.03 * rng.standard_normal(states.shape)
    states[rng.random(states.shape) < 0.1] = np.nan
    runs.append(pd.DataFrame(states, columns=["prey", "predator"]).assign(t=t, site=label))
table = pd.concat(runs)

model = gpkit.ODERegressor(max_evaluations=60_000, random_state=0)
model.fit(table[["prey", "predator"]], table["t"], trajectory=table["site"])

print(model.format(), *model.notes_, sep="\n")
for name, value in model.constants_.items():
    print(f"{name} = {value:.4f} ± {model.standard_errors_[name]:.2g}")
print("From another state:", model.simulate({"prey": 5, "predator": 5}, [0, 1, 2]), sep="\n")
