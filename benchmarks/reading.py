"""Time gpkit.read_table against pandas.read_csv on tables of ten columns."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from gpkit import read_table

BLOCK = 20_000
FIRST_READ = """
import time, pandas
start = time.process_time()
from gpkit.files.tables import read_table
from gpkit.files.problems import make_problem
make_problem(read_table("datasets/planets.csv"))
print(time.process_time() - start)
"""


def cases() -> Iterator[tuple[str, str, dict]]:
    """A name, the text of one block of rows under its header, and the options that pandas needs."""
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(BLOCK, 10))).add_prefix("x")
    text = partial(pd.DataFrame.to_csv, index=False, float_format="%.6g", lineterminator="\n")
    yield "17 digits", text(frame, float_format=None), {}
    yield "6 digits", text(frame), {}
    yield "integers", text((frame * 1000).astype(int)), {}
    yield "1% of cells empty", text(frame.mask(frame > 2.33)), {}
    yield "a text column", text(frame.assign(x0=np.where(frame.x0 > 0, "iron", "zinc"))), {}
    yield "decimal commas", text(frame, sep=";", decimal=","), {"sep": ";", "decimal": ","}
    yield "whitespace", text(frame, sep=" "), {"sep": r"\s+"}


def seconds(read: Callable[[], pd.DataFrame]) -> float:
    start = time.process_time()
    read()
    return time.process_time() - start


def compare(name: str, path: Path, options: dict, repeats: int) -> dict:
    theirs = pd.read_csv(path, nrows=BLOCK, **options)
    ours = read_table(path).iloc[:BLOCK].reset_index(drop=True)
    pd.testing.assert_frame_equal(ours, theirs, check_dtype=False, rtol=1e-12)
    readers = partial(read_table, path), partial(pd.read_csv, path, **options)
    own, peer = np.min([[seconds(read) for read in readers] for _ in range(repeats)], axis=0)
    return {"case": name, "gpkit": own, "pandas": peer, "ratio": own / peer}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    results = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, text, options in cases():
            header, _, block = text.partition("\n")
            path.write_text(f"{header}\n{block * max(1, arguments.rows // BLOCK)}")
            results.append(compare(name, path, options, arguments.repeats))
    root = Path(__file__).parents[1]
    first = float(subprocess.check_output([sys.executable, "-c", FIRST_READ], cwd=root))
    if arguments.json:
        print(json.dumps({"cases": results, "first_read_seconds": first}))
    else:
        print(pd.DataFrame(results).to_string(index=False, float_format="%.2f"))
        print(f"planets.csv in a new process, after importing pandas: {first:.3f} s")


if __name__ == "__main__":
    main()
