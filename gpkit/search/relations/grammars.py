"""Random grammars. No one set of costs suits all laws, so each scan draws its own."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpkit.operators.table import OPCODES
from gpkit.search.relations.expressions import (
    ExpressionTable,
    Grammar,
    enumerate_expressions,
    extract_nodes,
)
from gpkit.trees.evaluate import columns_of, evaluate_all
from gpkit.trees.nodes import Floats, Tree, fixed, function, tree_of, variable

# Each has a typical cost, and a probability of being in a grammar.
# fmt: off
_OPERATORS = {
    "add": (2, 1), "sub": (2, 1), "mul": (2, 1), "div": (2, 1), "inv": (3, 1), "square": (2, 1),
    "cube": (4, 0.7), "sqrt": (3, 0.85), "exp": (3, 0.8), "log": (3, 0.8), "sin": (3, 0.8),
    "cos": (3, 0.8), "abs": (4, 0.3), "tan": (4, 0.5), "tanh": (5, 0.2), "atan": (5, 0.1),
    "asin": (5, 0.1),
}
# fmt: on
_NUMBERS = {1.0: (2, 1), 2.0: (4, 0.5), math.pi: (3, 0.2)}
# The machine has no cube root, so it applies to variables only.
_CUBE_ROOT = [function("abs"), fixed(1 / 3), function("pow")]
_CUBE_ROOT_COST, _CUBE_ROOT_PROBABILITY = 5, 0.3
_VARIABLE_COST, _PART_COST, _COST_CHANGES, _NESTING_COSTS = 2, 3, (-1, 0, 0, 1), (1, 2, 4)
# The outermost operators that a linear relation supplies itself: in a sum, and among logarithms.
_LINEAR_OPERATORS = ("add", "sub")
_LOG_LINEAR_OPERATORS = ("mul", "div", "inv", "square", "cube", "sqrt", "abs")
# A background holds products of variables and of a few functions of them, or small factors.
_BACKGROUND_FUNCTIONS, _BACKGROUND_COUNT = ("sin", "cos", "log", "exp", "sqrt", "inv"), 200
_FUNCTION_PROBABILITY, _MAX_FUNCTION_COST, _NO_NESTING = 0.35, 5, 20
_FACTOR_COSTS = {"add": 2, "sub": 2, "square": 2, "mul": 2}


class Expressions(NamedTuple):
    table: ExpressionTable
    leaves: list[Tree]

    def build_tree(self, index: int) -> Tree:
        return tree_of(extract_nodes(self.table, self.leaves, index))


class GrammarSampler:
    """`X` has the few rows on which expressions are evaluated, and `parts` are further leaves."""

    def __init__(
        self,
        X: Floats,
        functions: Sequence[str],
        parts: list[Tree],
        takes_logarithm: bool,
        rng: np.random.Generator,
    ) -> None:
        self._columns, self._functions, self._parts = columns_of(X), functions, parts
        self._takes_logarithm, self._rng = takes_logarithm, rng

    def enumerate_terms(self, columns: list[int], stored_count: int, count: int) -> Expressions:
        rng = self._rng
        leaves = [(tree_of([fixed(v)]), k) for v, (k, p) in _NUMBERS.items() if rng.random() < p]
        leaves += [(tree_of([variable(column)]), _VARIABLE_COST) for column in columns]
        leaves += [(part, _PART_COST) for part in self._parts]
        if "pow" in self._functions and rng.random() < _CUBE_ROOT_PROBABILITY:
            leaves += [(tree_of([variable(c), *_CUBE_ROOT]), _CUBE_ROOT_COST) for c in columns]
        names, changes = [*_OPERATORS], rng.choice(_COST_CHANGES, len(_OPERATORS)).tolist()
        costs = {
            names[k]: _OPERATORS[names[k]][0] + changes[k]
            for k in rng.permutation(len(names)).tolist()
            if rng.random() < _OPERATORS[names[k]][1]
        }
        return self._enumerate_grammar(
            leaves, costs, int(rng.choice(_NESTING_COSTS)), stored_count, count
        )

    def enumerate_background(self, columns: list[int]) -> Expressions:
        """The first expression is the number 1."""
        rng = self._rng
        leaves = [(tree_of([node]), 1) for node in (fixed(1.0), *map(variable, columns))]
        leaves += [(part, 2) for part in self._parts]
        costs = (_FACTOR_COSTS if self._takes_logarithm else {"mul": 1}) | {
            name: int(rng.integers(1, _MAX_FUNCTION_COST + 1))
            for name in _BACKGROUND_FUNCTIONS
            if rng.random() < _FUNCTION_PROBABILITY
        }
        return self._enumerate_grammar(
            leaves, costs, _NO_NESTING, _BACKGROUND_COUNT, _BACKGROUND_COUNT
        )

    def _enumerate_grammar(
        self,
        leaves: list[tuple[Tree, int]],
        costs: dict[str, int],
        nesting_cost: int,
        stored_count: int,
        count: int,
    ) -> Expressions:
        trees, names = [tree for tree, _ in leaves], [n for n in costs if n in self._functions]
        linear = _LOG_LINEAR_OPERATORS if self._takes_logarithm else _LINEAR_OPERATORS
        grammar = Grammar(
            evaluate_all(trees, self._columns),
            np.array([cost for _, cost in leaves], np.int64),
            np.array([OPCODES[name] for name in names], np.int64),
            np.array([costs[name] for name in names], np.int64),
            np.array([name not in linear for name in names], np.bool_),
            nesting_cost,
        )
        return Expressions(enumerate_expressions(grammar, stored_count, count), trees)
