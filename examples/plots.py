"""Find the law of a damped oscillation, and draw it: `python examples/plots.py [PICTURE]`."""

import sys
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from gpkit import SymbolicRegressor
from gpkit.report import plot_fit, plot_front

table = pd.read_csv(Path(__file__).parents[1] / "datasets" / "oscillator.csv")
X, y = table[["t"]], table["x"]
model = SymbolicRegressor(max_evaluations=40_000, random_state=0).fit(X, y)

figure = Figure((9, 3.2), layout="constrained")
left, right = figure.subplots(1, 2, width_ratios=(5, 2))
plot_fit(model, X, y, ax=left).set_title(f"$x = {model.expression().latex(3)}$", loc="left")
plot_front(model, ax=right)

path = sys.argv[1] if len(sys.argv) > 1 else "oscillator.png"
figure.savefig(path, dpi=110)
print(f"x = {model.expression().format()}, drawn in {path}")
