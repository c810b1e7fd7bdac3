"""Read a program that the user supplies, and check it against a primitive set."""

import math
from collections.abc import Hashable, Iterator, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from gpkit.expression import Expression
from gpkit.expression.infix import operator_name
from gpkit.gp.declarations import format_type, format_types
from gpkit.gp.grammar import MAIN, BranchType, TypeTable
from gpkit.gp.program import Language, Program
from gpkit.operators.table import OPCODES, OPERATORS, PROTECTED_FORM
from gpkit.trees.nodes import (
    CONSTANT,
    FIXED,
    VARIABLE,
    Node,
    Tree,
    constant,
    fixed,
    tree_of,
    variable,
)

type _Token = tuple[str | Node, int]  # a name or a constant, and its number of arguments


def read_tree(source: Any, language: Language, returns: Hashable | None = None) -> Tree:
    """Convert nested tuples, a mapping of branches, a formula's text or an `Expression`.

    Functions and variables are matched by name. `returns` is the type of a subtree; without it,
    the source must be a whole program.
    """
    tokens = list(_list_tokens(source, language))
    heights = np.cumsum([1 - arity for _, arity in tokens])
    if not len(heights) or heights.min() < 1 or heights[-1] != 1:
        raise ValueError("The nodes do not form a tree: functions and arguments do not match")
    candidates = [_find_nodes(word, arity, language) for word, arity in tokens]
    if language.types is None:
        return tree_of(nodes[0] for nodes in candidates)
    if returns is not None:
        root_type = returns if isinstance(returns, BranchType) else BranchType(MAIN, returns)
    elif language.adfs is None:
        root_type = language.types.root_types[-1]
    elif candidates[-1][0][0] == language.adfs.root:
        root_type = language.types.get_type(candidates[-1][0][2])
    else:
        raise ValueError(_describe_branches(language.types))
    return _resolve_overloads(tokens, candidates, language.types, root_type)


def validate_constant(number: Any) -> float:
    if not isinstance(number, Real | np.bool_) or not math.isfinite(number):
        raise ValueError(f"A constant must be a finite number, not {number!r}")
    return float(number)


def is_constant_of_type(value: float, value_type: Hashable) -> bool:
    return value in (0, 1) if value_type is bool else value_type is not int or value.is_integer()


def _describe_branches(types: TypeTable) -> str:
    names = ", ".join(repr(root_type.branch) for root_type in types.root_types)
    return f"A program with ADFs must be a mapping with the keys {names}"


def _list_tokens(source: Any, language: Language) -> Iterator[_Token]:
    """Yield the nodes of `source` in postfix order."""
    if isinstance(source, Mapping) and language.types and language.adfs:
        names = [root_type.branch for root_type in language.types.root_types]
        if set(source) != set(names):
            raise ValueError(f"{_describe_branches(language.types)}, not {list(source)}")
        source = (language.custom[language.adfs.root].name, *(source[name] for name in names))
    elif isinstance(source, str) and not (source.isidentifier() or source in language.variables):
        source = Expression.parse(source, language.variables)
    tokens: list[_Token] = []
    pending = [source]
    while pending:
        item = pending.pop()
        if isinstance(item, Expression):
            tokens += reversed([*_list_expression_tokens(item, language)])
            continue
        head, *arguments = item if isinstance(item, tuple | list) and item else [item]
        if not isinstance(head, str):
            head = (fixed if isinstance(head, Integral) else constant)(validate_constant(head))
        tokens.append((head, len(arguments)))
        pending += arguments
    return reversed(tokens)


def _list_expression_tokens(expression: Expression, language: Language) -> Iterator[_Token]:
    custom = expression.language.custom.values() if isinstance(expression, Program) else ()
    custom_names = [primitive.name for primitive in custom]
    for op, arity, index, value in expression.tree.tolist():
        if op == VARIABLE:
            yield expression.names[index], 0
        elif op in (CONSTANT, FIXED):
            yield (op, 0, 0, validate_constant(value)), 0
        else:
            name = operator_name(op, custom_names)
            if name not in language.functions and name in OPCODES:
                plain = OPERATORS[OPCODES[name]].protects or name
                name = (
                    PROTECTED_FORM[name]
                    if PROTECTED_FORM.get(name) in language.functions
                    else plain
                )
            yield name, arity


def _find_nodes(word: str | Node, arity: int, language: Language) -> list[Node]:
    """Return a node for each signature that `word` has."""
    if not isinstance(word, str):
        if arity:
            raise ValueError(f"{word[3]:g} takes 0 arguments, not {arity}")
        if language.types is None:
            return [word]
        return [
            (FIXED if scoped.type in (int, bool) else word[0], 0, row, word[3])
            for scoped, row in language.types.constant_signatures.items()
            if is_constant_of_type(word[3], scoped.type)
        ]
    if word in language.variables and not arity:
        return [variable(language.variables.index(word))]
    if word not in language.functions:
        known = ", ".join([*language.functions, *language.variables])
        raise ValueError(f"{word!r} is not in the set, which has: {known}")
    nodes = language.functions[word]
    if nodes[0][1] != arity:
        raise ValueError(f"{word} takes {nodes[0][1]} arguments, not {arity}")
    return nodes


def _resolve_overloads(
    tokens: list[_Token], candidates: list[list[Node]], types: TypeTable, root_type: BranchType
) -> Tree:
    """Find the types that each subtree can have, and then choose from the root down."""
    options: list[dict[Any, Node]] = []
    stack: list[dict[Any, Node]] = []
    for (word, arity), nodes in zip(tokens, candidates, strict=True):
        first = len(stack) - arity
        arguments = stack[first:]
        options.append(
            {
                types.get_type(node[2]): node
                for node in reversed(nodes)
                if all(
                    map(
                        dict.__contains__,
                        arguments,
                        types.signatures[node[2]].arguments,
                        strict=True,
                    )
                )
            }
        )
        if not options[-1]:
            raise TypeError(_explain_mismatch(word, nodes, arguments, types))
        stack[first:] = options[-1:]
    if root_type not in options[-1]:
        expected, found = _format_options([root_type], types), _format_options(options[-1], types)
        raise TypeError(f"The tree must have the type {expected}, not {found}")
    expected_types: list[Hashable] = [root_type]
    chosen = []
    for option in reversed(options):
        chosen.append(option[expected_types.pop()])
        expected_types += types.signatures[chosen[-1][2]].arguments
    return tree_of(reversed(chosen))


def _explain_mismatch(
    word: str | Node, nodes: list[Node], arguments: list[dict[Any, Node]], types: TypeTable
) -> str:
    if not isinstance(word, str):
        return f"The constant {word[3]:g} has none of the set's types"
    expected = " or ".join(
        format_types(_format_options([t], types) for t in types.signatures[node[2]].arguments)
        for node in nodes
    )
    found = format_types(_format_options(argument, types) for argument in arguments)
    return f"{word} takes {expected}, not {found}"


def _format_options(options: Any, types: TypeTable) -> str:
    has_adfs = len(types.root_types) > 1
    return " | ".join(
        format_type(option.type) + f" in {option.branch}" * has_adfs for option in options
    )
