"""An individual of classic GP: an `Expression` that may also call Python functions."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np

from gpkit.expression import Expression
from gpkit.expression.formula import AutoDigits
from gpkit.expression.infix import Digits, Printer, ReadingPrinter, digit_counts
from gpkit.expression.inputs import matrix
from gpkit.expression.latex import LatexPrinter
from gpkit.expression.names import RESERVED, identifiers, quoted
from gpkit.expression.structure import dot, sexpr
from gpkit.gp.branches import AdfLayout, find_branches
from gpkit.gp.declarations import format_type
from gpkit.gp.grammar import TypeTable
from gpkit.gp.interpreter import Bodies, Code, Custom, Run, code_of, on_columns
from gpkit.gp.population import Population
from gpkit.trees.depth import depth_of
from gpkit.trees.evaluate import evaluate
from gpkit.trees.nodes import (
    CONSTANT,
    VARIABLE,
    Floats,
    Node,
    Tree,
    count_constants,
    subtree_start,
    tree_of,
    variables_of,
)
from gpkit.trees.primitives import Limits
lazy from gpkit.gp.symbolic import program_in_sympy


class Language(NamedTuple):
    """What it takes to read and run the trees of one primitive set."""

    variables: tuple[str, ...]
    custom: Custom
    new_state: Callable[[], Any] | None
    max_steps: int
    max_recursion: int
    functions: Mapping[str, list[Node]] = {}  # by name, a node for each signature
    types: TypeTable | None = None
    adfs: AdfLayout | None = None
    object_variables: frozenset[int] = frozenset()  # those whose type is not numeric

    @property
    def python_primitives(self) -> Custom:
        """`custom` without the nodes of ADFs."""
        end = self.adfs.first_call if self.adfs else math.inf
        return {op: primitive for op, primitive in self.custom.items() if op < end}


class Program(Expression):
    """A tree that runs, prints and exports. `evolve` and `PrimitiveSet.program` make these."""

    __slots__ = ("_code", "_language")

    def __init__(self, tree: Tree, language: Language) -> None:
        self._tree, self._names, self._language = tree.copy(), language.variables, language
        self._code: Code | None = None
        self._digits = None

    @property
    def depth(self) -> int:
        """The number of nodes on the longest path from the root, or from that of any branch."""
        return depth_of(self._tree) - self._has_branches()

    @property
    def language(self) -> Language:
        """The definitions of the primitives that the tree refers to."""
        return self._language

    @property
    def node_types(self) -> list[Hashable]:
        """The type of each node in postfix order. With ADFs, each is a pair (branch, type)."""
        table = self._language.types
        if table is None:
            return [float] * self.size
        types = map(table.get_type, self._tree["index"].tolist())
        return [scoped if self._language.adfs else scoped.type for scoped in types]

    def fits_limits(self, limits: Limits) -> bool:
        """Whether the size and the depth are within `limits`."""
        return self.size <= limits.size and (
            self.size <= limits.depth or self.depth <= limits.depth
        )

    def get_subtree(self, index: int) -> Program:
        """The subtree whose root is node `index` in postfix order. The last node is the root."""
        return self.with_tree(self._tree[self._find_subtree(index)])

    def replace_subtree(self, index: int, subtree: Program) -> Program:
        """A new program with `subtree`, which must have the same type, at node `index`."""
        span = self._find_subtree(index)
        if not isinstance(subtree, Program) or subtree._key()[1:] != self._key()[1:]:
            raise TypeError(f"subtree must be a Program of the same set, not {subtree!r}")
        expected, found = self.node_types[index], subtree.node_types[-1]
        if found != expected:
            raise TypeError(
                f"Node {index} has the type {format_type(expected)}, "
                f"but the subtree has {format_type(found)}"
            )
        return self._splice_nodes(span, subtree._tree)

    def map_main(self, transform: Callable[[Tree], Tree]) -> Program:
        """A new program with `transform` applied to the main branch, or to the whole tree."""
        if not self._has_branches():
            return self.with_tree(transform(self._tree))
        span = self._find_subtree(-2)
        return self._splice_nodes(span, transform(self._tree[span]))

    def _splice_nodes(self, span: slice, nodes: Tree) -> Program:
        parts = [self._tree[: span.start], nodes, self._tree[span.stop :]]
        return self.with_tree(np.concatenate(parts, dtype=nodes.dtype))

    def _find_subtree(self, index: int) -> slice:
        if not -self.size <= index < self.size:
            raise IndexError(f"index is {index}, but the program has {self.size} nodes")
        root = int(index) % self.size
        return slice(subtree_start(self._tree, root), root + 1)

    def _has_branches(self) -> bool:
        layout = self._language.adfs
        return layout is not None and int(self._tree[-1]["op"]) == layout.root

    def _split_branches(self) -> tuple[Tree, Bodies, bool]:
        """Return the main branch, the ADFs, and whether their calls take over `max_steps`."""
        layout = self._language.adfs
        if layout is None or not self._has_branches():
            return self._tree, {}, False
        tree = self.tree
        bounds, step_counts = find_branches(Population(tree, np.array([0, len(tree)])), layout)
        is_argument = (layout.first_argument <= tree["op"]) & (tree["op"] < layout.root)
        tree["index"][is_argument] = tree["op"][is_argument] - layout.first_argument
        tree["op"][is_argument] = VARIABLE
        *bodies, main = (tree[start:stop] for start, stop in pairwise(bounds[0]))
        is_stopped = bool(step_counts[0] > self._language.max_steps)
        return main, dict(enumerate(bodies, layout.first_call)), is_stopped

    def __call__(self, *variables: Any, state: Any = None) -> Any:
        """Run once, on a fresh state unless one is given. Past the step limit the value is NaN."""
        language = self._language
        if len(variables) != len(self._names):
            raise TypeError(f"The program takes {len(self._names)} variables, not {len(variables)}")
        if self._code is None:
            main, bodies, is_stopped = self._split_branches()
            self._code = (
                (lambda _: math.nan) if is_stopped else code_of(main, language.custom, bodies)
            )
        if state is None and language.new_state is not None:
            state = language.new_state()
        if objects := language.object_variables:
            values = [v if k in objects else float(v) for k, v in enumerate(variables)]
        else:
            values = list(map(float, variables))
        return Run(self._code, values, state, language.max_steps, language.max_recursion).result()

    def evaluate(self, X: Any) -> Floats:
        """A value for each row of an array, DataFrame or mapping, each on a fresh state."""
        custom = self._custom_in_use()
        if not custom:
            return evaluate(*self.bind(X))
        used = variables_of(self._tree)
        given, places = matrix(X, self._names, used)
        rows = np.zeros((len(given), len(self._names)), order="F")
        rows[:, used] = given[:, places]
        main, bodies, is_stopped = self._split_branches()
        if is_stopped:
            return np.full(len(rows), np.nan)
        custom = self._get_python_primitives()
        if all(primitive.is_formula for primitive in custom.values()):
            return on_columns(main, custom, rows, bodies)
        return np.array([self(*row) for row in rows.tolist()])

    def expression(self) -> Expression:
        """A plain `Expression`, which can be saved, or the program itself if it calls Python."""
        if self._custom_in_use():
            return self
        tree = self.tree
        tree["index"][tree["op"] != VARIABLE] = 0  # the signatures of a typed tree
        return Expression(tree, self._names)

    def _get_python_primitives(self) -> Custom:
        """Those in use. In a subtree, the nodes of ADFs count too, and refuse to run."""
        used = self._custom_in_use()
        if not self._has_branches():
            return used
        return {op: used[op] for op in self._language.python_primitives if op in used}

    def _custom_in_use(self) -> Custom:
        ops = set(self._tree["op"].tolist())
        return {op: primitive for op, primitive in self._language.custom.items() if op in ops}

    @property
    def _calls(self) -> list[str]:
        return [primitive.name for primitive in self._language.custom.values()]

    @property
    def identifiers(self) -> dict[str, str]:
        safe = identifiers(self._names, RESERVED | set(self._calls))
        return dict(zip(self._names, safe, strict=True))

    def with_constants(self, values: Sequence[float] | Floats) -> Program:
        tree = self.tree
        tree["value"][tree["op"] == CONSTANT] = np.reshape(values, len(self.constants))
        return self.with_tree(tree)

    def with_tree(self, tree: Tree) -> Program:
        """Another tree over the same primitives."""
        return Program(tree, self._language)

    def format(self, digits: AutoDigits = "auto") -> str:
        digits = self.resolve_digits(digits)
        printer = ReadingPrinter(list(map(quoted, self._names)), self._calls)
        return self._print_branches(printer, digits)

    def latex(self, digits: AutoDigits = None) -> str:
        printer = LatexPrinter(self._names, self._calls)
        return self._print_branches(printer, self.resolve_digits(digits), r";\quad ")

    def _print_branches(self, printer: Printer, digits: Digits, separator: str = "\n") -> str:
        """Print the definition of each ADF, and then the main branch."""
        layout = self._language.adfs
        if layout is None or not self._has_branches():
            return printer.print(self._tree, digits)
        main, bodies, _ = self._split_branches()
        counts, lines, start = digit_counts(self._tree, digits), [], 0
        for opcode, branch in [*bodies.items(), (None, main)]:
            tree, start = self._tree[start : start + len(branch)], start + len(branch)
            own_digits: Any = None if digits is None else [*islice(counts, count_constants(tree))]
            lines.append(printer.print(tree, own_digits))
            if opcode is not None:
                arity = self._language.custom[opcode].arity
                call = [(layout.first_argument + k, 0, 0, 0.0) for k in range(arity)]
                lines[-1] = (
                    f"{printer.print(tree_of([*call, (opcode, arity, 0, 0.0)]))} = {lines[-1]}"
                )
        return separator.join(lines)

    def sympy(self) -> Any:
        main, bodies, _ = self._split_branches()
        return program_in_sympy(main, self._names, self._get_python_primitives(), bodies)

    def sexpr(self, digits: Digits = None) -> str:
        return sexpr(self._tree, self._names, self._calls, digits)

    def dot(self, digits: Digits = None) -> str:
        return dot(self._tree, self._names, self._calls, digits)

    def postfix(self, include_digits: bool = False) -> str:
        return Expression(self._tree, self._names).postfix()

    def __str__(self) -> str:
        return self._print_branches(Printer(list(self.identifiers.values()), self._calls), None)

    def __repr__(self) -> str:
        return f"Program({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Expression):
            return NotImplemented
        return isinstance(other, Program) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def _key(self) -> tuple[Any, ...]:
        return self._tree.tobytes(), self._names, tuple(self._calls)

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self._tree, self._language), (None, {"_digits": self._digits})
