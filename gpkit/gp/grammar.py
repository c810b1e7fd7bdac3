"""The primitives of a typed set as arrays that kernels can read.

In a typed tree, the `index` of a node is the row of its signature. The first rows belong to the
variables, so a variable's `index` is still its column.

A set with automatically defined functions is typed too. Each branch has its own copy of every
type, which confines crossover and mutation to the branch.
"""

import warnings
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from gpkit.gp.declarations import Signature, format_type, is_numeric
from gpkit.gp.population import Integers
from gpkit.trees.nodes import Floats, Node, Tree, tree_of
from gpkit.trees.primitives import Limits, Primitives

IMPOSSIBLE = 2**40  # the minimum size of a tree that does not exist
MAIN = "main"  # the name of the branch that produces the program's result


class BranchType(NamedTuple):
    """A type within one branch of a program."""

    branch: str
    type: Hashable


class Symbol(NamedTuple):
    """A function or terminal that a branch may contain. A random constant has a `value_range`."""

    name: str
    node: Node
    signature: int
    weight: float = 1.0
    value_range: tuple[float, float] = (0.0, 0.0)


class Grammar(NamedTuple):
    """Symbols are grouped: group 2t has the terminals of type t, and group 2t + 1 its functions."""

    symbols: Tree
    weights: Floats
    value_ranges: Floats
    group_starts: Integers
    leaf_chances: Floats  # by type: the terminals' share of the weight
    signatures: Integers  # each row is a result type and then the argument types, padded with -1
    signature_sizes: Integers  # [depth, signature]: the size of the smallest tree with that root
    type_sizes: Integers  # [depth, type]. In both, the last row also holds for greater depths
    root_types: Integers  # by branch
    branch_root: Tree  # the node that joins the branches; empty if there is one branch


class TypeTable:
    """Numbers the signatures of a set, in terms of `BranchType`s."""

    def __init__(self, variable_types: Sequence[Hashable]) -> None:
        self.signatures = [Signature((), BranchType(MAIN, t)) for t in variable_types]
        self.root_types: list[BranchType] = []
        self.constant_signatures: dict[BranchType, int] = {}
        self._rows: dict[Signature, int] = {}

    def add_signature(self, branch: str, signature: Signature) -> int:
        arguments = tuple(BranchType(branch, t) for t in signature.arguments)
        return self.add_branch_signature(
            Signature(arguments, BranchType(branch, signature.returns))
        )

    def add_branch_signature(self, signature: Signature) -> int:
        if signature not in self._rows:
            self._rows[signature] = len(self.signatures)
            self.signatures.append(signature)
        return self._rows[signature]

    def add_branch(self, branch: str, returns: Hashable, types: Sequence[Hashable]) -> None:
        """A written program may have a constant of any numeric type, so each gets a signature."""
        self.root_types.append(BranchType(branch, returns))
        for value_type in filter(is_numeric, types):
            row = self.add_signature(branch, Signature((), value_type))
            self.constant_signatures[BranchType(branch, value_type)] = row

    def get_type(self, row: int) -> BranchType:
        return self.signatures[row].returns  # type: ignore[return-value]


def build_grammar(table: TypeTable, symbols: Sequence[Symbol], branch_root: list[Node]) -> Grammar:
    """Raise `ValueError`, with the reason, if no tree has the type of a branch."""
    rows = [(signature.returns, *signature.arguments) for signature in table.signatures]
    types = dict.fromkeys([*table.root_types, *(t for row in rows for t in row)])
    numbers: dict[Hashable, int] = {value_type: k for k, value_type in enumerate(types)}
    signatures = np.full((len(rows), max(map(len, rows), default=1)), -1)
    for k, row in enumerate(rows):
        signatures[k, : len(row)] = [numbers[value_type] for value_type in row]

    def get_group(symbol: Symbol) -> int:
        return 2 * numbers[table.get_type(symbol.signature)] + (symbol.node[1] > 0)

    symbols = sorted((symbol for symbol in symbols if symbol.weight), key=get_group)
    groups = np.array([*map(get_group, symbols)], np.int64)
    weights = np.array([symbol.weight for symbol in symbols], float)
    nodes = tree_of(symbol.node for symbol in symbols)
    nodes["index"] = [symbol.signature for symbol in symbols]
    signature_sizes, type_sizes = _compute_minimum_sizes(signatures, nodes["index"], len(types))
    buildable = {t for t, k in numbers.items() if type_sizes[-1, k] < IMPOSSIBLE}
    for root_type in table.root_types:
        if root_type not in buildable:
            raise ValueError(_explain_unbuildable(root_type, table, symbols, buildable))
    _warn_of_unused_symbols(table, symbols, buildable)
    is_usable = signature_sizes[-1, nodes["index"]] < IMPOSSIBLE
    totals = np.bincount(groups, weights * is_usable, 2 * len(types)).reshape(-1, 2)
    return Grammar(
        nodes,
        weights,
        np.array([symbol.value_range for symbol in symbols], float),
        np.searchsorted(groups, np.arange(2 * len(types) + 1)),
        totals[:, 0] / np.where(totals.any(axis=1), totals.sum(axis=1), 1),
        signatures,
        signature_sizes,
        type_sizes,
        np.array([numbers[root_type] for root_type in table.root_types]),
        tree_of(branch_root),
    )


def split_primitives(primitives: Primitives | Grammar) -> tuple[Primitives | None, Grammar | None]:
    """A kernel takes both, and Numba compiles only the code for the one that is not None."""
    return (None, primitives) if isinstance(primitives, Grammar) else (primitives, None)


def find_minimum_depth(grammar: Grammar, limits: Limits) -> int:
    """Return the least depth at which a program fits `limits.size`, or raise `ValueError`."""
    sizes = grammar.type_sizes[: limits.depth + 1, grammar.root_types].sum(axis=1)
    sizes += len(grammar.branch_root)
    if sizes[-1] >= IMPOSSIBLE:
        depth = np.argmax(grammar.type_sizes[:, grammar.root_types].max(axis=1) < IMPOSSIBLE)
        raise ValueError(
            f"The types need a depth of at least {depth}, but max_depth is {limits.depth} for the "
            "first generation. Raise it in evolve and in Initialisation"
        )
    if sizes[-1] > limits.size:
        raise ValueError(f"A program needs {sizes[-1]} nodes, but max_size is {limits.size}")
    return int(np.argmax(sizes <= limits.size))


def _compute_minimum_sizes(
    signatures: Integers, available: Integers, type_count: int
) -> tuple[Integers, Integers]:
    """Add a row for each depth until the sizes stop falling."""
    by_signature, by_type = (
        [np.full(len(signatures), IMPOSSIBLE)],
        [np.full(type_count, IMPOSSIBLE)],
    )
    while len(by_type) < 2 or (by_type[-1] != by_type[-2]).any():
        argument_sizes = np.append(by_type[-1], 0)[signatures[:, 1:]]
        by_signature.append(np.minimum(1 + argument_sizes.sum(axis=1), IMPOSSIBLE))
        by_type.append(np.full(type_count, IMPOSSIBLE))
        np.minimum.at(by_type[-1], signatures[available, 0], by_signature[-1][available])
    return np.array(by_signature), np.array(by_type)


def _explain_unbuildable(
    root_type: BranchType, table: TypeTable, symbols: Sequence[Symbol], buildable: set[Hashable]
) -> str:
    reasons, pending = [], [root_type]
    for missing in pending:
        requirements = []
        for symbol in symbols:
            arguments, returns = table.signatures[symbol.signature]
            if returns == missing:
                lacking = [BranchType(*t) for t in arguments if t not in buildable]  # type: ignore[misc]
                requirements.append(f"{symbol.name} needs {format_type(lacking[0].type)}")
                pending += [t for t in dict.fromkeys(lacking) if t not in pending]
        name = format_type(missing.type)
        reasons.append(
            f"no terminal has the type {name}, and {', '.join(dict.fromkeys(requirements))}"
            if requirements
            else f"no terminal or function returns {name}"
        )
    subject = "a program" if root_type.branch == MAIN else f"the body of {root_type.branch}"
    return (
        f"The set cannot build {subject} of type {format_type(root_type.type)}: "
        f"{'; '.join(reasons)}"
    )


def _warn_of_unused_symbols(
    table: TypeTable, symbols: Sequence[Symbol], buildable: set[Hashable]
) -> None:
    """A symbol that fits in no program usually has a misspelled type."""
    reachable: list[Hashable] = list(table.root_types)
    used = set()
    for value_type in reachable:
        for symbol in symbols:
            arguments, returns = table.signatures[symbol.signature]
            if returns == value_type and buildable.issuperset(arguments):
                used.add(symbol.name)
                reachable += [t for t in dict.fromkeys(arguments) if t not in reachable]
    if unused := sorted({symbol.name for symbol in symbols} - used):
        warnings.warn(
            f"No well-typed program can contain {', '.join(unused)}: check the types",
            skip_file_prefixes=(__file__.removesuffix("grammar.py"),),
            stacklevel=2,
        )
