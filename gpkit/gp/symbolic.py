"""Export trees that call Python functions to sympy."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import sympy

from gpkit.expression.symbolic import Expr, SympyBuilder, named_call, to_sympy
from gpkit.expression.sympy_text import with_whole_exponentials
from gpkit.gp.interpreter import Bodies, Custom, apply_to_columns
from gpkit.gp.primitive import Primitive
from gpkit.trees.nodes import VARIABLE, Node, Tree, fold


def program_in_sympy(tree: Tree, names: Sequence[str], custom: Custom, bodies: Bodies) -> Expr:
    rules = {op: _rule(primitive) for op, primitive in custom.items()}
    if not bodies:
        return to_sympy(tree, names, rules)
    # One builder for all branches, as it holds the subexpressions that sympy must not rewrite.
    builder = SympyBuilder(names, rules)
    rules |= {op: partial(_expand_call, builder, body) for op, body in bodies.items()}
    return builder.restore(_expand_call(builder, tree, *map(sympy.Symbol, names)))


def _expand_call(builder: SympyBuilder, body: Tree, *arguments: Expr) -> Expr:
    def visit(node: Node, children: list[Expr]) -> Expr:
        return arguments[node[2]] if node[0] == VARIABLE else builder.visit(node, children)

    return builder.close_chain(fold(with_whole_exponentials(body), visit))


def _rule(primitive: Primitive) -> Any:
    if primitive.sympy is not None:
        return primitive.sympy
    if not primitive.is_formula:
        raise ValueError(
            f"{primitive.name} is no function of its arguments' values, so it has no sympy form"
        )
    return named_call(primitive.name, partial(_numerically, primitive))


def _numerically(primitive: Primitive, *arguments: Any) -> Any:
    arrays = np.broadcast_arrays(*(np.asarray(argument, dtype=float) for argument in arguments))
    return apply_to_columns(primitive, [a.flatten() for a in arrays]).reshape(arrays[0].shape)[()]
