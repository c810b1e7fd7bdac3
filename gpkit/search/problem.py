"""What a search is asked to solve."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gpkit.algebra.lowering import TreeBuilder
from gpkit.algebra.normal_form import Algebra
from gpkit.constraints.interface import ConstraintSet
from gpkit.expression import Expression
from gpkit.fitting.dataset import Dataset
from gpkit.fitting.losses import Loss
from gpkit.fitting.scoring.noise_model import NoiseModel
from gpkit.trees.nodes import Tree


@dataclass(frozen=True, eq=False)
class Problem:
    """The rows are in random order, so any leading rows are a sample."""

    data: Dataset
    loss: Loss
    functions: Sequence[str]
    max_size: int
    constraints: ConstraintSet = field(default_factory=ConstraintSet)
    custom_operators: tuple[Expression, ...] = ()  # the bodies of those that the user defined
    # Rewrites a tree over the user's columns, to which the constraints refer.
    restore_columns: Callable[[Tree], Tree] = np.asarray
    origins: Sequence[float] | float = 0  # that were subtracted from the columns
    link: Callable[[Tree], Tree] = np.asarray  # turns a formula for `data.y` into a prediction
    has_units: bool = False  # whether the user gave them, so that constants may depend on them
    uses_standard_models: bool = False

    @property
    def feature_count(self) -> int:
        return self.data.X.shape[1]

    @property
    def is_plain(self) -> bool:
        """Whether it has neither constraints nor custom operators, which stay in this process."""
        return not (self.constraints or self.custom_operators)

    @cached_property
    def varying_columns(self) -> list[int]:
        return np.flatnonzero(np.ptp(self.data.X, axis=0)).tolist()

    @cached_property
    def is_nonzero(self) -> NDArray[np.bool_]:
        """Which columns have a logarithm of their magnitude."""
        return (self.data.X != 0).all(axis=0)

    @cached_property
    def algebra(self) -> Algebra:
        positive = np.flatnonzero(self.data.X.min(axis=0) >= 0).tolist()
        return Algebra(positive, self.allows_functions("sin", "cos"))

    @cached_property
    def tree_builder(self) -> TreeBuilder:
        return TreeBuilder(self.functions)

    def allows_functions(self, *names: str) -> bool:
        return all(name in self.functions for name in names)

    def satisfies_constraints(self, tree: Tree) -> bool:
        return not (
            self.constraints and self.constraints.find_violation(self.convert_to_output(tree))
        )

    def convert_to_output(self, tree: Tree) -> Tree:
        return self.link(self.restore_columns(tree))

    def apply_noise_model(self, noise: NoiseModel) -> Problem:
        return replace(self, data=noise.apply(self.data), loss=noise.loss)

    def create_portable_copy(self) -> Problem:
        """For a cluster's workers: without constraints, custom operators or output rewriting."""
        return replace(
            self,
            constraints=ConstraintSet(),
            custom_operators=(),
            restore_columns=np.asarray,
            link=np.asarray,
        )

    def create_subproblem(self, data: Dataset, max_size: int) -> Problem:
        """Unconstrained least squares on other data, with the same operators.

        Its constants may be implicit, since the rest of the formula can supply them.
        """
        data = replace(data, min_dispersion=0, x_errors=None)
        return Problem(
            data,
            Loss(),
            self.functions,
            max_size,
            custom_operators=self.custom_operators,
            has_units=True,
        )
