"""Run trees that call Python functions: one case at a time, or on whole columns where they can."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from gpkit.gp.arithmetic import ARRAYS, on_numbers, saturate
from gpkit.gp.library import recurse
from gpkit.gp.primitive import Primitive
from gpkit.operators.table import OPCODES, OPERATORS, Rule
from gpkit.trees.nodes import VARIABLE, Floats, Node, Tree, fold

Custom = Mapping[int, Primitive]  # by opcode
Bodies = Mapping[int, Tree]  # each ADF by its opcode, in order, with its arguments as variables


class OutOfSteps(BaseException):
    """Ends a run. It is no `Exception`, so that a lazy primitive cannot swallow it."""


class Run:
    """What one run of a program reads and uses up. A step is one node visited."""

    __slots__ = ("calls", "program", "state", "steps", "variables")

    def __init__(
        self, program: Code, variables: Sequence[float], state: Any, steps: int, calls: int
    ) -> None:
        self.program, self.variables, self.state = program, variables, state
        self.steps, self.calls = steps, calls

    def result(self) -> float:
        """The program's value, or NaN if it had to be stopped."""
        try:
            return self.program(self)
        except OutOfSteps, RecursionError:
            return math.nan


Code = Callable[[Run], float]


def code_of(tree: Tree, custom: Custom, bodies: Bodies | None = None) -> Code:
    """Turn each node into a closure, so that running it needs no look-ups."""
    compiled_bodies: dict[int, Code] = {}

    def visit(node: Node, branches: list[Code]) -> Code:
        op, _, index, value = node
        if op < 0:
            return _leaf(index if op == VARIABLE else None, value)
        if op == OPCODES["if_else"]:
            return _choice(*branches)
        if op not in custom:
            return _apply_operator(OPERATORS[op].value, *branches)
        if op in compiled_bodies:
            return _call_body(compiled_bodies[op], branches)
        primitive = custom[op]
        if primitive.function is recurse:
            return _recursion(branches)
        function = primitive.function
        if primitive.vectorized:
            function = partial(_on_one_case, function)
        return _call_function(
            function, branches, primitive.lazy, primitive.state, primitive.returns_object
        )

    for opcode, body in (bodies or {}).items():
        compiled_bodies[opcode] = fold(body, visit)
    return fold(tree, visit)


def _leaf(index: int | None, value: float) -> Code:
    def code(run: Run) -> float:
        run.steps -= 1
        if run.steps < 0:
            raise OutOfSteps
        return value if index is None else run.variables[index]

    return code


def _choice(test: Code, yes: Code, no: Code) -> Code:
    def code(run: Run) -> float:
        run.steps -= 1  # `test` checks the count
        return yes(run) if test(run) > 0 else no(run)

    return code


def _apply_operator(rule: Rule, first: Code, second: Code | None = None) -> Code:
    """Call a built-in operator. Most nodes are these, so it builds no list of arguments."""

    def code(run: Run) -> float:
        run.steps -= 1  # `first` checks the count
        if second is None:
            return saturate(float(on_numbers(rule, first(run))))
        return saturate(float(on_numbers(rule, first(run), second(run))))

    return code


def _call_function(
    function: Callable[..., Any],
    branches: list[Code],
    lazy: bool,
    state: bool,
    returns_object: bool,
) -> Code:
    def code(run: Run) -> float:
        run.steps -= 1
        if run.steps < 0:
            raise OutOfSteps
        arguments = [run.state] if state else []
        for branch in branches:
            arguments.append(partial(branch, run) if lazy else branch(run))
        value = function(*arguments)
        if returns_object:
            return value
        return 0.0 if value is None else saturate(float(value))

    return code


def _call_body(body: Code, branches: list[Code]) -> Code:
    def code(run: Run) -> float:
        run.steps -= 1  # `body` checks the count
        arguments = [branch(run) for branch in branches]
        outer, run.variables = run.variables, arguments
        try:
            return body(run)
        finally:  # a lazy primitive may catch an exception and carry on
            run.variables = outer

    return code


def _recursion(branches: list[Code]) -> Code:
    def code(run: Run) -> float:
        run.steps -= 1
        if run.steps < 0:
            raise OutOfSteps
        inner = [branch(run) for branch in branches]
        if run.calls == 0:
            return 0.0
        outer, run.variables, run.calls = run.variables, inner, run.calls - 1
        value = run.program(run)
        run.variables, run.calls = outer, run.calls + 1
        return value

    return code


def _on_one_case(function: Callable[..., Any], *arguments: float) -> Any:
    with np.errstate(all="ignore"):
        return np.asarray(function(*(np.array([argument]) for argument in arguments))).item()


def on_columns(tree: Tree, custom: Custom, X: Floats, bodies: Bodies | None = None) -> Floats:
    """Evaluate a tree whose primitives are all formulas, a node at a time over all rows."""

    def visit(node: Node, arguments: list[Floats]) -> Floats:
        op, _, index, value = node
        if op < 0:  # a fresh array, which a primitive may overwrite
            return X[:, index].copy() if op == VARIABLE else np.full(len(X), value)
        if bodies and op in bodies:
            columns = np.reshape(arguments, (len(arguments), len(X))).T
            return on_columns(bodies[op], custom, columns, bodies)
        if op not in custom:
            return np.asarray(OPERATORS[op].value(ARRAYS, *arguments), dtype=float)
        return apply_to_columns(custom[op], arguments)

    with np.errstate(all="ignore"):
        return fold(tree, visit)


def apply_to_columns(primitive: Primitive, columns: Sequence[Floats]) -> Floats:
    if primitive.vectorized:
        values = primitive.function(*columns)
    else:
        cases = map(primitive.function, *(column.tolist() for column in columns), strict=False)
        values = [0.0 if value is None else value for value in cases]
    return ARRAYS.saturate(np.asarray(values, dtype=float))
