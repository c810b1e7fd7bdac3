"""Operators that a user defines: by a formula, such as `soft(x) = log(1 + exp(x))`, or in Python.

A formula is written out in built-in operators, which gives it their speed, derivatives and exports.
"""

from collections.abc import Callable, Sequence
from typing import Any

from gpkit.constraints.call_syntax import CALL, is_new_call, parse_arguments
from gpkit.expression import Expression
from gpkit.operators.python import MOST_ARGUMENTS, PythonOperator, python_operators
from gpkit.operators.table import DEFAULT_FUNCTIONS, OPERATORS
from gpkit.trees.nodes import function, tree_of, variable

Functions = Sequence[str | Callable[..., Any]]

_MAX_DEFINITION_SIZE = 60


def is_definition(function: Any) -> bool:
    return isinstance(function, str) and "=" in function


def split_functions(functions: Any) -> tuple[Sequence[str], tuple[Expression, ...]]:
    """The built-in operators, with those that the definitions need; and each definition's body."""
    if functions is None:
        return DEFAULT_FUNCTIONS, ()
    if isinstance(functions, str):
        return functions, ()
    bodies = [_parse_definition(item) for item in functions if is_definition(item)]
    needed = [OPERATORS[op].name for body in bodies for op in body.tree["op"].tolist() if op >= 0]
    names = [item for item in functions if not is_definition(item) and not callable(item)]
    names += [name for name in dict.fromkeys(needed) if name not in names]
    return names, (*bodies, *map(_wrap_python_operator, python_operators(functions)))


def _wrap_python_operator(operator: PythonOperator) -> Expression:
    nodes = [*map(variable, range(operator.arity)), function(operator.name)]
    return Expression(tree_of(nodes), range(operator.arity))


def _parse_definition(definition: str) -> Expression:
    head, _, text = definition.partition("=")
    try:
        if not (call := CALL.fullmatch(head.strip())) or not is_new_call(call):
            raise ValueError("Start with a new name and its arguments, as in 'soft(x) = ...'")
        body = Expression.parse(text, [name for name, _ in parse_arguments(call)])
        if body.variables != body.names:
            raise ValueError("It must use each of its arguments")
        if body.size > _MAX_DEFINITION_SIZE or len(body.names) > MOST_ARGUMENTS:
            raise ValueError(
                f"The limits are {_MAX_DEFINITION_SIZE} nodes and {MOST_ARGUMENTS} arguments"
            )
    except ValueError as error:
        raise ValueError(f"Cannot define {definition[:80]!r}. {error}") from None
    return body
