"""Constraints on how a formula is written."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from numbers import Real

import numpy as np

from gpkit.algebra.normal_form import var
from gpkit.constraints.arguments import ConstraintArguments, read_names
from gpkit.constraints.interface import Constraint, RepairContext
from gpkit.evolve.stopping import whole_number
from gpkit.fitting.linear.covariance import estimate_covariance, factor_normal_matrix
from gpkit.operators.table import opcodes
from gpkit.trees.nodes import CONSTANT, Node, Tree, count_constants, fixed, fold, variables_of

_TYPICAL_NODE_COST = 1.5  # nats
# Exact numbers that may replace a constant: quarters below 2, and whole numbers up to 1,000.
_MAX_DENOMINATOR, _MAX_FRACTION, _MAX_WHOLE_NUMBER = 4, 2, 1000
_REFIT_ITERATIONS = 8


@dataclass(frozen=True)
class SizeLimit(Constraint):
    max_size: int
    operator_sizes: Mapping[int, float]  # by opcode; any other node counts as 1

    def compute_extra_size(self, tree: Tree) -> float:
        return sum(self.operator_sizes.get(op, 1) - 1 for op in tree["op"].tolist())

    def check(self, tree: Tree) -> bool:
        return len(tree) + self.compute_extra_size(tree) <= self.max_size

    def compute_cost(self, tree: Tree) -> float:
        return _TYPICAL_NODE_COST * self.compute_extra_size(tree)


@dataclass(frozen=True)
class ForbiddenNesting(Constraint):
    forbidden: Mapping[int, set[int]]  # by opcode, what may not occur at any depth inside it

    def check(self, tree: Tree) -> bool:
        violations: list[int] = []

        def collect_operators(node: Node, children: list[set[int]]) -> set[int]:
            inside = set[int]().union(*children)
            violations.extend(inside.intersection(self.forbidden.get(node[0], ())))
            return inside | {node[0]}

        fold(tree, collect_operators)
        return not violations


@dataclass(frozen=True)
class RequiredVariables(Constraint):
    columns: frozenset[int]

    def check(self, tree: Tree) -> bool:
        return self.columns.issubset(variables_of(tree))

    def repair(self, tree: Tree, context: RepairContext) -> Iterator[Tree]:
        """Add a linear term for each missing variable."""
        missing = sorted(self.columns.difference(variables_of(context.convert_to_output(tree))))
        terms = (context.algebra.scale(var(column), 0.0) for column in missing)
        form = context.algebra.add(context.convert_to_form(tree), *terms)
        tree = context.fit(context.build_tree(form)).tree
        if tree["value"][tree["op"] == CONSTANT].all():  # a term times 0 does not use its variable
            yield tree


@dataclass(frozen=True)
class ConstantLimit(Constraint):
    max_constants: int

    def check(self, tree: Tree) -> bool:
        return count_constants(tree) <= self.max_constants

    def repair(self, tree: Tree, context: RepairContext) -> Iterator[Tree]:
        while not self.check(tree):
            tree = _round_one_constant(tree, context)
        yield tree


def _round_one_constant(tree: Tree, context: RepairContext) -> Tree:
    """Make exact the constant that a simple fraction replaces with the least increase in loss."""
    positions = np.flatnonzero(tree["op"] == CONSTANT)
    values = tree["value"][positions]
    denominators = np.where(np.abs(values) < _MAX_FRACTION, _MAX_DENOMINATOR, 1).tolist()
    pairs = zip(values, denominators, strict=True)
    exact = np.array([Fraction(value).limit_denominator(limit) for value, limit in pairs], float)
    jacobian = context.compute_jacobian(tree) * context.linearize_residuals(tree)[0]
    factor = estimate_covariance(factor_normal_matrix(jacobian @ jacobian.T)).factor
    chi_squared = (values - exact) ** 2 / (factor**2).sum(axis=1)
    chi_squared[np.abs(exact) > _MAX_WHOLE_NUMBER] = np.inf
    rounded, index = tree.copy(), chi_squared.argmin()
    rounded[positions[index]] = fixed(exact[index])
    result = context.fit(rounded, max_iterations=_REFIT_ITERATIONS)
    if not (chi_squared[index] < math.inf and result.loss < math.inf):
        raise ArithmeticError("no constant can be rounded")
    simplified = context.build_tree(context.convert_to_form(result.tree))
    return simplified if count_constants(simplified) < len(positions) else result.tree


def read_size_limit(arguments: ConstraintArguments) -> SizeLimit:
    costs = arguments.read_mapping("costs", "{'sin': 3}")
    for name, cost in costs.items():
        if not (isinstance(cost, Real) and 1 <= float(cost) < math.inf):
            raise ValueError(f"The cost of {name} must be a number, at least 1, not {cost!r}")
    sizes = dict(zip(opcodes(costs), map(float, costs.values()), strict=True))
    return SizeLimit(arguments.max_size, sizes)


def read_forbidden_nesting(arguments: ConstraintArguments) -> ForbiddenNesting:
    pairs = arguments.read_mapping("forbid", "{'exp': ['exp', 'log']}").items()
    return ForbiddenNesting(
        {opcodes([outer])[0]: {*opcodes(read_names(inner))} for outer, inner in pairs}
    )


def read_required_variables(arguments: ConstraintArguments) -> RequiredVariables:
    return RequiredVariables(frozenset(arguments.read_columns("require")))


def read_constant_limit(arguments: ConstraintArguments) -> ConstantLimit:
    return ConstantLimit(whole_number("max_constants", arguments.values["max_constants"], least=0))
