"""Rewrite a formula so that no intermediate value is infinite: Excel and sympy cannot hold one."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from gpkit.algebra.lowering import TreeBuilder
from gpkit.algebra.normal_form import (
    HALF,
    ONE,
    Algebra,
    Form,
    Term,
    exact,
    number,
    ratio,
    value_of,
    without,
)
from gpkit.operators.table import OPCODES
from gpkit.trees.evaluate import evaluate
from gpkit.trees.nodes import (
    FIXED,
    Floats,
    Node,
    Tree,
    count_constants,
    fixed,
    fold,
    tree_of,
    variable,
)
from gpkit.trees.substitution import substituted
from gpkit.trees.ties import find_tied_constants

_CHUNK_ROW_COUNT = 16_384
_EQUALITY_TOLERANCE = 1e-10  # relative to the formula's largest value
# A non-finite argument makes the result of these non-finite, so it needs no check of its own.
_PROPAGATING = {
    OPCODES[name] for name in ("add", "sub", "mul", "neg", "square", "cube", "sqrt", "abs")
}


def rewrite_without_infinities(tree: Tree, X: Floats, functions: Sequence[str]) -> Tree | None:
    """Return `tree`, or an equal one in `functions`, whose subexpressions are finite on `X`.

    None means that no such tree was found. The unselected branch of `if_else` does not count, as
    no export depends on it. A result with more constants repeats some: see `find_tied_constants`.
    """
    if not (infinity_count := _count_infinities(tree, X)):
        return tree
    expected, parameter_count = evaluate(tree, X), count_constants(tree)
    is_defined = np.isfinite(expected)
    expected = expected[is_defined]
    tolerance = _EQUALITY_TOLERANCE * np.abs(expected).max(initial=0)
    while infinity_count:
        candidates = [
            (count, candidate)
            for candidate in _iterate_rewrites(tree, X.shape[1], functions)
            if len(set(find_tied_constants(candidate))) <= parameter_count
            and (count := _count_infinities(candidate, X)) < infinity_count
            and (np.abs(evaluate(candidate, X)[is_defined] - expected) <= tolerance).all()
        ]
        if not candidates:
            return None
        infinity_count, tree = min(
            candidates, key=lambda pair: (pair[0], count_constants(pair[1]), len(pair[1]))
        )
    return tree


def _count_infinities(tree: Tree, X: Floats) -> int:
    """Count non-finite values over rows and subexpressions. It is 0 only if there is none."""

    def count_in_chunk(rows: Floats) -> int:
        def check_result(nodes: list[Node], counts: Any) -> Any:
            return counts + ~np.isfinite(evaluate(tree_of(nodes), rows)) if nodes[1:] else counts

        def visit(node: Node, arguments: list[tuple[list[Node], Any]]) -> tuple[list[Node], Any]:
            counts = [
                argument[1] if node[0] in _PROPAGATING else check_result(*argument)
                for argument in arguments
            ]
            if node[0] == OPCODES["if_else"]:
                counts[1:] = [np.where(evaluate(tree_of(arguments[0][0]), rows) > 0, *counts[1:])]
            return [*(part for nodes, _ in arguments for part in nodes), node], sum(counts)

        return int(np.sum(check_result(*fold(tree, visit))))

    starts = range(0, len(X), _CHUNK_ROW_COUNT)
    return sum(count_in_chunk(X[start : start + _CHUNK_ROW_COUNT]) for start in starts)


class _OffsetKeepingAlgebra(Algebra):
    """Keeps the offset b inside exp(u + b), where exp(b) alone could overflow."""

    def apply(self, name: str, *arguments: Form) -> Form:
        if name == "exp" and len(arguments[0]) > 1 and not arguments[0][0][0]:
            return (((((name, *arguments), 1),), 1),)
        return super().apply(name, *arguments)


def _iterate_rewrites(tree: Tree, column_count: int, functions: Sequence[str]) -> Iterator[Tree]:
    # The normal form would free a fixed number such as pi, so it stands in as a variable.
    tree, leaves = tree.copy(), {k: tree_of([variable(k)]) for k in set(tree["index"].tolist())}
    for position, (op, _, _, value) in enumerate(tree.tolist()):
        if op == FIXED and math.isfinite(value) and type(exact(value)) is float:
            tree[position] = variable(column_count + position)
            leaves[column_count + position] = tree_of([fixed(value)])
    builder = TreeBuilder(functions)
    for algebra in (Algebra(swap_waves=False), _OffsetKeepingAlgebra(swap_waves=False)):
        with suppress(ArithmeticError, RecursionError):
            for form in _iterate_forms(algebra, algebra.of_tree(tree)):
                with suppress(ArithmeticError):
                    yield substituted(builder.build(form), leaves)


def _iterate_forms(algebra: Algebra, form: Form) -> Iterator[Form]:
    """Yield the form, then each variant with one denominator rewritten."""
    yield form
    for inner, replace in algebra.places(form):
        for term_index, (factors, coefficient) in enumerate(inner):
            for index, (base, exponent) in enumerate(factors):
                if base[0] == "group" and exponent < 0:
                    numerator = (without(factors, index), coefficient)
                    with suppress(ArithmeticError):
                        for quotient in _rewrite_quotient(algebra, numerator, base[1], exponent):
                            yield replace(algebra.add(without(inner, term_index), quotient))


def _rewrite_quotient(
    algebra: Algebra, numerator: Term, denominator: Form, exponent: Any
) -> Iterator[Form]:
    """Yield forms of numerator * denominator**exponent, for a negative `exponent`."""
    for factors, _ in denominator:
        for base, power in factors:
            if power < 0 or base[0] == "exp":  # 1/(u + c) = (1/u)/(1 + c/u)
                inverse = algebra.factor(base, -power)
                # The factor is removed explicitly, as `mul` would keep a free exponent of 0.0.
                terms = (
                    ((without(own, own.index((base, power))), scale),)
                    if (base, power) in own
                    else algebra.mul(((own, scale),), inverse)
                    for own, scale in denominator
                )
                scaled = algebra.add(*terms)
                yield algebra.mul(
                    (numerator,), algebra.power(inverse, -exponent), algebra.power(scaled, exponent)
                )
    if exponent != -1 or len(denominator) != 2 or not (offset := value_of(denominator[:1])):
        return
    # c/(u + c) = 1 - 1/(1 + c/u) = (1 - tanh(log(u/c)/2))/2, which repeat no part of u.
    factors, scale = denominator[1][0], ratio(denominator[1][1], offset)
    inverse = algebra.power(((factors, scale),), -1)
    variants = [(1, algebra.power(algebra.add(ONE, inverse), -1))]
    if len(factors) == 1 and factors[0][0][0] == "exp" and scale > 0:
        shift = number(0 if scale == 1 else math.log(scale))
        argument = algebra.scale(algebra.add(factors[0][0][1], shift), HALF)
        variants.append((2, algebra.apply("tanh", argument)))
    for divisor, subtrahend in variants:
        difference = algebra.sub(ONE, subtrahend)
        coefficient = ratio(numerator[1], divisor * offset)
        yield algebra.mul(((numerator[0], coefficient),), difference)
        if not numerator[0]:  # the constant term may merge with an existing one
            yield algebra.scale(difference, coefficient)
