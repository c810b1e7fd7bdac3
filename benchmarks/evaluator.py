#!/usr/bin/env python3
"""Evaluate the same random trees with gpkit and with pyoperon, on one core.

Both run in float32, which is what the evolving islands score in. Speeds are in 10^9 node-rows a
second. Each side writes every value of every tree to memory that is allocated beforehand.

pyoperon has no build for Python 3.15, so its side runs in the interpreter given by --peer-python.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from gpkit.operators.table import OPERATORS
from gpkit.trees.evaluate import blank_columns, columns_of, evaluate_many, workspace
from gpkit.trees.nodes import (
    CONSTANT,
    VARIABLE,
    Node,
    Tree,
    constant,
    fold,
    function,
    tree_of,
    variable,
)

COLUMNS, TREES, LARGEST = 5, 1000, 45
BINARY, UNARY = ("add", "sub", "mul", "div"), ("exp", "sin", "log")
NUMPY = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide}
NUMPY |= {"exp": np.exp, "sin": np.sin, "log": np.log}


def random_nodes(size: int, names: tuple[str, ...], rng: np.random.Generator) -> list[Node]:
    usable = [name for name in names if function(name)[1] < size]
    if not usable:
        return [variable(rng.integers(COLUMNS)) if rng.random() < 0.7 else constant(rng.normal())]
    node = function(rng.choice(usable))
    left = size - 1 if node[1] == 1 else int(rng.integers(1, size - 1))
    sizes = [left, size - 1 - left][: node[1]]
    return [n for part in sizes for n in random_nodes(part, names, rng)] + [node]


def encode_tree(tree: Tree) -> list[tuple[str, int, int, float]]:
    """Return the nodes as `evaluator_peer.build_tree` reads them."""
    leaf_names = {VARIABLE: "variable", CONSTANT: "constant"}
    return [(leaf_names.get(op) or OPERATORS[op].name, *rest) for op, *rest in tree.tolist()]


def numpy_values(tree: Tree, X: np.ndarray) -> np.ndarray:
    def values(node: Node, arguments: list[np.ndarray]) -> np.ndarray:
        op, arity, column, value = node
        if arity:
            return NUMPY[OPERATORS[op].name](*arguments)
        return X[:, column] if op == VARIABLE else np.full(len(X), value, X.dtype)

    with np.errstate(all="ignore"):
        return fold(tree, values)


def agreement(found: np.ndarray, expected: np.ndarray) -> float:
    return float(np.isclose(found, expected, rtol=1e-3, atol=1e-5, equal_nan=True).mean())


def measure_both(
    evaluate: Callable[[], object], peer_python: str, directory: Path, round_count: int
) -> dict[str, float]:
    """Return each entry point's best time. The sides alternate, so that noise affects both."""
    command = [peer_python, "-E", Path(__file__).with_name("evaluator_peer.py"), directory]
    rounds = []
    with (
        suppress(BrokenPipeError),
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as peer,
    ):
        for _ in range(round_count):
            peer.stdin.write(b"\n")
            peer.stdin.flush()
            if not (reply := peer.stdout.readline()):
                break
            started = time.perf_counter()
            evaluate()
            rounds.append({"gpkit": time.perf_counter() - started} | json.loads(reply))
    if peer.returncode or len(rounds) < round_count:
        raise SystemExit(
            f"The peer failed in {peer_python}. --peer-python needs pyoperon installed"
        )
    return {name: min(times[name] for times in rounds) for name in rounds[0]}


def case(rows: int, transcendental: bool, seed: int, peer_python: str) -> dict:
    rng = np.random.default_rng(seed)
    names = BINARY + UNARY * transcendental
    sizes = 2 * rng.integers(2, LARGEST // 2 + 1, TREES) + 1
    trees = [tree_of(random_nodes(size, names, rng)) for size in sizes]
    X = np.asfortranarray(rng.uniform(0.5, 3, (rows, COLUMNS)), np.float32)

    nodes, ends = np.concatenate(trees).astype(trees[0].dtype), np.cumsum([*map(len, trees)])
    columns, work = columns_of(X, np.float32), workspace(LARGEST)
    ours = blank_columns(TREES, rows, np.float32)
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        np.save(directory / "X.npy", X)
        (directory / "trees.json").write_text(json.dumps([encode_tree(tree) for tree in trees]))
        times = measure_both(
            lambda: evaluate_many(nodes, ends, columns, work, ours),
            peer_python,
            directory,
            round_count=7 if rows > 2000 else 30,
        )
        theirs = np.load(directory / "values.npy")
    seconds = times.pop("gpkit")
    entry = min(times, key=times.get)
    expected = np.array([numpy_values(tree, X) for tree in trees])
    return {
        "rows": rows,
        "functions": " ".join(names),
        "gpkit": len(nodes) * rows / seconds / 1e9,
        "pyoperon": len(nodes) * rows / times[entry] / 1e9,
        "entry_point": entry,
        "ratio": times[entry] / seconds,
        "gpkit_agrees": agreement(ours.floats[:, :rows], expected),
        "pyoperon_agrees": agreement(theirs, expected),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--peer-python", metavar="PATH", default=sys.executable, help="a Python with pyoperon"
    )
    options = parser.parse_args()
    if not shutil.which(options.peer_python):
        parser.error(f"--peer-python: {options.peer_python} is not an executable")
    cases = [
        case(rows, t, options.seed, options.peer_python)
        for t in (False, True)
        for rows in (256, 1024, 16384)
    ]
    if options.json:
        print(json.dumps(cases, indent=1))
    else:
        for found in cases:
            print(
                "  ".join(f"{k} {v:.4g}" if type(v) is float else f"{v}" for k, v in found.items())
            )
        print(f"geometric mean ratio {geometric_mean(found['ratio'] for found in cases):.1f}")
    # Random trees amplify the last bit of exp and sin, so a few values must differ.
    if min(found["gpkit_agrees"] for found in cases) < 0.97:
        raise SystemExit("gpkit's values differ from NumPy's")


if __name__ == "__main__":
    main()
