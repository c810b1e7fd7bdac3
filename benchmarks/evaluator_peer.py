"""The pyoperon side of `evaluator.py`, which runs it in another interpreter, without gpkit.

Its argument is a directory with `trees.json` and `X.npy`. For each line on standard input it times
pyoperon's entry points and prints the seconds as JSON. At the end it saves `values.npy` there.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyoperon as operon


def build_tree(nodes: list[tuple[str, int, int, float]], hashes: list[int]) -> operon.Tree:
    """`nodes` holds the name, arity, column index and value of each node, in postfix order."""
    stack: list[list[operon.Node]] = []
    for name, arity, column_index, value in nodes:
        if name == "variable":
            node = operon.Node.Variable(1.0)
            node.HashValue = hashes[column_index]
        elif name == "constant":
            node = operon.Node.Constant(value)
        else:
            node = getattr(operon.Node, name.title())()
        # Operon keeps a function's first argument last.
        stack.append([child for _ in range(arity) for child in stack.pop()] + [node])
    return operon.Tree(stack.pop()).UpdateNodes()


def measure_seconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def main() -> None:
    directory = Path(sys.argv[1])
    X = np.load(directory / "X.npy")
    dataset, row_range, table = operon.Dataset(X), operon.Range(0, len(X)), operon.DispatchTable()
    hashes = [variable.Hash for variable in sorted(dataset.Variables, key=lambda v: v.Index)]
    encoded_trees = json.loads((directory / "trees.json").read_text())
    trees = [build_tree(nodes, hashes) for nodes in encoded_trees]
    values = np.zeros(len(trees) * len(X), np.float32)
    calls = {
        "EvaluateTrees": lambda: operon.EvaluateTrees(trees, dataset, row_range, values, 1),
        "Evaluate": lambda: all(
            operon.Evaluate(table, tree, dataset, row_range) is not None for tree in trees
        ),
    }
    for _ in sys.stdin:
        print(json.dumps({name: measure_seconds(call) for name, call in calls.items()}), flush=True)
    np.save(directory / "values.npy", values.reshape(len(trees), len(X)))


if __name__ == "__main__":
    main()
