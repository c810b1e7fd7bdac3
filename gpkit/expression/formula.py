"""`Expression`: a tree together with the names of its columns."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from gpkit.expression.infix import Digits, ReadingPrinter, digit_counts, infix, operator_name
from gpkit.expression.inputs import default_index, default_names, matrix, no_such_column
from gpkit.expression.names import identifiers, quoted
from gpkit.expression.parser import parse
from gpkit.operators.python import PythonOperator, python_operators_in, record_of
from gpkit.operators.table import OPCODES, OPERATORS
from gpkit.trees.nodes import (
    CONSTANT,
    FIXED,
    NODE,
    VARIABLE,
    Floats,
    Node,
    Tree,
    constant,
    fixed,
    function,
    tree_of,
    variable,
    variables_of,
)
lazy from gpkit.expression.excel import excel_formula
lazy from gpkit.expression.latex import LatexPrinter
lazy from gpkit.expression.programs import c_source, python_source
lazy from gpkit.expression.structure import dot, sexpr
lazy from gpkit.expression.symbolic import named_call, to_sympy
lazy from gpkit.expression.sympy_text import sympy_text
lazy from gpkit.trees.evaluate import evaluate
lazy from gpkit.trees.interpreter import interpret_tree

EXPORTS = ("sympy", "latex", "python", "c", "excel", "dot")
DEFAULT_DIGITS, MAX_DIGITS = 4, 17

AutoDigits = Digits | Literal["auto"]


class Expression:
    """An immutable formula over named columns.

    `names` holds every input column in order, whether the formula uses it or not.
    """

    __slots__ = ("_digits", "_names", "_postfix", "_python", "_tree")

    def __init__(self, tree: Tree, names: Iterable[Any]) -> None:
        self._names = _distinct(names)
        self._tree = np.array(tree, dtype=NODE)
        _check(self._tree, len(self._names))
        self._python = self.python_operators  # their opcodes last only while they are held
        self._postfix = " ".join(map(_word, self._tree.tolist()))
        self._digits: tuple[int, ...] | None = None

    @classmethod
    def parse(cls, text: str, names: Iterable[Any] | None = None) -> Expression:
        """Read a formula such as `2.5*x**2 + sin("T (K)")`. Bad text raises `ValueError`.

        Without `names`, the columns are the names in the text in order of first appearance,
        except that `x0`, `x1`, ... stand for the columns with those numbers.
        """
        if names is None:
            return cls(*_parse_alone(text))
        columns = _distinct(names)
        find = ColumnFinder(columns)

        def leaf(name: str, is_quoted: bool) -> Node:
            if (index := find(name, is_quoted)) is None:
                raise no_such_column(name, columns)
            return variable(index)

        return cls(parse(text, leaf), columns)

    @classmethod
    def from_postfix(
        cls, text: str, names: Iterable[Any], python: Sequence[PythonOperator] = ()
    ) -> Expression:
        """The inverse of `postfix`, given any Python operators. Bad text raises `ValueError`."""
        if not isinstance(text, str):
            raise ValueError(f"A tree in postfix form must be text, not {type(text).__name__}")
        calls = {f"@{operator.label}": function(operator.name) for operator in python}
        words, digits = _split_digits(text.split())
        expression = cls(tree_of(calls.get(word) or _node(word) for word in words), names)
        return expression if digits is None else expression.with_digits(digits)

    @property
    def tree(self) -> Tree:
        """A copy of the nodes. A read-only view would make every kernel compile again."""
        return self._tree.copy()

    @property
    def names(self) -> tuple[str, ...]:
        """The names of all input columns, used or not."""
        return self._names

    @property
    def size(self) -> int:
        """The number of nodes."""
        return len(self._tree)

    @property
    def variables(self) -> tuple[str, ...]:
        """The names of the columns in use, in column order."""
        return tuple(self._names[index] for index in variables_of(self._tree))

    @property
    def constants(self) -> tuple[float, ...]:
        """The adjustable numbers, in the tree's order. Exact numbers are not among them."""
        return tuple(self._tree["value"][self._tree["op"] == CONSTANT].tolist())

    @property
    def digits(self) -> tuple[int, ...] | None:
        """The significant digits with which each constant reproduces a fit; None if unknown."""
        return self._digits

    @property
    def python_operators(self) -> tuple[PythonOperator, ...]:
        """The Python functions that the formula calls."""
        return python_operators_in(self._tree["op"].tolist())

    @property
    def identifiers(self) -> dict[str, str]:
        """The identifier that `str` prints for each column."""
        return dict(zip(self._names, identifiers(self._names), strict=True))

    def with_constants(self, values: Sequence[float] | Floats) -> Expression:
        """The same form with other constants."""
        if np.shape(values) != (len(self.constants),):
            raise ValueError(f"The formula has {len(self.constants)} constants; got {values!r}")
        tree = self.tree
        tree["value"][tree["op"] == CONSTANT] = values
        return Expression(tree, self._names)

    def with_digits(self, digits: int | Sequence[int]) -> Expression:
        """An equal formula that prints these significant digits by default."""
        counts, result = digit_counts(self._tree, digits), self.with_constants(self.constants)
        result._digits = tuple(min(next(counts) or MAX_DIGITS, MAX_DIGITS) for _ in self.constants)
        return result

    def resolve_digits(self, digits: AutoDigits = "auto", minimum: int = 1) -> Digits:
        """Replace "auto" by the formula's own digits, raised to `minimum`."""
        if not (isinstance(digits, str) and digits == "auto"):
            return digits  # type: ignore[return-value]
        counts = self._digits or [DEFAULT_DIGITS] * len(self.constants)
        return [max(count, minimum) for count in counts]

    def bind(self, X: Any) -> tuple[Tree, Floats]:
        """The data as a float64 array, and the tree numbered to match its columns."""
        tree, used = self.tree, variables_of(self._tree)
        rows, places = matrix(X, self._names, used)
        leaves = tree["op"] == VARIABLE
        tree["index"][leaves] = np.array(places)[np.searchsorted(used, tree["index"][leaves])]
        return tree, rows

    def evaluate(self, X: Any) -> Floats:
        """A value for each row of an array, DataFrame or mapping; NaN at poles and off domains."""
        values = evaluate(*self.bind(X))
        values[np.isinf(values)] = np.nan
        return values

    def interpret(self, X: Any) -> Floats:
        """`evaluate` by NumPy: equal up to rounding, and slower, but it loads no compiler."""
        values = interpret_tree(*self.bind(X))
        return np.where(np.isinf(values), np.nan, values)

    def format(self, digits: AutoDigits = "auto") -> str:
        """Text for people. `digits` is one count of significant digits, or one per constant.

        "auto" is 4, or more where a fitted formula needs them to reproduce its fit.
        """
        printer = ReadingPrinter([quoted(name) for name in self._names])
        return printer.print(self._tree, self.resolve_digits(digits))

    def latex(self, digits: AutoDigits = None) -> str:
        """LaTeX for math mode, with all digits unless `digits` says otherwise."""
        return LatexPrinter(self._names).print(self._tree, self.resolve_digits(digits))

    def sympy(self) -> Any:
        """A sympy expression in plain `Symbol(name)`s, with any protection written out."""
        rules = {operator.code: named_call(operator.label, operator) for operator in self._python}
        return to_sympy(self._tree, self._names, rules)

    def sexpr(self, digits: Digits = None) -> str:
        """The tree as an S-expression."""
        return sexpr(self._tree, self._names, digits=digits)

    def dot(self, digits: Digits = None) -> str:
        """The tree as Graphviz source."""
        return dot(self._tree, self._names, digits=digits)

    def export(self, to: str, cells: Mapping[str, str] | None = None) -> str:
        """Source text with all digits, in one of `EXPORTS`.

        Excel takes the columns from A2, B2, ... in the order of `names`, unless `cells` maps each
        variable to another cell.
        """
        writers: dict[str, Callable[[], str]] = {
            "sympy": lambda: sympy_text(self._tree, self._names),
            "latex": self.latex,
            "python": lambda: python_source(self._tree, self._names),
            "c": lambda: c_source(self._tree, self._names),
            "excel": lambda: excel_formula(self._tree, self._names, cells),
            "dot": self.dot,
        }
        if to not in EXPORTS:
            raise ValueError(f"Cannot export to {to!r}. Choose from: {', '.join(EXPORTS)}")
        if to not in ("latex", "dot") and self._tree["op"].max() >= len(OPERATORS):
            raise ValueError(
                f"The formula calls a Python function, which an export to {to} cannot hold. "
                "Use sympy() with lambdify, or define the operator by a formula"
            )
        return writers[to]()

    def postfix(self, include_digits: bool = False) -> str:
        """The exact tree, for storage: `$0 2.5 mul =2.0 add` is column 0 times 2.5, plus 2.

        `include_digits` appends any `digits` as a last word, such as `#4,7`.
        """
        if include_digits and self._digits:
            return f"{self._postfix} #{','.join(map(str, self._digits))}"
        return self._postfix

    def __str__(self) -> str:
        return infix(self._tree, identifiers(self._names))

    def __repr__(self) -> str:
        return f"Expression({str(self)!r})"

    def _repr_latex_(self) -> str:
        return f"${self.latex('auto')}$"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Expression):
            return NotImplemented
        return (self._postfix, self._names) == (other._postfix, other._names)

    def __hash__(self) -> int:
        return hash((self._postfix, self._names))

    def __reduce__(self) -> tuple[Any, ...]:
        return Expression.from_postfix, (self.postfix(True), self._names, self._python)


class ColumnFinder:
    """Looks a column up by its name or, if unquoted, by the identifier that `str` gives it."""

    def __init__(self, names: Sequence[str]) -> None:
        self._by_name = {name: index for index, name in enumerate(names)}
        self._by_identifier = {name: index for index, name in enumerate(identifiers(names))}

    def __call__(self, name: str, is_quoted: bool) -> int | None:
        return self._by_name.get(name, None if is_quoted else self._by_identifier.get(name))


def _distinct(labels: Iterable[Any]) -> tuple[str, ...]:
    if isinstance(labels, str):
        raise ValueError(f"Give names as a list, such as ['x', 'y'], not {labels!r}")
    names = tuple(map(str, labels))
    if len(set(names)) < len(names):
        raise ValueError(f"More than one column is named {Counter(names).most_common(1)[0][0]!r}")
    return names


def _parse_alone(text: str) -> tuple[Tree, Sequence[str]]:
    seen: dict[str, int] = {}
    tree = parse(text, lambda name, _: variable(seen.setdefault(name, len(seen))))
    numbers = [index for index in map(default_index, seen) if index is not None]
    if not seen or len(numbers) < len(seen):
        return tree, list(seen)
    leaves = tree["op"] == VARIABLE
    tree["index"][leaves] = np.array(numbers)[tree["index"][leaves]]
    return tree, default_names(max(numbers) + 1)


def _check(tree: Tree, columns: int) -> None:
    """The compiled evaluator trusts its trees, so no malformed one may reach it."""
    if tree.ndim != 1 or not len(tree) or tree["op"].min() < FIXED:
        raise ValueError("The nodes do not form a tree")
    try:
        arities = np.array([record_of(op).arity if op >= 0 else 0 for op in tree["op"].tolist()])
    except LookupError:
        raise ValueError("An Expression cannot hold the primitives of classic GP") from None
    depths = np.cumsum(1 - arities)
    if (arities != tree["arity"]).any() or depths.min() < 1 or depths[-1] != 1:
        raise ValueError("The nodes do not form a tree: operators and arguments do not match")
    for index in variables_of(tree):
        if not 0 <= index < columns:
            raise ValueError(f"The tree uses column {index}, but there are {columns} names")


def _word(node: Node) -> str:
    op, _, index, value = node
    if op >= 0:
        return "@" * (op >= len(OPERATORS)) + operator_name(op)
    return {VARIABLE: f"${index}", CONSTANT: repr(value), FIXED: f"={value!r}"}[op]


def _split_digits(words: list[str]) -> tuple[list[str], list[int] | None]:
    if words and re.fullmatch(r"#[0-9]{1,2}(,[0-9]{1,2})*", words[-1]):
        return words[:-1], list(map(int, words[-1][1:].split(",")))
    return words, None


def _node(word: str) -> Node:
    if word in OPCODES:
        return function(word)
    try:
        if word[0] == "$" and len(word) <= 10:
            return variable(int(word[1:]))
        return fixed(float(word[1:])) if word[0] == "=" else constant(float(word))
    except ValueError:
        raise ValueError(f"{word[:40]!r} is not an operator, a column or a number") from None
