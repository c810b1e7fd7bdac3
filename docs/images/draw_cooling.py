"""Draw cooling.png, the figure of a grouped fit: `python docs/images/draw_cooling.py`."""

from pathlib import Path

from PIL import Image

import gpkit
from gpkit.report import write_figure

path = Path(__file__).with_name("cooling.png")
table = gpkit.read_table(path.parents[2] / "datasets" / "cooling.csv")
X, y = table[["cup", "time"]], table["temperature"]
model = gpkit.SymbolicRegressor(group_column="cup", max_evaluations=40_000, random_state=0)
units = {"time": "min", "temperature": "°C"}
write_figure(path, model.fit(X, y), X, y, units=units, width=4, dpi=130)
# A palette keeps the file small.
Image.open(path).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)
