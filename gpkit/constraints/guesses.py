"""Read the formulas that a user wants the search to start from."""

import re
import warnings
from collections.abc import Sequence

import numpy as np

from gpkit.algebra.lowering import MissingOperatorError, TreeBuilder
from gpkit.algebra.normal_form import Algebra
from gpkit.expression.formula import ColumnFinder
from gpkit.expression.inputs import default_index, no_such_column
from gpkit.expression.parser import parse
from gpkit.fitting.dataset import Table
from gpkit.trees.evaluate import evaluate
from gpkit.trees.nodes import Floats, Node, Tree, variable
lazy from gpkit.fitting.given_form import fit_formula

_SAMPLE_ROW_COUNT = 1000  # on which named constants get their first values
_MAX_GUESS_COUNT = 100


def is_constant_name(name: str, is_quoted: bool) -> bool:
    """Such as `a` or `k1`. Longer words are more likely to be a column's name, misspelt."""
    is_short = re.fullmatch(r"[^\W\d_]_?[0-9]*", name) is not None
    return is_short and not is_quoted and default_index(name) is None


def read_guesses(
    texts: Sequence[str], table: Table, functions: Sequence[str], max_size: int
) -> tuple[Tree, ...]:
    X, y, names = table.X, table.y, table.names
    if isinstance(texts, str) or not hasattr(texts, "__len__") or len(texts) > _MAX_GUESS_COUNT:
        raise ValueError(
            f"guesses must be a list of up to {_MAX_GUESS_COUNT} formulas, such as ['a*x0**2']"
        )
    trees = []
    for text in texts:
        try:
            trees.append(_lower_guess(_parse_guess(text, X, y, names), functions, max_size))
            if undefined := np.count_nonzero(~np.isfinite(evaluate(trees[-1], X))):
                raise ValueError(f"It is undefined on {undefined} of {len(X)} rows")
        except (ArithmeticError, ValueError) as error:
            raise ValueError(f"Cannot start from {str(text)[:80]!r}. {error}") from None
    return tuple(trees)


def _parse_guess(text: str, X: Floats, y: Floats, names: Sequence[str]) -> Tree:
    find, used, constants = ColumnFinder(names), set[int](), set[str]()

    def read_leaf(name: str, is_quoted: bool) -> Node:
        if (column := find(name, is_quoted)) is not None:
            used.add(column)
        elif is_constant_name(name, is_quoted):
            constants.add(name)
        else:
            raise no_such_column(name, names)
        return variable(column or 0)

    tree = parse(text, read_leaf)
    if not constants:
        return tree
    if not used:
        raise no_such_column(max(constants), names)
    sample = slice(None, None, -(-len(y) // _SAMPLE_ROW_COUNT))
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # it is only a start
        fitted = fit_formula(text, dict(zip(names, X[sample].T, strict=True)), y[sample])
    return fitted.expression.tree


def _lower_guess(tree: Tree, functions: Sequence[str], max_size: int) -> Tree:
    too_long = ValueError(f"It has {len(tree)} nodes, and max_size is {max_size}")
    if len(tree) > 2 * max_size:
        raise too_long
    try:
        lowered = TreeBuilder(functions).build(Algebra(swap_waves=False).of_tree(tree))
    except MissingOperatorError as missing:
        raise ValueError(f"It needs {missing}, which is not among the functions") from None
    if len(lowered) > max_size:
        raise ValueError(f"It takes {len(lowered)} nodes, and max_size is {max_size}")
    return lowered
