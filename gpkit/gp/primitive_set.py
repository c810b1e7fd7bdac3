"""The functions and terminals that a run builds its programs from."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from gpkit.evolve.stopping import whole_number
from gpkit.expression.inputs import default_names
from gpkit.gp.branches import AdfLayout
from gpkit.gp.declarations import (
    ADF,
    Function,
    Functions,
    Signature,
    Typed,
    format_type,
    is_numeric,
    validate_type,
)
from gpkit.gp.function_table import FunctionTable, Overload
from gpkit.gp.grammar import MAIN, BranchType, Grammar, Symbol, TypeTable, build_grammar
from gpkit.gp.library import library
from gpkit.gp.program import Language, Program
from gpkit.gp.reading import is_constant_of_type, read_tree, validate_constant
from gpkit.trees.nodes import FIXED, Node, Tree, constant, fixed, tree_of, variable
from gpkit.trees.primitives import Primitives, primitives_of

type _Range = tuple[float, float]
type _Weights = dict[Overload, float]
type _Constant = tuple[Hashable, Node, _Range]  # its type, its node, and its range if random

_BRANCH_ROOT = "branches"


class PrimitiveSet:
    """Functions and terminals, checked for closure.

    Parameters
    ----------
    functions
        Names, Python functions, `Primitive`s or `Typed` ones; or a mapping from those to their
        weights in random picks. Names such as "div" mean the protected forms. Those without
        arguments are terminals.
    variables
        The names of the inputs, or their number, for x0, x1, ... In a typed set, also a mapping
        from names to types.
    constants
        Numbers that stay as they are. In a typed set, also a mapping from types to such lists.
    random_constants
        The range (low, high) of a terminal that becomes a new number each time it is picked. In a
        typed set, also a mapping from types to ranges.
    returns
        The type of a program's result. It makes the set strongly typed, with float as the default.
    adfs
        The automatically defined functions of each program.
    state
        Makes a fresh state for primitives that act on one.
    max_steps
        A run that would visit more nodes is stopped, and its value is NaN.
    max_iterations, max_recursion
        The most turns of one loop, and how deep `recurse` goes before it gives 0.
    """

    def __init__(
        self,
        functions: Functions,
        variables: int | Iterable[str] | Mapping[str, Hashable] = 0,
        constants: Iterable[float] | Mapping[Hashable, Iterable[float]] = (),
        random_constants: _Range | Mapping[Hashable, _Range] | None = None,
        *,
        returns: Hashable | None = None,
        adfs: Iterable[ADF] = (),
        state: Callable[[], Any] | None = None,
        max_steps: int = 10_000,
        max_iterations: int = 100,
        max_recursion: int = 20,
    ) -> None:
        if state is not None and not callable(state):
            raise TypeError(f"state must be a function or class that makes a state, not {state!r}")
        is_typed, adfs = returns is not None, _validate_adfs(adfs)
        variable_types = _read_variables(variables, is_typed)
        self.variables = names = tuple(variable_types)
        self.signature = Signature(
            tuple(variable_types.values()), validate_type(returns) if is_typed else float
        )
        leaves = _read_constants(constants, random_constants, is_typed)
        self.has_boolean_constants = all(
            node[0] == FIXED and node[3] in (0, 1) and high <= 2 for _, node, (_, high) in leaves
        )
        main = _read_weights(functions)
        bodies = [None if adf.functions is None else _read_weights(adf.functions) for adf in adfs]
        declared: list[Signature | Typed] = [
            self.signature,
            *(adf.signature for adf in adfs),
            *(item for given in (main, *bodies) for item in given or () if isinstance(item, Typed)),
        ]
        types = [t for item in declared for t in (*item.arguments, item.returns)]
        types = list(dict.fromkeys([float, *[bool] * is_typed, *types, *(c[0] for c in leaves)]))
        if not is_typed and types != [float] and adfs:
            raise ValueError("Types are declared, so the set needs the program's type: returns=")
        table = FunctionTable(
            names,
            library(len(names), whole_number("max_iterations", max_iterations)),
            state,
            whole_number("max_steps", max_steps),
            types if is_typed else None,
            self.signature,
        )
        branches, layout = _add_branches(table, main, adfs, bodies)
        named: dict[str, list[Node]] = {}
        self.primitives: Primitives | Grammar
        if is_typed or adfs:
            type_table = TypeTable(self.signature.arguments)
            for name, signature in [*((a.name, a.signature) for a in adfs), (MAIN, self.signature)]:
                type_table.add_branch(name, signature.returns, types)
            self.primitives = self._build_typed(type_table, branches, leaves, layout, named)
        else:
            type_table = None
            self.primitives = self._build_untyped(branches[MAIN], leaves, named)
        self.language = Language(
            names,
            table.custom,
            state,
            table.max_steps,
            whole_number("max_recursion", max_recursion, least=0),
            named,
            type_table,
            layout,
            frozenset(k for k, t in enumerate(self.signature.arguments) if not is_numeric(t)),
        )

    def _build_untyped(
        self, weights: _Weights, leaves: list[_Constant], named: dict[str, list[Node]]
    ) -> Primitives:
        nodes = {_create_node(overload, 0): weight for overload, weight in weights.items()}
        named |= {overload.name: [_create_node(overload, 0)] for overload in weights}
        given = [*map(variable, range(len(self.variables))), *(leaf[1] for leaf in leaves)]
        terminals = dict.fromkeys(given, 1.0) | {n: w for n, w in nodes.items() if not n[1]}
        inner = {node: weight for node, weight in nodes.items() if node[1]}
        return primitives_of(
            [node[0] for node in inner],
            list(terminals),
            arities=[node[1] for node in inner],
            function_weights=list(inner.values()),
            terminal_weights=list(terminals.values()),
            constant_range=leaves[-1][2] if leaves else (0.0, 0.0),
        )

    def _build_typed(
        self,
        types: TypeTable,
        branches: dict[str, _Weights],
        leaves: list[_Constant],
        layout: AdfLayout | None,
        named: dict[str, list[Node]],
    ) -> Grammar:
        symbols = [Symbol(name, variable(k), k) for k, name in enumerate(self.variables)]
        for branch, weights in branches.items():
            for overload, weight in weights.items():
                row = types.add_signature(branch, overload.signature)
                symbols.append(Symbol(overload.name, _create_node(overload, row), row, weight))
                named.setdefault(overload.name, []).append(symbols[-1].node)
            for value_type, node, value_range in leaves:
                row = types.constant_signatures[BranchType(branch, value_type)]
                name = f"a constant of type {format_type(value_type)}"
                symbols.append(Symbol(name, node, row, 1.0, value_range))
        if layout is not None:
            signature = Signature(tuple(types.root_types), BranchType(_BRANCH_ROOT, _BRANCH_ROOT))
            row = types.add_branch_signature(signature)
            named[_BRANCH_ROOT] = [(layout.root, len(branches), row, 0.0)]
        if not any(symbol.node[1] and symbol.weight for symbol in symbols):
            raise ValueError("Trees need at least one function")
        return build_grammar(types, symbols, named[_BRANCH_ROOT] if layout else [])

    @property
    def function_nodes(self) -> Tree:
        """A node for each function with arguments, except calls of ADFs."""
        nodes = [node for nodes in self.language.functions.values() for node in nodes if node[1]]
        layout = self.language.adfs
        return tree_of(node for node in nodes if layout is None or node[0] < layout.first_call)

    def describe(self) -> tuple[Any, ...]:
        """Return a summary that differs if the set would read or make trees differently."""
        language = self.language
        return (
            self.variables,
            language.functions,
            [np.asarray(field).tolist() for field in self.primitives],
            language.max_steps,
            language.max_recursion,
        )

    def program(self, form: Any, returns: Hashable | None = None) -> Program:
        """Build a program from nested tuples: `("add", "x", ("mul", 2, "y"))` is x + 2*y.

        `form` may also be a formula's text, a program of another set, or a mapping from the names
        of the ADFs and "main" to tuples. With `returns`, build a subtree of that type.
        """
        return Program(read_tree(form, self.language, returns), self.language)

    def __repr__(self) -> str:
        return f"PrimitiveSet({list(self.language.functions)}, {list(self.variables)})"


def _create_node(overload: Overload, signature_row: int) -> Node:
    return overload.opcode, len(overload.signature.arguments), signature_row, 0.0


def _validate_adfs(adfs: Any) -> list[ADF]:
    listed: list[Any] = list(adfs) if isinstance(adfs, Iterable) else [None]
    if not all(isinstance(adf, ADF) for adf in listed):
        raise TypeError(f"adfs must be a list such as [ADF('adf0', 2)], not {adfs!r}")
    if any(adf.name == MAIN for adf in listed):
        raise ValueError(f"{MAIN!r} is the name of the result-producing branch, not of an ADF")
    return listed


def _read_weights(functions: Functions) -> dict[Function, float]:
    if isinstance(functions, str):
        raise ValueError("Give functions and variables as lists, such as ['add', 'mul'], ['x']")
    weights = dict(functions) if isinstance(functions, Mapping) else dict.fromkeys(functions, 1.0)
    for weight in weights.values():
        if not (isinstance(weight, Real) and 0 <= float(weight) < math.inf):
            raise ValueError(f"A function's weight must be finite and not negative, not {weight!r}")
    return weights


def _read_variables(variables: Any, is_typed: bool) -> dict[str, Hashable]:
    if isinstance(variables, str):
        raise ValueError("Give functions and variables as lists, such as ['add', 'mul'], ['x']")
    if isinstance(variables, Iterable):
        names = tuple(map(str, variables))
    else:
        names = default_names(whole_number("variables", variables, least=0))
    if len(set(names)) < len(names):
        raise ValueError(f"Two variables are named {max(names, key=names.count)!r}")
    if isinstance(variables, Mapping):
        if is_typed:
            return dict(zip(names, map(validate_type, variables.values()), strict=True))
        if any(isinstance(value, type | str) for value in variables.values()):
            raise ValueError("variables has types, so the set needs the program's type: returns=")
    return dict.fromkeys(names, float)


def _read_constants(constants: Any, random_constants: Any, is_typed: bool) -> list[_Constant]:
    """Return the fixed constants, and then the random ones."""
    if not is_typed and (isinstance(constants, Mapping) or isinstance(random_constants, Mapping)):
        raise ValueError("The constants have types, so the set needs the program's type: returns=")
    if isinstance(constants, Mapping):
        pairs = [(t, value) for t, values in constants.items() for value in values]
    else:
        pairs = [(bool if is_typed and isinstance(c, bool) else float, c) for c in constants]
    leaves = [(t, fixed(_validate_value(value, t)), (0.0, 0.0)) for t, value in pairs]
    if not isinstance(random_constants, Mapping):
        random_constants = {} if random_constants is None else {float: random_constants}
    for value_type, bounds in random_constants.items():
        low, high = (_validate_value(bound, value_type) for bound in bounds)
        if not 0 <= high - low < math.inf:
            raise ValueError(f"The range of constants must be finite, low first, not {bounds}")
        if value_type in (int, bool):  # FIXED, so that Gaussian mutation leaves it whole
            leaves.append((value_type, fixed(low), (low, high + 1)))
        else:
            leaves.append((value_type, constant(low), (low, high)))
    return list(dict.fromkeys(leaves))


def _validate_value(value: Any, value_type: Hashable) -> float:
    if not is_numeric(value_type):
        raise ValueError(
            f"Constants must be numbers. Give one of type {format_type(value_type)} as a Typed "
            "function without arguments"
        )
    if not is_constant_of_type(validate_constant(value), value_type):
        raise ValueError(f"The constant {value!r} is not of type {format_type(value_type)}")
    return float(value)


def _add_branches(
    table: FunctionTable,
    main: dict[Function, float],
    adfs: Sequence[ADF],
    bodies: Sequence[dict[Function, float] | None],
) -> tuple[dict[str, _Weights], AdfLayout | None]:
    """Return what each branch may contain, other than variables and constants."""
    names = [adf.name for adf in adfs]

    def add_functions(weights: dict[Function, float]) -> _Weights:
        return {
            overload: weight
            for item, weight in weights.items()
            if item not in names
            for overload in table.add_function(item)
        }

    # Python functions get their opcodes first, so that those of `AdfLayout` are the last.
    shared = add_functions(main)
    own = [shared if body is None else add_functions(body) for body in bodies]
    if not adfs:
        return {MAIN: shared}, None
    calls = [
        Overload(adf.name, table.add_placeholder(adf.name, len(adf.signature[0])), adf.signature)
        for adf in adfs
    ]
    max_arity = max(len(adf.signature.arguments) for adf in adfs)
    arguments = [table.add_placeholder(f"arg{k}", 0) for k in range(max_arity)]
    root = table.add_placeholder(_BRANCH_ROOT, len(adfs) + 1)
    branches = {}
    for index, (adf, body) in enumerate(zip(adfs, bodies, strict=True)):
        if later := [name for name in names[index:] if name in (body or ())]:
            raise ValueError(f"{adf.name} can call earlier ADFs only, not {later[0]}")
        weights = {c: main.get(c.name, 1.0) if body is None else body.get(c.name) for c in calls}
        branches[adf.name] = {
            **own[index],
            **{call: weight for call in calls[:index] if (weight := weights[call]) is not None},
            **{
                Overload(f"arg{k}", arguments[k], Signature((), value_type)): 1.0
                for k, value_type in enumerate(adf.signature.arguments)
            },
        }
    branches[MAIN] = shared | {call: main.get(call.name, 1.0) for call in calls}
    return branches, AdfLayout(calls[0].opcode, calls[-1].opcode + 1, root)
