"""The interface of a constraint, and a set of constraints as the search uses it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from gpkit.algebra.normal_form import Algebra, Form
from gpkit.fitting.optimization.parameter_map import FitResult
from gpkit.trees.nodes import Floats, Tree


class UnsatisfiedError(ValueError):
    """The search found no formula that satisfies the constraints."""


class RepairContext(Protocol):
    """What a repair may ask of the search's evaluator. Its trees are over the search's columns."""

    @property
    def algebra(self) -> Algebra: ...

    def allows_functions(self, *names: str) -> bool: ...
    def convert_to_output(self, tree: Tree) -> Tree: ...
    def build_tree(self, form: Form) -> Tree: ...
    def convert_to_form(self, tree: Tree) -> Form: ...
    def free_coefficients(self, form: Form, add_offsets: bool = False) -> Form: ...
    def fit(self, tree: Tree, *, max_iterations: int = ...) -> FitResult: ...
    def compute_jacobian(self, tree: Tree) -> Floats: ...
    def linearize_residuals(self, formula: Tree) -> tuple[Floats, Floats]: ...
    def count_check(self, constraint: Constraint, tree: Tree) -> None: ...


class Constraint:
    """A condition on a formula over the user's columns. Only `check` must be overridden."""

    biases_fit = False  # whether it can keep constants from their optimum, and so shape residuals
    check_microseconds: float = 10  # the nominal time of `check`, for the work budget
    check_microseconds_per_node: float = 1

    def check(self, tree: Tree) -> bool:
        raise NotImplementedError

    def compute_cost(self, tree: Tree) -> float:
        """Nats to add to the complexity of a formula."""
        return 0.0

    def finalize_tree(self, tree: Tree) -> Tree:
        """Rewrite a formula for output without changing its values. Later checks see the result."""
        return tree

    def repair(self, tree: Tree, context: RepairContext) -> Iterator[Tree]:
        """Yield fitted variants of a tree that failed `check`."""
        return iter(())


@dataclass(frozen=True)
class ConstraintSet:
    """Constraints in the order in which they are checked, so the slow ones come last."""

    members: Sequence[Constraint] = ()

    def __bool__(self) -> bool:
        return bool(self.members)

    def find_violation(self, tree: Tree) -> Constraint | None:
        for constraint in self.members:
            if not constraint.check(tree):
                return constraint
            tree = constraint.finalize_tree(tree)
        return None

    def compute_cost(self, tree: Tree) -> float:
        return sum(constraint.compute_cost(tree) for constraint in self.members)

    def finalize_tree(self, tree: Tree) -> Tree:
        for constraint in self.members:
            tree = constraint.finalize_tree(tree)
        return tree
