"""Write the generated tables in this folder: python datasets/generate.py"""

from pathlib import Path

import numpy as np
import pandas as pd


def enzyme(rng: np.random.Generator) -> pd.DataFrame:
    substrate = np.geomspace(0.1, 30, 24).round(2)
    rate = 12 * substrate / (2.5 + substrate)
    return pd.DataFrame({"substrate": substrate, "rate": rate + rng.normal(0, 0.15, rate.size)})


def oscillator(rng: np.random.Generator) -> pd.DataFrame:
    t = np.arange(200) * 0.05
    x = 2 * np.exp(-0.3 * t) * np.cos(4 * t)
    return pd.DataFrame({"t": t, "x": x + rng.normal(0, 0.03, x.size)})


def cooling(rng: np.random.Generator) -> pd.DataFrame:
    rates, time = {"foam": 0.025, "glass": 0.07, "paper": 0.045, "steel": 0.11}, np.arange(0, 45, 5)
    table = pd.DataFrame({"cup": np.repeat([*rates], len(time)), "time": np.tile(time, len(rates))})
    temperature = 21 + 64 * np.exp(-table["cup"].map(rates) * table["time"])
    return table.assign(temperature=temperature + rng.normal(0, 1, len(table)))


def gravity(rng: np.random.Generator) -> pd.DataFrame:
    m1, m2 = rng.uniform(1, 100, (2, 100)).round(2)
    r = rng.uniform(0.1, 2, 100).round(3)
    return pd.DataFrame({"m1": m1, "m2": m2, "r": r, "force": 6.6743e-11 * m1 * m2 / r**2})


if __name__ == "__main__":
    for make, digits in [(enzyme, 4), (oscillator, 4), (cooling, 3), (gravity, 12)]:
        make(np.random.default_rng(0)).to_csv(
            Path(__file__).with_name(f"{make.__name__}.csv"),
            index=False,
            float_format=f"%.{digits}g",
            lineterminator="\n",
        )
