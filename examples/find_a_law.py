"""Recover the law of gravitation from a table, and predict with it."""

from pathlib import Path

import gpkit

table = gpkit.read_table(Path(__file__).parent.parent / "datasets" / "gravity.csv")
X, y = table[["m1", "m2", "r"]], table["force"]
model = gpkit.SymbolicRegressor(random_state=0).fit(X, y)

print(model.front_)
print("LaTeX:", model.latex())
print("First rows:", model.predict(X[:3]))
